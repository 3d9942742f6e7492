//! `lam`, `con` and `fun`, which are all curried lambdas.

use super::{Elaborator, names};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::front::mim::graph::{Built, Declared, Def, Kind, Names, World};
use crate::front::mim::syntax::ast::{Expr, Function, Pattern, Style};
use rustc_hash::FxHashMap;

/// A `fun` that states no result returns `[]`. If it turns out to return something else, it is elaborated again.
#[derive(Default)]
pub struct Returns {
    /// By the `return` of such a `fun`: the place of its name, and its lambdas.
    open: FxHashMap<Def, (Span, Vec<Def>)>,
    /// By that place: the result, in terms of the variables of those lambdas.
    found: FxHashMap<Span, (Def, Vec<Def>)>,
}

impl Elaborator<'_> {
    pub(super) fn functions(&mut self, functions: &[Function]) -> Built<Vec<Def>> {
        let found =
            |this: &Self| functions.iter().filter(|own| this.returns.found.contains_key(&own.name.span)).count();
        loop {
            let (mark, before) = (self.bound.len(), found(self));
            let built = self.function_group(functions);
            if built.is_ok() || found(self) == before {
                functions.iter().for_each(|function| _ = self.returns.found.remove(&function.name.span));
                return built;
            }
            self.unbind_to(mark);
            functions.iter().for_each(|function| _ = self.world.annexes.remove(&function.name.text));
        }
    }

    /// Notes what a `fun` without a stated result returns.
    pub(super) fn note_return(&mut self, callee: Def, argument: Def) {
        let ty = self.world.ty(argument);
        if let Some((name, lambdas)) = self.returns.open.remove(&callee).filter(|_| ty != World::UNIT_TYPE) {
            let last = self.world.var(lambdas[lambdas.len() - 1]);
            if !self.world.has_free(ty, |&free| free == last) {
                self.returns.found.insert(name, (ty, lambdas));
            }
        }
    }

    /// Declares all the functions, and then defines them, so that they can call each other.
    fn function_group(&mut self, functions: &[Function]) -> Built<Vec<Def>> {
        let declared = functions
            .iter()
            .map(|function| self.scoped(|this| this.declare_as_spelled(function)))
            .collect::<Built<Vec<_>>>()?;
        let both = || functions.iter().zip(&declared);
        for (function, lambdas) in both().filter(|(function, _)| !infers_its_result(function)) {
            self.define(&function.name, lambdas[0], self.fields_of_result(function))?;
        }
        for (function, lambdas) in both() {
            self.scoped(|this| this.fill(function, lambdas))?;
            if infers_its_result(function) {
                self.define(&function.name, lambdas[0], self.fields_of_result(function))?;
            }
        }
        for (function, lambdas) in both().filter(|(function, _)| function.is_extern) {
            let (name, span) = (&function.name.text, function.name.span);
            if self.world.has_free(lambdas[0], |_| true) {
                return Err(Diagnostic::error(
                    Code::TYPE_MISMATCH,
                    span,
                    format!("`{name}` is extern, so it must have no free variables"),
                ));
            }
            if let Some(first) = self.externs.insert(name.clone(), lambdas[0]) {
                let error =
                    Diagnostic::error(Code::DUPLICATE_NAME, span, format!("there are two externs named `{name}`"));
                return Err(error.label(self.world.label(first).span, "the first is here"));
            }
        }
        Ok(declared.iter().map(|lambdas| lambdas[0]).collect())
    }

    /// Keeps the declaration's names for types, which messages about its calls use.
    fn declare_as_spelled(&mut self, function: &Function) -> Built<Vec<Def>> {
        let outer = self.spelled.replace(Vec::new());
        let (lambdas, mut declared) = (self.declare(function), Declared::default());
        for (span, ty, alias) in std::mem::replace(&mut self.spelled, outer).unwrap_or_default() {
            let is_result = function.result.as_ref().is_some_and(|result| result.span.start <= span.start);
            let spellings = if is_result { &mut declared.result } else { &mut declared.parameters };
            spellings.entry(ty).or_insert(alias.clone()).take_if(|known| Some(&*known) != alias.as_ref());
        }
        if !self.plugins.built_in_files.contains(&function.name.span.file) {
            self.world.declarations.insert(function.name.span, declared);
        }
        lambdas
    }

    /// A lambda for each group of parameters, outermost first.
    fn declare(&mut self, function: &Function) -> Built<Vec<Def>> {
        let mut lambdas = Vec::new();
        for (position, group) in function.groups.iter().enumerate() {
            let (pattern, returns) = (&group.pattern, has_return(function, position));
            let domain = if let Some((result, earlier)) =
                self.returns.found.get(&function.name.span).cloned().filter(|_| returns)
            {
                let renamed = |result, (old, &new)| self.world.substitute(result, old, self.world.var(new));
                let result = earlier.into_iter().zip(&lambdas).try_fold(result, renamed)?;
                let parts = vec![self.pattern_type(pattern)?, self.world.continuation_type(result)?];
                self.world.sigma(parts)?
            } else if returns {
                self.returning_domain(pattern, function.result.as_ref())?
            } else {
                self.pattern_type(pattern)?
            };
            let mut parameters = names(pattern);
            if returns {
                parameters = Names {
                    name: None,
                    parts: Some(vec![parameters, Names { name: Some("return".to_owned()), parts: None }]),
                };
            }
            let lambda = self.open(Kind::Lambda, Some(domain), 2, &function.name.text, function.name.span, parameters);
            self.bind_parameters(pattern, lambda, returns)?;
            lambdas.push(lambda);
        }
        match (function.style, &function.result) {
            (Style::Direct, None) => {}
            (Style::Direct, Some(result)) => {
                self.ty(result).and_then(|result| self.give_types(function, &lambdas, result))?
            }
            _ => self.give_types(function, &lambdas, World::BOTTOM)?,
        }
        Ok(lambdas)
    }

    fn give_types(&mut self, function: &Function, lambdas: &[Def], result: Def) -> Built<()> {
        let mut groups = lambdas.iter().zip(&function.groups).rev();
        groups
            .try_fold(result, |codomain, (&lambda, group)| {
                self.world.declare_lambda(lambda, group.is_implicit, codomain)
            })
            .map(|_| ())
    }

    fn fill(&mut self, function: &Function, lambdas: &[Def]) -> Built<()> {
        let mut filters = Vec::new();
        for (position, (group, &lambda)) in function.groups.iter().zip(lambdas).enumerate() {
            self.level += 1;
            self.bind_parameters(&group.pattern, lambda, has_return(function, position))?;
            let by_default = self.world.boolean(function.style == Style::Direct || position + 1 < lambdas.len())?;
            let filter = group.filter.as_ref().map_or(Ok(by_default), |filter| self.expr(filter))?;
            self.world.check(filter, self.world.ty(by_default))?;
            filters.push(filter);
        }
        if function.style == Style::Returning
            && function.result.is_none()
            && !self.returns.found.contains_key(&function.name.span)
        {
            let own_return = self.world.project(self.world.var(lambdas[lambdas.len() - 1]), 2, 1)?;
            self.returns.open.insert(own_return, (function.name.span, lambdas.to_vec()));
        }
        let body = self.expr(&function.body)?;
        if infers_its_result(function) {
            self.give_types(function, lambdas, self.world.ty(body))?;
        }
        // The outermost is finished last, so nothing reduces it while its innermost body is missing.
        lambdas
            .iter()
            .zip(filters)
            .rev()
            .try_fold(body, |body, (&lambda, filter)| self.world.define_lambda(lambda, filter, body))
            .map(|_| ())
    }

    fn bind_parameters(&mut self, pattern: &Pattern, lambda: Def, returns: bool) -> Built<()> {
        let mut value = self.world.variable(lambda)?;
        if returns {
            let [argument, continuation] = self.world.both(value)?;
            self.bind("return", Some(continuation), None);
            value = argument;
        }
        self.destructure(pattern, value, false)
    }

    /// `[A, Cn R]`, where `R` may use the names of `A`.
    pub(super) fn returning_domain(&mut self, pattern: &Pattern, result: Option<&Expr>) -> Built {
        let argument = self.pattern_type(pattern)?;
        self.scoped(|this| {
            let sigma = this.open(Kind::Sigma, None, 2, "", pattern.span, Names::default());
            this.world.add_operand(sigma, argument);
            let value = this.world.project(this.world.var(sigma), 2, 0)?;
            this.destructure(pattern, value, false)?;
            let result = result.map_or(Ok(World::UNIT_TYPE), |result| this.ty(result))?;
            let continuation = this.world.continuation_type(result)?;
            this.world.add_operand(sigma, continuation);
            this.world.close_sigma(sigma)
        })
    }

    /// Calls a `fun`, with the rest of the expression as its continuation.
    pub(super) fn ret(&mut self, pattern: &Pattern, [callee, argument, rest]: &[Expr; 3]) -> Built {
        let (function, value) = (self.expr(callee)?, self.expr(argument)?);
        self.world.span = callee.span.to(argument.span);
        let function = self.world.with_implicits_of_fun(function, value)?;
        self.world.check_argument_of_fun(function, value)?;
        let Some(result) = self.world.fun_result(self.world.ty(function), value)? else {
            return Err(self.world.error(Code::TYPE_MISMATCH, "`ret` calls a `fun`, and this is none"));
        };
        let continuation = self.scoped(|this| {
            let lambda = this.open(Kind::Lambda, Some(result), 2, "after", pattern.span, names(pattern));
            this.world.declare_lambda(lambda, false, World::BOTTOM)?;
            let var = this.world.variable(lambda)?;
            this.destructure(pattern, var, true)?;
            let (body, filter) = (this.expr(rest)?, this.world.boolean(false)?);
            this.world.define_lambda(lambda, filter, body)
        })?;
        self.world.span = callee.span.to(argument.span);
        let pair = self.world.tuple(vec![value, continuation])?;
        self.world.apply(function, pair)
    }
}

fn infers_its_result(function: &Function) -> bool {
    function.style == Style::Direct && function.result.is_none()
}

fn has_return(function: &Function, group: usize) -> bool {
    function.style == Style::Returning && group + 1 == function.groups.len()
}
