use super::{assert_prints, assert_refused, folder};
use mindc::{Backend, Compiler, Tensor};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use std::collections::BTreeSet;

const NAMES: &str = "let (all, either, byte, range, not) = (%regex.conj, %regex.disj, %regex.lit, %regex.range, %regex.not_);
    let (optional, star, plus, unless) = (%regex.quant.optional, %regex.quant.star, %regex.quant.plus, %regex.neg_lookahead);
    let (any, empty, a, b, c) = (%regex.any, %regex.empty, byte 'a', byte 'b', byte 'c');";

const BYTES: &[u8] = b"abc1 \xE9";
/// Of every text, with the zero bytes that fill it up.
const ROOM: usize = 27;

#[derive(Clone, Debug)]
enum Pattern {
    Empty,
    /// Its ends, and whether it is the complement.
    Range(u8, u8, bool),
    All(Box<[Pattern; 2]>),
    Either(Box<[Pattern; 2]>),
    Repeat(char, Box<Pattern>),
    Unless(Box<Pattern>),
}

impl Pattern {
    fn any(looks_ahead: bool) -> impl Strategy<Value = Pattern> {
        let byte = || prop::sample::select(BYTES);
        let range = (byte(), byte(), any::<bool>()).prop_map(|(a, b, not)| Pattern::Range(a.min(b), a.max(b), not));
        let leaf =
            prop_oneof![1 => Just(Pattern::Empty), 4 => range, 4 => byte().prop_map(|a| Pattern::Range(a, a, false))];
        leaf.prop_recursive(5, 40, 2, move |inner| {
            (0..8, inner.clone(), inner).prop_map(move |(kind, a, b)| match kind {
                0..=2 => Pattern::Repeat(['?', '*', '+'][kind as usize], Box::new(a)),
                3 | 4 => Pattern::Either(Box::new([a, b])),
                5 if looks_ahead => Pattern::All(Box::new([Pattern::Unless(Box::new(a)), b])),
                _ => Pattern::All(Box::new([a, b])),
            })
        })
    }

    fn mim(&self) -> String {
        match self {
            Pattern::Empty => "empty".into(),
            Pattern::Range(a, b, false) => format!("range ({b}I8, {a}I8)"),
            Pattern::Range(a, b, true) => format!("not (range ({a}I8, {b}I8))"),
            Pattern::All(both) => format!("all ({}, {})", both[0].mim(), both[1].mim()),
            Pattern::Either(both) => format!("either ({}, {})", both[0].mim(), both[1].mim()),
            Pattern::Repeat(count, body) => {
                format!("{} ({})", ["optional", "star", "plus"]["?*+".find(*count).unwrap()], body.mim())
            }
            Pattern::Unless(body) => format!("unless ({})", body.mim()),
        }
    }

    /// For the `regex` crate: the pattern, and one for the prefixes of its matches.
    fn spelled(&self) -> [String; 2] {
        match self {
            Pattern::Empty => [String::new(), String::new()],
            Pattern::Range(a, b, not) => {
                let class = format!("[{}\\x{a:02x}-\\x{b:02x}]", if *not { "^" } else { "" });
                [class.clone(), format!("{class}?")]
            }
            Pattern::All(both) => {
                let [[a, in_a], [b, in_b]] = both.each_ref().map(Pattern::spelled);
                [format!("{a}{b}"), format!("(?:{in_a}|{a}{in_b})")]
            }
            Pattern::Either(both) => {
                let [a, b] = both.each_ref().map(Pattern::spelled);
                [0, 1].map(|side| format!("(?:{}|{})", a[side], b[side]))
            }
            Pattern::Repeat(count, body) => {
                let [body, inside] = body.spelled();
                [format!("(?:{body}){count}"), if *count == '?' { inside } else { format!("(?:{body})*{inside}") }]
            }
            Pattern::Unless(_) => unreachable!("the crate has no look-ahead"),
        }
    }

