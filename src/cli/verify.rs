//! `mindc verify`, and the flags that say what goes into evidence.

use crate::artifact::{self, Artifact, Attestation, Body, Entry, Evidence, TraceHash, Verdict, determinism_label};
use crate::backend::native;
use crate::data::{display_name, read_file};
use crate::diagnostics::{Diagnostic, Sources};
use crate::driver::output;
use crate::runtime::Form;
use ed25519_dalek::SigningKey;
use serde_json::{Map, Value, json};
use std::io;
use std::path::{Path, PathBuf};

type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(clap::Args, Debug)]
pub struct EvidenceArgs {
    /// Record the artifact that this one derives from, by its trace_hash or its file
    #[arg(long, value_name = "HASH|FILE")]
    parent: Option<PathBuf>,
    /// Record a text under a key with a dot in it, such as org.example.run=7
    #[arg(long = "attribute", value_name = "KEY=VALUE", value_parser = attribute)]
    attributes: Vec<(String, String)>,
    /// Sign with the Ed25519 seed in this file: 32 bytes, or 64 hex digits
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
}

impl EvidenceArgs {
    pub fn attestation(&self, substrate: &str) -> Result<Attestation> {
        let mut attestation = Attestation { substrate: substrate.to_string(), ..Attestation::default() };
        for (key, value) in &self.attributes {
            if attestation.attributes.insert(key.clone(), value.clone()).is_some() {
                return Err(Diagnostic::plain(format!("the attribute `{key}` is given twice")));
            }
        }
        attestation.parent = self.parent.as_deref().map(parent_hash).transpose()?;
        attestation.key = self.signing_key.as_deref().map(read_key).transpose()?.map(SigningKey::from);
        Ok(attestation)
    }

    /// The files that it reads, which no output may replace.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        [self.parent.clone(), self.signing_key.clone()].into_iter().flatten()
    }
}

fn attribute(text: &str) -> std::result::Result<(String, String), &'static str> {
    match text.split_once('=') {
        Some((key, value)) if Attestation::is_user_key(key) => Ok((key.to_string(), value.to_string())),
        Some(_) => Err("a key needs a dot, and must not start with `evidence_chain.` or `signature.`"),
        None => Err("expected KEY=VALUE"),
    }
}

fn from_hex(digits: impl AsRef<[u8]>) -> Option<[u8; 32]> {
    hex::FromHex::from_hex(digits).ok()
}

fn hash(text: &str) -> std::result::Result<TraceHash, &'static str> {
    from_hex(text).map(TraceHash).ok_or("a trace_hash has 64 hex digits")
}

fn parent_hash(parent: &Path) -> Result<TraceHash> {
    if let Some(hash) = parent.to_str().and_then(from_hex) {
        return Ok(TraceHash(hash));
    }
    let opened = artifact::open_one(&mut Sources::default(), &display_name(parent), read_file(parent)?);
    let verdict = opened.and_then(|artifact| artifact.verify());
    let why = |error: Diagnostic| Diagnostic::plain(format!("the parent does not verify: {error}"));
    verdict.map(|verdict| verdict.trace_hash).map_err(why)
}

fn read_key(path: &Path) -> Result<[u8; 32]> {
    let bytes = read_file(path)?;
    from_hex(bytes.trim_ascii()).or(bytes[..].try_into().ok()).ok_or_else(|| {
        Diagnostic::plain(format!("{} is no Ed25519 key: it must hold 32 bytes, or 64 hex digits", display_name(path)))
    })
}

#[derive(clap::Args, Debug)]
pub struct VerifyArgs {
    /// A .mic3, .mic or .ir file, an executable, a library or an object file
    artifact: PathBuf,
    /// Report as one line of JSON for each module
    #[arg(long)]
    json: bool,
    /// Fail unless the trace_hash is this one
    #[arg(long, value_name = "HASH", value_parser = hash)]
    expect: Option<TraceHash>,
    /// Fail unless one of these Ed25519 public keys has signed it: 64 hex digits, or a file
    #[arg(long, value_name = "KEY")]
    signer_pubkey: Vec<PathBuf>,
    /// Generate a native executable again from the IR inside it, and compare every byte
    #[arg(long)]
    rebuild: bool,
    /// Fail unless the bits of every float result are defined
    #[arg(long)]
    require_strict_fp: bool,
    /// Fail if the module reads a clock, input or unseeded random numbers
    #[arg(long)]
    require_deterministic: bool,
}

pub fn verify(sources: &mut Sources, args: &VerifyArgs) -> Result<()> {
    match reports(sources, args) {
        Ok(reports) if args.json => output::print(&String::from_iter(reports.iter().map(|it| format!("{it}\n")))),
        Ok(reports) => output::print(&Vec::from_iter(reports.iter().map(table)).join("\n")),
        Err(error) if args.json => {
            let report = json!({"file": display_name(&args.artifact), "verified": false, "error": error.message});
            output::print(&format!("{report}\n")).and(Err(error))
        }
        Err(error) => Err(error),
    }
}

