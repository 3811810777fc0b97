//! Opcodes whose modifiers may stand in any order, as those of an ISA with no encoding do.

use sassure_lang::{Diagnostic, FieldKind, Form, Isa, Radix, Syntax};

use crate::codec::Codec;

/// The modifiers that can stand at one place of an opcode.
#[derive(Clone, Default)]
struct Slot<'i> {
    words: Vec<&'i str>,
    /// True if a number or a qualifier goes on from the word, as in `.m64n{columns}k{depth}`.
    is_continued: bool,
}

impl Slot<'_> {
    fn admits(&self, word: &str) -> bool {
        self.words.iter().any(|own| match word.strip_prefix(own) {
            Some(rest) if self.is_continued => {
                rest.starts_with(|c: char| c.is_ascii_digit() || c == ':')
            }
            rest => rest == Some(""),
        })
    }
}

impl Codec {
    /// The opcode with its modifiers in the order of each form that has them all.
    pub fn orders(&self, opcode: &str) -> Vec<String> {
        let mut orders = Vec::new();
        for slots in self.slots_of(opcode) {
            if let Some(order) = sorted(opcode, &slots)
                && !orders.contains(&order)
            {
                orders.push(order);
            }
        }
        orders
    }

    /// Names what the spec lacks, if no form has this mnemonic with all of these modifiers.
    pub fn lacking(&self, opcode: &str) -> Option<Diagnostic> {
        let spellings = self.slots_of(opcode);
        let is_known = |start: &str| spellings.iter().any(|slots| sorted(start, slots).is_some());
        if is_known(opcode) {
            return None;
        }
        let dots = opcode.match_indices('.').map(|(dot, _)| dot);
        let mut starts = dots.chain([opcode.len()]).map(|end| &opcode[..end]);
        let mut name = starts.find(|start| !is_known(start))?;
        // The second word of an unknown instruction mostly tells it from its relatives.
        if spellings.is_empty()
            && let Some(longer) = starts.next()
            && !self.is_variant(&longer[name.len()..])
        {
            name = longer;
        }
        let message = format!("`{name}` is not in the spec");
        Some(Diagnostic::unsupported(message))
    }

    /// The slots of each spelling that starts with the opcode's first word.
    fn slots_of(&self, opcode: &str) -> Vec<Vec<Slot<'_>>> {
        let isa = self.isa();
        let stem = opcode.split('.').next().unwrap_or(opcode);
        let spellings = self.stems().get(&stem.to_ascii_uppercase());
        let mut all = Vec::new();
        for &(id, spelling) in spellings.into_iter().flatten() {
            let form = &isa[id];
            let mut slots = Vec::new();
            add_slots(isa, form, &form.spellings[spelling].syntax, &mut slots);
            all.push(slots);
        }
        all
    }

    fn is_variant(&self, modifier: &str) -> bool {
        let mut variants = self.isa().enums.iter().flat_map(|table| &table.variants);
        variants.any(|variant| &*variant.spelling == modifier)
    }
}

/// Each modifier takes the first free slot that admits it, so types keep their order. One that is no
/// type, and so has no digit, may be repeated.
fn sorted(opcode: &str, slots: &[Slot]) -> Option<String> {
    let mut words = opcode.split('.');
    let mut sorted = words.next()?.to_owned();
    let mut taken = vec![None; slots.len()];
    for word in words {
        match (0..slots.len()).find(|&slot| taken[slot].is_none() && slots[slot].admits(word)) {
            Some(slot) => taken[slot] = Some(word),
            None if taken.contains(&Some(word)) && !word.contains(char::is_numeric) => {}
            None => return None,
        }
    }
    for word in taken.into_iter().flatten() {
        sorted.push('.');
        sorted.push_str(word);
    }
    Some(sorted)
}

fn add_slots<'i>(isa: &'i Isa, form: &Form, syntax: &'i [Syntax], slots: &mut Vec<Slot<'i>>) {
    for (index, part) in syntax.iter().enumerate() {
        match part {
            Syntax::Literal(text) => {
                let next = syntax.get(index + 1);
                let is_continued = !text.contains(' ') && next.is_some_and(continues_a_word);
                let count = modifiers(text).count();
                slots.extend(modifiers(text).enumerate().map(|(nth, word)| Slot {
                    words: vec![word],
                    is_continued: is_continued && nth + 1 == count,
                }));
            }
            Syntax::Field(field, _) if let FieldKind::Enum(id) = form.fields[*field].kind => {
                // Variants end at one slot, so `.relaxed` leaves room for the `.mmio` before it.
                let variants = isa[id].variants.iter();
                let words: Vec<Vec<&str>> = variants
                    .map(|one| modifiers(&one.spelling).collect())
                    .collect();
                let most = words.iter().map(Vec::len).max().unwrap_or(0);
                slots.resize(slots.len() + most, Slot::default());
                for words in words {
                    for (slot, &word) in slots.iter_mut().rev().zip(words.iter().rev()) {
                        slot.words.push(word);
                    }
                }
            }
            Syntax::Flag(_, inner) | Syntax::Optional(_, inner) | Syntax::Part(_, _, inner) => {
                add_slots(isa, form, inner, slots);
            }
            Syntax::If(_, then, otherwise) => {
                add_slots(isa, form, then, slots);
                add_slots(isa, form, otherwise, slots);
            }
            Syntax::Field(..) | Syntax::Derived(_) => {}
        }
    }
}

fn continues_a_word(part: &Syntax) -> bool {
    match part {
        Syntax::Field(_, Radix::Decimal) => true,
        Syntax::Literal(text) => text.starts_with("::"),
        Syntax::Part(_, _, inner) => inner.first().is_some_and(continues_a_word),
        _ => false,
    }
}

/// The words after each dot, up to the first space.
fn modifiers(text: &str) -> impl Iterator<Item = &str> {
    let opcode = text.split(' ').next().unwrap_or(text);
    opcode.split('.').skip(1)
}
