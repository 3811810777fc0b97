//! Reading global memory back piece by piece, with no copy of the whole.

use std::io::{self, Read};
use std::ops::Range;

use sassure_semantics::Buffer;

pub struct Bytes<'b> {
    buffer: &'b Buffer,
    unread: Range<usize>,
}

impl<'b> Bytes<'b> {
    pub fn new(buffer: &'b Buffer, unread: Range<usize>) -> Self {
        Bytes { buffer, unread }
    }

    pub fn left(&self) -> usize {
        self.unread.len()
    }

    /// Takes as many bytes as there are and as fit, and gives their number.
    pub fn fill(&mut self, room: &mut [u8]) -> usize {
        const CELL: usize = 16;
        let (count, start) = (room.len().min(self.left()), self.unread.start);
        let mut done = 0;
        while done < count {
            let is_whole =
                (self.buffer.address as usize + start + done).is_multiple_of(CELL) && count - done >= CELL;
            if is_whole {
                room[done..done + CELL]
                    .copy_from_slice(&self.buffer.read(start + done, CELL as u32).to_le_bytes());
            } else {
                room[done] = self.buffer.read(start + done, 1) as u8;
            }
            done += if is_whole { CELL } else { 1 };
        }
        self.unread.start += count;
        count
    }
}

impl Read for Bytes<'_> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        Ok(self.fill(room))
    }
}
