//! Splits text into tokens. Numbers and strings are only delimited here; `literals` reads them.

use super::ast::BinaryOp;
use crate::diagnostics::{Code, Diagnostic, FileId, Span};
use logos::{Lexer, Logos};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\x0c\u{feff}]+")]
#[rustfmt::skip]
pub enum Kind {
    #[token("\n")] Newline,
    #[token("//", line_comment)] LineComment,
    #[token("/*", block_comment)] BlockComment,
    #[regex(r"[A-Za-z_\u{80}-\u{fefe}\u{ff00}-\u{10ffff}]", identifier)] Ident,
    #[regex("[0-9]", number)] Number,
    #[token("\"", text)] Text,

    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    #[token(",")] Comma,
    #[token(";")] Semicolon,
    #[token(":")] Colon,
    #[token(".")] Dot,
    #[token("..")] DotDot,
    #[token("...")] Ellipsis,
    #[token("..=")] DotDotEqual,
    #[token("->")] Arrow,
    #[token("=>")] FatArrow,
    #[token("#")] Hash,
    #[token("?")] Question,
    #[token("!")] Bang,
    #[token("=")] Equal,

    #[token("+", |_| BinaryOp::Add)] #[token(".+", |_| BinaryOp::Add)]
    #[token("-", |_| BinaryOp::Sub)] #[token(".-", |_| BinaryOp::Sub)]
    #[token("*", |_| BinaryOp::Mul)] #[token(".*", |_| BinaryOp::Mul)]
    #[token("/", |_| BinaryOp::Div)] #[token("./", |_| BinaryOp::Div)]
    #[token("%", |_| BinaryOp::Rem)] #[token("@", |_| BinaryOp::Matmul)]
    #[token("&", |_| BinaryOp::BitAnd)] #[token("|", |_| BinaryOp::BitOr)] #[token("^", |_| BinaryOp::BitXor)]
    #[token("<<", |_| BinaryOp::Shl)] #[token(">>", |_| BinaryOp::Shr)]
    #[token("==", |_| BinaryOp::Eq)] #[token("!=", |_| BinaryOp::Ne)]
    #[token("<", |_| BinaryOp::Lt)] #[token("<=", |_| BinaryOp::Le)]
    #[token(">", |_| BinaryOp::Gt)] #[token(">=", |_| BinaryOp::Ge)]
    #[token("&&", |_| BinaryOp::And)] #[token("||", |_| BinaryOp::Or)]
    Operator(BinaryOp),

    #[token("+=", |_| BinaryOp::Add)] #[token("-=", |_| BinaryOp::Sub)] #[token("*=", |_| BinaryOp::Mul)]
    #[token("/=", |_| BinaryOp::Div)] #[token("%=", |_| BinaryOp::Rem)] #[token("&=", |_| BinaryOp::BitAnd)]
    #[token("|=", |_| BinaryOp::BitOr)] #[token("^=", |_| BinaryOp::BitXor)]
    #[token("<<=", |_| BinaryOp::Shl)] #[token(">>=", |_| BinaryOp::Shr)]
    Update(BinaryOp),

    Keyword,
    /// Stands where the lexer has reported an error.
    Invalid,
    End,
}

/// Other words with a meaning, such as `type` and `diff`, are names too.
pub const KEYWORDS: &[&str] = &[
    "as", "assert", "break", "const", "continue", "else", "false", "fn", "for", "if", "import", "in", "let", "mut",
    "pub", "return", "struct", "true", "while",
];

pub fn is_keyword(word: &str) -> bool {
    KEYWORDS.contains(&word)
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    pub starts_line: bool,
}

