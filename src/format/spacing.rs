//! Which neighbours have a space between them.

use super::tree::{Node, Shape};
use crate::syntax::Kind;

/// What the brackets around some tokens mean for them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Within {
    /// A line end may close an expression.
    Lines,
    Parentheses,
    Square,
}

/// Whether a space stands before `nodes[at]`, which is not the first.
pub fn has_space(nodes: &[Node], at: usize, within: Within) -> bool {
    let (previous, next) = (&nodes[at - 1], &nodes[at]);
    if previous.is_comment() || next.is_comment() {
        return !next.is_any(&[",", ";", ":"]);
    }
    let is_named_argument = within == Within::Parentheses && nodes[1].is("=") && at <= 2;
    if is_named_argument || previous.is_any(&[".", "#", "!", "-", "*", "<"]) {
        return false;
    }
    if previous.is(":") && !next.is(":") {
        return within != Within::Square && !(at >= 2 && nodes[at - 2].is(":"));
    }
    if previous.is_any(&["..", "..="]) {
        return next.is_any(&["=>", "=", "if", "in"]);
    }
    if next.is_any(&[".", "..", "..="]) {
        return would_make_another_number(&nodes[..at], &nodes[at..]) || !(next.is(".") || ends_operand(previous));
    }
    if next.shape == Shape::Tuple {
        return !(previous.is("assert") && at + 1 == nodes.len());
    }
    if next.opens_with("(") || next.opens_with("[") || (next.shape == Shape::Verbatim && next.text.starts_with('(')) {
        return !(ends_operand(previous) || previous.is("fn"));
    }
    !(next.is_any(&[",", ";", ":", "<", ">", ".*"]) || next.opens_with("<"))
}

fn ends_operand(node: &Node) -> bool {
    match node.shape {
        Shape::Token(kind) => matches!(kind, Kind::Ident | Kind::Number | Kind::Text | Kind::Question),
        Shape::Brackets => !node.opens_with("|"),
        _ => true,
    }
}

/// As `1. .abs()` and `1 .0` would.
fn would_make_another_number(before: &[Node], from_dot: &[Node]) -> bool {
    let is_number = |node: &Node| node.shape == Shape::Token(Kind::Number);
    match before {
        [.., dot, _] if dot.is(".") => false,
        [.., last] if is_number(last) => {
            last.text.ends_with('.') || (from_dot[0].is(".") && from_dot.get(1).is_some_and(is_number))
        }
        _ => false,
    }
}
