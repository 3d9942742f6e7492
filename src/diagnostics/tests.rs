use super::*;

fn at(file: FileId, text: &str, part: &str) -> Span {
    let start = text.find(part).unwrap();
    Span::new(file, start..start + part.len())
}

#[test]
fn shows_each_place_under_its_line() {
    let (text, other) = ("let é = 1;\nlet b = é @ c;\n", "pub const c = 2;");
    let mut sources = Sources::default();
    let (library, main) = (sources.add("lib.mind", other), sources.add("main.mind", text));
    let error = Diagnostic::error(Code::DIMENSION_MISMATCH, at(main, text, "é @ c"), "no match")
        .label(at(library, other, "2"), "right")
        .label(at(main, text, "1"), "left")
        .suggest("tanspose", ["tanh", "transpose"]);
    let expected = "\
error[E3003]: no match
 --> main.mind:2:9
  |
1 | let é = 1;
  |         - left
2 | let b = é @ c;
  |         ^^^^^
  |
 ::: lib.mind:1:15
  |
1 | pub const c = 2;
  |               - right
  |
  = help: did you mean `transpose`?";
    assert_eq!(error.render(&sources, false), expected);
    assert!(error.render(&sources, true).contains('\x1b'));
    let json = error.to_json(&sources);
    assert_eq!(json["span"].to_string(), r#"{"file":"main.mind","line":2,"column":9,"end_line":2,"end_column":14}"#);
    assert_eq!((&json["code"], &json["labels"][0]["message"]), (&"E3003".into(), &"right".into()));
}

#[test]
fn cuts_a_long_line_and_keeps_its_column() {
    let text = format!("{}oops{}", "é".repeat(100_000), "x".repeat(100_000));
    let mut sources = Sources::default();
    let file = sources.add("long.mind", &text);
    let shown = Diagnostic::plain("m".repeat(100_000)).at(at(file, &text, "oops")).render(&sources, false);
    assert!(shown.len() < 3000 && shown.contains("long.mind:1:100001") && shown.contains("éoopsx"), "{shown}");
}

#[test]
fn any_span_can_be_shown() {
    let text = "é \n\n\tx\x1b[2J  \n";
    let mut sources = Sources::default();
    let file = sources.add("a.mind", text);
    for (start, end) in (0..text.len() + 3).flat_map(|start| (0..text.len() + 3).map(move |end| (start, end))) {
        let shown = Diagnostic::plain("m").at(Span::new(file, start..end)).render(&sources, false);
        let line = sources.locate(Span::new(file, start..end)).unwrap().line;
        assert!(shown.contains(&format!("a.mind:{line}:")) && !shown.contains('\x1b'), "{start}..{end}: {shown}");
    }
}

#[test]
fn suggests_only_near_names() {
    assert_eq!(closest("rnu", ["run", "test"]), Some("run"));
    assert_eq!(closest("weights", ["bias", "net"]), None);
    assert_eq!(list(["a", "b", "c"]), "`a`, `b` and `c`");
    assert!(list(["x"; 20]).ends_with("`x` and 12 more"));
}
