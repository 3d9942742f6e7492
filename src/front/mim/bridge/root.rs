//! The root that a call becomes: a lambda for each of its inputs, one inside the other.

use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, Label, Names, World};
use crate::front::mim::plugins::known_extent;
use crate::ir::generic::Input;
use crate::ir::{Dim, DimOp, MAX_SIZE_WEIGHT, Size};
use rustc_hash::FxHashMap;
use std::rc::Rc;

pub struct Root<'w> {
    pub world: &'w mut World,
    lambdas: Vec<Def>,
    pub inputs: Vec<Input>,
    /// The variable of each size that is an input, and the other way round.
    variables: FxHashMap<Size, Def>,
    sizes: FxHashMap<Def, Option<Size>>,
    /// For each of MIND's functions, how many groups of arguments it is given.
    pub group_counts: FxHashMap<usize, usize>,
    /// The argument in hand.
    pub blamed: Option<usize>,
}

impl<'w> Root<'w> {
    pub fn new(world: &'w mut World, name: &str) -> Root<'w> {
        // As `main` it might be taken for a command.
        let lambdas = vec![world.open_lambda(&format!("{name}.instance"), World::UNIT_TYPE)];
        let (variables, sizes, group_counts) = Default::default();
        Root { world, lambdas, inputs: Vec::new(), variables, sizes, group_counts, blamed: None }
    }

    /// A new variable, whose tensors come from `input`.
    pub fn parameter(&mut self, name: &str, ty: Def, input: Option<Input>) -> Built {
        // Messages call it by its name, and no two ports may have the same.
        let is_taken = |name: &str| self.lambdas.iter().any(|&other| self.world.label(other).name == name);
        let name = if is_taken(name) { format!("{name}_{}", self.lambdas.len()) } else { name.to_owned() };
        let parameters = Names { name: Some(name.clone()), parts: None };
        let label = Label { name, span: self.world.span, parameters, level: u32::MAX };
        let lambda = self.world.open(Kind::Lambda, Some(ty), 2, Rc::new(label));
        self.lambdas.push(lambda);
        self.inputs.extend(input);
        self.world.variable(lambda)
    }

    /// A size as a variable of its own, even if it is a constant.
    pub fn opaque(&mut self, size: &Size) -> Built {
        if let Some(&variable) = self.variables.get(size) {
            return Ok(variable);
        }
        let name = size.as_symbol().map(|symbol| &*symbol.name).filter(|&name| name != "?").unwrap_or("size");
        let variable = self.parameter(name, World::NAT, Some(Input::Size(size.clone())))?;
        self.variables.insert(size.clone(), variable);
        self.sizes.insert(variable, Some(size.clone()));
        Ok(variable)
    }

    /// A sum of products of extents keeps its form, so that Mim can reason with it too.
    pub fn natural(&mut self, size: &Size) -> Built {
        if let Some(negative @ ..0) = size.constant() {
            return Err(self.world.error(Code::TYPE_MISMATCH, format!("expected a `Nat`, found {negative}")));
        }
        let extents = size.to_dim_over(|symbol| Some(Size::from(symbol.clone())).filter(Size::is_nonnegative));
        match extents.filter(|(dim, _)| is_polynomial(dim)) {
            Some((dim, extents)) => self.polynomial(&dim, &extents),
            None => self.opaque(size),
        }
    }

    fn polynomial(&mut self, dim: &Dim, extents: &[Size]) -> Built {
        match dim {
            Dim::Const(value) => self.world.nat(*value as u64),
            Dim::Name(position) => self.opaque(&extents[*position]),
            Dim::Binary(op, a, b) => {
                let (a, b) = (self.polynomial(a, extents)?, self.polynomial(b, extents)?);
                self.world.natural(if *op == DimOp::Add { "add" } else { "mul" }, a, b)
            }
            Dim::Unknown => unreachable!("a size has no unknown part"),
        }
    }

    pub fn naturals(&mut self, sizes: &[Size]) -> Built {
        let naturals = sizes.iter().map(|size| self.natural(size)).collect::<Built<_>>()?;
        self.world.tuple(naturals)
    }

    /// A `Nat` in MIND's terms, if it follows from the sizes that MIND has given.
    pub fn size(&mut self, natural: Def) -> Option<Size> {
        if let Some(known) = self.sizes.get(&natural) {
            return known.clone();
        }
        let size = known_extent(self.world, natural).map(Size::Const).or_else(|| {
            let call = self.world.as_call(natural).filter(|call| call.axiom.tag == "%core.nat")?;
            let [a, b] = self.world.both(call.last()).ok()?;
            let (a, b) = (self.size(a)?, self.size(b)?);
            match call.axiom.word() {
                "add" => Some(a.plus(&b)),
                "mul" => Some(a.times(&b)),
                "sub" => Some(a.minus(&b).at_least_zero()),
                "div" if b.constant().is_some_and(|divisor| divisor > 0) => Some(a.apply(DimOp::Div, &b)),
                _ => None,
            }
        });
        let size = size.filter(|size| size.weight() <= MAX_SIZE_WEIGHT);
        self.sizes.insert(natural, size.clone());
        size
    }

    /// Closes the lambdas around a body, and gives the outermost.
    pub fn close(&mut self, body: Def) -> Built {
        let no = self.world.boolean(false)?;
        self.lambdas.iter().rev().try_fold(body, |body, &lambda| {
            self.world.declare_lambda(lambda, false, self.world.ty(body))?;
            self.world.define_lambda(lambda, no, body)
        })
    }
}

fn is_polynomial(dim: &Dim) -> bool {
    match dim {
        Dim::Const(value) => *value >= 0,
        Dim::Name(_) => true,
        Dim::Binary(op, a, b) => matches!(op, DimOp::Add | DimOp::Mul) && is_polynomial(a) && is_polynomial(b),
        Dim::Unknown => false,
    }
}
