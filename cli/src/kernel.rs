//! A kernel, loaded and linked.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use sassure_codec::Codec;
use sassure_program::{Decoded, Module};

use crate::internal::input::Input;
use crate::internal::isas::Isas;
use crate::{Error, Launch, error};

/// A kernel that is ready to [launch](Kernel::launch), any number of times.
///
/// ```
/// let kernel = sassure::Kernel::load("tests/kernels/sm_75.cubin", "mul_add")?;
/// let (a, b, c) = ([1u32, 2, 3], [10u32, 20, 30], [5u32, 5, 5]);
/// let launch = || kernel.launch().grid([1]).block([32]).buffer(&a).buffer(&b).buffer(&c).zeros::<u32>(3);
///
/// let outcome = launch().value(3u32).run()?;
/// assert_eq!(outcome.buffer::<u32>(3)?, [15, 45, 95]);
/// assert_eq!(outcome.statistics().divergent_warps, 1);
///
/// // With a count that is one too high, the fourth thread reads past a buffer.
/// let outcome = launch().value(4u32).run()?;
/// let fault = outcome.fault().unwrap();
/// assert_eq!((fault.kind, fault.site.thread), ("out_of_bounds", [3, 0, 0]));
/// # Ok::<(), sassure::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel {
    pub(crate) codec: Arc<Codec>,
    /// Has this kernel and no other.
    pub(crate) module: Arc<Module>,
    warnings: Vec<String>,
}

impl Kernel {
    /// Reads a cubin, a fatbin, an executable, a library, a PTX module or a listing.
    ///
    /// `name` is the kernel's symbol, or its C++ name where only one kernel has that.
    pub fn load(path: impl AsRef<Path>, name: &str) -> Result<Kernel, Error> {
        let input = input(path.as_ref(), name, None);
        Kernel::read(&input, &Isas::default(), input.bytes()?)
    }

    /// The same, from a file that has code for several ISAs or does not name one. `isa` is such as `sm_80`.
    pub fn load_for(path: impl AsRef<Path>, name: &str, isa: &str) -> Result<Kernel, Error> {
        let input = input(path.as_ref(), name, Some(isa));
        Kernel::read(&input, &Isas::default(), input.bytes()?)
    }

    /// As [`Kernel::load`], from a file's contents.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>, name: &str) -> Result<Kernel, Error> {
        Kernel::read(&input(Path::new("<bytes>"), name, None), &Isas::default(), bytes.into())
    }

    #[doc(hidden)]
    pub fn read(input: &Input, isas: &Isas, bytes: Vec<u8>) -> Result<Kernel, Error> {
        let (codec, module, warnings) = input.kernel(isas, bytes)?;
        Ok(Kernel { codec: Arc::new(codec), module: Arc::new(module), warnings })
    }

    /// The kernel's symbol.
    pub fn name(&self) -> &str {
        &self.code().name
    }

    /// What was assumed in reading a listing.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// A launch of one thread, with no arguments yet.
    pub fn launch(&self) -> Launch {
        Launch::new(self.clone())
    }

    /// The address and size of a `__constant__` or `__device__` variable.
    #[doc(hidden)]
    pub fn variable(&self, name: &str) -> Result<(u64, u64), Error> {
        Ok(sassure_semantics::find_variable(&self.module, name)?)
    }

    #[doc(hidden)]
    pub fn decoded(&self) -> Result<Decoded<'_>, Error> {
        Decoded::new(&self.codec, &self.code().code).map_err(error)
    }

    #[doc(hidden)]
    pub fn module(&self) -> &Module {
        &self.module
    }

    pub(crate) fn code(&self) -> &sassure_program::Kernel {
        &self.module.kernels[0]
    }
}

fn input(path: &Path, name: &str, isa: Option<&str>) -> Input {
    Input { file: path.into(), isa: isa.map(str::to_owned), kernel: Some(name.to_owned()), raw: false }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Kernel").field("name", &self.name()).field("isa", &self.module.isa).finish()
    }
}
