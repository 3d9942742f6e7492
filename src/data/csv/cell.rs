//! What the text of one cell means.

use crate::data::{Problem, excerpt, number};
use std::borrow::Cow;

/// What people and spreadsheets write for a missing value.
const HOLES: &[&str] =
    &["", "na", "n/a", "null", "none", "?", "-", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"];

/// Thousands separators that are never a decimal mark or a delimiter.
const GROUP_MARKS: [char; 4] = ['\u{a0}', '\u{202f}', '\'', '\u{2019}'];

pub fn is_hole(cell: &str) -> bool {
    HOLES.iter().any(|hole| cell.eq_ignore_ascii_case(hole)) || cell.len() > 2 && cell.bytes().all(|byte| byte == b'#')
}

/// Whether it is meant as a number, under any convention.
pub fn is_numeric(cell: &str) -> bool {
    let plain = plain(cell);
    number::is_number(&plain)
        || plain.contains(|c: char| c.is_ascii_digit()) && number::is_number(&plain.replace([',', '.'], ""))
}

/// Without typographic minus signs, spaces or apostrophes between thousands, and quotes that follow a space.
fn plain(cell: &str) -> Cow<'_, str> {
    let cell = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
    if cell.is_ascii() && !cell.contains(GROUP_MARKS) {
        return cell.into();
    }
    let is_group = |group: &str| group.bytes().take_while(u8::is_ascii_digit).count() == 3;
    let grouped = cell.split(GROUP_MARKS).skip(1).all(is_group);
    cell.replace(|c| grouped && GROUP_MARKS.contains(&c), "").replace('\u{2212}', "-").into()
}

/// Learns a file's decimal mark from its cells, and holds all of them to it.
#[derive(Default)]
pub struct DecimalMark {
    mark: Option<char>,
    /// Whether some cell could not have been thousands.
    certain: bool,
    first_use: String,
}

impl DecimalMark {
    /// The cell with a decimal point.
    pub fn normalize<'a>(&mut self, cell: &'a str) -> Result<Cow<'a, str>, Problem> {
        if is_hole(cell) {
            let what =
                if cell.is_empty() { "the cell is empty".into() } else { format!("{} is no value", excerpt(cell)) };
            return Err(format!("{what}: fill it in, write `nan`, or remove the row"));
        }
        let text = plain(cell);
        let Some(at) = text.find(['.', ',']).filter(|_| is_numeric(cell)) else { return Ok(text) };
        let (whole, mark, fraction) = (&text[..at], char::from(text.as_bytes()[at]), &text[at + 1..]);
        if fraction.contains(['.', ',']) {
            return Err(format!("{} has several separators: save numbers without thousands separators", excerpt(cell)));
        }
        match self.mark {
            None => (self.mark, self.first_use) = (Some(mark), cell.into()),
            Some(known) if known == mark => {}
            Some(_) => {
                return Err(format!(
                    "{} and an earlier {} differ in their decimal marks: use one, and no thousands separators",
                    excerpt(cell),
                    excerpt(&self.first_use)
                ));
            }
        }
        let digits = whole.trim_start_matches(['+', '-']);
        let like_thousands = (1..=3).contains(&digits.len()) && !digits.starts_with('0') && fraction.len() == 3;
        self.certain |= !like_thousands;
        Ok(if mark == ',' && !fraction.is_empty() { format!("{whole}.{fraction}").into() } else { text })
    }

    /// A cell such as `1,234`, if none in the file says whether that is a fraction or thousands.
    pub fn doubt(&self) -> Option<&str> {
        self.mark.filter(|_| !self.certain).map(|_| self.first_use.as_str())
    }
}
