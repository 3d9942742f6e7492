//! Matching the arguments of a function of the source, and running its body.

use super::frame::{Binding, CAPTURED, Frame};
use super::lowerer::Lowerer;
use super::types::Names;
use crate::diagnostics::{Code, Span};
use crate::front::mind::source::def::Def;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::conform::Mode;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::outcome::{Ending, Lowered, Stop, Way, recover};
use crate::front::mind::values::ty::{Form, Ty};
use crate::front::mind::values::value::{Callee, Closure, Val};
use crate::syntax::ast::{self, Ident, Pattern, Statement, TypeKind};
use std::rc::Rc;

/// A function of the source with all that it needs to run.
pub struct Invocation<'a> {
    pub closure: Rc<Closure<'a>>,
    pub captures: Vec<Val<'a>>,
    pub args: Vec<Val<'a>>,
    pub names: Names<'a>,
}

impl<'a> Lowerer<'a> {
    /// The arguments of a function of the source, in the order of its parameters and with their defaults.
    pub fn arrange_for(&mut self, def: Def<'a, ast::Function>, args: Vec<Arg<'a>>) -> Lowered<'a, Vec<Arg<'a>>> {
        if def.params.iter().all(|param| param.default.is_none()) {
            self.check_count(&format!("`{}`", def.name.name), def.params.len(), args.len())?;
        }
        let names: Vec<_> =
            def.ast.params.iter().map(|param| param_name(param).map_or("", |name| &name.name)).collect();
        // The library's functions take either word, as the built-ins do.
        let spellings = names.iter().map(|&name| match name {
            "axes" | "axis" if def.file.is_library() => "axes|axis",
            _ => name,
        });
        let given = self.arrange(&def.name.name, &Vec::from_iter(spellings), args)?;
        let mut arranged: Vec<Arg<'a>> = Vec::new();
        for ((param, name), arg) in def.ast.params.iter().zip(&names).zip(given) {
            arranged.push(match (arg, &param.default) {
                (Some(arg), _) => arg,
                (None, Some(default)) => {
                    let mut frame = Frame::new(def.file);
                    for (name, earlier) in names.iter().zip(&arranged) {
                        frame.add(name, earlier.value.clone(), Binding::Fixed("a parameter"));
                    }
                    Arg::positional(self.in_frame(frame, |this| this.expr(default))?, default.span)
                }
                (None, None) => {
                    let message = format!("the argument `{name}` of `{}` is missing", def.name.name);
                    return self.fail(Code::ARGUMENT_COUNT, message);
                }
            });
        }
        Ok(arranged)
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
            // `x: T` and `x: Struct<T>` take any value. Everywhere else `T` is an element type.
            let is_it = |ty: &ast::Type| matches!(&ty.kind, TypeKind::Named(name) if *name == generic.name);
            let is_bare = |param: &ast::Param| param.ty.as_ref().is_some_and(is_it);
            let is_argument =
                |ty: &ast::Type| matches!(&ty.kind, TypeKind::Applied(_, given) if given.iter().any(is_it));
            let ty = match def.params.iter().zip(args).find(|(param, _)| is_bare(param)) {
                Some((_, arg)) => Ty { span: Span::NONE, ..Ty::of(&arg.value).erased() },
                None if def.params.iter().flat_map(|param| &param.ty).any(is_argument) => Ty::any(),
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

    /// Lowers a function's body into the current region. `announce` first gets its declared result, which it may narrow.
    pub fn run(
        &mut self,
        invocation: Invocation<'a>,
        announce: impl FnOnce(&mut Self, &mut Ty<'a>) -> Lowered<'a, ()>,
    ) -> Lowered<'a> {
        let def = invocation.closure.def;
        self.functions.entry(def).or_insert((Val::Unknown, true)).1 = true;
        let mut announced = Ty::any();
        let ending = self.in_frame(Frame::new(def.file), |this| {
            this.frame.summary = this.summary(def);
            this.enclosed(|this| {
                let mut result = this.enter(invocation)?;
                announce(this, &mut result)?;
                announced = result.clone();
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
        if let Some(value) = ending.returned.or(ending.value) {
            return Ok(value);
        }
        // It never returns, but its callers may rely on the type that it declares.
        let (template, before) = (self.template(&announced, "")?, self.body.builder.next_value());
        if template.has_unknown() { Err(Stop::Exit(Box::default())) } else { Ok(self.zeros_like(&template, before)) }
    }

    /// Declares all that a body starts with, and gives its declared result.
    fn enter(&mut self, Invocation { closure, captures, args, mut names }: Invocation<'a>) -> Lowered<'a, Ty<'a>> {
        self.spend(captures.len() + closure.siblings.len());
        for (name, value) in closure.captures.iter().zip(&captures) {
            self.frame.add(name, value.clone(), Binding::Fixed(CAPTURED));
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
        // A name may be only in the payload of a variant that the argument is not.
        let is_open = |arg: &Val<'a>| arg.has_unknown() || arg.contains(&Val::is_tagged);
        self.declare_dims(&names, args.iter().any(is_open).then_some(&Val::Unknown));
        def.params.iter().zip(args).try_for_each(|(param, value)| self.bind(&param.pattern, value))?;
        names.in_body = true;
        match def.result.as_ref().map(|ty| self.resolve(ty, &mut names)) {
            None | Some(Err(Stop::Failed)) => Ok(Ty::any()),
            Some(result) => result,
        }
    }

    pub fn return_value(&mut self, value: &Val<'a>) -> Lowered<'a> {
        let Some(ty) = self.frame.result.clone() else {
            return self.fail(Code::SYNTAX, "`return` is not inside a function");
        };
        let returned = recover(self.conform_one(value, &ty, Mode::Annotation))?;
        Err(Stop::Exit(Box::new(Ending::exit(Way::Return, Some(returned)))))
    }
}

pub fn param_name(param: &ast::Param) -> Option<&Ident> {
    if let Pattern::Name(name) = &param.pattern { Some(name) } else { None }
}
