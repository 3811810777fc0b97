//! `does` blocks to behaviours, with one case for each value of the fields that decide a width.

use std::collections::BTreeSet;

use super::Checked;
use super::evaluator::{Context, Evaluated, Evaluator, Stop};
use super::globals::Globals;
use super::shape::{Closure, ScopeId, Shape};
use crate::ast::Block;
use crate::ir::{Behaviour, Builder, Node, Term};
use crate::source::Problem;
use crate::{Case, FieldKind, Form};

const MAX_CASES: usize = 1024;

/// What the cases of a behaviour did, taken together.
#[derive(Default)]
pub struct Usage<'a> {
    pub written: BTreeSet<usize>,
    pub called: Vec<&'a str>,
    /// Some case is unknown from one point on, so its later statements were not looked at.
    pub diverged: bool,
}

pub fn cases<'a>(
    globals: &Globals<'a>,
    shape: &Shape<'a>,
    form: &Form,
    blocks: &[(&'a Block, ScopeId)],
    usage: &mut Usage<'a>,
) -> Checked<Vec<Case>> {
    let mut cases = Vec::new();
    let mut pending: Vec<Vec<(usize, u64)>> = vec![Vec::new()];
    while let Some(pins) = pending.pop() {
        if cases.len() + pending.len() > MAX_CASES {
            return Err(Problem::new(
                blocks[0].0.span,
                format!("the widths here make more than {MAX_CASES} cases"),
            ));
        }
        if !pins.is_empty() && is_ruled_out(form, &pins) {
            continue;
        }
        let mut evaluator = Evaluator::new(globals, shape, Context::Behaviour);
        (evaluator.pins, evaluator.may_split, evaluator.stride) = (pins.clone(), true, form.stride());
        match behaviour(evaluator, blocks, usage) {
            Ok(behaviour) => cases.push(Case { pins, behaviour }),
            Err(Stop::Split(field)) => {
                let values: Vec<u64> = match form.fields[field].kind {
                    FieldKind::Enum(id) => {
                        globals.isa[id].variants.iter().map(|variant| variant.value).collect()
                    }
                    _ => (0..1 << form.fields[field].width).collect(),
                };
                pending.extend(values.into_iter().rev().map(|value| [&pins[..], &[(field, value)]].concat()));
            }
            Err(Stop::Problem(problem)) => return Err(problem),
            Err(Stop::Diverged) => unreachable!("`behaviour` ends a path that diverges"),
        }
    }
    Ok(cases)
}

fn behaviour<'a>(
    mut evaluator: Evaluator<'a, '_>,
    blocks: &[(&'a Block, ScopeId)],
    usage: &mut Usage<'a>,
) -> Evaluated<Behaviour> {
    let shape = evaluator.shape;
    let mut conditions = |closures: Vec<Closure<'a>>| -> Evaluated<Vec<Term>> {
        evaluator.in_context(Context::Guard, |this| {
            closures.into_iter().map(|closure| this.condition_at(closure)).collect()
        })
    };
    let guards = conditions(shape.guards.clone())?;
    let exceptions = conditions(shape.regardless.iter().map(|(condition, _)| *condition).collect())?;
    let terms = &mut evaluator.terms;
    let mut guard = terms.all(guards);
    if !exceptions.is_empty() {
        // Where a `regardless` applies every lane is active, and the guard holds back only the other blocks.
        let is_lifted = terms.any(exceptions.iter().copied());
        evaluator.conditions.push(terms.implies(is_lifted, guard));
        guard = terms.or(guard, is_lifted);
    }
    evaluator.called.clear();
    let mut run = |evaluator: &mut Evaluator<'a, '_>, blocks: &[(&'a Block, ScopeId)]| {
        let run_one = |&(block, scope)| evaluator.framed(Some(scope), Vec::new(), |this| this.run(block));
        match blocks.iter().try_for_each(run_one) {
            Err(Stop::Diverged) => usage.diverged = true,
            outcome => outcome?,
        }
        Evaluated::Ok(())
    };
    run(&mut evaluator, blocks)?;
    for (&(condition, block), holds) in shape.regardless.iter().zip(exceptions) {
        evaluator.conditions = vec![holds];
        run(&mut evaluator, &[(block, condition.scope)])?;
    }
    let Evaluator { terms, effects, names, written_fields, called, .. } = evaluator;
    usage.written.extend(written_fields);
    usage.called.extend(called);
    Ok(Behaviour { terms: terms.finish(), guard, effects, atomic: shape.atomic, names }.pruned())
}

/// Whether these values alone break one of the form's rules.
fn is_ruled_out(form: &Form, pins: &[(usize, u64)]) -> bool {
    let mut builder = Builder::default();
    let mut fields: Vec<Term> = form
        .fields
        .iter()
        .enumerate()
        .map(|(index, field)| builder.add(Node::Var(index), field.width))
        .collect();
    for &(field, value) in pins {
        fields[field] = builder.constant(value.into(), form.fields[field].width);
    }
    let moved = builder.import(&form.terms, &fields);
    form.constraints
        .iter()
        .chain(&form.legality)
        .any(|rule| builder.as_constant(moved[rule.holds.index()]) == Some(0))
}
