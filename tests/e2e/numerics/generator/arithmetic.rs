//! Statements that compute: elementwise ops, reductions, products, convolutions and pools.

use super::values::{Dim, Var, count, list};
use super::{Generator, Statement};

pub const STATEMENTS: &[(usize, Statement)] = &[
    (2, Generator::fresh),
    (8, Generator::unary),
    (10, Generator::binary),
    (3, Generator::select),
    (2, Generator::convert),
    (6, Generator::reduce),
    (3, Generator::along_axis),
    (3, Generator::lines),
    (6, Generator::matmul),
    (2, Generator::dot),
    (3, Generator::conv),
    (3, Generator::grouped_conv),
    (3, Generator::pool),
];

/// In these, `$` stands for the first operand and `#` for the second.
const FLOAT_UNARY: &[&str] = &[
    "-$",
    "abs($)",
    "relu($)",
    "tanh($)",
    "sigmoid($)",
    "erf($)",
    "sin($)",
    "cos($)",
    "gelu($)",
    "gelu($, approximate=true)",
    "exp(-$ * $)",
    "log($ * $ + 0.5)",
    "sqrt(abs($) + 0.1)",
    "pow($, 2.0)",
    "pow($, 3.0)",
];
const ROUGH_UNARY: &[&str] = &[
    "exp($)",
    "log($)",
    "sqrt($)",
    "sin($ * 1e15)",
    "stop_gradient($)",
    "pow($, 0.5)",
    "floor($ * 3.0)",
    "ceil($)",
    "trunc($ * 3.0)",
    "round($ * 2.0)",
];
const FLOAT_BINARY: &[&str] = &[
    "$ + #",
    "$ - #",
    "# - $",
    "$ * #",
    "$ / (# * # + 1.0)",
    "maximum($, #)",
    "minimum($, #)",
    "pow(abs($) + 0.5, tanh($ * #))",
    "$ % (# * # + 1.0)",
];
const ROUGH_BINARY: &[&str] = &["$ / #", "$ % #", "pow($, #)"];
const INTEGER_BINARY: &[&str] = &[
    "$ + #",
    "$ - #",
    "$ * #",
    "$ / #",
    "$ % #",
    "pow($, #)",
    "maximum($, #)",
    "minimum($, #)",
    "$ & #",
    "$ | #",
    "$ ^ #",
    "$ << #",
    "$ >> #",
];
const COMPARISONS: &[&str] = &["<", "<=", ">", ">=", "==", "!="];

impl Generator {
    fn unary(&mut self) -> Option<()> {
        let x = self.recent();
        let forms = match x.dtype {
            "bool" => &["!$"],
            _ if !x.is_float() => &["-$", "!$", "abs($)", "relu($)"][..],
            _ if !self.smooth && self.dice.one_in(6) => ROUGH_UNARY,
            _ => FLOAT_UNARY,
        };
        let form = Some(self.dice.pick(forms)).filter(|form| x.dtype != "f16" || !form.contains("1e15"))?;
        self.bind(form.replace('$', &x.text), x.dtype, x.shape)
    }

    fn binary(&mut self) -> Option<()> {
        let x = self.recent();
        let forms = match x.dtype {
            "bool" => &["$ & #", "$ | #", "$ ^ #", "$ == #"],
            _ if !x.is_float() => INTEGER_BINARY,
            _ if !self.smooth && self.dice.one_in(6) => ROUGH_BINARY,
            _ => FLOAT_BINARY,
        };
        let (form, y) = (self.dice.pick(forms), self.beside(&x));
        self.bind(form.replace('$', &x.text).replace('#', &y), x.dtype, x.shape)
    }

    /// An operand that broadcasts to `x`.
    fn beside(&mut self, x: &Var) -> String {
        let mut shape = x.shape.clone();
        match self.dice.below(6) {
            0 if x.is_float() => return self.dice.pick(&["0.0", "1.0", "2.0", "0.3", "(-1.0)"]).into(),
            0 if x.dtype != "bool" => return self.dice.pick(&["0", "1", "2", "7", "33"]).into(),
            1 => shape = shape.split_off(self.dice.below(shape.len() + 1)),
            2 => shape.iter_mut().filter(|_| self.dice.one_in(2)).for_each(|dim| *dim = Dim::fixed(1)),
            _ => {}
        }
        self.operand(x.dtype, &shape).text
    }

    fn select(&mut self) -> Option<()> {
        let x = self.recent_number();
        // Equal floats part under the smallest step.
        let relations = if self.smooth { &COMPARISONS[..4] } else { COMPARISONS };
        let condition = format!("{x} {} {}", self.dice.pick(relations), self.beside(&x));
        if !self.smooth && self.dice.one_in(3) {
            return self.bind(condition, "bool", x.shape);
        }
        let (a, b) = (self.operand(x.dtype, &x.shape), self.beside(&x));
        self.bind(format!("where({condition}, {a}, {b})"), x.dtype, x.shape)
    }

