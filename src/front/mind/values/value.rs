//! What an expression stands for while it is lowered. Only tensors reach the IR.

use super::dtypes::TypeVar;
use super::enum_type::EnumType;
use super::ty::{Form, Ty};
use crate::diagnostics::Span;
use crate::front::mind::source::def::Def;
use crate::ir::{FuncId, Shaped, Size, partial};
use crate::syntax::ast;
use std::rc::Rc;

#[derive(Clone)]
pub enum Val<'a> {
    Tensor(Tensor),
    Group(Rc<Group<'a>>),
    Text(&'a str),
    Type(Rc<Ty<'a>>),
    /// `None`: an argument that is left out, or a new axis in a subscript.
    None,
    /// What is left of an error, or a parameter that only a call would fix. No use of it is reported.
    Unknown,
}

pub type Tensor = Shaped<TypeVar>;

/// A tuple, an array, a struct, an enum, or a function with what it has captured.
pub struct Group<'a> {
    pub kind: Kind<'a>,
    pub items: Vec<Val<'a>>,
    /// How many values it holds at any depth, and how deep they go.
    pub weight: usize,
    pub depth: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Kind<'a> {
    Tuple,
    Array,
    Struct(Def<'a, ast::Struct>),
    /// The items are the tag, and then a tuple for each variant that is held.
    Enum(Rc<Variants<'a>>),
    /// One of these strings, which are in order. The item is its tag.
    Texts(Rc<[&'a str]>),
    /// To this type. It has no items, and no value at run time.
    Pointer(Rc<Ty<'a>>),
    Function(Callee<'a>),
}

impl Kind<'_> {
    pub fn has_tag(&self) -> bool {
        matches!(self, Kind::Enum(_) | Kind::Texts(_))
    }
}

#[derive(PartialEq, Eq, Hash)]
pub struct Variants<'a> {
    pub ty: Rc<EnumType<'a>>,
    /// Those that the value may be, in order.
    pub held: Vec<usize>,
    /// The payloads of all variants, if an annotation has given the type arguments.
    pub declared: Rc<[Ty<'a>]>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Callee<'a> {
    /// The items are the captured values.
    Source(Rc<Closure<'a>>),
    /// By its name.
    Builtin(&'static str),
    Foreign(usize, FuncId),
    /// By its module and its position there. The items are the arguments that it has been given so far.
    Generic(usize, usize),
    /// Makes a tuple variant. The item is the type of its enum.
    Variant(usize),
    /// `f[f32]`. The items are the function, and the type that it gets as its `dtype`.
    WithDtype,
    /// The item is the function that is differentiated.
    Derivative(Derivative, Asked),
    /// The items are the functions that the transform was given.
    Transformed(Transform),
    /// The items are the function, its arguments and the seed before its draws, and then its result and the watched
    /// arguments for as long as those are in the function being lowered.
    Pullback(Asked),
    /// The items are a function, and the function type that it was passed as.
    Typed,
}

#[derive(PartialEq, Eq, Hash)]
pub struct Closure<'a> {
    pub def: Def<'a, ast::Function>,
    /// The names of the captured values.
    pub captures: Rc<[&'a str]>,
    /// The nested functions, itself included, that it calls but could not capture yet. They share its captures.
    pub siblings: Rc<[Def<'a, ast::Function>]>,
    pub top_level: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Derivative {
    Grad,
    ValueAndGrad,
    Vjp,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Transform {
    Jvp,
    Jacobian(Wrt),
    Vmap,
    Checkpoint,
    CustomVjp,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Asked {
    pub wrt: Wrt,
    /// Whether the function gives a pair, whose second part only comes along.
    pub aux: bool,
}

/// The arguments that a derivative is taken for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Wrt {
    One(i64),
    Several(Vec<i64>),
    All,
}

impl From<Tensor> for Val<'_> {
    fn from(tensor: Tensor) -> Self {
        Val::Tensor(tensor)
    }
}

impl<'a> Val<'a> {
    pub fn group(kind: Kind<'a>, items: Vec<Val<'a>>) -> Val<'a> {
        let weight = items.iter().fold(1usize, |weight, item| weight.saturating_add(item.weight()));
        let depth = 1 + items.iter().filter_map(Val::as_group).map(|group| group.depth).max().unwrap_or(0);
        Val::Group(Rc::new(Group { kind, items, weight, depth }))
    }

    pub fn tuple(items: Vec<Val<'a>>) -> Val<'a> {
        Val::group(Kind::Tuple, items)
    }

    pub fn unit() -> Val<'a> {
        Val::tuple(Vec::new())
    }

    pub fn function(callee: Callee<'a>, items: Vec<Val<'a>>) -> Val<'a> {
        Val::group(Kind::Function(callee), items)
    }

    pub fn top_level(def: Def<'a, ast::Function>) -> Val<'a> {
        let closure = Closure { def, captures: Rc::new([]), siblings: Rc::new([]), top_level: true };
        Val::function(Callee::Source(Rc::new(closure)), Vec::new())
    }

    pub fn as_group(&self) -> Option<&Group<'a>> {
        if let Val::Group(group) = self { Some(group) } else { None }
    }

    pub fn as_function(&self) -> Option<(&Callee<'a>, &[Val<'a>])> {
        let group = self.as_group()?;
        if let Kind::Function(callee) = &group.kind { Some((callee, &group.items)) } else { None }
    }

    /// A group that is no function.
    pub fn as_data(&self) -> Option<&Group<'a>> {
        self.as_group().filter(|group| !matches!(group.kind, Kind::Function(_)))
    }

    pub fn weight(&self) -> usize {
        self.as_group().map_or(1, |group| group.weight)
    }

    /// Whether it, or anything in it outside of functions, passes the test.
    pub fn contains(&self, test: &impl Fn(&Val<'a>) -> bool) -> bool {
        test(self) || self.as_data().is_some_and(|group| group.items.iter().any(|item| item.contains(test)))
    }

    pub fn has_unknown(&self) -> bool {
        self.contains(&|part| matches!(part, Val::Unknown))
    }

    pub fn has_function(&self) -> bool {
        self.contains(&|part| part.as_function().is_some())
    }

    /// Its tensors in order, without those that functions have captured.
    pub fn leaves(&self) -> Vec<Tensor> {
        let mut leaves = Vec::new();
        self.map(&mut |leaf| {
            leaves.push(leaf.clone());
            leaf.clone()
        });
        leaves
    }

    /// Replaces its [`Val::leaves`].
    pub fn map(&self, replace: &mut impl FnMut(&Tensor) -> Tensor) -> Val<'a> {
        match (self, self.as_data()) {
            (Val::Tensor(tensor), _) => replace(tensor).into(),
            (_, Some(group)) => {
                Val::group(group.kind.clone(), group.items.iter().map(|item| item.map(replace)).collect())
            }
            _ => self.clone(),
        }
    }

    /// Like [`Val::map`], with the next of `leaves` for each.
    pub fn with_leaves(&self, leaves: &mut impl Iterator<Item = Tensor>) -> Val<'a> {
        self.map(&mut |_| leaves.next().expect("a tensor for each leaf"))
    }

    /// Replaces every tensor, captured ones too, to move the value to another region or function.
    pub fn relocate(&self, replace: &mut impl FnMut(&Tensor) -> Tensor) -> Val<'a> {
        let Val::Group(group) = self else { return self.map(replace) };
        let items = match group.kind {
            Kind::Function(Callee::Pullback(_)) => &group.items[..3],
            _ => &group.items,
        };
        Val::group(group.kind.clone(), items.iter().map(|item| item.relocate(replace)).collect())
    }

    /// The tensors that [`Val::relocate`] replaces.
    pub fn all_tensors(&self) -> Vec<Tensor> {
        let mut tensors = Vec::new();
        self.relocate(&mut |tensor| {
            tensors.push(tensor.clone());
            tensor.clone()
        });
        tensors
    }
}

impl<'a> Ty<'a> {
    pub fn of(value: &Val<'a>) -> Ty<'a> {
        let form = match (value, value.as_data()) {
            (Val::Tensor(x), _) => return Ty { form: Form::Tensor(x.dtype, partial(&x.shape)), span: x.origin },
            (_, Some(group)) => match (&group.kind, group.items.first()) {
                (Kind::Struct(def), _) => Form::Struct(*def),
                (Kind::Enum(variants), _) => Form::Enum(variants.ty.clone(), variants.declared.to_vec()),
                (Kind::Pointer(target), _) => Form::Pointer(target.clone()),
                (Kind::Texts(_), _) => Form::Text,
                (Kind::Array, Some(first)) => Form::Array(Box::new(Ty::of(first)), Some(length_of(&group.items))),
                _ => Form::Tuple(group.items.iter().map(Ty::of).collect()),
            },
            _ => Form::Any,
        };
        Ty { form, span: Span::NONE }
    }
}

pub fn length_of(items: &[Val]) -> Size {
    Size::Const(items.len() as i64)
}

pub fn describe_kind(kind: &Kind, length: usize) -> String {
    match kind {
        Kind::Tuple if length == 0 => "`unit`".to_owned(),
        Kind::Tuple => format!("a tuple of {length}"),
        Kind::Array => format!("an array of {length}"),
        Kind::Struct(def) => format!("`{}`", def.name.name),
        Kind::Enum(variants) => format!("`{}`", variants.ty.name()),
        Kind::Texts(_) => "a string that is chosen at run time".to_owned(),
        Kind::Pointer(_) => "a pointer".to_owned(),
        Kind::Function(_) => "a function".to_owned(),
    }
}

pub fn flag(value: bool) -> Size {
    Size::Const(value.into())
}

/// The value of a `bool`, if it is known.
pub fn truth(condition: &Tensor) -> Option<bool> {
    Some(condition.known_scalar()?.constant()? != 0)
}
