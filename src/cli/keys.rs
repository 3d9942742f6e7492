//! Ed25519 keys in the files that OpenSSL and others use: PKCS#8 and SPKI, as PEM or DER. Also `mindc keygen`.

use super::usage_error;
use crate::data::{display_name, read_file};
use crate::diagnostics::Diagnostic;
use crate::driver::output::{self, Access, Output};
use anyhow::Context;
use clap::ValueHint;
use ed25519_dalek::pkcs8::spki::der::pem::{self, LineEnding};
use ed25519_dalek::pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes};
use ed25519_dalek::{SigningKey, VerifyingKey};
use rustix::rand::{GetRandomFlags, getrandom};
use std::path::{Path, PathBuf};

type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct KeygenArgs {
    /// Where the private key goes. The public one goes beside it, as FILE.pub
    #[arg(value_hint = ValueHint::FilePath)]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn keygen(args: &KeygenArgs) -> anyhow::Result<()> {
    let private_path = args.file.as_ref().or(args.output.as_ref()).expect("clap requires one");
    if output::is_stream(private_path) {
        usage_error("a private key is written only to a new file");
    }
    let public_path = private_path.with_added_extension("pub");
    let mut secret_key = [0; 32];
    // Up to 256 bytes come whole or not at all.
    getrandom(&mut secret_key, GetRandomFlags::empty()).context("the system gives no random numbers")?;
    let public = SigningKey::from(secret_key).verifying_key();
    // OpenSSL 3.0 cannot read the second version of PKCS#8, which holds the public key too.
    let private = KeypairBytes { secret_key, public_key: None }.to_pkcs8_pem(LineEnding::LF).expect("any key encodes");
    output::create(&[
        Output::text(private_path, private.to_string()).with_access(Access::Secret),
        Output::text(&public_path, public.to_public_key_pem(LineEnding::LF).expect("any key encodes")),
    ])?;
    let rows = [
        ("private_key", display_name(private_path)),
        ("public_key", display_name(&public_path)),
        ("signer", hex::encode(public)),
    ];
    Ok(output::print(&String::from_iter(rows.map(|(key, value)| super::verify::row(key, &value.into()))))?)
}

/// What a file holds.
enum Key {
    Private(Box<SigningKey>),
    Public([u8; 32]),
    /// 32 bytes or their hex digits, which could be either, or neither.
    Bare([u8; 32]),
    /// With the label of its PEM, if it has one.
    Other(Option<String>),
}

impl Key {
    fn read(path: &Path) -> Result<Key> {
        let bytes = read_file(path)?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let (label, der) = pem_block(&text).and_then(|block| pem::decode_vec(block.as_bytes()).ok()).unzip();
        let der = der.as_deref().unwrap_or(&bytes);
        Ok(if let Ok(key) = SigningKey::from_pkcs8_der(der) {
            Key::Private(Box::new(key))
        } else if let Ok(key) = VerifyingKey::from_public_key_der(der) {
            Key::Public(key.to_bytes())
        } else if let Some(bare) = from_hex(text.trim()).or(bytes[..].try_into().ok()) {
            Key::Bare(bare)
        } else {
            Key::Other(label.map(String::from))
        })
    }
}

/// Tools write text before and after the block, which the library does not take.
fn pem_block(text: &str) -> Option<&str> {
    let block = &text[text.find("-----BEGIN ")?..];
    let (last_dashes, dashes) = block.match_indices("-----").nth(3)?;
    Some(&block[..last_dashes + dashes.len()])
}

pub fn from_hex(digits: &str) -> Option<[u8; 32]> {
    hex::FromHex::from_hex(digits).ok()
}

pub fn private_key(path: &Path) -> Result<SigningKey> {
    let error = Diagnostic::plain(format!("{} is no Ed25519 private key", display_name(path)));
    Err(match Key::read(path)? {
        Key::Private(key) => return Ok(*key),
        Key::Public(_) => error.note("it is a public key, which can only verify"),
        Key::Bare(_) => error
            .note("32 bare bytes could be anything, even a public key")
            .help("`mindc keygen FILE` makes a key, and docs/evidence.md shows how to turn a seed into one"),
        Key::Other(Some(label)) if label == "ENCRYPTED PRIVATE KEY" => {
            error.note("it is encrypted").help("decrypt it on the way: `--signing-key <(openssl pkey -in FILE)`")
        }
        Key::Other(label) => what_else(error, label, "PKCS#8").help("`mindc keygen FILE` makes one"),
    })
}

/// `argument` is a file, or the key in hex.
pub fn public_key(argument: &Path) -> Result<[u8; 32]> {
    let key = argument.to_str().and_then(from_hex).map_or_else(|| Key::read(argument), |key| Ok(Key::Bare(key)))?;
    let error = Diagnostic::plain(format!("{} is no Ed25519 public key", display_name(argument)));
    match key {
        Key::Public(key) | Key::Bare(key) => Ok(key),
        Key::Private(key) => {
            Err(error.note(format!("it is a private key, whose public key is {}", hex::encode(key.verifying_key()))))
        }
        Key::Other(label) => Err(what_else(error, label, "SPKI")),
    }
}

fn what_else(error: Diagnostic, label: Option<String>, format: &str) -> Diagnostic {
    error.note(match label {
        Some(label) => format!("its `{label}` is of another algorithm, or is not {format}"),
        None => format!("a key is {format}, as PEM or DER"),
    })
}
