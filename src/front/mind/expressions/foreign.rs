//! Calls of the entries of imported modules.

use super::lowerer::Lowerer;
use crate::diagnostics::Span;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::body::Draft;
use crate::front::mind::tensors::conform::Mode;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::ty::{Form, Ty};
use crate::front::mind::values::value::{Kind, Tensor, Val};
use crate::ir::{DType, FuncId, Port, Size, Type, partial};
use crate::passes::refuse_unseeded_draws;

impl<'a> Lowerer<'a> {
    /// Structs and tuples among the arguments are flattened, and several results make a tuple.
    pub fn call_foreign(&mut self, module: usize, id: FuncId, args: &[Arg<'a>]) -> Lowered<'a> {
        let function = self.program.modules[module].function(id);
        let signature = function.signature.as_ref().expect("only entries are imported");
        if args.iter().any(|arg| arg.value.has_unknown()) {
            return Err(Stop::Failed);
        }
        if let Err(error) = refuse_unseeded_draws(&self.program.modules[module], id) {
            return Err(self.emitter.report(error.at(self.emitter.span)));
        }
        if let Some(arg) = args.iter().find(|arg| arg.value.as_function().is_some()) {
            return self.at(arg.span, |this| this.expected("a tensor or a group of them", &arg.value));
        }
        let leaves = args.iter().flat_map(|arg| arg.value.leaves().into_iter().map(|x| (Val::Tensor(x), arg.span)));
        let mut leaves: Vec<_> = leaves.collect();
        if signature.lacks_only_seed(leaves.len()) {
            let seed = Tensor::new(self.next_seed(), DType::I64.into(), Vec::new(), self.span);
            leaves.push((seed.into(), self.span));
        }
        self.check_count(&format!("`{}`", function.name), signature.params.len(), leaves.len())?;
        let dims: Vec<_> = signature.dims.iter().map(|name| self.placeholder(name)).collect();
        let types = signature.params.iter().zip(function.param_types()).map(|(port, ty)| Ty {
            form: Form::Tensor(port.dtype.into(), partial(&self.port_shape(port, &ty, &dims))),
            span: Span::NONE,
        });
        let types: Vec<_> = types.collect();
        let pairs: Vec<_> = leaves.iter().zip(&types).map(|((value, span), ty)| (value, ty, *span)).collect();
        let (args, solution) = self.conform(&pairs, Mode::Argument)?;

        let results =
            signature.results.iter().zip(&function.result_types).map(|(port, ty)| {
                Tensor::described(port.dtype.into(), self.port_shape(port, ty, &dims), self.span).into()
            });
        let mut results: Vec<_> = results.collect();
        let result = match self.program.weights(module, id) {
            Some(def) => Val::group(Kind::Struct(def), results),
            None if results.len() == 1 => results.remove(0),
            None => Val::tuple(results),
        };
        let callee = self.import_function(module, id);
        let args = args.iter().flat_map(Val::leaves).map(|x| x.value).collect();
        Ok(self.push_call(callee, args, &result, |symbol| solution.get(&symbol.id).cloned()))
    }

    /// Constant exactly where `ty` is static.
    fn port_shape(&mut self, port: &Port, ty: &Type, dims: &[Size]) -> Vec<Size> {
        let size = |(dim, extent): (_, &Option<i64>)| {
            let dynamic = || Size::from_dim(dim, dims).filter(|size| size.constant().is_none());
            extent.map(Size::Const).or_else(dynamic).unwrap_or_else(|| self.placeholder("?"))
        };
        port.shape.iter().zip(&ty.shape).map(size).collect()
    }

    /// Copies all the functions of the module at the first call of one.
    fn import_function(&mut self, module: usize, id: FuncId) -> FuncId {
        let first = *self.instances.imported.entry(module).or_insert(self.drafts.len() as u32);
        if first as usize == self.drafts.len() {
            for function in &self.program.modules[module].functions {
                let mut copy = function.clone();
                copy.signature = None;
                copy.body.walk_mut(&mut |inst| {
                    if let Some(callee) = inst.op.function_mut() {
                        callee.0 += first;
                    }
                });
                self.drafts.push(Some(Draft::Imported(copy)));
            }
        }
        FuncId(first + id.0)
    }
}
