//! A kernel's code as a list of instructions, and the searches in it that editing a cubin needs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use sassure_codec::{Codec, Instruction};
use sassure_lang::ir::{Action, Behaviour, Input, Node, Term};
use sassure_lang::timing::Class;
use sassure_lang::{Diagnostic, FieldKind, Form, Isa};

use crate::module::{Code, Kernel, Statement, Unreadable};

/// How many instructions before a call the compiler may load its return offset.
pub(crate) const MAX_BEFORE_CALL: usize = 256;

#[derive(Clone)]
pub struct Decoded<'c> {
    pub codec: &'c Codec,
    pub entries: Vec<Entry>,
    /// The offset that one more instruction would have.
    end: u64,
    /// Each entry's [`Statement::written`], for code that came as statements.
    written: Vec<Option<String>>,
    /// As [`Kernel::function_pointers`].
    function_pointers: BTreeMap<u64, u64>,
}

#[derive(Clone)]
pub struct Entry {
    pub offset: u64,
    pub instruction: Result<Instruction, Unreadable>,
}

impl<'c> Decoded<'c> {
    /// Fails if the code is not a whole number of instructions.
    pub fn new(codec: &'c Codec, code: &Code) -> Result<Self, Diagnostic> {
        match code {
            Code::Bytes(bytes) => Decoded::of_bytes(codec, bytes),
            Code::Instructions(statements) => Ok(Decoded::of_statements(codec, statements)),
        }
    }

    /// The code of a linked kernel, in which a jump may also go to a pointer to a function.
    pub fn of_kernel(codec: &'c Codec, kernel: &Kernel) -> Result<Self, Diagnostic> {
        Ok(Decoded {
            function_pointers: kernel.function_pointers.clone(),
            ..Decoded::new(codec, &kernel.code)?
        })
    }

    pub fn of_bytes(codec: &'c Codec, bytes: &[u8]) -> Result<Self, Diagnostic> {
        let mut entries = Vec::new();
        for slot in codec.slots(bytes) {
            let slot = slot?;
            let instruction = codec.decode(slot.word);
            entries.push(Entry {
                offset: slot.offset,
                instruction: instruction.ok_or_else(|| Unreadable::Word(slot.hex())),
            });
        }
        Ok(Decoded::of_entries(codec, entries, bytes))
    }

    pub(crate) fn of_entries(codec: &'c Codec, entries: Vec<Entry>, bytes: &[u8]) -> Self {
        Decoded {
            codec,
            entries,
            end: codec.instruction_offset(bytes.len() as u64),
            written: Vec::new(),
            function_pointers: BTreeMap::new(),
        }
    }

    /// The instructions, each at the offset that it would have as code.
    pub fn of_instructions(codec: &'c Codec, instructions: &[Instruction]) -> Self {
        let mut entries = Vec::new();
        let mut offset = codec.instruction_offset(0);
        for instruction in instructions {
            entries.push(Entry {
                offset,
                instruction: Ok(instruction.clone()),
            });
            offset = codec.instruction_offset(offset + codec.form(instruction).stride());
        }
        Decoded {
            codec,
            entries,
            end: offset,
            written: Vec::new(),
            function_pointers: BTreeMap::new(),
        }
    }

    /// With no encoding, a statement's offset is its index.
    fn of_statements(codec: &'c Codec, statements: &[Statement]) -> Self {
        let entries = (0..).zip(statements).map(|(offset, statement)| Entry {
            offset,
            instruction: statement.instruction.clone(),
        });
        let written = statements.iter().map(|statement| statement.written.clone());
        Decoded {
            codec,
            entries: entries.collect(),
            end: statements.len() as u64,
            written: written.collect(),
            function_pointers: BTreeMap::new(),
        }
    }

    /// The instruction at this index, if there is one and the spec defines it.
    pub fn instruction(&self, index: usize) -> Option<&Instruction> {
        self.entries.get(index)?.instruction.as_ref().ok()
    }

    /// The offset that the instruction at this index names as its target, if it names one.
    pub fn target(&self, index: usize) -> Option<u64> {
        let instruction = self.instruction(index)?;
        let (_, target) = self.codec.target(instruction, self.entries[index].offset)?;
        Some(target)
    }

