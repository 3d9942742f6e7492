//! The functions through which the outside calls an entry. Each hands its arguments straight to the runtime.

use super::abi::Entry;
use super::c_interface::{self, Symbols};
use super::compile::Compiler;
use super::{hosted, table};
use crate::ir::{DType, Port};
use crate::lir::{Address, Builder, Expr, FuncRef, Function, GlobalRef, Linkage, Operand, Stmt, Ty};
use crate::numerics::Prim;
use std::fmt::Write;

/// A function that may run before the processor is checked.
struct Wrapper<'c, 'a> {
    compiler: &'c mut Compiler<'a>,
    builder: Builder,
}

impl<'c, 'a> Wrapper<'c, 'a> {
    fn new(compiler: &'c mut Compiler<'a>, name: &str, params: &[DType], result: Option<DType>) -> Self {
        Wrapper { compiler, builder: Builder::new(name, params, result) }
    }

    fn global(&mut self, global: GlobalRef) -> Operand {
        self.builder.value(Ty::I64, Expr::GlobalAddress(global))
    }

    fn string(&mut self, text: &str) -> Operand {
        let global = self.compiler.string(text);
        self.global(global)
    }

    fn code_of(&mut self, entry: &Entry) -> Operand {
        self.builder.value(Ty::I64, Expr::FunctionAddress(entry.function))
    }

    /// The address of a word for each parameter, with its value in the low bytes.
    fn spill_params(&mut self) -> Operand {
        let count = self.builder.function.param_count;
        let words = self.builder.value(Ty::I64, Expr::Stack(8 * count.max(1) as u32));
        for index in 0..count {
            let (param, address) = (self.builder.param(index), Address::new(words, 8 * index as i32));
            if self.builder.ty(param).size() < 8 {
                self.builder.store(address, 0);
            }
            self.builder.store(address, param);
        }
        words
    }

    fn forward(mut self, linkage: Linkage, runtime_function: &str, args: &[Operand]) -> FuncRef {
        let function = self.compiler.function(runtime_function);
        let result = self.builder.call(function, args, Some(DType::I64)).expect("it has a result");
        self.finish(linkage, result)
    }

    fn finish(mut self, linkage: Linkage, word: Operand) -> FuncRef {
        let result = self.builder.function.result.map(|dtype| self.builder.prim(Prim::Convert(dtype), &[word]));
        self.builder.emit(Stmt::Return(result));
        self.compiler.module.add_function(Function { linkage, baseline: true, cold: true, ..self.builder.finish() })
    }
}

fn add_table(compiler: &mut Compiler, entry: &Entry) -> GlobalRef {
    compiler.module.add_constant(table::encode(entry).into(), 8)
}

pub fn add_start(compiler: &mut Compiler, entry: &Entry) {
    let table = add_table(compiler, entry);
    let mut start = Wrapper::new(compiler, "rt.start", &[DType::I64], None);
    let args = [start.builder.param(0).into(), start.global(table), start.code_of(entry), start.string(&help(entry))];
    compiler.module.start = Some(start.forward(Linkage::Internal, "executable_main", &args));
}

pub fn add_finalizer(compiler: &mut Compiler) {
    let finalizer = Wrapper::new(compiler, "rt.finalizer", &[], None).forward(Linkage::Internal, "finalize", &[]);
    compiler.module.finalizer = Some(finalizer);
}

pub fn add_hosted(compiler: &mut Compiler, entry: &Entry) {
    let mut call = Wrapper::new(compiler, &hosted::symbol(&entry.name), &[DType::I64], Some(DType::I64));
    let args = [call.builder.param(0).into(), call.code_of(entry), table::recursion_stack(entry).into()];
    call.forward(Linkage::Exported, "hosted_call", &args);
}

pub fn add_c_functions(compiler: &mut Compiler, entry: &Entry) {
    let (signature, symbols) = (&entry.signature, Symbols::of(&entry.name));
    let table = add_table(compiler, entry);
    let dims = vec![DType::I64; signature.dims.len()];

    let by_value = |port: &Port| if port.shape.is_empty() { port.dtype } else { DType::I64 };
    let params = dims.iter().copied().chain(signature.params.iter().map(by_value));
    let params: Vec<DType> = params.chain(signature.results.iter().map(|_| DType::I64)).collect();
    let mut call = Wrapper::new(compiler, &symbols.call, &params, Some(DType::I32));
    let args = [call.global(table), call.spill_params(), call.code_of(entry)];
    call.forward(Linkage::Exported, "library_call", &args);

    let params = [dims, vec![DType::I64]].concat();
    let mut shapes = Wrapper::new(compiler, &symbols.result_shapes, &params, Some(DType::I32));
    let args = [shapes.global(table), shapes.spill_params(), 0.into()];
    shapes.forward(Linkage::Exported, "library_call", &args);

    let last_error = Wrapper::new(compiler, &symbols.last_error, &[], Some(DType::I64));
    last_error.forward(Linkage::Exported, "library_last_error", &[]);

    let mut describe = Wrapper::new(compiler, &symbols.signature, &[], Some(DType::I64));
    let json = describe.string(&c_interface::signature_json(&entry.name, signature));
    describe.finish(Linkage::Exported, json);
}

/// What `--help` prints after the program's name.
fn help(entry: &Entry) -> String {
    let signature = &entry.signature;
    let takes_inputs = !signature.params.is_empty();
    let inputs = if takes_inputs { " --input NAME=VALUE..." } else { "" };
    let mut text = format!("{inputs} [--output DIR]\n\nRuns the MIND function `{}`.\n", entry.name);
    for (title, ports) in [("Inputs", &signature.params), ("Results", &signature.results)] {
        if !ports.is_empty() {
            let _ = writeln!(text, "\n{title}:");
        }
        for port in ports {
            let _ = writeln!(text, "  {}: {}", port.path, table::type_text(signature, port));
        }
    }
    text += "\nOptions:\n";
    if takes_inputs {
        text += "  --input NAME=VALUE  A scalar, such as 3, 0.5 or true, or a .npy file\n";
    }
    text += "  --output DIR        Write the results as DIR/out0.npy, DIR/out1.npy, ... instead of printing them\n";
    text + "  -h, --help          Print this help\n\nMIND_NUM_THREADS sets the number of threads."
}
