//! The verifier. Every pass and back end may assume what it checks, so it also guards modules read from files.
//!
//! - Function names are unique, and every value and callee is in range.
//! - A value is defined once (E4002), before its uses and in their region or one around it (E4001). That also holds
//!   for what a region returns (E4003).
//! - Every type has at most [`MAX_RANK`] axes and no negative extent, and a `bool` constant holds only 0 and 1.
//! - A result has the type that [`infer`] gives, or a less static one.
//! - Arguments, returned values and carried values refine their declared types. A call, a branch or a loop has
//!   results of those types, or of less static ones.
//! - Each op has its own number of regions, with the parameters that [`Op`] describes, at most [`MAX_NESTING`] deep.
//! - The targets of `backward` are results of `watch`.
//! - A signature has a port of the right element type and rank for each parameter and result, under unique paths.
//!   Its dimensions exist and do not contradict the types; a parameter's are known, and constant where its type is.

#[cfg(test)]
mod tests;

use super::{
    DType, Dim, Flow, FuncId, Function, IRModule, Inst, MAX_RANK, Op, Port, Region, Signature, Type, Value, infer,
};
use crate::diagnostics::{Code, Diagnostic, Span};
use rustc_hash::FxHashSet;

/// How deep regions, and the expressions of a signature, may nest.
pub const MAX_NESTING: usize = 4096;

type Checked<T = ()> = Result<T, Diagnostic>;

/// Checks every invariant of the module, and reports the first that is broken.
pub fn verify(module: &IRModule) -> Checked {
    let in_function = |function: &Function, error: Diagnostic| error.note(format!("in function `{}`", function.name));
    let mut names = FxHashSet::default();
    for function in &module.functions {
        if !names.insert(&function.name) {
            return fail(Code::DEFINED_TWICE, format!("function `{}` is defined twice", function.name));
        }
        verify_interface(function).map_err(|error| in_function(function, error))?;
    }
    for function in &module.functions {
        let mut verifier = Verifier { module, function, states: vec![State::Undefined; function.types.len()] };
        let results = verifier.region(&function.body, 0);
        (results.and_then(|results| refine("the returned values", &results, &Vec::from_iter(&function.result_types))))
            .map_err(|error| in_function(function, error))?;
    }
    verify_bools(module)
}

/// Many constants may share one buffer, which is then read once.
fn verify_bools(module: &IRModule) -> Checked {
    let (mut seen, mut valid) = (FxHashSet::default(), true);
    for function in &module.functions {
        function.body.walk(&mut |inst| {
            if let Op::Const { value } = &inst.op
                && value.dtype() == DType::Bool
                && seen.insert(value.bytes().as_ptr_range())
            {
                valid &= value.bytes().iter().all(|&byte| byte <= 1);
            }
        });
    }
    if valid { Ok(()) } else { fail(Code::TYPE_MISMATCH, "a `bool` constant must hold only 0 and 1") }
}

/// What callers rely on, so that it is settled before any body is looked at.
fn verify_interface(function: &Function) -> Checked {
    function.types.iter().chain(&function.result_types).try_for_each(verify_type)?;
    if let Some(param) = function.body.params.iter().find(|param| param.index() >= function.types.len()) {
        return fail(Code::TYPE_MISMATCH, format!("{param} has no type"));
    }
    let Some(signature) = &function.signature else { return Ok(()) };
    verify_ports(signature, &signature.params, &function.param_types(), true)?;
    verify_ports(signature, &signature.results, &function.result_types, false)
}

fn verify_type(ty: &Type) -> Checked {
    if ty.rank() > MAX_RANK {
        return fail(Code::LIMIT, format!("a tensor may have at most {MAX_RANK} axes"));
    }
    if ty.shape.iter().flatten().any(|&extent| extent < 0) {
        return fail(Code::DIMENSION_BELOW_ONE, format!("{ty} has a negative extent"));
    }
    Ok(())
}

