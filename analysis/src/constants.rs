//! Names for the constants that an instruction reads: the kernel's parameters, and what the driver says of the launch.

use sassure_lang::ir::{Action, BinaryOp, Input, Node, Space, Term, Terms};
use sassure_program::Kernel;

use crate::Routine;

const WORD_BYTES: u64 = 4;

impl Routine<'_> {
    /// The address of each constant, where no register goes into it, and its size. The bank is the high word.
    pub(crate) fn constants(&self, index: usize) -> Vec<(Option<u64>, u32)> {
        let special = self
            .instruction(index)
            .and_then(|instruction| self.machine.codec.specialise(instruction, None).ok());
        let Some(special) = special else { return Vec::new() };
        let loads = special.effects.iter().filter_map(|effect| match effect.action {
            Action::Load { space: Space::Constant, address, bytes } => {
                Some((special.terms.as_constant(address).map(|address| address as u64), bytes))
            }
            _ => None,
        });
        loads.collect()
    }

    /// As a listing would write them: `param1`, or for a word of a wider one `param1[1]`.
    pub fn constant_names(&self, index: usize, kernel: &Kernel) -> Vec<String> {
        let Some(launch) = &self.machine.codec.isa().launch else { return Vec::new() };
        let parameter = |address: u64, bytes: u64| {
            let offset = address
                .checked_sub(launch.parameters.1)
                .filter(|_| launch.parameters.0 == Space::Constant)?;
            let (nth, extent) = kernel
                .parameters
                .iter()
                .enumerate()
                .find(|(_, extent)| (extent.offset..extent.offset + extent.size).contains(&offset))?;
            let name = kernel.parameter_names.get(&nth).cloned().unwrap_or_else(|| format!("param{nth}"));
            let is_whole = offset == extent.offset && bytes >= extent.size;
            Some((
                if is_whole { name } else { format!("{name}[{}]", (offset - extent.offset) / WORD_BYTES) },
                extent.offset + extent.size - offset,
            ))
        };
        let given = |address: u64| {
            let named = |&(offset, term): &(u64, Term)| {
                input_at(
                    &launch.terms,
                    term,
                    u32::try_from(address.checked_sub(offset)?).ok()?.checked_mul(8)?,
                )
            };
            launch.constants.iter().find_map(named).map(|name| (name, WORD_BYTES))
        };
        let mut names = Vec::new();
        for (address, bytes) in self.constants(index) {
            let Some(mut address) = address else { continue };
            let end = address + u64::from(bytes);
            while let Some((name, size)) = (address < end)
                .then(|| parameter(address, end - address).or_else(|| given(address)))
                .flatten()
            {
                names.extend((!names.contains(&name)).then_some(name));
                address += size;
            }
        }
        names
    }
}

fn input_at(terms: &Terms, term: Term, bit: u32) -> Option<String> {
    let axis = |name: &str, axis: usize| Some(format!("{name}.{}", ["x", "y", "z"].get(axis)?));
    match terms.node(term) {
        Node::Binary(BinaryOp::Concat, high, low) => match bit.checked_sub(terms.width(low)) {
            Some(rest) => input_at(terms, high, rest),
            None => input_at(terms, low, bit),
        },
        _ if bit != 0 => None,
        Node::Input(Input::BlockDim(nth)) => axis("blockDim", nth),
        Node::Input(Input::GridDim(nth)) => axis("gridDim", nth),
        Node::Input(Input::LocalSize) => Some("top of the stack".to_owned()),
        Node::Input(Input::DynamicShared) => Some("dynamic shared bytes".to_owned()),
        _ => None,
    }
}
