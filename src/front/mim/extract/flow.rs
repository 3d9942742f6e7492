//! The continuations of a `fun` as blocks, with the order and the loops that their nesting tree gives.

use super::Extractor;
use super::dominators::immediate_dominators;
use super::layout::is_static;
use crate::diagnostics::Code;
use crate::front::mim::graph::{Built, Def, Kind, NestTree};
use crate::front::mim::plugins::C_FUNCTION;
use crate::ir::{FuncId, strongly_connected};
use indexmap::IndexSet;
use std::rc::Rc;

/// A block by its position. [`RETURN`] leaves the function.
pub type Target = usize;
pub const RETURN: Target = usize::MAX;

/// The most callees that an index may pick from.
const MAX_CHOICES: u64 = 1024;

/// How a block ends.
pub enum Exit {
    Jump(Target, Def),
    /// Without arms it is `⊥`, which must not be reached.
    Switch(Def, Vec<Exit>),
    /// Calls a `fun` or a function of C with an argument. Its result is the value of the variable, for the exit that follows.
    Call {
        function: Def,
        argument: Def,
        result: Def,
        then: Box<Exit>,
    },
}

pub struct Block {
    pub lambda: Def,
    pub exit: Exit,
    pub successors: Vec<Target>,
    pub predecessors: Vec<Target>,
    /// One that dominates it, and is at least as deep as all whose variables it needs. Block 0 is the `fun` itself.
    pub parent: Target,
    /// Its position in [`Flow::groups`].
    pub group: usize,
    /// Its descendants are the blocks whose `order` starts in this range.
    pub order: std::ops::Range<usize>,
}

/// Siblings that reach each other, directly or through their descendants.
pub struct Group {
    pub members: Vec<Target>,
    pub is_loop: bool,
}

pub struct Flow {
    pub blocks: Vec<Block>,
    /// Among siblings, each comes before those that it jumps to.
    pub groups: Vec<Group>,
}

struct Discovery {
    own_return: Def,
    lambdas: IndexSet<Def>,
    escapes: bool,
}

