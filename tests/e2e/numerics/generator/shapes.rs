//! Statements that move elements: changes of shape, indexing and updates.

use super::values::{Dim, Var, count, list};
use super::{Generator, K, Statement};

pub const STATEMENTS: &[(usize, Statement)] = &[
    (4, Generator::transpose),
    (2, Generator::merge_axes),
    (2, Generator::split_axis),
    (2, Generator::broadcast),
    (1, Generator::squeeze),
    (3, Generator::concat),
    (5, Generator::index),
    (5, Generator::update),
    (2, Generator::gather),
    (2, Generator::take_along_axis),
    (1, Generator::create),
];

impl Generator {
    fn transpose(&mut self) -> Option<()> {
        let x = Some(self.recent()).filter(|x| x.shape.len() > 1)?;
        let mut permutation: Vec<_> = (0..x.shape.len()).collect();
        permutation.sort_by_cached_key(|_| self.dice.next());
        let shape = permutation.iter().map(|&axis| x.shape[axis].clone()).collect();
        self.bind(format!("transpose({x}, {permutation:?})"), x.dtype, shape)
    }

    fn merge_axes(&mut self) -> Option<()> {
        let x = Some(self.recent()).filter(|x| x.shape.len() > 1)?;
        let axis = self.dice.below(x.shape.len() - 1);
        let (before, pair, after) = (&x.shape[..axis], &x.shape[axis..axis + 2], &x.shape[axis + 2..]);
        let inferred = count(&x.shape) > 0 && self.dice.one_in(2);
        let text = if inferred { "-1".into() } else { format!("{} * {}", pair[0], pair[1]) };
        let asked = [before, &[Dim { text, size: 0 }], after].concat();
        let shape = [before, &[Dim::derived(count(pair), if inferred { &x.shape } else { pair })], after].concat();
        self.bind(format!("reshape({x}, [{}])", list(&asked)), x.dtype, shape)
    }

    fn split_axis(&mut self) -> Option<()> {
        let mut x = self.recent();
        let axis = self.axis(&x).filter(|&axis| x.shape[axis].is_fixed())?;
        let size = x.shape[axis].size;
        let factor = self.dice.pick(&(1..=size).filter(|factor| size.is_multiple_of(*factor)).collect::<Vec<_>>());
        x.shape.splice(axis..=axis, [factor, size / factor].map(Dim::fixed));
        self.bind(format!("reshape({x}, [{}])", list(&x.shape)), x.dtype, x.shape)
    }

    fn broadcast(&mut self) -> Option<()> {
        let mut x = self.recent();
        let (axis, dim) = (self.dice.below(x.shape.len() + 1), self.dim(self.room_beside(&x.shape)));
        x.shape.insert(axis, dim);
        self.bind(format!("broadcast(unsqueeze({x}, {axis}), [{}])", list(&x.shape)), x.dtype, x.shape)
    }

    fn squeeze(&mut self) -> Option<()> {
        let mut x = self.recent();
        let axis = x.shape.iter().position(|dim| dim.size == 1)?;
        x.shape.remove(axis);
        self.bind(format!("squeeze({x}, [{axis}])"), x.dtype, x.shape)
    }

    fn concat(&mut self) -> Option<()> {
        let x = Some(self.recent()).filter(|x| !x.shape.is_empty())?;
        let axis = self.dice.below(x.shape.len());
        let (mut parts, mut shape) = (vec![x.clone()], x.shape.clone());
        for _ in 0..self.dice.pick(&[1, 1, 2]) {
            shape[axis] = self.dim(x.shape[axis].size + 3);
            self.fits(&shape)?;
            let part = self.operand(x.dtype, &shape);
            parts.insert(self.dice.below(parts.len() + 1), part);
        }
        let extents: Vec<_> = parts.iter().map(|part| part.shape[axis].clone()).collect();
        shape[axis] = Dim::derived(extents.iter().map(|dim| dim.size).sum(), &extents);
        self.bind(format!("concat([{}], axis={axis})", list(&parts)), x.dtype, shape)
    }

    fn index(&mut self) -> Option<()> {
        let x = self.recent();
        let (subscripts, shape) = self.subscripts(&x)?;
        self.bind(format!("{x}[{subscripts}]"), x.dtype, shape)
    }

