use super::*;
use crate::ir::DType::{F32, I64};

/// A function of two words, which returns what `body` gives.
fn function(body: impl FnOnce(&mut Builder, Var, Var) -> Operand) -> Function {
    let mut builder = Builder::new("f", &[I64, I64], Some(I64));
    let result = body(&mut builder, Var(0), Var(1));
    builder.emit(Stmt::Return(Some(result)));
    builder.finish()
}

fn fault(function: Function) -> String {
    verify(&Module { functions: vec![function], ..Module::default() }).unwrap_err()
}

/// The simplified body, on one line.
fn simplified(mut function: Function) -> String {
    simplify(&mut function);
    on_one_line(&function)
}

/// The body of the last function, as the native back end gets it.
fn optimized(functions: Vec<Function>) -> String {
    let last = FuncRef(functions.len() as u32 - 1);
    on_one_line(&Optimizer::new(&Module { functions, ..Module::default() }).optimized(last))
}

fn on_one_line(function: &Function) -> String {
    let text = function.to_string().replace(": i64", "");
    text.lines().skip(1).map(str::trim).collect::<Vec<_>>().join("; ")
}

#[test]
fn a_variable_is_assigned_on_every_path() {
    let in_one_branch = function(|b, x, y| {
        let (result, less) = (b.var(Ty::I64), b.lt(x, y));
        b.if_then(less, |b| b.set(result, x));
        result.into()
    });
    assert_eq!(fault(in_one_branch), "in `f`: `return v2`: v2 may not have been assigned");
    let after_the_exit = function(|b, x, y| {
        let result = b.var(Ty::I64);
        b.for_range(x, y, 1, |b, index| b.set(result, index));
        result.into()
    });
    assert!(fault(after_the_exit).ends_with("v2 may not have been assigned"));
}

#[test]
fn types_and_control_flow_are_checked() {
    assert!(fault(function(|b, x, _| b.add(Scalar::from(1f32), x))).ends_with("1.0:f32 is f32, not i64"));
    assert!(fault(function(|b, x, _| b.prim(Prim::Sqrt, &[x.into()]))).ends_with("it does not take this type"));
    assert!(fault(function(|b, x, _| b.prim(Prim::Convert(F32), &[x.into()]))).ends_with("wrong result"));
    assert!(fault(function(|b, x, _| b.call(FuncRef(0), &[x.into()], Some(I64)).unwrap())).ends_with("fit `f`"));
    let with_body = |body| Function { body, ..function(|_, x, _| x.into()) };
    assert!(fault(with_body(vec![Stmt::Break])).ends_with("`break` is outside a loop"));
    assert!(fault(with_body(Vec::new())).ends_with("it runs off its end"));
}

#[test]
fn a_value_is_reused_until_an_operand_changes() {
    let function = function(|b, x, y| {
        let (first, second) = (b.mul(x, y), b.mul(x, y));
        b.div(first, x);
        b.advance(y, second);
        b.mul(x, y)
    });
    assert_eq!(simplified(function), "v2 = mul v0, v1; v1 = add v1, v2; v5 = mul v0, v1; return v5; }");
}

#[test]
fn invariants_leave_a_loop_unless_they_may_trap() {
    let function = function(|b, x, y| {
        b.repeat(|b| {
            let (product, quotient) = (b.mul(x, y), b.div(x, y));
            let moved = b.add(product, 16);
            b.store(Address::new(moved, 8), quotient);
        });
        x.into()
    });
    assert_eq!(simplified(function), "v2 = mul v0, v1; loop {; v3 = div v0, v1; store [v2 + 24], v3; }; return v0; }");
}

#[test]
fn a_choice_between_cheap_values_takes_no_branch() {
    let choose = |divisor: Operand| {
        simplified(function(|b, x, y| {
            let (result, less) = (b.var(Ty::I64), b.lt(x, y));
            let divide = |b: &mut Builder| {
                let quotient = b.div(x, divisor);
                b.set(result, quotient);
            };
            b.if_else(less, divide, |b| b.set(result, y));
            result.into()
        }))
    };
    assert!(choose(2.into()).ends_with("v4 = div v0, 2; v2 = select v3, v4, v1; return v2; }"));
    assert!(choose(Var(1).into()).contains("if v3"));
}

#[test]
fn a_check_is_made_once_until_an_operand_changes() {
    let function = function(|b, x, y| {
        for step in [0, 0, 1] {
            b.advance(x, step);
            let less = b.lt(x, y);
            b.if_then(less, |b| b.emit(Stmt::Return(Some(step.into()))));
        }
        x.into()
    });
    assert_eq!(simplified(function).matches("if ").count(), 2);
}

#[test]
fn neighbouring_rows_share_one_address() {
    let function = function(|b, base, row| {
        for step in [-1, 2] {
            let row = b.add(row, step);
            let distance = b.mul(row, 100);
            let place = b.add(base, distance);
            b.store(Address::new(place, 0), base);
        }
        base.into()
    });
    let text = optimized(vec![function]);
    assert_eq!((text.matches("mul").count(), text.matches("add").count()), (1, 1), "{text}");
    assert!(text.contains("100]") && text.contains("+ 200]"), "{text}");
}

#[test]
fn only_a_short_loop_is_written_out() {
    let fill = |end: i64| {
        optimized(vec![function(|b, base, value| {
            b.for_range(1, end, 2, |b, index| {
                let place = b.address(base.into(), index, 8);
                b.store(place, value);
            });
            base.into()
        })])
    };
    assert_eq!(fill(6), "store [v0 + 8], v1; store [v0 + 24], v1; store [v0 + 40], v1; return v0; }");
    assert!(fill(6000).contains("loop"));
}

#[test]
fn a_check_that_no_trip_changes_is_left_to_the_first() {
    let text = optimized(vec![function(|b, base, row| {
        b.for_range(0, 1000, 1, |b, index| {
            let is_outside = b.lt(77, row);
            b.if_then(is_outside, |b| b.emit(Stmt::Return(Some(index))));
            b.store(Address::new(base, 0), index);
        });
        base.into()
    })]);
    let (first, later) = text.split_once("loop").unwrap();
    assert!(first.contains("77") && !later.contains("77"), "{text}");
}

#[test]
fn a_loop_reuses_what_the_second_half_of_its_test_computes() {
    let text = optimized(vec![function(|b, x, y| {
        b.repeat(|b| {
            let (both, first) = (b.var(Ty::BOOL), b.lt(0, x));
            let second = |b: &mut Builder| {
                let quotient = b.div(y, x);
                let second = b.lt(0, quotient);
                b.set(both, second);
            };
            b.if_else(first, second, |b| b.set(both, first));
            b.break_unless(both.into());
            let quotient = b.div(y, x);
            b.advance(x, quotient);
        });
        x.into()
    })]);
    assert_eq!((text.matches("div").count(), text.matches("break").count()), (1, 2), "{text}");
}

#[test]
fn a_remainder_that_is_only_tested_for_zero_is_a_mask() {
    let test = |rest: i64| {
        optimized(vec![function(|b, x, y| {
            let remainder = b.rem(x, 8);
            let is_equal = b.eq(remainder, rest);
            b.select(is_equal, x, y)
        })])
    };
    assert!(test(0).contains("and v0, 7") && test(1).contains("rem v0, 8"));
}

#[test]
fn a_short_callee_takes_the_place_of_its_call() {
    let callee = function(|b, x, y| b.mul(x, y));
    let caller = function(|b, x, _| b.call(FuncRef(0), &[x.into(), 1.into()], Some(I64)).unwrap());
    assert_eq!(optimized(vec![callee, caller]), "return v0; }");
}
