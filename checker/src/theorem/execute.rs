//! Runs a theorem's code on terms, for one lane, along one way that its registers can alias.
//!
//! Branches are if-converted: each instruction runs under the condition that control reaches it.
//! The earliest waiting instruction goes first, so paths merge, and a loop is unrolled for as long as
//! the solver finds that it can go round again.
//!
//! Each term and effect is modelled, or is unknown, or is an obstacle, so the matches on them have
//! no catch-all.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_codec::Parsed;
use sassure_lang::ir::{
    Action, Behaviour, BinaryOp, Builder, Effect, Input, Node, Order, Recall, Space, Term,
};
use sassure_lang::{FieldKind, FileId, Isa, Theorem};

use super::memory::{Byte, Memory};
use super::registers::{Forks, Register, Registers};
use super::statement::Statement;
use crate::solver::Solver;
use crate::symbolic::{Symbolic, fresh};
use crate::verdict::Reason;

/// The jumps back that one path may make, in all of its loops.
const MAX_ROUNDS: usize = 256;

const IN_BOUNDS: &str = "every access is within the bounds of its memory";
const ALONE: &str = "no other thread stores to this memory meanwhile, even one of the same warp";
const AT_ZERO: &str = "the code lies at offset 0, since it has an absolute target";

/// The theorem along one way that its registers can alias.
pub struct Path {
    pub terms: Builder,
    pub start: Start,
    /// All that is known of the registers' numbers, and what that means for their starting values.
    pub allocation: Term,
    /// The rest of `requires`.
    pub requires: Term,
    pub ensures: Term,
    /// True if every instruction is legal.
    pub is_legal: Term,
    /// True if some access faults for its alignment.
    pub is_misaligned: Term,
    /// Notes on inferred behaviour and on what else is assumed, each after when it applies.
    pub inferences: Vec<(Term, String)>,
    /// Reasons why nothing can be proved, each after when it applies.
    pub obstacles: Vec<(Term, Reason)>,
}

/// What a counterexample has to give values for.
pub struct Start {
    pub parameters: Vec<Term>,
    /// The registers whose starting values are read.
    pub registers: Vec<Register>,
    /// The bytes of memory whose starting values are read.
    pub bytes: Vec<Byte>,
    /// Where each of the code's accesses starts.
    pub accesses: Vec<(Space, Term)>,
}

pub fn run<'a>(
    statement: &'a Statement,
    solver: &'a mut Solver,
    forks: Forks<'a>,
) -> Result<Path, Reason> {
    let theorem = statement.theorem;
    let mut machine = Machine::new(statement, solver, forks);
    let premises = statement.premises();
    machine.registers.allocation = machine.clauses(&premises.of_numbers)?;
    machine.requires = machine.clauses(&premises.of_values)?;
    machine.code()?;
    let ensures = machine.clauses(&[theorem.ensures])?;
    machine.registers.relate_starting_values();

    Ok(Path {
        terms: machine.registers.terms,
        start: Start {
            parameters: machine.parameters,
            registers: machine.registers.initial,
            bytes: machine.memory.initial,
            accesses: machine.memory.accesses,
        },
        allocation: machine.registers.allocation,
        requires: machine.requires,
        ensures,
        is_legal: machine.is_legal,
        is_misaligned: machine.is_misaligned,
        inferences: machine.inferences,
        obstacles: machine.obstacles,
    })
}

/// A jump that an instruction may make.
#[derive(Clone, Copy)]
struct Jump {
    when: Term,
    target: Term,
}

