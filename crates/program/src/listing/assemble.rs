//! The passes that take a listing to a module: names are replaced, lines are read, and then each
//! kernel gets its descriptors, its schedule and its code.

use std::borrow::Cow;
use std::sync::OnceLock;

use rayon::prelude::*;
use sassure_codec::Codec;
use sassure_lang::{Diagnostic, Isa};

use super::assembler::Assembler;
use super::assembly::{Assembled, Assembly};
use super::body::{Bodies, Body};
use super::descriptors::{Analyst, Setting};
use super::names;
use super::packed::original_kernels;
use super::parsed::parse_placeless;
use super::parts::Part;
use super::read::read;
use super::scheduling::Scheduling;
use crate::labels::{Labels, moved_flow};
use crate::module::{Flow, Kernel};
use crate::source::Source;

#[derive(Clone, Copy, Default)]
pub struct Options<'a> {
    /// Without one, the whole text is assembled.
    pub part: Option<&'a Part>,
    /// The ISA's name, where the text does not say.
    pub target: Option<&'a str>,
    pub scheduling: Option<Scheduling<'a>>,
    /// Without one, a memory descriptor that a line leaves out has its default.
    pub analyst: Option<&'a dyn Analyst>,
}

/// An error in one line is not an error here: see [`Assembly::errors`].
pub fn assemble(
    codec: &Codec,
    path: &str,
    text: &str,
    part: Option<&Part>,
) -> Result<Assembly, Diagnostic> {
    let options = Options {
        part,
        ..Options::default()
    };
    assemble_with(codec, path, text, options)
}

pub fn assemble_with(
    codec: &Codec,
    path: &str,
    text: &str,
    options: Options,
) -> Result<Assembly, Diagnostic> {
    assemble_source(codec, &Source::new(path, text)?, options)
}

pub fn assemble_source(
    codec: &Codec,
    source: &Source,
    options: Options,
) -> Result<Assembly, Diagnostic> {
    let wanted = options
        .part
        .map_or(0..usize::MAX, |part| part.lines.clone());
    let path = source.path;
    let text = names::replace(codec, path, source.original, wanted.clone())?;
    let replaced = match &text {
        Cow::Owned(text) => Some(Source::new(path, text)?),
        Cow::Borrowed(_) => None,
    };
    let source = replaced.as_ref().unwrap_or(source);
    let (mut assembly, bodies) = read(codec.isa(), source, wanted, target(codec.isa(), options));
    assemble_kernels(codec, source, &bodies, &mut assembly, options)?;

    // Sorting takes room for a copy, even if there is nothing to do.
    if !assembly.lines.is_sorted_by_key(|line| line.line) {
        assembly.lines.sort_by_key(|line| line.line);
    }
    if source.has_line_marks() {
        for line in &mut assembly.lines {
            let (file, number) = source.origin(line.line);
            line.file = (file != path).then(|| file.to_owned());
            line.line = number;
        }
    }
    assembly.warnings.dedup();
    Ok(assembly)
}

fn target(isa: &Isa, options: Options) -> String {
    let listed = options.part.and_then(|part| part.isa.as_deref());
    let mut stated = options.target.into_iter().chain(listed);
    let name = stated.find(|name| isa.answers_to(name));
    name.unwrap_or(&isa.name).to_lowercase()
}

fn assemble_kernels(
    codec: &Codec,
    source: &Source,
    bodies: &Bodies,
    assembly: &mut Assembly,
    options: Options,
) -> Result<(), Diagnostic> {
    // Unpacking is slow, and most listings need none.
    let originals = OnceLock::new();
    let container = assembly.container.as_ref();
    let original = |name: &str| {
        originals
            .get_or_init(|| original_kernels(container))
            .get(name)
    };
    let parsed = parse_placeless(codec, bodies);
    let bodies = &bodies.by_kernel;
    let isa = codec.isa();
    let has_descriptors = isa
        .form_ids()
        .any(|id| isa.forms.summary(id).has_hidden_source);
    let analyst = options.analyst.filter(|_| has_descriptors);
    let target = &assembly.target;

    let assemble = |(index, (kernel, body)): (usize, (&mut Kernel, &Body))| {
        let mut lines = Vec::with_capacity(body.statements.len());
        let mut warnings = Vec::new();
        let mut assembler = Assembler {
            codec,
            parsed: &parsed,
            source,
            kernel: index,
            lines: &mut lines,
            warnings: &mut warnings,
            descriptors: Default::default(),
        };
        let unedited = (analyst.is_some() && options.scheduling.is_none())
            .then(|| assembler.unedited(body, original(&kernel.name)?))
            .flatten();
        let mut lacking = Vec::new();
        if let Some(analyst) = analyst.filter(|_| unedited.is_none()) {
            let open = assembler.open_descriptors(body);
            if !open.is_empty() {
                let setting = Setting {
                    analyst,
                    target,
                    is_bare: kernel.is_bare(),
                    original: original(&kernel.name),
                };
                lacking = assembler.choose_descriptors(body, open, &setting)?;
            }
        }

        let mut flow = Flow::default();
        let (code, labels) = match (unedited, options.scheduling) {
            (Some(unedited), _) => unedited,
            (None, Some(scheduling)) => {
                if let Some(original) = original(&kernel.name) {
                    flow = original.flow();
                }
                assembler.scheduled(body, scheduling, target, &flow)?
            }
            (None, None) => assembler.code(body)?,
        };
        for line in lacking {
            assembler.report_no_descriptor(line);
        }
        kernel.code = code;
        kernel.set_flow(moved_flow(&flow, &labels));
        Ok(KernelOutcome {
            lines,
            warnings,
            labels,
        })
    };
    let kernels = assembly.module.kernels.par_iter_mut().zip(bodies);
    let outcomes: Vec<Result<_, Diagnostic>> = kernels.enumerate().map(assemble).collect();
    assembly
        .lines
        .reserve(bodies.iter().map(|body| body.statements.len()).sum());
    for outcome in outcomes {
        let outcome = outcome?;
        assembly.lines.extend(outcome.lines);
        assembly.warnings.extend(outcome.warnings);
        assembly.labels.push(outcome.labels);
    }
    Ok(())
}

/// What assembling a kernel gives besides its code.
struct KernelOutcome {
    lines: Vec<Assembled>,
    warnings: Vec<String>,
    labels: Labels,
}
