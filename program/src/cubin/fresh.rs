//! A whole cubin from a module alone, with the sections and attributes that `ptxas` gives a plain kernel.

use std::collections::HashSet;

use sassure_codec::Codec;
use sassure_lang::ir::Space;

use super::image::{self, Image, Section, Symbol};
use super::info::{self, Record};
use super::needs::Needs;
use super::rebuild::padded;
use crate::{Banks, Code, Decoded, Kernel, Module};

/// CUDA 12.9, whose cubins these follow.
const CUDA_VERSION: u32 = 129;
const FIRST_WITH_ELF: u32 = 50;
const FIRST_WITH_WIDE_ALIGNMENT: u32 = 70;
/// From this architecture on, the count of registers is only an attribute.
const FIRST_WITH_PLAIN_INFO: u32 = 90;
const FIRST_WITH_NEW_ABI: u32 = 100;
const MOST_PARAMETER_BYTES: u64 = 4096;
const MOST_KERNELS: usize = 4096;

/// `target` is such as `sm_75` or `sm_90a`.
pub fn fresh(codec: &Codec, target: &str, module: &Module) -> Result<Vec<u8>, String> {
    let number =
        target.strip_prefix("sm_").and_then(|rest| rest.trim_end_matches(['a', 'f']).parse::<u8>().ok());
    let parameters = codec.isa().launch.as_ref().map(|launch| launch.parameters);
    let (Some(architecture @ FIRST_WITH_ELF..), Some((Space::Constant, base))) =
        (number.map(u32::from), parameters)
    else {
        return Err(format!("{target} has no cubins; for bare code, add --raw"));
    };
    if !(1..=MOST_KERNELS).contains(&module.kernels.len()) {
        return Err(format!("a cubin has from 1 to {MOST_KERNELS} kernels"));
    }
    let mut names = HashSet::new();
    let mut all_names = module
        .kernels
        .iter()
        .map(|kernel| &kernel.name)
        .chain(module.variables.iter().map(|variable| &variable.name));
    if let Some(name) = all_names.find(|name| !names.insert(*name) || name.contains('\0')) {
        return Err(format!("`{name}` cannot be a symbol, or is the name of two"));
    }
    let mut maker = Maker { codec, architecture, base, image: Image::new(), records: Vec::new() };
    let info = maker.image.section(Section::info(".nv.info".to_owned(), 0));
    let banks = maker.banks(&module.constants, "", 0);
    for variable in &module.variables {
        let holds = |&&(bank, _): &&(u32, usize)| {
            bank == variable.bank && variable.extent.end() <= module.constants[&bank].len() as u64
        };
        let &(_, section) = banks
            .iter()
            .find(holds)
            .ok_or_else(|| format!("`{}` lies outside the module's constants", variable.name))?;
        maker.image.symbol(Symbol::variable(&variable.name, section, variable.extent));
    }
    module.kernels.iter().try_for_each(|kernel| maker.kernel(kernel))?;
    maker.image.sections[info].data = info::write(&maker.records)?;
    let is_specific = u32::from(target.ends_with('a'));
    if architecture < FIRST_WITH_NEW_ABI {
        let flags = architecture << 16 | is_specific << 11 | 0x500 | architecture;
        return Ok(maker.image.write(image::Abi { os: 0x33, version: 7, file_version: CUDA_VERSION, flags }));
    }
    maker.notes();
    let flags = 0x600_0002 | architecture << 8 | is_specific << 3;
    Ok(maker.image.write(image::Abi { os: 0x41, version: 8, file_version: 1, flags }))
}

struct Maker<'a> {
    codec: &'a Codec,
    architecture: u32,
    /// Of the parameters in bank 0.
    base: u64,
    image: Image,
    /// Of the module's `.nv.info`.
    records: Vec<Record>,
}

