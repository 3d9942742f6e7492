//! `mindc inspect`.

use super::verify::{entries, row};
use crate::artifact::{Artifact, Body, Summary};
use crate::data::display_name;
use crate::diagnostics::{Diagnostic, Sources};
use crate::driver::output::{self, Output};
use crate::driver::{Input, artifacts, gguf, onnx};
use anyhow::{Result, anyhow, bail};
use serde_json::{Value, json};
use similar::TextDiff;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// After this long, a diff settles for longer hunks.
const DIFF_PATIENCE: Duration = Duration::from_secs(2);

#[derive(clap::Args, Debug)]
pub struct InspectArgs {
    /// A .mic3, .mic, .ir, .mic2, .micb, .onnx or .gguf file, an executable, a library or an object file
    artifact: PathBuf,
    /// Report as one line of JSON for each module
    #[arg(long)]
    json: bool,
    /// Show how this artifact's body differs, and fail if it does
    #[arg(long, value_name = "OTHER")]
    diff: Option<PathBuf>,
    /// Write a mic@2 or MIC-B graph to this file: as MIC-B if the name ends in .micb, and else as mic@2
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "diff"])]
    rewrite: Option<PathBuf>,
}

pub fn inspect(sources: &mut Sources, args: &InspectArgs) -> Result<()> {
    let mut open_one = |path: &Path| artifacts::open_one(sources, path);
    if let Some(other) = &args.diff {
        return diff([(&args.artifact, open_one(&args.artifact)?), (other, open_one(other)?)], args.json);
    }
    if let Some(target) = &args.rewrite {
        return rewrite(&open_one(&args.artifact)?, &args.artifact, target);
    }
    let name = display_name(&args.artifact);
    let input = Input::read(&args.artifact)?;
    if input.is_onnx() {
        let report = onnx::summary(&input)?;
        return Ok(output::print(&if args.json { format!("{report}\n") } else { model_text(&report) })?);
    }
    if input.is_gguf() {
        let report = gguf::summary(&input)?;
        return Ok(output::print(&if args.json { format!("{report}\n") } else { gguf_text(&report) })?);
    }
    let artifacts = artifacts::open(sources, &name, input.contents)?;
    let mut reports = artifacts.iter().map(|artifact| report(&name, artifact));
    Ok(reports.try_for_each(|report| output::print(&if args.json { format!("{report}\n") } else { text(&report) }))?)
}

fn report(name: &str, artifact: &Artifact) -> Value {
    let summary = Summary::new(&artifact.body);
    let (trace_hash, status) = match artifact.verify() {
        Ok(verdict) if artifact.evidence.is_some() => (verdict.trace_hash, "attested".to_string()),
        Ok(verdict) => (verdict.trace_hash, "unattested".to_string()),
        Err(error) => (artifact.trace_hash(), format!("invalid: {error}")),
    };
    let functions = summary.functions.iter().map(|function| {
        json!({
            "name": function.name,
            "entry": function.is_entry,
            "signature": function.signature,
            "instructions": function.instructions,
        })
    });
    json!({
        "file": name,
        "format": artifact.format,
        "status": status,
        "trace_hash": trace_hash.to_string(),
        "constant_bytes": summary.constant_bytes,
        "functions": Vec::from_iter(functions),
        "op_counts": summary.op_counts,
        "evidence": artifact.evidence.as_ref().map(entries),
        "ir": summary.listing,
    })
}

/// The body, and then the summary as comments.
fn text(report: &Value) -> String {
    let scalars = ["file", "format", "status", "trace_hash", "constant_bytes"];
    let mut rows = Vec::from(scalars.map(|key| row(key, &report[key])));
    let counts = report["op_counts"].as_object().into_iter().flatten().map(|(op, count)| format!("{op} {count}"));
    rows.push(row("ops", &json!(Vec::from_iter(counts).join(", "))));
    rows.extend(report["functions"].as_array().into_iter().flatten().map(|it| row("function", &it["signature"])));
    rows.extend(report["evidence"].as_object().into_iter().flatten().map(|(key, value)| row(key, value)));
    rows.iter().fold(format!("{}\n", report["ir"].as_str().unwrap_or_default()), |text, row| text + "// " + row)
}

fn model_text(report: &Value) -> String {
    let pairs = |key: &str| {
        let pair =
            |(name, value): (_, &Value)| format!("{name} {}", value.as_str().map_or(value.to_string(), Into::into));
        Vec::from_iter(report[key].as_object().into_iter().flatten().map(pair))
    };
    let mut rows = Vec::from(["format", "producer", "weight_bytes"].map(|key| row(key, &report[key])));
    for (key, list) in [("opset", "opsets"), ("input", "inputs"), ("result", "results")] {
        rows.extend(pairs(list).into_iter().map(|pair| row(key, &pair.into())));
    }
    rows.push(row("ops", &pairs("op_counts").join(", ").into()));
    rows.extend(report["unsupported"].as_array().into_iter().flatten().map(|name| row("unsupported", name)));
    rows.concat()
}

fn gguf_text(report: &Value) -> String {
    let entries = |key: &str| report[key].as_object().into_iter().flatten();
    let settings = entries("settings").map(|(key, value)| row("setting", &format!("{key} {value}").into()));
    let tensor = |(name, tensor): (_, &Value)| {
        row("tensor", &format!("{name} {} {}", tensor["type"].as_str().unwrap_or_default(), tensor["shape"]).into())
    };
    [row("format", &report["format"])].into_iter().chain(settings).chain(entries("tensors").map(tensor)).collect()
}

fn diff(sides: [(&Path, Artifact); 2], as_json: bool) -> Result<()> {
    let [old, new] = sides.each_ref().map(|(path, _)| display_name(path));
    let hashes = sides.each_ref().map(|(_, artifact)| artifact.trace_hash().to_string());
    let listings = sides.each_ref().map(|(_, artifact)| Summary::new(&artifact.body).listing);
    let lines = TextDiff::configure().timeout(DIFF_PATIENCE).diff_lines(&listings[0], &listings[1]);
    let (changes, same) = (lines.unified_diff().header(&old, &new).to_string(), hashes[0] == hashes[1]);
    output::print(&match (as_json, same) {
        (true, _) => format!("{}\n", json!({"identical": same, "trace_hashes": hashes, "diff": changes})),
        (false, true) => format!("identical: {}\n", hashes[0]),
        (false, false) => changes,
    })?;
    if same {
        return Ok(());
    }
    let error = Diagnostic::plain(format!("{old} and {new} differ"));
    bail!(error.note(format!("{} {old}", hashes[0])).note(format!("{} {new}", hashes[1])))
}

fn rewrite(artifact: &Artifact, source: &Path, target: &Path) -> Result<()> {
    let Body::Legacy(graph) = &artifact.body else {
        let error = Diagnostic::plain(format!("{} is neither mic@2 nor MIC-B", display_name(source)));
        bail!(error.note("`--emit=mic1`, `--emit=mic3` and `--emit=ir` convert between the other formats"));
    };
    let binary = target.extension().is_some_and(|extension| extension == "micb");
    let bytes = graph.to_bytes(binary).map_err(|why| anyhow!(why))?;
    Ok(output::write(&[Output::new(target, vec![bytes])], &[source.into()])?)
}
