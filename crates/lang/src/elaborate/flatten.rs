//! Walks an instruction's members into a [`Shape`], once for each combination of its choices.

use super::checks::{check_arity, within};
use super::evaluator::{Context, Evaluator};
use super::globals::Globals;
use super::needs::Contract;
use super::shape::{
    Binding, Body, CONTROL, Closure, Condition, Entry, FORM, Operand, ScopeId, ScopedAlias, Shape,
};
use crate::ast::{Expr, ItemKind, Member, MemberKind, OptionBit, Parameter, Word};
use crate::form::{Direction, Pattern, Role};
use crate::ids::Prose;
use crate::ir::MAX_WIDTH;
use crate::source::{Checked, Problem, Span};
use crate::suggest::did_you_mean;

const MAX_DEPTH: usize = 48;
const MAX_STEPS: usize = 4096;

/// The shape for the current combination of `choices`, with the ISA's control fields.
pub fn flatten<'a>(
    globals: &Globals<'a>,
    body: &'a [Member],
    choices: &mut Choices,
) -> Checked<Shape<'a>> {
    let mut flattener = Flattener::new(globals, choices);
    if let Some(ItemKind::Control(control)) = globals.kind("control") {
        flattener.members(control, &Site::top(CONTROL, Role::Control))?;
    }
    flattener.members(body, &Site::top(FORM, Role::Shown))?;
    flattener.shape.check_needs_are_met()?;
    Ok(flattener.shape)
}

/// Counts through the combinations of choices, like an odometer whose wheels are found on the way.
#[derive(Default)]
pub struct Choices {
    wheels: Vec<Wheel>,
    /// How many choices the current walk has made.
    made: usize,
}

struct Wheel {
    taken: usize,
    alternatives: usize,
}

impl Choices {
    /// Moves to the next combination. Gives false if there is none.
    pub fn advance(&mut self) -> bool {
        self.made = 0;
        while let Some(wheel) = self.wheels.last_mut() {
            wheel.taken += 1;
            if wheel.taken < wheel.alternatives {
                return true;
            }
            self.wheels.pop();
        }
        false
    }

    fn choose(&mut self, alternatives: usize) -> usize {
        if self.made == self.wheels.len() {
            self.wheels.push(Wheel {
                taken: 0,
                alternatives,
            });
        }
        let taken = self.wheels[self.made].taken;
        self.made += 1;
        taken
    }
}

/// Where members are being declared.
#[derive(Clone)]
pub struct Site {
    /// What their expressions see.
    pub scope: ScopeId,
    /// Where their names go. A layout adds names to its user.
    pub target: ScopeId,
    /// The operand that they are part of.
    pub operand: Option<usize>,
    /// The name of that operand, which the names of its fields start with.
    pub owner: Option<String>,
    pub direction: Direction,
    pub role: Role,
}

impl Site {
    pub fn top(scope: ScopeId, role: Role) -> Site {
        Site {
            scope,
            target: scope,
            operand: None,
            owner: None,
            direction: Direction::In,
            role,
        }
    }
}

/// A use of a layout or of an operand's definition.
#[derive(Clone, Copy)]
pub struct Call<'a, 'w> {
    pub callee: &'w Word,
    pub arguments: &'a [Expr],
    /// The names that the arguments see.
    pub scope: ScopeId,
}

pub struct Flattener<'a, 'g> {
    pub globals: &'g Globals<'a>,
    pub shape: Shape<'a>,
    choices: &'g mut Choices,
    depth: usize,
    steps: usize,
}

impl<'a, 'g> Flattener<'a, 'g> {
    pub fn new(globals: &'g Globals<'a>, choices: &'g mut Choices) -> Self {
        Flattener {
            globals,
            shape: Shape::new(),
            choices,
            depth: 0,
            steps: 0,
        }
    }

    pub fn evaluator(&self) -> Evaluator<'a, '_> {
        Evaluator::new(self.globals, &self.shape, Context::Fields)
    }

