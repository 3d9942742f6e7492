//! The functions through which the outside calls an entry. Each hands its arguments straight to the runtime.

use super::abi::Entry;
use super::c_interface::{self, Symbols};
use super::compile::Compiler;
use super::{hosted, table};
use crate::forms::lir::{Address, Builder, Expr, FuncRef, Function, GlobalRef, Linkage, Operand, Stmt, Ty};
use crate::ir::{DType, Port};
use crate::numerics::Prim;
use std::fmt::Write;

/// The caller's stack may be small, so more bytes of arguments than this are gathered on the heap.
const MOST_SPILLED_ON_STACK: u32 = 512;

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

    /// Stores a word for each parameter, with its value in the low bytes.
    fn spill_params(builder: &mut Builder, words: Operand) {
        for index in 0..builder.function.param_count {
            let (param, address) = (builder.param(index), Address::new(words, 8 * index as i32));
            if builder.ty(param).size() < 8 {
                builder.store(address, 0);
            }
            builder.store(address, param);
        }
    }

    /// Exports it as a C function that hands its parameters to the runtime, with the entry to run or none.
    fn serve(mut self, table: GlobalRef, entry: Option<&Entry>) {
        let bytes = 8 * self.builder.function.param_count.max(1) as u32;
        let (words, serve) = if bytes <= MOST_SPILLED_ON_STACK {
            let words = self.builder.value(Ty::I64, Expr::Stack(bytes));
            Self::spill_params(&mut self.builder, words);
            (words, "library_call")
        } else {
            let words = self.call("allocate_for_caller", &[i64::from(bytes).into()]);
            let is_there = self.builder.ne(words, 0);
            self.builder.if_then(is_there, |builder| Self::spill_params(builder, words));
            (words, "library_call_and_free")
        };
        let args = [self.global(table), words, entry.map_or(0.into(), |entry| self.code_of(entry))];
        self.forward(Linkage::Exported, serve, &args);
    }

    fn call(&mut self, runtime_function: &str, args: &[Operand]) -> Operand {
        let function = self.compiler.function(runtime_function);
        self.builder.call(function, args, Some(DType::I64)).expect("it has a result")
    }

    fn forward(mut self, linkage: Linkage, runtime_function: &str, args: &[Operand]) -> FuncRef {
        let result = self.call(runtime_function, args);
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

pub fn add_start(compiler: &mut Compiler, entry: &Entry, is_wasi: bool) {
    let table = add_table(compiler, entry);
    let (name, params, linkage) = if is_wasi {
        ("_start", &[][..], Linkage::Exported)
    } else {
        ("rt.start", &[DType::I64][..], Linkage::Internal)
    };
    let mut start = Wrapper::new(compiler, name, params, None);
    let stack = if is_wasi { start.call("initial_stack", &[]) } else { start.builder.param(0).into() };
    let args = [stack, start.global(table), start.code_of(entry), start.string(&help(entry))];
    compiler.module.start = Some(start.forward(linkage, "executable_main", &args)).filter(|_| !is_wasi);
}

/// What `runtime/loader.mjs` calls. An entry takes the address of its arguments, since engines limit their number.
pub fn add_javascript_functions(compiler: &mut Compiler, entries: &[Entry]) {
    for entry in entries {
        let table = add_table(compiler, entry);
        for (verb, runs) in [("call", true), ("shapes", false)] {
            let mut own = Wrapper::new(compiler, &format!("js.{verb}.{}", entry.name), &[DType::I64], Some(DType::I32));
            let args =
                [own.global(table), own.builder.param(0).into(), if runs { own.code_of(entry) } else { 0.into() }];
            own.forward(Linkage::Exported, "library_call", &args);
        }
    }
    for (name, function) in [("js.allocate", "allocate_for_caller"), ("js.free", "library_free")] {
        let own = Wrapper::new(compiler, name, &[DType::I64], Some(DType::I64));
        let word = own.builder.param(0).into();
        own.forward(Linkage::Exported, function, &[word]);
    }
    for dtype in [DType::F32, DType::F64] {
        let mut probe = Builder::new(format!("js.fma.{dtype}"), &[dtype; 3], Some(dtype));
        let result = probe.prim(Prim::Fma, &[0, 1, 2].map(|nth| probe.param(nth).into()));
        probe.emit(Stmt::Return(Some(result)));
        compiler.module.add_function(Function { linkage: Linkage::Exported, ..probe.finish() });
    }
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
    let (signature, symbols) = (&entry.signature, Symbols::of(&entry.name, &entry.signature));
    let table = add_table(compiler, entry);
    let dims = vec![DType::I64; signature.dims.len()];

    let by_value = |port: &Port| match port.dtype {
        _ if !port.shape.is_empty() => DType::I64,
        DType::F16 | DType::BF16 => DType::U16,
        dtype => dtype,
    };
    let params = dims.iter().copied().chain(signature.params.iter().map(by_value));
    let params: Vec<DType> =
        params.chain(vec![DType::I64; signature.results.iter().map(table::c_arguments).sum()]).collect();
    Wrapper::new(compiler, &symbols.call, &params, Some(DType::I32)).serve(table, Some(entry));

    let params = [dims, vec![DType::I64]].concat();
    Wrapper::new(compiler, &symbols.result_shapes, &params, Some(DType::I32)).serve(table, None);

    let last_error = Wrapper::new(compiler, &symbols.last_error, &[], Some(DType::I64));
    last_error.forward(Linkage::Exported, "library_last_error", &[]);

    let mut describe = Wrapper::new(compiler, &symbols.signature, &[], Some(DType::I64));
    let json = describe.string(&c_interface::signature_json(&entry.name, signature));
    describe.finish(Linkage::Exported, json);

    if let Some(name) = &symbols.free {
        let free = Wrapper::new(compiler, name, &[DType::I64], None);
        let result = free.builder.param(0).into();
        free.forward(Linkage::Exported, "library_free", &[result]);
    }
}

/// What `--help` prints after the program's name.
fn help(entry: &Entry) -> String {
    let signature = &entry.signature;
    let takes_inputs = !signature.params.is_empty();
    let inputs = if takes_inputs { " --input NAME=VALUE..." } else { "" };
    let mut text = format!("{inputs} [--output PATH]\n\nRuns the MIND function `{}`.\n", entry.name);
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
    if signature.results.len() == 1 {
        text += "  --output FILE.npy   Write the result as that file\n";
    }
    text + "  -h, --help          Print this help\n\nMIND_NUM_THREADS sets the number of threads."
}
