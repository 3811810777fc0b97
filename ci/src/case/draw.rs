//! Programs and starting states from arbitrary bytes.

use std::collections::BTreeSet;

use arbitrary::{Result, Unstructured};
use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{Action, LANES, mask};
use sassure_lang::{FieldKind, FileId, FormId, Isa};
use sassure_program::{BANKS, Decoded};
use sassure_semantics::{Launch, Registers, Stop};

use super::{Case, HIGH_COPY};
use crate::generate::{self, BUSY_REGISTERS, Purpose};
use crate::values::Values;

const MOST_INSTRUCTIONS: usize = 12;
/// Not a multiple of 16, so that a wide access can straddle the end.
const MEMORY_BYTES: usize = 250;
/// A program of arithmetic gets as many warps as this many terms allow, so that a matrix product gets few.
const TERMS_PER_CASE: usize = 60_000;

impl Case {
    pub fn arbitrary(codec: &Codec, source: &mut Unstructured) -> Result<Case> {
        if source.ratio(1, 2)? {
            Case::of_arithmetic(codec, source)
        } else {
            Case::of_anything(codec, source)
        }
    }

    /// Instructions that only write registers, on many warps that each start differently.
    fn of_arithmetic(codec: &Codec, source: &mut Unstructured) -> Result<Case> {
        let (mut case, mut terms, mut read) = (Case::with_state(codec.isa(), source)?, 1, BTreeSet::new());
        for _ in 0..source.int_in_range(1..=MOST_INSTRUCTIONS)? {
            let Some(instruction) = case.next_instruction(codec, source)? else { continue };
            let Ok(special) = codec.specialise(&instruction, None) else { continue };
            let is_plain = |action: &Action| matches!(action, Action::Write { .. } | Action::Inferred(_));
            if special.terms.as_constant(special.guard) != Some(0)
                && special.effects.iter().all(|effect| is_plain(&effect.action))
            {
                terms += special.terms.len() * special.terms.len().ilog2() as usize;
                read.extend(generate::registers_read(&special));
                case.program.push(instruction);
            }
        }
        let warps = if case.program.is_empty() { 1 } else { (TERMS_PER_CASE / terms).clamp(1, LANES) };
        (case.launch.grid, case.launch.block) = ([1; 3], [(warps * LANES) as u32, 1, 1]);
        let mut values = values(source)?;
        let mut draw = || {
            let mut lanes = [0; LANES];
            let each = read.iter().map(|&(file, number)| {
                lanes = values.lanes(&lanes, codec.isa()[file].width);
                ((file, number), lanes)
            });
            each.collect::<Registers>()
        };
        case.launch.registers = draw();
        case.launch.later_registers = (1..warps).map(|_| draw()).collect();
        Ok(case)
    }

    /// Branches, memory, barriers and all else, on a few warps.
    fn of_anything(codec: &Codec, source: &mut Unstructured) -> Result<Case> {
        let mut case = Case::with_state(codec.isa(), source)?;
        if source.arbitrary()? {
            case.make_addresses(codec.isa());
        }
        for _ in 0..source.int_in_range(1..=MOST_INSTRUCTIONS)? {
            let (drawn, keeps_anything) = (case.next_instruction(codec, source)?, source.ratio(1, 16)?);
            case.program.extend(drawn.filter(|drawn| keeps_anything || codec.has_semantics(drawn)));
        }
        case.aim_branches(codec, source)?;
        // A run that stops shows no results, so most programs lose the instructions that stop them.
        for _ in 0..if source.ratio(3, 4)? { MOST_INSTRUCTIONS } else { 0 } {
            let code = Decoded::of_instructions(codec, &case.program);
            let site = match sassure_semantics::run(&code, &case.launch, &case.global()).stop {
                Some(Stop::Fault(fault)) => fault.site,
                Some(Stop::Unsupported(gap)) => gap.site,
                None => break,
            };
            case.program.remove(site.index);
            case.aim_branches(codec, source)?;
        }
        Ok(case)
    }

