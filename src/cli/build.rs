//! `mindc FILE` and `mindc check`.

use super::args::{BuildArgs, CheckArgs};
use super::usage_error;
use crate::driver::{Backend, Emission, Emit, Failure, Input, Selection, Session, check_header, output};
use crate::forms::symbols::Names;
use anyhow::Result;
use std::io::IsTerminal;
use std::path::Path;

pub fn build(session: &mut Session, file: &Path, args: &BuildArgs) -> Result<()> {
    let requests = args.requests().into_iter();
    let requests: Vec<_> =
        requests.map(|(kind, path)| (kind, path.unwrap_or_else(|| kind.default_path(file, &args.machine)))).collect();
    let asks_for = |wanted: Emit| requests.iter().any(|(kind, _)| *kind == wanted);
    check_usage(args, &requests);
    let selection = match requests[..] {
        [] => Selection::Check,
        _ if asks_for(Emit::Exe) => Selection::Main,
        _ => Selection::Public,
    };
    let mut options = args.program.options(selection);
    options.keep_canonical = asks_for(Emit::Ir) || asks_for(Emit::Dot);
    options.for_library = requests.iter().any(|(kind, _)| kind.is_library());
    if args.reference.emit_grad_ir {
        options.grad.get_or_insert_default();
    }
    let input = Input::read(file)?;
    if let (true, [(kind @ (Emit::Mim | Emit::Dot), path)]) = (input.is_mim(), &requests[..]) {
        let graph = session.show_mim(&input, &options, *kind, args.draw, path)?;
        return Ok(output::write(&[graph], &session.inputs)?);
    }
    let attestation = args.evidence.attestation(args.machine.substrate())?;
    let compiled = session.compile(&input, &options)?;
    session.inputs.extend(args.evidence.files());
    let prefix = args.prefix.as_deref().unwrap_or(Names::DEFAULT_PREFIX);
    let emission = Emission { machine: &args.machine, attestation: &attestation, locations: args.locations, prefix };
    let mut outputs = Vec::new();
    for (kind, path) in &requests {
        output::check_writable(path, &session.inputs)?;
        kind.files_beside(path, &args.machine).iter().try_for_each(|header| check_header(header))?;
        outputs.extend(session.emit(&compiled, *kind, path, &emission)?);
    }
    Ok(output::write(&outputs, &session.inputs)?)
}

fn check_usage(args: &BuildArgs, requests: &[(Emit, std::path::PathBuf)]) {
    if args.machine.backend == Some(Backend::Interp) {
        usage_error("the interpreter generates no code: use it with `mindc run --backend=interp`");
    }
    let has_c_names = |(kind, _): &(Emit, _)| kind.is_library() || matches!(kind, Emit::Llvm | Emit::Asm);
    if args.prefix.is_some() && !requests.iter().any(has_c_names) {
        usage_error("`--prefix` names a library's functions: use it with `--emit=shared`, `static`, `obj` or `header`");
    }
    if args.prefix.is_some() && args.machine.is_wasm() {
        usage_error("`--prefix` names C functions, and WebAssembly has none");
    }
    for (kind, path) in requests {
        if *kind == Emit::Exe && args.program.entries.len() > 1 {
            usage_error("an executable has one entry: give one `--entry`, or make a library with `--emit=shared`");
        }
        if !kind.is_text() && path == "-" && std::io::stdout().is_terminal() {
            usage_error("this output is binary, and standard output is a terminal: name a file with `-o`");
        }
    }
}

/// Goes on after a file with errors, so that one run reports them all.
pub fn check(session: &mut Session, args: &CheckArgs) -> Result<()> {
    let options = args.program.options(Selection::Check);
    let mut outcome = Ok(());
    for file in &args.files {
        if let Err(failure) =
            Input::read(file).map_err(Failure::from).and_then(|input| session.compile(&input, &options))
        {
            session.report(&failure.0);
            outcome = Err(Failure(Vec::new()));
        }
    }
    Ok(outcome?)
}
