//! The Python dictionary at the start of a `.npy` file. `runtime/executable/npy.mind` reads exactly the same spellings.

use crate::data::array::{Array, Element};
use crate::data::{Problem, excerpt};
use bytes::Bytes;

/// NumPy's spellings of each type: those that may follow a byte order, and the name, which may not.
const TYPES: [(&[&str], &str, Element); 12] = [
    (&["b1", "?"], "bool", Element::Bool),
    (&["i1", "b"], "int8", Element::Signed(1)),
    (&["i2", "h"], "int16", Element::Signed(2)),
    (&["i4", "i"], "int32", Element::Signed(4)),
    (&["i8", "l", "q"], "int64", Element::Signed(8)),
    (&["u1", "B"], "uint8", Element::Unsigned(1)),
    (&["u2", "H"], "uint16", Element::Unsigned(2)),
    (&["u4", "I"], "uint32", Element::Unsigned(4)),
    (&["u8", "L", "Q"], "uint64", Element::Unsigned(8)),
    (&["f2", "e"], "float16", Element::F16),
    (&["f4", "f"], "float32", Element::F32),
    (&["f8", "d"], "float64", Element::F64),
];

/// The array that `header` describes. It has three keys, in any order.
pub fn describe(header: &str, data: Bytes) -> Result<Array, Problem> {
    let mut text = Text(header.trim_ascii_start());
    let (mut descr, mut column_major, mut shape) = (None, None, None);
    text.expect("{")?;
    for entry in 0..3 {
        let key = text.string()?;
        text.expect(":")?;
        match key {
            "descr" if text.accept("[") => return Err("its elements are records, not plain numbers".into()),
            "descr" => descr = Some(text.string()?),
            "fortran_order" if text.accept("True") => column_major = Some(true),
            "fortran_order" => column_major = Some(text.expect("False").map(|()| false)?),
            "shape" => shape = Some(text.shape()?),
            _ => return Err(format!("the .npy header is damaged: it has the key {}", excerpt(key))),
        }
        if !text.accept(",") && entry < 2 {
            return Err(text.damaged());
        }
    }
    text.expect("}")?;
    let (Some(descr), Some(column_major), Some(shape), "") = (descr, column_major, shape, text.0) else {
        return Err(text.damaged());
    };
    Ok(Array { element: element(descr)?, shape, big_endian: descr.starts_with('>'), column_major, data })
}

fn element(descr: &str) -> Result<Element, Problem> {
    let code = descr.strip_prefix(['<', '>', '=', '|']).unwrap_or(descr);
    let known = TYPES.iter().find(|(codes, name, _)| codes.contains(&code) || descr == *name);
    known.map(|&(.., element)| element).ok_or_else(|| match code {
        "f12" | "f16" | "g" => "`long double` differs between machines: save it as float64".into(),
        "O" => "its elements are Python objects, not plain numbers".into(),
        _ => format!("its elements are {}, not plain numbers", excerpt(descr)),
    })
}

/// What is left of the header. It never starts with a blank.
struct Text<'a>(&'a str);

impl<'a> Text<'a> {
    fn damaged(&self) -> Problem {
        match self.0.trim_ascii_end() {
            "" => "the .npy header is damaged".into(),
            rest => format!("the .npy header is damaged at {}", excerpt(rest)),
        }
    }

    fn accept(&mut self, token: &str) -> bool {
        self.0.strip_prefix(token).map(|rest| self.0 = rest.trim_ascii_start()).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), Problem> {
        if self.accept(token) { Ok(()) } else { Err(self.damaged()) }
    }

    /// Python 2 wrote `u` before some.
    fn string(&mut self) -> Result<&'a str, Problem> {
        let quoted = self.0.strip_prefix('u').unwrap_or(self.0);
        let split = ['\'', '"'].into_iter().find_map(|quote| quoted.strip_prefix(quote)?.split_once(quote));
        let (string, rest) = split.ok_or_else(|| self.damaged())?;
        self.0 = rest.trim_ascii_start();
        Ok(string)
    }

    fn shape(&mut self) -> Result<Vec<u64>, Problem> {
        let mut shape = Vec::new();
        self.expect("(")?;
        while !self.accept(")") {
            let (digits, rest) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
            if digits.is_empty() || digits.starts_with('0') && digits.len() > 1 {
                return Err(self.damaged());
            }
            shape.push(digits.parse().map_err(|_| format!("the extent {} is impossible", excerpt(digits)))?);
            // Python 2 wrote `3L`.
            self.0 = rest.strip_prefix('L').unwrap_or(rest).trim_ascii_start();
            // `(3)` is no tuple.
            if !(self.accept(",") || shape.len() > 1 && self.0.starts_with(')')) {
                return Err(self.damaged());
            }
        }
        Ok(shape)
    }
}
