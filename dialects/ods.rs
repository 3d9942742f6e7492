//! Writes the dialect's ODS from the IR's table of ops. It is a part of `build.rs`.

use std::fmt::Write;

struct Row {
    section: &'static str,
    variant: &'static str,
    name: &'static str,
    doc: &'static [&'static str],
    /// Names and classes, as are the next two.
    operands: Vec<(&'static str, &'static str)>,
    rest: Vec<(&'static str, &'static str)>,
    attributes: Vec<(&'static str, &'static str)>,
    result: &'static str,
    checks: &'static str,
    traits: &'static [&'static str],
}

macro_rules! families {
    ($($family:ident { $($(#[doc = $doc:literal])* $variant:ident = $name:literal: $class:ident [$($trait:ident),*],)* })*) => {
        vec![$($(Row {
            variant: stringify!($variant),
            name: $name,
            doc: &[$($doc),*],
            traits: &[$(stringify!($trait)),*],
            ..member(stringify!($family), stringify!($class))
        },)*)*]
    };
}

macro_rules! ops {
    ($($section:ident {$(
        $(#[doc = $doc:literal])*
        $variant:ident = $name:literal ($($operand:ident: $class:ident),* $(,)? $(..$rest:ident: $rest_class:ident)?)
        $({ $($field:ident: $ty:ty),* })? -> $result:ident, $checks:ident [$($trait:ident),*]
        |$checker:ident| $rule:expr;
    )*})*) => {
        vec![$($(Row {
            section: stringify!($section),
            variant: stringify!($variant),
            name: $name,
            doc: &[$($doc),*],
            operands: vec![$((stringify!($operand), stringify!($class))),*],
            rest: vec![$((stringify!($rest), stringify!($rest_class)))?],
            attributes: vec![$($((stringify!($field), stringify!($ty))),*)?],
            result: stringify!($result),
            checks: stringify!($checks),
            traits: &[$(stringify!($trait)),*],
        },)*)*]
    };
}

/// What the members of a family share.
fn member(family: &'static str, class: &'static str) -> Row {
    let (single, pair) = (vec![("x", class)], vec![("a", class), ("b", class)]);
    let (operands, attributes, result, checks) = match family {
        "Unary" => (single, vec![], class, "Nothing"),
        "Binary" => (pair, vec![], class, "Shapes"),
        "Compare" => (pair, vec![], "Bools", "Shapes"),
        "Reduction" => (single, vec![("axes", "Vec<usize>"), ("keepdims", "bool")], class, "Nothing"),
        _ => panic!("the family `{family}` has no ODS"),
    };
    Row {
        section: family,
        variant: "",
        name: "",
        doc: &[],
        operands,
        rest: vec![],
        attributes,
        result,
        checks,
        traits: &[],
    }
}

/// The text of `Ops.td`.
pub fn definitions() -> String {
    let rows: [Vec<Row>; 2] = [include!("../src/ir/op/families.rs"), include!("../src/ir/op/table.rs")];
    let mut text = String::from("// Written by dialects/ods.rs from src/ir/op.\n\ninclude \"Mind/Control.td\"\n");
    for row in rows.iter().flatten().filter(|row| row.section != "control_ops") {
        row.define(&mut text).expect("a string has room");
    }
    text
}

impl Row {
    fn define(&self, text: &mut String) -> std::fmt::Result {
        let attributes = Vec::from_iter(self.attributes.iter().flat_map(|&(name, ty)| attribute(name, ty)));
        let has_extents = self.attributes.iter().any(|(_, ty)| ty.contains("Extent"));
        let rest = self.rest.first().copied().or(has_extents.then_some(("extents", "Index")));
        let arguments = (self.operands.iter().map(|(name, class)| format!("Mind_{class}:${name}")))
            .chain(rest.map(|(name, class)| format!("Variadic<Mind_{class}>:${name}")))
            .chain(attributes.iter().map(|(declaration, _)| declaration.clone()));
        let results = match self.result {
            "Nothing" => String::new(),
            "Several" => "Variadic<Mind_Any>:$gives".to_owned(),
            class => format!("Mind_{class}:$result"),
        };
        let base = if self.name == "const" { "Mind_ConstantOp" } else { "Mind_RuledOp" };
        let syntax = Vec::from_iter(attributes.iter().map(|(_, syntax)| &**syntax)).join(" ");
        writeln!(text, "\ndef Mind_{}Op : {base}<{:?}, {syntax:?}, [{}]> {{", self.variant, self.name, self.traits())?;
        writeln!(text, "  let description = [{{{} }}];", self.doc.concat())?;
        writeln!(text, "  let arguments = (ins {});", Vec::from_iter(arguments).join(", "))?;
        writeln!(text, "  let results = (outs {results});\n}}")
    }

    /// A failing check is no effect: dead code is dropped with its checks. But an op that has one must not be moved to
    /// where it would not have run, so it is not speculatable.
    fn traits(&self) -> String {
        let effects = match self.checks {
            _ if self.result == "Nothing" => Some("MemoryEffects<[MemWrite]>"),
            _ if self.traits.contains(&"NeverMerged") => None,
            "Nothing" | "Harmless" => Some("Pure"),
            _ => Some("NoMemoryEffect"),
        };
        let commutative = self.traits.contains(&"Commutative").then_some("Commutative");
        Vec::from_iter(effects.into_iter().chain(commutative)).join(", ")
    }
}

/// The declarations and the syntax of a field with this Rust type.
fn attribute(name: &str, ty: &str) -> Vec<(String, String)> {
    let (plain, custom) = (format!("`{name}` `=` ${name}"), |how| format!("`{name}` `=` custom<{how}>(${name})"));
    let (constraint, syntax) = match &*ty.replace(' ', "") {
        "bool" => ("UnitAttr", format!("(`{name}` ${name}^)?")),
        "usize" | "BlockFormat" => ("Mind_Count", plain),
        "Code" => ("I64Attr", plain),
        "Vec<usize>" => ("Mind_Axes", plain),
        "[i64;2]" => ("Mind_Pair", plain),
        "Vec<Extent>" => ("DenseI64ArrayAttr", custom("Extents")),
        "Padding" => ("DenseI64ArrayAttr", custom("Padding")),
        "Vec<String>" => ("StrArrayAttr", plain),
        "DType" => ("TypeAttr", plain),
        "Tensor" => ("ElementsAttr", format!("${name}")),
        "Pool" => {
            let parts = [("window", "[i64;2]"), ("strides", "[i64;2]"), ("padding", "Padding")];
            return parts.into_iter().flat_map(|(name, ty)| attribute(name, ty)).collect();
        }
        "Window" => {
            let list = "Vec<usize>";
            let parts = [("strides", list), ("dilations", list), ("same", "bool"), ("pads", list), ("groups", "usize")];
            return parts.into_iter().flat_map(|(name, ty)| attribute(name, ty)).collect();
        }
        _ => panic!("an attribute of type `{ty}` has no ODS"),
    };
    vec![(format!("{constraint}:${name}"), syntax)]
}
