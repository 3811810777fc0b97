//! Reading an input as a listing.

use sassure_analysis::Planner;
use sassure_lang::decode_text;
use sassure_program::listing::{self, Assembly, Options, Part, Scheduling, Source, Style, Writer};

use super::source::{BareCode, Input, plain_text};
use crate::error::Error;
use crate::isa::Isa;

impl Input {
    /// Reads and assembles it. An instruction memory stands for its listing.
    pub(crate) fn listing(&self, scheduling: Option<Scheduling>) -> Result<(Isa, Assembly), Error> {
        let mut bytes = self.read()?;
        if let Some(code) = self.instruction_memory(&bytes)? {
            bytes = self.listing_of(&code)?;
        }
        // A listing can be large, so only one copy is kept.
        if let Some(text) = plain_text(&bytes) {
            return self.assemble(text, scheduling);
        }
        let text = decode_text(&self.name(), &std::mem::take(&mut bytes))?;
        self.assemble(&text, scheduling)
    }

    /// Assembles the part of its text that is chosen. Errors in single lines are in the assembly.
    pub(crate) fn assemble(
        &self,
        text: &str,
        scheduling: Option<Scheduling>,
    ) -> Result<(Isa, Assembly), Error> {
        let name = self.name();
        let text = listing::with_includes(&name, text)?;
        let source = Source::new(&name, &text)?;
        let part = self.choose_part(listing::parts_of(&source))?;
        let isa = self.isa_for(part.isa.as_deref())?;
        let options = Options {
            part: Some(&part),
            target: self.isa.as_deref(),
            scheduling,
            analyst: Some(&Planner),
        };
        let assembly = listing::assemble_source(isa.codec(), &source, options)?;
        Ok((isa, assembly))
    }

    fn listing_of(&self, code: &BareCode) -> Result<Vec<u8>, Error> {
        self.check_whole(&code.isa, &code.bytes)?;
        let writer = Writer::new(
            code.isa.codec(),
            Style {
                demangle: false,
                gloss: None,
            },
        );
        let mut text = Vec::new();
        writer.start(&mut text)?;
        writer.code(&mut text, &code.bytes, Default::default())?;
        Ok(text)
    }

    /// Each part is the listing of one cubin.
    fn choose_part(&self, mut parts: Vec<Part>) -> Result<Part, Error> {
        if parts.len() > 1 {
            parts.retain(|part| {
                let has_isa = part.isa.as_ref().is_none_or(|isa| self.wants_isa(isa));
                let has_kernel =
                    self.kernel.is_none() || part.kernels.iter().any(|symbol| self.chooses(symbol));
                has_isa && has_kernel
            });
            let is_chosen = |part: &Part| self.is_chosen_variant(part.isa.as_deref());
            if parts.iter().any(is_chosen) {
                parts.retain(is_chosen);
            }
        }
        match parts.len() {
            1 => Ok(parts.remove(0)),
            count => Err(self.about(Input::ambiguous(count))),
        }
    }
}
