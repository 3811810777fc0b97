//! An assembled listing, and the cubin or the runnable module that it makes.

use std::collections::HashSet;

use sassure_codec::{Codec, Slot};
use sassure_lang::{Diagnostic, Diagnostics};

use super::packed::{Packed, original_kernels};
use crate::cubin::{self, RebuildError, origin};
use crate::decoded::Decoded;
use crate::labels::{Labels, has_moved, moved_flow};
use crate::module::{Kernel, Module, Placement};
use crate::names;

pub struct Assembly {
    /// Whole only if no line has an error.
    pub module: Module,
    /// The ISA by the name that the listing gives it, which may be a sibling's or a variant's.
    pub target: String,
    /// Every instruction, and every other line that has an error, in order.
    pub lines: Vec<Assembled>,
    pub warnings: Vec<String>,
    /// The labels of each kernel.
    pub(super) labels: Vec<Labels>,
    /// The cubin that the code came from.
    pub(super) container: Option<Packed>,
    /// True if it is another tool's output, which does not give parameters or memory.
    pub(super) is_foreign: bool,
    /// True if it is of a version in which immediates that point into the code are labels.
    pub(super) labels_pointers: bool,
}

/// What became of one line.
pub struct Assembled {
    pub line: usize,
    /// The line's file, if that is an included one.
    pub file: Option<String>,
    /// An index into the module's kernels.
    pub kernel: usize,
    pub outcome: Result<Slot, Diagnostic>,
}

impl Assembly {
    pub fn errors(&self) -> Result<(), Diagnostics> {
        let errors: Vec<Diagnostic> = self
            .lines
            .iter()
            .filter_map(|line| line.outcome.as_ref().err().cloned())
            .collect();
        if errors.is_empty() {
            Ok(())
        } else {
            Err(Diagnostics(errors))
        }
    }

    pub fn into_module(self) -> Result<Module, Diagnostics> {
        self.errors()?;
        Ok(self.module)
    }

    /// One kernel, ready to run, and warnings of what an edit left out of step.
    pub fn link(
        self,
        codec: &Codec,
        kernel: Option<&str>,
    ) -> Result<(Module, Vec<String>), Diagnostic> {
        self.link_at(codec, kernel, Placement::Alone)
    }

    /// The same, for any placement.
    pub fn link_at(
        self,
        codec: &Codec,
        kernel: Option<&str>,
        placement: Placement,
    ) -> Result<(Module, Vec<String>), Diagnostic> {
        match self.rebuilt(codec) {
            Ok((cubin, warnings)) => {
                let name = self.choose_kernel(&cubin, kernel)?;
                let mut module = cubin::link_at(&cubin, &name, placement)?;
                if !warnings.is_empty() {
                    module.kernels[0].lines.clear();
                }
                Ok((module, warnings))
            }
            Err(RebuildError::Mismatch(mismatch)) => {
                let module = Module {
                    kernels: vec![self.standalone(codec, kernel, mismatch)?],
                    isa: self.target,
                    placement,
                    ..self.module
                };
                Ok((module, Vec::new()))
            }
            Err(RebuildError::OutOfStep(error)) => Err(error),
        }
    }

    /// The cubin of a listing with no errors, and warnings of what an edit left out of step.
    pub fn cubin(&self, codec: &Codec) -> Result<(Vec<u8>, Vec<String>), Diagnostic> {
        if self.container.is_some() || !codec.isa().is_encoded() {
            let (cubin, warnings) = self.rebuilt(codec)?;
            return Ok((origin::mark_if_edited(cubin, self.hollow()?)?, warnings));
        }
        if self.is_foreign || self.module.kernels.iter().any(Kernel::is_bare) {
            let message = "it has neither a `.container` nor directives to make a cubin from";
            let help =
                "start the code with `.kernel NAME` and its parameters, or for bare code add --raw";
            return Err(Diagnostic::usage(message).help(help.to_owned()));
        }
        let cubin = cubin::fresh(codec, &self.target, &self.module)?;
        Ok((origin::mark_as_handwritten(cubin), Vec::new()))
    }

    /// Fills in each kernel's tables and functions, which takes unpacking the container. Scheduling
    /// does so too.
    pub fn find_flow(&mut self) {
        let originals = original_kernels(self.container.as_ref());
        for (kernel, labels) in self.module.kernels.iter_mut().zip(&self.labels) {
            if let Some(original) = originals.get(&kernel.name) {
                kernel.set_flow(moved_flow(&original.flow(), labels));
            }
        }
    }

