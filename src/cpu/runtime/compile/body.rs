//! The statements and expressions of one runtime function.

use super::{Compiler, WORD};
use crate::forms::lir::{self, Address, Builder, Operand, Stmt, Ty, Var};
use crate::ir::{Compare, DType, Scalar};
use crate::numerics::Prim;
use crate::syntax::ast::{self, BinaryOp, Expr, ExprKind, Statement, TypeKind, UnaryOp};

/// An `i64`, or the `bool` of a comparison that has not been needed as a number yet.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub operand: Operand,
    /// The name of its type or, for an array, of its elements' type.
    pub layout: Option<&'a str>,
}

impl<T: Into<Operand>> From<T> for Value<'_> {
    fn from(operand: T) -> Self {
        Value { operand: operand.into(), layout: None }
    }
}

pub fn layout_of(ty: &ast::Type) -> Option<&str> {
    match &ty.kind {
        TypeKind::Named(name) => Some(name),
        TypeKind::Array(element, _) => layout_of(element),
        _ => None,
    }
}

fn name_of(pattern: &ast::Pattern) -> &str {
    let ast::Pattern::Name(name) = pattern else { panic!("the runtime has no patterns") };
    &name.name
}

fn prim_of(op: BinaryOp) -> Prim {
    match op {
        BinaryOp::Add => Prim::Add,
        BinaryOp::Sub => Prim::Sub,
        BinaryOp::Mul => Prim::Mul,
        BinaryOp::Div => Prim::Div,
        BinaryOp::Rem => Prim::Rem,
        BinaryOp::BitAnd => Prim::And,
        BinaryOp::BitOr => Prim::Or,
        BinaryOp::BitXor => Prim::Xor,
        BinaryOp::Shl => Prim::Shl,
        BinaryOp::Shr => Prim::Shr,
        BinaryOp::Eq => Prim::Compare(Compare::Eq),
        BinaryOp::Ne => Prim::Compare(Compare::Ne),
        BinaryOp::Lt => Prim::Compare(Compare::Lt),
        BinaryOp::Le => Prim::Compare(Compare::Le),
        BinaryOp::Gt => Prim::Compare(Compare::Gt),
        BinaryOp::Ge => Prim::Compare(Compare::Ge),
        BinaryOp::Matmul | BinaryOp::And | BinaryOp::Or => panic!("{op:?} is no operation on words"),
    }
}

pub struct Body<'c, 'a> {
    pub compiler: &'c mut Compiler<'a>,
    pub builder: Builder,
    /// The innermost comes last.
    locals: Vec<(&'a str, Var, Option<&'a str>)>,
}

impl<'c, 'a> Body<'c, 'a> {
    fn new(compiler: &'c mut Compiler<'a>, param_count: usize) -> Self {
        let builder = Builder::new("", &vec![DType::I64; param_count], Some(DType::I64));
        Body { compiler, builder, locals: Vec::new() }
    }

    pub fn compile(compiler: &'c mut Compiler<'a>, function: &'a ast::Function) -> lir::Function {
        let mut body = Body::new(compiler, function.params.len());
        for (index, param) in function.params.iter().enumerate() {
            let layout = param.ty.as_ref().and_then(layout_of);
            body.locals.push((name_of(&param.pattern), body.builder.param(index), layout));
        }
        let result = body.block(&function.body);
        body.leave(result);
        body.builder.finish()
    }

    pub fn evaluate(compiler: &'c mut Compiler<'a>, expr: &'a Expr) -> i64 {
        Body::new(compiler, 0).word(expr).as_int().expect("a constant")
    }

    fn has_left(&self) -> bool {
        matches!(self.builder.function.body.last(), Some(Stmt::Return(_) | Stmt::Break | Stmt::Continue))
    }

    fn leave(&mut self, result: Value) {
        if !self.has_left() {
            let result = self.widen(result.operand);
            self.builder.emit(Stmt::Return(Some(result)));
        }
    }

    /// The statements that `build` emits, taken aside.
    fn nested(&mut self, build: impl FnOnce(&mut Self)) -> Vec<Stmt> {
        let outer = std::mem::take(&mut self.builder.function.body);
        build(self);
        std::mem::replace(&mut self.builder.function.body, outer)
    }

