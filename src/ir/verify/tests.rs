use super::*;
use crate::diagnostics::Sources;
use crate::ir::{DimOp, FuncId, Tensor};

const SAMPLE: &str = "
mind.entry @f<n>(%0: tensor<?xf32> as x[n], %1: tensor<i64> as k) -> (tensor<?xf32> as out0[n]) {
  %2 = mind.const : tensor<bool> = true
  %3 = mind.for(%1, %1, %0) : tensor<?xf32> do (%4: tensor<i64>, %5: tensor<?xf32>) {
    %6 = mind.call(%5) {callee = @g} : tensor<?xf32>
    mind.yield %6
  }
  %7 = mind.if(%2) : tensor<?xf32> then {
    mind.yield %3
  } else {
    mind.yield %0
  }
  %8 = mind.while(%7) : tensor<?xf32> cond (%9: tensor<?xf32>) {
    mind.yield %2
  } do (%10: tensor<?xf32>) {
    mind.yield %10
  }
  %11 = mind.watch(%8) : tensor<?xf32>
  %12 = mind.backward(%11, %0, %11) {outputs = 1} : tensor<?xf32>
  mind.return %12
}

mind.func @g(%0: tensor<?xf32>) -> (tensor<?xf32>) {
  %1 = mind.exp(%0) : tensor<?xf32>
  mind.return %1
}";

fn sample() -> IRModule {
    crate::artifact::load(&mut Sources::default(), "sample.ir", SAMPLE.into()).unwrap()
}

/// Breaks the entry of the sample, which must then be refused with this code.
#[track_caller]
fn refuses(code: u16, damage: impl FnOnce(&mut Function)) {
    let mut module = sample();
    damage(&mut module.functions[0]);
    let error = verify(&module).unwrap_err();
    assert_eq!(error.code, Some(Code(code)), "{error}");
}

fn retype(function: &mut Function, pick: impl Fn(&Region) -> Value, ty: Type) {
    function.types[pick(&function.body).index()] = ty;
}

fn signature(function: &mut Function) -> &mut Signature {
    function.signature.as_mut().unwrap()
}

#[test]
fn values_are_defined_once_and_used_in_scope() {
    refuses(4001, |f| f.body.insts.swap(2, 3));
    refuses(4001, |f| f.body.insts[1].args[0] = Value(999));
    refuses(4001, |f| f.body.insts[3].args[0] = f.body.insts[1].regions[0].results[0]);
    refuses(4001, |f| f.body.insts[1].regions[0].insts[0].args[0] = f.body.insts[1].results[0]);
    refuses(4002, |f| f.body.insts[2].results[0] = f.body.params[0]);
    refuses(4003, |f| f.body.results[0] = f.body.insts[1].regions[0].params[1]);
    refuses(2001, |f| f.body.params[0] = Value(999));
    refuses(2001, |f| f.body.insts[0].results[0] = Value(999));
}

#[test]
fn a_result_is_never_more_static_than_what_gives_it() {
    for position in 1..6 {
        refuses(2001, |f| retype(f, |body| body.insts[position].results[0], Type::fixed(DType::F32, &[3])));
    }
    refuses(2001, |f| f.result_types[0].shape[0] = Some(3));
    refuses(3006, |f| f.types[0].shape[0] = Some(-1));
    refuses(1101, |f| f.types[0].shape.resize(MAX_RANK + 1, None));
}

#[test]
fn regions_and_calls_have_their_own_form() {
    refuses(2007, |f| _ = f.body.insts[2].regions.pop());
    refuses(2007, |f| f.body.insts[1].args.clear());
    refuses(2007, |f| f.body.insts[3].regions[1].results.clear());
    refuses(2007, |f| f.body.insts[1].regions[0].insts[0].args.clear());
    refuses(2001, |f| f.body.insts[2].args[0] = f.body.params[1]);
    refuses(2001, |f| retype(f, |body| body.insts[1].regions[0].params[0], Type::scalar(DType::I32)));
    refuses(2001, |f| retype(f, |body| body.insts[3].regions[1].params[0], Type::fixed(DType::F32, &[3])));
    refuses(2002, |f| f.body.insts[1].regions[0].insts[0].op = Op::Call { callee: FuncId(2) });
    refuses(4002, |f| f.name = "g".into());
    refuses(5005, |f| f.body.insts[5].args[2] = f.body.params[0]);
    let two = Tensor::from_bytes(DType::Bool, Vec::new(), vec![2].into()).unwrap();
    refuses(2001, |f| f.body.insts[0].op = Op::Const { value: two });
}

#[test]
fn a_signature_describes_its_function() {
    refuses(2007, |f| signature(f).results.clear());
    refuses(2002, |f| signature(f).dims.clear());
    refuses(4002, |f| signature(f).params[1].path = "x".into());
    refuses(2001, |f| signature(f).params[1].dtype = DType::I32);
    refuses(2001, |f| signature(f).params[0].shape[0] = Dim::Const(-1));
    refuses(2001, |f| retype(f, |body| body.params[0], Type::fixed(DType::F32, &[3])));
    refuses(2003, |f| signature(f).params[0].shape[0] = Dim::binary(DimOp::Add, Dim::Name(0), Dim::Unknown));
}

#[test]
fn nesting_has_a_limit() {
    let nested = |depth: usize| {
        let mut module = sample();
        let body = &mut module.functions[0].body;
        let branch = Inst { results: Vec::new(), regions: vec![Region::default(); 2], ..body.insts[2].clone() };
        let wrap = |inner, _| {
            let mut outer = branch.clone();
            outer.regions[0].insts.push(inner);
            outer
        };
        body.insts.push((1..depth).fold(branch.clone(), wrap));
        verify(&module).map_err(|error| error.code)
    };
    let deep = std::thread::Builder::new().stack_size(256 << 20);
    let verdicts = deep.spawn(move || [MAX_NESTING, MAX_NESTING + 1].map(nested)).unwrap().join().unwrap();
    assert_eq!(verdicts, [Ok(()), Err(Some(Code::LIMIT))]);
}
