//! The spec's timing, indexed: an instruction's class, and an access's place in each table of
//! latencies. Where several entries fit, the most specific applies.

use rustc_hash::FxHashMap;
use sassure_lang::timing::{Class, Hazard, Latencies, Port, Selector};
use sassure_lang::{FileId, Isa, is_name_for};

use crate::usage::{Access, Register, Side};

pub struct Timing<'c> {
    pub classes: &'c [Class],
    /// By stem, each selector and its class.
    selectors: FxHashMap<&'c str, Vec<(&'c Selector, usize)>>,
    /// By class.
    queues: Vec<Queues>,
    /// By file and hazard.
    tables: Vec<[Option<&'c Latencies>; 3]>,
}

/// The numbers of the queues in which a class is served in order.
struct Queues {
    reads: Option<usize>,
    writes: Option<usize>,
}

/// One register of an operand.
#[derive(Clone, Copy)]
pub struct Operand<'f> {
    pub field: usize,
    pub name: &'f str,
    /// Its place among the registers of a wide operand.
    pub nth: u32,
}

impl<'c> Timing<'c> {
    /// `target` is the ISA's name or a sibling's, whose timing may differ.
    pub fn new(isa: &'c Isa, target: &str) -> Self {
        let classes = &isa.timing.classes;
        let mut selectors: FxHashMap<&str, Vec<_>> = FxHashMap::default();
        for (index, class) in classes.iter().enumerate() {
            if applies_to(class, target) {
                for member in &class.members {
                    selectors
                        .entry(&member.stem)
                        .or_default()
                        .push((member, index));
                }
            }
        }
        let queues = classes.iter().map(|class| Queues {
            reads: queue_number(classes, &class.reads_in),
            writes: queue_number(classes, &class.writes_in),
        });
        let tables = (0..isa.files.len())
            .map(|file| Hazard::ALL.map(|hazard| table_of(isa, FileId(file), hazard)));
        Timing {
            classes,
            selectors,
            queues: queues.collect(),
            tables: tables.collect(),
        }
    }

    pub fn forget_latencies(&mut self) {
        self.tables.fill([None; 3]);
    }

    /// The class of the selector that asks for the most, and among equals of the last. `text` is
    /// the instruction's, and `form` the name of its form.
    pub fn classify(&self, text: &str, form: &str) -> Option<usize> {
        let mnemonic = text.split(' ').find(|word| !word.starts_with('@'))?;
        let stem = mnemonic.split('.').next()?;
        self.selectors
            .get(stem)?
            .iter()
            .filter(|(selector, _)| has_parts(mnemonic, '.', &selector.modifiers))
            .filter(|(selector, _)| has_parts(form, '/', &selector.choices))
            .max_by_key(|(selector, _)| selector.modifiers.len() + selector.choices.len())
            .map(|&(_, class)| class)
    }

    /// The number of the queue in which a class reads its sources, or writes its results.
    pub fn queue(&self, class: Option<usize>, side: Side) -> Option<usize> {
        let queues = &self.queues[class?];
        match side {
            Side::Read => queues.reads,
            Side::Write => queues.writes,
        }
    }

    /// True if hazards on the register are looked for. Some registers exist only to model
    /// behaviour.
    pub fn is_timed(&self, register: Register) -> bool {
        self.tables[usize::from(register.file)]
            .iter()
            .any(Option::is_some)
    }

    /// An access by an instruction of this class, through this operand if one names the register.
    pub fn access(
        &self,
        class: Option<usize>,
        register: Register,
        operand: Option<Operand>,
    ) -> Access {
        let own = class.map(|class| &self.classes[class]);
        let query = Query {
            class,
            like: own.and_then(|own| own.like),
            operand,
            needs_class: false,
        };
        let is_variable = own.is_some_and(|own| own.variable.is_some());
        let row = |table: &Latencies| {
            // A result that a scoreboard covers has a fixed latency too only where a row names its
            // class.
            let needs_class = is_variable && table.hazard != Hazard::WriteAfterRead;
            Query {
                needs_class,
                ..query
            }
            .best_line(&table.rows)
        };
        let tables = self.tables[usize::from(register.file)];
        Access {
            register,
            field: operand.map(|operand| operand.field as u16),
            rows: tables.map(|table| row(table?)),
            columns: tables.map(|table| query.best_line(&table?.columns)),
        }
    }

    /// The cycles from a row to each column.
    pub fn latencies(&self, register: Register, hazard: Hazard, row: u8) -> &'c [u8] {
        match self.tables[usize::from(register.file)][hazard as usize] {
            Some(table) => &table.cycles[usize::from(row)],
            None => &[],
        }
    }
}

/// An access, as it is matched against ports.
#[derive(Clone, Copy)]
struct Query<'f> {
    class: Option<usize>,
    /// The class whose ports it may take too.
    like: Option<usize>,
    operand: Option<Operand<'f>>,
    /// True if only a port that names its own class will do.
    needs_class: bool,
}

/// How much a port says, the weightiest first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Specificity {
    names_operand: bool,
    names_class: bool,
    names_own_class: bool,
    names_register: bool,
}

impl Query<'_> {
    /// The row or the column with the most specific port that fits, and among equals the last.
    fn best_line(self, lines: &[Vec<Port>]) -> Option<u8> {
        let fitting = lines.iter().enumerate().filter_map(|(line, ports)| {
            let best = ports.iter().filter_map(|port| self.fit(port)).max()?;
            Some((best, line as u8))
        });
        fitting.max().map(|(_, line)| line)
    }

    fn fit(self, port: &Port) -> Option<Specificity> {
        let names_own_class = port.class == self.class;
        let may_be_general = port.class.is_none() || port.class == self.like;
        let fits_class = names_own_class || (may_be_general && !self.needs_class);
        let name = self.operand.map(|operand| operand.name);
        let fits_operand = port.operand.is_none() || port.operand.as_deref() == name;
        let nth = self.operand.map_or(0, |operand| operand.nth);
        let fits_register = port.register.is_none_or(|wanted| wanted == nth);
        (fits_class && fits_operand && fits_register).then_some(Specificity {
            names_operand: port.operand.is_some(),
            names_class: port.class.is_some(),
            names_own_class,
            names_register: port.register.is_some(),
        })
    }
}

fn applies_to(class: &Class, target: &str) -> bool {
    match &class.only {
        Some(names) => names
            .split_whitespace()
            .any(|name| is_name_for(target, name)),
        None => true,
    }
}

/// A queue's number is the place of its first mention.
fn queue_number(classes: &[Class], name: &Option<String>) -> Option<usize> {
    let mut mentions = classes
        .iter()
        .flat_map(|class| [&class.reads_in, &class.writes_in]);
    mentions.position(|other| other.is_some() && other == name)
}

fn table_of(isa: &Isa, file: FileId, hazard: Hazard) -> Option<&Latencies> {
    let mut tables = isa.timing.tables.iter();
    tables.find(|table| table.hazard == hazard && table.files.contains(&file))
}

/// True if each wanted word follows some `mark` in the text.
fn has_parts(text: &str, mark: char, wanted: &[String]) -> bool {
    wanted
        .iter()
        .all(|word| text.split(mark).skip(1).any(|part| part == word))
}
