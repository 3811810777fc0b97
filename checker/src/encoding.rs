//! The properties of a form's bits, each as one or more queries in bit vectors.
//!
//! The terms come from the encoder and the decoder that `asm` and `disasm` run. Nothing is folded
//! here, so that a goal which goes to the solver whole is just what those compute.

use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{BinaryOp, Builder, MAX_WIDTH, Term, mask};
use sassure_lang::{Form, FormId, Isa, Pattern};

use crate::parts;
use crate::solver::Solver;
use crate::symbolic::{Symbolic, describe, fresh, has_pattern};
use crate::verdict::{Counterexample, Proof, Reason, Unproved};

/// The fixed bits of each of an ISA's forms. Forms that differ in one need no query.
pub struct FixedBits {
    /// As the decoder tests them.
    stated: Vec<Pattern>,
    /// Those that no overlapping field can overwrite in the encoder.
    kept: Vec<Pattern>,
}

impl FixedBits {
    pub fn new(isa: &Isa) -> FixedBits {
        let stated = |form: &Form| Pattern::union(&form.fixed);
        FixedBits {
            stated: isa.forms.iter().map(stated).collect(),
            kept: isa.forms.iter().map(kept_fixed_bits).collect(),
        }
    }
}

/// Some instruction meets all the form's rules.
pub fn inhabited(codec: &Codec, id: FormId, solver: &mut Solver) -> Proof {
    let is_witness = |one: &Instruction| codec.is_defined(one) && codec.illegality(one).is_none();
    let fields = &codec.isa()[id].fields;
    let defaults = Instruction {
        form: id,
        fields: fields
            .iter()
            .map(|field| field.default & mask(field.width) as u64)
            .collect(),
        residue: 0,
    };
    if !solver.is_transcribed() && is_witness(&defaults) {
        return Ok(());
    }
    let terms = &mut Builder::verbatim();
    let any = Symbolic::any(terms, codec.isa(), id);
    let is_legal = any.is_legal(terms);
    let Some(model) = solver.satisfy(terms, is_legal)? else {
        let summary = "no instruction meets all of this form's rules";
        return Err(Unproved::Refuted(Counterexample::new(summary)));
    };
    if is_witness(&any.concrete(&model.evaluate(terms))) {
        Ok(())
    } else {
        Err(Reason::SpuriousModel.into())
    }
}

/// Every bit has exactly one owner.
pub fn accounted(codec: &Codec, id: FormId, solver: &mut Solver) -> Proof {
    let form = &codec.isa()[id];
    let owners = owners(form);
    let terms = &mut Builder::verbatim();
    let mut once = terms.constant(0, codec.isa().word_width(form));
    let mut twice = once;
    for &(_, owned) in &owners {
        let again = terms.binary_constant(BinaryOp::And, once, owned);
        once = terms.binary_constant(BinaryOp::Or, once, owned);
        twice = terms.or(twice, again);
    }
    let never = terms.not(once);
    let place = fresh(terms, 8);
    let wrong = terms.or(never, twice);
    let from_place = terms.binary(BinaryOp::ShiftRight, wrong, place);
    let bad = terms.slice(from_place, 0, 1);

    parts::rule_out(solver, terms, bad, |values| {
        let bit = values[place.index()];
        let of_bit = owners.iter().filter(|(_, owned)| owned >> bit & 1 == 1);
        let names: Vec<&str> = of_bit.map(|(name, _)| name.as_str()).collect();
        let summary = match names.len() {
            0 => format!("bit {bit} is not fixed, a field or ignored"),
            1 => return None,
            _ => format!("bit {bit} belongs to {}", names.join(" and to ")),
        };
        Some(Counterexample::new(summary).with("bit", bit.to_string()))
    })
}

/// No other instruction, of this form or another, has the same word.
pub fn injective(codec: &Codec, fixed: &FixedBits, id: FormId, solver: &mut Solver) -> Proof {
    let isa = codec.isa();
    for other in neighbours(&fixed.kept, id).chain([id]) {
        if isa[other].length == isa[id].length {
            never_collide(codec, id, other, solver)?;
        }
    }
    Ok(())
}

