//! The operations that programs are made of: every PTX instruction that only computes, under any modifiers, and the idioms.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rayon::prelude::*;
use regex_lite::{Captures, Regex};
use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{Action, Behaviour, FloatFormat, Looseness, Node};
use sassure_lang::{Direction, FieldKind, FileId, FormId, Isa};

use super::templates;
use crate::generate::{self, Purpose};
use crate::values::seed_for;

/// In an operation's text, registers from this number up are results.
const FIRST_RESULT: u64 = 100;
const DRAWS_PER_FORM: usize = 1500;
static REGISTER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(%[a-z]+)(\d+)\b").expect("it is a regular expression"));

#[derive(Clone, Debug)]
pub struct Operation {
    /// Its opcodes, and the widths of its registers where those do not decide them.
    pub name: String,
    /// The spec's file, instruction and form that it comes from, by which programs choose among operations.
    pub lineage: [String; 3],
    pub holes: Vec<Hole>,
    /// The float types that it names, each with whether it is a pair.
    pub floats: Vec<(FloatFormat, bool)>,
    /// It may work with other threads, so all of them must come to it together.
    pub is_idiom: bool,
    text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hole {
    pub file: FileId,
    pub is_result: bool,
    token: String,
}

impl Operation {
    fn new(isa: &Isa, name: String, lineage: [String; 3], text: String, is_idiom: bool) -> Operation {
        let mut holes = Vec::new();
        for found in REGISTER.captures_iter(&text) {
            let file =
                isa.files.iter().position(|file| file.prefix.as_deref() == Some(&found[1])).map(FileId);
            let is_result = found[2].parse().is_ok_and(|number: u64| number >= FIRST_RESULT);
            let hole = file.map(|file| Hole { file, is_result, token: found[0].to_owned() });
            holes.extend(hole.filter(|hole| !holes.contains(hole)));
        }
        let float =
            |word: &str| Some((FloatFormat::named(word.trim_end_matches("x2"))?, word.ends_with("x2")));
        let floats = name.split(['.', '+', ':']).filter_map(float).collect();
        Operation { name, lineage, holes, floats, is_idiom, text }
    }

    /// The statements, with a register's name for each hole.
    pub fn with(&self, name_of: impl Fn(usize) -> String) -> String {
        let put = |found: &Captures| match self.holes.iter().position(|hole| hole.token == found[0]) {
            Some(hole) => name_of(hole),
            None => found[0].to_owned(),
        };
        REGISTER.replace_all(&self.text, put).into_owned()
    }

    pub fn is_one_statement(&self) -> bool {
        !self.is_idiom && !self.text.contains('\n')
    }
}

/// An instruction, and what it does with the flags that lone registers hold.
struct Drawn {
    operation: Operation,
    reads_flag: bool,
    writes_flag: bool,
}

/// In an order that the seed decides within each form. Many have modifiers that `ptxas` will refuse.
pub fn candidates(ptx: &Codec, seed: u64) -> Vec<Operation> {
    let (isa, forms) = (ptx.isa(), Vec::from_iter(ptx.isa().form_ids()));
    let drawn: Vec<Drawn> = forms.into_par_iter().flat_map_iter(|form| of_form(ptx, form, seed)).collect();
    let mut operations: Vec<Operation> =
        drawn.iter().filter(|one| !one.reads_flag).map(|one| one.operation.clone()).collect();
    // A flag is undefined until it is set, and unseen until it is read.
    let readers: Vec<&Drawn> = drawn.iter().filter(|one| one.reads_flag).collect();
    let random = &mut fastrand::Rng::with_seed(seed);
    for first in drawn.iter().filter(|one| one.writes_flag && !one.reads_flag) {
        for &second in
            readers.iter().filter(|second| second.operation.holes[0].file == first.operation.holes[0].file)
        {
            let third = random.choice(&readers).copied().filter(|_| second.writes_flag);
            operations.push(chained(isa, [first, second].into_iter().chain(third).map(|one| &one.operation)));
        }
    }
    operations.extend(templates::idioms().into_iter().map(|(name, text)| {
        let stem = name.split('.').next().unwrap_or_default().to_owned();
        Operation::new(isa, name.clone(), ["idioms".to_owned(), stem, name], text, true)
    }));
    let mut names = std::collections::BTreeSet::new();
    let left_out = templates::fill("left_out", &[]);
    let is_left_out =
        |name: &str| left_out.split_whitespace().any(|stem| name.split(['.', ':']).next() == Some(stem));
    operations.retain(|operation| !is_left_out(&operation.name) && names.insert(operation.name.clone()));
    operations.sort_by(|a, b| a.lineage[2].cmp(&b.lineage[2]));
    operations
}

fn chained<'o>(isa: &Isa, links: impl Iterator<Item = &'o Operation>) -> Operation {
    let (mut names, mut texts, mut lineage) = (Vec::new(), Vec::new(), Default::default());
    for (link, operation) in links.enumerate() {
        let renumbered = |hole: usize| {
            let first = if operation.holes[hole].is_result { FIRST_RESULT } else { 0 };
            isa[operation.holes[hole].file].register_name(first + (10 * link + hole) as u64)
        };
        texts.push(operation.with(renumbered));
        names.push(&*operation.name);
        if link == 1 {
            lineage = operation.lineage.clone();
        }
    }
    Operation::new(isa, names.join("+"), lineage, texts.join("\n  "), false)
}

