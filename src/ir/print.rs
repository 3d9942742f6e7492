//! The readable text of the IR. It loses nothing but spans, and also prints modules that do not verify.

use super::{
    Attr, DType, Dim, Function, IRModule, Inst, Padding, Port, Region, Scalar, Signature, Tensor, Type, Value,
};
use rustc_hash::FxHashMap;
use std::fmt::{self, Display, Formatter, Write};

impl Display for IRModule {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.abridged(&|_| None).fmt(f)
    }
}

/// Gives the text to show in place of a constant's elements, if any.
type Abridge<'a> = &'a dyn Fn(&Tensor) -> Option<String>;

/// The items with `separator` between them.
pub fn joined<I: IntoIterator<Item: Display> + Clone>(items: I, separator: &str) -> impl Display {
    fmt::from_fn(move |f| {
        (items.clone().into_iter().enumerate())
            .try_for_each(|(index, item)| write!(f, "{}{item}", if index == 0 { "" } else { separator }))
    })
}

/// A string literal that stays on one line.
pub fn quoted(text: &str) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for character in text.chars() {
            match character {
                '"' | '\\' => write!(f, "\\{character}")?,
                '\n' => f.write_str("\\n")?,
                '\t' => f.write_str("\\t")?,
                _ if character.is_control() => write!(f, "\\u{:04X}", u32::from(character))?,
                _ => f.write_char(character)?,
            }
        }
        f.write_char('"')
    })
}

/// A name, in quotes unless it is a plain word.
fn name(text: &str) -> impl Display {
    let plain = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "_.".contains(character));
    fmt::from_fn(move |f| if plain { f.write_str(text) } else { quoted(text).fmt(f) })
}

impl Scalar {
    /// The positive quiet NaN with no payload, in a float type.
    pub fn nan(dtype: DType) -> Scalar {
        assert!(dtype.is_float(), "`{dtype}` has no NaN");
        let bits = match dtype.size() {
            4 => 0x7fc0_0000,
            8 => 0x7ff8_0000_0000_0000,
            _ if dtype == DType::F16 => 0x7e00,
            _ => 0x7fc0,
        };
        Scalar { dtype, bits }
    }

    /// As `Display`, but any NaN other than [`Scalar::nan`] shows its bits.
    pub fn exact(self) -> impl Display {
        let unusual = self.as_f64().is_nan() && self != Scalar::nan(self.dtype);
        fmt::from_fn(move |f| if unusual { write!(f, "{:#x}", self.bits) } else { write!(f, "{self}") })
    }
}

impl Signature {
    /// How shapes refer to each dimension: by its name, or as `#index` when the name does not single it out.
    pub fn dim_labels(&self) -> Vec<String> {
        let mut counts = FxHashMap::<&str, usize>::default();
        self.dims.iter().for_each(|dim| *counts.entry(dim).or_default() += 1);
        let label = |(index, dim): (usize, &String)| {
            if counts[dim.as_str()] > 1 || dim == "?" { format!("#{index}") } else { name(dim).to_string() }
        };
        self.dims.iter().enumerate().map(label).collect()
    }
}

impl Port {
    /// The shape that a port has unless its text spells one out.
    pub fn shape_of(ty: &Type) -> Vec<Dim> {
        ty.shape.iter().map(|extent| extent.map_or(Dim::Unknown, Dim::Const)).collect()
    }
}

impl Attr {
    /// Its text, with `separator` between the items of lists.
    pub fn display<'a>(&'a self, module: &'a IRModule, separator: &'a str) -> impl Display + 'a {
        fmt::from_fn(move |f| match self {
            Attr::Bool(value) => value.fmt(f),
            Attr::Int(value) => value.fmt(f),
            Attr::Ints(values) => write!(f, "[{}]", joined(values, separator)),
            Attr::Extents(extents) => {
                let extents = extents.iter().map(|extent| extent.map_or("?".into(), |extent| extent.to_string()));
                write!(f, "[{}]", joined(extents, separator))
            }
            Attr::Texts(texts) => write!(f, "[{}]", joined(texts.iter().map(|text| quoted(text)), separator)),
            Attr::DType(dtype) => dtype.fmt(f),
            Attr::Padding(Padding::Same) => f.write_str("same"),
            Attr::Padding(Padding::VALID) => f.write_str("valid"),
            Attr::Padding(Padding::Explicit(pads)) => write!(f, "[{}]", joined(pads.as_flattened(), separator)),
            Attr::Tensor(tensor) if tensor.element_count() == 0 => f.write_str("[]"),
            Attr::Tensor(tensor) => tensor.write_nested(f, |f, element| element.exact().fmt(f)),
            Attr::Func(id) => match module.functions.get(id.index()) {
                Some(callee) => write!(f, "@{}", name(&callee.name)),
                None => write!(f, "@<missing {}>", id.0),
            },
        })
    }
}

