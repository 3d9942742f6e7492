//! Tokens and comments, nested by their brackets and by the parser's marks.

use crate::syntax::outline::{self, Mark, Role};
use crate::syntax::{Kind, is_keyword};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Token(Kind),
    /// A binary one, with how tightly it binds.
    Operator(u8),
    Comment,
    /// Several tokens, as they are written.
    Verbatim,
    /// Also `<T>` and `|x|`. The brackets themselves are not among the children.
    Brackets,
    Tuple,
    Statement,
    Tail,
    Element,
    Chain,
    Type,
}

/// A comment belongs to the innermost node that has tokens on both sides of it.
pub struct Node<'a> {
    pub shape: Shape,
    /// Of a token, a comment or an opening bracket.
    pub text: &'a str,
    pub children: Vec<Node<'a>>,
    /// The number of line ends before it.
    pub gap: usize,
    /// Whether a line end stands before its closing bracket.
    pub closes_alone: bool,
    start: usize,
}

impl<'a> Node<'a> {
    /// Whether it is this token, and no binary operator.
    pub fn is(&self, token: &str) -> bool {
        matches!(self.shape, Shape::Token(_)) && self.text == token
    }

    pub fn is_any(&self, tokens: &[&str]) -> bool {
        tokens.iter().any(|token| self.is(token))
    }

    pub fn is_keyword(&self, words: &[&str]) -> bool {
        self.shape == Shape::Token(Kind::Keyword) && words.contains(&self.text)
    }

    pub fn opens_with(&self, bracket: &str) -> bool {
        matches!(self.shape, Shape::Brackets | Shape::Tuple) && self.text == bracket
    }

    pub fn is_comment(&self) -> bool {
        self.shape == Shape::Comment
    }

    pub fn is_line_comment(&self) -> bool {
        self.is_comment() && self.text.starts_with("//")
    }

    pub fn elements(&self) -> impl Iterator<Item = &Node<'a>> {
        self.children.iter().filter(|child| child.shape == Shape::Element)
    }

    fn leaf(shape: Shape, text: &'a str, start: usize, gap: usize) -> Node<'a> {
        Node { shape, text, children: Vec::new(), gap, closes_alone: false, start }
    }
}

/// The text has no syntax errors.
pub fn build<'a>(text: &'a str, marks: &[Mark]) -> Vec<Node<'a>> {
    let mut nodes: Vec<Node> = Vec::new();
    let mut pending = marks.iter().peekable();
    for (leaf, end) in leaves(text, marks) {
        let closes = leaf.is_any(&[")", "]", "}"]);
        nodes.push(leaf);
        if closes {
            enclose(&mut nodes, |node| node.is_any(&["(", "[", "{"]));
        }
        while let Some(mark) = pending.next_if(|mark| mark.bytes.end <= end) {
            apply(&mut nodes, mark);
        }
    }
    nodes
}

/// Each with its end.
fn leaves<'a>(text: &'a str, marks: &[Mark]) -> Vec<(Node<'a>, usize)> {
    let recut = marks.iter().filter(|mark| matches!(mark.role, Role::Angle | Role::Verbatim));
    let recut: FxHashMap<_, _> = recut.map(|mark| (mark.bytes.start, mark)).collect();
    let (mut leaves, mut gap, mut done) = (Vec::new(), 0, 0);
    for (kind, range) in outline::pieces(text) {
        while done < range.end {
            let start = done.max(range.start);
            let mark = recut.get(&start);
            done = mark.map_or(range.end, |mark| mark.bytes.end);
            let word = &text[start..done];
            let shape = match kind {
                _ if mark.is_some_and(|mark| mark.role == Role::Verbatim) => Shape::Verbatim,
                Kind::Newline => {
                    gap += 1;
                    continue;
                }
                Kind::LineComment | Kind::BlockComment => Shape::Comment,
                Kind::Ident if is_keyword(word) => Shape::Token(Kind::Keyword),
                _ => Shape::Token(kind),
            };
            leaves.push((Node::leaf(shape, word.trim_end(), start, std::mem::take(&mut gap)), done));
        }
    }
    leaves
}

/// The last node closes the brackets.
fn enclose(nodes: &mut Vec<Node>, opens: impl Fn(&Node) -> bool) {
    let close = nodes.pop().expect("it has been pushed");
    let Some(open) = nodes.iter().rposition(opens) else { return nodes.push(close) };
    let children = nodes.split_off(open + 1);
    let open = &mut nodes[open];
    (open.shape, open.children, open.closes_alone) = (Shape::Brackets, children, close.gap > 0);
}

fn apply(nodes: &mut Vec<Node>, mark: &Mark) {
    let (start, last) = (mark.bytes.start, nodes.len() - 1);
    let shape = match mark.role {
        Role::Angle | Role::Verbatim => return,
        Role::Delimited => return enclose(nodes, |node| node.start == start),
        Role::Operator(level) => return nodes[last].shape = Shape::Operator(level),
        Role::Keyword => return nodes[last].shape = Shape::Token(Kind::Keyword),
        Role::Tuple => return nodes[last].shape = Shape::Tuple,
        Role::Statement => Shape::Statement,
        Role::Tail => Shape::Tail,
        Role::Element => Shape::Element,
        Role::Chain => Shape::Chain,
        Role::Type => Shape::Type,
    };
    let children = nodes.split_off(nodes.partition_point(|node| node.start < start).min(last));
    let gap = children[0].gap;
    nodes.push(Node { children, ..Node::leaf(shape, "", start, gap) });
}
