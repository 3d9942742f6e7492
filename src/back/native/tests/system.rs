//! What random functions leave out: globals, imports, stacks, threads and executables.

use super::{call, export};
use crate::back::native::{assembly, executable, load};
use crate::forms::lir::*;
use crate::ir::{DType, Scalar};
use bytes::Bytes;
use std::os::unix::fs::PermissionsExt;
use std::sync::atomic::{AtomicI64, Ordering};

fn global(module: &mut Module, name: &str, contents: Contents) -> GlobalRef {
    module.add_global(Global { name: name.into(), contents, align: 64, section: None })
}

fn address_of(builder: &mut Builder, global: GlobalRef) -> Operand {
    builder.value(Ty::I64, Expr::GlobalAddress(global))
}

fn syscall(builder: &mut Builder, number: i64, args: &[Operand]) -> Operand {
    builder.value(Ty::I64, Expr::Syscall([&[number.into()], args].concat()))
}

#[test]
fn imports_are_found_in_this_process_or_reported() {
    let mut module = Module::default();
    let import = Builder::new("labs", &[DType::I64], Some(DType::I64)).finish();
    let import = module.add_function(Function { linkage: Linkage::Imported, ..import });
    export(&mut module, "f", 2, |b| {
        let direct = b.call(import, &[b.param(0).into()], Some(DType::I64)).unwrap();
        let (target, indirect) = (b.value(Ty::I64, Expr::FunctionAddress(import)), b.var(Ty::I64));
        b.emit(Stmt::Call { callee: Callee::Indirect(target), args: vec![b.param(1).into()], result: Some(indirect) });
        b.add(direct, indirect)
    });
    assert_eq!(call(&module, "f", [-40, -2]), 42);
    module.functions[0].name = "no_such_function".into();
    assert!(load(&module).err().unwrap().message.contains("`no_such_function`"));
}

#[test]
fn a_large_constant_is_used_where_it_lies() {
    let (mut module, weights) = (Module::default(), Bytes::from(vec![7; 1 << 20]));
    let outer = module.add_constant(weights.clone(), 64);
    let inner = global(&mut module, "inner", Contents::Inside(outer, 100));
    export(&mut module, "f", 0, |b| address_of(b, inner));
    assert_eq!(call(&module, "f", [0, 0]), weights[100..].as_ptr() as i64);
}

#[test]
fn the_finalizer_runs_on_unloading() {
    static CELL: AtomicI64 = AtomicI64::new(0);
    let mut module = Module::default();
    let mut builder = Builder::new("finish", &[], None);
    builder.store(Address::new(CELL.as_ptr() as i64, 0), 5);
    module.finalizer = Some(module.add_function(builder.finish()));
    let loaded = load(&module).unwrap();
    assert_eq!(CELL.load(Ordering::SeqCst), 0);
    drop(loaded);
    assert_eq!(CELL.load(Ordering::SeqCst), 5);
}

#[test]
fn atomics_give_the_value_that_was_there() {
    let mut module = Module::default();
    export(&mut module, "f", 0, |b| {
        let cell = b.value(Ty::I64, Expr::Stack(8));
        b.store(Address::new(cell, 0), 1);
        let exchange = |expected: i64, new: i64| Atomic::CompareSwap { expected: expected.into(), new: new.into() };
        let steps = [Atomic::Add(2.into()), Atomic::Swap(5.into()), exchange(4, 6), exchange(5, 7), Atomic::Load];
        steps.into_iter().fold(0.into(), |digits, step| {
            let (digits, old) = (b.mul(digits, 10), b.value(Ty::I64, Expr::Atomic(step, cell)));
            b.add(digits, old)
        })
    });
    assert_eq!(call(&module, "f", [0, 0]), 13557);
}

#[test]
fn partial_accesses_touch_nothing_beyond_their_count() {
    let mut pages = memmap2::MmapMut::map_anon(8192).unwrap();
    let end = pages[4096..].as_mut_ptr();
    // SAFETY: the page is ours, and nothing reads it.
    assert_eq!(unsafe { libc::mprotect(end.cast(), 4096, libc::PROT_NONE) }, 0);
    for ty in
        DType::ALL.into_iter().flat_map(|dtype| [4, 8].map(|lanes| Ty { dtype, lanes })).filter(|ty| ty.size() <= 32)
    {
        for count in 0..=i64::from(ty.lanes) {
            let mut module = Module::default();
            export(&mut module, "f", 2, |b| {
                let address = Address::new(b.param(0), -(count as i32) * ty.dtype.size() as i32);
                for count in [count.into(), b.param(1).into()] {
                    let part = b.value(ty, Expr::LoadPart(address, count));
                    b.emit(Stmt::StorePart(address, part, count));
                }
                1.into()
            });
            assert_eq!(call(&module, "f", [end as i64, count]), 1);
        }
    }
}

