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
