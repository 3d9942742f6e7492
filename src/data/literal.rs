//! Values typed on the command line: `3`, `0.5`, `true`, `[[1, 2], [3, 4]]`.

use super::{Problem, excerpt, number};
use crate::ir::{DType, MAX_RANK, Tensor};

pub fn is_literal(text: &str) -> bool {
    text.trim().starts_with('[') || number::is_number(text.trim())
}

pub fn parse(text: &str, dtype: DType) -> Result<Tensor, Problem> {
    let mut parser = Parser { rest: text, dtype, data: Vec::new() };
    let shape = parser.value(0)?;
    if !parser.rest.trim().is_empty() {
        return Err(format!("{} follows the value", excerpt(parser.rest.trim())));
    }
    Ok(Tensor::from_bytes(dtype, shape, parser.data.into()).expect("every row has the first row's shape"))
}

struct Parser<'a> {
    rest: &'a str,
    dtype: DType,
    data: Vec<u8>,
}

impl Parser<'_> {
    fn eat(&mut self, symbol: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(symbol).inspect(|rest| self.rest = rest).is_some()
    }

    /// Reads a number or a list, and gives its shape.
    fn value(&mut self, depth: usize) -> Result<Vec<i64>, Problem> {
        if !self.eat('[') {
            let (word, rest) = self.rest.split_at(self.rest.find([',', ']']).unwrap_or(self.rest.len()));
            if word.is_empty() {
                return Err(if rest.is_empty() { "a `]` is missing" } else { "a number is missing" }.into());
            }
            number::push(&mut self.data, number::parse(word.trim(), self.dtype)?);
            self.rest = rest;
            return Ok(Vec::new());
        }
        if depth == MAX_RANK {
            return Err(format!("brackets are nested more than {MAX_RANK} deep"));
        }
        let (mut count, mut first) = (0, None);
        while !self.eat(']') {
            let shape = self.value(depth + 1)?;
            let first = first.get_or_insert_with(|| shape.clone());
            if shape != *first {
                return Err(format!("it is ragged: item {count} has shape {shape:?}, and item 0 has {first:?}"));
            }
            count += 1;
            if !self.eat(',') && !self.rest.starts_with(']') {
                return Err("a `,` or `]` is missing".into());
            }
        }
        Ok([vec![count], first.unwrap_or_default()].concat())
    }
}
