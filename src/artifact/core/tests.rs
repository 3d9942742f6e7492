use crate::artifact::open_one;
use crate::diagnostics::{Diagnostic, Sources};
use crate::interp;
use crate::ir::{DType, IRModule, Tensor};
use bytes::Bytes;

fn read(text: &str) -> Result<IRModule, Diagnostic> {
    open_one(&mut Sources::default(), "test.ir", Bytes::copy_from_slice(text.as_bytes()))?.into_module()
}

/// Runs one more instruction after some constants and `%x`, a `[?, 3]` that holds 0 to 5.
fn with(instruction: &str) -> Result<String, Diagnostic> {
    let module = read(&format!(
        "%x = Input() {{name: \"x#1\", note: \"a \\\" b\", sizes: [?, -3,], on: true, rate: 1.e-3,}} : Tensor<f32, [?, 3]> # é
         %m = ConstTensor([[1, 2.], [3e0, -4,],]) : Tensor<f32, [2, 2]>
         %größe = ConstTensor([7, 8, 9, 11]) : Tensor<i32, [2, 2]>
         3 = ConstTensor([1, 0, 1]) : Tensor<i64, [?]>
         %image = Reshape(%m, [1, 2, 2, 1]) : Tensor<f32, [1, 2, 2, 1]>
         %one = ConstTensor([[[[2]]]]) : Tensor<f32, [1, 1, 1, 1]>
         %batch = Reshape(%x, [-1, 3, 1]) : Tensor<f32, [?, 3, 1]>
         %y = {instruction}
         outputs: %y,"
    ))?;
    let x = Tensor::from_elements(DType::F32, vec![2, 3], (0..6).map(|element| (element as f32).into()));
    let results = interp::run(&module, module.entry("main").unwrap(), &[x], &mut Vec::new());
    Ok(results.map_or_else(|_| "fails".to_owned(), |results| results[0].to_string().replace(".0", "")))
}

#[test]
fn every_operation_computes_what_the_specification_says() {
    for (instruction, expected) in [
        ("ConstI64(-9223372036854775808) : Tensor<i64, []>", "-9223372036854775808"),
        ("ConstF64(0.5) : Tensor<f64, []>", "0.5"),
        ("ConstTensor([4]) : Tensor<i32, []>", "4"),
        ("%3", "[1, 0, 1]"),
        ("BinOp(Sub, %m, %one) {} : Tensor<f32, [1, 1, 2, 2]>", "[[[[-1, 0], [1, -6]]]]"),
        ("BinOp(Mul, %x, %x) : Tensor<f32, [2, ?]>", "[[0, 1, 4], [9, 16, 25]]"),
        ("BinOp(Add, %x, %x) : Tensor<f32, [5, 3]>", "fails"),
        ("Sum(%x, [], true) : Tensor<f32, []>", "15"),
        ("Sum(%x, [-1], true) : Tensor<f32, [?, 1]>", "[[3], [12]]"),
        ("Mean(%x, [1, 0], false) : Tensor<f32, []>", "2.5"),
        ("Mean(%größe, [1], false) : Tensor<i32, [2]>", "[7, 10]"),
        ("Reshape(%x, [?, 2]) : Tensor<f32, [?, 2]>", "[[0, 1], [2, 3], [4, 5]]"),
        ("Reshape(%x, [?, 4]) : Tensor<f32, [?, 4]>", "fails"),
        ("Transpose(%m, [1, 0]) : Tensor<f32, [2, 2]>", "[[1, 3], [2, -4]]"),
        ("ExpandDims(3, [2, 0]) : Tensor<i64, [1, 3, 1]>", "[[[1], [0], [1]]]"),
        ("Squeeze(%image, [3]) : Tensor<f32, [1, 2, 2]>", "[[[1, 2], [3, -4]]]"),
        ("Squeeze(%image, []) : Tensor<f32, [2, 2]>", "[[1, 2], [3, -4]]"),
        ("Index(%x, [1, 2]) : Tensor<f32, []>", "5"),
        ("Index(%x, [2, 0]) : Tensor<f32, []>", "fails"),
        ("Slice(%x, [1:9223372036854775807, -5:3:2]) : Tensor<f32, [?, 2]>", "[[3, 5]]"),
        ("Slice(3, [9:1]) : Tensor<i64, [0]>", "[]"),
        ("Gather(%m, 3) : Tensor<f32, [3, 2]>", "[[3, -4], [1, 2], [3, -4]]"),
        ("Dot(3, %3) : Tensor<i64, []>", "2"),
        ("MatMul(%m, %x) : Tensor<f32, [2, 3]>", "[[6, 9, 12], [-12, -13, -14]]"),
        ("MatMul(%x, %batch) : Tensor<f32, [?, ?, 1]>", "[[[5], [14]], [[14], [50]]]"),
        ("MatMul(%batch, %one) : Tensor<f32, [1, ?, 3, 1]>", "[[[[0], [2], [4]], [[6], [8], [10]]]]"),
        ("Conv2d(%image, %one, [2, 1], Same) : Tensor<f32, [1, 1, 2, 1]>", "[[[[2], [4]]]]"),
        ("Conv2d(%image, %one, [2, 2], Custom([[1, 0], [0, 0]])) : Tensor<f32, [1, 2, 1, 1]>", "[[[[0]], [[6]]]]"),
        ("Relu(%m) : Tensor<f32, [2, 2]>", "[[1, 2], [3, 0]]"),
        ("Neg(%größe) : Tensor<i32, [2, 2]>", "[[-7, -8], [-9, -11]]"),
    ] {
        assert_eq!(
            with(instruction).unwrap_or_else(|error| panic!("{instruction}: {error}")),
            expected,
            "{instruction}"
        );
    }
}

