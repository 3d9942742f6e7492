//! Turns blocks into nested branches and loops.
//!
//! A jump is kept pending, as the number of its target and the target's arguments, until the target's turn comes. Where
//! only one target is possible, nothing is tested, which leaves plain `if`s and `while`s. Any other control flow,
//! irreducible too, becomes a loop that tests the number.

use super::Body;
use super::flow::{Exit, Flow, RETURN, Target};
use crate::front::mim::graph::Built;
use crate::ir::{Binary, Compare, DType, Op, Region, Symbolic, Type, Value};
use std::collections::BTreeMap;

/// A block that only one branch leads to is emitted inside that branch, up to this deep.
const MAX_INLINE_NESTING: usize = 32;

#[derive(Clone, Default)]
struct Pending {
    /// The arguments of each target that is possible.
    arguments: BTreeMap<Target, Vec<Value>>,
    /// Which of them it is. Needed only when there are several.
    target: Option<Value>,
}

impl Pending {
    fn only(target: Target, arguments: Vec<Value>) -> Pending {
        Pending { arguments: BTreeMap::from([(target, arguments)]), target: None }
    }
}

impl Body<'_, '_> {
    pub(super) fn structure(&mut self, flow: &Flow) -> Built<Vec<Value>> {
        let mut pending = self.block(flow, 0, None)?;
        // A function that never returns still needs results.
        pending.arguments.remove(&RETURN).map_or_else(|| self.placeholders(flow, RETURN), Ok)
    }

    fn parameter_type(&mut self, flow: &Flow, target: Target) -> Built {
        match flow.blocks.get(target) {
            Some(block) => Ok(self.world().ty(self.world().var(block.lambda))),
            None => self.extractor.result_type(flow.blocks[0].lambda),
        }
    }

    fn parameter_types(&mut self, flow: &Flow, target: Target) -> Built<Vec<Type>> {
        self.parameter_type(flow, target).and_then(|ty| self.types(ty))
    }

    fn placeholders(&mut self, flow: &Flow, target: Target) -> Built<Vec<Value>> {
        self.parameter_types(flow, target)?.into_iter().map(|ty| self.placeholder(ty)).collect()
    }

    /// Gives a block's variable its values.
    fn enter(&mut self, flow: &Flow, block: Target, arguments: Vec<Value>) {
        let (var, span) =
            (self.world().var(flow.blocks[block].lambda), self.world().label(flow.blocks[block].lambda).span);
        (self.builder.span, self.world_mut().span) = (span, span);
        self.remember(var, arguments);
    }

    /// A block and all its descendants.
    fn block(&mut self, flow: &Flow, block: Target, arguments: Option<Vec<Value>>) -> Built<Pending> {
        self.forgetting(|this| {
            arguments.into_iter().for_each(|arguments| this.enter(flow, block, arguments));
            let pending = this.exit(flow, &flow.blocks[block].exit, false)?;
            this.children(flow, block, pending)
        })
    }

    fn children(&mut self, flow: &Flow, parent: Target, mut pending: Pending) -> Built<Pending> {
        loop {
            let waiting = pending
                .arguments
                .keys()
                .filter_map(|&target| flow.blocks.get(target))
                .filter(|block| block.parent == parent);
            let Some(group) = waiting.map(|block| block.group).min().map(|group| &flow.groups[group]) else {
                return Ok(pending);
            };
            let first = group.members[0];
            // The test of a `while` and its body would each run what the header does to memory.
            let entering = (group.members.len() == 1).then(|| flow.while_loop(first)).flatten();
            let entering = entering.filter(|_| !self.test_changes_memory(flow, &flow.blocks[first].exit));
            pending = match (group.is_loop, entering) {
                (false, _) => {
                    self.if_target(flow, first, pending, |this, arguments| this.block(flow, first, Some(arguments)))?
                }
                (true, Some(arm)) => self
                    .if_target(flow, first, pending, |this, arguments| this.while_loop(flow, first, arm, arguments))?,
                (true, None) => self.any_loop(flow, &group.members, pending)?,
            };
        }
    }

