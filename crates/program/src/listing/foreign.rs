//! What other tools put in a listing: `cuobjdump`, `nvdisasm`, maxas and CuAssembler.

use std::fmt;

use super::syntax::split_label;

/// A line that is another tool's own.
pub enum Foreign<'t> {
    /// It says nothing of the code.
    Banner,
    Isa(String),
    Kernel(&'t str),
    /// A section that is not code, up to the next kernel.
    Data(&'t str),
}

const BANNERS: [&str; 13] = [
    "Fatbin ",
    "====",
    "....",
    "arch =",
    "code version =",
    "host =",
    "compile_size =",
    "producer =",
    "identifier =",
    "compressed",
    "has debug info",
    "ptxasOptions =",
    "member ",
];
/// These describe the container, which bare code does not have.
const ELF_DIRECTIVES: [&str; 11] = [
    ".headerflags",
    ".elftype",
    ".sectioninfo",
    ".sectionflags",
    ".sectionentsize",
    ".align",
    ".global",
    ".weak",
    ".type",
    ".size",
    ".other",
];

const WORD_OPENING: &str = "/* 0x";

const SCOREBOARDS: u32 = 6;
const NO_SCOREBOARD: u32 = 7;

/// True if it starts as nearly every instruction does, and as no directive or other tool's line.
#[inline]
pub fn is_plainly_instruction(line: &str) -> bool {
    matches!(
        line.as_bytes(),
        [b'@' | b'A'..=b'Z', b'!' | b'0'..=b'9' | b'A'..=b'Z', ..]
    )
}

pub fn recognise(line: &str) -> Option<Foreign<'_>> {
    if is_plainly_instruction(line) {
        return None;
    }
    let (first, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let rest = rest.trim();
    match first {
        "Function" => Some(Foreign::Kernel(rest.strip_prefix(':')?.trim())),
        "code" if let Some(number) = rest.strip_prefix("for sm_") => Some(isa_numbered(number)),
        ".target" => Some(isa_numbered(rest.strip_prefix("sm_")?)),
        ".headerflags" if let Some((_, number)) = rest.split_once("EF_CUDA_SM") => {
            let digits = number.split(|c: char| !c.is_ascii_digit()).next()?;
            let is_specific = rest.contains("EF_CUDA_ACCELERATORS");
            let letter = if is_specific { "a" } else { "" };
            Some(isa_numbered(&format!("{digits}{letter}")))
        }
        ".section" => {
            let name = rest.split(',').next()?.trim();
            Some(match name.strip_prefix(".text.") {
                Some(kernel) => Foreign::Kernel(kernel),
                None => Foreign::Data(name),
            })
        }
        _ if ELF_DIRECTIVES.contains(&first) => Some(Foreign::Banner),
        _ if BANNERS.iter().any(|banner| line.starts_with(banner)) => Some(Foreign::Banner),
        _ => None,
    }
}

/// The ISA whose number the text starts with, and any variant's letter.
fn isa_numbered(text: &str) -> Foreign<'static> {
    let digits: String = text.chars().take_while(char::is_ascii_digit).collect();
    let letter = text[digits.len()..]
        .get(..1)
        .filter(|letter| ["a", "f"].contains(letter));
    Foreign::Isa(format!("sm_{digits}{}", letter.unwrap_or_default()))
}

/// Without the braces that `nvdisasm` puts round a dual-issued pair.
pub fn unbraced(line: &str) -> &str {
    let line = line.strip_prefix('{').unwrap_or(line).trim_start();
    let count = |text: &str, brace| memchr::memchr_iter(brace, text.as_bytes()).count();
    match line.strip_suffix('}') {
        Some(rest) if ends_in_open_brace(rest) => line,
        Some(rest) if count(rest, b'{') == count(rest, b'}') => rest.trim_end(),
        _ => line,
    }
}

/// True if the last brace of the text opens, as that of an annotation does.
fn ends_in_open_brace(text: &str) -> bool {
    let bytes = text.as_bytes();
    memchr::memrchr2(b'{', b'}', bytes).is_some_and(|last| bytes[last] == b'{')
}

/// False if no line of the text has any [`commented_words`].
pub fn has_commented_words(text: &str) -> bool {
    memchr::memmem::find(text.as_bytes(), WORD_OPENING.as_bytes()).is_some()
}

/// The 64-bit words that stand in comments, as `/* 0x001fc400fe2007f6 */`.
pub fn commented_words(line: &str) -> Vec<u64> {
    line.split(WORD_OPENING)
        .skip(1)
        .filter_map(|comment| comment.split_once(" */"))
        .filter(|(digits, _)| digits.len() == 16)
        .filter_map(|(digits, _)| u64::from_str_radix(digits, 16).ok())
        .collect()
}

