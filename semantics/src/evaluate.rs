//! One behaviour on one warp: each term for each lane, with nothing folded or specialised.

use sassure_lang::Isa;
use sassure_lang::ir::{Action, Behaviour, Input, LANES, Node, Rounding, Space, Term};

use crate::barrier::Arrival;
use crate::warp::{Wait, Warp, lanes_of, mask_of};
use crate::{FaultKind, Global, Host, Launch, float};

/// All that a warp can reach besides itself.
pub struct Block<'a> {
    pub isa: &'a Isa,
    pub launch: &'a Launch,
    pub global: &'a Global,
    pub index: [u32; 3],
    pub shared: Vec<u8>,
    pub host: &'a Host,
    pub output: &'a mut Vec<u8>,
}

/// Why an instruction could not finish, and in which lane.
pub enum Halt {
    Fault(FaultKind, usize),
    Unsupported(String, usize),
}

/// What an instruction asks of one lane's control.
#[derive(Clone, Copy, Default)]
pub struct Request {
    pub jump: Option<u64>,
    pub park: Option<Wait>,
    pub barrier: Option<Arrival>,
    pub yields: bool,
    pub gives_way: bool,
    pub exits: bool,
}

pub struct Evaluated {
    /// The running lanes that passed the guard.
    pub active: u32,
    pub requests: [Request; LANES],
    /// By term and lane.
    pub values: Vec<[u128; LANES]>,
}

pub struct Step<'a> {
    pub behaviour: &'a Behaviour,
    pub fields: &'a [u64],
    pub offset: u64,
    pub running: u32,
}

pub fn evaluate(block: &mut Block, warp: &mut Warp, step: &Step) -> Result<Evaluated, Halt> {
    let behaviour = step.behaviour;
    let stacks =
        warp.threads.iter().map(|thread| thread.stack.iter().map(|(kind, _)| *kind).collect()).collect();
    let outcomes = vec![[0; LANES]; behaviour.effects.len()];
    let requests = [Request::default(); LANES];
    let mut evaluator =
        Evaluator { block, warp, step, stacks, active: 0, values: Vec::new(), outcomes, requests };
    for term in behaviour.terms.iter().take(behaviour.guard.index() + 1) {
        evaluator.compute(term);
    }
    evaluator.active = evaluator.lanes_in(step.running, behaviour.guard);
    if behaviour.atomic {
        lanes_of(evaluator.active).try_for_each(|lane| evaluator.pass(1 << lane))?;
    } else if evaluator.active != 0 {
        evaluator.pass(evaluator.active)?;
    }
    if evaluator.active != 0 {
        evaluator.commit();
    }
    Ok(Evaluated { active: evaluator.active, requests: evaluator.requests, values: evaluator.values })
}

struct Evaluator<'a, 'b> {
    block: &'a mut Block<'b>,
    warp: &'a mut Warp,
    step: &'a Step<'a>,
    /// The kinds on each lane's stack before the instruction.
    stacks: Vec<Vec<u8>>,
    active: u32,
    values: Vec<[u128; LANES]>,
    outcomes: Vec<[u128; LANES]>,
    requests: [Request; LANES],
}

impl Evaluator<'_, '_> {
    /// Computes every term, and has these lanes perform the effects, each before its outcome is needed.
    fn pass(&mut self, lanes: u32) -> Result<(), Halt> {
        let behaviour = self.step.behaviour;
        let mut pending = (0..behaviour.effects.len()).peekable();
        self.values.clear();
        for term in behaviour.terms.iter() {
            if let Node::Outcome(needed) = behaviour.terms.node(term) {
                while let Some(effect) = pending.next_if(|&effect| effect <= needed) {
                    self.perform(effect, lanes)?;
                }
            }
            self.compute(term);
        }
        pending.try_for_each(|effect| self.perform(effect, lanes))
    }

    fn compute(&mut self, term: Term) {
        let values = std::array::from_fn(|lane| self.value_in(lane, term));
        self.values.push(values);
    }

