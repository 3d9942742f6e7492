//! Calls from MIND into polymorphic and higher-order Mim.
//!
//! A call becomes a first-order root in the graph, which applies the function to variables for MIND's tensors and sizes,
//! and to axioms for MIND's functions. That root is extracted as an extern is.

mod application;
mod callbacks;
mod inference;
mod root;
mod signature;
mod types;

use super::graph::{Built, Def, World};
use super::{FUEL, Program, extract};
use crate::ir::IRModule;
use crate::ir::generic::{Argument, Generic, Generics, Outcome, Refusal};
use root::Root;
use signature::Group;
use std::cell::RefCell;

/// What gives types to MIND's values.
pub const PLUGINS: &[&str] = &["tensor"];

pub struct Bridge {
    world: RefCell<World>,
    functions: Vec<Generic>,
    externs: Vec<(Def, Vec<Group>)>,
}

/// The externs that are entries as they stand, and the others.
pub fn export(mut program: Program) -> Built<(IRModule, Bridge)> {
    let world = &mut program.world;
    let (mut functions, mut externs, mut entries) = (Vec::new(), Vec::new(), Vec::new());
    for (name, &lambda) in &program.externs {
        if extract::is_first_order(world, lambda) && extract::has_only_extents_implicit(world, lambda)? {
            entries.push(lambda);
            continue;
        }
        let groups = signature::groups(world, lambda)?;
        let (span, ty) = (world.label(lambda).span, world.show(world.ty(lambda)).to_string());
        let names = groups.iter().map(|group| group.names.clone()).collect();
        functions.push(Generic { name: name.clone(), span, groups: names, ty });
        externs.push((lambda, groups));
    }
    let module = extract::extract(world, &entries)?;
    Ok((module, Bridge { world: RefCell::new(program.world), functions, externs }))
}

impl Generics for Bridge {
    fn functions(&self) -> &[Generic] {
        &self.functions
    }

    fn instantiate(&self, function: usize, arguments: Vec<Argument>) -> (Result<Outcome, Box<Refusal>>, usize) {
        let ((lambda, groups), mut world) = (&self.externs[function], self.world.borrow_mut());
        (world.fuel, world.span) = (FUEL, self.functions[function].span);
        let mut root = Root::new(&mut world, &self.functions[function].name);
        let outcome = root.apply(*lambda, &signature::grouped(groups, arguments));
        let outcome = outcome.map_err(|error| Box::new(Refusal { error, argument: root.blamed }));
        (outcome, (FUEL - world.fuel) as usize)
    }
}
