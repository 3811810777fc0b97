//! Reading and writing registers. A group, such as a 64-bit pair, is taken one register at a time.

use super::evaluator::{Context, Evaluator};
use super::stop::{Evaluated, fail, fail_with_help};
use super::value::Value;
use crate::ast::Expr;
use crate::form::{Direction, FieldKind};
use crate::ids::FileId;
use crate::ir::{Action, BinaryOp, MAX_WIDTH, Node, Term};
use crate::source::Span;

/// One register, whose number depends on fields alone.
#[derive(Clone, Copy)]
pub struct Register {
    file: FileId,
    number: Term,
}

impl<'a> Evaluator<'a, '_> {
    /// A `state`, or a register with a name of its own, such as `RZ` or `sp`.
    pub fn lone_register(&mut self, name: &str) -> Option<Register> {
        let (file, number) = self.globals.lone_register(name)?;
        let width = self.globals.isa[file].number_width;
        let number = self.terms.constant(number.into(), width);
        Some(Register { file, number })
    }

    /// `Reg[3]`, if `base` names a register file.
    pub fn numbered_register(
        &mut self,
        base: &'a Expr,
        index: &'a Expr,
    ) -> Evaluated<Option<Register>> {
        let Some(file) = base
            .as_name()
            .and_then(|name| self.globals.numbered_file(name))
        else {
            return Ok(None);
        };
        let number = self.widened(index, self.globals.isa[file].number_width)?;
        if self.terms.variables(number).is_none() {
            let message = "a register's number may depend only on the instruction's fields";
            return fail(index.span, message);
        }
        Ok(Some(Register { file, number }))
    }

    /// `nth(group, index)`, to be read.
    pub fn nth_source(&mut self, group: &'a Expr, index: &'a Expr) -> Evaluated<Register> {
        let (field, file) = self.group_field(group)?;
        if self.shape.field_sources[field].direction == Direction::Out {
            return fail(group.span, self.only_written(field));
        }
        self.nth(field, file, index)
    }

    /// `nth(group, index)`, to be written.
    pub fn nth_destination(&mut self, group: &'a Expr, index: &'a Expr) -> Evaluated<Register> {
        let (field, file) = self.group_field(group)?;
        if self.shape.field_sources[field].direction == Direction::In {
            return fail(group.span, self.only_read(field));
        }
        let register = self.nth(field, file, index)?;
        self.written_fields.insert(field);
        Ok(register)
    }

    /// The contents of the registers that a field names.
    pub fn read_register_field(
        &mut self,
        field: usize,
        file: FileId,
        span: Span,
    ) -> Evaluated<Value> {
        if self.shape.field_sources[field].direction == Direction::Out {
            let help = "declare it `inout`, or keep the result in a `let`";
            return fail_with_help(span, self.only_written(field), help);
        }
        let number = self.field_term(field);
        let count = self.group_size(field, file)?;
        self.read_registers(Register { file, number }, count, span)
    }

    /// Writes the registers that a field names. `span` is that of the value.
    pub fn write_register_field(
        &mut self,
        field: usize,
        file: FileId,
        value: Value,
        target: Span,
        span: Span,
    ) -> Evaluated<()> {
        if self.shape.field_sources[field].direction == Direction::In {
            return fail_with_help(target, self.only_read(field), "declare it `out` or `inout`");
        }
        self.written_fields.insert(field);
        let number = self.field_term(field);
        let count = self.group_size(field, file)?;
        self.write_registers(Register { file, number }, count, value, span)
    }

    /// The contents of `count` registers, with the first lowest. In a rule it is the first's name.
    pub fn read_registers(&mut self, first: Register, count: u32, span: Span) -> Evaluated<Value> {
        if self.names_registers() {
            let file = &self.globals.isa[first.file];
            if file.prefix.is_none() {
                let name = &file.name;
                let message =
                    format!("`{name}` cannot be read here; in `requires`, write old({name})");
                return fail(span, message);
            }
            return Ok(Value::Register(first.file, first.number));
        }
        let mut whole = self.contents(first, 0);
        for offset in 1..count {
            let part = self.contents(first, offset);
            whole = self.terms.concat(part, whole);
        }
        Ok(Value::Bits(whole))
    }

    pub fn write_registers(
        &mut self,
        first: Register,
        count: u32,
        value: Value,
        span: Span,
    ) -> Evaluated<()> {
        let width = self.globals.isa[first.file].width;
        let whole = self.coerce(value, count * width, span)?;
        for offset in 0..count {
            let Register { file, number } = self.neighbour(first, offset);
            let value = self.terms.slice(whole, offset * width, width);
            self.emit(
                Action::Write {
                    file,
                    number,
                    value,
                },
                span,
            )?;
        }
        Ok(())
    }

    fn contents(&mut self, first: Register, offset: u32) -> Term {
        let Register { file, number } = self.neighbour(first, offset);
        let node = match self.context {
            Context::Ensures => Node::Final(file, number),
            _ => Node::Register(file, number),
        };
        self.terms.add(node, self.globals.isa[file].width)
    }

    /// The register `offset` places after `first`. A group that starts at a wired one repeats it.
    fn neighbour(&mut self, first: Register, offset: u32) -> Register {
        let mut number = self
            .terms
            .binary_constant(BinaryOp::Add, first.number, offset.into());
        if let Some(wired) = &self.globals.isa[first.file].wired {
            let is_wired = self.terms.equals(first.number, wired.number.into());
            number = self.terms.select(is_wired, first.number, number);
        }
        Register { number, ..first }
    }

    fn group_field(&self, group: &'a Expr) -> Evaluated<(usize, FileId)> {
        if let Some(binding) = self.binding(group)
            && let Some(field) = self.shape.core(binding)
            && let FieldKind::Register(file) = self.shape.fields[field].kind
        {
            return Ok((field, file));
        }
        fail(group.span, "`nth` takes the name of a register operand")
    }

    fn nth(&mut self, field: usize, file: FileId, index: &'a Expr) -> Evaluated<Register> {
        let Ok(offset) = u8::try_from(self.number(index)?) else {
            return fail(index.span, "a place in a group is from 0 to 255");
        };
        let number = self.field_term(field);
        Ok(self.neighbour(Register { file, number }, offset.into()))
    }

    /// How many registers a field names.
    fn group_size(&mut self, field: usize, file: FileId) -> Evaluated<u32> {
        let Some(closure) = self.shape.field_sources[field].count else {
            return Ok(1);
        };
        let span = closure.expr.span;
        let value = self.in_context(Context::Fields, |this| this.force(closure))?;
        let count = self.settle_number(value, span)?;
        let max_count = MAX_WIDTH / self.globals.isa[file].width;
        if !(1..=max_count.into()).contains(&count) {
            let message = format!("a group must hold from 1 to {MAX_WIDTH} bits");
            let help = "reach the registers of a larger one singly, as in nth(d, 4)";
            return fail_with_help(span, message, help);
        }
        Ok(count as u32)
    }

    fn only_read(&self, field: usize) -> String {
        format!("`{}` is only read", self.shape.fields[field].name)
    }

    fn only_written(&self, field: usize) -> String {
        format!("`{}` is only written", self.shape.fields[field].name)
    }
}
