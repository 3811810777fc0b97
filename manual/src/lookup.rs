//! From what a person types, to an instruction: a word, a whole instruction, or a mnemonic with modifiers.

use sassure_codec::{Codec, Instruction, Symbol};
use sassure_lang::{Diagnostic, Field, FieldKind, FormId, Place, Role, did_you_mean};

use crate::examples::{is_sound, plain_control_bits, renumbered, typical};
use crate::parts::parts;

const MAX_QUERY_BYTES: usize = 4096;
const MOST_MODIFIERS: usize = 16;
/// Where a label that is not defined is taken to be.
const SOME_LABEL: u64 = 0x100;

pub struct Found<'c> {
    pub codec: &'c Codec,
    pub instruction: Instruction,
    /// Whether the query gave the scheduling control.
    pub has_control: bool,
    /// The other ISAs in which the query means something.
    pub others: Vec<&'c str>,
}

/// Among several ISAs that have the instruction, it takes the last with an encoding, which is the newest.
pub fn look_up<'c>(codecs: &'c [Codec], query: &str) -> Result<Found<'c>, Diagnostic> {
    if query.len() > MAX_QUERY_BYTES {
        return Err(Diagnostic::new(format!("an instruction has at most {MAX_QUERY_BYTES} bytes")));
    }
    let text = without_comments(query);
    let query = if text.is_empty() { query.trim() } else { &text };
    let mut candidates: Vec<&Codec> = codecs.iter().rev().collect();
    candidates.sort_by_key(|codec| !codec.isa().is_encoded());
    let word = word_in(query);
    let stem = query
        .split_whitespace()
        .find(|word| !word.starts_with('@'))
        .unwrap_or(query)
        .split(['.', ';'])
        .next()
        .unwrap_or(query);
    if word.is_none() {
        let is_exact = codecs.iter().flat_map(stems).any(|known| known == stem);
        candidates.retain(|codec| {
            stems(codec).any(|known| known == stem || !is_exact && known.eq_ignore_ascii_case(stem))
        });
    }
    let read = |codec: &Codec| match word {
        Some(word) => decode(codec, word),
        None if query.contains([' ', '\t', '@', '{']) => parse(codec, query),
        None => complete(codec, stem, query.trim_end_matches(';')).map(|instruction| (instruction, false)),
    };
    let (found, errors): (Vec<_>, Vec<_>) =
        candidates.into_iter().map(|codec| (codec, read(codec))).partition(|(_, read)| read.is_ok());
    let others = found.iter().skip(1).rev().map(|(codec, _)| codec.isa().name.as_str()).collect();
    let names = codecs.iter().map(|codec| codec.isa().name.as_str()).collect::<Vec<_>>().join(", ");
    match found.into_iter().chain(errors).next() {
        Some((codec, Ok((instruction, has_control)))) => {
            Ok(Found { codec, instruction, has_control, others })
        }
        _ if word.is_some() => {
            Err(Diagnostic::new(format!("the spec does not define this word, in {names}")))
        }
        Some((_, Err(error))) => Err(error),
        None => Err(Diagnostic::new(format!("there is no instruction `{stem}` in {names}"))
            .help(did_you_mean(stem, codecs.iter().flat_map(stems)))),
    }
}

/// A line of `cuobjdump` has its offset and its word in comments.
fn without_comments(query: &str) -> String {
    let code = query.split("//").next().unwrap_or_default();
    let outside = code.split("/*").enumerate().map(|(index, piece)| {
        if index == 0 { piece } else { piece.split_once("*/").map_or("", |(_, after)| after) }
    });
    outside.collect::<String>().trim().to_owned()
}

/// One hex number and its count of digits, or two of 64 bits, low half first, as `cuobjdump` prints them.
fn word_in(query: &str) -> Option<(u128, usize)> {
    let number = |text: &str| {
        let digits =
            text.strip_prefix("0x").or(text.strip_prefix("0X")).or((text.len() >= 8).then_some(text))?;
        Some((u128::from_str_radix(digits, 16).ok()?, digits.len()))
    };
    let pieces =
        query.split(|c: char| c.is_whitespace() || "/*,".contains(c)).filter(|piece| !piece.is_empty());
    match pieces.map(number).collect::<Option<Vec<_>>>()?[..] {
        [whole] => Some(whole),
        [(low, 16), (high, 16)] => Some((high << 64 | low, 32)),
        _ => None,
    }
}

