//! `mindc opt`: reads MLIR, verifies it, runs passes and prints it, as `mlir-opt` does.

use super::stages::Stages;
use crate::back::llvm::Machine;
use crate::diagnostics::{Diagnostic, FileId, Sources};
use crate::mlir::{self, Session, ffi};
use melior::ir::operation::OperationPrintingFlags;
use melior::pass::PassManager;

pub const OPT_HELP: &str = "\
Passes run in the order given:
  --convert-mind-to-linalg    Lower the mind dialect to linalg on tensors
  --mind-generate-kernels     Fuse, tile and vectorise linalg into the llvm dialect, with the runtime of a C library
  --PASS[=OPTIONS]            Any upstream pass, such as --cse or --canonicalize=max-iterations=1
  --pass-pipeline=PIPELINE    A textual pipeline, such as 'builtin.module(func.func(cse))'

Other flags:
  --target=TARGET, --cpu=CPU  What kernels are generated for
  --split-input-file          Treat each part between lines of `// -----` as a file of its own
  --mlir-print-op-generic     Print ops in the generic form
  --mlir-print-debuginfo      Print locations";

const SEPARATOR: &str = "// -----";

#[derive(Default)]
struct Options<'a> {
    /// Each with whether it is a whole pipeline.
    passes: Vec<(String, bool)>,
    target: Option<&'a str>,
    cpu: Option<&'a str>,
    split: bool,
    generic: bool,
    locations: bool,
}

/// Gives the output, which is incomplete if there is an error among the diagnostics.
pub fn opt(sources: &Sources, file: FileId, args: &[String]) -> (String, Vec<Diagnostic>) {
    let run = || {
        let options = Options::parse(args)?;
        let machine = Machine::new(options.target.unwrap_or("host"), options.cpu)?;
        let file = sources.file(file).expect("the file has been read");
        mlir::open(sources, Some(&Stages::for_any_text(&machine)), &|_, _| {}, |session| {
            let output = options.apply(session, &file.text, &file.name)?;
            Ok((output, session.diagnostics.take()))
        })
    };
    run().unwrap_or_else(|error| (String::new(), vec![error]))
}

impl<'a> Options<'a> {
    fn parse(args: &'a [String]) -> Result<Options<'a>, Diagnostic> {
        let (mut options, mut args) = (Options::default(), args.iter().map(String::as_str));
        while let Some(arg) = args.next() {
            let flag = arg.strip_prefix("--").or(arg.strip_prefix('-'));
            let flag =
                flag.ok_or_else(|| Diagnostic::plain(format!("`{arg}` is not a flag: there is one input file")))?;
            let (name, attached) = flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let mut value =
                || attached.or_else(|| args.next()).ok_or_else(|| Diagnostic::plain(format!("`{arg}` needs a value")));
            match name {
                "pass-pipeline" => options.passes.push((value()?.to_owned(), true)),
                "target" => options.target = Some(value()?),
                "cpu" => options.cpu = Some(value()?),
                "split-input-file" => options.split = true,
                "mlir-print-op-generic" => options.generic = true,
                "mlir-print-debuginfo" => options.locations = true,
                _ => options.passes.push((attached.map_or(name.to_owned(), |list| format!("{name}{{{list}}}")), false)),
            }
        }
        Ok(options)
    }

    fn apply(&self, session: &Session, text: &str, name: &str) -> Result<String, Diagnostic> {
        ffi::allow_all_dialects(&session.context);
        let manager = |(passes, is_pipeline): &(String, bool)| {
            ffi::pass_manager(&session.context, passes, *is_pipeline).map_err(|why| {
                Diagnostic::plain(format!("cannot run `{passes}`")).note(why.trim_end()).note("see `mindc opt --help`")
            })
        };
        let managers = self.passes.iter().map(manager).collect::<Result<Vec<_>, _>>()?;
        let outputs = self.parts(text).into_iter().map(|part| self.transform(session, &part, name, &managers));
        Ok(Vec::from_iter(outputs.map(Option::unwrap_or_default)).join(&format!("{SEPARATOR}\n")))
    }

    /// Each part keeps its line numbers.
    fn parts(&self, text: &str) -> Vec<String> {
        let mut parts = vec![String::new()];
        for (number, line) in text.split_inclusive('\n').enumerate() {
            if self.split && line.trim_end() == SEPARATOR {
                parts.push("\n".repeat(number));
            }
            parts.last_mut().expect("there is a first part").push_str(line);
        }
        parts
    }

    fn transform(&self, session: &Session, text: &str, name: &str, managers: &[PassManager]) -> Option<String> {
        let reported = session.diagnostics.borrow().len();
        let module = ffi::parse(&session.context, text.as_bytes(), name)
            .and_then(|mut module| managers.iter().all(|manager| manager.run(&mut module).is_ok()).then_some(module));
        if module.is_none() && session.diagnostics.borrow().len() == reported {
            session.diagnostics.borrow_mut().push(Diagnostic::plain("a pass failed without a message"));
        }
        let flags = OperationPrintingFlags::new().enable_debug_info(self.locations, false);
        Some(ffi::print(&module?, &if self.generic { flags.print_generic_operation_form() } else { flags }))
    }
}
