//! Walks an instruction's members into a [`Shape`], once for each combination of its choices.

use super::Checked;
use super::evaluator::{Context, Evaluator};
use super::globals::{Globals, check_arity, within};
use super::shape::{Binding, CONTROL, Closure, Condition, Entry, FORM, ScopeId, Shape};
use crate::ast::{Expr, ExprKind, ItemKind, Member, MemberKind, Parameter, Word};
use crate::ir::MAX_WIDTH;
use crate::source::{Problem, Span};
use crate::{Direction, Pattern, Prose, Role, did_you_mean};

const MAX_DEPTH: usize = 48;
const MAX_STEPS: usize = 4096;

/// Counts through the combinations of choices, like an odometer whose wheels are found on the way.
#[derive(Default)]
pub struct Choices {
    /// The alternative taken, and how many there are.
    wheels: Vec<(usize, usize)>,
    reached: usize,
}

impl Choices {
    fn choose(&mut self, alternatives: usize) -> usize {
        if self.reached == self.wheels.len() {
            self.wheels.push((0, alternatives));
        }
        self.reached += 1;
        self.wheels[self.reached - 1].0
    }

    /// Moves to the next combination, if there is one.
    pub fn advance(&mut self) -> bool {
        self.reached = 0;
        while let Some((taken, alternatives)) = self.wheels.pop() {
            if taken + 1 < alternatives {
                self.wheels.push((taken + 1, alternatives));
                return true;
            }
        }
        false
    }
}

/// Where members are being declared.
#[derive(Clone)]
pub struct Site {
    /// What their expressions see.
    pub scope: ScopeId,
    /// Where their names go. A layout adds names to its user.
    pub target: ScopeId,
    pub operand: Option<usize>,
    /// The name of the operand that they are part of.
    pub owner: Option<String>,
    pub direction: Direction,
    pub role: Role,
}

impl Site {
    pub fn top(scope: ScopeId, role: Role) -> Site {
        Site { scope, target: scope, operand: None, owner: None, direction: Direction::In, role }
    }
}

pub struct Flattener<'a, 'g> {
    pub globals: &'g Globals<'a>,
    pub shape: Shape<'a>,
    choices: &'g mut Choices,
    depth: usize,
    steps: usize,
}

pub fn flatten<'a>(globals: &Globals<'a>, body: &'a [Member], choices: &mut Choices) -> Checked<Shape<'a>> {
    let mut flattener = Flattener::new(globals, choices);
    if let Some(ItemKind::Control(control)) = globals.kind("control") {
        flattener.members(control, &Site::top(CONTROL, Role::Control))?;
    }
    flattener.members(body, &Site::top(FORM, Role::Shown))?;
    Ok(flattener.shape)
}

impl<'a, 'g> Flattener<'a, 'g> {
    pub fn new(globals: &'g Globals<'a>, choices: &'g mut Choices) -> Self {
        Flattener { globals, shape: Shape::new(), choices, depth: 0, steps: 0 }
    }

    pub fn evaluator(&self) -> Evaluator<'a, '_> {
        Evaluator::new(self.globals, &self.shape, Context::Fields)
    }

    pub fn nested<T>(&mut self, span: Span, inner: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.steps += 1;
        if self.depth == MAX_DEPTH || self.steps > MAX_STEPS {
            let message = format!("layouts and operands nest past {MAX_DEPTH} levels or {MAX_STEPS} members");
            return Err(Problem::new(span, message).help("does one of them use itself?"));
        }
        self.depth += 1;
        let outcome = inner(self);
        self.depth -= 1;
        outcome
    }

    pub fn members(&mut self, members: &'a [Member], site: &Site) -> Checked<()> {
        let is_form = |member: &&Member| matches!(member.value, MemberKind::Form { .. });
        let forms: Vec<&Member> = members.iter().filter(is_form).collect();
        let chosen = (!forms.is_empty()).then(|| forms[self.choices.choose(forms.len())]);
        for member in members {
            if !is_form(&member) || chosen.is_some_and(|form| std::ptr::eq(form, member)) {
                self.nested(member.span, |this| this.member(member, site))?;
            }
        }
        Ok(())
    }

