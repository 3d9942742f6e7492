//! Text with the places where its lines may break, after Wadler. Each piece knows its widths, so printing is linear.

use std::rc::Rc;

pub const COLUMNS: usize = 120;
const INDENT: usize = 4;
/// The width of what cannot stand on one line.
const ENDLESS: usize = usize::MAX / 4;

#[derive(Clone)]
pub struct Doc<'a> {
    kind: Rc<Kind<'a>>,
    /// On one line.
    pub width: usize,
    /// The width before the first place where it may break, if it has one.
    head: Option<usize>,
}

enum Kind<'a> {
    Text(&'a str),
    LineComment(&'a str),
    /// Dropped at either end of a line.
    Space,
    /// A line end if the group around it is broken, and else a space or nothing.
    Break(bool),
    BlankLine,
    /// Text for when the group around it is on one line, and for when it is not.
    Either(&'a str, &'a str),
    Row(Vec<Doc<'a>>),
    Indent(Doc<'a>),
    Group(Doc<'a>),
    Flat(Doc<'a>),
    Hang(Doc<'a>),
    Hug {
        hugged: Doc<'a>,
        spread: Doc<'a>,
    },
}

fn new(kind: Kind<'_>, width: usize, head: Option<usize>) -> Doc<'_> {
    Doc { kind: Rc::new(kind), width: width.min(ENDLESS), head }
}

pub fn text(text: &str) -> Doc<'_> {
    match text.split_once('\n') {
        Some((first, _)) => new(Kind::Text(text), ENDLESS, Some(first.chars().count())),
        None => new(Kind::Text(text), text.chars().count(), None),
    }
}

pub fn line_comment(text: &str) -> Doc<'_> {
    new(Kind::LineComment(text), ENDLESS, Some(0))
}

pub fn space<'a>() -> Doc<'a> {
    new(Kind::Space, 1, None)
}

pub fn nothing<'a>() -> Doc<'a> {
    row([])
}

pub fn space_or_break<'a>() -> Doc<'a> {
    new(Kind::Break(true), 1, Some(0))
}

pub fn may_break<'a>() -> Doc<'a> {
    new(Kind::Break(false), 0, Some(0))
}

pub fn line_end<'a>() -> Doc<'a> {
    new(Kind::Break(false), ENDLESS, Some(0))
}

pub fn blank_line<'a>() -> Doc<'a> {
    new(Kind::BlankLine, ENDLESS, Some(0))
}

pub fn either<'a>(flat: &'a str, broken: &'a str) -> Doc<'a> {
    new(Kind::Either(flat, broken), flat.len(), None)
}

pub fn row<'a>(parts: impl IntoIterator<Item = Doc<'a>>) -> Doc<'a> {
    let (parts, mut width, mut head) = (Vec::from_iter(parts), 0, None);
    for part in &parts {
        head = head.or(part.head.map(|own| width + own));
        width = (width + part.width).min(ENDLESS);
    }
    new(Kind::Row(parts), width, head)
}

/// `hugged` if all before its first break fits on the line, and else `spread`. On one line they are the same.
pub fn hug<'a>(hugged: Doc<'a>, spread: Doc<'a>) -> Doc<'a> {
    let (width, head) = (spread.width, spread.head);
    new(Kind::Hug { hugged, spread }, width, head)
}

impl<'a> Doc<'a> {
    pub fn must_break(&self) -> bool {
        self.width == ENDLESS
    }

    pub fn indented(self) -> Doc<'a> {
        Doc { kind: Rc::new(Kind::Indent(self.clone())), ..self }
    }

    /// Its own breaks are taken all together, if it does not fit.
    pub fn grouped(self) -> Doc<'a> {
        Doc { kind: Rc::new(Kind::Group(self.clone())), ..self }
    }

    /// On one line whatever follows, unless it is wider than this.
    pub fn flat_up_to(self, width: usize) -> Doc<'a> {
        if self.width > width { self } else { new(Kind::Flat(self.clone()), self.width, None) }
    }

    /// It ends its line, and may pass the last column, so that a comment stays beside its code.
    pub fn overhanging(self) -> Doc<'a> {
        Doc { width: ENDLESS, head: Some(0), ..self }
    }

    /// After a space, or on the next line if only there it is in one piece.
    pub fn hanging(self) -> Doc<'a> {
        new(Kind::Hang(self.clone()), self.width + 1, Some(0))
    }

    /// The width up to the next place where a line may break, which is `after` beyond its end.
    fn reach(&self, after: usize) -> usize {
        match *self.kind {
            Kind::Either(_, broken) => broken.len() + after,
            _ => self.head.unwrap_or(self.width + after),
        }
    }
}

