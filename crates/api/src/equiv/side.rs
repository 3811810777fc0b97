//! One of the two programs of a comparison, read and linked.

use sassure_lang::Diagnostic;
use sassure_lang::ir::Space;
use sassure_program::{Decoded, Kernel, Module, container};

use crate::error::Error;
use crate::files;
use crate::input::Input;
use crate::isa::Isa;

pub(crate) struct Side {
    pub input: Input,
    pub isa: Isa,
    pub module: Module,
    pub is_compiled: bool,
}

pub(crate) fn read_both(first: &Input, second: &Input) -> Result<[Vec<u8>; 2], Error> {
    if files::is_standard(first.path()) && files::is_standard(second.path()) {
        return Err(Diagnostic::usage("only one of the two files can be stdin").into());
    }
    Ok([first.read()?, second.read()?])
}

impl Side {
    pub fn link(input: &Input, bytes: &[u8]) -> Result<Side, Error> {
        // Its warnings are about scheduling and metadata, which are not compared.
        let linked = input.link(bytes)?;
        Ok(Side {
            input: input.clone(),
            isa: linked.isa,
            module: linked.module,
            is_compiled: container::is_container(bytes),
        })
    }

    pub fn kernel(&self) -> &Kernel {
        &self.module.kernels[0]
    }

    pub fn is_ptx(&self) -> bool {
        !self.isa.model().is_encoded()
    }

    /// True if it says how it is launched.
    pub fn is_kernel(&self) -> bool {
        let Some(convention) = &self.isa.model().launch else {
            return false;
        };
        let declares_parameters =
            self.is_compiled || self.is_ptx() || !self.kernel().parameters.is_empty();
        declares_parameters
            && convention.parameters.0 == Space::Constant
            && convention.start.is_none()
    }

    pub fn decode(&self) -> Result<Decoded<'_>, Error> {
        Decoded::new(self.isa.codec(), &self.kernel().code).map_err(|error| self.input.about(error))
    }
}
