//! Plain instances of a form, for messages and manuals.

use sassure_lang::ir::mask;
use sassure_lang::{FieldKind, Form, FormId, RegisterUse, Syntax};

use crate::codec::{Codec, Instruction};
use crate::field_text::Layout;

/// How far an instruction is from being a good example. Being undefined is the worse flaw.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Flaws {
    is_undefined: bool,
    is_illegal: bool,
}

impl Codec {
    /// Every field at its default, but with a different register in each operand that is printed.
    pub fn example(&self, id: FormId) -> Instruction {
        let form = &self.isa()[id];
        let is_virtual = !self.isa().is_encoded();
        let mut defaults = Instruction {
            form: id,
            fields: form.fields.iter().map(|field| field.default).collect(),
            residue: self.ignored(id).value,
        };
        if is_virtual {
            self.choose_modifiers(form, &mut defaults.fields);
        }
        let mut shown = self.print(&defaults, Layout::default()).shown;
        // With no encoding, an operand may be a number until its register field is given one.
        if is_virtual && let Some(plain) = form.spellings.last() {
            visit_alternatives(&plain.syntax, &mut |field| shown[field] = true);
        }
        self.renumber(defaults, |field| shown[field])
    }

    /// Numbers these register fields in the order of the text, as far as the form's rules allow.
    pub fn renumber(
        &self,
        mut instruction: Instruction,
        is_chosen: impl Fn(usize) -> bool,
    ) -> Instruction {
        let form = self.form(&instruction);
        let mut chosen = registers_in_text_order(form);
        chosen.retain(|used| is_chosen(used.field));
        for used in &chosen {
            instruction.fields[used.field] = form.fields[used.field].default;
        }
        let values = self.values(&instruction);
        let mut next_free = vec![0u64; self.isa().files.len()];
        for used in chosen {
            let field = &form.fields[used.field];
            let FieldKind::Register(file) = field.kind else {
                continue;
            };
            let count = (values[used.count.index()] as u64).max(1);
            let step = count.next_power_of_two();
            let mut number = next_free[file.0].next_multiple_of(step);
            while self.isa()[file].wired_value(number).is_some() {
                number += step;
            }
            let mut candidate = instruction.clone();
            candidate.fields[used.field] = number & mask(field.width) as u64;
            if self.flaws(&candidate) <= self.flaws(&instruction) {
                instruction = candidate;
                next_free[file.0] = number + count;
            }
        }
        instruction
    }

    fn flaws(&self, instruction: &Instruction) -> Flaws {
        Flaws {
            is_undefined: !self.is_defined(instruction),
            is_illegal: self.illegality(instruction).is_some(),
        }
    }

    /// Hill climbing: changes one flag or enum at a time, for as long as fewer rules then break.
    fn choose_modifiers(&self, form: &Form, fields: &mut Vec<u64>) {
        let mut changes = Vec::new();
        for (index, field) in form.fields.iter().enumerate() {
            match field.kind {
                FieldKind::Enum(id) => {
                    let variants = &self.isa()[id].variants;
                    changes.extend(variants.iter().map(|variant| (index, variant.value)));
                }
                FieldKind::Flag => changes.push((index, 1)),
                _ => {}
            }
        }
        while let broken @ 1.. = count_broken_rules(form, fields) {
            let neighbours = changes.iter().map(|&(index, value)| {
                let mut changed = fields.clone();
                changed[index] = value;
                changed
            });
            match neighbours.min_by_key(|changed| count_broken_rules(form, changed)) {
                Some(best) if count_broken_rules(form, &best) < broken => *fields = best,
                _ => return,
            }
        }
    }
}

fn count_broken_rules(form: &Form, fields: &[u64]) -> usize {
    let values = form.terms.evaluate_with(fields);
    let rules = form.constraints.iter().chain(&form.legality);
    rules.filter(|rule| values[rule.holds.index()] == 0).count()
}

/// Those that the plain spelling does not show come first.
fn registers_in_text_order(form: &Form) -> Vec<&RegisterUse> {
    let mut order = Vec::new();
    if let Some(plain) = form.spellings.last() {
        Syntax::visit_fields(&plain.syntax, &mut |field| order.push(field));
    }
    let mut registers: Vec<&RegisterUse> = form.registers.iter().collect();
    registers.sort_by_key(|used| order.iter().position(|&field| field == used.field));
    registers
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
