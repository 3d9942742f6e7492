use super::compiler::Compiler;
use super::stages::{Goal, Stages};
use crate::back::llvm::Machine;
use crate::back::llvm::codegen::{Binary, Generator, Jit};
use crate::back::llvm::dialect::{self as llvm, Data};
use crate::diagnostics::Sources;
use crate::driver::stages::Watch;
use crate::forms::lir;
use crate::forms::structured::{self, Index, Kind, Node, NodeId, Operand};
use crate::ir::{self, Builder, DType, IRModule, Op, Port, Signature, Tensor};
use crate::mlir::ops::Cursor;
use crate::mlir::{self, Session, dialect, ffi, linalg};
use inkwell::targets::FileType;
use melior::ir::Module;

const EVERY_OP: &str = include_str!("../../../lit-tests/dialect/ops.mlir");

fn in_session<T>(work: impl FnOnce(&Session) -> T) -> T {
    let machine = Machine::new("host", None).unwrap();
    mlir::open(&Sources::default(), Some(&Stages::new(&machine, Goal::LIBRARY_TEXT, Watch::NONE)), &|_, _| {}, work)
}

fn every_op(session: &Session) -> IRModule {
    let parsed = ffi::parse(&session.context, EVERY_OP.as_bytes(), "ops.mlir")
        .unwrap_or_else(|| panic!("{:?}", session.first_error()));
    dialect::read(session, parsed.as_operation()).unwrap()
}

fn through_linalg(session: &Session, lowered: &structured::Module) -> structured::Module {
    let mut module = Module::new(melior::ir::Location::unknown(&session.context));
    linalg::write(session, Cursor::in_module(&session.context, module.as_operation()), lowered);
    session.verify(&module).unwrap();
    linalg::clean_up(session, &mut module).unwrap();
    linalg::read(session, module.as_operation()).unwrap()
}

#[test]
fn every_op_comes_back_from_the_dialect() {
    in_session(|session| {
        let module = every_op(session);
        ir::verify(&module).unwrap();
        let written = dialect::write(session, &module);
        session.verify(&written).unwrap();
        assert_eq!(dialect::read(session, written.as_operation()).unwrap(), module);
    });
}

/// What fusion looks at: each op on tensors that is not dead, with its type, its extents and what it loads.
fn outline(function: &structured::Function, region: &structured::Region, lines: &mut Vec<String>) {
    for inst in &region.insts {
        let types = Vec::from_iter(inst.results.iter().map(|&result| function.ty(result).to_string()));
        match &inst.op {
            structured::Op::Scalar(..) | structured::Op::Dim(..) => {}
            structured::Op::Generic(generic) => {
                let extents = Vec::from_iter(generic.extents.iter().map(|extent| extent.as_int()));
                let kind = match generic.kind {
                    Kind::Map(_) => Kind::Map(NodeId(0)),
                    Kind::Reduce(kind, order, _) => Kind::Reduce(kind, order, NodeId(0)),
                    Kind::Contract(..) => Kind::Contract(NodeId(0), NodeId(0)),
                };
                let whole = |index: &Index| if let Index::Whole(axis) = index { Some(*axis) } else { None };
                let mut loads = Vec::from_iter(generic.body.nodes.iter().filter_map(|(node, _)| match node {
                    Node::Load(tensor, indices) => {
                        Some((function.ty(*tensor), Vec::from_iter(indices.iter().map(whole))))
                    }
                    _ => None,
                }));
                loads.sort();
                lines.push(format!("{types:?} {extents:?} {kind:?} {loads:?}"));
            }
            structured::Op::Check { code, text, values, .. } => {
                let constants = Vec::from_iter(values.iter().copied().map(Operand::as_int));
                lines.push(format!("{code} {text:?} {constants:?}"));
            }
            op => lines.push(format!("{types:?} {:?}", std::mem::discriminant(op))),
        }
        inst.regions.iter().for_each(|region| outline(function, region, lines));
    }
}

#[test]
fn linalg_gives_back_the_nests_that_were_written() {
    in_session(|session| {
        let mut module = every_op(session);
        crate::passes::differentiate(&mut module).unwrap();
        crate::passes::prepare(&mut module);
        let lowered = crate::lower::lower(&module, &Sources::default(), structured::Places::Spelled);
        let read = through_linalg(session, &lowered);
        assert_eq!(read.functions.len(), lowered.functions.len());
        for (before, after) in lowered.functions.iter().zip(&read.functions) {
            let [expected, found] = [before, after].map(|function| {
                let mut lines = Vec::new();
                outline(function, &function.body, &mut lines);
                lines.join("\n")
            });
            assert!(expected == found, "in {}:\n{expected}\nbecame\n{found}", before.name);
            assert_eq!((&after.name, &after.signature), (&before.name, &before.signature));
        }
    });
}

