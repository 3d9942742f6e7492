//! `%mem`. A state of memory is a value, so an operation may run whenever its result is needed, and the back ends
//! update it in place as long as no earlier state is used again. `plugins/mem.mind` has its layout.

use super::Body;
use super::layout::{self, Leaf, Role};
use super::support::MEMORY;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, World};
use crate::front::mim::plugins::{Call, measure, offsets, tensor_type};
use crate::ir::{Binary, Compare, Op, Reduction, Symbolic, Value};

/// The words and the blocks.
pub type Heap = [Value; 2];

/// Where the numbers of one of a value's tensors lie, in bytes.
struct Place {
    offset: Def,
    /// One for each axis.
    strides: Vec<Def>,
    width: u64,
}

/// One for each leaf of `ty`.
fn places(world: &mut World, ty: Def) -> Built<Vec<Place>> {
    let (align, zero) = (measure(world, ty)?.align, world.nat(0)?);
    let components = match (layout::aggregate(world, ty), tensor_type(world, ty)?) {
        _ if world.is_boxed(ty) => return Ok(Vec::new()),
        (Some(layout::Aggregate::Flat(components)), _) => components,
        (Some(layout::Aggregate::Stacked(_, element)), _) => {
            let (stride, mut places) = (measure(world, element)?.size, places(world, element)?);
            places.iter_mut().for_each(|place| place.strides.insert(0, stride));
            return Ok(places);
        }
        _ if world.kind(ty) == Kind::Union => [vec![World::NAT], world.members(ty)].concat(),
        (_, tensor) => {
            let (mut strides, mut stride) = (Vec::new(), world.nat(align)?);
            for extent in tensor.into_iter().flat_map(|(shape, _)| shape).rev() {
                strides.insert(0, stride);
                stride = world.natural("mul", stride, extent)?;
            }
            return Ok(vec![Place { offset: zero, strides, width: align }]);
        }
    };
    let mut all = Vec::new();
    for (start, component) in offsets(world, &components)?.0.into_iter().zip(components) {
        for place in places(world, component)? {
            all.push(Place { offset: world.natural("add", start, place.offset)?, ..place });
        }
    }
    Ok(all)
}

impl Body<'_, '_> {
    pub(super) fn heap(&mut self, mem: Def) -> Built<Heap> {
        let own = self.value(mem)?.try_into().expect("a program with pointers has a heap");
        Ok(if self.world().has_closures { self.global_heap() } else { own })
    }

    pub(super) fn memory(&mut self, call: &Call) -> Built<Vec<Value>> {
        let (word, world) = (call.axiom.word(), &mut *self.extractor.world);
        if word == "lea" {
            return self.component_address(call).map(|pointer| vec![pointer]);
        }
        let arity = world.literal_arity(world.ty(call.last())).unwrap_or(1);
        let (ty, parts) = (world.project(call.arguments[0], 2, 0)?, world.projections(call.last(), arity)?);
        // With closures there is one memory, which the operands may still change.
        self.value(parts[0])?;
        let operand = parts.get(1).map(|&operand| self.scalar(operand)).transpose()?;
        let stored = (word == "store").then(|| self.value_as(parts[2], ty)).transpose()?;
        let heap = self.heap(parts[0])?;
        let (heap, results) = match (word, operand, stored) {
            (_, Some(pointer), Some(values)) => (self.store(heap, pointer, ty, &values)?, Vec::new()),
            ("load", Some(pointer), _) => (heap, self.load(heap, pointer, ty)?),
            ("free", Some(pointer), _) => {
                ([heap[0], self.call_support(MEMORY, "free", &[heap[1], pointer])?[0]], Vec::new())
            }
            _ => {
                let bytes = operand.filter(|_| word.starts_with('m')).map_or_else(|| self.size_of(ty), Ok)?;
                self.allocate(heap, bytes, word.ends_with("slot")).map(|(heap, pointer)| (heap, vec![pointer]))?
            }
        };
        self.set_global_heap(heap);
        Ok([heap.to_vec(), results].concat())
    }

    pub(super) fn size_of(&mut self, ty: Def) -> Built<Value> {
        let (size, leaves) = (measure(self.world_mut(), ty)?.size, layout::leaves(self.world_mut(), ty)?);
        if leaves.iter().flat_map(|leaf| &leaf.shape).any(|&extent| self.world().kind(extent) == Kind::Top) {
            let error = self
                .world()
                .error(Code::UNSUPPORTED, format!("the size of a `{}` is not known", self.world().show(ty)));
            return Err(error.note("`%mem.malloc` takes a size, and `%mem.lea` leads to the elements"));
        }
        self.scalar(size)
    }

