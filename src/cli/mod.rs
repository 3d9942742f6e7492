//! The `mindc` command.

mod args;
mod build;
mod format;
mod inspect;
mod keys;
#[cfg(feature = "linker")]
mod linker;
mod opt;
mod process;
mod program;
mod quantize;
mod report;
mod run;
mod test;
mod verify;

pub use process::{Allocator, prepare_process};

use crate::diagnostics::{Diagnostic, closest};
use crate::driver::{self, Failure, Session, output};
use anyhow::Result;
use args::{Cli, Command, DiagnosticFormat};
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};
use report::Reporter;
use std::path::Path;
use std::process::ExitCode;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    #[cfg(feature = "linker")]
    linker::run_if_asked();
    process::spare_address_space();
    driver::with_large_stack(|| {
        process::watch_stack();
        let cli = parse();
        process::report_as_json(cli.diagnostic_format == DiagnosticFormat::Json);
        let mut reporter = Reporter::new(&cli);
        let mut session = Session::new(&mut reporter);
        match dispatch(&mut session, &cli) {
            Ok(()) => {
                reporter.finish();
                ExitCode::SUCCESS
            }
            Err(error) => {
                session.report(&diagnostics(error));
                ExitCode::FAILURE
            }
        }
    })
}

/// The compiler's own errors keep their codes and places. Any other is told with its causes.
fn diagnostics(error: anyhow::Error) -> Vec<Diagnostic> {
    let outermost: &dyn std::error::Error = error.as_ref();
    match (outermost.downcast_ref::<Failure>(), outermost.downcast_ref::<Diagnostic>()) {
        (Some(failure), _) => failure.0.clone(),
        (_, Some(diagnostic)) => vec![diagnostic.clone()],
        _ => vec![Diagnostic::plain(format!("{error:#}"))],
    }
}

fn dispatch(session: &mut Session, cli: &Cli) -> Result<()> {
    match &cli.command {
        None => build::build(session, cli.file.as_deref().expect("clap requires it"), &cli.build),
        Some(Command::Run(args)) => run::run(session, args),
        Some(Command::Check(args)) => build::check(session, args),
        Some(Command::Test(args)) => test::test(session, args),
        Some(Command::Fmt(args)) => format::format(session.listener, args),
        Some(Command::Lsp { .. }) => Ok(crate::lsp::serve()?),
        Some(Command::Verify(args)) => Ok(verify::verify(session.listener, &mut session.sources, args)?),
        Some(Command::Inspect(args)) => inspect::inspect(&mut session.sources, args),
        Some(Command::Quantize(args)) => quantize::quantize(args),
        Some(Command::Keygen(args)) => keys::keygen(args),
        Some(Command::Opt(args)) => opt::opt(session, args),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "mindc", &mut script);
            Ok(output::print(&String::from_utf8_lossy(&script))?)
        }
    }
}

fn parse() -> Cli {
    reject_misspelled_command();
    let mut grammar = Cli::command();
    let matches = grammar.get_matches_mut();
    // clap can forbid all flags in front of a command or none, and the global ones are welcome there.
    let given = |id: &clap::Id| matches.value_source(id.as_str()) == Some(ValueSource::CommandLine);
    if let Some(command) = matches.subcommand_name()
        && let Some(stray) = grammar.get_arguments().find(|arg| {
            !arg.is_global_set() && matches.try_contains_id(arg.get_id().as_str()).is_ok() && given(arg.get_id())
        })
    {
        usage_error(&format!("`{stray}` must come after `{command}`"));
    }
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

/// To clap, a misspelled command is the name of a file.
fn reject_misspelled_command() {
    let Some(word) = std::env::args_os().nth(1).and_then(|word| word.into_string().ok()) else { return };
    if word.contains(['.', '/', '-']) || Path::new(&word).exists() {
        return;
    }
    match closest(&word, Cli::command().get_subcommands().map(|command| command.get_name())) {
        Some(command) if command != word => {
            usage_error(&format!("`{word}` is neither a command nor a file; did you mean `{command}`?"))
        }
        None if word == "build" || word == "compile" => usage_error("to compile, give the file alone: `mindc FILE`"),
        _ => {}
    }
}

/// Exits with status 2.
fn usage_error(message: &str) -> ! {
    Cli::command().error(ErrorKind::InvalidValue, message).exit()
}
