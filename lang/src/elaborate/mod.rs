//! Syntax tree to [`Isa`].
//!
//! An instruction's members are flattened into one [`shape::Shape`] for each combination of its choices.
//! An [`evaluator::Evaluator`] then turns the shape's expressions into terms.

mod behaviour;
mod builtins;
mod evaluator;
mod flatten;
mod floats;
mod form;
mod globals;
mod launch;
mod names;
mod operand;
mod operators;
mod rules;
mod shape;
mod statements;
mod syntax;
mod theorem;
mod timing;
mod value;

use std::collections::BTreeMap;

use crate::Isa;
use crate::ast::ItemKind;
use crate::load::Definition;
use crate::source::{Problem, Sources};

type Checked<T> = Result<T, Problem>;

pub fn elaborate(definition: &Definition, sources: &Sources) -> Result<Isa, Vec<Problem>> {
    let globals = globals::Globals::declare(definition, sources)?;
    let (mut instrs, mut forms, mut theorems, mut launch) = (Vec::new(), Vec::new(), Vec::new(), None);
    let (mut externs, mut problems) = (BTreeMap::new(), Vec::new());
    for item in &definition.items {
        let outcome = match &item.kind {
            ItemKind::Instr { template, body } => {
                form::instr(&globals, item, template.as_ref(), body, &mut instrs, &mut forms)
            }
            ItemKind::Theorem(source) => {
                let requested = item.span.file >= definition.first_requested_file;
                theorem::theorem(&globals, item, source, requested).map(|theorem| theorems.push(theorem))
            }
            ItemKind::Launch(source) => launch::launch(&globals, source).map(|done| launch = Some(done)),
            ItemKind::Extern { symbol, body } => {
                launch::routine(&globals, body).map(|done| externs.extend([(symbol.clone(), done)]))
            }
            _ => Ok(()),
        };
        problems.extend(outcome.err());
    }
    if problems.is_empty() {
        let timing = timing::timing(&globals, &definition.items, &forms).map_err(|problem| vec![problem])?;
        Ok(Isa { instrs, forms, theorems, launch, externs, timing, ..globals.finish() })
    } else {
        Err(problems)
    }
}
