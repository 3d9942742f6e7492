//! An `.mlir` file goes wherever a MIND file does.

use crate::support::{BACKENDS, Folder};
use mindc::{Compiler, Tensor};

const WEIGHTED: &str = "
func.func @weighted(%x: tensor<?xf32>, %w: tensor<?xf32>) -> f32 {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %square = arith.mulf %x, %x : tensor<?xf32>
  %sum = linalg.dot ins(%square, %w : tensor<?xf32>, tensor<?xf32>) outs(%zero : tensor<f32>) -> tensor<f32>
  %result = tensor.extract %sum[] : tensor<f32>
  return %result : f32
}";

const INPUTS: [&str; 2] = ["--input=arg0=[1,2]", "--input=arg1=[3,4]"];

fn weighted() -> Folder {
    let folder = Folder::new();
    folder.write("case.mlir", WEIGHTED);
    folder
}

#[test]
fn it_runs_on_every_back_end_and_takes_every_flag() {
    let folder = weighted();
    let run = |flags: &[&str]| folder.mindc(&[&["run", "case.mlir"], flags].concat());
    for backend in BACKENDS {
        assert_eq!(run(&[INPUTS[0], INPUTS[1], "--backend", backend]).succeeds(), "19.0\n");
        run(&[INPUTS[0], "--input=arg1=[3]", "--backend", backend]).fails_with(&["E6001", "case.mlir:5"]);
    }
    let gradient = run(&[INPUTS[0], "--bind=arg1=[3,4]", "--dim=d0=2", "--grad=arg0", "--backend=interp"]);
    assert_eq!(gradient.succeeds(), "19.0\n[6.0, 16.0]\n");
    folder.mindc(&["check", "case.mlir"]).succeeds();
}

#[test]
fn it_is_saved_and_sealed_and_imported() {
    let folder = weighted();
    folder.mindc(&["case.mlir", "--emit=mic3", "-o", "case.mic3"]).succeeds();
    assert_eq!(folder.mindc(&["run", "case.mic3", "--backend=interp", INPUTS[0], INPUTS[1]]).succeeds(), "19.0\n");
    folder.mindc(&["case.mlir", "--emit=shared", "-o", "case.so"]).succeeds();
    folder.mindc(&["verify", "case.so"]).succeeds();
    folder.write(
        "user.mind",
        "import \"case.mlir\";\nfn main() { print(grad(|x| weighted(x, [3.0, 4.0]))([1.0, 2.0])) }",
    );
    assert_eq!(folder.mindc(&["run", "user.mind", "--backend=interp"]).succeeds(), "[6.0, 16.0]\n");
}

#[test]
fn rust_loads_it() {
    let folder = weighted();
    let compiler = Compiler::new();
    let inputs = [[1.0f32, 2.0], [3.0, 4.0]].map(|elements| Tensor::new(&[2], &elements).unwrap());
    for program in [compiler.load(folder.path("case.mlir")), compiler.compile(WEIGHTED)] {
        assert_eq!(program.unwrap().run("weighted", &inputs).unwrap()[0].to_vec::<f32>().unwrap(), [19.0]);
    }
}

#[test]
fn the_dialect_keeps_the_hash_and_linalg_the_derivatives() {
    let folder = Folder::with_program(
        "pub fn f(x: Tensor<f32, [n, 3]>) -> f32 {
            sum(softmax(x) * sigmoid(x) + log_softmax(x, axis=0) * gelu(x) + gelu(x, approximate=true))
        }",
    );
    folder.mindc(&["case.mind", "--emit=mlir", "-o", "dialect.mlir"]).succeeds();
    folder.mindc(&["case.mind", "--emit=linalg", "-o", "linalg.mlir"]).succeeds();
    let saved = |file| folder.mindc(&[file, "--emit=mic1"]).succeeds();
    assert_eq!(saved("dialect.mlir"), saved("case.mind"));
    let gradient = |file| {
        let text =
            folder.mindc(&["run", file, "--backend=interp", "--grad", "--input=x=[[1,2,-3],[0.5,0,4]]"]).succeeds();
        Vec::from_iter(text.split([' ', '\n', ',', '[', ']']).filter_map(|number| number.parse::<f32>().ok()))
    };
    let (expected, found) = (gradient("case.mind"), gradient("linalg.mlir"));
    assert_eq!((expected.len(), found.len()), (7, 7));
    assert!(expected.iter().zip(&found).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?} is not {expected:?}");
}

/// The sizes are too large for any two orders to agree by chance.
#[test]
fn windows_and_lines_keep_their_bits_in_linalg() {
    let folder = Folder::with_program(
        "pub fn main() {
            let (x, w) = (randn([2, 7, 6, 40], seed=1), randn([3, 3, 40, 2], seed=2));
            let y = conv2d(x, w, strides=[2, 1], padding=\"same\");
            let pooled = avgpool2d(x, [6, 6]) * maxpool2d(x, [6, 6]);
            let loss = sum(y * y) + sum(pooled) + sum(avgpool2d(y, [3, 3], padding=\"same\"));
            let each = conv2d(x, randn([3, 3, 1, 40], seed=3), groups=40, dilations=[2, 1]);
            print(each, cumsum(x, 3), sort(y), argsort(y, 1), top_k(x, 3), backward(sum(cumprod(w, 0)), w));
            print(y, pooled, backward(loss, x), backward(loss, w));
        }",
    );
    let linalg = folder.mindc(&["case.mind", "--emit=linalg"]).succeeds();
    let expected = folder.mindc(&["run", "case.mind", "--backend=interp"]).succeeds();
    for text in [linalg.replace("mind.order", "was.order"), linalg] {
        folder.write("case.mlir", text);
        assert_eq!(folder.mindc(&["run", "case.mlir", "--backend=interp"]).succeeds(), expected);
    }
}

#[test]
fn a_sort_is_stable_at_every_length() {
    let folder = Folder::new();
    folder.write(
        "case.mlir",
        "func.func @sort(%x: tensor<?xi32>) -> tensor<?xi32> {
          %ten = arith.constant 10 : i32
          %y = iree_linalg_ext.sort dimension(0) outs(%x : tensor<?xi32>) {
          ^bb0(%a: i32, %b: i32):
            %i = arith.divsi %a, %ten : i32
            %j = arith.divsi %b, %ten : i32
            %less = arith.cmpi slt, %i, %j : i32
            iree_linalg_ext.yield %less : i1
          } -> tensor<?xi32>
          return %y : tensor<?xi32>
        }",
    );
    let program = Compiler::new().backend(mindc::Backend::Interp).load(folder.path("case.mlir")).unwrap();
    for length in 0..35 {
        let mut numbers = Vec::from_iter((0..length).map(|nth| (nth * 37 + length) % 61));
        let sorted = program.run("sort", &[Tensor::new(&[length as usize], &numbers).unwrap()]).unwrap();
        numbers.sort_by_key(|number| number / 10);
        assert_eq!(sorted[0].to_vec::<i32>().unwrap(), numbers);
    }
}
