//! Joins two versions of a program, of which the processor picks one when it runs.

use super::runtime::{Program, Service};
use super::unit::{ConstantKey, import};
use crate::forms::lir::{self, Builder, Contents, Expr, FuncRef, GlobalRef, Linkage, Module, Operand, Stmt};
use crate::ir::DType;
use crate::target::Target;
use rustc_hash::FxHashMap;

/// `plain` alone, if `rich` makes no use of what its processor has beyond that one's.
pub fn join(mut plain: Program, rich: Program, target: &Target) -> Program {
    let is_wider = |ty: &lir::Ty| ty.register_bytes() > plain.target.vector_bytes;
    let has_dot_products = rich.module.functions.iter().any(lir::Function::has_dot_products);
    if !has_dot_products && !rich.module.functions.iter().flat_map(|function| &function.vars).any(is_wider) {
        return plain;
    }
    let target = target.for_code(has_dot_products);
    let places = append(&mut plain.module, rich.module, target);
    let question = plain.module.add_function(import(Service::IsRich, 0));
    for (entry, other) in plain.entries.iter_mut().zip(rich.entries) {
        let name = format!("{}.either", plain.module.function(entry.function).name);
        let versions = [entry.function, places[other.function.0 as usize]];
        entry.function = plain.module.add_function(chooser(name, question, versions));
        entry.recursion_stack = entry.recursion_stack.max(other.recursion_stack);
    }
    Program { rich: Some(target), ..plain }
}

/// An entry that hands its call to one of the versions.
fn chooser(name: String, question: FuncRef, [plain, rich]: [FuncRef; 2]) -> lir::Function {
    let mut b = Builder::new(name, &[DType::I64; 3], Some(DType::I64));
    let args: [Operand; 3] = [0, 1, 2].map(|nth| b.param(nth).into());
    let forward = |b: &mut Builder, version| {
        let status = b.call(version, &args, Some(DType::I64));
        b.emit(Stmt::Return(status));
    };
    let answer = b.call(question, &[], Some(DType::I64)).expect("a service has a result");
    let is_rich = b.ne(answer, 0);
    b.if_then(is_rich, |b| forward(b, rich));
    forward(&mut b, plain);
    b.finish()
}

/// Gives the new place of each function. Constants and imports that `module` has are not added again.
fn append(module: &mut Module, other: Module, target: Target) -> Vec<FuncRef> {
    let globals = append_globals(module, other.globals, target.version_name());
    let is_imported = |function: &lir::Function| function.linkage == Linkage::Imported;
    let own = module.functions.iter().zip((0..).map(FuncRef));
    let imports: FxHashMap<String, FuncRef> =
        own.filter(|(function, _)| is_imported(function)).map(|(function, at)| (function.name.clone(), at)).collect();
    let first = module.functions.len();
    let place = |function: lir::Function| match imports.get(&function.name) {
        Some(&import) if is_imported(&function) => import,
        _ => module.add_function(function),
    };
    let places: Vec<FuncRef> = other.functions.into_iter().map(place).collect();
    for function in module.functions[first..].iter_mut().filter(|function| !is_imported(function)) {
        function.name = format!("{}.{}", function.name, target.version_name());
        function.target = Some(target);
        lir::walk_mut(&mut function.body, &mut |stmt| {
            if let Some(function) = stmt.function_mut() {
                *function = places[function.0 as usize];
            } else if let Stmt::Assign(_, Expr::GlobalAddress(global)) = stmt {
                *global = globals[global.0 as usize];
            }
        });
    }
    places
}

fn append_globals(module: &mut Module, others: Vec<lir::Global>, suffix: &str) -> Vec<GlobalRef> {
    let key = |global: &lir::Global| match &global.contents {
        Contents::Constant(pieces) => Some(Vec::from_iter(pieces.iter().map(ConstantKey::of))),
        Contents::Zeroed(_) | Contents::Inside(..) => None,
    };
    let own = module.globals.iter().zip((0..).map(GlobalRef));
    let constants: FxHashMap<_, _> = own.filter_map(|(global, at)| Some((key(global)?, at))).collect();
    let place = |global: lir::Global| match key(&global).and_then(|key| constants.get(&key)) {
        Some(&shared) => shared,
        None => module.add_global(lir::Global { name: format!("{}.{suffix}", global.name), ..global }),
    };
    others.into_iter().map(place).collect()
}
