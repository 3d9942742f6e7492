//! All that is written in assembly, for each architecture.

use super::writer::Writer;
use crate::forms::lir::Linkage;
use crate::mlir::ops::{Cursor, Value};
use crate::target::Arch;
use melior::ir::Type;

/// `(arg, function, top)`.
pub const CALL_ON_STACK: &str = "mind.call_on_stack";
/// `(flags, top, tid, function, arg) -> result`.
pub const SPAWN: &str = "mind.spawn";

pub struct Snippets {
    pub pause: &'static str,
    pub vector_constraint: &'static str,
    /// Saving it, loading it, and their constraints.
    pub float_mode: [&'static str; 3],
    pub syscall: &'static str,
    /// The result's register, then those of the number and the arguments.
    syscall_registers: [&'static str; 8],
    syscall_clobbers: &'static str,
    /// Calls the address in `start_register` with the stack pointer.
    start: &'static str,
    start_register: &'static str,
    call_on_stack: &'static str,
    spawn: &'static str,
}

const X86_64: Snippets = Snippets {
    pause: "pause",
    vector_constraint: "v,",
    float_mode: ["vstmxcsr ($0)", "vldmxcsr ($0)", "r,~{memory}"],
    syscall: "syscall",
    syscall_registers: ["rax", "rax", "rdi", "rsi", "rdx", "r10", "r8", "r9"],
    syscall_clobbers: "~{rcx},~{r11},~{flags},~{memory}",
    start: "xor %ebp, %ebp; mov %rsp, %rdi; and $$-16, %rsp; call *%rax; ud2",
    start_register: "{rax}",
    call_on_stack: "push %rbp; mov %rsp, %rbp; mov %rdx, %rsp; call *%rsi; leave; ret",
    // `clone` is 56 and `exit` is 60. The call destroys rcx, so the function waits in r9.
    spawn: "mov %rcx, %r9; mov %rdx, %r10; mov $$56, %eax; syscall; test %rax, %rax; jz 1f; ret; \
            1: xor %ebp, %ebp; mov %r8, %rdi; call *%r9; xor %edi, %edi; mov $$60, %eax; syscall; ud2",
};

const AARCH64: Snippets = Snippets {
    pause: "yield",
    vector_constraint: "w,",
    float_mode: ["mrs x9, fpcr; str w9, [$0]", "ldr w9, [$0]; msr fpcr, x9", "r,~{x9},~{memory}"],
    syscall: "svc #0",
    syscall_registers: ["x0", "x8", "x0", "x1", "x2", "x3", "x4", "x5"],
    syscall_clobbers: "~{cc},~{memory}",
    start: "mov x29, #0; mov x0, sp; blr x1; brk #0",
    start_register: "{x1}",
    call_on_stack: "stp x29, x30, [sp, #-16]!; mov x29, sp; mov sp, x2; blr x1; \
                    mov sp, x29; ldp x29, x30, [sp], #16; ret",
    // `clone` is 220 and `exit` is 93.
    spawn: "mov x9, x3; mov x10, x4; mov x4, x2; mov x3, #0; mov x8, #220; svc #0; cbz x0, 1f; ret; \
            1: mov x29, #0; mov x0, x10; blr x9; mov x0, #0; mov x8, #93; svc #0; brk #0",
};

impl Snippets {
    /// For a number and arguments, so many in all.
    pub fn syscall_constraints(&self, count: usize) -> String {
        let registers = self.syscall_registers[..=count].iter().map(|register| format!("{{{register}}},"));
        format!("={}{}", registers.collect::<String>(), self.syscall_clobbers)
    }
}

pub fn inline<'c>(
    at: Cursor<'c>,
    text: &str,
    constraints: &str,
    operands: &[Value<'c>],
    result: Option<Type<'c>>,
) -> Option<Value<'c>> {
    let op = at.op("llvm.inline_asm", operands).attr("asm_string", text).attr("constraints", constraints);
    op.flag("has_side_effects", true).values(result.as_slice()).pop()
}

impl<'c> Writer<'c, '_> {
    pub(super) fn snippets(&self) -> &'static Snippets {
        match self.machine.arch() {
            Arch::X86_64 => &X86_64,
            Arch::AArch64 => &AARCH64,
            Arch::Wasm32 => unreachable!("WebAssembly needs none of these"),
        }
    }

    /// The functions that change the stack pointer. LLVM drops those that nothing calls.
    pub(super) fn helpers(&self) {
        let (snippets, word) = (self.snippets(), self.at.integer_type(64));
        let only = |text| move |at| _ = inline(at, text, "", &[], None);
        self.naked(CALL_ON_STACK, Linkage::Internal, &[word; 3], None, only(snippets.call_on_stack));
        self.naked(SPAWN, Linkage::Internal, &[word; 5], Some(word), only(snippets.spawn));
        let Some(start) = self.module.start else { return };
        self.naked("_start", Linkage::Exported, &[], None, |at| {
            let address = self.address_of(at, &self.module.function(start).name);
            inline(at, snippets.start, snippets.start_register, &[address], None);
        });
    }

    fn naked(
        &self,
        name: &str,
        linkage: Linkage,
        params: &[Type<'c>],
        result: Option<Type<'c>>,
        body: impl FnOnce(Cursor<'c>),
    ) {
        let (region, at, _) = self.at.region(params);
        body(at);
        at.op("llvm.unreachable", &[]).append();
        let op = self.declare(name, linkage, params, result).attr("passthrough", self.attributes(&["naked"], None));
        op.flag("no_inline", true).regions([region]).append();
    }
}
