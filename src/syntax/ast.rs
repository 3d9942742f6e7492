//! The syntax tree. Different spellings of one thing give the same tree.

use crate::diagnostics::Span;

#[derive(Clone, Debug)]
pub struct File {
    pub items: Vec<Item>,
    /// The statements outside any function.
    pub main: Block,
    /// Every attribute in the file, wherever it stands.
    pub attributes: Vec<Attribute>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Ident,
    pub has_arguments: bool,
}

#[derive(Clone, Debug)]
pub struct Ident {
    pub name: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Item {
    pub kind: ItemKind,
    pub public: bool,
    /// The name in each `#[name]` or `#[name(...)]`.
    pub attributes: Vec<Ident>,
}

#[derive(Clone, Debug)]
pub enum ItemKind {
    Function(Function),
    Struct(Struct),
    Enum(Enum),
    Alias(Alias),
    Const(Const),
    /// `import "file";` or `import "file" as name;`.
    Import {
        path: String,
        span: Span,
        name: Option<Ident>,
    },
    /// `import std.a;` or `import std.{a, b};`. Imports of other built-in modules leave nothing in the tree.
    LibraryImport(Vec<Ident>),
}

/// A function or a closure.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: Ident,
    pub generics: Vec<Ident>,
    pub params: Vec<Param>,
    pub result: Option<Type>,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct Param {
    pub pattern: Pattern,
    /// Only a closure's parameters may go without.
    pub ty: Option<Type>,
    pub default: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub name: Ident,
    pub generics: Vec<Ident>,
    pub fields: Vec<(Ident, Type)>,
}

#[derive(Clone, Debug)]
pub struct Enum {
    pub name: Ident,
    pub generics: Vec<Ident>,
    pub variants: Vec<Variant>,
}

#[derive(Clone, Debug)]
pub struct Variant {
    pub name: Ident,
    pub style: Style,
    /// Those of a tuple variant are named `0`, `1` and so on.
    pub fields: Vec<(Ident, Type)>,
    /// The `3` of `A = 3`.
    pub discriminant: Option<Expr>,
}

/// How the fields of a variant are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Unit,
    Tuple,
    Struct,
}

#[derive(Clone, Debug)]
pub struct Alias {
    pub name: Ident,
    pub ty: Type,
}

