//! Calls in the runtime: of its own functions, and of the intrinsics that reach the machine.
//!
//! | Intrinsic | Meaning |
//! |---|---|
//! | `size_of(T)`, `global(T)`, `local(T)` | a struct's bytes; its one zeroed global; room for it in the frame |
//! | `buffer(bytes)`, `address_of(p.field)`, `ascii("c")` | room in the frame; an address; a byte |
//! | `load8 load32 store8 store32`, `copy_vector(to, from)` | narrow words, zero-extended; `VECTOR_BYTES` at once |
//! | `min max`, `log2(x)` | `log2` rounds down, for `x` below 2^53 or a power of two |
//! | `atomic_load atomic_swap atomic_add compare_swap`, `pause()` | each gives the value that was there |
//! | `call(address, ...)`, `call_on_stack(f, arg, top)`, `spawn(f, flags, arg, top, tid)` | as in [`lir::Stmt`] |
//! | `save_float_mode(address)`, `load_float_mode(address)` | as in [`lir::Stmt`] |
//! | `syscall(number, ...)`, `cpuid(leaf, register)`, `xcr0()` | as in [`lir::Expr`]. A platform with no kernel defines `system_call` |
//! | `libc("name", ...)`, `libc_address("name", count)` | a function of libc, with so many parameters |
//! | `imported("module.name", "iI:i", ...)` | an import of WebAssembly, with `i` for each `i32` and `I` for each `i64` |
//! | `write(context, "text {NAME}", ...)` | `write_string` for the text, and `write_NAME` for each argument |

use super::body::{Body, Value, layout_of};
use crate::forms::lir::{self, Address, Atomic, Callee, Operand, Stmt, Ty};
use crate::ir::DType;
use crate::numerics::Prim;
use crate::syntax::ast::{Expr, ExprKind};

const SYSTEM_CALL: &str = "system_call";

/// The text of a name or a string.
fn spelling(expr: &Expr) -> &str {
    match &expr.kind {
        ExprKind::Name(text) | ExprKind::Text(text) => text,
        other => panic!("{other:?} is neither a name nor a string"),
    }
}

fn constant(operand: Operand) -> i64 {
    operand.as_int().expect("a constant")
}

/// The text before the first `{name}`, the name, and the text after it.
fn split_placeholder(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices('{').find_map(|(at, _)| {
        let (name, rest) = text[at + 1..].split_once('}')?;
        name.bytes().all(|byte| byte.is_ascii_lowercase()).then_some((&text[..at], name, rest))
    })
}

