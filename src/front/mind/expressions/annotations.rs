//! Values with a declared type: `let`s, constants, and the dimensions that they bring.

use super::frame::{Binding, Frame};
use super::lowerer::Lowerer;
use super::types::Names;
use crate::diagnostics::Code;
use crate::front::mind::source::def::Def;
use crate::front::mind::tensors::body::Shared;
use crate::front::mind::tensors::conform::{Mode, Solution};
use crate::front::mind::tensors::draws::{CONSTANT_SPACING, FIRST_SEED, drawing_from};
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::front::mind::values::ty::Ty;
use crate::front::mind::values::value::Val;
use crate::ir::{Symbolic, Value};
use crate::syntax::ast::{self, Expr};

impl<'a> Lowerer<'a> {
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

    /// The value of a `let` or a `const`, and its type. New names in the annotation become dimensions.
    pub fn annotated(&mut self, ty: Option<&'a ast::Type>, expr: &'a Expr) -> Lowered<'a, (Val<'a>, Option<Ty<'a>>)> {
        let Some(annotation) = ty else { return Ok((self.expr(expr)?, None)) };
        let mut names = self.body_names();
        let ty = match self.resolve(annotation, &mut names) {
            Err(Stop::Failed) => return self.expr(expr).map(|_| (Val::Unknown, None)),
            ty => ty?,
        };
        let outer = self.frame.extents_may_differ;
        self.frame.extents_may_differ |= self.leaves_extents_open(&ty);
        let value = self.expr(expr);
        self.frame.extents_may_differ = outer;
        let value = value?;
        let conformed = self.conform(&[(&value, &ty, expr.span)], Mode::Annotation).map(|(mut values, solution)| {
            self.solve_names(&mut names, &solution);
            self.declare_dims(&names, values[0].has_unknown().then_some(&Val::Unknown));
            values.remove(0)
        });
        match conformed {
            Err(Stop::Failed) => Ok((Val::Unknown, None)),
            conformed => Ok((conformed?, Some(self.resolve(annotation, &mut names)?))),
        }
    }

    /// A constant is computed where it is used, so that one without a type may take a different one at each use.
    pub fn evaluate_constant(&mut self, def: Def<'a, ast::Const>) -> Lowered<'a> {
        if let Some(value) = self.body.shared.get(&Shared::Constant(def)) {
            return Ok(value.clone());
        }
        if def.file.is_library() {
            let lower = |this: &mut Self| this.annotated(def.ast.ty.as_ref(), &def.ast.value);
            return Ok(self.in_frame(Frame::new(def.file), lower)?.0);
        }
        if self.constants.contains(&def) {
            return self.fail(Code::CANNOT_INFER, format!("the constant `{}` depends on itself", def.name.name));
        }
        self.constants.push(def);
        let seed = self.first_seed_of(def);
        let value = drawing_from(self, seed, |this| {
            this.in_frame(Frame::new(def.file), |this| this.annotated(def.ast.ty.as_ref(), &def.ast.value))
        });
        self.constants.pop();
        let (value, _) = value?;
        if value.leaves().iter().all(|leaf| self.dtypes.settled(leaf.dtype).is_some()) && !value.has_unknown() {
            self.body.shared.insert(Shared::Constant(def), value.clone());
        }
        Ok(value)
    }

    /// A constant is computed at each use, so it needs a count of its own to be the same at all of them.
    fn first_seed_of(&mut self, constant: Def<'a, ast::Const>) -> Value {
        let position = self.all_constants.get_index_of(&constant).expect("it is an item") as i64;
        self.index(FIRST_SEED - (position + 1) * CONSTANT_SPACING)
    }
}
