//! Calls of what `ccon` and `cfun` declare. `plugins/c.mind` defines the functions that there are.

use super::Body;
use super::layout::{self, Role};
use super::support::{C, MEMORY};
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::{float_dtype, pointee};
use crate::ir::{Binary, DType, Op, Type, Value};

fn names() -> impl Iterator<Item = &'static str> {
    C.lines().filter_map(|line| line.strip_prefix("pub fn ")?.split('(').next())
}

/// The functions of `math.h` that `%math` has, by their tags. A sub-tag has C's name unless one follows the `=`.
const MATH: [(&str, &str); 9] = [
    ("%math.tri", "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"),
    ("%math.exp", "exp exp2 exp10 log log2 log10"),
    ("%math.rt", "sqrt cbrt"),
    ("%math.er", "erf erfc"),
    ("%math.gamma", "tgamma lgamma"),
    ("%math.round", "floor ceil trunc round=nearest"),
    ("%math.extrema", "fmin fmax"),
    ("%math.arith", "fmod=rem"),
    ("%math", "pow fabs=abs"),
];

/// The annex for such a function, and its type of float.
fn math_annex(name: &str) -> Option<(String, DType)> {
    MATH.iter().find_map(|(tag, functions)| {
        functions.split(' ').find_map(|function| {
            let (own, sub) = function.split_once('=').unwrap_or((function, function));
            let dtype = match name.strip_prefix(own)? {
                "" => DType::F64,
                "f" => DType::F32,
                _ => return None,
            };
            Some((format!("{tag}.{sub}"), dtype))
        })
    })
}

/// The components of an argument, at any depth.
fn flatten(world: &mut World, def: Def, parts: &mut Vec<Def>) -> Built<()> {
    match world.literal_arity(world.ty(def)) {
        Some(arity @ (0 | 2..=16)) => {
            world.projections(def, arity)?.into_iter().try_for_each(|part| flatten(world, part, parts))
        }
        _ => {
            parts.push(def);
            Ok(())
        }
    }
}

impl Body<'_, '_> {
    pub(super) fn call_c(&mut self, function: Def, argument: Def, result: Def) -> Built<Vec<Value>> {
        let name = self.world().show(function);
        let (annex, mut parts) = (math_annex(&name), Vec::new());
        if annex.is_none() && !names().any(|own| own == name) {
            return self.unknown_c(&name, result);
        }
        flatten(self.world_mut(), argument, &mut parts)?;
        let mem = parts
            .iter()
            .position(|&part| layout::is_memory(self.world(), self.world().ty(part)))
            .map(|at| parts.remove(at));
        let heap = mem.map(|mem| self.heap(mem)).transpose()?.map(Vec::from).unwrap_or_default();
        let mut numbers = match annex {
            Some((annex, dtype)) => vec![self.c_math(&annex, dtype, parts)?.ok_or_else(|| self.misdeclared(&name))?],
            None => self.c_support(&name, parts, &heap)?,
        };
        let (mut heap, mut results) = (heap.into_iter(), Vec::new());
        for leaf in layout::leaves(self.world_mut(), result)? {
            let fits = |&mut number: &mut Value| {
                let own = self.builder.ty(number).dtype;
                let are_integers = !own.is_float() && !leaf.dtype.is_float();
                leaf.role == Role::Data && leaf.shape.is_empty() && (are_integers || own == leaf.dtype)
            };
            results.push(match numbers.pop_if(fits) {
                Some(number) if leaf.dtype.is_float() => number,
                Some(number) => self.cast(number, DType::I64).and_then(|wide| self.narrow(wide, leaf.element))?,
                None => heap.next().filter(|_| leaf.role == Role::Heap).ok_or_else(|| self.misdeclared(&name))?,
            });
        }
        Ok(results)
    }

    /// `None` if the arguments are not those that it takes.
    fn c_math(&mut self, annex: &str, dtype: DType, parts: Vec<Def>) -> Built<Option<Value>> {
        let world = self.world_mut();
        if parts.is_empty() || parts.iter().any(|&part| float_dtype(world, world.ty(part)) != Some(dtype)) {
            return Ok(None);
        }
        let (function, arguments) = (world.apply_annex(annex, &[])?, [world.nat(0)?, world.tuple(parts)?]);
        let applied = world.apply_inferring(function, &arguments.map(|argument| (argument, false)));
        applied.ok().map(|applied| self.scalar(applied)).transpose()
    }

