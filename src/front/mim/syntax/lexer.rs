//! Tokens, in their Unicode and ASCII spellings.

use crate::diagnostics::{Diagnostic, FileId, Span};
use crate::syntax::unreadable;
use logos::{FilterResult, Logos};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\f\u{feff}]+")]
#[logos(skip r"//[^\n]*")]
#[rustfmt::skip]
pub enum Token {
    #[regex(r"[_\p{XID_Start}]", |lexer| take_while(lexer, unicode_ident::is_xid_continue))] Name,
    #[regex(r"%[_a-zA-Z][_a-zA-Z0-9]*(\.[_a-zA-Z][_a-zA-Z0-9]*){1,2}")] Annex,
    #[regex(r"[+-]?([0-9]+|0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+)(_[0-9]+|[iI][0-9]+)?", |lexer| take_while(lexer, is_subscript))] Integer,
    #[regex(r"[+-]?[0-9]+(\.[0-9]*([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)")] Real,
    #[regex(r#""([^"\\\n]|\\.)*""#)] Text,
    #[regex(r"'([^'\\\n]|\\.)'")] Character,
    #[token("/*", block_comment)] Comment,
    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    #[token("«")] #[token("<<")] OpenArray,
    #[token("»")] #[token(">>")] CloseArray,
    #[token("‹")] #[token("<")] OpenPack,
    #[token("›")] #[token(">")] ClosePack,
    #[token("→")] #[token("->")] Arrow,
    #[token("⊥")] Bottom,
    #[token("*")] #[token("★")] Star,
    #[token(",")] Comma,
    #[token(":")] Colon,
    #[token(";")] Semicolon,
    #[token("=")] Equals,
    #[token("#")] Hash,
    #[token("@")] At,
    #[token("$")] Dollar,
    // The keywords, which are first read as names.
    Lam, Con, Fun, Lambda, LowerCn, LowerFn, Cn, Fn, Idx, Nat,
    Let, Ret, Axm, And, As, Ins, Extern, Where, End, Plugin, Import,
    EndOfFile,
}

fn keyword_or_name(word: &str) -> Token {
    match word {
        "bot" => Token::Bottom,
        "lam" => Token::Lam,
        "con" => Token::Con,
        "fun" => Token::Fun,
        "λ" | "lm" => Token::Lambda,
        "cn" => Token::LowerCn,
        "fn" => Token::LowerFn,
        "Cn" => Token::Cn,
        "Fn" => Token::Fn,
        "Idx" => Token::Idx,
        "Nat" => Token::Nat,
        "let" => Token::Let,
        "ret" => Token::Ret,
        "axm" => Token::Axm,
        "and" => Token::And,
        "as" => Token::As,
        "ins" | "insert" => Token::Ins,
        "extern" => Token::Extern,
        "where" => Token::Where,
        "end" => Token::End,
        "plugin" => Token::Plugin,
        "import" => Token::Import,
        _ => Token::Name,
    }
}

/// Words and numbers end by hand: the generated lexer cannot step back from inside a character such as `»`.
fn take_while(lexer: &mut logos::Lexer<Token>, belongs: fn(char) -> bool) {
    lexer.bump(lexer.remainder().len() - lexer.remainder().trim_start_matches(belongs).len());
}

fn is_subscript(character: char) -> bool {
    ('₀'..='₉').contains(&character)
}

fn block_comment(lexer: &mut logos::Lexer<Token>) -> FilterResult<(), ()> {
    let end = lexer.remainder().find("*/");
    lexer.bump(end.map_or(lexer.remainder().len(), |end| end + 2));
    if end.is_some() { FilterResult::Skip } else { FilterResult::Error(()) }
}

pub fn tokens(text: &str, file: FileId) -> Result<Vec<(Token, Span)>, Diagnostic> {
    let mut tokens = Vec::new();
    for (token, range) in Token::lexer(text).spanned() {
        let span = Span::new(file, range.clone());
        let rest = &text[text.floor_char_boundary(range.start)..];
        let token = token.map_err(|()| unreadable(rest, span))?;
        tokens.push((if token == Token::Name { keyword_or_name(&text[range]) } else { token }, span));
    }
    tokens.push((Token::EndOfFile, Span::new(file, text.len()..text.len())));
    Ok(tokens)
}

/// Whether it reads as one identifier, and not as a keyword.
pub fn is_plain_name(text: &str) -> bool {
    Token::lexer(text).eq([Ok(Token::Name)]) && keyword_or_name(text) == Token::Name
}
