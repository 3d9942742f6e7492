//! The loops that decide how fast programs run.

use super::{call, export};
use crate::back::native::assembly;
use crate::forms::lir::{Address, Builder, Expr, Module, Operand, Stmt, Ty, Var};
use crate::ir::{DType, Scalar};
use crate::numerics::Prim;

const F32X8: Ty = Ty { dtype: DType::F32, lanes: 8 };

/// The instructions of the first loop that ends, which has no other inside it.
fn innermost_loop(params: usize, body: impl FnOnce(&mut Builder)) -> Vec<String> {
    let mut module = Module::default();
    export(&mut module, "f", params, |builder| {
        body(builder);
        0.into()
    });
    let text = assembly(&module);
    let lines: Vec<&str> = text.lines().map(str::trim).collect();
    let backwards = |end: usize| {
        let label = format!("{}:", lines[end].strip_prefix('j')?.split(' ').nth(1)?);
        Some(&lines[lines[..end].iter().position(|line| *line == label)? + 1..=end])
    };
    (0..lines.len()).find_map(backwards).unwrap().iter().map(|line| line.to_string()).collect()
}

fn count(lines: &[String], part: &str) -> usize {
    lines.iter().filter(|line| line.contains(part)).count()
}

fn splat(value: f32) -> Operand {
    Operand::Const(Scalar::from(value), 8)
}

#[test]
fn the_matmul_kernel_keeps_everything_in_registers() {
    let lines = innermost_loop(12, |b| {
        let (a, weights, out, depth) = (b.param(0), b.param(1), b.param(2), b.param(3));
        b.for_range(0, b.param(4), 6, |b, tile| {
            let row = |row: usize| {
                let start = b.mul(tile, b.param(5 + row));
                b.add(a, start)
            };
            let rows: Vec<Operand> = (0..6).map(row).collect();
            let sums: Vec<Var> = (0..12).map(|_| b.copy(splat(0.0))).collect();
            let panel = b.copy(weights);
            b.for_range(0, depth, 1, |b, k| {
                let columns = [0, 32].map(|offset| b.load(F32X8, Address::new(panel, offset)));
                for (row, sums) in rows.iter().zip(sums.chunks(2)) {
                    let address = b.address(*row, k, 4);
                    let factor = b.value(F32X8, Expr::LoadSplat(address));
                    for (column, sum) in columns.iter().zip(sums) {
                        let next = b.prim(Prim::Fma, &[factor, *column, (*sum).into()]);
                        b.set(*sum, next);
                    }
                }
                b.advance(panel, 64);
            });
            for (position, sum) in (0..).zip(sums) {
                let scaled = b.mul(sum, splat(position as f32 + 2.0));
                let address = b.address(out.into(), tile, 8);
                b.store(Address { offset: 32 * position, ..address }, scaled);
            }
        });
    });
    assert_eq!((count(&lines, "vfmadd231ps"), count(&lines, "rsp"), lines.len()), (12, 0, 24), "{lines:#?}");
}

#[test]
fn constants_beyond_the_registers_are_memory_operands() {
    let lines = innermost_loop(2, |b| {
        b.for_range(0, b.param(1), 8, |b, index| {
            let address = b.address(b.param(0).into(), index, 4);
            let x = b.load(F32X8, address);
            let first = b.mul(x, x);
            let sum = (1..=40).fold(first, |sum, term| b.prim(Prim::Fma, &[sum, x, splat(term as f32)]));
            b.store(address, sum);
        });
    });
    assert_eq!((count(&lines, "vfmadd213ps"), count(&lines, ".C"), lines.len()), (40, 26, 46), "{lines:#?}");
}

#[test]
fn a_call_on_the_way_to_an_error_costs_the_loop_nothing() {
    let lines = innermost_loop(3, |b| {
        let sum = b.copy(Scalar::from(0.0));
        b.for_range(0, b.param(1), 1, |b, index| {
            let outside = b.le(b.param(2), index);
            b.if_then(outside, |b| {
                let status = b.call(crate::forms::lir::FuncRef(0), &[index; 3], Some(DType::I64));
                b.emit(Stmt::Return(status));
            });
            let address = b.address(b.param(0).into(), index, 8);
            let term = b.load(Ty::scalar(DType::F64), address);
            b.advance(sum, term);
        });
        b.store(Address::new(b.param(0), 0), sum);
    });
    assert!(count(&lines, "rsp") == 0 && lines.len() <= 6, "{lines:#?}");
}

#[test]
fn division_by_a_constant_needs_no_division() {
    for divisor in [2, 3, 7, 28, 64, 641, 1_000_000_007, 1 << 62, i64::MAX] {
        let mut module = Module::default();
        export(&mut module, "quotient", 1, |b| b.div(b.param(0), divisor));
        export(&mut module, "remainder", 1, |b| b.rem(b.param(0), divisor));
        assert!(!assembly(&module).contains("div"));
        for dividend in [0, 1, -1, divisor - 1, divisor, -divisor, 1 - divisor, i64::MIN, i64::MAX] {
            let results = ["quotient", "remainder"].map(|name| call(&module, name, [dividend, 0]));
            assert_eq!(results, [dividend / divisor, dividend % divisor]);
        }
    }
}
