//! Moves the elements of several lines into and out of vectors, with a lane for each line.

use crate::cpu::launch::{Launch, SHORT_TASK_CYCLES};
use crate::cpu::unit::{Scope, offset};
use crate::cpu::vectors::{extract, gather, load_part, store_part, transposed};
use crate::forms::lir::{Address, Builder, Operand, Ty};
use crate::ir::Value;

#[derive(Clone, Copy)]
pub struct Lines<'a> {
    pub axis: usize,
    pub operands: &'a [Value],
    pub result: Value,
}

/// The tensors as `[outer, length, inner]`. None of these is 0.
#[derive(Clone, Copy)]
pub struct Shape {
    pub outer: Operand,
    pub length: Operand,
    pub inner: Operand,
}

impl Lines<'_> {
    pub fn shape(self, b: &mut Builder, scope: &Scope) -> Shape {
        let extents = scope.shapes.extents(self.result);
        let (outer, inner) = (scope.product(b, &extents[..self.axis]), scope.product(b, &extents[self.axis + 1..]));
        Shape { outer, length: scope.get(extents[self.axis]), inner }
    }

    /// The type of a whole vector of the first operand.
    pub fn vector(self, scope: &Scope) -> Ty {
        let dtype = scope.shapes.dtype(self.operands[0]);
        Ty { dtype, lanes: (scope.unit.target.vector_bytes / dtype.compute().size()) as u8 }
    }

    pub fn launch(self, b: &mut Builder, scope: &Scope, name: &'static str, cycles_each: i64) -> Launch {
        let (values, elements) =
            ([self.operands, &[self.result]].concat(), scope.product(b, scope.shapes.extents(self.result)));
        let (cycles, task_cycles) = (b.mul(elements, cycles_each), SHORT_TASK_CYCLES.into());
        Launch { name, values, extras: Vec::new(), cycles, task_cycles, scratch: 0.into() }
    }
}

impl Shape {
    pub fn has_dense_lines(self) -> bool {
        self.inner.as_int() == Some(1)
    }
}

/// Places are counted in elements, so that one bundle serves tensors of several types.
pub enum Bundle {
    /// Dense lines that start at these places. Lanes beyond the last line repeat it.
    Rows(Vec<Operand>),
    /// Lines that lie side by side: all of a vector's, or `count`.
    Columns { first: Operand, stride: Operand, count: Option<Operand> },
}

impl Bundle {
    pub fn rows(b: &mut Builder, shape: Shape, first: Operand, count: Operand, lanes: u8) -> Bundle {
        let last = b.sub(count, 1);
        let start = |lane: u8| {
            let lane = if lane == 0 { 0.into() } else { b.min(last, i64::from(lane)) };
            let row = b.add(first, lane);
            b.mul(row, shape.length)
        };
        Bundle::Rows((0..lanes).map(start).collect())
    }

    /// Where element `at` of each line is, or that of the first one if the others lie beside it.
    fn address(&self, b: &mut Builder, base: Operand, ty: Ty, lane: u8, at: Operand) -> Address {
        let (start, at) = match *self {
            Bundle::Rows(ref starts) => (starts[usize::from(lane)], at),
            Bundle::Columns { first, stride, .. } => (first, b.mul(at, stride)),
        };
        let line = offset(b, base, start, ty.dtype.size() as i64);
        b.address(line, at, ty.dtype.size())
    }

    pub fn load(&self, b: &mut Builder, base: Operand, ty: Ty, at: Operand) -> Operand {
        match *self {
            Bundle::Rows(_) => gather(b, ty, |b, lane| self.address(b, base, ty, lane, at)),
            Bundle::Columns { count, .. } => {
                let address = self.address(b, base, ty, 0, at);
                load_part(b, ty, address, count)
            }
        }
    }

    pub fn store(&self, b: &mut Builder, base: Operand, at: Operand, vector: Operand) {
        let ty = b.ty(vector);
        match *self {
            Bundle::Rows(_) => (0..ty.lanes).for_each(|lane| {
                let (address, element) = (self.address(b, base, ty, lane, at), extract(b, vector, lane));
                b.store(address, element);
            }),
            Bundle::Columns { count, .. } => {
                let address = self.address(b, base, ty, 0, at);
                store_part(b, address, vector, count);
            }
        }
    }

    /// How many positions are best moved at a time.
    pub fn run(&self) -> i64 {
        if let Bundle::Rows(starts) = self { starts.len() as i64 } else { 1 }
    }

    /// The vectors at `count` positions from `at` on, which is 1 or a whole [`Bundle::run`].
    pub fn load_run(&self, b: &mut Builder, base: Operand, ty: Ty, at: Operand, count: i64) -> Vec<Operand> {
        if count == 1 {
            return vec![self.load(b, base, ty, at)];
        }
        let load = |lane| {
            let address = self.address(b, base, ty, lane, at);
            b.load(ty, address)
        };
        let square = (0..ty.lanes).map(load).collect();
        transposed(b, square)
    }

    pub fn store_run(&self, b: &mut Builder, base: Operand, at: Operand, vectors: Vec<Operand>) {
        if let [only] = vectors[..] {
            return self.store(b, base, at, only);
        }
        for (lane, vector) in (0..).zip(transposed(b, vectors)) {
            let address = self.address(b, base, b.ty(vector), lane, at);
            b.store(address, vector);
        }
    }

    /// Covers the positions from `start`, a multiple of a run, to `end`. `body` gets the first of some, and their number.
    pub fn each_run(&self, b: &mut Builder, start: Operand, end: Operand, body: impl Fn(&mut Builder, Operand, i64)) {
        let run = self.run();
        let whole_end = if run == 1 { end } else { b.and(end, -run) };
        b.for_range(start, whole_end, run, |b, at| body(b, at, run));
        if run > 1 {
            b.for_range(whole_end, end, 1, |b, at| body(b, at, 1));
        }
    }
}
