//! What must hold for any bytes. The fuzz targets give them, and so do seeded tests.

use arbitrary::{Result, Unstructured};
use sassure_codec::Codec;
use sassure_lang::FormId;

use crate::builtin_codecs;
use crate::case::Case;
use crate::generate::{self, Purpose};

/// Whether the bytes made something to check, or how it fails.
pub type Finding = std::result::Result<bool, String>;

/// On the built-in ISAs, and on what only a user's ISA may do.
pub fn simulator_matches_semantics(source: &mut Unstructured) -> Result<Finding> {
    let made;
    let (codec, case) = match source.int_in_range(0..=3)? {
        0 => {
            made = crate::terms::as_program(source)?;
            (&made.0, made.1.clone())
        }
        kind => {
            let codec = if kind == 1 { crate::primitives() } else { source.choose(builtin_codecs())? };
            (codec, Case::arbitrary(codec, source)?)
        }
    };
    let outcome = case.compare(codec).map(|report| report.stop.is_none());
    Ok(outcome.map_err(|difference| case.shrunk(codec).compare(codec).err().unwrap_or(difference)))
}

/// An instruction survives its word and its line, and so does any word near it that decodes.
pub fn codec_round_trips(source: &mut Unstructured) -> Result<Finding> {
    let (codec, form) = any_form(source)?;
    let Some(mut instruction) = generate::instruction(codec, form, Purpose::Encoding, source)? else {
        return Ok(Ok(false));
    };
    let (isa, offset) = (codec.isa(), codec.instruction_offset(u64::from(source.arbitrary::<u16>()?) * 16));
    if isa.is_encoded() {
        let mut word = codec.encode(&instruction);
        if codec.decode(word).as_ref() != Some(&instruction) {
            return Ok(Err(format!(
                "{}: {word:#x} does not decode to {}",
                isa.name,
                codec.line(&instruction, offset)
            )));
        }
        for _ in 0..source.int_in_range(0..=4)? {
            word ^= 1 << source.int_in_range(0..=isa.word_width(&isa[form]) - 1)?;
        }
        instruction = match codec.decode(word) {
            Some(near) if codec.encode(&near) != word => {
                return Ok(Err(format!("{}: {word:#x} encodes to another word", isa.name)));
            }
            near => near.unwrap_or(instruction),
        };
    }
    let line = codec.line(&instruction, offset);
    Ok(match codec.parse(&line, offset, &|_| None) {
        Ok(parsed) if parsed.instruction == instruction => Ok(true),
        Ok(parsed) => {
            Err(format!("{}: `{line}` is read as `{}`", isa.name, codec.line(&parsed.instruction, offset)))
        }
        Err(error) => Err(format!("{}: `{line}` is refused: {}", isa.name, error.message)),
    })
}

/// In one lane of one instruction, z3 computes each value that an effect takes as the reference evaluator does.
#[cfg(feature = "z3")]
pub fn semantics_match_z3(source: &mut Unstructured) -> Result<Finding> {
    use crate::device::shrink::shrink;
    use crate::values::Values;
    use crate::vectors::{Kind, Vector, draw, state};

    let (codec, form) = any_form(source)?;
    let drawn = generate::instruction(codec, form, Purpose::Execution, source)?;
    let values = &mut Values {
        random: fastrand::Rng::with_seed(source.arbitrary()?),
        favourites: source.arbitrary()?,
    };
    let Some(vector) = drawn.and_then(|instruction| draw::with_state(codec, instruction, values)) else {
        return Ok(Ok(false));
    };
    let lane = source.choose_index(sassure_lang::ir::LANES)?;
    let is_decided = std::cell::Cell::new(false);
    let difference = |vector: &Vector| {
        let (behaviour, stepped) = (codec.behaviour(&vector.instruction).ok()?, vector.run(codec).ok()?);
        let (mut roots, value) =
            (vec![behaviour.guard], |term: sassure_lang::ir::Term| stepped.values[term.index()][lane]);
        behaviour.effects.iter().for_each(|effect| effect.for_each_term(|term| roots.push(term)));
        let found = match sassure_checker::inputs::evaluate(&behaviour.terms, &roots, value) {
            Ok(found) => found?,
            Err(error) => return Some(error),
        };
        is_decided.set(true);
        let (&root, other) = roots.iter().zip(found).find(|&(&root, other)| value(root) != other)?;
        Some(format!("in lane {lane}, the evaluator has {:#x} where z3 has {other:#x}", value(root)))
    };
    if difference(&vector).is_none() {
        return Ok(Ok(is_decided.get()));
    }
    let least = shrink(codec, Kind::Execution, vector, &mut |candidate| difference(candidate).is_some());
    let (line, state) = (codec.line(&least.instruction, 0), state::before(codec.isa(), &least.state));
    Ok(Err(format!("{}: {line}\n{state}\n{}", codec.isa().name, difference(&least).unwrap_or_default())))
}

/// An instruction's forms are many or few whatever its importance, so the instruction is chosen first.
fn any_form(source: &mut Unstructured) -> Result<(&'static Codec, FormId)> {
    let codec = source.choose(builtin_codecs())?;
    let forms = source.choose(&codec.isa().instrs)?.forms.clone();
    Ok((codec, FormId(forms.start + source.choose_index(forms.len())?)))
}

/// Runs a property on a fuzzer's input, and panics if it fails.
pub fn fuzz(property: fn(&mut Unstructured) -> Result<Finding>, input: &[u8]) -> bool {
    // Without more bytes a short input, which is what a fuzzer tries for its first minutes, would give only defaults.
    let seed = input.iter().take(8).fold(0, |seed, &byte| seed << 8 | u64::from(byte));
    let padded = [input, &crate::seeded_bytes(seed, 1024)].concat();
    property(&mut Unstructured::new(&padded))
        .unwrap_or(Ok(false))
        .unwrap_or_else(|finding| panic!("{finding}"))
}
