//! The epilogue that follows a mic@3 body: its hash, where it came from, and a signature.

use super::wire::{Parsed, Reader, Writer};
use crate::diagnostics::Diagnostic;
use bytes::Bytes;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::fmt;

pub const SENTINEL: u8 = 0x4d;

pub const CHAIN_PREFIX: &str = "evidence_chain.";
pub const SIGNATURE_PREFIX: &str = "signature.";
pub const TRACE_HASH: &str = "evidence_chain.trace_hash";
const DETERMINISM: &str = "evidence_chain.determinism";
const FILE_HASH: &str = "evidence_chain.file_hash";
const FILE_KIND: &str = "evidence_chain.file_kind";
const HASH_KIND: &str = "evidence_chain.trace_hash_kind";
const PARENT: &str = "evidence_chain.parent";
const SCHEMA: &str = "evidence_chain.schema";
const SUBSTRATE: &str = "evidence_chain.substrate";
const TOOLCHAIN: &str = "evidence_chain.toolchain";
const SCHEME: &str = "signature.scheme";
const PUBLIC_KEY: &str = "signature.pubkey";
const SIGNATURE: &str = "signature.ed25519";

const ED25519: &str = "ed25519";
const HASH_KINDS: [&str; 2] = ["mic3-bytes", "mic1-text"];

/// The schemas: evidence about a body, and about the whole file of machine code around it too.
const ABOUT_BODY: i64 = 1;
const ABOUT_FILE: i64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Executable,
    Shared,
    Object,
    Static,
}

impl FileKind {
    const ALL: [FileKind; 4] = [FileKind::Executable, FileKind::Shared, FileKind::Object, FileKind::Static];

    fn name(self) -> &'static str {
        match self {
            FileKind::Executable => "executable",
            FileKind::Shared => "shared",
            FileKind::Object => "object",
            FileKind::Static => "static",
        }
    }
}

/// The SHA-256 of a mic@3 body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TraceHash(pub [u8; 32]);

impl TraceHash {
    pub(super) fn of(pieces: &[Bytes]) -> TraceHash {
        TraceHash(pieces.iter().fold(Sha256::new(), Sha256::chain_update).finalize().into())
    }
}

