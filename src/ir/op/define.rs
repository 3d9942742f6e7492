//! The macros that turn the rows of `families.rs` and `table.rs` into types and functions.

macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $($name::$variant => $text,)* }
            }

            #[allow(dead_code, reason = "some of these enums are never read from text")]
            pub fn from_name(name: &str) -> Option<$name> {
                Self::ALL.iter().copied().find(|kind| kind.name() == name)
            }
        }
    };
}

macro_rules! families {
    ($($family:ident { $($(#[$doc:meta])* $variant:ident = $text:literal: $class:ident [$($trait:ident),*],)* })*) => {$(
        named_enum!($family { $($(#[$doc])* $variant = $text,)* });

        impl $family {
            /// The element types that it takes.
            pub fn class(self) -> Class {
                match self { $($family::$variant => Class::$class,)* }
            }

            fn traits(self) -> Traits {
                match self { $($family::$variant => const { Traits::of(&[$(Trait::$trait),*]) },)* }
            }
        }
    )*};
}

macro_rules! ops {
    ($($section:ident {$(
        $(#[$doc:meta])*
        $variant:ident = $text:literal ($($operand:ident: $class:ident),* $(,)? $(..$rest:ident: $rest_class:ident)?)
        $({ $($field:ident: $ty:ty),* })? -> $result:ident, $checks:ident [$($trait:ident),*]
        |$checker:ident| $rule:expr;
    )*})*) => {
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Op {
            Unary(Unary),
            Binary(Binary),
            Compare(Compare),
            Reduce { kind: Reduction, axes: Vec<usize>, keepdims: bool },
            $($($(#[$doc])* $variant $({ $($field: $ty),* })?,)*)*
        }

        $(
            macro_rules! $section {
                () => { $($crate::ir::Op::$variant { .. })|* };
            }
            pub(crate) use $section;
        )*

        impl Op {
            /// The name after `mind.`, in the IR's text and in the dialect.
            pub fn name(&self) -> &'static str {
                match self {
                    Op::Unary(kind) => kind.name(),
                    Op::Binary(kind) => kind.name(),
                    Op::Compare(kind) => kind.name(),
                    Op::Reduce { kind, .. } => kind.name(),
                    $($(Op::$variant { .. } => $text,)*)*
                }
            }

            /// Its attributes in a fixed order, for printers and codecs.
            pub fn attrs(&self) -> Vec<(&'static str, Attr)> {
                let mut attrs = Vec::new();
                match self {
                    Op::Unary(_) | Op::Binary(_) | Op::Compare(_) => {}
                    Op::Reduce { axes, keepdims, .. } => {
                        axes.store("axes", &mut attrs);
                        keepdims.store("keepdims", &mut attrs);
                    }
                    $($(Op::$variant $({ $($field),* })? => { $($($field.store(stringify!($field), &mut attrs);)*)? })*)*
                }
                attrs
            }

            /// Whether the op with this name is in no family, and has this attribute.
            pub fn row_has(name: &str, attribute: &str) -> bool {
                match name {
                    $($($text => <[&str]>::contains(&[$($(stringify!($field)),*)?], &attribute),)*)*
                    _ => false,
                }
            }

            /// The inverse of [`Op::name`] and [`Op::attrs`]. `source` is asked for each attribute in that order.
            pub fn from_parts(name: &str, source: &mut dyn AttrSource) -> Result<Op, String> {
                let elementwise = (Unary::from_name(name).map(Op::Unary))
                    .or(Binary::from_name(name).map(Op::Binary))
                    .or(Compare::from_name(name).map(Op::Compare));
                if let Some(op) = elementwise {
                    return Ok(op);
                }
                if let Some(kind) = Reduction::from_name(name) {
                    let axes = AttrValue::load("axes", source)?;
                    return Ok(Op::Reduce { kind, axes, keepdims: AttrValue::load("keepdims", source)? });
                }
                match name {
                    $($($text => Ok(Op::$variant $({ $($field: AttrValue::load(stringify!($field), source)?),* })?),)*)*
                    _ => Err(format!("there is no op `{name}`")),
                }
            }

            /// The extents among its attributes. Each `None` has one of the last operands.
            pub fn extents(&self) -> &[Extent] {
                match self {
                    Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Reduce { .. } => None,
                    $($(Op::$variant $({ $($field),* })? => None$($(.or($field.as_extents()))*)?,)*)*
                }
                .unwrap_or_default()
            }

            pub fn extents_mut(&mut self) -> &mut [Extent] {
                match self {
                    Op::Unary(_) | Op::Binary(_) | Op::Compare(_) | Op::Reduce { .. } => None,
                    $($(Op::$variant $({ $($field),* })? => None$($(.or($field.as_extents_mut()))*)?,)*)*
                }
                .unwrap_or_default()
            }

            pub fn checks(&self) -> Checks {
                match self {
                    Op::Unary(_) | Op::Reduce { .. } => Checks::Nothing,
                    Op::Binary(_) | Op::Compare(_) => Checks::Shapes,
                    $($(Op::$variant { .. } => Checks::$checks,)*)*
                }
            }

            fn traits(&self) -> Traits {
                match self {
                    Op::Unary(kind) => kind.traits().with(Trait::Elementwise),
                    Op::Binary(kind) => kind.traits().with(Trait::Elementwise),
                    Op::Compare(kind) => kind.traits().with(Trait::Elementwise),
                    Op::Reduce { kind, .. } => kind.traits(),
                    $($(Op::$variant { .. } => const { Traits::of(&[$(Trait::$trait),*]) },)*)*
                }
            }

            /// `args` has no extents. The classes are checked last, since a rule may have a better message.
            /// Each row needs only some of the pattern.
            #[allow(unused_variables, irrefutable_let_patterns, clippy::redundant_at_rest_pattern)]
            fn rule(&self, c: &Checker, args: &[&Type]) -> Rule<Vec<Type>> {
                let pair = |class| match *args {
                    [a, b] => c.allow(c.same_dtype(a, b)?, class),
                    _ => c.wrong_count(),
                };
                let single = |class| if let [x] = *args { c.belongs(x, class).map(|()| x) } else { c.wrong_count() };
                Ok(match self {
                    Op::Unary(kind) => single(kind.class())?.types(),
                    Op::Binary(kind) => c.elementwise(pair(kind.class())?)?.types(),
                    Op::Compare(kind) => pair(kind.class()).and_then(|_| c.elementwise(DType::Bool))?.types(),
                    Op::Reduce { kind, axes, keepdims } => c.reduced(single(kind.class())?, axes, *keepdims)?.types(),
                    $($(Op::$variant $({ $($field),* })? => {
                        let &[$($operand,)* $(ref $rest @ ..)?] = args else { return c.wrong_count() };
                        let $checker = c;
                        let types = Results::types($rule);
                        $(c.belongs($operand, Class::$class)?;)*
                        $($rest.iter().try_for_each(|ty| c.belongs(ty, Class::$rest_class))?;)?
                        types
                    })*)*
                })
            }
        }
    };
}

pub(crate) use named_enum;
pub(super) use {families, ops};
