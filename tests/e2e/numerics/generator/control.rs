//! Statements with statements inside: branches, loops, calls and derivatives.

use super::values::{Var, count, list};
use super::{Generator, Statement};

pub const STATEMENTS: &[(usize, Statement)] = &[
    (3, Generator::branch),
    (5, Generator::repeat),
    (2, Generator::call),
    (1, Generator::recurse),
    (7, Generator::gradient),
    (2, Generator::tangent),
    (2, Generator::batch),
    (1, Generator::jacobian),
    (1, Generator::print),
];

const MAX_DEPTH: usize = 3;

impl Generator {
    /// Writes a few statements that see `inner`, then `last` of the values that they leave unused.
    fn block(&mut self, inner: &[Var], last: impl FnOnce(&mut Generator, Vec<Var>)) {
        let outer = self.scope.len();
        self.depth += 1;
        self.scope.extend(inner.iter().map(|var| (var.clone(), false)));
        for _ in 0..self.dice.pick(&[1, 2, 2, 3, 4]) {
            self.statement();
        }
        let unused = self.scope[outer..].iter().filter(|(_, used)| !used).map(|(var, _)| var.clone()).collect();
        last(self, unused);
        self.scope.truncate(outer);
        self.depth -= 1;
    }

    /// An expression of the type of `like` that depends on each of `parts`.
    fn blend(&mut self, like: &Var, parts: &[Var]) -> String {
        let mut terms: Vec<_> = parts
            .iter()
            .map(|part| match part.cast(like.dtype) {
                part if part.shape == like.shape => part.text,
                part if like.is_float() => format!("sum(sin({part}))"),
                part => format!("(sum({part}) as {})", like.dtype),
            })
            .collect();
        if parts.iter().all(|part| part.shape != like.shape) {
            terms.push(like.text.clone());
        }
        terms.join(" + ")
    }

    fn condition(&mut self, x: &Var) -> String {
        match self.dice.below(3) {
            0 => format!("sum({}) > 0.37", x.cast("f64")),
            _ => format!("k * {} < 2", self.integer(2)),
        }
    }

    fn may_nest(&self) -> Option<()> {
        (self.depth < MAX_DEPTH && !self.seeds.is_empty()).then_some(())
    }

    fn branch(&mut self) -> Option<()> {
        self.may_nest()?;
        let x = self.recent_number();
        let (name, condition) = (self.name("v"), self.condition(&x));
        for opening in [format!("let {name} = if {condition} {{"), "} else {".into()] {
            self.line(&opening);
            self.block(std::slice::from_ref(&x), |this, parts| {
                let result = this.blend(&x, &parts);
                this.line(&result);
            });
        }
        self.line("};");
        self.scope.push((Var { text: name, ..x }, false));
        Some(())
    }

    /// A loop over two variables, of which one lags a round behind the other.
    fn repeat(&mut self) -> Option<()> {
        self.may_nest()?;
        let x = self.recent_number();
        let [state, previous] = [0; 2].map(|_| Var { text: self.name("s"), ..x.clone() });
        let (counter, end) = (self.name("i"), self.dice.pick(&["k", "k + 1", "3", "k - 2", "1"]));
        self.line(&format!("let mut {state} = {x};"));
        self.line(&format!("let mut {previous} = {x};"));
        if self.dice.one_in(3) {
            self.line(&format!("let mut {counter} = k - 2;"));
            self.line(&format!("while {counter} < {end} {{"));
            self.line(&format!("    {counter} += 1;"));
        } else {
            self.line(&format!("for {counter} in 0..{end} {{"));
        }
        self.counters.push(counter);
        let seen = if self.dice.one_in(2) { vec![previous.clone(), state.clone()] } else { vec![state.clone()] };
        self.block(&seen, |this, parts| {
            if this.dice.one_in(4) {
                let (condition, jump) = (this.condition(&state), this.dice.pick(&["break", "continue"]));
                this.line(&format!("if {condition} {{ {jump}; }}"));
            }
            let (next, value) = (this.name("v"), this.blend(&state, &parts));
            this.line(&format!("let {next} = {value};"));
            this.line(&format!("{previous} = {state};"));
            this.line(&format!("{state} = {next};"));
        });
        self.counters.pop();
        self.line("}");
        self.scope.extend([(previous, self.dice.one_in(2)), (state, false)]);
        Some(())
    }

