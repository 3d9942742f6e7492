use super::*;
use crate::back::native;
use crate::forms::lir::{Linkage, random, verify};

const LIMITS: Limits = Limits { piece: 30, once: 40, repeated: 60 };

fn split_all(module: &Module) -> Module {
    let mut module = module.clone();
    (0..module.functions.len()).for_each(|index| _ = split(&mut module, index, LIMITS));
    assert_eq!(verify(&module), Ok(()));
    module
}

fn call(module: &Module, name: &str, arg: i64) -> i64 {
    let loaded = native::load(module).unwrap();
    // SAFETY: these functions take a word, and touch no memory but what it points at.
    let function =
        unsafe { std::mem::transmute::<*const u8, extern "C" fn(i64) -> i64>(loaded.address(name).unwrap()) };
    function(arg)
}

#[test]
fn random_functions_do_the_same_in_pieces() {
    let pieces = std::cell::Cell::new(0);
    random::check(120, crate::target::Target::AVX2, |module, memory| {
        let cut = split_all(module);
        pieces.set(pieces.get() + cut.functions.len() - module.functions.len());
        call(&cut, random::ENTRY, memory.as_mut_ptr() as i64);
    });
    assert!(pieces.get() > 500, "only {} pieces", pieces.get());
}

/// `f(x)`, which returns its counter at the end.
fn counting(body: impl FnOnce(&mut Builder, Var, Var)) -> Module {
    let mut b = Builder::new("f", &[DType::I64], Some(DType::I64));
    b.function.linkage = Linkage::Exported;
    let counter = b.copy(0);
    body(&mut b, Var(0), counter);
    b.emit(Stmt::Return(Some(counter.into())));
    Module { functions: vec![b.finish()], ..Module::default() }
}

fn count_up(b: &mut Builder, counter: Var, steps: usize) {
    (0..steps).for_each(|_| b.advance(counter, 1));
}

#[test]
fn each_jump_leaves_pieces_within_pieces() {
    let module = counting(|b, x, counter| {
        let (cell, round) = (b.value(Ty::I64, Expr::Stack(8)), b.copy(0));
        b.store(Address::new(cell, 0), 1_000_000);
        b.repeat(|b| {
            b.advance(round, 1);
            for (wanted, jump) in [(1, Stmt::Continue), (2, Stmt::Break), (3, Stmt::Return(Some(counter.into())))] {
                count_up(b, counter, 1000);
                let conditions = [b.eq(x, wanted), b.eq(round, 1)];
                let is_taken = b.all(conditions);
                b.if_then(is_taken, |b| b.emit(jump));
            }
            count_up(b, counter, 1000);
            b.emit(Stmt::Break);
        });
        let stored = b.load(Ty::I64, Address::new(cell, 0));
        b.advance(counter, stored);
    });
    let cut = split_all(&module);
    assert!(cut.functions.iter().all(|function| function.size() <= 3 * LIMITS.repeated));
    assert_eq!([0, 1, 2, 3].map(|x| call(&cut, "f", x)), [1_004_000, 1_005_000, 1_002_000, 3000]);
}

#[test]
fn a_short_loop_is_optimised_and_keeps_out_of_the_frame() {
    let cut = split_all(&counting(|b, x, counter| {
        count_up(b, counter, 100);
        b.for_range(0, x, 1, |b, _| count_up(b, counter, 50));
        count_up(b, counter, 100);
    }));
    assert_eq!(call(&cut, "f", 7), 550);
    let mut loops = 0;
    for piece in &cut.functions[1..] {
        let body = piece.body.iter().find_map(|stmt| if let Stmt::Loop(body) = stmt { Some(body) } else { None });
        assert_eq!(piece.cold, body.is_none(), "{piece}");
        loops += usize::from(body.is_some());
        walk(body.map_or(&[], |body| body), &mut |stmt| {
            assert!(!matches!(stmt, Stmt::Store(..) | Stmt::Assign(_, Expr::Load(_)) | Stmt::Call { .. }), "{piece}");
        });
    }
    assert_eq!(loops, 1);
}

#[test]
fn a_loop_of_a_few_turns_is_not_worth_optimising() {
    let optimised_pieces = |turns: i64| {
        let cut = split_all(&counting(|b, _, counter| {
            count_up(b, counter, 100);
            b.for_range(0, turns, 1, |b, _| count_up(b, counter, 1));
        }));
        cut.functions[1..].iter().filter(|piece| !piece.cold).count()
    };
    assert_eq!([3, 3000].map(optimised_pieces), [0, 1]);
}
