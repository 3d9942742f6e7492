//! What each piece of source stood for, kept only for an editor.

use crate::diagnostics::{FileId, Span};
use crate::front::mind::values::value::Val;
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

/// How many different values are kept for one place.
const MAX_SIGHTINGS: usize = 32;

pub struct Observer<'a> {
    pub seen: FxHashMap<Span, Vec<Val<'a>>>,
    /// Nothing outside it is kept.
    pub within: Span,
    cancelled: &'a AtomicBool,
}

impl<'a> Observer<'a> {
    pub fn new(file: FileId, cancelled: &'a AtomicBool) -> Observer<'a> {
        Observer { seen: FxHashMap::default(), within: Span { file, start: 0, end: u32::MAX }, cancelled }
    }

    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed)
    }

    pub fn note(&mut self, span: Span, value: &Val<'a>) {
        if span.file != self.within.file || span.start < self.within.start || span.end > self.within.end {
            return;
        }
        let seen = self.seen.entry(span).or_default();
        if seen.len() < MAX_SIGHTINGS && !seen.iter().any(|other| is_repeat(other, value)) {
            seen.push(value.clone());
        }
    }
}

/// It may miss a repeat, so that it never walks a large value.
fn is_repeat<'a>(a: &Val<'a>, b: &Val<'a>) -> bool {
    match (a, b) {
        (Val::Tensor(a), Val::Tensor(b)) => a.dtype == b.dtype && a.shape == b.shape,
        (Val::Group(a), Val::Group(b)) => Rc::ptr_eq(a, b),
        _ => std::mem::discriminant(a) == std::mem::discriminant(b),
    }
}
