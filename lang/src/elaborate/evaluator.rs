//! Evaluates expressions to terms. Whatever is known already, such as a loop bound, is folded away.

use std::collections::BTreeSet;

use smol_str::SmolStr;

use super::Checked;
use super::globals::Globals;
use super::shape::{Closure, FORM, ScopeId, Shape};
use super::value::Value;
use crate::FieldKind;
use crate::ast::{Binary, Expr, ExprKind};
use crate::ir::{Action, BinaryOp, Builder, Effect, Term};
use crate::source::{Problem, Span};

const MAX_DEPTH: usize = 2048;
const MAX_STEPS: usize = 200_000;

/// What an expression is for, which decides what a register's name means and what it may touch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Context {
    /// A rule or spelling: a register's name says which register.
    Fields,
    /// A behaviour: a register's name is its contents.
    Behaviour,
    /// A guard: a behaviour with no effects and no other lanes.
    Guard,
    /// A launch constant.
    Launch,
    /// A theorem's `requires`: as `Fields`, with `old`.
    Requires,
    /// A theorem's `ensures`: contents after the code.
    Ensures,
    /// Inside `old`: contents before the code.
    Old,
}

pub enum Stop {
    Problem(Problem),
    /// Start again, once for each value of this field.
    Split(usize),
    /// This path reached something unknown, and has no value.
    Diverged,
}

impl From<Problem> for Stop {
    fn from(problem: Problem) -> Self {
        Stop::Problem(problem)
    }
}

pub type Evaluated<T> = Result<T, Stop>;

pub fn fail<T>(span: Span, message: impl Into<String>) -> Evaluated<T> {
    Err(Problem::new(span, message).into())
}

/// For evaluations that can neither split nor diverge.
pub fn checked<T>(outcome: Evaluated<T>) -> Checked<T> {
    outcome.map_err(|stop| match stop {
        Stop::Problem(problem) => problem,
        Stop::Split(_) | Stop::Diverged => unreachable!("only behaviours split or diverge"),
    })
}

pub struct Local<'a> {
    pub name: &'a str,
    pub value: Value,
    /// For a `var`, how many conditions enclosed its declaration.
    pub mutable_under: Option<usize>,
}

pub struct Evaluator<'a, 's> {
    pub globals: &'s Globals<'a>,
    pub shape: &'s Shape<'a>,
    pub context: Context,
    pub terms: Builder,
    pub effects: Vec<Effect>,
    pub names: Vec<(Term, SmolStr)>,
    pub pins: Vec<(usize, u64)>,
    pub may_split: bool,
    /// How far the next instruction is.
    pub stride: u64,
    pub read_fields: BTreeSet<usize>,
    pub written_fields: BTreeSet<usize>,
    pub called: Vec<&'a str>,
    /// `None` inside a function, which sees only its parameters and the ISA's names.
    pub scope: Option<ScopeId>,
    pub locals: Vec<Local<'a>>,
    /// Those of the enclosing branches.
    pub conditions: Vec<Term>,
    depth: usize,
    steps: usize,
}

impl<'a, 's> Evaluator<'a, 's> {
    pub fn new(globals: &'s Globals<'a>, shape: &'s Shape<'a>, context: Context) -> Self {
        Evaluator {
            globals,
            shape,
            context,
            terms: Builder::default(),
            effects: Vec::new(),
            names: Vec::new(),
            pins: Vec::new(),
            may_split: false,
            stride: 0,
            read_fields: BTreeSet::new(),
            written_fields: BTreeSet::new(),
            called: Vec::new(),
            scope: Some(FORM),
            locals: Vec::new(),
            conditions: Vec::new(),
            depth: 0,
            steps: 0,
        }
    }

    pub fn evaluate(&mut self, expr: &'a Expr) -> Evaluated<Value> {
        let span = expr.span;
        self.nested(span, |this| match &expr.value {
            ExprKind::Number(number) => Ok(Value::Int(*number as i128)),
            ExprKind::Name(name) => this.name(name, span),
            ExprKind::Dot(base, member) => this.dot(expr, base, member),
            ExprKind::Index(base, index) => this.index(base, index),
            ExprKind::Call(name, arguments) => this.call(name, arguments, span),
            ExprKind::Unary(op, operand) => this.unary(*op, operand, span),
            ExprKind::Binary(op, left, right) => this.binary(*op, left, right, span),
            ExprKind::If(condition, then, otherwise) => {
                this.conditional(condition, then, otherwise.as_ref(), span)
            }
            ExprKind::Match(subject, arms) => this.matching(subject, arms, span),
            ExprKind::Text(_) => fail(span, "a text has no value here"),
            ExprKind::List(_) => fail(span, "a list can only follow `in`"),
        })
    }

    pub fn nested<T>(&mut self, span: Span, inner: impl FnOnce(&mut Self) -> Evaluated<T>) -> Evaluated<T> {
        self.spend(span)?;
        if self.depth == MAX_DEPTH {
            let problem = Problem::new(span, format!("evaluating this goes more than {MAX_DEPTH} deep"));
            return Err(problem.help("does a function or a `let` refer to itself?").into());
        }
        self.depth += 1;
        let outcome = inner(self);
        self.depth -= 1;
        outcome
    }

