//! The driver's job: puts a kernel's arguments and dimensions where the launch convention says.

use sassure_lang::ir::{Node, Space};
use sassure_lang::{Diagnostic, Isa, did_you_mean};
use sassure_program::{Kernel, Module};

use crate::{Global, Launch};

const MAX_BLOCK_THREADS: u64 = 1024;
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
const MAX_SHARED_BYTES: u64 = 1 << 20;
const MAX_LOCAL_BYTES: u64 = 512 << 10;
/// Unmapped bytes after each buffer, so that running off one does not land in the next.
const GAP: u64 = 1 << 20;
/// Above 4 GiB, so that a kernel which loses the upper half of a pointer faults.
const WIDE_BASE: u64 = 0x7f00_0000_0000;

#[derive(Clone, Debug)]
pub enum Argument {
    Value(Vec<u8>),
    /// A pointer to a copy of these bytes.
    Buffer(Vec<u8>),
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
) -> Result<Bound, Diagnostic> {
    check_sizes(kernel, &launch).map_err(Diagnostic::new)?;
    launch.local_bytes = launch.local_bytes.max(kernel.local_bytes.next_multiple_of(16) as u32);
    launch.follows_convention = true;
    launch.constants = module.constants.clone();
    launch.constants.extend(kernel.constants.clone());
    for (name, bytes) in symbols {
        fill_variable(module, &mut launch, name, bytes)?;
    }
    let mut bound = Bound { launch, global: Global::default(), addresses: Vec::new() };
    let parameters = place_arguments(kernel, arguments, &mut bound).map_err(|message| {
        let sizes: Vec<String> =
            kernel.parameters.iter().map(|parameter| parameter.size.to_string()).collect();
        let help = format!("in bytes, the parameters of {} are ({})", kernel.name, sizes.join(", "));
        Diagnostic::new(message).help(help)
    })?;
    for variable in &module.globals {
        bound.global.insert_padded(variable.address, &variable.initial, variable.size);
    }
    let launch = &mut bound.launch;
    launch.externs = module.externs.clone();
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
    let fixed = launch.shared.len().max(kernel.shared_bytes as usize);
    let dynamic = launch.dynamic_shared as usize;
    launch.shared.resize(if dynamic == 0 { fixed } else { fixed.next_multiple_of(16) + dynamic }, 0);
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
    if kernel.local_bytes > MAX_LOCAL_BYTES {
        return Err(format!("a thread has at most {MAX_LOCAL_BYTES} bytes of local memory"));
    }
    Ok(())
}

fn fill_variable(module: &Module, launch: &mut Launch, name: &str, bytes: &[u8]) -> Result<(), Diagnostic> {
    let variable = module.variables.iter().find(|variable| variable.name == name).ok_or_else(|| {
        Diagnostic::new(format!("there is no constant variable `{name}`"))
            .help(did_you_mean(name, module.variables.iter().map(|variable| variable.name.as_str())))
    })?;
    let extent = variable.extent;
    let bank = launch.constants.get_mut(&variable.bank);
    let room = bank.and_then(|bank| bank.get_mut(extent.offset as usize..extent.end() as usize));
    let room = room.ok_or_else(|| Diagnostic::new(format!("`{name}` lies outside its bank")))?;
    let too_long =
        || Diagnostic::new(format!("`{name}` has {} bytes, and was given {}", extent.size, bytes.len()));
    room.get_mut(..bytes.len()).ok_or_else(too_long)?.copy_from_slice(bytes);
    Ok(())
}

/// Allocates the buffers, and gives the bytes of the parameter list.
fn place_arguments(kernel: &Kernel, arguments: Vec<Argument>, bound: &mut Bound) -> Result<Vec<u8>, String> {
    let (wanted, given) = (kernel.parameters.len(), arguments.len());
    if wanted != given {
        return Err(format!("{} takes {wanted} arguments, and was given {given}", kernel.name));
    }
    // On an ISA with 64-bit pointers, a buffer for a narrower parameter is a mistake.
    let has_wide = kernel.parameters.iter().any(|parameter| parameter.size == 8);
    let (mut next, pointer_size) = if has_wide { (WIDE_BASE, 8) } else { (GAP, 4) };
    let mut parameters = Vec::new();
    for (index, (parameter, argument)) in kernel.parameters.iter().zip(arguments).enumerate() {
        let (address, value) = match argument {
            Argument::Value(value) => (None, value),
            Argument::Buffer(bytes) => {
                let address = next;
                next = (address + bytes.len() as u64 + GAP).next_multiple_of(GAP);
                if !has_wide && next > u32::MAX.into() {
                    return Err("the buffers do not fit below 4 GiB".to_owned());
                }
                bound.global.insert(address, &bytes);
                (Some(address), address.to_le_bytes()[..pointer_size].to_vec())
            }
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

fn put(memory: &mut Vec<u8>, offset: u64, bytes: &[u8]) {
    let end = offset as usize + bytes.len();
    memory.resize(memory.len().max(end), 0);
    memory[offset as usize..end].copy_from_slice(bytes);
}
