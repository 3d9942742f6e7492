use crate::backend::Target;
use crate::ir::{DType, Dim, Port, Signature};
use crate::lir::{self, Contents, Linkage};
use crate::runtime::{Entry, Form, Program, Service, link};
use bytes::Bytes;

/// A program whose one entry returns 0, under a name that libc has too, and which imports every service.
fn every_service() -> Program {
    let mut module = lir::Module::default();
    for service in Service::ALL {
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
    Program { module, entries: vec![Entry { name: "f".into(), function, signature, recursion_stack: Some(1 << 20) }] }
}

#[test]
fn every_form_links_for_every_target() {
    for form in [Form::Executable, Form::Library, Form::Hosted] {
        for target in [Target::AVX2, Target::AVX512, Target::NEON, Target { threads: false, ..Target::AVX2 }] {
            let module = link(every_service(), form, &target, None).unwrap();
            lir::verify(&module).unwrap();
            let imports = module.functions.iter().any(|function| function.linkage == Linkage::Imported);
            assert_eq!(imports, form != Form::Executable);
            assert_eq!(module.find_function("rt.worker_main").is_some(), target.threads);
        }
    }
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
    assert!(refusal(|entries| entries[0].signature.results[0].shape[0] = Dim::Unknown).contains("depends on the data"));
    assert!(refusal(|entries| entries[0].name = "f(); int g".into()).contains("C cannot spell"));
    let clash = refusal(|entries| entries.push(Entry { name: "f_signature".into(), ..entries[0].clone() }));
    assert!(clash.contains("both need the C name `mind_f_signature`"));
}