    fn exit(&mut self, flow: &Flow, exit: &Exit, is_in_branch: bool) -> Built<Pending> {
        match exit {
            &Exit::Jump(target, argument) => {
                let ty = self.parameter_type(flow, target)?;
                let arguments = self.value_as(argument, ty)?;
                let is_own = flow
                    .blocks
                    .get(target)
                    .is_some_and(|block| block.predecessors.len() == 1 && !flow.groups[block.group].is_loop);
                if is_own && is_in_branch && self.nesting < MAX_INLINE_NESTING {
                    self.block(flow, target, Some(arguments))
                } else {
                    Ok(Pending::only(target, arguments))
                }
            }
            Exit::Switch(index, arms) => {
                self.run_common_effects(flow, exit).and_then(|()| self.arms(flow, *index, arms))
            }
            Exit::Call { function, argument, result, then } if self.world().axiom_of(*function).is_some() => {
                let results = self.call_c(*function, *argument, self.world().ty(*result))?;
                self.remember(*result, results);
                self.exit(flow, then, is_in_branch)
            }
            Exit::Call { function, argument, result, then } => {
                let wanted = self
                    .world()
                    .as_fun(self.world().ty(*function))
                    .map_or(self.world().ty(*argument), |[wanted, _]| wanted);
                let results = self.value_as(*argument, wanted).and_then(|argument| self.call(*function, argument))?;
                self.remember(*result, results);
                self.exit(flow, then, is_in_branch)
            }
        }
    }

    fn arms(&mut self, flow: &Flow, index: crate::front::mim::graph::Def, arms: &[Exit]) -> Built<Pending> {
        let [others @ .., last] = arms else {
            self.unreachable();
            return Ok(Pending::default());
        };
        if others.is_empty() {
            return self.exit(flow, last, true);
        }
        let is_last = self.is_position(index, others.len())?;
        let branches =
            [self.region(|this| this.exit(flow, last, true))?, self.region(|this| this.arms(flow, index, others))?];
        self.merge(flow, is_last, branches)
    }

    pub(super) fn unreachable(&mut self) {
        let no = self.builder.scalar(false);
        self.builder.assert_in_bounds(no, &["the program has reached `⊥`"], &[]);
    }

    /// Runs `run` if `target` is the pending one.
    fn if_target(
        &mut self,
        flow: &Flow,
        target: Target,
        mut pending: Pending,
        run: impl FnOnce(&mut Self, Vec<Value>) -> Built<Pending>,
    ) -> Built<Pending> {
        let is_target = (pending.arguments.len() > 1).then(|| self.is_among(&pending, &[target])).transpose()?;
        let Some(arguments) = pending.arguments.remove(&target) else { return Ok(pending) };
        let Some(is_target) = is_target else { return run(self, arguments) };
        let branches = [self.region(|this| run(this, arguments))?, (Region::default(), pending)];
        self.merge(flow, is_target, branches)
    }

    fn target_number(&mut self, pending: &Pending) -> Value {
        match (pending.target, pending.arguments.keys().next()) {
            (Some(target), _) if pending.arguments.len() > 1 => target,
            (_, only) => self.builder.scalar(only.map_or(-1, |&only| only as i64)),
        }
    }

    fn is_among(&mut self, pending: &Pending, targets: &[Target]) -> Built<Value> {
        let number = self.target_number(pending);
        let tests = targets.iter().map(|&target| {
            let target = self.builder.scalar(target as i64);
            self.builder.op(Op::Compare(Compare::Eq), &[number, target])
        });
        let tests = tests.collect::<Built<Vec<_>>>()?;
        tests[1..].iter().try_fold(tests[0], |any, &test| self.builder.op(Op::Binary(Binary::Or), &[any, test]))
    }

    /// The target's number, then arguments for each of `targets`. Those that are not pending get placeholders.
    fn flatten(&mut self, flow: &Flow, pending: &Pending, targets: &[Target]) -> Built<Vec<Value>> {
        let mut values = vec![self.target_number(pending)];
        for target in targets {
            values.extend(pending.arguments.get(target).cloned().map_or_else(|| self.placeholders(flow, *target), Ok)?);
        }
        Ok(values)
    }

    fn flat_types(&mut self, flow: &Flow, targets: &[Target]) -> Built<Vec<Type>> {
        let types = targets.iter().map(|&target| self.parameter_types(flow, target)).collect::<Built<Vec<_>>>()?;
        Ok([Type::scalar(DType::I64)].into_iter().chain(types.concat()).collect())
    }

