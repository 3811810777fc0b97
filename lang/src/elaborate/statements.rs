//! Blocks, branches, loops and calls. Branches become selects and conditions on effects; loops unroll.

use super::evaluator::{Context, Evaluated, Evaluator, Local, Stop, fail};
use super::globals::{check_arity, plain_width};
use super::value::Value;
use crate::ast::{Arm, Binary, Block, Expr, ExprKind, ItemKind, Spanned, Statement, Word};
use crate::ir::{Action, Term};
use crate::parse::parse_number;
use crate::source::{Problem, Span};

impl<'a> Evaluator<'a, '_> {
    pub fn block(&mut self, block: &'a Block) -> Evaluated<Value> {
        let outer = self.locals.len();
        let outcome = block.statements.iter().try_for_each(|statement| self.statement(statement));
        let outcome =
            outcome.and_then(|()| block.result.as_ref().map_or(Ok(Value::Nothing), |r| self.evaluate(r)));
        self.locals.truncate(outer);
        outcome
    }

    /// A block that is run for its effects.
    pub fn run(&mut self, block: &'a Block) -> Evaluated<()> {
        let value = self.block(block)?;
        discard(&value, block.result.as_ref().map_or(block.span, |result| result.span))
    }

    fn statement(&mut self, statement: &'a Statement) -> Evaluated<()> {
        match statement {
            Statement::Declare { mutable, name, annotation, value } => {
                let evaluated = self.evaluate(value)?;
                let value = self.annotated(evaluated, annotation.as_ref(), value.span)?;
                self.label(&value, &name.value);
                self.locals.push(Local {
                    name: &name.value,
                    value,
                    mutable_under: mutable.then_some(self.conditions.len()),
                });
                Ok(())
            }
            Statement::Assign { target, value } => {
                let evaluated = self.evaluate(value)?;
                self.assign(target, evaluated, value.span)
            }
            Statement::For { name, range, body } => {
                let ExprKind::Binary(Binary::Range, first, end) = &range.value else {
                    return fail(range.span, "`for` takes a range such as 0..4");
                };
                (self.number(first)?..self.number(end)?).try_for_each(|index| {
                    self.spend(range.span)?;
                    self.locals.push(Local {
                        name: &name.value,
                        value: Value::Int(index),
                        mutable_under: None,
                    });
                    let outcome = self.run(body);
                    self.locals.pop();
                    outcome
                })
            }
            Statement::Expr(expr) => discard(&self.evaluate(expr)?, expr.span),
        }
    }

    fn annotated(&mut self, value: Value, annotation: Option<&Expr>, span: Span) -> Evaluated<Value> {
        let Some(annotation) = annotation else { return Ok(value) };
        let name = self.globals.sources.text(annotation.span);
        match (plain_width(name), self.globals.enumeration(name), value) {
            (Some(width), _, value) => Ok(Value::Bits(self.coerce(value, width, span)?)),
            (_, Some(wanted), value @ Value::Enum(id, _)) if id == wanted => Ok(value),
            (_, Some(_), value) => self.mismatch(&format!("a `{name}`"), &value, span),
            _ => fail(annotation.span, "a type here is `bool`, a width such as `u32`, or an enum"),
        }
    }

    pub fn call(&mut self, name: &'a Word, arguments: &'a [Expr], span: Span) -> Evaluated<Value> {
        let Some(ItemKind::Function { parameters, result, body }) = self.globals.kind(&name.value) else {
            return self.builtin_call(name, arguments, span);
        };
        check_arity(name, parameters.len(), arguments.len())?;
        self.called.push(&name.value);
        let mut locals = Vec::new();
        for (parameter, argument) in parameters.iter().zip(arguments) {
            let value = self.evaluate(argument)?;
            let value = self.annotated(value, parameter.annotation.as_ref(), argument.span)?;
            locals.push(Local { name: &parameter.name.value, value, mutable_under: None });
        }
        let value = self.framed(None, locals, |this| this.block(body));
        let result_span = body.result.as_ref().map_or(body.span, |result| result.span);
        value.and_then(|value| self.annotated(value, result.as_ref(), result_span)).map_err(|stop| match stop
        {
            Stop::Problem(problem) => Stop::Problem(problem.called_from(span)),
            other => other,
        })
    }

    pub fn conditional(
        &mut self,
        condition: &'a Expr,
        then: &'a Block,
        otherwise: Option<&'a Block>,
        span: Span,
    ) -> Evaluated<Value> {
        let condition = self.bits(condition, 1)?;
        self.branch(
            condition,
            span,
            |this| this.block(then),
            |this| otherwise.map_or(Ok(Value::Nothing), |b| this.block(b)),
        )
    }

    fn branch(
        &mut self,
        condition: Term,
        span: Span,
        then: impl FnOnce(&mut Self) -> Evaluated<Value>,
        otherwise: impl FnOnce(&mut Self) -> Evaluated<Value>,
    ) -> Evaluated<Value> {
        if let Some(known) = self.terms.as_constant(condition) {
            return if known != 0 { then(self) } else { otherwise(self) };
        }
        let inverse = self.terms.not(condition);
        match (self.under(condition, then)?, self.under(inverse, otherwise)?) {
            (Some(a), Some(b)) => self.merge(condition, a, b, span),
            (a, b) => a.or(b).ok_or(Stop::Diverged),
        }
    }

    fn under(
        &mut self,
        condition: Term,
        inner: impl FnOnce(&mut Self) -> Evaluated<Value>,
    ) -> Evaluated<Option<Value>> {
        self.conditions.push(condition);
        let outcome = inner(self);
        self.conditions.pop();
        match outcome {
            Err(Stop::Diverged) => Ok(None),
            other => other.map(Some),
        }
    }

    pub fn matching(&mut self, subject: &'a Expr, arms: &'a [Arm], span: Span) -> Evaluated<Value> {
        let conditions = self.arm_conditions(subject, arms)?;
        self.arms(arms, &conditions, span)
    }

    fn arms(&mut self, arms: &'a [Arm], conditions: &[Term], span: Span) -> Evaluated<Value> {
        match arms.split_first() {
            Some((arm, rest)) => self.nested(span, |this| {
                this.branch(
                    conditions[0],
                    span,
                    |this| this.block(&arm.body),
                    |this| this.arms(rest, &conditions[1..], span),
                )
            }),
            None if self.context == Context::Behaviour => {
                self.emit(Action::Unmatched(self.globals.sources.place(span).to_string()), span)?;
                Err(Stop::Diverged)
            }
            None => Err(incomplete_match(span)),
        }
    }

    /// When each arm is taken, given that no earlier one is. The arm that completes the match always is.
    pub fn arm_conditions(&mut self, subject: &'a Expr, arms: &'a [Arm]) -> Evaluated<Vec<Term>> {
        let value = self.evaluate(subject)?;
        let possible = match value {
            Value::Enum(id, _) => self.globals.isa[id].variants.len() as u128,
            Value::Bits(term) => 1u128.unbounded_shl(self.terms.width(term)),
            _ => 0,
        };
        let mut seen: Vec<(Value, &Word)> = Vec::new();
        let mut conditions = Vec::new();
        for arm in arms {
            let mut tests = Vec::new();
            for pattern in arm.patterns.iter().filter(|pattern| pattern.value != "_") {
                let wanted = match (&value, parse_number(&pattern.value)) {
                    (Value::Enum(id, _), _) => {
                        Value::Enum(*id, self.variant(*id, &pattern.value, pattern.span)?)
                    }
                    (_, Some(number)) => Value::Int(number as i128),
                    _ => return fail(pattern.span, "a pattern here is a number or `_`"),
                };
                if let Some((_, Spanned { span, .. })) = seen.iter().find(|(earlier, _)| *earlier == wanted) {
                    return Err(Problem::new(pattern.span, "this case is matched twice")
                        .also(*span, "first here")
                        .into());
                }
                seen.push((wanted.clone(), pattern));
                let equal = self.combine(Binary::Equal, value.clone(), wanted, pattern.span)?;
                tests.push(self.coerce(equal, 1, pattern.span)?);
            }
            let completes = tests.len() < arm.patterns.len() || seen.len() as u128 == possible;
            conditions.push(if completes { self.terms.boolean(true) } else { self.terms.any(tests) });
        }
        Ok(conditions)
    }
}

pub fn incomplete_match(span: Span) -> Stop {
    Problem::new(span, "this `match` must cover every case").help("end it with `_ => ...`").into()
}

fn discard(value: &Value, span: Span) -> Evaluated<()> {
    match value {
        Value::Nothing => Ok(()),
        _ => {
            Err(Problem::new(span, "this value is not used").help("assign it, or name it with `let`").into())
        }
    }
}