struct Machine<'a> {
    statement: &'a Statement<'a>,
    isa: &'a Isa,
    theorem: &'a Theorem,
    registers: Registers<'a>,
    memory: Memory,
    parameters: Vec<Term>,
    /// The part of `requires` that is not in the allocation.
    requires: Term,
    /// The present instruction, for messages.
    text: &'a str,
    /// True if control reaches the present instruction.
    is_reached: Term,
    /// The variables, other than registers, that may differ from lane to lane.
    varying: FxHashSet<Term>,
    inputs: FxHashMap<Input, Term>,
    /// Where the code lies, which may be anywhere.
    base: Term,
    /// True if an instruction has let the warp's other lanes run.
    has_yielded: Term,
    is_legal: Term,
    is_misaligned: Term,
    inferences: Vec<(Term, String)>,
    obstacles: Vec<(Term, Reason)>,
}

impl<'a> Machine<'a> {
    fn new(statement: &'a Statement, solver: &'a mut Solver, forks: Forks<'a>) -> Self {
        let isa = statement.codec.isa();
        let theorem = statement.theorem;
        let mut terms = Builder::default();
        let parameters = theorem.parameters.iter();
        let parameters = parameters.map(|one| fresh(&mut terms, one.width)).collect();
        let always = terms.boolean(true);
        let never = terms.boolean(false);
        let mut inferences = Vec::new();
        let base = if statement.has_absolute_target() {
            inferences.push((always, AT_ZERO.to_owned()));
            terms.constant(0, Input::Pc.width())
        } else {
            fresh(&mut terms, Input::Pc.width())
        };
        Machine {
            statement,
            isa,
            theorem,
            parameters,
            text: "",
            varying: FxHashSet::default(),
            inputs: FxHashMap::default(),
            memory: Memory::default(),
            requires: always,
            is_reached: always,
            is_legal: always,
            is_misaligned: never,
            has_yielded: never,
            base,
            registers: Registers::new(terms, isa, solver, forks),
            inferences,
            obstacles: Vec::new(),
        }
    }

    fn terms(&mut self) -> &mut Builder {
        &mut self.registers.terms
    }

    /// The condition that all these terms of the theorem hold.
    fn clauses(&mut self, roots: &[Term]) -> Result<Term, Reason> {
        let source = &self.theorem.terms;
        let mut copies = FxHashMap::default();
        for term in source.cone(roots.iter().copied()) {
            let width = source.width(term);
            let copy = match source.node(term).map(|operand| copies[&operand]) {
                Node::Var(parameter) => self.parameters[parameter],
                Node::Register(file, number) => self.registers.starting_value(file, number)?,
                Node::Final(file, number) => self.read(file, number)?,
                Node::Apply(function, address) => {
                    self.recall(Recall::of_function(function), address)
                }
                Node::Input(Input::Pc) => self.base,
                // `p % 4 == 0` must not send a goal to the method for multipliers.
                Node::Binary(BinaryOp::Remainder, value, divisor)
                    if let Some(divisor) = self.terms().as_constant(divisor)
                        && divisor.is_power_of_two() =>
                {
                    self.terms()
                        .binary_constant(BinaryOp::And, value, divisor - 1)
                }
                node @ (Node::Const(_)
                | Node::Unary(..)
                | Node::Binary(..)
                | Node::Slice(..)
                | Node::SignExtend(_)
                | Node::Select(..)
                | Node::Float(..)
                | Node::BlockProduct(..)) => self.terms().add(node, width),
                Node::Input(_)
                | Node::Gather(..)
                | Node::Ballot(_)
                | Node::Outcome(_)
                | Node::Loose(..) => self.havoc(width),
            };
            copies.insert(term, copy);
        }
        Ok(self.terms().all(roots.iter().map(|root| copies[root])))
    }

    /// A byte of memory that a clause reads.
    fn recall(&mut self, recall: Recall, address: Term) -> Term {
        let terms = &mut self.registers.terms;
        if !recall.is_final {
            return self.memory.starting_byte(terms, recall.space, address);
        }
        if is_shared_by_threads(recall.space) {
            self.inferences
                .push((terms.boolean(true), ALONE.to_owned()));
        }
        self.memory.present_byte(terms, recall.space, address)
    }

