//! The driver's job: puts a kernel's arguments and dimensions where the launch convention says.

use std::ops::Range;

use sassure_lang::ir::{Node, Space};
use sassure_lang::{Diagnostic, Isa};
use sassure_program::{Extent, Kernel, Module, demangled, names};

use crate::{Global, Launch, Mapping};

const MAX_BLOCK_THREADS: u64 = 1024;
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MAX_SHARED_BYTES: u64 = 1 << 20;
const MAX_LOCAL_BYTES: u64 = 512 << 10;
/// Unmapped bytes after each buffer, so that running off one does not land in the next.
const GAP: u64 = 1 << 20;
/// Above 4 GiB, so that a kernel which loses the upper half of a pointer faults.
const WIDE_BASE: u64 = 0x7f00_0000_0000;
/// As large as CUDA's by default.
const HEAP: Range<u64> = 0x7c00_0000_0000..0x7c00_0000_0000 + (8 << 20);

#[derive(Clone, Debug)]
pub enum Argument {
    Value(Vec<u8>),
    /// A pointer to a copy of these bytes.
    Buffer(Vec<u8>),
    /// A pointer to this many zero bytes.
    Zeros(u64),
}

impl Argument {
    pub const MAX_BUFFER_BYTES: u64 = 4 << 30;
}

pub struct Bound {
    pub launch: Launch,
    pub global: Global,
    /// For each argument that is a buffer, its address.
    pub addresses: Vec<Option<u64>>,
}

/// Completes a launch that has its dimensions and dynamic shared size. `symbols` fill variables by name.
pub fn bind(
    isa: &Isa,
    module: &Module,
    kernel: &Kernel,
    mut launch: Launch,
    arguments: Vec<Argument>,
    symbols: &[(String, Vec<u8>)],
    mappings: &[Mapping],
) -> Result<Bound, Diagnostic> {
    check_sizes(kernel, &launch).map_err(Diagnostic::new)?;
    launch.local_bytes = launch.local_bytes.max(kernel.local_bytes as u32).next_multiple_of(16);
    launch.follows_convention = true;
    launch.constants = module.constants.clone();
    launch.constants.extend(kernel.constants.clone());
    let mut bound = Bound { launch, global: Global::default(), addresses: Vec::new() };
    let (first_bank, others): (Vec<_>, Vec<_>) = mappings.iter().partition(|mapping| mapping.bank == Some(0));
    let (banks, buffers): (Vec<&Mapping>, Vec<_>) =
        others.into_iter().partition(|mapping| mapping.bank.is_some());
    // The variables' generic addresses get a copy of their bank.
    banks.into_iter().try_for_each(|mapping| mapping.apply(&mut bound))?;
    place_variables(module, symbols, &mut bound)?;
    bound.launch.externs = module.externs.clone();
    if module.externs.iter().any(|name| name == "malloc") {
        bound.global.insert_padded(HEAP.start, &[], HEAP.end - HEAP.start).map_err(Diagnostic::new)?;
        bound.launch.heap = HEAP;
    }
    buffers.into_iter().try_for_each(|mapping| mapping.apply(&mut bound))?;
    let parameters = place_arguments(isa, kernel, arguments, &mut bound)
        .map_err(|message| Diagnostic::new(message).help((!kernel.is_bare()).then(|| signature(kernel))))?;
    let launch = &mut bound.launch;
    let fixed = launch.shared.len().max(kernel.shared_bytes as usize);
    let parts = [launch.dynamic_shared as usize, kernel.trailing_shared_bytes as usize];
    let size =
        parts.iter().filter(|&&size| size != 0).fold(fixed, |end, size| end.next_multiple_of(16) + size);
    launch.shared.resize(size, 0);
    let mut bank = Vec::new();
    match &isa.launch {
        Some(convention) => {
            let values = convention.terms.evaluate(|term, _| match convention.terms.node(term) {
                Node::Input(input) => {
                    launch.dimension(input).expect("the language allows no other input").into()
                }
                other => unreachable!("{other:?} in a launch constant"),
            });
            for &(offset, term) in &convention.constants {
                let size = convention.terms.width(term) as usize / 8;
                put(&mut bank, offset, &values[term.index()].to_le_bytes()[..size]);
            }
            launch.windows = convention.windows.clone();
            let (space, offset) = convention.parameters;
            put(if space == Space::Shared { &mut launch.shared } else { &mut bank }, offset, &parameters);
        }
        None if parameters.is_empty() => {}
        None => {
            return Err(Diagnostic::new(format!("{} has no `launch` to say where parameters go", isa.name)));
        }
    }
    launch.constants.insert(0, bank);
    first_bank.into_iter().try_for_each(|mapping| mapping.apply(&mut bound))?;
    Ok(bound)
}