    fn hollow(&self) -> Result<&[u8], Diagnostic> {
        match &self.container {
            Some(packed) => packed.unpack(),
            None => Err(Diagnostic::usage("it has no `.container`")),
        }
    }

    fn rebuilt(&self, codec: &Codec) -> Result<(Vec<u8>, Vec<String>), RebuildError> {
        let isa = codec.isa();
        if !isa.is_encoded() {
            let message = format!("{} has no binary encoding", isa.name);
            return Err(RebuildError::Mismatch(Diagnostic::usage(message)));
        }
        let hollow = self.hollow().map_err(RebuildError::Mismatch)?;
        if !self.labels_pointers {
            self.check_no_pointer_moves(codec)?;
        }
        cubin::rebuild(codec, hollow, &self.module, &self.labels)
    }

    fn check_no_pointer_moves(&self, codec: &Codec) -> Result<(), Diagnostic> {
        for (kernel, labels) in self.module.kernels.iter().zip(&self.labels) {
            if !has_moved(labels) {
                continue;
            }
            let code = Decoded::new(codec, &kernel.code)?;
            if code.calls_by_offset() || !code.counter_readers().is_empty() {
                return Err(Diagnostic::refused(format!(
                    "`{}` holds offsets of its own code, which a listing of version 1 does not \
                     mark; assemble the listing unedited, disassemble that, and make the edit \
                     there",
                    kernel.name
                )));
            }
        }
        Ok(())
    }

    /// The symbol that `name` means, among the kernels of the cubin that are listed.
    fn choose_kernel(&self, cubin: &[u8], name: Option<&str>) -> Result<String, Diagnostic> {
        let listed: HashSet<&str> = self
            .module
            .kernels
            .iter()
            .map(|kernel| &*kernel.name)
            .collect();
        let contents = cubin::contents(cubin)?;
        let mut symbols: Vec<&str> = contents.kernels.iter().map(String::as_str).collect();
        symbols.retain(|symbol| listed.contains(symbol));
        Ok(symbols[names::choose(&symbols, name, "kernel")?].to_owned())
    }

    /// A kernel that needs nothing from its container may be edited more freely than that allows.
    /// For any other, the `mismatch` stands.
    fn standalone(
        &self,
        codec: &Codec,
        name: Option<&str>,
        mismatch: Diagnostic,
    ) -> Result<Kernel, Diagnostic> {
        let mut kernel = self.module.kernel(name)?.clone();
        if let Some(container) = &self.container {
            if kernel.obstacle.is_some() || jumps_indirectly(codec, &kernel) {
                return Err(mismatch);
            }
            if let Ok(mut module) = cubin::link(container.unpack()?, &kernel.name) {
                take_declarations(&mut kernel, module.kernels.remove(0));
            }
        }
        if !kernel.is_bare()
            && codec.isa().is_encoded()
            && let Some(registers) = self.registers_needed(codec, &kernel)
        {
            kernel.bounds.registers = kernel.bounds.registers.max(registers);
        }
        Ok(kernel)
    }

    /// The count of registers that a cubin of this code would declare, if its ISA has cubins.
    fn registers_needed(&self, codec: &Codec, kernel: &Kernel) -> Option<u32> {
        let code_alone = Kernel {
            name: kernel.name.clone(),
            code: kernel.code.clone(),
            ..Kernel::default()
        };
        let module = Module {
            kernels: vec![code_alone],
            ..Module::default()
        };
        let cubin = cubin::fresh(codec, &self.target, &module).ok()?;
        Some(cubin::read(&cubin).ok()?.kernels[0].bounds.registers)
    }
}

/// Gives a kernel what its container says of its launches.
fn take_declarations(kernel: &mut Kernel, original: Kernel) {
    kernel.bounds = original.bounds;
    kernel.parameter_base = original.parameter_base;
    if kernel.parameters.is_empty() {
        kernel.parameters = original.parameters;
    }
    kernel.trailing_shared_bytes = original.trailing_shared_bytes;
    kernel.uses_driver_shared = original.uses_driver_shared;
    kernel.obstacle = original.obstacle;
}

/// Such a kernel's tables and distances follow an edit only as its cubin is rebuilt.
fn jumps_indirectly(codec: &Codec, kernel: &Kernel) -> bool {
    Decoded::new(codec, &kernel.code).is_ok_and(|code| !code.indirect_jumps().is_empty())
}
