//! Makes well-typed MIND programs, with inputs on which they run without error.
//!
//! Each statement is drawn from a seed of its own, so a program shrinks by losing seeds.

mod arithmetic;
mod control;
mod shapes;
mod values;

use std::collections::VecDeque;
use std::fmt::Write;
pub use values::Input;
use values::{Dice, Dim, Var, count, list, sizes};

/// Extents on both sides of the edges of vectors, register tiles and the blocks of sums.
const EXTENTS: &[usize] = &[
    1, 2, 2, 3, 3, 4, 5, 6, 7, 8, 9, 12, 13, 15, 16, 17, 24, 31, 32, 33, 49, 64, 65, 97, 130, 256, 257, 515, 1025, 2100,
];

/// The value of the parameter `k`, from which run-time indices and counts are made.
const K: usize = 2;

pub const DEAD: &str = " // dead";

const PRELUDE: &str = "\
fn damp<T>(x: Tensor<T, [n]>, times: i64) -> Tensor<T, [n]> {
    if times <= 0 { x } else { damp(sin(x), times - 1) * 0.5 + x }
}
";

#[derive(Clone, Debug)]
pub struct Recipe {
    pub seed: u64,
    pub statements: Vec<u64>,
    /// The most elements that a tensor may have.
    pub elements: usize,
}

/// A source with the entry `f`.
pub struct Program {
    pub source: String,
    pub inputs: Vec<Input>,
    /// The dynamic dimensions, as `NAME=SIZE`.
    pub dims: Vec<String>,
}

impl Recipe {
    /// A program of all types, on inputs that may hold special values. It returns every value that nothing else uses.
    pub fn program(&self) -> Program {
        Generator::run(self, Style::Plain).returning_results()
    }

    /// The same, with statements that nothing uses. Their lines end in [`DEAD`].
    pub fn littered_program(&self) -> Program {
        Generator::run(self, Style::Littered).returning_results()
    }

    /// It prints two lines, for the first and the second derivative at 0: the derivative, then its central differences
    /// at three step sizes.
    pub fn derivative_check(&self) -> Program {
        self.along_a_line(
            "let slope = |h: f64| (g(h) - g(-h)) / (2.0 * h);\n    \
             print(grad(g)(0.0), slope(1e-5), slope(1e-6), slope(1e-7));",
        )
    }

    /// It prints two lines of pairs. Forward and reverse mode give the first, and a batch and its rows the others.
    pub fn transform_check(&self) -> Program {
        self.along_a_line(
            "let batch = vmap(g)([0.0, 0.01]);\n    \
             print(jvp(g)(0.0, 1.0).1, (vjp(checkpoint(g))(0.0).1)(1.0), batch[0], g(0.0), batch[1], g(0.01));",
        )
    }

    /// A program in `f64` that walks a loss along a random line through its inputs. It runs `check` with that function
    /// as `g`, and then with its derivative.
    fn along_a_line(&self, check: &str) -> Program {
        let mut generator = Generator::run(self, Style::Smooth);
        let terms: Vec<_> =
            generator.results().iter().map(|var| format!("sum(sin({} + 0.3))", var.cast("f64"))).collect();
        let moved = generator.inputs.iter().enumerate().map(|(seed, Input { var, .. })| match var.is_float() {
            true => format!("{var} + t * randn([{}], {seed}, dtype=f64)", list(&var.shape)),
            false => var.to_string(),
        });
        let (params, moved) = (generator.params(), list(&moved.collect::<Vec<_>>()));
        let names = list(&Vec::from_iter(generator.inputs.iter().map(|input| &input.var)));
        let source = format!(
            "fn loss({params}) -> f64 {{\n{}    {}\n}}\n\
             fn compare(g: (f64) -> f64) {{\n    {check}\n}}\n\
             fn slope(at: f64, {params}) -> f64 {{ grad(|t: f64| loss({moved}))(at) }}\n\
             pub fn f({params}) {{\n    \
                 compare(|t: f64| loss({moved}));\n    \
                 compare(|t: f64| slope(t, {names}));\n\
             }}\n",
            generator.text,
            terms.join(" + "),
        );
        generator.finish(source)
    }
}

/// Writes one statement, or gives up if the values at hand do not suit it.
type Statement = fn(&mut Generator) -> Option<()>;

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Plain,
    Smooth,
    Littered,
}