fn reports(sources: &mut Sources, args: &VerifyArgs) -> Result<Vec<Value>> {
    let public_key = |key: &PathBuf| key.to_str().and_then(from_hex).map_or_else(|| read_key(key), Ok);
    let signers = args.signer_pubkey.iter().map(public_key).collect::<Result<Vec<_>>>()?;
    let (name, file) = (display_name(&args.artifact), read_file(&args.artifact)?);
    let report = |artifact: &Artifact| {
        let verdict = artifact.verify()?;
        if let Some(problem) = unmet_requirement(args, &signers, &verdict) {
            return Err(Diagnostic::plain(format!("{name}: {problem}")));
        }
        if args.rebuild {
            rebuild(artifact, &name, &file)?;
        }
        Ok(report(&name, artifact, &verdict, args.rebuild))
    };
    artifact::open(sources, &name, file.clone())?.iter().map(report).collect()
}

fn unmet_requirement(args: &VerifyArgs, signers: &[[u8; 32]], verdict: &Verdict) -> Option<String> {
    Some(match (args.expect, verdict.signer) {
        (Some(expected), _) if expected != verdict.trace_hash => {
            format!("its trace_hash is {}, not the expected {expected}", verdict.trace_hash)
        }
        (_, None) if !signers.is_empty() => "it has no signature that can be checked".to_string(),
        (_, Some(signer)) if !signers.is_empty() && !signers.contains(&signer) => {
            format!("it is signed by another key: {}", hex::encode(signer))
        }
        _ if args.require_deterministic && !verdict.deterministic => "it is nondeterministic".to_string(),
        _ if args.require_strict_fp && !verdict.strict_fp => "its floating-point mode is relaxed".to_string(),
        _ => return None,
    })
}

fn rebuild(artifact: &Artifact, name: &str, file: &[u8]) -> Result<()> {
    let (true, Body::Module(module), Some(evidence)) = (artifact.embedded, &artifact.body, &artifact.evidence) else {
        return Err(Diagnostic::plain(format!("{name} holds no machine code, so there is nothing to rebuild")));
    };
    let pieces = [artifact::mic3(module), vec![evidence.encode()]].concat();
    let code = native::compile(module, &Sources::default(), Form::Executable, Some(pieces))?;
    let mut comparison = Comparison(file);
    if native::executable(&code, &mut comparison).is_ok() && comparison.0.is_empty() {
        return Ok(());
    }
    let position = file.len() - comparison.0.len();
    let (built_by, own) = (evidence.toolchain().unwrap_or_default().escape_debug(), env!("CARGO_PKG_VERSION"));
    Err(Diagnostic::plain(format!("{name} is not what its IR compiles to: they differ at byte {position}"))
        .note("only an executable of the native back end, built without `-g`, can be rebuilt")
        .note(format!("it takes the same release: the file names mindc {built_by}, and this is {own}")))
}

/// The part of a file that has yet to be matched by what is written.
struct Comparison<'a>(&'a [u8]);

impl io::Write for Comparison<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let common = || self.0.iter().zip(bytes).take_while(|(old, new)| old == new).count();
        let matched = if self.0.starts_with(bytes) { bytes.len() } else { common() };
        self.0 = &self.0[matched..];
        if matched == bytes.len() { Ok(matched) } else { Err(io::ErrorKind::InvalidData.into()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn report(name: &str, artifact: &Artifact, verdict: &Verdict, rebuilt: bool) -> Value {
    let code = if rebuilt { "rebuilt from the IR, and equal in every byte" } else { "not checked against the IR" };
    json!({
        "file": name,
        "verified": true,
        "format": artifact.format,
        "status": if artifact.evidence.is_some() { "attested" } else { "unattested" },
        "trace_hash": verdict.trace_hash.to_string(),
        "body_bytes": artifact.hashed().iter().map(|piece| piece.len()).sum::<usize>(),
        "determinism": determinism_label(verdict.deterministic),
        "fp_mode": if verdict.strict_fp { "strict" } else { "relaxed" },
        "parent": artifact.evidence.as_ref().and_then(Evidence::parent).map(|parent| parent.to_string()),
        "signer": verdict.signer.map(hex::encode),
        "machine_code": artifact.embedded.then_some(code),
        "evidence": artifact.evidence.as_ref().map(entries),
    })
}

/// With blobs in hex.
pub fn entries(evidence: &Evidence) -> Map<String, Value> {
    let value = |entry: &Entry| match entry {
        Entry::Text(text) => json!(text),
        Entry::Int(value) => json!(value),
        Entry::Blob(blob) => json!(hex::encode(blob)),
    };
    evidence.0.iter().map(|(key, entry)| (key.clone(), value(entry))).collect()
}

fn table(report: &Value) -> String {
    let fields = report.as_object().into_iter().flatten();
    let fields = fields.filter(|(key, value)| !["verified", "evidence"].contains(&key.as_str()) && !value.is_null());
    let attributes =
        report["evidence"].as_object().into_iter().flatten().filter(|(key, _)| Attestation::is_user_key(key));
    fields.chain(attributes).map(|(key, value)| row(key, value)).collect()
}

/// A line of a report. What a file says cannot start a line of its own.
pub fn row(key: &str, value: &Value) -> String {
    let line = format!("{:13} {}", format!("{key}:"), value.as_str().map_or_else(|| value.to_string(), str::to_string));
    line.replace(char::is_control, "\u{fffd}") + "\n"
}
