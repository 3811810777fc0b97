//! Name resolution: reading and assigning locals, fields, operands and the values of enums.

use super::evaluator::{Evaluator, Local};
use super::shape::{Binding, Operand};
use super::stop::{Evaluated, fail, fail_with_help};
use super::value::Value;
use crate::ast::{Expr, ExprKind, ItemKind, Word};
use crate::form::FieldKind;
use crate::ids::EnumId;
use crate::ir::{BinaryOp, Input, Node, Term};
use crate::source::{Problem, Span};
use crate::suggest::did_you_mean;

impl<'a> Evaluator<'a, '_> {
    /// A name is a local, or else a member of the form, a register, a `const` or a primitive.
    pub fn name(&mut self, name: &str, span: Span) -> Evaluated<Value> {
        if let Some(local) = self.local_named(name) {
            return Ok(self.locals[local].value.clone());
        }
        if let Some(entry) = self
            .scope
            .and_then(|scope| self.shape.read(scope, name, span))
        {
            let value = self.read(entry.binding, span)?;
            if self.shape.is_form_level(name, entry) {
                self.label(&value, name);
            }
            return Ok(value);
        }
        if let Some(register) = self.lone_register(name) {
            return self.read_registers(register, 1, span);
        }
        if let Some(value) = self.named_const(name, span)? {
            return Ok(value);
        }
        match self.builtin_value(name, span)? {
            Some(value) => Ok(value),
            None => self.unknown_name(name, span),
        }
    }

    /// `whole` is `base.member`: an operand's member, an enum's value or column, or an axis.
    pub fn dot(&mut self, whole: &'a Expr, base: &'a Expr, member: &Word) -> Evaluated<Value> {
        if let Some(binding) = self.binding(whole) {
            return self.read(binding, whole.span);
        }
        if let Some(name) = base.as_name() {
            if let Some(id) = self.globals.enumeration(name) {
                return self.variant(id, &member.value, member.span);
            }
            if let Some(value) = self.builtin_vector(name, member)? {
                return Ok(value);
            }
        }
        if let Value::Enum(id, term) = self.evaluate(base)? {
            let mut columns = self.globals.enums[id.0].columns.iter();
            if let Some(column) = columns.position(|column| column.name.value == member.value) {
                return self.enum_column(id, term, column, whole.span);
            }
        }
        let base = self.globals.sources.text(base.span);
        fail(member.span, format!("`{base}` has no `{}`", member.value))
    }

    /// Evaluates where a bare name may be a value of this enum.
    pub fn evaluate_as_variant(&mut self, id: EnumId, expr: &'a Expr) -> Evaluated<Value> {
        let mut variants = self.globals.isa[id].variants.iter();
        match expr.as_name() {
            Some(name) if variants.any(|variant| variant.name == name) => {
                self.variant(id, name, expr.span)
            }
            _ => self.evaluate(expr),
        }
    }

    pub fn variant(&mut self, id: EnumId, name: &str, span: Span) -> Evaluated<Value> {
        let table = &self.globals.isa[id];
        let Some(variant) = table.variants.iter().find(|variant| variant.name == name) else {
            let names = table.variants.iter().map(|variant| variant.name.as_str());
            let problem = Problem::new(span, format!("`{}` has no value `{name}`", table.name));
            return Err(problem.suggest(did_you_mean(name, names)).into());
        };
        let term = self.terms.constant(variant.value.into(), table.width);
        Ok(Value::Enum(id, term))
    }

    /// The declaration that `a` or `a.negate` refers to.
    pub fn binding(&self, expr: &'a Expr) -> Option<Binding<'a>> {
        let entry = match &expr.value {
            ExprKind::Name(name) if self.local_named(name).is_none() => {
                self.shape.read(self.scope?, name, expr.span)?
            }
            ExprKind::Dot(base, member) => self.shape.member(self.binding(base)?, &member.value)?,
            _ => return None,
        };
        if let Binding::Parameter(argument) = entry.binding
            && let argument = self.shape.resolve(argument)
            && let Some(name) = argument.expr.as_name()
            && let Some(passed) = self.shape.read(argument.scope, name, argument.expr.span)
        {
            return Some(passed.binding);
        }
        Some(entry.binding)
    }

    /// The bits of a field. They are a constant if the behaviour has been split on it.
    pub fn field_term(&mut self, field: usize) -> Term {
        self.read_fields.insert(field);
        let node = match self.pins.iter().find(|(pinned, _)| *pinned == field) {
            Some(&(_, value)) => Node::Const(value.into()),
            None => Node::Var(field),
        };
        self.terms.add(node, self.shape.fields[field].width)
    }

    /// The offset that lies this many bytes past the start of the instruction.
    pub fn past_pc(&mut self, bytes: u64) -> Term {
        let pc = self.terms.add(Node::Input(Input::Pc), 64);
        self.terms.binary_constant(BinaryOp::Add, pc, bytes.into())
    }

    /// `target = value`, where `span` is that of the value.
    pub fn assign(&mut self, target: &'a Expr, value: Value, span: Span) -> Evaluated<()> {
        if let Some(binding) = self.binding(target) {
            return self.assign_operand(binding, value, target.span, span);
        }
        let register = match &target.value {
            ExprKind::Name(name) => {
                if let Some(local) = self.local_named(name) {
                    return self.assign_local(local, value, target.span, span);
                }
                if let Some(ItemKind::Constant(_) | ItemKind::Table(_)) = self.globals.kind(name) {
                    return fail(target.span, "a `const` or a `table` cannot change");
                }
                let Some(register) = self.lone_register(name) else {
                    return self.unknown_name(name, target.span);
                };
                Some(register)
            }
            ExprKind::Index(base, index) => self.numbered_register(base, index)?,
            ExprKind::Call(name, arguments) => match (name.value.as_str(), &arguments[..]) {
                ("nth", [group, index]) => Some(self.nth_destination(group, index)?),
                _ => None,
            },
            _ => None,
        };
        let Some(register) = register else {
            let message = "only a `var`, an operand or a whole register can be assigned";
            return fail(target.span, message);
        };
        self.write_registers(register, 1, value, span)
    }

    pub fn local_named(&self, name: &str) -> Option<usize> {
        self.locals.iter().rposition(|local| local.name == name)
    }

    fn unknown_name<T>(&self, name: &str, span: Span) -> Evaluated<T> {
        let mut candidates: Vec<&str> = self.locals.iter().map(|local| local.name).collect();
        if let Some(scope) = self.scope {
            let entries = self.shape.visible(scope);
            candidates.extend(entries.map(|entry| entry.name.value.as_str()));
        }
        candidates.extend(self.globals.item_names());
        candidates.retain(|&candidate| candidate != name);
        let problem = Problem::new(span, format!("there is no `{name}` here"));
        Err(problem.suggest(did_you_mean(name, candidates)).into())
    }

    /// The cell in this column of the enum's table, in the row of the value `term`.
    fn enum_column(
        &mut self,
        id: EnumId,
        term: Term,
        column: usize,
        span: Span,
    ) -> Evaluated<Value> {
        let mut result = None;
        for variant in self.globals.enums[id.0].variants.iter().rev() {
            let is_this_row = self.terms.equals(term, variant.value.value);
            if self.terms.as_constant(is_this_row) == Some(0) {
                continue;
            }
            let cell = &variant.columns[column];
            let cell = self.framed(None, Vec::new(), |this| this.evaluate(cell))?;
            result = Some(match result {
                Some(later_rows) => self.merge(is_this_row, cell, later_rows, span)?,
                None => cell,
            });
        }
        match result {
            Some(value) => Ok(value),
            None => fail(span, "this is not one of the enum's values"),
        }
    }

    fn read(&mut self, binding: Binding<'a>, span: Span) -> Evaluated<Value> {
        match binding {
            Binding::Field(field) => self.read_field(field, span),
            Binding::Operand(_) if self.names_registers() => match self.shape.core(binding) {
                Some(field) => self.read_field(field, span),
                None => Ok(Value::Compound),
            },
            Binding::Operand(operand) => {
                let Operand { value, inner, .. } = self.shape.operands[operand];
                match (value, inner) {
                    (Some(value), _) => self.force(value),
                    (None, Some(inner)) => self.read(inner, span),
                    (None, None) => fail(span, "this operand's definition has no `value`"),
                }
            }
            Binding::Parameter(closure) | Binding::Let(closure) => self.force(closure),
            Binding::Option { chosen, .. } => Ok(Value::Bits(self.terms.boolean(chosen))),
            Binding::Text(_) => fail(span, "a text has no value here"),
        }
    }

    fn read_field(&mut self, field: usize, span: Span) -> Evaluated<Value> {
        let term = self.field_term(field);
        match self.shape.fields[field].kind {
            FieldKind::Enum(id) => Ok(Value::Enum(id, term)),
            FieldKind::Register(file) if self.names_registers() => Ok(Value::Register(file, term)),
            FieldKind::Register(file) => self.read_register_field(field, file, span),
            FieldKind::Relative if !self.names_registers() => {
                let base = self.shape.fields[field].base;
                let origin = self.past_pc(base.map_or(self.stride, u64::from));
                let distance = self.terms.resize_signed(term, 64);
                Ok(Value::Bits(self.terms.binary(
                    BinaryOp::Add,
                    origin,
                    distance,
                )))
            }
            _ => Ok(Value::Bits(term)),
        }
    }

    /// Inside a branch, a `var` from outside it keeps its old value where the branch is not taken.
    fn assign_local(
        &mut self,
        local: usize,
        value: Value,
        target: Span,
        span: Span,
    ) -> Evaluated<()> {
        let Some(outer_conditions) = self.locals[local].mutable_under else {
            if self.is_repeating {
                return fail(
                    target,
                    "a `repeat` can change only the `var`s that it declares",
                );
            }
            return fail_with_help(target, "a `let` cannot change", "declare it with `var`");
        };
        let old = self.locals[local].value.clone();
        let mut new = match old {
            Value::Bits(term) => Value::Bits(self.coerce(value, self.terms.width(term), span)?),
            _ => value,
        };
        self.label(&new, self.locals[local].name);
        let inner_conditions = &self.conditions[outer_conditions..];
        let is_taken = self.terms.all(inner_conditions.iter().copied());
        if self.terms.as_constant(is_taken) != Some(1) {
            new = self.merge(is_taken, new, old, span)?;
        }
        self.locals[local].value = new;
        Ok(())
    }

    /// Runs the outermost `assign` block of the operand, or else writes the register at its core.
    fn assign_operand(
        &mut self,
        binding: Binding<'a>,
        value: Value,
        target: Span,
        span: Span,
    ) -> Evaluated<()> {
        for layer in self.shape.layers(binding) {
            if let Binding::Operand(operand) = layer
                && let Some((name, body)) = self.shape.operands[operand].assign
            {
                let locals = vec![Local::immutable(&name.value, value)];
                self.nested(span, |this| {
                    this.framed(Some(body.scope), locals, |this| this.block(body.block))
                })?;
                return Ok(());
            }
        }
        if let Some(field) = self.shape.core(binding)
            && let FieldKind::Register(file) = self.shape.fields[field].kind
        {
            return self.write_register_field(field, file, value, target, span);
        }
        fail(
            target,
            "this is not a register, and its definition has no `assign`",
        )
    }
}