pub fn print(doc: &Doc) -> String {
    let mut printer = Printer::default();
    printer.print(doc, Place { indent: 0, after: 0, is_flat: false });
    printer.break_line(0);
    printer.out
}

#[derive(Clone, Copy)]
struct Place {
    indent: usize,
    /// How much more must fit on the line.
    after: usize,
    is_flat: bool,
}

#[derive(Default)]
struct Printer {
    out: String,
    /// Counts the spaces that are still to be written.
    column: usize,
    spaces: usize,
    in_line: bool,
    in_comment: bool,
}

impl Printer {
    fn print(&mut self, doc: &Doc, place: Place) {
        let fits_at = |column: usize| place.is_flat || column + doc.width + place.after <= COLUMNS;
        let (flat, deeper) = (Place { is_flat: true, ..place }, Place { indent: place.indent + INDENT, ..place });
        match &*doc.kind {
            Kind::Text(text) => self.write(text, deeper.indent),
            Kind::LineComment(text) => {
                self.write(text, deeper.indent);
                self.in_comment = true;
            }
            Kind::Space => self.space(),
            Kind::Break(true) if place.is_flat => self.space(),
            Kind::Break(false) if place.is_flat => {}
            Kind::Break(_) => self.break_line(place.indent),
            Kind::BlankLine => {
                self.break_line(place.indent);
                self.out.push('\n');
            }
            Kind::Either(flat, broken) => self.write(if place.is_flat { flat } else { broken }, deeper.indent),
            Kind::Row(parts) => self.print_row(parts, place),
            Kind::Indent(inner) => self.print(inner, deeper),
            Kind::Group(inner) => self.print(inner, if fits_at(self.column) { flat } else { place }),
            Kind::Flat(inner) => self.print(inner, flat),
            Kind::Hang(inner) => {
                let starts_here = self.column + 1 + inner.reach(place.after) <= COLUMNS;
                let whole_below = deeper.indent + inner.width + place.after <= COLUMNS;
                if !fits_at(self.column) && (whole_below || !starts_here) {
                    self.break_line(deeper.indent);
                    return self.print(inner, deeper);
                }
                self.space();
                self.print(inner, place);
            }
            Kind::Hug { spread, .. } if fits_at(self.column) => self.print(spread, flat),
            Kind::Hug { hugged, spread } => {
                self.print(if self.column + hugged.reach(place.after) <= COLUMNS { hugged } else { spread }, place)
            }
        }
    }

    fn print_row(&mut self, parts: &[Doc], place: Place) {
        let mut afters = vec![place.after; parts.len()];
        for next in (1..parts.len()).rev() {
            afters[next - 1] = parts[next].reach(afters[next]);
        }
        parts.iter().zip(afters).for_each(|(part, after)| self.print(part, Place { after, ..place }));
    }

    /// What follows a line comment goes on at `indent`.
    fn write(&mut self, text: &str, indent: usize) {
        if text.is_empty() {
            return;
        }
        if self.in_comment {
            self.break_line(indent);
        }
        self.out.extend(std::iter::repeat_n(' ', std::mem::take(&mut self.spaces)));
        self.out.push_str(text);
        self.in_line = true;
        self.column = match text.rsplit_once('\n') {
            Some((_, last)) => last.chars().count(),
            None => self.column + text.chars().count(),
        };
    }

    fn space(&mut self) {
        if self.in_line && self.spaces == 0 {
            (self.spaces, self.column) = (1, self.column + 1);
        }
    }

    /// Two in a row are one.
    fn break_line(&mut self, indent: usize) {
        if self.in_line {
            self.out.push('\n');
        }
        (self.column, self.spaces, self.in_line, self.in_comment) = (indent, indent, false, false);
    }
}