fn of_form(ptx: &Codec, id: FormId, seed: u64) -> Vec<Drawn> {
    let (isa, form) = (ptx.isa(), &ptx.isa()[id]);
    let only_computes = |behaviour: &Behaviour| {
        let is_local = |node: Node| !matches!(node, Node::Input(_) | Node::Gather(..) | Node::Ballot(_));
        behaviour.effects.iter().all(|effect| {
            matches!(effect.action, Action::Write { .. } | Action::Inferred(_) | Action::Unmatched(_))
        }) && behaviour.terms.iter().all(|term| is_local(behaviour.terms.node(term)))
            && behaviour.looseness().all(|looseness| looseness == Looseness::Unspecified)
    };
    if form.cases.is_empty() || !form.cases.iter().all(|case| only_computes(&case.behaviour)) {
        return Vec::new();
    }
    let lineage = [isa[form.instr].place.path.clone(), isa[form.instr].name.clone(), form.name.clone()];
    let random = &mut fastrand::Rng::with_seed(seed_for(seed, &form.name));
    let (mut by_name, mut repeats) = (BTreeMap::new(), 0);
    for order in 0..DRAWS_PER_FORM {
        let drawn = generate::seeded(ptx, id, Purpose::Encoding, random);
        let Some(instruction) = drawn.and_then(|drawn| on_registers(ptx, drawn, random)) else { continue };
        let text = ptx.text(&instruction, 0) + ";";
        // The operands' shapes: their files, selectors and signs, and any number that is part of the instruction.
        let (opcode, operands) = text.split_once(' ').unwrap_or((&text, ""));
        let shapes = REGISTER.replace_all(operands, "$1").replace([' ', ';', '%'], "");
        let before = by_name.len();
        by_name.entry(format!("{opcode}:{shapes}")).or_insert((order, instruction, text));
        repeats = if by_name.len() > before { 0 } else { repeats + 1 };
        if repeats > 20 + by_name.len() {
            break;
        }
    }
    let mut drawn = Vec::from_iter(by_name);
    drawn.sort_by_key(|(_, (order, ..))| *order);
    let is_flag = |file: FileId| isa[file].prefix.is_none();
    let described = drawn.into_iter().filter_map(|(name, (_, instruction, text))| {
        let special = ptx.specialise(&instruction, None).ok().filter(|special| special.gap().is_none())?;
        let operation = Operation::new(isa, name, lineage.clone(), text, false);
        let reads_flag = generate::registers_read(&special).any(|(file, _)| is_flag(file));
        let writes_flag = special
            .effects
            .iter()
            .any(|effect| matches!(effect.action, Action::Write { file, .. } if is_flag(file)));
        operation.holes.iter().any(|hole| hole.is_result).then_some(Drawn {
            operation,
            reads_flag,
            writes_flag,
        })
    });
    described.collect()
}

/// The instruction with no guard, and a register of its own in each operand that can take one.
fn on_registers(
    ptx: &Codec,
    mut instruction: Instruction,
    random: &mut fastrand::Rng,
) -> Option<Instruction> {
    let (form, behaviour) = (ptx.form(&instruction), ptx.behaviour(&instruction).ok()?);
    let in_guard = behaviour.terms.cone([behaviour.guard]);
    let is_guard = |index| in_guard.iter().any(|&term| behaviour.terms.node(term) == Node::Var(index));
    for (index, field) in form.fields.iter().enumerate() {
        if is_guard(index)
            || matches!(field.kind, FieldKind::Register(_) | FieldKind::Signed | FieldKind::Float(_))
        {
            instruction.fields[index] = field.default;
        }
    }
    let mut operands: Vec<_> =
        form.registers.iter().enumerate().filter(|(_, used)| !is_guard(used.field)).collect();
    // An operand that may be of several widths is mostly of the narrowest.
    if random.u8(..8) == 0 {
        random.shuffle(&mut operands);
    }
    let is_sound =
        |instruction: &Instruction| ptx.is_defined(instruction) && ptx.illegality(instruction).is_none();
    for (number, used) in operands {
        let first = if used.direction == Direction::In { 0 } else { FIRST_RESULT };
        let (was_sound, sink) = (is_sound(&instruction), instruction.fields[used.field]);
        instruction.fields[used.field] = first + 2 * number as u64;
        if was_sound && !is_sound(&instruction) {
            instruction.fields[used.field] = sink;
        }
    }
    is_sound(&instruction).then_some(instruction)
}
