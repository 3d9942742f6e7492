//! Gives an activation that an exporter has spelt out its own op, which is quicker and more exact.
//!
//! It is known by its values, so the spelling does not matter. Only smooth ops count, which cannot hide a corner
//! between the samples.

use crate::interp::evaluate;
use crate::ir::{Binary, DType, Function, Op, Scalar, Tensor, Unary, Value};
use rustc_hash::FxHashMap;

const SAMPLES: [f64; 10] = [-30.0, -4.1, -2.3, -1.1, -0.4, 0.2, 0.9, 1.7, 3.1, 30.0];
/// Constants that were rounded to `f32` move a value by less than this.
const TOLERANCE: f64 = 1e-7;

/// A function of one tensor at the samples, or a constant.
#[derive(Clone)]
struct Curve {
    of: Option<Value>,
    values: Tensor,
}

pub fn name_activations(function: &mut Function) {
    let samples = Tensor::from_elements(DType::F64, vec![SAMPLES.len() as i64], SAMPLES.map(Scalar::from));
    let known = [Unary::Gelu, Unary::GeluTanh].map(|it| (it, evaluate(&Op::Unary(it), std::slice::from_ref(&samples))));
    let (Function { body, types, .. }, mut curves) = (function, FxHashMap::<Value, Curve>::default());
    body.walk_mut(&mut |inst| {
        let &[result] = &inst.results[..] else { return };
        if types[result.index()].dtype != DType::F32 {
            return;
        }
        if let Op::Const { value } = &inst.op {
            let curve = |number: Scalar| Curve { of: None, values: Scalar::from(number.as_f64()).into() };
            return curves.extend(value.as_scalar().map(|number| (result, curve(number))));
        }
        let curve = |arg: &Value| curves.get(arg).cloned().unwrap_or(Curve { of: Some(*arg), values: samples.clone() });
        let Some(curve) = applied(&inst.op, inst.args.iter().map(curve).collect()) else { return };
        let named = known.iter().find(|(_, values)| values.as_ref().is_ok_and(|it| agree(it, &curve.values)));
        match named.zip(curve.of.filter(|of| types[of.index()] == types[result.index()])) {
            Some((&(activation, _), of)) => (inst.op, inst.args) = (Op::Unary(activation), vec![of]),
            None => _ = curves.insert(result, curve),
        }
    });
}

fn applied(op: &Op, args: Vec<Curve>) -> Option<Curve> {
    let is_smooth = matches!(
        op,
        Op::Binary(Binary::Add | Binary::Sub | Binary::Mul | Binary::Div)
            | Op::Unary(Unary::Erf | Unary::Tanh | Unary::Sigmoid)
    );
    let of = args.iter().find_map(|arg| arg.of);
    if !is_smooth || args.iter().any(|arg| arg.of.is_some() && arg.of != of) {
        return None;
    }
    Some(Curve { of, values: evaluate(op, &Vec::from_iter(args.into_iter().map(|arg| arg.values))).ok()? })
}

fn agree(a: &Tensor, b: &Tensor) -> bool {
    let is_near = |(a, b): (Scalar, Scalar)| (a.as_f64() - b.as_f64()).abs() <= TOLERANCE;
    a.shape() == b.shape() && a.elements().zip(b.elements()).all(is_near)
}
