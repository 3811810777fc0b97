//! The properties of a form's bits. The terms come from the encoder and decoder that `asm` and `disasm` run.

use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{BinaryOp, Builder, MAX_WIDTH, Term, mask};
use sassure_lang::{Form, FormId, Isa, Pattern};

use crate::solver::Solver;
use crate::symbolic::{Symbolic, describe, fresh, has_pattern};
use crate::verdict::{Counterexample, Proof, Unproved};

/// For each of an ISA's forms.
pub struct FixedBits {
    stated: Vec<Pattern>,
    kept: Vec<Pattern>,
}

impl FixedBits {
    pub fn new(isa: &Isa) -> FixedBits {
        let stated = isa.forms.iter().map(|form| Pattern::union(&form.fixed)).collect();
        FixedBits { stated, kept: isa.forms.iter().map(kept_fixed_bits).collect() }
    }
}

pub fn inhabited(codec: &Codec, id: FormId, solver: &mut Solver) -> Proof {
    let terms = &mut Builder::verbatim();
    let any = Symbolic::any(terms, codec.isa(), id);
    let is_legal = any.is_legal(terms);
    let Some(model) = solver.satisfy(terms, is_legal)? else {
        return Err(Unproved::Refuted(Counterexample::new("no instruction meets all of this form's rules")));
    };
    let witness = any.concrete(&model.evaluate(terms));
    let is_real = codec.is_defined(&witness) && codec.illegality(&witness).is_none();
    is_real.then_some(()).ok_or_else(|| Unproved::after_replay(None))
}

pub fn accounted(codec: &Codec, id: FormId, solver: &mut Solver) -> Proof {
    let form = &codec.isa()[id];
    let (terms, width) = (&mut Builder::verbatim(), codec.isa().word_width(form));
    let mut owners: Vec<(String, u128)> = Vec::new();
    owners.extend(form.fixed.iter().map(|pattern| ("fixed bits".to_owned(), pattern.mask)));
    owners.extend(form.ignored.iter().map(|pattern| ("ignored bits".to_owned(), pattern.mask)));
    for field in &form.fields {
        owners.extend(field.pieces.iter().map(|piece| (format!("`{}`", field.name), piece.mask())));
    }
    let (mut once, mut twice) = (terms.constant(0, width), terms.constant(0, width));
    for (_, owned) in &owners {
        let again = terms.binary_constant(BinaryOp::And, once, *owned);
        (once, twice) = (terms.binary_constant(BinaryOp::Or, once, *owned), terms.or(twice, again));
    }
    let (never, place) = (terms.not(once), fresh(terms, 8));
    let wrong = terms.or(never, twice);
    let from_place = terms.binary(BinaryOp::ShiftRight, wrong, place);
    let bad = terms.slice(from_place, 0, 1);
    solver.rule_out(terms, bad, |values| {
        let bit = values[place.index()];
        let names: Vec<&str> =
            owners.iter().filter(|(_, owned)| owned >> bit & 1 == 1).map(|(name, _)| &**name).collect();
        let summary = match names.len() {
            0 => format!("bit {bit} is not fixed, a field or ignored"),
            1 => return None,
            _ => format!("bit {bit} belongs to {}", names.join(" and to ")),
        };
        Some(Counterexample::new(summary).with("bit", bit.to_string()))
    })
}

pub fn injective(codec: &Codec, fixed: &FixedBits, id: FormId, solver: &mut Solver) -> Proof {
    let isa = codec.isa();
    for other in neighbours(&fixed.kept, id).chain([id]).filter(|&other| isa[other].length == isa[id].length)
    {
        let terms = &mut Builder::verbatim();
        let (x, y) = (Symbolic::any(terms, isa, id), Symbolic::any(terms, isa, other));
        let same = if other == id { x.equals(terms, &y) } else { terms.boolean(false) };
        let (first, second) = (x.word(terms), y.word(terms));
        let all = [x.is_defined(terms), y.is_defined(terms), terms.not(same), terms.equal(first, second)];
        let bad = terms.all(all);
        solver.rule_out(terms, bad, |values| {
            let (x, y) = (x.concrete(values), y.concrete(values));
            let collide = x != y
                && codec.is_defined(&x)
                && codec.is_defined(&y)
                && codec.encode(&x) == codec.encode(&y);
            collide.then(|| pair(codec, "two instructions encode to one word", &x, &y, codec.encode(&x)))
        })?;
    }
    Ok(())
}

