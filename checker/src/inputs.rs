//! z3 as a source of test inputs, and as a third way to evaluate terms. Nothing here is a proof.

use sassure_codec::Instruction;
use sassure_lang::ir::{Action, Behaviour, BinaryOp, Builder, Input, LANES, Node, Space, Term, Terms};
use sassure_lang::{FormId, Isa};
use sassure_semantics::Launch;
use sassure_semantics::step::{Cell, SPACE_BYTES, Snapshot, lone_warp};

use crate::smt::Floats;
use crate::solver::satisfy_repeatably;
use crate::symbolic::{Symbolic, fresh, read};

/// The float theory does not finish on more than a few operations.
const MOST_EXACT_FLOATS: usize = 12;

/// Runs `work` where z3's answers depend on nothing that was asked before.
pub fn repeatably<T: Send + Sync>(work: impl FnOnce() -> T + Send + Sync) -> T {
    z3::with_z3_config(&z3::Config::new(), work)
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
    isa: &'a Isa,
    launch: Launch,
    behaviour: &'a Behaviour,
    terms: Builder,
    instruction: Symbolic<'a>,
    /// Where each of the behaviour's terms went.
    moved: Vec<Term>,
    /// The instruction is legal and of this case, and none of its accesses faults.
    is_sound: Term,
    /// Each lane sees in the others what it has itself. Assuming this makes a model likely to replay.
    lanes_agree: Term,
}

impl<'a> Inputs<'a> {
    /// `behaviour` is the case's, with any more terms that are to be goals.
    pub fn new(
        isa: &'a Isa,
        form: FormId,
        pins: &[(usize, u64)],
        behaviour: &'a Behaviour,
        offset: u64,
    ) -> Self {
        let (mut terms, launch) = (Builder::default(), lone_warp(isa));
        let instruction = Symbolic::any(&mut terms, isa, form);
        let mut sound = vec![instruction.is_legal(&mut terms), instruction.has_values(&mut terms, pins)];
        let (mut moved, mut alike) = (Vec::<Term>::new(), Vec::new());
        let lane = fresh(&mut terms, LANES.ilog2());
        for term in behaviour.terms.iter() {
            let (node, width) =
                (behaviour.terms.node(term).map(|of| moved[of.index()]), behaviour.terms.width(term));
            let copy = match node {
                Node::Var(field) => instruction.fields[field],
                Node::Register(file, number) => read(&mut terms, isa, file, number),
                Node::Loose(_, canonical) => canonical,
                Node::Input(Input::Lane | Input::Thread(0)) => terms.resize(lane, width),
                Node::Input(Input::Running | Input::Live) => terms.constant(u128::MAX, width),
                Node::Input(Input::Pc) => terms.constant(offset.into(), width),
                Node::Input(Input::Clock) => terms.constant(1, width),
                Node::Input(Input::Active | Input::Pushed(_)) => terms.add(node, width),
                Node::Input(input) => terms.constant(launch.dimension(input).unwrap_or(0).into(), width),
                Node::Outcome(effect) => {
                    let (value, zero) = (terms.add(node, width), terms.constant(0, width));
                    terms.select(moved[behaviour.effects[effect].when.index()], value, zero)
                }
                _ => terms.add(node, width),
            };
            let own = match node {
                Node::Gather(value, _) => Some(value),
                Node::Ballot(test) => Some(terms.resize_signed(test, width)),
                Node::Input(Input::Active) => Some(terms.constant(u128::MAX, width)),
                _ => None,
            };
            alike.extend(own.map(|own| terms.equal(copy, own)));
            moved.push(copy);
        }
        for effect in behaviour.effects.iter().map(|effect| effect.map(|term| moved[term.index()])) {
            let holds = match effect.action {
                Action::Load { space, address, bytes } => is_valid(&mut terms, space, address, bytes),
                Action::Store { space, address, value } => {
                    let bytes = terms.width(value) / 8;
                    is_valid(&mut terms, space, address, bytes)
                }
                Action::Trap => terms.boolean(false),
                _ => continue,
            };
            sound.push(terms.implies(effect.when, holds));
        }
        let (is_sound, lanes_agree) = (terms.all(sound), terms.all(alike));
        Inputs { isa, launch, behaviour, terms, instruction, moved, is_sound, lanes_agree }
    }

    /// Looks for an input on which some goal is set, taking float arithmetic to give anything at all.
    pub fn meet_any(&mut self, goals: &[Term]) -> Search {
        self.search(goals, Floats::Free, self.is_sound)
    }

