//! Plain instances of a form, for messages and manuals.

use sassure_lang::ir::mask;
use sassure_lang::{FieldKind, FormId, Pattern, Syntax};

use crate::{Codec, Instruction};

impl Codec {
    /// Every field at its default, but with a different register in each operand that is printed.
    pub fn example(&self, id: FormId) -> Instruction {
        let form = &self.isa[id];
        let fields = form.fields.iter().map(|field| field.default).collect();
        let mut defaults = Instruction { form: id, fields, residue: Pattern::union(&form.ignored).value };
        if !self.isa.is_encoded() {
            self.choose_modifiers(&mut defaults);
        }
        let mut shown = self.print(&defaults, 0, false).shown;
        // With no encoding, an operand may be a number until its register field is given one.
        if let Some(plain) = form.spellings.last().filter(|_| !self.isa.is_encoded()) {
            visit_alternatives(&plain.syntax, &mut |field| shown[field] = true);
        }
        self.renumber(defaults, |field| shown[field])
    }

    /// Changes flags and enums, one at a time, for as long as that makes fewer rules break.
    fn choose_modifiers(&self, instruction: &mut Instruction) {
        let form = self.form(instruction);
        let broken = |fields: &[u64]| {
            let values = form.terms.evaluate_with(fields);
            form.constraints
                .iter()
                .chain(&form.legality)
                .filter(|rule| values[rule.holds.index()] == 0)
                .count()
        };
        let choices = form.fields.iter().enumerate().flat_map(|(index, field)| match field.kind {
            FieldKind::Enum(id) => {
                self.isa[id].variants.iter().map(|variant| (index, variant.value)).collect()
            }
            FieldKind::Flag => vec![(index, 1)],
            _ => Vec::new(),
        });
        while let faults @ 1.. = broken(&instruction.fields) {
            let changed = choices.clone().map(|(index, value)| {
                let mut fields = instruction.fields.clone();
                fields[index] = value;
                fields
            });
            match changed.min_by_key(|fields| broken(fields)) {
                Some(fields) if broken(&fields) < faults => instruction.fields = fields,
                _ => return,
            }
        }
    }

    /// Numbers these register fields in the order of the text, as far as the form's rules allow.
    pub fn renumber(&self, mut instruction: Instruction, is_chosen: impl Fn(usize) -> bool) -> Instruction {
        let (form, mut order) = (self.form(&instruction), Vec::new());
        if let Some(plain) = form.spellings.last() {
            Syntax::visit_fields(&plain.syntax, &mut |field| order.push(field));
        }
        let mut chosen: Vec<_> = form.registers.iter().filter(|used| is_chosen(used.field)).collect();
        chosen.sort_by_key(|used| order.iter().position(|&field| field == used.field));
        chosen.iter().for_each(|used| instruction.fields[used.field] = form.fields[used.field].default);
        let (values, mut next) =
            (form.terms.evaluate_with(&instruction.fields), vec![0; self.isa.files.len()]);
        let faults =
            |candidate: &Instruction| (!self.is_defined(candidate), self.illegality(candidate).is_some());
        for used in chosen {
            let FieldKind::Register(file) = form.fields[used.field].kind else { continue };
            let count = (values[used.count.index()] as u64).max(1);
            let number = u64::next_multiple_of(next[file.0], count.next_power_of_two());
            let mut candidate = instruction.clone();
            candidate.fields[used.field] = number & mask(form.fields[used.field].width) as u64;
            if faults(&candidate) <= faults(&instruction) {
                (instruction, next[file.0]) = (candidate, number + count);
            }
        }
        instruction
    }
}

/// Calls `visit` on each field in the `else` of an `if`.
fn visit_alternatives(syntax: &[Syntax], visit: &mut impl FnMut(usize)) {
    for part in syntax {
        match part {
            Syntax::If(_, _, otherwise) => Syntax::visit_fields(otherwise, visit),
            Syntax::Part(_, _, inner) => visit_alternatives(inner, visit),
            _ => {}
        }
    }
}