    /// Writes a closure of one parameter like `x`, with a result like `result`, and gives its name.
    fn closure(&mut self, x: &Var, result: &Var) -> String {
        let (name, param) = (self.name("g"), Var { text: self.name("u"), ..x.clone() });
        self.line(&format!("let {name} = |{param}| {{"));
        self.block(&[param], |this, parts| {
            let result = this.blend(result, &parts);
            this.line(&result);
        });
        self.line("};");
        name
    }

    fn call(&mut self) -> Option<()> {
        self.may_nest()?;
        let x = self.recent_number();
        let function = self.closure(&x, &x);
        let function = match self.dice.below(4) {
            0 => format!("checkpoint({function})"),
            // A rule may not draw without a seed, and finite differences need a true one.
            1 if !self.smooth && x.is_float() => format!("custom_vjp({function}, |x, y, dy| dy * cos(x + y))"),
            _ => function,
        };
        let argument = if self.dice.one_in(2) { format!("{function}({x})") } else { x.text };
        self.bind(format!("{function}({argument})"), x.dtype, x.shape)
    }

    fn recurse(&mut self) -> Option<()> {
        let x = Some(self.recent_float()).filter(|x| count(&x.shape) > 0)?;
        self.bind(format!("reshape(damp(reshape({x}, [-1]), k), [{}])", list(&x.shape)), x.dtype, x.shape)
    }

    fn gradient(&mut self) -> Option<()> {
        // A check of derivatives takes two more.
        self.may_nest().filter(|()| !self.smooth && self.order < 2)?;
        let x = self.recent_float();
        let result = if self.dice.one_in(3) { x.clone() } else { self.operand(x.dtype, &[]) };
        self.order += 1;
        let function = self.closure(&x, &result);
        self.order -= 1;
        let gradient = match result.shape.is_empty() {
            true => format!("grad({function})({x})"),
            false => format!("(vjp({function})({x}).1)({})", self.operand(x.dtype, &x.shape)),
        };
        self.bind(gradient, x.dtype, x.shape)
    }

    /// A float, and a closure from values like it to values like it, which is about to be differentiated.
    fn differentiable(&mut self, fits: fn(&Var) -> bool) -> Option<(Var, String)> {
        self.may_nest().filter(|()| self.order < if self.smooth { 1 } else { 2 })?;
        let x = Some(self.recent_float()).filter(fits)?;
        self.order += 1;
        let function = self.closure(&x, &x);
        self.order -= 1;
        Some((x, function))
    }

    fn tangent(&mut self) -> Option<()> {
        let (x, function) = self.differentiable(|_| true)?;
        let direction = self.operand(x.dtype, &x.shape);
        self.bind(format!("jvp({function})({x}, {direction}).1"), x.dtype, x.shape)
    }

    fn jacobian(&mut self) -> Option<()> {
        let (x, function) = self.differentiable(|x| x.shape.len() == 1 && count(&x.shape) <= 9)?;
        self.bind(format!("sum(sin(jacobian({function})({x})), 0)"), x.dtype, x.shape)
    }

    fn batch(&mut self) -> Option<()> {
        self.may_nest()?;
        let x = Some(self.recent_number()).filter(|x| x.shape.first().is_some_and(|rows| rows.size <= 17))?;
        let row = Var {
            text: format!("zeros([{}], dtype={})", list(&x.shape[1..]), x.dtype),
            dtype: x.dtype,
            shape: x.shape[1..].to_vec(),
        };
        let function = self.closure(&row, &row);
        self.bind(format!("vmap(|row| reshape({function}(row), [{}]))({x})", list(&row.shape)), x.dtype, x.shape)
    }

    fn print(&mut self) -> Option<()> {
        let x = Some(self.dice.pick(&self.scope).0).filter(|x| !self.smooth && count(&x.shape) <= 20)?;
        self.line(&format!("print(\"{x}\", {x});"));
        Some(())
    }
}