    /// The same with real floats, and lanes that agree. It is slower, and its candidates replay more often.
    pub fn meet_exactly(&mut self, goal: Term) -> Search {
        let is_float =
            |term: &Term| matches!(self.terms.node(*term), Node::Float(op, ..) if !op.is_comparison());
        if self.terms.cone([self.moved[goal.index()]]).iter().filter(|term| is_float(term)).count()
            > MOST_EXACT_FLOATS
        {
            return Search::Unknown;
        }
        let given = self.terms.and(self.is_sound, self.lanes_agree);
        match self.search(&[goal], Floats::Exact, given) {
            Search::Impossible if given != self.is_sound => Search::Unknown,
            search => search,
        }
    }

    fn search(&mut self, goals: &[Term], floats: Floats, given: Term) -> Search {
        let any = self.terms.any(goals.iter().map(|goal| self.moved[goal.index()]));
        let wanted = self.terms.and(any, given);
        match satisfy_repeatably(&self.terms, wanted, floats) {
            Ok(Some(model)) => {
                let values = model.evaluate(&self.terms);
                let met = goals.iter().filter(|goal| values[self.moved[goal.index()].index()] != 0);
                let snapshot = self.snapshot(&values, |term| model.0.contains_key(&term));
                Search::Found(self.instruction.concrete(&values), snapshot, met.copied().collect())
            }
            Ok(None) => Search::Impossible,
            Err(_) => Search::Unknown,
        }
    }

    fn snapshot(&self, values: &[u128], is_chosen: impl Fn(Term) -> bool) -> Snapshot {
        let (mut snapshot, mut popped) = (Snapshot::default(), Vec::new());
        for term in self.terms.iter().filter(|&term| is_chosen(term)) {
            let value = values[term.index()];
            match self.terms.node(term) {
                Node::Register(file, number) => {
                    let number = values[number.index()] as u64;
                    if self.isa[file].wired_value(number).is_none() {
                        snapshot.registers.insert((file, number), [value as u64; LANES]);
                    }
                }
                Node::Input(Input::Pushed(kind)) if value != 0 => snapshot.stack.push((kind, 0)),
                Node::Outcome(index) => {
                    let effect = self.behaviour.effects[index].map(|term| self.moved[term.index()]);
                    match effect.action {
                        _ if values[effect.when.index()] == 0 => {}
                        Action::Pop { kind } => popped.push((kind, value as u64)),
                        Action::Load { space, address, bytes } => {
                            let (space, first) = self.launch.resolve(space, values[address.index()] as u64);
                            for lane in 0..LANES {
                                let cell = |address| Cell {
                                    space,
                                    lane: (space == Space::Local).then_some(lane),
                                    address,
                                };
                                let cells = (0..bytes.into()).map(|index| cell(first.wrapping_add(index)));
                                snapshot.memory.extend(cells.zip(value.to_le_bytes()));
                            }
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
}

/// Aligned, and inside a space or a window of [`SPACE_BYTES`].
fn is_valid(terms: &mut Builder, space: Space, address: Term, bytes: u32) -> Term {
    let outside = match space {
        Space::Global => 1 << 63,
        Space::Generic => 1 << 63 | (Space::WINDOW_BYTES - SPACE_BYTES),
        Space::Constant => !(u64::from(sassure_program::BANKS - 1) << 32 | (SPACE_BYTES - 1)),
        Space::Shared | Space::Local => !(SPACE_BYTES - 1),
    };
    let stray = terms.binary_constant(BinaryOp::And, address, (outside | u64::from(bytes - 1)).into());
    terms.equals(stray, 0)
}

/// What z3 makes of `roots`, given the value of each term that is neither integer nor float arithmetic.
/// It is `None` if z3 gives up, as it may on a long chain of floats.
pub fn evaluate(
    source: &Terms,
    roots: &[Term],
    leaf: impl Fn(Term) -> u128,
) -> Result<Option<Vec<u128>>, String> {
    let (mut terms, mut moved) = (Builder::verbatim(), Vec::<Term>::new());
    for term in source.iter() {
        let width = source.width(term);
        moved.push(match source.node(term).map(|operand| moved[operand.index()]) {
            Node::Loose(_, canonical) => canonical,
            node @ Node::Float(..) => terms.add(node, width),
            node if node.is_arithmetic() && !matches!(node, Node::Var(_)) => terms.add(node, width),
            _ => terms.constant(leaf(term), width),
        });
    }
    let results: Vec<Term> = roots.iter().map(|&root| fresh(&mut terms, source.width(root))).collect();
    let each: Vec<Term> =
        results.iter().zip(roots).map(|(&result, root)| terms.equal(result, moved[root.index()])).collect();
    let goal = terms.all(each);
    let Ok(answer) = satisfy_repeatably(&terms, goal, Floats::Exact) else { return Ok(None) };
    let model = answer.ok_or("z3 says that the terms have no value")?;
    Ok(Some(results.iter().map(|result| model.0[result]).collect()))
}
