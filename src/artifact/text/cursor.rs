//! The tokens that the text formats share. Space and `//` comments between them are skipped.

use crate::artifact::wire::Parsed;
use crate::diagnostics::{Code, Diagnostic, FileId, Span};
use std::ops::Range;

#[derive(Clone)]
pub struct Cursor<'a> {
    file: FileId,
    /// The file, up to the end of what may be read.
    text: &'a str,
    /// At the start of a token, or at the end.
    position: usize,
    last: Range<usize>,
}

impl<'a> Cursor<'a> {
    pub fn new(file: FileId, text: &'a str, range: Range<usize>) -> Cursor<'a> {
        let mut cursor = Cursor { file, text: &text[..range.end], position: range.start, last: 0..0 };
        cursor.advance(0);
        cursor
    }

    /// A cursor for each line that is neither blank nor a `#` comment.
    pub fn lines(file: FileId, text: &'a str) -> impl Iterator<Item = Cursor<'a>> + Clone {
        let ranges = text.split('\n').scan(0, |start, line| {
            let range = *start..*start + line.len();
            *start = range.end + 1;
            Some(range)
        });
        ranges.map(move |range| Cursor::new(file, text, range)).filter(|line| !line.at_end() && !line.sees("#"))
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    fn advance(&mut self, length: usize) -> &'a str {
        self.last = self.position..self.position + length;
        let mut rest = self.text[self.last.end..].trim_start();
        while rest.starts_with("//") {
            rest = rest.trim_start_matches(|character| character != '\n').trim_start();
        }
        self.position = self.text.len() - rest.len();
        &self.text[self.last.clone()]
    }

    pub fn at_end(&self) -> bool {
        self.rest().is_empty()
    }

    /// The next token, roughly.
    pub fn here(&self) -> Span {
        let length = self.peek_word().len().max(self.rest().chars().next().map_or(0, char::len_utf8));
        Span::new(self.file, self.position..self.position + length)
    }

    /// The token that was read last.
    pub fn last(&self) -> Span {
        Span::new(self.file, self.last.clone())
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        Err(Diagnostic::error(Code::SYNTAX, self.here(), format!("expected {what}")))
    }

    /// An error about the token that was read last.
    pub fn fail<T>(&self, code: Code, message: impl Into<String>) -> Parsed<T> {
        Err(Diagnostic::error(code, self.last(), message))
    }

    pub fn expect_end(&self) -> Parsed<()> {
        if self.at_end() { Ok(()) } else { self.expected("the end of the line") }
    }

    pub fn sees(&self, symbol: &str) -> bool {
        self.rest().starts_with(symbol)
    }

    pub fn eat(&mut self, symbol: &str) -> bool {
        self.sees(symbol) && !self.advance(symbol.len()).is_empty()
    }

    pub fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.eat(symbol) { Ok(()) } else { self.expected(&format!("`{symbol}`")) }
    }

    pub fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        self.advance(self.rest().len() - self.rest().trim_start_matches(belongs).len())
    }

    /// A run of letters, digits, `_` and `.`; empty when there is none.
    pub fn peek_word(&self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.len() - rest.trim_start_matches(is_word_character).len()]
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.peek_word() == word && self.eat(word)
    }

    pub fn word(&mut self, what: &str) -> Parsed<&'a str> {
        if self.peek_word().is_empty() { self.expected(what) } else { Ok(self.take_while(is_word_character)) }
    }

    /// A word that may also hold signs, as numbers do, or a `?`.
    pub fn atom(&mut self, what: &str) -> Parsed<&'a str> {
        match self.take_while(|character| is_word_character(character) || "+-?".contains(character)) {
            "" => self.expected(what),
            atom => Ok(atom),
        }
    }

    pub fn int(&mut self) -> Parsed<i64> {
        let digits = self.rest().strip_prefix('-').unwrap_or(self.rest());
        let after = digits.trim_start_matches(|character: char| character.is_ascii_digit());
        if after.len() == digits.len() {
            return self.expected("an integer");
        }
        let number = self.advance(self.rest().len() - after.len());
        number.parse().or_else(|_| self.fail(Code::INVALID_NUMBER, "the integer does not fit in 64 bits"))
    }

    /// A word, or a string.
    pub fn name(&mut self) -> Parsed<String> {
        if self.sees("\"") { self.string() } else { self.word("a name").map(str::to_string) }
    }

    pub fn string(&mut self) -> Parsed<String> {
        let Some(mut characters) = self.rest().strip_prefix('"').map(str::chars) else {
            return self.expected("a string");
        };
        let error = |code, message| Diagnostic::error(code, self.here(), message);
        let mut string = String::new();
        loop {
            string.push(match characters.next() {
                Some('"') => break,
                Some('\\') => escape(&mut characters)
                    .ok_or_else(|| error(Code::INVALID_ESCAPE, "the string has an unknown escape"))?,
                None | Some('\n') => return Err(error(Code::UNTERMINATED_STRING, "the string has no end")),
                Some(character) => character,
            });
        }
        self.advance(self.rest().len() - characters.as_str().len());
        Ok(string)
    }

    /// Items with commas between them, up to and including `close`.
    pub fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.eat(close) {
            return Ok(Vec::new());
        }
        let items = self.separated(&mut item)?;
        if self.eat(close) { Ok(items) } else { self.expected(&format!("`,` or `{close}`")) }
    }

    /// One item or more, with commas between them.
    pub fn separated<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }
}

fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || character == '.'
}

fn escape(characters: &mut std::str::Chars) -> Option<char> {
    match characters.next()? {
        'n' => Some('\n'),
        't' => Some('\t'),
        'r' => Some('\r'),
        'u' => char::from_u32((0..4).try_fold(0, |code, _| Some(code << 4 | characters.next()?.to_digit(16)?))?),
        character @ ('"' | '\\') => Some(character),
        _ => None,
    }
}
