//! Types, inputs and chance.

use std::fmt;

/// SplitMix64.
pub struct Dice(pub u64);

impl Dice {
    pub fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.next() % limit as u64) as usize
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}

/// An extent: how the program spells it, and what it is on these inputs.
#[derive(Clone, PartialEq)]
pub struct Dim {
    pub text: String,
    pub size: usize,
}

impl Dim {
    pub fn fixed(size: usize) -> Dim {
        Dim { text: size.to_string(), size }
    }

    /// An extent that an op works out from others. It has no spelling yet, unless they are all static.
    pub fn derived(size: usize, from: &[Dim]) -> Dim {
        if from.iter().all(Dim::is_fixed) { Dim::fixed(size) } else { Dim { text: String::new(), size } }
    }

    pub fn is_fixed(&self) -> bool {
        self.text == self.size.to_string()
    }
}

impl fmt::Display for Dim {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub fn sizes(shape: &[Dim]) -> impl Iterator<Item = usize> {
    shape.iter().map(|dim| dim.size)
}

pub fn count(shape: &[Dim]) -> usize {
    sizes(shape).product()
}

pub fn list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// A variable, or an expression that needs no parentheses.
#[derive(Clone)]
pub struct Var {
    pub text: String,
    pub dtype: &'static str,
    pub shape: Vec<Dim>,
}

impl Var {
    pub fn is_float(&self) -> bool {
        self.dtype.contains('f')
    }

    /// Whether its sums and products are taken in a wider integer.
    pub fn is_narrow_integer(&self) -> bool {
        ["i8", "u8", "i16", "u16"].contains(&self.dtype)
    }

    pub fn cast(&self, dtype: &'static str) -> Var {
        let text = if dtype == self.dtype { self.text.clone() } else { format!("({self} as {dtype})") };
        Var { text, dtype, shape: self.shape.clone() }
    }

    pub fn ty(&self) -> String {
        format!("Tensor<{}, [{}]>", self.dtype, list(&self.shape))
    }
}

impl fmt::Display for Var {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.text)
    }
}

pub struct Input {
    pub var: Var,
    data: Vec<u8>,
}

impl Input {
    pub fn integer(name: &str, value: i64) -> Input {
        Input { var: Var { text: name.into(), dtype: "i64", shape: Vec::new() }, data: value.to_le_bytes().into() }
    }

    pub fn random(var: Var, wild: bool, dice: &mut Dice) -> Input {
        const FLOATS: [f64; 14] = [
            0.0,
            -0.0,
            1.0,
            1.0,
            -3.0,
            3e-7,
            65504.0,
            1e-40,
            1e-310,
            3e9,
            -1e30,
            f64::INFINITY,
            f64::NEG_INFINITY,
            -f64::NAN,
        ];
        const INTEGERS: [i64; 8] =
            [-128, -32768, i64::MIN, i64::MAX, i32::MIN as i64, i32::MAX as i64, -1, 1 << 53 | 1];
        let odds = dice.pick(&[2, 20, 500]);
        let mut data = Vec::new();
        for _ in 0..count(&var.shape) {
            let (float, integer) = match wild && dice.one_in(odds) {
                true => (dice.pick(&FLOATS), dice.pick(&INTEGERS)),
                false => (dice.next() as i64 as f64 / 2f64.powi(62), dice.below(19) as i64 - 9),
            };
            match var.dtype {
                "f32" => data.extend((float as f32).to_le_bytes()),
                "f64" => data.extend(float.to_le_bytes()),
                "f16" => data.extend(half::f16::from_f64(float).to_le_bytes()),
                "bf16" => data.extend(half::bf16::from_f64(float).to_f32().to_le_bytes()),
                "i16" | "u16" => data.extend((integer as i16).to_le_bytes()),
                "i32" | "u32" => data.extend((integer as i32).to_le_bytes()),
                "i64" | "u64" => data.extend(integer.to_le_bytes()),
                "i8" | "u8" => data.push(integer as u8),
                _ => data.push(integer as u8 & 1),
            }
        }
        Input { var, data }
    }

    pub fn npy(&self) -> Vec<u8> {
        let descr = match self.var.dtype {
            "f16" => "<f2",
            "f32" | "bf16" => "<f4",
            "f64" => "<f8",
            "i8" => "|i1",
            "i16" => "<i2",
            "i32" => "<i4",
            "i64" => "<i8",
            "u8" => "|u1",
            "u16" => "<u2",
            "u32" => "<u4",
            "u64" => "<u8",
            _ => "|b1",
        };
        let shape: String = sizes(&self.var.shape).map(|size| format!("{size},")).collect();
        let header =
            format!("{:117}\n", format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': ({shape}), }}"));
        [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), &self.data].concat()
    }
}
