//! One instruction as C statements.

use std::collections::BTreeSet;

use sassure_lang::Isa;
use sassure_lang::ir::{Action, Input, LANES, Node, Space, Term, Terms};

use super::burst::Burst;
use super::flow::{Step, Target, Variable};
use super::memory::{Kind, Memory, POINTER_SPAN, Reach, Region, access, parameter_name};
use crate::c::{Helpers, bare};

/// A longer expression gets a name.
const MOST_COLUMNS: usize = 100;

/// What the statements of one phase share.
pub struct Context<'a> {
    pub isa: &'a Isa,
    pub memory: &'a Memory,
    pub helpers: &'a mut Helpers,
    pub bursts: &'a [Burst],
    /// Whether each thread has its own row of local memory.
    pub has_barriers: bool,
    /// What the text has read so far.
    pub read: BTreeSet<Variable>,
}

impl Context<'_> {
    pub fn name(&self, variable: Variable) -> String {
        match variable {
            Variable::Call(depth) => format!("call{depth}"),
            Variable::Register(file, number) => {
                let own = self.isa[file]
                    .register_name(number)
                    .replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "");
                if self.isa[file].prefix.is_some() { own } else { format!("state_{own}") }
            }
        }
    }

    pub fn width(&self, variable: Variable) -> u32 {
        if let Variable::Register(file, _) = variable { self.isa[file].width } else { 64 }
    }
}

/// `go` gives the statement that goes to a target. The step's `otherwise` is left to the caller.
pub fn lines(
    context: &mut Context,
    number: usize,
    step: &Step,
    go: &mut dyn FnMut(Target) -> String,
) -> Result<Vec<String>, String> {
    let terms = &step.behaviour.terms;
    let mut uses = vec![0; terms.len()];
    let mut count = |term: Term| uses[term.index()] += 1;
    terms.iter().for_each(|term| terms.node(term).for_each_operand(&mut count));
    step.behaviour.effects.iter().for_each(|effect| effect.for_each_term(&mut count));
    let mut statement =
        Statement { context, number, step, terms, uses, values: vec![None; terms.len()], lines: Vec::new() };
    let guard = statement.condition(step.behaviour.guard)?;
    let mut lines = std::mem::take(&mut statement.lines);
    statement.effects(go)?;
    lines.extend(under(guard, statement.lines));
    Ok(lines)
}

fn under(condition: Option<String>, lines: Vec<String>) -> Vec<String> {
    match (condition, &lines[..]) {
        (None, _) => lines,
        (Some(condition), [only]) if !only.starts_with("if") && !only.starts_with("const") => {
            vec![format!("if ({}) {only}", bare(&condition))]
        }
        (Some(condition), _) => {
            [vec![format!("if ({}) {{", bare(&condition))], indented(lines), vec!["}".to_owned()]].concat()
        }
    }
}

pub fn indented(lines: Vec<String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("  {line}")).collect()
}

struct Statement<'a, 'c> {
    context: &'a mut Context<'c>,
    number: usize,
    step: &'a Step,
    terms: &'a Terms,
    /// By term.
    uses: Vec<u32>,
    values: Vec<Option<String>>,
    lines: Vec<String>,
}

impl Statement<'_, '_> {
    fn condition(&mut self, term: Term) -> Result<Option<String>, String> {
        (!self.step.is_sure(term)).then(|| self.value(term)).transpose()
    }

    fn value(&mut self, term: Term) -> Result<String, String> {
        if let Some(known) = &self.values[term.index()] {
            return Ok(known.clone());
        }
        let text = match self.terms.node(term) {
            _ if let Some(variable) = self.step.variable(term) => {
                self.context.read.insert(variable);
                self.context.name(variable)
            }
            Node::Outcome(effect) => format!("loaded{effect}"),
            Node::Input(input) => self.input(input)?,
            node => {
                let mut operands = Vec::new();
                node.for_each_operand(|operand| operands.push(operand));
                operands.into_iter().try_for_each(|operand| self.value(operand).map(drop))?;
                let (values, helpers) = (&self.values, &mut self.context.helpers);
                let text = helpers.expression(self.terms, term, |operand| {
                    values[operand.index()].clone().unwrap_or_default()
                });
                text.map_err(|what| format!("C has no {what}"))?
            }
        };
        let is_plain = !text.contains('(') || self.terms.as_constant(term).is_some();
        self.values[term.index()] = Some(text.clone());
        if !is_plain && (self.uses[term.index()] > 1 || text.len() > MOST_COLUMNS) {
            self.pinned(term)
        } else {
            Ok(text)
        }
    }

    /// The value under a name of its own, which a later write cannot change.
    fn pinned(&mut self, term: Term) -> Result<String, String> {
        let (text, name) = (self.value(term)?, format!("t{}", term.index()));
        if text == name || self.terms.as_constant(term).is_some() {
            return Ok(text);
        }
        self.lines.push(format!(
            "const {} {name} = {};",
            self.context.helpers.kind(self.terms.width(term)),
            bare(&text)
        ));
        self.values[term.index()] = Some(name.clone());
        Ok(name)
    }

