//! Translation validation: proving that a compiled kernel does what its PTX says.
//!
//! ```
//! use sassure::{Cancel, Input, Status, validate};
//!
//! let ptx = Input::file("../../cli/tests/kernels/kernels.ptx").kernel("mul_add");
//! let cubin = Input::file("../../cli/tests/kernels/sm_75.cubin");
//! let options = validate::Options::default();
//! let status = validate::run(&ptx, &cubin, &options, &Cancel::new(), |report| {
//!     assert_eq!(report.kernel.as_deref(), Some("mul_add"));
//!     Ok(())
//! })?;
//! assert_eq!(status, Status::Holds);
//! # Ok::<(), sassure::Error>(())
//! ```

use sassure_equiv::Mode;
use sassure_lang::{Diagnostic, decode_text};
use sassure_program::{Placement, container, names, ptx};

use crate::cancel::Cancel;
pub use crate::equiv::{ProofOptions as Options, Report};
use crate::equiv::{Side, compare, read_both};
use crate::error::Error;
use crate::input::{Input, Program};
use crate::status::Status;

/// Compares each kernel of the PTX with the one of the same name in `sass`, and hands each report
/// to `on_report`. If either input chooses a kernel, only that one is compared.
///
/// The machine code may do whatever the PTX leaves open, such as fusing a product with a sum.
pub fn run(
    ptx: &Input,
    sass: &Input,
    options: &Options,
    cancel: &Cancel,
    mut on_report: impl FnMut(&Report) -> Result<(), Error>,
) -> Result<Status, Error> {
    let [ptx_bytes, sass_bytes] = read_both(ptx, sass)?;
    let text = source_text(ptx, &ptx_bytes)?;
    let source_isa = ptx.spec.isa(ptx.isa.as_deref().unwrap_or(ptx::ISA))?;
    let mut compiled = Compiled {
        bytes: &sass_bytes,
        last: None,
    };
    ptx::with_parsed(&ptx.name(), &text, |parsed| {
        let chosen = ptx.kernel.as_deref().or(sass.kernel.as_deref());
        let mut status = Status::Holds;
        for kernel in choose(ptx, parsed.kernels(), chosen)? {
            let mut source = Side {
                input: ptx.clone().kernel(&*kernel),
                isa: source_isa.clone(),
                module: parsed.link(source_isa.codec(), Some(&kernel), Placement::Alone)?,
                is_compiled: false,
            };
            let compiled = compiled.link(sass.clone().kernel(&*kernel), &kernel)?;
            // PTX is compiled for later targets than its own, and then sums matrices as those do.
            if let Some(number) = ptx::architecture(compiled.isa.name()) {
                let kernel = &mut source.module.kernels[0];
                ptx::set_architecture(source.isa.model(), kernel, Some(number));
            }
            let sides = [source, compiled];
            let report = compare(&sides, Mode::Validation, Vec::new(), options, cancel)?;
            status = status.max(report.status());
            on_report(&report)?;
        }
        Ok(status)
    })?
}

/// The file of machine code.
struct Compiled<'a> {
    bytes: &'a [u8],
    /// The cubin of the last kernel, with the symbols of all that it has.
    last: Option<(Program, Vec<String>)>,
}

impl Compiled<'_> {
    fn link(&mut self, input: Input, symbol: &str) -> Result<Side, Error> {
        let has_it =
            |(_, symbols): &(Program, Vec<String>)| symbols.iter().any(|one| one == symbol);
        let (program, symbols) = match self.last.take().filter(has_it) {
            Some(last) => last,
            None => {
                let program = input.program(self.bytes)?;
                let is_cubin = matches!(program, Program::Cubin(_));
                let symbols = if is_cubin {
                    input.kernels_of(&program)?
                } else {
                    Vec::new()
                };
                (program, symbols)
            }
        };
        let linked = input.link_from(&program, Placement::Alone)?;
        self.last = Some((program, symbols));

        let side = Side {
            input,
            isa: linked.isa,
            module: linked.module,
            is_compiled: container::is_container(self.bytes),
        };
        if side.is_ptx() || !side.is_kernel() {
            let message = "it is not a compiled kernel, nor the listing of one";
            return Err(side.input.about(Diagnostic::usage(message)));
        }
        Ok(side)
    }
}

fn source_text(input: &Input, bytes: &[u8]) -> Result<String, Error> {
    let not_ptx = || input.about(Diagnostic::usage("it is not PTX, which comes first"));
    if container::is_container(bytes) {
        return Err(not_ptx());
    }
    let text = decode_text(&input.name(), bytes)?;
    if !ptx::is_ptx(&text) {
        return Err(not_ptx());
    }
    Ok(text)
}

/// The symbol of the chosen kernel, or else those of all. There is at least one.
fn choose(input: &Input, all: Vec<String>, chosen: Option<&str>) -> Result<Vec<String>, Error> {
    if chosen.is_none() && !all.is_empty() {
        return Ok(all);
    }
    let symbols: Vec<&str> = all.iter().map(String::as_str).collect();
    let index = names::choose(&symbols, chosen, "kernel").map_err(|error| input.about(error))?;
    Ok(vec![symbols[index].to_owned()])
}
