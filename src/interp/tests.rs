use super::*;
use crate::ir::{Binary, Builder, DType, Padding, Pool, Reduction, Scalar, Type, Value};
use crate::numerics::order;

fn floats(shape: &[i64], values: impl IntoIterator<Item = f32>) -> Tensor {
    Tensor::from_elements(DType::F32, shape.to_vec(), values.into_iter().map(Scalar::from))
}

/// Small integers with no pattern, whose sums of products are exact.
fn whole(shape: &[i64], seed: usize) -> Tensor {
    floats(shape, (0..layout::count(shape)).map(|at| ((at + seed).pow(2) % 101 % 11) as f32 - 5.0))
}

fn index(value: i64) -> Tensor {
    Scalar::from(value).into()
}

fn eval(op: Op, args: &[&Tensor]) -> Tensor {
    evaluate(&op, &args.iter().copied().cloned().collect::<Vec<_>>()).unwrap()
}

fn inner(a: &Tensor, b: &Tensor) -> f64 {
    assert_eq!(a.shape(), b.shape());
    a.elements().zip(b.elements()).map(|(a, b)| a.as_f64() * b.as_f64()).sum()
}

#[test]
fn a_product_is_a_chain_of_fmas_cut_into_blocks() {
    let depth = order::CHAIN + 9;
    let values: Vec<_> = (1..=depth).map(|k| 1.0 / k as f32).collect();
    let chain = |part: &[f32]| part.iter().fold(0.0f32, |sum, x| x.mul_add(*x, sum));
    let (row, column) = (floats(&[1, depth as i64], values.clone()), floats(&[depth as i64], values.clone()));
    let expected = chain(&values[..order::CHAIN]) + chain(&values[order::CHAIN..]);
    assert_eq!(eval(Op::Dot, &[&row, &column]), floats(&[1], [expected]));
}

#[test]
fn a_matrix_serves_a_whole_batch_on_either_side() {
    let (batch, matrix) = (floats(&[2, 2, 2], (0..8).map(|n| n as f32)), floats(&[2, 2], [0.0, 1.0, 2.0, 0.0]));
    assert_eq!(eval(Op::Matmul, &[&batch, &matrix]), floats(&[2, 2, 2], [2., 0., 6., 2., 10., 4., 14., 6.]));
    assert_eq!(eval(Op::Matmul, &[&matrix, &batch]), floats(&[2, 2, 2], [2., 3., 0., 2., 6., 7., 8., 10.]));
}

#[test]
fn trailing_axes_are_reduced_before_the_others() {
    let x = floats(&[2, 1, 2], [1e8, -1e8, 1.0, 1.0]);
    let sum = |axes: &[usize]| Op::Reduce { kind: Reduction::Sum, axes: axes.to_vec(), keepdims: false };
    assert_eq!(eval(sum(&[0, 2]), &[&x]), floats(&[1], [2.0]));
    // Along one row, lane 0 meets lane 2 first, and the ones are lost.
    assert_eq!(eval(sum(&[0, 1, 2]), &[&x]), floats(&[], [0.0]));
}

#[test]
fn log_softmax_keeps_a_tiny_loss_and_counts_ties() {
    let x = floats(&[3, 2], [0.0, -30.0, 4.0, 4.0, f32::NEG_INFINITY, 7.0]);
    let y: Vec<_> = eval(Op::LogSoftmax { axis: 1 }, &[&x]).elements().map(Scalar::as_f64).collect();
    assert!((y[0] / -(-30f64).exp() - 1.0).abs() < 1e-6, "{y:?}");
    let half = f64::from(-std::f32::consts::LN_2);
    assert_eq!(y[1..], [-30.0, half, half, f64::NEG_INFINITY, 0.0]);
}

