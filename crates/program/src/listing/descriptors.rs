//! Gives each access whose text has no place for its memory descriptor the register that holds one
//! there. The kernel is assembled once as a draft, for an analyst to look at.

use sassure_lang::Diagnostic;

use super::assembler::Assembler;
use super::body::{Body, Statement};
use super::syntax::has_annotation;
use crate::cubin;
use crate::decoded::Decoded;
use crate::labels::{Labels, moved_flow};
use crate::module::{Code, Flow, Kernel};

/// Knows what code does, as this crate does not.
pub trait Analyst: Sync {
    /// For each of these entries of the code, the register that is sure to hold the driver's
    /// descriptor there. `None` if the spec does not say where one comes from.
    fn descriptors(
        &self,
        target: &str,
        code: &Decoded,
        flow: &Flow,
        users: &[usize],
    ) -> Option<Vec<Option<u64>>>;
}

/// What else is known of the kernel.
pub struct Setting<'a> {
    pub analyst: &'a dyn Analyst,
    pub target: &'a str,
    pub is_bare: bool,
    /// The kernel as its container has it.
    pub original: Option<&'a Kernel>,
}

/// A line that leaves its descriptor open.
pub struct OpenLine<'t> {
    /// Its place among the code's entries.
    index: usize,
    text: &'t str,
}

impl Assembler<'_> {
    pub fn open_descriptors<'t>(&self, body: &Body<'t>) -> Vec<OpenLine<'t>> {
        let mut open = Vec::new();
        for (index, statement) in body.words().enumerate() {
            if let Statement::Instruction(text, number) = statement
                && let Some(name) = self.hidden_source_name(text, number)
                && !annotates(text, name)
            {
                open.push(OpenLine { index, text });
            }
        }
        open
    }

    /// Assembles a kernel if that gives its original code, which needs no descriptor chosen.
    /// Otherwise it reports nothing.
    pub fn unedited(&mut self, body: &Body, original: &Kernel) -> Option<(Code, Labels)> {
        let first_line = self.lines.len();
        let first_warning = self.warnings.len();
        let draft = self
            .code(body)
            .ok()
            .filter(|(code, _)| !self.has_errors_from(first_line) && is_unedited(original, code));
        if draft.is_none() {
            self.lines.truncate(first_line);
            self.warnings.truncate(first_warning);
        }
        draft
    }

    /// Gives the lines that need a descriptor, and for which no register will do.
    pub fn choose_descriptors<'t>(
        &mut self,
        body: &Body,
        mut open: Vec<OpenLine<'t>>,
        setting: &Setting,
    ) -> Result<Vec<&'t str>, Diagnostic> {
        // In bare code, an annotation carries every bit.
        if setting.is_bare {
            open.retain(|line| !has_annotation(line.text));
        }
        let first_line = self.lines.len();
        let first_warning = self.warnings.len();
        let (code, labels) = self.code(body)?;
        let has_errors = self.has_errors_from(first_line);
        self.lines.truncate(first_line);
        self.warnings.truncate(first_warning);
        if has_errors
            || setting
                .original
                .is_some_and(|original| is_unedited(original, &code))
        {
            return Ok(Vec::new());
        }

        let flow = match setting.original {
            Some(original) => moved_flow(&original.flow(), &labels),
            None => Flow::default(),
        };
        let users: Vec<usize> = open.iter().map(|line| line.index).collect();
        let decoded = Decoded::new(self.codec, &code)?;
        let registers = setting
            .analyst
            .descriptors(setting.target, &decoded, &flow, &users);
        let mut lacking = Vec::new();
        for (line, register) in open.into_iter().zip(registers.unwrap_or_default()) {
            if let Some(register) = register {
                self.descriptors
                    .insert(self.source.offset_of(line.text), register);
            } else if setting.original.is_some() {
                lacking.push(line.text);
            }
        }
        Ok(lacking)
    }

    pub fn report_no_descriptor(&mut self, line: &str) {
        let load = self
            .codec
            .isa()
            .roles
            .get("load_descriptor")
            .map_or("", String::as_str);
        let help =
            format!("load it first, as `{load}` does, or name one with `{{address.descriptor=N}}`");
        let error = self.source.error(
            line,
            "no register is sure to hold the memory descriptor here",
        );
        self.report(line, Err(error.help(help)));
    }

    /// The last part of the name of the line's hidden source, if it has one.
    fn hidden_source_name(&self, text: &str, number: usize) -> Option<&str> {
        let form = match &self.parsed[number] {
            Some(placeless) => placeless.form,
            None => self.parse_alone(text)?.instruction.form,
        };
        let source = self.codec.hidden_source(form)?;
        self.codec.isa()[form].fields[source]
            .name
            .rsplit('.')
            .next()
    }
}

/// True if the line's annotation mentions this field.
fn annotates(line: &str, field: &str) -> bool {
    line.split_once(';')
        .is_some_and(|(_, annotation)| annotation.to_ascii_lowercase().contains(field))
}

fn is_unedited(original: &Kernel, code: &Code) -> bool {
    match (original.code.bytes(), code.bytes()) {
        (Some(blank), Some(code)) => cubin::is_unedited(blank, code),
        _ => false,
    }
}
