//! One behaviour on one warp: each term that an effect needs, for each lane, with nothing folded or specialised.

use std::collections::BTreeMap;

use sassure_lang::Isa;
use sassure_lang::ir::{Action, Behaviour, Effect, Input, LANES, Node, Rounding, Space, Term, mask};

use crate::barrier::Arrival;
use crate::values::Values;
use crate::warp::{Wait, Warp, lanes_of};
use crate::{Change, FaultKind, Global, Host, Launch, float};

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
    pub changes: Vec<Change>,
}

pub struct Step<'a> {
    pub behaviour: &'a Behaviour,
    pub fields: &'a [u64],
    pub offset: u64,
    pub running: u32,
}

pub fn evaluate(block: &mut Block, warp: &mut Warp, step: &Step) -> Result<Evaluated, Halt> {
    let mut evaluator = Evaluator::new(block, warp, step);
    evaluator.perform_all()?;
    Ok(evaluator.commit())
}

/// Also gives the value of every term in every lane.
pub fn evaluate_fully(
    block: &mut Block,
    warp: &mut Warp,
    step: &Step,
) -> Result<(Evaluated, Vec<[u128; LANES]>), Halt> {
    let mut evaluator = Evaluator::new(block, warp, step);
    evaluator.perform_all()?;
    let each_lane = |term: Term| {
        evaluator.compute(term);
        std::array::from_fn(|lane| evaluator.values.get(term, lane))
    };
    let values = step.behaviour.terms.iter().map(each_lane).collect();
    Ok((evaluator.commit(), values))
}

struct Evaluator<'a, 'b> {
    block: &'a mut Block<'b>,
    warp: &'a mut Warp,
    step: &'a Step<'a>,
    /// The kinds on each lane's stack before the instruction.
    stacks: Vec<Vec<u8>>,
    active: u32,
    values: Values,
    /// Terms that wait for their operands.
    pending: Vec<Term>,
    /// By effect and lane, where they are not zero.
    outcomes: BTreeMap<(usize, usize), u128>,
    requests: [Request; LANES],
    changes: Vec<Change>,
}

impl<'a, 'b> Evaluator<'a, 'b> {
    fn new(block: &'a mut Block<'b>, warp: &'a mut Warp, step: &'a Step<'a>) -> Self {
        let stacks =
            warp.threads.iter().map(|thread| thread.stack.iter().map(|(kind, _)| *kind).collect()).collect();
        let (values, requests) = (Values::new(step.behaviour.terms.len()), [Request::default(); LANES]);
        let (pending, outcomes) = (Vec::new(), BTreeMap::new());
        Evaluator {
            block,
            warp,
            step,
            stacks,
            active: 0,
            values,
            pending,
            outcomes,
            requests,
            changes: Vec::new(),
        }
    }

    fn perform_all(&mut self) -> Result<(), Halt> {
        let behaviour = self.step.behaviour;
        self.active = self.lanes_in(self.step.running, behaviour.guard);
        let passes: Vec<u32> = match behaviour.atomic {
            true => lanes_of(self.active).map(|lane| 1 << lane).collect(),
            false => vec![self.active],
        };
        for lanes in passes.into_iter().filter(|&lanes| lanes != 0) {
            self.values = Values::new(behaviour.terms.len());
            (0..behaviour.effects.len()).try_for_each(|effect| self.perform(effect, lanes))?;
        }
        Ok(())
    }

    /// Computes the term, after what it needs. An arm of a choice is needed if some lane takes it.
    fn compute(&mut self, root: Term) {
        let terms = &self.step.behaviour.terms;
        self.pending.push(root);
        while let Some(term) = self.pending.pop() {
            if self.values.has(term) {
                continue;
            }
            let (node, depth) = (terms.node(term), self.pending.len());
            let mut is_shared = node.is_arithmetic();
            let mut need = |operand: Term| {
                is_shared &= self.values.is_shared(operand);
                self.pending.extend((!self.values.has(operand)).then_some(operand));
            };
            match node {
                Node::Select(test, a, b) => {
                    need(test);
                    match self.values.has(test).then(|| self.values.lanes(test)) {
                        None => {}
                        Some(0) => need(b),
                        Some(u32::MAX) => need(a),
                        Some(_) => [a, b].into_iter().for_each(need),
                    }
                }
                _ => node.for_each_operand(need),
            }
            if self.pending.len() > depth {
                self.pending.insert(depth, term);
            } else if is_shared {
                self.values.set(term, &[self.value_in(0, term)]);
            } else {
                self.values.set(term, &self.value_in_each_lane(term));
            }
        }
    }

