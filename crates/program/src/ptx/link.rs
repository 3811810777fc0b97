//! The passes that take a PTX module to one kernel that is ready to run.

use sassure_codec::Codec;
use sassure_lang::Diagnostic;

use super::body::Body;
use super::call_graph::{self, Plan};
use super::header::architecture;
use super::syntax::File;
use super::target::set_architecture;
use super::unit::Unit;
use super::{constant, directives, emit, parse, text};
use crate::module::{Code, Kernel, Module, Placement};
use crate::names;
use crate::source::Source;

pub const ISA: &str = "ptx";

/// True if the text is a PTX module, which starts with its version.
pub fn is_ptx(text: &str) -> bool {
    text::after_comments(text).starts_with(".version")
}

/// The names of the kernels that a module defines.
pub fn kernels(path: &str, text: &str) -> Result<Vec<String>, Diagnostic> {
    with_parsed(path, text, |parsed| parsed.kernels())
}

/// The kernel of this name, or with no name the only one, as a module of its own.
///
/// A statement that the spec or this reader lacks is no error here. It stops a run that reaches it.
pub fn link(
    codec: &Codec,
    path: &str,
    text: &str,
    kernel: Option<&str>,
) -> Result<Module, Diagnostic> {
    link_at(codec, path, text, kernel, Placement::Alone)
}

/// The same, for any placement.
pub fn link_at(
    codec: &Codec,
    path: &str,
    text: &str,
    kernel: Option<&str>,
    placement: Placement,
) -> Result<Module, Diagnostic> {
    with_parsed(path, text, |parsed| parsed.link(codec, kernel, placement))?
}

/// Reads a module once, for work that links several of its kernels.
pub fn with_parsed<T>(
    path: &str,
    text: &str,
    work: impl FnOnce(Parsed) -> T,
) -> Result<T, Diagnostic> {
    let source = &text::without_comments(path, text)?;
    let file = &parse::module(source)?;
    Ok(work(Parsed { path, source, file }))
}

/// A module that has been read.
#[derive(Clone, Copy)]
pub struct Parsed<'t> {
    path: &'t str,
    source: &'t Source<'t>,
    file: &'t File<'t>,
}

impl Parsed<'_> {
    /// The names of the kernels that it defines.
    pub fn kernels(&self) -> Vec<String> {
        self.file.kernel_names().map(str::to_owned).collect()
    }

    /// As [`link_at`].
    pub fn link(
        &self,
        codec: &Codec,
        kernel: Option<&str>,
        placement: Placement,
    ) -> Result<Module, Diagnostic> {
        let Parsed { path, source, file } = *self;
        let symbols: Vec<&str> = file.kernel_names().collect();
        let chosen =
            names::choose(&symbols, kernel, "kernel").map_err(|error| error.about(path))?;

        let new_unit = || Unit::new(codec.isa(), source, file, placement);
        let mut unit = new_unit()?;
        let globals = unit.module.globals.len();
        let mut bodies = call_graph::reachable(&mut unit, symbols[chosen])?;
        if placement != Placement::Alone && call_graph::uses_pointers(&unit, &bodies) {
            // A pointer is a place in a table, so all the kernels need the same table.
            unit = new_unit()?;
            for function in call_graph::address_taken(new_unit()?)? {
                unit.pointer_to(function);
            }
            bodies = call_graph::reachable(&mut unit, symbols[chosen])?;
        }
        let plan = Plan::new(&unit, &bodies)?;
        let emitted = emit::emit(codec, &unit, &bodies, &plan)?;
        unit.module.externs = emitted.externs;

        let mut kernel = Kernel {
            code: Code::Instructions(emitted.statements),
            lines: emitted.lines,
            shared_variables: emitted.shared_variables,
            constants: [(unit.roles.target_bank, emitted.table)].into(),
            local_bytes: plan.local_bytes,
            ..declared_kernel(&unit, &bodies)?
        };
        set_architecture(codec.isa(), &mut kernel, unit.header.architecture);
        if placement != Placement::Alone
            && let Some(inner) = unit.module.globals.get(globals)
        {
            let name = &inner.name;
            let obstacle =
                format!("a device keeps no `.global` variable of a function, as `{name}` is");
            kernel.obstacle.get_or_insert(obstacle);
        }
        Ok(Module {
            kernels: vec![kernel],
            ..unit.module
        })
    }
}

/// The module's variables, with no kernel.
pub fn link_data(
    codec: &Codec,
    path: &str,
    text: &str,
    placement: Placement,
) -> Result<Module, Diagnostic> {
    let source = text::without_comments(path, text)?;
    let file = parse::module(&source)?;
    Ok(Unit::new(codec.isa(), &source, &file, placement)?.module)
}

/// The `.target` of a module that names an architecture, such as `sm_90a`.
pub fn target(path: &str, text: &str) -> Result<Option<String>, Diagnostic> {
    let source = text::without_comments(path, text)?;
    let targets = parse::module(&source)?.targets;
    let last = targets.iter().rfind(|word| architecture(word).is_some());
    Ok(last.map(|word| word.replace("compute_", "sm_")))
}

/// The value of an expression of integers, as PTX and C write one.
pub fn integer(text: &str) -> Option<i64> {
    let source = text::without_comments("", text).ok()?;
    let bits = constant::count(&parse::constant(&source)?).ok()?;
    Some(bits as i64)
}

/// The kernel with all that its declarations say, and no code.
fn declared_kernel(unit: &Unit, bodies: &[Body]) -> Result<Kernel, Diagnostic> {
    let function = &unit.file.functions[bodies[0].function];
    let mut bounds = directives::bounds(unit.source, function)?;
    bounds.registers = directives::registers(unit, bodies, &bounds);
    let parameters = &function.signature.parameters;
    Ok(Kernel {
        name: function.name.to_owned(),
        parameters: bodies[0].parameters.clone(),
        parameter_kinds: parameters.iter().map(directives::number_kind).collect(),
        bounds,
        obstacle: directives::obstacle(unit, bodies),
        shared_bytes: unit.static_shared_bytes(),
        virtual_architecture: unit.header.architecture,
        ..Kernel::default()
    })
}
