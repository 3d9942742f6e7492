//! What holds for any program: a fixed point, the same tree and the same comments.

use super::formatted;
use crate::diagnostics::FileId;
use crate::format::{is_error, meaning};
use crate::syntax::{Kind, outline};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

/// Every form of the syntax, a statement or two to a line.
const GRAMMAR: &str = include_str!("grammar.txt");
const FOLDERS: [&str; 6] = ["benches", "examples", "lit-tests", "runtime", "std", "tests"];

fn our_programs() -> Vec<String> {
    let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
    let paths = FOLDERS.iter().flat_map(|folder| glob::glob(&format!("{root}/{folder}/**/*.mind")).unwrap());
    paths.map(|path| std::fs::read_to_string(path.unwrap()).unwrap()).collect()
}

fn tree_of(text: &str) -> Option<String> {
    let (tree, _, errors) = outline::parse(text, FileId::LIBRARY);
    (!errors.iter().any(is_error)).then(|| meaning(&tree))
}

fn comments(text: &str) -> Vec<&str> {
    let comments = outline::pieces(text).filter(|(kind, _)| matches!(kind, Kind::LineComment | Kind::BlockComment));
    comments.map(|(_, range)| text[range].trim_end()).collect()
}

/// False for a text with syntax errors, which must be refused.
#[track_caller]
fn holds(text: &str) -> bool {
    let Some(tree) = tree_of(text) else {
        assert!(formatted(text).is_err());
        return false;
    };
    let once = formatted(text).unwrap_or_else(|errors| panic!("{errors:?}\n{text}"));
    assert!(tree_of(&once) == Some(tree), "{text}\n---\n{once}");
    assert_eq!(comments(&once), comments(text), "{text}\n---\n{once}");
    assert_eq!(formatted(&once).unwrap(), once, "{text}");
    assert!(!once.contains(" \n") && !once.contains("\n\n\n") && !once.starts_with('\n'), "{text}\n---\n{once}");
    true
}

/// With other spaces and new comments between its tokens. One place in `wildness` may get a line end that matters.
fn respaced(text: &str, random: &mut TestRng, wildness: u32) -> String {
    let (mut out, mut done, mut open) = (String::new(), 0, Vec::new());
    for (kind, range) in outline::pieces(text) {
        let (word, had_space) = (&text[range.clone()], range.start > done);
        done = range.end;
        // The parts of `2x?xf32` and the arguments of an attribute are copied as they are.
        let before = &text[text.floor_char_boundary(range.start.saturating_sub(300))..range.start];
        let is_inside = |(start, end)| before.rsplit_once(start).is_some_and(|(_, rest)| !rest.contains(end));
        let is_copied =
            [("tensor<2", '>'), ("repr(", ']'), ("extern(", ']'), ("collapse(", ']')].into_iter().any(is_inside);
        let may_break = matches!(open.last(), Some(&("(" | "["))) || out.ends_with([',', '{', ';', '\n']);
        let may_break = (may_break && word != "{" && !out.ends_with("diff")) || random.random_ratio(1, wildness);
        let number = random.random_range(0..1000);
        match random.random_range(0..40) {
            _ if is_copied || out.ends_with('.') => out.extend(had_space.then_some(' ')),
            0 => out += &format!(" /* {number} */ "),
            1 => out += "  \t",
            2 if may_break => out += &format!(" // {number}\n"),
            3 if may_break => out += &format!("\n// {number}\n"),
            4 if may_break => out += &format!(" /* {number}\n /* é */ */"),
            5 if may_break => out += &format!("\n\n\n/* {number} */\n"),
            6 if may_break => out += "\n",
            _ => out.extend(had_space.then_some(' ')),
        }
        match kind {
            Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace => open.push(word),
            // An attribute ends at its `]`, whatever is open in it.
            Kind::CloseBracket => open.truncate(open.iter().rposition(|&own| own == "[").unwrap_or(0)),
            Kind::CloseParen | Kind::CloseBrace => _ = open.pop(),
            _ => {}
        }
        out += word;
    }
    out
}

#[track_caller]
fn holds_respaced(text: &str, random: &mut TestRng) {
    let respaced = respaced(text, random, u32::MAX);
    assert!(holds(&respaced), "{:?}\n{respaced}", formatted(&respaced));
}

fn seeded() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::ChaCha)
}

#[test]
fn on_our_programs_and_their_respacings() {
    let (programs, mut random) = (our_programs(), seeded());
    let sound = programs.iter().filter(|text| holds(text)).count();
    let respacings = programs.iter().filter(|text| holds(&respaced(text, &mut random, u32::MAX))).count();
    assert!(sound > 100 && respacings > sound * 3 / 4, "{sound}, {respacings}");
}

#[test]
fn on_every_form_with_comments_anywhere() {
    assert!(holds(GRAMMAR));
    let mut random = seeded();
    (0..20).for_each(|_| holds_respaced(GRAMMAR, &mut random));
    let lines = GRAMMAR.lines().cycle().take(1500).filter(|line| holds(&respaced(line, &mut random, 2))).count();
    assert!(lines > 500, "{lines}");
}

#[test]
fn on_every_form_when_its_lines_must_break() {
    for length in [8, 20, 50, 130] {
        let lengthen = |(kind, range): (Kind, std::ops::Range<usize>)| match &GRAMMAR[range.clone()] {
            name if kind == Kind::Ident && name.len() == 1 => (range, name.repeat(length)),
            word => (range, word.to_owned()),
        };
        let (mut text, mut done) = (String::new(), 0);
        for (range, word) in outline::pieces(GRAMMAR).map(lengthen) {
            text.extend([&GRAMMAR[done..range.start], &word]);
            done = range.end;
        }
        assert!(holds(&text));
        let mut random = seeded();
        (0..10).for_each(|_| holds_respaced(&text, &mut random));
    }
}