    /// Where a match may end that starts at one of these positions.
    fn ends(&self, text: &[u8], starts: &BTreeSet<usize>) -> BTreeSet<usize> {
        match self {
            Pattern::Empty => starts.clone(),
            Pattern::Range(a, b, not) => {
                let fits = |&&at: &&usize| text.get(at).is_some_and(|byte| (a..=b).contains(&byte) != *not);
                starts.iter().filter(fits).map(|at| at + 1).collect()
            }
            Pattern::All(both) => both[1].ends(text, &both[0].ends(text, starts)),
            Pattern::Either(both) => &both[0].ends(text, starts) | &both[1].ends(text, starts),
            Pattern::Repeat(count, body) => {
                let (mut ends, mut known) = (body.ends(text, starts), 0);
                while *count != '?' && ends.len() > std::mem::replace(&mut known, ends.len()) {
                    ends.extend(body.ends(text, &ends));
                }
                if *count == '+' { ends } else { &ends | starts }
            }
            Pattern::Unless(body) => {
                starts.iter().copied().filter(|&at| body.ends(text, &[at].into()).is_empty()).collect()
            }
        }
    }
}

/// Gives `check` each random pattern, each random text, and what the matchers say: over an array and over the memory,
/// from several starts, on the interpreter and in machine code.
fn for_random_cases<C: Fn(&[u8], bool, usize)>(looks_ahead: bool, checker: impl Fn(Pattern) -> C) {
    let runner = &mut TestRunner::deterministic();
    let patterns = prop::collection::vec(Pattern::any(looks_ahead), 48).new_tree(runner).unwrap().current();
    let text = (1..=BYTES.len(), 0..=ROOM)
        .prop_flat_map(|(kinds, length)| (0..BYTES.len(), prop::collection::vec(0..kinds, length)))
        .prop_map(|(first, picks)| Vec::from_iter(picks.iter().map(|pick| BYTES[(first + pick) % BYTES.len()])));
    let texts = prop::collection::vec(text, 36).new_tree(runner).unwrap().current();
    let calls: Vec<_> = patterns.iter().map(|pattern| format!("each ({})", pattern.mim())).collect();
    let room = ROOM + 1;
    let folder = folder(&format!(
        "{NAMES}
        lam extern f {{k: Nat}} (mem: M, texts: «k; «{ROOM}; I8»», starts: «k; Nat») =
            let (mem, pointer) = %mem.alloc («{room}; I8», 0) mem;
            let padded = ‹i: k; ‹j: {room}; texts#i#(%core.conv.u {ROOM} j)››;
            lam in_memory (pattern: RE, i: Idx k) =
                let (_, is_match, stop) = pattern (%mem.store (mem, pointer, padded#i), pointer, %core.idx {room} 0 starts#i);
                (is_match, %core.bitcast Nat stop);
            lam each (pattern: RE) = ‹i: k; (%regex.match pattern (texts#i, starts#i), in_memory (pattern, i))›;
            ({});",
        calls.join(", ")
    ));
    let starts: Vec<_> = texts.iter().enumerate().map(|(nth, text)| (nth % 9).min(text.len())).collect();
    let padded: Vec<u8> = texts.iter().flat_map(|text| text.iter().copied().chain([0; ROOM]).take(ROOM)).collect();
    let inputs = [
        Tensor::new(&[texts.len(), ROOM], &padded).unwrap(),
        Tensor::new(&[texts.len()], &Vec::from_iter(starts.iter().map(|&start| start as i64))).unwrap(),
    ];
    let checks: Vec<_> = patterns.into_iter().map(checker).collect();
    for compiler in [Compiler::new().backend(Backend::Interp), Compiler::new()] {
        let results = compiler.load(folder.path("case.mim")).unwrap().run("f", &inputs).unwrap();
        assert_eq!(results.len(), 4);
        for found in results.chunks(2) {
            assert_eq!(found[0].shape(), [checks.len(), texts.len()]);
            let (are_matches, stops) = (found[0].to_vec::<bool>().unwrap(), found[1].to_vec::<i64>().unwrap());
            for (nth, (is_match, stop)) in are_matches.into_iter().zip(stops).enumerate() {
                let (check, case) = (&checks[nth / texts.len()], nth % texts.len());
                check(&texts[case][starts[case]..], is_match, stop as usize - starts[case]);
            }
        }
    }
}

#[test]
fn matchers_agree_with_the_regex_crate() {
    for_random_cases(false, |pattern| {
        let [whole, prefix] =
            pattern.spelled().map(|text| regex::bytes::Regex::new(&format!("(?-u)^(?:{text})$")).unwrap());
        move |text, is_match, stop| {
            let longest = (0..=text.len()).rfind(|&length| prefix.is_match(&text[..length])).unwrap();
            assert_eq!((is_match, stop), (whole.is_match(&text[..longest]), longest), "{whole} on {text:?}");
        }
    });
}

#[test]
fn look_ahead_agrees_with_a_search() {
    for_random_cases(true, |pattern| {
        move |text, is_match, stop| {
            let ends = pattern.ends(text, &[0].into());
            assert!(is_match == ends.contains(&stop) && ends.last() <= Some(&stop), "{} on {text:?}", pattern.mim());
        }
    });
}

#[test]
fn look_ahead_reads_past_the_match() {
    let source = format!(
        "{NAMES} lam extern f {{n: Nat}} (text: «n; I8») = %regex.match (all (a, unless (all (star b, c)))) (text, 0);"
    );
    assert_prints(&source, &["text=[97, 98, 98, 98, 98, 98, 98, 98, 98, 98, 98, 99]"], "false\n1");
    assert_prints(&source, &["text=[97, 98, 98, 98, 98, 98, 98, 98, 98, 98, 98, 98]"], "true\n1");
}

#[test]
fn patterns_have_normal_forms() {
    let equal = [
        ("star (plus (optional a))", "star a"),
        ("optional (plus a)", "star a"),
        ("plus (plus a)", "plus a"),
        ("all (a, all (b, empty, c), all ())", "all (all (a, b), c)"),
        ("either (c, star a, a, either (b, star a))", "either (star a, range \"ca\")"),
        ("either (%regex.cls.d, %regex.cls.w)", "%regex.cls.w"),
        ("either (%regex.cls.S, %regex.cls.s)", "any"),
        ("not (either (a, %regex.cls.W, %regex.cls.d))", "either (range \"bz\", byte '_', range \"AZ\")"),
        ("either ()", "not any"),
    ];
    let claims = equal.map(|(a, b)| format!("let _ = %refly.equiv.struc_eq ({a}, {b});")).concat();
    let different = "let _ = %refly.equiv.struc_ne (either (any, all (a, b)), any);";
    folder(&format!("{NAMES} {claims} {different}")).mindc(&["check", "case.mim"]).succeeds();
}

#[test]
fn the_hash_depends_only_on_what_is_matched() {
    let artifact = |pattern: &str| {
        let folder =
            folder(&format!("{NAMES} lam extern f {{n: Nat}} (t: «n; I8») = %regex.match ({pattern}) (t, 0);"));
        folder.mindc(&["case.mim", "--emit=mic3", "-o", "f.mic3"]).succeeds();
        folder.read("f.mic3")
    };
    assert_eq!(artifact("all (a, star (all (b, a)))"), artifact("all (star (all (a, b)), a)"));
    assert_eq!(artifact("star (all (star a, star b))"), artifact("star (either (a, b))"));
}

#[test]
fn a_pattern_is_passed_on_and_picked_at_run_time() {
    let source = format!(
        "{NAMES} lam twice (pattern: RE)@ff: [Bool, Nat] = %regex.match (all ‹2; pattern›) (\"aabb\", 1);
        lam extern f (which: Bool) = (twice (plus (either (a, b))), %regex.match (plus a, plus b)#which (\"aabb\", 2));"
    );
    assert_prints(&source, &["which=true"], "true\n4\ntrue\n4");
    assert_prints(&source, &["which=false"], "true\n4\nfalse\n2");
}

#[test]
fn a_large_automaton_takes_a_byte_at_a_time() {
    let source = format!(
        "{NAMES} let ab = either (a, b);
        lam extern f (start: Nat) = %regex.match (all (star ab, a, all ‹12; ab›)) (\"babbbbbbbbbbbbc\", start);"
    );
    assert_prints(&source, &["start=0"], "true\n14");
    assert_prints(&source, &["start=2"], "false\n14");
}

#[test]
fn what_has_no_automaton_is_refused() {
    for (pattern, reason) in [
        ("all (star any, a, all ‹30; any›)", "more than 20000 states"),
        ("range (x, 'z')", "not known at compile time"),
        ("not (all (a, b))", "takes a set of bytes"),
    ] {
        assert_refused(&format!("{NAMES} lam extern f (x: I8) = %regex.match ({pattern}) (\"ab\", 0);"), reason);
    }
}
