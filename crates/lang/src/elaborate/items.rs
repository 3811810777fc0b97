//! Elaborates each item of an ISA in turn, and gathers the mistakes in all of them.

use super::declare::declare;
use super::globals::Globals;
use super::unused::check_unused;
use super::{form, launch, theorem, timing};
use crate::ast::{Item, ItemKind};
use crate::inherit::Definition;
use crate::isa::Isa;
use crate::source::{Checked, Problem, Sources};

pub fn elaborate(definition: &Definition, sources: &Sources) -> Result<Isa, Vec<Problem>> {
    let globals = declare(definition, sources)?;
    let mut isa = globals.isa.clone();
    let mut problems = Vec::new();
    for item in &definition.items {
        if let Err(problem) = add_item(&globals, item, &mut isa) {
            problems.push(problem);
        }
    }
    // A mistake above may have kept a function from being called.
    if problems.is_empty() {
        for item in &definition.items {
            if definition.declares(item)
                && let Err(problem) = check_unused(&globals, item)
            {
                problems.push(problem);
            }
        }
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    isa.timing =
        timing::timing(&globals, &definition.items, &isa.forms).map_err(|problem| vec![problem])?;
    isa.prose = globals.into_prose().into();
    Ok(isa)
}

fn add_item<'a>(globals: &Globals<'a>, item: &'a Item, isa: &mut Isa) -> Checked<()> {
    match &item.kind {
        ItemKind::Instr(source) => form::add_instr(globals, item, source, isa)?,
        ItemKind::Theorem(source) => isa.theorems.push(theorem::theorem(globals, item, source)?),
        ItemKind::Launch(source) => isa.launch = Some(launch::launch(globals, item, source)?),
        ItemKind::Extern { symbol, body } => {
            isa.externs
                .insert(symbol.clone(), launch::routine(globals, body)?);
        }
        _ => {}
    }
    Ok(())
}
