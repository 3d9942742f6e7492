//! The ops of `arith` and `math` against their definitions.

use mindc::{Backend, Compiler, Element, Tensor};

/// Runs a body that makes `%r` of `%a` and `%b` on all pairs of the values. Its tensors are of `wide`.
fn on_pairs<T: Element + Copy>(body: &str, wide: &str, values: &[T]) -> Vec<([T; 2], T)> {
    let pairs = Vec::from_iter(values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])));
    let text = format!("func.func @f(%a: <{wide}>, %b: <{wide}>) -> <{wide}> {{\n{body}\nreturn %r : <{wide}>\n}}");
    let program = Compiler::new().backend(Backend::Interp).compile(&text.replace('<', "tensor<?x"));
    let inputs = [0, 1].map(|side| Vec::from_iter(pairs.iter().map(|pair| pair[side])));
    let inputs = inputs.map(|elements| Tensor::new(&[pairs.len()], &elements).unwrap());
    let results = program.unwrap_or_else(|error| panic!("{error}")).run("f", &inputs).unwrap();
    pairs.into_iter().zip(results[0].to_vec().unwrap()).collect()
}

/// An integer of some width, without its sign and with it.
#[derive(Clone, Copy)]
struct Int {
    u: i128,
    s: i128,
    bits: i128,
}

/// `None` where MLIR leaves the result undefined.
type Definition = fn(Int, Int) -> Option<i128>;

const INTEGER_OPS: &[(&str, Definition)] = &[
    ("arith.addi %x, %y", |a, b| Some(a.u + b.u)),
    ("arith.subi %x, %y", |a, b| Some(a.u - b.u)),
    ("arith.muli %x, %y", |a, b| Some(a.s * b.s)),
    ("arith.divsi %x, %y", |a, b| a.s.checked_div(b.s)),
    ("arith.divui %x, %y", |a, b| a.u.checked_div(b.u)),
    ("arith.remsi %x, %y", |a, b| a.s.checked_rem(b.s)),
    ("arith.remui %x, %y", |a, b| a.u.checked_rem(b.u)),
    ("arith.floordivsi %x, %y", |a, b| (a.s * b.s.signum()).checked_div_euclid(b.s.abs())),
    ("arith.ceildivsi %x, %y", |a, b| (-a.s * b.s.signum()).checked_div_euclid(b.s.abs()).map(|floor| -floor)),
    ("arith.ceildivui %x, %y", |a, b| (a.u + b.u - 1).checked_div(b.u)),
    ("arith.maxsi %x, %y", |a, b| Some(a.s.max(b.s))),
    ("arith.minui %x, %y", |a, b| Some(a.u.min(b.u))),
    ("arith.xori %x, %y", |a, b| Some(a.u ^ b.u)),
    ("arith.shli %x, %y", |a, b| (b.u < a.bits).then(|| a.u << b.u)),
    ("arith.shrsi %x, %y", |a, b| (b.u < a.bits).then(|| a.s >> b.u)),
    ("arith.shrui %x, %y", |a, b| (b.u < a.bits).then(|| a.u >> b.u)),
    ("math.absi %x", |a, _| Some(a.s.abs())),
    ("math.ctpop %x", |a, _| Some(a.u.count_ones().into())),
    ("math.ctlz %x", |a, _| Some(i128::from(a.u.leading_zeros()) - (128 - a.bits))),
    ("math.cttz %x", |a, _| Some(a.bits.min(a.u.trailing_zeros().into()))),
    ("arith.cmpi slt, %x, %y", |a, b| Some((a.s < b.s).into())),
    ("arith.cmpi uge, %x, %y", |a, b| Some((a.u >= b.u).into())),
];

#[test]
fn integers_of_any_width_wrap_and_compare_as_mlir_says() {
    for bits in [1, 8, 16, 32, 48, 64] {
        let top = 1i64 << (bits - 1);
        let values = [0, 1, 2, 5, 7, 100, -1, -7, top, top.wrapping_sub(1), top | 3, 0x1234_5678_9abc_def1];
        let int = |value: i64| {
            let high = i128::from(value) << (128 - bits);
            Int { u: (high as u128 >> (128 - bits)) as i128, s: high >> (128 - bits), bits }
        };
        let convert = |op, value, from, to| {
            if from == to { "arith.bitcast" } else { op }.to_owned() + &format!(" {value} : <i{from}> to <i{to}>")
        };
        let [x, y] = ["%a", "%b"].map(|value| convert("arith.trunci", value, 64, bits));
        for (op, definition) in INTEGER_OPS {
            let widened = convert("arith.extui", "%z", if op.contains("cmpi") { 1 } else { bits }, 64);
            let body = format!("%x = {x}\n%y = {y}\n%z = {op} : <i{bits}>\n%r = {widened}");
            for ([a, b], found) in on_pairs(&body, "i64", &values) {
                let expected = definition(int(a), int(b)).map(|result| int(result as i64).u as i64);
                assert!(
                    expected.is_none_or(|expected| expected == found),
                    "{op} of {a} and {b} in i{bits} gave {found}"
                );
            }
        }
    }
}

#[test]
fn unsigned_integers_become_floats_and_come_back() {
    let body = "%f = arith.uitofp %a : <i64> to <f32>\n%r = arith.fptoui %f : <f32> to <i64>";
    for ([a, _], found) in
        on_pairs(body, "i64", &[0, 5, i64::MAX / 3, i64::MIN, i64::MIN | 1 << 39, i64::MIN | 1 << 39 | 1])
    {
        assert_eq!(found as u64, a as u64 as f32 as u64);
    }
}

#[test]
fn floats_compare_and_round_as_mlir_says() {
    let values = [-2.5, -0.0, 0.499_999_999_999_999_94, 0.5, 1.5, 27.0, f64::INFINITY, f64::NAN];
    let check = |body: &str, definition: &dyn Fn(f64, f64) -> f64| {
        for ([a, b], found) in on_pairs(body, "f64", &values) {
            let expected = definition(a, b);
            let is_close = found == expected || (found / expected - 1.0).abs() < 1e-15;
            assert!(is_close || (found.is_nan() && expected.is_nan()), "{body}\nof {a} and {b} gave {found}");
        }
    };
    // Bit 0 stands for equal, bit 1 for greater, bit 2 for less, and bit 3 for unordered.
    let predicates = "false oeq ogt oge olt ole one ord uno ueq ugt uge ult ule une true";
    for (cases, predicate) in predicates.split(' ').enumerate() {
        let body = format!("%c = arith.cmpf {predicate}, %a, %b : <f64>\n%r = arith.uitofp %c : <i1> to <f64>");
        let case = |a: f64, b| [a == b, a > b, a < b, true].iter().position(|&holds| holds).unwrap();
        check(&body, &|a, b| (cases >> case(a, b) & 1) as f64);
    }
    check("%r = math.round %a : <f64>", &|a, _| a.round());
    check("%r = math.roundeven %a : <f64>", &|a, _| a.round_ties_even());
    check("%r = math.cbrt %a : <f64>", &|a, _| a.cbrt());
    check("%r = math.copysign %a, %b : <f64>", &f64::copysign);
    check("%r = arith.maxnumf %a, %b : <f64>", &f64::max);
    check("%r = math.log1p %a : <f64>", &|a, _| a.ln_1p());
    check("%r = math.atan2 %a, %b : <f64>", &f64::atan2);
}
