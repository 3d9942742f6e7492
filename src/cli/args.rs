//! The command line's grammar.

use super::format::FormatArgs;
use super::inspect::InspectArgs;
use super::keys::KeygenArgs;
use super::program::{PluginArgs, ProgramArgs};
use super::quantize::QuantizeArgs;
use super::verify::{EvidenceArgs, VerifyArgs};
use crate::driver::{Emit, Machine, Stage};
use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  mindc run train.mind --input data=table.csv --output net.safetensors
  mindc net.mind --entry=predict --bind net=net.safetensors -o predict
  mindc net.mind --emit=shared -o libnet.so      a C library, with libnet.h
  mindc net.mind --target=x86_64 -o net          an executable made without LLVM
  mindc net.mind --emit=ir                       the canonical IR
  mindc verify net                               the hash of the program inside

Exit status: 0, 1 for an error in the program or its data, 2 for wrong usage.
MIND_NUM_THREADS sets the number of threads, and NO_COLOR turns colour off.";

const RUN_EXAMPLES: &str = "\
Examples:
  mindc run hello.mind
  mindc run net.mind --entry=loss --grad=w --input w=w.npy --input 'x=[[1, 2], [3, 4]]'
  mindc run net.mind --entry=predict --input net=net.safetensors --input x=table.csv --output results";