    /// Each instruction that the spec defines, with its offset.
    pub fn known(&self) -> impl Iterator<Item = (u64, &Instruction)> {
        self.entries
            .iter()
            .filter_map(|entry| Some((entry.offset, entry.instruction.as_ref().ok()?)))
    }

    /// The index of the instruction that a jump to `target` reaches. The end of the code counts as
    /// one.
    pub fn index_of(&self, target: u64) -> Option<usize> {
        let target = if target > self.end {
            *self.function_pointers.get(&target)?
        } else {
            target
        };
        let offset = self.codec.instruction_offset(target);
        match self
            .entries
            .binary_search_by_key(&offset, |entry| entry.offset)
        {
            Ok(index) => Some(index),
            Err(_) => (offset == self.end).then_some(self.entries.len()),
        }
    }

    /// The instruction at this index as text, for messages.
    pub fn text(&self, index: usize) -> String {
        if let Some(Some(written)) = self.written.get(index) {
            return written.clone();
        }
        let entry = &self.entries[index];
        match &entry.instruction {
            Ok(instruction) => self.codec.text(instruction, entry.offset),
            Err(unreadable) => unreadable.to_string(),
        }
    }

    /// Why the statement at this index cannot be read, with its place, if it cannot.
    pub fn unreadable(&self, index: usize) -> Option<&str> {
        match &self.entries[index].instruction {
            Err(Unreadable::Statement(reason)) => Some(reason),
            Err(Unreadable::Word(_)) | Ok(_) => None,
        }
    }

    /// The index of the instruction that loads a call's return offset as a number, and the field
    /// that holds it.
    pub fn return_loader(&self, call: usize) -> Option<(usize, usize)> {
        let next = self.entries.get(call + 1);
        let return_offset = next.map_or(self.end, |entry| entry.offset);
        let mut earlier = (call.saturating_sub(MAX_BEFORE_CALL)..call).rev();
        earlier.find_map(|index| {
            let field = field_holding(self.codec, self.instruction(index)?, return_offset)?;
            Some((index, field))
        })
    }

    /// True if a class with this property lists the instruction's mnemonic.
    pub fn is_in_class(
        &self,
        instruction: &Instruction,
        property: impl Fn(&Class) -> bool,
    ) -> bool {
        is_in_class(self.codec.isa(), self.codec.form(instruction), property)
    }

    /// The indices of the branches and calls that go where a register says. Returns are not among
    /// them.
    pub fn indirect_jumps(&self) -> Vec<usize> {
        let mut jumps = self.with_behaviour(has_computed_jump);
        jumps.retain(|&index| !self.has_class(index, |class| class.returns));
        jumps
    }

    /// True if the code calls a function by an offset that a register holds.
    pub fn calls_by_offset(&self) -> bool {
        let mut jumps = self.indirect_jumps();
        jumps.retain(|&index| {
            self.instruction(index)
                .is_some_and(|jump| self.codec.behaviour(jump).is_ok_and(is_relative))
        });
        self.may_be_calls(&jumps)
    }

    /// The indices of the instructions that give their own address.
    pub fn counter_readers(&self) -> Vec<usize> {
        match self.codec.role("read_counter") {
            Ok(example) => self.indices(|instruction| instruction.form == example.form),
            Err(_) => Vec::new(),
        }
    }

    /// The indices of the instructions whose behaviour has a property, before their fields are put
    /// in.
    pub(crate) fn with_behaviour(&self, property: impl Fn(&Behaviour) -> bool) -> Vec<usize> {
        // Many instructions share one behaviour, so each is asked once.
        let mut answers = FxHashMap::default();
        self.indices(|instruction| {
            let form = self.codec.form(instruction);
            let Some(behaviour) = form.behaviour(&instruction.fields) else {
                return false;
            };
            *answers
                .entry(std::ptr::from_ref(behaviour))
                .or_insert_with(|| property(behaviour))
        })
    }