fn stems(codec: &Codec) -> impl Iterator<Item = &str> {
    codec
        .isa()
        .forms
        .iter()
        .flat_map(|form| &form.spellings)
        .filter_map(|spelling| spelling.mnemonic.split('.').next())
}

fn decode(codec: &Codec, (word, digits): (u128, usize)) -> Result<(Instruction, bool), Diagnostic> {
    let length = codec.length_of(word);
    let has_control = codec.isa().bundle.is_none() || word.unbounded_shr(length) != 0;
    // A 64-bit word is often a valid 128-bit one too, with zeros above.
    let is_long_enough = digits * 4 > length as usize / 2 && length != 0;
    let decoded = codec
        .decode(if has_control { word } else { word | plain_control_bits(codec) })
        .filter(|_| is_long_enough);
    decoded.map(|instruction| (instruction, has_control)).ok_or_else(|| Diagnostic::new("undefined"))
}

fn parse(codec: &Codec, line: &str) -> Result<(Instruction, bool), Diagnostic> {
    let is_label = |name: &str| name.starts_with(['.', '$']) && name[1..].starts_with('L');
    let parsed = codec.parse(line, 0, &|name| is_label(name).then_some(Symbol::Offset(SOME_LABEL)));
    let place =
        Place { path: codec.isa().name.clone(), line: 1, text: line.to_owned(), columns: 0..line.len() };
    parsed.map(|parsed| (parsed.instruction, line.contains('{'))).map_err(|error| error.at(&place))
}

/// The plainest instruction that has these modifiers.
fn complete(codec: &Codec, stem: &str, query: &str) -> Result<Instruction, Diagnostic> {
    let (isa, wanted) = (codec.isa(), modifiers(query));
    let has_stem = |&form: &FormId| {
        isa[form].spellings.iter().any(|spelling| {
            spelling.mnemonic.split('.').next().is_some_and(|own| own.eq_ignore_ascii_case(stem))
        })
    };
    let forms: Vec<FormId> = isa.form_ids().filter(has_stem).collect();
    let distance = |instruction: &Instruction| distance(&codec.text(instruction, 0), stem, &wanted);
    let nearest = forms
        .iter()
        .filter(|_| wanted.len() <= MOST_MODIFIERS)
        .map(|&form| approach(codec, typical(codec, form), &distance))
        .min_by_key(distance);
    if let Some(found) = nearest.as_ref().filter(|found| distance(found).0 == 0) {
        return Ok(found.clone());
    }
    let mut known: Vec<String> = Vec::new();
    for form in forms.iter().map(|&form| &isa[form]) {
        known.extend(form.spellings.iter().flat_map(|spelling| modifiers(&spelling.mnemonic)));
        known.extend(parts(isa, form).iter().flat_map(|part| part.spellings()).flat_map(modifiers));
    }
    known.sort();
    known.dedup();
    let reached = nearest.map_or(Vec::new(), |nearest| modifiers(&codec.text(&nearest, 0)));
    Err(match wanted.iter().find(|modifier| !known.contains(modifier) && !reached.contains(modifier)) {
        Some(unknown) => {
            let suggestion = did_you_mean(unknown, known.iter().map(String::as_str));
            Diagnostic::new(format!("`{stem}` has no `{unknown}` in {}", isa.name))
                .help(suggestion.unwrap_or(format!("it has {}", known.join(" "))))
        }
        None => Diagnostic::new(format!(
            "found no form of `{stem}` in {} that takes these modifiers together",
            isa.name
        )),
    })
}

