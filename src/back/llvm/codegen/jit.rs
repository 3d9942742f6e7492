//! Links an object file into this process with ORC.

use super::generator::failure;
use crate::back::llvm::dialect::Detached;
use crate::diagnostics::Diagnostic;
use bytes::Bytes;
use llvm_sys::core::LLVMCreateMemoryBufferWithMemoryRangeCopy;
use llvm_sys::error::{LLVMDisposeErrorMessage, LLVMErrorRef, LLVMGetErrorMessage};
use llvm_sys::orc2::lljit::{self, LLVMOrcLLJITRef};
use llvm_sys::orc2::{self, LLVMJITEvaluatedSymbol, LLVMJITSymbolFlags, LLVMOrcCSymbolMapPair};
use std::ffi::{CStr, CString};
use std::ptr::null_mut;

/// Loaded code, which imports from this process and reads its big constants where they already lie.
pub struct Jit {
    raw: LLVMOrcLLJITRef,
    constants: Vec<Bytes>,
}

// SAFETY: an ORC session does its own locking, and belongs to no thread.
unsafe impl Send for Jit {}
// SAFETY: as above.
unsafe impl Sync for Jit {}

impl Jit {
    pub fn load(object: &[u8], constants: &[Detached]) -> Result<Jit, Diagnostic> {
        let mut raw = null_mut();
        // SAFETY: a null builder asks for the defaults.
        check(unsafe { lljit::LLVMOrcCreateLLJIT(&raw mut raw, null_mut()) })?;
        let mut jit = Jit { raw, constants: Vec::new() };
        let mut symbols = constants.iter().map(|constant| jit.bind(constant)).collect::<Result<Vec<_>, _>>()?;
        // SAFETY: ORC takes over the symbols' names and the copy of the object.
        unsafe {
            let library = lljit::LLVMOrcLLJITGetMainJITDylib(raw);
            let defined = orc2::LLVMOrcAbsoluteSymbols(symbols.as_mut_ptr(), symbols.len());
            check(orc2::LLVMOrcJITDylibDefine(library, defined))?;
            let buffer =
                LLVMCreateMemoryBufferWithMemoryRangeCopy(object.as_ptr().cast(), object.len(), c"mind".as_ptr());
            check(lljit::LLVMOrcLLJITAddObjectFile(raw, library, buffer))?;
        }
        Ok(jit)
    }

    pub fn address(&self, symbol: &str) -> Result<usize, Diagnostic> {
        let (mut address, name) = (0, CString::new(symbol).map_err(failure)?);
        // SAFETY: the session is alive.
        check(unsafe { lljit::LLVMOrcLLJITLookup(self.raw, &raw mut address, name.as_ptr()) })?;
        Ok(address as usize)
    }

    fn bind(&mut self, constant: &Detached) -> Result<LLVMOrcCSymbolMapPair, Diagnostic> {
        let bytes = if let [whole] = &constant.pieces[..] { whole.clone() } else { constant.pieces.concat().into() };
        let (address, name) = (bytes.as_ptr() as u64, CString::new(&*constant.symbol).map_err(failure)?);
        self.constants.push(bytes);
        Ok(LLVMOrcCSymbolMapPair {
            // SAFETY: the session is alive.
            Name: unsafe { lljit::LLVMOrcLLJITMangleAndIntern(self.raw, name.as_ptr()) },
            Sym: LLVMJITEvaluatedSymbol {
                Address: address,
                Flags: LLVMJITSymbolFlags { GenericFlags: 0, TargetFlags: 0 },
            },
        })
    }
}

impl Drop for Jit {
    fn drop(&mut self) {
        // SAFETY: the session is ours, and this is its last use.
        let _ = check(unsafe { lljit::LLVMOrcDisposeLLJIT(self.raw) });
    }
}

fn check(error: LLVMErrorRef) -> Result<(), Diagnostic> {
    if error.is_null() {
        return Ok(());
    }
    // SAFETY: taking the message consumes the error, and the message is copied before it is freed.
    unsafe {
        let message = LLVMGetErrorMessage(error);
        let diagnostic = failure(CStr::from_ptr(message).to_string_lossy());
        LLVMDisposeErrorMessage(message);
        Err(diagnostic)
    }
}
