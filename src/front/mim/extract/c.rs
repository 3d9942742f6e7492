//! Calls of what `ccon` and `cfun` declare. `plugins/c.mind` defines the functions that there are.

use super::Body;
use super::layout::{self, Role};
use super::support::{C, MEMORY};
use crate::diagnostics::{Code, Diagnostic};
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::pointee;
use crate::ir::{Binary, DType, Op, Type, Value};

fn names() -> impl Iterator<Item = &'static str> {
    C.lines().filter_map(|line| line.strip_prefix("pub fn ")?.split('(').next())
}

/// The components of an argument, at any depth.
fn flatten(world: &mut World, def: Def, parts: &mut Vec<Def>) -> Built<()> {
    match world.literal_arity(world.ty(def)) {
        Some(arity @ (0 | 2..=16)) => {
            world.projections(def, arity)?.into_iter().try_for_each(|part| flatten(world, part, parts))
        }
        _ => Ok(parts.push(def)),
    }
}

impl Body<'_, '_> {
    pub(super) fn call_c(&mut self, function: Def, argument: Def, result: Def) -> Built<Vec<Value>> {
        let name = self.world().show(function);
        if !names().any(|own| own == name) {
            return self.unknown_c(&name, result);
        }
        let (id, mut parts) = (self.link(C, &name)?, Vec::new());
        flatten(self.world_mut(), argument, &mut parts)?;
        let mem = parts
            .iter()
            .position(|&part| layout::is_memory(self.world(), self.world().ty(part)))
            .map(|at| parts.remove(at));
        let heap = mem.map(|mem| self.heap(mem)).transpose()?.map(Vec::from).unwrap_or_default();
        let (wanted, mut arguments) = (self.extractor.module.function(id).param_types(), Vec::new());
        if wanted.len() != parts.len() {
            return Err(self.misdeclared(&name));
        }
        for (part, ty) in parts.into_iter().zip(&wanted) {
            let argument = self.c_argument(part, ty, &heap, &arguments)?;
            arguments.push(argument.ok_or_else(|| self.misdeclared(&name))?);
        }
        let mut numbers = self.call_support(C, &name, &arguments)?;
        if self.builder.ty(numbers[0]).rank() == 1 {
            self.builder.inst(Op::WriteBytes, &[numbers.remove(0)])?;
        }
        let (mut heap, mut results) = (heap.into_iter(), Vec::new());
        for leaf in layout::leaves(self.world_mut(), result)? {
            let is_integer = leaf.role == Role::Data && leaf.shape.is_empty() && !leaf.dtype.is_float();
            results.push(match numbers.pop_if(|_| is_integer) {
                Some(number) => self.cast(number, DType::I64).and_then(|wide| self.narrow(wide, leaf.element))?,
                None => heap.next().filter(|_| leaf.role == Role::Heap).ok_or_else(|| self.misdeclared(&name))?,
            });
        }
        Ok(results)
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
    fn unknown_c(&mut self, name: &str, result: Def) -> Built<Vec<Value>> {
        if self.world().is_only_checked {
            return self.zeros(result);
        }
        let error = self.world().error(Code::UNSUPPORTED, format!("the C function `{name}` cannot be called"));
        Err(error.note(format!("programs link no C library; the functions are {}", Vec::from_iter(names()).join(", "))))
    }
}
