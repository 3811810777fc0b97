//! Lays out a new ELF file from its sections and symbols.

use crate::Extent;

const HEADER_BYTES: u64 = 64;
const SEGMENT_BYTES: u64 = 56;
const SYMBOL_BYTES: u64 = 24;
const NAMES: usize = 1;
const STRINGS: usize = 2;
const SYMBOLS: usize = 3;

const PROGBITS: u32 = 1;
const SYMTAB: u32 = 2;
const STRTAB: u32 = 3;
const NOTE: u32 = 7;
const NOBITS: u32 = 8;
const CUDA_INFO: u32 = 0x7000_0000;

const WRITE: u64 = 1;
const ALLOC: u64 = 2;
const EXECUTE: u64 = 4;
const INFO_LINK: u64 = 0x40;

pub struct Abi {
    pub os: u8,
    pub version: u8,
    pub file_version: u32,
    pub flags: u32,
}

#[derive(Default)]
pub struct Section {
    pub name: String,
    kind: u32,
    pub flags: u64,
    link: usize,
    pub info: u32,
    alignment: u64,
    pub data: Vec<u8>,
    /// Bytes that the file does not hold.
    unstored: u64,
}

impl Section {
    /// `owner` is the section of the kernel's code, or 0 for the whole module.
    fn owned(name: String, kind: u32, flags: u64, owner: usize) -> Section {
        let flags = flags | if owner == 0 { 0 } else { INFO_LINK };
        Section { name, kind, flags, info: owner as u32, alignment: 4, ..Section::default() }
    }

    pub fn info(name: String, owner: usize) -> Section {
        Section { link: SYMBOLS, ..Section::owned(name, CUDA_INFO, 0, owner) }
    }

    pub fn constants(name: String, owner: usize, data: Vec<u8>) -> Section {
        Section { data, alignment: 16, ..Section::owned(name, PROGBITS, ALLOC, owner) }
    }

    pub fn shared(name: String, owner: usize, unstored: u64) -> Section {
        Section { unstored, alignment: 16, ..Section::owned(name, NOBITS, ALLOC | WRITE, owner) }
    }

    pub fn code(name: String, alignment: u64, data: Vec<u8>) -> Section {
        Section { link: SYMBOLS, alignment, data, ..Section::owned(name, PROGBITS, ALLOC | EXECUTE, 0) }
    }

    pub fn note(name: &str, flags: u64, link: usize, data: Vec<u8>) -> Section {
        Section { link, data, ..Section::owned(name.to_owned(), NOTE, flags, 0) }
    }

    fn size(&self) -> u64 {
        self.data.len() as u64 + self.unstored
    }
}

pub struct Symbol<'a> {
    name: &'a str,
    /// Binding and type, and then CUDA's own marks.
    marks: [u8; 2],
    section: usize,
    extent: Extent,
}

impl<'a> Symbol<'a> {
    pub fn kernel(name: &'a str, section: usize, size: u64) -> Self {
        Symbol { name, marks: [0x12, 0x10], section, extent: Extent { offset: 0, size } }
    }

    pub fn variable(name: &'a str, section: usize, extent: Extent) -> Self {
        Symbol { name, marks: [0x01, 0], section, extent }
    }

    pub fn section(name: &'a str, section: usize) -> Self {
        Symbol { name, marks: [0x03, 0], section, extent: Extent { offset: 0, size: 0 } }
    }
}

pub struct Image {
    pub sections: Vec<Section>,
}

/// Appends numbers of these sizes in bytes.
fn put(bytes: &mut Vec<u8>, fields: &[(u64, usize)]) {
    fields.iter().for_each(|&(value, size)| bytes.extend(&value.to_le_bytes()[..size]));
}

fn add_string(table: &mut Vec<u8>, text: &str) -> u64 {
    let offset = table.len() as u64;
    table.extend(text.bytes().chain([0]));
    offset
}

impl Image {
    pub fn new() -> Image {
        let table = |name: &str, kind, size, alignment| Section {
            name: name.to_owned(),
            kind,
            data: vec![0; size],
            alignment,
            ..Section::default()
        };
        let symbols =
            Section { link: STRINGS, info: 1, ..table(".symtab", SYMTAB, SYMBOL_BYTES as usize, 8) };
        Image {
            sections: vec![
                Section::default(),
                table(".shstrtab", STRTAB, 0, 1),
                table(".strtab", STRTAB, 1, 1),
                symbols,
            ],
        }
    }

