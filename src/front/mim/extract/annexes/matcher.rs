//! Patterns that are applied to a text.

use super::scan;
use crate::front::mim::extract::Body;
use crate::front::mim::graph::{Built, Def, Kind};
use crate::front::mim::plugins::Call;
use crate::front::mim::plugins::regex::{Table, is_pattern};
use crate::ir::{Binary, Builder, Compare, DType, Op, Symbolic, Type, Value};

impl Body<'_, '_> {
    /// The results of `def`, if it applies a pattern to the memory.
    pub(in crate::front::mim::extract) fn matcher(&mut self, def: Def) -> Built<Option<Vec<Value>>> {
        let world = self.world();
        let (callee, argument) = (world.operands(def)[0], world.operands(def)[1]);
        let Some([pattern, length]) = world.pair(callee, Kind::App).filter(|&[pattern, _]| is_pattern(world, pattern))
        else {
            return Ok(None);
        };
        let pattern = self.extractor.resolve(pattern)?;
        if self.world().kind(pattern) == Kind::Lambda {
            return Ok(None);
        }
        let parts = self.world_mut().projections(argument, 3)?;
        // With closures there is one memory, which the operands may still change.
        self.value(parts[0])?;
        let (pointer, position, heap) = (self.scalar(parts[1])?, self.position(parts[2])?, self.heap(parts[0])?);
        let [first, mut count] = self.locate(heap, pointer)?;
        let zero = self.builder.scalar(0i64);
        let sides = [[zero, position], [position, count]].map(|[a, b]| self.builder.compare(Compare::Le, a, b));
        let is_inside = self.builder.op(Op::Binary(Binary::And), &sides)?;
        self.builder.assert_in_bounds(
            is_inside,
            &["a match starts at ", " in a text of ", " bytes"],
            &[position, count],
        );
        if self.world().kind(length) != Kind::Top {
            // The position of the stop is an index too.
            let (length, one) = (self.scalar(length)?, self.builder.scalar(1i64));
            let last = self.builder.op(Op::Binary(Binary::Sub), &[length, one])?;
            count = self.builder.op(Op::Binary(Binary::Minimum), &[count, last])?;
        }
        let [start, end] = [position, count].map(|offset| self.builder.op(Op::Binary(Binary::Add), &[first, offset]));
        let found = self.scan(pattern, [heap[0], start?, end?])?;
        let stop = self.builder.op(Op::Binary(Binary::Sub), &[found[1], first])?;
        let dtype = self.types(self.world().ty(parts[2]))?[0].dtype;
        Ok(Some([heap.to_vec(), vec![found[0], self.builder.op(Op::Cast { dtype }, &[stop])?]].concat()))
    }

    pub(super) fn match_array(&mut self, call: &Call) -> Built<Vec<Value>> {
        let world = self.world_mut();
        let ([text, position], byte) = (world.both(call.last())?, world.nat(256).and_then(|size| world.idx(size))?);
        let (text, start) = (self.flat_elements(text, byte)?[0], self.scalar(position)?);
        let end = self.builder.dim(text, 0);
        self.scan(call.arguments[0], [text, start, end])
    }

    fn scan(&mut self, pattern: Def, arguments: [Value; 3]) -> Built<Vec<Value>> {
        let types = [DType::Bool, DType::I64].map(Type::scalar).to_vec();
        let pattern = self.extractor.resolve(pattern)?;
        if let Some((patterns, index)) = self.extractor.choice(pattern)? {
            return self.switch(index, patterns.len(), &types, &mut |this, nth| this.scan(patterns[nth], arguments));
        }
        let dtype = self.builder.ty(arguments[0]).dtype;
        let name = format!("regex.{}.{}", pattern.0, dtype.name());
        let module = &self.extractor.module;
        let id = match module.ids().find(|&id| module.function(id).name == name) {
            Some(id) => id,
            None => {
                let (table, mut builder) = (Table::new(self.world_mut(), pattern)?, Builder::new(name));
                builder.span = self.builder.span;
                self.extractor.module.add(scan::function(builder, &table, dtype)?)
            }
        };
        Ok(self.builder.call(id, arguments.to_vec(), types))
    }
}
