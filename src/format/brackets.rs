//! Blocks and lists: on one line if they fit, and else with a line for each row.
//!
//! Braces, and tables of numbers or of lists, stay on several lines if their author has put them so.

use super::document::{COLUMNS, Doc, either, hug, line_end, may_break, nothing, row, space, space_or_break, text};
use super::rows::{Row, Rows};
use super::spacing::Within;
use super::tree::{Node, Shape};
use crate::syntax::Kind;

/// A list that is no wider is not worth breaking.
const SHORT: usize = 16;
/// More than a few elements of which none is wider than this share their lines, as numbers do.
const TERSE: usize = 16;
const FEW: usize = 8;

/// Lays out what stands in a row.
pub type Inner = for<'a> fn(&[Node<'a>], Within) -> Doc<'a>;

pub fn closing(node: &Node) -> &'static str {
    match node.text {
        "(" => ")",
        "[" => "]",
        "{" => "}",
        "<" => ">",
        _ => "|",
    }
}

pub fn is_block(node: &Node) -> bool {
    node.opens_with("{") && node.elements().next().is_none()
}

fn spans_lines(node: &Node) -> bool {
    node.closes_alone || node.children.iter().any(|child| child.gap > 0)
}

pub fn statements<'a>(rows: &Rows<'_, 'a>, inner: Inner) -> Doc<'a> {
    let mut following: Option<&Node> = None;
    let mut parts = Vec::new();
    for own in rows.rows.iter().rev() {
        parts.push(own.node.map_or((nothing(), nothing()), |node| {
            (inner(&node.children, Within::Lines), text(if needs_semicolon(node, following) { ";" } else { "" }))
        }));
        following = own.node.or(following);
    }
    let is_one = rows.rows.iter().filter(|own| own.node.is_some()).count() <= 1;
    rows.join(parts.into_iter().rev(), true, |_| if is_one { space_or_break() } else { line_end() })
}

/// All statements have one but definitions, and the loops and branches that could not be taken for a value.
fn needs_semicolon(statement: &Node, following: Option<&Node>) -> bool {
    let nodes = &statement.children[attributes_end(&statement.children)..];
    let mut words = nodes.iter().filter(|node| !node.is_comment() && !node.is_any(&["pub", "const", "parallel"]));
    let (Some(first), Some(last), Shape::Statement) = (words.next(), nodes.last(), statement.shape) else {
        return false;
    };
    let second = words.next();
    let is_named = second.is_some_and(|second| second.shape == Shape::Token(Kind::Ident));
    let is_loop = first.is("loop") && second.is_some_and(is_block);
    let is_placed = matches!(nodes, [on, _, body] if on.is("on") && is_block(body));
    if !last.opens_with("{") || nodes.len() > 1 && first.opens_with("{") {
        true
    } else if first.is_any(&["fn", "struct", "enum"]) && is_named {
        false
    } else if first.is_keyword(&["if", "for", "while", "match"]) || is_loop || is_placed || first.opens_with("{") {
        following.is_none_or(|next| starts_with(next, "||"))
    } else {
        true
    }
}

fn starts_with(node: &Node, token: &str) -> bool {
    node.is(token) || (node.text.is_empty() && starts_with(&node.children[0], token))
}

/// How many of a statement's nodes are its attributes, with the comments among and after them.
pub fn attributes_end(nodes: &[Node]) -> usize {
    let mut is_open = false;
    let belongs = |node: &&Node| {
        let belongs = is_open || node.is("#") || node.is_comment();
        is_open = (is_open || node.is("#")) && !node.opens_with("[");
        belongs
    };
    nodes.iter().take_while(belongs).count()
}

/// It is no group, so that the blocks of one `if` can break together.
pub fn block<'a>(node: &Node<'a>, inner: Inner) -> Doc<'a> {
    let rows = Rows::new(&node.children, true, node.closes_alone);
    if rows.is_empty() {
        return text("{}");
    }
    let edge = || if spans_lines(node) { line_end() } else { space_or_break() };
    let body = row([rows.opening(), edge(), statements(&rows, inner)]).indented();
    row([text("{"), body, edge(), text("}")])
}

