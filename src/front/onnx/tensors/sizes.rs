//! Shape arithmetic: small tensors of integers whose elements are followed as symbols.

use super::emitter::Emitter;
use super::value::{Form, Val, int, volume};
use crate::diagnostics::Code;
use crate::front::onnx::element::{BOOL, Element, I32, I64};
use crate::front::onnx::errors::{Result, error, require};
use crate::ir::{Binary, Compare, DType, DimOp, MAX_SIZE_WEIGHT, Op, Scalar, Size, Symbolic, Tensor, Unary};

/// Twice the greatest rank, as a list of pads has.
const MAX_FOLLOWED: i64 = 64;

impl Emitter {
    pub fn size(&self, size: &Size) -> Val {
        self.followed(vec![size.clone()], Vec::new(), I64)
    }

    pub fn sizes(&self, sizes: &[Size]) -> Val {
        self.followed(sizes.to_vec(), vec![int(sizes.len() as i64)], I64)
    }

    pub(super) fn followed(&self, sizes: Vec<Size>, shape: Vec<Size>, element: Element) -> Val {
        let scalar = |size: &Size| Some(Scalar::int(element.carrier(), size.constant()?));
        if let Some(scalars) = sizes.iter().map(scalar).collect::<Option<Vec<_>>>() {
            let shape = shape.iter().filter_map(Size::constant).collect();
            return self.constant(Tensor::from_elements(element.carrier(), shape, scalars), element);
        }
        let form = Form::Sizes(sizes.into_iter().map(|size| self.bounded(size)).collect());
        Val { emitter: self.clone(), element, shape, form, is_loose: false, sequence: None }
    }

    /// A size that has grown too large to reason about becomes a symbol of its own.
    pub(super) fn bounded(&self, size: Size) -> Size {
        let size = self.simplified(&size);
        if size.weight() <= MAX_SIZE_WEIGHT {
            return size;
        }
        let (is_natural, mut builder) = (self.is_natural(&size), self.builder());
        let value = builder.materialize(&size);
        builder.symbol("?", is_natural, Some(value))
    }

    /// Fails at run time unless all of `holds` does.
    pub fn check(&self, holds: &Val, message: &str) -> Result<()> {
        let holds = holds.reduce(crate::ir::Reduction::Min, &Vec::from_iter(0..holds.rank()), false)?;
        if holds.as_number() != Some(1.0) {
            let holds = holds.shaped()?.value;
            self.builder().assert_in_bounds(holds, &[message], &[]);
        }
        Ok(())
    }

    /// An op that only moves the elements of its first `moved` operands, if those are followed.
    pub(super) fn move_sizes(&self, op: &Op, operands: &[&Val], moved: usize) -> Option<Val> {
        let (data, rest) = operands.split_at(moved);
        if data.iter().all(|x| x.is_constant()) || op.dynamic_extent_count() > 0 {
            return None;
        }
        let (mut pool, mut args) = (Vec::new(), Vec::new());
        for x in data {
            let first = pool.len() as i64;
            pool.extend(x.known().filter(|_| x.element == data[0].element)?);
            let shape = x.shape.iter().filter_map(Size::constant).collect();
            args.push(Tensor::from_elements(DType::I64, shape, (first..pool.len() as i64).map(Scalar::from)));
        }
        args.extend(rest.iter().map(|x| x.tensor()).collect::<Option<Vec<_>>>()?);
        let types = Vec::from_iter(args.iter().map(Tensor::ty));
        let ty = crate::ir::infer(op, &Vec::from_iter(&types)).ok()?.remove(0);
        let shape = Vec::from_iter(ty.static_shape()?.into_iter().map(int));
        volume(&shape).filter(|&volume| volume <= MAX_FOLLOWED)?;
        let positions = crate::interp::evaluate(op, &args).ok()?;
        let sizes = positions.elements().map(|position| pool[position.as_i64() as usize].clone());
        Some(self.followed(sizes.collect(), shape, data[0].element))
    }

    /// An elementwise op on followed operands of one shape, or scalars.
    pub(super) fn map_sizes(&self, op: &Op, operands: &[&Val], shape: &[Size], to: Element) -> Result<Option<Val>> {
        let known = operands.iter().map(|x| x.known()).collect::<Option<Vec<_>>>();
        let is_followed = matches!(to, I64 | I32 | BOOL) && !operands.iter().all(|x| x.is_constant());
        let Some(known) = known.filter(|_| is_followed) else { return Ok(None) };
        let each = |position: usize| {
            let args = Vec::from_iter(known.iter().map(|all| all[position % all.len()].clone()));
            // Arithmetic on data may wrap around in 32 bits.
            let may_wrap = to == I32 && args.iter().flat_map(Size::symbols).any(|symbol| !symbol.is_extent);
            if let Some(size) = self.decided(op, &args, to).filter(|_| !may_wrap) {
                return Ok(size);
            }
            let scalar = |(size, x): (Size, &&Val)| self.followed(vec![size], Vec::new(), x.element);
            let scalars = Vec::from_iter(args.into_iter().zip(operands).map(scalar));
            self.apply(op.clone(), &Vec::from_iter(&scalars), &[], to)?.size()
        };
        let count = Size::product(shape).constant().unwrap_or(0) as usize;
        Ok(Some(self.followed((0..count).map(each).collect::<Result<_>>()?, shape.to_vec(), to)))
    }

