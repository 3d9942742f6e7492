//! What the text of one cell means.

use crate::data::{Decimal, Problem, excerpt, number};
use std::borrow::Cow;

/// What people and spreadsheets write for a missing value.
const HOLES: &[&str] =
    &["", "na", "n/a", "<na>", "nat", "null", "none", "?", "-", "#n/a", "#nv", "#nb", "#getting_data"];

/// Thousands separators that are never a decimal mark or a delimiter.
const GROUP_MARKS: [char; 4] = ['\u{a0}', '\u{202f}', '\'', '\u{2019}'];

pub fn is_hole(cell: &str) -> bool {
    let is_error = match cell.strip_prefix('#') {
        // Spreadsheets translate their errors, but keep the shape: `#SPILL!`, `#NOMBRE?`, `#N/D`, `####`.
        Some(word) => {
            word.len() > 1 && word.bytes().all(|byte| byte == b'#')
                || word.len() > 1 && word.ends_with(['!', '?']) && !word.contains(' ')
                || is_shouted(cell) && word.contains('/')
        }
        None => cell.strip_prefix("Err:").is_some_and(|code| code.parse::<u16>().is_ok()),
    };
    is_error || HOLES.iter().any(|hole| cell.eq_ignore_ascii_case(hole))
}

/// `#` and one word in capitals, as the errors of spreadsheets are.
pub fn is_shouted(cell: &str) -> bool {
    let word = cell.strip_prefix('#').unwrap_or_default();
    word.starts_with(char::is_uppercase) && !word.contains(|c: char| c.is_lowercase() || c.is_whitespace())
}

/// What spreadsheets, R's `addmargins` and pandas's `margins=True` call a last row of sums.
pub fn is_total(label: &str) -> bool {
    ["total", "totals", "grand total", "sum", "all"]
        .iter()
        .any(|word| label.trim_end_matches(':').eq_ignore_ascii_case(word))
}

/// pandas fills in the empty name of a column when it reads one, and saves that.
pub fn is_unnamed(name: &str) -> bool {
    name.is_empty() || name.starts_with("Unnamed: ")
}

/// What follows the comma, if the whole line could be one number with a decimal comma or with no fraction.
pub fn fraction_of(line: &str) -> Option<&str> {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let line = line.trim();
    let Some((whole, fraction)) = line.split_once(',') else {
        return (number::is_number(line) && !line.contains('.') || is_hole(line)).then_some("");
    };
    let is_fraction = is_digits(fraction.split(['e', 'E']).next()?) && number::is_number(fraction);
    (is_digits(whole.trim_start_matches(['+', '-'])) && is_fraction).then_some(fraction)
}

/// Whether these would be odd as a column of whole numbers: `05`, `5488135`, `5e-07`, or only halves and quarters.
pub fn look_like_fractions(fractions: &[&str]) -> bool {
    const MANY_DIGITS: usize = 7;
    let is_odd =
        |text: &&str| text.len() > 1 && text.starts_with('0') || text.len() >= MANY_DIGITS || text.contains('-');
    let is_half = |text: &&str| ["5", "25", "75", "50", "125", "375", "625", "875"].contains(text);
    let are_halves = fractions.iter().any(is_half) && fractions.iter().all(|text| is_half(text) || *text == "0");
    fractions.iter().any(is_odd) || fractions.len() > 1 && are_halves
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
pub struct DecimalMark {
    mark: Option<char>,
    /// Whether some cell could not have been thousands.
    certain: bool,
    first_use: String,
}

impl DecimalMark {
    pub fn new(given: Option<Decimal>) -> DecimalMark {
        let mark = given.map(|given| if given == Decimal::Comma { ',' } else { '.' });
        DecimalMark { mark, certain: given.is_some(), first_use: String::new() }
    }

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
            Some(known) if self.first_use.is_empty() => {
                return Err(format!("{} has `{mark}`, and `--decimal` says that the mark is `{known}`", excerpt(cell)));
            }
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
