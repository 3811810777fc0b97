//! The launch convention.

use super::Checked;
use super::behaviour::{Usage, cases};
use super::evaluator::{Context, Evaluator, checked};
use super::globals::{Globals, fitting};
use super::shape::{FORM, Shape};
use crate::ast;
use crate::ir::Space;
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
    let start = source
        .start
        .as_ref()
        .map(|block| cases(globals, &shape, &Form::default(), &[(block, FORM)], &mut Usage::default()));
    Ok(LaunchConvention {
        parameters: (space, fitting(&source.offset, OFFSET_WIDTH)?),
        terms: evaluator.terms.finish(),
        constants,
        start: start.transpose()?.and_then(|mut cases| cases.pop()).map(|case| case.behaviour),
    })
}
