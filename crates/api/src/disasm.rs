//! Disassembling files: to a listing that [assembles](crate::asm) back, or to a line for each word.
//!
//! ```
//! use sassure::{Input, disasm};
//!
//! let input = Input::file("../../cli/tests/kernels/sm_75.cubin").kernel("mul_add");
//! let mut listing = Vec::new();
//! let summary = disasm::write_listing(&input, disasm::Options::default(), &mut listing)?;
//! assert_eq!(summary.unknown_words, 0);
//! assert!(String::from_utf8_lossy(&listing).contains("EXIT ;"));
//! # Ok::<(), sassure::Error>(())
//! ```

use std::collections::BTreeSet;
use std::io::Write;

use rayon::prelude::*;
use sassure_analysis::{called_constants, code_addresses};
use sassure_program::listing::{Style, Writer};
use sassure_program::{Code, Kernel, Module, Skimmer, cubin, demangled};
use serde::Serialize;

use crate::error::Error;
use crate::input::Input;
use crate::isa::Isa;
use crate::status::Status;
use crate::unit::Unit;

/// What to add to the plain text.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Says beside each instruction what it does.
    pub explain: bool,
    /// Also gives each kernel's C++ name.
    pub demangle: bool,
}

/// How a whole file went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// How many words the spec does not define.
    pub unknown_words: u64,
}

/// One word of code. It serialises as the JSON of `disasm`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Line<'a> {
    /// The kernel's symbol, unless the code is bare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<&'a str>,
    /// The kernel's ISA, unless the code is bare.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isa: Option<&'a str>,
    /// If it was asked for, the kernel's C++ name, where it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub demangled: Option<Option<&'a str>>,
    /// Bytes into the kernel's code.
    pub offset: u64,
    /// The word in hex, with as many digits as it is long.
    pub word: String,
    /// As NVIDIA's disassembler prints it, if the spec defines the word.
    pub text: Option<String>,
    /// True if the spec can run it.
    pub semantics: bool,
    /// If it was asked for, what the instruction does, where the spec defines the word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Option<String>>,
}

/// Writes the listing of each chosen cubin, or of bare code.
pub fn write_listing(
    input: &Input,
    options: Options,
    out: &mut dyn Write,
) -> Result<Summary, Error> {
    let bytes = input.read()?;
    if let Some(code) = input.bare_code(&bytes)? {
        input.check_whole(&code.isa, &code.bytes)?;
        let writer = options.writer(&code.isa);
        writer.start(out)?;
        let unknown_words = writer.code(out, &code.bytes, Default::default())?;
        return Ok(Summary { unknown_words });
    }
    let mut summary = Summary::default();
    let mut is_first = true;
    input.for_each_cubin(&bytes, |unit| {
        if !is_first {
            writeln!(out)?;
        }
        is_first = false;
        summary.unknown_words += write_cubin(unit, options, out)?;
        Ok(())
    })?;
    Ok(summary)
}

/// Hands each word of the chosen code to `visit`.
pub fn for_each_line(
    input: &Input,
    options: Options,
    mut visit: impl FnMut(&Line) -> Result<(), Error>,
) -> Result<Summary, Error> {
    let mut summary = Summary::default();
    let mut count_and_visit = |line: &Line| {
        summary.unknown_words += u64::from(line.text.is_none());
        visit(line)
    };
    let bytes = input.read()?;
    if let Some(code) = input.bare_code(&bytes)? {
        input.check_whole(&code.isa, &code.bytes)?;
        visit_words(&code.isa, None, &code.bytes, options, &mut count_and_visit)?;
        return Ok(summary);
    }
    input.for_each_cubin(&bytes, |unit| {
        for (kernel, code) in chosen_kernels(unit) {
            input.check_whole(unit.isa, code)?;
            visit_words(
                unit.isa,
                Some(&kernel.name),
                code,
                options,
                &mut count_and_visit,
            )?;
        }
        Ok(())
    })?;
    Ok(summary)
}

