//! An extern as an entry: its ports, and the checks of what it is given.

use super::layout::{self, Leaf, Role, is_static};
use super::process::{can_be_given, is_command};
use super::{Body, Extractor};
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, Names, World};
use crate::front::mim::plugins::known_extent;
use crate::ir::{self, Binary, Compare, DType, Dim, DimOp, Op, Port, Signature, Symbolic, Value};

const MAIN: &str = "main";

/// A parameter as callers see it.
struct Parameter {
    name: String,
    def: Def,
    ty: Def,
    /// An implicit `Nat`, which is read from a tensor's shape.
    is_dimension: bool,
}

/// The innermost of a curried extern's lambdas, and the parameters of them all.
fn parameters(world: &mut World, root: Def) -> Built<(Def, Vec<Parameter>)> {
    world.span = world.label(root).span;
    let (mut lambda, mut parameters) = (world.as_fun_lambda(root)?, Vec::new());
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
        lambda = world.as_fun_lambda(body)?;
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
            parameters.push(Parameter {
                name,
                def,
                ty: world.ty(def),
                is_dimension: is_implicit && world.ty(def) == World::NAT,
            });
            Ok(())
        }
    }
}

/// The leaves of all the parameters, and those of the result, unless one of them is a type or a function.
fn all_leaves(world: &mut World, lambda: Def, parameters: &[Parameter]) -> Option<[Vec<Leaf>; 2]> {
    let ty = world.ty(lambda);
    let result = world.as_fun(ty).map_or(world.operands(ty)[1], |[_, result]| result);
    let mut leaves = |ty| layout::leaves(world, ty).ok().filter(|_| !is_static(world, ty));
    let result = leaves(result)?;
    let given = parameters.iter().map(|parameter| leaves(parameter.ty)).collect::<Option<Vec<_>>>()?;
    Some([given.concat(), result])
}

/// Whether it takes and gives only what a caller can have: no types, no functions, and no pointers to keep.
pub fn is_first_order(world: &mut World, root: Def) -> bool {
    let leaves = parameters(world, root).ok().and_then(|(lambda, parameters)| all_leaves(world, lambda, &parameters));
    leaves.is_some_and(|[given, result]| {
        (world.label(root).name == MAIN && is_command(&given, &result))
            || (given.iter().all(|leaf| can_be_given(world, leaf))
                && !result.iter().any(|leaf| matches!(leaf.role, Role::Pointer(_))))
    })
}

/// Whether an entry could read each of its implicit parameters from a shape.
pub fn has_only_extents_implicit(world: &mut World, root: Def) -> Built<bool> {
    let (implicit, explicit): (Vec<_>, Vec<_>) =
        parameters(world, root)?.1.into_iter().partition(|own| own.is_dimension);
    let leaves = explicit.iter().map(|own| layout::leaves(world, own.ty)).collect::<Built<Vec<_>>>()?.concat();
    let may_tell = |leaf: &Leaf, extent: &Def| matches!(leaf.role, Role::Pointer(_)) || leaf.shape.contains(extent);
    Ok(implicit.iter().all(|own| leaves.iter().any(|leaf| may_tell(leaf, &own.def))))
}

impl Extractor<'_> {
    pub(super) fn entry(&mut self, root: Def, has_closures: bool) -> Built<ir::Function> {
        self.world.has_closures = false;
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
        let [given, result] = all_leaves(self.world, lambda, &parameters).unwrap_or_default();
        let is_command = name == MAIN && is_command(&given, &result);
        self.world.has_closures = has_closures;
        let mut body = Body::new(self, name);
        body.clear_globals()?;
        if is_command {
            let (signature, values) = body.command_line(&given)?;
            let mut values = values.into_iter();
            for parameter in &parameters {
                let own = values.by_ref().take(body.types(parameter.ty)?.len()).collect();
                body.remember(parameter.def, own);
            }
            body.bind_variables(root, lambda)?;
            let status = body.run(lambda)?[result.iter().position(|leaf| leaf.role == Role::Data).unwrap_or(0)];
            let status = body.cast(status, DType::I32)?;
            return Ok(ir::Function { signature: Some(signature), ..body.builder.finish(vec![status]) });
        }
        let mut ports =
            Ports { signature: Signature::default(), dimensions: Vec::new(), given: Vec::new(), in_memory: Vec::new() };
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
        ports.fill_memory(&mut body)?;
        body.bind_variables(root, lambda)?;
        ports.given.iter().try_for_each(|(leaf, value)| body.check_extents(leaf, *value))?;
        parameters
            .iter()
            .filter(|parameter| !parameter.is_dimension)
            .try_for_each(|parameter| body.check_range(parameter))?;
        let results = body.run(lambda)?;
        let result = body.extractor.result_type(lambda)?;
        let (result, world) = (body.own_result(lambda, result)?, &mut *body.extractor.world);
        let leaves = layout::leaves(world, result)?.into_iter().zip(results);
        let (leaves, results): (Vec<_>, _) = leaves.filter(|(leaf, _)| leaf.role != Role::Heap).unzip();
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
    /// The parameters that have memory or pointers in them, with the tensors of their ports.
    in_memory: Vec<(Def, Vec<Value>)>,
}