    fn value_in(&self, lane: usize, term: Term) -> u128 {
        let terms = &self.step.behaviour.terms;
        let value = |operand: Term| self.values[operand.index()][lane];
        match terms.node(term) {
            Node::Var(field) => self.step.fields[field].into(),
            Node::Float(op, format, operands, rounding) => {
                float::apply(op, format, operands.map(value), Rounding::from_bits(value(rounding)))
            }
            Node::Register(file, number) => {
                let number = value(number) as u64;
                let stored = || self.warp.threads[lane].registers.get(&(file, number)).copied();
                self.block.isa[file].wired_value(number).or_else(stored).unwrap_or(0).into()
            }
            Node::Input(input) => self.input(lane, input).into(),
            Node::Gather(source, from) => self.values[source.index()][value(from) as usize % LANES],
            Node::Ballot(test) => self.lanes_in(self.active, test).into(),
            Node::Outcome(effect) => self.outcomes[effect][lane],
            Node::Loose(_, canonical) => value(canonical),
            node => terms.apply(term, value).unwrap_or_else(|| unreachable!("{node:?} in a behaviour")),
        }
    }

    fn input(&self, lane: usize, input: Input) -> u64 {
        let launch = self.block.launch;
        match input {
            Input::Thread(axis) => launch.thread_index(self.warp.number, lane)[axis].into(),
            Input::Block(axis) => self.block.index[axis].into(),
            Input::Lane => lane as u64,
            Input::Active => self.active.into(),
            Input::Running => self.step.running.into(),
            Input::Clock => self.warp.steps,
            Input::Votes => self.warp.tally.votes.into(),
            Input::Voters => self.warp.tally.voters.into(),
            Input::Live => self.warp.live().into(),
            Input::Pc => self.step.offset,
            Input::Pushed(kind) => self.stacks[lane].contains(&kind).into(),
            _ => launch.dimension(input).expect("the other inputs are dimensions").into(),
        }
    }

    fn lanes_in(&self, lanes: u32, test: Term) -> u32 {
        lanes & mask_of(|lane| self.values[test.index()][lane] != 0)
    }

    fn perform(&mut self, index: usize, lanes: u32) -> Result<(), Halt> {
        let effect = &self.step.behaviour.effects[index];
        for lane in lanes_of(self.lanes_in(lanes, effect.when)) {
            if let Some(reason) = effect.action.gap() {
                return Err(Halt::Unsupported(reason, lane));
            }
            self.outcomes[index][lane] =
                self.act(lane, &effect.action).map_err(|kind| Halt::Fault(kind, lane))?;
        }
        Ok(())
    }

    /// Gives the action's outcome, or zero if it has none.
    fn act(&mut self, lane: usize, action: &Action) -> Result<u128, FaultKind> {
        let value = |term: &Term| self.values[term.index()][lane];
        let (request, stack) = (&mut self.requests[lane], &mut self.warp.threads[lane].stack);
        match action {
            Action::Load { space, address, bytes } => {
                return self.load(lane, *space, value(address) as u64, *bytes);
            }
            Action::Store { space, address, value: data } => {
                let bytes = self.step.behaviour.terms.width(*data) / 8;
                self.store(
                    lane,
                    *space,
                    value(address) as u64,
                    &value(data).to_le_bytes()[..bytes as usize],
                )?;
            }
            Action::Jump(target) => request.jump = Some(value(target) as u64),
            Action::Park { lanes, is_firm } => {
                request.park = Some(Wait { lanes: value(lanes) as u32, is_firm: *is_firm })
            }
            Action::Barrier { number, threads, vote, waits } => {
                let (number, threads, vote) = (value(number) as u32, value(threads) as u32, value(vote) != 0);
                request.barrier = Some(Arrival { number, threads, vote, waits: *waits });
            }
            Action::Service(service, arguments) => {
                let arguments: Vec<u64> = arguments.iter().map(|argument| value(argument) as u64).collect();
                let mut output = std::mem::take(self.block.output);
                let read = |address, bytes| Ok(self.load(lane, Space::Generic, address, bytes)? as u64);
                let outcome = self.block.host.serve(*service, &arguments, &read, &mut output);
                *self.block.output = output;
                return outcome.map(u128::from);
            }
            Action::Yield { gives_way } => {
                (request.yields, request.gives_way) = (true, request.gives_way || *gives_way)
            }
            Action::Exit => request.exits = true,
            Action::Trap => return Err(FaultKind::Trap),
            Action::Push { .. } if stack.len() == FaultKind::STACK_LIMIT => {
                return Err(FaultKind::StackOverflow);
            }
            Action::Push { kind, value: entry } => stack.push((*kind, value(entry) as u64)),
            Action::Pop { kind } => loop {
                let (found, entry) = stack.pop().ok_or(FaultKind::StackUnderflow)?;
                if found == *kind {
                    return Ok(entry.into());
                }
            },
            Action::Write { .. } | Action::Inferred(_) | Action::Unknown(_) | Action::Unmatched(_) => {}
        }
        Ok(0)
    }

