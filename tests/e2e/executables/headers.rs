//! `.npy` headers, which executables and `mindc` must read alike. NumPy reads all those that are accepted here.

use super::{for_each_executable, npy_with_header, shell};
use crate::support::{Folder, MINDC};

const SAME: &str = "fn main(x: Tensor<f64, [n]>) -> Tensor<f64, [n]> { x }";

fn header(descr: &str, shape: &str) -> String {
    format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}, }}\n")
}

/// Files, and what each prints if it is read.
fn cases() -> Vec<(String, Vec<u8>, Option<String>)> {
    let types: [(&str, &str, &[u8], &str); 12] = [
        ("b1 ?", "bool", &[1], "1.0"),
        ("i1 b", "int8", &(-2i8).to_le_bytes(), "-2.0"),
        ("i2 h", "int16", &(-2i16).to_le_bytes(), "-2.0"),
        ("i4 i", "int32", &(-2i32).to_le_bytes(), "-2.0"),
        ("i8 l q", "int64", &(-2i64).to_le_bytes(), "-2.0"),
        ("u1 B", "uint8", &[200], "200.0"),
        ("u2 H", "uint16", &40_000u16.to_le_bytes(), "40000.0"),
        ("u4 I", "uint32", &3_000_000_000u32.to_le_bytes(), "3000000000.0"),
        ("u8 L Q", "uint64", &200u64.to_le_bytes(), "200.0"),
        ("f2 e", "float16", &0x3e00u16.to_le_bytes(), "1.5"),
        ("f4 f", "float32", &1.5f32.to_le_bytes(), "1.5"),
        ("f8 d", "float64", &1.5f64.to_le_bytes(), "1.5"),
    ];
    let mut cases = Vec::new();
    for (codes, name, data, value) in types {
        let printed = Some(format!("[{value}]\n"));
        cases.push((header(name, "(1,)"), data.to_vec(), printed.clone()));
        for (index, code) in codes.split(' ').enumerate() {
            cases.push((header(&format!(">{code}"), "(1,)"), data.iter().rev().copied().collect(), printed.clone()));
            let order = ["=", "", "|"][index];
            cases.push((header(&format!("{order}{code}"), "(1,)"), data.to_vec(), printed.clone()));
        }
    }
    let accepted = [
        header("f4", "(1,)"),
        header("|f4", "( 1L , )"),
        r#"{"shape":(1,),"fortran_order":True,"descr":"<f4"}"#.into(),
        " {u'descr' :\tu'<f4',\r\n u'fortran_order': False,\x0c u'shape': (1,)\n} \n".into(),
    ];
    let bad_types = ["", "<", "<float32", "f44", "f04", "f3", " f4", "<f4 ", "<<f4", "!f4", "<c4", "<U1", "|S4"];
    let bad_shapes = ["(1)", "[1]", "(01,)", "(1,,)", "(,)", "(1.0,)", "(-1,)", "(1 1,)", "1"];
    let bad_dictionaries = [
        "{'descr': '<f4', 'shape': (1,)}",
        "{'descr': '<f4', 'descr': '<f4', 'shape': (1,)}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1,), 'more': 1}",
        "{'descr': '<f4\", 'fortran_order': False, 'shape': (1,)}",
        "{' descr': '<f4', 'fortran_order': False, 'shape': (1,)}",
        "{'descr': '<f4', 'fortran_order': 0, 'shape': (1,)}",
        "{'descr': [('a', '<f4')], 'fortran_order': False, 'shape': (1,)}",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1,)} x",
        "{'descr': '<f4', 'fortran_order': False, 'shape': (1,)}\0",
        "{'descr': '<f4',\x01'fortran_order': False, 'shape': (1,)}",
        "{'descr': '",
    ];
    let refused = (bad_types.iter().map(|descr| header(descr, "(1,)")))
        .chain(bad_shapes.map(|shape| header("<f4", shape)))
        .chain(bad_dictionaries.map(String::from));
    cases.extend(accepted.map(|header| (header, 1.5f32.to_le_bytes().into(), Some("[1.5]\n".into()))));
    cases.extend(refused.map(|header| (header, 1.5f32.to_le_bytes().into(), None)));
    cases
}

fn check_reader(folder: &Folder, line: &str) {
    for (header, data, printed) in cases() {
        folder.write("x.npy", npy_with_header(&header, &data));
        let finished = shell(folder, line);
        let expected = (Some(printed.is_none().into()), printed.unwrap_or_default());
        assert_eq!((finished.0.status.code(), finished.stdout()), expected, "{header:?}\n{}", finished.stderr());
    }
}

#[test]
fn executables_read_numpys_spellings() {
    for_each_executable(SAME, |folder| check_reader(folder, "./case --input x.npy"));
}

#[test]
fn mindc_reads_the_same() {
    check_reader(&Folder::with_program(SAME), &format!("'{MINDC}' run case.mind --backend=interp --input x=x.npy"));
}
