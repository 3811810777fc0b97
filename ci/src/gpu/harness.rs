//! A kernel that runs one instruction on a given state. `ptxas` builds one that copies a word, so the container,
//! the addressing and the load and store are the compiler's own. Those two are then copied for each slot.

use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{Action, Behaviour, Input, LANES, Node, Space, mask};
use sassure_lang::{Direction, FieldKind, FileId, FormId, Role};
use sassure_program::listing::{self, Style, Writer};
use sassure_program::{Decoded, cubin};
use sassure_semantics::step::{Cell, Snapshot};

use super::{Job, SHARED_BYTES};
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
/// Two pointers come before the row in common, which constant operands read.
const COMMON_PARAMETER_AT: u64 = 16;
/// Enough for the slowest result that no scoreboard guards, a matrix product's.
const IDLE_LINES: usize = 4;

pub struct Harness<'a> {
    codec: &'a Codec,
    listing: String,
    load: Transfer,
    store: Transfer,
    /// The one that is loaded and stored.
    words: FileId,
}

/// A word of each thread's row, which is loaded before the instruction and stored after it.
enum Slot {
    Register(FileId, u64),
    /// Where in shared memory the next slot goes.
    Address([u64; LANES]),
    Shared([u64; LANES]),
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
        self.aim_constants(&mut instruction)?;
        (codec.is_defined(&instruction) && codec.illegality(&instruction).is_none()).then_some(())?;
        let special = codec.specialise(&instruction, None).ok().filter(only_computes)?;
        let vector = draw::with_state(codec, instruction, values)?;
        let is_reachable = |&(file, number): &(FileId, u64)| {
            (isa[file].width == 1 || (FIRST_FREE..FIRST_CARRIER).contains(&number))
                && (file == self.words || self.has_roles(&isa[file].name))
        };
        let is_settable = |cell: &Cell| match cell.space {
            Space::Shared => cell.address < SHARED_BYTES.into() && self.has_roles(Space::Shared.name()),
            space => space == Space::Constant && self.in_common(cell).is_some(),
        };
        // The order of lanes that meet at one address is the hardware's to choose.
        let is_ordered = !special.atomic || vector.state.memory.len() >= 4 * LANES;
        let (registers, memory) = (&vector.state.registers, &vector.state.memory);
        let fits = Slot::all(&vector.state).len() < ROW_WORDS;
        (is_ordered && fits && registers.keys().all(is_reachable) && memory.keys().all(is_settable))
            .then_some(vector)
    }

    /// Of the numbers that make a constant's address, the widest is its offset and any other its bank.
    fn aim_constants(&self, instruction: &mut Instruction) -> Option<()> {
        let (form, behaviour) = (self.codec.form(instruction), self.codec.behaviour(instruction).ok()?);
        for effect in &behaviour.effects {
            let Action::Load { space: Space::Constant, address, .. } = effect.action else { continue };
            let numbers = Vec::from_iter(behaviour.terms.cone([address]).into_iter().filter_map(|term| {
                let Node::Var(field) = behaviour.terms.node(term) else { return None };
                matches!(form.fields[field].kind, FieldKind::Signed | FieldKind::Unsigned).then_some(field)
            }));
            let &offset = numbers.iter().max_by_key(|&&field| form.fields[field].width)?;
            let within = instruction.fields[offset] & mask((2 * ROW_WORDS).ilog2()) as u64;
            numbers.into_iter().for_each(|field| instruction.fields[field] = 0);
            instruction.fields[offset] = self.common_at()? + within;
        }
        Some(())
    }

    fn common_at(&self) -> Option<u64> {
        Some(self.codec.isa().launch.as_ref()?.parameters.1 + COMMON_PARAMETER_AT)
    }

    fn in_common(&self, cell: &Cell) -> Option<usize> {
        let at = usize::try_from(cell.address.checked_sub(self.common_at()?)?).ok()?;
        (cell.space == Space::Constant && at < 4 * ROW_WORDS).then_some(at)
    }

    pub fn job(&self, vector: &Vector) -> Result<Job, String> {
        let (isa, state) = (self.codec.isa(), &vector.state);
        let [mut loads, mut fills, mut spills, mut stores] = <[Vec<String>; 4]>::default();
        let mut sources = vec![0; LANES * ROW_WORDS * 4];
        for (index, slot) in (1..).zip(Slot::all(state)) {
            let name = |number| isa[self.words].register_name(number);
            let spare = FIRST_CARRIER + index as u64;
            let (carrier, place, lanes) = match slot {
                Slot::Register(file, number) => (
                    if file == self.words { number } else { spare },
                    Some((&*isa[file].name, isa[file].register_name(number))),
                    state.registers[&(file, number)],
                ),
                Slot::Address(addresses) => (spare, None, addresses),
                Slot::Shared(addresses) => (
                    spare,
                    Some((Space::Shared.name(), name(spare - 1))),
                    addresses.map(|address| {
                        let bytes = shared_word(address).map(|cell| *state.memory.get(&cell).unwrap_or(&0));
                        u32::from_le_bytes(bytes).into()
                    }),
                ),
            };
            loads.push(self.line(self.load.of(carrier, index)));
            stores.push(self.line(self.store.of(carrier, index)));
            for (way, lines) in [("fill", &mut fills), ("spill", &mut spills)] {
                if let Some((kind, register)) = &place
                    && let Some(text) = self.role(way, kind)
                {
                    let text = text.replace("{register}", register).replace("{word}", &name(carrier));
                    lines.extend(text.split(';').map(str::to_owned));
                }
            }
            for (row, value) in sources.as_chunks_mut::<4>().0.chunks_mut(ROW_WORDS).zip(lanes) {
                row[index] = (value as u32).to_le_bytes();
            }
        }
        let mut common = vec![0; 4 * ROW_WORDS];
        for (cell, &byte) in &state.memory {
            self.in_common(cell).into_iter().for_each(|at| common[at] = byte);
        }
        // The compiler's next instruction does not wait for what has been put before it.
        let wait = vec![self.line(self.codec.role("nop")?)];
        let idle = vec![wait[0].clone(); IDLE_LINES];
        let early = [loads, wait.clone()].concat();
        let itself = vec![self.line(vector.instruction.clone())];
        let late = [fills, wait.clone(), itself, idle, spills, stores, wait].concat();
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
        Ok(Job { cubin, sources, common })
    }

    /// The vector's registers and shared memory, as the results of its job have them.
    pub fn found(vector: &Vector, results: &[u8]) -> Snapshot {
        let mut found = Snapshot::default();
        for (index, slot) in (1..).zip(Slot::all(&vector.state)) {
            let words: [[u8; 4]; LANES] = std::array::from_fn(|lane| {
                results.as_chunks().0.get(lane * ROW_WORDS + index).copied().unwrap_or_default()
            });
            match slot {
                Slot::Register(file, number) => {
                    found.registers.insert((file, number), words.map(|word| u32::from_le_bytes(word).into()));
                }
                Slot::Address(_) => {}
                Slot::Shared(addresses) => found
                    .memory
                    .extend(addresses.into_iter().flat_map(shared_word).zip(words.into_iter().flatten())),
            }
        }
        found
    }

    fn role(&self, way: &str, kind: &str) -> Option<&String> {
        self.codec.isa().roles.get(&format!("{way}_{kind}"))
    }

    fn has_roles(&self, kind: &str) -> bool {
        ["fill", "spill"].iter().all(|way| self.role(way, kind).is_some())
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

impl Slot {
    fn all(state: &Snapshot) -> Vec<Slot> {
        let shared = state.memory.keys().filter(|cell| cell.space == Space::Shared);
        let mut words = Vec::from_iter(shared.map(|cell| cell.address & !3));
        words.dedup();
        let spread = words.chunks(LANES).flat_map(|chunk| {
            let addresses = std::array::from_fn(|lane| chunk[lane % chunk.len()]);
            [Slot::Address(addresses), Slot::Shared(addresses)]
        });
        state.registers.keys().map(|&(file, number)| Slot::Register(file, number)).chain(spread).collect()
    }
}

fn shared_word(address: u64) -> [Cell; 4] {
    std::array::from_fn(|byte| Cell { space: Space::Shared, lane: None, address: address + byte as u64 })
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

/// It changes registers or memory, from nothing but those and which lanes there are.
fn only_computes(special: &Behaviour) -> bool {
    let is_known = |node| match node {
        Node::Input(input) => {
            matches!(input, Input::Lane | Input::Thread(_) | Input::Active | Input::Running | Input::Live)
        }
        _ => true,
    };
    let changes = |action: &Action| matches!(action, Action::Write { .. } | Action::Store { .. });
    let is_settable = |action: &Action| match action {
        Action::Load { space, .. } | Action::Store { space, .. } => {
            matches!(space, Space::Shared | Space::Constant)
        }
        _ => changes(action) || matches!(action, Action::Inferred(_)) || action.gap().is_some(),
    };
    special.effects.iter().any(|effect| changes(&effect.action))
        && special.effects.iter().all(|effect| is_settable(&effect.action))
        && special.terms.iter().all(|term| is_known(special.terms.node(term)))
}