    fn value_in_each_lane(&self, term: Term) -> [u128; LANES] {
        let (terms, lanes) = (&self.step.behaviour.terms, |operand: Term| self.values.of(operand));
        let all = mask(terms.width(term));
        match terms.node(term) {
            // The commonest nodes are told apart once, and not in each lane.
            Node::Binary(op, a, b) => {
                let ([x, y], [left, right]) = ([a, b].map(lanes), [a, b].map(|of| terms.width(of)));
                std::array::from_fn(|lane| op.apply(x(lane), y(lane), left, right) & all)
            }
            Node::Slice(a, low) => {
                let x = lanes(a);
                std::array::from_fn(|lane| x(lane) >> low & all)
            }
            Node::Register(file, number) => {
                let number = self.values.get(number, 0) as u64;
                let wired = self.block.isa[file].wired_value(number).map(|value| [value; LANES]);
                let stored = || self.warp.registers.get(&(file, number)).copied();
                wired.or_else(stored).unwrap_or_default().map(u128::from)
            }
            Node::Ballot(test) => [(self.active & self.values.lanes(test)).into(); LANES],
            _ => std::array::from_fn(|lane| self.value_in(lane, term)),
        }
    }

    #[inline(always)]
    fn value_in(&self, lane: usize, term: Term) -> u128 {
        let terms = &self.step.behaviour.terms;
        let value = |operand: Term| self.values.get(operand, lane);
        match terms.node(term) {
            Node::Var(field) => self.step.fields[field].into(),
            Node::Float(op, format, operands, rounding) => {
                float::apply(op, format, operands.map(value), Rounding::from_bits(value(rounding)))
            }
            Node::Input(input) => self.input(lane, input).into(),
            Node::Gather(source, from) => self.values.get(source, value(from) as usize % LANES),
            Node::Outcome(effect) => self.outcomes.get(&(effect, lane)).copied().unwrap_or(0),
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

    fn lanes_in(&mut self, lanes: u32, test: Term) -> u32 {
        self.compute(test);
        lanes & self.values.lanes(test)
    }

    /// The lanes, of these, in which the effect happens. If there are any, its operands are computed.
    fn prepare(&mut self, effect: &Effect, lanes: u32) -> u32 {
        let lanes = self.lanes_in(lanes, effect.when);
        if lanes != 0 {
            effect.for_each_term(|term| self.compute(term));
        }
        lanes
    }

    fn perform(&mut self, index: usize, lanes: u32) -> Result<(), Halt> {
        let effect = &self.step.behaviour.effects[index];
        if let Action::Write { .. } | Action::Inferred(_) = effect.action {
            return Ok(());
        }
        for lane in lanes_of(self.prepare(effect, lanes)) {
            if let Some(reason) = effect.action.gap() {
                return Err(Halt::Unsupported(reason, lane));
            }
            let outcome = self.act(lane, &effect.action).map_err(|kind| Halt::Fault(kind, lane))?;
            self.outcomes.extend((outcome != 0).then_some(((index, lane), outcome)));
        }
        Ok(())
    }

    /// Gives the action's outcome, or zero if it has none.
    fn act(&mut self, lane: usize, action: &Action) -> Result<u128, FaultKind> {
        let value = |term: &Term| self.values.get(*term, lane);
        let (request, stack) = (&mut self.requests[lane], &mut self.warp.threads[lane].stack);
        match action {
            Action::Load { space, address, bytes } => {
                let (space, address) = self.block.launch.resolve(*space, value(address) as u64);
                self.changes.push(Change::Accessed { lane, space, address, bytes: *bytes, stored: None });
                return self.load(lane, space, address, *bytes);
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
        let value = data.iter().rfold(0, |value, &byte| value << 8 | u128::from(byte));
        self.changes.push(Change::Accessed {
            lane,
            space,
            address,
            bytes: data.len() as u32,
            stored: Some(value),
        });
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

    /// Makes the writes to registers, once all of them are computed.
    fn commit(mut self) -> Evaluated {
        let mut writes = Vec::new();
        for effect in &self.step.behaviour.effects {
            if let Action::Write { file, number, value } = effect.action
                && self.active != 0
                && let lanes @ 1.. = self.prepare(effect, self.active)
            {
                writes.push((file, self.values.get(number, 0) as u64, value, lanes));
            }
        }
        for (file, number, value, lanes) in writes {
            if self.block.isa[file].wired_value(number).is_none() {
                self.changes.push(Change::Written { file, number, lanes });
                let register = self.warp.registers.entry((file, number)).or_default();
                for lane in lanes_of(lanes) {
                    let holders = if self.block.isa[file].per_warp { 0..LANES } else { lane..lane + 1 };
                    register[holders].fill(self.values.get(value, lane) as u64);
                }
            }
        }
        Evaluated { active: self.active, requests: self.requests, changes: self.changes }
    }
}
