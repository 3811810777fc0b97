//! Specialised behaviours to routines of micro-operations.

mod effects;
mod floats;
pub mod graph;
mod limbs;
mod logic;
mod slots;
mod terms;

use std::sync::{Mutex, PoisonError};

use graph::{Graph, Value};
use sassure_lang::Isa;
use sassure_lang::ir::{Action, Behaviour, Input, Node, Term};
use sassure_program::{Decoded, Entry};
use sassure_semantics::{Launch, Unsupported};
use slots::{Layout, Slots};

use crate::frame::{Frame, Slot};
use crate::ops::{Compute, Effect, Kind, Program, Routine, Step};

/// Fewer instructions than this are not worth a thread.
const LEAST_SHARE: usize = 128;

pub fn lower(code: &Decoded, launch: &Launch, threads: usize) -> Program {
    let (isa, layout) = (code.codec.isa(), Mutex::new(Layout::new()));
    let mut lowering = Lowering::new(code, launch, &layout);
    lowering.name_preset_registers();
    let start = launch.start(isa).map(|behaviour| lowering.routine(behaviour, &[], 0));
    let called = launch.externs.iter().filter_map(|name| isa.externs.get_key_value(name));
    let externs =
        called.map(|(name, behaviour)| (name.clone(), lowering.routine(behaviour, &[], 0))).collect();
    let shares: Vec<&[Entry]> =
        code.entries.chunks(code.entries.len().div_ceil(threads).max(LEAST_SHARE)).collect();
    let routines = crate::threads::each(shares.len(), |share| {
        let mut lowering = Lowering::new(code, launch, &layout);
        shares[share].iter().map(|entry| lowering.entry(entry)).collect::<Vec<_>>()
    });
    drop(lowering);
    let Layout { mut frame, word_roles, bit_roles, registers, inputs, .. } =
        layout.into_inner().unwrap_or_else(PoisonError::into_inner);
    frame.preset(isa, &registers, &launch.registers);
    Program {
        routines: routines.into_iter().flatten().collect(),
        start,
        externs,
        frame,
        word_roles,
        bit_roles,
        registers,
        inputs,
    }
}

fn unsupported(reason: String) -> Routine {
    let step = Step { ops: Vec::new(), when: Frame::TRUE, effect: Effect::Unsupported(reason) };
    Routine { guard: Frame::TRUE, steps: vec![step], ..Routine::default() }
}

struct Lowering<'a> {
    isa: &'a Isa,
    code: &'a Decoded<'a>,
    launch: &'a Launch,
    slots: Slots<'a>,
    // The rest belongs to one instruction.
    graph: Graph,
    /// By term: one bit if the term is one bit wide, and otherwise limbs.
    values: Vec<limbs::Wide>,
    /// By effect, for those that have been lowered.
    outcomes: Vec<limbs::Wide>,
    steps: Vec<Step>,
}

impl<'a> Lowering<'a> {
    fn new(code: &'a Decoded<'a>, launch: &'a Launch, layout: &'a Mutex<Layout>) -> Self {
        let (isa, graph) = (code.codec.isa(), Graph::default());
        let slots = Slots::new(isa, layout);
        Lowering {
            isa,
            code,
            launch,
            slots,
            graph,
            values: Vec::new(),
            outcomes: Vec::new(),
            steps: Vec::new(),
        }
    }

    fn entry(&mut self, entry: &Entry) -> Routine {
        let Ok(instruction) = &entry.instruction else {
            return unsupported(Unsupported::UNDEFINED.to_owned());
        };
        match self.code.codec.behaviour(instruction) {
            Ok(behaviour) => self.routine(behaviour, &instruction.fields, entry.offset),
            Err(reason) => unsupported(reason),
        }
    }

    fn name_preset_registers(&mut self) {
        for &(file, number) in self.launch.registers.keys() {
            if self.isa[file].wired_value(number).is_none() {
                self.slots.register(file, number);
            }
        }
    }

    fn routine(&mut self, general: &Behaviour, fields: &[u64], offset: u64) -> Routine {
        let behaviour = &general.specialise(&self.isa.files, |node| match node {
            Node::Var(field) => Some(fields[field].into()),
            Node::Input(Input::Pc) => Some(offset.into()),
            Node::Input(input) => self.launch.dimension(input).map(u128::from),
            _ => None,
        });
        self.graph.clear();
        self.slots.start_instruction();
        self.outcomes.clear();
        self.values.clear();
        self.values.resize(behaviour.terms.len(), limbs::Wide::new());
        for term in behaviour.terms.cone([behaviour.guard]) {
            self.lower(behaviour, term);
        }
        let guard = self.slot(self.values[behaviour.guard.index()][0]);
        let guard_ops = self.slots.take_emitted();
        // The stack is looked at before any effect changes it.
        let looks_at_stack =
            |&term: &Term| matches!(behaviour.terms.node(term), Node::Input(Input::Pushed(_)));
        behaviour.terms.iter().filter(looks_at_stack).for_each(|term| self.lower(behaviour, term));
        let is_atomic = behaviour.atomic && !self.lower_fetch_add(behaviour);
        behaviour.terms.iter().for_each(|term| self.lower(behaviour, term));
        self.lower_effects(behaviour, behaviour.effects.len());
        let finish = self.writes(behaviour);
        Routine { guard_ops, guard, steps: self.steps.drain(..).collect(), finish, is_atomic }
    }

    fn slot(&mut self, value: Value) -> Slot {
        self.slots.of(&self.graph, value)
    }

    fn step(&mut self, when: Value, effect: Effect) {
        let when = self.slot(when);
        self.steps.push(Step { ops: self.slots.take_emitted(), when, effect });
    }

    fn writes(&mut self, behaviour: &Behaviour) -> Vec<Compute> {
        let (mut writes, mut written) = (Vec::new(), Vec::new());
        for effect in &behaviour.effects {
            let Action::Write { file, number, value } = effect.action else { continue };
            let kind = match (self.isa[file].width, self.isa[file].per_warp) {
                (1, false) => Kind::WriteBit,
                (1, true) => Kind::WriteAllBit,
                (_, false) => Kind::Write,
                (_, true) => Kind::WriteAll,
            };
            for (index, register) in self.register(behaviour, file, number).into_iter().enumerate() {
                let sources = [self.values[effect.when.index()][0], self.values[value.index()][index]];
                let [when, value] = sources.map(|source| {
                    // A register that has been written is read from a copy, made before any write.
                    let or = if matches!(source, Value::Bit(_)) { Kind::BitOr } else { Kind::Or };
                    let is_stale = written.contains(&source);
                    let source = if is_stale {
                        self.graph.verbatim((or, [source, source, graph::ZERO]))
                    } else {
                        source
                    };
                    self.slot(source)
                });
                writes.push(Compute { kind, into: self.slot(register), from: [when, value, 0] });
                written.push(register);
            }
        }
        let mut finish = self.slots.take_emitted();
        finish.extend(writes);
        finish
    }
}
