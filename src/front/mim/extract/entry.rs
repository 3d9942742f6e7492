//! An extern as an entry: its ports, and the checks of what it is given.

use super::layout::{self, Leaf, is_static};
use super::{Body, Extractor};
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, Names, World};
use crate::front::mim::plugins::{known_extent, modulus};
use crate::ir::{self, Binary, Compare, DType, Dim, DimOp, Op, Port, Signature, Symbolic, Value};

/// A parameter as callers see it.
struct Parameter {
    name: String,
    def: Def,
    /// An implicit `Nat`, which is read from a tensor's shape.
    is_dimension: bool,
}

/// The innermost of a curried extern's lambdas, and the parameters of them all.
fn parameters(world: &mut World, root: Def) -> Built<(Def, Vec<Parameter>)> {
    let (mut lambda, mut parameters) = (root, Vec::new());
    world.span = world.label(root).span;
    loop {
        let (ty, mut def, mut names) = (world.ty(lambda), world.var(lambda), world.label(lambda).parameters.clone());
        if world.as_fun(ty).is_some() {
            def = world.project(def, 2, 0)?;
            names = names.parts.and_then(|parts| parts.into_iter().next()).unwrap_or_default();
        }
        split(world, def, &names, world.is_implicit(ty), &mut parameters)?;
        let body = world.operands(lambda)[1];
        if world.kind(body) != Kind::Lambda || parameters.len() > 4096 || body == root {
            return Ok((lambda, parameters));
        }
        lambda = body;
    }
}

fn split(world: &mut World, def: Def, names: &Names, is_implicit: bool, parameters: &mut Vec<Parameter>) -> Built<()> {
    match &names.parts {
        Some(parts) if world.literal_arity(world.ty(def)) == Some(parts.len() as u64) => {
            let elements = world.projections(def, parts.len() as u64)?;
            elements
                .into_iter()
                .zip(parts)
                .try_for_each(|(element, names)| split(world, element, names, is_implicit, parameters))
        }
        _ => {
            let name = names.name.clone().unwrap_or_else(|| format!("in{}", parameters.len()));
            parameters.push(Parameter { name, def, is_dimension: is_implicit && world.ty(def) == World::NAT });
            Ok(())
        }
    }
}

/// Whether it takes and gives only values: no types and no functions.
pub fn is_first_order(world: &mut World, root: Def) -> bool {
    parameters(world, root).is_ok_and(|(lambda, parameters)| {
        let ty = world.ty(lambda);
        let result = world.as_fun(ty).map_or(world.operands(ty)[1], |[_, result]| result);
        result != World::BOTTOM
            && !is_static(world, result)
            && !parameters.iter().any(|parameter| is_static(world, world.ty(parameter.def)))
    })
}

impl Extractor<'_> {
    pub(super) fn entry(&mut self, root: Def) -> Built<ir::Function> {
        let ((lambda, parameters), name) = (parameters(self.world, root)?, self.world.label(root).name.clone());
        if !is_first_order(self.world, root) {
            let error = self.world.error(
                Code::UNSUPPORTED,
                format!("`{name}` cannot be compiled: its type is `{}`", self.world.show(self.world.ty(root))),
            );
            return Err(error.note(
                "an entry takes and returns values, not types or functions; call it from an extern that fixes those",
            ));
        }
        let mut body = Body::new(self, name);
        let mut ports = Ports { signature: Signature::default(), dimensions: Vec::new(), given: Vec::new() };
        for parameter in parameters.iter().filter(|parameter| !parameter.is_dimension) {
            ports.take(&mut body, parameter, &parameters)?;
        }
        if let Some(unknown) =
            parameters.iter().find(|parameter| parameter.is_dimension && !body.values.contains_key(&parameter.def))
        {
            return Err(body
                .world()
                .error(Code::CANNOT_INFER, format!("the implicit `{}` is no extent of a parameter", unknown.name)));
        }
        body.bind_variables(root, lambda)?;
        ports.given.iter().try_for_each(|(leaf, value)| body.check_extents(leaf, *value))?;
        parameters
            .iter()
            .filter(|parameter| !parameter.is_dimension)
            .try_for_each(|parameter| body.check_range(parameter))?;
        let results = body.run(lambda)?;
        let result = body.extractor.result_type(lambda)?;
        let (result, world) = (body.own_result(lambda, result)?, &mut *body.extractor.world);
        let leaves = layout::leaves(world, result)?;
        for (position, leaf) in leaves.iter().enumerate() {
            let shape = leaf.shape.iter().map(|&extent| ports.dim(world, extent).unwrap_or(Dim::Unknown)).collect();
            ports.signature.results.push(Port { path: format!("out{position}"), dtype: leaf.dtype, shape });
        }
        let result_types = leaves.iter().map(|leaf| leaf.ty(world)).collect();
        Ok(ir::Function { result_types, signature: Some(ports.signature), ..body.builder.finish(results) })
    }
}

/// A signature spells an extent as a tree, which can be exponentially larger than its graph.
const MAX_DIM_NODES: usize = 2048;

struct Ports {
    signature: Signature,
    /// The node of each dimension of the signature, if it has one.
    dimensions: Vec<Option<Def>>,
    given: Vec<(Leaf, Value)>,
}

