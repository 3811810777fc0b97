//! A kernel that runs one instruction on given registers. `ptxas` builds one that copies a word, so the container,
//! the addressing and the load and store are the compiler's own. Those two are then copied for each register.

use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{Action, Behaviour, Input, LANES, Node, Space};
use sassure_lang::{Direction, FieldKind, FileId, FormId, Role};
use sassure_program::listing::{self, Style, Writer};
use sassure_program::{Decoded, cubin};
use sassure_semantics::Registers;

use super::Job;
use crate::generate::{self, Purpose};
use crate::ptxas::compiler::{Compiler, Level, kernel_name};
use crate::ptxas::templates::fill;
use crate::values::Values;
use crate::vectors::{Vector, draw};

/// The compiler's part of the kernel keeps to the registers below this one.
const FIRST_FREE: u64 = 16;
/// From this one on, registers carry the values of other files to and from memory.
const FIRST_CARRIER: u64 = 64;
/// A thread's first word is the one that the compiler's part copies.
const ROW_WORDS: usize = 64;

pub struct Harness<'a> {
    codec: &'a Codec,
    listing: String,
    load: Transfer,
    store: Transfer,
    /// The one that is loaded and stored.
    words: FileId,
}

struct Transfer {
    instruction: Instruction,
    offset: u64,
    value_field: usize,
    offset_field: usize,
}

impl<'a> Harness<'a> {
    pub fn new(codec: &'a Codec, compiler: &Compiler) -> Result<Self, String> {
        let copy = |template| fill(template, &[("bits", &32), ("register", &"%word"), ("offset", &0)]);
        let start = fill("start", &[("name", &kernel_name(0)), ("row", &(4 * ROW_WORDS)), ("registers", &1)]);
        let module = [compiler.header.clone(), start, copy("of_thread"), copy("result"), fill("end", &[])];
        let bytes = compiler.compile(&module.concat(), Level::Optimised)?;
        let module = cubin::read(&bytes)?;
        let (code, unexpected) =
            (Decoded::new(codec, &module.kernels[0].code)?, "ptxas did not make one plain load and store");
        let load = Transfer::find(&code, None).ok_or(unexpected)?;
        let store =
            Transfer::find(&code, Some(load.instruction.fields[load.value_field])).ok_or(unexpected)?;
        let FieldKind::Register(words) = codec.form(&load.instruction).fields[load.value_field].kind else {
            return Err(unexpected.to_owned());
        };
        let (writer, mut text, hollow) = (
            Writer::new(codec, Style { demangle: false, gloss: None }),
            Vec::new(),
            cubin::hollow(&bytes, |_| true)?,
        );
        let landmarks = cubin::landmarks(&bytes)?.remove(&kernel_name(0)).unwrap_or_default();
        let written = writer
            .start(&mut text)
            .and_then(|()| writer.kernels(&mut text, vec![(&module.kernels[0], landmarks)]));
        written
            .and_then(|_| writer.finish(&mut text, &module, &hollow))
            .map_err(|error| error.to_string())?;
        Ok(Harness { codec, listing: String::from_utf8_lossy(&text).into_owned(), load, store, words })
    }

    /// A vector of this form that the harness can run, with luck.
    pub fn draw(&self, form: FormId, values: &mut Values) -> Option<Vector> {
        let (codec, isa) = (self.codec, self.codec.isa());
        let mut instruction =
            self.safely(generate::seeded(codec, form, Purpose::Execution, &mut values.random)?);
        for (field, number) in isa[form].fields.iter().zip(&mut instruction.fields) {
            if matches!(field.kind, FieldKind::Register(file) if isa[file].width > 1 && isa[file].wired_value(*number).is_none())
            {
                *number += FIRST_FREE;
            }
        }
        codec.is_defined(&instruction).then_some(())?;
        codec.specialise(&instruction, None).ok().filter(only_computes)?;
        let vector = draw::with_state(codec, instruction, values)?;
        let is_reachable = |&(file, number): &(FileId, u64)| {
            (isa[file].width == 1 || (FIRST_FREE..FIRST_CARRIER).contains(&number))
                && (file == self.words || ["fill", "spill"].iter().all(|way| self.role(way, file).is_some()))
        };
        (vector.state.registers.len() < ROW_WORDS && vector.state.registers.keys().all(is_reachable))
            .then_some(vector)
    }

