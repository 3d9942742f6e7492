//! What an editor shows at a place, and beside variables.

use super::checked::Analysis;
use super::mentions::{Mentions, Use};
use super::shapes::{FUNCTION, Shape, tensor_text};
use super::symbols::{Place, Symbol, SymbolKind};
use crate::diagnostics::Span;
use crate::syntax::{Kind, outline};
use std::ops::Range;
use std::rc::Rc;

pub struct Sight {
    pub bytes: Range<usize>,
    pub symbol: Option<Symbol>,
    /// Those of its value, or of the result of its call, as each call of the function around it has them.
    pub types: Vec<String>,
}

pub struct Hint {
    pub at: usize,
    pub ty: String,
}

impl Analysis {
    /// A cursor just behind a name is on it.
    pub fn sight(&self, at: usize) -> Option<Sight> {
        let mut near =
            outline::pieces(self.text()).skip_while(|(_, own)| own.end < at).take_while(|(_, own)| own.start <= at);
        let (first, second) = (near.next()?, near.next());
        let (kind, token) = second.filter(|(kind, _)| first.0 != Kind::Ident || *kind == Kind::Ident).unwrap_or(first);
        self.resolving(|resolver| {
            let mention = resolver.mention_at(kind, &token)?;
            let meaning = resolver.meaning(&mention, token.end);
            let mut shapes = self.shapes_at(mention.value);
            if shapes.is_empty() {
                shapes = meaning.map_or(&[], |meaning| resolver.shapes_of(meaning));
            }
            let symbol = match mention.what {
                Use::Import(path) => Some(Symbol {
                    place: Some(Place::Imported(vec![path.into()], None)),
                    ..Symbol::new(path, SymbolKind::Module, format!("import {path:?}"))
                }),
                _ => meaning.and_then(|meaning| resolver.symbol(meaning)),
            };
            let types =
                Vec::from_iter(shapes.iter().filter(|shape| shape.text != FUNCTION).map(|shape| in_full(shape)));
            let is_expression = matches!(mention.what, Use::Expression);
            let bytes = if is_expression { mention.span.start as usize..mention.span.end as usize } else { token };
            (symbol.is_some() || !types.is_empty()).then_some(Sight { bytes, symbol, types })
        })
    }

    /// The types of the variables that have none written. An extent that differs from call to call is `?`.
    pub fn hints(&self) -> Vec<Hint> {
        let mut spans = Mentions::of(&self.program.files[0].items).unannotated;
        spans.sort();
        let hint = |span: Span| {
            let (first, others) = self.shapes_at(span).split_first()?;
            let ty = if others.is_empty() { first.text.clone() } else { common_tensor(first, others)? };
            (ty != FUNCTION).then_some(Hint { at: span.end as usize, ty })
        };
        spans.into_iter().filter_map(hint).collect()
    }
}

/// A struct with the shapes that its fields have.
fn in_full(shape: &Shape) -> String {
    if !shape.is_struct {
        return shape.text.clone();
    }
    let fields = shape.fields.iter().map(|field| format!("    {}: {},\n", field.name, field.shape.text));
    format!("{} {{\n{}}}", shape.text, String::from_iter(fields))
}

fn common_tensor(first: &Shape, others: &[Rc<Shape>]) -> Option<String> {
    let (dtype, mut extents) = first.tensor.clone()?;
    for other in others {
        let (_, own) = other.tensor.as_ref().filter(|(own, all)| *own == dtype && all.len() == extents.len())?;
        extents.iter_mut().zip(own).filter(|(extent, own)| extent != own).for_each(|(extent, _)| *extent = "?".into());
    }
    Some(tensor_text(&dtype, &extents))
}
