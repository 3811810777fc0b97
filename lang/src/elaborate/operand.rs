//! Fields and operands: `Reg @ 0..8`, `".X" @ 43`, `Negatable(Reg @ 8..16, 49)`.

use super::Checked;
use super::evaluator::Evaluator;
use super::flatten::{Flattener, Site};
use super::globals::{check_arity, numbered};
use super::shape::{Binding, CONTROL, Closure, Entry, FieldSource, Operand};
use crate::ast::{self, Binary, Expr, ExprKind, Item, ItemKind, Unary, Word};
use crate::ir::{FloatFormat, MAX_WIDTH, mask};
use crate::source::Problem;
use crate::{Field, FieldKind, Pattern, Piece, Prose, did_you_mean};

const MAX_FIELD_WIDTH: u32 = 64;

impl<'a> Flattener<'a, '_> {
    pub fn field(&mut self, source: &'a ast::Field, doc: Prose, site: &Site) -> Checked<()> {
        let name = &source.name;
        let site = Site {
            owner: Some(
                site.owner.as_ref().map_or(name.value.clone(), |owner| format!("{owner}.{}", name.value)),
            ),
            direction: source.direction.unwrap_or(site.direction),
            role: source.role.unwrap_or(site.role),
            ..site.clone()
        };
        let closure = Closure { expr: &source.operand, scope: site.scope };
        let (binding, type_doc) = self.instantiate(closure, &site)?;
        let core = self.shape.core(binding);
        if let Some(field) = core {
            self.shape.fields[field].doc = doc;
        }
        if let Some(default) = &source.default {
            let field =
                core.ok_or_else(|| Problem::new(default.span, "this operand has no one field to set"))?;
            self.shape.fields[field].default =
                self.evaluator().field_constant(field, closure.with(default))?;
        }
        let doc = if doc == Prose::default() { type_doc } else { doc };
        self.shape.declare(site.target, Entry { name, binding, doc })
    }

    /// Makes the fields that an operand expression describes. Also gives the prose of its definition.
    pub fn instantiate(&mut self, closure: Closure<'a>, site: &Site) -> Checked<(Binding<'a>, Prose)> {
        let closure = self.shape.resolve(closure);
        self.nested(closure.expr.span, |this| match (&closure.expr.value, this.definition(closure)) {
            (ExprKind::Binary(Binary::At, kind, bits), _) => {
                this.plain_field(closure.with(kind), Some(closure.with(bits)), site)
            }
            (ExprKind::Call(name, arguments), Some(item)) => {
                this.operand(item, name, arguments, closure, site)
            }
            (ExprKind::Name(name), Some(item)) => {
                this.operand(item, &Word { value: name.clone(), span: closure.expr.span }, &[], closure, site)
            }
            _ => this.plain_field(closure, None, site),
        })
    }

    /// The `operand` item that a name or call refers to, perhaps through a parameter.
    fn definition(&self, closure: Closure<'a>) -> Option<&'a Item> {
        let name = match &closure.expr.value {
            ExprKind::Name(name) => name,
            ExprKind::Call(name, _) => &name.value,
            _ => return None,
        };
        let item = self.globals.items.get(self.shape.passed(closure.scope, name))?;
        matches!(item.kind, ItemKind::Operand { .. } | ItemKind::OperandAlias { .. }).then_some(item)
    }

    fn operand(
        &mut self,
        item: &'a Item,
        name: &Word,
        arguments: &'a [Expr],
        call: Closure<'a>,
        site: &Site,
    ) -> Checked<(Binding<'a>, Prose)> {
        let doc = self.globals.prose(item.span);
        let (parameters, template, body) = match &item.kind {
            ItemKind::Operand { parameters, template, body } => (parameters, template, body),
            ItemKind::OperandAlias { parameters, meaning } => {
                let scope = self.bind(name, parameters, arguments, call.scope, CONTROL)?;
                let (binding, inner_doc) = self.instantiate(Closure { expr: meaning, scope }, site)?;
                return Ok((binding, if doc == Prose::default() { inner_doc } else { doc }));
            }
            _ => unreachable!("`definition` finds only operands"),
        };
        check_arity(name, parameters.len(), arguments.len())?;
        let scope = self.shape.add_scope(CONTROL);
        let mut inner = None;
        for (parameter, expr) in parameters.iter().zip(arguments) {
            let (name, argument) = (&parameter.name, self.shape.resolve(call.with(expr)));
            let is_operand = matches!(argument.expr.value, ExprKind::Binary(Binary::At, ..))
                || self.definition(argument).is_some();
            // A parameter with a capital takes a definition itself, to use as often as it likes.
            let binding = if is_operand && !name.value.starts_with(char::is_uppercase) {
                let owner = site.owner.as_ref().map(|owner| match inner {
                    None => owner.clone(),
                    Some(_) => format!("{owner}.{}", name.value),
                });
                let (binding, _) = self.instantiate(argument, &Site { owner, ..site.clone() })?;
                inner = inner.or(Some(binding));
                binding
            } else {
                Binding::Parameter(argument)
            };
            self.shape.declare(scope, Entry { name, binding, doc: Prose::default() })?;
        }
        let operand = self.shape.operands.len();
        self.shape.operands.push(Operand { template, scope, inner, value: None, assign: None });
        self.members(body, &Site { scope, target: scope, operand: Some(operand), ..site.clone() })?;
        Ok((Binding::Operand(operand), doc))
    }

    fn plain_field(
        &mut self,
        kind: Closure<'a>,
        bits: Option<Closure<'a>>,
        site: &Site,
    ) -> Checked<(Binding<'a>, Prose)> {
        let mut kind = self.shape.resolve(kind);
        let mut source =
            FieldSource { span: kind.expr.span, direction: site.direction, count: None, spelling: None };
        if let ExprKind::Binary(Binary::Multiply, file, count) = &kind.expr.value {
            source.count = Some(kind.with(count));
            kind = self.shape.resolve(kind.with(file));
        }
        let (field_kind, width) = self.field_type(kind)?;
        if source.count.is_some() && !matches!(field_kind, FieldKind::Register(_)) {
            return Err(Problem::new(source.span, "only registers come in groups"));
        }
        if width > MAX_FIELD_WIDTH {
            return Err(Problem::new(source.span, format!("a field has at most {MAX_FIELD_WIDTH} bits")));
        }
        source.spelling = (field_kind == FieldKind::Flag && !is_name(kind, "bool")).then_some(kind);
        let (pieces, shift) =
            bits.map(|bits| self.evaluator().placement(bits)).transpose()?.unwrap_or_default();
        let (default, doc) = self.default_and_prose(field_kind);
        let name = site.owner.clone().unwrap_or_default();
        if self.shape.fields.iter().any(|field| field.name == name) {
            return Err(Problem::new(source.span, format!("two fields are called `{name}`")));
        }
        let (role, assumed) = (site.role, None);
        let mut field = Field {
            name,
            doc: Prose::default(),
            kind: field_kind,
            width,
            pieces,
            shift,
            default,
            assumed,
            role,
        };
        if let Some(bits) = bits {
            let stored = field.pieces.iter().map(|piece| piece.width).sum::<u32>() + shift;
            if stored > width {
                let message = format!("these bits make a value of {stored} bits, and the type has {width}");
                return Err(
                    Problem::new(bits.expr.span, message).help("widen the type, or give it fewer bits")
                );
            }
            // A narrow place may have no room for the wired register.
            if u128::from(default) > mask(stored) && matches!(field_kind, FieldKind::Register(_)) {
                field.default = 0;
            }
            self.reach(field.mask(), bits.expr.span);
        }
        self.shape.fields.push(field);
        self.shape.field_sources.push(source);
        Ok((Binding::Field(self.shape.fields.len() - 1), doc))
    }

    fn field_type(&self, kind: Closure<'a>) -> Checked<(FieldKind, u32)> {
        let name = match &kind.expr.value {
            ExprKind::Text(_) | ExprKind::If(..) | ExprKind::Match(..) => return Ok((FieldKind::Flag, 1)),
            ExprKind::Name(name) => name.as_str(),
            ExprKind::Call(name, _) => name.value.as_str(),
            _ => "this",
        };
        let isa = &self.globals.isa;
        let file = self.globals.file(name).filter(|&file| isa[file].prefix.is_some());
        let is_text =
            matches!(self.shape.lookup(kind.scope, name), Some(Entry { binding: Binding::Text(_), .. }));
        None.or((name == "bool" || is_text).then_some((FieldKind::Flag, 1)))
            .or(file.map(|file| (FieldKind::Register(file), isa[file].number_width)))
            .or(self.globals.enumeration(name).map(|id| (FieldKind::Enum(id), isa[id].width)))
            .or(FloatFormat::named(name).map(|format| (FieldKind::Float(format), format.width())))
            .or(numbered("u", name).map(|width| (FieldKind::Unsigned, width)))
            .or(numbered("s", name).map(|width| (FieldKind::Signed, width)))
            .or(numbered("rel", name).map(|width| (FieldKind::Relative, width)))
            .or(numbered("abs", name).map(|width| (FieldKind::Absolute, width)))
            .filter(|_| is_name(kind, name))
            .ok_or_else(|| {
                Problem::new(kind.expr.span, format!("`{name}` is not a type or an operand"))
                    .help("use a register file, an enum, a flag's text in quotes, or a number such as u8, s24 or f32")
                    .suggest(did_you_mean(name, self.globals.items.keys().copied()))
            })
    }

    /// Registers default to the wired one, and enums to the value that prints as nothing.
    fn default_and_prose(&self, kind: FieldKind) -> (u64, Prose) {
        let isa = &self.globals.isa;
        match kind {
            FieldKind::Register(file) => (isa[file].wired.as_ref().map_or(0, |w| w.number), Prose::default()),
            FieldKind::Enum(id) => {
                let silent = isa[id].variants.iter().find(|variant| variant.spelling.is_empty());
                (silent.unwrap_or(&isa[id].variants[0]).value, isa[id].doc)
            }
            _ => (0, Prose::default()),
        }
    }
}

