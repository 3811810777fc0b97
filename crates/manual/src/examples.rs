//! Instances of a form that are worth showing.

use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{FloatFormat, Node, mask};
use sassure_lang::{Field, FieldKind, FormId, Role};

use crate::runnable::runnable;

/// Every field zero where the rules allow it, so that the word shows the form's own bits.
pub fn distilled(codec: &Codec, form: FormId) -> Instruction {
    let mut example = with_plain_control(codec, codec.example(form));
    example.residue = 0;
    for (index, _) in operand_fields(codec, form) {
        set_if_sound(codec, &mut example, index, 0);
    }
    example
}

/// Different registers, and numbers that are not zero. Optional operands stay out.
pub fn typical(codec: &Codec, form: FormId) -> Instruction {
    let mut example = with_plain_control(codec, codec.example(form));
    if !codec.has_semantics(&example) {
        example = runnable(codec, &example).unwrap_or(example);
    }
    let shown = codec.dissect(&example, 0).shown;
    for (index, field) in operand_fields(codec, form).filter(|(index, _)| shown[*index]) {
        match field.kind {
            FieldKind::Flag | FieldKind::Register(_) => {}
            FieldKind::Enum(id) => {
                let table = &codec.isa()[id];
                let default = table.variant(field.default);
                if default.is_none_or(|variant| variant.spelling.is_empty()) {
                    continue;
                }
                // A default such as "never true" would leave nothing to show.
                for variant in table.variants.iter().take(2) {
                    if let Some(changed) = changed(codec, &example, index, variant.value)
                        && keeps_semantics(codec, &example, &changed)
                        && registers_read(codec, &changed) > registers_read(codec, &example)
                    {
                        example = changed;
                    }
                }
            }
            _ => {
                if let Some(changed) = changed(codec, &example, index, typical_number(field))
                    && keeps_semantics(codec, &example, &changed)
                {
                    example = changed;
                }
            }
        }
    }
    example
}

/// With the optional registers too, where the spec knows what they do. The guard stays out.
pub fn full(codec: &Codec, form: FormId) -> Instruction {
    let mut example = typical(codec, form);
    let first_word = |example: &Instruction| {
        let text = codec.text(example, 0);
        text.split(' ').next().map(str::to_owned)
    };
    for (index, field) in operand_fields(codec, form) {
        let is_register = field.role == Role::Shown && matches!(field.kind, FieldKind::Register(_));
        if !is_register || codec.dissect(&example, 0).shown[index] {
            continue;
        }
        let changed = renumbered(codec, example.clone(), Some(index));
        if first_word(&changed) == first_word(&example)
            && keeps_semantics(codec, &example, &changed)
        {
            example = changed;
        }
    }
    example
}

/// With the registers that it shows, and the `extra` field's, in order and clear of each other.
pub fn renumbered(codec: &Codec, instruction: Instruction, extra: Option<usize>) -> Instruction {
    let mut is_chosen = codec.dissect(&instruction, 0).shown;
    for (index, field) in codec.form(&instruction).fields.iter().enumerate() {
        if let FieldKind::Register(file) = field.kind
            && codec.isa()[file]
                .wired_value(instruction.fields[index])
                .is_some()
        {
            is_chosen[index] = false;
        }
    }
    codec.renumber(instruction, |field| {
        is_chosen[field] || extra == Some(field)
    })
}

/// On an ISA with bundles, the control that a bare word is read with, in its place above the word.
pub fn plain_control_bits(codec: &Codec) -> u128 {
    if codec.isa().bundle.is_some()
        && let Ok(nop) = codec.role("nop")
    {
        return codec.encode(&nop) & !mask(codec.form(&nop).length);
    }
    0
}

/// True if each field's value fits it, and the instruction is defined and legal.
pub fn is_sound(codec: &Codec, instruction: &Instruction) -> bool {
    let mut fields = codec
        .form(instruction)
        .fields
        .iter()
        .zip(&instruction.fields);
    fields.all(|(field, &value)| u128::from(value) <= mask(field.width))
        && codec.is_defined(instruction)
        && codec.illegality(instruction).is_none()
}

/// The fields that are not scheduling control, with their indices.
pub fn operand_fields(codec: &Codec, form: FormId) -> impl Iterator<Item = (usize, &Field)> {
    let fields = codec.isa()[form].fields.iter().enumerate();
    fields.filter(|(_, field)| field.role != Role::Control)
}

/// With the scheduling control of the ISA's `nop`.
fn with_plain_control(codec: &Codec, mut instruction: Instruction) -> Instruction {
    let Ok(nop) = codec.role("nop") else {
        return instruction;
    };
    for (field, &value) in codec.form(&nop).fields.iter().zip(&nop.fields) {
        if field.role == Role::Control
            && let Some(index) = codec.form(&instruction).field_named(&field.name)
        {
            set_if_sound(codec, &mut instruction, index, value);
        }
    }
    instruction
}

fn set_if_sound(codec: &Codec, instruction: &mut Instruction, field: usize, value: u64) {
    if let Some(changed) = changed(codec, instruction, field, value) {
        *instruction = changed;
    }
}

/// The instruction with a new value in a field, if that is sound.
fn changed(
    codec: &Codec,
    instruction: &Instruction,
    field: usize,
    value: u64,
) -> Option<Instruction> {
    if instruction.fields[field] == value {
        return None;
    }
    let mut changed = instruction.clone();
    changed.fields[field] = value;
    is_sound(codec, &changed).then_some(changed)
}

fn keeps_semantics(codec: &Codec, old: &Instruction, new: &Instruction) -> bool {
    codec.has_semantics(new) || !codec.has_semantics(old)
}

/// Not a power of two, which often has an alias. One that can be an offset suits any access.
/// The instruction with operands that no alias is likely to single out: no wired register, no
/// register twice and no zero.
pub fn unremarkable(codec: &Codec, mut instruction: Instruction) -> Instruction {
    let mut numbers = 5..;
    for (index, field) in operand_fields(codec, instruction.form) {
        match field.kind {
            FieldKind::Flag | FieldKind::Enum(_) => {}
            FieldKind::Register(file) => {
                let file = &codec.isa()[file];
                let free = numbers.find(|&number| file.wired_value(number).is_none());
                instruction.fields[index] = free.unwrap_or(field.default);
            }
            _ => instruction.fields[index] = typical_number(field),
        }
    }
    instruction
}

fn typical_number(field: &Field) -> u64 {
    match field.kind {
        FieldKind::Float(format) => one_and_a_half(format),
        _ if field.width >= 16 => 0x30u64.next_multiple_of(1 << field.shift.min(63)),
        _ => 3u64.unbounded_shl(field.shift),
    }
}

fn one_and_a_half(format: FloatFormat) -> u64 {
    format.infinity() >> 1
}

fn registers_read(codec: &Codec, instruction: &Instruction) -> usize {
    let Ok(behaviour) = codec.specialise(instruction, None) else {
        return 0;
    };
    let nodes = behaviour
        .terms
        .iter()
        .map(|term| behaviour.terms.node(term));
    nodes
        .filter(|node| matches!(node, Node::Register(..)))
        .count()
}
