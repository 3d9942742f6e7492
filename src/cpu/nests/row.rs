//! Evaluates a nest's body along one axis, a vector at a time.
//!
//! What stays the same along the axis is computed once, when the row is made, and so are the addresses.

use crate::cpu::maths::{self, Maths};
use crate::cpu::unit::{LINE, Scope, aligned_stack, offset};
use crate::cpu::vectors::{extract, gather, lane_numbers, load_part, splat, store_part};
use crate::forms::lir::{Address, Builder, Operand, Stmt, Ty};
use crate::forms::plan::{Change, Nest};
use crate::forms::structured::{Index, Node, NodeId, ScalarOp};
use crate::ir::{DType, Panels, Value};
use crate::numerics::Prim;

/// `origin + slope * position`.
#[derive(Clone, Copy)]
pub struct Line {
    pub origin: Operand,
    pub slope: Operand,
}

/// The memory that a row will read.
pub struct Streams(Vec<(Operand, usize)>);

impl Streams {
    pub fn prefetch(&self, b: &mut Builder, position: Operand, count: i64) {
        for &(origin, size) in &self.0 {
            let first = b.address(origin, position, size);
            for line in (0..count * size as i64).step_by(LINE as usize) {
                b.emit(Stmt::Prefetch(Address { offset: first.offset.wrapping_add(line as i32), ..first }));
            }
        }
    }
}

pub struct Row<'a> {
    scope: &'a Scope<'a>,
    nest: &'a Nest,
    positions: Vec<Operand>,
    axis: Option<usize>,
    pub lanes: u8,
    changes: Vec<Change>,
    /// By node: a scalar that does not change, or a position that changes linearly.
    lines: Vec<Option<Line>>,
    /// By load: its address, less what its arbitrary indices add.
    addresses: Vec<Option<Line>>,
    splats: Vec<Option<Operand>>,
    /// Room for the arguments, if the body has so much maths that it is called. No such body is evaluated side by side.
    maths_place: Option<Operand>,
    reach: Reach,
}

/// How far along the axis a row's `changes` hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reach {
    Whole,
    /// Within each panel, so nothing can be computed before a vector's position is known.
    EachPanel,
    /// For the one vector at the row's own position.
    OneVector,
}

/// As many lanes as fit a register, for the widest lane that changes along `axis`.
pub fn lanes(scope: &Scope, nest: &Nest, axis: Option<usize>) -> u8 {
    axis.map_or(1, |axis| (scope.unit.target.vector_bytes / nest.widest_lane(axis)) as u8)
}

impl<'a> Row<'a> {
    /// `positions` has the other axes' positions. Nothing is computed until it is asked for.
    pub fn new(scope: &'a Scope<'a>, nest: &'a Nest, positions: &[Operand], axis: Option<usize>, lanes: u8) -> Row<'a> {
        Row::under(scope, nest, positions, axis, lanes, nest.changes(axis.map_or(0, |axis| 1 << axis)))
    }

    /// A row whose vectors all start at multiples of their lanes. It reads panels and blocks without gathers.
    pub fn aligned(
        scope: &'a Scope<'a>,
        nest: &'a Nest,
        positions: &[Operand],
        axis: Option<usize>,
        lanes: u8,
    ) -> Row<'a> {
        let row = Row::new(scope, nest, positions, axis, lanes);
        match axis.filter(|_| usize::from(lanes) <= Panels::WIDTH).map(|axis| nest.changes_in_panel(axis)) {
            Some(changes) if changes != row.changes => Row { changes, reach: Reach::EachPanel, ..row },
            _ => row,
        }
    }

