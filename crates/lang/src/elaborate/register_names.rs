//! The other names of registers, such as `sp`, and the check that each means one thing.

use super::checks::fitting;
use super::globals::Globals;
use crate::ast::{self, Word};
use crate::inherit::declared_twice;
use crate::registers::{RegisterAlias, RegisterFile};
use crate::source::{Checked, Problem};

pub fn aliases(source: &ast::Registers, number_width: u32) -> Checked<Vec<RegisterAlias>> {
    let mut aliases = Vec::new();
    for (name, number) in &source.names {
        aliases.push(RegisterAlias {
            name: name.value.clone(),
            number: fitting(number, number_width)?,
        });
    }
    Ok(aliases)
}

/// Refuses an alias that also names another register or an item. Assembly ignores letter case.
pub fn check_aliases(globals: &Globals) -> Checked<()> {
    let wired = globals.files.iter().filter_map(|file| file.wired.as_ref());
    let mut taken: Vec<&Word> = wired.map(|wired| &wired.name).collect();
    for (name, _) in globals.files.iter().flat_map(|file| &file.names) {
        let is_alike = |other: &&&Word| other.value.eq_ignore_ascii_case(&name.value);
        if let Some(first) = taken.iter().find(is_alike) {
            return Err(declared_twice(name, first));
        }
        if let Some(item) = globals.items.get(name.value.as_str())
            && !matches!(item.kind, ast::ItemKind::Instr(_))
        {
            return Err(declared_twice(name, &item.name));
        }
        let mut files = globals.isa.files.iter();
        if let Some(file) = files.find(|file| is_numbered_name(file, &name.value)) {
            let message = format!(
                "`{}` reads as a numbered register of `{}`",
                name.value, file.name
            );
            return Err(Problem::new(name.span, message));
        }
        taken.push(name);
    }
    Ok(())
}

fn is_numbered_name(file: &RegisterFile, name: &str) -> bool {
    let Some(prefix) = &file.prefix else {
        return false;
    };
    name.split_at_checked(prefix.len())
        .is_some_and(|(start, digits)| {
            let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
            is_number && start.eq_ignore_ascii_case(prefix)
        })
}
