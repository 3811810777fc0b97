//! The spec's text to instructions, with the liberties that PTX allows: modifiers in any order, and braces round
//! a lone register.

use rustc_hash::FxHashMap;
use sassure_codec::{Codec, Instruction};
use sassure_lang::{FieldKind, Form, Isa, Syntax};

use super::unit::has_stem_of;

pub struct Encoder<'c> {
    codec: &'c Codec,
    /// For an opcode that was not read as written: how it was last read, and whether without lone braces.
    remedies: FxHashMap<String, (String, bool)>,
}

impl<'c> Encoder<'c> {
    pub fn new(codec: &'c Codec) -> Self {
        Encoder { codec, remedies: FxHashMap::default() }
    }

    pub fn encode(&mut self, guard: &str, opcode: &str, operands: &str) -> Result<Instruction, String> {
        let attempt = |opcode: &str, is_unbraced: bool| {
            let operands = if is_unbraced { &without_lone_braces(operands) } else { operands };
            let text = format!("{guard}{opcode} {operands}");
            self.codec
                .parse(&text, 0, &|_| None)
                .map(|parsed| parsed.instruction)
                .map_err(|error| error.message)
        };
        if let Some(Ok(instruction)) =
            self.remedies.get(opcode).map(|(other, is_unbraced)| attempt(other, *is_unbraced))
        {
            return Ok(instruction);
        }
        attempt(opcode, false).or_else(|why| {
            let orders = orders(self.codec.isa(), opcode).into_iter();
            let mut remedies = orders.flat_map(|other| [(other.clone(), true), (other, false)]);
            let (instruction, remedy) =
                remedies.find_map(|remedy| Some((attempt(&remedy.0, remedy.1).ok()?, remedy))).ok_or(why)?;
            self.remedies.insert(opcode.to_owned(), remedy);
            Ok(instruction)
        })
    }
}

fn without_lone_braces(operands: &str) -> String {
    let bare = |operand| {
        str::strip_prefix(operand, '{').and_then(|inner| inner.strip_suffix('}')).unwrap_or(operand)
    };
    operands.split(", ").map(bare).collect::<Vec<_>>().join(", ")
}

/// The opcode with its modifiers in the order of each form that has them all.
fn orders(isa: &Isa, opcode: &str) -> Vec<String> {
    let mut orders = Vec::new();
    for form in &isa.forms {
        for spelling in form.spellings.iter().filter(|spelling| has_stem_of(opcode, &spelling.mnemonic)) {
            let mut slots = Vec::new();
            add_slots(isa, form, &spelling.syntax, &mut slots);
            orders.extend(sorted(opcode, &slots).filter(|order| !orders.contains(order)));
        }
    }
    orders
}

/// Each modifier takes the first free slot that admits it, so types keep their order.
fn sorted(opcode: &str, slots: &[Vec<&str>]) -> Option<String> {
    let (mut words, mut taken) = (opcode.split('.'), vec![None; slots.len()]);
    let stem = words.next();
    for word in words {
        let slot = (0..slots.len()).find(|&slot| taken[slot].is_none() && slots[slot].contains(&word))?;
        taken[slot] = Some(word);
    }
    Some([stem].into_iter().chain(taken).flatten().collect::<Vec<_>>().join("."))
}

/// A slot is the modifiers that can stand at one place.
fn add_slots<'i>(isa: &'i Isa, form: &Form, syntax: &'i [Syntax], slots: &mut Vec<Vec<&'i str>>) {
    let modifiers = |text: &'i str| text.split(' ').next().unwrap_or(text).split('.').skip(1);
    for part in syntax {
        match part {
            Syntax::Literal(text) => slots.extend(modifiers(text).map(|word| vec![word])),
            Syntax::Field(field, _) if let FieldKind::Enum(id) = form.fields[*field].kind => {
                let first = slots.len();
                for (place, word) in
                    isa[id].variants.iter().flat_map(|variant| modifiers(&variant.spelling).enumerate())
                {
                    slots.resize(slots.len().max(first + place + 1), Vec::new());
                    slots[first + place].push(word);
                }
            }
            Syntax::Flag(_, inner) | Syntax::Optional(_, inner) | Syntax::Part(_, _, inner) => {
                add_slots(isa, form, inner, slots)
            }
            Syntax::If(_, then, otherwise) => {
                add_slots(isa, form, then, slots);
                add_slots(isa, form, otherwise, slots);
            }
            Syntax::Field(..) | Syntax::Derived(_) => {}
        }
    }
}
