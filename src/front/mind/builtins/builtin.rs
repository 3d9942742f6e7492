//! What a built-in function is, and all that it may touch.

use super::arguments::Arguments;
use crate::diagnostics::Code;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::body::Draft;
use crate::front::mind::tensors::emitter::{Emitter, Located};
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::value::Val;
use crate::ir::{FuncId, Region};
use std::ops::DerefMut;

/// A built-in adds ops and calls the functions that it is given. It sees no variables and no source.
pub trait Host<'a>: Located<'a> + DerefMut<Target = Emitter<'a>> {
    fn call(&mut self, function: &Val<'a>, args: Vec<Arg<'a>>) -> Lowered<'a>;
    /// The arguments in the order of the function's parameters, if it has named ones.
    fn in_order(&mut self, function: &Val<'a>, args: Vec<Arg<'a>>) -> Lowered<'a, Vec<Arg<'a>>>;
    fn add_function(&mut self, draft: Draft<'a>) -> Lowered<'a, FuncId>;
    /// What [`Host::add_function`] will give.
    fn next_function(&self) -> FuncId;
    /// Makes each enum inside a value hold all of its variants.
    fn with_all_variants(&mut self, value: &Val<'a>) -> Lowered<'a>;
}

/// Goes on in `region`, and closes it again whatever happens.
pub fn within<'a, T>(
    host: &mut dyn Host<'a>,
    region: Region,
    lower: impl FnOnce(&mut dyn Host<'a>) -> Lowered<'a, T>,
) -> Lowered<'a, (T, Region)> {
    host.body.open(region);
    let lowered = lower(host);
    let region = host.body.close();
    Ok((lowered?, region))
}

pub struct Builtin {
    pub name: &'static str,
    pub required: &'static [&'static str],
    /// A parameter may have several names, separated by `|`. A last one of `...` takes any number of arguments.
    pub optional: &'static [&'static str],
    pub run: for<'a> fn(&mut dyn Host<'a>, &Arguments<'a>) -> Lowered<'a>,
}

/// Defines a file's `BUILTINS`, from rows of the form `"name" | "other": ("required"; "optional") => function`.
/// The function takes the [`Emitter`] or the [`Host`], and then the [`Arguments`].
macro_rules! builtins {
    ($($($name:literal)|+: $params:tt => $function:ident,)*) => {
        pub const BUILTINS: &[$crate::front::mind::builtins::builtin::Builtin] =
            &[$($(builtins!(@row $name $params $function),)+)*];
    };
    (@row $name:literal ($($required:literal),* $(; $($optional:literal),*)?) $function:ident) => {
        $crate::front::mind::builtins::builtin::Builtin {
            name: $name,
            required: &[$($required),*],
            optional: &[$($($optional),*)?],
            run: |host, args| $function(host, args).map(Into::into),
        }
    };
}
pub(super) use builtins;

impl Builtin {
    pub fn invoke<'a>(&self, host: &mut dyn Host<'a>, args: Vec<Arg<'a>>) -> Lowered<'a> {
        let args = self.arguments(host, args)?;
        (self.run)(host, &args)
    }

    fn arguments<'a>(&self, e: &mut Emitter<'a>, mut args: Vec<Arg<'a>>) -> Lowered<'a, Arguments<'a>> {
        let (name, mut params) = (self.name, [self.required, self.optional].concat());
        let named_optional = self.optional.iter().filter(|&&param| param != "...").count();
        if params.pop_if(|last| *last == "...").is_some() {
            if let Some(named) = args.iter().find(|arg| arg.name.is_some()) {
                return e
                    .at(named.span, |e| e.fail(Code::ARGUMENT_COUNT, format!("`{name}` takes no named arguments")));
            }
            params.resize(params.len().max(args.len()), "");
        }
        // A dtype needs no name, wherever it stands.
        let is_dtype = |arg: &Arg| {
            arg.name.is_none() && matches!(arg.value, Val::Type(_) | Val::Text(_)) && params.contains(&"dtype")
        };
        let dtype = args.iter().position(is_dtype).map(|position| args.remove(position));
        let mut given = e.arrange(name, &params, args)?;
        // `None` leaves an optional argument out, so that a function can hand on its own.
        for arg in given[self.required.len()..self.required.len() + named_optional].iter_mut() {
            arg.take_if(|arg| matches!(arg.value, Val::None));
        }
        if dtype.is_some() && std::mem::replace(&mut given[params.len() - 1], dtype).is_some() {
            return e.fail(Code::ARGUMENT_COUNT, "the argument `dtype` is given twice");
        }
        if let Some(missing) = given[..self.required.len()].iter().position(Option::is_none) {
            let param = params[missing].split('|').next().unwrap_or_default();
            return e.fail(Code::ARGUMENT_COUNT, format!("the argument `{param}` of `{name}` is missing"));
        }
        if given.iter().flatten().any(|arg| arg.value.has_unknown()) {
            return Err(Stop::Failed);
        }
        Ok(Arguments { name, given })
    }
}