impl<'a> Body<'_, 'a> {
    pub fn call(&mut self, name: &'a str, args: &[&'a Expr]) -> Value<'a> {
        match (name, args) {
            ("size_of", [layout]) => self.compiler.size_of(spelling(layout)).into(),
            ("global", [layout]) => {
                let global = self.compiler.global(spelling(layout));
                Value { operand: self.assign(lir::Expr::GlobalAddress(global)), layout: Some(spelling(layout)) }
            }
            ("local", [layout]) => {
                let bytes = self.compiler.size_of(spelling(layout)) as u32;
                Value { operand: self.assign(lir::Expr::Stack(bytes)), layout: Some(spelling(layout)) }
            }
            ("ascii", [text]) => i64::from(spelling(text).as_bytes()[0]).into(),
            ("address_of", [place]) => {
                let (address, _) = self.place(place);
                assert!(address.index.is_none(), "`address_of` takes a field");
                self.builder.add(address.base, i64::from(address.offset)).into()
            }
            ("write", [context, text, args @ ..]) => {
                let (context, args) = (self.word(context), self.words(args));
                self.write(context, spelling(text), &args);
                0.into()
            }
            ("imported", [function, types, args @ ..]) => {
                let args = self.words(args);
                self.imported(spelling(function), spelling(types), &args).into()
            }
            ("syscall", _) if self.compiler.source.kind(SYSTEM_CALL).is_some() => {
                let mut args = self.words(args);
                args.resize(self.compiler.source.function(SYSTEM_CALL).params.len(), 0.into());
                self.call_own(SYSTEM_CALL, &args)
            }
            ("libc" | "libc_address" | "call_on_stack" | "spawn", [function, args @ ..]) => {
                let args = self.words(args);
                self.on_function(name, spelling(function), &args).into()
            }
            _ => {
                let args = self.words(args);
                self.on_words(name, &args).map_or_else(|| self.call_own(name, &args), Value::from)
            }
        }
    }

    fn words(&mut self, args: &[&'a Expr]) -> Vec<Operand> {
        args.iter().map(|arg| self.word(arg)).collect()
    }

    fn assign(&mut self, expr: lir::Expr) -> Operand {
        self.builder.value(Ty::I64, expr)
    }

    fn effect(&mut self, stmt: Stmt) -> Operand {
        self.builder.emit(stmt);
        0.into()
    }

    fn invoke(&mut self, callee: Callee, args: &[Operand]) -> Operand {
        let result = self.builder.var(Ty::I64);
        self.builder.emit(Stmt::Call { callee, args: args.to_vec(), result: Some(result) });
        result.into()
    }

    fn call_own(&mut self, name: &str, args: &[Operand]) -> Value<'a> {
        let declared = self.compiler.source.function(name);
        assert_eq!(declared.params.len(), args.len(), "the arguments of `{name}`");
        let function = self.compiler.function(name);
        Value {
            operand: self.invoke(Callee::Direct(function), args),
            layout: declared.result.as_ref().and_then(layout_of),
        }
    }

    fn imported(&mut self, name: &str, types: &str, args: &[Operand]) -> Operand {
        let dtype = |letter| if letter == 'I' { DType::I64 } else { DType::I32 };
        let (params, result) = types.split_once(':').expect("a colon comes before the result");
        let (params, result) = (Vec::from_iter(params.chars().map(dtype)), result.chars().next().map(dtype));
        assert_eq!(params.len(), args.len(), "the arguments of `{name}`");
        let args = Vec::from_iter(
            args.iter().zip(&params).map(|(&arg, &dtype)| self.builder.prim(Prim::Convert(dtype), &[arg])),
        );
        let result = self.builder.call(self.compiler.import(name, &params, result), &args, result);
        result.map_or(0.into(), |result| self.builder.prim(Prim::Convert(DType::I64), &[result]))
    }

    fn write(&mut self, context: Operand, text: &str, args: &[Operand]) {
        let placeholder = split_placeholder(text);
        let literal = placeholder.map_or(text, |(before, ..)| before);
        if !literal.is_empty() {
            let literal = self.string(literal);
            self.call_own("write_string", &[context, literal]);
        }
        match (placeholder, args) {
            (Some((_, name, rest)), [arg, args @ ..]) => {
                self.call_own(&format!("write_{name}"), &[context, *arg]);
                self.write(context, rest, args);
            }
            (None, []) => {}
            _ => panic!("`{text}` needs one argument for each placeholder"),
        }
    }

    /// The intrinsics whose first argument names a function.
    fn on_function(&mut self, name: &str, function: &str, args: &[Operand]) -> Operand {
        match (name, args) {
            ("libc", _) => {
                let function = self.compiler.import(function, &vec![DType::I64; args.len()], Some(DType::I64));
                self.invoke(Callee::Direct(function), args)
            }
            ("libc_address", &[count]) => {
                let function =
                    self.compiler.import(function, &vec![DType::I64; constant(count) as usize], Some(DType::I64));
                self.assign(lir::Expr::FunctionAddress(function))
            }
            ("call_on_stack", &[arg, top]) => {
                let function = self.compiler.function(function);
                self.effect(Stmt::CallOnStack { function, arg, top })
            }
            ("spawn", &[flags, arg, top, tid]) => {
                let (function, result) = (self.compiler.function(function), self.builder.var(Ty::I64));
                self.builder.emit(Stmt::Spawn { flags, function, arg, top, tid, result });
                result.into()
            }
            _ => panic!("the arguments of `{name}`"),
        }
    }

    /// `None` for a function that is no intrinsic.
    fn on_words(&mut self, name: &str, args: &[Operand]) -> Option<Operand> {
        let narrow = if name.ends_with('8') { DType::U8 } else { DType::I32 };
        Some(match (name, args) {
            ("buffer", &[bytes]) => self.assign(lir::Expr::Stack(constant(bytes) as u32)),
            ("load8" | "load32", &[address]) => {
                let value = self.builder.load(Ty::scalar(narrow), Address::new(address, 0));
                let word = self.builder.prim(Prim::Convert(DType::I64), &[value]);
                if narrow == DType::U8 { word } else { self.builder.and(word, i64::from(u32::MAX)) }
            }
            ("store8" | "store32", &[address, word]) => {
                let value = self.builder.prim(Prim::Convert(narrow), &[word]);
                self.effect(Stmt::Store(Address::new(address, 0), value))
            }
            ("copy_vector", &[to, from]) => {
                let lanes = self.compiler.constant("VECTOR_BYTES")? as u8 / 8;
                let vector = self.builder.load(Ty { dtype: DType::I64, lanes }, Address::new(from, 0));
                self.effect(Stmt::Store(Address::new(to, 0), vector))
            }
            ("min", &[a, b]) => self.builder.min(a, b),
            ("max", &[a, b]) => self.builder.max(a, b),
            ("log2", &[value]) => {
                let float = self.builder.prim(Prim::Convert(DType::F64), &[value]);
                let bits = self.builder.prim(Prim::Bitcast(DType::I64), &[float]);
                let exponent = self.builder.prim(Prim::Shr, &[bits, 52.into()]);
                self.builder.sub(exponent, 1023)
            }
            ("atomic_load", &[at]) => self.assign(lir::Expr::Atomic(Atomic::Load, at)),
            ("atomic_swap", &[at, new]) => self.assign(lir::Expr::Atomic(Atomic::Swap(new), at)),
            ("atomic_add", &[at, amount]) => self.assign(lir::Expr::Atomic(Atomic::Add(amount), at)),
            ("compare_swap", &[at, expected, new]) => {
                self.assign(lir::Expr::Atomic(Atomic::CompareSwap { expected, new }, at))
            }
            ("save_float_mode", &[at]) => self.effect(Stmt::SaveFloatMode(at)),
            ("load_float_mode", &[at]) => self.effect(Stmt::LoadFloatMode(at)),
            ("pause", []) => self.effect(Stmt::Pause),
            ("call", [address, args @ ..]) => self.invoke(Callee::Indirect(*address), args),
            ("syscall", _) => self.assign(lir::Expr::Syscall(args.to_vec())),
            ("cpuid", &[leaf, register]) => {
                self.assign(lir::Expr::Cpuid { leaf: constant(leaf) as u32, register: constant(register) as u8 })
            }
            ("xcr0", []) => self.assign(lir::Expr::Xcr0),
            _ => return None,
        })
    }
}
