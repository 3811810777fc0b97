//! An instruction's scheduling control, by the names that every ISA gives its fields.

use sassure_codec::Instruction;
use sassure_lang::{Form, Role};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Control {
    pub stall: u8,
    /// The `yield` bit: the warp asks to go on.
    pub stays: bool,
    pub write: Option<u8>,
    pub read: Option<u8>,
    pub wait: u8,
    /// One bit for each of [`Fields::reuse`].
    pub reuse: u8,
}

impl Control {
    /// The scoreboards that it takes, as a mask.
    pub fn taken(self) -> u8 {
        [self.write, self.read].into_iter().flatten().fold(0, |all, number| all | 1 << number)
    }
}

/// Where a form has its control.
pub struct Fields {
    /// `stall`, `yield`, `write_barrier`, `read_barrier` and `wait`.
    scheduling: [Option<usize>; 5],
    /// Each reuse flag, and the register field that it is for.
    pub reuse: Vec<(usize, usize)>,
}

impl Fields {
    pub fn new(form: &Form) -> Fields {
        let flags = form.fields.iter().enumerate().filter(|(_, field)| field.role == Role::Control);
        let reuse = flags
            .filter_map(|(flag, field)| Some((flag, form.field_named(field.name.strip_suffix(".reuse")?)?)));
        Fields {
            scheduling: ["stall", "yield", "write_barrier", "read_barrier", "wait"]
                .map(|name| form.field_named(name)),
            reuse: reuse.take(u8::BITS as usize).collect(),
        }
    }

    /// A scoreboard field names none with any number from `scoreboards` on.
    pub fn read(&self, instruction: &Instruction, scoreboards: u32) -> Control {
        let [stall, stays, write, read, wait] =
            self.scheduling.map(|field| Some(instruction.fields[field?] as u8));
        let [write, read] = [write, read].map(|held| held.filter(|&number| u32::from(number) < scoreboards));
        let reuse = self
            .reuse
            .iter()
            .rev()
            .fold(0, |all, &(flag, _)| all << 1 | u8::from(instruction.fields[flag] != 0));
        Control {
            stall: stall.unwrap_or(1),
            stays: stays != Some(0),
            write,
            read,
            wait: wait.unwrap_or(0),
            reuse,
        }
    }

    pub fn write(&self, form: &Form, instruction: &mut Instruction, control: Control) {
        let values = [
            Some(control.stall),
            Some(control.stays.into()),
            control.write,
            control.read,
            Some(control.wait),
        ];
        for (field, value) in
            self.scheduling.iter().zip(values).filter_map(|(field, value)| Some(((*field)?, value)))
        {
            instruction.fields[field] = value.map_or(form.fields[field].default, u64::from);
        }
        for (nth, &(flag, _)) in self.reuse.iter().enumerate() {
            instruction.fields[flag] = u64::from(control.reuse >> nth & 1);
        }
    }

    pub fn longest_stall(&self, form: &Form) -> u8 {
        self.scheduling[0].map_or(1, |stall| sassure_lang::ir::mask(form.fields[stall].width.min(8)) as u8)
    }
}