    fn convert(&mut self) -> Option<()> {
        let x = self.recent().cast(self.dtype());
        self.bind(x.text, x.dtype, x.shape)
    }

    fn reduce(&mut self) -> Option<()> {
        let x = self.recent_number();
        let axes: Vec<_> = (0..x.shape.len()).filter(|_| self.dice.one_in(2)).collect();
        let keepdims = self.dice.one_in(3);
        let kept = |(axis, dim): (usize, &Dim)| match axes.is_empty() || axes.contains(&axis) {
            true => keepdims.then(|| Dim::fixed(1)),
            false => Some(dim.clone()),
        };
        let shape = x.shape.iter().enumerate().filter_map(kept).collect();
        let call = match self.dice.pick(&["sum", "sum", "mean", "max", "min", "prod"]) {
            "mean" if !x.is_float() => return None,
            "prod" if x.is_float() && self.dice.one_in(2) => format!("prod({x} * 0.01 + 1.0"),
            name => format!("{name}({x}"),
        };
        let dtype = if x.is_narrow_integer() && !call.starts_with('m') { "i64" } else { x.dtype };
        self.bind(format!("{call}, axes=[{}], keepdims={keepdims})", list(&axes)), dtype, shape)
    }

    fn along_axis(&mut self) -> Option<()> {
        let name = self.dice.pick(&["softmax", "softmax", "log_softmax", "argmax", "argmin"]);
        let mut x = if name.starts_with("arg") { self.recent_number() } else { self.recent_float() };
        let axis = self.axis(&x)?;
        if name.starts_with("arg") {
            x.dtype = "i64";
            x.shape.remove(axis);
        }
        self.bind(format!("{name}({x}, axis={axis})"), x.dtype, x.shape)
    }

    fn lines(&mut self) -> Option<()> {
        let mut x = self.recent_number();
        let (axis, total) = (self.axis(&x)?, if x.is_narrow_integer() { "i64" } else { x.dtype });
        match self.dice.below(if self.smooth { 4 } else { 6 }) {
            0 | 1 => self.bind(format!("cumsum({x}, {axis})"), total, x.shape),
            2 if x.is_float() => self.bind(format!("cumprod({x} * 0.01 + 1.0, {axis})"), total, x.shape),
            2 => self.bind(format!("cumprod({x}, {axis})"), total, x.shape),
            3 => self.bind(format!("sort({x}, {axis})"), x.dtype, x.shape),
            4 => self.bind(format!("argsort({x}, {axis})"), "i64", x.shape),
            _ => {
                let last = x.shape.pop().filter(|last| last.size > 0)?;
                let (k, part) = (1 + self.dice.below(last.size.min(4)), self.dice.below(2));
                x.shape.push(Dim::fixed(k));
                self.bind(format!("top_k({x}, {k}).{part}"), [x.dtype, "i64"][part], x.shape)
            }
        }
    }

    fn matmul(&mut self) -> Option<()> {
        let x = self.recent_number();
        let (batch, [rows, columns]) = x.shape.split_last_chunk()?;
        let free = self.dim(
            (self.elements / rows.size.max(columns.size).max(1))
                .min(self.room_beside(batch) / rows.size.min(columns.size).max(1)),
        );
        let on_left = self.dice.one_in(3);
        let (other, result) = match on_left {
            true => ([free.clone(), rows.clone()], [free, columns.clone()]),
            false => ([columns.clone(), free.clone()], [rows.clone(), free]),
        };
        let other_batch = &batch[self.dice.below(batch.len() + 1)..];
        let other = self.maybe_transposed(x.dtype, [other_batch, &other].concat())?;
        let product = if on_left { format!("{other} @ {x}") } else { format!("{x} @ {other}") };
        self.bind(product, product_type(&x), [batch, &result].concat())
    }

    fn maybe_transposed(&mut self, dtype: &'static str, mut shape: Vec<Dim>) -> Option<String> {
        self.fits(&shape)?;
        if self.dice.one_in(2) {
            return Some(self.operand(dtype, &shape).text);
        }
        let mut permutation: Vec<_> = (0..shape.len()).collect();
        permutation.swap(shape.len() - 2, shape.len() - 1);
        shape = permutation.iter().map(|&axis| shape[axis].clone()).collect();
        Some(format!("transpose({}, [{}])", self.operand(dtype, &shape), list(&permutation)))
    }

