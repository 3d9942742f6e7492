//! Random modules for property tests: arithmetic, updates, prints, branches, loops and calls.

use super::{
    Binary, Builder, Compare, DType, FuncId, Function, IRModule, Op, Port, Region, Signature, Tensor, Type, Value,
};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const LENGTH: i64 = 3;

pub fn config() -> ProptestConfig {
    ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// The entry `main` takes two `i64`s and a vector of three.
pub fn modules() -> impl Strategy<Value = IRModule> {
    prop::collection::vec(any::<u8>(), 50..600).prop_map(|choices| {
        let mut choices = choices.into_iter();
        let mut module = IRModule::default();
        module.add(Generator::function("helper", None, &mut choices));
        let mut main = Generator::function("main", Some(FuncId(0)), &mut choices);
        let ports = |prefix: &str, types: &[Type]| {
            let port = |(position, ty)| Port {
                path: format!("{prefix}{position}"),
                dtype: DType::I64,
                shape: Port::shape_of(ty),
            };
            types.iter().enumerate().map(port).collect()
        };
        let (params, results) = (ports("x", &main.param_types()), ports("out", &main.result_types));
        main.signature = Some(Signature { dims: Vec::new(), params, results });
        module.add(main);
        module
    })
}

pub fn arguments(a: i64, b: i64) -> [Tensor; 3] {
    let vector = Tensor::from_elements(DType::I64, vec![LENGTH], [4i64, -5, 6].map(Into::into));
    [super::Scalar::from(a).into(), super::Scalar::from(b).into(), vector]
}

/// Two scalars and a vector: what each function takes and returns, and what each branch and loop carries.
fn state() -> Vec<Type> {
    vec![Type::scalar(DType::I64), Type::scalar(DType::I64), Type::fixed(DType::I64, &[LENGTH])]
}

struct Generator<'a> {
    builder: Builder,
    choices: &'a mut dyn Iterator<Item = u8>,
    helper: Option<FuncId>,
    visible: Vec<Value>,
}

impl Generator<'_> {
    fn function(name: &str, helper: Option<FuncId>, choices: &mut dyn Iterator<Item = u8>) -> Function {
        let mut generator = Generator { builder: Builder::new(name), choices, helper, visible: Vec::new() };
        let results = generator.block(state(), if helper.is_some() { 0 } else { 2 });
        generator.builder.finish(results)
    }

    fn below(&mut self, limit: usize) -> usize {
        usize::from(self.choices.next().unwrap_or(0)) % limit
    }

    fn pick(&mut self, rank: usize) -> Value {
        let fitting: Vec<_> =
            self.visible.iter().rev().filter(|&&x| self.builder.ty(x).rank() == rank).take(5).copied().collect();
        fitting[self.below(fitting.len())]
    }

    fn state(&mut self) -> Vec<Value> {
        vec![self.pick(0), self.pick(0), self.pick(1)]
    }

    fn block(&mut self, params: Vec<Type>, depth: usize) -> Vec<Value> {
        let outer = self.visible.len();
        self.visible.extend(params.into_iter().map(|ty| self.builder.param(ty)));
        for _ in 0..self.below(if depth == 0 { 30 } else { 8 }) {
            let results = self.statement(depth);
            self.visible.extend(results);
        }
        let results = self.state();
        self.visible.truncate(outer);
        results
    }

    fn region(&mut self, params: Vec<Type>, depth: usize) -> Region {
        self.builder.open_region();
        let results = self.block(params, depth + 1);
        self.builder.close_region(results)
    }

    fn statement(&mut self, depth: usize) -> Vec<Value> {
        let (op, args) = match (self.below(14), self.helper) {
            (0 | 1, _) => {
                let value = [0, 1, 2, -1, i64::MAX][self.below(5)];
                return vec![self.builder.scalar(value)];
            }
            (2, _) => (Op::Print { text: vec![String::new(); 2] }, vec![self.pick(0)]),
            (3, _) => (Op::Gather { axis: 0 }, vec![self.pick(1), self.pick(0)]),
            (4, _) => {
                let element = self.pick(0);
                let new = self.builder.op(Op::Unsqueeze { axes: vec![0] }, &[element]).unwrap();
                let one = self.builder.scalar(1i64);
                (Op::UpdateSlice { axes: vec![0] }, vec![self.pick(1), new, one, one])
            }
            (5, _) if depth < 3 => {
                let compared = [self.pick(0), self.pick(0)];
                let condition = self.builder.op(Op::Compare(Compare::Le), &compared).unwrap();
                let regions = vec![self.region(Vec::new(), depth), self.region(Vec::new(), depth)];
                return self.builder.push(Op::If, vec![condition], regions, state());
            }
            (6, _) if depth < 3 => {
                let trips = self.below(3) as i64;
                let args = [vec![self.builder.scalar(0i64), self.builder.scalar(trips)], self.state()].concat();
                let body = self.region([vec![Type::scalar(DType::I64)], state()].concat(), depth);
                return self.builder.push(Op::For, args, vec![body], state());
            }
            (7, Some(helper)) => {
                let args = self.state();
                return self.builder.call(helper, args, state());
            }
            _ => {
                let kind =
                    [Binary::Add, Binary::Mul, Binary::Sub, Binary::Div, Binary::Xor, Binary::And][self.below(6)];
                let rank = self.below(4) / 3;
                (Op::Binary(kind), vec![self.pick(rank), self.pick(0)])
            }
        };
        self.builder.inst(op, &args).unwrap()
    }
}