    fn decided(&self, op: &Op, args: &[Size], to: Element) -> Option<Size> {
        let below = |a: &Size, b: &Size| self.is_natural(&b.minus(a).minus(&Size::ONE));
        let at_most = |a: &Size, b: &Size| self.is_natural(&b.minus(a));
        let truth = |yes: bool, no: bool| (yes || no).then(|| int(yes.into()));
        match (op, args) {
            (Op::Cast { .. }, [x]) if to != BOOL => Some(x.clone()),
            (Op::Cast { .. }, [x]) => truth(below(&Size::ZERO, x), *x == Size::ZERO),
            (Op::Unary(Unary::Not), [Size::Const(x)]) if to == BOOL => Some(int(1 - x)),
            (Op::Binary(kind @ (Binary::And | Binary::Or)), [Size::Const(known), x] | [x, Size::Const(known)])
                if to == BOOL =>
            {
                Some(if (*kind == Binary::And) == (*known != 0) { x.clone() } else { int(*known) })
            }
            (Op::Unary(Unary::Neg), [x]) => Some(Size::ZERO.minus(x)),
            (Op::Unary(Unary::Abs), [x]) if self.is_natural(x) => Some(x.clone()),
            (Op::Binary(Binary::Add), [a, b]) => Some(a.plus(b)),
            (Op::Binary(Binary::Sub), [a, b]) => Some(a.minus(b)),
            (Op::Binary(Binary::Mul), [a, b]) => Some(a.times(b)),
            (Op::Binary(Binary::Maximum), [a, b]) => Some(a.apply(DimOp::Max, b)),
            (Op::Binary(Binary::Minimum), [a, b]) => Some(a.plus(b).minus(&a.apply(DimOp::Max, b))),
            (Op::Binary(kind @ (Binary::Div | Binary::Rem)), [a, b]) if let Some(quotient) = a.quotient(b) => {
                Some(if *kind == Binary::Div { quotient } else { Size::ZERO })
            }
            (Op::Binary(kind @ (Binary::Div | Binary::Rem)), [a, b]) if self.is_natural(a) && below(&Size::ZERO, b) => {
                let quotient = a.apply(DimOp::Div, b);
                let result = if *kind == Binary::Div { quotient } else { a.minus(&quotient.times(b)) };
                self.note_extent(&result);
                Some(result)
            }
            (Op::Compare(Compare::Eq), [a, b]) => truth(a == b, below(a, b) || below(b, a)),
            (Op::Compare(Compare::Ne), [a, b]) => truth(below(a, b) || below(b, a), a == b),
            (Op::Compare(Compare::Lt), [a, b]) | (Op::Compare(Compare::Gt), [b, a]) => {
                truth(below(a, b), at_most(b, a))
            }
            (Op::Compare(Compare::Le), [a, b]) | (Op::Compare(Compare::Ge), [b, a]) => {
                truth(at_most(a, b), below(b, a))
            }
            (Op::Where, [Size::Const(condition), a, b]) => Some(if *condition != 0 { a } else { b }.clone()),
            (Op::Where, [_, a, b]) if a == b => Some(a.clone()),
            _ => None,
        }
    }
}

impl Val {
    /// Its elements, if they are few and known without computing it.
    pub fn known(&self) -> Option<Vec<Size>> {
        if !matches!(self.element, I64 | I32 | BOOL) || volume(&self.shape)? > MAX_FOLLOWED {
            return None;
        }
        match &self.form {
            Form::Sizes(sizes) => Some(sizes.to_vec()),
            Form::Permuted(base, permutation) if !base.is_constant() => {
                self.emitter.move_sizes(&Op::Transpose { permutation: permutation.clone() }, &[base], 1)?.known()
            }
            Form::Constant(_) | Form::Permuted(..) | Form::Computed(_) => {
                Some(self.tensor()?.elements().map(|element| int(element.as_i64())).collect())
            }
        }
    }

    /// Its elements, which are read at run time if need be.
    pub fn sizes(&self) -> Result<Vec<Size>> {
        if let Some(known) = self.known() {
            return Ok(known);
        }
        let Some(count) = self.count().constant() else {
            return Err(error(Code::CANNOT_INFER, "the length of a list of sizes depends on the data")
                .help("pin the dimensions with `--dim`, or the input that decides it with `--bind`"));
        };
        if count > MAX_FOLLOWED {
            return Err(error(Code::LIMIT, format!("a list of sizes may have at most {MAX_FOLLOWED} elements")));
        }
        let flat = self.cast(I64)?.flatten()?;
        let read = |position| {
            let element = flat.at(0, &int(position))?;
            if let Some(known) = element.known() {
                return Ok(known[0].clone());
            }
            let value = element.shaped()?.value;
            Ok(self.emitter.builder().integer_size(value))
        };
        (0..count).map(read).collect()
    }

    /// Its only element.
    pub fn size(&self) -> Result<Size> {
        require(!self.count().contradicts(&Size::ONE), "an input must have exactly one element")?;
        let scalar = self.reshape(&[])?.cast(I64)?;
        if let Some(known) = scalar.known() {
            return Ok(known[0].clone());
        }
        let value = scalar.shaped()?.value;
        Ok(self.emitter.builder().integer_size(value))
    }

    /// Its only element, which counts something.
    pub fn natural(&self) -> Result<Size> {
        let size = self.size()?;
        if size.constant().is_some() || self.emitter.is_natural(&size) {
            return Ok(size.clamp_constant());
        }
        let mut builder = self.emitter.builder();
        let value = builder.materialize(&size.at_least_zero());
        Ok(builder.symbol("?", true, Some(value)))
    }

    /// Notes that a node's result has its extents. Gives a single computed integer its symbol here, so that all who use it as an extent agree.
    pub fn follow(self) -> Result<Val> {
        self.shape.iter().for_each(|extent| self.emitter.note_extent(extent));
        if self.element != I64 || self.count() != Size::ONE || !matches!(self.form, Form::Computed(_)) {
            return Ok(self);
        }
        Ok(self.emitter.followed(vec![self.size()?], self.shape.clone(), I64))
    }
}
