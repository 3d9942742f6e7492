//! For the passes' tests: modules from source, and what they do when they run.

use super::{canonicalize, differentiate, keep_checks};
use crate::diagnostics::Sources;
use crate::front::mind::{self, Entries, NoImports};
use crate::interp;
use crate::ir::{DType, IRModule, Inst, Scalar, Tensor, verify};

/// The differentiated, canonical module whose entry is `f`.
#[track_caller]
pub fn compile(source: &str) -> IRModule {
    let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
    let file = sources.add("test.mind", source);
    let module = mind::compile(&mut sources, file, &Entries::Named(vec!["f".into()]), &mut NoImports, &mut diagnostics);
    after(&module.unwrap_or_else(|| panic!("{diagnostics:#?}")), |module| {
        keep_checks(module);
        differentiate(module).unwrap()
    })
}

/// The canonical form of what the pass makes of the module.
#[track_caller]
pub fn after(module: &IRModule, pass: impl FnOnce(&mut IRModule)) -> IRModule {
    let mut module = module.clone();
    pass(&mut module);
    assert_verifies(&module);
    canonicalize(&mut module);
    module
}

#[track_caller]
pub fn assert_verifies(module: &IRModule) {
    verify(module).unwrap_or_else(|error| panic!("{error:?}\n{module}"));
}

/// What `f` prints, then its results or its error code.
pub fn outcome(module: &IRModule, args: &[Tensor]) -> String {
    let mut printed = Vec::new();
    let ending = match interp::run(module, module.entry("f").unwrap(), args, &mut printed) {
        Ok(results) => results.iter().map(Tensor::to_string).collect::<Vec<_>>().join(" "),
        Err(error) => error.code.to_string(),
    };
    String::from_utf8(printed).unwrap() + &ending
}

/// 0.25, 0.5, 0.75, ... as `f64`.
pub fn ramp(shape: &[i64]) -> Tensor {
    let elements = (1..=shape.iter().product()).map(|count: i64| Scalar::from(count as f64 / 4.0));
    Tensor::from_elements(DType::F64, shape.to_vec(), elements)
}

pub fn int(value: i64) -> Tensor {
    Scalar::from(value).into()
}

pub fn count(module: &IRModule, is_counted: impl Fn(&Inst) -> bool) -> usize {
    let mut count = 0;
    module.functions.iter().for_each(|function| function.body.walk(&mut |inst| count += usize::from(is_counted(inst))));
    count
}

pub fn count_ops(module: &IRModule, name: &str) -> usize {
    count(module, |inst| inst.op.name() == name)
}
