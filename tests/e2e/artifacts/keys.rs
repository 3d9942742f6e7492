//! Keys, against OpenSSL.

use super::{PROGRAM, PUBLIC_KEY, json};
use crate::support::{Finished, Folder, MINDC, repository, run};
use std::os::unix::fs::PermissionsExt;

fn shell(folder: &Folder, script: &str) -> String {
    run(&mut folder.command("sh", &["-ec", script, MINDC])).succeeds()
}

fn sign(folder: &Folder, key: &str) -> Finished {
    folder.mindc(&["case.mind", "--emit=evidence", "-o", "signed.mic3", "--signing-key", key])
}

fn verify(folder: &Folder, key: &str) -> Finished {
    folder.mindc(&["verify", "signed.mic3", "--signer-pubkey", key])
}

#[test]
fn openssls_keys_sign_and_verify_however_they_are_saved() {
    let folder = Folder::with_program(PROGRAM);
    shell(
        &folder,
        "openssl genpkey -algorithm ed25519 -out key.pem
         openssl pkey -in key.pem -outform DER -out key.der
         openssl pkey -in key.pem -text -out key.txt
         openssl pkey -in key.pem -pubout -out public.pem
         openssl pkey -in key.pem -pubout -outform DER -out public.der",
    );
    let pem = String::from_utf8(folder.read("key.pem")).unwrap();
    folder.write("key.windows", format!("\u{feff}{}\r\n", pem.replace('\n', "\r\n")));
    folder.write("key.cut", format!("The release key\n{}", pem.trim_end()));
    for key in ["key.pem", "key.der", "key.txt", "key.windows", "key.cut"] {
        sign(&folder, key).succeeds();
        verify(&folder, "public.pem").succeeds();
    }
    verify(&folder, "public.der").succeeds();
    verify(&folder, PUBLIC_KEY).fails_with(&["signed by another key"]);
    verify(&folder, "key.pem").fails_with(&["it is a private key"]);
}

#[test]
fn nothing_but_a_private_key_signs() {
    let folder = Folder::with_program(PROGRAM);
    shell(
        &folder,
        "openssl genpkey -algorithm ed25519 | openssl pkey -pubout -out public
         openssl genpkey -algorithm ed25519 -aes256 -pass pass:secret -out encrypted
         openssl genpkey -algorithm x25519 -out other",
    );
    folder.write("hex", PUBLIC_KEY);
    folder.write("raw", hex::decode(PUBLIC_KEY).unwrap());
    folder.write("empty", "");
    for (key, reason) in [
        ("public", "it is a public key"),
        ("encrypted", "it is encrypted"),
        ("other", "another algorithm"),
        ("hex", "bare bytes"),
        ("raw", "bare bytes"),
        ("empty", "PKCS#8"),
    ] {
        sign(&folder, key).fails_with(&["is no Ed25519 private key", reason]);
    }
    assert!(!folder.path("signed.mic3").exists());
}

#[test]
fn keygen_makes_a_private_pair_that_openssl_reads_and_overwrites_nothing() {
    let folder = Folder::with_program(PROGRAM);
    let printed = shell(&folder, "umask 0; \"$0\" keygen key; \"$0\" keygen -o second >/dev/null");
    assert_eq!(folder.path("key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(shell(&folder, "openssl pkey -in key -pubout").as_bytes(), folder.read("key.pub"));
    assert_ne!(folder.read("key"), folder.read("second"));
    sign(&folder, "key").succeeds();
    let report = json(&folder, &["verify", "signed.mic3", "--signer-pubkey", "key.pub"]);
    assert!(printed.contains(report["signer"].as_str().unwrap()));

    let before = folder.read("key");
    folder.mindc(&["keygen", "key"]).fails_with(&["cannot write key", "exists"]);
    assert_eq!(folder.read("key"), before);
    folder.write("third.pub", "kept");
    folder.mindc(&["keygen", "third"]).fails_with(&["third.pub", "exists"]);
    assert!(!folder.path("third").exists() && folder.read("third.pub") == b"kept");
}

#[test]
fn the_manuals_conversion_of_a_seed_keeps_its_public_key() {
    let manual = std::fs::read_to_string(repository("docs/evidence.md")).unwrap();
    let conversion = manual.lines().find(|line| line.contains("cat seed;")).unwrap();
    let folder = Folder::with_program(PROGRAM);
    folder.write("seed", [0; 32]);
    shell(&folder, conversion);
    sign(&folder, "release.pem").succeeds();
    verify(&folder, PUBLIC_KEY).succeeds();
}
