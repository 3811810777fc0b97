//! One checked specification of NVIDIA's SASS, and the tools that come from it.
//!
//! ```
//! let isa = sassure::Isa::builtin("sm_50")?;
//! let code = isa.assemble("XMAD.PSL.CBCC R0, R1.H1, R2.H1, R0;")?;
//! let first = &isa.decode(&code)?[0];
//! assert_eq!(first.modifiers, ["PSL", "CBCC"]);
//! assert_eq!(first.writes, ["R0"]);
//! # Ok::<(), sassure::Error>(())
//! ```
//!
//! Every command of the program `sassure` is a module here, with a typed call and an example. A
//! report serialises as the command's JSON.
//!
//! | To | Start at |
//! |---|---|
//! | run a kernel without a GPU | [`Kernel`], or [`Device`] for several launches on one memory |
//! | run a whole CUDA program without one | `exec` |
//! | take instructions apart, or build them | [`code`] |
//! | read and write whole files of code | [`Input`], [`disasm`], [`asm`], [`relink`] |
//! | look at code without running it | [`lint`], [`analyse`], [`explain`] |
//! | prove something | [`prove()`], [`check`], [`equiv`], [`validate`] |
//! | inject faults | [`inject`] |
//! | hold another tool to the spec | [`conform`], [`vectors`], [`fuzz`], [`coverage`], [`merge`] |
//! | write the spec in another form | [`export`], [`view`] |
//! | use an ISA of your own | [`Spec`], [`Isa::load`] |
//! | help to write one | [`mod@format`], [`editor`] |
//!
//! The feature `cli` builds the program, `exec` the stand-in for CUDA, and `z3` makes the build
//! fetch the solver. All are on by default. The `sassure-*` crates behind this one are internal.

// The command names the library as any other program does.
#[cfg(feature = "cli")]
extern crate self as sassure;

#[cfg(feature = "cli")]
pub mod command;

pub use sassure_api::*;
#[cfg(feature = "exec")]
#[doc(inline)]
pub use sassure_cuda as exec;
