//! A compiled kernel, which all host threads share.

use std::sync::Arc;

use dynasmrt::mmap::ExecutableBuffer;

use super::cells::Template;
use super::group::Group;
use super::layout::{CELL, Cell, Eight, Header};
use super::targets::Targets;

pub struct Native {
    /// The code starts with the function that enters the rest.
    pub(super) code: ExecutableBuffer,
    /// For each instruction that starts a basic block, the offset of its code.
    pub(super) starts: Vec<u32>,
    /// The same, with zero where it is not worth entering the code.
    pub(super) entries: Vec<u32>,
    /// The code holds the address of this table.
    pub(super) _targets: Arc<Targets>,
    pub(super) template: Template,
    /// The groups of accesses, by the index that the code gives to the slow path.
    pub(super) groups: Vec<Group>,
}

impl Native {
    /// Finds the header among a context's cells.
    #[inline]
    pub(super) fn header<'c>(&self, cells: &'c mut [Eight]) -> &'c mut Header {
        let room = &mut cells[self.template.header..][..Header::CELLS];
        &mut bytemuck::cast_slice_mut(room)[0]
    }

    /// Finds `count` of a context's cells, from `first` on.
    #[inline]
    pub(super) fn cells<'c>(
        &self,
        cells: &'c mut [Eight],
        first: Cell,
        count: usize,
    ) -> &'c mut [Eight] {
        let index = self
            .template
            .header
            .wrapping_add_signed((first / CELL) as isize);
        &mut cells[index..][..count]
    }
}
