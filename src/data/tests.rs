use super::*;
use crate::ir::{DType, Dim, DimOp, Port, Signature, Tensor};
use bytes::Bytes;
use proptest::prelude::*;
use std::io::Write;

fn port(path: &str, dtype: DType, shape: &[Dim]) -> Port {
    Port { path: path.into(), dtype, shape: shape.to_vec() }
}

fn shown(tensor: Result<Tensor, Problem>) -> String {
    tensor.map_or_else(|problem| problem, |tensor| tensor.to_string())
}

fn npy_file(fields: &str, data: &[u8]) -> Bytes {
    let header = format!("{{{fields}}}\n");
    [npy::MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes(), data].concat().into()
}

fn read_npy(descr: &str, shape: &str, data: &[u8], dtype: DType) -> String {
    let file = npy_file(&format!("'descr': {descr}, 'fortran_order': False, 'shape': {shape}"), data);
    shown(npy::read(&file).and_then(|array| array.into_tensor(dtype)))
}

#[test]
fn text_becomes_an_integer_only_when_exact() {
    let parse = |text, dtype| number::parse(text, dtype).map_or_else(|problem| problem, |value| value.to_string());
    assert_eq!(parse("9007199254740993.0", DType::I64), "9007199254740993");
    assert_eq!(parse("-1.200000000000000000e+01", DType::I32), "-12");
    assert_eq!(parse("-0.0", DType::U8), "0");
    assert_eq!(parse("TRUE", DType::F32), "1.0");
    for text in ["1.5", "1.00000000000000000001", "1e-400", "nan"] {
        assert!(parse(text, DType::I64).contains("not a whole number"), "{text}");
    }
    for (text, dtype) in
        [("256", DType::U8), ("2", DType::Bool), ("9223372036854775808", DType::I64), ("1e39", DType::F32)]
    {
        assert!(parse(text, dtype).contains("does not fit"), "{text}");
    }
    // Just above the midpoint of two f32 values, onto which an f64 in between would round.
    assert_eq!(parse("1.0000000596046447754", DType::F32), "1.0000001");
}

#[test]
fn literals() {
    let parse = |text| shown(literal::parse(text, DType::F32));
    assert_eq!(parse(" [[1, -2.5e1], [inf, nan],] "), "[[1.0, -25.0], [inf, nan]]");
    assert_eq!(parse("[[], []]"), "[[], []]");
    let deep = "[".repeat(100_000);
    for (text, problem) in [
        ("[[1, 2], [3]]", "ragged"),
        ("[1, [2]]", "ragged"),
        ("[1, 2", "missing"),
        ("[1,,2]", "missing"),
        ("[1 2]", "not a number"),
        ("[1]]", "follows"),
        (&deep, "nested"),
    ] {
        assert!(parse(text).contains(problem), "{text}: {}", parse(text));
    }
}

#[test]
fn npy_in_any_width_order_and_byte_order() {
    assert_eq!(read_npy("'>i2'", "(2,)", &[0xff, 0xfe, 1, 0], DType::I64), "[-2, 256]");
    assert_eq!(read_npy("'<f2'", "()", &[0, 0x3e], DType::F32), "1.5");
    assert_eq!(read_npy("'>f8'", "(1,)", &0.1f64.to_be_bytes(), DType::F32), "[0.1]");
    assert_eq!(read_npy("'|b1'", "(2,)", &[0, 7], DType::Bool), "[false, true]");
    assert_eq!(read_npy("'<f4'", "(0, 3)", &[], DType::F64), "[]");
    let columns = npy_file("'descr': '|u1', 'fortran_order': True, 'shape': (2, 1, 3)", &[1, 4, 2, 5, 3, 6]);
    assert_eq!(shown(npy::read(&columns).unwrap().into_tensor(DType::U8)), "[[[1, 2, 3]], [[4, 5, 6]]]");
}

#[test]
fn bad_npy_is_refused() {
    let half = [1f32.to_le_bytes(), 0.5f32.to_le_bytes()].concat();
    let nested = format!("{}{}", "[".repeat(3000), "]".repeat(3000));
    for (descr, shape, problem) in [
        ("'<f4'", "(1, 2)", "element [0, 1]: 0.5 is not a whole number"),
        ("'<f4'", "(3,)", "cut short"),
        ("'<f4'", "(1,)", "left over"),
        ("'<f4'", "(4294967296, 4294967296)", "impossible"),
        ("'<f4'", "(0, 4611686018427387904)", "impossible"),
        ("'<f4'", "(-2,)", "damaged"),
        ("'<f4'", &nested, "damaged"),
        ("'<c8'", "(1,)", "not plain numbers"),
        ("'|O'", "(1,)", "not plain numbers"),
        ("[('a', '<f8')]", "(1,)", "not plain numbers"),
    ] {
        let message = read_npy(descr, shape, &half, DType::I64);
        assert!(message.contains(problem), "{descr} {shape:.40}: {message}");
    }
}

