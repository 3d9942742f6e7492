//! Constants and zeroed memory.

use super::writer::{Data, EXTERNAL, INTERNAL, Writer};
use crate::diagnostics::{Code, Diagnostic, Span};
use crate::forms::lir::{Contents, FuncRef, Global, GlobalRef};
use crate::mlir::ffi;
use crate::mlir::ops::NewOp;
use bytes::Bytes;
use melior::dialect::llvm::r#type as llvm_type;
use melior::ir::{Region, Type};
use mlir_sys::{
    MlirLLVMLinkage, MlirLLVMLinkage_MlirLLVMLinkageAppending as APPENDING,
    MlirLLVMLinkage_MlirLLVMLinkagePrivate as PRIVATE,
};
use rustc_hash::FxHashMap;

/// The most bytes of a constant that always goes through LLVM.
const MAX_INLINE: u64 = 4096;
/// Nothing lies near the null pointer.
const FIRST_ADDRESS: u64 = 1 << 16;

/// A constant that the module declares, and that the object file or the JIT must define.
pub struct Detached {
    pub symbol: String,
    pub pieces: Vec<Bytes>,
    pub align: u32,
    pub section: Option<&'static str>,
    /// In WebAssembly the code has this, and no symbol.
    pub address: Option<u64>,
}

impl<'c> Writer<'c, '_> {
    pub(super) fn globals(&self) -> Result<Vec<Detached>, Diagnostic> {
        let (mut detached, mut kept) = (Vec::new(), Vec::new());
        for (index, global) in self.module.globals.iter().enumerate() {
            match &global.contents {
                Contents::Inside(..) => {}
                Contents::Zeroed(size) => self.zeroed(global, self.byte_array(*size)?),
                Contents::Constant(pieces) if self.is_detached(global) => {
                    let (symbol, _) = self.place(GlobalRef(index as u32));
                    // It is reached through the GOT, so it may lie at any distance from the code.
                    let op = self.global(&symbol, self.byte_array(0)?, EXTERNAL);
                    op.flag("constant", true).regions([Region::new()]).append();
                    let (pieces, align, section) = (pieces.clone(), global.align, global.section);
                    let address = self.addresses.get(&GlobalRef(index as u32)).copied();
                    detached.push(Detached { symbol, pieces, align, section, address });
                }
                Contents::Constant(pieces) => {
                    self.constant(global, pieces)?;
                    kept.extend(global.section.map(|_| &*global.name));
                }
            }
        }
        kept.extend(self.module.finalizer.map(|finalizer| self.run_on_unloading(finalizer)));
        if !kept.is_empty() {
            self.keep(&kept);
        }
        Ok(detached)
    }

    /// The symbol that a global lies in, and how far into it.
    pub(super) fn place(&self, reference: GlobalRef) -> (String, u64) {
        let global = self.module.global(reference);
        match global.contents {
            Contents::Inside(outer, offset) => (self.place(outer).0, offset),
            _ if self.is_detached(global) => (format!("mind.data.{}", reference.0), 0),
            _ => (global.name.clone(), 0),
        }
    }

    pub(super) fn fixed_addresses(&self) -> FxHashMap<GlobalRef, u64> {
        let (globals, mut end) = ((0..).map(GlobalRef).zip(&self.module.globals), FIRST_ADDRESS);
        let place = |(reference, global): (GlobalRef, &Global)| {
            let start = end.next_multiple_of(global.align.max(1).into());
            end = start + global.size();
            (reference, start)
        };
        globals.filter(|(_, global)| self.is_detached(global)).map(place).collect()
    }

    pub(super) fn fixed_address(&self, reference: GlobalRef) -> Option<u64> {
        match self.module.global(reference).contents {
            Contents::Inside(outer, offset) => Some(self.fixed_address(outer)? + offset),
            _ => self.addresses.get(&reference).copied(),
        }
    }

    fn is_detached(&self, global: &Global) -> bool {
        let is_constant = matches!(global.contents, Contents::Constant(_));
        self.data == Data::Detached && is_constant && (global.section.is_some() || global.size() > MAX_INLINE)
    }

    fn constant(&self, global: &Global, pieces: &[Bytes]) -> Result<(), Diagnostic> {
        self.global(&global.name, self.byte_array(global.size())?, PRIVATE)
            .attr("value", ffi::bytes_attribute(self.at.context, &pieces.concat()))
            .attr("alignment", i64::from(global.align.max(1)))
            .optional("section", global.section)
            .flag("constant", true)
            .regions([Region::new()])
            .append();
        Ok(())
    }

    fn zeroed(&self, global: &Global, ty: Type<'c>) {
        let (region, at, _) = self.at.region(&[]);
        at.op("llvm.return", &[at.op("llvm.mlir.zero", &[]).value(ty)]).append();
        self.global(&global.name, ty, INTERNAL)
            .attr("alignment", i64::from(global.align.max(1)))
            .optional("section", global.section)
            .regions([region])
            .append();
    }

    /// Gives the name of its entry in `.fini_array`. Through LLVM's C API, `llvm.global_dtors` would become the
    /// obsolete `.dtors`, which nothing runs.
    fn run_on_unloading(&self, function: FuncRef) -> &'static str {
        const NAME: &str = "mind.finalizer";
        let (region, at, _) = self.at.region(&[]);
        at.op("llvm.return", &[self.address_of(at, &self.module.function(function).name)]).append();
        let op = self.global(NAME, self.pointer_type(), PRIVATE).attr("section", ".fini_array");
        op.attr("alignment", 8i64).regions([region]).append();
        NAME
    }

    /// Lists globals in `llvm.used`, so that neither LLVM nor the linker drops them.
    fn keep(&self, names: &[&str]) {
        let ty = llvm_type::array(self.pointer_type(), names.len() as u32);
        let (region, at, _) = self.at.region(&[]);
        let list = (0i64..).zip(names).fold(at.op("llvm.mlir.poison", &[]).value(ty), |list, (position, name)| {
            let address = self.address_of(at, name);
            at.op("llvm.insertvalue", &[list, address]).attr("position", &[position][..]).value(ty)
        });
        at.op("llvm.return", &[list]).append();
        self.global("llvm.used", ty, APPENDING).attr("section", "llvm.metadata").regions([region]).append();
    }

    fn global(&self, name: &str, ty: Type<'c>, linkage: MlirLLVMLinkage) -> NewOp<'c> {
        (self.at.op("llvm.mlir.global", &[]).attr("sym_name", name).attr("global_type", ty))
            .attr("linkage", ffi::linkage_attribute(self.at.context, linkage))
            .flag("dso_local", linkage == PRIVATE || linkage == INTERNAL)
    }

    fn byte_array(&self, size: u64) -> Result<Type<'c>, Diagnostic> {
        let too_large =
            |_| Diagnostic::error(Code::LIMIT, Span::NONE, "text output holds no constant of 4 GiB or more");
        Ok(llvm_type::array(self.at.integer_type(8), size.try_into().map_err(too_large)?))
    }
}
