//! Statements, expressions and types, as runs of nodes.

use super::brackets::{self, attributes_end, is_block};
use super::document::{Doc, line_end, may_break, nothing, row, space, space_or_break, text};
use super::rows::{Rows, comment};
use super::spacing::{Within, has_space};
use super::tree::{Node, Shape};
use crate::syntax::Kind;
use std::ops::Range;

/// A type that is no wider stays on one line.
const LONG_TYPE: usize = 80;
/// How many comments are looked through for the code after them.
const MAX_COMMENTS_AHEAD: usize = 64;
const CONTROL: &[&str] = &["if", "while", "for", "match"];

pub fn file<'a>(nodes: &[Node<'a>]) -> Doc<'a> {
    brackets::statements(&Rows::new(nodes, false, true), phrase)
}

/// A statement or an element.
fn phrase<'a>(nodes: &[Node<'a>], within: Within) -> Doc<'a> {
    let (attributes, nodes) = nodes.split_at(attributes_end(nodes));
    let mut parts = Vec::new();
    for (at, own) in attributes.iter().enumerate() {
        parts.push(node(attributes, at, within));
        let next = attributes.get(at + 1).or(nodes.first());
        let stays = next.is_some_and(|next| next.is_comment() && next.gap == 0);
        parts.push(match own.is_any(&["#", "!"]) {
            true if !stays => nothing(),
            _ if stays => space(),
            _ => line_end(),
        });
    }
    match hanging_start(nodes, within) {
        Some(at) => parts.extend([run(&nodes[..at], within), phrase(&nodes[at..], within).hanging()]),
        None => parts.push(run(nodes, within)),
    }
    row(parts)
}

/// What follows the `=>` of an arm, the `=` of a statement or the `,` of an `assert`.
fn hanging_start(nodes: &[Node], within: Within) -> Option<usize> {
    let assigns = |node: &Node| node.is("=") || matches!(node.shape, Shape::Token(Kind::Update(_)));
    let at = nodes.iter().position(|node| node.is("=>")).or_else(|| {
        nodes.iter().take_while(|node| !node.is_keyword(CONTROL)).position(|node| assigns(node) || node.is(","))
    })?;
    let next = nodes.get(at + 1)?;
    (within == Within::Lines && !next.is_comment() && !is_block(next)).then_some(at + 1)
}

fn run<'a>(nodes: &[Node<'a>], within: Within) -> Doc<'a> {
    // A condition ends at a line end, even in parentheses.
    let inner = if nodes.iter().any(|node| node.is_keyword(CONTROL)) { Within::Lines } else { within };
    let (branches, calls) = (branches(nodes), method_calls(nodes));
    let mut parts = Vec::from_iter((0..nodes.len()).map(|at| {
        let own = match is_block(&nodes[at]) && !branches.contains(&at) {
            true => node(nodes, at, inner).grouped(),
            false => node(nodes, at, inner),
        };
        let breaks = calls.contains(&at) && is_method_call(&nodes[at..]);
        row([if breaks { may_break() } else { glue(nodes, at, within) }, own])
    }));
    if !branches.is_empty() {
        let together = row(parts.drain(branches.clone())).grouped();
        parts.insert(branches.start, together);
    } else if !calls.is_empty() {
        // The block of a closure in the last call is no reason to break the others.
        let calls = calls.start..calls.end - usize::from(parts[calls.end - 1].must_break());
        let together = row(parts.drain(calls.clone())).indented().grouped();
        parts.insert(calls.start, together);
    }
    row(parts)
}

/// From the first block of an `if` with an `else` to the last.
fn branches(nodes: &[Node]) -> Range<usize> {
    let blocks = nodes.iter().position(is_block).zip(nodes.iter().rposition(is_block));
    blocks.filter(|_| nodes.iter().any(|node| node.is("else"))).map_or(0..0, |(first, last)| first..last + 1)
}

fn is_method_call(nodes: &[Node]) -> bool {
    matches!(nodes, [dot, _, arguments, ..] if dot.is(".") && arguments.opens_with("("))
}

/// Two or more in a row, which may take a line each.
fn method_calls(nodes: &[Node]) -> Range<usize> {
    let mut calls = (0..nodes.len()).filter(|&at| is_method_call(&nodes[at..]));
    let (Some(first), Some(last)) = (calls.next(), calls.next_back()) else { return 0..0 };
    let interrupts = |node: &Node| node.opens_with("{") || node.is_any(&["..", "..=", ":", "=", "=>"]);
    if nodes[first..last].iter().any(interrupts) || !branches(nodes).is_empty() { 0..0 } else { first..last + 3 }
}

