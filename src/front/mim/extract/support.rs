//! The parts of the built-in plugins that are written in MIND, in `plugins/*.mind`. Only what is called is linked.

use super::Body;
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, World};
use crate::front::mim::plugins::Call;
use crate::interp;
use crate::ir::{DType, FuncId, IRModule, Scalar, Tensor, Value};
use std::collections::hash_map::Entry;

/// Compiles MIND text into a module whose entry is the function with this name.
pub type Support = fn(&str, &str) -> Result<IRModule, Diagnostic>;

pub const MEMORY: &str = include_str!("../../../../plugins/mem.mind");
pub const C: &str = include_str!("../../../../plugins/c.mind");
const MATH: &str = include_str!("../../../../plugins/math.mind");

/// Interpreting a function takes about as long as visiting this many nodes.
const FUEL_PER_FOLD: u64 = 200;

impl Body<'_, '_> {
    /// Its failures are reported where it is first needed.
    pub(super) fn link(&mut self, source: &str, name: &str) -> Built<FuncId> {
        if let Some(&id) = self.extractor.linked.get(name) {
            return Ok(id);
        }
        let world = self.world();
        let support =
            world.support.ok_or_else(|| world.error(Code::UNSUPPORTED, format!("`{name}` cannot be compiled here")))?;
        let (span, linked, module) = (self.builder.span, support(source, name)?, &mut self.extractor.module);
        let first = module.functions.len() as u32;
        let id = FuncId(first + linked.entry(name).expect("the module has the entry that was asked for").0);
        for mut function in linked.functions {
            function.body.walk_mut(&mut |inst| {
                inst.span = span;
                inst.op.function_mut().into_iter().for_each(|callee| callee.0 += first);
            });
            let name = format!("{}.{}", function.name, module.functions.len());
            module.add(crate::ir::Function { name, signature: None, ..function });
        }
        self.extractor.linked.insert(name.to_owned(), id);
        Ok(id)
    }

    pub(super) fn call_support(&mut self, source: &str, name: &str, arguments: &[Value]) -> Built<Vec<Value>> {
        let id = self.link(source, name)?;
        let types = self.extractor.module.function(id).result_types.clone();
        Ok(self.builder.call(id, arguments.to_vec(), types))
    }

    pub(super) fn library_math(&mut self, call: &Call, operands: &[Value]) -> Built<Value> {
        let (name, source) = math_function(call, self.builder.ty(operands[0]).dtype, operands.len());
        Ok(self.call_support(&source, &name, operands)?[0])
    }
}

/// The name and the source of an entry that calls a function of `math.mind` or of MIND's library.
/// One on 16 bits is computed in `f32`, as every op is.
fn math_function(call: &Call, dtype: DType, arity: usize) -> (String, String) {
    let word = call.axiom.word();
    let (name, wide) = (format!("{word}_{dtype}"), if dtype.is_half() { DType::F32 } else { dtype });
    let list = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..arity).map(item)).join(", ");
    let (parameters, arguments) = (list(&|at| format!("x{at}: {dtype}")), list(&|at| format!("x{at} as {wide}")));
    let source = format!("{MATH}\npub fn {name}({parameters}) -> {dtype} {{ {word}({arguments}) as {dtype} }}");
    (name, source)
}

impl World {
    /// What such a function gives for constants, from the code that would run.
    pub fn fold_library_math(&mut self, call: &Call, operands: &[Scalar]) -> Built<Option<Scalar>> {
        let (Some(support), (name, source)) = (self.support, math_function(call, operands[0].dtype, operands.len()))
        else {
            return Ok(None);
        };
        self.fuel = self.fuel.saturating_sub(FUEL_PER_FOLD);
        self.burn_fuel()?;
        let module = match self.folders.entry(name.clone()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(support(&source, &name)?),
        };
        let entry = module.entry(&name).expect("the module has the entry that was asked for");
        let arguments = Vec::from_iter(operands.iter().map(|&x| Tensor::from_elements(x.dtype, Vec::new(), [x])));
        Ok(interp::run(module, entry, &arguments, &mut std::io::sink()).ok().and_then(|results| results[0].as_scalar()))
    }
}
