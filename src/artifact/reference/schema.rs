//! The layout of the reference's mic@3 instructions, as data that the decoder follows.

#[derive(Clone, Copy)]
pub enum Kind {
    /// A value that is read.
    Use,
    /// A value that is defined.
    Def,
    /// A value that is only mentioned.
    Mention,
    Int,
    Uint,
    /// Eight bytes.
    Word,
    Float,
    Bool,
    /// An index into the string table.
    Str,
    /// A byte that picks a name.
    Tag(&'static [&'static str]),
    /// A byte that picks what follows.
    Choice(&'static [Kind]),
    Nothing,
    List(&'static Kind),
    Tuple(&'static [Kind]),
    Block,
    /// The type of a field of a C struct.
    Type,
    /// Files before this version lack it.
    Since(u8, &'static Kind),
}

use Kind::{
    Block, Bool, Choice, Def, Float, Int, List, Mention, Nothing, Since, Str, Tag, Tuple, Type, Uint, Use, Word,
};

pub type Field = (&'static str, Kind);

pub const DTYPES: &[&str] = &["i32", "i64", "f32", "f64", "bf16", "f16", "q16"];
pub const BINOPS: &[&str] =
    &["add", "sub", "mul", "div", "mod", "lt", "le", "gt", "ge", "eq", "ne", "bitand", "bitor", "bitxor", "shl", "shr"];

const LAYOUT: Kind = Tag(&["csr", "csc", "coo", "bsr"]);
const SHAPE: Kind = List(&Choice(&[Uint, Str]));
const BINDINGS: Kind = List(&Tuple(&[Str, Use]));
const ARRAY_TYPES: Kind = Since(3, &List(&Tuple(&[Mention, Tag(DTYPES), Choice(&[Uint, Nothing])])));

const DST: Field = ("dst", Def);
const X: Field = ("x", Use);
const Y: Field = ("y", Use);
const AXES: Field = ("axes", List(&Int));
const DTYPE: Field = ("dtype", Tag(DTYPES));
const STRIDES: Field = ("strides", Tuple(&[Uint; 2]));
const PADDING: Field = ("padding", Tag(&["valid", "same"]));
const LANES: Field = ("lanes", Uint);

const REDUCTION: &[Field] = &[DST, X, AXES, ("keepdims", Bool)];
const CONV_GRADIENT: &[Field] = &[DST, X, Y, ("extents", Tuple(&[Uint; 4])), STRIDES, PADDING];
const VECTOR_LOAD: &[Field] = &[DST, ("base", Use), ("offset", Use), LANES];
const VECTOR_MULTIPLY: &[Field] = &[DST, X, Y, ("sum", Use), LANES];

/// What follows the string table.
pub const MODULE: &[Field] = &[
    ("next_id", Uint),
    ("exports", List(&Str)),
    ("body", Block),
    ("structs", List(&Tuple(&[Str, List(&Str)]))),
    ("constant_arrays", List(&Tuple(&[Str, List(&Int)]))),
    ("c_structs", List(&Tuple(&[Str, List(&Type)]))),
    ("array_types", ARRAY_TYPES),
];

/// By opcode, from 1.
pub const INSTRUCTIONS: &[(&str, &[Field])] = &[
    ("const.i64", &[DST, ("value", Int)]),
    ("const.f64", &[DST, ("value", Float)]),
    ("const.tensor", &[DST, DTYPE, ("shape", SHAPE), ("fill", Choice(&[Nothing, Float]))]),
    ("binop", &[DST, ("op", Tag(BINOPS)), X, Y]),
    ("sum", REDUCTION),
    ("mean", REDUCTION),
    ("reshape", &[DST, X, ("shape", SHAPE)]),
    ("expand", &[DST, X, ("axes", Tuple(&[Int]))]),
    ("squeeze", &[DST, X, AXES]),
    ("transpose", &[DST, X, ("permutation", List(&Int))]),
    ("dot", &[DST, X, Y]),
    ("matmul", &[DST, X, Y]),
    ("conv2d", &[DST, X, Y, STRIDES, PADDING]),
    ("conv2d.grad.input", CONV_GRADIENT),
    ("conv2d.grad.filter", CONV_GRADIENT),
    ("index", &[DST, X, ("positions", List(&Tuple(&[Int; 2])))]),
    ("slice", &[DST, X, ("ranges", List(&Tuple(&[Int, Int, Choice(&[Nothing, Int]), Int])))]),
    ("gather", &[DST, X, Y, ("axis", Int)]),
    ("output", &[X]),
    ("sparse.attr", &[X, DST, ("layout", LAYOUT)]),
    (
        "fn",
        &[
            ("name", Str),
            ("params", List(&Tuple(&[Str, Mention]))),
            ("result", Choice(&[Nothing, Mention])),
            ("threshold", Choice(&[Nothing, Float])),
            ("body", Block),
            ("array_types", ARRAY_TYPES),
        ],
    ),
    ("call", &[DST, ("callee", Str), ("args", List(&Use))]),
    ("return", &[("x", Choice(&[Nothing, Use]))]),
    ("param", &[DST, ("name", Str), ("position", Uint)]),
    ("const.array", &[DST, ("name", Choice(&[Nothing, Str])), ("values", List(&Int))]),
    ("array.load", &[DST, X, Y]),
    (
        "while",
        &[
            ("condition", Use),
            ("test", Block),
            ("body", Block),
            ("carried", BINDINGS),
            ("initial", List(&Use)),
            ("exits", Since(2, &List(&Def))),
        ],
    ),
    (
        "if",
        &[
            ("condition", Use),
            ("test", Block),
            ("then", Block),
            ("then_result", Use),
            ("else", Block),
            ("else_result", Use),
            DST,
            ("rebound", BINDINGS),
            ("merges", Since(2, &List(&Tuple(&[Def, Use, Use])))),
        ],
    ),
    ("vec.load", VECTOR_LOAD),
    ("vec.fma", VECTOR_MULTIPLY),
    ("vec.reduce_add", &[DST, X, LANES]),
    ("vec.store", &[X, ("base", Use), ("offset", Use), LANES]),
    ("vec.load_i32", VECTOR_LOAD),
    ("vec.mul_add_q16", VECTOR_MULTIPLY),
    ("vec.reduce_add_i64", &[DST, X, LANES]),
    ("region", &[("body", Block), ("result", Use), ("enter", Def), ("exit", Def), ("allocations", List(&Mention))]),
    (
        "extern",
        &[
            ("name", Str),
            ("params", List(&Str)),
            ("result", Choice(&[Nothing, Str])),
            ("variadic", Bool),
            ("hints", List(&Str)),
            ("convention", Tag(&["c", "sysv", "win64", "aapcs"])),
        ],
    ),
    ("relu", &[DST, X]),
    ("relu_grad", &[DST, X, Y]),
    ("break", &[("bindings", BINDINGS)]),
    ("continue", &[("bindings", BINDINGS)]),
    ("const.dense", &[DST, DTYPE, ("shape", SHAPE), ("words", List(&Word))]),
    ("array.store", &[DST, X, Y, ("value", Use)]),
];

/// By tag, from 1.
pub const TYPES: &[(&str, Kind)] = &[
    ("i32", Nothing),
    ("i64", Nothing),
    ("f32", Nothing),
    ("f64", Nothing),
    ("bool", Nothing),
    ("u32", Nothing),
    ("tensor", Tuple(&[Str, List(&Str)])),
    ("diff_tensor", Tuple(&[Str, List(&Str)])),
    ("named", Str),
    ("slice", Tuple(&[Bool, Type])),
    ("array", Tuple(&[Uint, Type])),
    ("reference", Tuple(&[Bool, Type])),
    ("generic", Tuple(&[Str, List(&Type)])),
    ("tuple", List(&Type)),
    ("sparse_tensor", Tuple(&[LAYOUT, Type, SHAPE])),
    ("pointer", Tuple(&[Bool, Type])),
    ("function", Tuple(&[List(&Type), Choice(&[Nothing, Type])])),
];
