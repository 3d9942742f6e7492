//! Text for people to read. Nothing parses it.

use super::{Action, Block, Destination, Module, Nest, Plan, Step};
use crate::forms::structured::Operand;
use crate::forms::structured::print::{definition, list, nest, typed};
use crate::ir::Value;
use std::fmt::{self, Display, Formatter};

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let names: Vec<_> = self.functions.iter().map(|plan| plan.name.as_str()).collect();
        self.functions.iter().try_for_each(|plan| {
            for &(constant, value) in &plan.passed {
                writeln!(f, "passed %{} = {}", value.0, Operand::Const(constant))?;
            }
            write!(f, "{} {}", if plan.signature.is_some() { "entry" } else { "fn" }, plan.name)?;
            Printer { plan, names: &names }.block(f, "", &plan.body)?;
            writeln!(f)
        })
    }
}

struct Printer<'a> {
    plan: &'a Plan,
    names: &'a [&'a str],
}

impl Printer<'_> {
    fn block(&self, f: &mut Formatter, indent: &str, block: &Block) -> fmt::Result {
        let (inner, types) = (format!("{indent}  "), &self.plan.shapes.types);
        writeln!(f, "({}) {{", typed(&block.params, types))?;
        release(f, &inner, &block.unread)?;
        for step in &block.steps {
            definition(f, &inner, &step.results, types)?;
            self.step(f, &inner, step)?;
            writeln!(f)?;
            release(f, &inner, &[&step.dying[..], &step.unread].concat())?;
        }
        write!(f, "{inner}yield ({})\n{indent}}}", list(&block.results))
    }

    fn step(&self, f: &mut Formatter, indent: &str, step: &Step) -> fmt::Result {
        match &step.action {
            Action::Plain(op) => op.write(f, indent, self.names)?,
            Action::Window(_) => f.write_str("window")?,
            Action::Stages { stages, .. } if stages.len() == 1 => f.write_str("nest")?,
            Action::Stages { shared_axes, .. } => write!(f, "group by axes 0..{shared_axes}")?,
            Action::Product(product) if product.is_b_constant => f.write_str("product with a constant")?,
            Action::Bands(extents) => write!(f, "bands of [{}]", list(extents))?,
            Action::Product(_) => f.write_str("product")?,
            Action::Update(nest, Destination::Existing) if step.dying.contains(&nest.target()) => {
                f.write_str("update in place")?;
            }
            Action::Update(_, Destination::Existing) => f.write_str("update of a copy")?,
            Action::Update(_, Destination::Fresh) => f.write_str("update of a new tensor")?,
            Action::Update(_, Destination::Grown(source)) => write!(f, "growth of %{}", source.0)?,
        }
        step.overwrites.iter().try_for_each(|old| write!(f, ", over %{}", old.0))?;
        for result in &step.results {
            self.plan.offered.get(result).iter().try_for_each(|nth| write!(f, ", %{} in result {nth}", result.0))?;
        }
        let inner = format!("{indent}  ");
        for (nth, Nest { extents, rank, body, kind, place, more }) in step.action.nests().into_iter().enumerate() {
            let is_epilogue = nth > 0 && matches!(step.action, Action::Product(_));
            write!(f, "\n{inner}{}", if is_epilogue { "epilogue " } else { "" })?;
            nest(f, &inner, (extents, *rank), body, *kind, Some(*place), more)?;
        }
        step.blocks.iter().try_for_each(|block| f.write_str(" ").and_then(|()| self.block(f, indent, block)))
    }
}

fn release(f: &mut Formatter, indent: &str, tensors: &[Value]) -> fmt::Result {
    if tensors.is_empty() { Ok(()) } else { writeln!(f, "{indent}release {}", list(tensors)) }
}