    pub(super) fn allocate(&mut self, heap: Heap, bytes: Value, is_slot: bool) -> Built<(Heap, Value)> {
        let is_slot = self.builder.scalar(is_slot);
        let results = self.call_support(MEMORY, "allocate", &[heap[0], heap[1], bytes, is_slot])?;
        Ok(([results[0], results[1]], results[2]))
    }

    fn component_address(&mut self, call: &Call) -> Built<Value> {
        let world = &mut *self.extractor.world;
        let ([pointer, index], parts) = (world.both(call.last())?, world.projections(call.arguments[0], 3)?);
        let (count, stride) = match (world.kind(parts[1]), world.literal_value(parts[0])) {
            (_, Some(1)) => return self.scalar(pointer),
            (Kind::Pack, _) if world.binder(parts[1]).is_none() => {
                (index, measure(world, world.operands(parts[1])[1])?.size)
            }
            (_, Some(count)) => {
                let starts = world.projections(parts[1], count).and_then(|types| offsets(world, &types))?.0;
                (world.tuple(starts).and_then(|starts| world.extract(starts, index))?, world.nat(1)?)
            }
            _ => return Err(world.error(Code::UNSUPPORTED, "the types that `%mem.lea` picks from are not known")),
        };
        let operands = [self.scalar(pointer)?, self.position(count)?, self.scalar(stride)?];
        Ok(self.call_support(MEMORY, "moved", &operands)?[0])
    }

    /// A pointer's address, and the number of bytes from there to the end of its allocation. It fails for a dead one.
    pub(super) fn locate(&mut self, heap: Heap, pointer: Value) -> Built<[Value; 2]> {
        let found = self.call_support(MEMORY, "locate", &[heap[1], pointer])?;
        let is_live = self.with_constant(Op::Compare(Compare::Ge), found[1], 0)?;
        self.builder.assert_in_bounds(is_live, &["this pointer is null, freed or not allocated"], &[]);
        Ok([found[1], found[0]])
    }

    /// The address of a `ty` that a pointer leads to, and each of its tensors with its place.
    fn access(&mut self, heap: Heap, pointer: Value, ty: Def) -> Built<(Value, Vec<(Leaf, Place)>)> {
        let (bytes, [address, reach]) = (self.size_of(ty)?, self.locate(heap, pointer)?);
        let (leaves, places) = (layout::leaves(self.world_mut(), ty)?, places(self.world_mut(), ty)?);
        if leaves.len() != places.len() || leaves.iter().any(|leaf| leaf.role == Role::Heap) {
            return Err(self
                .world()
                .error(Code::UNSUPPORTED, format!("a `{}` cannot be kept in memory", self.world().show(ty))));
        }
        let fits = self.builder.op(Op::Compare(Compare::Le), &[bytes, reach])?;
        let text = ["an access of ", " bytes is outside its allocation"];
        self.builder.assert_in_bounds(fits, &text, &[bytes]);
        let align = measure(self.world_mut(), ty)?.align as i64;
        if align > 1 {
            let excess = self.with_constant(Op::Binary(Binary::And), address, align - 1)?;
            let is_aligned = self.with_constant(Op::Compare(Compare::Eq), excess, 0)?;
            self.builder.assert_in_bounds(is_aligned, &[&format!("this pointer is not aligned to {align} bytes")], &[]);
        }
        Ok((address, leaves.into_iter().zip(places).collect()))
    }

    /// For each number of a tensor: the position of its word, and of its lowest bit in that.
    fn words_of(&mut self, address: Value, leaf: &Leaf, place: &Place) -> Built<[Value; 2]> {
        let mut addresses = self.scalar(place.offset).and_then(|offset| self.binary(Binary::Add, address, offset))?;
        for (axis, &stride) in place.strides.iter().enumerate() {
            let ((own, dynamic), stride) = (self.extents(&leaf.shape[axis..=axis])?, self.scalar(stride)?);
            let steps = self.builder.op(Op::Arange { shape: own.clone() }, &dynamic)?;
            let mut steps = self.binary(Binary::Mul, steps, stride)?;
            if axis > 0 {
                let (sizes, outer) = self.extents(&leaf.shape[..axis])?;
                steps = self
                    .builder
                    .op(Op::Broadcast { axes: (0..axis).collect(), sizes }, &[vec![steps], outer].concat())?;
                addresses = self
                    .builder
                    .op(Op::Broadcast { axes: vec![axis], sizes: own }, &[vec![addresses], dynamic].concat())?;
            }
            addresses = self.binary(Binary::Add, addresses, steps)?;
        }
        let byte = self.with_constant(Op::Binary(Binary::And), addresses, 7)?;
        Ok([
            self.with_constant(Op::Binary(Binary::Shr), addresses, 3)?,
            self.with_constant(Op::Binary(Binary::Shl), byte, 3)?,
        ])
    }