fn verify_ports(signature: &Signature, ports: &[Port], types: &[Type], are_params: bool) -> Checked {
    if ports.len() != types.len() {
        let what = if are_params { "parameters" } else { "results" };
        let message = format!("the signature has {} {what}, but the function has {}", ports.len(), types.len());
        return fail(Code::ARGUMENT_COUNT, message);
    }
    let mut paths = FxHashSet::default();
    for (port, ty) in ports.iter().zip(types) {
        if !paths.insert(&port.path) {
            return fail(Code::DEFINED_TWICE, format!("the signature has `{}` twice", port.path));
        }
        port.shape.iter().try_for_each(|dim| verify_dim(dim, signature.dims.len(), are_params, 0))?;
        let agrees = |(dim, &extent): (&Dim, _)| match (dim, extent) {
            (&Dim::Const(size), _) if size < 0 => false,
            (&Dim::Const(size), Some(extent)) => size == extent,
            (_, extent) => extent.is_none() || !are_params,
        };
        if port.dtype != ty.dtype || port.shape.len() != ty.rank() || !port.shape.iter().zip(&ty.shape).all(agrees) {
            return fail(Code::TYPE_MISMATCH, format!("the signature's `{}` does not describe a {ty}", port.path));
        }
    }
    Ok(())
}

fn verify_dim(dim: &Dim, name_count: usize, of_param: bool, depth: usize) -> Checked {
    match dim {
        _ if depth > MAX_NESTING => fail(Code::LIMIT, format!("a dimension may nest at most {MAX_NESTING} deep")),
        Dim::Name(index) if *index >= name_count => {
            fail(Code::UNDEFINED_NAME, format!("the signature has no dimension number {index}"))
        }
        Dim::Unknown if of_param => fail(Code::CANNOT_INFER, "the shape of a parameter cannot depend on the data"),
        Dim::Binary(_, a, b) => [a, b].into_iter().try_for_each(|dim| verify_dim(dim, name_count, of_param, depth + 1)),
        Dim::Const(_) | Dim::Name(_) | Dim::Unknown => Ok(()),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Undefined,
    Visible,
    /// Visible, and the result of a `watch`.
    Watched,
    /// Defined in a region that has ended.
    Expired,
}

struct Verifier<'a> {
    module: &'a IRModule,
    function: &'a Function,
    /// By value.
    states: Vec<State>,
}