impl Extractor<'_> {
    /// The callees that a run-time index picks from, and that index.
    pub(super) fn choice(&mut self, callee: Def) -> Built<Option<(Vec<Def>, Def)>> {
        let Some([tuple, index]) = self.world.pair(callee, Kind::Extract) else { return Ok(None) };
        if self.world.literal_value(index).is_none()
            && let Some(arity @ ..=MAX_CHOICES) = self.world.literal_arity(self.world.ty(tuple))
        {
            return Ok(Some((self.world.projections(tuple, arity)?, index)));
        }
        let Some((tuples, outer)) = self.choice(tuple)? else { return Ok(None) };
        Ok(Some((tuples.into_iter().map(|tuple| self.world.extract(tuple, index)).collect::<Built<_>>()?, outer)))
    }

    pub(super) fn flow(&mut self, function: Def) -> Built<Option<Rc<Flow>>> {
        if let Some(flow) = self.flows.get(&function) {
            return Ok(flow.clone());
        }
        // A recursive call finds this, and takes it to mean that the function returns.
        self.flows.insert(function, Some(Rc::new(Flow { blocks: Vec::new(), groups: Vec::new() })));
        let own_return = self.world.project(self.world.var(function), 2, 1)?;
        let (mut discovery, mut exits) =
            (Discovery { own_return, lambdas: IndexSet::from([function]), escapes: false }, Vec::new());
        while let Some(&lambda) = discovery.lambdas.get_index(exits.len()) {
            self.world.span = self.world.label(lambda).span;
            exits.push(self.exit(self.world.operands(lambda)[1], &mut discovery)?);
        }
        let lambdas: Vec<_> = discovery.lambdas.into_iter().collect();
        let flow = (!discovery.escapes).then(|| Rc::new(Flow::new(&self.parents(&lambdas, &exits), lambdas, exits)));
        self.flows.insert(function, flow.clone());
        Ok(flow)
    }

    /// A block sees what its ancestors have computed. With memory it goes as deep as it can, so that it need not
    /// repeat an operation on a state that has been updated since.
    fn parents(&self, lambdas: &[Def], exits: &[Exit]) -> Vec<Option<Target>> {
        if !self.world.has_heap {
            return NestTree::new(self.world, lambdas).parents;
        }
        let successors = |exit: &Exit| {
            let mut targets = Vec::new();
            exit.targets(&mut targets);
            targets.retain(|&target| target != RETURN);
            targets
        };
        immediate_dominators(&Vec::from_iter(exits.iter().map(successors)))
    }

    fn exit(&mut self, body: Def, discovery: &mut Discovery) -> Built<Exit> {
        if let Some([callee, argument]) = self.world.pair(body, Kind::App) {
            return self.jump(callee, argument, discovery);
        }
        if self.world.kind(body) == Kind::Bottom {
            return Ok(Exit::Switch(body, Vec::new()));
        }
        let body = if self.world.kind(body) == Kind::Match { self.world.as_choice(body)? } else { body };
        let Some((bodies, index)) = self.choice(body)? else { return Err(self.no_target(body)) };
        Ok(Exit::Switch(index, bodies.into_iter().map(|body| self.exit(body, discovery)).collect::<Built<_>>()?))
    }

    fn jump(&mut self, callee: Def, mut argument: Def, discovery: &mut Discovery) -> Built<Exit> {
        let mut callee = self.resolve(callee)?;
        if callee == discovery.own_return {
            return Ok(Exit::Jump(RETURN, argument));
        }
        if let Some((callees, index)) = self.choice(callee)? {
            return Ok(Exit::Switch(
                index,
                callees.into_iter().map(|callee| self.jump(callee, argument, discovery)).collect::<Built<_>>()?,
            ));
        }
        let returning = self.world.as_returning(self.world.ty(callee));
        if let Some((arity, result)) =
            returning.filter(|_| self.world.axiom_of(callee).is_some_and(|axiom| axiom.tag == C_FUNCTION))
        {
            let [value, continuation] = self.world.split_return(argument, arity)?;
            return self.call_then(callee, value, result, continuation, discovery);
        }
        if self.world.kind(callee) != Kind::Lambda {
            let is_another_return =
                self.world.pair(callee, Kind::Extract).is_some_and(|[var, _]| self.world.kind(var) == Kind::Var);
            discovery.escapes |= is_another_return;
            return if is_another_return { Ok(Exit::Jump(RETURN, argument)) } else { Err(self.no_target(callee)) };
        }
        if let Some((arity, _)) = returning.filter(|&(arity, result)| arity != 2 && !is_static(self.world, result))
            && self.is_called(callee)
        {
            argument = self.world.split_return(argument, arity).and_then(|pair| self.world.tuple(pair.to_vec()))?;
            callee = self.world.as_fun_lambda(callee)?;
        }
        if let Some([_, result]) =
            self.world.as_fun(self.world.ty(callee)).filter(|&[_, result]| !is_static(self.world, result))
        {
            let [value, continuation] = self.world.both(argument)?;
            let (function, value) = self.specialize(callee, value, true)?;
            // A closed `fun` can only return, so its blocks need not be found yet.
            if self.world.is_closed(function) || self.flow(function)?.is_some() {
                let ty = self.world.as_fun(self.world.ty(function)).map_or(result, |[_, result]| result);
                return self.call_then(function, value, ty, continuation, discovery);
            }
        }
        let (lambda, argument) = self.specialize(callee, argument, false)?;
        Ok(Exit::Jump(discovery.lambdas.insert_full(lambda).0, argument))
    }

    fn call_then(
        &mut self,
        function: Def,
        argument: Def,
        ty: Def,
        continuation: Def,
        discovery: &mut Discovery,
    ) -> Built<Exit> {
        let binder = match self.world.binder(function) {
            Some(_) => self.world.open(Kind::Lambda, Some(ty), 2, self.world.label(function)),
            None => self.world.open_lambda("result", ty),
        };
        let result = self.world.var(binder);
        Ok(Exit::Call { function, argument, result, then: Box::new(self.jump(continuation, result, discovery)?) })
    }

    /// Whether a `con` whose last parameter is its `return` is called, where it would else be copied for each `return`.
    /// One that is recursive must be, unless each call in its cycle passes a `return` on. Then it is a loop.
    fn is_called(&mut self, lambda: Def) -> bool {
        let world = &*self.world;
        *self.called.entry(lambda).or_insert_with(|| {
            let inside = world.reachable([world.operands(lambda)[1]], false);
            let callees = |def| world.operands(def).iter().copied().filter(move |_| world.kind(def) != Kind::Var);
            let leads_back = |from: Def| {
                let (mut seen, mut next) = (IndexSet::<Def>::from_iter(callees(from)), 0);
                while let Some(&def) = seen.get_index(next) {
                    seen.extend(callees(def));
                    next += 1;
                }
                seen.contains(&lambda)
            };
            if !leads_back(lambda) {
                return world.has_heap && world.is_closed(lambda);
            }
            inside.into_iter().filter_map(|def| world.pair(def, Kind::App)).any(|[callee, argument]| {
                let last = world
                    .operands(argument)
                    .last()
                    .filter(|_| world.kind(argument) == Kind::Tuple)
                    .unwrap_or(&argument);
                world.kind(*last) == Kind::Lambda
                    && world.as_returning(world.ty(callee)).is_some()
                    && leads_back(callee)
            })
        })
    }

    pub(super) fn no_target(&self, callee: Def) -> crate::diagnostics::Diagnostic {
        self.world.error(
            Code::UNSUPPORTED,
            format!("it is not known at compile time where `{}` goes", self.world.show(callee)),
        )
    }
}

