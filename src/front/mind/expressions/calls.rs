//! Calls: finding the callee, and choosing how it runs.

use super::lowerer::Lowerer;
use super::structs::find_field;
use crate::diagnostics::{Code, Span};
use crate::front::mind::builtins;
use crate::front::mind::builtins::builtin::Host;
use crate::front::mind::builtins::derivatives::{call_derivative, call_pullback};
use crate::front::mind::builtins::generics::call_generic;
use crate::front::mind::builtins::generics::stored::{stores_floats, without_derivative};
use crate::front::mind::builtins::transforms::call_transformed;
use crate::front::mind::source::library;
use crate::front::mind::tensors::arrangement::Arg;
use crate::front::mind::tensors::body::Draft;
use crate::front::mind::tensors::conform::Mode;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::outcome::{Lowered, Stop, recover};
use crate::front::mind::values::ty::Form;
use crate::front::mind::values::value::{Callee, Closure, Kind, Val};
use crate::ir::{DType, FuncId};
use crate::syntax::ast::{self, Expr, ExprKind, TypeKind};
use std::rc::Rc;
use std::sync::LazyLock;

static DTYPE: LazyLock<ast::Ident> = LazyLock::new(|| ast::Ident { name: "dtype".to_owned(), span: Span::NONE });

impl<'a> Lowerer<'a> {
    pub fn call_expr(&mut self, callee: &'a Expr, written: &'a [ast::Argument]) -> Lowered<'a> {
        let mut args = Vec::new();
        let function = recover(self.at(callee.span, |this| this.callee(callee, &mut args)))?;
        // The parts of a `concat` need not make a tensor.
        let takes_parts = matches!(function.as_function(), Some((Callee::Builtin(builtin), _)) if *builtin == "concat");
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

    pub fn call(&mut self, function: &Val<'a>, args: Vec<Arg<'a>>) -> Lowered<'a> {
        let Some((callee, items)) = function.as_function() else { return self.expected("a function", function) };
        self.at(self.span, |this| match callee {
            Callee::Source(closure) => {
                let outer = this.library_call;
                let name = &*closure.def.ast.name.name;
                this.library_call = closure.def.file.is_library().then(|| outer.unwrap_or(name));
                this.library_call_failed &= outer.is_some();
                let value = this.call_source(closure, items, args);
                this.library_call = outer;
                value
            }
            Callee::Builtin(builtin) => {
                builtins::find(builtin, true).expect("it has been found before").invoke(this, args)
            }
            Callee::Foreign(module, id) => {
                let result = this.call_foreign(*module, *id, &args)?;
                let is_cut =
                    this.program.generics.contains_key(module) && stores_floats(&this.program.modules[*module], *id);
                if is_cut { without_derivative(this, &result, &args) } else { Ok(result) }
            }
            Callee::Generic(module, position) => {
                let generics = &*this.program.generics[module];
                call_generic(this, (generics, *position), callee, items, args)
            }
            Callee::Variant(variant) => this.call_variant(*variant, &items[0], &args),
            Callee::WithDtype => {
                let dtype = Arg { name: Some(&DTYPE), ..Arg::positional(items[1].clone(), this.span) };
                this.call(&items[0], args.into_iter().chain([dtype]).collect())
            }
            Callee::Derivative(kind, asked) => call_derivative(this, *kind, asked, &items[0], args),
            Callee::Pullback(asked) => call_pullback(this, asked, items, &args),
            Callee::Transformed(transform) => call_transformed(this, transform, items, args),
            Callee::Typed => this.call_typed(&items[0], &items[1], args),
        })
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
    /// So are those of the library.
    fn call_source(&mut self, closure: &Rc<Closure<'a>>, captures: &[Val<'a>], args: Vec<Arg<'a>>) -> Lowered<'a> {
        let def = closure.def;
        let mut args = self.arrange_for(def, args)?;
        if args.iter().any(|arg| arg.value.has_unknown()) {
            return Err(Stop::Failed);
        }
        let widens = closure.top_level && library::widens_halves(def.file);
        let half = widens.then(|| self.widen_halves(&mut args)).flatten();
        let invocation = self.invocation(closure, captures, &args, Mode::Argument)?;
        let returns_function = def.result.as_ref().is_some_and(|ty| matches!(ty.kind, TypeKind::Function(..)));
        let expands = !closure.top_level || returns_function || invocation.args.iter().any(Val::has_function);
        let recurs = self.calls.iter().any(|(active, _)| *active == def);
        self.emitter.calls.push((def, self.emitter.span));
        let value = if library::always_expands(def) || (expands && !recurs) {
            self.run(invocation, |_, _| Ok(()))
        } else {
            self.call_instance(invocation)
        };
        self.calls.pop();
        let Some(half) = half else { return value };
        Ok(self.recast(&value?, DType::F32, half))
    }
}

impl<'a> Host<'a> for Lowerer<'a> {
    fn call(&mut self, function: &Val<'a>, args: Vec<Arg<'a>>) -> Lowered<'a> {
        let unfinished = self.instances.unfinished_calls;
        match Lowerer::call(self, function, args) {
            Err(Stop::Exit(_)) if unfinished == self.instances.unfinished_calls => {
                self.fail(Code::CANNOT_INFER, "this function fails on every path, so its result has no type")
            }
            value => value,
        }
    }

    fn add_function(&mut self, draft: Draft<'a>) -> Lowered<'a, FuncId> {
        let id = self.reserve_function()?;
        self.drafts[id.index()] = Some(draft);
        Ok(id)
    }

    fn next_function(&self) -> FuncId {
        FuncId(self.drafts.len() as u32)
    }

    fn with_all_variants(&mut self, value: &Val<'a>) -> Lowered<'a> {
        Lowerer::with_all_variants(self, value)
    }

    fn in_order(&mut self, function: &Val<'a>, args: Vec<Arg<'a>>) -> Lowered<'a, Vec<Arg<'a>>> {
        match function.as_function() {
            Some((Callee::Source(closure), _)) => self.arrange_for(closure.def, args),
            _ => Ok(args),
        }
    }
}
