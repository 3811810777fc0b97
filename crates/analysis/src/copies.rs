//! Which words an instruction passes on unchanged, as moves, selections and stores do. Each word is
//! followed back through the slices, concatenations and selections of the behaviour.

use rustc_hash::FxHashSet;
use sassure_lang::ir::{Action, Behaviour, BinaryOp, Node, Space, Term, Terms};
use sassure_program::Decoded;
use smallvec::SmallVec;

use crate::usage::Register;

const WORD_BITS: u32 = 32;

/// Where a word comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Register(Register),
    Number(u32),
    /// The word at this address of the constant banks.
    Constant(u64),
    Computed,
}

/// A word is one of these.
pub type Origins = SmallVec<[Origin; 2]>;

#[derive(Default)]
pub struct Copies {
    pub written: Vec<Written>,
    pub stored: Vec<Stored>,
    /// The registers that go into a jump's target.
    pub jumped: Vec<Register>,
    /// Those that go into a new word or an address, other than by way of a comparison.
    pub computed: Vec<Register>,
}

pub struct Written {
    pub register: Register,
    pub origins: Origins,
}

pub struct Stored {
    pub origins: Origins,
    pub space: Space,
    /// True if the store has more than this word.
    pub is_wide: bool,
}

impl Copies {
    /// `None` if the behaviour of the instruction at this index is not known.
    pub fn at(code: &Decoded, index: usize) -> Option<Copies> {
        let instruction = code.instruction(index)?;
        let behaviour = code.codec.specialise(instruction, None).ok()?;
        behaviour.gap().is_none().then(|| Copies::of(&behaviour))
    }

    pub fn of(behaviour: &Behaviour) -> Copies {
        let terms = &behaviour.terms;
        let mut copies = Copies::default();
        for effect in &behaviour.effects {
            match effect.action {
                Action::Write {
                    file,
                    number,
                    value,
                } if terms.width(value) == WORD_BITS => {
                    let origins = copies.follow(behaviour, value, 0);
                    if let Some(number) = terms.as_constant(number) {
                        let register = Register::new(file, number as u64);
                        copies.written.push(Written { register, origins });
                    }
                }
                Action::Store {
                    space,
                    address,
                    value,
                } => {
                    copies.computed.extend(operands(terms, address));
                    let is_wide = terms.width(value) > WORD_BITS;
                    for low in (0..terms.width(value)).step_by(WORD_BITS as usize) {
                        let origins = copies.follow(behaviour, value, low);
                        copies.stored.push(Stored {
                            origins,
                            space,
                            is_wide,
                        });
                    }
                }
                Action::Load { address, .. } => copies.computed.extend(operands(terms, address)),
                Action::Jump(target) => copies.jumped.extend(operands(terms, target)),
                _ => {}
            }
        }
        copies
    }

    /// The registers that may be given a word of this origin.
    pub fn takers(&self, origin: Origin) -> impl Iterator<Item = Register> {
        self.written
            .iter()
            .filter(move |written| written.origins.contains(&origin))
            .map(|written| written.register)
    }

    /// Gives a word's origins, and notes its operands if it may be computed.
    fn follow(&mut self, behaviour: &Behaviour, value: Term, low: u32) -> Origins {
        let origins = origins(behaviour, value, low);
        if origins.contains(&Origin::Computed) {
            self.computed.extend(operands(&behaviour.terms, value));
        }
        origins
    }
}

/// The origins of the word that starts at bit `low` of the term.
fn origins(behaviour: &Behaviour, root: Term, low: u32) -> Origins {
    let terms = &behaviour.terms;
    let mut found = Origins::new();
    let mut add = |origin: Origin| {
        if !found.contains(&origin) {
            found.push(origin);
        }
    };
    let mut pending = vec![(root, low)];
    // Selections share their operands, so there may be far more paths than terms.
    let mut seen = FxHashSet::default();
    while let Some((term, low)) = pending.pop() {
        if !seen.insert((term, low)) {
            continue;
        }
        match terms.node(term) {
            _ if low + WORD_BITS > terms.width(term) => add(Origin::Computed),
            Node::Slice(whole, first) => pending.push((whole, first + low)),
            Node::SignExtend(inner) | Node::Gather(inner, _) => pending.push((inner, low)),
            Node::Binary(BinaryOp::Concat, high, rest) => {
                match low.checked_sub(terms.width(rest)) {
                    Some(above) => pending.push((high, above)),
                    None => pending.push((rest, low)),
                }
            }
            Node::Select(_, a, b) => pending.extend([(a, low), (b, low)]),
            leaf => add(leaf_origin(behaviour, leaf, low)),
        }
    }
    found
}

fn leaf_origin(behaviour: &Behaviour, leaf: Node, low: u32) -> Origin {
    let terms = &behaviour.terms;
    match leaf {
        Node::Const(value) => Origin::Number((value >> low) as u32),
        Node::Register(file, number) if let Some(number) = terms.as_constant(number) => {
            Origin::Register(Register::new(file, number as u64))
        }
        Node::Outcome(effect)
            if let Action::Load {
                space: Space::Constant,
                address,
                ..
            } = behaviour.effects[effect].action
                && let Some(address) = terms.as_constant(address) =>
        {
            Origin::Constant(address as u64 + u64::from(low / 8))
        }
        _ => Origin::Computed,
    }
}

/// The registers that go into the term, other than by way of a single bit.
fn operands(terms: &Terms, root: Term) -> Vec<Register> {
    let mut is_needed = vec![false; terms.len()];
    is_needed[root.index()] = true;
    let mut registers = Vec::new();
    for term in terms.iter().rev() {
        if !is_needed[term.index()] || terms.width(term) <= 1 {
            continue;
        }
        match terms.node(term) {
            Node::Register(file, number) => {
                if let Some(number) = terms.as_constant(number) {
                    registers.push(Register::new(file, number as u64));
                }
            }
            node => node.for_each_operand(|operand| is_needed[operand.index()] = true),
        }
    }
    registers
}