struct Files(tempfile::TempDir);

impl Files {
    fn new() -> Files {
        Files(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, pieces: &[Bytes]) {
        std::fs::write(self.0.path().join(name), pieces.concat()).unwrap();
    }

    fn safetensors(&self, name: &str, members: &[(&str, f32)]) {
        let tensors: Vec<Tensor> = members.iter().map(|&(_, value)| crate::ir::Scalar::from(value).into()).collect();
        self.write(name, &to_safetensors(members.iter().map(|&(key, _)| key).zip(&tensors).collect()).unwrap());
    }

    /// `@` stands for the folder.
    fn supply(&self, arguments: &[&str]) -> String {
        let ports = ["net.a", "net.blocks.0.w", "x"].map(|path| port(path, DType::F32, &[]));
        let folder = format!("{}/", self.0.path().display());
        let arguments: Vec<String> = arguments.iter().map(|argument| argument.replace('@', &folder)).collect();
        match supply(&arguments, &ports.each_ref(), &[], &Reading::default()) {
            Ok(supplied) => {
                let values = supplied.values.into_iter().map(|(at, (value, _))| (at, value.expanded_to(DType::F32)));
                values.map(|(at, value)| format!("{}={value} ", ports[at].path)).collect()
            }
            Err(error) => error.render(&Default::default(), false).replace(&folder, ""),
        }
    }
}

#[test]
fn keys_are_paths_into_the_parameters() {
    let files = Files::new();
    files.safetensors("all=1.safetensors", &[("net.a", 1.0), ("net.blocks.0.w", 2.0), ("x", 3.0), ("unused", 4.0)]);
    files.safetensors("net.safetensors", &[("a", 1.0), ("blocks.0.w", 2.0)]);
    files.safetensors("part.safetensors", &[("a", 1.0)]);
    files.safetensors("other.safetensors", &[("y", 1.0), ("z", 1.0)]);
    let net = "net.a=1.0 net.blocks.0.w=2.0 ";
    assert_eq!(files.supply(&["@all=1.safetensors"]), format!("{net}x=3.0 "));
    assert_eq!(files.supply(&["x=5", "@all=1.safetensors"]), format!("{net}x=5.0 "));
    assert_eq!(files.supply(&["x=@part.safetensors:a"]), "x=1.0 ");
    for arguments in [
        &["net=@net.safetensors"][..],
        &["@net.safetensors"],
        &["net=@all=1.safetensors"],
        &["net=@part.safetensors", "net.blocks.0.w=2"],
    ] {
        assert_eq!(files.supply(arguments), net);
    }
    for (arguments, problem) in [
        (&["net=@part.safetensors"][..], "part.safetensors has no key `blocks.0.w`"),
        (&["@other.safetensors"], "no key of other.safetensors"),
        (&["net=@net.safetensors", "@all=1.safetensors"], "`net.a` is given twice"),
        (&["x=1", "x=2"], "`x` is given twice"),
        (&["nte=1"], "did you mean `net`?"),
        (&["net=1"], "made of 2 tensors"),
        (&["1"], "say which parameter"),
        (&["x=@nets.safetensors"], "did you mean `net.safetensors`?"),
    ] {
        assert!(files.supply(arguments).contains(problem), "{}", files.supply(arguments));
    }
}

#[test]
fn archives_are_read_key_by_key() {
    let files = Files::new();
    let header = r#"{"x":{"dtype":"BF16","shape":[],"data_offsets":[0,2]},"odd":{"dtype":"F8_E4M3","shape":[],"data_offsets":[2,3]}}"#;
    let whole = Bytes::from([&(header.len() as u64).to_le_bytes(), header.as_bytes(), &[0xc0, 0x3f, 0]].concat());
    files.write("w.safetensors", std::slice::from_ref(&whole));
    assert_eq!(files.supply(&["@w.safetensors"]), "x=1.5 ");
    for length in [0, 20, whole.len() - 1] {
        files.write("w.safetensors", &[whole.slice(..length)]);
        assert!(files.supply(&["@w.safetensors"]).contains("w.safetensors: the file is cut short"));
    }

    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, contents) in [("x.npy", to_npy(&crate::ir::Scalar::from(2.5f64).into()).concat()), ("junk.npy", vec![1])]
    {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&contents).unwrap();
    }
    let whole = Bytes::from(zip.finish().unwrap().into_inner());
    files.write("w.npz", std::slice::from_ref(&whole));
    assert_eq!(files.supply(&["@w.npz"]), "x=2.5 ");
    files.write("w.npz", &[whole.slice(..whole.len() / 2)]);
    assert!(files.supply(&["@w.npz"]).contains("w.npz: the .npz file is cut short"));
}

