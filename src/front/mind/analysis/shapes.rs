//! The types that the checker has seen, as text that outlives it.

use crate::diagnostics::{FileId, Span};
use crate::front::mind::expressions::lowerer::Lowerer;
use crate::front::mind::observer::Observer;
use crate::front::mind::source::def::{Def, FileIndex};
use crate::front::mind::source::scan::summarize;
use crate::front::mind::values::dtypes::TypeVar;
use crate::front::mind::values::enums::Enum;
use crate::front::mind::values::value::{Group, Kind, Val};
use crate::syntax::ast::{self, ItemKind, TypeKind};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;
use std::sync::atomic::AtomicBool;

/// The parts of a tuple that are told, and how long their text may be.
const MAX_PARTS: usize = 16;
const MAX_TEXT_BYTES: usize = 400;

#[derive(Default)]
pub struct Shape {
    pub text: String,
    /// The element type and the extents of a tensor.
    pub tensor: Option<(String, Vec<String>)>,
    pub fields: Vec<Field>,
    pub is_struct: bool,
    pub is_unknown: bool,
    /// Whether no other use could have given it another type.
    is_certain: bool,
    /// Whether it is an enum whose variants leave a type argument open, as `None` does.
    is_open: bool,
}

pub struct Field {
    pub name: String,
    pub shape: Rc<Shape>,
    pub declared: Option<(FileIndex, Span)>,
}

/// The different ones of each place, in the order in which they were met.
pub type Shapes = FxHashMap<Span, Vec<Rc<Shape>>>;

pub fn tensor_text(dtype: &str, extents: &[String]) -> String {
    if extents.is_empty() { dtype.into() } else { format!("Tensor<{dtype}, [{}]>", extents.join(", ")) }
}

/// A function is checked for each of its calls, with the caller's sizes. Its reader thinks in the names of its
/// signature, so it is checked once more with those, which count wherever they say all.
pub fn gather<'a>(mut checked: Lowerer<'a>, file: FileId, cancelled: &'a AtomicBool) -> Shapes {
    let mut shapes = Describer::new(&mut checked, None).all();
    let mut lowerer = Lowerer::for_program(checked.sources, checked.program);
    lowerer.fuel = checked.fuel;
    let items = checked.program.files[0].items.iter();
    let functions = items.filter_map(|item| if let ItemKind::Function(ast) = &item.kind { Some(ast) } else { None });
    let called = FxHashSet::from_iter(functions.clone().flat_map(|ast| summarize(ast).mentioned));
    for ast in
        functions.filter(|ast| !ast.params.is_empty() && (called.contains(&*ast.name.name) || !ast.generics.is_empty()))
    {
        let def = Def { ast, file: FileIndex::ROOT };
        let mut observer = Observer::new(file, cancelled);
        observer.within = ast.name.span.to(ast.body.span);
        lowerer.observer = Some(observer);
        lowerer.diagnostics.clear();
        lowerer.functions.entry(def).and_modify(|(_, is_checked)| *is_checked = false);
        _ = lowerer.check(ast.name.span, |this| this.check_function(def, &Val::top_level(def)));
        for (span, own) in Describer::new(&mut lowerer, Some(ast)).all() {
            let called = shapes.entry(span).or_default();
            if called.is_empty() || (!own.is_empty() && own.iter().all(|shape| shape.is_certain)) {
                *called = own;
            }
        }
    }
    shapes
}

struct Describer<'l, 'a> {
    lowerer: &'l mut Lowerer<'a>,
    seen: FxHashMap<Span, Vec<Val<'a>>>,
    /// The type parameters of the function, by what they stand for.
    generics: FxHashMap<TypeVar, &'a str>,
    groups: FxHashMap<*const Group<'a>, Rc<Shape>>,
}

impl<'l, 'a> Describer<'l, 'a> {
    fn new(lowerer: &'l mut Lowerer<'a>, function: Option<&'a ast::Function>) -> Self {
        let seen = lowerer.observer.take().map(|observer| observer.seen).unwrap_or_default();
        let mut generics = FxHashMap::default();
        for param in function.iter().flat_map(|function| &function.params) {
            if let Some(ast::Type { kind: TypeKind::Tensor { dtype, .. }, .. }) = &param.ty
                && function.is_some_and(|function| function.generics.iter().any(|own| own.name == dtype.name))
                && let Some(Val::Tensor(x)) = seen.get(&param.pattern.span()).and_then(|values| values.first())
            {
                generics.insert(lowerer.dtypes.root(x.dtype), &*dtype.name);
            }
        }
        Describer { lowerer, seen, generics, groups: FxHashMap::default() }
    }