    fn input(&self, input: Input) -> Result<String, String> {
        let along = |name: &str, axis: usize| format!("{name}{}", ["x", "y", "z"][axis]);
        let size = |kind| {
            format!(
                "{}u",
                self.context
                    .memory
                    .regions
                    .iter()
                    .find(|region| region.kind == kind)
                    .and_then(|region| region.size)
                    .unwrap_or(0)
            )
        };
        Ok(match input {
            Input::Thread(axis) => along("", axis),
            Input::Block(axis) => along("block.", axis),
            Input::BlockDim(axis) => along("size.", axis),
            Input::GridDim(axis) => along("grid.", axis),
            Input::Lane => format!("(((z * size.y + y) * size.x + x) % {LANES}u)"),
            Input::Votes => "last.votes".to_owned(),
            Input::Voters => "last.voters".to_owned(),
            Input::DynamicShared => format!("{}u", self.context.memory.dynamic_shared),
            Input::SharedSize => size(Kind::Shared),
            Input::LocalSize => size(Kind::Local),
            _ => return Err(format!("it reads `{}`", crate::names::input(input))),
        })
    }

    fn effects(&mut self, go: &mut dyn FnMut(Target) -> String) -> Result<(), String> {
        let (step, bursts) = (self.step, self.context.bursts);
        let deferred = bursts.iter().find(|burst| burst.load == self.number);
        for (place, effect) in step.behaviour.effects.iter().enumerate() {
            let lines = match (&effect.action, access(self.terms, &effect.action), deferred) {
                (_, Some((space, address, _)), Some(burst)) => {
                    let (address, name) = (self.value(address)?, self.context.name(burst.variable));
                    let index = self.index(&self.context.memory.regions[burst.from], space, &address);
                    self.lines.push(format!("{name}_from = {index}, {name}_is_far = 1;"));
                    return Ok(());
                }
                (Action::Load { .. }, Some(access), _) => {
                    self.load(place, access, step.is_sure(effect.when))?
                }
                (&Action::Store { value, .. }, Some(access), _) => self.store(place, access, value)?,
                (&Action::Barrier { vote, .. }, ..) => {
                    vec![format!("next.votes += {}, next.voters++;", bare(&self.value(vote)?))]
                }
                _ => continue,
            };
            if !lines.is_empty() {
                let when = self.condition(effect.when)?;
                self.lines.extend(under(when, lines));
            }
        }
        let conditions = step.edges.iter().map(|&(when, _)| when).filter(|&when| !step.is_sure(when));
        if step.writes().next().is_some() && step.writes().count() + conditions.clone().count() > 1 {
            let needed = step.writes().flat_map(|(_, when, value)| [when, value]).chain(conditions);
            needed.into_iter().try_for_each(|term| self.pinned(term).map(drop))?;
        }
        for (variable, when, value) in step.writes() {
            let (when, value, name) =
                (self.condition(when)?, self.value(value)?, self.context.name(variable));
            let near = bursts
                .iter()
                .find(|burst| burst.variable == variable)
                .map(|_| format!(", {name}_is_far = 0"));
            self.lines
                .extend(under(when, vec![format!("{name} = {}{};", bare(&value), near.unwrap_or_default())]));
        }
        for &(when, target) in &step.edges {
            let when = self.condition(when)?;
            self.lines.extend(under(when, vec![go(target)]));
        }
        Ok(())
    }

    fn index(&self, region: &Region, space: Space, address: &str) -> String {
        let offset = if region.base(space) == 0 {
            address.to_owned()
        } else {
            format!("({address} - {})", base(region, space))
        };
        if region.element == 1 { bare(&offset).to_owned() } else { format!("{offset} / {}", region.element) }
    }

    fn element(&self, region: &Region, index: &str, nth: u32) -> String {
        let row = if region.kind == Kind::Local && self.context.has_barriers { "[thread]" } else { "" };
        format!("{}{row}[{index}{}]", region.name, if nth == 0 { String::new() } else { format!(" + {nth}") })
    }

    fn fetched(&mut self, region: &Region, index: &str, bytes: u32) -> String {
        let kind = self.context.helpers.kind(8 * bytes);
        let part = |nth| {
            if nth == 0 {
                self.element(region, index, 0)
            } else {
                format!("({kind}){} << {}", self.element(region, index, nth), 8 * region.element * nth)
            }
        };
        Vec::from_iter((0..bytes / region.element).map(part)).join(" | ")
    }