    fn unflatten(&mut self, flow: &Flow, values: &[Value], targets: &[Target]) -> Built<Pending> {
        let mut rest = values[1..].iter().copied();
        let take =
            |&target: &Target| Ok((target, rest.by_ref().take(self.parameter_types(flow, target)?.len()).collect()));
        Ok(Pending { arguments: targets.iter().map(take).collect::<Built<_>>()?, target: Some(values[0]) })
    }

    /// Makes a region yield what is pending in it.
    fn finish(&mut self, flow: &Flow, mut region: Region, pending: &Pending, targets: &[Target]) -> Built<Region> {
        let (end, results) = self.region(|this| this.flatten(flow, pending, targets))?;
        region.insts.extend(end.insts);
        Ok(Region { results, ..region })
    }

    fn merge(&mut self, flow: &Flow, condition: Value, branches: [(Region, Pending); 2]) -> Built<Pending> {
        let mut targets: Vec<_> = branches.iter().flat_map(|(_, pending)| pending.arguments.keys().copied()).collect();
        targets.sort_unstable();
        targets.dedup();
        let regions = branches
            .into_iter()
            .map(|(region, pending)| self.finish(flow, region, &pending, &targets))
            .collect::<Built<_>>()?;
        let types = self.flat_types(flow, &targets)?;
        let results = self.builder.push(Op::If, vec![condition], regions, types);
        self.unflatten(flow, &results, &targets)
    }

    fn while_loop(&mut self, flow: &Flow, header: Target, entering: usize, initial: Vec<Value>) -> Built<Pending> {
        let Exit::Switch(index, arms) = &flow.blocks[header].exit else { unreachable!("a loop's header branches") };
        let types = self.parameter_types(flow, header)?;
        let enter = |this: &mut Self| {
            let params = types.iter().map(|ty| this.builder.param(ty.clone())).collect();
            this.enter(flow, header, params);
        };
        let (test, goes_on) = self.region(|this| {
            enter(this);
            this.is_position(*index, entering)
        })?;
        let (body, next) = self.region(|this| {
            enter(this);
            let pending = this.exit(flow, &arms[entering], false)?;
            this.children(flow, header, pending)?
                .arguments
                .remove(&header)
                .map_or_else(|| this.placeholders(flow, header), Ok)
        })?;
        let regions = vec![Region { results: vec![goes_on], ..test }, Region { results: next, ..body }];
        let results = self.builder.push(Op::While, initial, regions, types.clone());
        self.forgetting(|this| {
            this.enter(flow, header, results);
            let pending = this.exit(flow, &arms[1 - entering], false)?;
            this.children(flow, header, pending)
        })
    }

    /// Goes round for as long as one of `members` is pending.
    fn any_loop(&mut self, flow: &Flow, members: &[Target], before: Pending) -> Built<Pending> {
        let member_types = self.flat_types(flow, members)?;
        let (mut body, after) = self.region(|this| {
            let params: Vec<_> = member_types.iter().map(|ty| this.builder.param(ty.clone())).collect();
            let pending = this.unflatten(flow, &params, members)?;
            members.iter().try_fold(pending, |pending, &member| {
                this.if_target(flow, member, pending, |this, arguments| this.block(flow, member, Some(arguments)))
            })
        })?;
        let exits: Vec<_> = after.arguments.keys().copied().filter(|target| !members.contains(target)).collect();
        let targets = [members, &exits].concat();
        let types = self.flat_types(flow, &targets)?;
        body.params.extend(types[member_types.len()..].iter().map(|ty| self.builder.fresh(ty.clone())));
        let (test, goes_on) = self.region(|this| {
            let params: Vec<_> = types.iter().map(|ty| this.builder.param(ty.clone())).collect();
            let arguments = [RETURN, members[0]].into_iter().map(|target| (target, Vec::new())).collect();
            this.is_among(&Pending { arguments, target: Some(params[0]) }, members)
        })?;
        let regions = vec![Region { results: vec![goes_on], ..test }, self.finish(flow, body, &after, &targets)?];
        let initial = self.flatten(flow, &before, &targets)?;
        let results = self.builder.push(Op::While, initial, regions, types);
        let Pending { arguments, target } = self.unflatten(flow, &results, &targets)?;
        let all = before.arguments.into_iter().chain(arguments);
        Ok(Pending { arguments: all.filter(|(target, _)| !members.contains(target)).collect(), target })
    }
}
