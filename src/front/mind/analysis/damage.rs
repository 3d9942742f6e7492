//! Saves what it can of a file with syntax errors, and tells the errors that only follow from those.

use crate::diagnostics::{Code, Diagnostic, FileId, Severity, Sources, Span};
use crate::front::mind::source::program::{Program, implicit_main};
use crate::syntax::ast::{Block, Expr, ExprKind, Function, Item, ItemKind, Statement};
use crate::syntax::{self, Kind, outline};
use rustc_hash::FxHashSet;
use std::ops::Range;

const DEFINING: [&str; 5] = ["fn", "struct", "enum", "type", "const"];
const IMPORTING: [&str; 2] = ["import", "use"];
/// The parser itself gives up after as many errors.
const MAX_BROKEN_PIECES: usize = 50;

#[derive(Default)]
pub struct Damage {
    /// Where statements are missing.
    stretches: Vec<Span>,
    /// Those whose definitions may be missing.
    names: FxHashSet<String>,
    any_name: bool,
}

impl Damage {
    pub fn explains(&self, error: &Diagnostic, sources: &Sources) -> bool {
        let span = error.span;
        let is_inside =
            |stretch: &Span| stretch.file == span.file && (stretch.start..=stretch.end).contains(&span.start);
        let names_a_loss = || {
            let text = sources.file(span.file).and_then(|file| file.text.get(span.start as usize..span.end as usize));
            text.is_some_and(|text| outline::pieces(text).any(|(_, word)| self.names.contains(&text[word])))
        };
        self.stretches.iter().any(is_inside)
            || (error.code == Some(Code::UNDEFINED_NAME) && (self.any_name || names_a_loss()))
    }

    /// The names that a piece of text tries to define.
    fn lose_names(&mut self, text: &str) {
        let (mut previous, mut in_pattern) = ("", false);
        for (kind, range) in outline::pieces(text) {
            let word = &text[range];
            self.any_name |= IMPORTING.contains(&word);
            if kind == Kind::Ident && (in_pattern || DEFINING.contains(&previous)) {
                self.names.insert(word.into());
            }
            in_pattern = word == "let" || (in_pattern && !matches!(kind, Kind::Equal | Kind::Newline));
            previous = word;
        }
    }
}

/// Parses each file that has errors again, piece by piece, so that one missing brace does not take the rest with it.
pub fn salvage(program: &mut Program, sources: &Sources, diagnostics: &[Diagnostic], lacks_an_import: bool) -> Damage {
    let mut damage = Damage { any_name: lacks_an_import, ..Damage::default() };
    // The errors of imports and attributes leave the tree whole.
    let suspects = FxHashSet::from_iter(diagnostics.iter().filter(|own| is_error(own)).map(|own| own.span.file));
    for file in program.files.iter_mut().filter(|file| suspects.contains(&file.id)) {
        if syntax::parse(sources, file.id).1.iter().any(is_error) {
            file.items = items_of(&sources.file(file.id).expect("it has been parsed").text, file.id, &mut damage);
        }
    }
    damage
}

fn is_error(diagnostic: &Diagnostic) -> bool {
    diagnostic.severity == Severity::Error
}

fn items_of(text: &str, file: FileId, damage: &mut Damage) -> Vec<Item> {
    let mut main = Block { statements: Vec::new(), tail: None, span: Span::new(file, 0..text.len()) };
    let (mut items, mut broken) = (Vec::new(), 0);
    for (piece, open_braces) in pieces(text) {
        let (mut tree, mut errors) = syntax::parse_from(&text[..piece.end], piece.start, file);
        errors.retain(is_error);
        broken += usize::from(!errors.is_empty());
        if open_braces > 0 && broken <= MAX_BROKEN_PIECES {
            tree = syntax::parse_from(&(text[..piece.end].to_owned() + &"}".repeat(open_braces)), piece.start, file).0;
        }
        for error in &errors {
            match tree.items.iter_mut().find_map(|item| function_around(item, error.span)) {
                Some(function) => damage.stretches.push(leave_result_open(function)),
                None => {
                    damage.stretches.push(Span::new(file, error.span.start as usize..piece.end));
                    damage.lose_names(&text[piece.clone()]);
                }
            }
        }
        items.extend(tree.items);
        if !tree.main.statements.is_empty() || tree.main.tail.is_some() {
            main.statements.extend(main.tail.take().map(|tail| Statement::Expr(*tail)));
            main.statements.extend(tree.main.statements);
            main.tail = tree.main.tail;
        }
    }
    items.extend(implicit_main(main));
    items
}

fn function_around(item: &mut Item, span: Span) -> Option<&mut Function> {
    let ItemKind::Function(function) = &mut item.kind else { return None };
    (function.name.span.start..=function.body.span.end).contains(&span.start).then_some(function)
}

/// The statement that is missing may be its result, so it gets one that fails, and its callers see an unknown value.
fn leave_result_open(function: &mut Function) -> Span {
    let body = &mut function.body;
    if function.result.is_none() {
        let failing = Expr { kind: ExprKind::AnyExtent, span: Span { end: body.span.start, ..body.span } };
        body.statements.extend(body.tail.replace(Box::new(failing)).map(|tail| Statement::Expr(*tail)));
    }
    function.name.span.to(body.span)
}

/// From each item that starts a line to the last token before the next, with how many braces are left open.
fn pieces(text: &str) -> Vec<(Range<usize>, usize)> {
    let mut pieces = vec![(0..0, 0usize)];
    let mut line_start = "";
    let mut tokens = outline::pieces(text).filter(|(kind, _)| !outline::is_layout(*kind)).peekable();
    while let Some((kind, range)) = tokens.next() {
        let word = &text[range.clone()];
        if text[..range.start].ends_with('\n') {
            let next = tokens.peek().map_or("", |(_, next)| &text[next.clone()]);
            let is_item = (DEFINING.contains(&word) && !["if", "for", "match"].contains(&next))
                || IMPORTING.contains(&word)
                || ["pub", "#"].contains(&word);
            if is_item && line_start != "#" {
                pieces.push((range.clone(), 0));
            }
            line_start = word;
        } else if range.start == 0 || DEFINING.contains(&word) {
            line_start = word;
        }
        let (piece, open) = pieces.last_mut().expect("there is a first");
        piece.end = range.end;
        *open = (*open + usize::from(kind == Kind::OpenBrace)).saturating_sub(usize::from(kind == Kind::CloseBrace));
    }
    pieces
}