/// Decoding undoes encoding, and encoding undoes decoding.
pub fn round_trip(codec: &Codec, id: FormId, solver: &mut Solver) -> Proof {
    let terms = &mut Builder::verbatim();
    instructions_survive(codec, id, terms, solver)?;
    words_survive(codec, id, terms, solver)
}

/// No word of this form matches another form or starts one, and its length is read rightly.
pub fn unambiguous(codec: &Codec, fixed: &FixedBits, id: FormId, solver: &mut Solver) -> Proof {
    let isa = codec.isa();
    let terms = &mut Builder::verbatim();
    // This is code from some offset on. A shorter form reads only the start, so it covers prefixes
    // too.
    let code = fresh(terms, MAX_WIDTH);
    let mut matches = |form| Symbolic::decoded(terms, isa, form, code).matches(terms);
    let is_own = matches(id);
    let others: Vec<FormId> = neighbours(&fixed.stated, id).collect();
    let mut mistakes: Vec<Term> = others.iter().map(|&other| matches(other)).collect();
    mistakes.push(has_other_length(terms, isa, code, isa[id].length));
    let is_mistaken = terms.any(mistakes);
    let bad = terms.and(is_own, is_mistaken);

    parts::rule_out(solver, terms, bad, |values| {
        ambiguity(codec, id, &others, values[code.index()])
    })
}

/// Each claim on the form's bits: its name in a message, and its mask.
fn owners(form: &Form) -> Vec<(String, u128)> {
    let mut owners = Vec::new();
    for pattern in &form.fixed {
        owners.push(("fixed bits".to_owned(), pattern.mask));
    }
    for pattern in &form.ignored {
        owners.push(("ignored bits".to_owned(), pattern.mask));
    }
    for field in &form.fields {
        for piece in &field.pieces {
            owners.push((format!("`{}`", field.name), piece.mask()));
        }
    }
    owners
}

fn never_collide(codec: &Codec, id: FormId, other: FormId, solver: &mut Solver) -> Proof {
    let terms = &mut Builder::verbatim();
    let first = Symbolic::any(terms, codec.isa(), id);
    let second = Symbolic::any(terms, codec.isa(), other);
    let are_one = if other == id {
        first.equals(terms, &second)
    } else {
        terms.boolean(false)
    };
    let first_word = first.word(terms);
    let second_word = second.word(terms);
    let conditions = [
        first.is_defined(terms),
        second.is_defined(terms),
        terms.not(are_one),
        terms.equal(first_word, second_word),
    ];
    let bad = terms.all(conditions);

    parts::rule_out(solver, terms, bad, |values| {
        let first = first.concrete(values);
        let second = second.concrete(values);
        if first == second || !codec.is_defined(&first) || !codec.is_defined(&second) {
            return None;
        }
        let word = codec.encode(&first);
        let summary = "two instructions encode to one word";
        (word == codec.encode(&second)).then(|| pair(codec, summary, [&first, &second], word))
    })
}

fn instructions_survive(
    codec: &Codec,
    id: FormId,
    terms: &mut Builder,
    solver: &mut Solver,
) -> Proof {
    let any = Symbolic::any(terms, codec.isa(), id);
    let word = any.word(terms);
    let decoded = Symbolic::decoded(terms, codec.isa(), id, word);
    let matches = decoded.matches(terms);
    let is_same = decoded.equals(terms, &any);
    let is_defined = any.is_defined(terms);
    let survives = terms.and(matches, is_same);
    let bad = violation(terms, is_defined, survives);

    parts::rule_out(solver, terms, bad, |values| {
        let given = any.concrete(values);
        if !codec.is_defined(&given) {
            return None;
        }
        let word = codec.encode(&given);
        let decoded = match codec.decode_as(id, word) {
            Some(decoded) if decoded == given => return None,
            Some(decoded) => describe(codec, &decoded, 0),
            None => "nothing of this form".to_owned(),
        };
        let found = Counterexample::new("an instruction does not decode as it was encoded")
            .with("instruction", describe(codec, &given, 0))
            .with("word", format!("{word:#x}"))
            .with("decoded", decoded);
        Some(found)
    })
}