struct Generator {
    dice: Dice,
    seeds: VecDeque<u64>,
    elements: usize,
    /// Whether the program must be fit for finite differences.
    smooth: bool,
    littered: bool,
    /// Whether some inputs are infinities, NaNs and the like.
    wild: bool,
    named: Vec<Dim>,
    inputs: Vec<Input>,
    /// The variables that can be seen, each with whether it has been used.
    scope: Vec<(Var, bool)>,
    /// Integer expressions that are never negative: `k`, and the counters of the loops around here.
    counters: Vec<String>,
    text: String,
    depth: usize,
    /// How many derivatives are being taken around here.
    order: usize,
    names: usize,
}

impl Generator {
    fn run(recipe: &Recipe, style: Style) -> Generator {
        let (mut dice, smooth) = (Dice(recipe.seed), style == Style::Smooth);
        let mut generator = Generator {
            wild: !smooth && dice.one_in(5),
            dice,
            seeds: recipe.statements.iter().copied().collect(),
            elements: recipe.elements,
            smooth,
            littered: style == Style::Littered,
            named: Vec::new(),
            inputs: vec![Input::integer("k", K as i64)],
            scope: Vec::new(),
            counters: vec!["k".into()],
            text: String::new(),
            depth: 0,
            order: 0,
            names: 0,
        };
        for (name, limit) in [("a", 9), ("b", 70), ("c", recipe.elements)] {
            let size = if generator.dice.one_in(30) { 0 } else { generator.extent(limit) };
            let dim = Dim { text: name.into(), size };
            generator.named.push(dim.clone());
            generator.parameter("u8", &[dim]);
        }
        generator.fresh();
        while generator.statement() {}
        generator
    }

    /// False when the seeds have run out.
    fn statement(&mut self) -> bool {
        let Some(seed) = self.seeds.pop_front() else { return false };
        self.dice = Dice(seed);
        let statements = [arithmetic::STATEMENTS, shapes::STATEMENTS, control::STATEMENTS].concat();
        let weighted: Vec<_> = statements.iter().flat_map(|&(weight, write)| vec![write; weight]).collect();
        let (is_dead, scope, start) = (self.littered && seed % 3 == 0, self.scope.clone(), self.text.len());
        while self.dice.pick(&weighted)(self).is_none() {}
        if is_dead {
            let text = self.text.split_off(start);
            if !text.contains("print(") {
                text.lines().for_each(|line| writeln!(self.text, "{line}{DEAD}").unwrap());
            }
            self.scope = scope;
        }
        true
    }

    fn returning_results(mut self) -> Program {
        let results: Vec<_> = self.results().into_iter().map(|var| var.text).collect();
        let source = format!(
            "pub fn f({}) -> ({}) {{\n{}    ({})\n}}\n",
            self.params(),
            list(&vec!["Tensor"; results.len()]),
            self.text,
            list(&results)
        );
        self.finish(source)
    }

    fn results(&mut self) -> Vec<Var> {
        let last = self.scope.len() - 1;
        let wanted =
            self.scope.iter().enumerate().filter(|&(at, &(_, used))| at == last || !used || self.dice.one_in(6));
        wanted.map(|(_, (var, _))| var.clone()).collect()
    }

    fn params(&self) -> String {
        list(&self.inputs.iter().map(|Input { var, .. }| format!("{var}: {}", var.ty())).collect::<Vec<_>>())
    }

