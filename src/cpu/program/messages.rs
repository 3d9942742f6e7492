//! Printed lines, and the messages of failed checks.

use super::{Emitter, control, slots};
use crate::cpu::runtime::{Service, hosted};
use crate::diagnostics::{Code, Span};
use crate::forms::lir::{Address, Builder, Expr, Operand, Stmt, Ty};
use crate::forms::structured::{self, Places, Printing};
use crate::ir::DType;
use bytes::Bytes;

#[derive(Clone, Copy, PartialEq)]
enum Message {
    Printed(Printing),
    Failure(Code, Span),
}

impl Emitter<'_> {
    pub(super) fn print(&self, b: &mut Builder, form: Printing, text: &[String], values: &[structured::Operand]) {
        let status = self.write(b, Message::Printed(form), text, values);
        control::return_on_failure(b, status);
    }

    pub(super) fn check(
        &self,
        b: &mut Builder,
        holds: structured::Operand,
        (code, span): (Code, Span),
        text: &[String],
        values: &[structured::Operand],
    ) {
        b.if_else(
            self.scope.get(holds),
            |_| {},
            |b| {
                self.write(b, Message::Failure(code, span), text, values);
                b.emit(Stmt::Return(Some(i64::from(code.0).into())));
            },
        );
    }

    /// Writes a line, or the message of a failure. The calls are in a function that messages of one form share,
    /// which keeps them out of the way of the code around.
    fn write(&self, b: &mut Builder, message: Message, text: &[String], values: &[structured::Operand]) -> Operand {
        let (unit, shapes) = (self.scope.unit, self.scope.shapes);
        let mut writer = Builder::new("message", &[DType::I64; 3], Some(DType::I64));
        writer.function.cold = true;
        let [context, words, texts] = [0, 1, 2].map(|nth| Operand::from(writer.param(nth)));
        let (mut pieces, mut piece, mut passed) = (Vec::new(), texts, Vec::new());
        if message == Message::Printed(Printing::Error) {
            unit.call(&mut writer, Service::Divert, &[context]);
        }
        if let Message::Failure(code, span) = message {
            unit.call(&mut writer, Service::Fail, &[context, i64::from(code.0).into()]);
            if unit.places == Places::Reported {
                pieces = hosted::site(span, self.name);
                unit.call(&mut writer, Service::Locate, &[context, texts]);
                piece = writer.add(texts, pieces.len() as i64);
            }
        }
        // Each piece of text is stored as its length in a word and then its bytes.
        for (nth, text) in text.iter().enumerate() {
            pieces.extend((text.len() as u64).to_le_bytes().into_iter().chain(text.bytes()));
            let (length, start) = (writer.load(Ty::I64, Address::new(piece, 0)), writer.add(piece, 8));
            unit.call(&mut writer, Service::WriteText, &[context, start, length]);
            piece = writer.add(start, length);
            let Some(&value) = values.get(nth) else { break };
            let (extents, dtype) = match value {
                structured::Operand::Value(value) => (shapes.extents(value), shapes.dtype(value)),
                structured::Operand::Const(value) => (&[][..], value.dtype),
            };
            let slot = writer.add(words, 8 * passed.len() as i64);
            passed.extend([value].iter().chain(extents).map(|&operand| self.scope.get(operand)));
            // This spares a library with dynamic shapes the printing of floats.
            if extents.is_empty() && dtype == DType::I64 {
                let number = writer.load(Ty::I64, Address::new(slot, 0));
                unit.call(&mut writer, Service::WriteInt, &[context, number]);
                continue;
            }
            let data = if extents.is_empty() { slot } else { writer.load(Ty::I64, Address::new(slot, 0)) };
            if message == Message::Printed(Printing::Bytes) {
                let length = writer.load(Ty::I64, Address::new(slot, 8));
                unit.call(&mut writer, Service::WriteText, &[context, data, length]);
                continue;
            }
            let (rank, shape) = (extents.len() as i64, writer.add(slot, 8));
            unit.call(&mut writer, Service::WriteTensor, &[context, (dtype as i64).into(), data, rank.into(), shape]);
        }
        let status = match message {
            Message::Failure(..) => 0.into(),
            Message::Printed(Printing::Line) => unit.call(&mut writer, Service::EndLine, &[context]),
            Message::Printed(Printing::Text | Printing::Error | Printing::Bytes) => {
                unit.call(&mut writer, Service::Send, &[context])
            }
        };
        writer.emit(Stmt::Return(Some(status)));

        let words = if passed.is_empty() { 0.into() } else { b.value(Ty::I64, Expr::Stack(8 * passed.len() as u32)) };
        slots::write(b, words, &passed);
        let texts = unit.constant(b, Bytes::from(pieces));
        b.call(unit.share(writer.finish()), &[self.context, words, texts], Some(DType::I64))
            .expect("the writer has a status")
    }
}
