//! What evidence and its signature say about the machine code around them.

use super::{PROGRAM, PUBLIC_KEY, frozen, hash_of, json, position, private_key};
use crate::support::{Folder, run};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};
use serde_json::Value;
use std::ops::Range;

const SIGNED: [&str; 2] = ["--signing-key", "key"];

/// The flags for each kind of file.
const BINARIES: &[&str] = if cfg!(feature = "llvm") {
    &[
        "--target=x86_64",
        "--target=host",
        "--target=aarch64",
        "--emit=shared",
        "--emit=shared --target=aarch64",
        "--emit=obj",
        "--emit=static",
    ]
} else {
    &["--target=x86_64"]
};

fn with_key() -> Folder {
    let folder = Folder::with_program(PROGRAM);
    folder.write("key", private_key());
    folder
}

fn build(folder: &Folder, name: &str, flags: &str, more: &[&str]) -> Vec<u8> {
    folder.mindc(&[&["case.mind", "-o", name], &Vec::from_iter(flags.split(' '))[..], more].concat()).succeeds();
    folder.read(name)
}

fn section(file: &[u8], name: &str) -> Range<usize> {
    let elf = ElfFile64::<LittleEndian>::parse(file).unwrap();
    let (start, size) = elf.section_by_name(name).unwrap().file_range().unwrap();
    start as usize..(start + size) as usize
}

#[test]
fn a_patched_binary_fails_whether_or_not_it_is_signed() {
    let folder = with_key();
    for (flags, key) in BINARIES.iter().map(|flags| (flags, &SIGNED[..])).chain([(&BINARIES[0], &[][..])]) {
        let file = build(&folder, "binary", flags, key);
        let signer: &[&str] = if key.is_empty() { &[] } else { &["--signer-pubkey", PUBLIC_KEY] };
        let report = json(&folder, &[&["verify", "binary"], signer].concat());
        assert_eq!(report["evidence"]["evidence_chain.schema"], 2);
        assert_eq!(report["signer"].as_str(), signer.last().copied());

        let elf = position(&file, b"\x7fELF");
        let code = elf + section(&file[elf..], ".text").start;
        let toolchain = position(&file, b"evidence_chain.toolchain") + 26;
        let (entry_point, segment_flags) = (elf + 24, elf + 68);
        let patches = [entry_point, segment_flags, code, toolchain, file.len() / 2, file.len() - 2].map(|position| {
            let mut patched = file.clone();
            patched[position] ^= 2;
            patched
        });
        for patched in patches.into_iter().chain([[&file[..], b"\0\0"].concat()]) {
            folder.write("patched", patched);
            folder.mindc(&["verify", "patched"]).fails_with(&["patched: "]);
        }
    }
}

#[test]
fn the_signature_covers_the_files_hash() {
    let folder = with_key();
    let mut file = build(&folder, "binary", BINARIES[0], &SIGNED);
    let recorded = |key: &str| {
        let value = hex::decode(json(&folder, &["verify", "binary"])["evidence"][key].as_str().unwrap()).unwrap();
        position(&file, &value)..position(&file, &value) + value.len()
    };
    let [file_hash, signature] = ["evidence_chain.file_hash", "signature.ed25519"].map(recorded);
    let body_bytes = json(&folder, &["verify", "binary"])["body_bytes"].as_u64().unwrap() as usize;
    let body = section(&file, ".mind.evidence").start;
    // As the manual defines it.
    let recompute = |file: &[u8]| {
        let mut blank = file.to_vec();
        blank[file_hash.clone()].fill(0);
        blank[signature.clone()].fill(0);
        blank.drain(body..body + body_bytes);
        <sha2::Sha256 as sha2::Digest>::digest([&(body as u64).to_le_bytes()[..], &blank].concat())
    };
    assert_eq!(recompute(&file)[..], file[file_hash.clone()]);

    let code = section(&file, ".text").start;
    file[code] ^= 1;
    let mended = recompute(&file);
    file[file_hash.clone()].copy_from_slice(&mended);
    folder.write("patched", file);
    folder.mindc(&["verify", "patched"]).fails_with(&["signature does not match"]);
}

#[test]
fn a_stripped_executable_runs_and_no_longer_verifies() {
    let folder = with_key();
    build(&folder, "binary", BINARIES[0], &[]);
    run(&mut folder.command("strip", &["binary"])).succeeds();
    assert_eq!(run(&mut folder.command("./binary", &[])).succeeds(), "hello\n5.0\n");
    folder.mindc(&["verify", "binary"]).fails_with(&["has been changed", "`strip`"]);
    assert!(folder.mindc(&["inspect", "binary"]).succeeds().contains("invalid: "));
}

/// It verifies, and says who signed the IR, but no signature vouches for the file.
fn assert_only_the_ir_is_signed(folder: &Folder, file: &str, reason: &str) {
    let report = json(folder, &["verify", file]);
    assert_eq!((&report["signer"], report["ir_signer"].as_str()), (&Value::Null, Some(PUBLIC_KEY)));
    folder.mindc(&["verify", file, "--signer-pubkey", PUBLIC_KEY]).fails_with(&["only the IR", reason]);
}

/// These files are released. If this fails, mend the compiler and leave them as they are.
#[test]
fn frozen_executables_of_each_schema_verify_as_what_they_are() {
    let (folder, [first, second]) = (Folder::new(), ["schema1.elf", "schema2.elf"].map(frozen));
    assert_only_the_ir_is_signed(&folder, &first, "schema 1");
    folder.mindc(&["verify", &second, "--signer-pubkey", PUBLIC_KEY, "--expect", &hash_of(&folder, &first)]).succeeds();
    for file in [first, second] {
        assert_eq!(folder.mindc(&["run", &file, "--backend=interp"]).succeeds(), "42\n");
    }
}

#[test]
fn transplanted_evidence_vouches_for_no_code() {
    let folder = with_key();
    let signed = build(&folder, "signed", BINARIES[0], &SIGNED);
    let plain = build(&folder, "plain.mic3", "--emit=evidence", &SIGNED);
    let evidence = section(&signed, ".mind.evidence");
    let transplant = |evidence: &[u8]| {
        folder.write("evidence", evidence);
        run(&mut folder.command("objcopy", &["--add-section", ".mind.evidence=evidence", "/bin/true", "host"]))
            .succeeds();
    };
    transplant(&plain);
    assert_only_the_ir_is_signed(&folder, "host", "schema 1");
    transplant(&signed[evidence]);
    folder.mindc(&["verify", "host"]).fails_with(&["has been changed"]);
}

#[test]
#[cfg(feature = "llvm")]
fn a_signed_library_does_not_vouch_for_its_host() {
    let folder = with_key();
    folder.write("host.c", "int mind_main(float *); int main(void) { float sum; return mind_main(&sum); }");
    for (name, flags) in [("libcase.a", "--emit=static"), ("case.o", "--emit=obj")] {
        build(&folder, name, flags, &SIGNED);
        run(&mut folder.command("cc", &["host.c", name, "-o", "host"])).succeeds();
        assert_only_the_ir_is_signed(&folder, "host", "linked");
        assert_eq!(hash_of(&folder, "host"), hash_of(&folder, name));
    }
    run(&mut folder.command("sh", &["-c", "cc -c host.c && ar r libcase.a host.o"])).succeeds();
    folder.mindc(&["verify", "libcase.a"]).fails_with(&["has been changed"]);
}
