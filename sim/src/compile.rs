//! Specialised behaviours to routines of micro-operations.

use std::collections::BTreeMap;

use sassure_lang::ir::{
    Action, Behaviour, BinaryOp, FloatFormat, FloatOp, Input, Node, Space, Term, UnaryOp,
};
use sassure_lang::{FileId, Isa};
use sassure_program::Decoded;
use sassure_semantics::{Launch, Unsupported};

use crate::frame::{Frame, Lanes, Slot, mask_where};
use crate::graph::{FALSE, Graph, TRUE, Value, ZERO};
use crate::limbs;
use crate::ops::{Access, Compute, Effect, Kind, Limbs, Program, Routine, Step, Target};

pub fn compile(code: &Decoded, launch: &Launch) -> Program {
    let isa = code.codec.isa();
    let mut compiler = Compiler {
        isa,
        code,
        launch,
        graph: Graph::new(),
        registers: BTreeMap::new(),
        inputs: Vec::new(),
        values: Vec::new(),
        outcomes: Vec::new(),
        steps: Vec::new(),
    };
    compiler.preset_registers();
    let start = launch.start(isa).map(|behaviour| compiler.routine(behaviour, &[], 0));
    let routine = |entry: &sassure_program::Entry| match &entry.instruction {
        Ok(instruction) => match code.codec.behaviour(instruction) {
            Ok(behaviour) => compiler.routine(behaviour, &instruction.fields, entry.offset),
            Err(reason) => unsupported(reason),
        },
        Err(_) => unsupported(Unsupported::UNDEFINED.to_owned()),
    };
    let routines: Vec<Routine> = code.entries.iter().map(routine).collect();
    let uses_local = routines.iter().chain(&start).flat_map(|routine| &routine.steps).any(
        |step| matches!(&step.effect, Effect::Load(access) | Effect::Store(access) if access.space == Space::Local),
    );
    let Compiler { graph, registers, inputs, .. } = compiler;
    Program { routines, start, frame: graph.frame, registers, inputs, uses_local }
}

fn unsupported(reason: String) -> Routine {
    let step = Step { ops: Vec::new(), when: Frame::TRUE, effect: Effect::Unsupported(reason) };
    Routine { guard: Frame::TRUE, steps: vec![step], ..Routine::default() }
}

struct Compiler<'a> {
    isa: &'a Isa,
    code: &'a Decoded<'a>,
    launch: &'a Launch,
    graph: Graph,
    registers: BTreeMap<(FileId, u64), Limbs>,
    inputs: Vec<(Input, Slot)>,
    // The rest belongs to one instruction.
    /// By term: one bit if the term is one bit wide, and otherwise limbs.
    values: Vec<Vec<Value>>,
    /// By effect, for those that have been lowered.
    outcomes: Vec<Vec<Value>>,
    steps: Vec<Step>,
}