    /// Calls a function of `c.mind`, and writes what it prints.
    fn c_support(&mut self, name: &str, parts: Vec<Def>, heap: &[Value]) -> Built<Vec<Value>> {
        let id = self.link(C, name)?;
        let (wanted, mut arguments) = (self.extractor.module.function(id).param_types(), Vec::new());
        if wanted.len() != parts.len() {
            return Err(self.misdeclared(name));
        }
        for (part, ty) in parts.into_iter().zip(&wanted) {
            let argument = self.c_argument(part, ty, heap, &arguments)?;
            arguments.push(argument.ok_or_else(|| self.misdeclared(name))?);
        }
        let mut numbers = self.call_support(C, name, &arguments)?;
        if self.builder.ty(numbers[0]).rank() == 1 {
            self.builder.inst(Op::WriteBytes, &[numbers.remove(0)])?;
        }
        Ok(numbers)
    }

    /// An array has as many elements as the product of the numbers before it.
    fn c_argument(&mut self, part: Def, wanted: &Type, heap: &[Value], before: &[Value]) -> Built<Option<Value>> {
        let (ty, values) = (self.world().ty(part), self.value(part)?);
        let (&[value], is_pointer) = (&values[..], pointee(self.world_mut(), ty)?.is_some()) else { return Ok(None) };
        let own = self.builder.ty(value).clone();
        Ok(Some(match (wanted.rank(), is_pointer, heap) {
            (0, false, _) if own == *wanted => value,
            (0, false, _) if own.rank() == 0 && !own.dtype.is_float() && !wanted.dtype.is_float() => {
                self.cast(value, wanted.dtype)?
            }
            (1, true, &[words, blocks]) if wanted.dtype == DType::U8 => {
                let [address, reach] = self.locate([words, blocks], value)?;
                self.call_support(MEMORY, "string", &[words, address, reach])?[0]
            }
            (1, true, &[words, blocks]) => {
                let (mut count, zero) = (self.builder.scalar(1i64), self.builder.scalar(0i64));
                for &extent in before {
                    count = self
                        .binary(Binary::Maximum, extent, zero)
                        .and_then(|extent| self.binary(Binary::Mul, count, extent))?;
                }
                let (extent, world) = (self.unknown_nat(count), self.world_mut());
                let element = match wanted.dtype {
                    DType::I32 => world.nat(1 << 32).and_then(|size| world.idx(size))?,
                    float => world.apply_annex(&format!("%math.{}", float.to_string().to_uppercase()), &[])?,
                };
                world.array(extent, element).and_then(|array| self.load([words, blocks], value, array))?[0]
            }
            (1, false, _) if own.rank() > 0 && own.dtype == wanted.dtype && wanted.dtype != DType::U8 => {
                let one = self.builder.scalar(1i64);
                let count = (0..own.rank()).try_fold(one, |count, axis| {
                    let extent = self.builder.dim(value, axis);
                    self.binary(Binary::Mul, count, extent)
                })?;
                self.builder.op(Op::Reshape { shape: vec![None] }, &[value, count])?
            }
            _ => return Ok(None),
        }))
    }

    /// A `Nat` of the graph that stands for a value.
    pub(super) fn unknown_nat(&mut self, value: Value) -> Def {
        let binder = self.world_mut().open_unwritten(Kind::Lambda, "count", World::NAT);
        self.remember(self.world().var(binder), vec![value]);
        self.world().var(binder)
    }

    fn misdeclared(&self, name: &str) -> Diagnostic {
        let error =
            self.world().error(Code::TYPE_MISMATCH, format!("`{name}` is declared with another type than it has in C"));
        error.note("one that reads through a pointer, or returns a `%mem.M`, also takes a `%mem.M`")
    }

    /// The program is well formed, so a check passes it. It cannot be built or run.
    pub(super) fn unknown_c(&mut self, name: &str, result: Def) -> Built<Vec<Value>> {
        if self.world().is_only_checked {
            return self.zeros(result);
        }
        let error = self.world().error(Code::UNSUPPORTED, format!("the C function `{name}` cannot be called"));
        let names = Vec::from_iter(names()).join(", ");
        Err(error.note(format!("programs link no C library; there are the common functions of `math.h`, and {names}")))
    }
}
