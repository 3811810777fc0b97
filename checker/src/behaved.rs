//! Well-behaved: every legal instruction has a behaviour, and an alias does what it says it does.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{Action, Behaviour, Builder, Effect, LANES, Node, Space, Term};
use sassure_lang::{Case, FileId, FormId, Isa};
use sassure_program::{BANK_BYTES, Decoded};
use sassure_semantics::{Global, Launch, Report, Stop};

use crate::solver::Solver;
use crate::symbolic::{Symbolic, describe, fresh, read, unless_wired};
use crate::verdict::{Counterexample, Proof, Unproved};

pub fn well_behaved(codec: &Codec, id: FormId, solver: &mut Solver) -> Proof {
    let form = &codec.isa()[id];
    is_total(codec, id, solver)?;
    for (index, spelling) in form.spellings.iter().enumerate() {
        for (claimed, actual) in
            spelling.cases.iter().flat_map(|claimed| form.cases.iter().map(move |actual| (claimed, actual)))
        {
            means_the_same(codec, id, index, [claimed, actual], solver)?;
        }
    }
    Ok(())
}

fn is_total(codec: &Codec, id: FormId, solver: &mut Solver) -> Proof {
    let mut state = State::new(codec.isa(), id);
    let mut is_covered = Vec::new();
    for case in codec.isa()[id].cases.iter() {
        let (applies, (guard, effects)) = (state.applies(case), state.import(&case.behaviour));
        let terms = &mut state.terms;
        let (mut is_running, mut is_stuck) = (guard, terms.boolean(false));
        for effect in effects.iter().filter(|effect| effect.action.gap().is_some()) {
            if let Action::Unmatched(_) = effect.action {
                let reached = terms.and(is_running, effect.when);
                is_stuck = terms.or(is_stuck, reached);
            }
            let passed = terms.not(effect.when);
            is_running = terms.and(is_running, passed);
        }
        let is_sound = terms.not(is_stuck);
        is_covered.push(terms.and(applies, is_sound));
    }
    let is_covered = state.terms.any(is_covered);
    let both = [state.instruction.is_legal(&mut state.terms), state.terms.not(is_covered)];
    let bad = state.terms.all(both);
    solver.rule_out(&state.terms, bad, |values| {
        let (instruction, launch) = state.concrete(values);
        let Some(Stop::Unsupported(stop)) = run(codec, &instruction, &launch).stop else { return None };
        let found = Counterexample::new(format!("a legal instruction has no behaviour: {}", stop.reason));
        Some(with_state(found.with("instruction", describe(codec, &instruction, 0)), codec.isa(), &launch))
    })
}

fn means_the_same(
    codec: &Codec,
    id: FormId,
    spelling: usize,
    cases: [&Case; 2],
    solver: &mut Solver,
) -> Proof {
    let mut state = State::new(codec.isa(), id);
    let [(guard, claimed), (_, actual)] = cases.map(|case| state.import(&case.behaviour));
    let mut given = vec![guard, state.applies(cases[0]), state.applies(cases[1])];
    given.push(state.instruction.is_legal(&mut state.terms));
    given.push(state.instruction.is_spelled(&mut state.terms, spelling));
    // Where the spec does not know what the instruction does, the alias cannot be wrong.
    given.extend(
        actual
            .iter()
            .filter(|effect| effect.action.gap().is_some())
            .map(|effect| state.terms.not(effect.when)),
    );
    let given = state.terms.all(given);
    if solver.satisfy(&state.terms, given)?.is_none() {
        return Ok(());
    }
    let agree = state.agree([&claimed, &actual])?;
    let differ = state.terms.not(agree);
    let bad = state.terms.and(given, differ);
    let mut aliased = None;
    let mut replay = |values: &[u128]| {
        let aliased: &Codec = aliased.get_or_insert_with(|| {
            let mut isa = codec.isa().clone();
            isa.forms[id.0].cases = isa[id].spellings[spelling].cases.clone().into();
            Codec::new(Arc::new(isa))
        });
        let (instruction, launch) = state.concrete(values);
        let [claimed, actual] = [aliased, codec].map(|codec| run(codec, &instruction, &launch));
        (claimed != actual && actual.stop.is_none()).then(|| {
            let found = Counterexample::new("an alias does not mean what it stands for");
            with_state(found.with("instruction", describe(codec, &instruction, 0)), codec.isa(), &launch)
        })
    };
    solver.rule_out(&state.terms, bad, &mut replay)
}

fn run(codec: &Codec, instruction: &Instruction, launch: &Launch) -> Report {
    sassure_semantics::run(
        &Decoded::of_instructions(codec, std::slice::from_ref(instruction)),
        launch,
        &Global::default(),
    )
}

fn with_state(found: Counterexample, isa: &Isa, launch: &Launch) -> Counterexample {
    let registers =
        launch.registers.iter().filter(|((file, number), _)| isa[*file].wired_value(*number).is_none());
    registers.fold(found, |found, (&(file, number), values)| {
        found.with(isa[file].register_name(number), format!("{:#x}", values[0]))
    })
}

/// Any instruction of one form, in any state.
struct State<'a> {
    isa: &'a Isa,
    terms: Builder,
    instruction: Symbolic<'a>,
    /// What a load gives, by space, address and size, in a behaviour that stores nothing.
    loads: FxHashMap<(Space, Term, u32), Term>,
    /// What the other loads and pops give, by their place among the ordered effects and their width.
    outcomes: FxHashMap<(usize, u32), Term>,
}