    pub fn spend(&mut self, span: Span) -> Evaluated<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return fail(span, format!("this unrolls to more than {MAX_STEPS} steps"));
        }
        Ok(())
    }

    /// Runs `inner` with other names in sight.
    pub fn framed<T>(
        &mut self,
        scope: Option<ScopeId>,
        locals: Vec<Local<'a>>,
        inner: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = (std::mem::replace(&mut self.scope, scope), std::mem::replace(&mut self.locals, locals));
        let outcome = inner(self);
        (self.scope, self.locals) = outer;
        outcome
    }

    pub fn in_context<T>(&mut self, context: Context, inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.context, context);
        let outcome = inner(self);
        self.context = outer;
        outcome
    }

    pub fn force(&mut self, closure: Closure<'a>) -> Evaluated<Value> {
        self.framed(Some(closure.scope), Vec::new(), |this| this.evaluate(closure.expr))
    }

    pub fn bits(&mut self, expr: &'a Expr, width: u32) -> Evaluated<Term> {
        let value = self.evaluate(expr)?;
        self.coerce(value, width, expr.span)
    }

    pub fn sized_at(&mut self, expr: &'a Expr) -> Evaluated<Term> {
        let value = self.evaluate(expr)?;
        self.sized(value, expr.span)
    }

    pub fn widened(&mut self, expr: &'a Expr, width: u32) -> Evaluated<Term> {
        let value = self.evaluate(expr)?;
        self.widen(value, width, expr.span)
    }

    pub fn number(&mut self, expr: &'a Expr) -> Evaluated<i128> {
        let value = self.evaluate(expr)?;
        self.settle_number(value, expr.span)
    }

    pub fn condition_at(&mut self, closure: Closure<'a>) -> Evaluated<Term> {
        let value = self.force(closure)?;
        self.coerce(value, 1, closure.expr.span)
    }

    pub fn constant_at(&mut self, closure: Closure<'a>) -> Checked<i128> {
        checked(self.force(closure).and_then(|value| self.settle_number(value, closure.expr.span)))
    }

    /// A value that a field could hold, such as `PT`, `CLO` or `7`.
    pub fn field_constant(&mut self, field: usize, closure: Closure<'a>) -> Checked<u64> {
        let (kind, width, span) =
            (self.shape.fields[field].kind, self.shape.fields[field].width, closure.expr.span);
        let expected = if let FieldKind::Enum(id) = kind { Some(id) } else { None };
        let closure = self.shape.resolve(closure);
        let value =
            self.framed(Some(closure.scope), Vec::new(), |this| this.evaluate_among(expected, closure.expr));
        let term = match checked(value)? {
            Value::Enum(id, term) if kind == FieldKind::Enum(id) => term,
            Value::Register(file, term) if kind == FieldKind::Register(file) => term,
            other => checked(self.coerce(other, width, span))?,
        };
        let constant = self.terms.as_constant(term).map(|constant| constant as u64);
        constant.ok_or_else(|| Problem::new(span, "this must be a constant"))
    }

    /// Adds an effect on the current path, and gives its index.
    pub fn emit(&mut self, action: Action, span: Span) -> Evaluated<usize> {
        if self.context != Context::Behaviour {
            return fail(span, "only a `does` block can have this effect");
        }
        let effect = Effect { when: self.terms.all(self.conditions.clone()), action };
        // An operand is evaluated wherever it is named, but constant memory need be read only once.
        let is_repeatable = matches!(effect.action, Action::Load { space: crate::ir::Space::Constant, .. });
        let covers = |earlier: &Effect| {
            earlier.action == effect.action
                && (earlier.when == effect.when || self.terms.as_constant(earlier.when) == Some(1))
        };
        let earlier = is_repeatable.then(|| self.effects.iter().position(covers)).flatten();
        Ok(earlier.unwrap_or_else(|| {
            self.effects.push(effect);
            self.effects.len() - 1
        }))
    }

    fn index(&mut self, base: &'a Expr, index: &'a Expr) -> Evaluated<Value> {
        if let Some((file, number)) = self.numbered_register(base, index)? {
            return self.register(file, number, 1, base.span);
        }
        let whole = self.sized_at(base)?;
        let (low, end) = match &index.value {
            ExprKind::Binary(Binary::Range, low, end) => (self.number(low)?, self.number(end)?),
            _ => match self.evaluate(index)? {
                Value::Bits(position) => {
                    let shifted = self.terms.binary(BinaryOp::ShiftRight, whole, position);
                    return Ok(Value::Bits(self.terms.slice(shifted, 0, 1)));
                }
                other => self.settle_number(other, index.span).map(|bit| (bit, bit.saturating_add(1)))?,
            },
        };
        let width = self.terms.width(whole);
        if low < 0 || low >= end || end > width.into() {
            let problem = Problem::new(index.span, format!("a u{width} has no bits {low}..{end}"));
            return Err(problem
                .help("write the lowest bit first and leave out the end: 8..16 is bits 8 to 15")
                .into());
        }
        Ok(Value::Bits(self.terms.slice(whole, low as u32, (end - low) as u32)))
    }
}