fn check_sizes(kernel: &Kernel, launch: &Launch) -> Result<(), String> {
    let threads = launch.block.iter().fold(1u64, |product, &size| product.saturating_mul(size.into()));
    if !(1..=MAX_BLOCK_THREADS).contains(&threads) {
        return Err(format!("a block has 1 to {MAX_BLOCK_THREADS} threads, not {threads}"));
    }
    if launch.grid.iter().zip(MAX_GRID).any(|(size, most)| !(1..=most).contains(size)) {
        return Err(format!("a grid's dimensions run from 1 to {MAX_GRID:?}"));
    }
    if kernel.shared_bytes.saturating_add(launch.dynamic_shared.into()) > MAX_SHARED_BYTES {
        return Err(format!("a block has at most {MAX_SHARED_BYTES} bytes of shared memory"));
    }
    if kernel.local_bytes.max(launch.local_bytes.into()) > MAX_LOCAL_BYTES {
        return Err(format!("a thread has at most {MAX_LOCAL_BYTES} bytes of local memory"));
    }
    Ok(())
}

fn signature(kernel: &Kernel) -> String {
    let sizes: Vec<String> = kernel.parameters.iter().map(|parameter| parameter.size.to_string()).collect();
    match demangled(&kernel.name) {
        Some(signature) => {
            format!("it is `{signature}`; in bytes, its parameters are ({})", sizes.join(", "))
        }
        None => format!("in bytes, the parameters of {} are ({})", kernel.name, sizes.join(", ")),
    }
}

/// The generic address and the size of the `__constant__` or `__device__` variable that has this name.
pub fn find_variable(module: &Module, name: &str) -> Result<(u64, u64), Diagnostic> {
    let constants = module.variables.iter().map(|variable| {
        (
            &*variable.name,
            (Module::constant_address(variable.bank, variable.extent.offset), variable.extent.size),
        )
    });
    let globals = module.globals.iter().map(|variable| (&*variable.name, (variable.address, variable.size)));
    // The compiler's own, such as string literals, have names that no one means.
    let is_meant = |(symbol, _): &(&str, _)| *symbol == name || !symbol.starts_with('$');
    let (symbols, places): (Vec<&str>, Vec<(u64, u64)>) = constants.chain(globals).filter(is_meant).unzip();
    let about_module =
        |error: Diagnostic| Diagnostic { message: format!("the module: {}", error.message), ..error };
    Ok(places[names::choose(&symbols, Some(name), "variable").map_err(about_module)?])
}

/// Maps the module's variables, with `symbols` over their first bytes.
fn place_variables(
    module: &Module,
    symbols: &[(String, Vec<u8>)],
    bound: &mut Bound,
) -> Result<(), Diagnostic> {
    for variable in &module.globals {
        bound
            .global
            .insert_padded(variable.address, &variable.initial, variable.size)
            .map_err(Diagnostic::new)?;
    }
    let has_variables = |bank: u32| module.variables.iter().any(|variable| variable.bank == bank);
    let mut banks: Vec<_> =
        bound.launch.constants.iter_mut().filter(|(bank, _)| has_variables(**bank)).collect();
    for (bank, contents) in &banks {
        bound.global.insert(Module::constant_address(**bank, 0), contents);
    }
    for (name, bytes) in symbols {
        let (address, size) = find_variable(module, name)?;
        if bytes.len() as u64 > size {
            return Err(Diagnostic::new(format!("`{name}` has {size} bytes, and was given {}", bytes.len())));
        }
        let room = bound.global.find(address, size);
        let (buffer, start) =
            room.ok_or_else(|| Diagnostic::new(format!("`{name}` lies outside its bank")))?;
        (start..).zip(bytes).for_each(|(offset, &byte)| buffer.write(offset, 1, byte.into()));
        if let Some((_, contents)) =
            banks.iter_mut().find(|(bank, _)| Module::constant_address(**bank, 0) == buffer.address)
        {
            contents[start..][..bytes.len()].copy_from_slice(bytes);
        }
    }
    Ok(())
}

