//! The function of the IR that runs a pattern's table over a text.

use crate::front::mim::graph::Built;
use crate::front::mim::plugins::regex::Table;
use crate::ir::{Binary, Builder, Compare, DType, Function, Op, Region, Scalar, Tensor, Type, Unary, Value};

const INDEX: DType = DType::I64;

/// It takes a text, a position in it and the position where it ends. It gives whether there is a match, and its end.
/// The text is bytes, or else the words of the memory.
pub fn function(mut builder: Builder, table: &Table, text: DType) -> Built<Function> {
    let text = builder.param(Type::new(text, [None]));
    let [start, end] = [(); 2].map(|()| builder.param(Type::scalar(INDEX)));
    let mut constant = |dtype, numbers: &[usize]| {
        let elements = numbers.iter().map(|&number| Scalar::int(dtype, number as i64));
        builder.constant(Tensor::from_elements(dtype, vec![numbers.len() as i64], elements))
    };
    let are_short = table.cells.iter().all(|&cell| u16::try_from(cell).is_ok());
    let cells = constant(if are_short { DType::U16 } else { DType::U32 }, &table.cells);
    let offsets = table.offsets.iter().map(|offsets| constant(DType::U16, offsets)).collect();
    let mut scan = Scan { builder, table, text, end, cells, offsets };
    let first_row = scan.number(0);
    let (mut outcome, position) = scan.run(first_row, start)?;
    if table.looks_ahead {
        let is_open = scan.with(Op::Compare(Compare::Ge), outcome, Table::LOOK_ON)?;
        let look_on = |scan: &mut Scan| {
            let row = scan.with(Op::Binary(Binary::Sub), outcome, Table::LOOK_ON)?;
            let row = scan.with(Op::Binary(Binary::Mul), row, table.row_length)?;
            Ok(vec![scan.run(row, position)?.0])
        };
        outcome = scan.when(is_open, look_on, vec![outcome])?[0];
    }
    let is_match = scan.with(Op::Compare(Compare::Eq), outcome, 1)?;
    Ok(scan.builder.finish(vec![is_match, position]))
}

struct Scan<'t> {
    builder: Builder,
    table: &'t Table,
    text: Value,
    end: Value,
    cells: Value,
    offsets: Vec<Value>,
}