#[test]
fn a_baseline_function_moves_floats_without_avx() {
    let mut builder = Builder::new("f", &[DType::I64, DType::F32, DType::F64], None);
    (builder.function.linkage, builder.function.baseline) = (Linkage::Exported, true);
    let (out, features) = (builder.param(0), builder.value(Ty::I64, Expr::Cpuid { leaf: 1, register: 2 }));
    let values = [builder.param(1).into(), builder.param(2).into(), features, builder.value(Ty::I64, Expr::Xcr0)];
    (0..).zip(values).for_each(|(slot, value)| builder.store(Address::new(out, 8 * slot), value));
    let module = Module { functions: vec![builder.finish()], ..Module::default() };
    assert!(!assembly(&module).contains("    v"));

    let (loaded, mut out) = (load(&module).unwrap(), [0u64; 4]);
    // SAFETY: these are its parameters, and it writes four words.
    unsafe {
        std::mem::transmute::<*const u8, extern "C" fn(*mut u64, f32, f64)>(loaded.address("f").unwrap())(
            out.as_mut_ptr(),
            1.5,
            -2.0,
        )
    };
    assert_eq!(out[..2], [Scalar::from(1.5f32).bits, Scalar::from(-2.0).bits]);
    assert_eq!((out[2] >> 12 & 1, out[3] & 6), (1, 6), "FMA is there, and the system saves its registers");
}

/// Counts to 3 in a shared cell: on a stack of its own, in a thread, and through a frame of many pages.
fn counting_program() -> Module {
    const THREAD: i64 = (libc::CLONE_VM | libc::CLONE_THREAD | libc::CLONE_SIGHAND) as i64;
    const JOINABLE: i64 = (libc::CLONE_PARENT_SETTID | libc::CLONE_CHILD_CLEARTID) as i64;
    let mut module = Module::default();
    let text = global(&mut module, "text", Contents::Constant(vec![Bytes::from("one, "), Bytes::from("two\n")]));
    let memory = global(&mut module, "memory", Contents::Zeroed(1 << 20));
    let mut count = Builder::new("count", &[DType::I64], None);
    let room = count.value(Ty::I64, Expr::Stack(100_000));
    count.store(Address::new(room, 0), 1);
    let step = count.load(Ty::I64, Address::new(room, 0));
    count.value(Ty::I64, Expr::Atomic(Atomic::Add(step), count.param(0).into()));
    let function = module.add_function(count.finish());

    let mut b = Builder::new("start", &[DType::I64], None);
    let (text, arg) = (address_of(&mut b, text), address_of(&mut b, memory));
    let (tid, top, result) = (b.add(arg, 8), b.add(arg, 1 << 20), b.var(Ty::I64));
    b.call(function, &[arg], None);
    b.emit(Stmt::CallOnStack { function, arg, top });
    b.emit(Stmt::Spawn { flags: (THREAD | JOINABLE).into(), function, arg, top, tid, result });
    b.repeat(|b| {
        let thread = b.value(Ty::I64, Expr::Atomic(Atomic::Load, tid));
        let running = b.ne(thread, 0);
        b.break_unless(running);
        b.emit(Stmt::Pause);
    });
    syscall(&mut b, libc::SYS_write, &[1.into(), text, 9.into()]);
    let (counted, argc) = (b.load(Ty::I64, Address::new(arg, 0)), b.load(Ty::I64, Address::new(b.param(0), 0)));
    let status = b.mul(counted, argc);
    syscall(&mut b, libc::SYS_exit_group, &[status]);
    module.start = Some(module.add_function(b.finish()));
    module
}

fn assert_counts(module: &Module) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("program");
    executable(module, &mut std::fs::File::create(&path).unwrap()).unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    // Another test's child process may hold the file open for a moment.
    let attempts = std::iter::repeat_with(|| std::process::Command::new(&path).arg("second").output());
    let busy = |output: &std::io::Result<_>| output.as_ref().is_err_and(|e| e.raw_os_error() == Some(libc::ETXTBSY));
    let output = attempts.into_iter().find(|output| !busy(output)).unwrap().unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(6), &b"one, two\n"[..]));
}

#[test]
fn an_executable_has_stacks_threads_and_system_calls() {
    assert_counts(&counting_program());
}

#[test]
#[ignore = "writes a file of 5 GiB"]
fn constants_may_be_larger_than_any_displacement() {
    let mut module = counting_program();
    let contents = Contents::Constant(vec![Bytes::from(vec![0; 1 << 20]); 5 << 10]);
    module.add_global(Global { name: "large".into(), contents, align: 64, section: Some(".rodata") });
    module.add_global(Global { name: "moved".into(), ..module.globals[0].clone() });
    module.globals[0].contents = Contents::Inside(GlobalRef(3), 0);
    assert_counts(&module);
}
