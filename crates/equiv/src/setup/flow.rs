//! A program's behaviours, its graph, and what its instructions can do at all.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use sassure_lang::ir::{Action, Behaviour, Builder, Effect, Input, Node, Order, Space, Term};
use sassure_program::Decoded;
use sassure_runtime::Unsupported;

use super::body::{Body, registers_read};
use super::graph::Graph;
use super::nest::Heads;
use super::program::{Program, Register};
use crate::reason::Obstacle;

pub struct Flow {
    /// Each instruction's behaviour, or why it cannot run.
    pub behaviours: Vec<Result<Behaviour, Obstacle>>,
    pub graph: Graph,
    /// For each loop, once it has been asked for.
    bodies: Vec<OnceLock<Body>>,
    /// True if some instruction loads what it says does not change.
    pub loads_unchanging: bool,
    /// True if some instruction only has lanes wait for each other, to order their accesses.
    pub orders_lanes: bool,
    /// True if some instruction lets lanes give up a wait.
    pub gives_way: bool,
    /// True if some instruction starts an asynchronous copy.
    pub copies: bool,
    /// True if some instruction updates a register that each group of lanes has once.
    pub updates_groups: bool,
    /// The registers whose values some instruction hands to other lanes.
    pub gathered: BTreeSet<Register>,
}

impl Flow {
    pub fn new(program: Program, heads: Heads) -> Flow {
        let code = program.code;
        let behaviours: Vec<Result<Behaviour, Obstacle>> = (0..code.entries.len())
            .map(|index| behaviour(code, index))
            .collect();
        let graph = Graph::new(program, &behaviours, heads);
        let mut flow = Flow {
            bodies: graph.nest.loops.iter().map(|_| OnceLock::new()).collect(),
            loads_unchanging: behaviours.iter().flatten().any(Behaviour::loads_unchanging),
            orders_lanes: (0..behaviours.len()).any(|index| {
                let behaviour = behaviours[index].as_ref();
                behaviour.is_ok_and(|behaviour| only_waits(code, index, behaviour))
            }),
            behaviours,
            graph,
            gives_way: false,
            copies: false,
            updates_groups: false,
            gathered: BTreeSet::new(),
        };
        for behaviour in flow.behaviours.iter().flatten() {
            let terms = &behaviour.terms;
            if terms
                .iter()
                .any(|term| matches!(terms.node(term), Node::Gather(..)))
            {
                flow.gathered.extend(registers_read(behaviour));
            }
            for effect in &behaviour.effects {
                match effect.action {
                    Action::Yield { gives_way: true } => flow.gives_way = true,
                    Action::Order(Order::Asynchronous, _) => flow.copies = true,
                    Action::Write { file, value, .. } if code.codec.isa()[file].per_group => {
                        flow.updates_groups |= behaviour.is_computed_from(value, file);
                    }
                    _ => {}
                }
            }
        }
        flow
    }

    /// The index past the last instruction.
    pub fn end(&self) -> usize {
        self.behaviours.len()
    }

    pub fn body(&self, program: Program, number: usize) -> &Body {
        let find = || Body::new(program, &self.behaviours, &self.graph, number);
        self.bodies[number].get_or_init(find)
    }
}

/// The spec has a lane wait for its partners by running the instruction again. This is the
/// behaviour's term for when it does.
pub fn retry_condition(code: &Decoded, index: usize, behaviour: &Behaviour) -> Option<Term> {
    let terms = &behaviour.terms;
    let offset = code.entries[index].offset;
    let waits_if = |when: Term| {
        behaviour.effects.iter().any(|effect| {
            effect.when == when
                && matches!(effect.action, Action::Yield { .. } | Action::Park { .. })
        })
    };
    let retry = behaviour
        .effects
        .iter()
        .find(|effect| match effect.action {
            Action::Jump(target) => {
                terms.as_constant(target) == Some(offset.into())
                    && terms.as_constant(effect.when).is_none()
                    && waits_if(effect.when)
            }
            _ => false,
        })?;
    Some(retry.when)
}

/// True for such a wait of the source with no result, which is there to order memory.
pub fn only_waits(code: &Decoded, index: usize, behaviour: &Behaviour) -> bool {
    let has_result = |effect: &Effect| match effect.action {
        Action::Write { file, .. } => code.codec.isa()[file].prefix.is_some(),
        ref other => matches!(other, Action::Store { .. }),
    };
    !code.codec.isa().is_encoded()
        && !behaviour.effects.iter().any(has_result)
        && retry_condition(code, index, behaviour).is_some()
}

/// The condition of a jump that depends on whether the warp is together, and its value if not.
pub fn divergence_test(behaviour: &Behaviour) -> Option<(Term, bool)> {
    let terms = &behaviour.terms;
    let is_jump = |effect: &&Effect| matches!(effect.action, Action::Jump(_));
    let test = behaviour.effects.iter().find(is_jump)?.when;
    let cone = terms.cone([test]);
    if !cone
        .iter()
        .any(|&part| terms.node(part) == Node::Input(Input::Live))
    {
        return None;
    }
    // Here one lane runs that is not even live, so no mask has just the running ones.
    let mut diverged = Builder::default();
    let mut copies = FxHashMap::default();
    for part in cone {
        let node = match terms.node(part) {
            Node::Input(Input::Running) => Node::Const(1),
            Node::Input(Input::Live) => Node::Const(0),
            node => node.map(|operand| copies[&operand]),
        };
        copies.insert(part, diverged.add(node, terms.width(part)));
    }
    Some((test, diverged.as_constant(copies[&test])? != 0))
}

fn behaviour(code: &Decoded, index: usize) -> Result<Behaviour, Obstacle> {
    let entry = &code.entries[index];
    let Ok(instruction) = &entry.instruction else {
        let why = code.unreadable(index).unwrap_or(Unsupported::UNDEFINED);
        return Err(Obstacle::NoBehaviour(why.to_string()));
    };
    let behaviour = code.codec.specialise(instruction, Some(entry.offset));
    let behaviour = behaviour.map_err(|why| Obstacle::NoBehaviour(why.to_string()))?;
    if behaviour.has_repeat() {
        return Err(Obstacle::Repeat);
    }
    for effect in &behaviour.effects {
        match effect.action {
            Action::Order(Order::Background, _) => return Err(Obstacle::Background),
            Action::Load { space, .. } | Action::Store { space, .. } if space == Space::Tensor => {
                return Err(Obstacle::TensorMemory);
            }
            _ => {}
        }
    }
    Ok(behaviour)
}