/// A compiler for the MIND tensor language
#[derive(Parser)]
#[command(name = "mindc", version, after_help = EXAMPLES, arg_required_else_help = true)]
#[command(override_usage = "mindc [OPTIONS] <FILE>\n       mindc <COMMAND> [OPTIONS]")]
#[command(subcommand_negates_reqs = true, args_override_self = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// The program: .mind, .onnx, .gguf, .mim, .mlir, .ir, .mic or .mic3, or `-` for standard input
    #[arg(required = true, value_hint = ValueHint::FilePath)]
    pub file: Option<PathBuf>,
    #[command(flatten)]
    pub build: BuildArgs,
    /// How errors and warnings are written
    #[arg(long, global = true, value_name = "FORMAT", default_value = "human", help_heading = "Messages")]
    pub diagnostic_format: DiagnosticFormat,
    /// When messages are coloured
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", help_heading = "Messages")]
    pub color: clap::ColorChoice,
    /// Report the time of each stage on standard error
    #[arg(long, global = true, help_heading = "Messages")]
    pub time_passes: bool,
    /// Print the program on standard error as each of these stages leaves it
    #[arg(long, global = true, value_name = "STAGE,...", value_delimiter = ',', help_heading = "Messages")]
    pub print_after: Vec<Stage>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DiagnosticFormat {
    Human,
    Json,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compile a program and run it in this process
    #[command(after_help = RUN_EXAMPLES)]
    Run(RunArgs),
    /// Report errors and warnings, and generate no code
    Check(CheckArgs),
    /// Run the `#[test]` functions
    Test(TestArgs),
    /// Rewrite MIND source in the one style
    Fmt(FormatArgs),
    /// Serve an editor by the language server protocol, on standard input and output
    Lsp {
        /// Some editors pass it
        #[arg(long = "stdio", hide = true)]
        _stdio: bool,
    },
    /// Recompute an artifact's hash, and check its evidence
    Verify(VerifyArgs),
    /// Show the IR and the structure of an artifact
    Inspect(InspectArgs),
    /// Round the weights of a checkpoint or an ONNX model to 16, 8 or 4 bits, and report the errors
    Quantize(QuantizeArgs),
    /// Make a pair of Ed25519 keys, for `--signing-key` and `--signer-pubkey`
    Keygen(KeygenArgs),
    /// Read MLIR, the `mind` dialect included, and run passes on it
    #[command(after_help = crate::driver::llvm::OPT_HELP)]
    Opt(OptArgs),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct BuildArgs {
    /// What to make [default: exe]
    #[arg(long, value_name = "KIND")]
    pub emit: Option<Emit>,
    /// Where to write it, or `-` for standard output, where text goes by default
    #[arg(short, long, value_name = "OUT")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub program: ProgramArgs,
    #[command(flatten)]
    pub machine: Machine,
    /// What a library's C names start with, as in `mind_FN` [default: mind]
    #[arg(long, value_name = "NAME", value_parser = parse_prefix)]
    pub prefix: Option<String>,
    /// Keep source locations in a native image, for its run-time errors
    #[arg(short = 'g')]
    pub locations: bool,
    /// What `--emit=dot` shows of a .mim file
    #[arg(long, value_name = "WHAT", value_enum, default_value_t)]
    pub draw: crate::front::mim::Drawing,
    #[command(flatten, next_help_heading = "Evidence")]
    pub evidence: EvidenceArgs,
    #[command(flatten)]
    pub reference: ReferenceArgs,
}

/// The reference compiler's spellings. Several may be given at once.
#[derive(Args)]
pub struct ReferenceArgs {
    #[arg(long, hide = true)]
    emit_ir: bool,
    #[arg(long, hide = true)]
    pub emit_grad_ir: bool,
    #[arg(long, hide = true)]
    emit_mic: bool,
    #[arg(long, hide = true)]
    emit_mlir: bool,
    #[arg(long, hide = true, value_name = "FILE")]
    emit_mic3: Option<PathBuf>,
    #[arg(long, hide = true, value_name = "FILE")]
    emit_evidence: Option<PathBuf>,
    #[arg(long, hide = true, value_name = "FILE")]
    emit_obj: Option<PathBuf>,
    #[arg(long, hide = true, value_name = "FILE")]
    emit_shared: Option<PathBuf>,
    #[arg(long, hide = true)]
    pub verify_only: bool,
}

#[derive(Args)]
pub struct RunArgs {
    /// The program: .mind, .onnx, .gguf, .mim, .mlir, .ir, .mic or .mic3, or `-` for standard input
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: PathBuf,
    /// A literal, a .npy or .csv file, or a .safetensors or .npz file whose keys are paths into the parameters
    #[arg(long = "input", value_name = "[NAME=]VALUE", allow_negative_numbers = true, value_hint = ValueHint::FilePath)]
    pub inputs: Vec<String>,
    /// Save the results instead of printing them: in a .safetensors file, or in a folder as out0.npy, out1.npy, ...
    #[arg(short, long, value_name = "PATH")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub program: ProgramArgs,
    #[command(flatten)]
    pub machine: Machine,
    /// Accepted as in a build. A run always has source locations.
    #[arg(short = 'g', hide = true)]
    _locations: bool,
    /// The arguments of a Mim `main` that takes `argc` and `argv`
    #[arg(last = true)]
    pub arguments: Vec<std::ffi::OsString>,
}

#[derive(Args)]
pub struct CheckArgs {
    /// The programs to check
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub files: Vec<PathBuf>,
    #[command(flatten)]
    pub program: ProgramArgs,
}

#[derive(Args)]
pub struct TestArgs {
    /// The programs whose tests are run
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub files: Vec<PathBuf>,
    /// Run only the tests whose names contain this text
    #[arg(long, value_name = "TEXT")]
    pub filter: Option<String>,
    #[command(flatten)]
    pub machine: Machine,
    #[command(flatten)]
    pub plugins: PluginArgs,
}

#[derive(Args)]
pub struct OptArgs {
    /// FILE.mlir (standard input by default), `-o OUT`, and passes as mlir-opt takes them: `--canonicalize --cse`
    #[arg(value_name = "FILE | PASS", allow_hyphen_values = true, value_hint = ValueHint::FilePath)]
    pub words: Vec<String>,
}

fn parse_prefix(prefix: &str) -> Result<String, &'static str> {
    let starts_well = prefix.starts_with(|first: char| !first.is_ascii_digit());
    if starts_well && prefix.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        Ok(prefix.into())
    } else {
        Err("a prefix is a C identifier: ASCII letters, digits and `_`, with no digit in front")
    }
}

impl BuildArgs {
    /// Each kind of output that is asked for, with its path if it has one.
    pub fn requests(&self) -> Vec<(Emit, Option<PathBuf>)> {
        let old = &self.reference;
        let texts =
            [(Emit::Ir, old.emit_ir || old.emit_grad_ir), (Emit::Mic1, old.emit_mic), (Emit::Mlir, old.emit_mlir)];
        let texts = texts.into_iter().filter_map(|(kind, wanted)| wanted.then_some(kind));
        let files = [
            (Emit::Mic3, &old.emit_mic3),
            (Emit::Evidence, &old.emit_evidence),
            (Emit::Obj, &old.emit_obj),
            (Emit::Shared, &old.emit_shared),
        ];
        let files = files.into_iter().filter(|(_, path)| path.is_some()).map(|(kind, path)| (kind, path.clone()));
        let requests: Vec<_> =
            self.emit.into_iter().chain(texts).map(|kind| (kind, self.output.clone())).chain(files).collect();
        if requests.is_empty() && !old.verify_only { vec![(Emit::Exe, self.output.clone())] } else { requests }
    }
}