    fn check_access(&self, space: Space, address: u64, bytes: u32) -> Result<(), FaultKind> {
        if !address.is_multiple_of(bytes.into()) {
            return Err(FaultKind::Misaligned { space, address, bytes });
        }
        let launch = self.block.launch;
        let fits = |offset: u64, size: usize| u128::from(offset) + u128::from(bytes) <= size as u128;
        let is_inside = match space {
            Space::Global | Space::Generic => self.block.global.find(address, bytes.into()).is_some(),
            Space::Shared => fits(address, self.block.shared.len()),
            Space::Local => fits(address, launch.local_bytes as usize),
            Space::Constant => {
                let bank = launch.constants.get(&((address >> 32) as u32));
                fits(address & 0xffff_ffff, bank.map_or(0, Vec::len))
            }
        };
        if is_inside { Ok(()) } else { Err(FaultKind::OutOfBounds { space, address, bytes }) }
    }

    fn load(&self, lane: usize, space: Space, address: u64, bytes: u32) -> Result<u128, FaultKind> {
        let (space, address) = self.block.launch.resolve(space, address);
        self.check_access(space, address, bytes)?;
        let byte = |address: u64| match space {
            Space::Global | Space::Generic => {
                self.block.global.find(address, 1).map_or(0, |(buffer, offset)| buffer.read(offset, 1) as u8)
            }
            Space::Shared => self.block.shared[address as usize],
            Space::Local => self.warp.threads[lane].local.get(&address).copied().unwrap_or(0),
            Space::Constant => {
                self.block.launch.constants[&((address >> 32) as u32)][address as u32 as usize]
            }
        };
        Ok((0..bytes).map(|index| u128::from(byte(address + u64::from(index))) << (8 * index)).sum())
    }

    fn store(&mut self, lane: usize, space: Space, address: u64, data: &[u8]) -> Result<(), FaultKind> {
        let (space, address) = self.block.launch.resolve(space, address);
        self.check_access(space, address, data.len() as u32)?;
        for (address, &byte) in (address..).zip(data) {
            match space {
                Space::Global | Space::Generic => {
                    let (buffer, offset) =
                        self.block.global.find(address, 1).expect("the access was checked");
                    buffer.write(offset, 1, byte.into());
                }
                Space::Shared => self.block.shared[address as usize] = byte,
                Space::Local => _ = self.warp.threads[lane].local.insert(address, byte),
                Space::Constant => {
                    return Err(FaultKind::OutOfBounds { space, address, bytes: data.len() as u32 });
                }
            }
        }
        Ok(())
    }

    fn commit(&mut self) {
        for effect in &self.step.behaviour.effects {
            let Action::Write { file, number, value } = effect.action else { continue };
            for lane in lanes_of(self.lanes_in(self.active, effect.when)) {
                let number = self.values[number.index()][lane] as u64;
                if self.block.isa[file].wired_value(number).is_none() {
                    let holders = if self.block.isa[file].per_warp { 0..LANES } else { lane..lane + 1 };
                    for thread in &mut self.warp.threads[holders] {
                        thread.registers.insert((file, number), self.values[value.index()][lane] as u64);
                    }
                }
            }
        }
    }
}
