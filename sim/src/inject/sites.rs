//! Where a plan's faults can strike, and the drawing of one.

use fastrand::Rng;
use sassure_lang::FileId;
use sassure_lang::ir::mask;

use super::fault::nth_one;
use super::machine::Stepped;
use super::{Fault, Place, Plan, Target, Victim, words};
use crate::grid::Grid;
use crate::ops::{Limbs, Routine};

type Register = (FileId, u64);

pub struct Sites<'a> {
    grid: &'a Grid<'a>,
    plan: &'a Plan,
    /// By instruction, whether it is of the plan's groups and has something to strike.
    is_site: Vec<bool>,
    /// By instruction, those of the target's kind that it writes.
    destinations: Vec<Vec<Register>>,
    registers: Vec<Register>,
}

impl<'a> Sites<'a> {
    pub fn new(grid: &'a Grid<'a>, plan: &'a Plan) -> Self {
        let (Grid { code, program, .. }, isa) = (grid, grid.code.codec.isa());
        let destinations = |routine: &Routine| {
            let is_written = |&(&(file, _), slots): &(&Register, &Limbs)| {
                let mut writes = routine.finish.iter().filter(|op| op.kind.is_write());
                isa[file].holds_predicates() == (plan.target == Target::Predicate)
                    && writes.any(|op| (op.kind.gives_bit(), op.into) == (isa[file].width == 1, slots[0]))
            };
            Vec::from_iter(program.registers.iter().filter(is_written).map(|(&register, _)| register))
        };
        let destinations = Vec::from_iter(program.routines.iter().map(destinations));
        let registers = Vec::from_iter(program.registers.keys().copied());
        let is_site = code.entries.iter().zip(&destinations).map(|(entry, destinations)| {
            let Ok(instruction) = &entry.instruction else { return false };
            let name = code.codec.form(instruction).name.to_lowercase();
            let is_chosen = plan.groups.is_empty() && plan.names.is_empty()
                || plan.names.iter().any(|part| name.contains(&part.to_lowercase()))
                || code
                    .codec
                    .specialise(instruction, Some(entry.offset))
                    .is_ok_and(|behaviour| plan.groups.iter().any(|group| group.has(&behaviour)));
            is_chosen
                && match plan.target {
                    Target::Register | Target::Predicate => !destinations.is_empty(),
                    Target::RegisterFile => !registers.is_empty(),
                    Target::Shared => grid.launch.shared.len() >= 4,
                    Target::Instruction => words::modelled_bits(code.codec, instruction) != 0,
                }
        });
        Sites { grid, plan, is_site: is_site.collect(), destinations, registers }
    }

    /// The threads that a fault can strike after this instruction.
    pub fn lanes(&self, stepped: &Stepped) -> u32 {
        match self.plan.target {
            _ if !self.is_site[stepped.pc] => 0,
            Target::Register | Target::Predicate => stepped.active,
            _ => stepped.running,
        }
    }

    /// The generator for the fault with this number. Its first draw chooses among the sites.
    pub fn random(&self, number: u64) -> Rng {
        let mixed = |seed: u64| Rng::with_seed(seed).u64(..);
        Rng::with_seed(mixed(mixed(self.plan.seed) ^ number))
    }

    /// In the thread that comes after `skipped` of the instruction's [`Self::lanes`].
    pub fn in_state(&self, stepped: &Stepped, skipped: u32, random: &mut Rng) -> Fault {
        let lane = nth_one(self.lanes(stepped).into(), skipped) as usize;
        let victim = Victim { moment: stepped.moment, warp: stepped.warp, lane };
        let mut one_of = |registers: &[Register]| {
            let (file, number) = registers[random.u64(..registers.len() as u64) as usize];
            (Place::Register(victim, file, number), self.grid.code.codec.isa()[file].width)
        };
        let (place, width) = match self.plan.target {
            Target::Shared => {
                (Place::Shared(victim, 4 * random.u64(..self.grid.launch.shared.len() as u64 / 4)), 32)
            }
            Target::RegisterFile => one_of(&self.registers),
            _ => one_of(&self.destinations[stepped.pc]),
        };
        Fault { instruction: stepped.pc, place, change: self.plan.model.draw(mask(width), random) }
    }

    pub fn in_word(&self, instruction: usize, random: &mut Rng) -> Fault {
        let code = self.grid.code;
        let decoded = code.entries[instruction].instruction.as_ref().expect("it is a site");
        let change = self.plan.model.draw(words::modelled_bits(code.codec, decoded), random);
        Fault { instruction, place: Place::Word, change }
    }
}
