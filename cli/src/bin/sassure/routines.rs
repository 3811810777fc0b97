//! The kernels of any kind of file, ready for analysis.

use std::collections::{BTreeMap, HashMap};

use rayon::prelude::*;
use sassure_analysis::{Machine, Routine};
use sassure_codec::Codec;
use sassure_lang::{Diagnostics, decode_text, did_you_mean};
use sassure_program::listing::Assembly;
use sassure_program::{Decoded, Kernel, Module, container, cubin, names, ptx};

use crate::files;
use crate::input::Input;
use crate::isas::Isas;
use crate::outcome::{Failure, note};

/// One cubin or listing.
pub struct Unit<'a> {
    pub codec: &'a Codec,
    target: &'a str,
    module: &'a Module,
    input: &'a Input,
    /// By kernel and offset, the file and line of a listing's instruction.
    lines: HashMap<(usize, u64), (Option<&'a str>, usize)>,
}

pub struct Subject<'a> {
    pub routine: &'a Routine<'a>,
    pub kernel: &'a Kernel,
    pub unit: &'a Unit<'a>,
    nth: usize,
}

impl Subject<'_> {
    pub fn target(&self) -> &str {
        self.unit.target
    }

    /// The file that has an instruction, and in a listing its line.
    pub fn place(&self, index: usize) -> (String, Option<usize>) {
        let found = self.unit.lines.get(&(self.nth, self.routine.offset(index)));
        let file = found.and_then(|(file, _)| file.map(str::to_owned));
        (file.unwrap_or_else(|| files::name(&self.unit.input.file)), found.map(|&(_, line)| line))
    }
}

impl<'a> Unit<'a> {
    pub fn of_listing(codec: &'a Codec, assembly: &'a Assembly, input: &'a Input) -> Self {
        let lines = assembly.lines.iter().filter_map(|line| {
            Some(((line.kernel, line.outcome.as_ref().ok()?.offset), (line.file.as_deref(), line.line)))
        });
        Unit { codec, target: &assembly.target, module: &assembly.module, input, lines: lines.collect() }
    }

    fn is_chosen(&self, kernel: &Kernel) -> bool {
        self.input.kernel.as_deref().is_none_or(|wanted| names::is_called(&kernel.name, wanted))
    }

    /// What `examine` makes of each chosen kernel, on all cores.
    pub fn map<T: Send>(&self, examine: impl Fn(Subject) -> T + Sync) -> Result<Vec<T>, Failure> {
        let kernels = self.module.kernels.par_iter().enumerate().filter(|(_, kernel)| self.is_chosen(kernel));
        let results = kernels.map_init(
            || Machine::new(self.codec, self.target),
            |machine, (nth, kernel)| {
                let code = Decoded::new(self.codec, &kernel.code)?;
                Ok(examine(Subject {
                    routine: &Routine::new(machine, &code, &kernel.jump_tables),
                    kernel,
                    unit: self,
                    nth,
                }))
            },
        );
        results.collect::<Result<_, String>>().map_err(|message| self.input.error(message).into())
    }
}

/// Visits each cubin of a container, or a listing, or bare code.
pub fn each_unit(
    input: &Input,
    isas: &Isas,
    mut visit: impl FnMut(&Unit) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let (bytes, mut passed_over, mut has_matched) = (input.bytes()?, Vec::new(), false);
    let mut visit = |unit: Unit| {
        has_matched |= unit.module.kernels.iter().any(|kernel| unit.is_chosen(kernel));
        passed_over.extend(
            unit.module
                .kernels
                .iter()
                .filter(|kernel| !unit.is_chosen(kernel))
                .map(|kernel| kernel.name.clone()),
        );
        visit(&unit)
    };
    if let Some((codec, code)) = input.bare_code(isas, &bytes)? {
        let target = input.isa.as_deref().unwrap_or(&codec.isa().name).to_lowercase();
        visit(Unit {
            codec: &codec,
            target: &target,
            module: &Module::of_code(&codec.isa().name, code),
            input,
            lines: HashMap::new(),
        })?;
    } else if container::is_container(&bytes) {
        let mut codecs = BTreeMap::new();
        for image in input.images(isas, &bytes)? {
            let module = image
                .cubin()
                .and_then(|cubin| cubin::read(&cubin))
                .map_err(|message| input.error(message))?;
            if let Ok(codec) =
                codecs.entry(module.isa.clone()).or_insert_with(|| input.codec(isas, Some(&module.isa)))
            {
                visit(Unit { codec, target: &module.isa, module: &module, input, lines: HashMap::new() })?;
            }
        }
        // What has no spec is an error, but not one that keeps the rest from being looked at.
        let lacking =
            Diagnostics(codecs.into_values().filter_map(Result::err).flat_map(|errors| errors.0).collect());
        if !lacking.is_empty() {
            return Err(lacking.into());
        }
    } else {
        let text = decode_text(&files::name(&input.file), &bytes).map_err(Diagnostics::from)?;
        if ptx::is_ptx(&text) {
            return Err(input
                .error("it is PTX, which has no schedule or registers until it is compiled")
                .into());
        }
        let (codec, mut assembly) = input.assemble(isas, &text, None)?;
        assembly.errors()?;
        assembly.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
        assembly.find_jump_tables();
        visit(Unit::of_listing(&codec, &assembly, input))?;
    }
    match input.kernel.as_ref().filter(|_| !has_matched) {
        Some(name) => Err(input
            .error(format!("it has no kernel `{name}`"))
            .help(did_you_mean(name, passed_over.iter().map(String::as_str)))
            .into()),
        None => Ok(()),
    }
}
