//! Arbitrary programs: straight arithmetic on many warps, or anything at all on a few.

use std::collections::BTreeSet;

use arbitrary::{Result, Unstructured};
use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{Action, Behaviour, LANES};
use sassure_lang::{FieldKind, FileId, Instr, Isa};
use sassure_program::Decoded;
use sassure_runtime::{Registers, Stop};

use super::state::Case;
use crate::generate::{self, Purpose};
use crate::values::Values;

const MAX_INSTRUCTIONS: usize = 12;
/// A program of arithmetic gets as many warps as this cost allows, so a matrix product gets few.
const COST_PER_CASE: usize = 60_000;

impl Case {
    pub fn arbitrary(codec: &Codec, source: &mut Unstructured) -> Result<Case> {
        if source.ratio(1, 2)? {
            of_arithmetic(codec, source)
        } else {
            of_anything(codec, source)
        }
    }
}

/// Instructions that only write registers, on many warps that each start differently.
fn of_arithmetic(codec: &Codec, source: &mut Unstructured) -> Result<Case> {
    let isa = codec.isa();
    let mut case = Case::with_state(isa, source)?;
    let mut cost = 1;
    let mut registers_read = BTreeSet::new();
    for _ in 0..source.int_in_range(1..=MAX_INSTRUCTIONS)? {
        if let Some(instruction) = next_instruction(codec, &case.program, source)?
            && let Ok(behaviour) = codec.specialise(&instruction, None)
            && is_arithmetic(&behaviour)
        {
            cost += behaviour.terms.len() * behaviour.terms.len().ilog2() as usize;
            registers_read.extend(generate::registers_read(&behaviour));
            case.program.push(instruction);
        }
    }
    let warps = if case.program.is_empty() {
        1
    } else {
        (COST_PER_CASE / cost).clamp(1, LANES)
    };
    case.launch.grid = [1; 3];
    case.launch.block = [(warps * LANES) as u32, 1, 1];
    let values = &mut Values::arbitrary(source)?;
    case.launch.registers = warp_registers(isa, &registers_read, values);
    case.launch.later_registers = (1..warps)
        .map(|_| warp_registers(isa, &registers_read, values))
        .collect();
    Ok(case)
}

/// True if it may run, and does nothing but write registers.
fn is_arithmetic(behaviour: &Behaviour) -> bool {
    let may_run = behaviour.terms.as_constant(behaviour.guard) != Some(0);
    let mut actions = behaviour.effects.iter().map(|effect| &effect.action);
    may_run
        && actions.all(|action| action.is_provenance() || matches!(action, Action::Write { .. }))
}

fn warp_registers(isa: &Isa, wanted: &BTreeSet<(FileId, u64)>, values: &mut Values) -> Registers {
    let mut registers = Registers::new();
    let mut lanes = [0; LANES];
    for &(file, number) in wanted {
        lanes = values.lanes(&lanes, isa[file].width);
        registers.insert((file, number), lanes);
    }
    registers
}

/// Branches, memory, barriers and all else, on a few warps.
fn of_anything(codec: &Codec, source: &mut Unstructured) -> Result<Case> {
    let mut case = Case::with_state(codec.isa(), source)?;
    if source.arbitrary()? {
        case.make_addresses(codec.isa());
    }
    for _ in 0..source.int_in_range(1..=MAX_INSTRUCTIONS)? {
        let instruction = next_instruction(codec, &case.program, source)?;
        let may_lack_semantics = source.ratio(1, 16)?;
        if let Some(instruction) = instruction
            && (may_lack_semantics || codec.has_semantics(&instruction))
        {
            case.program.push(instruction);
        }
    }
    aim_branches(codec, &mut case.program, source)?;
    // A run that stops shows no results, so most programs lose the instructions that stop them.
    if source.ratio(3, 4)? {
        for _ in 0..MAX_INSTRUCTIONS {
            let Some(index) = instruction_that_stops(codec, &case) else {
                break;
            };
            case.program.remove(index);
            aim_branches(codec, &mut case.program, source)?;
        }
    }
    Ok(case)
}

fn instruction_that_stops(codec: &Codec, case: &Case) -> Option<usize> {
    let code = Decoded::of_instructions(codec, &case.program);
    match sassure_semantics::run(&code, &case.launch, &case.global()).stop? {
        Stop::Fault(fault) => Some(fault.site.index),
        Stop::Unsupported(gap) => Some(gap.site.index),
        Stop::Cancelled => None,
    }
}

fn next_instruction(
    codec: &Codec,
    program: &[Instruction],
    source: &mut Unstructured,
) -> Result<Option<Instruction>> {
    // Instructions that are nearly alike are what the compiled engine merges.
    if let Some(last) = program.last()
        && source.ratio(1, 4)?
    {
        return generate::variation(codec, last, source);
    }
    let runnable: Vec<&Instr> = codec
        .isa()
        .instrs
        .iter()
        .filter(|instr| !instr.source.is_empty())
        .collect();
    let instr = source.choose(&runnable)?;
    let form = generate::form_of(instr, source)?;
    generate::instruction(codec, form, Purpose::Execution, source)
}

/// Points nearly every branch at an instruction, or at the end.
fn aim_branches(
    codec: &Codec,
    program: &mut [Instruction],
    source: &mut Unstructured,
) -> Result<()> {
    let entries = Decoded::of_instructions(codec, program).entries;
    let ends: Vec<u64> = entries
        .iter()
        .zip(program.iter())
        .map(|(entry, instruction)| entry.offset + codec.form(instruction).stride())
        .collect();
    for (instruction, entry) in program.iter_mut().zip(&entries) {
        let form = &codec.isa()[instruction.form];
        for (index, field) in form.fields.iter().enumerate() {
            let origin = match field.kind {
                FieldKind::Relative => form.origin(field, entry.offset),
                FieldKind::Absolute => 0,
                _ => continue,
            };
            if source.ratio(15, 16)? {
                let target = source.choose(&ends)?;
                instruction.fields[index] = generate::fit(field, target.wrapping_sub(origin));
            }
        }
    }
    Ok(())
}
