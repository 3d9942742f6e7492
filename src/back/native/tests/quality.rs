//! The loops that decide how fast programs run.

use super::{call, export};
use crate::back::native::assembly;
use crate::forms::lir::{Address, Builder, Expr, FuncRef, Module, Operand, Stmt, Ty, Var};
use crate::ir::{DType, Scalar};
use crate::numerics::Prim;
use crate::target::Target;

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
                let status = b.call(FuncRef(0), &[index; 3], Some(DType::I64));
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
fn a_call_that_seldom_runs_costs_the_loop_one_branch() {
    let lines = innermost_loop(3, |b| {
        let sums: Vec<Var> = (0..8).map(|start| b.copy(start)).collect();
        b.for_range(0, b.param(1), 1, |b, index| {
            // As `&&` makes it.
            let (both, first) = (b.copy(Scalar::from(false)), b.lt(b.param(2), index));
            b.if_then(first, |b| {
                let stored = b.load(Ty::I64, Address::new(b.param(0), 0));
                let second = b.eq(stored, 1);
                b.set(both, second);
            });
            b.if_then(both.into(), |b| _ = b.call(FuncRef(0), &[index; 3], Some(DType::I64)));
            sums.iter().for_each(|&sum| b.advance(sum, index));
        });
        sums.iter().for_each(|&sum| b.store(Address::new(b.param(0), 0), sum));
    });
    assert_eq!(["rsp", "set", "call"].map(|part| count(&lines, part)), [0; 3], "{lines:#?}");
    assert_eq!(count(&lines, "add"), 9, "{lines:#?}");
}

#[test]
fn a_constant_element_and_a_shared_test_take_no_register() {
    let mut module = Module::default();
    let seven = module.add_constant(7i64.to_le_bytes().to_vec().into(), 8);
    export(&mut module, "f", 2, |b| {
        let (x, y, place) = (b.param(0), b.param(1), b.value(Ty::I64, Expr::GlobalAddress(seven)));
        let (seven, is_less) = (b.load(Ty::I64, Address::new(place, 0)), b.lt(x, y));
        let (first, second) = (b.select(is_less, x, seven), b.select(is_less, y, 100));
        b.sub(second, first)
    });
    let text = assembly(&module);
    assert!(!text.contains("set") && !text.contains("const."), "{text}");
    assert_eq!([[1, 5], [5, 1]].map(|args| call(&module, "f", args)), [4, 93]);
}

#[test]
fn avx512_folds_a_splat_and_makes_its_mask_in_front_of_the_loop() {
    let ty = Ty { dtype: DType::F32, lanes: 16 };
    let lines = innermost_loop(4, |b| {
        b.function.target = Some(Target::AVX512);
        let (data, lanes) = (b.param(0), b.param(2).into());
        let sum = b.copy(Operand::Const(Scalar::from(0f32), 16));
        b.for_range(0, b.param(1), 1, |b, index| {
            let [row, element] = [(data, 8), (b.param(3), 4)].map(|(base, size)| b.address(base.into(), index, size));
            let (row, element) = (b.value(ty, Expr::LoadPart(row, lanes)), b.value(ty, Expr::LoadSplat(element)));
            let next = b.prim(Prim::Fma, &[element, row, sum.into()]);
            b.set(sum, next);
        });
        b.store(Address::new(data, 0), sum);
    });
    assert_eq!((count(&lines, "{k"), count(&lines, "{1to16}"), lines.len()), (1, 1, 5), "{lines:#?}");
}

#[test]
fn a_constant_divisor_needs_no_division() {
    let divisors = [2, 3, 7, 28, 64, 127, 255, 641, 1 << 30, i32::MAX as u64, u32::MAX.into(), 1 << 62, 1 << 63];
    let divisors = divisors.into_iter().chain([1_000_000_007, i64::MAX as u64, u64::MAX]);
    let types = DType::ALL.into_iter().filter(|dtype| dtype.is_integer());
    for ty in types.flat_map(|dtype| [1, 4].map(|lanes| Ty { dtype, lanes })) {
        let (size, most) =
            (ty.dtype.size(), u64::MAX >> (64 - 8 * ty.dtype.size() + usize::from(!ty.dtype.is_unsigned())));
        for (divisor, prim) in
            divisors.clone().filter(|by| *by <= most).flat_map(|by| [(by, Prim::Div), (by, Prim::Rem)])
        {
            let (mut module, by) = (Module::default(), Scalar::from_bits(ty.dtype, divisor));
            export(&mut module, "f", 1, |b| {
                let dividend = b.load(ty, Address::new(b.param(0), 0));
                let result = b.prim(prim, &[dividend, Operand::Const(by, ty.lanes)]);
                b.store(Address::new(b.param(0), 0), result);
                0.into()
            });
            assert!(!assembly(&module).contains("div"));
            let edges = [1, divisor - 1, divisor, most / divisor * divisor - 1, most, most.wrapping_add(1)];
            let dividends = edges.into_iter().flat_map(|edge| [edge, edge.wrapping_neg()]);
            let dividends: Vec<Scalar> = dividends.map(|bits| Scalar::from_bits(ty.dtype, bits)).collect();
            let bytes = |value: Scalar| value.bits.to_le_bytes().into_iter().take(size);
            for lanes in dividends.chunks(ty.lanes.into()) {
                let mut memory: Vec<u8> = lanes.iter().copied().flat_map(bytes).collect();
                call(&module, "f", [memory.as_mut_ptr() as i64, 0]);
                let expected: Vec<u8> = lanes.iter().flat_map(|lane| bytes(prim.evaluate(&[*lane, by]))).collect();
                assert_eq!(memory, expected, "{prim:?} of {lanes:?} by {divisor}");
            }
        }
    }
}