/// What stands before `nodes[at]`.
fn glue<'a>(nodes: &[Node<'a>], at: usize, within: Within) -> Doc<'a> {
    let Some(previous) = at.checked_sub(1).map(|before| &nodes[before]) else { return nothing() };
    let own = &nodes[at];
    if previous.is_line_comment() || (own.is_line_comment() && own.gap > 0) {
        let code = nodes[at..].iter().take(MAX_COMMENTS_AHEAD).find(|node| !node.is_comment());
        let is_level = code.is_none_or(|code| code.is("else") || code.opens_with("{"));
        return if is_level { line_end() } else { line_end().indented() };
    }
    if has_space(nodes, at, within) && !is_condition(nodes, at - 1) { space() } else { nothing() }
}

/// Whether it is a chain before a block. If it breaks, the brace gets a line of its own.
fn is_condition(nodes: &[Node], at: usize) -> bool {
    nodes[at].shape == Shape::Chain && nodes.get(at + 1).is_some_and(|next| next.opens_with("{"))
}

fn node<'a>(nodes: &[Node<'a>], at: usize, within: Within) -> Doc<'a> {
    let own = &nodes[at];
    let is_list =
        || own.children.iter().all(|child| child.shape == Shape::Element || child.is(",") || child.is_comment());
    match own.shape {
        Shape::Token(_) | Shape::Operator(_) | Shape::Verbatim => text(own.text),
        Shape::Comment => comment(own),
        Shape::Chain if is_condition(nodes, at) => row([chain(&own.children, within), space_or_break()]).grouped(),
        Shape::Chain => chain(&own.children, within).grouped(),
        Shape::Type => run(&own.children, Within::Parentheses).flat_up_to(LONG_TYPE),
        Shape::Brackets if is_block(own) => brackets::block(own, phrase),
        Shape::Brackets | Shape::Tuple if is_list() => {
            let is_import = at > 0 && nodes[at - 1].is_any(&[".", ":"]);
            brackets::list(own, own.text == "{" && !is_import, phrase)
        }
        Shape::Brackets | Shape::Tuple => {
            let end = if own.children.last().is_some_and(Node::is_line_comment) { line_end() } else { nothing() };
            row([text(own.text), run(&own.children, Within::Parentheses), end, text(brackets::closing(own))])
        }
        Shape::Statement | Shape::Tail | Shape::Element => phrase(&own.children, within),
    }
}

/// Breaks at its loosest operators. It is no group yet.
fn chain<'a>(nodes: &[Node<'a>], within: Within) -> Doc<'a> {
    let levels =
        nodes.iter().filter_map(|node| if let Shape::Operator(level) = node.shape { Some(level) } else { None });
    let Some(loosest) = levels.min() else { return run(nodes, within) };
    let is_joint = |node: &Node| node.shape == Shape::Operator(loosest);
    let operators = Vec::from_iter(nodes.iter().filter(|node| is_joint(node)));
    // At the start of a line these two would start a statement.
    let may_lead = within != Within::Lines || !operators.iter().any(|operator| ["-", "|"].contains(&operator.text));
    let (mut parts, mut after_comment) = (Vec::new(), false);
    for (position, operand) in nodes.split(is_joint).enumerate() {
        let start = operand.iter().take_while(|node| node.is_comment()).count();
        let end = operand.iter().rposition(|node| !node.is_comment()).map_or(start, |last| last + 1);
        if let Some(operator) = position.checked_sub(1).map(|before| text(operators[before].text)) {
            let leading = comments(&operand[..start]);
            parts.extend(match after_comment || (may_lead && !leading.must_break()) {
                true => [space_or_break(), operator, leading, space()],
                false => [space(), operator, leading, space_or_break()],
            });
        }
        let code = &operand[start..end];
        let has_operators = code.iter().any(|node| matches!(node.shape, Shape::Operator(_)));
        parts.push(if has_operators { chain(code, within).grouped() } else { run(code, within) });
        parts.push(comments(&operand[end..]));
        after_comment = operand[end..].iter().any(Node::is_line_comment);
    }
    let first = parts.remove(0);
    row([first, row(parts).indented()])
}

fn comments<'a>(nodes: &[Node<'a>]) -> Doc<'a> {
    row(nodes.iter().map(|node| match node.is_line_comment() {
        true => row([if node.gap > 0 { line_end() } else { space() }, comment(node)]).overhanging(),
        false => row([space(), comment(node)]),
    }))
}