    /// Changes a copy in part, sometimes with a part of itself.
    fn update(&mut self) -> Option<()> {
        let x = self.recent();
        let (subscripts, shape) = self.subscripts(&x)?;
        let name = self.name("m");
        let new = match self.dice.below(4) {
            _ if shape.iter().any(|dim| dim.text.is_empty()) => {
                format!("maximum({name}[{subscripts}], {})", self.operand(x.dtype, &[]))
            }
            0 if shape.len() > 1 && shape.iter().eq(shape.iter().rev()) => format!("{name}[{subscripts}].T"),
            0 => format!("maximum({}, min({name}))", self.operand(x.dtype, &shape)),
            _ => self.operand(x.dtype, &shape).text,
        };
        let assign = if x.dtype == "bool" { "=" } else { self.dice.pick(&["=", "=", "+=", "*="]) };
        self.line(&format!("let mut {name} = {x};"));
        self.line(&format!("{name}[{subscripts}] {assign} {new};"));
        self.scope.push((Var { text: name, ..x }, false));
        Some(())
    }

    /// Subscripts for some leading axes of `x`, and the shape that they pick.
    fn subscripts(&mut self, x: &Var) -> Option<(String, Vec<Dim>)> {
        let (indexed, rest) = x.shape.split_at(self.axis(x)? + 1);
        let (texts, dims): (Vec<_>, Vec<_>) = indexed.iter().map(|dim| self.subscript(dim)).unzip();
        Some((list(&texts), dims.into_iter().flatten().chain(rest.iter().cloned()).collect()))
    }

    fn subscript(&mut self, dim: &Dim) -> (String, Option<Dim>) {
        let (start, step) = (self.dice.below(dim.size), self.dice.pick(&[1, 1, 2, 3]));
        let length = 1 + self.dice.below(dim.size - start);
        let size = |length: usize| length.div_ceil(step);
        let unnamed = |size| Some(Dim { text: String::new(), size });
        match self.dice.below(8) {
            0 | 1 => (":".into(), Some(dim.clone())),
            2 => (format!("{start}:{}:{step}", start + length), Some(Dim::fixed(size(length)))),
            3 => (format!("{start}::{step}"), Some(Dim::derived(size(dim.size - start), std::slice::from_ref(dim)))),
            4 => {
                let start = self.integer(start + 1);
                (format!("{start}:{start} + {length}"), unnamed(length))
            }
            5 if dim.size > K => (format!("k:{dim}:{step}"), unnamed(size(dim.size - K))),
            _ => (self.integer(dim.size), None),
        }
    }

    /// Integers from 0 up to `limit`, with repeats.
    fn indices(&mut self, shape: &[Dim], limit: &Dim) -> Option<String> {
        self.fits(shape)?;
        let indices = format!("((({} * 37) & 65535) % {limit})", self.operand("i64", shape));
        Some(if self.dice.one_in(3) { format!("({indices} as i32)") } else { indices })
    }

    fn gather(&mut self) -> Option<()> {
        let mut x = self.recent();
        let axis = self.axis(&x)?;
        let shape: Vec<_> = (0..self.dice.below(3)).map(|_| self.dim(x.shape[axis].size + 4)).collect();
        let indices = self.indices(&shape, &x.shape[axis])?;
        x.shape.splice(axis..=axis, shape);
        self.bind(format!("gather({x}, {indices}, axis={axis})"), x.dtype, x.shape)
    }

    fn take_along_axis(&mut self) -> Option<()> {
        let x = self.recent();
        let (axis, mut shape) = (self.axis(&x)?, x.shape.clone());
        shape[axis] = self.dim(x.shape[axis].size + 4);
        let indices = self.indices(&shape, &x.shape[axis])?;
        self.bind(format!("take_along_axis({x}, {indices}, axis={axis})"), x.dtype, shape)
    }

    fn create(&mut self) -> Option<()> {
        let (dtype, n) = (self.float(), self.dim(self.elements.isqrt()));
        match self.dice.below(5) {
            0 => self.bind(format!("arange({n})"), "i64", vec![n]),
            1 => self.bind(format!("eye({n}, dtype={dtype})"), dtype, vec![n.clone(), n]),
            2 => {
                let value = self.operand(dtype, &[]);
                self.bind(format!("full([{n}, 3], {value})"), dtype, vec![n, Dim::fixed(3)])
            }
            3 => {
                let indices = self.indices(std::slice::from_ref(&n), &Dim::fixed(5))?;
                self.bind(format!("one_hot({indices}, 5, dtype={dtype})"), dtype, vec![n, Dim::fixed(5)])
            }
            _ => {
                let elements = [0; 3].map(|_| self.operand(dtype, &[]));
                self.bind(format!("[{}]", list(&elements)), dtype, vec![Dim::fixed(3)])
            }
        }
    }
}
