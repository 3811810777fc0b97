//! The quick printer: a spelling's syntax, compiled to a flat list of steps.
//!
//! It writes what the walk of `print.rs` does, and is tested against that.

use sassure_lang::ir::Term;
use sassure_lang::{Form, Isa, Radix, Syntax};

use crate::field_text::{Layout, write_field};
use crate::number::write_decimal;
use crate::snippet::{Snippet, Table, Tables};

/// A set of a form's fields, by their indices.
pub type FieldSet = u64;

pub struct Script {
    steps: Vec<Step>,
}

/// A number that says where to go on is the index of a step.
enum Step {
    Text(Snippet),
    /// A field whose value has a text of its own in a table.
    Lookup(usize, Table),
    /// The same, and then a text.
    LookupThen(usize, Table, Snippet),
    /// A flag whose spelling is a text that is not empty. It has those for clear and for set.
    PlainFlag(usize, [Snippet; 2]),
    Flag(usize, Script),
    Field(usize, Radix),
    Derived(Term),
    SkipIfDefaults(FieldSet, usize),
    SkipUnless(Term, usize),
    Skip(usize),
}

/// One instruction, while it is being printed.
pub struct Printing<'a> {
    pub isa: &'a Isa,
    pub form: &'a Form,
    pub fields: &'a [u64],
    /// Those of the form's terms.
    pub values: &'a [u128],
    pub scratch: &'a mut String,
    pub layout: Layout<'a>,
    /// The fields that do not have their defaults.
    pub unusual: FieldSet,
    /// The fields whose exact values the text has shown.
    pub shown: FieldSet,
}

impl Script {
    /// The form has no more fields than a [`FieldSet`] holds.
    pub fn new(isa: &Isa, tables: &Tables, form: &Form, syntax: &[Syntax]) -> Script {
        let mut compiler = Compiler {
            isa,
            tables,
            form,
            steps: Vec::new(),
            pending: Vec::new(),
            joined: 0,
        };
        compiler.compile(syntax);
        compiler.join();
        Script {
            steps: compiler.steps,
        }
    }

    /// Appends the text. Any label must be for a field that is a number.
    pub fn run(&self, printing: &mut Printing, text: &mut Vec<u8>) {
        let Printing { fields, values, .. } = *printing;
        let mut next = 0;
        while let Some(step) = self.steps.get(next) {
            next += 1;
            match *step {
                Step::Text(ref snippet) => snippet.append_to(text),
                Step::Lookup(field, ref table) => {
                    table[fields[field] as usize].append_to(text);
                    printing.shown |= 1 << field;
                }
                Step::LookupThen(field, ref table, ref snippet) => {
                    table[fields[field] as usize].append_to(text);
                    snippet.append_to(text);
                    printing.shown |= 1 << field;
                }
                Step::PlainFlag(field, ref snippets) => {
                    snippets[usize::from(fields[field] != 0)].append_to(text);
                    printing.shown |= 1 << field;
                }
                Step::Flag(field, ref spelling) => {
                    let start = text.len();
                    let is_set = fields[field] != 0;
                    if is_set {
                        spelling.run(printing, text);
                    }
                    printing.note(field, !is_set || text.len() > start);
                }
                Step::Field(field, radix) => {
                    let Printing {
                        isa, form, layout, ..
                    } = *printing;
                    let scratch = &mut *printing.scratch;
                    scratch.clear();
                    let value = fields[field];
                    let is_shown = write_field(scratch, isa, form, field, value, radix, layout);
                    text.extend_from_slice(scratch.as_bytes());
                    printing.note(field, is_shown);
                }
                Step::Derived(term) => {
                    let scratch = &mut *printing.scratch;
                    scratch.clear();
                    write_decimal(scratch, values[term.index()] as i128);
                    text.extend_from_slice(scratch.as_bytes());
                }
                Step::SkipIfDefaults(set, end) if printing.unusual & set == 0 => next = end,
                Step::SkipUnless(term, end) if values[term.index()] == 0 => next = end,
                Step::Skip(end) => next = end,
                Step::SkipIfDefaults(..) | Step::SkipUnless(..) => {}
            }
        }
    }
}

impl Printing<'_> {
    fn note(&mut self, field: usize, is_shown: bool) {
        self.shown = self.shown & !(1 << field) | FieldSet::from(is_shown) << field;
    }
}

struct Compiler<'a> {
    isa: &'a Isa,
    tables: &'a Tables,
    form: &'a Form,
    steps: Vec<Step>,
    /// Literal text that is in no step yet.
    pending: Vec<u8>,
    /// The last place that a skip may come to. No step before it can take in what follows.
    joined: usize,
}

impl Compiler<'_> {
    fn compile(&mut self, syntax: &[Syntax]) {
        for part in syntax {
            match part {
                Syntax::Literal(text) => self.pending.extend_from_slice(text.as_bytes()),
                Syntax::Part(_, _, inner) => self.compile(inner),
                &Syntax::Field(field, radix) => {
                    self.push(match self.tables.of(self.isa, &self.form.fields[field]) {
                        Some(table) => Step::Lookup(field, table),
                        None => Step::Field(field, radix),
                    });
                }
                &Syntax::Derived(term) => self.push(Step::Derived(term)),
                Syntax::Flag(field, spelling) => self.flag(*field, spelling),
                Syntax::Optional(fields, inner) => {
                    let set = fields.iter().fold(0, |set, field| set | 1 << field);
                    let test = self.reserve();
                    self.compile(inner);
                    self.steps[test] = Step::SkipIfDefaults(set, self.join());
                }
                Syntax::If(condition, then, otherwise) => {
                    let test = self.reserve();
                    self.compile(then);
                    let skip = (!otherwise.is_empty()).then(|| self.reserve());
                    self.steps[test] = Step::SkipUnless(*condition, self.join());
                    if let Some(skip) = skip {
                        self.compile(otherwise);
                        self.steps[skip] = Step::Skip(self.join());
                    }
                }
            }
        }
    }

    fn flag(&mut self, field: usize, spelling: &[Syntax]) {
        if let [Syntax::Literal(text)] = spelling
            && !text.is_empty()
            && let Some(snippet) = Snippet::new(text.as_bytes())
        {
            return self.push(Step::PlainFlag(field, [Snippet::default(), snippet]));
        }
        let script = Script::new(self.isa, self.tables, self.form, spelling);
        self.push(Step::Flag(field, script));
    }

    fn push(&mut self, step: Step) {
        self.flush();
        self.steps.push(step);
    }

    /// Gives the index of a step that is to be filled in.
    fn reserve(&mut self) -> usize {
        self.push(Step::Skip(0));
        self.steps.len() - 1
    }

    /// Gives the index of the next step, for a skip to come to.
    fn join(&mut self) -> usize {
        self.flush();
        self.joined = self.steps.len();
        self.joined
    }

    fn flush(&mut self) {
        let chunks = self.pending.chunks(Snippet::MAX_BYTES);
        for snippet in chunks.filter_map(Snippet::new) {
            match &mut self.steps[self.joined..] {
                [.., last] if let Step::Lookup(field, table) = &*last => {
                    *last = Step::LookupThen(*field, table.clone(), snippet);
                }
                _ => self.steps.push(Step::Text(snippet)),
            }
        }
        self.pending.clear();
    }
}
