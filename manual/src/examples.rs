//! Instances of a form that are worth showing.

use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{FloatFormat, Node};
use sassure_lang::{Field, FieldKind, FormId, Role};

/// Every field zero where the rules allow it, so that the word shows the form's own bits.
pub fn distilled(codec: &Codec, form: FormId) -> Instruction {
    let mut example = Instruction { residue: 0, ..with_plain_control(codec, codec.example(form)) };
    for (index, _) in shown_fields(codec, form) {
        change(codec, &mut example, index, 0, |_| true);
    }
    example
}

/// Different registers, and numbers that are not zero. Optional operands stay out.
pub fn typical(codec: &Codec, form: FormId) -> Instruction {
    let mut example = with_plain_control(codec, codec.example(form));
    let printed = codec.dissect(&example, 0);
    for (index, field) in shown_fields(codec, form).filter(|(index, _)| printed.shown[*index]) {
        match field.kind {
            // A default such as "never true" would leave nothing to show.
            FieldKind::Enum(id)
                if codec.isa()[id]
                    .variant(field.default)
                    .is_some_and(|variant| !variant.spelling.is_empty()) =>
            {
                for variant in codec.isa()[id].variants.iter().take(2) {
                    let before = registers_read(codec, &example);
                    change(codec, &mut example, index, variant.value, |changed| {
                        registers_read(codec, changed) > before
                    });
                }
            }
            FieldKind::Flag | FieldKind::Enum(_) | FieldKind::Register(_) => {}
            _ => keep_meaning(codec, &mut example, index, telling_number(field)),
        }
    }
    example
}

/// With the optional registers too, where the spec knows what they do. The guard stays out.
pub fn full(codec: &Codec, form: FormId) -> Instruction {
    let mut example = typical(codec, form);
    let head = |example: &Instruction| codec.text(example, 0).split(' ').next().map(str::to_owned);
    for (index, field) in shown_fields(codec, form).filter(|(_, field)| field.role == Role::Shown) {
        if matches!(field.kind, FieldKind::Register(_)) && !codec.dissect(&example, 0).shown[index] {
            let changed = renumbered(codec, example.clone(), Some(index));
            if head(&changed) == head(&example)
                && codec.has_semantics(&changed) >= codec.has_semantics(&example)
            {
                example = changed;
            }
        }
    }
    example
}

/// With the registers that it has, and one more, in order and clear of each other.
pub fn renumbered(codec: &Codec, instruction: Instruction, more: Option<usize>) -> Instruction {
    let (fields, values) = (&codec.form(&instruction).fields, instruction.fields.clone());
    let is_wired = |field: usize| matches!(fields[field].kind, FieldKind::Register(file) if codec.isa()[file].wired_value(values[field]).is_some());
    let shown = codec.dissect(&instruction, 0).shown;
    codec.renumber(instruction, |field| shown[field] && !is_wired(field) || more == Some(field))
}

/// With the scheduling of the ISA's `nop`.
pub fn with_plain_control(codec: &Codec, mut instruction: Instruction) -> Instruction {
    let Ok(nop) = codec.role("nop") else { return instruction };
    for (field, &value) in
        codec.form(&nop).fields.iter().zip(&nop.fields).filter(|(field, _)| field.role == Role::Control)
    {
        if let Some(index) = codec.form(&instruction).field_named(&field.name) {
            change(codec, &mut instruction, index, value, |_| true);
        }
    }
    instruction
}

/// On an ISA with bundles, the control that a bare word is read with.
pub fn plain_control_bits(codec: &Codec) -> u128 {
    let above = |nop: Instruction| {
        codec.encode(&nop).unbounded_shr(codec.form(&nop).length).unbounded_shl(codec.form(&nop).length)
    };
    codec.role("nop").ok().filter(|_| codec.isa().bundle.is_some()).map_or(0, above)
}

pub fn is_sound(codec: &Codec, instruction: &Instruction) -> bool {
    let fits = |(field, &value): (&Field, &u64)| u128::from(value) >> field.width == 0;
    codec.form(instruction).fields.iter().zip(&instruction.fields).all(fits)
        && codec.is_defined(instruction)
        && codec.illegality(instruction).is_none()
}

fn shown_fields(codec: &Codec, form: FormId) -> impl Iterator<Item = (usize, &Field)> {
    codec.isa()[form].fields.iter().enumerate().filter(|(_, field)| field.role != Role::Control)
}

/// Sets a field if the instruction stays sound and `accept` likes it.
fn change(
    codec: &Codec,
    instruction: &mut Instruction,
    field: usize,
    value: u64,
    accept: impl Fn(&Instruction) -> bool,
) {
    let old = std::mem::replace(&mut instruction.fields[field], value);
    if old != value && !(is_sound(codec, instruction) && accept(instruction)) {
        instruction.fields[field] = old;
    }
}

fn keep_meaning(codec: &Codec, instruction: &mut Instruction, field: usize, value: u64) {
    let had_meaning = codec.has_semantics(instruction);
    change(codec, instruction, field, value, |changed| !had_meaning || codec.has_semantics(changed));
}

/// Not a power of two, which often has an alias; and if it can be an offset, aligned for any access.
fn telling_number(field: &Field) -> u64 {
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
    let terms = codec.specialise(instruction, None).map(|behaviour| behaviour.terms).unwrap_or_default();
    terms.iter().filter(|&term| matches!(terms.node(term), Node::Register(..))).count()
}
