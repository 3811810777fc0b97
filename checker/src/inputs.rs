//! z3 as a source of test inputs, and as a third way to evaluate terms. Nothing here is a proof.

use sassure_codec::Instruction;
use sassure_lang::ir::{
    Action, Behaviour, Builder, Effect, Input, LANES, Node, Space, Term, Terms,
};
use sassure_lang::{Diagnostic, FormId, Isa};
use sassure_runtime::Launch;
use sassure_semantics::step::{Cell, Snapshot, lone_warp};

use crate::model::Model;
use crate::smt::Floats;
use crate::solver::satisfy_repeatably;
use crate::symbolic::{Symbolic, fresh, is_valid_access, read};
use crate::z3::{Context, Z3};

/// The float theory does not finish on more than a few operations.
const MAX_EXACT_FLOATS: usize = 12;

/// A z3 whose answers depend only on what has been asked of it, and on nothing else in the process.
pub struct Oracle(Context);

impl Oracle {
    /// Fails if z3 cannot be loaded.
    pub fn new() -> Result<Oracle, Diagnostic> {
        Ok(Oracle(Context::new(Z3::load()?)))
    }
}

pub enum Search {
    /// A candidate, with those of the goals that z3 says it meets. It has yet to be replayed.
    Found(Instruction, Snapshot, Vec<Term>),
    /// No legal instruction meets any of the goals without a fault, in a lone warp.
    Impossible,
    Unknown,
}

/// One case of a form, on a lone warp whose lanes all start alike.
pub struct Inputs<'a> {
    oracle: &'a Oracle,
    isa: &'a Isa,
    launch: Launch,
    behaviour: &'a Behaviour,
    terms: Builder,
    instruction: Symbolic<'a>,
    /// The copy of each of the behaviour's terms.
    copies: Vec<Term>,
    /// True if the instruction is legal and of this case, and none of its accesses faults.
    is_sound: Term,
    /// True if each lane sees in the others what it has itself. A model of this is likely to
    /// replay.
    lanes_agree: Term,
}

impl<'a> Inputs<'a> {
    /// `behaviour` is the case's, with any more terms that are to be goals.
    pub fn new(
        oracle: &'a Oracle,
        isa: &'a Isa,
        form: FormId,
        pins: &[(usize, u64)],
        behaviour: &'a Behaviour,
        offset: u64,
    ) -> Self {
        let mut terms = Builder::default();
        let instruction = Symbolic::any(&mut terms, isa, form);
        let is_legal = instruction.is_legal(&mut terms);
        let is_of_case = instruction.has_values(&mut terms, pins);
        let mut inputs = Inputs {
            oracle,
            isa,
            launch: lone_warp(isa),
            behaviour,
            terms,
            instruction,
            copies: Vec::new(),
            is_sound: is_legal,
            lanes_agree: is_legal,
        };
        let agreements = inputs.import(offset);
        let soundness = [vec![is_legal, is_of_case], inputs.absence_of_faults()].concat();
        inputs.is_sound = inputs.terms.all(soundness);
        inputs.lanes_agree = inputs.terms.all(agreements);
        inputs
    }

    /// Looks for an input on which some goal is set, taking float arithmetic to give anything at
    /// all.
    pub fn meet_any(&mut self, goals: &[Term]) -> Search {
        self.search(goals, Floats::Free, self.is_sound)
    }

    /// The same with real floats, and lanes that agree. It is slower, and its candidates replay
    /// more often.
    pub fn meet_exactly(&mut self, goal: Term) -> Search {
        let cone = self.terms.cone([self.copies[goal.index()]]);
        let is_float = |&&term: &&Term| self.terms.node(term).is_float_arithmetic();
        if cone.iter().filter(is_float).count() > MAX_EXACT_FLOATS {
            return Search::Unknown;
        }
        let given = self.terms.and(self.is_sound, self.lanes_agree);
        match self.search(&[goal], Floats::Exact, given) {
            // Lanes that disagree may yet meet it.
            Search::Impossible if given != self.is_sound => Search::Unknown,
            search => search,
        }
    }

    /// Copies the behaviour's terms. It gives the conditions that what crosses lanes is this lane's
    /// own.
    fn import(&mut self, offset: u64) -> Vec<Term> {
        let source = &self.behaviour.terms;
        let terms = &mut self.terms;
        let lane = fresh(terms, LANES.ilog2());
        let mut agreements = Vec::new();
        for term in source.iter() {
            let node = source.node(term).map(|of| self.copies[of.index()]);
            let width = source.width(term);
            let copy = match node {
                Node::Var(field) => self.instruction.fields[field],
                Node::Register(file, number) => read(terms, self.isa, file, number),
                Node::Loose(_, nominal) => nominal,
                Node::Input(Input::Lane | Input::Thread(0)) => terms.resize(lane, width),
                Node::Input(Input::Running | Input::Live) => terms.constant(u128::MAX, width),
                Node::Input(Input::Pc) => terms.constant(offset.into(), width),
                Node::Input(Input::Clock) => terms.constant(1, width),
                Node::Input(Input::Active | Input::Pushed(_)) => terms.add(node, width),
                Node::Input(input) => {
                    terms.constant(self.launch.dimension(input).unwrap_or(0).into(), width)
                }
                Node::Outcome(effect) => {
                    let happens = self.copies[self.behaviour.effects[effect].when.index()];
                    let value = terms.add(node, width);
                    let zero = terms.constant(0, width);
                    terms.select(happens, value, zero)
                }
                _ => terms.add(node, width),
            };
            let own = match node {
                Node::Gather(value, _) => Some(value),
                Node::Ballot(test) => Some(terms.resize_signed(test, width)),
                Node::Input(Input::Active) => Some(terms.constant(u128::MAX, width)),
                _ => None,
            };
            if let Some(own) = own {
                agreements.push(terms.equal(copy, own));
            }
            self.copies.push(copy);
        }
        agreements
    }

