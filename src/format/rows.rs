//! The statements of a block or the elements of a list, with the comments between them.

use super::document::{Doc, blank_line, line_comment, line_end, nothing, row, space, text};
use super::tree::Node;

/// A statement, an element, or only comments.
#[derive(Default)]
pub struct Row<'n, 'a> {
    pub node: Option<&'n Node<'a>>,
    /// The number of line ends before it.
    pub gap: usize,
    /// Whether the source has a `,` or a `;` after it.
    is_separated: bool,
    before: Vec<&'n Node<'a>>,
    /// Between it and its separator.
    inside: Vec<&'n Node<'a>>,
    /// After its separator. They end the line.
    after: Vec<&'n Node<'a>>,
}

pub struct Rows<'n, 'a> {
    /// The comments on the line of the opening bracket.
    opening: Vec<&'n Node<'a>>,
    pub rows: Vec<Row<'n, 'a>>,
}

pub fn comment<'a>(node: &Node<'a>) -> Doc<'a> {
    if node.is_line_comment() { line_comment(node.text) } else { text(node.text) }
}

fn trailing<'a>(comments: &[&Node<'a>]) -> Doc<'a> {
    row(comments.iter().flat_map(|node| [space(), comment(node)]))
}

impl<'n, 'a> Rows<'n, 'a> {
    /// Without `has_opening`, the first comment has a row of its own.
    pub fn new(nodes: &'n [Node<'a>], has_opening: bool, closes_alone: bool) -> Rows<'n, 'a> {
        let mut all = Rows { opening: Vec::new(), rows: Vec::new() };
        let mut next = Row::default();
        for (node, ends_line) in nodes.iter().zip(line_enders(nodes, closes_alone)) {
            let continues_line = node.gap == 0 && next.before.is_empty() && node.is_comment();
            match all.rows.last_mut() {
                Some(last) if node.is_any(&[",", ";"]) => last.is_separated = true,
                None if node.is_any(&[",", ";"]) => {}
                Some(last) if continues_line && last.can_take_comment() && ends_line => last.after.push(node),
                Some(last) if continues_line && last.can_take_comment() && !last.is_separated => last.inside.push(node),
                None if continues_line && ends_line && has_opening && !ends_in_line_comment(&all.opening) => {
                    all.opening.push(node)
                }
                _ => {
                    if next.before.is_empty() {
                        next.gap = node.gap;
                    }
                    match (node.is_comment(), ends_line) {
                        (false, _) => next.node = Some(node),
                        (true, false) => {
                            next.before.push(node);
                            continue;
                        }
                        (true, true) => next.after.push(node),
                    }
                    all.rows.push(std::mem::take(&mut next));
                }
            }
        }
        all.rows.extend(Some(next).filter(|next| !next.before.is_empty()));
        all
    }

    pub fn is_empty(&self) -> bool {
        self.opening.is_empty() && self.rows.is_empty()
    }

    pub fn has_comments(&self) -> bool {
        let is_bare = |row: &Row| row.before.is_empty() && row.inside.is_empty() && row.after.is_empty();
        !self.opening.is_empty() || !self.rows.iter().all(is_bare)
    }

    pub fn opening(&self) -> Doc<'a> {
        if self.opening.is_empty() { nothing() } else { row([trailing(&self.opening), line_end()]) }
    }

    /// `parts` has the code and the separator of each row. Blank lines stay if `keeps_blank_lines`.
    pub fn join(
        &self,
        parts: impl IntoIterator<Item = (Doc<'a>, Doc<'a>)>,
        keeps_blank_lines: bool,
        between: impl Fn(&Row) -> Doc<'a>,
    ) -> Doc<'a> {
        let mut docs = Vec::new();
        for (own, (code, separator)) in self.rows.iter().zip(parts) {
            if !docs.is_empty() {
                docs.push(if own.gap > 1 && keeps_blank_lines { blank_line() } else { between(own) });
            }
            for (position, node) in own.before.iter().enumerate() {
                docs.push(comment(node));
                docs.extend((own.node.is_some() || position + 1 < own.before.len()).then(space));
            }
            docs.extend([code, trailing(&own.inside), separator]);
            if !own.after.is_empty() {
                docs.push(trailing(&own.after).overhanging());
            }
        }
        row(docs)
    }
}

impl Row<'_, '_> {
    fn can_take_comment(&self) -> bool {
        !ends_in_line_comment(&self.after)
    }
}

fn ends_in_line_comment(comments: &[&Node]) -> bool {
    comments.last().is_some_and(|last| last.is_line_comment())
}

/// For each node, whether only comments follow it on its line.
fn line_enders(nodes: &[Node], closes_alone: bool) -> Vec<bool> {
    let mut enders = vec![closes_alone; nodes.len()];
    for next in (1..nodes.len()).rev() {
        enders[next - 1] = nodes[next].gap > 0 || (nodes[next].is_comment() && enders[next]);
    }
    enders
}