    pub fn job(&self, vector: &Vector) -> Result<Job, String> {
        let isa = self.codec.isa();
        let [mut loads, mut fills, mut spills, mut stores] = <[Vec<String>; 4]>::default();
        let mut sources = vec![0; LANES * ROW_WORDS * 4];
        for (slot, (&(file, number), lanes)) in (1..).zip(&vector.state.registers) {
            let carrier = if file == self.words { number } else { FIRST_CARRIER + slot as u64 };
            loads.push(self.line(self.load.of(carrier, slot)));
            stores.push(self.line(self.store.of(carrier, slot)));
            for (way, lines) in [("fill", &mut fills), ("spill", &mut spills)] {
                let text = self
                    .role(way, file)
                    .map_or("", String::as_str)
                    .replace("{register}", &isa[file].register_name(number));
                lines.extend(
                    text.replace("{word}", &isa[self.words].register_name(carrier))
                        .split(';')
                        .map(str::to_owned),
                );
            }
            for (row, &value) in sources.as_chunks_mut::<4>().0.chunks_mut(ROW_WORDS).zip(lanes) {
                row[slot] = (value as u32).to_le_bytes();
            }
        }
        // The compiler's next instruction does not wait for what has been put before it.
        let wait = vec![self.line(self.codec.role("nop")?)];
        let early = [loads, wait.clone()].concat();
        let late = [fills, vec![self.line(vector.instruction.clone())], spills, stores, wait].concat();
        let mut text = String::new();
        for line in self.listing.lines() {
            for (transfer, lines) in [(&self.load, &early), (&self.store, &late)] {
                if line.contains(&format!("/*{:04x}*/", transfer.offset)) {
                    text += &(lines.join("\n") + "\n");
                }
            }
            text.extend([line, "\n"]);
        }
        let assembly =
            listing::assemble(self.codec, "harness", &text, None).map_err(|error| error.message)?;
        assembly.errors().map_err(|errors| errors.render(false))?;
        let (cubin, _) = assembly.cubin(self.codec).map_err(|error| error.message)?;
        Ok(Job { cubin, sources, common: vec![0; 4 * ROW_WORDS] })
    }

    /// The vector's registers, as the results of its job have them.
    pub fn registers(vector: &Vector, results: &[u8]) -> Registers {
        let word = |index: usize| {
            results.as_chunks().0.get(index).map_or(0, |&bytes| u32::from_le_bytes(bytes).into())
        };
        let lanes = |slot: usize| std::array::from_fn(|lane| word(lane * ROW_WORDS + slot));
        (1..).zip(vector.state.registers.keys()).map(|(slot, &register)| (register, lanes(slot))).collect()
    }

    fn role(&self, way: &str, file: FileId) -> Option<&String> {
        self.codec.isa().roles.get(&format!("{way}_{}", self.codec.isa()[file].name))
    }

    fn line(&self, instruction: Instruction) -> String {
        self.codec.line(&self.safely(instruction), 0)
    }

    /// With scheduling that is right whatever comes before and after.
    fn safely(&self, mut instruction: Instruction) -> Instruction {
        let fields = self.codec.form(&instruction).fields.iter().zip(&mut instruction.fields);
        fields
            .filter(|(field, _)| field.role == Role::Control)
            .for_each(|(field, value)| *value = field.assumed.unwrap_or(field.default));
        instruction
    }
}

impl Transfer {
    /// The load from global memory, or the store of this register.
    fn find(code: &Decoded, stored: Option<u64>) -> Option<Transfer> {
        code.entries.iter().find_map(|entry| {
            let instruction = entry.instruction.clone().ok()?;
            let (form, special) = (code.codec.form(&instruction), code.codec.specialise(&instruction, None).ok()?);
            special.effects.iter().find(|effect| match effect.action {
                Action::Load { space: Space::Global | Space::Generic, .. } => stored.is_none(),
                Action::Store { space: Space::Global | Space::Generic, .. } => stored.is_some(),
                _ => false,
            })?;
            let is_word = |field: usize| matches!(form.fields[field].kind, FieldKind::Register(file) if code.codec.isa()[file].width > 1 && !code.codec.isa()[file].per_warp);
            let value = form.registers.iter().filter(|used| is_word(used.field)).find(|used| match stored {
                Some(number) => instruction.fields[used.field] == number,
                None => used.direction == Direction::Out,
            })?;
            let offset_field = form.fields.iter().position(|field| field.kind == FieldKind::Signed)?;
            Some(Transfer { offset: entry.offset, value_field: value.field, offset_field, instruction })
        })
    }

    fn of(&self, register: u64, slot: usize) -> Instruction {
        let mut copy = self.instruction.clone();
        (copy.fields[self.value_field], copy.fields[self.offset_field]) = (register, 4 * slot as u64);
        copy
    }
}

/// It writes registers, from nothing but registers and which lanes there are.
fn only_computes(special: &Behaviour) -> bool {
    let is_known = |node| match node {
        Node::Input(input) => {
            matches!(input, Input::Lane | Input::Thread(_) | Input::Active | Input::Running | Input::Live)
        }
        _ => true,
    };
    special.effects.iter().any(|effect| matches!(effect.action, Action::Write { .. }))
        && special.effects.iter().all(|effect| {
            matches!(effect.action, Action::Write { .. } | Action::Inferred(_) | Action::Unmatched(_))
        })
        && special.terms.iter().all(|term| is_known(special.terms.node(term)))
}
