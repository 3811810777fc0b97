//! What comes of a launch.

use std::fmt;
use std::time::Duration;

use bytemuck::Pod;
use sassure_program::Decoded;
use sassure_semantics::{Bound, FaultKind, Host, Report, Stop};

use crate::internal::Bytes;
use crate::internal::tracing::Trace;
use crate::{Error, Kernel, Profiled, Site, error, profile};

/// How a launch ended, and the memory that it left.
#[must_use = "the kernel may have faulted"]
pub struct Outcome {
    kernel: Kernel,
    bound: Bound,
    fault: Option<Fault>,
    unsupported: Option<Unsupported>,
    statistics: Statistics,
    output: Vec<u8>,
    is_output_cut: bool,
    profile: Vec<Profiled>,
    #[doc(hidden)]
    pub trace: Trace,
}

/// A mistake of the kernel's.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// `out_of_bounds`, `misaligned`, `trap`, `step_limit` or `deadlock`; from the sanitizer also `race`,
    /// `uninitialized` or `barrier_divergence`.
    pub kind: &'static str,
    pub message: String,
    pub site: Site,
    /// The second thread, in a fault that takes two.
    pub other: Option<Site>,
}

/// The kernel needs something that the spec cannot run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Unsupported {
    pub message: String,
    /// `None` if the kernel could not even start.
    pub site: Option<Site>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    pub blocks: u64,
    /// Each block's are rounded up.
    pub warps: u64,
    pub threads: u64,
    pub warp_instructions: u64,
    /// Threads count also where their guard is false.
    pub thread_instructions: u64,
    /// Warps in which some guard or branch split the running threads.
    pub divergent_warps: u64,
    /// The host's time for decoding, compiling and running. It says nothing of a GPU's.
    pub elapsed: Duration,
}

impl Outcome {
    pub(crate) fn new(
        kernel: &Kernel,
        code: &Decoded,
        bound: Bound,
        report: Report,
        elapsed: Duration,
    ) -> Outcome {
        let site = |site| Site::new(kernel.code(), code, site);
        let (fault, unsupported) = match report.stop {
            Some(Stop::Fault(fault)) => {
                let message = match &fault.kind {
                    FaultKind::Assertion(message) => Host::assertion_at(message, fault.site),
                    kind => kind.describe(),
                };
                let (kind, other) = (fault.kind.name(), fault.kind.other().map(site));
                (Some(Fault { kind, message, site: site(fault.site), other }), None)
            }
            Some(Stop::Unsupported(gap)) => {
                let message = code.unreadable(gap.site.index).map_or(gap.reason, str::to_owned);
                (None, Some(Unsupported { message, site: Some(site(gap.site)) }))
            }
            None => (None, kernel.code().obstacle.clone().map(|message| Unsupported { message, site: None })),
        };
        let (launch, counts) = (&bound.launch, report.statistics);
        let statistics = Statistics {
            blocks: launch.blocks(),
            warps: launch.blocks().saturating_mul(launch.warps_per_block() as u64),
            threads: launch.blocks().saturating_mul(launch.threads_per_block() as u64),
            warp_instructions: counts.warp_instructions,
            thread_instructions: counts.thread_instructions,
            divergent_warps: counts.divergent_warps,
            elapsed,
        };
        let (is_output_cut, mut output) = (report.output.len() >= Report::OUTPUT_LIMIT, report.output);
        output.truncate(Report::OUTPUT_LIMIT);
        let (profile, trace) = (profile::rows(kernel.code(), code, &report.profile), Trace::default());
        Outcome {
            kernel: kernel.clone(),
            bound,
            fault,
            unsupported,
            statistics,
            output,
            is_output_cut,
            profile,
            trace,
        }
    }

    /// An error, which says why, unless every thread ran to its end.
    pub fn check(&self) -> Result<(), Error> {
        match (&self.fault, &self.unsupported) {
            (Some(fault), _) => Err(error(fault.to_string())),
            (_, Some(gap)) => Err(error(gap.to_string())),
            _ => Ok(()),
        }
    }

    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    pub fn unsupported(&self) -> Option<&Unsupported> {
        self.unsupported.as_ref()
    }

    pub fn statistics(&self) -> Statistics {
        self.statistics
    }

    /// The instructions that ran, in order of offset, if the launch [asked](crate::Launch::profile).
    pub fn profile(&self) -> &[Profiled] {
        &self.profile
    }

    /// What the kernel printed, block by block, up to 16 MiB.
    pub fn output(&self) -> &[u8] {
        &self.output
    }

    /// Whether the output reached its limit.
    pub fn is_output_cut(&self) -> bool {
        self.is_output_cut
    }

    /// The buffer that was given for a parameter, counted from 0. It is an error if [`Outcome::check`] is.
    pub fn buffer<T: Pod>(&self, parameter: usize) -> Result<Vec<T>, Error> {
        elements(self.buffer_bytes(parameter)?)
    }

    /// A `__constant__`, `__device__` or `__managed__` variable. It is an error if [`Outcome::check`] is.
    pub fn symbol<T: Pod>(&self, name: &str) -> Result<Vec<T>, Error> {
        elements(self.symbol_bytes(name)?)
    }

    #[doc(hidden)]
    pub fn buffer_bytes(&self, parameter: usize) -> Result<Bytes<'_>, Error> {
        self.check()?;
        let address = self.bound.addresses.get(parameter).copied().flatten();
        let (buffer, _) = address
            .and_then(|address| self.bound.global.find(address, 0))
            .ok_or_else(|| error(format!("parameter {parameter} was not given a buffer")))?;
        Ok(Bytes::new(buffer, 0..buffer.size as usize))
    }

    /// All of the global memory that was mapped at this address.
    #[doc(hidden)]
    pub fn mapped_bytes(&self, address: u64) -> Result<Bytes<'_>, Error> {
        self.check()?;
        let buffer = self.bound.global.buffers().iter().find(|buffer| buffer.address == address);
        let buffer = buffer.ok_or_else(|| error(format!("nothing is mapped at {address:#x}")))?;
        Ok(Bytes::new(buffer, 0..buffer.size as usize))
    }

    #[doc(hidden)]
    pub fn symbol_bytes(&self, name: &str) -> Result<Bytes<'_>, Error> {
        self.check()?;
        let (address, size) = self.kernel.variable(name)?;
        let found = self.bound.global.find(address, size);
        let (buffer, start) = found.ok_or_else(|| error(format!("`{name}` lies outside its bank")))?;
        Ok(Bytes::new(buffer, start..start + size as usize))
    }
}

fn elements<T: Pod>(mut bytes: Bytes) -> Result<Vec<T>, Error> {
    let (size, element) = (bytes.left(), size_of::<T>());
    if element == 0 || !size.is_multiple_of(element) {
        return Err(error(format!(
            "{size} bytes are not a whole number of `{}`",
            std::any::type_name::<T>()
        )));
    }
    let mut elements = vec![T::zeroed(); size / element];
    bytes.fill(bytemuck::cast_slice_mut(&mut elements));
    Ok(elements)
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "fault: {}\n{}", self.message, self.site)?;
        self.other.iter().try_for_each(|other| write!(f, "\nthe other thread:\n{other}"))
    }
}

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "unsupported: {}", self.message)?;
        self.site.iter().try_for_each(|site| write!(f, "\n{site}"))
    }
}

impl fmt::Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut fields = f.debug_struct("Outcome");
        fields.field("fault", &self.fault).field("unsupported", &self.unsupported);
        fields.field("statistics", &self.statistics).finish_non_exhaustive()
    }
}
