use super::{Settings, read};
use crate::data::Decimal;
use crate::ir::{DType, Dim, Port};
use proptest::prelude::*;

const MATRIX: &[Dim] = &[Dim::Name(0), Dim::Name(1)];
const VECTOR: &[Dim] = &[Dim::Name(0)];
const PAIRS: &[Dim] = &[Dim::Name(0), Dim::Const(2)];
const VALUES: &str = "[[1.5, -2.0], [3.0, 4.25]]";

fn read_as(text: impl AsRef<[u8]>, shape: &[Dim]) -> (String, String) {
    read_with(text, shape, Settings::default())
}

/// The tensor or the problem, and the remarks.
fn read_with(text: impl AsRef<[u8]>, shape: &[Dim], settings: Settings) -> (String, String) {
    let mut remarks = Vec::new();
    let port = Port { path: "x".into(), dtype: DType::F64, shape: shape.to_vec() };
    let tensor = read(text.as_ref(), &port, settings, &mut remarks);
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

#[test]
fn row_names_are_no_column() {
    for text in [
        "\"a\" \"b\"\n\"1\" 1.5 -2\n\"2\" 3 4.25\n",
        "\"a\"\t\"b\"\n\"7\"\t1.5\t-2\n\"3\"\t3\t4.25\n",
        "\"1\" 1.5 -2\n\"2\" 3 4.25\n",
        "\"a\" \"b\"\n\"Mazda RX4\" 1.5 -2\n\"Fiat, 128\" 3 4.25\n",
        "\"2020\" \"2021\"\n\"1\" 1.5 -2\n\"2\" 3 4.25\n",
        "a,b\n1,1.5,-2\n2,3,4.25\n",
        "a b\nx 1.5 -2\ny 3 4.25\n",
        "\"\",\"a\",\"b\"\n\"1\",1.5,-2\n\"2\",3,4.25\n",
        "\"\";\"a\";\"b\"\n\"1\";1,5;-2\n\"2\";3;4,25\n",
        ",a,b\n2024-01-01 10:00:00,1.5,-2\n2024-01-02 10:00:00,3,4.25\n",
        ",a,b\n#ff0000,1.5,-2\nblue,3,4.25\n",
        ",a,b\n0,1.5,-2\n#1,9,9\n2,3,4.25\n",
        ",,a,b\nx,0,1.5,-2\nx,1,3,4.25\n",
        ",Unnamed: 0,a,b\n0,5,1.5,-2\n1,6,3,4.25\n",
        ",2020,2021\n0,1.5,-2\n1,3,4.25\n",
        " 0 1\n0 1.5 -2\n1 3 4.25\n",
    ] {
        let shape = if text.starts_with(' ') { PAIRS } else { MATRIX };
        assert_eq!(read_as(text, shape).0, VALUES, "{text:?}");
    }
    for text in [",0\n0,1.5\n1,3.0\n", ",price\nx,1.5\ny,3.0\n", "0,1.5\n1,3.0\n", "\"x\"\n\"1\" 1.5\n\"2\" 3\n"] {
        assert_eq!(read_as(text, VECTOR).0, "[1.5, 3.0]", "{text:?}");
    }
}

#[test]
fn a_doubt_names_the_flag_that_settles_it() {
    let header = |given| Settings { header: Some(given), ..Settings::default() };
    let names = |given| Settings { row_names: Some(given), ..Settings::default() };
    let comma =
        |given| Settings { decimal: Some(if given { Decimal::Comma } else { Decimal::Point }), ..<_>::default() };
    type Answer<'a> = &'a dyn Fn(bool) -> Settings<'static>;
    let cases: [(_, _, Answer, _, _); 8] = [
        ("0,1\n5.5,6\n", "--header x=yes", &header, "[[5.5, 6.0]]", "[[0.0, 1.0], [5.5, 6.0]]"),
        ("0\n7\n", "--header x=yes", &header, "[[7.0]]", "[[0.0], [7.0]]"),
        ("0,5.5\n1,6\n", "--row-names x=yes", &names, "[[5.5], [6.0]]", "[[0.0, 5.5], [1.0, 6.0]]"),
        ("a b\n7 5 6\n", "--row-names x=yes", &names, "[[5.0, 6.0]]", "[[7.0, 5.0, 6.0]]"),
        (",a\n0.5,6\n", "--row-names x=yes", &names, "[[6.0]]", "[[0.5, 6.0]]"),
        ("x\n4,5\n2,7\n", "--decimal x=comma", &comma, "[[4.5], [2.7]]", "[[4.0, 5.0], [2.0, 7.0]]"),
        ("1,5\n2,25\n", "--decimal x=comma", &comma, "[[1.5], [2.25]]", "[[1.0, 5.0], [2.0, 25.0]]"),
        ("1,05\n2,7\n", "--decimal x=comma", &comma, "[[1.05], [2.7]]", "[[1.0, 5.0], [2.0, 7.0]]"),
    ];
    for (text, flag, settings, yes, no) in cases {
        assert!(read_as(text, MATRIX).0.contains(flag), "{text:?}: {}", read_as(text, MATRIX).0);
        assert_eq!([true, false].map(|given| read_with(text, MATRIX, settings(given)).0), [yes, no], "{text:?}");
    }
    let years = format!("2020,2021\n{}", "0.5,1.5\n".repeat(5));
    assert!(read_as(years, MATRIX).0.contains("--header x=yes"));
    for text in ["1,5\n2,7\n", "1,5\n2\n"] {
        assert!(read_as(text, VECTOR).0.contains("--decimal x=comma"), "{text:?}");
    }
    assert!(read_as("\"b\"\n\"1\" -2\n\"2\" 4,25\n", VECTOR).0.contains("--decimal x=comma"));
    assert_eq!(read_with("1,5 -2\n3 4,25\n", MATRIX, comma(true)).0, VALUES);
    assert_eq!(read_with("\"1,5\",-2\n3,\"4,25\"\n", MATRIX, comma(true)).0, VALUES);
    assert_eq!(read_with("1,234\t5\n", MATRIX, comma(true)).0, "[[1.234, 5.0]]");
    assert!(read_with("1.5;5\n", MATRIX, comma(true)).0.contains("`--decimal` says"));
    assert_eq!(read_with("a,b\n1.5,-2\n3,4.25\n", MATRIX, header(true)).0, VALUES);
    assert_eq!(read_with("day,a,b\nMon,1.5,-2\nTue,3,4.25\n", MATRIX, names(true)).0, VALUES);
}

#[test]
fn what_fits_the_parameter_in_one_way_needs_no_flag() {
    let square = [Dim::Const(2), Dim::Const(2)];
    assert_eq!(read_as("0,1\n1.5,-2\n3,4.25\n", &square).0, VALUES);
    assert_eq!(read_as("0,1\n1,0\n", &square).0, "[[0.0, 1.0], [1.0, 0.0]]");
    assert_eq!(read_as("0,1.5,-2\n1,3,4.25\n", PAIRS).0, VALUES);
    assert_eq!(read_as("0,5\n1,25\n", PAIRS), ("[[0.0, 5.0], [1.0, 25.0]]".into(), String::new()));
    assert_eq!(read_as("\"x\"\n1,5\n2\n", VECTOR).0, "[1.5, 2.0]");
    assert_eq!(read_as("0,1,2\n", VECTOR).0, "[0.0, 1.0, 2.0]");
    for text in ["a,b\n0,1\n1,0\n", "# a,b\n0,1\n1,0\n"] {
        assert_eq!(read_as(text, MATRIX).0, "[[0.0, 1.0], [1.0, 0.0]]", "{text:?}");
    }
    assert_eq!(read_as("1,2\n3,4\n", MATRIX).0, "[[1.0, 2.0], [3.0, 4.0]]");
    assert_eq!(read_as("\"2020\",\"2021\"\n1.5,-2\n3,4.25\n", MATRIX).0, VALUES);
}

#[test]
fn a_spreadsheets_error_is_no_comment() {
    for error in ["#SPILL!", "#CALC!", "#BLOCKED!", "#GETTING_DATA", "#NV", "#N/D", "#¿NOMBRE?", "#ДЕЛ/0!", "Err:502"]
    {
        for (text, row) in [("1,2\n@,4\n", 2), ("@,4\n1,2\n", 1), ("@\n1\n", 1), ("a,b\n1,2\n@,\n", 3)] {
            let (message, _) = read_as(text.replace('@', error), MATRIX);
            assert!(message.starts_with(&format!("row {row}, column 1: `{error}` is no value")), "{text:?}: {message}");
        }
    }
    assert!(read_as("1;2\n#HIÁNYZIK;4\n", MATRIX).0.starts_with("row 2, column 1"));
    assert_eq!(read_as("1.5,-2\n# CHECK THIS!\n#9,9\n3,4.25\n", MATRIX).0, VALUES);
}

#[test]
fn columns_are_chosen_by_name() {
    let choose = |text: &str, names: &[&str]| {
        let names: Vec<String> = names.iter().map(|&name| name.into()).collect();
        read_with(text, MATRIX, Settings { columns: Some(&names), ..Settings::default() }).0
    };
    for text in [
        "Report\nwho,b,note,a\nAnn Lee,-2,,1.5\n#2,4.25,\"x; y, z\",3\n",
        "who,a,b,note\nx;y,1.5,-2,\nz;w,3,4.25,\n",
        "\"a\" \"b\" \"c\"\n\"1\" 1.5 -2 NA\n\"2\" 3 4.25 \"two words\"\n",
        "# a b\n1.5 -2\n3 4.25\n",
        "a;b;\n1,5;-2;\n3;4,25;\n",
        "a,b\n1.5,-2,\n3,4.25,\n",
    ] {
        assert_eq!(choose(text, &["a", "b"]), VALUES, "{text:?}");
    }
    assert_eq!(choose(",0,1\n0,-2,1.5\n1,4.25,3\n", &["1", "0"]), VALUES);
    for (text, problem) in [
        ("a,c\n1,2\n", "there is no column `b`: row 1 has `a` and `c`"),
        ("1,2\n", "no row has the column names"),
        ("a,b,a\n1,2,3\n", "names 2 columns `a`"),
        ("a,b\n1.5,2,3\n", "--row-names x=yes"),
        ("who,a,b\nAnn,1,2\nLee, Bo,3,4\n", "row 3 ends at column 4"),
        ("who,a,b\nAnn,1,2\nTotal,1,2\n", "row 3, `Total,1,2`, looks like the sum"),
        ("a,b\n1,NA\n", "row 2, column 2"),
    ] {
        assert!(choose(text, &["a", "b"]).contains(problem), "{text:?}: {}", choose(text, &["a", "b"]));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_flag_makes_a_panic(text in "[01a,,; \"#\n\n]{0,20}", flags: [Option<bool>; 3], chooses: bool) {
        let names = ["a".to_owned()];
        let decimal = flags[2].map(|comma| if comma { Decimal::Comma } else { Decimal::Point });
        let settings = Settings { header: flags[0], row_names: flags[1], decimal, columns: chooses.then_some(&names) };
        let (outcome, _) = read_with(&text, MATRIX, settings);
        prop_assert!(outcome.starts_with("[[") || outcome.contains("row"), "{outcome}");
    }

    #[test]
    fn any_text_gives_numbers_or_a_message(text in "[01a,,;\t \"#.\n\n\u{feff}é-]{0,24}") {
        let (outcome, _) = read_as(&text, MATRIX);
        prop_assert!(outcome.starts_with("[[") || outcome.contains("row"), "{outcome}");
    }
}
