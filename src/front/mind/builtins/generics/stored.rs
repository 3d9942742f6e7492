//! Mim keeps a float in memory or in a closure as its bits, where no derivative can follow it.

use crate::front::mind::builtins::builtin::Host;
use crate::front::mind::source::def::Def;
use crate::front::mind::source::library;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::Val;
use crate::ir::{FuncId, IRModule, Op};
use crate::syntax::ast::{Item, ItemKind};
use indexmap::IndexSet;

/// Whether a call may turn floats into bits, and bits into floats.
pub fn stores_floats(module: &IRModule, entry: FuncId) -> bool {
    let (mut reached, mut done, mut ways) = (IndexSet::from([entry]), 0, [false; 2]);
    while let Some(&id) = reached.get_index(done) {
        module.function(id).body.walk(&mut |inst| {
            reached.extend(inst.op.function());
            if let Op::Bitcast { dtype } = inst.op {
                ways[usize::from(dtype.is_float())] = true;
            }
        });
        done += 1;
    }
    ways == [true; 2]
}

/// The same result, whose derivative for the arguments, or for what they have captured, fails instead of being 0.
pub fn without_derivative<'a>(host: &mut dyn Host<'a>, result: &Val<'a>, args: &[Arg<'a>]) -> Lowered<'a> {
    let Some((Item { kind: ItemKind::Function(ast), .. }, file)) = library::prelude("refusing_derivatives", true)
    else {
        unreachable!("std/support.mind has this function")
    };
    let inputs = args.iter().flat_map(|arg| arg.value.all_tensors());
    let inputs = Val::tuple(inputs.filter(|x| host.dtypes.resolve(x.dtype).is_float()).map(Val::Tensor).collect());
    let mut leaves = result.leaves();
    for y in &mut leaves {
        if host.dtypes.resolve(y.dtype).is_float() {
            let args = [y.clone().into(), inputs.clone()].map(|value| Arg::positional(value, host.span));
            let guarded = host.call(&Val::top_level(Def { ast, file }), args.into())?;
            *y = host.as_tensor(&guarded)?;
        }
    }
    Ok(result.with_leaves(&mut leaves.into_iter()))
}
