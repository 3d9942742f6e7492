//! Temporary: stand-ins for parts that have not landed.
#![allow(dead_code)]

pub mod artifact {
    use crate::diagnostics::{Diagnostic, Sources};
    use crate::ir::IRModule;
    use bytes::Bytes;
    #[derive(Default)]
    pub struct Attestation;
    pub fn is_artifact(_: &str, _: &[u8]) -> bool {
        false
    }
    pub fn load(_: &mut Sources, _: &str, _: Bytes) -> Result<IRModule, Diagnostic> {
        todo!()
    }
    pub fn dot(_: &IRModule) -> String {
        todo!()
    }
    pub fn mic1(_: &IRModule) -> String {
        todo!()
    }
    pub fn mic3(_: &IRModule) -> Vec<Bytes> {
        todo!()
    }
    pub fn evidence(_: &IRModule, _: &Attestation) -> Vec<Bytes> {
        Vec::new()
    }
}

pub mod verify {
    use crate::diagnostics::Diagnostic;
    #[derive(clap::Args)]
    pub struct VerifyArgs {}
    #[derive(clap::Args)]
    pub struct EvidenceArgs {}
    impl EvidenceArgs {
        pub fn attestation(&self, _: &str) -> Result<super::artifact::Attestation, Diagnostic> {
            Ok(super::artifact::Attestation)
        }
    }
    pub fn verify(_: &VerifyArgs) -> Result<(), Diagnostic> {
        todo!()
    }
}

pub mod inspect {
    #[derive(clap::Args)]
    pub struct InspectArgs {}
    pub fn inspect(_: &InspectArgs) -> Result<(), crate::diagnostics::Diagnostic> {
        todo!()
    }
}
