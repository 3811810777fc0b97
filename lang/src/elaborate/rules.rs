//! A form's `where` and `legal` rules, and those that its register groups imply.

use super::evaluator::{Evaluated, Evaluator};
use super::shape::Condition;
use crate::ir::{BinaryOp, Term};
use crate::{FieldKind, FileId, Form, RegisterUse, Rule};

/// Wide enough for any register number plus any count.
const COUNT_WIDTH: u32 = 20;

impl<'a> Evaluator<'a, '_> {
    /// Gives false if a `where` that names no field is false.
    pub fn add_rules(&mut self, form: &mut Form) -> Evaluated<bool> {
        for condition in &self.shape.constraints {
            let rule = self.rule(condition)?;
            if self.read_fields.is_empty() && self.terms.as_constant(rule.holds) == Some(0) {
                return Ok(false);
            }
            form.constraints.push(rule);
        }
        for condition in &self.shape.legality {
            form.legality.push(self.rule(condition)?);
        }
        for (field, source) in self.shape.field_sources.iter().enumerate() {
            let FieldKind::Register(file) = self.shape.fields[field].kind else { continue };
            let count = match source.count {
                Some(count) => {
                    self.force(count).and_then(|value| self.widen(value, COUNT_WIDTH, count.expr.span))?
                }
                None => self.terms.constant(1, COUNT_WIDTH),
            };
            form.registers.push(RegisterUse { field, direction: source.direction, count });
            if self.terms.as_constant(count) != Some(1) {
                form.legality.extend(self.group_rules(field, file, count));
            }
        }
        for rules in [&mut form.constraints, &mut form.legality] {
            rules.retain(|rule| self.terms.as_constant(rule.holds) != Some(1));
        }
        Ok(true)
    }

    fn rule(&mut self, condition: &Condition<'a>) -> Evaluated<Rule> {
        self.read_fields.clear();
        let holds = self.condition_at(condition.holds)?;
        let message = match condition.message {
            Some(message) => message.value.clone(),
            None => format!("the spec requires `{}`", self.globals.sources.text(condition.holds.expr.span)),
        };
        Ok(Rule {
            holds,
            message,
            field: self.read_fields.first().copied().filter(|_| self.read_fields.len() == 1),
        })
    }

    fn group_rules(&mut self, field: usize, file: FileId, count: Term) -> Vec<Rule> {
        let table = &self.globals.isa[file];
        let first = self.field_term(field);
        let terms = &mut self.terms;
        let first = terms.resize(first, COUNT_WIDTH);
        let end = terms.binary(BinaryOp::Add, first, count);
        let total = 1 << table.number_width;
        let top_wired = table.wired.as_ref().map(|wired| wired.number).filter(|&number| number == total - 1);
        let limit = top_wired.unwrap_or(total);
        let fits = terms.binary_constant(BinaryOp::Less, end, (limit + 1).into());
        let mut rules = vec![(
            fits,
            format!("this group of registers would run past {}", table.register_name(limit - 1)),
        )];
        if self.globals.files[file.0].aligned {
            for (bits, message) in [
                (1, "a pair of registers must start at an even one"),
                (2, "a group of three or more registers must start at a multiple of 4"),
            ] {
                let is_smaller = terms.binary_constant(BinaryOp::Less, count, u128::from(bits) + 1);
                let low = terms.slice(first, 0, bits);
                let is_aligned = terms.equals(low, 0);
                rules.insert(0, (terms.or(is_smaller, is_aligned), message.to_owned()));
            }
        }
        let is_wired = match &table.wired {
            Some(wired) => terms.equals(first, wired.number.into()),
            None => terms.boolean(false),
        };
        rules
            .into_iter()
            .map(|(holds, message)| Rule { holds: terms.or(is_wired, holds), message, field: Some(field) })
            .collect()
    }
}
