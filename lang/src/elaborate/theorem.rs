//! Theorems. Their code stays text, since reading assembly is the codec's job.

use super::Checked;
use super::evaluator::{Context, Evaluator, checked};
use super::flatten::{Choices, Flattener, Site};
use super::globals::Globals;
use super::shape::{Binding, Closure, Entry, FORM};
use crate::ast::{self, Expr, Item};
use crate::ir::Term;
use crate::source::Problem;
use crate::{FieldKind, Form, Role, Theorem};

pub fn theorem<'a>(
    globals: &Globals<'a>,
    item: &'a Item,
    source: &'a ast::Theorem,
    requested: bool,
) -> Checked<Theorem> {
    let mut choices = Choices::default();
    let mut flattener = Flattener::new(globals, &mut choices);
    for ast::Parameter { name, annotation } in &source.parameters {
        let untyped = || {
            Problem::new(name.span, "a theorem's parameter is a register or a number")
                .help("give it a type, as in `d: Reg`, `pair: Reg * 2` or `shift: u5`")
        };
        let site = Site { owner: Some(name.value.clone()), ..Site::top(FORM, Role::Shown) };
        let expr = annotation.as_ref().ok_or_else(untyped)?;
        let (binding, doc) = flattener.instantiate(Closure { expr, scope: FORM }, &site)?;
        let kind =
            if let Binding::Field(field) = binding { Some(flattener.shape.fields[field].kind) } else { None };
        if matches!(
            kind,
            None | Some(FieldKind::Flag | FieldKind::Enum(_) | FieldKind::Relative | FieldKind::Absolute)
        ) {
            return Err(untyped());
        }
        flattener.shape.declare(FORM, Entry { name, binding, doc })?;
    }
    let mut evaluator = Evaluator::new(globals, &flattener.shape, Context::Fields);
    // A parameter that is a group of registers is a legal one.
    let mut groups = Form::default();
    checked(evaluator.add_rules(&mut groups))?;
    let mut clauses = |context, clauses: &'a [Expr]| -> Checked<Vec<Term>> {
        checked(
            evaluator.in_context(context, |this| clauses.iter().map(|clause| this.bits(clause, 1)).collect()),
        )
    };
    let (requires, ensures) =
        (clauses(Context::Requires, &source.requires)?, clauses(Context::Ensures, &source.ensures)?);
    Ok(Theorem {
        name: item.name.value.clone(),
        doc: globals.prose(item.span),
        place: globals.sources.place(item.name.span),
        parameters: flattener.shape.fields.clone(),
        requires: evaluator.terms.all(groups.legality.iter().map(|rule| rule.holds).chain(requires)),
        ensures: evaluator.terms.all(ensures),
        terms: evaluator.terms.finish(),
        code: source.code.iter().map(|&line| globals.sources.place(line)).collect(),
        source: globals.quote(item.span),
        requested,
    })
}
