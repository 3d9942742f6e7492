//! The numbers of an enum's variants.

use super::frame::Frame;
use super::lowerer::Lowerer;
use crate::diagnostics::Code;
use crate::front::mind::source::def::Def;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::enum_type::EnumType;
use crate::front::mind::values::outcome::{Lowered, Stop};
use crate::syntax::ast;
use rustc_hash::FxHashMap;
use std::rc::Rc;

impl<'a> Lowerer<'a> {
    pub fn enum_type(&mut self, def: Def<'a, ast::Enum>) -> Lowered<'a, Rc<EnumType<'a>>> {
        match self.instances.enums.get(&def) {
            Some(Some(ty)) => return Ok(ty.clone()),
            Some(None) => {
                return self.fail(Code::CANNOT_INFER, format!("the discriminants of `{}` depend on it", def.name.name));
            }
            None => self.instances.enums.insert(def, None),
        };
        let tags = self.at(def.name.span, |this| {
            this.in_frame(Frame::new(def.file), |this| this.aside(|this| this.discriminants(def.ast)))
        });
        self.instances.enums.remove(&def);
        let ty = match tags {
            // No call can give the constant.
            Err(Stop::NeedsConstant(error)) => return Err(self.report(*error)),
            tags => Rc::new(EnumType::new(def, tags?)),
        };
        self.instances.enums.insert(def, Some(ty.clone()));
        Ok(ty)
    }

    fn discriminants(&mut self, def: &'a ast::Enum) -> Lowered<'a, Vec<i64>> {
        if def.variants.is_empty() {
            return self.fail(Code::TYPE_MISMATCH, format!("`{}` needs at least one variant", def.name.name));
        }
        self.check_distinct(def.variants.iter().map(|variant| &variant.name))?;
        let (mut tags, mut seen) = (Vec::<i64>::new(), FxHashMap::default());
        for ast::Variant { name, discriminant, .. } in &def.variants {
            let tag = self.at(name.span, |this| match (discriminant, tags.last()) {
                (Some(expr), _) => this.expr(expr).and_then(|value| this.as_constant(&value, "a discriminant")),
                (None, Some(&i64::MAX)) => this.fail(Code::INVALID_NUMBER, "this discriminant does not fit in `i64`"),
                (None, last) => Ok(last.map_or(0, |last| last + 1)),
            })?;
            if let Some(first) = seen.insert(tag, name) {
                let message = format!("`{}` and `{}` both have the discriminant {tag}", first.name, name.name);
                return self.at(name.span, |this| this.fail(Code::DUPLICATE_NAME, message));
            }
            tags.push(tag);
        }
        Ok(tags)
    }
}
