//! The type of each value, with each tensor's extents as scalars that outlive it.

use crate::forms::structured::{Function, Op, Operand, Region};
use crate::ir::{DType, Type, Value};

#[derive(Clone)]
pub struct Shapes {
    pub types: Vec<Type>,
    extents: Vec<Vec<Operand>>,
}

impl Shapes {
    pub fn new(function: &Function) -> Shapes {
        let mut shapes = Shapes { types: function.types.clone(), extents: vec![Vec::new(); function.types.len()] };
        shapes.measure(&function.body);
        shapes
    }

    pub fn extents(&self, value: Value) -> &[Operand] {
        &self.extents[value.index()]
    }

    pub fn dtype(&self, value: Value) -> DType {
        self.types[value.index()].dtype
    }

    pub fn is_tensor(&self, value: Value) -> bool {
        self.types[value.index()].rank() > 0
    }

    pub fn fresh(&mut self, dtype: DType, extents: Vec<Operand>) -> Value {
        self.types.push(Type::new(dtype, extents.iter().map(|extent| extent.as_int()).collect::<Vec<_>>()));
        self.extents.push(extents);
        Value(self.types.len() as u32 - 1)
    }

    /// Gives a tensor another shape.
    pub fn fix(&mut self, value: Value, shape: &[i64]) {
        self.types[value.index()] = Type::fixed(self.dtype(value), shape);
        self.extents[value.index()] = shape.iter().copied().map(Operand::from).collect();
    }

    pub fn resize(&mut self, value: Value, axis: usize, extent: Operand) {
        self.extents[value.index()][axis] = extent;
        let shape = Vec::from_iter(self.extents(value).iter().map(|extent| extent.as_int()));
        self.types[value.index()] = Type::new(self.dtype(value), shape);
    }

    fn measure(&mut self, region: &Region) {
        region.params.iter().for_each(|&param| self.name_extents(param));
        for inst in &region.insts {
            inst.regions.iter().for_each(|region| self.measure(region));
            let extents = match &inst.op {
                Op::Empty(extents)
                | Op::Reshape(_, extents)
                | Op::Slice { sizes: extents, .. }
                | Op::Whole { extents, .. } => extents.clone(),
                Op::Generic(generic) => generic.extents[..generic.rank].to_vec(),
                Op::Lines(_, _, operands) => self.extents(operands[0]).to_vec(),
                Op::Cast(source) | Op::Insert { target: source, .. } => self.extents(*source).to_vec(),
                _ => {
                    inst.results.iter().for_each(|&result| self.name_extents(result));
                    continue;
                }
            };
            let result = inst.results[0].index();
            let known = self.types[result].shape.iter().zip(extents);
            self.extents[result] = known.map(|(fixed, extent)| fixed.map_or(extent, Operand::from)).collect();
        }
    }

    /// Makes a scalar for each dynamic extent. Whatever defines the tensor defines those too.
    fn name_extents(&mut self, value: Value) {
        let shape = self.types[value.index()].shape.clone();
        let name =
            |extent: Option<i64>| extent.map_or_else(|| self.fresh(DType::I64, Vec::new()).into(), Operand::from);
        self.extents[value.index()] = shape.into_iter().map(name).collect();
    }
}
