//! `--assume` and `--invariant`: expressions of the spec language over a program's values.
//!
//! It is compiled as the claim of a theorem whose parameters are the values that it names.

use sassure_lang::ir::Input;
use sassure_lang::{Diagnostic, Request, Theorem};
use sassure_program::Extent;

use super::mode::Mode;
use super::program::{Program, Register};

const MAX_BYTES: usize = 4096;
const NAMES: &str = "it may name registers, c[BANK][OFFSET], param0, param1 and so on, tid.x, \
                     ntid.x, ctaid.x, nctaid.x and laneid";

pub struct Precondition {
    pub(crate) text: String,
    pub(crate) theorem: Theorem,
    /// What each of the theorem's parameters stands for.
    pub(crate) operands: Vec<Operand>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Operand {
    Register(Register),
    /// The word at this address of constant memory.
    Constant(u64),
    Parameter(Extent),
    Input(Input),
}

/// The user's text, with an identifier for each operand.
#[derive(Default)]
struct Expression {
    text: String,
    names: Vec<String>,
    operands: Vec<Operand>,
}

/// A condition that is said to hold whenever the second program comes to the head of a loop.
pub struct LoopInvariant {
    /// Of the loop's first instruction.
    pub(crate) offset: u64,
    pub(crate) condition: Precondition,
}

impl Precondition {
    /// Names mean what they do in `program`.
    pub fn new(text: &str, program: Program, mode: Mode) -> Result<Precondition, Diagnostic> {
        let has_registers = mode == Mode::Listings;
        Precondition::read("--assume", text, program, mode, has_registers)
    }

    fn read(
        option: &str,
        text: &str,
        program: Program,
        mode: Mode,
        has_registers: bool,
    ) -> Result<Precondition, Diagnostic> {
        if text.len() > MAX_BYTES {
            let message = format!("{option} takes at most {MAX_BYTES} bytes");
            return Err(Diagnostic::limit(message));
        }
        let in_context = |error: Diagnostic| error.about(format!("{option} `{}`", text.trim()));
        let expression =
            Expression::read(text, program, mode, has_registers).map_err(in_context)?;
        Ok(Precondition {
            text: text.trim().to_owned(),
            theorem: expression.compile(program).map_err(in_context)?,
            operands: expression.operands,
        })
    }
}

impl LoopInvariant {
    /// The text is `OFFSET: CONDITION`. Names mean what they do in `program`.
    pub fn new(text: &str, program: Program, mode: Mode) -> Result<LoopInvariant, Diagnostic> {
        let parts = text.split_once(':');
        let Some((offset, condition)) =
            parts.and_then(|(offset, rest)| Some((number(offset.trim())?, rest)))
        else {
            let message = "--invariant starts with the offset of a loop, as in `0x120: R4 < 32`";
            return Err(Diagnostic::usage(message));
        };
        Ok(LoopInvariant {
            offset,
            condition: Precondition::read("--invariant", condition, program, mode, true)?,
        })
    }
}

impl Expression {
    fn read(
        mut rest: &str,
        program: Program,
        mode: Mode,
        has_registers: bool,
    ) -> Result<Expression, Diagnostic> {
        let mut expression = Expression::default();
        while let Some(next) = rest.chars().next() {
            let word = first_word(rest);
            rest = &rest[word.len().max(next.len_utf8())..];
            match Operand::named(word, program) {
                Some(Operand::Register(_)) if !has_registers => {
                    return Err(Diagnostic::usage(format!(
                        "a kernel's registers have no starting values, so `{word}` means nothing"
                    )));
                }
                Some(Operand::Parameter(_)) if mode == Mode::Listings => {
                    return Err(Diagnostic::usage("a listing has no parameters"));
                }
                Some(operand) => expression.push_operand(word, operand),
                None if !word.is_empty() => expression.text += word,
                // These could end the theorem that the text is put in.
                None if matches!(next, '{' | '}' | '"' | ';' | '#') => {
                    let message = format!("`{next}` has no place in it");
                    return Err(Diagnostic::malformed(message));
                }
                None if next.is_whitespace() || next == '\u{feff}' => expression.text.push(' '),
                None => expression.text.push(next),
            }
        }
        Ok(expression)
    }