    /// Runs the code until control can only be at its end.
    fn code(&mut self) -> Result<(), Reason> {
        let Statement { code, texts, .. } = self.statement;
        let mut instructions = Vec::new();
        for (parsed, _) in code {
            let instruction = self.with_parameters(parsed);
            let terms = &mut self.registers.terms;
            let is_legal = instruction.is_legal(terms);
            self.is_legal = terms.and(self.is_legal, is_legal);
            instructions.push(instruction);
        }

        let mut waiting = BTreeMap::from([(0, self.is_reached)]);
        let mut rounds = 0;
        while let Some((index, is_reached)) = waiting.pop_first()
            && index < code.len()
        {
            self.text = &texts[index];
            self.is_reached = is_reached;
            let jump = self.instruction(&instructions[index], code[index].1)?;
            for (next, when) in self.successors(index, jump)? {
                rounds += usize::from(next <= index);
                let merged = match waiting.get(&next) {
                    Some(&earlier) => self.terms().or(earlier, when),
                    None => when,
                };
                waiting.insert(next, merged);
            }
            if rounds > MAX_ROUNDS {
                let why = format!(
                    "loops may go round more than {MAX_ROUNDS} times; bound them in `requires`"
                );
                return Err(self.unsupported(&why));
            }
        }
        Ok(())
    }

    /// The instructions that may come after the one with this index, each before when it does.
    fn successors(
        &mut self,
        index: usize,
        jump: Option<Jump>,
    ) -> Result<Vec<(usize, Term)>, Reason> {
        let Some(jump) = jump else {
            return Ok(vec![(index + 1, self.is_reached)]);
        };
        // Lanes that part here may run in any order.
        if self.varies([jump.when, jump.target]) {
            self.has_yielded = self.registers.terms.or(self.has_yielded, self.is_reached);
        }
        let mut successors = self.destinations(jump)?;
        let terms = &mut self.registers.terms;
        let stays = terms.not(jump.when);
        let goes_on = terms.and(self.is_reached, stays);
        if jump.when != self.is_reached && terms.as_constant(goes_on) != Some(0) {
            successors.push((index + 1, goes_on));
        }
        Ok(successors)
    }

    /// Asks the solver for one destination of the jump after another, until there are no more.
    fn destinations(&mut self, jump: Jump) -> Result<Vec<(usize, Term)>, Reason> {
        let terms = &mut self.registers.terms;
        let distance = terms.binary(BinaryOp::Subtract, jump.target, self.base);
        let mut goes_elsewhere = terms.and(self.requires, jump.when);
        let mut destinations = Vec::new();
        while let Some(model) = self.registers.example(goes_elsewhere)? {
            let terms = &mut self.registers.terms;
            let offset = model.evaluate(terms)[distance.index()];
            let Some(index) = self.statement.index_at(offset as u64) else {
                self.obstacle(goes_elsewhere, "it may jump out of the theorem's code");
                return Ok(destinations);
            };
            let is_there = terms.equals(distance, offset);
            destinations.push((index, terms.and(jump.when, is_there)));
            let is_not_there = terms.not(is_there);
            goes_elsewhere = terms.and(goes_elsewhere, is_not_there);
        }
        // The target of a plain branch need not burden all that follows it.
        if let [(_, when)] = &mut destinations[..] {
            *when = jump.when;
        }
        Ok(destinations)
    }

    fn instruction(&mut self, instruction: &Symbolic, offset: u64) -> Result<Option<Jump>, Reason> {
        for case in instruction.form.cases.iter() {
            let applies = instruction.has_values(self.terms(), &case.pins);
            if self.registers.fork(applies)? {
                return self.behave(&case.behaviour, &instruction.fields, offset);
            }
        }
        self.obstacle(self.is_reached, "the spec gives it no behaviour");
        Ok(None)
    }