    fn block(&mut self, block: &'a ast::Block) -> Value<'a> {
        let outer = self.locals.len();
        for statement in &block.statements {
            if !self.has_left() {
                self.statement(statement);
            }
        }
        let tail = block.tail.as_ref().filter(|_| !self.has_left());
        let value = tail.map_or(0.into(), |tail| self.value(tail));
        self.locals.truncate(outer);
        value
    }

    fn statement(&mut self, statement: &'a Statement) {
        match statement {
            Statement::Let { pattern, ty, value } => {
                let value = self.value(value);
                let word = self.widen(value.operand);
                let layout = ty.as_ref().map_or(value.layout, layout_of);
                self.locals.push((name_of(pattern), self.builder.copy(word), layout));
            }
            Statement::Assign { target, op, value } => {
                let mut word = self.word(value);
                if let Some(op) = op {
                    let old = self.word(target);
                    word = self.builder.prim(prim_of(*op), &[old, word]);
                }
                if let ExprKind::Name(name) = &target.kind {
                    let (var, _) = self.local(name).unwrap_or_else(|| panic!("`{name}` is not a variable"));
                    self.builder.set(var, word);
                } else {
                    let (address, _) = self.place(target);
                    self.builder.store(address, word);
                }
            }
            Statement::Expr(Expr { kind: ExprKind::If(condition, then, otherwise), .. }) => {
                self.choose(condition, [Some(then), otherwise.as_ref()], false);
            }
            Statement::Expr(expr) => drop(self.value(expr)),
            Statement::LetElse { .. } => panic!("the runtime has no patterns"),
            Statement::Item(_) => panic!("the runtime has no nested items"),
        }
    }

    fn local(&self, name: &str) -> Option<(Var, Option<&'a str>)> {
        self.locals.iter().rfind(|local| local.0 == name).map(|&(_, var, layout)| (var, layout))
    }

    fn widen(&mut self, operand: Operand) -> Operand {
        self.builder.prim(Prim::Convert(DType::I64), &[operand])
    }

    fn truth(&mut self, operand: Operand) -> Operand {
        if self.builder.ty(operand) == Ty::BOOL { operand } else { self.builder.ne(operand, 0) }
    }

    pub fn word(&mut self, expr: &'a Expr) -> Operand {
        let value = self.value(expr);
        self.widen(value.operand)
    }

    fn condition(&mut self, expr: &'a Expr) -> Operand {
        let value = self.value(expr);
        self.truth(value.operand)
    }

    /// The address of `p.field` or `p[index]`, and the declared type of what lies there.
    pub fn place(&mut self, expr: &'a Expr) -> (Address, Option<&'a ast::Type>) {
        match &expr.kind {
            ExprKind::Field(base, name) => {
                let base = self.value(base);
                let layout = base.layout.unwrap_or_else(|| panic!("`.{}` follows a value with no type", name.name));
                let (offset, ty) = self.compiler.field(layout, &name.name);
                (Address::new(base.operand, offset as i32), Some(ty))
            }
            ExprKind::Index(base, indices) => {
                let [ast::Index::At(index)] = &indices[..] else { panic!("the runtime has no slices") };
                let (base, element) = match self.array_field(base) {
                    Ok((address, element)) => (address, Some(element)),
                    Err(word) => (Address::new(word, 0), None),
                };
                let index = self.word(index);
                let address = self.builder.address(base.base, index, WORD as usize);
                (Address { offset: address.offset + base.offset, ..address }, element)
            }
            other => panic!("{other:?} has no address"),
        }
    }

    /// The address and the element type of a field that is an array, or else the expression's value.
    fn array_field(&mut self, expr: &'a Expr) -> Result<(Address, &'a ast::Type), Operand> {
        let ExprKind::Field(..) = expr.kind else { return Err(self.word(expr)) };
        match self.place(expr) {
            (address, Some(ast::Type { kind: TypeKind::Array(element, _), .. })) => Ok((address, element)),
            (address, _) => Err(self.builder.load(Ty::I64, address)),
        }
    }

    fn value(&mut self, expr: &'a Expr) -> Value<'a> {
        match &expr.kind {
            ExprKind::Int(value) => (*value as i64).into(),
            ExprKind::Bool(value) => Scalar::from(*value).into(),
            ExprKind::Text(text) => self.string(text).into(),
            ExprKind::Name(name) => self.named(name),
            ExprKind::Unary(UnaryOp::Neg, operand) => {
                let operand = self.word(operand);
                self.builder.sub(0, operand).into()
            }
            ExprKind::Unary(UnaryOp::Not, operand) => {
                let operand = self.word(operand);
                self.builder.eq(operand, 0).into()
            }
            ExprKind::Binary(first, rest) => {
                let first = self.value(first).operand;
                rest.iter().fold(first, |left, (op, right)| self.binary(left, *op, right)).into()
            }
            ExprKind::Field(..) | ExprKind::Index(..) => {
                let (address, ty) = self.place(expr);
                let operand = match ty.map(|ty| &ty.kind) {
                    Some(TypeKind::Array(..)) => self.builder.add(address.base, i64::from(address.offset)),
                    _ => self.builder.load(Ty::I64, address),
                };
                Value { operand, layout: ty.and_then(layout_of) }
            }
            ExprKind::Call(callee, args) => {
                let ExprKind::Name(name) = &callee.kind else { panic!("the runtime calls only by name") };
                self.call(name, &args.iter().map(|arg| &arg.value).collect::<Vec<_>>())
            }
            ExprKind::If(condition, then, otherwise) => {
                self.choose(condition, [Some(then), otherwise.as_ref()], otherwise.is_some())
            }
            _ => {
                self.control(expr);
                0.into()
            }
        }
    }

    pub fn string(&mut self, text: &str) -> Operand {
        let global = self.compiler.string(text);
        self.builder.value(Ty::I64, lir::Expr::GlobalAddress(global))
    }

    fn named(&mut self, name: &'a str) -> Value<'a> {
        if let Some((var, layout)) = self.local(name) {
            return Value { operand: var.into(), layout };
        }
        if let Some(value) = self.compiler.constant(name) {
            return value.into();
        }
        if let Some(text) = self.compiler.texts.get(name).cloned() {
            return self.string(&text).into();
        }
        let function = self.compiler.function(name);
        self.builder.value(Ty::I64, lir::Expr::FunctionAddress(function)).into()
    }

    fn binary(&mut self, left: Operand, op: BinaryOp, right: &'a Expr) -> Operand {
        if !matches!(op, BinaryOp::And | BinaryOp::Or) {
            let operands = [self.widen(left), self.word(right)];
            return self.builder.prim(prim_of(op), &operands);
        }
        let left = self.truth(left);
        if let Some(known) = left.as_int() {
            return if (known != 0) == (op == BinaryOp::Or) { left } else { self.condition(right) };
        }
        let result = self.builder.copy(Operand::Const((op == BinaryOp::Or).into(), 1));
        let rest = self.nested(|body| {
            let right = body.condition(right);
            body.builder.set(result, right);
        });
        let (then, otherwise) = if op == BinaryOp::And { (rest, Vec::new()) } else { (Vec::new(), rest) };
        self.builder.emit(Stmt::If(left, then, otherwise));
        result.into()
    }

    fn choose(&mut self, condition: &'a Expr, arms: [Option<&'a ast::Block>; 2], has_value: bool) -> Value<'a> {
        let condition = self.condition(condition);
        if let Some(known) = condition.as_int() {
            return arms[usize::from(known == 0)].map_or(0.into(), |arm| self.block(arm));
        }
        let result = has_value.then(|| self.builder.var(Ty::I64));
        let [then, otherwise] = arms.map(|arm| {
            self.nested(|body| {
                let value = arm.map_or(0.into(), |arm| body.block(arm));
                if let Some(result) = result.filter(|_| !body.has_left()) {
                    let word = body.widen(value.operand);
                    body.builder.set(result, word);
                }
            })
        });
        self.builder.emit(Stmt::If(condition, then, otherwise));
        result.map_or(0.into(), Value::from)
    }

    fn control(&mut self, expr: &'a Expr) {
        match &expr.kind {
            ExprKind::While(condition, block) => {
                let body = self.nested(|body| {
                    let more = body.condition(condition);
                    body.builder.break_unless(more);
                    body.block(block);
                });
                self.builder.emit(Stmt::Loop(body));
            }
            ExprKind::For(pattern, range, block) => {
                let ast::Iterable::Range(start, end) = &**range else { panic!("the runtime loops over ranges") };
                let (start, end) = (self.word(start), self.word(end));
                let (next, end) = (self.builder.copy(start), self.builder.copy(end));
                let body = self.nested(|body| {
                    let more = body.builder.lt(next, end);
                    body.builder.break_unless(more);
                    body.locals.push((name_of(pattern), body.builder.copy(next), None));
                    body.builder.advance(next, 1);
                    body.block(block);
                    body.locals.pop();
                });
                self.builder.emit(Stmt::Loop(body));
            }
            ExprKind::Break => self.builder.emit(Stmt::Break),
            ExprKind::Continue => self.builder.emit(Stmt::Continue),
            ExprKind::Return(result) => {
                let result = result.as_ref().map_or(0.into(), |result| self.value(result));
                self.leave(result);
            }
            other => panic!("the runtime cannot use {other:?}"),
        }
    }
}