#[test]
fn what_breaks_a_rule_is_refused_at_its_place() {
    for (instruction, code) in [
        ("Relu(%m) : Tensor<f64, [2, 2]>", 2001),
        ("Relu(%m) : Tensor<f32, [4]>", 3002),
        ("Relu(%m) : Tensor<f32, [2, 3]>", 3003),
        ("Relu(%y) : Tensor<f32, [2, 2]>", 4001),
        ("Rely(%m) : Tensor<f32, [2, 2]>", 2002),
        ("Relu(%m) : Tensor<f32, [2, 2]> %m = ConstI64(1) : Tensor<i64, []>", 4002),
        ("Input() {name: \"x#1\"} : Tensor<f32, []>", 4002),
        ("BinOp(Add, %m, %größe) : Tensor<f32, [2, 2]>", 2004),
        ("BinOp(Pow, %m, %m) : Tensor<f32, [2, 2]>", 1100),
        ("ConstTensor([[1], [2, 3]]) : Tensor<f32, [2, 2]>", 3010),
        ("ConstTensor([1, 2]) : Tensor<f32, [3]>", 3010),
        ("ConstTensor([1.5]) : Tensor<i32, [1]>", 1005),
        ("Sum(%m, [0, -2], false) : Tensor<f32, []>", 3005),
        ("Reshape(%m, [-1, 3]) : Tensor<f32, [1, 3]>", 3007),
        ("Index(%m, [0]) : Tensor<f32, []>", 3002),
        ("Slice(3, [0:2:0]) : Tensor<i64, [2]>", 4010),
        ("MatMul(3, 3) : Tensor<i64, []>", 3002),
    ] {
        let error = with(instruction).unwrap_err();
        assert_eq!(error.code.map(|code| code.0), Some(code), "{instruction}: {error}");
        assert!(error.span.start > 400, "{instruction} is not located");
    }
    assert_eq!(read("outputs: %0").unwrap_err().code.unwrap().0, 4003);
}

#[test]
fn no_prefix_of_a_module_panics() {
    let text = "\u{feff}%0 = Input() {name: \"a\"} : Tensor<f32, [2]> # é\r\n%1 = Slice(%0, [0:1:1]) : Tensor<f32, [1]>\r\noutputs: %1";
    assert!(text.char_indices().all(|(end, _)| read(&text[..end]).is_err()));
    assert_eq!(read(text).unwrap().functions[0].signature.as_ref().unwrap().params[0].path, "a");
}
