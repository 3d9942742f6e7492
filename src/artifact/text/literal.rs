//! Values in the text formats: attributes, constants, and the shapes of ports.

use super::Cursor;
use crate::artifact::wire::Parsed;
use crate::diagnostics::Code;
use crate::ir::{Attr, AttrKind, DType, Dim, DimOp, Extent, FuncId, MAX_NESTING, Padding, Scalar, Tensor, Type};
use rustc_hash::FxHashMap;

/// An attribute as it is written, before the op says what kind it must be.
#[derive(Clone, Debug)]
pub enum Literal {
    Atom(String),
    Atoms(Vec<String>),
    Texts(Vec<String>),
    Func(FuncId),
}

impl Literal {
    pub fn parse(input: &mut Cursor) -> Parsed<Literal> {
        let atom = |input: &mut Cursor| input.atom("a value").map(str::to_string);
        if !input.eat("[") {
            atom(input).map(Literal::Atom)
        } else if input.sees("\"") {
            input.list("]", Cursor::string).map(Literal::Texts)
        } else {
            input.list("]", atom).map(Literal::Atoms)
        }
    }

    pub fn atom(value: impl ToString) -> Literal {
        Literal::Atom(value.to_string())
    }

    pub fn ints(values: impl IntoIterator<Item = i64>) -> Literal {
        Literal::Atoms(values.into_iter().map(|value| value.to_string()).collect())
    }

    pub fn to_attr(&self, kind: AttrKind) -> Option<Attr> {
        let ints = |atoms: &[String]| atoms.iter().map(|atom| atom.parse().ok()).collect::<Option<Vec<i64>>>();
        Some(match (kind, self) {
            (AttrKind::Bool, Literal::Atom(atom)) => Attr::Bool(scalar(DType::Bool, atom)?.bits != 0),
            (AttrKind::Int, Literal::Atom(atom)) => Attr::Int(atom.parse().ok()?),
            (AttrKind::Ints, Literal::Atoms(atoms)) => Attr::Ints(ints(atoms)?),
            (AttrKind::Extents, Literal::Atoms(atoms)) => {
                Attr::Extents(atoms.iter().map(|atom| extent(atom)).collect::<Option<_>>()?)
            }
            (AttrKind::Texts, Literal::Texts(texts)) => Attr::Texts(texts.clone()),
            (AttrKind::DType, Literal::Atom(atom)) => Attr::DType(DType::from_name(atom)?),
            (AttrKind::Padding, Literal::Atom(atom)) if atom == "same" => Attr::Padding(Padding::Same),
            (AttrKind::Padding, Literal::Atom(atom)) if atom == "valid" => Attr::Padding(Padding::VALID),
            (AttrKind::Padding, Literal::Atoms(atoms)) => {
                let [top, bottom, left, right] = ints(atoms)?.try_into().ok()?;
                Attr::Padding(Padding::Explicit([[top, bottom], [left, right]]))
            }
            (AttrKind::Func, Literal::Func(callee)) => Attr::Func(*callee),
            _ => return None,
        })
    }
}

/// A number that is not negative, or `?`.
pub fn extent(text: &str) -> Option<Extent> {
    if text == "?" { Some(None) } else { text.parse().ok().filter(|&extent| extent >= 0).map(Some) }
}

/// The inverse of [`Scalar::exact`].
fn scalar(dtype: DType, text: &str) -> Option<Scalar> {
    if let Some(bits) = text.strip_prefix("0x").filter(|_| dtype.is_float()) {
        let bits = u64::from_str_radix(bits, 16).ok()?;
        return Some(Scalar::from_bits(dtype, bits)).filter(|scalar| scalar.bits == bits);
    }
    let scalar: Scalar = match dtype {
        _ if dtype.is_float() && text.eq_ignore_ascii_case("nan") => Scalar::nan(dtype),
        _ if dtype.is_float() => Scalar::parse_float(dtype, text)?,
        DType::Bool if text == "0" || text == "1" => (text == "1").into(),
        DType::Bool => text.parse::<bool>().ok()?.into(),
        _ => Scalar::fitting(dtype, text.parse().ok()?)?,
    };
    let overflowed = scalar.as_f64().is_infinite() && !text.contains("inf");
    (!overflowed).then_some(scalar)
}