fn words_survive(codec: &Codec, id: FormId, terms: &mut Builder, solver: &mut Solver) -> Proof {
    let isa = codec.isa();
    let word = fresh(terms, isa.word_width(&isa[id]));
    let decoded = Symbolic::decoded(terms, isa, id, word);
    let matches = decoded.matches(terms);
    let encoded = decoded.word(terms);
    let is_same = terms.equal(word, encoded);
    let bad = violation(terms, matches, is_same);

    parts::rule_out(solver, terms, bad, |values| {
        let word = values[word.index()];
        let decoded = codec.decode_as(id, word)?;
        let encoded = codec.encode(&decoded);
        (encoded != word).then(|| {
            Counterexample::new("a word does not encode as it was decoded")
                .with("word", format!("{word:#x}"))
                .with("decoded", describe(codec, &decoded, 0))
                .with("encoded", format!("{encoded:#x}"))
        })
    })
}

/// The condition that the ISA's rules give the code another length than this one.
fn has_other_length(terms: &mut Builder, isa: &Isa, code: Term, bits: u32) -> Term {
    let last = isa.lengths.last().map_or(0, |length| length.bits);
    let mut has_other = terms.boolean(last != bits);
    for length in isa.lengths.iter().rev() {
        let applies = has_pattern(terms, code, length.when);
        let differs = terms.boolean(length.bits != bits);
        has_other = terms.select(applies, differs, has_other);
    }
    has_other
}

/// How the decoder can mistake this code, which starts with a word of the form.
fn ambiguity(codec: &Codec, id: FormId, others: &[FormId], code: u128) -> Option<Counterexample> {
    let isa = codec.isa();
    let width = |form: FormId| isa.word_width(&isa[form]);
    let read = |form: FormId| codec.decode_as(form, code & mask(width(form)));
    let own = read(id)?;
    if let Some(other) = others.iter().find_map(|&other| read(other)) {
        let word = code & mask(width(id).max(width(other.form)));
        let summary = "one word matches two forms";
        return Some(pair(codec, summary, [&own, &other], word));
    }

    let length = isa[id].length;
    let misread = codec.length_of(code);
    (misread != length).then(|| {
        Counterexample::new(format!(
            "a word of {length} bits is read as one of {misread}"
        ))
        .with("instruction", describe(codec, &own, 0))
        .with("word", format!("{:#x}", codec.encode(&own)))
    })
}

/// The other forms that no fixed bit tells apart from this one, by each form's pattern.
fn neighbours(patterns: &[Pattern], id: FormId) -> impl Iterator<Item = FormId> {
    let own = patterns[id.0];
    let is_near = move |theirs: Pattern| (own.value ^ theirs.value) & own.mask & theirs.mask == 0;
    (0..patterns.len())
        .map(FormId)
        .filter(move |&other| other != id && is_near(patterns[other.0]))
}

fn kept_fixed_bits(form: &Form) -> Pattern {
    let mut taken = Pattern::union(&form.ignored).mask;
    for field in &form.fields {
        taken |= field.mask();
    }
    let fixed = Pattern::union(&form.fixed);
    Pattern {
        mask: fixed.mask & !taken,
        value: fixed.value & !taken,
    }
}

/// The condition that `given` holds and `claim` does not.
fn violation(terms: &mut Builder, given: Term, claim: Term) -> Term {
    let fails = terms.not(claim);
    terms.and(given, fails)
}

fn pair(codec: &Codec, summary: &str, both: [&Instruction; 2], word: u128) -> Counterexample {
    Counterexample::new(summary)
        .with("first", describe(codec, both[0], 0))
        .with("second", describe(codec, both[1], 0))
        .with("word", format!("{word:#x}"))
}
