//! `TP_instructions.vhd`: code, as a `case` with an arm for each 32 bits.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::LazyLock;

use regex_lite::Regex;
use sassure_codec::Codec;
use sassure_lang::Diagnostic;

use super::vhdl;

const OUTPUT: &str = "instruction_out";

static ARM: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\bwhen\s+(\w+)\s*=>\s*instruction_out\s*<=([^=]*)$").expect("it is sound"));

/// Whether some line starts as an arm does.
pub fn is_in(text: &str) -> bool {
    let may_be_arm = |line: &&str| line.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("when"));
    crate::lines::lines(text)
        .map(str::trim_start)
        .filter(may_be_arm)
        .any(|line| line.to_ascii_lowercase().contains(OUTPUT))
}

pub fn read(path: &str, text: &str) -> Result<Vec<u8>, Diagnostic> {
    let (source, mut halves) = (vhdl::source(path, text), BTreeMap::new());
    let assigns =
        |statement: &&str| statement.split(OUTPUT).skip(1).any(|rest| rest.trim_start().starts_with("<="));
    for statement in source.text.split(';').filter(assigns) {
        let arm =
            ARM.captures(statement).filter(|_| statement.matches(OUTPUT).count() == 1).ok_or_else(|| {
                let place = &statement[statement.find(OUTPUT).unwrap_or(0)..];
                source.error(place, r#"expected an arm such as `when 0 => instruction_out <= x"10004205";`"#)
            })?;
        let [choice, value] = arm.extract().1;
        if choice != "others" {
            let (index, half) =
                (vhdl::number(&source, choice, 32)?, vhdl::number(&source, value.trim(), 32)?);
            if halves.insert(index, (choice, half)).is_some() {
                return Err(source.error(choice, format!("there are two arms for {index}")));
            }
        }
    }
    if let Some((missing, (_, (choice, _)))) =
        (0..).zip(&halves).find(|(wanted, (index, _))| wanted != *index)
    {
        return Err(source.error(choice, format!("there is no arm for {missing}")));
    }
    match vhdl::constants(&source).find(|(name, _)| name.ends_with("_instructions")) {
        Some((_, count)) if vhdl::number(&source, count, 32)? as usize != halves.len() => {
            Err(source
                .error(count, format!("FlexGripPlus loads this many arms, and there are {}", halves.len())))
        }
        None if halves.is_empty() => Err(Diagnostic::new(format!("{path} is not an instruction memory"))),
        _ => Ok(halves.values().flat_map(|(_, half)| half.to_le_bytes()).collect()),
    }
}

/// Each instruction's text is a comment.
pub fn write(codec: &Codec, code: &[u8]) -> Result<String, String> {
    if !codec.isa().answers_to(super::ISA) {
        return Err(format!("an instruction memory is for {}, not {}", super::ISA, codec.isa().name));
    }
    let (halves, []) = code.as_chunks::<4>() else {
        return Err("an instruction memory holds whole 32-bit words".to_owned());
    };
    let known = codec.slots(code).flatten().filter_map(|slot| Some((slot.offset, codec.decode(slot.word)?)));
    let (instructions, mut arms) = (BTreeMap::from_iter(known), String::new());
    for (index, half) in (0u64..).zip(halves) {
        let _ = write!(arms, "\t\t\twhen {index} => {OUTPUT} <= x\"{:08x}\";", u32::from_le_bytes(*half));
        if let Some(instruction) = instructions.get(&(4 * index)) {
            let text = codec.text(instruction, 4 * index).replace(char::is_control, " ");
            let _ = write!(arms, "   -- {:04x}  {text};", 4 * index);
        }
        arms.push('\n');
    }
    let template = include_str!("instructions.vhd");
    Ok(template.replace("{count}", &halves.len().to_string()).replace("{arms}", &arms))
}
