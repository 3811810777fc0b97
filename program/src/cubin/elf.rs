//! A cubin as a list of sections, which can be changed and written back with all else left in place.

use std::borrow::Cow;

use object::elf::{
    EM_CUDA, ET_REL, FileHeader64, ProgramHeader64, SHT_NOBITS, SHT_SYMTAB, SectionHeader64, Sym64,
};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian as Le, pod};

/// From this ELF ABI version on, the architecture is in the second byte of `e_flags`.
const BLACKWELL_ABI: u8 = 8;
/// Before `nvlink`, the types of the sections of zeroed global and of shared variables, which have no bytes in the file.
const CUDA_UNSTORED: [u32; 2] = [0x7000_0007, 0x7000_000a];
const MAX_ALIGNMENT: u64 = 4096;

pub struct Elf<'f> {
    file: &'f [u8],
    header: FileHeader64<Le>,
    pub sections: Vec<Section<'f>>,
}

pub struct Section<'f> {
    pub name: &'f str,
    pub header: SectionHeader64<Le>,
    pub data: Cow<'f, [u8]>,
}

pub fn damaged(cause: impl std::fmt::Display) -> String {
    format!("the cubin is damaged: {cause}")
}

pub fn is_cubin(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x7fELF") && bytes.get(18..20) == Some(&[190, 0])
}

