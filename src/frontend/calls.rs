//! Calls: finding the callee, matching its arguments, and running its body.

use super::builtins::Builtin;
use super::conform::{Mode, Solution};
use super::expressions::find_field;
use super::lowerer::{Lowered, Lowerer, Stop, counted, recover};
use super::types::{Form, Names, Ty};
use super::value::{Callee, Closure, Def, Kind, Val};
use super::variables::{Binding, Frame};
use crate::diagnostics::{Code, Span};
use crate::syntax::ast::{self, Expr, ExprKind, Ident, Pattern, Statement, TypeKind};
use std::rc::Rc;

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

/// A function of the source with all that it needs to run.
pub struct Invocation<'a> {
    pub closure: Rc<Closure<'a>>,
    pub captures: Vec<Val<'a>>,
    pub args: Vec<Val<'a>>,
    pub names: Names<'a>,
}

impl<'a> Lowerer<'a> {
    pub fn call_expr(&mut self, callee: &'a Expr, written: &'a [ast::Argument]) -> Lowered<'a> {
        let mut args = Vec::new();
        let function = recover(self.at(callee.span, |this| this.callee(callee, &mut args)))?;
        // The parts of a `concat` need not make a tensor.
        let takes_parts =
            matches!(function.as_function(), Some((Callee::Builtin(builtin), _)) if *builtin == Builtin::Concat);
        for ast::Argument { name, value: expr } in written {
            let value = match &expr.kind {
                ExprKind::List(parts) if takes_parts => Val::tuple(self.exprs(parts)?),
                _ => self.expr(expr)?,
            };
            args.push(Arg { name: name.as_ref(), value, span: expr.span, expr: Some(expr) });
        }
        self.call(&function, args)
    }

    /// The receiver of a method goes to `args`.
    fn callee(&mut self, callee: &'a Expr, args: &mut Vec<Arg<'a>>) -> Lowered<'a> {
        match &callee.kind {
            ExprKind::Name(name) => self.function_named(name),
            ExprKind::Field(base, member) if !self.is_module(base) => {
                let receiver = self.expr(base)?;
                let is_field = match receiver.as_data().map(|group| &group.kind) {
                    Some(Kind::Struct(def)) => find_field(def.ast, &member.name).is_some(),
                    _ => {
                        matches!(receiver, Val::Unknown)
                            || member.name.starts_with(|first: char| first.is_ascii_digit())
                    }
                };
                if is_field {
                    return self.field(&receiver, member);
                }
                args.push(Arg { name: None, value: receiver, span: base.span, expr: Some(base) });
                self.at(member.span, |this| this.function_named(&member.name))
            }
            _ => self.expr(callee),
        }
    }

    /// A tensor named `mean` does not hide the function.
    fn function_named(&mut self, name: &'a str) -> Lowered<'a> {
        let is_global = self.definition(self.frame.file, name).is_some() || Builtin::from_name(name).is_some();
        match self.frame.slot(name).map(|slot| self.variable(slot)) {
            Some(value) if !(is_global && matches!(value, Val::Tensor(_))) => Ok(value),
            _ => self.global(name),
        }
    }

    pub fn call(&mut self, function: &Val<'a>, args: Vec<Arg<'a>>) -> Lowered<'a> {
        let Some((callee, items)) = function.as_function() else { return self.expected("a function", function) };
        self.at(self.span, |this| match callee {
            Callee::Source(closure) => this.call_source(closure, items, args),
            Callee::Builtin(builtin) => this.call_builtin(*builtin, args),
            Callee::Foreign(module, id) => this.call_foreign(*module, *id, &args),
            Callee::Derivative(kind, wrt) => this.call_derivative(*kind, wrt, &items[0], args),
            Callee::Pullback(wrt) => this.call_pullback(wrt, items, &args),
            Callee::Typed => this.call_typed(&items[0], &items[1], args),
        })
    }

    pub fn check_count(&mut self, what: &str, expected: usize, given: usize) -> Lowered<'a, ()> {
        if expected == given {
            return Ok(());
        }
        self.fail(Code::ARGUMENT_COUNT, format!("{what} takes {}, but is given {given}", counted(expected, "argument")))
    }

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

    /// The arguments of a function of the source, in the order of its parameters.
    pub fn arrange_for(&mut self, def: Def<'a, ast::Function>, args: Vec<Arg<'a>>) -> Lowered<'a, Vec<Arg<'a>>> {
        self.check_count(&format!("`{}`", def.name.name), def.params.len(), args.len())?;
        let params: Vec<_> =
            def.ast.params.iter().map(|param| param_name(param).map_or("", |name| &name.name)).collect();
        Ok(self.arrange(&def.name.name, &params, args)?.into_iter().flatten().collect())
    }

    fn call_typed(&mut self, function: &Val<'a>, ty: &Val<'a>, mut args: Vec<Arg<'a>>) -> Lowered<'a> {
        let Val::Type(ty) = ty else { unreachable!("a typed function holds its type") };
        let Form::Function(params, result) = &ty.form else { unreachable!("it is a function type") };
        self.check_count("this function", params.len(), args.len())?;
        for (arg, param) in args.iter_mut().zip(params) {
            arg.value = self.at(arg.span, |this| this.conform_one(&arg.value, param, Mode::Argument))?;
        }
        let value = self.call(function, args)?;
        self.conform_one(&value, result, Mode::Annotation)
    }

    /// Closures, nested functions and functions of functions are expanded where they are called, unless they recur.
    fn call_source(&mut self, closure: &Rc<Closure<'a>>, captures: &[Val<'a>], args: Vec<Arg<'a>>) -> Lowered<'a> {
        let def = closure.def;
        let args = self.arrange_for(def, args)?;
        if args.iter().any(|arg| arg.value.has_unknown()) {
            return Err(Stop::Failed);
        }
        let invocation = self.invocation(closure, captures, &args, Mode::Argument)?;
        let returns_function = def.result.as_ref().is_some_and(|ty| matches!(ty.kind, TypeKind::Function(..)));
        let expands = !closure.top_level || returns_function || invocation.args.iter().any(Val::has_function);
        let recurs = self.calls.iter().any(|(active, _)| *active == def);
        self.calls.push((def, self.span));
        let value =
            if expands && !recurs { self.run(invocation, |_, _| Ok(())) } else { self.call_instance(invocation) };
        self.calls.pop();
        value
    }

    /// The types of a function's parameters, with new variables for its type parameters.
    pub fn param_types(
        &mut self,
        closure: &Closure<'a>,
        captures: &[Val<'a>],
        args: &[Arg<'a>],
    ) -> Lowered<'a, (Vec<Ty<'a>>, Names<'a>)> {
        let def = closure.def.ast;
        self.check_distinct(def.params.iter().filter_map(param_name))?;
        let mut names = Names { file: closure.def.file, ..Names::default() };
        for (name, value) in closure.captures.iter().zip(captures) {
            match value {
                Val::Type(ty) => names.generics.push((name, ty.clone())),
                Val::Unknown => names.generics.push((name, Rc::new(Ty::any()))),
                _ => {}
            }
        }
        for generic in &def.generics {
            // `x: T` takes any value. Everywhere else `T` is an element type.
            let is_bare = |param: &ast::Param| matches!(&param.ty, Some(ast::Type { kind: TypeKind::Named(name), .. }) if *name == generic.name);
            let ty = match def.params.iter().zip(args).find(|(param, _)| is_bare(param)) {
                Some((_, arg)) => Ty { span: Span::NONE, ..Ty::of(&arg.value).erased() },
                None => Ty::scalar(self.dtypes.fresh(|_| true)),
            };
            names.generics.push((&generic.name, Rc::new(ty)));
        }
        let types =
            def.params.iter().map(|param| param.ty.as_ref().map_or(Ok(Ty::any()), |ty| self.resolve(ty, &mut names)));
        Ok((types.collect::<Result<_, _>>()?, names))
    }

    pub fn invocation(
        &mut self,
        closure: &Rc<Closure<'a>>,
        captures: &[Val<'a>],
        args: &[Arg<'a>],
        mode: Mode,
    ) -> Lowered<'a, Invocation<'a>> {
        let (types, mut names) = self.param_types(closure, captures, args)?;
        let pairs: Vec<_> = args.iter().zip(&types).map(|(arg, ty)| (&arg.value, ty, arg.span)).collect();
        let (args, solution) = self.conform(&pairs, mode)?;
        self.solve_names(&mut names, &solution);
        Ok(Invocation { closure: closure.clone(), captures: captures.to_vec(), args, names })
    }

    pub fn solve_names(&mut self, names: &mut Names<'a>, solution: &Solution) {
        for size in names.dims.values_mut() {
            *size = self.solved(size, solution).unwrap_or_else(|| size.clone());
        }
    }

    /// Makes each dimension name an `i64`. One that nothing has fixed gets the value `unsolved`, if there is one.
    pub fn declare_dims(&mut self, names: &Names<'a>, unsolved: Option<&Val<'a>>) {
        for (name, size) in &names.dims {
            let value = self.solved(size, &Solution::default()).map(|size| self.size_value(&size).into());
            if let Some(value) = value.or(unsolved.cloned()) {
                self.frame.add(name, value, Binding::Fixed("a dimension"));
            }
        }
    }

    /// Lowers a function's body into the current region. `announce` first gets its declared result, which it may narrow.
    pub fn run(
        &mut self,
        invocation: Invocation<'a>,
        announce: impl FnOnce(&mut Self, &mut Ty<'a>) -> Lowered<'a, ()>,
    ) -> Lowered<'a> {
        let def = invocation.closure.def;
        self.functions.entry(def).or_insert((Val::Unknown, true)).1 = true;
        let ending = self.in_frame(Frame::new(def.file), |this| {
            this.frame.summary = this.summary(def);
            this.enclosed(|this| {
                let mut result = this.enter(invocation)?;
                announce(this, &mut result)?;
                this.frame.extents_may_differ = this.leaves_extents_open(&result);
                let (used, declared) = (!result.is_unit(), result.form != Form::Any);
                this.frame.result = Some(Rc::new(result));
                let body = &def.ast.body;
                let (statements, tail) = match (body.statements.split_last(), body.tail.as_deref()) {
                    // `;` is optional, so it does not drop a value that the function must give.
                    (Some((Statement::Expr(last), before)), None) if declared => (before, Some(last)),
                    (_, tail) => (&body.statements[..], tail),
                };
                let value = this.scope(statements, tail, used)?;
                this.at(tail.map_or(def.name.span, |tail| tail.span), |this| this.return_value(&value))
            })
        })?;
        ending.returned.or(ending.value).ok_or_else(|| Stop::Exit(Box::default()))
    }

    /// Declares all that a body starts with, and gives its declared result.
    fn enter(&mut self, Invocation { closure, captures, args, mut names }: Invocation<'a>) -> Lowered<'a, Ty<'a>> {
        self.spend(captures.len() + closure.siblings.len());
        for (name, value) in closure.captures.iter().zip(&captures) {
            self.frame.add(name, value.clone(), Binding::Fixed("a copy that this function has captured"));
        }
        for &def in closure.siblings.iter() {
            let sibling = Closure {
                def,
                captures: closure.captures.clone(),
                siblings: closure.siblings.clone(),
                top_level: false,
            };
            let sibling = Val::function(Callee::Source(Rc::new(sibling)), captures.clone());
            self.frame.add(&def.ast.name.name, sibling, Binding::Fixed("a function"));
        }
        let def = closure.def.ast;
        for (name, ty) in &names.generics[names.generics.len() - def.generics.len()..] {
            self.frame.add(name, Val::Type(ty.clone()), Binding::Fixed("a type"));
        }
        self.declare_dims(&names, args.iter().any(Val::has_unknown).then_some(&Val::Unknown));
        def.params.iter().zip(args).try_for_each(|(param, value)| self.bind(&param.pattern, value))?;
        names.in_body = true;
        match def.result.as_ref().map(|ty| self.resolve(ty, &mut names)) {
            None | Some(Err(Stop::Failed)) => Ok(Ty::any()),
            Some(result) => result,
        }
    }
}

pub fn param_name(param: &ast::Param) -> Option<&Ident> {
    if let Pattern::Name(name) = &param.pattern { Some(name) } else { None }
}
