//! A form's `quirk` members.

use super::evaluator::{Context, Evaluator};
use super::globals::Globals;
use super::shape::{Closure, Shape};
use super::stop::checked;
use crate::form::Quirk;
use crate::source::Checked;

/// The quirks that some instruction of this shape can have.
pub fn quirks<'a>(globals: &Globals<'a>, shape: &Shape<'a>) -> Checked<Vec<Quirk>> {
    let mut quirks = Vec::new();
    for &(source, scope) in &shape.quirks {
        let mut evaluator = Evaluator::new(globals, shape, Context::Fields);
        let when = match &source.when {
            Some(expr) => checked(evaluator.force_condition(Closure { expr, scope }))?,
            None => evaluator.terms.boolean(true),
        };
        if evaluator.terms.as_constant(when) == Some(0) {
            continue;
        }
        let next = source.unless_followed_by.as_ref();
        quirks.push(Quirk {
            message: source.message.value.clone(),
            is_rare: source.is_rare,
            unless_followed_by: next.map(|text| text.value.clone()),
            terms: evaluator.terms.finish(),
            when,
        });
    }
    Ok(quirks)
}