impl IRModule {
    /// Its text, with some constants left out.
    pub fn abridged<'a>(&'a self, abridge: Abridge<'a>) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            for (index, function) in self.functions.iter().enumerate() {
                writeln!(f, "{}{} {{", if index == 0 { "" } else { "\n" }, self.header(function))?;
                Printer { module: self, function, abridge }.region(f, &function.body, 1, "return")?;
                f.write_str("}\n")?;
            }
            Ok(())
        })
    }

    /// The first line of a function's text, without its brace.
    pub fn header<'a>(&'a self, function: &'a Function) -> impl Display + 'a {
        Printer { module: self, function, abridge: &|_| None }.header()
    }
}

#[derive(Clone, Copy)]
struct Printer<'a> {
    module: &'a IRModule,
    function: &'a Function,
    abridge: Abridge<'a>,
}

impl<'a> Printer<'a> {
    fn ty(self, value: Value) -> impl Display + 'a {
        fmt::from_fn(move |f| match self.function.types.get(value.index()) {
            Some(ty) => ty.fmt(f),
            None => f.write_str("<no type>"),
        })
    }

    fn header(self) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            let Function { body, result_types, types, signature, .. } = self.function;
            write!(f, "mind.{} @{}", if signature.is_some() { "entry" } else { "func" }, name(&self.function.name))?;
            let none = Signature::default();
            let signature = signature.as_ref().unwrap_or(&none);
            if !signature.dims.is_empty() {
                write!(f, "<{}>", joined(signature.dims.iter().map(|dim| name(dim)), ", "))?;
            }
            let labels = signature.dim_labels();
            let params = body.params.iter().enumerate().map(|(index, &param)| {
                let port = port(signature.params.get(index), types.get(param.index()), &labels);
                format!("{param}: {}{port}", self.ty(param))
            });
            let results = (result_types.iter().enumerate())
                .map(|(index, ty)| format!("{ty}{}", port(signature.results.get(index), Some(ty), &labels)));
            write!(f, "({}) -> ({})", joined(params, ", "), joined(results, ", "))
        })
    }

    fn region(self, f: &mut Formatter, region: &Region, depth: usize, terminator: &str) -> fmt::Result {
        let indent = "  ".repeat(depth);
        for inst in &region.insts {
            f.write_str(&indent)?;
            self.inst(f, inst)?;
            for (index, inner) in inst.regions.iter().enumerate() {
                write!(f, " {}", inst.op.region_words().get(index).unwrap_or(&"region"))?;
                if !inner.params.is_empty() {
                    let params = inner.params.iter().map(|&param| format!("{param}: {}", self.ty(param)));
                    write!(f, " ({})", joined(params, ", "))?;
                }
                f.write_str(" {\n")?;
                self.region(f, inner, depth + 1, "yield")?;
                write!(f, "{indent}}}")?;
            }
            f.write_str("\n")?;
        }
        let space = if region.results.is_empty() { "" } else { " " };
        writeln!(f, "{indent}mind.{terminator}{space}{}", joined(&region.results, ", "))
    }

    fn inst(self, f: &mut Formatter, inst: &Inst) -> fmt::Result {
        if !inst.results.is_empty() {
            write!(f, "{} = ", joined(&inst.results, ", "))?;
        }
        write!(f, "mind.{}", inst.op.name())?;
        if !inst.args.is_empty() {
            write!(f, "({})", joined(&inst.args, ", "))?;
        }
        let attrs = inst.op.attrs();
        let types = joined(inst.results.iter().map(|&result| self.ty(result)), ", ");
        if let [(_, value @ Attr::Tensor(tensor))] = &attrs[..] {
            write!(f, " : {types} = ")?;
            if inst.results.iter().any(|result| self.function.types.get(result.index()) != Some(&tensor.ty())) {
                write!(f, "{} ", tensor.ty())?;
            }
            return match (self.abridge)(tensor) {
                Some(text) => f.write_str(&text),
                None => value.display(self.module, ", ").fmt(f),
            };
        }
        if !attrs.is_empty() {
            let attrs = attrs.iter().map(|(name, value)| format!("{name} = {}", value.display(self.module, ", ")));
            write!(f, " {{{}}}", joined(attrs, ", "))?;
        }
        if inst.results.is_empty() { Ok(()) } else { write!(f, " : {types}") }
    }
}

/// ` as path[shape]`, without the shape where the type tells it.
fn port(port: Option<&Port>, ty: Option<&Type>, labels: &[String]) -> String {
    let Some(Port { path, shape, .. }) = port else { return String::new() };
    if ty.is_some_and(|ty| *shape == Port::shape_of(ty)) {
        return format!(" as {}", name(path));
    }
    format!(" as {}[{}]", name(path), joined(shape.iter().map(|dim| dim.display(labels)), ", "))
}
