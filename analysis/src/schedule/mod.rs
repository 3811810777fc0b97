//! `asm --schedule`: control for the lines that have none. Each pass runs the model that `lint` checks with.

mod barriers;
mod order;
mod reuse;
mod stalls;
mod waits;

use sassure_codec::{Codec, Instruction};
use sassure_program::listing::{Scheduler, Step};
use sassure_program::{Decoded, JumpTables};
use smallvec::SmallVec;

use crate::{Control, Machine, Op, Routine};

/// From this stall on, a warp may not ask to stay.
const LONG_STALL: u8 = 12;

pub struct Planner;

struct Plan<'a> {
    routine: Routine<'a>,
    /// Whether each instruction's control is ours to choose.
    is_open: Vec<bool>,
    successors: Vec<SmallVec<[usize; 2]>>,
    is_entered: Vec<bool>,
    leads: Vec<Lead>,
}

/// What fillers must do before an instruction, since no open line can.
#[derive(Clone, Copy, Default, PartialEq)]
struct Lead {
    cycles: u32,
    wait: u8,
}

impl Scheduler for Planner {
    fn order(&self, codec: &Codec, target: &str, block: &[Instruction]) -> Vec<usize> {
        order::better(&Machine::new(codec, target), block)
    }

    fn plan(
        &self,
        target: &str,
        code: &Decoded,
        is_open: &[bool],
        tables: &JumpTables,
    ) -> Result<Vec<Step>, String> {
        if !is_open.contains(&true) || code.codec.isa().timing.scheduler.is_none() {
            return Ok(Vec::new());
        }
        let machine = Machine::new(code.codec, target);
        let mut routine = Routine::new(&machine, code, tables);
        // One of whose timing nothing is known keeps the slow, safe control that it is assembled with.
        let is_open = Vec::from_iter(
            routine.ops.iter().zip(is_open).map(|(op, &is_open)| is_open && op.class.is_some()),
        );
        for (op, _) in routine.ops.iter_mut().zip(&is_open).filter(|(_, is_open)| **is_open) {
            op.control = Control { stall: 1, stays: true, ..Control::default() };
        }
        let mut plan = Plan {
            successors: routine.graph.successors(),
            is_entered: routine.graph.entered(),
            leads: vec![Lead::default(); is_open.len()],
            is_open,
            routine,
        };
        plan.give_barriers();
        plan.give_waits();
        plan.give_stalls();
        plan.give_reuse();
        let nop = code.codec.role("nop")?;
        (0..plan.leads.len()).map(|index| plan.step(index, &nop)).collect()
    }
}

impl Plan<'_> {
    /// Whether the instruction has an encoding with this control.
    fn admits(&self, index: usize, control: Control) -> bool {
        let machine = self.routine.machine;
        self.routine
            .instruction(index)
            .map(|instruction| machine.with_control(instruction, control))
            .is_some_and(|changed| machine.codec.is_defined(&changed) && machine.control(&changed) == control)
    }

    /// Whether code that is not seen, or not understood, may run from here on. It must find nothing in flight.
    fn is_boundary(&self, index: usize) -> bool {
        self.routine.graph.escapes[index] || self.routine.ops[index].class.is_none()
    }

    /// The instruction below, if control goes nowhere else.
    fn sole_next(&self, index: usize) -> Option<&Op<'_>> {
        self.routine.ops.get(index + 1).filter(|_| self.successors[index][..] == [index + 1])
    }

    fn step(&self, index: usize, nop: &Instruction) -> Result<Step, String> {
        let (machine, Lead { mut cycles, wait }) = (self.routine.machine, self.leads[index]);
        let mut fillers = Vec::new();
        while cycles != 0 {
            let stall = cycles.min(machine.longest_stall(nop).into());
            fillers.push(machine.with_control(nop, Control { stall: stall as u8, ..Control::default() }));
            cycles -= stall;
        }
        fillers.extend(
            (wait != 0).then(|| machine.with_control(nop, Control { stall: 1, wait, ..Control::default() })),
        );
        let (control, instruction) = (
            self.routine.ops[index].control,
            self.routine.instruction(index).filter(|_| self.is_open[index]),
        );
        if instruction.is_some() && !self.admits(index, control) {
            return Err(format!(
                "`{}` has no encoding with the control that it needs",
                self.routine.code.text(index)
            ));
        }
        Ok(Step {
            fillers,
            scheduled: instruction.map(|instruction| machine.with_control(instruction, control)),
        })
    }
}
