//! An ISA's registers and timing, indexed for analysis.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use sassure_codec::{Codec, Instruction};
use sassure_lang::timing::{Class, Hazard, Latencies, Port, Scheduler, Selector};
use sassure_lang::{FileId, RegisterFile};

use crate::Op;
use crate::control::{Control, Fields};
use crate::usage::{Access, Usage};

/// Usages that are kept for instructions that come again.
const MOST_REMEMBERED: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register {
    pub file: u16,
    pub number: u16,
}

impl Register {
    pub fn new(file: FileId, number: u64) -> Register {
        Register { file: file.0 as u16, number: number as u16 }
    }
}

pub struct Machine<'c> {
    pub codec: &'c Codec,
    /// All zeros if the ISA says nothing of timing.
    pub scheduler: Scheduler,
    /// By form.
    pub(crate) fields: Vec<Fields>,
    /// By stem, each selector and its class.
    selectors: FxHashMap<&'c str, Vec<(&'c Selector, usize)>>,
    /// By class, for reads and for writes.
    queues: Vec<[Option<usize>; 2]>,
    /// By file and hazard.
    tables: Vec<[Option<&'c Latencies>; 3]>,
    remembered: RefCell<FxHashMap<Instruction, Rc<Usage>>>,
}

impl<'c> Machine<'c> {
    /// `target` is the ISA's name or a sibling's, whose timing may differ.
    pub fn new(codec: &'c Codec, target: &str) -> Self {
        let (isa, mut selectors) = (codec.isa(), FxHashMap::<_, Vec<_>>::default());
        let applies =
            |names: &String| names.split_whitespace().any(|name| sassure_lang::is_name_for(target, name));
        for (index, class) in
            isa.timing.classes.iter().enumerate().filter(|(_, class)| class.only.as_ref().is_none_or(applies))
        {
            class
                .members
                .iter()
                .for_each(|member| selectors.entry(&*member.stem).or_default().push((member, index)));
        }
        let table = |file, hazard| {
            isa.timing
                .tables
                .iter()
                .find(|table| table.hazard == hazard && table.files.contains(&FileId(file)))
        };
        let classes = &isa.timing.classes;
        let queue = |name: &Option<String>| {
            name.as_ref().and_then(|_| {
                classes
                    .iter()
                    .flat_map(|class| [&class.reads_in, &class.writes_in])
                    .position(|other| other == name)
            })
        };
        Machine {
            queues: classes.iter().map(|class| [queue(&class.reads_in), queue(&class.writes_in)]).collect(),
            codec,
            scheduler: isa.timing.scheduler.clone().unwrap_or_default(),
            fields: isa.forms.iter().map(Fields::new).collect(),
            selectors,
            tables: (0..isa.files.len()).map(|file| Hazard::ALL.map(|hazard| table(file, hazard))).collect(),
            remembered: RefCell::default(),
        }
    }

    pub fn file(&self, register: Register) -> &'c RegisterFile {
        &self.codec.isa().files[usize::from(register.file)]
    }

    pub fn name(&self, register: Register) -> String {
        self.file(register).register_name(register.number.into())
    }

    pub fn control(&self, instruction: &Instruction) -> Control {
        self.fields[instruction.form.0].read(instruction, self.scheduler.scoreboards)
    }

    pub fn with_control(&self, instruction: &Instruction, control: Control) -> Instruction {
        let mut changed = instruction.clone();
        self.fields[instruction.form.0].write(self.codec.form(instruction), &mut changed, control);
        changed
    }

    pub(crate) fn longest_stall(&self, instruction: &Instruction) -> u8 {
        self.fields[instruction.form.0].longest_stall(self.codec.form(instruction))
    }

    /// From an instruction to the next.
    pub fn cycles(&self, control: Control) -> u32 {
        if control.stall == 0 && !control.stays { self.scheduler.drain } else { control.stall.into() }
    }

    pub fn usage(&self, instruction: &Instruction) -> Rc<Usage> {
        let (bare, mut remembered) =
            (self.with_control(instruction, Control::default()), self.remembered.borrow_mut());
        if remembered.len() > MOST_REMEMBERED {
            remembered.clear();
        }
        remembered.entry(bare).or_insert_with(|| Rc::new(Usage::new(self, instruction))).clone()
    }

    pub fn class(&self, usage: &Usage) -> Option<&'c Class> {
        Some(&self.codec.isa().timing.classes[usage.class?])
    }

    /// The number of the queue in which the instruction writes its results, or reads its sources.
    pub(crate) fn queue(&self, op: &Op, is_write: bool) -> Option<usize> {
        self.queues[op.usage.class?][usize::from(is_write)]
    }

    /// That of the selector which asks for the most, and among equals of the last.
    pub(crate) fn classify(&self, instruction: &Instruction) -> Option<usize> {
        let (text, form) = (self.codec.text(instruction, 0), &self.codec.form(instruction).name);
        let mnemonic = text.split(' ').find(|word| !word.starts_with('@'))?;
        let has_all = |wanted: &[String], text: &str, mark: char| {
            wanted.iter().all(|part| text.split(mark).skip(1).any(|own| own == part))
        };
        let selectors = self.selectors.get(mnemonic.split('.').next()?)?.iter();
        selectors
            .filter(|(selector, _)| {
                has_all(&selector.modifiers, mnemonic, '.') && has_all(&selector.choices, form, '/')
            })
            .max_by_key(|(selector, _)| selector.modifiers.len() + selector.choices.len())
            .map(|&(_, class)| class)
    }

    /// Whether hazards on it are looked for. Some registers exist only to model behaviour.
    pub(crate) fn is_timed(&self, register: Register) -> bool {
        self.tables[usize::from(register.file)].iter().any(Option::is_some)
    }

    pub(crate) fn access(
        &self,
        class: Option<usize>,
        register: Register,
        operand: Option<(usize, &str)>,
        nth: u32,
    ) -> Access {
        let like = class.and_then(|class| self.codec.isa().timing.classes[class].like);
        let fit = |port: &Port| {
            let fits = port.class.is_none_or(|own| [class, like].contains(&Some(own)))
                && port.operand.as_deref().is_none_or(|own| operand.is_some_and(|(_, name)| name == own))
                && port.register.is_none_or(|own| own == nth);
            fits.then_some((
                port.operand.is_some(),
                port.class.is_some(),
                port.class == class,
                port.register.is_some(),
            ))
        };
        let best = |lines: &[Vec<Port>], needs_class: bool| {
            let fits = |ports: &[Port]| {
                ports.iter().filter(|port| !needs_class || port.class == class).filter_map(fit).max()
            };
            lines
                .iter()
                .enumerate()
                .filter_map(|(line, ports)| Some((fits(ports)?, line as u8)))
                .max()
                .map(|(_, line)| line)
        };
        // A result that a scoreboard covers has a fixed latency too only where a row names its class.
        let is_variable =
            class.is_some_and(|class| self.codec.isa().timing.classes[class].variable.is_some());
        let tables = self.tables[usize::from(register.file)];
        Access {
            register,
            field: operand.map(|(field, _)| field as u16),
            rows: tables
                .map(|table| best(&table?.rows, is_variable && table?.hazard != Hazard::WriteAfterRead)),
            columns: tables.map(|table| best(&table?.columns, false)),
        }
    }

    /// The cycles from a row to each column.
    pub(crate) fn latencies(&self, register: Register, hazard: Hazard, row: u8) -> &'c [u8] {
        self.tables[usize::from(register.file)][hazard as usize]
            .map_or(&[], |table| &table.cycles[usize::from(row)])
    }
}
