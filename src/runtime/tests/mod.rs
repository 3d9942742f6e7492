//! The runtime's functions, compiled by the native back end and called from here.

use super::*;
use crate::ir::{Dim, Port, Signature};

/// A program whose one entry returns 0, and which imports every service.
fn every_service() -> Program {
    let mut module = lir::Module::default();
    for service in Service::ALL {
        module.add_function(lir::Function {
            name: service.name().into(),
            linkage: Linkage::Imported,
            ..Default::default()
        });
    }
    let mut entry = lir::Builder::new("memcpy", &[DType::I64; 3], Some(DType::I64));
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