    /// Runs `inner` one level deeper, unless that is past the limits.
    pub fn nested<T>(
        &mut self,
        span: Span,
        inner: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        self.steps += 1;
        if self.depth == MAX_DEPTH || self.steps > MAX_STEPS {
            let message =
                format!("layouts and operands nest past {MAX_DEPTH} levels or {MAX_STEPS} members");
            return Err(Problem::new(span, message).help("does one of them use itself?"));
        }
        self.depth += 1;
        let outcome = inner(self);
        self.depth -= 1;
        outcome
    }

    /// Adds the members to the shape, but of their `form`s only the one that is chosen.
    pub fn members(
        &mut self,
        members: impl IntoIterator<Item = &'a Member> + Clone,
        site: &Site,
    ) -> Checked<()> {
        let is_form = |member: &&Member| matches!(member.value, MemberKind::Form { .. });
        let forms: Vec<&Member> = members.clone().into_iter().filter(is_form).collect();
        let chosen = (!forms.is_empty()).then(|| forms[self.choices.choose(forms.len())]);
        for member in members {
            if !is_form(&member) || chosen.is_some_and(|form| std::ptr::eq(form, member)) {
                self.nested(member.span, |this| this.member(member, site))?;
            }
        }
        Ok(())
    }

    /// A new scope under `parent`, in which each parameter stands for its argument.
    pub fn bind(
        &mut self,
        call: Call<'a, '_>,
        parameters: &'a [Parameter],
        parent: ScopeId,
    ) -> Checked<ScopeId> {
        check_arity(call.callee, parameters.len(), call.arguments.len())?;
        let scope = self.shape.add_scope(parent);
        for (parameter, argument) in parameters.iter().zip(call.arguments) {
            let entry = Entry {
                name: &parameter.name,
                binding: Binding::Parameter(Closure::new(argument, call.scope)),
                doc: Prose::default(),
            };
            self.shape.declare(scope, entry)?;
        }
        Ok(scope)
    }

    /// Notes that a member at `span` uses these bits of the word.
    pub fn note_bits(&mut self, mask: u128, span: Span) {
        if let Some(top) = mask.checked_ilog2()
            && self.shape.highest_bit.is_none_or(|(known, _)| top > known)
        {
            self.shape.highest_bit = Some((top, span));
        }
    }

    fn member(&mut self, member: &'a Member, site: &Site) -> Checked<()> {
        let scope = site.scope;
        let doc = self.globals.prose(member.span);
        let close = |expr: &'a Expr| Closure::new(expr, scope);
        let condition = |holds: &'a Expr, message: &'a Option<Word>| Condition {
            holds: close(holds),
            message: message.as_ref(),
        };
        match &member.value {
            MemberKind::Let(name, value) => {
                let binding = Binding::Let(close(value));
                self.shape
                    .declare(site.target, Entry { name, binding, doc })?;
            }
            MemberKind::Text(name, text) => {
                let binding = Binding::Text(close(text));
                self.shape
                    .declare(site.target, Entry { name, binding, doc })?;
            }
            MemberKind::Field(field) => self.field(field, doc, site)?,
            MemberKind::Fixed(fixed) => {
                let pattern = self.pattern(close(&fixed.bits), Some(close(&fixed.value)))?;
                self.shape.fixed.push(pattern);
            }
            MemberKind::Ignored { bits, .. } if bits.as_name() == Some("rest") => {
                self.shape.ignores_rest = true;
            }
            MemberKind::Ignored { bits, value } => {
                let pattern = self.pattern(close(bits), value.as_ref().map(close))?;
                self.shape.ignored.push(pattern);
            }
            MemberKind::Reserved(bits) => {
                self.shape.reserved |= self.pattern(close(bits), None)?.mask;
            }
            MemberKind::Length(bits) => {
                self.shape.length = Some((within(bits, 8..=MAX_WIDTH)?, bits.span));
            }
            MemberKind::Use { layout, arguments } => self.use_layout(layout, arguments, site)?,
            MemberKind::Needs(_) => {
                let message = "`needs` belongs in a layout, outside its forms and options";
                return Err(Problem::new(member.span, message));
            }
            MemberKind::Form { name, body } => {
                self.shape.path.push(name.value.clone());
                if doc != Prose::default() {
                    self.shape.docs.push(doc);
                }
                self.members(body, site)?;
            }
            MemberKind::Option(option) => self.option(option, doc, site)?,
            MemberKind::Prefix(text) => self.shape.prefix = Some(close(text)),
            MemberKind::Suffix(text) => self.shape.suffix = Some(close(text)),
            MemberKind::Guard(holds) => self.shape.guards.push(close(holds)),
            MemberKind::Where(holds, message) => {
                self.shape.constraints.push(condition(holds, message))
            }
            MemberKind::Legal(holds, message) => {
                self.shape.legality.push(condition(holds, message))
            }
            MemberKind::Quirk(quirk) => self.shape.quirks.push((quirk, scope)),
            MemberKind::Assume(name, value) => self.shape.assumptions.push((name, close(value))),
            MemberKind::Alias(source) => {
                self.shape.aliases.push(ScopedAlias { source, scope, doc })
            }
            MemberKind::Does { atomic, body } => {
                self.shape.does.push(Body { block: body, scope });
                self.shape.source.push(self.globals.quote(member.span));
                self.shape.atomic |= atomic;
            }
            MemberKind::Regardless(holds, block) => {
                self.shape.regardless.push((close(holds), block));
                self.shape.source.push(self.globals.quote(member.span));
            }
            MemberKind::Value(value) => {
                self.enclosing_operand(site, member)?.value = Some(close(value));
            }
            MemberKind::Assign(name, block) => {
                self.enclosing_operand(site, member)?.assign = Some((name, Body { block, scope }));
            }
        }
        Ok(())
    }

