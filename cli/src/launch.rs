//! Setting a launch up, and running it.

use std::fmt;
use std::mem::take;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Instant;

use bytemuck::NoUninit;
use sassure_semantics::{Argument, Bound, Global, Mapping, Report, bind};
use sassure_sim::inject::{self, Fault};

use crate::internal::tracing::{Recorder, Request};
use crate::{Error, Kernel, Outcome, error};

/// One run of a [`Kernel`], being set up. Give it an argument for each parameter, in order.
///
/// Values are plain data as [`bytemuck`] knows it: numbers, arrays of them, and structs that derive its traits.
#[derive(Clone)]
#[must_use = "a launch does nothing until `run`"]
pub struct Launch {
    kernel: Kernel,
    shape: sassure_semantics::Launch,
    arguments: Vec<Argument>,
    symbols: Vec<(String, Vec<u8>)>,
    mappings: Vec<Mapping>,
    threads: NonZero<usize>,
    sanitizes: bool,
    profiles: bool,
    uses_reference: bool,
    follows: Option<Request>,
    progress: Option<Arc<AtomicU64>>,
}

impl Launch {
    pub(crate) fn new(kernel: Kernel) -> Launch {
        Launch {
            kernel,
            shape: sassure_semantics::Launch::new([1; 3], [1; 3]),
            arguments: Vec::new(),
            symbols: Vec::new(),
            mappings: Vec::new(),
            threads: std::thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN),
            sanitizes: false,
            profiles: false,
            uses_reference: false,
            follows: None,
            progress: None,
        }
    }

    /// Blocks in the grid, in one to three dimensions.
    pub fn grid<const N: usize>(mut self, sizes: [u32; N]) -> Launch {
        self.shape.grid = dimensions(sizes);
        self
    }

    /// Threads in a block, in one to three dimensions.
    pub fn block<const N: usize>(mut self, sizes: [u32; N]) -> Launch {
        self.shape.block = dimensions(sizes);
        self
    }

    /// The next argument is this value.
    pub fn value<T: NoUninit>(self, value: T) -> Launch {
        self.argument(Argument::Value(bytemuck::bytes_of(&value).to_vec()))
    }

    /// The next argument points to a copy of the data.
    pub fn buffer<T: NoUninit>(self, data: &[T]) -> Launch {
        self.argument(Argument::Buffer(bytemuck::cast_slice(data).to_vec()))
    }

    /// The next argument points to this many zeroed elements.
    pub fn zeros<T>(self, count: usize) -> Launch {
        self.argument(Argument::Zeros(count.saturating_mul(size_of::<T>()) as u64))
    }

    #[doc(hidden)]
    pub fn argument(mut self, argument: Argument) -> Launch {
        self.arguments.push(argument);
        self
    }

    /// Fills the start of a `__constant__`, `__device__` or `__managed__` variable.
    pub fn symbol<T: NoUninit>(mut self, name: &str, data: &[T]) -> Launch {
        self.symbols.push((name.to_owned(), bytemuck::cast_slice(data).to_vec()));
        self
    }

    #[doc(hidden)]
    pub fn mapping(mut self, mapping: Mapping) -> Launch {
        self.mappings.push(mapping);
        self
    }

    /// Bytes of dynamic shared memory.
    pub fn shared(mut self, bytes: u32) -> Launch {
        self.shape.dynamic_shared = bytes;
        self
    }

    /// The least stack that each thread has, for deep recursion. It is 1 KiB by default.
    pub fn stack(mut self, bytes: u32) -> Launch {
        self.shape.local_bytes = bytes;
        self
    }

    /// The most instructions that one warp may run; by default 200 million.
    pub fn max_steps(mut self, steps: u64) -> Launch {
        self.shape.max_steps = steps;
        self
    }

    /// Host threads, of which there is at least one; by default all cores. With one, every run is deterministic.
    pub fn host_threads(mut self, count: usize) -> Launch {
        self.threads = NonZero::new(count).unwrap_or(NonZero::<usize>::MIN);
        self
    }

    /// Whether races on shared memory, reads of it before any write, and divergent barriers are faults too.
    pub fn sanitize(mut self, is_on: bool) -> Launch {
        self.sanitizes = is_on;
        self
    }

    /// Whether to count what each instruction does, for [`Outcome::profile`].
    pub fn profile(mut self, is_on: bool) -> Launch {
        self.profiles = is_on;
        self
    }

    #[doc(hidden)]
    pub fn follow(mut self, request: Option<Request>) -> Launch {
        self.follows = request;
        self
    }

    /// Counts the blocks that have ended.
    #[doc(hidden)]
    pub fn progress(mut self, blocks: Arc<AtomicU64>) -> Launch {
        self.progress = Some(blocks);
        self
    }

    #[doc(hidden)]
    pub fn reference(mut self, is_on: bool) -> Launch {
        self.uses_reference = is_on;
        self
    }

    /// An error means that the launch is wrong for the kernel. A fault of the kernel's is in the outcome.
    pub fn run(self) -> Result<Outcome, Error> {
        Ok(self.run_with(None, |_, _| ())?.0)
    }

    /// The launch and its memory as the kernel finds them. It takes the data, so that there is never a second copy.
    #[doc(hidden)]
    pub fn bind(&mut self) -> Result<Bound, Error> {
        let (kernel, shape, arguments) = (&self.kernel, self.shape.clone(), take(&mut self.arguments));
        let (symbols, mappings) = (take(&mut self.symbols), take(&mut self.mappings));
        Ok(bind(kernel.codec.isa(), &kernel.module, kernel.code(), shape, arguments, &symbols, &mappings)?)
    }

    /// `inspect` sees how the run ended.
    #[doc(hidden)]
    pub fn run_with<T>(
        mut self,
        fault: Option<&Fault>,
        inspect: impl FnOnce(&Report, &Global) -> T,
    ) -> Result<(Outcome, T), Error> {
        let (bound, kernel, start) = (self.bind()?, &self.kernel, Instant::now());
        let code = kernel.decoded()?;
        let code = fault.map(|fault| inject::faulty_code(&code, fault)).unwrap_or(code);
        let follows = self.follows.as_ref().filter(|_| kernel.code().obstacle.is_none());
        let recorder =
            follows.map(|request| Recorder::new(request, &code, &bound.launch)).transpose().map_err(error)?;
        let record = |event| recorder.as_ref().expect("only a focus reports").record(event);
        let watch = sassure_sim::Watch {
            sanitize: self.sanitizes,
            profile: self.profiles,
            focus: recorder.as_ref().map(|recorder| recorder.focus(&record)),
            progress: self.progress.as_deref(),
        };
        let options = sassure_sim::Options { threads: self.threads, watch, ..Default::default() };
        let (launch, global) = (&bound.launch, &bound.global);
        let report = match fault {
            _ if kernel.code().obstacle.is_some() => Report::default(),
            Some(fault) => inject::replay(&code, launch, global, options, fault),
            None if self.uses_reference => sassure_semantics::run(&code, launch, global),
            None => sassure_sim::run(&code, launch, global, options),
        };
        let inspected = inspect(&report, global);
        let mut outcome = Outcome::new(kernel, &code, bound, report, start.elapsed());
        outcome.trace = recorder.map(|recorder| recorder.finish(kernel.code())).unwrap_or_default();
        Ok((outcome, inspected))
    }
}

fn dimensions<const N: usize>(sizes: [u32; N]) -> [u32; 3] {
    const { assert!(N >= 1 && N <= 3, "there are one to three dimensions") };
    std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1))
}

impl fmt::Debug for Launch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = f.debug_struct("Launch");
        fields
            .field("kernel", &self.kernel)
            .field("grid", &self.shape.grid)
            .field("block", &self.shape.block);
        fields.finish_non_exhaustive()
    }
}