impl Ports {
    fn take(&mut self, body: &mut Body, parameter: &Parameter, all: &[Parameter]) -> Built<()> {
        let ty = body.world().ty(parameter.def);
        let (leaves, mut values) = (layout::leaves(body.world_mut(), ty)?, Vec::new());
        for (position, leaf) in leaves.iter().enumerate() {
            let (value, mut shape) = (body.builder.param(leaf.ty(body.extractor.world)), Vec::new());
            for (axis, &extent) in leaf.shape.iter().enumerate() {
                let named = all.iter().find(|other| other.is_dimension && other.def == extent);
                let dim = self.dim(body.world_mut(), extent).unwrap_or_else(|| {
                    self.signature.dims.push(named.map_or("?".to_owned(), |named| named.name.clone()));
                    self.dimensions.push(named.map(|_| extent));
                    Dim::Name(self.dimensions.len() - 1)
                });
                if named.is_some() && !body.values.contains_key(&extent) {
                    let size = body.builder.dim(value, axis);
                    body.remember(extent, vec![size]);
                }
                shape.push(dim);
            }
            let path =
                if leaves.len() == 1 { parameter.name.clone() } else { format!("{}.{position}", parameter.name) };
            self.signature.params.push(Port { path, dtype: leaf.dtype, shape });
            self.given.push((leaf.clone(), value));
            values.push(value);
        }
        body.remember(parameter.def, values);
        Ok(())
    }

    /// An extent in terms of the dimensions so far.
    fn dim(&self, world: &mut World, extent: Def) -> Option<Dim> {
        self.dim_within(world, extent, &mut { MAX_DIM_NODES })
    }

    fn dim_within(&self, world: &mut World, extent: Def, nodes: &mut usize) -> Option<Dim> {
        *nodes = nodes.checked_sub(1)?;
        if let Some(known) = known_extent(world, extent).map(Dim::Const).or(self
            .dimensions
            .iter()
            .position(|&def| def == Some(extent))
            .map(Dim::Name))
        {
            return Some(known);
        }
        let call = world.as_call(extent).filter(|call| call.axiom.tag == "%core.nat")?;
        let [a, b] = world.both(call.last()).ok()?;
        let op = [DimOp::Add, DimOp::Sub, DimOp::Mul, DimOp::Div][call.axiom.sub];
        let dim = Dim::binary(op, self.dim_within(world, a, nodes)?, self.dim_within(world, b, nodes)?);
        Some(if call.axiom.word() == "sub" { Dim::binary(DimOp::Max, dim, Dim::Const(0)) } else { dim })
    }
}

impl Body<'_, '_> {
    /// Gives the variables of the curried lambdas the values of their parts.
    fn bind_variables(&mut self, mut lambda: Def, innermost: Def) -> Built<()> {
        loop {
            self.bind_from_parts(self.world().var(lambda))?;
            if lambda == innermost {
                return Ok(());
            }
            lambda = self.world().operands(lambda)[1];
        }
    }

    fn bind_from_parts(&mut self, def: Def) -> Built<()> {
        let ty = self.world().ty(def);
        if let (false, Some(arity @ 2..)) = (self.values.contains_key(&def), self.world().literal_arity(ty)) {
            self.world_mut().projections(def, arity)?.into_iter().try_for_each(|part| self.bind_from_parts(part))?;
            let values = self.assemble(def, ty)?;
            self.remember(def, values);
        }
        Ok(())
    }

    /// A lambda's result type in terms of its own variable.
    fn own_result(&mut self, lambda: Def, result: Def) -> Built {
        let world = self.world_mut();
        let (ty, var) = (world.ty(lambda), world.var(lambda));
        let binder = if world.as_fun(ty).is_some() { world.operands(ty)[0] } else { ty };
        if world.binder(binder).is_some() { world.substitute(result, binder, var) } else { Ok(result) }
    }

    fn check_extents(&mut self, leaf: &Leaf, tensor: Value) -> Built<()> {
        for (axis, &extent) in leaf.shape.iter().enumerate() {
            if known_extent(self.world(), extent).is_none() {
                let (wanted, given) = (self.scalar(extent)?, self.builder.dim(tensor, axis));
                let fits = self.builder.compare(Compare::Eq, given, wanted);
                let text = ["a parameter has extent ", ", where its type says ", ""];
                self.builder.assert_in_bounds(fits, &text, &[given, wanted]);
            }
        }
        Ok(())
    }

    /// A `Nat` or a small `Idx` arrives as an `i64`, which has more values.
    fn check_range(&mut self, parameter: &Parameter) -> Built<()> {
        let (ty, world) = (self.world().ty(parameter.def), self.world());
        let size = world.idx_size(ty).filter(|&size| world.literal_value(size).map(modulus) != Some(1 << 64));
        let (&[value], true) = (&self.values[&parameter.def][..], ty == World::NAT || size.is_some()) else {
            return Ok(());
        };
        if self.builder.ty(value).dtype != DType::I64 {
            return Ok(());
        }
        let zero = self.builder.scalar(0i64);
        let mut fits = self.builder.op(Op::Compare(Compare::Ge), &[value, zero])?;
        if let Some(size) = size.map(|size| self.scalar(size)).transpose()? {
            let is_below = self.builder.op(Op::Compare(Compare::Lt), &[value, size])?;
            fits = self.builder.op(Op::Binary(Binary::And), &[fits, is_below])?;
        }
        let text = vec![format!("`{}` is ", parameter.name), ", which its type does not have".to_owned()];
        self.builder.inst(Op::Assert { code: Code::OUT_OF_BOUNDS, text }, &[fits, value]).map(|_| ())
    }
}