/// `is_padded` gives braces a space on the inside.
pub fn list<'a>(node: &Node<'a>, is_padded: bool, inner: Inner) -> Doc<'a> {
    let (open, close) = (text(node.text), text(closing(node)));
    let rows = Rows::new(&node.children, true, node.closes_alone);
    if rows.is_empty() {
        return row([open, close]);
    }
    let within = match node.text {
        "(" => Within::Parentheses,
        "[" => Within::Square,
        _ => Within::Lines,
    };
    let codes =
        Vec::from_iter(rows.rows.iter().map(|own| own.node.map_or(nothing(), |node| inner(&node.children, within))));
    let last = rows.rows.iter().rposition(|own| own.node.is_some());
    let is_single = node.elements().count() == 1;
    let separators = rows.rows.iter().enumerate().map(|(at, own)| separator(node, own, Some(at) == last, is_single));

    let is_numbers = (node.text == "[" || node.shape == Shape::Tuple) && node.elements().all(is_number);
    let is_matrix = node.text == "[" && node.elements().all(|element| element.children[0].opens_with("["));
    let is_kept = (node.text == "{" || (is_numbers && codes.len() > 1) || is_matrix) && spans_lines(node);
    let edge = || match (is_kept, is_padded) {
        (true, _) => line_end(),
        (_, true) => space_or_break(),
        _ => may_break(),
    };
    let is_terse = node.text != "{" && codes.len() > FEW && codes.iter().all(|code| code.width <= TERSE);
    let fills = (is_numbers || is_terse) && !rows.has_comments();
    let between =
        |own: &Row| if fills && (own.gap == 0 || !is_kept) { space_or_break().grouped() } else { space_or_break() };
    let body = rows.join(codes.iter().cloned().zip(separators), is_kept || rows.has_comments(), between);
    let spread = row([open.clone(), row([rows.opening(), edge(), body]).indented(), edge(), close.clone()]).grouped();
    match (node.text, codes.split_last()) {
        ("<" | "|", _) => spread.flat_up_to(COLUMNS / 2),
        ("(", Some((own, before))) if !rows.has_comments() && hugs(node, &rows, own) => {
            let before = before.iter().flat_map(|code| [code.clone(), text(","), space()]);
            let before = row(before).flat_up_to(COLUMNS);
            if before.width > COLUMNS { spread } else { hug(row([open, before, own.clone(), close]), spread) }
        }
        _ => spread,
    }
    .flat_up_to(SHORT)
}

fn separator<'a>(list: &Node, own: &Row, is_last: bool, is_single: bool) -> Doc<'a> {
    let Some(element) = own.node else { return nothing() };
    let is_block_arm = matches!(&element.children[..], [.., arrow, body] if arrow.is("=>") && is_block(body));
    match list.shape {
        // There the comma makes the tuple.
        Shape::Tuple if is_single => text(if has_comma(list) { "," } else { "" }),
        _ if is_block_arm => either(if is_last { "" } else { "," }, ""),
        // A bare `return` needs it.
        _ if is_last && list.text != "{" && ends_with_return(element) => text(","),
        _ if is_last => either("", ","),
        _ => text(","),
    }
}

fn has_comma(list: &Node) -> bool {
    list.children.iter().any(|child| child.is(","))
}

fn ends_with_return(node: &Node) -> bool {
    node.is("return") || (node.text.is_empty() && node.children.last().is_some_and(ends_with_return))
}

fn is_number(element: &Node) -> bool {
    element.children.iter().all(|node| node.is("-") || node.shape == Shape::Token(Kind::Number))
}

/// Whether the last argument may open on the line of the call, as the block of a closure does.
fn hugs(list: &Node, rows: &Rows, code: &Doc) -> bool {
    let Some(Row { node: Some(element), .. }) = rows.rows.last() else { return false };
    let (nodes, is_single) = (&element.children, rows.rows.len() == 1);
    let last = &nodes[nodes.len() - 1];
    if list.shape == Shape::Tuple && is_single && has_comma(list) {
        false
    } else if last.opens_with("{") {
        let is_closure = nodes.iter().take(3).any(|node| node.opens_with("|") || node.is_any(&["||", "fn"]));
        is_single || ((is_closure || code.must_break()) && list.shape != Shape::Tuple)
    } else {
        is_single && (last.opens_with("[") || last.opens_with("(")) && code.width > COLUMNS - SHORT
    }
}
