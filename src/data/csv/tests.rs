use super::read;
use crate::ir::{DType, Dim, Port};
use proptest::prelude::*;

const MATRIX: &[Dim] = &[Dim::Name(0), Dim::Name(1)];
const VALUES: &str = "[[1.5, -2.0], [3.0, 4.25]]";

/// The tensor or the problem, and the remarks.
fn read_as(text: impl AsRef<[u8]>, shape: &[Dim]) -> (String, String) {
    let mut remarks = Vec::new();
    let tensor =
        read(text.as_ref(), &Port { path: "x".into(), dtype: DType::F64, shape: shape.to_vec() }, &mut remarks);
    (tensor.map_or_else(|problem| problem, |tensor| tensor.to_string()), remarks.join("\n"))
}

#[test]
fn spellings_of_one_table() {
    for text in [
        "1.5,-2\n3,4.25",
        "\u{feff}1.5,-2\r\n3,4.25\r\n\r\n",
        "1.5,-2\r3,4.25\r",
        "\"1.5\",\"-2\"\n\"3\", \"4.25\"\n",
        "1.5 , \u{2212}2\n+3 , 4.25e0\n",
        "1.5\t-2\n3\t4.25\n",
        "1,5\t-2\n3\t4,25\n",
        "1,5;-2\n3;4,25\n",
        "\"1,5\",-2\n3,\"4,25\"\n",
        "1.5|-2\n3|4.25\n",
        "  1.5   -2\n    3 4.25 \n",
    ] {
        assert_eq!(read_as(text, MATRIX), (VALUES.into(), String::new()), "{text:?}");
    }
    let utf16: Vec<u8> = "\u{feff}1.5\t-2\r\n3\t4.25\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(read_as(utf16, MATRIX).0, VALUES);
    assert_eq!(read_as("1\u{a0}234,5;1'000'000\n", MATRIX).0, "[[1234.5, 1000000.0]]");
}

#[test]
fn whatever_is_skipped_is_mentioned() {
    for (text, remark) in [
        (&b"a,b\n1.5,-2\n3,4.25\n"[..], "header in row 1: `a,b`"),
        (b"Gr\xf6\xdfe;b\n1,5;-2\n3;4,25\n", "header in row 1"),
        (b"Sales; all, by year\n\n2024-01-02\na,b\n1.5,-2\n3,4.25\n", "header in rows 1 to 4"),
        (b"\"two\nlines\",\"b, c\"\n1.5,-2\n3,4.25\n", "header in row 1"),
        (b"sep=;\n1,5;-2\n3;4,25\n", "header in row 1"),
        (b"# x 1\n1.5 -2\n3 4.25\n", "header in row 1"),
        (b",a,b\n0,1.5,-2\n1,3,4.25\n", "skipped column 1"),
        (b",0,1\n0,1.5,-2\n1,3,4.25\n", "skipped column 1"),
        (b",1.5,-2,\n,3,4.25,\n,,,\n", "empty columns"),
        (b"1.5,-2\n\n3,4.25\n", "the first at row 2"),
        (b"1.5,-2\n,\n3,4.25\n", "the first at row 2"),
    ] {
        let (values, remarks) = read_as(text, MATRIX);
        assert_eq!(values, VALUES, "{}", text.escape_ascii());
        assert!(remarks.contains(remark), "{}: {remarks}", text.escape_ascii());
    }
    assert!(read_as("0,1,2\n5,6,7\n", MATRIX).1.contains("is read as data"));
    assert!(read_as("1.234;5\n", MATRIX).1.contains("not as thousands"));
}

#[test]
fn damage_is_refused_with_its_row() {
    for (text, problem) in [
        ("1,,3\n4,5,6\n", "row 1, column 2: the cell is empty"),
        ("1,2,\n4,5,6\n", "row 1, column 3: the cell is empty"),
        ("a,b,c\n1,2,\n4,5,\n", "row 2, column 3: the cell is empty"),
        ("NA,NA\n1,2\n", "row 1, column 1: `NA` is no value"),
        ("1,2\n#N/A,3\n", "row 2, column 1: `#N/A` is no value"),
        ("x,2\n1,2\n", "row 1, column 1: `x` is not a number"),
        ("a\n1\n\"\"\n2\n", "row 3, column 1: the cell is empty"),
        ("a,b\r\n\r\n1,2\r\n3\r\n", "row 4 ends at column 1, but row 3 at column 2"),
        ("1,2\n3,4,5\n", "row 2 ends at column 3, but row 1 at column 2"),
        ("1,2\n3,4\nTotal,6\n", "row 3, column 1"),
        ("a,b,c\n1,2\n3,4\n", "the header in row 1 has 3 columns"),
        ("name,x\nann,1\nbob,2\n", "row 2, column 1: `ann` is not a number"),
        ("1\t2\n\t3\n", "row 2, column 1: the cell is empty"),
        ("1,234\t5\n", "decimal comma or a thousands separator"),
        ("1.234,5;6\n", "thousands separators"),
        ("1,5;2.5\n", "differ in their decimal marks"),
        ("", "no rows of numbers"),
        ("a,b\n", "no rows of numbers"),
    ] {
        let (message, _) = read_as(text, MATRIX);
        assert!(message.contains(problem), "{text:?}: {message}");
    }
}

#[test]
fn the_parameter_decides_the_rank() {
    assert_eq!(read_as("7\n", &[]).0, "7.0");
    assert_eq!(read_as("1\n2\n", &[Dim::Name(0)]).0, "[1.0, 2.0]");
    assert_eq!(read_as("1,2\n", &[Dim::Name(0)]).0, "[1.0, 2.0]");
    assert_eq!(read_as("1,2,3,4\n", &[Dim::Name(0), Dim::Const(2), Dim::Const(2)]).0, "[[[1.0, 2.0], [3.0, 4.0]]]");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_gives_numbers_or_a_message(text in "[01a,,;\t \"#.\n\n\u{feff}é-]{0,24}") {
        let (outcome, _) = read_as(&text, MATRIX);
        prop_assert!(outcome.starts_with("[[") || outcome.contains("row"), "{outcome}");
    }
}