/// Each `.WORD` of a text, in upper case.
fn modifiers(text: &str) -> Vec<String> {
    let word = |piece: &str| {
        piece
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .next()
            .map(|word| format!(".{}", word.to_ascii_uppercase()))
    };
    text.split('.').skip(1).filter_map(word).collect()
}

/// How many wanted words the text lacks, has out of order and has only in its operands; and how many more its mnemonic has.
type Distance = (usize, usize, usize, usize);

fn distance(text: &str, stem: &str, wanted: &[String]) -> Distance {
    let head = text.split(' ').find(|word| !word.starts_with('@')).unwrap_or_default();
    let (mut spare, own_stem) = (modifiers(text), head.split('.').next().unwrap_or_default());
    let mut in_order = spare.iter();
    let unordered = wanted.iter().skip_while(|modifier| in_order.any(|own| own == *modifier)).count();
    let lacking = wanted
        .iter()
        .filter(|modifier| spare.iter().position(|own| own == *modifier).map(|at| spare.remove(at)).is_none())
        .count();
    let own = modifiers(head);
    let in_operands =
        wanted.len().saturating_sub(lacking + wanted.iter().filter(|word| own.contains(word)).count());
    let extra = own.iter().filter(|own| spare.contains(own)).count();
    (lacking + usize::from(!own_stem.eq_ignore_ascii_case(stem)), unordered, in_operands, extra)
}

/// Changes one field at a time, or two where one does not help, for as long as the text gets nearer.
fn approach(
    codec: &Codec,
    mut current: Instruction,
    distance: &impl Fn(&Instruction) -> Distance,
) -> Instruction {
    const MOST_PAIRED: usize = 64;
    let form = codec.form(&current);
    let of_aliases: Vec<usize> =
        form.spellings.iter().filter_map(|spelling| form.terms.variables(spelling.when)).flatten().collect();
    // A register of so small a file may be spelled as a modifier, as in `.C1`.
    let is_choice = |field: &Field| matches!(field.kind, FieldKind::Register(file) if codec.isa()[file].number_width <= 2);
    let mut moves: Vec<(usize, u64)> = Vec::new();
    for (index, field) in form.fields.iter().enumerate().filter(|(_, field)| field.role != Role::Control) {
        let values = match field.kind {
            FieldKind::Flag => vec![0, 1],
            FieldKind::Enum(id) => codec.isa()[id].variants.iter().map(|variant| variant.value).collect(),
            _ if is_choice(field) => (0..1 << field.width).collect(),
            FieldKind::Register(_) if of_aliases.contains(&index) => vec![field.default],
            _ if of_aliases.contains(&index) => vec![4, 1, 0],
            _ => Vec::new(),
        };
        moves.extend(values.into_iter().map(|value| (index, value)));
    }
    loop {
        let before = distance(&current);
        let best = |changes: &mut dyn Iterator<Item = [(usize, u64); 2]>| {
            let changed = changes.map(|pair| {
                let mut changed = current.clone();
                pair.into_iter().for_each(|(field, value)| changed.fields[field] = value);
                // A modifier may widen a group of registers.
                let mut spaced = renumbered(codec, changed.clone(), None);
                for (index, _) in form.fields.iter().enumerate().filter(|(_, field)| is_choice(field)) {
                    spaced.fields[index] = changed.fields[index];
                }
                spaced
            });
            changed
                .filter(|changed| is_sound(codec, changed))
                .min_by_key(distance)
                .filter(|changed| distance(changed) < before)
        };
        let paired: Vec<_> = moves
            .iter()
            .copied()
            .filter(|&(field, value)| current.fields[field] != value)
            .take(MOST_PAIRED)
            .collect();
        let paired = &paired;
        let mut pairs = paired
            .iter()
            .enumerate()
            .filter(|_| before.0 + before.1 != 0)
            .flat_map(|(nth, &a)| paired[nth..].iter().filter(move |b| b.0 != a.0).map(move |&b| [a, b]));
        match best(&mut moves.iter().map(|&single| [single; 2])).or_else(|| best(&mut pairs)) {
            Some(nearer) => current = nearer,
            None => return current,
        }
    }
}
