//! Flattens fields and operands: `Reg @ 0..8`, `".X" @ 43`, `Negatable(Reg @ 8..16, 49)`.

use super::checks::{check_arity, width_after};
use super::flatten::{Call, Flattener, Site};
use super::shape::{Binding, CONTROL, Closure, Entry, FieldSource, Operand, ScopeId};
use crate::ast::{self, Binary, ExprKind, Item, ItemKind, Word};
use crate::form::{Field, FieldKind};
use crate::ids::Prose;
use crate::ir::{FloatFormat, mask};
use crate::isa::Isa;
use crate::source::{Checked, Problem};
use crate::suggest::did_you_mean;

const MAX_FIELD_WIDTH: u32 = 64;

impl<'a> Flattener<'a, '_> {
    /// Adds a member of the shape `name: operand = default`.
    pub fn field(&mut self, source: &'a ast::Field, doc: Prose, site: &Site) -> Checked<()> {
        let name = &source.name;
        let owner = match &site.owner {
            Some(owner) => format!("{owner}.{}", name.value),
            None => name.value.clone(),
        };
        let site = Site {
            owner: Some(owner),
            direction: source.direction.unwrap_or(site.direction),
            role: source.role.unwrap_or(site.role),
            ..site.clone()
        };
        let operand = Closure::new(&source.operand, site.scope);
        let (binding, type_doc) = self.instantiate(operand, &site)?;
        let core = self.shape.core(binding);
        if let Some(field) = core {
            self.shape.fields[field].doc = doc;
        }
        if let Some(default) = &source.default {
            let Some(field) = core else {
                return Err(Problem::new(
                    default.span,
                    "this operand has no one field to set",
                ));
            };
            let value = self
                .evaluator()
                .field_constant(field, operand.with(default))?;
            self.shape.fields[field].default = value;
        }
        let doc = doc.or(type_doc);
        self.shape
            .declare(site.target, Entry { name, binding, doc })
    }

    /// Makes the fields that an operand expression describes. Also gives its definition's prose.
    pub fn instantiate(
        &mut self,
        closure: Closure<'a>,
        site: &Site,
    ) -> Checked<(Binding<'a>, Prose)> {
        let closure = self.shape.resolve(closure);
        let Closure { expr, scope } = closure;
        self.nested(expr.span, |this| {
            match (&expr.value, this.definition(closure)) {
                (ExprKind::Binary(Binary::At, kind, bits), _) => {
                    this.plain_field(closure.with(kind), Some(closure.with(bits)), site)
                }
                (ExprKind::Call(callee, arguments), Some(item)) => this.use_definition(
                    item,
                    Call {
                        callee,
                        arguments,
                        scope,
                    },
                    site,
                ),
                (ExprKind::Name(name), Some(item)) => {
                    let callee = &Word::new(name, expr.span);
                    this.use_definition(
                        item,
                        Call {
                            callee,
                            arguments: &[],
                            scope,
                        },
                        site,
                    )
                }
                _ => this.plain_field(closure, None, site),
            }
        })
    }

    /// The `operand` item that a name or call refers to, perhaps through a parameter.
    fn definition(&self, closure: Closure<'a>) -> Option<&'a Item> {
        let name = match &closure.expr.value {
            ExprKind::Name(name) => name,
            ExprKind::Call(name, _) => &name.value,
            _ => return None,
        };
        let name = self.shape.passed(closure.scope, name);
        let item = self.globals.items.get(name)?;
        match item.kind {
            ItemKind::Operand(_) | ItemKind::OperandAlias { .. } => Some(item),
            _ => None,
        }
    }

    fn use_definition(
        &mut self,
        item: &'a Item,
        call: Call<'a, '_>,
        site: &Site,
    ) -> Checked<(Binding<'a>, Prose)> {
        let doc = self.globals.prose(item.span);
        match &item.kind {
            ItemKind::Operand(source) => Ok((self.operand(source, call, site)?, doc)),
            ItemKind::OperandAlias {
                parameters,
                meaning,
            } => {
                let scope = self.bind(call, parameters, CONTROL)?;
                let (binding, inner_doc) = self.instantiate(Closure::new(meaning, scope), site)?;
                Ok((binding, doc.or(inner_doc)))
            }
            _ => unreachable!("`definition` finds only operands"),
        }
    }

    /// Arguments that are operands are made first. The new operand wraps the first of them.
    fn operand(
        &mut self,
        source: &'a ast::Operand,
        call: Call<'a, '_>,
        site: &Site,
    ) -> Checked<Binding<'a>> {
        check_arity(call.callee, source.parameters.len(), call.arguments.len())?;
        let scope = self.shape.add_scope(CONTROL);
        let mut inner = None;
        for (parameter, argument) in source.parameters.iter().zip(call.arguments) {
            let name = &parameter.name;
            let argument = self.shape.resolve(Closure::new(argument, call.scope));
            let is_placed = matches!(argument.expr.value, ExprKind::Binary(Binary::At, ..));
            let is_operand = is_placed || self.definition(argument).is_some();
            // A parameter with a capital takes a definition itself, to use as often as it likes.
            let takes_definition = name.value.starts_with(char::is_uppercase);
            let mut binding = Binding::Parameter(argument);
            if is_operand && !takes_definition {
                let mut site = site.clone();
                if inner.is_some() {
                    site.owner = site.owner.map(|owner| format!("{owner}.{}", name.value));
                }
                binding = self.instantiate(argument, &site)?.0;
                inner.get_or_insert(binding);
            }
            let doc = Prose::default();
            self.shape.declare(scope, Entry { name, binding, doc })?;
        }
        let operand = self.shape.operands.len();
        self.shape.operands.push(Operand {
            template: &source.template,
            scope,
            inner,
            value: None,
            assign: None,
        });
        let inside = Site {
            scope,
            target: scope,
            operand: Some(operand),
            ..site.clone()
        };
        self.members(&source.body, &inside)?;
        Ok(Binding::Operand(operand))
    }

    /// Adds the field `written_type @ bits`. An ISA with no encoding gives no bits.
    fn plain_field(
        &mut self,
        written_type: Closure<'a>,
        bits: Option<Closure<'a>>,
        site: &Site,
    ) -> Checked<(Binding<'a>, Prose)> {
        let mut written_type = self.shape.resolve(written_type);
        let span = written_type.expr.span;
        let mut count = None;
        if let ExprKind::Binary(Binary::Multiply, file, times) = &written_type.expr.value {
            count = Some(written_type.with(times));
            written_type = self.shape.resolve(written_type.with(file));
        }
        let (kind, width) = self.field_type(written_type)?;
        let base = self.base(written_type)?;
        if count.is_some() && !matches!(kind, FieldKind::Register(_)) {
            return Err(Problem::new(span, "only registers come in groups"));
        }
        if width > MAX_FIELD_WIDTH {
            let message = format!("a field has at most {MAX_FIELD_WIDTH} bits");
            return Err(Problem::new(span, message));
        }
        let (pieces, shift) = match bits {
            Some(bits) => self.evaluator().placement(bits)?,
            None => (Vec::new(), 0),
        };
        let name = site.owner.clone().unwrap_or_default();
        if self.shape.fields.iter().any(|field| field.name == name) {
            return Err(Problem::new(
                span,
                format!("two fields are called `{name}`"),
            ));
        }
        let mut field = Field {
            name,
            doc: Prose::default(),
            kind,
            width,
            pieces,
            shift,
            base,
            default: default_value(&self.globals.isa, kind),
            assumed: None,
            role: site.role,
        };
        if let Some(bits) = bits {
            self.fit_to_bits(&mut field, bits)?;
        }
        let is_spelled = kind == FieldKind::Flag && written_type.expr.as_name() != Some("bool");
        self.shape.fields.push(field);
        self.shape.field_sources.push(FieldSource {
            span,
            direction: site.direction,
            count,
            spelling: is_spelled.then_some(written_type),
        });
        let type_doc = match kind {
            FieldKind::Enum(id) => self.globals.isa[id].doc,
            _ => Prose::default(),
        };
        Ok((Binding::Field(self.shape.fields.len() - 1), type_doc))
    }

    fn fit_to_bits(&mut self, field: &mut Field, bits: Closure<'a>) -> Checked<()> {
        let stored = field.stored_width();
        if stored > field.width {
            let message = format!(
                "these bits make a value of {stored} bits, and the type has {}",
                field.width
            );
            let help = "widen the type, or give it fewer bits";
            return Err(Problem::new(bits.expr.span, message).help(help));
        }
        // A narrow place may have no room for the wired register.
        if matches!(field.kind, FieldKind::Register(_)) && u128::from(field.default) > mask(stored)
        {
            field.default = 0;
        }
        self.note_bits(field.mask(), bits.expr.span);
        Ok(())
    }

    /// The kind and the width of a field of this type.
    fn field_type(&self, written: Closure<'a>) -> Checked<(FieldKind, u32)> {
        let name = match &written.expr.value {
            ExprKind::Text(_) | ExprKind::If(..) | ExprKind::Match(..) => {
                return Ok((FieldKind::Flag, 1));
            }
            ExprKind::Name(name) => match self.named_type(name, written.scope) {
                Some(found) => return Ok(found),
                None => name,
            },
            ExprKind::Call(name, _) => match width_after("rel", &name.value) {
                Some(width) => return Ok((FieldKind::Relative, width)),
                None => &name.value,
            },
            _ => "this",
        };
        let message = format!("`{name}` is not a type or an operand");
        let help = "use a register file, an enum, a flag's text in quotes, \
                    or a number such as u8, s24 or f32";
        let problem = Problem::new(written.expr.span, message).help(help);
        Err(problem.suggest(did_you_mean(name, self.globals.item_names())))
    }

    /// For `rel13(pc)` or `rel26(pc + 8)`, how far past the instruction's start it counts from.
    fn base(&self, written: Closure<'a>) -> Checked<Option<u8>> {
        let ExprKind::Call(callee, arguments) = &written.expr.value else {
            return Ok(None);
        };
        check_arity(callee, 1, arguments.len())?;
        let base = self.shape.resolve(written.with(&arguments[0]));
        let bytes = match &base.expr.value {
            ExprKind::Name(name) if name == "next_pc" => return Ok(None),
            ExprKind::Name(name) if name == "pc" => Some(0),
            ExprKind::Binary(Binary::Add, start, bytes) if start.as_name() == Some("pc") => {
                u8::try_from(self.evaluator().force_constant(base.with(bytes))?).ok()
            }
            _ => None,
        };
        if bytes.is_none() {
            let message = "a distance counts from `next_pc`, `pc`, or `pc + N` with N up to 255";
            return Err(Problem::new(base.expr.span, message));
        }
        Ok(bytes)
    }

    fn named_type(&self, name: &str, scope: ScopeId) -> Option<(FieldKind, u32)> {
        let isa = &self.globals.isa;
        let binding = self.shape.lookup(scope, name).map(|entry| entry.binding);
        if name == "bool" || matches!(binding, Some(Binding::Text(_))) {
            return Some((FieldKind::Flag, 1));
        }
        if let Some(file) = self.globals.numbered_file(name) {
            return Some((FieldKind::Register(file), isa[file].number_width));
        }
        if let Some(id) = self.globals.enumeration(name) {
            return Some((FieldKind::Enum(id), isa[id].width));
        }
        if let Some(format) = FloatFormat::named(name) {
            return Some((FieldKind::Float(format), format.width()));
        }
        let integers = [
            ("u", FieldKind::Unsigned),
            ("s", FieldKind::Signed),
            ("rel", FieldKind::Relative),
            ("abs", FieldKind::Absolute),
        ];
        integers
            .into_iter()
            .find_map(|(prefix, kind)| Some((kind, width_after(prefix, name)?)))
    }
}

/// Registers default to the wired one, and enums to the value that prints as nothing.
fn default_value(isa: &Isa, kind: FieldKind) -> u64 {
    match kind {
        FieldKind::Register(file) => isa[file].wired.as_ref().map_or(0, |wired| wired.number),
        FieldKind::Enum(id) => {
            let variants = &isa[id].variants;
            let silent = variants.iter().find(|variant| variant.spelling.is_empty());
            silent.unwrap_or(&variants[0]).value
        }
        _ => 0,
    }
}