    fn next_instruction(&self, codec: &Codec, source: &mut Unstructured) -> Result<Option<Instruction>> {
        // Instructions that are nearly alike are what the compiled engine merges.
        if let Some(last) = self.program.last()
            && source.ratio(1, 4)?
        {
            return generate::variation(codec, last, source);
        }
        // An instruction's forms are many or few whatever its importance, so the instruction is chosen first.
        let runnable: Vec<_> = codec.isa().instrs.iter().filter(|instr| !instr.source.is_empty()).collect();
        let forms = source.choose(&runnable)?.forms.clone();
        let form = FormId(forms.start + source.choose_index(forms.len())?);
        generate::instruction(codec, form, Purpose::Execution, source)
    }

    /// A case with no program yet.
    pub fn with_state(isa: &Isa, source: &mut Unstructured) -> Result<Case> {
        let block = *source.choose(&[[32, 1, 1], [32, 1, 1], [5, 3, 1], [10, 2, 2]])?;
        let mut launch = Launch::new([source.int_in_range(1..=2)?, 1, 1], block);
        (launch.max_steps, launch.turn) = (48, *source.choose(&[4096, 3])?);
        (launch.keep_registers, launch.follows_convention) = (true, source.arbitrary()?);
        let mut values = values(source)?;
        for (index, file) in isa.files.iter().enumerate() {
            for number in 0..BUSY_REGISTERS.min(1 << file.number_width) {
                launch.registers.insert((FileId(index), number), lanes(&mut values, file.width));
            }
        }
        let memory = values.bytes(MEMORY_BYTES);
        launch.windows = isa.launch.as_ref().map_or(Vec::new(), |convention| convention.windows.clone());
        launch.heap = 16..MEMORY_BYTES as u64;
        (launch.shared, launch.local_bytes) = (values.bytes(MEMORY_BYTES), MEMORY_BYTES as u32);
        let contents = |bank| if bank < 2 { values.bytes(MEMORY_BYTES) } else { memory.clone() };
        launch.constants = (0..BANKS - 1).zip((0..BANKS - 1).map(contents)).collect();
        Ok(Case { program: Vec::new(), launch, memory })
    }

    /// Small multiples of 16 in the even registers, and zeros in the odd ones, make good addresses.
    pub fn make_addresses(&mut self, isa: &Isa) {
        for ((_, number), lanes) in
            self.launch.registers.iter_mut().filter(|((file, _), _)| isa[*file].width > 1)
        {
            *lanes = lanes.map(|value| if number % 2 == 0 { value & 0x30 } else { 0 });
        }
    }

    /// Points nearly every branch at an instruction, or at the end.
    fn aim_branches(&mut self, codec: &Codec, source: &mut Unstructured) -> Result<()> {
        let offsets: Vec<u64> =
            Decoded::of_instructions(codec, &self.program).entries.iter().map(|entry| entry.offset).collect();
        let ends: Vec<u64> =
            offsets.iter().zip(&self.program).map(|(offset, at)| offset + codec.form(at).stride()).collect();
        for (instruction, end) in self.program.iter_mut().zip(&ends) {
            for (index, field) in codec.isa()[instruction.form].fields.iter().enumerate() {
                if matches!(field.kind, FieldKind::Relative | FieldKind::Absolute) && source.ratio(15, 16)? {
                    let origin = if field.kind == FieldKind::Relative { *end } else { 0 };
                    let distance = source.choose(&ends)?.wrapping_sub(origin);
                    instruction.fields[index] = distance & (mask(field.width) & !mask(field.shift)) as u64;
                }
            }
        }
        Ok(())
    }
}

fn values(source: &mut Unstructured) -> Result<Values> {
    Ok(Values { random: fastrand::Rng::with_seed(source.arbitrary()?), favourites: source.arbitrary()? })
}

/// Zeros, addresses in the patterns that the simulator has quick paths for, or anything.
fn lanes(values: &mut Values, width: u32) -> [u64; LANES] {
    let (kind, alike) = (values.random.u8(..7), values.pick(&[0, 1, 16, 64, HIGH_COPY + 96]));
    let (run, stride) = (1 << values.random.u8(..6), 1 << values.random.u8(..5));
    let lane_value = |lane: usize| match kind {
        0 => 0,
        _ if width == 1 => u64::from(kind == 1 || values.random.bool()),
        1 => values.random.u64(..8) * 16,
        2 => lane as u64 * 4,
        3 => (alike + lane as u64 / run * stride) & if alike >= HIGH_COPY { u64::MAX } else { 0x7f },
        _ => values.number(width),
    };
    std::array::from_fn(lane_value).map(|value| value & mask(width) as u64)
}