#[derive(Clone, Debug)]
pub struct Const {
    pub name: Ident,
    pub ty: Option<Type>,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Type {
    pub kind: TypeKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum TypeKind {
    /// A dtype, a struct, an alias, a type parameter, `unit` or a bare `Tensor`.
    Named(String),
    /// A generic struct or enum with its arguments.
    Applied(String, Vec<Type>),
    Tensor {
        dtype: Ident,
        dims: Vec<Expr>,
    },
    Tuple(Vec<Type>),
    Array(Box<Type>, Box<Expr>),
    Function(Vec<Type>, Box<Type>),
    Pointer(Box<Type>),
}

#[derive(Clone, Debug)]
pub enum Pattern {
    /// A name, or `_`. `mut` is dropped. In a `match` it may also be a constant, or `None`.
    Name(Ident),
    Tuple(Vec<Pattern>, Span),
    /// `[a, b]`, for an array or the rows of a tensor.
    List(Vec<Pattern>, Span),
    /// `..`, for the parts of a tuple, a list or a variant that are not written.
    Rest(Span),
    /// A number, a `bool` or a string.
    Literal(Box<Expr>),
    /// `a..b`, `a..=b`, `a..` or `..=b`.
    Range {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        inclusive: bool,
        span: Span,
    },
    /// A variant or a struct. The steps of the path are joined by `.`, and the fields of a tuple variant are in order.
    Constructor {
        path: Ident,
        fields: Fields,
        span: Span,
    },
    /// `a | b`.
    Alternatives(Vec<Pattern>, Span),
    /// `name @ pattern`.
    Named(Ident, Box<Pattern>),
}

#[derive(Clone, Debug)]
pub enum Fields {
    Unit,
    Tuple(Vec<Pattern>),
    /// With whether `..` ends them.
    Struct(Vec<(Ident, Pattern)>, bool),
}

#[derive(Clone, Debug)]
pub struct Match {
    pub value: Expr,
    pub arms: Vec<MatchArm>,
    /// The `else` of an `if let`, which takes whatever the arms leave.
    pub otherwise: Option<Block>,
    /// Whether it is an `if let` with no `else`, and so has no value.
    pub is_statement: bool,
}

#[derive(Clone, Debug)]
pub struct MatchArm {
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub statements: Vec<Statement>,
    /// The last expression, when no `;` follows it.
    pub tail: Option<Box<Expr>>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Let {
        pattern: Pattern,
        ty: Option<Type>,
        value: Expr,
    },
    /// `let pattern = value else { ... }`.
    LetElse {
        pattern: Pattern,
        value: Expr,
        otherwise: Block,
    },
    /// `target = value`, or `target += value` and the like.
    Assign {
        target: Expr,
        op: Option<BinaryOp>,
        value: Expr,
    },
    Expr(Expr),
    Item(Box<Item>),
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// Without its sign. A suffix, as in `3i32`, becomes a [`ExprKind::Cast`].
    Int(u64),
    /// Text that `str::parse` reads, so that it is rounded once, when its type is known.
    Float(String),
    Bool(bool),
    Text(String),
    Name(String),
    /// `?`, in a shape.
    AnyExtent,
    Tuple(Vec<Expr>),
    List(Vec<Expr>),
    /// `[element; count]`.
    Repeat(Box<Expr>, Box<Expr>),
    Struct {
        /// The steps of a path are joined by `.`.
        name: Ident,
        fields: Vec<(Ident, Expr)>,
        /// `..base`.
        base: Option<Box<Expr>>,
    },
    Unary(UnaryOp, Box<Expr>),
    /// Folds from the left, with precedence already settled: `a * b + c` is `a, [(*, b), (+, c)]`.
    /// Being flat, a chain of any length needs no recursion.
    Binary(Box<Expr>, Vec<(BinaryOp, Expr)>),
    Cast(Box<Expr>, Box<Type>),
    /// `a.b`, `a.0` or `a::b`.
    Field(Box<Expr>, Ident),
    Index(Box<Expr>, Vec<Index>),
    /// A method call has a [`ExprKind::Field`] as its callee.
    Call(Box<Expr>, Vec<Argument>),
    Closure(Box<Function>),
    Block(Block),
    /// An `else if` is an `else` block with only a tail.
    If(Box<Expr>, Block, Option<Block>),
    /// Also `if let`. `while let` is a `loop` around an `if let` that breaks in its `else`.
    Match(Box<Match>),
    /// `loop` is `while true`.
    While(Box<Expr>, Block),
    For(Pattern, Box<Iterable>, Block),
    /// `const if`, `const match` or `const for`, which run at compile time.
    Const(Box<Expr>),
    /// The body of a function that is only declared, under `#[extern("C")]`.
    Extern,
    Break,
    Continue,
    Return(Option<Box<Expr>>),
    Assert(Box<Expr>, Option<String>),
}

#[derive(Clone, Debug)]
pub enum Iterable {
    /// `start..end`. `a..=b` is `a..b + 1`.
    Range(Expr, Expr),
    /// `(start..end).rev()`.
    Reversed(Expr, Expr),
    Elements(Expr),
}

#[derive(Clone, Debug)]
pub enum Index {
    At(Expr),
    /// `...`
    Rest,
    Slice {
        start: Option<Box<Expr>>,
        end: Option<Box<Expr>>,
        step: Option<Box<Expr>>,
    },
}

impl Index {
    pub fn parts(&self) -> Vec<&Expr> {
        match self {
            Index::At(position) => vec![position],
            Index::Rest => Vec::new(),
            Index::Slice { start, end, step } => [start, end, step].into_iter().filter_map(Option::as_deref).collect(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub name: Option<Ident>,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOp {
    Neg,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Matmul,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// `&&`.
    And,
    /// `||`.
    Or,
}

impl Pattern {
    pub fn span(&self) -> Span {
        match self {
            Pattern::Name(name) => name.span,
            Pattern::Literal(literal) => literal.span,
            Pattern::Named(name, pattern) => name.span.to(pattern.span()),
            Pattern::Tuple(_, span)
            | Pattern::List(_, span)
            | Pattern::Rest(span)
            | Pattern::Range { span, .. }
            | Pattern::Constructor { span, .. }
            | Pattern::Alternatives(_, span) => *span,
        }
    }

    /// The patterns directly inside it.
    pub fn parts(&self) -> Vec<&Pattern> {
        match self {
            Pattern::Tuple(parts, _)
            | Pattern::List(parts, _)
            | Pattern::Alternatives(parts, _)
            | Pattern::Constructor { fields: Fields::Tuple(parts), .. } => parts.iter().collect(),
            Pattern::Constructor { fields: Fields::Struct(fields, _), .. } => {
                fields.iter().map(|(_, part)| part).collect()
            }
            Pattern::Named(_, part) => vec![part],
            _ => Vec::new(),
        }
    }
}

impl Item {
    /// The name that it defines.
    pub fn name(&self) -> Option<&Ident> {
        match &self.kind {
            ItemKind::Function(Function { name, .. })
            | ItemKind::Struct(Struct { name, .. })
            | ItemKind::Enum(Enum { name, .. })
            | ItemKind::Alias(Alias { name, .. })
            | ItemKind::Const(Const { name, .. }) => Some(name),
            ItemKind::Import { .. } | ItemKind::LibraryImport(_) => None,
        }
    }
}
