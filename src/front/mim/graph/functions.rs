//! Function types, lambdas and application.

use super::{Built, Def, Kind, Rewriter, World};
use crate::diagnostics::Code;

impl World {
    pub fn pi(&mut self, is_implicit: bool, domain: Def, codomain: Def) -> Built {
        let sort = self.sort(&[domain, codomain])?;
        self.intern(Kind::Pi { is_implicit }, sort, vec![domain, codomain])
    }

    pub fn continuation_type(&mut self, domain: Def) -> Built {
        self.pi(false, domain, World::BOTTOM)
    }

    /// The domain and the codomain of a function type.
    pub fn as_pi(&self, ty: Def) -> Option<[Def; 2]> {
        self.pair(ty, Kind::Pi { is_implicit: false }).or_else(|| self.pair(ty, Kind::Pi { is_implicit: true }))
    }

    pub fn is_implicit(&self, ty: Def) -> bool {
        self.kind(ty) == Kind::Pi { is_implicit: true }
    }

    /// Gives a lambda its type, from a codomain that may use the lambda's own variable.
    pub fn declare_lambda(&mut self, lambda: Def, is_implicit: bool, codomain: Def) -> Built {
        let ty = self.abstract_over(lambda, Kind::Pi { is_implicit }, codomain)?;
        self.set_type(lambda, ty);
        Ok(ty)
    }

    /// A `Pi` or an `Array` that binds what `binder` does in `body`.
    pub(super) fn abstract_over(&mut self, binder: Def, kind: Kind, body: Def) -> Built {
        let new = self.open(kind, Some(self.ty(self.var(binder))), 2, self.label(binder));
        let body = self.substitute(body, binder, self.var(new))?;
        self.close(new, body)
    }

    pub fn define_lambda(&mut self, lambda: Def, filter: Def, body: Def) -> Built {
        let (yes, var) = (self.boolean(true)?, self.variable(lambda)?);
        self.check(filter, self.ty(yes))?;
        let codomain = self.operand_for(self.ty(lambda), 1, var)?;
        let body = self.fit(body, codomain)?.ok_or_else(|| self.wrong_result(lambda, codomain, body))?;
        Ok(self.fill(lambda, vec![filter, body]))
    }

    pub fn apply(&mut self, callee: Def, argument: Def) -> Built {
        // An application that had to wait for its lambda may go ahead now.
        let callee = match self.pair(callee, Kind::App) {
            Some([inner, first]) if self.kind(self.head(callee).0) == Kind::Lambda => self.apply(inner, first)?,
            _ => callee,
        };
        let pi = self.ty(callee);
        let Some([domain, _]) = self.as_pi(pi) else {
            if self.annexes.get("%mem.M") == Some(&callee) {
                return self.apply_annex("%mem.Space", &[argument]);
            }
            let message = format!("`{}` is not a function: its type is `{}`", self.show(callee), self.show(pi));
            return Err(self.error(Code::TYPE_MISMATCH, message));
        };
        let argument = self.fit(argument, domain)?.ok_or_else(|| self.wrong_argument(callee, domain, argument))?;
        if let Some(reduced) = self.reduce(callee, argument, false)? {
            return Ok(reduced);
        }
        let ty = self.operand_for(pi, 1, argument)?;
        if let Some(normalized) = self.normalize(ty, callee, argument)? {
            return Ok(normalized);
        }
        self.intern(Kind::App, ty, vec![callee, argument]).and_then(|app| self.apply_rules(app))
    }

    /// Whether `ty` is `%mem.M`, which is what `space` comes to for the address space 0.
    pub(super) fn is_first_space(&self, ty: Def, space: Def) -> bool {
        self.annexes.get("%mem.M") == Some(&ty) && self.as_call_of(space, "%mem.Space").is_some()
    }

    pub fn apply_all(&mut self, callee: Def, arguments: &[Def]) -> Built {
        arguments.iter().try_fold(callee, |callee, &argument| self.apply(callee, argument))
    }

    /// The body of a lambda with `argument` for its variable, if its filter agrees or is overruled.
    /// There is none while the lambda, or this very reduction, is still being built.
    pub fn reduce(&mut self, lambda: Def, argument: Def, overrules_filter: bool) -> Built<Option<Def>> {
        let Some([filter, body]) = self.pair(lambda, Kind::Lambda) else { return Ok(None) };
        let key = (self.var(lambda), argument);
        let mut rewriter = Rewriter::replacing(key.0, argument);
        if !overrules_filter {
            let filter = rewriter.rewrite(self, filter)?;
            if self.literal_value(filter) != Some(1) {
                return Ok(None);
            }
        }
        if let Some(&known) = self.reductions.get(&key) {
            return Ok(known);
        }
        self.reductions.insert(key, None);
        let reduced = if key.0 == argument { Ok(body) } else { rewriter.rewrite(self, body) };
        match reduced {
            Ok(reduced) => self.reductions.insert(key, Some(reduced)),
            Err(_) => self.reductions.remove(&key),
        };
        reduced.map(Some)
    }

    /// What is applied in a curried application, and its arguments in order.
    pub fn head(&self, mut def: Def) -> (Def, Vec<Def>) {
        let mut arguments = Vec::new();
        while let Some([callee, argument]) = self.pair(def, Kind::App) {
            arguments.push(argument);
            def = callee;
        }
        arguments.reverse();
        (def, arguments)
    }

    /// The types of the argument and of the result, if `ty` is that of a `fun`: `Cn [A, Cn R]`.
    pub fn as_fun(&self, ty: Def) -> Option<[Def; 2]> {
        let [domain, World::BOTTOM] = self.as_pi(ty)? else { return None };
        let [argument, continuation] = match self.pair(domain, Kind::Array) {
            Some([extent, both]) => (self.literal_value(extent) == Some(2)).then_some([both; 2])?,
            None => self.pair(domain, Kind::Sigma)?,
        };
        let [result, World::BOTTOM] = self.as_pi(continuation)? else { return None };
        Some([argument, result])
    }

    pub fn check_argument_of_fun(&mut self, function: Def, argument: Def) -> Built<()> {
        let Some([wanted, _]) = self.as_fun(self.ty(function)) else { return Ok(()) };
        self.fit(argument, wanted)?.map(|_| ()).ok_or_else(|| self.wrong_argument(function, wanted, argument))
    }

    /// What a `fun` of type `ty` returns for `argument`.
    pub fn fun_result(&mut self, ty: Def, argument: Def) -> Built<Option<Def>> {
        let Some([wanted, result]) = self.as_fun(ty) else { return Ok(None) };
        self.check(argument, wanted)?;
        let domain = self.operands(ty)[0];
        if self.binder(domain).is_none() {
            return Ok(Some(result));
        }
        // The result depends on the argument alone, so anything can stand beside that.
        let pair = self.tuple(vec![argument, World::UNIT])?;
        self.substitute(result, domain, pair).map(Some)
    }
}
