//! Random `linalg.generic`s against the loops that they stand for. Small integers make every order of a sum exact.

use mindc::{Backend, Compiler, Tensor};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// `constant + factor * loop + ...`
#[derive(Clone, Debug)]
struct Index {
    terms: Vec<(usize, i64)>,
    constant: i64,
}

impl Index {
    fn plain(axis: usize) -> Index {
        Index { terms: vec![(axis, 1)], constant: 0 }
    }

    fn at(&self, point: &[i64]) -> i64 {
        self.constant + self.terms.iter().map(|&(axis, factor)| factor * point[axis]).sum::<i64>()
    }

    fn text(&self) -> String {
        let terms = self.terms.iter().map(|(axis, factor)| format!("d{axis} * {factor} + "));
        format!("{}{}", String::from_iter(terms), self.constant)
    }
}

/// The text of a body that makes `%r` of `%a`, `%b` and the accumulator `%c`, and what it computes.
type Body = (&'static str, fn(f32, f32, f32) -> f32);

const BODIES: [Body; 4] = [
    ("%t = arith.mulf %a, %b : f32\n%r = arith.addf %c, %t : f32", |a, b, c| c + a * b),
    ("%r = arith.maximumf %a, %c : f32", |a, _, c| c.max(a)),
    ("%t = arith.subf %a, %b : f32\n%r = arith.addf %t, %c : f32", |a, b, c| c + a - b),
    ("%t = arith.mulf %a, %b : f32\n%r = arith.subf %t, %c : f32", |a, b, c| a * b - c),
];

#[derive(Clone, Debug)]
struct Nest {
    extents: Vec<i64>,
    /// Of two inputs and the output.
    maps: [Vec<Index>; 3],
    body: usize,
    is_dynamic: bool,
}

fn any_nest() -> impl Strategy<Value = Nest> {
    prop::collection::vec(1..5i64, 1..5).prop_flat_map(|extents| {
        let (count, last) = (extents.len(), extents.clone());
        let index = prop_oneof![
            4 => (0..count).prop_map(Index::plain),
            1 => (0..count).prop_map(move |axis| Index { terms: vec![(axis, -1)], constant: last[axis] - 1 }),
            2 => (prop::collection::vec((0..count, 1..3i64), 0..3), 0..2i64)
                .prop_map(|(terms, constant)| Index { terms, constant }),
        ];
        let input = prop::collection::vec(index, 0..4);
        let kept = prop::sample::subsequence(Vec::from_iter((0..count).map(Index::plain)), 0..=count).prop_shuffle();
        (input.clone(), input, kept, 0..BODIES.len(), any::<bool>()).prop_map(move |(a, b, kept, body, is_dynamic)| {
            Nest { extents: extents.clone(), maps: [a, b, kept], body, is_dynamic }
        })
    })
}

/// Convolutions and pools in any layout. The loops are n, h, w, f, and then kh, kw, c.
fn windowed_nest() -> impl Strategy<Value = Nest> {
    let steps = prop::array::uniform4(prop_oneof![2 => Just(1), 1 => Just(2)]);
    (prop::collection::vec(1..4i64, 7), steps, 0..2usize, any::<bool>()).prop_flat_map(
        |(mut extents, steps, body, is_dynamic)| {
            let window = |at: usize| Index { terms: vec![(1 + at, steps[at]), (4 + at, steps[2 + at])], constant: 0 };
            let plain = |axes: &[usize]| Vec::from_iter(axes.iter().copied().map(Index::plain));
            let image = vec![Index::plain(0), window(0), window(1), Index::plain([6, 3][body])];
            extents.truncate(7 - body);
            let maps = [image, plain([&[4, 5, 6, 3][..], &[4, 5]][body]), plain(&[0, 1, 2, 3])];
            maps.map(|map| Just(map).prop_shuffle()).prop_map(move |maps| Nest {
                extents: extents.clone(),
                maps,
                body,
                is_dynamic,
            })
        },
    )
}

impl Nest {
    fn points(&self) -> Vec<Vec<i64>> {
        self.extents.iter().fold(vec![Vec::new()], |points, &extent| {
            points.iter().flat_map(|point| (0..extent).map(move |at| [&point[..], &[at]].concat())).collect()
        })
    }

    /// A third input spans every loop.
    fn text(&self, shapes: &[Vec<usize>]) -> String {
        let all = Vec::from_iter((0..self.extents.len()).map(Index::plain));
        let list = |items: &mut dyn Iterator<Item = String>| Vec::from_iter(items).join(", ");
        let loops = list(&mut (0..all.len()).map(|axis| format!("d{axis}")));
        let maps = [&self.maps[0], &self.maps[1], &all, &self.maps[2]]
            .map(|map| format!("affine_map<({loops}) -> ({})>", list(&mut map.iter().map(Index::text))));
        let is_kept = |axis| self.maps[2].iter().any(|index| index.terms[0].0 == axis);
        let kinds =
            list(&mut (0..all.len()).map(|axis| ["\"reduction\"", "\"parallel\""][usize::from(is_kept(axis))].into()));
        let extent = |extent: &usize| if self.is_dynamic { "?x".into() } else { format!("{extent}x") };
        let [a, b, c, d] =
            [0, 1, 2, 3].map(|nth| format!("tensor<{}f32>", String::from_iter(shapes[nth].iter().map(extent))));
        format!(
            "func.func @f(%x: {a}, %y: {b}, %z: {c}, %all: {d}) -> {c} {{
              %0 = linalg.generic {{indexing_maps = [{}], iterator_types = [{kinds}]}}
                  ins(%x, %y, %all : {a}, {b}, {d}) outs(%z : {c}) {{
              ^bb0(%a: f32, %b: f32, %unused: f32, %c: f32):
                {}
                linalg.yield %r : f32
              }} -> {c}
              return %0 : {c}
            }}",
            maps.join(", "),
            BODIES[self.body].0
        )
    }

    fn check(&self, backend: Backend) -> Result<(), TestCaseError> {
        let points = self.points();
        let extent = |index: &Index| points.iter().map(|point| index.at(point) as usize + 1).max().unwrap();
        let mut shapes = Vec::from_iter(self.maps.iter().map(|map| Vec::from_iter(map.iter().map(extent))));
        shapes.push(self.extents.iter().map(|&extent| extent as usize).collect());
        let fill = |(nth, shape): (usize, &Vec<usize>)| {
            Vec::from_iter((0..shape.iter().product()).map(|at: usize| ((at * at + 3 * at + nth) % 11) as f32 - 5.0))
        };
        let mut data = Vec::from_iter(shapes.iter().enumerate().map(fill));
        let inputs = Vec::from_iter(shapes.iter().zip(&data).map(|(shape, data)| Tensor::new(shape, data).unwrap()));
        for point in &points {
            let [a, b, c] = [0, 1, 2].map(|nth| {
                self.maps[nth]
                    .iter()
                    .zip(&shapes[nth])
                    .fold(0, |at, (index, extent)| at * extent + index.at(point) as usize)
            });
            data[2][c] = BODIES[self.body].1(data[0][a], data[1][b], data[2][c]);
        }
        let text = self.text(&shapes);
        let results = Compiler::new().backend(backend).compile(&text).and_then(|program| program.run("f", &inputs));
        let results = results.map_err(|error| TestCaseError::fail(format!("{error}\n{text}")))?;
        prop_assert_eq!(&results[0].to_vec::<f32>().unwrap(), &data[2], "{}", text);
        Ok(())
    }
}

fn check_all(cases: u32, nests: impl Strategy<Value = Nest>) {
    let config = Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    TestRunner::new(config).run(&nests, |nest| nest.check(Backend::Interp)).unwrap_or_else(|error| panic!("{error}"));
}

#[test]
fn any_indexing_maps_read_what_the_loops_would() {
    check_all(300, any_nest());
}

#[test]
fn windows_in_any_layout_read_what_the_loops_would() {
    check_all(150, windowed_nest());
}