pub fn round_trip(codec: &Codec, id: FormId, solver: &mut Solver) -> Proof {
    let (isa, terms) = (codec.isa(), &mut Builder::verbatim());
    let any = Symbolic::any(terms, isa, id);
    let word = any.word(terms);
    let back = Symbolic::decoded(terms, isa, id, word);
    let survives = [back.matches(terms), back.equals(terms, &any)];
    let is_defined = any.is_defined(terms);
    let bad = violation(terms, is_defined, &survives);
    solver.rule_out(terms, bad, |values| {
        let given = Some(any.concrete(values)).filter(|given| codec.is_defined(given))?;
        let word = codec.encode(&given);
        let back = Some(codec.decode_as(id, word)).filter(|back| back.as_ref() != Some(&given))?;
        let found = Counterexample::new("an instruction does not decode as it was encoded")
            .with("instruction", describe(codec, &given, 0))
            .with("word", format!("{word:#x}"));
        Some(found.with(
            "decoded",
            back.map_or("nothing of this form".to_owned(), |back| describe(codec, &back, 0)),
        ))
    })?;

    let word = fresh(terms, isa.word_width(&isa[id]));
    let decoded = Symbolic::decoded(terms, isa, id, word);
    let (matches, again) = (decoded.matches(terms), decoded.word(terms));
    let is_same = terms.equal(word, again);
    let bad = violation(terms, matches, &[is_same]);
    solver.rule_out(terms, bad, |values| {
        let word = values[word.index()];
        let decoded = codec.decode_as(id, word)?;
        let again = Some(codec.encode(&decoded)).filter(|&again| again != word)?;
        let found = Counterexample::new("a word does not encode as it was decoded")
            .with("word", format!("{word:#x}"));
        Some(found.with("decoded", describe(codec, &decoded, 0)).with("encoded", format!("{again:#x}")))
    })
}

pub fn unambiguous(codec: &Codec, fixed: &FixedBits, id: FormId, solver: &mut Solver) -> Proof {
    let (isa, terms) = (codec.isa(), &mut Builder::verbatim());
    // Code from some offset on. A shorter form reads only the start, so this covers prefixes too.
    let code = fresh(terms, MAX_WIDTH);
    let own = Symbolic::decoded(terms, isa, id, code).matches(terms);
    let others: Vec<FormId> = neighbours(&fixed.stated, id).collect();
    let mut wrong: Vec<Term> =
        others.iter().map(|&other| Symbolic::decoded(terms, isa, other, code).matches(terms)).collect();
    let last = isa.lengths.last().map_or(0, |length| length.bits);
    let mut is_misread = terms.boolean(last != isa[id].length);
    for length in isa.lengths.iter().rev() {
        let (applies, differs) =
            (has_pattern(terms, code, length.when), terms.boolean(length.bits != isa[id].length));
        is_misread = terms.select(applies, differs, is_misread);
    }
    wrong.push(is_misread);
    let is_wrong = terms.any(wrong);
    let bad = terms.and(own, is_wrong);
    solver.rule_out(terms, bad, |values| {
        let code = values[code.index()];
        let read = |form: FormId| codec.decode_as(form, code & mask(isa.word_width(&isa[form])));
        let own = read(id)?;
        if let Some(other) = others.iter().find_map(|&other| read(other)) {
            let width = isa.word_width(&isa[id]).max(isa.word_width(codec.form(&other)));
            return Some(pair(codec, "one word matches two forms", &own, &other, code & mask(width)));
        }
        let length = Some(codec.length_of(code)).filter(|&length| length != isa[id].length)?;
        let found =
            Counterexample::new(format!("a word of {} bits is read as one of {length}", isa[id].length));
        Some(
            found
                .with("instruction", describe(codec, &own, 0))
                .with("word", format!("{:#x}", codec.encode(&own))),
        )
    })
}

/// The other forms that no fixed bit tells apart from this one, by each form's pattern.
fn neighbours(patterns: &[Pattern], id: FormId) -> impl Iterator<Item = FormId> {
    let own = patterns[id.0];
    let is_near = move |theirs: &Pattern| (own.value ^ theirs.value) & own.mask & theirs.mask == 0;
    (0..patterns.len()).map(FormId).filter(move |&other| other != id && is_near(&patterns[other.0]))
}

/// The fixed bits that no overlapping field can overwrite.
fn kept_fixed_bits(form: &Form) -> Pattern {
    let fixed = Pattern::union(&form.fixed);
    let taken =
        form.fields.iter().fold(Pattern::union(&form.ignored).mask, |taken, field| taken | field.mask());
    Pattern { mask: fixed.mask & !taken, value: fixed.value & !taken }
}

fn violation(terms: &mut Builder, given: Term, claims: &[Term]) -> Term {
    let all = terms.all(claims.iter().copied());
    let not_all = terms.not(all);
    terms.and(given, not_all)
}

fn pair(
    codec: &Codec,
    summary: &str,
    first: &Instruction,
    second: &Instruction,
    word: u128,
) -> Counterexample {
    Counterexample::new(summary)
        .with("first", describe(codec, first, 0))
        .with("second", describe(codec, second, 0))
        .with("word", format!("{word:#x}"))
}
