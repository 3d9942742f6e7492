//! The syntax tree.

use crate::diagnostics::Span;

#[derive(Clone, Debug)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

pub struct File {
    /// What `plugin` and `import` name, and whether it is a plugin.
    pub dependencies: Vec<(Name, bool)>,
    /// The first mention of each plugin in an annex's name.
    pub mentioned: Vec<Name>,
    pub declarations: Vec<Declaration>,
}

pub enum Declaration {
    Let(Pattern, Expr),
    /// Types and functions joined by `and`, which see each other.
    Recursive(Vec<RecursiveType>, Vec<Function>),
    Axiom(Axiom),
    /// A function of C, with its type.
    C(Name, Expr),
    Rule(Box<Rule>),
}

pub struct RecursiveType {
    pub name: Name,
    pub sort: Option<Expr>,
    pub body: Expr,
}

/// `rule name variables: from when guard => to`.
pub struct Rule {
    pub name: Name,
    /// `norm`: it is applied wherever it matches.
    pub normalizes: bool,
    pub variables: Pattern,
    pub from: Expr,
    pub guard: Option<Expr>,
    pub to: Expr,
}

pub struct Axiom {
    pub name: Name,
    /// Each sub-tag, followed by its aliases.
    pub subs: Vec<Vec<Name>>,
    pub ty: Expr,
    /// The number of arguments that its normalizer waits for.
    pub curry: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Style {
    Direct,
    Continuation,
    /// With a `return` continuation.
    Returning,
}

pub struct Function {
    pub style: Style,
    pub is_extern: bool,
    pub name: Name,
    pub groups: Vec<Group>,
    pub result: Option<Expr>,
    pub body: Expr,
}

pub struct Group {
    pub pattern: Pattern,
    pub is_implicit: bool,
    pub filter: Option<Expr>,
}

pub struct Pattern {
    pub name: Option<Name>,
    pub parts: Option<Vec<Pattern>>,
    /// Names that are declared together share one.
    pub ty: Option<std::rc::Rc<Expr>>,
    pub span: Span,
}

pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Number {
    Integer {
        value: u64,
        is_negative: bool,
    },
    /// As written, so that it is rounded once, to the type that it gets.
    Real(String),
}

pub enum ExprKind {
    /// An identifier or an annex.
    Name(String),
    Star,
    Nat,
    /// `□`.
    Universe,
    /// `Type level`.
    Type(Box<Expr>),
    /// `⊥` and `⊤`, with their types.
    Bottom(Option<Box<Expr>>),
    Top(Option<Box<Expr>>),
    /// Without a size it is a function.
    Idx(Option<Box<Expr>>),
    Literal(Number, Option<Box<Expr>>),
    /// A literal with the size of its `Idx` type as a suffix.
    Index(Number, u64),
    Singleton(Box<Expr>),
    Union(Vec<Expr>),
    /// A value and the union.
    Inject(Box<[Expr; 2]>),
    Match(Box<Expr>, Vec<(Pattern, Expr)>),
    /// `Rule variables`.
    RuleType(Box<Expr>),
    Tuple(Vec<Expr>),
    Sigma(Box<Pattern>),
    /// The domains, which each may be implicit, and the codomain.
    Pi(Vec<Group>, Box<Expr>),
    /// `Cn A`, or with a result, `Fn A → B`.
    Continuation(Box<Pattern>, Option<Box<Expr>>),
    /// An array type or a pack: each extent with the name of its index, and the body.
    Repeat {
        is_pack: bool,
        extents: Vec<(Option<Name>, Expr)>,
        body: Box<Expr>,
    },
    /// Each argument, and whether `@` makes it explicit.
    Apply(Box<Expr>, Vec<(Expr, bool)>),
    Extract(Box<Expr>, Vec<Expr>),
    Insert(Box<[Expr; 3]>),
    Lambda(Box<Function>),
    /// `ret pattern = callee $ argument; rest`.
    Ret(Box<Pattern>, Box<[Expr; 3]>),
    /// Declarations in the order that they are processed.
    Block(Vec<Declaration>, Box<Expr>),
}
