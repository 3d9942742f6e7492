//! The names that the source has for types. Equal types are one node, so messages have to look its name up.

use super::{Def, Kind, World};
use crate::diagnostics::{Code, Diagnostic};
use rustc_hash::FxHashMap;

/// A name and its arguments.
pub type Alias = (String, Vec<Def>);

/// How one place spells types. `None` is for one that it writes out, or has several names for.
pub type Spellings = FxHashMap<Def, Option<Alias>>;

/// How a function's declaration spells them.
#[derive(Default)]
pub struct Declared {
    pub parameters: Spellings,
    pub result: Spellings,
}

impl World {
    pub fn mismatch(&self, wanted: Def, found: Def) -> Diagnostic {
        self.mismatch_as_spelled([(wanted, None), (found, None)])
    }

    /// For a value that `callee` does not take.
    pub(super) fn wrong_argument(&self, callee: Def, wanted: Def, value: Def) -> Diagnostic {
        let head = self.head(callee).0;
        let (own, owner) = (self.declared(head), self.owner(head).and_then(|lambda| self.declared(lambda)));
        // The continuation that a function is given is most often its `return`.
        let spellings = own.map(|own| &own.parameters).or(owner.map(|owner| &owner.result));
        let error = self.wrong_value(wanted, spellings, value);
        if own.is_some() { error.label(self.label(head).span, "it is declared here") } else { error }
    }

    /// For a body that is not of its lambda's result type.
    pub(super) fn wrong_result(&self, lambda: Def, wanted: Def, body: Def) -> Diagnostic {
        self.wrong_value(wanted, self.declared(lambda).map(|own| &own.result), body)
    }

    fn wrong_value(&self, wanted: Def, spellings: Option<&Spellings>, value: Def) -> Diagnostic {
        let owner = self.owner(value).and_then(|lambda| self.declared(lambda));
        self.mismatch_as_spelled([(wanted, spellings), (self.ty(value), owner.map(|owner| &owner.parameters))])
    }

    fn mismatch_as_spelled(&self, types: [(Def, Option<&Spellings>); 2]) -> Diagnostic {
        let [wanted, found] = types.map(|(ty, spellings)| self.show_as_spelled(ty, spellings));
        let mut error = self.error(Code::TYPE_MISMATCH, format!("expected a `{wanted}`, found a `{found}`"));
        for ((ty, spellings), short) in types.into_iter().zip([&wanted, &found]) {
            let is_named = self.alias(ty, spellings).is_some_and(|(name, _)| !name.starts_with('%'));
            let full = self.show_in_full(ty);
            if *short != full && (is_named || wanted == found) {
                error = error.note(format!("`{short}` is `{full}`"));
            }
        }
        error
    }

    /// As in `spellings`, or else as the source last wrote it.
    pub fn alias<'a>(&'a self, ty: Def, spellings: Option<&'a Spellings>) -> Option<&'a Alias> {
        spellings.and_then(|spellings| spellings.get(&ty)).map_or(self.aliases.get(&ty), Option::as_ref)
    }

    fn declared(&self, lambda: Def) -> Option<&Declared> {
        self.declarations.get(&self.binder(lambda).filter(|_| self.kind(lambda) == Kind::Lambda)?.label.span)
    }

    /// The binder that has `value` as a parameter.
    fn owner(&self, mut value: Def) -> Option<Def> {
        while let Some([whole, _]) = self.pair(value, Kind::Extract) {
            value = whole;
        }
        (self.kind(value) == Kind::Var).then(|| self.operands(value)[0])
    }
}
