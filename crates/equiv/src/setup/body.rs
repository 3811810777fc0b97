//! What can be told of a loop from its instructions alone.

use std::collections::BTreeSet;

use sassure_lang::graph::Dataflow;
use sassure_lang::ir::{Action, Behaviour, Input, Node};
use sassure_lang::{Direction, FieldKind};

use super::graph::Graph;
use super::program::{Program, Register};
use crate::reason::Obstacle;

pub struct Body {
    /// The named registers that some instruction writes. The spec's own accounts are left out, since
    /// most instructions that write those leave them as they were.
    pub written: BTreeSet<Register>,
    /// The registers that it writes, and whose values at its header nothing reads.
    pub dead: BTreeSet<Register>,
    /// True if what some instruction does depends on which lanes run it together.
    pub crosses_lanes: bool,
}

impl Body {
    pub fn new(
        program: Program,
        behaviours: &[Result<Behaviour, Obstacle>],
        graph: &Graph,
        number: usize,
    ) -> Body {
        let isa = program.isa();
        let nodes = &graph.nodes[graph.nest.loops[number].nodes.clone()];
        let mut written = BTreeSet::new();
        let mut crosses_lanes = false;
        for behaviour in nodes.iter().flat_map(|node| &behaviours[node.index]) {
            written.extend(writes(behaviour).map(|(register, _)| register));
            let terms = &behaviour.terms;
            crosses_lanes |= terms.iter().any(|term| is_crossing(terms.node(term)));
        }
        crosses_lanes |= written.iter().any(|&(file, _)| isa[file].is_uniform());

        let registers: Vec<Register> = written.iter().copied().collect();
        let dataflow = Dataflow::new(graph.nodes.len(), |node| {
            graph.nodes[node].successors.clone()
        });
        let live = dataflow.live_in(registers.len(), |node, live| {
            let index = graph.nodes[node].index;
            let Ok(behaviour) = &behaviours[index] else {
                return;
            };
            for (register, is_certain) in writes(behaviour) {
                if is_certain && let Ok(bit) = registers.binary_search(&register) {
                    live.remove(bit);
                }
            }
            for register in registers_read(behaviour).chain(uniform_sources(program, index)) {
                if let Ok(bit) = registers.binary_search(&register) {
                    live.insert(bit);
                }
            }
        });
        let at_header = &live[graph.nest.loops[number].nodes.start];
        written.retain(|&(file, _)| isa[file].prefix.is_some());
        Body {
            written,
            dead: at_header.zeroes().map(|bit| registers[bit]).collect(),
            crosses_lanes,
        }
    }
}

pub fn registers_read(behaviour: &Behaviour) -> impl Iterator<Item = Register> {
    let terms = &behaviour.terms;
    terms.iter().filter_map(|term| match terms.node(term) {
        Node::Register(file, number) => Some((file, terms.as_constant(number)? as u64)),
        _ => None,
    })
}

/// Each with whether it is written whenever the instruction is reached.
fn writes(behaviour: &Behaviour) -> impl Iterator<Item = (Register, bool)> {
    let terms = &behaviour.terms;
    let always = |condition| terms.as_constant(condition) == Some(1);
    behaviour.effects.iter().filter_map(move |effect| {
        let Action::Write { file, number, .. } = effect.action else {
            return None;
        };
        let register = (file, terms.as_constant(number)? as u64);
        Some((register, always(behaviour.guard) && always(effect.when)))
    })
}

/// The pairs of uniform registers that an instruction names. A memory descriptor is one, which no
/// behaviour reads.
fn uniform_sources(program: Program, index: usize) -> Vec<Register> {
    let mut registers = Vec::new();
    let Some(instruction) = program.code.instruction(index) else {
        return registers;
    };
    let form = program.code.codec.form(instruction);
    for operand in &form.registers {
        if operand.direction == Direction::In
            && let FieldKind::Register(file) = form.fields[operand.field].kind
            && program.isa()[file].is_uniform()
        {
            let first = instruction.fields[operand.field];
            registers.extend([(file, first), (file, first + 1)]);
        }
    }
    registers
}

fn is_crossing(node: Node) -> bool {
    matches!(
        node,
        Node::Gather(..)
            | Node::Ballot(_)
            | Node::Input(Input::Active | Input::Running | Input::Live)
    )
}
