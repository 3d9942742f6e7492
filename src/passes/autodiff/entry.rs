//! `--grad`: an entry that also returns its gradients.

use crate::diagnostics::{Code, Diagnostic, Span};
use crate::ir::{Builder, FuncId, IRModule, Op, Port, Scalar};
use crate::passes::names::{detach_entries, unknown_name};

/// Makes an entry return its scalar result and then its gradients, for the parameters under the given paths or for
/// all the float ones. It adds a `backward`, so it comes before [`super::differentiate`].
pub fn return_gradients(module: &mut IRModule, entry: FuncId, params: Option<&[String]>) -> Result<(), Diagnostic> {
    let function = module.function(entry);
    let name = &function.name;
    let Some(mut signature) = function.signature.clone() else {
        return Err(Diagnostic::plain(format!("`{name}` is not an entry")));
    };
    if !matches!(&function.result_types[..], [ty] if ty.rank() == 0 && ty.dtype.is_float()) {
        return Err(refuse(format!("`--grad` needs an entry that returns one float scalar, and `{name}` does not")));
    }
    let chosen = choose(&signature.params, params, name)?;
    signature.results[0].path = "out0".to_owned();
    for (number, &position) in (1..).zip(&chosen) {
        signature.results.push(Port { path: format!("out{number}"), ..signature.params[position].clone() });
    }

    detach_entries(module);
    let mut function = std::mem::take(&mut module.functions[entry.index()]);
    let (insts, loss) = (std::mem::take(&mut function.body.insts), function.body.results[0]);
    let mut builder = Builder::extend(function);
    builder.span = insts.last().map_or(Span::NONE, |inst| inst.span);
    let mut targets = Vec::new();
    for position in chosen {
        // The old parameter becomes the result of the `watch`, so the body stays as it is.
        let target = builder.region().params[position];
        let param = builder.fresh(builder.ty(target).clone());
        builder.region().params[position] = param;
        builder.op(Op::Watch, &[param])?;
        builder.region().insts.last_mut().expect("it was just added").results = vec![target];
        targets.push(target);
    }
    builder.region().insts.extend(insts);
    let seed = builder.scalar(Scalar::float(builder.ty(loss).dtype, 1.0));
    let gradients = builder.inst(Op::Backward { outputs: 1 }, &[&[loss, seed], &targets[..]].concat())?;
    let function = &mut module.functions[entry.index()];
    *function = builder.finish([vec![loss], gradients].concat());
    function.signature = Some(signature);
    Ok(())
}

/// The positions of the parameters to differentiate by. A path also names the floats inside a struct.
fn choose(ports: &[Port], paths: Option<&[String]>, entry: &str) -> Result<Vec<usize>, Diagnostic> {
    let is_float = |&position: &usize| ports[position].dtype.is_float();
    let Some(paths) = paths else {
        let floats: Vec<_> = (0..ports.len()).filter(is_float).collect();
        return if floats.is_empty() { Err(refuse(format!("`{entry}` has no float parameter"))) } else { Ok(floats) };
    };
    let mut chosen = indexmap::IndexSet::new();
    for path in paths {
        let is_inside =
            |port: &Port| port.path.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        let named: Vec<_> = (0..ports.len()).filter(|&position| is_inside(&ports[position])).collect();
        if named.is_empty() {
            let known = ports.iter().map(|port| &port.path);
            return Err(unknown_name(format!("`{entry}` has no parameter `{path}`"), known));
        }
        if !named.iter().any(is_float) {
            return Err(refuse(format!("`{path}` holds no floats, so it has no gradient")));
        }
        if !named.into_iter().filter(is_float).all(|position| chosen.insert(position)) {
            return Err(Diagnostic::plain(format!("`--grad` names `{path}` twice")));
        }
    }
    Ok(chosen.into_iter().collect())
}

fn refuse(message: String) -> Diagnostic {
    Diagnostic::error(Code::NOT_DIFFERENTIABLE, Span::NONE, message)
}
