//! Expressions.

use super::{Elaborator, names};
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, Def, Kind, Names, World};
use crate::front::mim::plugins::{float_literal, modulus};
use crate::front::mim::syntax::ast::{Expr, ExprKind, Group, Name, Number};

impl Elaborator<'_> {
    pub(super) fn ty(&mut self, expr: &Expr) -> Built {
        let ty = self.expr(expr)?;
        self.world.check_is_type(ty)
    }

    /// Afterwards the world's span is that of `expr`.
    pub(super) fn expr(&mut self, expr: &Expr) -> Built {
        let def = self.unspanned(expr)?;
        self.world.span = expr.span;
        self.world.burn_fuel()?;
        match &expr.kind {
            ExprKind::Name(name) => self.note_spelling(def, Some((name, Vec::new()))),
            ExprKind::Apply(..) | ExprKind::Tuple(_) | ExprKind::Block(..) => {}
            _ => self.note_spelling(def, None),
        }
        Ok(def)
    }

    /// Messages show a type as the program last wrote it.
    fn note_spelling(&mut self, ty: Def, alias: Option<(&String, Vec<Def>)>) {
        let world = &mut *self.world;
        if !matches!(world.ty(ty), World::STAR | World::UNIVERSE)
            || self.plugins.built_in_files.contains(&world.span.file)
        {
            return;
        }
        let alias = alias
            .filter(|(_, arguments)| !arguments.contains(&ty) && !matches!(world.kind(ty), Kind::Var | Kind::Extract))
            .map(|(name, arguments)| (name.clone(), arguments));
        self.spelled.iter_mut().for_each(|spelled| spelled.push((world.span, ty, alias.clone())));
        match alias {
            Some(alias) => world.aliases.insert(ty, alias),
            None => world.aliases.remove(&ty),
        };
    }

    fn application(&mut self, callee: &Expr, arguments: &[(Expr, bool)]) -> Built {
        let mut function = self.expr(callee)?;
        let values = arguments
            .iter()
            .map(|(argument, is_explicit)| Ok((self.expr(argument)?, *is_explicit)))
            .collect::<Built<Vec<_>>>()?;
        self.note_return(function, values[0].0);
        // `%affine.For` takes its body first, or else everything in one tuple.
        if self.world.annexes.get("%affine.For") == Some(&function)
            && values.iter().any(|&(value, _)| self.world.literal_arity(self.world.ty(value)) == Some(6))
        {
            function = self.world.apply_annex("%affine.Loop", &[])?;
        }
        let mut position = 0;
        while position < values.len() {
            self.world.span = callee.span.to(arguments[position].0.span);
            let (applied, count) = self.world.apply_next(function, &values[position..])?;
            (function, position) = (applied, position + count);
        }
        if self.world.axiom_of(self.world.head(function).0).is_some_and(|axiom| axiom.plugin() == "mem") {
            self.world.origins.insert(function, self.world.span);
        }
        let name = if let ExprKind::Name(name) = &callee.kind { Some(name) } else { None };
        let is_plain = values.iter().all(|&(_, is_explicit)| !is_explicit);
        self.note_spelling(
            function,
            name.filter(|_| is_plain).zip(Some(values.iter().map(|&(value, _)| value).collect())),
        );
        Ok(function)
    }

    fn unspanned(&mut self, expr: &Expr) -> Built {
        self.world.span = expr.span;
        match &expr.kind {
            ExprKind::Name(name) => self.look_up(name, expr.span),
            ExprKind::Star => Ok(World::STAR),
            ExprKind::Nat => Ok(World::NAT),
            ExprKind::Universe => Ok(World::UNIVERSE),
            ExprKind::Type(level) => {
                match self.expr(level).map(|level| (self.world.ty(level), self.world.literal_value(level)))? {
                    (World::NAT, Some(0)) => Ok(World::STAR),
                    (World::NAT, _) => Ok(World::UNIVERSE),
                    (other, _) => Err(self.world.mismatch(World::NAT, other)),
                }
            }
            ExprKind::Bottom(ty) | ExprKind::Top(ty) => {
                let ty = ty.as_ref().map_or(Ok(World::STAR), |ty| self.ty(ty))?;
                self.world.intern(
                    if let ExprKind::Top(_) = expr.kind { Kind::Top } else { Kind::Bottom },
                    ty,
                    Vec::new(),
                )
            }
            ExprKind::Idx(Some(size)) => self.expr(size).and_then(|size| self.world.idx(size)),
            ExprKind::Idx(None) => {
                let (lambda, yes) = (self.world.open_lambda("Idx", World::NAT), self.world.boolean(true)?);
                self.world.declare_lambda(lambda, false, World::STAR)?;
                self.world.idx(self.world.var(lambda)).and_then(|body| self.world.define_lambda(lambda, yes, body))
            }
            ExprKind::Index(number, size) => self.index(number, *size),
            ExprKind::Singleton(value) => {
                self.expr(value).and_then(|value| self.world.intern(Kind::Singleton, World::STAR, vec![value]))
            }
            ExprKind::Union(members) => self.exprs(members).and_then(|members| self.world.union(members)),
            ExprKind::Inject(operands) => {
                let (value, union) = (self.expr(&operands[0])?, self.ty(&operands[1])?);
                self.world.span = expr.span;
                self.world.inject(value, union)
            }
            ExprKind::Match(value, arms) => self.match_on(value, arms),
            ExprKind::RuleType(variables) => self.ty(variables).and_then(|variables| self.world.rule_type(variables)),
            ExprKind::Literal(number, ty) => {
                let ty = ty.as_ref().map(|ty| self.ty(ty)).transpose()?;
                self.world.span = expr.span;
                self.literal(number, ty)
            }
            ExprKind::Tuple(elements) => self.exprs(elements).and_then(|elements| self.world.tuple(elements)),
            ExprKind::Sigma(pattern) => self.pattern_type(pattern).inspect(|&ty| self.note_record(ty, pattern)),
            ExprKind::Pi(groups, codomain) => self.scoped(|this| this.pi(groups, codomain)),
            ExprKind::Continuation(domain, result) => {
                let domain = match result {
                    Some(result) => self.returning_domain(domain, Some(result))?,
                    None => self.pattern_type(domain)?,
                };
                self.world.continuation_type(domain)
            }
            ExprKind::Repeat { is_pack, extents, body } => self.scoped(|this| this.repeat(*is_pack, extents, body)),
            ExprKind::Apply(callee, arguments) => self.application(callee, arguments),
            ExprKind::Extract(tuple, indices) => self.extraction(tuple, indices),
            ExprKind::Insert(operands) => self.insertion(operands),
            ExprKind::Lambda(function) => self.scoped(|this| Ok(this.functions(std::slice::from_ref(function))?[0])),
            ExprKind::Ret(pattern, operands) => self.ret(pattern, operands),
            ExprKind::Block(declarations, body) => self.scoped(|this| {
                declarations.iter().try_for_each(|declaration| this.declaration(declaration))?;
                this.expr(body)
            }),
        }
    }

    fn exprs(&mut self, exprs: &[Expr]) -> Built<Vec<Def>> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// A literal with a suffix counts modulo its size.
    fn index(&mut self, number: &Number, size: u64) -> Built {
        if let Number::Integer { value, is_negative: false } = *number
            && (1..=value).contains(&size)
        {
            let message = format!("{value} does not fit `Idx {size}`, and wraps to {}", value % size);
            self.world.warnings.push(Diagnostic::warning(self.world.span, message));
            return self.world.index(size, value % size);
        }
        let ty = self.world.nat(size).and_then(|size| self.world.idx(size))?;
        self.literal(number, Some(ty))
    }

    fn literal(&mut self, number: &Number, ty: Option<Def>) -> Built {
        let world = &mut *self.world;
        let size = ty.and_then(|ty| world.idx_size(ty));
        let (value, is_negative) = match *number {
            Number::Integer { value, is_negative } if size.is_some() || ty.is_none_or(|ty| ty == World::NAT) => {
                (value, is_negative && value > 0)
            }
            Number::Integer { value, is_negative } => {
                return float_literal(world, &format!("{}{value}", if is_negative { "-" } else { "" }), ty);
            }
            Number::Real(ref text) => return float_literal(world, text, ty),
        };
        let ty = ty.unwrap_or(World::NAT);
        let value = match size.and_then(|size| world.literal_value(size)).map(modulus) {
            _ if !is_negative => value,
            Some(size) if u128::from(value) <= size / 2 => (size - u128::from(value)) as u64,
            _ => return Err(world.error(Code::INVALID_NUMBER, format!("-{value} does not fit `{}`", world.show(ty)))),
        };
        world.check_literal(Kind::Literal(value), ty)?;
        world.literal(ty, value)
    }

    pub(super) fn pi(&mut self, groups: &[Group], codomain: &Expr) -> Built {
        let mut binders = Vec::new();
        for Group { pattern, is_implicit, .. } in groups {
            let domain = self.pattern_type(pattern)?;
            let pi =
                self.open(Kind::Pi { is_implicit: *is_implicit }, Some(domain), 2, "", pattern.span, names(pattern));
            let var = self.world.variable(pi)?;
            self.destructure(pattern, var, false)?;
            binders.push(pi);
        }
        let codomain = self.ty(codomain)?;
        binders.into_iter().rev().try_fold(codomain, |codomain, pi| self.world.close(pi, codomain))
    }

    fn repeat(&mut self, is_pack: bool, extents: &[(Option<Name>, Expr)], body: &Expr) -> Built {
        // A binder for each axis, or a shape whose rank is not known.
        let mut axes = Vec::new();
        for (index, extent) in extents {
            let shape = self.expr(extent)?;
            let sizes = self.world.extents_of(shape)?;
            if sizes.is_none() && self.world.ty(shape) != World::NAT {
                if index.is_some() {
                    return Err(self
                        .world
                        .error(Code::UNSUPPORTED, "an index can be named only where the rank is known"));
                }
                axes.push(Err(shape));
                continue;
            }
            let mut indices = Vec::new();
            for size in sizes.unwrap_or(vec![shape]) {
                let names = Names { name: index.as_ref().map(|index| index.text.clone()), parts: None };
                let (kind, domain) = (if is_pack { Kind::Pack } else { Kind::Array }, self.world.idx(size)?);
                let binder = self.open(kind, Some(domain), 2, "", extent.span, names);
                indices.push(self.world.variable(binder)?);
                axes.push(Ok(binder));
            }
            let indices = self.world.tuple(indices)?;
            index.iter().try_for_each(|index| self.define(index, indices, None))?;
        }
        let body = self.expr(body)?;
        axes.into_iter().rev().try_fold(body, |body, axis| match axis {
            Ok(binder) => self.world.close(binder, body),
            Err(shape) if is_pack => self.world.pack(shape, body),
            Err(shape) => self.world.array(shape, body),
        })
    }
}