    pub fn section(&mut self, section: Section) -> usize {
        self.sections.push(section);
        self.sections.len() - 1
    }

    pub fn symbol(&mut self, Symbol { name, marks, section, extent }: Symbol) -> u32 {
        let name = add_string(&mut self.sections[STRINGS].data, name);
        let (table, marks) = (&mut self.sections[SYMBOLS], u16::from_le_bytes(marks));
        let index = (table.size() / SYMBOL_BYTES) as u32;
        put(
            &mut table.data,
            &[(name, 4), (marks.into(), 2), (section as u64, 2), (extent.offset, 8), (extent.size, 8)],
        );
        // As the compiler has it, the count of local symbols takes in any global one that lies among them.
        if marks & 0xf0 == 0 {
            table.info = index + 1;
        }
        index
    }

    pub fn write(mut self, abi: Abi) -> Vec<u8> {
        let mut table = Vec::new();
        let names = Vec::from_iter(self.sections.iter().map(|section| add_string(&mut table, &section.name)));
        self.sections[NAMES].data = table;
        // What is loaded lies together: constants and code, and then what the file does not hold.
        let group = |section: &Section| section.flags & (ALLOC | WRITE);
        let mut order = Vec::from_iter(1..self.sections.len());
        order.sort_by_key(|&index| group(&self.sections[index]));
        let (mut file, mut offsets) = (vec![0; HEADER_BYTES as usize], vec![0; self.sections.len()]);
        for index in order {
            file.resize(file.len().next_multiple_of(self.sections[index].alignment as usize), 0);
            offsets[index] = file.len() as u64;
            file.extend(&self.sections[index].data);
        }
        let (loaded_end, placed) = (file.len() as u64, || self.sections.iter().zip(&offsets));
        let loaded = placed()
            .filter(|(section, _)| group(section) == ALLOC)
            .map(|(_, &offset)| offset)
            .min()
            .unwrap_or(loaded_end);
        file.resize(file.len().next_multiple_of(8), 0);
        let sections = file.len() as u64;
        for ((section, &offset), name) in placed().zip(names) {
            let entry = if section.kind == SYMTAB { SYMBOL_BYTES } else { 0 };
            put(
                &mut file,
                &[
                    (name, 4),
                    (section.kind.into(), 4),
                    (section.flags, 8),
                    (0, 8),
                    (offset, 8),
                    (section.size(), 8),
                ],
            );
            put(
                &mut file,
                &[(section.link as u64, 4), (section.info.into(), 4), (section.alignment, 8), (entry, 8)],
            );
        }
        let (segments, count) = (file.len() as u64, 4);
        let (own, unstored) =
            (count * SEGMENT_BYTES, self.sections.iter().map(|section| section.unstored).sum());
        let (stored, [headers, load], [read_execute, read_write]) = (loaded_end - loaded, [6, 1], [5, 6]);
        for (kind, flags, offset, in_file, in_memory) in [
            (headers, read_execute, segments, own, own),
            (load, read_execute, loaded, stored, stored),
            (load, read_write, loaded_end, 0, unstored),
            (load, read_execute, segments, own, own),
        ] {
            put(
                &mut file,
                &[(kind, 4), (flags, 4), (offset, 8), (0, 8), (0, 8), (in_file, 8), (in_memory, 8), (8, 8)],
            );
        }
        let (mut header, [executable, cuda]) = ([b"\x7fELF", &[2, 1, 1, abi.os][..]].concat(), [2, 190]);
        put(
            &mut header,
            &[(abi.version.into(), 8), (executable, 2), (cuda, 2), (abi.file_version.into(), 4), (0, 8)],
        );
        put(
            &mut header,
            &[
                (segments, 8),
                (sections, 8),
                (abi.flags.into(), 4),
                (HEADER_BYTES, 2),
                (SEGMENT_BYTES, 2),
                (count, 2),
            ],
        );
        put(&mut header, &[(HEADER_BYTES, 2), (self.sections.len() as u64, 2), (NAMES as u64, 2)]);
        file[..header.len()].copy_from_slice(&header);
        file
    }
}
