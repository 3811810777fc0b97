//! `--assume`: an expression of the spec language over starting values. It is compiled as the claim of a theorem
//! whose parameters are the values that it names.

use sassure_lang::ir::{Input, Space, Term};
use sassure_lang::{Diagnostic, Diagnostics, Request, Theorem};
use sassure_program::Extent;

use super::memory::Memory;
use super::path::Path;
use super::setting::{Register, Setting};
use super::world::{Unknown, World};
use super::{Mode, Program};

const MOST_BYTES: usize = 4096;

pub struct Precondition {
    theorem: Theorem,
    operands: Vec<Operand>,
}

#[derive(Clone, Copy, PartialEq)]
enum Operand {
    Register(Register),
    Constant(u64),
    Parameter(Extent),
    Input(Input),
}

impl Precondition {
    /// Names mean what they do in `program`.
    pub fn new(text: &str, program: Program, mode: Mode) -> Result<Precondition, Diagnostics> {
        let wrong =
            |why: String| Diagnostics::from(Diagnostic::new(format!("--assume `{}`: {why}", text.trim())));
        if text.len() > MOST_BYTES {
            return Err(Diagnostic::new(format!("--assume takes at most {MOST_BYTES} bytes")).into());
        }
        let (mut rest, mut expression, mut named) =
            (text, String::new(), Vec::<(String, Operand, u32)>::new());
        while let Some(next) = rest.chars().next() {
            let word = token(rest);
            rest = &rest[word.len().max(next.len_utf8())..];
            match operand(word, program) {
                Some((Operand::Register(_), _)) if mode != Mode::Listings => {
                    return Err(wrong(format!(
                        "a kernel's registers have no starting values, so `{word}` means nothing"
                    )));
                }
                Some((Operand::Parameter(_), _)) if mode == Mode::Listings => {
                    return Err(wrong("a listing has no parameters".to_owned()));
                }
                Some((operand, width)) => {
                    let name = word.replace(['.', '[', ']'], "_");
                    expression += &name;
                    named.extend(
                        named.iter().all(|(known, ..)| *known != name).then_some((name, operand, width)),
                    );
                }
                None if !word.is_empty() => expression += word,
                None if matches!(next, '{' | '}' | '"' | ';' | '#') => {
                    return Err(wrong(format!("`{next}` has no place in it")));
                }
                None => expression.push(if next.is_whitespace() || next == '\u{feff}' { ' ' } else { next }),
            }
        }
        let parameters =
            Vec::from_iter(named.iter().map(|(name, _, width)| format!("{name}: u{width}"))).join(", ");
        let source = format!(
            "language 1\nisa assumption {{ theorem assumption({parameters}) {{ code {{}} ensures\n{expression}\n}} }}\n"
        );
        let compiled = sassure_lang::compile(&Request {
            texts: vec![("--assume".to_owned(), source)],
            ..Request::default()
        });
        let mut isas = compiled.map_err(|errors| {
            let help = "it may name registers, c[BANK][OFFSET], param0, param1 and so on, tid.x, ntid.x, ctaid.x, nctaid.x and laneid";
            let mut error = wrong(errors.0.first().map_or(String::new(), |first| first.message.clone()));
            error.0[0].help = Some(help.to_owned());
            error
        })?;
        let theorem = isas
            .pop()
            .and_then(|mut isa| isa.theorems.pop())
            .filter(|theorem| theorem.terms.variables(theorem.ensures).is_some());
        let theorem = theorem.ok_or_else(|| wrong("it may use only integer arithmetic".to_owned()))?;
        Ok(Precondition { theorem, operands: named.into_iter().map(|(_, operand, _)| operand).collect() })
    }
}

/// The word at the start, with an axis after it or the two brackets of a constant.
fn token(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
    let (word, rest) = text.split_at(end);
    let more = match rest.as_bytes() {
        [b'[', ..] if word.eq_ignore_ascii_case("c") => {
            rest.match_indices(']').nth(1).map_or(0, |(at, _)| at + 1)
        }
        [b'.', axis, ..] if end > 0 && b"xyz".contains(&axis.to_ascii_lowercase()) => 2,
        _ => 0,
    };
    &text[..end + more]
}

/// With its width.
fn operand(word: &str, program: Program) -> Option<(Operand, u32)> {
    let lower = word.to_ascii_lowercase();
    let number = |text: &str| {
        text.strip_prefix("0x").map_or_else(|| text.parse().ok(), |hex| u64::from_str_radix(hex, 16).ok())
    };
    if let Some((bank, offset)) =
        lower.strip_prefix("c[").and_then(|rest| rest.strip_suffix(']')?.split_once("]["))
    {
        let (bank, offset) = (
            number(bank).filter(|&bank| bank < 32)?,
            number(offset).filter(|at| at % 4 == 0 && at >> 16 == 0)?,
        );
        return Some((Operand::Constant(bank << 32 | offset), 32));
    }
    if let Some(index) = lower.strip_prefix("param") {
        let extent = *program
            .kernel()
            .parameters
            .get(index.parse::<usize>().ok()?)
            .filter(|extent| (1..=8).contains(&extent.size))?;
        return Some((Operand::Parameter(extent), 8 * extent.size as u32));
    }
    if let Some((name, axis)) = lower.split_once('.') {
        let inputs = [Input::Thread, Input::BlockDim, Input::Block, Input::GridDim];
        let input = inputs[["tid", "ntid", "ctaid", "nctaid"].iter().position(|known| *known == name)?];
        return Some((Operand::Input(input("xyz".find(axis)?)), 32));
    }
    let register = program
        .isa()
        .register_named(word)
        .map(|register| (Operand::Register(register), program.isa()[register.0].width));
    register.or((lower == "laneid").then_some((Operand::Input(Input::Lane), 32)))
}

pub fn all(world: &mut World, setting: &Setting, preconditions: &[Precondition]) -> Term {
    let each = Vec::from_iter(preconditions.iter().map(|Precondition { theorem, operands }| {
        let values = Vec::from_iter(operands.iter().map(|&operand| match operand {
            Operand::Register(register) => super::execute::State::default().read(world, setting, register),
            Operand::Input(input) => setting.input(world, input),
            Operand::Constant(address) => {
                let (memory, address) =
                    (Memory::new(setting.constants(world), setting.name), world.constant(address.into(), 64));
                memory.load(world, &Path::default(), Space::Constant, address, 4)
            }
            Operand::Parameter(Extent { offset, size }) => {
                let [low, high] =
                    [0, 4].map(|next| world.common(Unknown::Parameter((offset & !3) + next), 32));
                let both = world.concat(high, low);
                world.slice(both, 8 * (offset % 4) as u32, 8 * size.min(8 - offset % 4) as u32)
            }
        }));
        world.import(&theorem.terms, &values)[theorem.ensures.index()]
    }));
    world.all(each)
}
