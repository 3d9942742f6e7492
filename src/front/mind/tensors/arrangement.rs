//! The arguments of a call, and which parameter each is for.

use super::emitter::{Emitter, Located};
use crate::diagnostics::{Code, Span};
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::Val;
use crate::syntax::ast::{Expr, Ident};

#[derive(Clone)]
pub struct Arg<'a> {
    pub name: Option<&'a Ident>,
    pub value: Val<'a>,
    pub span: Span,
    /// How it is written, when the call is in the source.
    pub expr: Option<&'a Expr>,
}

impl<'a> Arg<'a> {
    pub fn positional(value: Val<'a>, span: Span) -> Arg<'a> {
        Arg { name: None, value, span, expr: None }
    }
}

impl<'a> Emitter<'a> {
    /// Puts each argument at its parameter. A parameter may have several names, separated by `|`.
    pub fn arrange(
        &mut self,
        function: &str,
        params: &[&str],
        args: Vec<Arg<'a>>,
    ) -> Lowered<'a, Vec<Option<Arg<'a>>>> {
        if args.len() > params.len() {
            self.check_count(&format!("`{function}`"), params.len(), args.len())?;
        }
        let mut arranged = vec![None; params.len()];
        let (named, positional): (Vec<_>, Vec<_>) = args.into_iter().partition(|arg| arg.name.is_some());
        arranged.iter_mut().zip(positional).for_each(|(place, arg)| *place = Some(arg));
        for arg in named {
            let Ident { name, span } = arg.name.expect("it is named");
            self.at(*span, |this| match params.iter().position(|param| param.split('|').any(|alias| alias == name)) {
                Some(position) if arranged[position].replace(arg).is_none() => Ok(()),
                Some(_) => this.fail(Code::ARGUMENT_COUNT, format!("the argument `{name}` is given twice")),
                None => {
                    let message = format!("`{function}` has no parameter `{name}`");
                    this.fail_unknown(message, name, params.iter().flat_map(|param| param.split('|')))
                }
            })?;
        }
        Ok(arranged)
    }
}