    fn option(&mut self, option: &'a OptionBit, doc: Prose, site: &Site) -> Checked<()> {
        let OptionBit { name, spelling, .. } = option;
        let chosen = self.choices.choose(2) == 1;
        let binding = Binding::Option { chosen, spelling };
        self.shape
            .declare(site.target, Entry { name, binding, doc })?;
        let Pattern { mask, .. } = self.pattern(Closure::new(&option.bit, site.scope), None)?;
        if chosen {
            self.shape.fixed.push(Pattern { mask, value: mask });
            self.shape.path.push(name.value.clone());
            self.members(&option.with, site)
        } else {
            self.shape.fixed.push(Pattern { mask, value: 0 });
            self.members(&option.without, site)
        }
    }

    fn use_layout(&mut self, callee: &'a Word, arguments: &'a [Expr], site: &Site) -> Checked<()> {
        let name = self.shape.passed(site.scope, &callee.value);
        let Some(ItemKind::Layout(layout)) = self.globals.kind(name) else {
            let message = format!("there is no layout called `{}`", callee.value);
            let help = did_you_mean(&callee.value, self.globals.item_names());
            return Err(Problem::new(callee.span, message).suggest(help));
        };
        let call = Call {
            callee,
            arguments,
            scope: site.scope,
        };
        let scope = self.bind(call, &layout.parameters, site.target)?;
        let inner = Site {
            scope,
            ..site.clone()
        };
        let first = self.shape.declarations(site.target);
        // A user's spec may be older than the needs of a built-in layout, and must still load.
        let item = self.globals.items[name];
        let is_built_in = !self.globals.sources.is_requested(item.span);
        let contract = Contract::new(callee, item, &layout.body, first).filter(|_| !is_built_in);
        if let Some(contract) = &contract {
            self.shape.set_contract(scope, site.scope, contract.clone());
        }
        let is_needs = |member: &Member| matches!(member.value, MemberKind::Needs(_));
        self.members(
            layout.body.iter().filter(|member| !is_needs(member)),
            &inner,
        )?;
        if let Some(mut contract) = contract {
            contract.own.end = self.shape.declarations(site.target);
            self.shape.set_contract(scope, site.scope, contract);
        }
        Ok(())
    }

    fn pattern(&mut self, bits: Closure<'a>, value: Option<Closure<'a>>) -> Checked<Pattern> {
        let pattern = self.evaluator().pattern(bits, value)?;
        self.note_bits(pattern.mask, bits.expr.span);
        Ok(pattern)
    }

    fn enclosing_operand(&mut self, site: &Site, member: &Member) -> Checked<&mut Operand<'a>> {
        let Some(operand) = site.operand else {
            let problem = Problem::new(member.span, "only an `operand` has `value` and `assign`");
            return Err(problem.help("use `let` to name a value"));
        };
        Ok(&mut self.shape.operands[operand])
    }
}
