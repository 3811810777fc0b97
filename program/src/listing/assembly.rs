//! An assembled listing, and the cubin or the runnable module that it makes.

use std::collections::{HashMap, HashSet};

use base64::prelude::{BASE64_URL_SAFE, Engine};
use sassure_codec::{Codec, Slot};
use sassure_lang::{Diagnostic, Diagnostics};

use super::Labels;
use super::scheduling::moved;
use crate::container::unpack_lz4;
use crate::{JumpTables, Kernel, Module, cubin, names};

pub struct Assembly {
    /// Whole only if no line has an error.
    pub module: Module,
    /// The ISA by the name that the listing gives it, which may be a sibling's or a variant's.
    pub target: String,
    /// Every instruction, and every other line that has an error, in order.
    pub lines: Vec<Assembled>,
    pub warnings: Vec<String>,
    /// For each kernel.
    pub(super) labels: Vec<Labels>,
    /// The size of the cubin that the code came from, and that cubin as packed text.
    pub(super) container: Option<(u64, String)>,
    /// Whether it is another tool's output, which does not give parameters or memory.
    pub(super) is_foreign: bool,
}

pub struct Assembled {
    pub line: usize,
    /// If it is an included one.
    pub file: Option<String>,
    pub kernel: usize,
    pub outcome: Result<Slot, Diagnostic>,
}

impl Assembly {
    pub fn errors(&self) -> Result<(), Diagnostics> {
        let errors = Diagnostics(self.lines.iter().filter_map(|line| line.outcome.clone().err()).collect());
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    pub fn into_module(self) -> Result<Module, Diagnostics> {
        self.errors().map(|()| self.module)
    }

    /// One kernel, ready to run, and warnings of what an edit left out of step.
    pub fn link(self, codec: &Codec, kernel: Option<&str>) -> Result<(Module, Vec<String>), Diagnostic> {
        let (cubin, warnings) = match self.rebuilt(codec) {
            Ok(rebuilt) => rebuilt,
            // A kernel with no relocations needs nothing from the container, and may be edited more freely.
            Err(error) => {
                let kernel = self.module.kernel(kernel)?.clone();
                if kernel.obstacle.is_some() && self.container.is_some() {
                    return Err(error);
                }
                return Ok((Module { kernels: vec![kernel], ..self.module }, Vec::new()));
            }
        };
        let mut kernels = cubin::contents(&cubin).map_err(Diagnostic::new)?.kernels;
        let listed: HashSet<&String> = self.module.kernels.iter().map(|kernel| &kernel.name).collect();
        kernels.retain(|name| listed.contains(name));
        let kernels: Vec<&str> = kernels.iter().map(String::as_str).collect();
        let mut module = cubin::link(&cubin, kernels[names::choose(&kernels, kernel, "kernel")?])
            .map_err(Diagnostic::new)?;
        if !warnings.is_empty() {
            module.kernels[0].lines.clear();
        }
        Ok((module, warnings))
    }

    /// The cubin of a listing with no errors, and warnings of what an edit left out of step.
    pub fn cubin(&self, codec: &Codec) -> Result<(Vec<u8>, Vec<String>), Diagnostic> {
        if self.container.is_some() || !codec.isa().is_encoded() {
            return self.rebuilt(codec);
        }
        if self.is_foreign || self.module.kernels.iter().any(Kernel::is_bare) {
            let help = "start the code with `.kernel NAME` and its parameters, or for bare code add --raw";
            return Err(Diagnostic::new("it has neither a `.container` nor directives to make a cubin from")
                .help(help.to_owned()));
        }
        Ok((cubin::fresh(codec, &self.target, &self.module).map_err(Diagnostic::new)?, Vec::new()))
    }

    fn rebuilt(&self, codec: &Codec) -> Result<(Vec<u8>, Vec<String>), Diagnostic> {
        if !codec.isa().is_encoded() {
            return Err(Diagnostic::new(format!("{} has no binary encoding", codec.isa().name)));
        }
        cubin::rebuild(codec, &self.hollow()?, &self.module, &self.labels).map_err(Diagnostic::new)
    }

    fn hollow(&self) -> Result<Vec<u8>, Diagnostic> {
        let (size, packed) =
            self.container.as_ref().ok_or_else(|| Diagnostic::new("it has no `.container`"))?;
        let block = BASE64_URL_SAFE.decode(packed).map_err(|error| error.to_string());
        let hollow = block.and_then(|block| unpack_lz4(&block, *size));
        hollow.map_err(|cause| Diagnostic::new(format!("its `.container` is damaged: {cause}")))
    }

    /// By kernel, at the offsets that the container has.
    pub(super) fn original_jump_tables(&self) -> HashMap<String, JumpTables> {
        let original = self.hollow().ok().and_then(|hollow| cubin::read(&hollow).ok()).unwrap_or_default();
        original.kernels.into_iter().map(|kernel| (kernel.name, kernel.jump_tables)).collect()
    }

    /// Fills in each kernel's, which takes unpacking the container. Scheduling does so too.
    pub fn find_jump_tables(&mut self) {
        let tables = self.original_jump_tables();
        for (kernel, labels) in self.module.kernels.iter_mut().zip(&self.labels) {
            kernel.jump_tables =
                tables.get(&kernel.name).map(|tables| moved(tables, labels)).unwrap_or_default();
        }
    }
}