impl Scan<'_> {
    fn number(&mut self, number: usize) -> Value {
        self.builder.scalar(number as i64)
    }

    fn with(&mut self, op: Op, value: Value, number: usize) -> Built<Value> {
        let number = self.number(number);
        self.builder.op(op, &[value, number])
    }

    fn add(&mut self, a: Value, b: Value) -> Built<Value> {
        self.builder.op(Op::Binary(Binary::Add), &[a, b])
    }

    fn load(&mut self, tensor: Value, position: Value) -> Built<Value> {
        let element = self.builder.op(Op::Gather { axis: 0 }, &[tensor, position])?;
        self.builder.op(Op::Cast { dtype: INDEX }, &[element])
    }

    /// A region that takes `N` numbers.
    fn region<const N: usize>(
        &mut self,
        build: impl FnOnce(&mut Self, [Value; N]) -> Built<Vec<Value>>,
    ) -> Built<Region> {
        self.builder.open_region();
        let params = [(); N].map(|()| self.builder.param(Type::scalar(INDEX)));
        build(self, params).map(|results| self.builder.close_region(results))
    }

    fn when(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Built<Vec<Value>>,
        otherwise: Vec<Value>,
    ) -> Built<Vec<Value>> {
        let types = vec![Type::scalar(INDEX); otherwise.len()];
        let regions = vec![self.region(|this, []| then(this))?, Region { results: otherwise, ..Region::default() }];
        Ok(self.builder.push(Op::If, vec![condition], regions, types))
    }

    /// The outcome of starting in a row, and the position of the stop.
    fn run(&mut self, row: Value, start: Value) -> Built<(Value, Value)> {
        let (stride, stops) = (self.offsets.len(), self.table.cells.len());
        let too_late = self.with(Op::Binary(Binary::Sub), self.end, stride - 1)?;
        // One sign tells that it has not stopped and that there are bytes for a step.
        let test = self.region(|this, [cell, position]| {
            let goes_on = this.with(Op::Binary(Binary::Sub), cell, stops)?;
            let has_bytes = this.builder.op(Op::Binary(Binary::Sub), &[position, too_late])?;
            let both = this.builder.op(Op::Binary(Binary::And), &[goes_on, has_bytes])?;
            Ok(vec![this.with(Op::Compare(Compare::Lt), both, 0)?])
        })?;
        let body = self.region(|this, [row, position]| {
            let column = this.column(position, false)?;
            this.step(row, column, position)
        })?;
        let after = self.builder.push(Op::While, vec![row, start], vec![test, body], vec![Type::scalar(INDEX); 2]);
        // The last step reads zero bytes behind the end, and so it stops.
        let (goes_on, row, position) = (self.with(Op::Compare(Compare::Lt), after[0], stops)?, after[0], after[1]);
        let last_step = |this: &mut Self| {
            let (has_bytes, none) = (this.builder.op(Op::Compare(Compare::Lt), &[position, this.end])?, this.number(0));
            let column = this.when(has_bytes, |this| Ok(vec![this.column(position, true)?]), vec![none])?[0];
            this.step(row, column, position)
        };
        let after = self.when(goes_on, last_step, after)?;
        let stop = self.with(Op::Binary(Binary::Sub), after[0], stops)?;
        let read = self.with(Op::Binary(Binary::And), stop, Table::MAX_STRIDE - 1)?;
        let outcome = self.with(Op::Binary(Binary::Shr), stop, Table::MAX_STRIDE.ilog2() as usize)?;
        let before = self.with(Op::Binary(Binary::Sub), after[1], stride)?;
        Ok((outcome, self.add(before, read)?))
    }

    fn step(&mut self, row: Value, column: Value, position: Value) -> Built<Vec<Value>> {
        let cell = self.add(row, column)?;
        Ok(vec![self.load(self.cells, cell)?, self.with(Op::Binary(Binary::Add), position, self.offsets.len())?])
    }

    /// Where in a row the bytes from `position` on lead. If they `may_end`, there is at least one.
    fn column(&mut self, position: Value, may_end: bool) -> Built<Value> {
        let (stride, zero) = (self.offsets.len(), self.number(0));
        let place = |this: &mut Self, nth: usize| {
            let at = this.with(Op::Binary(Binary::Add), position, nth)?;
            if !may_end || nth == 0 {
                return Ok((at, None));
            }
            let last = this.with(Op::Binary(Binary::Sub), this.end, 1)?;
            let is_there = this.builder.op(Op::Compare(Compare::Le), &[at, last])?;
            this.builder.op(Op::Binary(Binary::Minimum), &[at, last]).map(|at| (at, Some(is_there)))
        };
        let has_words = self.builder.ty(self.text).dtype != DType::U8;
        let word =
            has_words.then(|| place(self, stride - 1).and_then(|(last, _)| self.word(position, last))).transpose()?;
        let window = (!has_words && !may_end).then(|| self.window(position)).transpose()?;
        let mut column = zero;
        for nth in 0..stride {
            let (at, is_there) = place(self, nth)?;
            let byte = match (word, window) {
                (_, Some(window)) => {
                    let nth = self.number(nth);
                    self.load(window, nth)?
                }
                (Some(word), _) => {
                    let shifted = self.with(Op::Binary(Binary::Shr), word, 8 * nth)?;
                    self.with(Op::Binary(Binary::And), shifted, 0xFF)?
                }
                _ => self.load(self.text, at)?,
            };
            let offset = self.load(self.offsets[nth], byte)?;
            let offset =
                is_there.map_or(Ok(offset), |is_there| self.builder.op(Op::Where, &[is_there, offset, zero]))?;
            column = self.add(column, offset)?;
        }
        Ok(column)
    }

    /// The bytes of a step, for the price of one check.
    fn window(&mut self, position: Value) -> Built<Value> {
        let (sizes, step) = (vec![Some(self.offsets.len() as i64)], self.number(1));
        self.builder.op(Op::Slice { axes: vec![0], sizes }, &[self.text, position, step])
    }

    /// The bytes of the memory from `first` to `last`, at the low end of a word.
    fn word(&mut self, first: Value, last: Value) -> Built<Value> {
        let mut words = [first, last];
        for word in &mut words {
            *word = self.with(Op::Binary(Binary::Shr), *word, 3).and_then(|at| self.load(self.text, at))?;
        }
        // A shift counts modulo 64.
        let skipped = self.with(Op::Binary(Binary::Shl), first, 3)?;
        let (builder, unsigned) = (&mut self.builder, Op::Cast { dtype: DType::U64 });
        let operands = [builder.op(unsigned.clone(), &words[..1])?, builder.op(unsigned, &[skipped])?];
        let low = builder.op(Op::Binary(Binary::Shr), &operands)?;
        let (low, kept) =
            (builder.op(Op::Cast { dtype: INDEX }, &[low])?, builder.op(Op::Unary(Unary::Neg), &[skipped])?);
        // With nothing to skip, the two words are one.
        let high = builder.op(Op::Binary(Binary::Shl), &[words[1], kept])?;
        builder.op(Op::Binary(Binary::Or), &[low, high])
    }
}