impl Ports {
    fn take(&mut self, body: &mut Body, parameter: &Parameter, all: &[Parameter]) -> Built<()> {
        let (own, mut leaves, mut values) = (layout::leaves(body.world_mut(), parameter.ty)?, Vec::new(), Vec::new());
        for leaf in &own {
            match leaf.role {
                Role::Pointer(pointee) => leaves.extend(layout::leaves(body.world_mut(), pointee)?),
                Role::Heap => {}
                Role::Data => leaves.push(leaf.clone()),
            }
        }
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
        if own.iter().all(|leaf| leaf.role == Role::Data) {
            body.remember(parameter.def, values);
        } else {
            self.in_memory.push((parameter.def, values));
        }
        Ok(())
    }

    /// Gives each pointer an allocation of its own, and each `%mem.M` the memory that has them all.
    fn fill_memory(&self, body: &mut Body) -> Built<()> {
        if self.in_memory.is_empty() {
            return Ok(());
        }
        let empty = body.world_mut().apply_annex("%mem.M", &[]).and_then(|ty| body.zeros(ty))?;
        let (mut heap, mut all) = ([empty[0], empty[1]], Vec::new());
        for (def, ports) in &self.in_memory {
            let (ty, mut ports, mut values) = (body.world().ty(*def), ports.iter().copied(), Vec::new());
            for leaf in layout::leaves(body.world_mut(), ty)? {
                values.push(match leaf.role {
                    Role::Pointer(pointee) => {
                        let contents: Vec<_> = ports.by_ref().take(body.types(pointee)?.len()).collect();
                        let (filled, pointer) = body.copy_in(heap, pointee, &contents)?;
                        heap = filled;
                        Some(pointer)
                    }
                    Role::Heap => None,
                    Role::Data => ports.next(),
                });
            }
            all.push((*def, values));
        }
        body.set_global_heap(heap);
        let mut heap = heap.into_iter().cycle();
        for (def, values) in all {
            body.remember(def, values.into_iter().filter_map(|value| value.or_else(|| heap.next())).collect());
        }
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
    pub(super) fn bind_variables(&mut self, mut lambda: Def, innermost: Def) -> Built<()> {
        self.bind_return(innermost)?;
        loop {
            lambda = self.world_mut().as_fun_lambda(lambda)?;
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

    pub(super) fn check_extents(&mut self, leaf: &Leaf, tensor: Value) -> Built<()> {
        let open = |(_, extent): &(usize, &Def)| known_extent(self.world(), **extent).is_none();
        let axes: Vec<_> = leaf.shape.iter().enumerate().filter(open).collect();
        let text = ["a parameter has extent ", ", where its type says ", ""];
        axes.into_iter().try_for_each(|(axis, &extent)| self.require_extent(tensor, axis, extent, &text))
    }

    pub(super) fn check_extent(&mut self, tensor: Value, axis: usize, extent: Def) -> Built<()> {
        self.require_extent(tensor, axis, extent, &["a value has extent ", ", where its type says ", ""])
    }

    fn require_extent(&mut self, tensor: Value, axis: usize, extent: Def, text: &[&str]) -> Built<()> {
        if self.world().kind(extent) != Kind::Top {
            let (wanted, given) = (self.scalar(extent)?, self.builder.dim(tensor, axis));
            let fits = self.builder.compare(Compare::Eq, given, wanted);
            self.builder.assert_in_bounds(fits, text, &[given, wanted]);
        }
        Ok(())
    }

    /// A `Nat` or a small `Idx` arrives as an `i64`, which has more values.
    fn check_range(&mut self, parameter: &Parameter) -> Built<()> {
        let (ty, world) = (self.world().ty(parameter.def), self.world());
        let size = world.idx_size(ty).filter(|_| world.modulus(ty) != Some(1 << 64));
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