    fn under(
        scope: &'a Scope<'a>,
        nest: &'a Nest,
        positions: &[Operand],
        axis: Option<usize>,
        lanes: u8,
        changes: Vec<Change>,
    ) -> Row<'a> {
        let unknown = vec![None; changes.len()];
        let splats = vec![None; changes.len()];
        Row {
            scope,
            nest,
            positions: positions.to_vec(),
            axis,
            lanes,
            changes,
            lines: unknown.clone(),
            addresses: unknown,
            splats,
            maths_place: None,
            reach: Reach::Whole,
        }
    }

    /// A row that is ready for [`Row::value`].
    pub fn prepared(
        b: &mut Builder,
        scope: &'a Scope<'a>,
        nest: &'a Nest,
        positions: &[Operand],
        axis: Option<usize>,
        lanes: u8,
    ) -> Row<'a> {
        Row::new(scope, nest, positions, axis, lanes).ready(b)
    }

    pub fn ready(mut self, b: &mut Builder) -> Row<'a> {
        if self.reach == Reach::EachPanel {
            return self;
        }
        let length = |id| if let Node::Apply(op, _) = self.nest.body.node(id) { maths::length(*op) } else { 0 };
        if self.nest.reached(&self.nest.roots(), false).into_iter().map(length).sum::<usize>()
            > maths::MAX_INLINE_LENGTH
        {
            self.maths_place = Some(aligned_stack(b, 2 * self.scope.unit.target.vector_bytes as i64));
        }
        let mut seen = vec![false; self.changes.len()];
        self.prepare(b, self.nest.roots()[0], &mut seen);
        self.nest.more.iter().for_each(|&[value, _]| self.prepare(b, value, &mut seen));
        self
    }

    /// Makes a load read adjacent elements from `origin` on, where a copy of its row lies.
    pub fn redirect(&mut self, load: NodeId, origin: Operand) {
        self.addresses[load.index()] = Some(Line { origin, slope: (self.nest.body.dtype(load).size() as i64).into() });
    }

    fn prepare(&mut self, b: &mut Builder, id: NodeId, seen: &mut [bool]) {
        if std::mem::replace(&mut seen[id.index()], true) {
            return;
        }
        match self.changes[id.index()] {
            Change::Uniform => {
                let scalar = self.line(b, id).origin;
                self.splats[id.index()] = Some(splat(b, scalar, self.lanes));
            }
            Change::Linear => _ = self.line(b, id),
            Change::Arbitrary => {
                let is_load = self.nest.load(id).is_some();
                if is_load {
                    self.address(b, id);
                }
                for input in self.nest.body.node(id).inputs() {
                    if !is_load || self.changes[input.index()] == Change::Arbitrary {
                        self.prepare(b, input, seen);
                    }
                }
            }
        }
    }

    fn axis_line(&self, axis: usize) -> Line {
        let is_from_zero = self.axis == Some(axis) && self.reach != Reach::OneVector;
        let origin = if is_from_zero { 0.into() } else { self.positions[axis] };
        Line { origin, slope: i64::from(self.axis == Some(axis)).into() }
    }

    fn line(&mut self, b: &mut Builder, id: NodeId) -> Line {
        if let Some(line) = self.lines[id.index()] {
            return line;
        }
        let line = match self.nest.body.node(id) {
            &Node::Axis(axis) => self.axis_line(axis),
            &Node::Outer(operand) => fixed(self.scope.get(operand)),
            Node::Load(..) => {
                let address = self.scalar_address(b, id);
                fixed(b.load(Ty::scalar(self.nest.body.dtype(id)), address))
            }
            Node::Apply(op, args) => {
                let lines: Vec<_> = args.iter().map(|&arg| self.line(b, arg)).collect();
                let origins: Vec<_> = lines.iter().map(|line| line.origin).collect();
                let slope = match op {
                    _ if self.changes[id.index()] == Change::Uniform => 0.into(),
                    ScalarOp::Prim(Prim::Rem) => lines[0].slope,
                    ScalarOp::Prim(Prim::Add) => b.add(lines[0].slope, lines[1].slope),
                    ScalarOp::Prim(Prim::Sub) => b.sub(lines[0].slope, lines[1].slope),
                    _ if self.changes[args[0].index()] == Change::Uniform => b.mul(lines[0].origin, lines[1].slope),
                    _ => b.mul(lines[0].slope, lines[1].origin),
                };
                Line { origin: Maths { b, unit: self.scope.unit, lanes: 1 }.apply(*op, &origins), slope }
            }
        };
        *self.lines[id.index()].insert(line)
    }

    /// Outside of loops over elements, the processor scales the index into a vector.
    fn scalar_address(&mut self, b: &mut Builder, load: NodeId) -> Address {
        match self.nest.load(load) {
            Some((tensor, &[Index::At(index)])) if self.nest.extents.is_empty() => {
                let index = self.line(b, index).origin;
                b.address(self.scope.get(tensor), index, self.nest.body.dtype(load).size())
            }
            _ => Address::new(self.address(b, load).origin, 0),
        }
    }

    /// The address of a load, in bytes.
    pub fn address(&mut self, b: &mut Builder, load: NodeId) -> Line {
        if let Some(address) = self.addresses[load.index()] {
            return address;
        }
        let (tensor, indices) = self.nest.load(load).expect("only a load has an address");
        let mut address = fixed(self.scope.get(tensor));
        for (&index, stride) in indices.iter().zip(self.strides(b, tensor)) {
            let line = match index {
                Index::Whole(axis) => self.axis_line(axis),
                Index::At(node) if self.changes[node.index()] == Change::Arbitrary => continue,
                Index::At(node) => self.line(b, node),
            };
            address = Line {
                origin: offset(b, address.origin, line.origin, stride),
                slope: offset(b, address.slope, line.slope, stride),
            };
        }
        *self.addresses[load.index()].insert(address)
    }

    fn strides(&self, b: &mut Builder, tensor: Value) -> Vec<Operand> {
        (1..=self.scope.shapes.extents(tensor).len()).map(|axis| self.scope.bytes(b, tensor, axis)).collect()
    }

    pub fn is_dense(&self, load: NodeId, address: Line) -> bool {
        address.slope.as_int() == Some(self.nest.body.dtype(load).size() as i64)
    }

    /// Where the loads of adjacent elements have their position 0, each with the bytes of an element.
    pub fn streams(mut self, b: &mut Builder) -> Streams {
        let loads = self.nest.reads().into_iter().map(|(load, ..)| load).filter(|&load| self.nest.is_affine_load(load));
        let stream = |load| {
            let address = self.address(b, load);
            self.is_dense(load, address).then_some((address.origin, self.nest.body.dtype(load).size()))
        };
        Streams(loads.collect::<Vec<_>>().into_iter().filter_map(stream).collect())
    }

    /// The body's value from `position` on. With a `count`, only that many lanes mean anything, and at least one does.
    pub fn value(&self, b: &mut Builder, position: Operand, count: Option<Operand>) -> Operand {
        if let Some(axis) = self.axis.filter(|_| self.reach == Reach::EachPanel) {
            let mut row =
                Row::under(self.scope, self.nest, &self.positions, self.axis, self.lanes, self.changes.clone());
            (row.positions[axis], row.reach) = (position, Reach::OneVector);
            return row.ready(b).value(b, 0.into(), count);
        }
        self.vector(b, self.nest.roots()[0], position, count, &mut self.splats.clone())
    }

    /// As [`Row::value`], for each value of a map that has several.
    pub fn all_values(&self, b: &mut Builder, position: Operand, count: Option<Operand>) -> Vec<Operand> {
        let mut known = self.splats.clone();
        self.nest.roots().into_iter().map(|root| self.vector(b, root, position, count, &mut known)).collect()
    }

    /// As [`Row::value`], with the vector of one of its loads at hand.
    pub fn value_with(
        &self,
        b: &mut Builder,
        position: Operand,
        count: Option<Operand>,
        load: NodeId,
        loaded: Operand,
    ) -> Operand {
        let mut known = self.splats.clone();
        known[load.index()] = Some(loaded);
        self.vector(b, self.nest.roots()[0], position, count, &mut known)
    }

    /// The body's whole vectors at several positions, with their instructions taking turns.
    pub fn values(&self, b: &mut Builder, positions: &[Operand]) -> Vec<Operand> {
        let mut values = Vec::new();
        let code = |&position: &Operand| b.block(|b| values.push(self.value(b, position, None))).into_iter();
        let mut chains: Vec<_> = positions.iter().map(code).collect();
        while chains.iter().any(|chain| chain.len() > 0) {
            chains.iter_mut().filter_map(Iterator::next).for_each(|stmt| b.emit(stmt));
        }
        values
    }

    fn vector(
        &self,
        b: &mut Builder,
        id: NodeId,
        position: Operand,
        count: Option<Operand>,
        known: &mut [Option<Operand>],
    ) -> Operand {
        if let Some(vector) = known[id.index()] {
            return vector;
        }
        let vector = match (self.lines[id.index()], self.nest.body.node(id)) {
            (Some(line), _) => {
                let first = offset(b, line.origin, position, line.slope);
                let (first, slope, numbers) = (
                    splat(b, first, self.lanes),
                    splat(b, line.slope, self.lanes),
                    lane_numbers(b, DType::I64, self.lanes),
                );
                offset(b, first, numbers, slope)
            }
            (None, Node::Apply(op, args)) => {
                let args: Vec<_> = args.iter().map(|&arg| self.vector(b, arg, position, count, known)).collect();
                let mut maths = Maths { b, unit: self.scope.unit, lanes: self.lanes };
                match self.maths_place {
                    Some(place) => maths.call_through(place, *op, &args),
                    None => maths.apply(*op, &args),
                }
            }
            (None, _) => self.load(b, id, position, count, known),
        };
        *known[id.index()].insert(vector)
    }

    fn load(
        &self,
        b: &mut Builder,
        id: NodeId,
        position: Operand,
        count: Option<Operand>,
        known: &mut [Option<Operand>],
    ) -> Operand {
        let ty = Ty { dtype: self.nest.body.dtype(id), lanes: self.lanes };
        let (address, (tensor, indices)) =
            self.addresses[id.index()].zip(self.nest.load(id)).expect("the row is prepared");
        let mut scattered = Vec::new();
        for (axis, index) in indices.iter().enumerate() {
            if let &Index::At(node) = index
                && self.changes[node.index()] == Change::Arbitrary
            {
                scattered.push((self.vector(b, node, position, count, known), self.scope.bytes(b, tensor, axis + 1)));
            }
        }
        if scattered.is_empty() && self.is_dense(id, address) {
            let address = b.address(address.origin, position, ty.dtype.size());
            return load_part(b, ty, address, count);
        }
        let (start, mut first) = (offset(b, address.origin, position, address.slope), None);
        gather(b, ty, |b, lane| {
            let own = scattered.iter().fold(
                offset(b, start, i64::from(lane), address.slope),
                |address, &(indices, stride)| {
                    let index = extract(b, indices, lane);
                    offset(b, address, index, stride)
                },
            );
            // A lane beyond the count reads where the first one does.
            let (first, exists) =
                (*first.get_or_insert(own), b.lt(i64::from(lane), count.unwrap_or(i64::from(self.lanes).into())));
            Address::new(b.select(exists, own, first), 0)
        })
    }

    /// Stores to the nest's place, whose address is `place`.
    pub fn store(&self, b: &mut Builder, place: Line, position: Operand, count: Option<Operand>, value: Operand) {
        if self.is_dense(self.nest.place, place) {
            let address = b.address(place.origin, position, self.nest.dtype().size());
            return store_part(b, address, value, count);
        }
        let start = offset(b, place.origin, position, place.slope);
        for lane in 0..self.lanes {
            let exists = b.lt(i64::from(lane), count.unwrap_or(i64::from(self.lanes).into()));
            b.if_then(exists, |b| {
                let (address, element) = (offset(b, start, i64::from(lane), place.slope), extract(b, value, lane));
                b.store(Address::new(address, 0), element);
            });
        }
    }
}

fn fixed(origin: Operand) -> Line {
    Line { origin, slope: 0.into() }
}