impl<'f> Elf<'f> {
    pub fn parse(file: &'f [u8]) -> Result<Self, String> {
        let header =
            FileHeader64::<Le>::parse(file).map_err(|error| format!("it is not a 64-bit cubin: {error}"))?;
        if header.e_machine(Le) != EM_CUDA {
            return Err("it is an ELF file for another processor, not a cubin".to_owned());
        }
        header.program_headers(Le, file).map_err(damaged)?;
        let table = header.sections(Le, file).map_err(damaged)?;
        // Sections may share bytes, so a small file could otherwise ask for any amount of memory and time.
        let mut allowance = file.len().saturating_mul(4);
        let read = |section: &'f SectionHeader64<Le>| {
            let name = str::from_utf8(table.section_name(Le, section).map_err(damaged)?).map_err(damaged)?;
            let is_unstored =
                CUDA_UNSTORED.contains(&u32::from_le_bytes(pod::bytes_of(&section.sh_type).as_chunks().0[0]));
            let data = if is_unstored { Ok(&[][..]) } else { section.data(Le, file) };
            let data = data.map_err(|error| damaged(format!("{name}: {error}")))?;
            allowance = allowance
                .checked_sub(data.len() + name.len())
                .ok_or_else(|| damaged("its sections overlap"))?;
            Ok(Section { name, header: *section, data: data.into() })
        };
        Ok(Elf { file, header: *header, sections: table.iter().map(read).collect::<Result<_, String>>()? })
    }

    /// Such as 75.
    pub fn architecture(&self) -> u32 {
        let [old, new, ..] = self.header.e_flags(Le).0.to_le_bytes();
        if self.has_new_abi() { new } else { old }.into()
    }

    pub fn has_new_abi(&self) -> bool {
        self.header.e_ident().abi_version >= BLACKWELL_ABI
    }

    /// Whether it is yet to go through `nvlink`.
    pub fn is_relocatable(&self) -> bool {
        self.header.e_type(Le) == ET_REL
    }

    pub fn section(&self, name: &str) -> Option<&Section<'f>> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub fn symbol_table(&self) -> Option<usize> {
        self.sections.iter().position(|section| section.header.sh_type(Le) == SHT_SYMTAB)
    }

    pub fn symbols(&self) -> Result<&[Sym64<Le>], String> {
        let data = self.symbol_table().map_or(&[][..], |table| &self.sections[table].data);
        pod::slice_from_all_bytes(data).map_err(|()| damaged("its symbol table is cut short"))
    }

    /// Reads each symbol's name.
    pub fn symbol_names<'s>(&'s self) -> impl Fn(&Sym64<Le>) -> Option<&'s str> {
        let table = self
            .symbol_table()
            .and_then(|table| self.sections.get(self.sections[table].header.sh_link(Le) as usize));
        let strings = table.map_or(&[][..], |table| &table.data);
        move |symbol| {
            std::ffi::CStr::from_bytes_until_nul(strings.get(symbol.st_name.get(Le) as usize..)?)
                .ok()?
                .to_str()
                .ok()
        }
    }

    /// The file with the sections as they now are. One that has grown pushes on all that lies after it.
    pub fn write(&self) -> Result<Vec<u8>, String> {
        let original = Elf::parse(self.file)?;
        let alignments = self
            .sections
            .iter()
            .map(|section| section.header.sh_addralign(Le).clamp(8, MAX_ALIGNMENT).next_power_of_two());
        let alignment = alignments.max().unwrap_or(8);
        let changed = self.sections.iter().zip(&original.sections).filter(|(new, old)| new.data != old.data);
        let mut changes: Vec<Change> = changed
            .map(|(new, old)| {
                let (start, size) = (old.header.sh_offset(Le), old.data.len() as u64);
                let room = (new.data.len() as u64).saturating_sub(size).next_multiple_of(alignment);
                Change { start, end: start.saturating_add(size), room, data: &new.data }
            })
            .collect();
        changes.sort_by_key(|change| (change.start, change.end));
        let (mut file, mut copied) = (Vec::with_capacity(self.file.len()), 0);
        for change in &changes {
            file.extend(
                self.file
                    .get(copied..change.start as usize)
                    .ok_or_else(|| damaged("its sections overlap"))?,
            );
            let end = file.len() + (change.end - change.start + change.room) as usize;
            file.extend(change.data);
            file.resize(end, 0);
            copied = change.end as usize;
        }
        file.extend(&self.file[copied..]);

        let growths: Vec<&Change> = changes.iter().filter(|change| change.room != 0).collect();
        let moved = |offset: u64| {
            growths
                .iter()
                .filter(|change| change.end <= offset && change.start < offset)
                .fold(offset, |at, change| at.wrapping_add(change.room))
        };
        let mut put = |offset: u64, bytes: &[u8]| {
            let room = file.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..bytes.len()));
            room.map(|room| room.copy_from_slice(bytes)).ok_or_else(|| damaged("its headers lie outside it"))
        };
        let mut header = self.header;
        header.e_shoff.set(Le, moved(header.e_shoff(Le)));
        header.e_phoff.set(Le, moved(header.e_phoff(Le)));
        put(0, pod::bytes_of(&header))?;
        let sections: Vec<SectionHeader64<Le>> = self
            .sections
            .iter()
            .map(|section| section.moved_to(moved(section.header.sh_offset(Le))))
            .collect();
        put(header.e_shoff(Le), pod::bytes_of_slice(&sections))?;
        let unstored = |elf: &Elf| {
            elf.sections
                .iter()
                .filter(|section| section.is_unstored())
                .fold(0u64, |sum, section| sum.wrapping_add(section.header.sh_size(Le)))
        };
        let mut segments: Vec<ProgramHeader64<Le>> =
            self.header.program_headers(Le, self.file).map_err(damaged)?.to_vec();
        for segment in &mut segments {
            let (start, size, in_memory) =
                (segment.p_offset.get(Le), segment.p_filesz.get(Le), segment.p_memsz.get(Le));
            let last = changes.iter().find(|change| size != 0 && change.end == start.wrapping_add(size));
            let end = last
                .map_or(moved(start.wrapping_add(size)), |last| moved(last.start) + last.data.len() as u64);
            let stored = end.wrapping_sub(moved(start));
            let more_unstored =
                if in_memory > size { unstored(self).wrapping_sub(unstored(&original)) } else { 0 };
            segment.p_offset.set(Le, moved(start));
            segment.p_filesz.set(Le, stored);
            segment
                .p_memsz
                .set(Le, in_memory.wrapping_sub(size).wrapping_add(stored).wrapping_add(more_unstored));
        }
        put(header.e_phoff(Le), pod::bytes_of_slice(&segments))?;
        Ok(file)
    }
}

struct Change<'d> {
    start: u64,
    end: u64,
    /// Bytes added after it; a multiple of every alignment.
    room: u64,
    data: &'d [u8],
}

impl Section<'_> {
    /// The kernel or function whose code this is.
    pub fn code_of(&self) -> Option<&str> {
        self.name.strip_prefix(".text.")
    }

    fn is_unstored(&self) -> bool {
        self.header.sh_type(Le) == SHT_NOBITS
    }

    fn moved_to(&self, offset: u64) -> SectionHeader64<Le> {
        let mut header = self.header;
        header.sh_offset.set(Le, offset);
        if let Cow::Owned(data) = &self.data {
            header.sh_size.set(Le, data.len() as u64);
        }
        header
    }
}
