//! The patterns of `let`, parameters and `for`, which must take every value.

use super::coverage::MAX_MISSING;
use super::resolve::Resolving;
use crate::diagnostics::{Code, list};
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::tensors::emitter::Located;
use crate::front::mind::values::outcome::Lowered;
use crate::front::mind::values::value::{Kind, Val};
use crate::syntax::ast::Pattern;

impl<'a> Lowerer<'a> {
    /// Declares the names of a pattern. After an error they are all there, but unknown.
    pub fn bind(&mut self, pattern: &'a Pattern, value: Val<'a>) -> Lowered<'a, ()> {
        self.observe(pattern.span(), &value);
        match (pattern, value.as_group()) {
            (Pattern::Name(ident), _) => {
                if ident.name != "_" {
                    self.declare(&ident.name, value, None);
                }
                Ok(())
            }
            (Pattern::Tuple(parts, _), Some(group))
                if group.kind == Kind::Tuple
                    && group.items.len() == parts.len()
                    && !parts.iter().any(|part| matches!(part, Pattern::Rest(_))) =>
            {
                parts.iter().zip(&group.items).try_for_each(|(part, item)| self.bind(part, item.clone()))
            }
            _ => self
                .at(pattern.span(), |this| this.destructure(pattern, &value))
                .inspect_err(|_| self.declare_unknown(pattern)),
        }
    }

    fn destructure(&mut self, pattern: &'a Pattern, value: &Val<'a>) -> Lowered<'a, ()> {
        let case = self.resolve_pattern(pattern, value, &mut Resolving::default())?;
        let missing = self.coverage(&[(&case, false)])?.missing;
        if !missing.is_empty() {
            let message = format!("this pattern does not cover {}", show_missing(&missing));
            return self.fail_with_hint(Code::NOT_COVERED, message, "use `match`, `if let`, or `let ... else`");
        }
        let (_, bindings) = self.attempt(&case, None, value)?;
        self.declare_all(&bindings);
        Ok(())
    }

    pub fn declare_unknown(&mut self, pattern: &'a Pattern) {
        if let Pattern::Name(name) | Pattern::Named(name, _) = pattern
            && name.name != "_"
        {
            self.declare(&name.name, Val::Unknown, None);
        }
        pattern.parts().into_iter().for_each(|part| self.declare_unknown(part));
    }
}

pub fn show_missing(missing: &[String]) -> String {
    let named = list(missing.iter().take(MAX_MISSING - 1).map(String::as_str));
    if missing.len() < MAX_MISSING { named } else { format!("{named}, among others") }
}
