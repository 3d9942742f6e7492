//! Tokens, in their Unicode and ASCII spellings.

use crate::diagnostics::{Diagnostic, FileId, Span};
use crate::syntax::unreadable;
use logos::{FilterResult, Logos};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\f\u{feff}]+")]
#[logos(skip r"//[^\n]*")]
#[rustfmt::skip]
pub enum Token {
    #[regex(r"[_\p{XID_Start}]", |lexer| take_while(lexer, |c| c == '.' || unicode_ident::is_xid_continue(c)))] Name,
    #[regex(r"%[_a-zA-Z][_a-zA-Z0-9]*(\.[_a-zA-Z][_a-zA-Z0-9]*){0,2}")] Annex,
    #[regex(r"[+-]?([0-9]+|0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+)(_[0-9]+|[iI][0-9]+)?", |lexer| take_while(lexer, is_subscript))] Integer,
    #[regex(r"[+-]?([0-9]+(\.[0-9]*([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)|\.[0-9]+([eE][+-]?[0-9]+)?)")]
    #[regex(r"[+-]?0[xX]([0-9a-fA-F]+(\.[0-9a-fA-F]*)?|\.[0-9a-fA-F]+)[pP][+-]?[0-9]+")] Real,
    #[regex(r#""([^"\\\n]|\\.)*""#)] Text,
    #[regex(r"'([^'\\\n]|\\.)'")] Character,
    #[token("/*", block_comment)] Comment,
    #[token("(")] OpenParen,
    #[token(")")] CloseParen,
    #[token("[")] OpenBracket,
    #[token("]")] CloseBracket,
    #[token("{")] OpenBrace,
    #[token("}")] CloseBrace,
    #[token("«")] #[token("⟪")] #[token("<<")] OpenArray,
    #[token("»")] #[token("⟫")] #[token(">>")] CloseArray,
    #[token("‹")] #[token("⟨")] #[token("<")] OpenPack,
    #[token("›")] #[token("⟩")] #[token(">")] ClosePack,
    #[token("→")] #[token("->")] Arrow,
    #[token("⊥")] Bottom,
    #[token("⊤")] Top,
    #[token("□")] Universe,
    #[token("⦃")] OpenSingleton,
    #[token("⦄")] CloseSingleton,
    #[token("∪")] Union,
    #[token("|")] Bar,
    #[token("=>")] FatArrow,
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
    Rec, CCon, CFun, Inj, Type, RuleType, Match, With, Rule, Norm, When,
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

/// Words that people also use as names. Each is a keyword except in a file that declares it.
fn soft_keyword(word: &str) -> Option<Token> {
    Some(match word {
        "rec" => Token::Rec,
        "ccon" => Token::CCon,
        "cfun" => Token::CFun,
        "inj" => Token::Inj,
        "Type" => Token::Type,
        "Rule" => Token::RuleType,
        "match" => Token::Match,
        "with" => Token::With,
        "rule" => Token::Rule,
        "norm" => Token::Norm,
        "when" => Token::When,
        _ => return None,
    })
}

fn mark_soft_keywords(text: &str, tokens: &mut [(Token, Span)]) {
    use Token::*;
    let word = |(token, span): (Token, Span)| {
        soft_keyword(&text[span.start as usize..span.end as usize]).filter(|_| token == Name)
    };
    let has_arms = tokens.iter().any(|&(token, _)| token == FatArrow);
    let mut names = if has_arms { Vec::new() } else { vec![Match, With, Rule, Norm, When] };
    let mut start = 0;
    for run in tokens.chunk_by(|a, b| (a.0, b.0) == (Name, Name)) {
        let before = if start == 0 { Semicolon } else { tokens[start - 1].0 };
        start += run.len();
        let after = tokens.get(start).map_or(EndOfFile, |&(token, _)| token);
        let are_parameters = matches!(before, OpenParen | OpenBracket | OpenBrace | Comma) && after == Colon;
        for (position, &token) in run.iter().enumerate() {
            let is_declared = (position == 0 && matches!(before, Let | Lam | Con | Fun | Extern | As | Ret))
                || (position + 1 == run.len() && matches!(after, Comma | CloseParen | Colon | Semicolon));
            names.extend(word(token).filter(|word| (is_declared || are_parameters) && !names.contains(word)));
        }
    }
    for token in tokens {
        token.0 = word(*token).filter(|word| !names.contains(word)).unwrap_or(token.0);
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
    mark_soft_keywords(text, &mut tokens);
    tokens.push((Token::EndOfFile, Span::new(file, text.len()..text.len())));
    Ok(tokens)
}

/// Whether it reads as one identifier, and not as a keyword.
pub fn is_plain_name(text: &str) -> bool {
    Token::lexer(text).eq([Ok(Token::Name)]) && keyword_or_name(text) == Token::Name && soft_keyword(text).is_none()
}