    fn dot(&mut self) -> Option<()> {
        let x = self.recent_number();
        let (inner, rows) = x.shape.split_last().filter(|(_, rows)| rows.len() < 2)?;
        let mut shape = vec![inner.clone()];
        if self.dice.one_in(2) {
            shape.push(self.dim(self.room_beside(&shape)));
        }
        let y = self.operand(x.dtype, &shape);
        self.bind(format!("dot({x}, {y})"), product_type(&x), [rows, &shape[1..]].concat())
    }

    fn conv(&mut self) -> Option<()> {
        let x = self.image()?;
        let (window, options, mut shape) = self.windows(&x)?;
        let mut filter = vec![Dim::fixed(window[0]), Dim::fixed(window[1]), x.shape[3].clone()];
        shape[3] = self.dim(self.room_beside(&filter).min(self.room_beside(&shape[..3])));
        filter.push(shape[3].clone());
        self.fits(&filter)?;
        let filter = self.operand(x.dtype, &filter);
        self.bind(format!("conv2d({x}, {filter}, {options})"), product_type(&x), shape)
    }

    /// Over one to three axes, with "same" padding, so that any dilation fits.
    fn grouped_conv(&mut self) -> Option<()> {
        let x = Some(self.recent_number()).filter(|x| (3..=5).contains(&x.shape.len()))?;
        let (channels, mut shape) = x.shape.split_last().map(|(last, rest)| (last.size, rest.to_vec()))?;
        let divisors: Vec<_> = (1..=channels).filter(|groups| channels.is_multiple_of(*groups)).collect();
        let groups = (channels > 0).then(|| self.dice.pick(&divisors))?;
        let mut numbers = |choices: &[usize]| Vec::from_iter(shape[1..].iter().map(|_| self.dice.pick(choices)));
        let (taps, strides, dilations) = (numbers(&[1, 2, 3]), numbers(&[1, 1, 2, 3]), numbers(&[1, 1, 2, 3]));
        for (dim, &stride) in shape[1..].iter_mut().zip(&strides) {
            *dim = Dim::derived(dim.size.div_ceil(stride), std::slice::from_ref(dim));
        }
        let features = groups * self.dice.pick(&[1, 1, 2, 5]);
        shape.push(Dim::fixed(features));
        let filter: Vec<_> = taps.into_iter().chain([channels / groups, features]).map(Dim::fixed).collect();
        self.fits(&filter)?;
        let filter = self.operand(x.dtype, &filter);
        self.bind(
            format!("conv({x}, {filter}, {strides:?}, \"same\", {dilations:?}, {groups})"),
            product_type(&x),
            shape,
        )
    }

    fn pool(&mut self) -> Option<()> {
        let x = self.image()?;
        let (window, options, shape) = self.windows(&x)?;
        let name = if x.is_float() && self.dice.one_in(2) { "avgpool2d" } else { "maxpool2d" };
        self.bind(format!("{name}({x}, {window:?}, {options})"), x.dtype, shape)
    }

    /// A recent value, with axes of one added to make four.
    fn image(&mut self) -> Option<Var> {
        if self.dice.one_in(3) {
            let (dtype, shape) = (self.float(), self.shape(4));
            return (count(&shape[1..3]) > 0).then(|| self.operand(dtype, &shape));
        }
        let mut x = self.recent_number();
        if x.shape.len() == 3 {
            let axis = self.dice.pick(&[0, 3]);
            x.text = format!("unsqueeze({x}, {axis})");
            x.shape.insert(axis, Dim::fixed(1));
        }
        (x.shape.len() == 4 && count(&x.shape[1..3]) > 0).then_some(x)
    }

    /// A window, the arguments for its strides and padding, and the shape with one element for each of its positions.
    fn windows(&mut self, x: &Var) -> Option<([usize; 2], String, Vec<Dim>)> {
        let window = [0; 2].map(|_| self.dice.pick(&[1, 2, 2, 3, 3, 3, 5, 7]));
        let strides = [0; 2].map(|_| self.dice.pick(&[1, 1, 1, 2, 2, 3]));
        let custom = window.map(|size| [0; 2].map(|_| self.dice.below(size)));
        let (padding, total) = match self.dice.below(3) {
            0 => ("\"valid\"".into(), [0; 2]),
            1 => ("\"same\"".into(), window.map(|size| size - 1)),
            _ => (format!("{custom:?}"), custom.map(|[before, after]| before + after)),
        };
        let mut shape = x.shape.clone();
        for axis in 0..2 {
            let slack = (shape[axis + 1].size + total[axis]).checked_sub(window[axis])?;
            shape[axis + 1] = Dim::derived(slack / strides[axis] + 1, &x.shape[axis + 1..][..1]);
        }
        Some((window, format!("strides={strides:?}, padding={padding}"), shape))
    }
}

fn product_type(factor: &Var) -> &'static str {
    if factor.is_narrow_integer() { "i32" } else { factor.dtype }
}