/// The effects whose order matters, and which two behaviours must so have in common.
fn ordered(effects: &[Effect]) -> impl Iterator<Item = (usize, &Effect)> {
    let stores = effects.iter().any(|effect| matches!(effect.action, Action::Store { .. }));
    effects.iter().enumerate().filter(move |(_, effect)| match effect.action {
        Action::Load { .. } => stores,
        Action::Write { .. } | Action::Inferred(_) | Action::Unknown(_) | Action::Unmatched(_) => false,
        _ => true,
    })
}

impl<'a> State<'a> {
    fn new(isa: &'a Isa, id: FormId) -> Self {
        let mut terms = Builder::default();
        let instruction = Symbolic::any(&mut terms, isa, id);
        State { isa, terms, instruction, loads: FxHashMap::default(), outcomes: FxHashMap::default() }
    }

    fn applies(&mut self, case: &Case) -> Term {
        self.instruction.has_values(&mut self.terms, &case.pins)
    }

    /// Gives the guard and the effects.
    fn import(&mut self, behaviour: &Behaviour) -> (Term, Vec<Effect>) {
        let mut moved: Vec<Term> = Vec::new();
        for term in behaviour.terms.iter() {
            let width = behaviour.terms.width(term);
            moved.push(match behaviour.terms.node(term).map(|operand| moved[operand.index()]) {
                Node::Var(field) => self.instruction.fields[field],
                Node::Register(file, number) => read(&mut self.terms, self.isa, file, number),
                Node::Outcome(index) => {
                    let effect = behaviour.effects[index].map(|operand| moved[operand.index()]);
                    let unknown = || fresh(&mut self.terms, width);
                    let value =
                        match (ordered(&behaviour.effects).position(|(at, _)| at == index), effect.action) {
                            (Some(place), _) => *self.outcomes.entry((place, width)).or_insert_with(unknown),
                            (None, Action::Load { space, address, bytes }) => {
                                *self.loads.entry((space, address, bytes)).or_insert_with(unknown)
                            }
                            (None, action) => unreachable!("{action:?} has no outcome"),
                        };
                    let zero = self.terms.constant(0, width);
                    self.terms.select(effect.when, value, zero)
                }
                node => self.terms.add(node, width),
            });
        }
        let effects = behaviour.effects.iter().map(|effect| effect.map(|term| moved[term.index()]));
        (moved[behaviour.guard.index()], effects.collect())
    }

    /// Whether two lists of effects leave every register the same, and do the same otherwise.
    fn agree(&mut self, sides: [&[Effect]; 2]) -> Result<Term, Unproved> {
        let mut equal: Vec<[Term; 2]> = Vec::new();
        for file in (0..self.isa.files.len()).map(FileId) {
            let probe = fresh(&mut self.terms, self.isa[file].number_width.max(1));
            equal.push(sides.map(|effects| {
                let mut last = read(&mut self.terms, self.isa, file, probe);
                for effect in effects {
                    if let Action::Write { file: written, number, value } = effect.action
                        && written == file
                    {
                        let is_probed = self.terms.equal(number, probe);
                        let happens = self.terms.and(effect.when, is_probed);
                        last = self.terms.select(happens, value, last);
                    }
                }
                unless_wired(&mut self.terms, &self.isa[file], probe, last)
            }));
        }
        let never = self.terms.boolean(false);
        let shapes = sides
            .map(|effects| ordered(effects).map(|(_, effect)| effect.map(|_| never)).collect::<Vec<_>>());
        let operands = sides.map(|effects| {
            let mut operands = Vec::new();
            ordered(effects).for_each(|(_, effect)| effect.for_each_term(|term| operands.push(term)));
            operands
        });
        let widths = operands
            .each_ref()
            .map(|terms| terms.iter().map(|&term| self.terms.width(term)).collect::<Vec<_>>());
        if shapes[0] != shapes[1] || widths[0] != widths[1] {
            return Err(Unproved::Undecided(
                "an alias has other kinds of effect than its instruction".to_owned(),
            ));
        }
        equal.extend(operands[0].iter().zip(&operands[1]).map(|(&a, &b)| [a, b]));
        equal.extend(
            sides[0].iter().filter(|effect| effect.action.gap().is_some()).map(|effect| [effect.when, never]),
        );
        let each: Vec<Term> = equal.into_iter().map(|[a, b]| self.terms.equal(a, b)).collect();
        Ok(self.terms.all(each))
    }

    fn concrete(&self, values: &[u128]) -> (Instruction, Launch) {
        let mut launch =
            Launch { keep_registers: true, max_steps: 1, ..Launch::new([1; 3], [LANES as u32, 1, 1]) };
        // A leaf that z3 was not asked about is zero, and must not hide one that it was.
        for term in self.terms.iter().filter(|term| values[term.index()] != 0) {
            if let Node::Register(file, number) = self.terms.node(term) {
                launch
                    .registers
                    .insert((file, values[number.index()] as u64), [values[term.index()] as u64; LANES]);
            }
        }
        for (&(space, address, bytes), value) in &self.loads {
            let (bank, offset) =
                ((values[address.index()] >> 32) as u32, values[address.index()] as u32 as usize);
            let contents = launch.constants.entry(bank).or_insert_with(|| vec![0; BANK_BYTES as usize]);
            if let Some(room) =
                contents.get_mut(offset..offset + bytes as usize).filter(|_| space == Space::Constant)
            {
                room.iter_mut().zip(values[value.index()].to_le_bytes()).for_each(|(byte, new)| *byte |= new);
            }
        }
        (self.instruction.concrete(values), launch)
    }
}