impl Cursor<'_> {
    pub fn scalar(&mut self, dtype: DType) -> Parsed<Scalar> {
        let text = self.atom("a number")?;
        scalar(dtype, text).map_or_else(|| self.fail(Code::INVALID_NUMBER, format!("`{text}` is no `{dtype}`")), Ok)
    }

    /// The elements of a `ty`: in nested brackets, or with `flat` in one pair of them.
    pub fn tensor(&mut self, ty: &Type, flat: bool) -> Parsed<Tensor> {
        let Some((shape, count)) = ty.static_shape().zip(ty.element_count()) else {
            return self.fail(Code::LITERAL_SHAPE, format!("a constant cannot be a {ty}"));
        };
        let mut data = Vec::new();
        let levels = if flat || count == 0 { &[count] } else { &shape[..] };
        self.elements(ty.dtype, levels, &mut data)?;
        let tensor = Tensor::from_bytes(ty.dtype, shape, data.into());
        tensor.map_or_else(|| self.fail(Code::LITERAL_SHAPE, format!("a constant cannot be a {ty}")), Ok)
    }

    fn elements(&mut self, dtype: DType, levels: &[i64], data: &mut Vec<u8>) -> Parsed<()> {
        let Some((&extent, inner)) = levels.split_first() else {
            data.extend_from_slice(&self.scalar(dtype)?.bits.to_le_bytes()[..dtype.size()]);
            return Ok(());
        };
        self.expect("[")?;
        match self.list("]", |input| input.elements(dtype, inner, data))?.len() {
            found if found as i64 == extent => Ok(()),
            found => self.fail(Code::LITERAL_SHAPE, format!("the type asks for {extent} items here, not {found}")),
        }
    }
}

/// Reads the shapes of an entry's ports.
pub struct Shapes {
    /// The position of each dimension whose name singles it out.
    names: FxHashMap<String, Option<usize>>,
}

/// A dimension, and how deep its expression is.
type Measured = (Dim, usize);

impl Shapes {
    pub fn new(dims: &[String]) -> Shapes {
        let mut names = FxHashMap::default();
        for (index, name) in dims.iter().enumerate() {
            names.entry(name.clone()).and_modify(|known| *known = None).or_insert(Some(index));
        }
        Shapes { names }
    }

    /// `[n, 2 * (m + 1)]`, if a bracket follows.
    pub fn parse(&self, input: &mut Cursor) -> Parsed<Option<Vec<Dim>>> {
        input.eat("[").then(|| input.list("]", |input| Ok(self.sum(input, 0)?.0))).transpose()
    }

    fn sum(&self, input: &mut Cursor, nesting: usize) -> Parsed<Measured> {
        chain(input, [("+", DimOp::Add), ("-", DimOp::Sub)], |input| {
            chain(input, [("*", DimOp::Mul), ("/", DimOp::Div)], |input| self.factor(input, nesting))
        })
    }

    fn factor(&self, input: &mut Cursor, nesting: usize) -> Parsed<Measured> {
        within_limit(input, nesting)?;
        let is_max = input.eat("max(");
        if is_max || input.eat("(") {
            let mut inner = self.sum(input, nesting + 1)?;
            if is_max {
                input.expect(",")?;
                let other = self.sum(input, nesting + 1)?;
                inner = combine(input, DimOp::Max, inner, other)?;
            }
            return input.expect(")").map(|()| inner);
        }
        let leaf = if input.eat("?") {
            Dim::Unknown
        } else if input.eat("#") {
            Dim::Name(usize::try_from(input.int()?).unwrap_or(usize::MAX))
        } else if input.rest().starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            Dim::Const(input.int()?)
        } else {
            let name = input.name()?;
            let Some(&Some(index)) = self.names.get(&name) else {
                return input.fail(Code::UNDEFINED_NAME, format!("`{name}` does not name one dimension of the entry"));
            };
            Dim::Name(index)
        };
        Ok((leaf, 0))
    }
}

fn chain(
    input: &mut Cursor,
    operators: [(&str, DimOp); 2],
    operand: impl Fn(&mut Cursor) -> Parsed<Measured>,
) -> Parsed<Measured> {
    let mut left = operand(input)?;
    while let Some(&(_, op)) = operators.iter().find(|(symbol, _)| input.eat(symbol)) {
        let right = operand(input)?;
        left = combine(input, op, left, right)?;
    }
    Ok(left)
}

fn combine(input: &Cursor, op: DimOp, a: Measured, b: Measured) -> Parsed<Measured> {
    let depth = a.1.max(b.1) + 1;
    within_limit(input, depth).map(|()| (Dim::binary(op, a.0, b.0), depth))
}

fn within_limit(input: &Cursor, depth: usize) -> Parsed<()> {
    if depth > MAX_NESTING {
        return input.fail(Code::LIMIT, format!("a dimension may nest at most {MAX_NESTING} deep"));
    }
    Ok(())
}
