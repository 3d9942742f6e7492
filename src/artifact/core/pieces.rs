//! The pieces of an instruction: names, lists, types, constants and attributes.

use crate::artifact::text::{Cursor, Name};
use crate::artifact::wire::Parsed;
use crate::diagnostics::Code;
use crate::ir::{DType, Extent, MAX_RANK, Scalar, Tensor, Type};

/// `%x`, `%3` or `3`.
pub fn value_name<'a>(input: &mut Cursor<'a>) -> Parsed<Name<'a>> {
    let start = input.here();
    let has_sigil = input.eat("%");
    let text = match input.rest().starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
        true => input.take_while(|character| character == '-' || character.is_ascii_digit()),
        false if has_sigil => input.take_while(unicode_ident::is_xid_continue),
        false => "",
    };
    if text.is_empty() {
        input.expected("a value, such as `%0`")
    } else {
        Ok(Name { text, span: start.to(input.last()) })
    }
}

/// Items between brackets. A comma may end them.
pub fn list<'a, T>(
    input: &mut Cursor<'a>,
    [open, close]: [&str; 2],
    mut item: impl FnMut(&mut Cursor<'a>) -> Parsed<T>,
) -> Parsed<Vec<T>> {
    input.expect(open)?;
    let mut items = Vec::new();
    while !input.eat(close) {
        items.push(item(input)?);
        if !input.eat(",") && !input.sees(close) {
            return input.expected(&format!("`,` or `{close}`"));
        }
    }
    Ok(items)
}

pub const BRACKETS: [&str; 2] = ["[", "]"];

pub fn pair(input: &mut Cursor) -> Parsed<[i64; 2]> {
    list(input, BRACKETS, Cursor::int)?.try_into().or_else(|_| input.fail(Code::SYNTAX, "expected two integers"))
}

/// With `infers`, `-1` is a `?` too.
pub fn shape(input: &mut Cursor, infers: bool) -> Parsed<Vec<Extent>> {
    let shape = list(input, BRACKETS, |input| match (!input.eat("?")).then(|| input.int()).transpose()? {
        Some(-1) if infers => Ok(None),
        Some(..0) => input.fail(Code::DIMENSION_BELOW_ONE, "an extent cannot be negative"),
        extent => Ok(extent),
    })?;
    if shape.len() > MAX_RANK {
        return input.fail(Code::LIMIT, format!("a tensor may have at most {MAX_RANK} axes"));
    }
    Ok(shape)
}

pub fn tensor_type(input: &mut Cursor) -> Parsed<Type> {
    input.expect("Tensor")?;
    input.expect("<")?;
    let name = input.word("an element type")?;
    let Some(dtype) = DType::from_name(name) else {
        return input.fail(Code::UNDEFINED_NAME, format!("there is no element type `{name}`"));
    };
    input.expect(",")?;
    let shape = shape(input, false)?;
    input.expect(">").map(|()| Type::new(dtype, shape))
}

/// Reads nested lists, with `element` for each number, and gives their shape.
pub fn nested(
    input: &mut Cursor,
    depth: usize,
    element: &mut dyn FnMut(&mut Cursor) -> Parsed<()>,
) -> Parsed<Vec<i64>> {
    if !input.sees("[") {
        return element(input).map(|()| Vec::new());
    }
    if depth == MAX_RANK {
        return input.fail(Code::LIMIT, format!("a tensor may have at most {MAX_RANK} axes"));
    }
    let mut inner = None;
    let rows = list(input, BRACKETS, |input| match nested(input, depth + 1, element)? {
        own if *inner.get_or_insert_with(|| own.clone()) == own => Ok(()),
        _ => input.fail(Code::LITERAL_SHAPE, "the rows of this constant differ in shape"),
    })?;
    Ok([vec![rows.len() as i64], inner.unwrap_or_default()].concat())
}

/// Its elements may be nested as the shape is, or be one list.
pub fn constant(mut input: Cursor, ty: &Type) -> Parsed<Tensor> {
    let mut elements = Vec::<Scalar>::new();
    let written = nested(&mut input, 0, &mut |input| input.scalar(ty.dtype).map(|element| elements.push(element)))?;
    let is_flat = written.len() == 1 && ty.element_count() == Some(elements.len() as i64);
    let fits =
        written.len() == ty.rank() && written.iter().zip(&ty.shape).all(|(own, ty)| ty.is_none_or(|ty| ty == *own));
    match ty.static_shape().filter(|_| is_flat).or(fits.then_some(written)) {
        Some(shape) => Ok(Tensor::from_elements(ty.dtype, shape, elements)),
        None => input.fail(Code::LITERAL_SHAPE, format!("these elements do not make a {ty}")),
    }
}

/// Gives the `name`, if there is one. No other attribute changes a result.
pub fn attributes(input: &mut Cursor) -> Parsed<Option<String>> {
    let atom = &mut |input: &mut Cursor| input.atom("a value").map(drop);
    let names = list(input, ["{", "}"], |input| {
        let key = input.take_while(unicode_ident::is_xid_continue);
        if key.is_empty() {
            return input.expected("the name of an attribute");
        }
        input.expect(":")?;
        match key == "name" || input.sees("\"") {
            true => input.string().map(|text| (key == "name").then_some(text)),
            false => nested(input, 0, atom).map(|_| None),
        }
    })?;
    Ok(names.into_iter().flatten().next())
}