impl fmt::Display for TraceHash {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// What the evidence says besides the hash.
#[derive(Clone, Debug, Default)]
pub struct Attestation {
    /// The target; empty stands for `cpu`.
    pub substrate: String,
    pub parent: Option<TraceHash>,
    /// Under keys that [`Attestation::is_user_key`] accepts.
    pub attributes: BTreeMap<String, String>,
    pub key: Option<SigningKey>,
}

impl Attestation {
    pub fn is_user_key(key: &str) -> bool {
        key.contains('.') && !key.starts_with(CHAIN_PREFIX) && !key.starts_with(SIGNATURE_PREFIX)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Entry {
    Text(String),
    Int(i64),
    Blob(Vec<u8>),
}

impl Entry {
    pub(super) fn write<'a>(&'a self, out: &mut Writer, write_text: impl FnOnce(&mut Writer, &'a str)) {
        match self {
            Entry::Text(text) => {
                out.byte(0);
                write_text(out, text);
            }
            Entry::Int(value) => {
                out.byte(1);
                out.int(*value);
            }
            Entry::Blob(blob) => {
                out.byte(2);
                out.blob(blob);
            }
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Evidence(pub BTreeMap<String, Entry>);

pub fn determinism_label(deterministic: bool) -> &'static str {
    if deterministic { "deterministic" } else { "nondeterministic" }
}

impl Evidence {
    pub(super) fn new(hash: TraceHash, attestation: &Attestation) -> Evidence {
        let text = |text: &str| Entry::Text(text.to_string());
        let attributes = attestation.attributes.iter().filter(|(key, _)| Attestation::is_user_key(key));
        let mut evidence = Evidence(attributes.map(|(key, value)| (key.clone(), text(value))).collect());
        evidence.extend([
            (DETERMINISM, text(determinism_label(true))),
            (SCHEMA, Entry::Int(ABOUT_BODY)),
            (SUBSTRATE, text(if attestation.substrate.is_empty() { "cpu" } else { &attestation.substrate })),
            (TOOLCHAIN, text(env!("CARGO_PKG_VERSION"))),
            (TRACE_HASH, Entry::Blob(hash.0.into())),
            (HASH_KIND, text(HASH_KINDS[0])),
        ]);
        evidence.extend(attestation.parent.map(|parent| (PARENT, Entry::Blob(parent.0.into()))));
        evidence.signed(hash, attestation.key.as_ref())
    }

    /// The evidence for a file of machine code.
    pub(super) fn of_file(hash: TraceHash, attestation: &Attestation, kind: FileKind, file_hash: [u8; 32]) -> Evidence {
        let mut evidence = Evidence::new(hash, attestation);
        evidence.extend([
            (SCHEMA, Entry::Int(ABOUT_FILE)),
            (FILE_KIND, Entry::Text(kind.name().into())),
            (FILE_HASH, Entry::Blob(file_hash.into())),
        ]);
        evidence.signed(hash, attestation.key.as_ref())
    }

    fn signed(mut self, hash: TraceHash, key: Option<&SigningKey>) -> Evidence {
        if let Some(key) = key {
            let signature = key.sign(&self.signed_message(hash));
            self.extend([
                (SCHEME, Entry::Text(ED25519.into())),
                (PUBLIC_KEY, Entry::Blob(key.verifying_key().to_bytes().into())),
                (SIGNATURE, Entry::Blob(signature.to_vec())),
            ]);
        }
        self
    }

    /// Its bytes, with zeros for the two values that depend on the file's hash.
    pub(super) fn blank(&self) -> Bytes {
        let mut blank = self.clone();
        for key in [FILE_HASH, SIGNATURE] {
            if let Some(Entry::Blob(blob)) = blank.0.get_mut(key) {
                blob.fill(0);
            }
        }
        blank.encode()
    }

    /// The kind and the hash of the file that it was written into, if its schema has them.
    pub(super) fn file(&self) -> Parsed<Option<(FileKind, [u8; 32])>> {
        match self.0.get(SCHEMA) {
            Some(Entry::Int(ABOUT_BODY)) if !self.0.contains_key(FILE_HASH) => Ok(None),
            Some(Entry::Int(ABOUT_FILE)) => {
                let name = self.text(FILE_KIND)?;
                let kind = FileKind::ALL.into_iter().find(|kind| kind.name() == name);
                let kind = kind.ok_or_else(|| Diagnostic::plain(format!("the file kind {name:?} is unknown")))?;
                Ok(Some((kind, self.bytes(FILE_HASH)?)))
            }
            Some(&Entry::Int(schema)) if schema > ABOUT_FILE => {
                Err(Diagnostic::plain(format!("evidence schema {schema} is unknown to this release of mindc")))
            }
            _ => Err(Diagnostic::plain(format!("the evidence does not fit its `{SCHEMA}`"))),
        }
    }

    fn extend(&mut self, entries: impl IntoIterator<Item = (&'static str, Entry)>) {
        self.0.extend(entries.into_iter().map(|(key, entry)| (key.to_string(), entry)));
    }

    /// Reads the epilogue, if the next byte starts one.
    pub(super) fn decode(input: &mut Reader) -> Parsed<Option<Evidence>> {
        if input.rest().first() != Some(&SENTINEL) {
            return Ok(None);
        }
        input.byte()?;
        let mut entries = BTreeMap::new();
        for _ in 0..input.count()? {
            let key = input.text()?;
            if entries.contains_key(&key) {
                return input.fail(format!("the evidence has the key {key:?} twice"));
            }
            let entry = match input.byte()? {
                0 => Entry::Text(input.text()?),
                1 => Entry::Int(input.int()?),
                2 => Entry::Blob(input.blob()?.into()),
                tag => return input.fail(format!("{tag} is not a kind of evidence value")),
            };
            entries.insert(key, entry);
        }
        Ok(Some(Evidence(entries)))
    }

    pub fn encode(&self) -> Bytes {
        let mut out = Writer(vec![SENTINEL]);
        out.list(&self.0, write_entry);
        out.0.into()
    }

    fn signed_message(&self, hash: TraceHash) -> Vec<u8> {
        let mut out = Writer(hash.0.into());
        out.blob(ED25519);
        let covered = self.0.iter().filter(|(key, _)| *key != TRACE_HASH && !key.starts_with(SIGNATURE_PREFIX));
        out.list(covered.collect::<Vec<_>>(), write_entry);
        out.0
    }

    fn text(&self, key: &str) -> Parsed<&str> {
        match self.0.get(key) {
            Some(Entry::Text(text)) => Ok(text),
            _ => Err(Diagnostic::plain(format!("the evidence has no text `{key}`"))),
        }
    }

    fn bytes<const N: usize>(&self, key: &str) -> Parsed<[u8; N]> {
        match self.0.get(key) {
            Some(Entry::Blob(blob)) => blob[..].try_into().ok(),
            _ => None,
        }
        .ok_or_else(|| Diagnostic::plain(format!("the evidence has no {N} bytes under `{key}`")))
    }

    pub fn parent(&self) -> Option<TraceHash> {
        self.bytes(PARENT).ok().map(TraceHash)
    }

    pub fn toolchain(&self) -> Option<&str> {
        self.text(TOOLCHAIN).ok()
    }

    pub(super) fn check_hash(&self, hash: TraceHash) -> Parsed<()> {
        match TraceHash(self.bytes(TRACE_HASH)?) {
            recorded if recorded == hash => Ok(()),
            recorded => Err(Diagnostic::plain("the body has been changed: its trace_hash is not the one recorded")
                .note(format!("recorded   {recorded}"))
                .note(format!("recomputed {hash}"))),
        }
    }

    /// Checks it against what the body really is, and gives the public key that signed it, if any.
    pub(super) fn check(&self, hash: TraceHash, deterministic: bool) -> Parsed<Option<[u8; 32]>> {
        self.check_hash(hash)?;
        self.text(SUBSTRATE)?;
        self.text(TOOLCHAIN)?;
        if self.0.contains_key(PARENT) {
            self.bytes::<32>(PARENT)?;
        }
        if self.0.contains_key(HASH_KIND) && !HASH_KINDS.contains(&self.text(HASH_KIND)?) {
            return Err(Diagnostic::plain(format!("the hash kind {:?} is unknown", self.text(HASH_KIND)?)));
        }
        let (claimed, actual) = (self.text(DETERMINISM)?, determinism_label(deterministic));
        if claimed != actual {
            return Err(Diagnostic::plain(format!("the evidence says {claimed:?}, but the module is {actual}")));
        }
        let is_signed = self.0.keys().any(|key| key.starts_with(SIGNATURE_PREFIX));
        is_signed.then(|| self.check_signature(hash)).transpose()
    }

    fn check_signature(&self, hash: TraceHash) -> Parsed<[u8; 32]> {
        let scheme = self.text(SCHEME)?;
        if scheme != ED25519 {
            return Err(Diagnostic::plain(format!(
                "the signature scheme {scheme:?} cannot be checked: only {ED25519} can"
            )));
        }
        let is_foreign = |key: &&String| {
            key.starts_with(SIGNATURE_PREFIX) && ![SCHEME, PUBLIC_KEY, SIGNATURE].contains(&key.as_str())
        };
        if let Some(key) = self.0.keys().find(is_foreign) {
            return Err(Diagnostic::plain(format!("{key:?} is no part of an {ED25519} signature")));
        }
        let (public_key, signature) = (self.bytes(PUBLIC_KEY)?, Signature::from_bytes(&self.bytes(SIGNATURE)?));
        VerifyingKey::from_bytes(&public_key)
            .and_then(|key| key.verify_strict(&self.signed_message(hash), &signature))
            .map_err(|_| Diagnostic::plain("the signature does not match the artifact"))?;
        Ok(public_key)
    }
}

fn write_entry(out: &mut Writer, (key, entry): (&String, &Entry)) {
    out.blob(key);
    entry.write(out, Writer::blob);
}