    /// For each effect that can fault, the condition that it does not.
    fn absence_of_faults(&mut self) -> Vec<Term> {
        let mut conditions = Vec::new();
        for index in 0..self.behaviour.effects.len() {
            let effect = self.effect(index);
            let is_harmless = match effect.action {
                Action::Trap | Action::Misaligned { .. } => Some(self.terms.boolean(false)),
                ref action => is_valid_access(&mut self.terms, action),
            };
            if let Some(is_harmless) = is_harmless {
                conditions.push(self.terms.implies(effect.when, is_harmless));
            }
        }
        conditions
    }

    /// The behaviour's effect, with the copies of its terms.
    fn effect(&self, index: usize) -> Effect {
        self.behaviour.effects[index].map(|term| self.copies[term.index()])
    }

    fn search(&mut self, goals: &[Term], floats: Floats, given: Term) -> Search {
        let copy_of = |goal: &Term| self.copies[goal.index()];
        let is_any_met = self.terms.any(goals.iter().map(copy_of));
        let wanted = self.terms.and(is_any_met, given);
        let model = match satisfy_repeatably(&self.oracle.0, &self.terms, wanted, floats) {
            Ok(Some(model)) => model,
            Ok(None) => return Search::Impossible,
            Err(_) => return Search::Unknown,
        };
        let values = model.evaluate(&self.terms);
        let mut met = goals.to_vec();
        met.retain(|goal| values[copy_of(goal).index()] != 0);
        let instruction = self.instruction.concrete(&values);
        Search::Found(instruction, self.snapshot(&model, &values), met)
    }

    /// The state that has what the model has chosen. `values` are those of every term.
    fn snapshot(&self, model: &Model, values: &[u128]) -> Snapshot {
        let mut snapshot = Snapshot::default();
        let mut popped = Vec::new();
        for term in self.terms.iter().filter(|term| model.0.contains_key(term)) {
            let value = values[term.index()];
            match self.terms.node(term) {
                Node::Register(file, number) => {
                    let number = values[number.index()] as u64;
                    if self.isa[file].wired_value(number).is_none() {
                        let lanes = [value as u64; LANES];
                        snapshot.registers.insert((file, number), lanes);
                    }
                }
                Node::Input(Input::Pushed(kind)) if value != 0 => snapshot.stack.push((kind, 0)),
                Node::Outcome(index) => {
                    let effect = self.effect(index);
                    match effect.action {
                        _ if values[effect.when.index()] == 0 => {}
                        Action::Pop { kind } => popped.push((kind, value as u64)),
                        Action::Load {
                            space,
                            address,
                            bytes,
                        } => {
                            let address = values[address.index()] as u64;
                            let loaded = value.to_le_bytes().into_iter().take(bytes as usize);
                            self.fill(&mut snapshot, space, address, &loaded.collect::<Vec<_>>());
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        snapshot.stack.extend(popped.into_iter().rev());
        snapshot
    }

    /// Puts bytes where every lane finds them at this address.
    fn fill(&self, snapshot: &mut Snapshot, space: Space, address: u64, bytes: &[u8]) {
        let (space, first) = self.launch.resolve(space, address);
        for lane in 0..LANES {
            for (nth, &byte) in (0..).zip(bytes) {
                let cell = Cell {
                    space,
                    lane: (space == Space::Local).then_some(lane),
                    address: first.wrapping_add(nth),
                };
                snapshot.memory.insert(cell, byte);
            }
        }
    }
}

/// What z3 makes of `roots`, given the value of each term that is neither integer nor float
/// arithmetic.
///
/// It is `None` if z3 gives up, as it may on a long chain of floats.
pub fn evaluate(
    source: &Terms,
    roots: &[Term],
    leaf: impl Fn(Term) -> u128,
) -> Result<Option<Vec<u128>>, Diagnostic> {
    let mut terms = Builder::verbatim();
    let mut copies: Vec<Term> = Vec::new();
    for term in source.iter() {
        let width = source.width(term);
        let copy = match source.node(term).map(|operand| copies[operand.index()]) {
            Node::Loose(_, nominal) => nominal,
            Node::Var(_) => terms.constant(leaf(term), width),
            node if node.is_pure() => terms.add(node, width),
            _ => terms.constant(leaf(term), width),
        };
        copies.push(copy);
    }

    let variable = |&root: &Term| fresh(&mut terms, source.width(root));
    let results: Vec<Term> = roots.iter().map(variable).collect();
    let mut equalities = Vec::new();
    for (&result, root) in results.iter().zip(roots) {
        equalities.push(terms.equal(result, copies[root.index()]));
    }
    let goal = terms.all(equalities);

    let context = Context::of_thread(Z3::load()?);
    match satisfy_repeatably(&context, &terms, goal, Floats::Exact) {
        Ok(Some(model)) => Ok(Some(results.iter().map(|&one| model.value(one)).collect())),
        Ok(None) => Err(Diagnostic::tool("z3 says that the terms have no value")),
        Err(_) => Ok(None),
    }
}
