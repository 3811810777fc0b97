//! The kernels of any kind of file, ready for analysis.

use std::collections::HashMap;

use rayon::prelude::*;
use sassure_analysis::{Machine, Routine};
use sassure_codec::Codec;
use sassure_lang::{Diagnostics, decode_text};
use sassure_program::listing::Assembly;
use sassure_program::{Decoded, Kernel, Module, container, ptx};

use crate::files;
use crate::input::Input;
use crate::isas::Isas;
use crate::outcome::{Failure, note};
use crate::walk::{check_choice, each_cubin};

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

    /// What `examine` makes of each chosen kernel, on all cores.
    pub fn map<T: Send>(&self, examine: impl Fn(Subject) -> T + Sync) -> Result<Vec<T>, Failure> {
        let kernels =
            self.module.kernels.par_iter().enumerate().filter(|(_, kernel)| self.input.chooses(&kernel.name));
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
    let bytes = input.bytes()?;
    let check = |module: &Module| check_choice(input, module.kernels.iter().map(|kernel| &*kernel.name));
    if let Some((codec, code)) = input.bare_code(isas, &bytes)? {
        let target = input.isa.as_deref().unwrap_or(&codec.isa().name).to_lowercase();
        let module = &Module::of_code(&codec.isa().name, code);
        check(module)?;
        return visit(&Unit { codec: &codec, target: &target, module, input, lines: HashMap::new() });
    }
    if container::is_container(&bytes) {
        return each_cubin(input, isas, &bytes, |codec, _, module| {
            visit(&Unit { codec, target: &module.isa, module, input, lines: HashMap::new() })
        });
    }
    let text = decode_text(&files::name(&input.file), &bytes).map_err(Diagnostics::from)?;
    if ptx::is_ptx(&text) {
        return Err(input.error("it is PTX, which has no schedule or registers until it is compiled").into());
    }
    let (codec, mut assembly) = input.assemble(isas, &text, None)?;
    assembly.errors()?;
    assembly.warnings.iter().for_each(|warning| note(format_args!("warning: {warning}")));
    check(&assembly.module)?;
    assembly.find_jump_tables();
    visit(&Unit::of_listing(&codec, &assembly, input))
}
