//! Evaluations that give the value of every term, for showing to people.

use sassure_lang::ir::{Behaviour, LANES, Node, Rounding, Term};
use sassure_lang::{Isa, Theorem};

use crate::evaluate::{Block, Halt, Step, evaluate_fully};
use crate::warp::Warp;
use crate::{FaultKind, Global, Host, Launch, Registers, float};

/// Runs a specialised behaviour on the launch's first warp, whose lanes all have this control stack.
/// Gives each term's value in each lane, or `None` if no lane passes the guard or the spec has a gap.
pub fn evaluate_once(
    isa: &Isa,
    behaviour: &Behaviour,
    launch: &Launch,
    global: &Global,
    stack: &[(u8, u64)],
) -> Result<Option<Vec<[u128; LANES]>>, FaultKind> {
    let (host, output) = (&Host::new(launch.heap.clone()), &mut Vec::new());
    let mut block = Block { isa, launch, global, index: [0; 3], shared: launch.shared.clone(), host, output };
    let mut warp = Warp::new(isa, launch, 0);
    warp.threads.iter_mut().for_each(|thread| thread.stack = stack.to_vec());
    let step = Step { behaviour, fields: &[], offset: 0, running: warp.live() };
    match evaluate_fully(&mut block, &mut warp, &step) {
        Ok((evaluated, values)) => Ok((evaluated.active != 0).then_some(values)),
        Err(Halt::Fault(kind, _)) => Err(kind),
        Err(Halt::Unsupported(..)) => Ok(None),
    }
}

/// The value of each term of a theorem's `requires` and `ensures`, in lane 0.
pub fn evaluate_clauses(
    isa: &Isa,
    theorem: &Theorem,
    parameters: &[u64],
    before: &Registers,
    after: &Registers,
) -> Vec<u128> {
    theorem.terms.evaluate(|term, values| {
        let read = |registers: &Registers, file, number: Term| {
            let number = values[number.index()] as u64;
            let stored = registers.get(&(file, number)).map_or(0, |lanes| lanes[0]);
            isa[file].wired_value(number).unwrap_or(stored).into()
        };
        match theorem.terms.node(term) {
            Node::Var(index) => parameters[index].into(),
            Node::Register(file, number) => read(before, file, number),
            Node::Final(file, number) => read(after, file, number),
            Node::Float(op, format, operands, rounding) => {
                let rounding = Rounding::from_bits(values[rounding.index()]);
                float::apply(op, format, operands.map(|operand| values[operand.index()]), rounding)
            }
            node => unreachable!("{node:?} in a theorem"),
        }
    })
}