/// The scheduling control that maxas and CuAssembler put before an instruction.
pub struct Control {
    wait: u32,
    read_barrier: u32,
    write_barrier: u32,
    yield_bit: u32,
    stall: u32,
}

/// Writes it as the inside of an annotation.
impl fmt::Display for Control {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "wait={} read_barrier={} write_barrier={} yield={} stall={}",
            self.wait, self.read_barrier, self.write_barrier, self.yield_bit, self.stall
        )
    }
}

/// Something that stands where a control prefix would, and is none.
pub struct BadPrefix<'t>(pub &'t str);

/// Splits a control prefix from the instruction, if it has one.
pub fn split_control(line: &str) -> Result<(Option<Control>, &str), BadPrefix<'_>> {
    if memchr::memchr(b':', line.as_bytes()).is_none() {
        return Ok((None, line));
    }
    let bracketed = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let (prefix, rest) = bracketed
        .or_else(|| line.split_once(char::is_whitespace))
        .unwrap_or((line, ""));
    if prefix.bytes().filter(|&byte| byte == b':').count() < 4 {
        return Ok((None, line));
    }
    let upper = prefix.to_ascii_uppercase();
    let parts: Vec<&str> = upper.split(':').map(str::trim).collect();
    let control = match bracketed {
        Some(_) => cuassembler(&parts),
        None => maxas(&parts),
    };
    let control = control.ok_or(BadPrefix(prefix))?;
    Ok((Some(control), rest.trim_start()))
}

/// True if the line starts with a control prefix, or with a bad one.
pub fn has_prefix(line: &str) -> bool {
    !matches!(split_control(line), Ok((None, _)))
}

/// The line after its control prefix, if that is sound.
pub fn without_prefix(line: &str) -> &str {
    split_control(line).map_or(line, |(_, text)| text)
}

/// As [`split_label`], but a control prefix, whose first part may look like a label, is none.
pub fn split_true_label(line: &str) -> Option<(&str, &str)> {
    split_label(line).filter(|_| !has_prefix(line))
}

/// Reads `01:-:2:Y:d`: a wait mask in hex, scoreboards counted from 1, and a stall in hex.
fn maxas(parts: &[&str]) -> Option<Control> {
    let &[wait, read, write, yields, stall] = parts else {
        return None;
    };
    let wait = match wait {
        "--" => 0,
        _ => u32::from_str_radix(wait, 16).ok()?,
    };
    Some(Control {
        wait,
        read_barrier: scoreboard(read, 1)?,
        write_barrier: scoreboard(write, 1)?,
        yield_bit: yield_bit(yields)?,
        stall: u32::from_str_radix(stall, 16).ok()?,
    })
}

/// Reads `B0-2---:R-:W1:Y:S04`. Older versions put the reuse flags first, which the text repeats.
fn cuassembler(parts: &[&str]) -> Option<Control> {
    let (&[wait, read, write, yields, stall] | &[_, wait, read, write, yields, stall]) = parts
    else {
        return None;
    };
    Some(Control {
        wait: wait_mask(wait.strip_prefix('B')?)?,
        read_barrier: scoreboard(read.strip_prefix('R')?, 0)?,
        write_barrier: scoreboard(write.strip_prefix('W')?, 0)?,
        yield_bit: yield_bit(yields)?,
        stall: stall.strip_prefix('S')?.parse().ok()?,
    })
}

/// Reads `0-2---`, in which each scoreboard has its own place.
fn wait_mask(marks: &str) -> Option<u32> {
    if marks.len() != SCOREBOARDS as usize {
        return None;
    }
    let mut mask = 0;
    for (place, mark) in (0..).zip(marks.chars()) {
        if mark.to_digit(SCOREBOARDS) == Some(place) {
            mask |= 1 << place;
        } else if mark != '-' {
            return None;
        }
    }
    Some(mask)
}

/// `first` is what the tool calls scoreboard 0.
fn scoreboard(text: &str, first: u32) -> Option<u32> {
    if text == "-" {
        return Some(NO_SCOREBOARD);
    }
    let number = text.parse::<u32>().ok()?.checked_sub(first)?;
    (number < SCOREBOARDS).then_some(number)
}

/// Both tools write `Y` where the bit is clear.
fn yield_bit(text: &str) -> Option<u32> {
    match text {
        "Y" => Some(0),
        "-" => Some(1),
        _ => None,
    }
}
