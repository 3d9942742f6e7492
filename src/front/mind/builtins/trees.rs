//! The functions that go through structs, tuples, arrays and enums.

use super::arguments::Arguments;
use super::builtin::{Host, builtins};
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::emitter::{Emitter, Located};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::Val;

builtins! {
    "tree_map": ("f", "a"; "...") => tree_map,
    "tree_leaves": ("a") => tree_leaves,
}

fn tree_map<'a>(host: &mut dyn Host<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    let first = &args.required(1).value;
    let mut trees = vec![Arg::positional(first.clone(), args.required(1).span)];
    for arg in args.starting_at(2) {
        trees.push(Arg::positional(host.emitter().at(arg.span, |e| e.with_variants_of(&arg.value, first))?, arg.span));
    }
    let mapped = map(host, &args.required(0).value, trees)?;
    host.bounded(mapped)
}

fn map<'a>(host: &mut dyn Host<'a>, function: &Val<'a>, trees: Vec<Arg<'a>>) -> Lowered<'a> {
    let first = &trees[0].value;
    let outline = |value: &Val<'a>| value.as_data().map(|group| (group.kind.clone(), group.items.len()));
    if let Some(other) = trees.iter().find(|tree| outline(&tree.value) != outline(first)) {
        let expected = host.describe(first);
        return host.emitter().at(other.span, |e| e.expected(&expected, &other.value));
    }
    match (first, outline(first)) {
        (Val::Tensor(_), _) => host.call(function, trees),
        (_, Some((kind, length))) => {
            let parts = |position: usize| -> Vec<_> {
                let part =
                    |tree: &Arg<'a>| Some(Arg::positional(tree.value.as_data()?.items[position].clone(), tree.span));
                trees.iter().filter_map(part).collect()
            };
            let items = (0..length).map(|position| match parts(position) {
                tags if position == 0 && kind.has_tag() => Ok(tags[0].value.clone()),
                parts => map(host, function, parts),
            });
            Ok(Val::group(kind.clone(), items.collect::<Result<_, _>>()?))
        }
        _ => Ok(first.clone()),
    }
}

fn tree_leaves<'a>(e: &mut Emitter<'a>, args: &Arguments<'a>) -> Lowered<'a> {
    e.bounded(args.required(0).value.without_tags())
}