impl Summary {
    /// Undecided if any word is unknown.
    pub fn status(self) -> Status {
        if self.unknown_words == 0 {
            Status::Holds
        } else {
            Status::Undecided
        }
    }
}

impl Options {
    fn writer(self, isa: &Isa) -> Writer<'_> {
        let style = Style {
            demangle: self.demangle,
            gloss: self.explain.then_some(sassure_manual::gloss),
        };
        Writer::new(isa.codec(), style)
    }
}

fn chosen_kernels<'u>(unit: &'u Unit) -> impl Iterator<Item = (&'u Kernel, &'u [u8])> {
    unit.module
        .kernels
        .iter()
        .filter_map(|kernel| match &kernel.code {
            Code::Bytes(code) if unit.input.chooses(&kernel.name) => Some((kernel, &code[..])),
            _ => None,
        })
}

/// Gives the number of words that the spec does not define.
fn write_cubin(unit: &Unit, options: Options, out: &mut dyn Write) -> Result<u64, Error> {
    let bytes = unit.cubin.expect("the walk is over cubins");
    let codec = unit.isa.codec();
    let target = unit.target();
    let damaged = |error| unit.input.about(error);

    let mut chosen = Vec::new();
    for (kernel, code) in chosen_kernels(unit) {
        unit.input.check_whole(unit.isa, code)?;
        chosen.push(kernel);
    }
    let find_addresses = || {
        let skimmer = Skimmer::new(codec);
        let addresses = |kernel: &&Kernel| code_addresses(&skimmer, target, kernel);
        let addresses: Vec<_> = chosen.par_iter().map(addresses).collect();
        (cubin::references(bytes), addresses)
    };
    let make_hollow = || cubin::hollow(bytes, |name| unit.input.chooses(name));
    let ((references, addresses), hollow) = rayon::join(find_addresses, make_hollow);
    let mut references = references.map_err(damaged)?;
    let hollow = hollow.map_err(damaged)?;
    let mut kernels = Vec::new();
    for (kernel, addresses) in chosen.into_iter().zip(addresses) {
        let mut references = references.remove(&kernel.name).unwrap_or_default();
        references.addresses = addresses;
        kernels.push((kernel, references));
    }
    let mut shared = Module {
        constants: unit.module.constants.clone(),
        variables: unit.module.variables.clone(),
        ..Module::default()
    };
    let called: BTreeSet<_> = kernels
        .iter()
        .flat_map(|(kernel, _)| called_constants(codec, target, kernel))
        .collect();
    if !called.is_empty() {
        shared.pointer_variables = cubin::called_variables(bytes, &called).map_err(damaged)?;
    }

    let writer = options.writer(unit.isa);
    writer.start_for(out, target)?;
    // The container is compressed while the code is printed.
    let mut ending = Vec::new();
    let mut finished = Ok(());
    let unknown_words = rayon::in_place_scope(|scope| {
        scope.spawn(|_| finished = writer.finish(&mut ending, &shared, &hollow));
        writer.kernels(out, kernels)
    })?;
    finished?;
    out.write_all(&ending)?;
    Ok(unknown_words)
}

fn visit_words(
    isa: &Isa,
    kernel: Option<&str>,
    code: &[u8],
    options: Options,
    visit: &mut impl FnMut(&Line) -> Result<(), Error>,
) -> Result<(), Error> {
    let codec = isa.codec();
    let demangled = kernel.filter(|_| options.demangle).map(demangled);
    for slot in codec.slots(code).flatten() {
        let instruction = codec.decode(slot.word);
        let instruction = instruction.as_ref();
        let explain = || instruction.map(|known| sassure_manual::gloss(codec, known, slot.offset));
        visit(&Line {
            kernel,
            isa: kernel.map(|_| isa.name()),
            demangled: demangled.as_ref().map(Option::as_deref),
            offset: slot.offset,
            word: slot.hex(),
            text: instruction.map(|known| codec.text(known, slot.offset)),
            semantics: instruction.is_some_and(|known| codec.has_semantics(known)),
            explanation: options.explain.then(explain),
        })?;
    }
    Ok(())
}