/// The last token is [`Kind::End`].
pub fn tokenize(text: &str, start: usize, file: FileId, diagnostics: &mut Vec<Diagnostic>) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let mut starts_line = true;
    let mut lexer = Kind::lexer(text);
    lexer.bump(start);
    for (kind, range) in lexer.spanned() {
        let (word, span) = (&text[range.clone()], Span::new(file, range));
        let kind = match kind {
            Ok(Kind::Newline | Kind::LineComment | Kind::BlockComment) => {
                starts_line |= word.contains('\n');
                continue;
            }
            Ok(Kind::Ident) if KEYWORDS.contains(&word) => Kind::Keyword,
            Ok(kind) => kind,
            Err(()) if !starts_line && tokens.last().is_some_and(|last| last.kind == Kind::Invalid) => continue,
            Err(()) => {
                diagnostics.push(unreadable(word, span));
                Kind::Invalid
            }
        };
        tokens.push(Token { kind, span, starts_line });
        starts_line = false;
    }
    let end = tokens.last().map_or(0, |last| last.span.end as usize);
    tokens.push(Token { kind: Kind::End, span: Span::new(file, end..end), starts_line: true });
    tokens
}

/// Why no token can be read from the start of `word`.
pub fn unreadable(word: &str, span: Span) -> Diagnostic {
    if word.starts_with("/*") {
        Diagnostic::error(Code::UNTERMINATED_COMMENT, Span { end: span.start + 2, ..span }, "this comment never ends")
    } else if word.starts_with('"') {
        Diagnostic::error(Code::UNTERMINATED_STRING, span, "this string has no closing `\"` on its line")
    } else {
        let character = word.chars().next().unwrap_or_default();
        let message = format!("invalid character `{}` (U+{:04X})", character.escape_debug(), u32::from(character));
        Diagnostic::error(Code::INVALID_CHARACTER, span, message)
    }
}

fn bump_while(lexer: &mut Lexer<Kind>, keep: impl Fn(char) -> bool) {
    let rest = lexer.remainder();
    lexer.bump(rest.find(|character| !keep(character)).unwrap_or(rest.len()));
}

fn line_comment(lexer: &mut Lexer<Kind>) {
    bump_while(lexer, |character| character != '\n');
}

fn block_comment(lexer: &mut Lexer<Kind>) -> bool {
    let rest = lexer.remainder().as_bytes();
    let (mut depth, mut at) = (1usize, 0);
    while depth > 0 && at < rest.len() {
        (depth, at) = match rest[at..] {
            [b'/', b'*', ..] => (depth + 1, at + 2),
            [b'*', b'/', ..] => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
    }
    lexer.bump(at);
    depth == 0
}

fn starts_identifier(character: char) -> bool {
    character == '_' || unicode_ident::is_xid_start(character)
}

fn identifier(lexer: &mut Lexer<Kind>) -> bool {
    let valid = lexer.slice().starts_with(starts_identifier);
    if valid {
        bump_while(lexer, unicode_ident::is_xid_continue);
    }
    valid
}

fn number(lexer: &mut Lexer<Kind>) {
    let word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    bump_while(lexer, word);
    // The numbers in `t.0.1` are field names.
    let before = &lexer.source()[..lexer.span().start];
    if lexer.slice().starts_with("0x") || (before.ends_with('.') && !before.ends_with("..")) {
        return;
    }
    if let Some(rest) = lexer.remainder().strip_prefix('.')
        && !rest.starts_with(|next| next == '.' || starts_identifier(next))
    {
        lexer.bump(1);
        bump_while(lexer, word);
    }
    if lexer.slice().ends_with(['e', 'E']) && lexer.remainder().starts_with(['+', '-']) {
        lexer.bump(1);
        bump_while(lexer, word);
    }
}

fn text(lexer: &mut Lexer<Kind>) -> bool {
    let mut escaped = false;
    for (at, character) in lexer.remainder().char_indices() {
        if character == '\n' || (character == '"' && !escaped) {
            lexer.bump(at + usize::from(character == '"'));
            return character == '"';
        }
        escaped = character == '\\' && !escaped;
    }
    lexer.bump(lexer.remainder().len());
    false
}
