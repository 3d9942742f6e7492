use crate::cpu::runtime::{Entry, Form, Program, Service, link};
use crate::forms::lir::{self, Contents, Linkage};
use crate::ir::{DType, Dim, Number, Port, Signature};
use crate::target::Target;
use bytes::Bytes;

/// A program whose one entry returns 0, under a name that libc has too, and which imports every service of all forms.
fn every_service() -> Program {
    let mut module = lir::Module::default();
    for service in Service::ALL.iter().filter(|&&service| service != Service::Locate) {
        module.add_function(lir::Function {
            name: service.name().into(),
            linkage: Linkage::Imported,
            ..Default::default()
        });
    }
    let mut entry = lir::Builder::new("memmove", &[DType::I64; 3], Some(DType::I64));
    entry.emit(lir::Stmt::Return(Some(0.into())));
    let port = Port { path: "x".into(), dtype: DType::F32, shape: vec![Dim::Name(0)] };
    let signature = Signature { dims: vec!["n".into()], params: vec![port.clone()], results: vec![port] };
    let function = module.add_function(entry.finish());
    Program {
        module,
        entries: vec![Entry { name: "f".into(), function, signature, recursion_stack: Some(1 << 20) }],
        target: Target::AVX2.capabilities,
        rich: None,
    }
}

#[test]
fn every_form_links_for_every_target() {
    for form in [Form::Executable, Form::Library, Form::Hosted] {
        let mut alone = Target::AVX2;
        alone.capabilities.threads = false;
        for target in [Target::AVX2, Target::AVX512, Target::NEON, alone] {
            let module = link(every_service(), form, &target, None).unwrap();
            lir::verify(&module).unwrap();
            let imports = module.functions.iter().any(|function| function.linkage == Linkage::Imported);
            assert_eq!(imports, form != Form::Executable);
            assert_eq!(module.find_function("rt.worker_main").is_some(), target.capabilities.threads);
        }
    }
}

#[test]
fn a_stack_holds_the_deepest_chain_of_calls_and_no_more() {
    let mut module = lir::Module::default();
    // The first calls the next two, and both call the last, which calls itself.
    for (mebibytes, callees) in [(1, &[1, 2][..]), (2, &[3]), (4, &[3]), (8, &[3])] {
        let mut builder = lir::Builder::new("f", &[], None);
        builder.value(lir::Ty::I64, lir::Expr::Stack(mebibytes << 20));
        callees.iter().for_each(|&callee| _ = builder.call(lir::FuncRef(callee), &[], None));
        module.add_function(builder.finish());
    }
    assert_eq!(crate::cpu::runtime::stack::deepest_chain(&module) >> 20, 1 + 4 + 8);
}

#[test]
fn only_what_is_reached_is_linked() {
    let mut program = every_service();
    program.module.functions.drain(..Service::ALL.len());
    program.entries[0].function = lir::FuncRef(0);
    let module = link(program, Form::Library, &Target::AVX2, None).unwrap();
    for name in ["rt.write_float", "rt.worker_main", "rt.too_deep"] {
        assert_eq!(module.find_function(name), None, "{name}");
    }
    let exported = module.functions.iter().filter(|function| function.linkage == Linkage::Exported);
    let exported: Vec<&str> = exported.map(|function| function.name.as_str()).collect();
    assert_eq!(exported, ["mind_f", "mind_f_result_shapes", "mind_f_last_error", "mind_f_signature"]);
}

#[test]
fn weights_in_the_evidence_are_stored_once() {
    let weights = Bytes::from(vec![7; 256]);
    let mut program = every_service();
    let shared = program.module.add_constant(weights.clone(), 64);
    let equal = program.module.add_constant(weights.to_vec().into(), 64);
    let evidence = vec![Bytes::from_static(b"twelve bytes"), weights];
    let module = link(program, Form::Executable, &Target::AVX2, Some(evidence.clone())).unwrap();
    let [shared, equal] = [shared, equal].map(|global| &module.globals[global.0 as usize]);
    let Contents::Inside(whole, 12) = shared.contents else { panic!("{shared:?}") };
    assert_eq!(module.globals[whole.0 as usize].contents, Contents::Constant(evidence));
    assert!(matches!(equal.contents, Contents::Constant(_)));
}

#[test]
fn entries_that_c_cannot_call_are_refused() {
    let refusal = |change: fn(&mut Vec<Entry>)| {
        let mut program = every_service();
        change(&mut program.entries);
        link(program, Form::Library, &Target::AVX2, None).unwrap_err().message
    };
    assert!(refusal(|entries| entries[0].name = "f(); int g".into()).contains("C cannot spell"));
    let clash = refusal(|entries| entries.push(Entry { name: "f_signature".into(), ..entries[0].clone() }));
    assert!(clash.contains("both need the C name `mind_f_signature`"));
}

/// The runtime has its own words for the types, so a new one must not pass for a byte there.
#[test]
fn the_runtime_knows_how_each_type_is_stored() {
    if !crate::back::native::runs_here() {
        return;
    }
    let probe = super::probe::Probe::new(Form::Executable, "", &["size_of_dtype", "kind_of"]);
    for dtype in DType::ALL {
        let kind = match dtype.number() {
            Number::Float if dtype == DType::BF16 => b'h',
            Number::Float => b'f',
            Number::Signed => b'i',
            Number::Unsigned => b'u',
            Number::Truth => b'b',
        };
        let found = ["size_of_dtype", "kind_of"].map(|name| probe.call(name, &[dtype as i64]));
        assert_eq!(found, [dtype.size() as i64, kind.into()], "{dtype}");
    }
}