    fn finish(self, source: String) -> Program {
        let prelude = if source.contains("damp(") { PRELUDE } else { "" };
        let dims = self.named.iter().map(|dim| format!("{dim}={}", dim.size)).collect();
        Program { source: format!("{prelude}{source}"), inputs: self.inputs, dims }
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn line(&mut self, text: &str) {
        writeln!(self.text, "{}{text}", "    ".repeat(self.depth + 1)).unwrap();
    }

    /// Binds an expression, unless it is too large. A [`Dim::derived`] in `shape` is named after the new variable.
    fn bind(&mut self, expression: String, dtype: &'static str, mut shape: Vec<Dim>) -> Option<()> {
        self.fits(&shape)?;
        let name = self.name("v");
        for (axis, dim) in shape.iter_mut().enumerate().filter(|(_, dim)| dim.text.is_empty()) {
            dim.text = format!("{name}.shape[{axis}]");
        }
        self.line(&format!("let {name} = {expression};"));
        self.scope.push((Var { text: name, dtype, shape }, false));
        Some(())
    }

    fn fits(&self, shape: &[Dim]) -> Option<()> {
        (shape.len() <= 5 && sizes(shape).map(|size| size.max(1)).product::<usize>() <= self.elements).then_some(())
    }

    /// Starts afresh from a new parameter.
    fn fresh(&mut self) -> Option<()> {
        let (dtype, rank) = (self.dtype(), self.dice.pick(&[0, 1, 1, 2, 2, 2, 2, 3, 3, 4]));
        let shape = self.shape(rank);
        let var = self.parameter(dtype, &shape);
        self.scope.push((var, true));
        Some(())
    }

    fn parameter(&mut self, dtype: &'static str, shape: &[Dim]) -> Var {
        let var = Var { text: self.name("p"), dtype, shape: shape.to_vec() };
        self.inputs.push(Input::random(var.clone(), self.wild, &mut self.dice));
        var
    }

    /// A variable, most often the newest, so that chains form.
    fn recent(&mut self) -> Var {
        let back = if self.dice.one_in(4) { self.dice.below(self.scope.len()) } else { 0 };
        self.take(self.scope.len() - 1 - back)
    }

    fn take(&mut self, position: usize) -> Var {
        self.scope[position].1 = true;
        self.scope[position].0.clone()
    }

    fn recent_float(&mut self) -> Var {
        let (x, dtype) = (self.recent(), self.float());
        if x.is_float() { x } else { x.cast(dtype) }
    }

    fn recent_number(&mut self) -> Var {
        let x = self.recent();
        if x.dtype == "bool" { x.cast(self.dice.pick(&["i32", "u8", "f64"])) } else { x }
    }

    /// An expression of this type: a variable, a new parameter, or random numbers.
    fn operand(&mut self, dtype: &'static str, shape: &[Dim]) -> Var {
        let matching: Vec<_> = (0..self.scope.len()).filter(|&at| self.scope[at].0.shape == shape).collect();
        if !matching.is_empty() && !self.dice.one_in(3) {
            let position = self.dice.pick(&matching);
            return self.take(position).cast(dtype);
        }
        if shape.iter().all(|dim| dim.is_fixed() || self.named.contains(dim)) && !self.dice.one_in(12) {
            return self.parameter(dtype, shape);
        }
        let (draw, seed, float) = (self.dice.pick(&["rand", "randn"]), self.integer(1000), self.float());
        // Differences need the same draws twice, and a dead draw would move the later ones.
        let seed = if !self.smooth && !self.littered && self.dice.one_in(2) { String::new() } else { seed + ", " };
        let text = format!("({draw}([{}], {seed}dtype={float}) * 3.0)", list(shape));
        Var { text, dtype: float, shape: shape.to_vec() }.cast(dtype)
    }

    /// An `i64` below `limit`, which is known at compile time or only at run time.
    fn integer(&mut self, limit: usize) -> String {
        let value = self.dice.below(limit);
        let counter = self.dice.pick(&self.counters);
        if self.dice.one_in(2) { value.to_string() } else { format!("({counter} + {value}) % {limit}") }
    }

    fn float(&mut self) -> &'static str {
        if self.smooth { "f64" } else { self.dice.pick(&["f32", "f32", "f32", "f32", "f64", "f64", "f16", "bf16"]) }
    }

    fn dtype(&mut self) -> &'static str {
        if self.dice.one_in(if self.smooth { 12 } else { 3 }) {
            self.dice.pick(&["i8", "i16", "i32", "i32", "i64", "i64", "u8", "u8", "u16", "u32", "u64", "bool", "bool"])
        } else {
            self.float()
        }
    }

    fn extent(&mut self, limit: usize) -> usize {
        self.dice.pick(&EXTENTS[..EXTENTS.partition_point(|&extent| extent <= limit.max(1))])
    }

    /// A static or dynamic extent of at most `limit`.
    fn dim(&mut self, limit: usize) -> Dim {
        let named = self.dice.pick(&self.named);
        if named.size <= limit && self.dice.one_in(2) { named } else { Dim::fixed(self.extent(limit)) }
    }

    fn shape(&mut self, rank: usize) -> Vec<Dim> {
        let mut shape = Vec::new();
        for _ in 0..rank {
            let dim = self.dim(self.room_beside(&shape) / (1 + 2 * (rank - 1 - shape.len())));
            shape.insert(self.dice.below(shape.len() + 1), dim);
        }
        shape
    }

    /// The longest axis that can be added to a shape.
    fn room_beside(&self, shape: &[Dim]) -> usize {
        self.elements / sizes(shape).map(|size| size.max(1)).product::<usize>()
    }

    /// An axis of `x`, which is not empty.
    fn axis(&mut self, x: &Var) -> Option<usize> {
        (!x.shape.is_empty() && count(&x.shape) > 0).then(|| self.dice.below(x.shape.len()))
    }
}