    /// The indices of the instructions whose mnemonics a role lists.
    pub(crate) fn in_role(&self, role: &str) -> Vec<usize> {
        let Some(stems) = self.codec.isa().roles.get(role) else {
            return Vec::new();
        };
        let stems: Vec<&str> = stems.split_whitespace().collect();
        let isa = self.codec.isa();
        self.indices(|instruction| stems.contains(&stem(isa, &isa[instruction.form])))
    }

    /// True if any of these jumps may be a call. A return address may be pushed apart from the
    /// jump, which is then a plain branch.
    fn may_be_calls(&self, jumps: &[usize]) -> bool {
        if jumps.is_empty() {
            return false;
        }
        let is_call = |&index: &usize| self.has_class(index, |class| class.calls);
        jumps.iter().any(is_call) || self.with_behaviour(only_pushes).iter().any(is_call)
    }

    fn has_class(&self, index: usize, property: impl Fn(&Class) -> bool) -> bool {
        self.instruction(index)
            .is_some_and(|instruction| self.is_in_class(instruction, property))
    }

    fn indices(&self, mut is_chosen: impl FnMut(&Instruction) -> bool) -> Vec<usize> {
        (0..self.entries.len())
            .filter(|&index| self.instruction(index).is_some_and(&mut is_chosen))
            .collect()
    }
}

/// True if a class with this property lists the form's mnemonic.
pub(crate) fn is_in_class(isa: &Isa, form: &Form, property: impl Fn(&Class) -> bool) -> bool {
    let stem = stem(isa, form);
    let classes = isa.timing.classes.iter();
    classes
        .filter(|class| property(class))
        .flat_map(|class| &class.members)
        .any(|member| member.stem == stem)
}

/// The mnemonic without its modifiers.
fn stem<'i>(isa: &'i Isa, form: &Form) -> &'i str {
    let name = &isa[form.instr].name;
    name.split('.').next().unwrap_or(name)
}

/// The instruction's whole-word immediates: each field, and its value.
pub fn immediates<'a>(
    codec: &'a Codec,
    instruction: &'a Instruction,
) -> impl Iterator<Item = (usize, u64)> + 'a {
    let fields = codec.form(instruction).fields.iter().enumerate();
    fields
        .filter(|(_, field)| field.width == 32)
        .filter(|(_, field)| matches!(field.kind, FieldKind::Unsigned | FieldKind::Signed))
        .map(|(index, _)| (index, instruction.fields[index]))
}

/// The instruction's whole-word immediate that is `value`, if it has one.
pub(crate) fn field_holding(codec: &Codec, instruction: &Instruction, value: u64) -> Option<usize> {
    immediates(codec, instruction)
        .find(|&(_, held)| held == value)
        .map(|(field, _)| field)
}

/// True if the behaviour depends on where its instruction is.
pub(crate) fn is_relative(behaviour: &Behaviour) -> bool {
    let terms = &behaviour.terms;
    terms
        .iter()
        .any(|term| terms.node(term) == Node::Input(Input::Pc))
}

/// True if each thread goes where one of its own operands says.
pub(crate) fn has_computed_jump(behaviour: &Behaviour) -> bool {
    behaviour.effects.iter().any(|effect| match effect.action {
        Action::Jump(target) => comes_from_own_operand(behaviour, target),
        _ => false,
    })
}

fn comes_from_own_operand(behaviour: &Behaviour, root: Term) -> bool {
    let terms = &behaviour.terms;
    let mut has_operand = false;
    for term in terms.cone([root]) {
        match terms.node(term) {
            Node::Gather(..) => return false,
            Node::Register(_, number) => has_operand |= terms.as_constant(number).is_none(),
            Node::Outcome(effect) => {
                has_operand |= matches!(behaviour.effects[effect].action, Action::Load { .. });
            }
            _ => {}
        }
    }
    has_operand
}

fn only_pushes(behaviour: &Behaviour) -> bool {
    let actions = || behaviour.effects.iter().map(|effect| &effect.action);
    actions().any(|action| matches!(action, Action::Push { .. }))
        && !actions().any(|action| matches!(action, Action::Jump(_)))
}