    fn all(mut self) -> Shapes {
        let seen = std::mem::take(&mut self.seen);
        let mut different = |values: &Vec<Val<'a>>| {
            let mut shapes: Vec<Rc<Shape>> = Vec::new();
            for shape in values.iter().map(|value| self.describe(value)) {
                if !shape.is_unknown && shapes.iter().all(|other| other.text != shape.text) {
                    shapes.push(shape);
                }
            }
            if shapes.iter().any(|shape| !shape.is_open) {
                shapes.retain(|shape| !shape.is_open);
            }
            shapes
        };
        seen.iter().map(|(span, values)| (*span, different(values))).collect()
    }

    fn describe(&mut self, value: &Val<'a>) -> Rc<Shape> {
        let plain = |text: &str| Shape { text: text.into(), is_certain: true, ..Shape::default() };
        Rc::new(match value {
            Val::Tensor(x) => {
                let dtypes = &mut self.lowerer.dtypes;
                let known = dtypes.settled(x.dtype).map(|dtype| dtype.name());
                let known = known.or(self.generics.get(&dtypes.root(x.dtype)).copied());
                let dtype = known.unwrap_or(dtypes.resolve(x.dtype).name());
                let extents = Vec::from_iter(x.shape.iter().map(ToString::to_string));
                let text = tensor_text(dtype, &extents);
                Shape { text, tensor: Some((dtype.into(), extents)), is_certain: known.is_some(), ..Shape::default() }
            }
            Val::Group(group) => {
                let known = self.groups.get(&Rc::as_ptr(group)).cloned();
                let shape = known.unwrap_or_else(|| Rc::new(self.group(value, group)));
                self.groups.insert(Rc::as_ptr(group), shape.clone());
                return shape;
            }
            Val::Text(_) => plain(TEXT),
            Val::Type(_) => plain("type"),
            Val::None => plain("None"),
            Val::Unknown => Shape { text: "_".into(), is_unknown: true, ..Shape::default() },
        })
    }

    fn group(&mut self, value: &Val<'a>, group: &Group<'a>) -> Shape {
        if let Some(value) = value.as_enum() {
            return self.enumeration(&value);
        }
        let count = match group.kind {
            Kind::Struct(_) => group.items.len(),
            Kind::Tuple => MAX_PARTS,
            Kind::Array => 1,
            _ => 0,
        };
        let parts = Vec::from_iter(group.items.iter().take(count).map(|item| self.describe(item)));
        let mut shape = Shape { is_certain: parts.iter().all(|part| part.is_certain), ..Shape::default() };
        shape.text = match &group.kind {
            Kind::Struct(def) => {
                let field = |((name, _), shape): (&(ast::Ident, ast::Type), _)| Field {
                    name: name.name.clone(),
                    shape,
                    declared: Some((def.file, name.span)),
                };
                (shape.fields, shape.is_struct) = (def.fields.iter().zip(parts).map(field).collect(), true);
                def.name.name.clone()
            }
            Kind::Tuple => {
                let text = Vec::from_iter(parts.iter().map(|part| &*part.text)).join(", ");
                let field = |(at, shape): (usize, _)| Field { name: at.to_string(), shape, declared: None };
                shape.fields = parts.into_iter().enumerate().map(field).collect();
                match group.items.len() {
                    count if count > MAX_PARTS || text.len() > MAX_TEXT_BYTES => format!("(… {count} values)"),
                    1 => format!("({text},)"),
                    _ => format!("({text})"),
                }
            }
            Kind::Array => format!("[{}; {}]", parts.first().map_or("_", |first| &first.text), group.items.len()),
            Kind::Function(_) => FUNCTION.into(),
            Kind::Texts(_) => TEXT.into(),
            Kind::Pointer(_) => "*_".into(),
            Kind::Enum(variants) => variants.ty.name().into(),
        };
        shape
    }

    /// Each type argument is read from a field that has just that type.
    fn enumeration(&mut self, value: &Enum<'a>) -> Shape {
        let fields = value.payloads.keys().flat_map(|&at| value.ty.variant(at).fields.iter().zip(value.fields(at)));
        let arguments = Vec::from_iter(value.ty.def.generics.iter().map(|generic| {
            let is_it = |ty: &ast::Type| matches!(&ty.kind, TypeKind::Named(name) if *name == generic.name);
            fields.clone().find(|((_, ty), _)| is_it(ty)).map(|(_, field)| self.describe(field))
        }));
        let listed = Vec::from_iter(arguments.iter().map(|own| own.as_ref().map_or("_", |own| &own.text))).join(", ");
        let name = value.ty.name();
        let is_bare = arguments.iter().all(Option::is_none) || listed.len() > MAX_TEXT_BYTES;
        Shape {
            text: if is_bare { name.into() } else { format!("{name}<{listed}>") },
            is_certain: arguments.iter().flatten().all(|own| own.is_certain),
            is_open: arguments.iter().any(Option::is_none),
            ..Shape::default()
        }
    }
}

pub const FUNCTION: &str = "fn";
const TEXT: &str = "string";
