//! How much stack a thread needs.

use std::collections::HashSet;

use object::LittleEndian as Le;
use object::read::elf::Sym;

use super::super::elf::Elf;
use super::super::{home_of, info};

/// What CUDA gives a thread when the need cannot be known.
const DEFAULT_BYTES: u64 = 1024;

/// `functions` are code sections, the kernel's first. Where the file does not know the depth of the calls, each
/// function gets room for one frame, and recursion gets the default on top.
pub fn size(elf: &Elf, functions: &[usize]) -> Result<u64, String> {
    let (symbols, linked) = (elf.symbols()?, functions.iter().collect::<HashSet<_>>());
    let (mut stated, mut frames, mut has_uncounted) = (None, 0, false);
    for section in elf.sections.iter().filter(|section| section.name == ".nv.info") {
        for record in info::read(&section.data)? {
            let (info::MIN_STACK_SIZE | info::FRAME_SIZE) = record.attribute() else { continue };
            let [symbol, size] = record.words()[..] else { return Err(info::cut_short()) };
            let Some(symbol) =
                symbols.get(symbol as usize).filter(|symbol| linked.contains(&home_of(symbol)))
            else {
                continue;
            };
            // A function inside its kernel's section has a frame of its own only if it recurses or is called by pointer.
            let is_inner = symbol.st_value(Le) != 0;
            if record.attribute() == info::FRAME_SIZE {
                frames += u64::from(size);
                has_uncounted |= is_inner && size != 0;
            } else if home_of(symbol) == functions[0] && !is_inner && size != u32::MAX {
                stated = Some(size.into());
            }
        }
    }
    Ok(stated.filter(|_| !has_uncounted).unwrap_or(frames + DEFAULT_BYTES))
}
