//! Evaluations that give the value of every term, for showing to people.

use sassure_lang::ir::{Behaviour, Input, LANES, Node, Recall, Rounding, Term};
use sassure_lang::{FileId, Isa, Theorem};
use sassure_runtime::{FaultKind, Global, Host, Launch, Registers};

use crate::block::Block;
use crate::evaluate::{Halt, Step, evaluate_fully};
use crate::warp::Warp;
use crate::{block_product, float};

/// Runs a specialised behaviour on the launch's first warp, whose lanes all have this control
/// stack.
///
/// Gives each term's value in each lane, or `None` if no lane passes the guard or the spec has a
/// gap.
pub fn evaluate_once(
    isa: &Isa,
    behaviour: &Behaviour,
    launch: &Launch,
    global: &Global,
    stack: &[(u8, u64)],
) -> Result<Option<Vec<[u128; LANES]>>, FaultKind> {
    let host = Host::new(launch.heap.clone());
    let mut block = Block::first(isa, launch, global, &host);
    let mut warp = Warp::new(isa, launch, 0);
    warp.set_stacks(stack);
    let step = Step::bare(behaviour, warp.live());
    match evaluate_fully(&mut block, &mut warp, &step) {
        Ok((evaluated, values)) => Ok((evaluated.active != 0).then_some(values)),
        Err(Halt::Fault(kind, _)) => Err(kind),
        Err(Halt::Unsupported(..)) => Ok(None),
    }
}

/// Gives the value of each term of a theorem's `requires` and `ensures`, in lane 0, with zeros in
/// memory.
pub fn evaluate_clauses(
    isa: &Isa,
    theorem: &Theorem,
    parameters: &[u64],
    before: &Registers,
    after: &Registers,
) -> Vec<u128> {
    evaluate_clauses_on(isa, theorem, parameters, before, after, |_, _| 0)
}

/// The same, where `memory` gives the byte at an address.
pub fn evaluate_clauses_on(
    isa: &Isa,
    theorem: &Theorem,
    parameters: &[u64],
    before: &Registers,
    after: &Registers,
    memory: impl Fn(Recall, u64) -> u8,
) -> Vec<u128> {
    theorem.terms.evaluate(|term, values| {
        let value = |operand: Term| values[operand.index()];
        match theorem.terms.node(term) {
            Node::Var(index) => parameters[index].into(),
            Node::Register(file, number) => read(isa, before, file, value(number) as u64),
            Node::Final(file, number) => read(isa, after, file, value(number) as u64),
            Node::Apply(function, address) => {
                memory(Recall::of_function(function), value(address) as u64).into()
            }
            // Code is run at offset 0.
            Node::Input(Input::Pc) => 0,
            Node::Float(op, format, operands, rounding) => {
                let rounding = Rounding::from_bits(value(rounding));
                float::apply(op, format, operands.map(value), rounding)
            }
            Node::BlockProduct(how, operands) => {
                let half_width = theorem.terms.width(operands.a[0]);
                block_product::apply(how, half_width, operands.map(value))
            }
            node => unreachable!("{node:?} in a theorem"),
        }
    })
}

/// A register's value in lane 0.
fn read(isa: &Isa, registers: &Registers, file: FileId, number: u64) -> u128 {
    let stored = registers.get(&(file, number)).map_or(0, |lanes| lanes[0]);
    isa[file].wired_value(number).unwrap_or(stored).into()
}
