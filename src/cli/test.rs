//! `mindc test`.

use super::args::TestArgs;
use crate::diagnostics::Diagnostic;
use crate::driver::{Failure, Input, Options, Result, Selection, Session, output};
use crate::ir::{DType, Tensor};
use std::path::Path;

#[derive(Default)]
struct Tally {
    passed: usize,
    failed: usize,
}

pub fn test(session: &mut Session, args: &TestArgs) -> anyhow::Result<()> {
    let (mut tally, mut broken) = (Tally::default(), false);
    for file in &args.files {
        if let Err(failure) = test_file(session, file, args, &mut tally) {
            session.report(&failure.0);
            broken = true;
        }
    }
    let Tally { passed, failed } = tally;
    if passed + failed == 0 && !broken {
        return Err(match &args.filter {
            Some(filter) => Diagnostic::plain(format!("no test has `{filter}` in its name")),
            None => Diagnostic::plain("there is no test to run").help("put `#[test]` in front of a function"),
        }
        .into());
    }
    let verdict = if failed > 0 || broken { "FAILED" } else { "ok" };
    output::print(&format!("test result: {verdict}. {passed} passed; {failed} failed\n"))?;
    if failed > 0 || broken { Err(Failure(Vec::new()).into()) } else { Ok(()) }
}

fn test_file(session: &mut Session, file: &Path, args: &TestArgs, tally: &mut Tally) -> Result<()> {
    let plugin_folders = args.plugins.folders.clone();
    let options = Options { selection: Selection::Tests, plugin_folders, ..Options::default() };
    let input = Input::read(file)?;
    let mut compiled = session.compile(&input, &options)?;
    compiled.entries.retain(|name| args.filter.as_ref().is_none_or(|filter| name.contains(filter)));
    if compiled.entries.is_empty() {
        return Ok(());
    }
    let loaded = session.load_code(compiled.module, &args.machine)?;
    let prefix = if args.files.len() > 1 { format!("{}: ", input.name()) } else { String::new() };
    for name in &compiled.entries {
        let mut printed = Vec::new();
        let outcome = loaded.call(name, &[], &mut printed);
        if let Err(failure) = judge(name, outcome) {
            tally.failed += 1;
            output::print(&format!("test {prefix}{name} ... FAILED\n{}", String::from_utf8_lossy(&printed)))?;
            session.report(&failure.0);
        } else {
            tally.passed += 1;
            output::print(&format!("test {prefix}{name} ... ok\n"))?;
        }
    }
    Ok(())
}

/// A test that ends in a comparison, and not in an `assert`, must be able to fail too.
fn judge(name: &str, outcome: Result<Vec<Tensor>>) -> Result<()> {
    let is_false = |result: &Tensor| result.dtype() == DType::Bool && result.bytes().contains(&0);
    if outcome?.iter().any(is_false) {
        Err(Diagnostic::plain(format!("`{name}` returned false")).into())
    } else {
        Ok(())
    }
}
