//! The launch convention, and the functions that the driver supplies.

use super::Checked;
use super::behaviour::{Usage, cases};
use super::evaluator::{Context, Evaluator, checked};
use super::globals::{Globals, fitting};
use super::shape::{FORM, Shape};
use crate::ast;
use crate::ir::{Behaviour, Space};
use crate::source::Problem;
use crate::{Form, LaunchConvention};

const OFFSET_WIDTH: u32 = 16;

pub fn launch<'a>(globals: &Globals<'a>, source: &'a ast::Launch) -> Checked<LaunchConvention> {
    let space = [Space::Constant, Space::Shared].into_iter().find(|space| space.name() == source.space.value);
    let space = space
        .ok_or_else(|| Problem::new(source.space.span, "parameters are in `constant` or `shared` memory"))?;
    let shape = Shape::new();
    let mut evaluator = Evaluator::new(globals, &shape, Context::Launch);
    let mut constants = Vec::new();
    for (offset, value) in &source.constants {
        let term = checked(evaluator.sized_at(value))?;
        if !evaluator.terms.width(term).is_multiple_of(8) {
            return Err(Problem::new(value.span, "a launch constant is a whole number of bytes"));
        }
        constants.push((fitting(offset, OFFSET_WIDTH)?, term));
    }
    let mut windows = Vec::new();
    for (name, base) in &source.windows {
        let space = [Space::Shared, Space::Local, Space::Constant]
            .into_iter()
            .find(|space| space.name() == name.value);
        let space =
            space.ok_or_else(|| Problem::new(name.span, "a window is `shared`, `local` or `constant`"))?;
        let address = u64::try_from(checked(evaluator.number(base))?).ok();
        let address = address.filter(|address| address.is_multiple_of(Space::WINDOW_BYTES));
        windows.push((
            space,
            address.ok_or_else(|| Problem::new(base.span, "a window starts at a multiple of 16 MiB"))?,
        ));
    }
    Ok(LaunchConvention {
        parameters: (space, fitting(&source.offset, OFFSET_WIDTH)?),
        terms: evaluator.terms.finish(),
        constants,
        windows,
        start: source.start.as_ref().map(|block| routine(globals, block)).transpose()?,
    })
}

/// The behaviour of a block that belongs to no instruction.
pub fn routine<'a>(globals: &Globals<'a>, block: &'a ast::Block) -> Checked<Behaviour> {
    let mut cases = cases(globals, &Shape::new(), &Form::default(), &[(block, FORM)], &mut Usage::default())?;
    Ok(cases.pop().expect("with no fields there is one case").behaviour)
}