#[test]
fn the_gradients_of_windowed_ops_are_their_transposes() {
    let paddings = [Padding::VALID, Padding::Same, Padding::Explicit([[2, 0], [1, 1]])];
    for (padding, strides) in paddings.into_iter().flat_map(|p| [[1, 1], [2, 1], [2, 3], [4, 2]].map(|s| (p, s))) {
        let (x, filter) = (whole(&[2, 7, 6, 3], 1), whole(&[3, 2, 3, 4], 2));
        let sizes = |of: &[i64]| vec![Some(of[0]), Some(of[1])];
        let y = eval(Op::Conv2d { strides, padding }, &[&x, &filter]);
        let dy = whole(y.shape(), 3);
        let dx = eval(Op::Conv2dGradInput { strides, padding, sizes: sizes(&[7, 6]) }, &[&dy, &filter]);
        let dw = eval(Op::Conv2dGradFilter { strides, padding, sizes: sizes(&[3, 2]) }, &[&x, &dy]);
        assert_eq!([inner(&x, &dx), inner(&filter, &dw)], [inner(&y, &dy); 2]);

        let pool = Pool { window: [3, 2], strides, padding };
        let (y, t) = (eval(Op::AvgPool { pool }, &[&x]), whole(x.shape(), 4));
        let dy = whole(y.shape(), 5);
        let dx = eval(Op::AvgPoolGrad { pool, sizes: sizes(&[7, 6]) }, &[&dy]);
        assert!((inner(&x, &dx) - inner(&y, &dy)).abs() < 1e-3);
        let dx = eval(Op::MaxPoolGrad { pool }, &[&x, &dy]);
        assert_eq!(inner(&t, &dx), inner(&eval(Op::MaxPoolPick { pool }, &[&x, &t]), &dy));
        assert_eq!(eval(Op::MaxPoolPick { pool }, &[&x, &x]), eval(Op::MaxPool { pool }, &[&x]));
    }
}

#[test]
fn empty_tensors_take_no_time_however_long_their_other_axes() {
    let long = 1 << 50;
    let (tall, wide) = (floats(&[long, 0], []), floats(&[0, long], []));
    assert_eq!(eval(Op::Softmax { axis: 1 }, &[&tall]), tall);
    assert_eq!(eval(Op::Transpose { permutation: vec![1, 0] }, &[&tall]), wide);
    assert_eq!(eval(Op::Concat { axis: 1 }, &[&tall, &tall]), tall);
    assert_eq!(eval(Op::Matmul, &[&wide, &tall]).shape(), [0, 0]);
    assert_eq!(eval(Op::Gather { axis: 1 }, &[&wide, &index(7)]).shape(), [0]);
    let product = Op::Reduce { kind: Reduction::Prod, axes: vec![0, 1], keepdims: false };
    assert_eq!(eval(product, &[&tall]), floats(&[], [1.0]));
}

#[test]
fn bad_positions_and_sizes_are_errors() {
    let x = whole(&[4], 0);
    let code = |op: Op, numbers: &[i64]| {
        let args: Vec<_> = [x.clone()].into_iter().chain(numbers.iter().copied().map(index)).collect();
        evaluate(&op, &args).err().map(|error| error.code)
    };
    let slice = || Op::Slice { axes: vec![0], sizes: vec![None] };
    for start_step_size in [[4, 1, 0], [3, i64::MAX, 1], [1, 2, 2]] {
        assert_eq!(code(slice(), &start_step_size), None);
    }
    for start_step_size in [[5, 1, 0], [-1, 1, 1], [0, 0, 1], [0, 1, -1], [2, 2, 2], [1, i64::MAX, 3]] {
        assert_eq!(code(slice(), &start_step_size), Some(Code::OUT_OF_BOUNDS));
    }
    assert_eq!(code(Op::Gather { axis: 0 }, &[-1]), Some(Code::OUT_OF_BOUNDS));
    assert_eq!(code(Op::Reshape { shape: vec![None, None] }, &[(1 << 62) + 1, 4]), Some(Code::OUT_OF_BOUNDS));
    for extent in [1 << 55, i64::MAX] {
        assert_eq!(code(Op::Broadcast { axes: vec![0], sizes: vec![None] }, &[extent]), Some(Code::OUT_OF_MEMORY));
    }
}