    /// The instruction, with the theorem's parameters in the fields that name them.
    fn with_parameters(&mut self, parsed: &Parsed) -> Symbolic<'a> {
        let form = &self.isa[parsed.instruction.form];
        let terms = &mut self.registers.terms;
        let mut fields = Vec::new();
        for (field, &value) in form.fields.iter().zip(&parsed.instruction.fields) {
            fields.push(terms.constant(value.into(), field.width));
        }
        for &(field, parameter) in &parsed.parameters {
            let value = self.parameters[parameter];
            let width = form.fields[field].width;
            fields[field] = match self.theorem.parameters[parameter].kind {
                FieldKind::Signed => terms.resize_signed(value, width),
                _ => terms.resize(value, width),
            };
        }
        let residue = terms.constant(0, 1);
        Symbolic::new(terms, self.isa, parsed.instruction.form, fields, residue)
    }

    fn behave(
        &mut self,
        behaviour: &Behaviour,
        fields: &[Term],
        offset: u64,
    ) -> Result<Option<Jump>, Reason> {
        let mut copies: Vec<Term> = Vec::new();
        let mut loaded = Vec::new();
        for term in behaviour.terms.iter() {
            let width = behaviour.terms.width(term);
            let copy = match behaviour.terms.node(term).map(|of| copies[of.index()]) {
                Node::Var(field) => fields[field],
                Node::Register(file, number) => self.read(file, number)?,
                Node::Input(input) => self.input(input, offset),
                Node::Outcome(effect) => {
                    self.access_memory(behaviour, &copies, effect + 1, &mut loaded);
                    loaded[effect].unwrap_or_else(|| self.havoc(width))
                }
                Node::Gather(..)
                | Node::Ballot(_)
                | Node::Loose(..)
                | Node::Final(..)
                | Node::Apply(..) => self.havoc(width),
                node @ (Node::Const(_)
                | Node::Unary(..)
                | Node::Binary(..)
                | Node::Slice(..)
                | Node::SignExtend(_)
                | Node::Select(..)
                | Node::Float(..)
                | Node::BlockProduct(..)) => self.terms().add(node, width),
            };
            copies.push(copy);
        }
        self.access_memory(behaviour, &copies, behaviour.effects.len(), &mut loaded);

        // A yield or a jump takes hold only after its instruction.
        let mut has_yielded = self.has_yielded;
        let mut jump: Option<Jump> = None;
        for index in 0..behaviour.effects.len() {
            let Some(Effect { when, action }) = self.effect(behaviour, &copies, index) else {
                continue;
            };
            let terms = &mut self.registers.terms;
            match (&action, jump) {
                (Action::Yield { .. }, _) => has_yielded = terms.or(has_yielded, when),
                (&Action::Jump(target), None) => jump = Some(Jump { when, target }),
                (&Action::Jump(target), Some(earlier)) => {
                    jump = Some(Jump {
                        when: terms.or(earlier.when, when),
                        target: terms.select(when, target, earlier.target),
                    });
                }
                _ => {}
            }
            self.act(when, action)?;
        }
        self.has_yielded = has_yielded;
        Ok(jump)
    }

    /// The effect with this index, under all that it takes to happen, unless it never does.
    fn effect(&mut self, behaviour: &Behaviour, copies: &[Term], index: usize) -> Option<Effect> {
        let Effect { when, action } = behaviour.effects[index].map(|term| copies[term.index()]);
        let terms = &mut self.registers.terms;
        let when = terms.all([self.is_reached, copies[behaviour.guard.index()], when]);
        (terms.as_constant(when) != Some(0)).then_some(Effect { when, action })
    }

    /// Does the loads and stores among the first `count` effects. `loaded` has an entry for each
    /// effect that has been passed already, with its value if it is a load.
    fn access_memory(
        &mut self,
        behaviour: &Behaviour,
        copies: &[Term],
        count: usize,
        loaded: &mut Vec<Option<Term>>,
    ) {
        for index in loaded.len()..count {
            let effect = self.effect(behaviour, copies, index);
            let mut outcome = None;
            match effect.map(|effect| (effect.when, effect.action)) {
                Some((
                    when,
                    Action::Load {
                        space,
                        address,
                        bytes,
                    },
                )) => {
                    outcome = Some(self.load(when, space, address, bytes));
                }
                Some((
                    when,
                    Action::Store {
                        space,
                        address,
                        value,
                    },
                )) => {
                    let bytes = self.terms().width(value) / 8;
                    self.check_access(when, space, address, bytes);
                    self.memory
                        .store(&mut self.registers.terms, when, space, address, value);
                }
                None if let Action::Load { bytes, .. } = behaviour.effects[index].action => {
                    outcome = Some(self.terms().constant(0, 8 * bytes));
                }
                _ => {}
            }
            loaded.push(outcome);
        }
    }

    /// What a load produces, which is zero where it does not happen.
    fn load(&mut self, when: Term, space: Space, address: Term, bytes: u32) -> Term {
        self.check_access(when, space, address, bytes);
        let terms = &mut self.registers.terms;
        let value = self.memory.load(terms, space, address, bytes);
        let zero = terms.constant(0, 8 * bytes);
        let outcome = terms.select(when, value, zero);
        if space == Space::Local || self.varies([when, address]) {
            self.varying.insert(value);
        }
        outcome
    }

    /// Notes what an access needs, for memory to be the plain array of bytes that it is taken for.
    fn check_access(&mut self, when: Term, space: Space, address: Term, bytes: u32) {
        let terms = &mut self.registers.terms;
        let excess = terms.binary_constant(BinaryOp::And, address, (bytes - 1).into());
        let is_aligned = terms.equals(excess, 0);
        let is_misaligned = terms.not(is_aligned);
        let faults = terms.and(when, is_misaligned);
        self.is_misaligned = terms.or(self.is_misaligned, faults);
        self.inferences.push((when, IN_BOUNDS.to_owned()));
        if is_shared_by_threads(space) {
            self.inferences.push((when, ALONE.to_owned()));
        }
        match space {
            Space::Global | Space::Local | Space::Constant => {}
            // In a cluster, the bits above the window are a rank, which may be the block's own.
            Space::Shared => {
                let is_plain =
                    terms.binary_constant(BinaryOp::Less, address, Space::WINDOW_BYTES.into());
                let has_rank = terms.not(is_plain);
                let applies = terms.and(when, has_rank);
                self.obstacle(
                    applies,
                    "`requires` must keep its shared address below 0x100_0000",
                );
            }
            Space::Generic | Space::Tensor => {
                self.obstacle(
                    when,
                    &format!("a theorem cannot use {} memory", space.name()),
                );
            }
        }
    }

    fn act(&mut self, when: Term, action: Action) -> Result<(), Reason> {
        match action {
            Action::Write {
                file,
                number,
                value,
            } => {
                let register = Register {
                    file,
                    number,
                    value,
                };
                self.write(when, register)?;
            }
            Action::Published(_) => {}
            Action::Inferred(note) => self.inferences.push((when, note)),
            Action::Order(Order::Background | Order::Asynchronous, _) => {
                self.obstacle(when, "it goes on in the background");
            }
            Action::Order(Order::Unchanging, _) if self.memory.has_stores() => {
                self.obstacle(when, "it may not see the code's own stores");
            }
            // One thread's accesses are in order whatever these say.
            Action::Order(..) | Action::EndTurn => {}
            // The caller does these.
            Action::Load { .. } | Action::Store { .. } | Action::Jump(_) | Action::Yield { .. } => {}
            Action::Misaligned { .. } => {
                self.is_misaligned = self.registers.terms.or(self.is_misaligned, when);
            }
            Action::Repeat { .. } | Action::EndRepeat => {
                self.obstacle(when, "a theorem cannot use a `repeat`")
            }
            Action::Park { .. }
            | Action::Push { .. }
            | Action::Pop { .. }
            | Action::Barrier { .. }
            | Action::Service(..)
            | Action::Exit
            | Action::Trap
            | Action::Unknown(_)
            | Action::Unmatched(_) => match action.gap() {
                Some(why) => self.obstacle(when, &why),
                None => self.obstacle(when, "a theorem cannot exit, trap, wait for other threads, or use the control stack or the host"),
            },
        }
        Ok(())
    }

    fn read(&mut self, file: FileId, number: Term) -> Result<Term, Reason> {
        let is_wired = self.registers.is_wired(file, number);
        if self.isa[file].per_warp && self.terms().as_constant(is_wired) != Some(1) {
            self.depend_on_warp();
        }
        self.registers.read(file, number)
    }

    fn write(&mut self, when: Term, mut register: Register) -> Result<(), Reason> {
        let Register { file, number, .. } = register;
        if self.isa[file].per_warp && self.varies([when, register.value]) {
            let why = "what it writes to a warp's register depends on other lanes";
            self.obstacle(when, why);
            return Ok(());
        }
        let is_wired = self.registers.is_wired(file, number);
        if self.registers.fork(is_wired)? {
            return Ok(());
        }
        if self.terms().as_constant(when).is_none() {
            let old = self.read(file, number)?;
            register.value = self.terms().select(when, register.value, old);
        }
        self.registers.write(register);
        Ok(())
    }

    /// An input as the instruction at this offset sees it.
    fn input(&mut self, input: Input, offset: u64) -> Term {
        let varies = match input {
            Input::Pc => {
                let terms = &mut self.registers.terms;
                return terms.binary_constant(BinaryOp::Add, self.base, offset.into());
            }
            // These may change from one instruction to the next.
            Input::Active | Input::Clock | Input::Index => return self.havoc(input.width()),
            Input::Thread(_) | Input::Lane | Input::Pushed(_) => true,
            Input::Running | Input::Live | Input::Votes | Input::Voters => {
                self.depend_on_warp();
                false
            }
            Input::Block(_)
            | Input::BlockDim(_)
            | Input::GridDim(_)
            | Input::DynamicShared
            | Input::SharedSize
            | Input::LocalSize
            | Input::Grouping(_) => false,
        };
        let variable = || fresh(&mut self.registers.terms, input.width());
        let value = *self.inputs.entry(input).or_insert_with(variable);
        if varies {
            self.varying.insert(value);
        }
        value
    }

    /// A new variable, which may differ from lane to lane.
    fn havoc(&mut self, width: u32) -> Term {
        let variable = fresh(self.terms(), width);
        self.varying.insert(variable);
        variable
    }

    /// True if lanes may disagree about one of the terms.
    fn varies(&self, roots: [Term; 2]) -> bool {
        let is_lanes_register = |term: Term| {
            let mut initial = self.registers.initial.iter();
            initial.any(|register| register.value == term && !self.isa[register.file].per_warp)
        };
        let mut cone = self.registers.terms.cone(roots).into_iter();
        cone.any(|term| self.varying.contains(&term) || is_lanes_register(term))
    }

    /// Lanes that run other code may change what the warp has once.
    fn depend_on_warp(&mut self) {
        if self.registers.terms.as_constant(self.has_yielded) != Some(0) {
            let obstacle = (self.has_yielded, Reason::WarpStateReadAfterYield);
            self.obstacles.push(obstacle);
        }
    }

    fn obstacle(&mut self, when: Term, why: &str) {
        self.obstacles.push((when, self.unsupported(why)));
    }

    fn unsupported(&self, why: &str) -> Reason {
        Reason::Unsupported {
            instruction: self.text.to_owned(),
            why: why.to_owned(),
        }
    }
}

/// True if one thread's store there can reach another.
fn is_shared_by_threads(space: Space) -> bool {
    !matches!(space, Space::Local | Space::Constant)
}
