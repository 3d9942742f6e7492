//! The parts of the built-in plugins that are written in MIND, in `plugins/*.mind`. Only what is called is linked.

use super::Body;
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::Built;
use crate::front::mim::plugins::Call;
use crate::ir::{DType, FuncId, IRModule, Value};

/// Compiles MIND text into a module whose entry is the function with this name.
pub type Support = fn(&str, &str) -> Result<IRModule, Diagnostic>;

pub const MEMORY: &str = include_str!("../../../../plugins/mem.mind");
pub const C: &str = include_str!("../../../../plugins/c.mind");
const MATH: &str = include_str!("../../../../plugins/math.mind");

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

    /// A function of `math.mind` or of MIND's library. One on 16 bits is computed in `f32`, as every op is.
    pub(super) fn library_math(&mut self, call: &Call, operands: &[Value]) -> Built<Value> {
        let (word, dtype) = (call.axiom.word(), self.builder.ty(operands[0]).dtype);
        let (name, wide) = (format!("{word}_{dtype}"), if dtype.is_half() { DType::F32 } else { dtype });
        let list = |item: &dyn Fn(usize) -> String| Vec::from_iter((0..operands.len()).map(item)).join(", ");
        let (parameters, arguments) = (list(&|at| format!("x{at}: {dtype}")), list(&|at| format!("x{at} as {wide}")));
        let source = format!("{MATH}\npub fn {name}({parameters}) -> {dtype} {{ {word}({arguments}) as {dtype} }}");
        Ok(self.call_support(&source, &name, operands)?[0])
    }
}