fn is_name(closure: Closure, wanted: &str) -> bool {
    matches!(&closure.expr.value, ExprKind::Name(name) if name == wanted)
}

impl<'a> Evaluator<'a, '_> {
    /// The bits at `bits` with `value`, or else zero, spread over them.
    pub fn pattern(&mut self, bits: Closure<'a>, value: Option<Closure<'a>>) -> Checked<Pattern> {
        let pieces = self.pieces(bits)?;
        let mut rest = value.map(|value| self.constant_at(value)).transpose()?.unwrap_or(0) as u128;
        let mut pattern = Pattern::default();
        for piece in &pieces {
            pattern.mask |= piece.mask();
            pattern.value |= ((if piece.inverted { !rest } else { rest }) & mask(piece.width)) << piece.low;
            rest = rest.unbounded_shr(piece.width);
        }
        match value {
            Some(value) if rest != 0 => {
                let message = format!("this value does not fit in {} bits", pattern.mask.count_ones());
                Err(Problem::new(self.shape.resolve(value).expr.span, message).also(bits.expr.span, "these"))
            }
            _ => Ok(pattern),
        }
    }

    /// `high ++ low << shift`, as pieces from the lowest, and the shift.
    fn placement(&mut self, bits: Closure<'a>) -> Checked<(Vec<Piece>, u32)> {
        let bits = self.shape.resolve(bits);
        match &bits.expr.value {
            ExprKind::Binary(Binary::ShiftLeft, stored, shift) => {
                Ok((self.pieces(bits.with(stored))?, self.position(bits.with(shift))?))
            }
            _ => Ok((self.pieces(bits)?, 0)),
        }
    }

    fn pieces(&mut self, bits: Closure<'a>) -> Checked<Vec<Piece>> {
        let bits = self.shape.resolve(bits);
        let (low, end) = match &bits.expr.value {
            ExprKind::Binary(Binary::Concat, high, low) => {
                let pieces = [self.pieces(bits.with(low))?, self.pieces(bits.with(high))?].concat();
                if pieces.len() > MAX_WIDTH as usize {
                    return Err(Problem::new(bits.expr.span, "this has more pieces than a word has bits"));
                }
                return Ok(pieces);
            }
            ExprKind::Unary(Unary::Invert, inner) => {
                let invert = |piece: Piece| Piece { inverted: !piece.inverted, ..piece };
                return Ok(self.pieces(bits.with(inner))?.into_iter().map(invert).collect());
            }
            ExprKind::Binary(Binary::Range, low, end) => {
                (self.position(bits.with(low))?, self.position(bits.with(end))?)
            }
            _ => self.position(bits).map(|bit| (bit, bit + 1))?,
        };
        if low >= end || end > MAX_WIDTH {
            return Err(Problem::new(
                bits.expr.span,
                format!("bits {low}..{end} are not a range within a word"),
            )
            .help("write the lowest bit first and leave out the end: 8..16 is bits 8 to 15"));
        }
        Ok(vec![Piece { low, width: end - low, inverted: false }])
    }

    fn position(&mut self, bit: Closure<'a>) -> Checked<u32> {
        let position = u32::try_from(self.constant_at(bit)?).ok().filter(|&position| position <= MAX_WIDTH);
        position
            .ok_or_else(|| Problem::new(bit.expr.span, format!("a bit position is from 0 to {MAX_WIDTH}")))
    }
}