/// An entry that returns this constant.
fn returning(weights: &Tensor) -> IRModule {
    let mut builder = Builder::new("weights");
    let constant = builder.constant(weights.clone());
    let shape = weights.shape().iter().copied().map(ir::Dim::Const).collect();
    let results = vec![Port { path: "out0".into(), dtype: weights.dtype(), shape }];
    let signature = Some(Signature { results, ..Signature::default() });
    IRModule { functions: vec![ir::Function { signature, ..builder.finish(vec![constant]) }] }
}

fn weights() -> Tensor {
    Tensor::from_elements(DType::I32, vec![5000], (0..5000i32).map(Into::into))
}

#[test]
fn a_big_constant_stays_where_it_is() {
    let weights = weights();
    let (module, sources) = (returning(&weights), Sources::default());
    in_session(|session| {
        let written = dialect::write(session, &module);
        let read = dialect::read(session, written.as_operation()).unwrap();
        let Op::Const { value } = &read.functions[0].body.insts[0].op else { panic!("{read}") };
        assert_eq!(value.bytes().as_ptr(), weights.bytes().as_ptr());
    });
    let machine = Machine::new("host", None).unwrap();
    let compiler = Compiler { module: &module, sources: &sources, machine: &machine, watch: Watch::NONE };
    let pieces = compiler.binary(Binary::Static, None).unwrap();
    assert_eq!(pieces.iter().filter(|piece| piece.as_ptr() == weights.bytes().as_ptr()).count(), 1);
    assert_eq!(compiler.load().unwrap().run("weights", Vec::new(), &mut Vec::new()).unwrap(), [weights]);
}

#[test]
fn kernels_are_tuned_for_the_processor() {
    use crate::target::Level;
    let level = |machine: Machine| (machine.versions.plain.level, machine.versions.plain.capabilities.dot_products);
    let target = |target, cpu| Machine::new(target, cpu).map(level).map_err(|error| error.message);
    assert_eq!(target("x86_64", None), Ok((Level::Avx2, false)));
    assert_eq!(target("x86_64-pc-linux-gnu", Some("znver2")), Ok((Level::Avx2, false)));
    assert_eq!(target("x86_64-linux-musl", Some("sapphirerapids")), Ok((Level::Avx512, true)));
    assert_eq!(target("aarch64-linux-gnu", Some("neoverse-n1")), Ok((Level::Neon, true)));
    assert!(target("x86_64", Some("sandybridge")).unwrap_err().contains("too old"));
    assert!(target("aarch64", Some("znver2")).unwrap_err().contains("not a processor"));
    for unknown in ["", "riscv64", "x86_64-apple-darwin", "x86_64-unknown-linux-gnux32", "aarch64-linux-android"] {
        assert!(target(unknown, None).unwrap_err().contains("no back end"), "{unknown}");
    }
}

#[test]
fn random_low_level_functions_agree_with_the_definition_of_each_operation() {
    let machine = Machine::new("host", None).unwrap();
    lir::random::check(24, machine.versions.plain.for_code(true), |module, memory| {
        // Cold functions go through another instruction selector.
        let (mut module, context) = (module.clone(), inkwell::context::Context::create());
        module.functions.iter_mut().for_each(|function| function.cold = function.vars.len() % 3 == 0);
        let translated = in_session(|session| {
            let written = Module::new(melior::ir::Location::unknown(&session.context));
            llvm::write(Cursor::in_module(&session.context, written.as_operation()), &module, &machine, Data::Inline)
                .unwrap();
            session.verify(&written).unwrap();
            ffi::translate(&written, &context).unwrap()
        });
        let generator = Generator::new(translated, &machine);
        generator.optimize().unwrap();
        let jit = Jit::load(&generator.emit(FileType::Object).unwrap(), &[]).unwrap();
        // SAFETY: the function takes a pointer, and touches only the memory there.
        let entry =
            unsafe { std::mem::transmute::<usize, extern "C" fn(*mut u8)>(jit.address(lir::random::ENTRY).unwrap()) };
        entry(memory.as_mut_ptr());
    });
}