#[test]
fn a_tape_is_seldom_moved_while_it_grows_and_shrinks() {
    let (mut tape, mut moves) = (whole(&[1], 0), 0);
    for step in 0..2000 {
        let before = tape.bytes().as_ptr();
        let trim = Op::Slice { axes: vec![0], sizes: vec![Some(tape.shape()[0] - 1)] };
        let (op, args) = match step {
            ..1000 => (Op::Concat { axis: 0 }, vec![tape, whole(&[1], step)]),
            _ => (trim, vec![tape, index(0), index(1)]),
        };
        tape = ops::apply(&op, args).ok().unwrap();
        moves += usize::from(tape.bytes().as_ptr() != before);
    }
    assert_eq!(tape, whole(&[1], 0));
    assert!(moves < 30, "{moves}");
}

/// `for i in 0..2 { if go { x[i] = other[0] } }`, with a `dim` of the old `x` after the update.
fn updates_in_a_loop() -> IRModule {
    let (vector, mut b) = (Type::new(DType::F32, [None]), Builder::new("f"));
    let [x, other, go] = [vector.clone(), vector.clone(), Type::scalar(DType::Bool)].map(|ty| b.param(ty));
    let [zero, one, two]: [Value; 3] = [0i64, 1, 2].map(|n| b.scalar(n));
    b.open_region();
    let (i, carried) = (b.param(Type::scalar(DType::I64)), b.param(vector.clone()));
    b.open_region();
    let new = b.op(Op::Slice { axes: vec![0], sizes: vec![Some(1)] }, &[other, zero, one]).unwrap();
    let updated = b.op(Op::UpdateSlice { axes: vec![0] }, &[carried, new, i, one]).unwrap();
    let then = b.close_region(vec![updated]);
    b.open_region();
    let otherwise = b.close_region(vec![carried]);
    let merged = b.push(Op::If, vec![go], vec![then, otherwise], vec![vector.clone()]);
    b.dim(carried, 0);
    let body = b.close_region(merged);
    let results = b.push(Op::For, vec![zero, two, x], vec![body], vec![vector]);
    IRModule { functions: vec![b.finish(results)] }
}

#[test]
fn a_dead_tensor_is_updated_in_place_and_a_live_one_is_not() {
    let module = updates_in_a_loop();
    let call = |x, other| {
        let args = vec![x, other, Scalar::from(true).into()];
        control::call(&module, FuncId(0), args, &mut Vec::new()).ok().unwrap().remove(0)
    };
    let x = floats(&[3], [1.0, 2.0, 3.0]);
    assert_eq!(call(x.clone(), floats(&[1], [9.0])), floats(&[3], [9.0, 9.0, 3.0]));
    assert_eq!(x, floats(&[3], [1.0, 2.0, 3.0]));
    // The allocator may hand a freed address out again, but a copy would not have this much room.
    let mut roomy = Vec::with_capacity(1000);
    roomy.extend_from_slice(x.bytes());
    let result = call(Tensor::from_bytes(DType::F32, vec![3], roomy.into()).unwrap(), x);
    assert_eq!(result, floats(&[3], [1.0, 1.0, 3.0]));
    assert_eq!(result.into_bytes().try_into_mut().unwrap().capacity(), 1000);
}

#[test]
fn arguments_of_the_wrong_type_are_refused() {
    let error = run(&updates_in_a_loop(), FuncId(0), &[index(1)], &mut Vec::new()).unwrap_err();
    assert!(error.message.ends_with("but was given (tensor<i64>)"), "{error}");
}

#[test]
fn a_nan_leaves_without_sign_or_payload() {
    let odd = floats(&[2], [f32::from_bits(0xffc0_1234), -0.0]);
    let canonical = floats(&[2], [f32::from_bits(0x7fc0_0000), -0.0]);
    assert_eq!(eval(Op::Binary(Binary::Add), &[&odd, &odd]), canonical);
    assert_eq!(eval(Op::StopGradient, &[&odd]), canonical);
}
