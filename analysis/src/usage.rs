//! What one instruction reads and writes: the operands that it declares, and all else that its behaviour names.

use sassure_codec::Instruction;
use sassure_lang::ir::{Action, Behaviour, Node, Space, Term};
use sassure_lang::{Direction, FieldKind, FileId, Form};
use smallvec::SmallVec;

use crate::machine::{Machine, Register};

const GUARD: &str = "guard_by";

#[derive(Clone, Copy, Debug)]
pub struct Access {
    pub register: Register,
    /// `None` if no operand names the register.
    pub field: Option<u16>,
    /// By hazard, its place in that table.
    pub(crate) rows: [Option<u8>; 3],
    pub(crate) columns: [Option<u8>; 3],
}

/// A predicate, and the value that it has in the lanes that run an instruction.
pub type Guard = (Register, bool);

#[derive(Default)]
pub struct Usage {
    pub class: Option<usize>,
    pub reads: SmallVec<[Access; 4]>,
    pub writes: SmallVec<[Access; 2]>,
    /// What it is sure to write where its guard holds.
    pub kills: SmallVec<[Register; 2]>,
    pub guard: Option<Guard>,
    /// Its guard is a wired false.
    pub never_runs: bool,
    /// Whether it may jump, end the thread or use the control stack.
    pub steers: bool,
    pub exits: bool,
    /// Whether it stores, or does anything else but load and compute. True if that is not known.
    pub has_side_effects: bool,
    pub loads: bool,
}

impl Usage {
    pub(crate) fn new(machine: &Machine, instruction: &Instruction) -> Usage {
        let (isa, form) = (machine.codec.isa(), machine.codec.form(instruction));
        let mut usage =
            Usage { class: machine.classify(instruction), has_side_effects: true, ..Usage::default() };
        let values = form.terms.evaluate_with(&instruction.fields);
        for used in &form.registers {
            let (field, first) = (&form.fields[used.field], instruction.fields[used.field]);
            let FieldKind::Register(file) = field.kind else { continue };
            let wired = isa[file].wired_value(first);
            if field.name == GUARD {
                let wanted =
                    form.field_named(&format!("{GUARD}.not")).is_none_or(|not| instruction.fields[not] == 0);
                usage.guard = wired.is_none().then_some((Register::new(file, first), wanted));
                usage.never_runs = wired.is_some_and(|value| (value != 0) != wanted);
            }
            let exists = |number: &u64| {
                wired.is_none()
                    && isa[file].wired_value(*number).is_none()
                    && number >> isa[file].number_width == 0
            };
            for number in (first..first + values[used.count.index()] as u64).take_while(exists) {
                let operand = Some((used.field, &*field.name));
                let access = machine.access(
                    usage.class,
                    Register::new(file, number),
                    operand,
                    (number - first) as u32,
                );
                usage.reads.extend((used.direction != Direction::Out).then_some(access));
                usage.writes.extend((used.direction != Direction::In).then_some(access));
            }
        }
        usage.kills = usage.writes.iter().map(|write| write.register).collect();
        if let Ok(behaviour) = machine.codec.behaviour(instruction) {
            if is_plain(form, behaviour) {
                usage.note_effects(behaviour);
            } else if let Ok(special) = machine.codec.specialise(instruction, None) {
                usage.add(machine, &special);
            }
        }
        if usage.never_runs {
            (usage.reads, usage.writes, usage.kills) = Default::default();
        }
        usage
    }

    fn note_effects(&mut self, behaviour: &Behaviour) {
        self.has_side_effects = behaviour.effects.is_empty();
        for effect in &behaviour.effects {
            match effect.action {
                Action::Write { .. } | Action::Inferred(_) | Action::Unmatched(_) => {}
                Action::Load { space, .. } => self.loads |= space != Space::Constant,
                _ => self.has_side_effects = true,
            }
            self.steers |= steers(&effect.action);
            self.exits |= matches!(effect.action, Action::Exit);
        }
    }

    fn add(&mut self, machine: &Machine, behaviour: &Behaviour) {
        let (terms, class) = (&behaviour.terms, self.class);
        let named = |file: FileId, number: Term| Some(Register::new(file, terms.as_constant(number)? as u64));
        let include = |known: &[Access], register: Register| {
            known
                .iter()
                .all(|access| access.register != register)
                .then(|| machine.access(class, register, None, 0))
        };
        self.note_effects(behaviour);
        if behaviour.gap().is_none() {
            self.kills.clear();
        }
        for effect in &behaviour.effects {
            if let Action::Write { file, number, .. } = effect.action
                && let Some(register) = named(file, number)
            {
                self.writes.extend(include(&self.writes, register));
                self.kills.extend(terms.as_constant(effect.when).map(|_| register));
            }
        }
        for term in terms.iter() {
            if let Node::Register(file, number) = terms.node(term) {
                self.reads.extend(named(file, number).and_then(|register| include(&self.reads, register)));
            }
        }
    }

    pub fn is_written(&self, register: Register) -> bool {
        self.writes.iter().any(|write| write.register == register)
    }

    pub fn is_read(&self, register: Register) -> bool {
        self.reads.iter().any(|read| read.register == register)
    }

    /// Whether no lane runs both this and an instruction with that guard.
    pub fn excludes(&self, other: Option<Guard>) -> bool {
        self.guard.is_some_and(|(predicate, value)| other == Some((predicate, !value)))
    }
}

fn steers(action: &Action) -> bool {
    matches!(action, Action::Jump(_) | Action::Push { .. } | Action::Pop { .. } | Action::Exit | Action::Trap)
}

/// Whether the declared operands tell all, which saves specialising most instructions.
fn is_plain(form: &Form, behaviour: &Behaviour) -> bool {
    let terms = &behaviour.terms;
    let is_declared = |mut number: Term, wrong: Direction| {
        while let Node::Binary(sassure_lang::ir::BinaryOp::Add, base, _) = terms.node(number) {
            number = base;
        }
        form.registers
            .iter()
            .any(|used| terms.node(number) == Node::Var(used.field) && used.direction != wrong)
    };
    let is_simple = |effect: &sassure_lang::ir::Effect| match effect.action {
        Action::Write { number, .. } => {
            terms.as_constant(effect.when) == Some(1) && is_declared(number, Direction::In)
        }
        Action::Load { .. } | Action::Inferred(_) | Action::Unmatched(_) | Action::Store { .. } => true,
        _ => false,
    };
    behaviour.effects.iter().all(is_simple)
        && terms.iter().all(|term| !matches!(terms.node(term), Node::Register(_, number) if !is_declared(number, Direction::Out)))
}
