//! Pullbacks of random functions, against their slopes.

use super::folder;
use mindc::{Backend, Compiler, Tensor};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

/// Each form takes two floats, and stays near them in size, so that a difference keeps its digits.
const FORMS: [&str; 9] = ["add", "mul", "ratio", "wave", "soft", "branch", "loop", "recur", "gram"];

const DEFINITIONS: &str = "let Two = «2; F64»;
    lam add (ab: Two) = %math.arith.add 0 ab;
    lam mul (ab: Two) = %math.arith.mul 0 ab;
    lam ratio (a b: F64) = %math.arith.div 0 (a, add (1.0, mul (b, b)));
    lam wave (a b: F64) = %math.arith.sub 0 (%math.tri.sin 0 a, %math.tri.atan 0 b);
    lam soft (a b: F64) = %math.exp.log 0 (add (%math.exp.exp 0 a, %math.exp.exp 0 b));
    fun branching (a b: F64): F64 =
        (cn () = return (mul (a, b)), cn () = return (wave (b, a)))#(%math.cmp.l 0 (a, 0.123)) ();
    fun looping (a b: F64): F64 = head (0, a) where
        con head (i: Nat, s: F64) =
            (cn () = return s, cn () = head (%core.nat.add (i, 1), wave (s, b)))#(%core.ncmp.l (i, 3)) ();
        end;
    fun recursive (n: Nat, a b: F64): F64 =
        (cn () = return a, cn () = ret less = recursive $ (%core.nat.sub (n, 1), b, a); return (ratio (less, a)))#(%core.ncmp.g (n, 0)) ();
    let (branch, loop) = (%direct.cps2ds (Two, F64) branching, %direct.cps2ds (Two, F64) looping);
    lam recur (a b: F64) = %direct.cps2ds ([Nat, F64, F64], F64) recursive (3, a, b);
    lam with_matrices (mem: M) (a b: F64) =
        let (mem, m) = %matrix.constMat (2, (2, 2), F64) (mem, a);
        let (mem, m) = %matrix.insert (2, (2, 2), F64) (mem, m, (0₂, 1₂), b);
        let (mem, square) = %matrix.prod (2, 2, 2, %math.f64) (mem, m, m);
        fun step (mem: M, s x: F64): [M, F64] = return (mem, add (s, %math.tri.tanh 0 x));
        (%matrix.map_reduce (0, (), F64, 1, 2, F64, (2, 2)) (mem, 0.0, step, ((0, 1), square)))#1₂;";

const STEP: f64 = 1e-6;

#[test]
fn pullbacks_agree_with_finite_differences() {
    let runner = &mut TestRunner::deterministic();
    let leaf = prop::sample::select(&["x#0₃", "x#1₃", "x#2₃"][..]).prop_map(String::from);
    let form = |inner: BoxedStrategy<String>| {
        (prop::sample::select(&FORMS[..]), inner.clone(), inner).prop_map(|(form, a, b)| format!("{form} ({a}, {b})"))
    };
    let random = form(leaf.prop_recursive(2, 6, 2, form).boxed());
    let mut bodies = prop::collection::vec(random, 12).new_tree(runner).unwrap().current();
    bodies.extend(FORMS.map(|form| format!("{form} (x#0₃, x#2₃)")));
    let points = prop::collection::vec([-1.0..1.0, -1.0..1.0, -1.0..1.0], 6).new_tree(runner).unwrap().current();
    let calls = Vec::from_iter(bodies.iter().map(|body| format!("both (λ (x: «3; F64»): F64 = {body})")));
    let folder = folder(&format!(
        "{DEFINITIONS}
        lam extern f (mem: M, a b c weight: F64) =
            let gram = with_matrices mem;
            lam both (g: «3; F64» → F64) = let (y, back) = %autodiff.ad g (a, b, c); (y, back weight);
            ({});",
        calls.join(", ")
    ));
    for compiler in [Compiler::new().backend(Backend::Interp), Compiler::new()] {
        let program = compiler.load(folder.path("case.mim")).unwrap();
        // The results of all the functions, and then their cotangents for each axis.
        let run = |[a, b, c]: [f64; 3]| {
            let results = program.run("f", &[a, b, c, -2.0].map(Tensor::scalar)).unwrap();
            Vec::from_iter(results.iter().map(|result| result.to_vec::<f64>().unwrap()))
        };
        for &point in &points {
            let found = run(point);
            assert_eq!(Vec::from_iter(found.iter().map(Vec::len)), [bodies.len(); 4]);
            for axis in 0..3 {
                let [after, before] = [STEP, -STEP].map(|step| {
                    let mut moved = point;
                    moved[axis] += step;
                    run(moved)
                });
                for (nth, body) in bodies.iter().enumerate() {
                    let (slope, cotangent) = ((after[0][nth] - before[0][nth]) / (2.0 * STEP), found[1 + axis][nth]);
                    let error = (cotangent + 2.0 * slope).abs() / (1.0 + slope.abs());
                    assert!(error < 1e-6, "{body} at {point:?}, axis {axis}: {cotangent} for a slope of {slope}");
                }
            }
        }
    }
}