/// Allocates the buffers, and gives the bytes of the parameter list.
fn place_arguments(
    isa: &Isa,
    kernel: &Kernel,
    arguments: Vec<Argument>,
    bound: &mut Bound,
) -> Result<Vec<u8>, String> {
    let pointer_bytes = if isa.roles.get("pointer_bytes").is_some_and(|bytes| bytes == "4") { 4 } else { 8 };
    let places =
        if kernel.is_bare() { natural_places(&arguments, pointer_bytes) } else { kernel.parameters.clone() };
    let (wanted, given) = (places.len(), arguments.len());
    if wanted != given {
        return Err(format!("{} takes {wanted} arguments, and was given {given}", kernel.name));
    }
    // On an ISA with 64-bit pointers, a buffer for a narrower parameter is a mistake.
    let has_wide = pointer_bytes == 8 && places.iter().any(|parameter| parameter.size == 8);
    let (mut next, pointer_size) = if has_wide { (WIDE_BASE, 8) } else { (GAP, 4) };
    let mut parameters = Vec::new();
    for (index, (parameter, argument)) in places.iter().zip(arguments).enumerate() {
        let mut allocate = |bytes: &[u8], size: u64| {
            if size > Argument::MAX_BUFFER_BYTES {
                return Err(format!("a buffer has at most {} GiB", Argument::MAX_BUFFER_BYTES >> 30));
            }
            while let Some(mapped) = bound.global.overlapping(next - GAP..next + size + GAP) {
                next = (mapped.address + mapped.size.max(1) + GAP).next_multiple_of(GAP);
            }
            let address = next;
            next = (address + size + GAP).next_multiple_of(GAP);
            if !has_wide && next > u32::MAX.into() {
                return Err("the buffers do not fit below 4 GiB".to_owned());
            }
            bound.global.insert_padded(address, bytes, size)?;
            Ok((Some(address), address.to_le_bytes()[..pointer_size].to_vec()))
        };
        let (address, value) = match argument {
            Argument::Value(value) => (None, value),
            Argument::Buffer(bytes) => allocate(&bytes, bytes.len() as u64)?,
            Argument::Zeros(size) => allocate(&[], size)?,
        };
        if value.len() as u64 != parameter.size {
            return Err(format!(
                "parameter {index} has {} bytes, and was given {}",
                parameter.size,
                value.len()
            ));
        }
        put(&mut parameters, parameter.offset, &value);
        bound.addresses.push(address);
    }
    Ok(parameters)
}

/// As a C compiler would lay them out. A struct is taken to hold nothing wider than 8 bytes.
fn natural_places(arguments: &[Argument], pointer_bytes: u64) -> Vec<Extent> {
    let place = |end: &mut u64, argument: &Argument| {
        let size = if let Argument::Value(bytes) = argument { bytes.len() as u64 } else { pointer_bytes };
        let place = Extent { offset: end.next_multiple_of(1 << size.trailing_zeros().min(3)), size };
        *end = place.end();
        Some(place)
    };
    arguments.iter().scan(0, place).collect()
}

pub(crate) fn put(memory: &mut Vec<u8>, offset: u64, bytes: &[u8]) {
    let end = offset as usize + bytes.len();
    memory.resize(memory.len().max(end), 0);
    memory[offset as usize..end].copy_from_slice(bytes);
}