impl Maker<'_> {
    fn banks(&mut self, banks: &Banks, suffix: &str, owner: usize) -> Vec<(u32, usize)> {
        let mut add = |(&bank, bytes): (&u32, &Vec<u8>)| {
            (
                bank,
                self.image.section(Section::constants(
                    format!(".nv.constant{bank}{suffix}"),
                    owner,
                    bytes.clone(),
                )),
            )
        };
        banks.iter().map(&mut add).collect()
    }

    fn kernel(&mut self, kernel: &Kernel) -> Result<(), String> {
        let (name, Code::Bytes(code)) = (&kernel.name, &kernel.code) else {
            unreachable!("a cubin's ISA has an encoding")
        };
        let size = kernel.parameters.iter().map(|parameter| parameter.end()).max().unwrap_or(0);
        if kernel.obstacle.is_some() || code.is_empty() {
            return Err(format!("`{name}` needs code, and no relocations or else a `.container`"));
        } else if size > MOST_PARAMETER_BYTES {
            return Err(format!("the parameters of `{name}` take more than {MOST_PARAMETER_BYTES} bytes"));
        }
        let alignment = if self.architecture >= FIRST_WITH_WIDE_ALIGNMENT { 128 } else { 32 };
        let code = padded(self.codec, code, alignment)?;
        let needs = Needs::of(&Decoded::new(self.codec, &Code::Bytes(code.clone()))?, self.architecture)?;
        let (image, code_size) = (&mut self.image, code.len() as u64);
        let text = image.section(Section::code(format!(".text.{name}"), alignment, code));
        let symbol = image.symbol(Symbol::kernel(name, text, code_size));
        image.sections[text].info =
            symbol | if self.architecture < FIRST_WITH_PLAIN_INFO { needs.registers << 24 } else { 0 };
        let bank = image.section(Section::constants(
            format!(".nv.constant0.{name}"),
            text,
            vec![0; (self.base + size) as usize],
        ));
        if kernel.shared_bytes != 0 {
            image.section(Section::shared(format!(".nv.shared.{name}"), text, kernel.shared_bytes));
        }
        let stack = kernel.local_bytes as u32;
        let counts =
            [(info::REGCOUNT, needs.registers), (info::FRAME_SIZE, stack), (info::MIN_STACK_SIZE, stack)];
        self.records.extend(counts.map(|(attribute, count)| Record::of_words(attribute, [symbol, count])));

        let mut records = vec![Record::of_words(info::CUDA_API_VERSION, [CUDA_VERSION])];
        if size != 0 {
            let bank = image.symbol(Symbol::section(&image.sections[bank].name.clone(), bank));
            records.push(Record::of_words(info::PARAM_CBANK, [bank, (size << 16 | self.base) as u32]));
            records.push(Record::of_number(info::CBANK_PARAM_SIZE, size as u16));
        }
        for (ordinal, parameter) in kernel.parameters.iter().enumerate().rev() {
            /// The bank field, with the value that stands for the parameters' own.
            const IN_BANK: u64 = 0x1f << 12;
            let words = [0, parameter.offset << 16 | ordinal as u64, parameter.size << 18 | IN_BANK];
            records.push(Record::of_words(info::KPARAM_INFO, words.map(|word| word as u32)));
        }
        records.push(Record::of_number(info::MAXREG_COUNT, 0xff));
        if self.architecture < FIRST_WITH_NEW_ABI {
            image.sections[text].flags |= u64::from(needs.barriers) << info::BARRIERS_IN_FLAGS;
        } else if needs.barriers != 0 {
            records.push(Record::of_byte(info::NUM_BARRIERS, needs.barriers as u8));
        }
        records.extend(
            (!needs.exits.is_empty()).then(|| Record::of_words(info::EXIT_INSTR_OFFSETS, needs.exits)),
        );
        let own = image.section(Section::info(format!(".nv.info.{name}"), text));
        image.sections[own].data = info::write(&records)?;
        self.banks(&kernel.constants, &format!(".{name}"), text);
        Ok(())
    }

    /// The notes that name the tool and the virtual architecture, which the newer ABI asks for.
    fn notes(&mut self) {
        let words = |words: &[u32]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
        let note = |kind: u32, body: Vec<u8>| {
            [words(&[12, body.len() as u32, kind]), b"NVIDIA Corp\0".to_vec(), body].concat()
        };
        let tool =
            note(2000, [words(&[CUDA_VERSION, 0, 1, 0, 0, 0]), b"\0sassure\0\0\0\0".to_vec()].concat());
        let tool = self.image.section(Section::note(".note.nv.tkinfo", 0x200_0000, 0, tool));
        let version = note(1000, words(&[self.architecture << 16 | 1, 1, 1]));
        self.image.section(Section::note(".note.nv.cuver", 0x100_0000, tool, version));
    }
}
