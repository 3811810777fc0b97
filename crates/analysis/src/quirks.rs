//! The instructions that an implementation runs otherwise than the spec says.

use sassure_lang::Quirk;
use sassure_program::Decoded;

/// An instruction that has a quirk.
pub struct Meeting<'c> {
    /// The instruction's index.
    pub at: usize,
    pub quirk: &'c Quirk,
}

/// Each quirk of each instruction, in the order of the code.
pub fn meetings<'c>(code: &Decoded<'c>) -> Vec<Meeting<'c>> {
    let mut meetings = Vec::new();
    for at in 0..code.entries.len() {
        let Some(instruction) = code.instruction(at) else {
            continue;
        };
        let is_next = |text: &String| at + 1 < code.entries.len() && code.text(at + 1) == *text;
        let mut told: Vec<&str> = Vec::new();
        for quirk in &code.codec.form(instruction).quirks {
            let is_harmless = quirk.unless_followed_by.as_ref().is_some_and(is_next);
            // Two operands may have the same quirk.
            let is_new = !told.contains(&quirk.message.as_str());
            if is_new && !is_harmless && quirk.applies(&instruction.fields) {
                told.push(&quirk.message);
                meetings.push(Meeting { at, quirk });
            }
        }
    }
    meetings
}
