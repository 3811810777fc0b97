//! What a name stands for: reading and writing locals, fields, operands and registers.

use super::evaluator::{Context, Evaluated, Evaluator, Local, fail};
use super::shape::{Binding, FORM};
use super::value::Value;
use crate::ast::{Expr, ExprKind, Word};
use crate::ir::{Action, BinaryOp, Input, MAX_WIDTH, Node, Term};
use crate::source::{Problem, Span};
use crate::{Direction, EnumId, FieldKind, FileId, did_you_mean};

impl<'a> Evaluator<'a, '_> {
    pub fn name(&mut self, name: &str, span: Span) -> Evaluated<Value> {
        if let Some(local) = self.locals.iter().rfind(|local| local.name == name) {
            return Ok(local.value.clone());
        }
        if let Some(entry) = self.scope.and_then(|scope| self.shape.lookup(scope, name)) {
            let value = self.read(entry.binding, span)?;
            if self.shape.own(FORM, name).is_some_and(|own| std::ptr::eq(own.name, entry.name)) {
                self.label(&value, name);
            }
            return Ok(value);
        }
        if let Some((file, number)) = self.lone_register(name) {
            return self.register(file, number, 1, span);
        }
        self.builtin_value(name, span)?.ok_or_else(|| self.unknown_name(name, span).into())
    }

    /// Remembers what the spec calls a term.
    pub fn label(&mut self, value: &Value, name: &str) {
        if let Value::Bits(term) = *value
            && !self.names.iter().any(|(known, _)| *known == term)
        {
            self.names.push((term, name.into()));
        }
    }

    fn unknown_name(&self, name: &str, span: Span) -> Problem {
        let declared = self.scope.into_iter().flat_map(|scope| self.shape.visible(scope));
        let candidates = (self.locals.iter().map(|local| local.name))
            .chain(declared.map(|entry| entry.name.value.as_str()))
            .chain(self.globals.items.keys().copied());
        Problem::new(span, format!("there is no `{name}` here"))
            .suggest(did_you_mean(name, candidates.filter(|candidate| *candidate != name)))
    }

    /// Evaluates where a bare name may be a value of the `expected` enum.
    pub fn evaluate_among(&mut self, expected: Option<EnumId>, expr: &'a Expr) -> Evaluated<Value> {
        if let (Some(id), ExprKind::Name(name)) = (expected, &expr.value)
            && self.globals.isa[id].variants.iter().any(|variant| variant.name == *name)
        {
            return self.variant(id, name, expr.span).map(|term| Value::Enum(id, term));
        }
        self.evaluate(expr)
    }

    pub fn variant(&mut self, id: EnumId, name: &str, span: Span) -> Evaluated<Term> {
        let table = &self.globals.isa[id];
        match table.variants.iter().find(|variant| variant.name == name) {
            Some(variant) => Ok(self.terms.constant(variant.value.into(), table.width)),
            None => Err(Problem::new(span, format!("`{}` has no value `{name}`", table.name))
                .suggest(did_you_mean(name, table.variants.iter().map(|variant| variant.name.as_str())))
                .into()),
        }
    }

    /// The declaration that `a` or `a.negate` refers to.
    pub fn binding(&self, expr: &'a Expr) -> Option<Binding<'a>> {
        let binding = match &expr.value {
            ExprKind::Name(name) if self.locals.iter().all(|local| local.name != name) => {
                self.shape.lookup(self.scope?, name)?.binding
            }
            ExprKind::Dot(base, member) => self.shape.member(self.binding(base)?, &member.value)?.binding,
            _ => return None,
        };
        if let Binding::Parameter(argument) = binding
            && let argument = self.shape.resolve(argument)
            && let ExprKind::Name(name) = &argument.expr.value
            && let Some(entry) = self.shape.lookup(argument.scope, name)
        {
            return Some(entry.binding);
        }
        Some(binding)
    }

    pub fn dot(&mut self, whole: &'a Expr, base: &'a Expr, member: &Word) -> Evaluated<Value> {
        if let Some(binding) = self.binding(whole) {
            return self.read(binding, whole.span);
        }
        if let ExprKind::Name(name) = &base.value {
            if let Some(id) = self.globals.enumeration(name) {
                return self.variant(id, &member.value, member.span).map(|term| Value::Enum(id, term));
            }
            if let Some(value) = self.builtin_vector(name, member)? {
                return Ok(value);
            }
        }
        if let Value::Enum(id, term) = self.evaluate(base)?
            && let Some(column) =
                self.globals.enums[id.0].columns.iter().position(|c| c.name.value == member.value)
        {
            return self.enum_column(id, term, column, whole.span);
        }
        fail(member.span, format!("`{}` has no `{}`", self.globals.sources.text(base.span), member.value))
    }

    fn enum_column(&mut self, id: EnumId, term: Term, column: usize, span: Span) -> Evaluated<Value> {
        let mut result = None;
        for variant in self.globals.enums[id.0].variants.iter().rev() {
            let condition = self.terms.equals(term, variant.value.value);
            if self.terms.as_constant(condition) != Some(0) {
                let cell = self.framed(None, Vec::new(), |this| this.evaluate(&variant.columns[column]))?;
                result = Some(match result {
                    Some(others) => self.merge(condition, cell, others, span)?,
                    None => cell,
                });
            }
        }
        result.map_or_else(|| fail(span, "this is not one of the enum's values"), Ok)
    }

    fn names_registers(&self) -> bool {
        matches!(self.context, Context::Fields | Context::Requires | Context::Launch)
    }

    fn read(&mut self, binding: Binding<'a>, span: Span) -> Evaluated<Value> {
        match binding {
            Binding::Field(field) => self.read_field(field, span),
            Binding::Operand(_) if self.names_registers() => match self.shape.core(binding) {
                Some(field) => self.read_field(field, span),
                None => Ok(Value::Compound),
            },
            Binding::Operand(operand) => {
                match (self.shape.operands[operand].value, self.shape.operands[operand].inner) {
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

    pub fn field_term(&mut self, field: usize) -> Term {
        self.read_fields.insert(field);
        let pinned = self.pins.iter().find(|(pinned, _)| *pinned == field);
        let node = pinned.map_or(Node::Var(field), |(_, value)| Node::Const((*value).into()));
        self.terms.add(node, self.shape.fields[field].width)
    }

    fn read_field(&mut self, field: usize, span: Span) -> Evaluated<Value> {
        let term = self.field_term(field);
        Ok(match self.shape.fields[field].kind {
            FieldKind::Enum(id) => Value::Enum(id, term),
            FieldKind::Register(file) if self.names_registers() => Value::Register(file, term),
            FieldKind::Register(file) => {
                if self.shape.field_sources[field].direction == Direction::Out {
                    let problem =
                        Problem::new(span, format!("`{}` is only written", self.shape.fields[field].name));
                    return Err(problem.help("declare it `inout`, or keep the result in a `let`").into());
                }
                let count = self.register_count(field, file)?;
                return self.register(file, term, count, span);
            }
            FieldKind::Relative if !self.names_registers() => {
                let (next, distance) = (self.next_pc(), self.terms.resize_signed(term, 64));
                Value::Bits(self.terms.binary(BinaryOp::Add, next, distance))
            }
            _ => Value::Bits(term),
        })
    }

    pub fn next_pc(&mut self) -> Term {
        let pc = self.terms.add(Node::Input(Input::Pc), 64);
        self.terms.binary_constant(BinaryOp::Add, pc, self.stride.into())
    }

    fn register_count(&mut self, field: usize, file: FileId) -> Evaluated<u32> {
        let Some(count) = self.shape.field_sources[field].count else { return Ok(1) };
        let value = self.in_context(Context::Fields, |this| this.force(count))?;
        match self.settle_number(value, count.expr.span)? {
            count if (1..=(MAX_WIDTH / self.globals.isa[file].width).into()).contains(&count) => {
                Ok(count as u32)
            }
            _ => Err(Problem::new(count.expr.span, format!("a group must hold from 1 to {MAX_WIDTH} bits"))
                .help("reach the registers of a larger one singly, as in nth(d, 4)")
                .into()),
        }
    }

    /// A `state`, or a wired register such as `RZ`.
    fn lone_register(&mut self, name: &str) -> Option<(FileId, Term)> {
        let isa = &self.globals.isa;
        let state = self.globals.file(name).filter(|&file| isa[file].prefix.is_none()).map(|file| (file, 0));
        let (file, number) = state.or(self.globals.wired(name).map(|(file, wired)| (file, wired.number)))?;
        Some((file, self.terms.constant(number.into(), isa[file].number_width)))
    }

    /// `Reg[3]`, if `base` names a register file.
    pub fn numbered_register(
        &mut self,
        base: &'a Expr,
        index: &'a Expr,
    ) -> Evaluated<Option<(FileId, Term)>> {
        let ExprKind::Name(name) = &base.value else { return Ok(None) };
        let Some(file) = self.globals.file(name).filter(|&file| self.globals.isa[file].prefix.is_some())
        else {
            return Ok(None);
        };
        let number = self.widened(index, self.globals.isa[file].number_width)?;
        if self.terms.variables(number).is_none() {
            return fail(index.span, "a register's number may depend only on the instruction's fields");
        }
        Ok(Some((file, number)))
    }

    /// `nth(group, index)`: the field, and one register of its group. The field may not have this direction.
    pub fn nth_register(
        &mut self,
        group: &'a Expr,
        index: &'a Expr,
        refused: Direction,
    ) -> Evaluated<(usize, FileId, Term)> {
        let field = self.binding(group).and_then(|binding| self.shape.core(binding));
        let Some((field, FieldKind::Register(file))) =
            field.map(|field| (field, self.shape.fields[field].kind))
        else {
            return fail(group.span, "`nth` takes the name of a register operand");
        };
        if self.shape.field_sources[field].direction == refused {
            let only = if refused == Direction::In { "read" } else { "written" };
            return fail(group.span, format!("`{}` is only {only}", self.shape.fields[field].name));
        }
        let Ok(offset) = u8::try_from(self.number(index)?) else {
            return fail(index.span, "a place in a group is from 0 to 255");
        };
        let first = self.field_term(field);
        Ok((field, file, self.neighbour(file, first, offset.into())))
    }

    /// The register `offset` places after `first`. A group that starts at a wired register repeats it.
    fn neighbour(&mut self, file: FileId, first: Term, offset: u32) -> Term {
        let next = self.terms.binary_constant(BinaryOp::Add, first, offset.into());
        let Some(wired) = &self.globals.isa[file].wired else { return next };
        let is_wired = self.terms.equals(first, wired.number.into());
        self.terms.select(is_wired, first, next)
    }

    pub fn register(&mut self, file: FileId, first: Term, count: u32, span: Span) -> Evaluated<Value> {
        let table = &self.globals.isa[file];
        if self.names_registers() {
            if table.prefix.is_none() {
                return fail(
                    span,
                    format!("`{}` cannot be read here; in `requires`, write old({0})", table.name),
                );
            }
            return Ok(Value::Register(file, first));
        }
        let mut whole = None;
        for offset in 0..count {
            let number = self.neighbour(file, first, offset);
            let node = if self.context == Context::Ensures {
                Node::Final(file, number)
            } else {
                Node::Register(file, number)
            };
            let part = self.terms.add(node, table.width);
            whole = Some(whole.map_or(part, |low| self.terms.concat(part, low)));
        }
        Ok(Value::Bits(whole.expect("a group has at least one register")))
    }

    pub fn assign(&mut self, target: &'a Expr, value: Value, span: Span) -> Evaluated<()> {
        if let Some(binding) = self.binding(target) {
            return self.write(binding, value, target.span, span);
        }
        let register = match &target.value {
            ExprKind::Name(name) => {
                if let Some(local) = self.locals.iter().rposition(|local| local.name == name) {
                    return self.assign_local(local, value, target.span, span);
                }
                Some(self.lone_register(name).ok_or_else(|| self.unknown_name(name, target.span))?)
            }
            ExprKind::Index(base, index) => self.numbered_register(base, index)?,
            ExprKind::Call(name, arguments)
                if let ("nth", [group, index]) = (&*name.value, &arguments[..]) =>
            {
                let (field, file, number) = self.nth_register(group, index, Direction::In)?;
                self.written_fields.insert(field);
                Some((file, number))
            }
            _ => None,
        };
        match register {
            Some((file, number)) => self.write_registers(file, number, 1, value, span),
            None => fail(target.span, "only a `var`, an operand or a whole register can be assigned"),
        }
    }

    fn assign_local(&mut self, local: usize, value: Value, target: Span, span: Span) -> Evaluated<()> {
        let Some(outer) = self.locals[local].mutable_under else {
            return Err(Problem::new(target, "a `let` cannot change").help("declare it with `var`").into());
        };
        let old = self.locals[local].value.clone();
        let new = match old {
            Value::Bits(term) => Value::Bits(self.coerce(value, self.terms.width(term), span)?),
            _ => value,
        };
        self.label(&new, self.locals[local].name);
        let condition = self.terms.all(self.conditions[outer..].to_vec());
        let is_certain = self.terms.as_constant(condition) == Some(1);
        self.locals[local].value = if is_certain { new } else { self.merge(condition, new, old, span)? };
        Ok(())
    }

    fn write(&mut self, binding: Binding<'a>, value: Value, target: Span, span: Span) -> Evaluated<()> {
        for layer in self.shape.layers(binding) {
            if let Binding::Operand(operand) = layer
                && let Some((name, body, scope)) = self.shape.operands[operand].assign
            {
                let locals = vec![Local { name: &name.value, value, mutable_under: None }];
                return self.nested(span, |this| {
                    this.framed(Some(scope), locals, |this| this.block(body).map(drop))
                });
            }
        }
        let core = self.shape.core(binding).map(|field| (field, self.shape.fields[field].kind));
        let Some((field, FieldKind::Register(file))) = core else {
            return fail(target, "this is not a register, and its definition has no `assign`");
        };
        if self.shape.field_sources[field].direction == Direction::In {
            let problem = Problem::new(target, format!("`{}` is only read", self.shape.fields[field].name));
            return Err(problem.help("declare it `out` or `inout`").into());
        }
        self.written_fields.insert(field);
        let (first, count) = (self.field_term(field), self.register_count(field, file)?);
        self.write_registers(file, first, count, value, span)
    }

    fn write_registers(
        &mut self,
        file: FileId,
        first: Term,
        count: u32,
        value: Value,
        span: Span,
    ) -> Evaluated<()> {
        let width = self.globals.isa[file].width;
        let whole = self.coerce(value, count * width, span)?;
        for offset in 0..count {
            let (number, value) =
                (self.neighbour(file, first, offset), self.terms.slice(whole, offset * width, width));
            self.emit(Action::Write { file, number, value }, span)?;
        }
        Ok(())
    }
}
