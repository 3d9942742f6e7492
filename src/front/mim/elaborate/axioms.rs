//! What has a type and no definition: axioms, and functions of C.

use super::Elaborator;
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, Kind};
use crate::front::mim::plugins::C_FUNCTION;
use crate::front::mim::syntax::ast::{self, Expr, Name};

impl Elaborator<'_> {
    fn closed_type(&mut self, expr: &Expr) -> Built {
        let ty = self.ty(expr)?;
        if !self.world.is_closed(ty) {
            return Err(Diagnostic::error(
                Code::TYPE_MISMATCH,
                expr.span,
                "an axiom's type must have no free variables",
            ));
        }
        Ok(ty)
    }

    pub(super) fn axiom(&mut self, axiom: &ast::Axiom) -> Built<()> {
        let ty = self.closed_type(&axiom.ty)?;
        let arguments = std::iter::successors(self.world.as_pi(ty), |&[_, codomain]| {
            self.world.as_pi(codomain).filter(|_| !self.world.is_recursive(codomain))
        })
        .count();
        let plugin = axiom.name.text[1..].split('.').next().unwrap_or_default();
        if self.plugins.is_reserved(plugin, axiom.name.span.file) {
            return Err(Diagnostic::error(
                Code::DUPLICATE_NAME,
                axiom.name.span,
                format!("only the plugin `{plugin}` declares its axioms"),
            ));
        }
        let curry = axiom.curry.map_or(arguments, |curry| curry as usize);
        let with_tag = |sub: &Name| Name { text: format!("{}.{}", axiom.name.text, sub.text), span: sub.span };
        let mut spellings: Vec<Vec<_>> = axiom.subs.iter().map(|names| names.iter().map(with_tag).collect()).collect();
        if spellings.is_empty() {
            spellings.push(vec![axiom.name.clone()]);
        }
        for (sub, names) in spellings.iter().enumerate() {
            let position = self.world.axioms.len() as u32;
            self.world.axioms.push(self.plugins.axiom(&axiom.name.text, &names[names.len() - 1].text, sub, curry));
            let def = self.world.intern(Kind::Axiom(position), ty, Vec::new())?;
            names.iter().try_for_each(|name| self.define(name, def, None))?;
        }
        Ok(())
    }

    pub(super) fn c_function(&mut self, name: &Name, ty: &Expr) -> Built<()> {
        let (ty, position) = (self.closed_type(ty)?, self.world.axioms.len() as u32);
        self.world.axioms.push(self.plugins.axiom(C_FUNCTION, &name.text, 0, usize::MAX));
        self.world.intern(Kind::Axiom(position), ty, Vec::new()).and_then(|def| self.define(name, def, None))
    }
}
