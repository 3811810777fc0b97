//! The run with no fault, made twice: to count the sites, and to draw among them and leave checkpoints.

use sassure_program::Decoded;
use sassure_semantics::{Global, Launch, Stop};

use super::checkpoint::Checkpoint;
use super::image::Image;
use super::machine::{Machine, Stepped};
use super::sites::Sites;
use super::usage::{Usage, register_slots};
use super::{Fault, Moment, Plan, Target};
use crate::grid::Grid;
use crate::native::{Context, Native};
use crate::{Engine, Options};

const MOST_CHECKPOINTS: u64 = 128;
const CHECKPOINT_BYTES: u128 = 256 << 20;
/// A checkpoint waits this many instructions for a place where compiled code starts, and so can stop.
const LONGEST_WAIT: u64 = 256;

pub struct Golden {
    /// The first is at the start.
    pub checkpoints: Vec<Checkpoint>,
    /// By buffer and cell, how many checkpoints came before its last use.
    pub last_uses: Vec<Vec<u16>>,
    pub memory: Image,
    pub output: Vec<u8>,
    pub longest_warp: u64,
}

#[derive(Default)]
struct Census {
    steps: u64,
    /// Each thread at each instruction counts.
    sites: u64,
    /// The instructions that were sites.
    reached: Vec<usize>,
    longest_warp: u64,
}

pub fn survey(
    code: &Decoded,
    launch: &Launch,
    global: &Global,
    plan: &Plan,
    numbers: &[u64],
) -> Result<(Golden, Vec<Fault>), String> {
    if plan.target == Target::Instruction && !code.codec.isa().is_encoded() {
        return Err(format!("{} has no instruction words", code.codec.isa().name));
    }
    let (own, stopped) = (global.clone(), |_| "the kernel does not run to its end with no fault".to_owned());
    let grid = Grid::new(code, launch, &own, Options { engine: Engine::Vector, ..Options::default() });
    let (sites, mut machine) = (Sites::new(&grid, plan), Machine::new(&grid));
    let census = count(&mut machine, &sites).map_err(stopped)?;
    if census.sites == 0 {
        return Err(format!(
            "no chosen instruction runs and leaves a site for a `{}` fault",
            plan.target.name()
        ));
    }
    // What the host reads and keeps is not in a checkpoint.
    let spacing = if machine.runner.interpreter.has_called_out {
        u64::MAX
    } else {
        census.steps.div_ceil(MOST_CHECKPOINTS)
    };
    Image::new(global, &Image::default()).0.restore(&own);
    grid.shared.host.reset(launch.heap.clone());

    let (mut faults, mut pending) = (vec![None; numbers.len()], Vec::new());
    for (index, &number) in numbers.iter().enumerate() {
        let mut random = sites.random(number);
        if plan.target == Target::Instruction {
            let instruction = census.reached[random.u64(..census.reached.len() as u64) as usize];
            faults[index] = Some(sites.in_word(instruction, &mut random));
        } else {
            pending.push((random.u64(..census.sites), index, random));
        }
    }
    pending.sort_unstable_by_key(|(site, ..)| std::cmp::Reverse(*site));
    let mut passed = 0;
    let draw = |stepped: &Stepped| {
        let first = passed;
        passed = first + u64::from(sites.lanes(stepped).count_ones());
        while let Some((site, index, mut random)) = pending.pop_if(|(site, ..)| *site < passed) {
            faults[index] = Some(sites.in_state(stepped, (site - first) as u32, &mut random));
        }
    };
    let golden = record(&grid, &census, spacing, draw).map_err(stopped)?;
    Ok((golden, faults.into_iter().map(|fault| fault.expect("both runs are the same")).collect()))
}

fn count(machine: &mut Machine, sites: &Sites) -> Result<Census, Stop> {
    let (grid, mut census) = (machine.runner.grid, Census::default());
    let mut is_reached = vec![false; grid.program.routines.len()];
    for block in 0..if is_reached.is_empty() { 0 } else { grid.launch.blocks() } {
        machine.run_to(Moment { block, clock: 0 })?;
        while let Some(stepped) = machine.step()? {
            let threads = sites.lanes(&stepped).count_ones();
            (census.steps, census.sites) = (census.steps + 1, census.sites + u64::from(threads));
            is_reached[stepped.pc] |= threads != 0;
        }
        census.longest_warp =
            machine.runner.warps.iter().map(|warp| warp.steps).fold(census.longest_warp, u64::max);
    }
    census.reached = (0..is_reached.len()).filter(|&pc| is_reached[pc]).collect();
    Ok(census)
}

fn record(
    grid: &Grid,
    census: &Census,
    spacing: u64,
    mut visit: impl FnMut(&Stepped),
) -> Result<Golden, Stop> {
    let (mut machine, mut usage, slots) =
        (Machine::new(grid), Usage::new(grid), register_slots(&grid.program));
    let native = Native::compile(&grid.program, &grid.liveness);
    let (context, blank) = (native.as_ref().map(Context::new), Image::default());
    let (mut checkpoints, mut steps, mut due, mut spent) = (Vec::<Checkpoint>::new(), 0, 0, 0);
    machine.runner.interpreter.touches = Some(Vec::new());
    for block in 0..grid.launch.blocks() {
        usage.start_block();
        machine.run_to(Moment { block, clock: 0 })?;
        loop {
            let touches = machine.runner.interpreter.touches.iter_mut().flat_map(|touches| touches.drain(..));
            touches.for_each(|touched| usage.note_access(grid, touched));
            let Some(pause) = machine.runner.round.pause else { break };
            let is_entry = context.as_ref().is_none_or(|context| context.starts_at(pause.choice.pc));
            let is_affordable = spent * u128::from(census.steps) <= CHECKPOINT_BYTES * u128::from(steps);
            if steps == 0 || steps >= due && is_affordable && (is_entry || steps - due >= LONGEST_WAIT) {
                let earlier = checkpoints.last().map_or(&blank, |last| &last.memory);
                let (checkpoint, bytes) = Checkpoint::new(&mut machine, &slots, earlier);
                // The first must be there, whatever it costs.
                (due, spent) =
                    (spacing.saturating_add(steps), if steps == 0 { 0 } else { spent + bytes as u128 });
                checkpoints.push(checkpoint);
                usage.pass_checkpoint();
            }
            let stepped = machine.step()?.expect("it is paused");
            usage.note_registers(&stepped);
            visit(&stepped);
            steps += 1;
        }
    }
    checkpoints.iter_mut().zip(usage.take_liveness()).for_each(|(checkpoint, live)| checkpoint.live = live);
    let (memory, _) = Image::new(grid.global, checkpoints.last().map_or(&blank, |last| &last.memory));
    let (output, longest_warp) = (machine.into_report(None).output, census.longest_warp);
    Ok(Golden { checkpoints, last_uses: usage.last_uses, memory, output, longest_warp })
}