    fn member(&mut self, member: &'a Member, site: &Site) -> Checked<()> {
        let close = |expr: &'a Expr| Closure { expr, scope: site.scope };
        let doc = self.globals.prose(member.span);
        let mut declare = |name, binding| self.shape.declare(site.target, Entry { name, binding, doc });
        match &member.value {
            MemberKind::Let(name, value) => declare(name, Binding::Let(close(value)))?,
            MemberKind::Text(name, text) => declare(name, Binding::Text(close(text)))?,
            MemberKind::Field(field) => self.field(field, doc, site)?,
            MemberKind::Fixed { bits, value } => {
                let pattern = self.pattern(close(bits), Some(close(value)))?;
                self.shape.fixed.push(pattern);
            }
            MemberKind::Ignored { bits: Expr { value: ExprKind::Name(name), .. }, .. } if name == "rest" => {
                self.shape.ignores_rest = true;
            }
            MemberKind::Ignored { bits, value } => {
                let pattern = self.pattern(close(bits), value.as_ref().map(close))?;
                self.shape.ignored.push(pattern);
            }
            MemberKind::Reserved(bits) => self.shape.reserved |= self.pattern(close(bits), None)?.mask,
            MemberKind::Length(bits) => self.shape.length = Some((within(bits, 8, MAX_WIDTH)?, bits.span)),
            MemberKind::Use { layout, arguments } => self.use_layout(layout, arguments, site)?,
            MemberKind::Form { name, body } => {
                self.shape.path.push(name.value.clone());
                self.shape.docs.extend((doc != Prose::default()).then_some(doc));
                self.members(body, site)?;
            }
            MemberKind::Option { name, spelling, bit, with, without } => {
                let chosen = self.choices.choose(2) == 1;
                declare(name, Binding::Option { chosen, spelling })?;
                let mask = self.pattern(close(bit), None)?.mask;
                self.shape.fixed.push(Pattern { mask, value: if chosen { mask } else { 0 } });
                self.shape.path.extend(chosen.then(|| name.value.clone()));
                self.members(if chosen { with } else { without }, site)?;
            }
            MemberKind::Prefix(text) => self.shape.prefix = Some(close(text)),
            MemberKind::Suffix(text) => self.shape.suffix = Some(close(text)),
            MemberKind::Guard(condition) => self.shape.guards.push(close(condition)),
            MemberKind::Where(holds, message) => {
                self.shape.constraints.push(Condition { holds: close(holds), message: message.as_ref() });
            }
            MemberKind::Legal(holds, message) => {
                self.shape.legality.push(Condition { holds: close(holds), message: message.as_ref() });
            }
            MemberKind::Assume(name, value) => self.shape.assumptions.push((name, close(value))),
            MemberKind::Alias(alias) => self.shape.aliases.push((alias, site.scope, doc)),
            MemberKind::Does { atomic, body } => {
                self.shape.does.push((body, site.scope));
                self.shape.source.push(self.globals.quote(member.span));
                self.shape.atomic |= atomic;
            }
            MemberKind::Regardless(condition, body) => {
                self.shape.regardless.push((close(condition), body));
                self.shape.source.push(self.globals.quote(member.span));
            }
            MemberKind::Value(value) => {
                self.shape.operands[enclosing(site, member)?].value = Some(close(value))
            }
            MemberKind::Assign(name, body) => {
                self.shape.operands[enclosing(site, member)?].assign = Some((name, body, site.scope));
            }
        }
        Ok(())
    }

    fn use_layout(&mut self, name: &'a Word, arguments: &'a [Expr], site: &Site) -> Checked<()> {
        let Some(ItemKind::Layout { parameters, body }) =
            self.globals.kind(self.shape.passed(site.scope, &name.value))
        else {
            return Err(Problem::new(name.span, format!("there is no layout called `{}`", name.value))
                .suggest(did_you_mean(&name.value, self.globals.items.keys().copied())));
        };
        let scope = self.bind(name, parameters, arguments, site.scope, site.target)?;
        self.members(body, &Site { scope, ..site.clone() })
    }

    /// A new scope under `parent`, in which each parameter stands for its argument.
    pub fn bind(
        &mut self,
        callee: &Word,
        parameters: &'a [Parameter],
        arguments: &'a [Expr],
        caller: ScopeId,
        parent: ScopeId,
    ) -> Checked<ScopeId> {
        check_arity(callee, parameters.len(), arguments.len())?;
        let scope = self.shape.add_scope(parent);
        for (parameter, expr) in parameters.iter().zip(arguments) {
            let binding = Binding::Parameter(Closure { expr, scope: caller });
            self.shape.declare(scope, Entry { name: &parameter.name, binding, doc: Prose::default() })?;
        }
        Ok(scope)
    }

    fn pattern(&mut self, bits: Closure<'a>, value: Option<Closure<'a>>) -> Checked<Pattern> {
        let pattern = self.evaluator().pattern(bits, value)?;
        self.reach(pattern.mask, bits.expr.span);
        Ok(pattern)
    }

    pub fn reach(&mut self, mask: u128, span: Span) {
        if let Some(top) = mask.checked_ilog2()
            && self.shape.reach.is_none_or(|(known, _)| top > known)
        {
            self.shape.reach = Some((top, span));
        }
    }
}

fn enclosing(site: &Site, member: &Member) -> Checked<usize> {
    site.operand.ok_or_else(|| {
        Problem::new(member.span, "only an `operand` has `value` and `assign`")
            .help("use `let` to name a value")
    })
}