    /// The statements for each region that the access may reach, under a test of its address if there are several.
    fn chosen(
        &mut self,
        regions: &[usize],
        (space, address, bytes): (Space, Term, u32),
        mut lines: impl FnMut(&mut Self, &Region, &str) -> Vec<String>,
    ) -> Result<Vec<String>, String> {
        let memory = self.context.memory;
        let is_once = matches!(regions, [only] if memory.regions[*only].element == bytes)
            && self.context.bursts.is_empty();
        let (address, mut all) =
            (if is_once { self.value(address)? } else { self.pinned(address)? }, Vec::new());
        for (nth, region) in regions.iter().map(|&region| &memory.regions[region]).enumerate() {
            let index = self.index(region, space, &address);
            let own = lines(self, region, &index);
            let test = format!(
                "if ({address} - {} < UINT64_C({:#x})) ",
                base(region, space),
                region.size.unwrap_or(POINTER_SPAN)
            );
            match (nth == 0, nth + 1 == regions.len()) {
                (true, true) => return Ok(own),
                (is_first, is_last) => all.push(format!(
                    "{}{}{{",
                    if is_first { "" } else { "} else " },
                    if is_last { "" } else { &test }
                )),
            }
            all.extend(indented(own));
        }
        Ok([all, vec!["}".to_owned()]].concat())
    }

    fn load(
        &mut self,
        place: usize,
        access: (Space, Term, u32),
        is_sure: bool,
    ) -> Result<Vec<String>, String> {
        let Some(outcome) = self.terms.iter().find(|&term| self.terms.node(term) == Node::Outcome(place))
        else {
            return Ok(Vec::new());
        };
        let (memory, bytes, name) = (self.context.memory, access.2, format!("loaded{place}"));
        let lines = match &memory.reaches[&(self.number, place)] {
            &Reach::Parameter(nth, bit) => {
                let whole = memory
                    .pointed_to(nth)
                    .map_or_else(|| parameter_name(nth), |region| base(region, Space::Global));
                let part = format!(
                    "({}){}",
                    self.context.helpers.kind(8 * bytes),
                    if bit == 0 { whole } else { format!("({whole} >> {bit})") }
                );
                vec![format!("{name} = {};", bare(&self.context.helpers.masked(part, 8 * bytes)))]
            }
            Reach::Regions(regions) => self.chosen(regions, access, |this, region, index| {
                vec![format!("{name} = {};", this.fetched(region, index, bytes))]
            })?,
        };
        let kind = self.context.helpers.kind(self.terms.width(outcome));
        match &lines[..] {
            // With no store to come, the load can stand where its value is used.
            [only]
                if is_sure
                    && self.uses[outcome.index()] == 1
                    && self.step.behaviour.effects.len() == 2
                    && self.step.writes().count() == 1 =>
            {
                self.values[outcome.index()] =
                    Some(format!("({})", &only[name.len() + " = ".len()..only.len() - 1]));
                Ok(Vec::new())
            }
            _ => {
                self.lines.push(format!("{kind} {name} = 0;"));
                Ok(lines)
            }
        }
    }

    fn store(
        &mut self,
        place: usize,
        access: (Space, Term, u32),
        value: Term,
    ) -> Result<Vec<String>, String> {
        let (memory, bursts, bytes) = (self.context.memory, self.context.bursts, access.2);
        let Reach::Regions(regions) = &memory.reaches[&(self.number, place)] else {
            return Err("it stores to a parameter".to_owned());
        };
        let is_whole = matches!(regions[..], [only] if memory.regions[only].element == bytes);
        let own = bursts.iter().position(|burst| burst.store == self.number);
        let value = if is_whole || own.is_some() { self.value(value)? } else { self.pinned(value)? };
        self.chosen(regions, access, |this, region, index| {
            let part = |nth| {
                let shifted = if nth == 0 {
                    value.clone()
                } else {
                    format!("({value} >> {})", 8 * region.element * nth)
                };
                format!("{} = ({}){shifted};", this.element(region, index, nth), region.element_type())
            };
            let (stores, mut lines) = (Vec::from_iter((0..bytes / region.element).map(part)), Vec::new());
            for (number, burst) in bursts.iter().enumerate().filter(|_| region.kind == Kind::Shared) {
                lines.push(format!("withdraw(burst{number}, {}, {index}, {});", burst.rounds, burst.elements));
            }
            let Some(number) = own else { return [lines, stores].concat() };
            let (burst, far) = (&bursts[number], format!("{value}_is_far"));
            let fetch = format!(
                "if ({far}) {value} = {};",
                this.fetched(&memory.regions[burst.from], &format!("{value}_from"), bytes)
            );
            let stays =
                format!("round{number}++ >= {} || !{far} || !joins(&burst{number}[round{number} - 1], {value}_from, {index}, {})", burst.rounds, burst.elements);
            [lines, under(Some(stays), [vec![fetch], stores].concat())].concat()
        })
    }
}

fn base(region: &Region, space: Space) -> String {
    if region.size.is_none() {
        region.name.to_uppercase()
    } else {
        format!("UINT64_C({:#x})", region.base(space))
    }
}
