//! `mindc verify`, and the flags that say what goes into evidence.

use super::keys::{self, from_hex};
use crate::artifact::{
    self, Artifact, Attestation, Body, Coverage, Entry, Evidence, TraceHash, Verdict, determinism_label,
};
use crate::back::native;
use crate::cpu::runtime::Form;
use crate::data::{display_name, read_file};
use crate::diagnostics::{Diagnostic, Sources};
use crate::driver::{Listener, artifacts, native_code, output};
use crate::forms::structured::Places;
use anyhow::Context;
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
    /// Sign with this Ed25519 private key, from `mindc keygen` or OpenSSL
    #[arg(long, value_name = "FILE")]
    signing_key: Option<PathBuf>,
}

impl EvidenceArgs {
    pub fn attestation(&self, substrate: &str) -> anyhow::Result<Attestation> {
        let mut attestation = Attestation { substrate: substrate.to_string(), ..Attestation::default() };
        for (key, value) in &self.attributes {
            if attestation.attributes.insert(key.clone(), value.clone()).is_some() {
                return Err(Diagnostic::plain(format!("the attribute `{key}` is given twice")).into());
            }
        }
        attestation.parent = self.parent.as_deref().map(parent_hash).transpose()?;
        attestation.key = self.signing_key.as_deref().map(keys::private_key).transpose()?;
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

fn hash(text: &str) -> std::result::Result<TraceHash, &'static str> {
    from_hex(text).map(TraceHash).ok_or("a trace_hash has 64 hex digits")
}

fn parent_hash(parent: &Path) -> anyhow::Result<TraceHash> {
    if let Some(hash) = parent.to_str().and_then(from_hex) {
        return Ok(TraceHash(hash));
    }
    let verdict = artifacts::open_one(&mut Sources::default(), parent).and_then(|artifact| artifact.verify());
    Ok(verdict.context("the parent does not verify")?.trace_hash)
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
    /// Fail unless one of these Ed25519 public keys has signed it, machine code included: a file, or 64 hex digits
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

pub fn verify(listener: &mut dyn Listener, sources: &mut Sources, args: &VerifyArgs) -> Result<()> {
    match reports(listener, sources, args) {
        Ok(reports) if args.json => output::print(&String::from_iter(reports.iter().map(|it| format!("{it}\n")))),
        Ok(reports) => output::print(&Vec::from_iter(reports.iter().map(table)).join("\n")),
        Err(error) if args.json => {
            let report = json!({"file": display_name(&args.artifact), "verified": false, "error": error.message});
            output::print(&format!("{report}\n")).and(Err(error))
        }
        Err(error) => Err(error),
    }
}

fn reports(listener: &mut dyn Listener, sources: &mut Sources, args: &VerifyArgs) -> Result<Vec<Value>> {
    let signers = args.signer_pubkey.iter().map(|key| keys::public_key(key)).collect::<Result<Vec<_>>>()?;
    let (name, file) = (display_name(&args.artifact), read_file(&args.artifact)?);
    let report = |artifact: &Artifact| {
        let verdict = artifact.verify()?;
        if let Some(problem) = unmet_requirement(args, &signers, &verdict) {
            return Err(Diagnostic::plain(format!("{name}: {problem}")));
        }
        if args.rebuild {
            rebuild(listener, artifact, &verdict, &name, &file)?;
        }
        Ok(report(&name, artifact, &verdict, args.rebuild))
    };
    artifacts::open(sources, &name, file.clone())?.iter().map(report).collect()
}

fn unmet_requirement(args: &VerifyArgs, signers: &[[u8; 32]], verdict: &Verdict) -> Option<String> {
    Some(match (args.expect, verdict.body_signer) {
        (Some(expected), _) if expected != verdict.trace_hash => {
            format!("its trace_hash is {}, not the expected {expected}", verdict.trace_hash)
        }
        (_, None) if !signers.is_empty() => "it has no signature that can be checked".to_string(),
        (_, Some(signer)) if !signers.is_empty() && !signers.contains(&signer) => {
            format!("it is signed by another key: {}", hex::encode(signer))
        }
        _ if !signers.is_empty() && verdict.signer().is_none() => {
            format!("only the IR inside it is signed: its machine code is {}", describe(verdict.coverage?))
        }
        _ if args.require_deterministic && !verdict.deterministic => "it is nondeterministic".to_string(),
        _ if args.require_strict_fp && !verdict.strict_fp => "its floating-point mode is relaxed".to_string(),
        _ => return None,
    })
}

fn rebuild(listener: &mut dyn Listener, artifact: &Artifact, verdict: &Verdict, name: &str, file: &[u8]) -> Result<()> {
    let (Some(_), Body::Module(module), Some(evidence)) = (verdict.coverage, &artifact.body, &artifact.evidence) else {
        return Err(Diagnostic::plain(format!("{name} holds no machine code, so there is nothing to rebuild")));
    };
    let pieces = [artifact::mic3(module), vec![evidence.encode()]].concat();
    let (places, mut position) = ((&Sources::default(), Places::Spelled), 0);
    for versions in native::possible_versions() {
        let code = native_code(listener, module, places, (Form::Executable, &versions), Some(pieces.clone()))?;
        let mut comparison = Comparison(file);
        if native::executable(&code, &mut comparison).is_ok() && comparison.0.is_empty() {
            return Ok(());
        }
        position = position.max(file.len() - comparison.0.len());
    }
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
    let code = |coverage| if rebuilt { "rebuilt from the IR, and equal in every byte" } else { describe(coverage) };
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
        "signer": verdict.signer().map(hex::encode),
        "ir_signer": verdict.body_signer.filter(|_| verdict.signer().is_none()).map(hex::encode),
        "machine_code": verdict.coverage.map(code),
        "evidence": artifact.evidence.as_ref().map(entries),
    })
}

fn describe(coverage: Coverage) -> &'static str {
    match coverage {
        Coverage::WholeFile => "as it was written, and not checked against the IR",
        Coverage::BodyOnly => "not covered by evidence of schema 1",
        Coverage::Linked => "not covered since it was linked into this file",
    }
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
