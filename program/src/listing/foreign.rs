//! What other tools put in a listing: `cuobjdump`, `nvdisasm`, maxas and CuAssembler.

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

pub fn recognise(line: &str) -> Option<Foreign<'_>> {
    let (first, rest) =
        line.split_once(char::is_whitespace).map_or((line, ""), |(first, rest)| (first, rest.trim()));
    let number = |text: &str| {
        Foreign::Isa(format!("sm_{}", text.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default()))
    };
    match first {
        "Function" => Some(Foreign::Kernel(rest.strip_prefix(':')?.trim())),
        "code" if let Some(isa) = rest.strip_prefix("for sm_") => Some(number(isa)),
        ".target" => Some(number(rest.strip_prefix("sm_")?)),
        ".headerflags" if let Some((_, isa)) = rest.split_once("EF_CUDA_SM") => Some(number(isa)),
        ".section" => {
            let name = rest.split(',').next()?.trim();
            Some(name.strip_prefix(".text.").map_or(Foreign::Data(name), Foreign::Kernel))
        }
        _ => (ELF_DIRECTIVES.contains(&first) || BANNERS.iter().any(|banner| line.starts_with(banner)))
            .then_some(Foreign::Banner),
    }
}

/// Without the braces that `nvdisasm` puts round a dual-issued pair.
pub fn unbraced(line: &str) -> &str {
    let line = line.strip_prefix('{').unwrap_or(line).trim_start();
    match line.strip_suffix('}') {
        Some(rest) if rest.matches('{').count() == rest.matches('}').count() => rest.trim_end(),
        _ => line,
    }
}

/// Splits off a control prefix, and gives it as the inside of an annotation. The error is the bad prefix.
pub fn split_control(line: &str) -> Result<(Option<String>, &str), &str> {
    let bracketed = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let (prefix, rest) = bracketed.or_else(|| line.split_once(char::is_whitespace)).unwrap_or((line, ""));
    if bracketed.is_none() && !prefix.contains(':') || prefix.bytes().filter(|&byte| byte == b':').count() < 4
    {
        return Ok((None, line));
    }
    let upper = prefix.to_ascii_uppercase();
    let parts: Vec<&str> = upper.split(':').map(str::trim).collect();
    let control = if bracketed.is_some() { cuassembler(&parts) } else { maxas(&parts) };
    let [wait, read, write, stays, stall] = control.ok_or(prefix)?;
    Ok((
        Some(format!("wait={wait} read_barrier={read} write_barrier={write} yield={stays} stall={stall}")),
        rest.trim_start(),
    ))
}

const NO_SCOREBOARD: u32 = 7;

/// Both tools write `Y` where the bit is clear.
fn yield_bit(text: &str) -> Option<u32> {
    ["Y", "-"].iter().position(|known| *known == text).map(|bit| bit as u32)
}

/// `01:-:2:Y:d`: a wait mask in hex, scoreboards counted from 1, and a stall in hex.
fn maxas(parts: &[&str]) -> Option<[u32; 5]> {
    let &[wait, read, write, yields, stall] = parts else { return None };
    let scoreboard = |text: &str| {
        if text == "-" {
            Some(NO_SCOREBOARD)
        } else {
            text.parse::<u32>().ok()?.checked_sub(1).filter(|&number| number < 6)
        }
    };
    let wait = if wait == "--" { 0 } else { u32::from_str_radix(wait, 16).ok()? };
    Some([
        wait,
        scoreboard(read)?,
        scoreboard(write)?,
        yield_bit(yields)?,
        u32::from_str_radix(stall, 16).ok()?,
    ])
}

/// `B0-2---:R-:W1:Y:S04`. Older versions put the reuse flags first, which the text repeats.
fn cuassembler(parts: &[&str]) -> Option<[u32; 5]> {
    let (&[wait, read, write, yields, stall] | &[_, wait, read, write, yields, stall]) = parts else {
        return None;
    };
    let scoreboard = |text: &str| {
        if text == "-" { Some(NO_SCOREBOARD) } else { text.parse().ok().filter(|&number| number < 6) }
    };
    let awaited = |(place, mark): (usize, char)| {
        if mark == '-' { Some(0) } else { (mark.to_digit(6)? as usize == place).then(|| 1 << place) }
    };
    let wait = wait
        .strip_prefix('B')
        .filter(|marks| marks.len() == 6)?
        .chars()
        .enumerate()
        .map(awaited)
        .sum::<Option<u32>>()?;
    let [read, write] = [read.strip_prefix('R')?, write.strip_prefix('W')?].map(scoreboard);
    Some([wait, read?, write?, yield_bit(yields)?, stall.strip_prefix('S')?.parse().ok()?])
}

/// The 64-bit words that stand in comments, as `/* 0x001fc400fe2007f6 */`.
pub fn commented_words(line: &str) -> impl Iterator<Item = u64> {
    let word = |comment: &str| {
        u64::from_str_radix(comment.split_once(" */").filter(|(digits, _)| digits.len() == 16)?.0, 16).ok()
    };
    const OPENING: &str = "/* 0x";
    // Most lines have none, which `contains` tells much sooner.
    line.contains(OPENING).then(|| line.split(OPENING).skip(1).filter_map(word)).into_iter().flatten()
}