    fn read_words(&mut self, words: Value, positions: Value) -> Built<Value> {
        match self.builder.ty(positions).rank() {
            0 => Ok(self.row(&[words], positions)?[0]),
            _ => self.builder.op(Op::Gather { axis: 0 }, &[words, positions]),
        }
    }

    /// A read sinks to where it is needed, and a store on the way would then have to copy all of memory.
    /// An assertion keeps its place, so one that always holds keeps the read here.
    fn pin(&mut self, words: Value) -> Built<()> {
        let axes = Vec::from_iter(0..self.builder.ty(words).rank());
        let word = if axes.is_empty() {
            words
        } else {
            self.builder.op(Op::Reduce { kind: Reduction::Sum, axes, keepdims: false }, &[words])?
        };
        let odd = self.with_constant(Op::Binary(Binary::Or), word, 1)?;
        let holds = self.with_constant(Op::Compare(Compare::Ne), odd, 0)?;
        self.builder.assert_in_bounds(holds, &["an odd number is 0"], &[]);
        Ok(())
    }

    fn field_of(&mut self, word: Value, shift: Value, width: u64) -> Built<Value> {
        if width == 8 {
            return Ok(word);
        }
        let low = self.binary(Binary::Shr, word, shift)?;
        self.with_constant(Op::Binary(Binary::And), low, (1 << (8 * width)) - 1)
    }

    pub(super) fn load(&mut self, heap: Heap, pointer: Value, ty: Def) -> Built<Vec<Value>> {
        if self.world().is_boxed(ty) && self.world().has_closures {
            let [_, words] =
                self.load(heap, pointer, World::NAT).and_then(|reference| self.read_arena(reference[0]))?;
            return Ok(self.unpack(words, &[ty])?.remove(0));
        }
        let (address, parts) = self.access(heap, pointer, ty)?;
        let read = |(leaf, place): (Leaf, Place)| {
            let [positions, shift] = self.words_of(address, &leaf, &place)?;
            let words = self.read_words(heap[0], positions)?;
            self.pin(words)?;
            self.field_of(words, shift, place.width).and_then(|bits| self.with_bits(bits, &leaf))
        };
        parts.into_iter().map(read).collect()
    }

    /// Each word changes by the differences of its fields, so several of those may be written at once.
    pub(super) fn store(&mut self, heap: Heap, pointer: Value, ty: Def, values: &[Value]) -> Built<Heap> {
        if self.world().is_boxed(ty) && self.world().has_closures {
            let reference = self.pack_words(&[(ty, values.to_vec())]).and_then(|words| self.keep_in_arena(0, words))?;
            return self.store(heap, pointer, World::NAT, &[reference]);
        }
        let ((address, parts), mut words) = (self.access(heap, pointer, ty)?, heap[0]);
        for ((leaf, place), &value) in parts.iter().zip(values) {
            let ([positions, shift], bits) = (self.words_of(address, leaf, place)?, self.stored_bits(value)?);
            let old = self.read_words(words, positions)?;
            let change =
                self.field_of(old, shift, place.width).and_then(|field| self.binary(Binary::Sub, bits, field))?;
            let change = self.binary(Binary::Shl, change, shift)?;
            words = if leaf.shape.is_empty() {
                let new = if place.width == 8 { bits } else { self.binary(Binary::Add, old, change)? };
                self.with_row(&[words], positions, vec![new])?[0]
            } else {
                self.builder.op(Op::ScatterAdd { axis: 0 }, &[words, positions, change])?
            };
        }
        Ok([words, heap[1]])
    }

    /// Runs the body of a closed function, and frees the slots that it has made.
    pub(super) fn with_frame(&mut self, lambda: Def) -> Built<Vec<Value>> {
        let (var, result) = (self.world().var(lambda), self.extractor.result_type(lambda)?);
        let blocks = |world: &mut World, ty| -> Built<_> {
            Ok(layout::leaves(world, ty)?.iter().position(|leaf| leaf.role == Role::Heap).map(|words| words + 1))
        };
        let world = &mut *self.extractor.world;
        let (Some(given), Some(returned)) = (blocks(world, world.ty(var))?, blocks(world, result)?) else {
            return self.run(lambda);
        };
        let is_slot = |def| world.axiom_of(def).is_some_and(|axiom| matches!(&*axiom.name, "%mem.slot" | "%mem.mslot"));
        if world.has_closures || !world.is_closed(lambda) || !world.reachable([lambda], false).into_iter().any(is_slot)
        {
            return self.run(lambda);
        }
        let kept = self.call_support(MEMORY, "last_slot", &[self.values[&var][given]])?[0];
        let mut results = self.run(lambda)?;
        results[returned] = self.call_support(MEMORY, "release_slots", &[results[returned], kept])?[0];
        Ok(results)
    }
}
