//! Templates and `text` expressions to [`Syntax`].

use std::collections::HashMap;

use super::evaluator::{Evaluated, Evaluator, fail};
use super::shape::{Binding, Closure, FORM, ScopeId};
use super::statements::incomplete_match;
use crate::ast::{Block, ExprKind, Word};
use crate::ir::Term;
use crate::parse::template::{Piece, template};
use crate::source::Span;
use crate::{Prose, Radix, Syntax};

/// Each hole of an instruction's templates, and whether any of its forms has that name.
pub type Holes = HashMap<Span, bool>;

pub struct SyntaxBuilder<'a, 's, 'e> {
    pub evaluator: &'e mut Evaluator<'a, 's>,
    pub holes: &'e mut Holes,
}

impl<'a> SyntaxBuilder<'a, '_, '_> {
    pub fn template(&mut self, text: &Word, scope: ScopeId) -> Evaluated<Vec<Syntax>> {
        self.pieces(&template(text)?, scope)
    }

    pub fn text(&mut self, closure: Closure<'a>) -> Evaluated<Vec<Syntax>> {
        let Closure { expr, scope } = closure;
        let holes = &mut *self.holes;
        self.evaluator.nested(expr.span, |evaluator| {
            let mut this = SyntaxBuilder { evaluator, holes };
            let branches: Vec<(Term, Option<&Block>)> = match &expr.value {
                ExprKind::Text(text) => return this.template(text, scope),
                ExprKind::Name(name) => {
                    return this.hole(&Word { value: name.clone(), span: expr.span }, Radix::Hex, scope);
                }
                ExprKind::If(condition, then, otherwise) => vec![
                    (this.evaluator.condition_at(closure.with(condition))?, Some(then)),
                    (this.evaluator.terms.boolean(true), otherwise.as_ref()),
                ],
                ExprKind::Match(subject, arms) => {
                    let conditions = this
                        .evaluator
                        .framed(Some(scope), Vec::new(), |e| e.arm_conditions(subject, arms))?;
                    conditions.into_iter().zip(arms.iter().map(|arm| Some(&arm.body))).collect()
                }
                _ => {
                    return fail(
                        expr.span,
                        "expected a text in quotes, or an `if` or `match` that picks one",
                    );
                }
            };
            this.branches(&branches, closure)
        })
    }

    fn branches(
        &mut self,
        branches: &[(Term, Option<&'a Block>)],
        whole: Closure<'a>,
    ) -> Evaluated<Vec<Syntax>> {
        let Some((&(condition, block), rest)) = branches.split_first() else {
            return Err(incomplete_match(whole.expr.span));
        };
        let known = self.evaluator.terms.as_constant(condition);
        let then = match block.filter(|_| known != Some(0)) {
            Some(Block { statements, result: Some(text), .. }) if statements.is_empty() => {
                self.text(whole.with(text))?
            }
            Some(block) => return fail(block.span, "this block must hold one text and nothing else"),
            None => Vec::new(),
        };
        Ok(match known {
            Some(0) => self.branches(rest, whole)?,
            Some(_) => then,
            None => vec![Syntax::If(condition, then, self.branches(rest, whole)?)],
        })
    }

    fn pieces(&mut self, pieces: &[Piece], scope: ScopeId) -> Evaluated<Vec<Syntax>> {
        let mut syntax = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Literal(text) => syntax.push(Syntax::Literal(text.clone())),
                Piece::Hole(name, radix) => syntax.extend(self.hole(name, *radix, scope)?),
                Piece::Optional(inner) => {
                    let inner = self.pieces(inner, scope)?;
                    let mut fields = Vec::new();
                    Syntax::visit_fields(&inner, &mut |field| fields.push(field));
                    syntax.extend((!fields.is_empty()).then_some(Syntax::Optional(fields, inner)));
                }
            }
        }
        Ok(syntax)
    }

    /// A name that this form lacks prints as nothing.
    fn hole(&mut self, name: &Word, radix: Radix, scope: ScopeId) -> Evaluated<Vec<Syntax>> {
        self.evaluator.spend(name.span)?;
        let shape = self.evaluator.shape;
        let mut path = name.value.split('.');
        let outermost = path.next().and_then(|first| shape.lookup(scope, first));
        let entry = path.fold(outermost, |outer, member| shape.member(outer?.binding, member));
        *self.holes.entry(name.span).or_default() |= entry.is_some();
        let Some(entry) = entry else { return Ok(Vec::new()) };
        let syntax = match entry.binding {
            Binding::Field(field) => match shape.field_sources[field].spelling {
                Some(spelling) => vec![Syntax::Flag(field, self.text(spelling)?)],
                None => vec![Syntax::Field(field, radix)],
            },
            Binding::Operand(operand) => {
                self.template(shape.operands[operand].template, shape.operands[operand].scope)?
            }
            Binding::Let(number) | Binding::Parameter(number) if radix == Radix::Decimal => {
                let value = self.evaluator.force(number)?;
                vec![Syntax::Derived(self.evaluator.widen(value, 64, name.span)?)]
            }
            Binding::Text(text) | Binding::Parameter(text) => self.text(text)?,
            Binding::Option { chosen: true, spelling } => vec![Syntax::Literal(spelling.value.clone())],
            Binding::Option { .. } | Binding::Let(_) => Vec::new(),
        };
        let is_operand = !matches!(entry.binding, Binding::Text(_))
            && shape.own(FORM, &name.value).is_some_and(|own| std::ptr::eq(own.name, entry.name));
        let is_part = !syntax.is_empty() && (is_operand || entry.doc != Prose::default());
        Ok(if is_part { vec![Syntax::Part(name.value.clone(), entry.doc, syntax)] } else { syntax })
    }
}