impl Compiler<'_> {
    fn preset_registers(&mut self) {
        for (&(file, number), values) in &self.launch.registers {
            if self.isa[file].wired_value(number).is_some() {
                continue;
            }
            let value = |lane: usize| values[if self.isa[file].per_warp { 0 } else { lane }];
            for (index, slot) in self.register(file, number).into_iter().enumerate() {
                let frame = &mut self.graph.frame;
                if self.isa[file].width == 1 {
                    frame.bits[slot as usize] = mask_where(|lane| value(lane) != 0);
                } else {
                    frame.words[slot as usize] = Lanes::from_fn(|lane| (value(lane) >> (32 * index)) as u32);
                }
            }
        }
    }

    fn register(&mut self, file: FileId, number: u64) -> Limbs {
        let width = self.isa[file].width;
        let allocate = || (0..limbs::count(width)).map(|_| self.graph.allocate(width == 1)).collect();
        self.registers.entry((file, number)).or_insert_with(allocate).clone()
    }

    fn routine(&mut self, general: &Behaviour, fields: &[u64], offset: u64) -> Routine {
        let behaviour = &general.specialise(&self.isa.files, |node| match node {
            Node::Var(field) => Some(fields[field].into()),
            Node::Input(Input::Pc) => Some(offset.into()),
            Node::Input(input) => self.launch.dimension(input).map(u128::from),
            _ => None,
        });
        self.graph.start_instruction();
        self.outcomes.clear();
        self.values = vec![Vec::new(); behaviour.terms.len()];
        for term in behaviour.terms.cone([behaviour.guard]) {
            self.lower(behaviour, term);
        }
        let guard = self.graph.slot(self.values[behaviour.guard.index()][0]);
        let guard_ops = self.graph.take_emitted();
        // The stack is looked at before any effect changes it.
        let looks_at_stack =
            |&term: &Term| matches!(behaviour.terms.node(term), Node::Input(Input::Pushed(_)));
        for term in behaviour.terms.iter().filter(looks_at_stack).chain(behaviour.terms.iter()) {
            self.lower(behaviour, term);
        }
        self.lower_effects(behaviour, behaviour.effects.len());
        let finish = self.writes(behaviour);
        Routine {
            guard_ops,
            guard,
            steps: std::mem::take(&mut self.steps),
            finish,
            is_atomic: behaviour.atomic,
        }
    }

    fn lower(&mut self, behaviour: &Behaviour, term: Term) {
        if self.values[term.index()].is_empty() {
            self.values[term.index()] = match self.lower_bit(behaviour, term) {
                Some(bit) => vec![bit],
                None => match self.lower_limbs(behaviour, term) {
                    word if behaviour.terms.width(term) == 1 => vec![self.graph.narrow(word[0])],
                    limbs => limbs,
                },
            };
        }
    }

    fn limbs(&mut self, behaviour: &Behaviour, term: Term) -> Vec<Value> {
        let value = self.values[term.index()].clone();
        if behaviour.terms.width(term) == 1 { vec![self.graph.widen(value[0])] } else { value }
    }

    fn slots(&mut self, behaviour: &Behaviour, term: Term) -> Limbs {
        self.limbs(behaviour, term).into_iter().map(|limb| self.graph.slot(limb)).collect()
    }

    fn temporaries(&mut self, width: u32) -> Limbs {
        (0..limbs::count(width)).map(|_| self.graph.temporary(false)).collect()
    }

    fn step(&mut self, when: Value, effect: Effect) {
        let when = self.graph.slot(when);
        self.steps.push(Step { ops: self.graph.take_emitted(), when, effect });
    }

    /// The one-bit terms that are best computed on masks.
    fn lower_bit(&mut self, behaviour: &Behaviour, term: Term) -> Option<Value> {
        let terms = &behaviour.terms;
        let bit = |this: &Self, operand: Term| this.values[operand.index()][0];
        let (kind, a, b) = match terms.node(term) {
            _ if terms.width(term) != 1 => return None,
            Node::Const(value) => return Some(if value == 0 { FALSE } else { TRUE }),
            Node::Register(file, number) => {
                return Some(Value::Bit(self.register(file, known(behaviour, number))[0]));
            }
            Node::Input(Input::Pushed(kind)) => {
                let into = self.graph.temporary(true);
                self.step(TRUE, Effect::Pushed { kind, into });
                return Some(Value::Bit(into));
            }
            Node::Binary(op @ (BinaryOp::Equal | BinaryOp::Less | BinaryOp::LessSigned), a, b) => {
                let (x, y) = (self.limbs(behaviour, a), self.limbs(behaviour, b));
                return Some(self.graph.compare(op, &x, &y, terms.width(a)));
            }
            Node::Unary(UnaryOp::Not, a) => (Kind::BitXor, bit(self, a), TRUE),
            Node::Binary(BinaryOp::And, a, b) => (Kind::BitAnd, bit(self, a), bit(self, b)),
            Node::Binary(BinaryOp::Or, a, b) => (Kind::BitOr, bit(self, a), bit(self, b)),
            Node::Binary(BinaryOp::Xor, a, b) => (Kind::BitXor, bit(self, a), bit(self, b)),
            Node::Select(test, a, b) => {
                let differ = self.graph.binary(Kind::BitXor, bit(self, a), bit(self, b));
                (Kind::BitXor, self.graph.binary(Kind::BitAnd, bit(self, test), differ), bit(self, b))
            }
            _ => return None,
        };
        Some(self.graph.binary(kind, a, b))
    }

    fn lower_limbs(&mut self, behaviour: &Behaviour, term: Term) -> Vec<Value> {
        let (terms, width) = (&behaviour.terms, behaviour.terms.width(term));
        let mut operands = Vec::new();
        terms.node(term).for_each_operand(|operand| operands.push(self.limbs(behaviour, operand)));
        let graph = &mut self.graph;
        match terms.node(term) {
            Node::Const(value) => limbs::constant(value, width),
            Node::Unary(op, _) => graph.unary_limbs(op, &operands[0], width),
            Node::Binary(BinaryOp::Concat, _, low) => {
                graph.concat(&operands[0], &operands[1], terms.width(low), width)
            }
            Node::Binary(op @ (BinaryOp::Divide | BinaryOp::Remainder), a, b) => {
                let (dividend, divisor) = (self.slots(behaviour, a), self.slots(behaviour, b));
                let (quotient, remainder) = (self.temporaries(width), self.temporaries(width));
                let result = words(if op == BinaryOp::Divide { &quotient } else { &remainder });
                self.step(TRUE, Effect::Divide { dividend, divisor, quotient, remainder });
                self.graph.slice(&result, 0, width)
            }
            Node::Binary(op, ..) => graph.binary_limbs(op, &operands[0], &operands[1], width),
            Node::Slice(_, low) => graph.slice(&operands[0], low, width),
            Node::SignExtend(a) => graph.sign_extend(&operands[0], terms.width(a), width),
            Node::Select(test, ..) => {
                let test = self.values[test.index()][0];
                operands[1]
                    .iter()
                    .zip(&operands[2])
                    .map(|(&a, &b)| graph.ternary(Kind::Select, test, a, b))
                    .collect()
            }
            Node::Float(op, format, arguments, rounding) => {
                let is_native = format == FloatFormat::F32 && operands[3] == [ZERO];
                let [a, b, c] = [0, 1, 2].map(|index| operands[index][0]);
                match op {
                    FloatOp::Add if is_native => vec![graph.binary(Kind::FloatAdd, a, b)],
                    FloatOp::Multiply if is_native => vec![graph.binary(Kind::FloatMultiply, a, b)],
                    FloatOp::MultiplyAdd if is_native => vec![graph.ternary(Kind::FloatMultiplyAdd, a, b, c)],
                    _ => {
                        let operands = arguments.map(|argument| self.slots(behaviour, argument));
                        let (rounding, into) = (self.slots(behaviour, rounding)[0], self.temporaries(width));
                        let result = words(&into);
                        self.step(TRUE, Effect::Float { op, format, operands, rounding, into });
                        result
                    }
                }
            }
            Node::Register(file, number) => words(&self.register(file, known(behaviour, number))),
            Node::Input(Input::Active) => vec![graph.unary(Kind::Broadcast, Value::Bit(Frame::ACTIVE))],
            Node::Input(Input::Live) => vec![graph.unary(Kind::Broadcast, Value::Bit(Frame::LIVE))],
            Node::Input(input) => vec![Value::Word(self.input(input))],
            Node::Gather(..) => {
                operands[0].iter().map(|&limb| graph.binary(Kind::Gather, limb, operands[1][0])).collect()
            }
            Node::Ballot(test) => {
                let voters =
                    graph.binary(Kind::BitAnd, self.values[test.index()][0], Value::Bit(Frame::ACTIVE));
                vec![graph.unary(Kind::Broadcast, voters)]
            }
            Node::Outcome(effect) => {
                self.lower_effects(behaviour, effect + 1);
                self.outcomes[effect].clone()
            }
            Node::Loose(..) => operands.swap_remove(0),
            node @ (Node::Var(_) | Node::Final(..)) => unreachable!("{node:?} in a specialised behaviour"),
        }
    }

    fn input(&mut self, input: Input) -> Slot {
        let found = self.inputs.iter().find(|(known, _)| *known == input).map(|(_, slot)| *slot);
        found.unwrap_or_else(|| {
            let slot = self.graph.allocate(false);
            self.inputs.push((input, slot));
            slot
        })
    }

    /// Lowers the effects before `end` that are not yet lowered.
    fn lower_effects(&mut self, behaviour: &Behaviour, end: usize) {
        for effect in behaviour.effects.iter().take(end).skip(self.outcomes.len()) {
            if let Some(limbs) = self.constant_load(behaviour, effect) {
                self.outcomes.push(limbs);
                continue;
            }
            let lowered = self.lower_action(behaviour, &effect.action);
            self.outcomes.push(match &lowered {
                Some(Effect::Load(Access { data: into, .. }) | Effect::Pop { into, .. }) => words(into),
                _ => Vec::new(),
            });
            if let Some(lowered) = lowered {
                self.step(self.values[effect.when.index()][0], lowered);
            }
        }
    }

    /// The value of a load that is the same in every run of this launch.
    fn constant_load(&self, behaviour: &Behaviour, effect: &sassure_lang::ir::Effect) -> Option<Vec<Value>> {
        let terms = &behaviour.terms;
        let Action::Load { space: Space::Constant, address, bytes } = effect.action else { return None };
        let address = terms.as_constant(address).filter(|address| address.is_multiple_of(bytes.into()))?;
        let bank = self.launch.constants.get(&((address >> 32) as u32))?;
        let data = bank.get(address as u32 as usize..)?.get(..bytes as usize)?;
        // A gather could see that a lane which is not running loaded nothing.
        let gathers = terms.iter().any(|term| matches!(terms.node(term), Node::Gather(..)));
        let value = data.iter().rev().fold(0, |value, &byte| value << 8 | u128::from(byte));
        (terms.as_constant(effect.when) == Some(1) && !gathers).then(|| limbs::constant(value, 8 * bytes))
    }

    fn lower_action(&mut self, behaviour: &Behaviour, action: &Action) -> Option<Effect> {
        let access = |this: &mut Self, space, address, bytes, data| {
            let address = this.slots(behaviour, address);
            Access { space, address: [address[0], address[1]], bytes, data }
        };
        Some(match *action {
            Action::Load { space, address, bytes } => {
                let into = self.temporaries(8 * bytes);
                Effect::Load(access(self, space, address, bytes, into))
            }
            Action::Store { space, address, value } => {
                let data = self.slots(behaviour, value);
                Effect::Store(access(self, space, address, behaviour.terms.width(value) / 8, data))
            }
            Action::Jump(target) => {
                let index =
                    behaviour.terms.as_constant(target).and_then(|offset| self.code.index_of(offset as u64));
                Effect::Jump(
                    index.map_or_else(|| Target::Computed(self.slots(behaviour, target)), Target::Known),
                )
            }
            Action::Park(mask) => Effect::Park(self.slots(behaviour, mask)[0]),
            Action::Barrier { number, .. } => Effect::Barrier(self.slots(behaviour, number)[0]),
            Action::Service(..) => Effect::Unsupported("the simulator has no services".to_owned()),
            Action::Push { kind, value } => Effect::Push { kind, entry: self.slots(behaviour, value) },
            Action::Pop { kind } => Effect::Pop { kind, into: self.temporaries(64) },
            Action::Yield => Effect::Yield,
            Action::Exit => Effect::Exit,
            Action::Trap => Effect::Trap,
            Action::Unknown(_) | Action::Unmatched(_) => Effect::Unsupported(action.gap()?),
            Action::Write { .. } | Action::Inferred(_) => return None,
        })
    }

    fn writes(&mut self, behaviour: &Behaviour) -> Vec<Compute> {
        let (mut writes, mut written) = (Vec::new(), Vec::new());
        for effect in &behaviour.effects {
            let Action::Write { file, number, value } = effect.action else { continue };
            let (kind, register): (_, fn(Slot) -> Value) =
                match (self.isa[file].width, self.isa[file].per_warp) {
                    (1, false) => (Kind::WriteBit, Value::Bit),
                    (1, true) => (Kind::WriteAllBit, Value::Bit),
                    (_, false) => (Kind::Write, Value::Word),
                    (_, true) => (Kind::WriteAll, Value::Word),
                };
            for (index, into) in self.register(file, known(behaviour, number)).into_iter().enumerate() {
                let [when, value] = [self.values[effect.when.index()][0], self.values[value.index()][index]]
                    .map(|source| {
                        let source = if written.contains(&source) { self.graph.copy(source) } else { source };
                        self.graph.slot(source)
                    });
                writes.push(Compute { kind, into, from: [when, value, 0] });
                written.push(register(into));
            }
        }
        [self.graph.take_emitted(), writes].concat()
    }
}

fn known(behaviour: &Behaviour, number: Term) -> u64 {
    behaviour.terms.as_constant(number).expect("a register's number depends on fields alone") as u64
}

fn words(slots: &[Slot]) -> Vec<Value> {
    slots.iter().copied().map(Value::Word).collect()
}