impl<'a> Verifier<'a> {
    /// Gives the types of what the region returns.
    fn region(&mut self, region: &Region, depth: usize) -> Checked<Vec<&'a Type>> {
        if depth > MAX_NESTING {
            return fail(Code::LIMIT, format!("regions may nest at most {MAX_NESTING} deep"));
        }
        self.define(&region.params, State::Visible)?;
        for inst in &region.insts {
            self.inst(inst, depth)
                .map_err(|error| if error.span == Span::NONE { error.at(inst.span) } else { error })?;
        }
        let results = self.read(&region.results, Code::UNDEFINED_OUTPUT, "returned")?;
        for value in region.definitions() {
            self.states[value.index()] = State::Expired;
        }
        Ok(results)
    }

    fn inst(&mut self, inst: &Inst, depth: usize) -> Checked {
        let name = inst.op.name();
        let args = self.read(&inst.args, Code::USE_BEFORE_DEFINITION, "used")?;
        if inst.regions.len() != inst.op.region_count() {
            return fail(Code::ARGUMENT_COUNT, format!("{name} takes {} regions", inst.op.region_count()));
        }
        let yields = inst.regions.iter().map(|region| self.region(region, depth + 1)).collect::<Checked<Vec<_>>>()?;
        self.define(&inst.results, if inst.op == Op::Watch { State::Watched } else { State::Visible })?;
        let results = self.types(&inst.results);
        let what = format_args!("the results of {name}");
        match inst.op.flow() {
            Flow::Call(callee) => refine(what, &self.called(callee, &args)?, &results),
            Flow::If => {
                refine("the operands of if", &args, &[&Type::scalar(DType::Bool)])?;
                for (region, yielded) in inst.regions.iter().zip(&yields) {
                    refine("the parameters of a branch", &self.types(&region.params), &[])?;
                    refine(what, yielded, &results)?;
                }
                Ok(())
            }
            Flow::For | Flow::While => refine(what, &self.carried(inst, &args, &yields)?, &results),
            Flow::Straight => {
                refine(what, &Vec::from_iter(&infer(&inst.op, &args)?), &results)?;
                if let Op::CustomVjp { rule, outputs, inputs } = inst.op {
                    return self.fits_as_rule(rule, &args, &results, &args[outputs..outputs + inputs]);
                }
                if let Op::Backward { outputs } = inst.op { self.watched(&inst.args[2 * outputs..]) } else { Ok(()) }
            }
        }
    }

    /// Checks the arguments of a call, and gives the declared results.
    fn called(&self, callee: FuncId, args: &[&Type]) -> Checked<Vec<&'a Type>> {
        let Some(callee) = self.module.functions.get(callee.index()) else {
            return fail(Code::UNDEFINED_NAME, format!("there is no function number {}", callee.0));
        };
        let params = Vec::from_iter(callee.body.params.iter().map(|&param| callee.ty(param)));
        refine(format_args!("the arguments of `{}`", callee.name), args, &params)?;
        Ok(Vec::from_iter(&callee.result_types))
    }

    /// A rule takes the results in the place of the operands that they are. What it gives is checked when it runs.
    fn fits_as_rule(&self, rule: FuncId, args: &[&Type], results: &[&Type], inputs: &[&Type]) -> Checked {
        let given = self.called(rule, &[results, results, &args[results.len()..]].concat())?;
        let may_be = |(a, b): (&&Type, &&Type)| infer(&Op::Perturb, &[a, b]).is_ok();
        if given.len() == inputs.len() && given.iter().zip(inputs).all(may_be) {
            return Ok(());
        }
        fail(Code::TYPE_MISMATCH, "a rule must give a cotangent of the type of each input")
    }

    /// Checks a loop, and gives the types that it carries.
    fn carried(&self, inst: &Inst, args: &[&Type], yields: &[Vec<&Type>]) -> Checked<Vec<&'a Type>> {
        let index = Type::scalar(DType::I64);
        let mut carried = self.types(&inst.regions[0].params);
        let initial = if inst.op == Op::For {
            let (bounds, initial) = args.split_at(args.len().min(2));
            refine("the bounds of for", bounds, &[&index, &index])?;
            let leading = Vec::from_iter(carried.drain(..carried.len().min(1)));
            refine("the index of for", &leading, &[&index])?;
            initial
        } else {
            refine("the condition of while", &yields[0], &[&Type::scalar(DType::Bool)])?;
            if carried != self.types(&inst.regions[1].params) {
                return fail(Code::TYPE_MISMATCH, "both regions of while must have parameters of the same types");
            }
            args
        };
        refine("the initial values of the loop", initial, &carried)?;
        refine("the values that the loop carries", &yields[yields.len() - 1], &carried)?;
        Ok(carried)
    }

    fn watched(&self, targets: &[Value]) -> Checked {
        match targets.iter().find(|target| self.states[target.index()] != State::Watched) {
            Some(target) => fail(Code::NOT_DIFFERENTIABLE, format!("target {target} is not a result of watch")),
            None => Ok(()),
        }
    }

    fn define(&mut self, values: &[Value], state: State) -> Checked {
        for value in values {
            match self.states.get_mut(value.index()) {
                Some(slot @ State::Undefined) => *slot = state,
                Some(_) => return fail(Code::DEFINED_TWICE, format!("{value} is defined twice")),
                None => return fail(Code::TYPE_MISMATCH, format!("{value} has no type")),
            }
        }
        Ok(())
    }

    fn read(&self, values: &[Value], code: Code, verb: &str) -> Checked<Vec<&'a Type>> {
        for value in values {
            match self.states.get(value.index()) {
                Some(State::Visible | State::Watched) => {}
                Some(State::Expired) => return fail(code, format!("{value} is {verb} outside its region")),
                _ => return fail(code, format!("{value} is {verb} before it is defined")),
            }
        }
        Ok(self.types(values))
    }

    /// The values must have been defined.
    fn types(&self, values: &[Value]) -> Vec<&'a Type> {
        values.iter().map(|&value| self.function.ty(value)).collect()
    }
}

fn refine(what: impl std::fmt::Display, found: &[&Type], declared: &[&Type]) -> Checked {
    if found.len() != declared.len() {
        return fail(Code::ARGUMENT_COUNT, format!("{what}: expected {}, found {}", declared.len(), found.len()));
    }
    match found.iter().zip(declared).find(|(found, declared)| !found.refines(declared)) {
        Some((found, declared)) => fail(Code::TYPE_MISMATCH, format!("{what}: {found} is not a {declared}")),
        None => Ok(()),
    }
}

fn fail<T>(code: Code, message: impl Into<String>) -> Checked<T> {
    Err(Diagnostic::error(code, Span::NONE, message))
}
