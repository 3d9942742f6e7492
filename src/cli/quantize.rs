//! `mindc quantize`.

use super::usage_error;
use crate::data::quantize::{self, Bits, Container, Request};
use crate::driver::output::{self, Output};
use crate::driver::{Input, onnx};
use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use std::path::{Path, PathBuf};

#[derive(Args)]
pub struct QuantizeArgs {
    /// A checkpoint (.safetensors, its index of shards, .npz or .gguf) or a model (.onnx)
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// What each weight is rounded to
    #[arg(long)]
    bits: Bits,
    /// Where to write it: a checkpoint as .gguf, or with 16 bits also as .safetensors; a model as .onnx
    #[arg(short, long, value_name = "OUT", value_hint = ValueHint::FilePath)]
    output: PathBuf,
    /// Leave the tensors with such names as they are
    #[arg(long, value_name = "GLOB")]
    keep: Vec<glob::Pattern>,
}

pub fn quantize(args: &QuantizeArgs) -> Result<()> {
    let extension = |path: &Path| path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let has_blocks = matches!(args.bits, Bits::Eight | Bits::Four);
    let container = match (extension(&args.file) == "onnx", &*extension(&args.output)) {
        (true, "onnx") => None,
        (true, _) => usage_error("a model is written as a .onnx file"),
        (false, "gguf") => Some(Container::Gguf),
        (false, "safetensors") if !has_blocks => Some(Container::Safetensors),
        (false, _) if has_blocks => {
            usage_error("a checkpoint of 8 or 4 bits is written as a .gguf file, which has blocks")
        }
        (false, _) => usage_error("a checkpoint is written as a .safetensors or a .gguf file"),
    };
    let (request, mut inputs) = (Request { bits: args.bits, keep: args.keep.clone() }, vec![args.file.clone()]);
    output::check_writable(&args.output, &inputs)?;
    let (pieces, report) = match container {
        Some(container) => quantize::checkpoint(&args.file, &request, container, &mut inputs)?,
        None => onnx::quantize(&Input::read(&args.file)?, &request, &mut inputs)?,
    };
    if let Some(glob) = request.stray_pattern(&report) {
        bail!("`--keep {glob}` matches the name of no tensor");
    }
    output::write(&[Output::new(&args.output, pieces)], &inputs)?;
    Ok(output::print(&report.to_string())?)
}