fn read_member(contents: &Bytes, key: &str, dtype: DType) -> Tensor {
    let source = file::Source::Memory(contents.clone());
    let (_, member) = safetensors::members(&source).unwrap().into_iter().find(|(name, _)| name == key).unwrap();
    member.read(&source).unwrap().into_tensor(dtype).unwrap()
}

#[test]
fn a_file_that_changes_while_it_is_read_is_refused() {
    let files = Files::new();
    let path = files.0.path().join("large");
    for length in [1 << 20, 10] {
        std::fs::write(&path, vec![1; 1 << 20]).unwrap();
        let writer = std::fs::File::options().write(true).open(&path).unwrap();
        writer.set_modified(std::time::UNIX_EPOCH).unwrap();
        let source = file::Source::open(&path).unwrap();
        let early = source.read(3..1 << 19).unwrap();
        std::fs::write(&path, vec![2; length]).unwrap();
        assert!(source.read_all().unwrap_err().to_string().contains("changed while it was being read"));
        assert!(early.iter().all(|&byte| byte == 1) && early.as_ptr().addr().is_multiple_of(64));
    }
}

#[test]
fn safetensors_of_the_right_type_are_not_copied() {
    let tensor = literal::parse("[1, 2]", DType::F32).unwrap();
    let file = Bytes::from(to_safetensors(vec![("w", &tensor)]).unwrap().concat());
    let read = read_member(&file, "w", DType::F32);
    assert_eq!(read.bytes().as_ptr(), file[file.len() - 8..].as_ptr());
}

#[test]
fn shapes_must_agree_across_parameters() {
    let longer = Dim::binary(DimOp::Add, Dim::Name(0), Dim::Const(1));
    let params = vec![port("x", DType::F32, &[longer]), port("y", DType::F32, &[Dim::Name(0)])];
    let signature = Signature { dims: vec!["n".into()], params, results: Vec::new() };
    let [two, three] = ["[1, 2]", "[1, 2, 3]"].map(|text| literal::parse(text, DType::F32).unwrap().into());
    assert_eq!(check_arguments(&signature, &[Some((&three, "a.npy")), Some((&two, "b.npy"))]), Ok(()));
    assert_eq!(check_arguments(&signature, &[Some((&two, "a.npy")), None]), Ok(()));
    let error = check_arguments(&signature, &[Some((&two, "a.npy")), Some((&two, "b.npy"))]).unwrap_err();
    assert_eq!(error.message, "`x` needs shape [n + 1], but a.npy has shape [2]");
    assert_eq!(error.notes, ["`n` is 2, from `y`"]);
}

fn any_tensor() -> impl Strategy<Value = Tensor> {
    (prop::sample::select(&DType::ALL[..]), prop::collection::vec(0..4i64, 0..4), any::<u64>()).prop_map(
        |(dtype, shape, seed)| {
            let bits =
                (1..=shape.iter().product::<i64>() as u64).map(|at| seed.wrapping_mul(at).rotate_left(at as u32));
            Tensor::from_elements(dtype, shape, bits.map(|bits| crate::ir::Scalar::from_bits(dtype, bits)))
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_written_reads_back(a in any_tensor(), b in any_tensor()) {
        let file = Bytes::from(to_npy(&a).concat());
        prop_assert_eq!(&npy::read(&file).unwrap().into_tensor(a.dtype()).unwrap(), &a);
        let file = Bytes::from(to_safetensors(vec![("a", &a), ("b", &b)]).unwrap().concat());
        for (key, tensor) in [("a", &a), ("b", &b)] {
            prop_assert_eq!(&read_member(&file, key, tensor.dtype()), tensor);
        }
        prop_assert_eq!(shown(literal::parse(&a.to_string(), a.dtype())), a.to_string());
    }

    #[test]
    fn a_cut_npy_file_is_refused(tensor in any_tensor(), cut in any::<prop::sample::Index>()) {
        let file = Bytes::from(to_npy(&tensor).concat());
        let read = npy::read(&file.slice(..cut.index(file.len()))).and_then(|array| array.into_tensor(tensor.dtype()));
        prop_assert!(read.is_err());
    }
}