    fn push_operand(&mut self, word: &str, operand: Operand) {
        let name = word.replace(['.', '[', ']'], "_");
        self.text += &name;
        if !self.names.contains(&name) {
            self.names.push(name);
            self.operands.push(operand);
        }
    }

    fn compile(&self, program: Program) -> Result<Theorem, Diagnostic> {
        let named = self.names.iter().zip(&self.operands);
        let parameters: Vec<String> = named
            .map(|(name, operand)| format!("{name}: u{}", operand.width(program)))
            .collect();
        let source = format!(
            "language 1\nisa assumption {{ theorem assumption({}) {{ code {{}} ensures\n{}\n}} }}\n",
            parameters.join(", "),
            self.text,
        );
        let request = Request {
            texts: vec![("--assume".to_owned(), source)],
            ..Request::default()
        };
        let mut isas = sassure_lang::compile(&request).map_err(|errors| {
            let message = errors.0.first().map(|first| first.message.clone());
            Diagnostic::malformed(message.unwrap_or_default()).help(NAMES.to_owned())
        })?;
        isas.pop()
            .and_then(|mut isa| isa.theorems.pop())
            .filter(|theorem| theorem.terms.variables(theorem.ensures).is_some())
            .ok_or_else(|| Diagnostic::unsupported("it may use only integer arithmetic"))
    }
}

impl Operand {
    fn named(word: &str, program: Program) -> Option<Operand> {
        let lower = word.to_ascii_lowercase();
        if let Some(indices) = lower.strip_prefix("c[")
            && let Some(indices) = indices.strip_suffix(']')
            && let Some((bank, offset)) = indices.split_once("][")
        {
            let bank = number(bank).filter(|&bank| bank < 32)?;
            let offset = number(offset).filter(|offset| offset % 4 == 0 && offset >> 16 == 0)?;
            return Some(Operand::Constant(bank << 32 | offset));
        }
        if let Some(index) = lower.strip_prefix("param") {
            let index: usize = index.parse().ok()?;
            let extent = *program.kernel().parameters.get(index)?;
            let fits = (1..=8).contains(&extent.size);
            return fits.then_some(Operand::Parameter(extent));
        }
        if let Some((name, axis)) = lower.split_once('.') {
            let axis = "xyz".find(axis)?;
            return Some(Operand::Input(match name {
                "tid" => Input::Thread(axis),
                "ntid" => Input::BlockDim(axis),
                "ctaid" => Input::Block(axis),
                "nctaid" => Input::GridDim(axis),
                _ => return None,
            }));
        }
        if let Some(register) = program.isa().register_named(word) {
            return Some(Operand::Register(register));
        }
        (lower == "laneid").then_some(Operand::Input(Input::Lane))
    }

    fn width(self, program: Program) -> u32 {
        match self {
            Operand::Register((file, _)) => program.isa()[file].width,
            Operand::Parameter(extent) => 8 * extent.size as u32,
            Operand::Constant(_) | Operand::Input(_) => 32,
        }
    }
}

/// The word at the start, with an axis after it or the two brackets of a constant. It may be empty.
fn first_word(text: &str) -> &str {
    let end = text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    let suffix_length = match rest.as_bytes() {
        [b'[', ..] if word.eq_ignore_ascii_case("c") => {
            rest.match_indices(']').nth(1).map_or(0, |(at, _)| at + 1)
        }
        [b'.', axis, ..] if !word.is_empty() && b"xyz".contains(&axis.to_ascii_lowercase()) => 2,
        _ => 0,
    };
    &text[..word.len() + suffix_length]
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16).ok(),
        None => text.parse().ok(),
    }
}