impl Exit {
    fn targets(&self, targets: &mut Vec<Target>) {
        match self {
            Exit::Jump(target, _) => targets.push(*target),
            Exit::Switch(_, exits) => exits.iter().for_each(|exit| exit.targets(targets)),
            Exit::Call { then, .. } => then.targets(targets),
        }
    }
}

impl Flow {
    fn new(parents: &[Option<Target>], lambdas: Vec<Def>, exits: Vec<Exit>) -> Flow {
        let block = |((lambda, exit), parent): ((Def, Exit), &Option<usize>)| {
            let mut successors = Vec::new();
            exit.targets(&mut successors);
            Block {
                lambda,
                exit,
                successors,
                predecessors: Vec::new(),
                parent: parent.unwrap_or(0),
                group: 0,
                order: 0..0,
            }
        };
        let mut blocks: Vec<_> = lambdas.into_iter().zip(exits).zip(parents).map(block).collect();
        let mut children = vec![Vec::new(); blocks.len()];
        (1..blocks.len()).for_each(|child| children[blocks[child].parent].push(child));

        // A jump to a block that is no child counts as one from its sibling among the jumping block's ancestors.
        let (mut edges, mut depths) = (vec![Vec::new(); blocks.len()], vec![0; blocks.len()]);
        let (mut path, mut stack, mut count, mut jumps) = (Vec::new(), vec![(0, false)], 0, Vec::new());
        while let Some((current, is_done)) = stack.pop() {
            if is_done {
                blocks[current].order.end = count;
                path.pop();
                continue;
            }
            (depths[current], blocks[current].order.start, count) = (path.len(), count, count + 1);
            path.push(current);
            for &target in blocks[current].successors.iter().filter(|&&target| target != RETURN) {
                jumps.push((current, target));
                path.get(depths[blocks[target].parent] + 1)
                    .into_iter()
                    .for_each(|&sibling| edges[sibling].push(FuncId(target as u32)));
            }
            stack.push((current, true));
            stack.extend(children[current].iter().map(|&child| (child, false)));
        }
        jumps.into_iter().for_each(|(from, to)| blocks[to].predecessors.push(from));

        let group = |members: Vec<FuncId>| {
            let is_loop = members.len() > 1 || edges[members[0].index()].contains(&members[0]);
            Group { members: members.into_iter().map(FuncId::index).collect(), is_loop }
        };
        let groups: Vec<_> = strongly_connected(&edges).into_iter().rev().map(group).collect();
        for (position, group) in groups.iter().enumerate() {
            group.members.iter().for_each(|&member| blocks[member].group = position);
        }
        Flow { blocks, groups }
    }

    /// If `header` is the test of a plain `while` loop, the arm that enters its body.
    pub fn while_loop(&self, header: Target) -> Option<usize> {
        let Block { exit: Exit::Switch(_, arms), order, .. } = &self.blocks[header] else { return None };
        let [Exit::Jump(first, _), Exit::Jump(second, _)] = arms[..] else { return None };
        let (mut body, mut next) = (IndexSet::from([header]), 0);
        while let Some(&block) = body.get_index(next) {
            body.extend(
                self.blocks[block].predecessors.iter().filter(|&&from| order.contains(&self.blocks[from].order.start)),
            );
            next += 1;
        }
        let stays_inside =
            body.iter().skip(1).flat_map(|&block| &self.blocks[block].successors).all(|target| body.contains(target));
        (stays_inside && body.contains(&first) != body.contains(&second)).then_some(usize::from(body.contains(&second)))
    }
}
