//! `rec`: tuple types and function types that may name themselves.

use super::{Elaborator, names};
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::syntax::ast::{ExprKind, Pattern, RecursiveType};

impl Elaborator<'_> {
    pub(super) fn recursive_types(&mut self, types: &[RecursiveType]) -> Built<()> {
        for RecursiveType { name, sort, .. } in types {
            if self
                .rec_names
                .iter()
                .any(|(own, place)| *own == name.text && (self.scope..self.bound.len()).contains(place))
            {
                return Err(Diagnostic::error(
                    Code::DUPLICATE_NAME,
                    name.span,
                    format!("`{}` is declared twice", name.text),
                ));
            }
            if let Some(sort) = sort.as_ref().map(|sort| self.ty(sort)).transpose()? {
                self.world.check(World::NAT, sort)?;
            }
        }
        let binders = types.iter().map(|ty| self.scoped(|this| this.open_recursive(ty))).collect::<Built<Vec<_>>>()?;
        let mut results = self.scoped(|this| {
            for (ty, &binder) in types.iter().zip(&binders) {
                this.bind(&ty.name.text, Some(binder), this.fields_of(&ty.body));
            }
            let fill = |(ty, &binder)| this.scoped(|this| this.fill_recursive(ty, binder));
            types.iter().zip(&binders).map(fill).collect::<Built<Vec<_>>>()
        })?;
        let inside = self.world.reachable(results.iter().flatten().copied(), true);
        // The variable of a binder leads to that binder too.
        let names_one = |&def: &Def| {
            self.world.kind(def) != Kind::Var
                && self.world.operands(def).iter().chain([&self.world.ty(def)]).any(|part| binders.contains(part))
        };
        let is_recursive = inside.iter().any(names_one) || results.iter().flatten().any(|part| binders.contains(part));
        for ((ty, &binder), parts) in types.iter().zip(&binders).zip(&mut results) {
            self.world.span = ty.name.span;
            let def = match self.world.kind(binder) {
                _ if is_recursive => self.world.close_recursive(binder, std::mem::take(parts))?,
                Kind::Sigma => self.world.close_sigma(binder)?,
                _ => self.world.close(binder, parts[1])?,
            };
            if let ExprKind::Sigma(pattern) = &ty.body.kind {
                self.note_record(def, pattern);
            }
            if !ty.name.text.starts_with('%') {
                self.rec_names.push((ty.name.text.clone(), self.bound.len()));
            }
            self.define(&ty.name, def, self.fields_of(&ty.body))?;
        }
        types.iter().zip(binders).filter(|_| is_recursive).try_for_each(|(ty, binder)| self.check_finite(ty, binder))
    }

    fn open_recursive(&mut self, RecursiveType { name, body, .. }: &RecursiveType) -> Built {
        let (kind, arity, pattern) = match &body.kind {
            ExprKind::Sigma(pattern) => (Kind::Sigma, components(pattern).len(), &**pattern),
            ExprKind::Pi(groups, _) => (Kind::Pi { is_implicit: groups[0].is_implicit }, 2, &groups[0].pattern),
            ExprKind::Continuation(pattern, _) => (Kind::Pi { is_implicit: false }, 2, &**pattern),
            _ => {
                let message = "`rec` declares a tuple type, a function type or a function";
                return Err(Diagnostic::error(Code::UNSUPPORTED, body.span, message));
            }
        };
        Ok(self.open(kind, None, arity, &name.text, name.span, names(pattern)))
    }

    /// Gives the operands.
    fn fill_recursive(&mut self, ty: &RecursiveType, binder: Def) -> Built<Vec<Def>> {
        self.level += 1;
        let domain = match &ty.body.kind {
            ExprKind::Sigma(pattern) => {
                self.fill_sigma(binder, components(pattern))?;
                return Ok(self.world.operands(binder).to_vec());
            }
            ExprKind::Pi(groups, _) => self.pattern_type(&groups[0].pattern)?,
            _ => {
                return self
                    .expr(&ty.body)
                    .map(|pi| self.world.operands(pi).to_vec())
                    .inspect(|parts| self.world.set_domain(binder, parts[0]));
            }
        };
        self.world.set_domain(binder, domain);
        let ExprKind::Pi(groups, codomain) = &ty.body.kind else { unreachable!("the others have returned") };
        self.world.variable(binder).and_then(|var| self.destructure(&groups[0].pattern, var, false))?;
        Ok(vec![domain, self.pi(&groups[1..], codomain)?])
    }

    /// A value that held one of its own type would have no end.
    fn check_finite(&self, ty: &RecursiveType, binder: Def) -> Built<()> {
        let (world, mut seen) = (&self.world, rustc_hash::FxHashSet::default());
        let mut held = vec![binder];
        while let Some(next) = held.pop() {
            if matches!(world.kind(next), Kind::Sigma | Kind::Array | Kind::Union) && seen.insert(next) {
                held.extend(world.operands(next));
                if world.operands(next).contains(&binder) {
                    let error = Diagnostic::error(
                        Code::TYPE_MISMATCH,
                        ty.name.span,
                        format!("`{}` holds itself", ty.name.text),
                    );
                    return Err(error.note("a type may name itself behind a pointer or a function"));
                }
            }
        }
        Ok(())
    }
}

fn components(pattern: &Pattern) -> &[Pattern] {
    pattern.parts.as_deref().unwrap_or_default()
}
