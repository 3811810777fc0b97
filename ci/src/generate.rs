//! Legal instructions from arbitrary bytes.

use arbitrary::{Result, Unstructured};
use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{Behaviour, Node, mask};
use sassure_lang::{Direction, Field, FieldKind, FileId, FormId, Isa, Pattern, Role};

const MOST_REPAIRS: usize = 64;
/// An instruction that is to be run uses this many registers of each file, so that results get read.
pub const BUSY_REGISTERS: u64 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// Every value of every field, and any residue.
    Encoding,
    /// Few registers, small offsets and mostly plain modifiers, so that a program gets somewhere.
    Execution,
}

/// A legal instruction of this form, unless its rules are too hard to meet by chance.
pub fn instruction(
    codec: &Codec,
    id: FormId,
    purpose: Purpose,
    source: &mut Unstructured,
) -> Result<Option<Instruction>> {
    let (isa, form) = (codec.isa(), &codec.isa()[id]);
    let ignored = Pattern::union(&form.ignored);
    let has_noise = purpose == Purpose::Encoding && source.arbitrary()?;
    let residue = if has_noise { source.arbitrary::<u128>()? & ignored.mask } else { ignored.value };
    let fields = form.fields.iter().map(|field| value(isa, field, purpose, source)).collect::<Result<_>>()?;
    let mut candidate = Instruction { form: id, fields, residue };
    for _ in 0..MOST_REPAIRS {
        let values = form.terms.evaluate_with(&candidate.fields);
        let Some(broken) =
            form.constraints.iter().chain(&form.legality).find(|rule| values[rule.holds.index()] == 0)
        else {
            return Ok(Some(candidate));
        };
        let involved = form.terms.variables(broken.holds).unwrap_or_default();
        let Ok(&index) = source.choose(&involved) else { break };
        let field = &form.fields[index];
        candidate.fields[index] =
            if source.ratio(1, 3)? { field.default } else { value(isa, field, purpose, source)? };
    }
    Ok(None)
}

/// The same, from a generator's bytes.
pub fn seeded(
    codec: &Codec,
    id: FormId,
    purpose: Purpose,
    random: &mut fastrand::Rng,
) -> Option<Instruction> {
    let mut bytes = [0; 1024];
    random.fill(&mut bytes);
    instruction(codec, id, purpose, &mut Unstructured::new(&bytes)).ok()?
}

/// The registers that a specialised behaviour reads.
pub fn registers_read(behaviour: &Behaviour) -> impl Iterator<Item = (FileId, u64)> {
    behaviour.terms.iter().filter_map(|term| match behaviour.terms.node(term) {
        Node::Register(file, number) => Some((file, behaviour.terms.as_constant(number)? as u64)),
        _ => None,
    })
}

/// The same instruction with other values in its offsets and results, if that is legal.
pub fn variation(
    codec: &Codec,
    original: &Instruction,
    source: &mut Unstructured,
) -> Result<Option<Instruction>> {
    let (form, mut varied) = (codec.form(original), original.clone());
    for (index, field) in form.fields.iter().enumerate() {
        let is_result = form
            .registers
            .iter()
            .any(|register| register.field == index && register.direction == Direction::Out);
        if (is_result || field.kind == FieldKind::Signed) && source.ratio(3, 4)? {
            varied.fields[index] = value(codec.isa(), field, Purpose::Execution, source)?;
        }
    }
    Ok(Some(varied).filter(|varied| codec.is_defined(varied) && codec.illegality(varied).is_none()))
}

fn value(isa: &Isa, field: &Field, purpose: Purpose, source: &mut Unstructured) -> Result<u64> {
    let is_run = purpose == Purpose::Execution;
    if is_run && field.role == Role::Control || source.int_in_range(0..=7)? < if is_run { 3 } else { 1 } {
        let is_operand = matches!(field.kind, FieldKind::Register(file) if isa[file].width > 1);
        if !(is_run && is_operand && source.ratio(3, 4)?) {
            return Ok(field.default);
        }
    }
    let bits = match field.kind {
        FieldKind::Enum(id) => source.choose(&isa[id].variants)?.value,
        FieldKind::Flag => source.int_in_range(0..=1)?,
        FieldKind::Register(_) if is_run => source.int_in_range(0..=BUSY_REGISTERS - 1)?,
        FieldKind::Register(_) => source.arbitrary()?,
        FieldKind::Float(format) => match source.int_in_range(0..=3)? {
            0 => source.arbitrary::<u64>()? & format.sign_bit() | source.choose(&[0, format.infinity()])?,
            1 => source.arbitrary::<u64>()? | format.infinity(),
            _ => source.arbitrary()?,
        },
        _ => match source.int_in_range(0..=if is_run { 7 } else { 4 })? {
            0 | 1 => source.arbitrary()?,
            2 => {
                (1u64 << source.int_in_range(0..=field.width - 1)?).wrapping_sub(source.int_in_range(0..=1)?)
            }
            3 => source.int_in_range(-4..=40i64)? as u64,
            _ => source.int_in_range(0..=7)? * 16,
        },
    };
    Ok(bits & (mask(field.width) & !mask(field.shift)) as u64)
}
