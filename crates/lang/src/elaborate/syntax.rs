//! Builds a form's spellings from its templates, aliases and `text` expressions.

use std::collections::{BTreeSet, HashMap};

use super::evaluator::Evaluator;
use super::shape::{Binding, Closure, Entry, FORM, ScopeId};
use super::statements::incomplete_match;
use super::stop::{Evaluated, fail};
use crate::ast::{Block, ExprKind, Word};
use crate::form::{Radix, Spelling, Syntax};
use crate::ids::Prose;
use crate::ir::{BinaryOp, Node, Term, Terms, UnaryOp};
use crate::parse::template::{Piece, template};
use crate::source::Span;

/// Each hole of an instruction's templates, and whether any of its forms has that name.
pub type Holes = HashMap<Span, bool>;

/// A spelling for each alias of the evaluator's shape, and then the plain one.
pub fn spellings(
    evaluator: &mut Evaluator,
    holes: &mut Holes,
    mnemonic: &Word,
    template: Option<&Word>,
) -> Evaluated<Vec<Spelling>> {
    let shape = evaluator.shape;
    let mut builder = SyntaxBuilder { evaluator, holes };
    let prefix = builder.optional_text(shape.prefix)?;
    let suffix = builder.optional_text(shape.suffix)?;
    let operands = match template {
        Some(template) => builder.template(template, FORM)?,
        None => Vec::new(),
    };
    let whole_syntax = |mnemonic: &Word, operands: &[Syntax]| {
        let mnemonic = Syntax::Literal(mnemonic.value.clone());
        [&prefix[..], &[mnemonic], operands, &suffix].concat()
    };

    let mut spellings = Vec::new();
    for alias in &shape.aliases {
        let source = alias.source;
        let condition = Closure::new(&source.when, alias.scope);
        let when = builder.evaluator.force_condition(condition)?;
        let syntax = match &source.template {
            Some(own) => whole_syntax(&source.mnemonic, &builder.template(own, alias.scope)?),
            None => whole_syntax(&source.mnemonic, &operands),
        };
        spellings.push(Spelling {
            mnemonic: source.mnemonic.value.clone(),
            doc: alias.doc,
            when,
            syntax,
            pins: pins(&builder.evaluator.terms, when),
            cases: Vec::new(),
        });
    }
    spellings.push(Spelling {
        mnemonic: mnemonic.value.clone(),
        doc: Prose::default(),
        when: builder.evaluator.terms.boolean(true),
        syntax: whole_syntax(mnemonic, &operands),
        pins: Vec::new(),
        cases: Vec::new(),
    });
    Ok(spellings)
}

/// The fields that a conjunction fixes outright, with their values.
fn pins(terms: &Terms, condition: Term) -> Vec<(usize, u64)> {
    let mut conjuncts = BTreeSet::from([condition]);
    let mut pins = Vec::new();
    while let Some(term) = conjuncts.pop_last() {
        let (subject, value) = match terms.node(term) {
            Node::Binary(BinaryOp::And, a, b) => {
                conjuncts.extend([a, b]);
                continue;
            }
            Node::Unary(UnaryOp::Not, flag) => (flag, Some(0)),
            Node::Binary(BinaryOp::Equal, field, value) => (field, terms.as_constant(value)),
            _ => (term, Some(1)),
        };
        if let Node::Var(field) = terms.node(subject)
            && let Some(value) = value
        {
            pins.push((field, value as u64));
        }
    }
    pins
}

struct SyntaxBuilder<'a, 's, 'e> {
    evaluator: &'e mut Evaluator<'a, 's>,
    holes: &'e mut Holes,
}

/// One arm of an `if` or `match` that picks a text. A missing `else` has no block.
struct Branch<'a> {
    condition: Term,
    block: Option<&'a Block>,
}

impl<'a> SyntaxBuilder<'a, '_, '_> {
    fn template(&mut self, text: &Word, scope: ScopeId) -> Evaluated<Vec<Syntax>> {
        self.pieces(&template(text)?, scope)
    }

    fn optional_text(&mut self, closure: Option<Closure<'a>>) -> Evaluated<Vec<Syntax>> {
        match closure {
            Some(closure) => self.text(closure),
            None => Ok(Vec::new()),
        }
    }

    fn text(&mut self, closure: Closure<'a>) -> Evaluated<Vec<Syntax>> {
        let holes = &mut *self.holes;
        self.evaluator.nested(closure.expr.span, |evaluator| {
            SyntaxBuilder { evaluator, holes }.text_within_limits(closure)
        })
    }

    fn text_within_limits(&mut self, closure: Closure<'a>) -> Evaluated<Vec<Syntax>> {
        let Closure { expr, scope } = closure;
        match &expr.value {
            ExprKind::Text(text) => self.template(text, scope),
            ExprKind::Name(name) => self.hole(&Word::new(name, expr.span), Radix::Hex, scope),
            ExprKind::If(condition, then, otherwise) => {
                let then = Branch {
                    condition: self.evaluator.force_condition(closure.with(condition))?,
                    block: Some(then),
                };
                let otherwise = Branch {
                    condition: self.evaluator.terms.boolean(true),
                    block: otherwise.as_ref(),
                };
                self.branches(&[then, otherwise], closure)
            }
            ExprKind::Match(subject, arms) => {
                let conditions = self
                    .evaluator
                    .in_scope(scope, |this| this.arm_conditions(subject, arms))?;
                let mut branches = Vec::new();
                for (condition, arm) in conditions.into_iter().zip(arms) {
                    let block = Some(&arm.body);
                    branches.push(Branch { condition, block });
                }
                self.branches(&branches, closure)
            }
            _ => fail(
                expr.span,
                "expected a text in quotes, or an `if` or `match` that picks one",
            ),
        }
    }

    /// `whole` is the `if` or `match` that the branches belong to.
    fn branches(&mut self, branches: &[Branch<'a>], whole: Closure<'a>) -> Evaluated<Vec<Syntax>> {
        let Some((first, rest)) = branches.split_first() else {
            return incomplete_match(whole.expr.span);
        };
        match self.evaluator.terms.as_constant(first.condition) {
            Some(0) => self.branches(rest, whole),
            Some(_) => self.branch_text(first, whole),
            None => {
                let then = self.branch_text(first, whole)?;
                let otherwise = self.branches(rest, whole)?;
                Ok(vec![Syntax::If(first.condition, then, otherwise)])
            }
        }
    }

    fn branch_text(&mut self, branch: &Branch<'a>, whole: Closure<'a>) -> Evaluated<Vec<Syntax>> {
        let Some(block) = branch.block else {
            return Ok(Vec::new());
        };
        match &block.result {
            Some(text) if block.statements.is_empty() => self.text(whole.with(text)),
            _ => fail(block.span, "this block must hold one text and nothing else"),
        }
    }

    fn pieces(&mut self, pieces: &[Piece], scope: ScopeId) -> Evaluated<Vec<Syntax>> {
        let mut syntax = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Literal(text) => syntax.push(Syntax::Literal(text.clone())),
                Piece::Hole(name, radix) => syntax.extend(self.hole(name, *radix, scope)?),
                Piece::Optional(inner) => {
                    let inner = self.pieces(inner, scope)?;
                    let mut fields = Vec::new();
                    Syntax::visit_fields(&inner, &mut |field| fields.push(field));
                    if !fields.is_empty() {
                        syntax.push(Syntax::Optional(fields, inner));
                    }
                }
            }
        }
        Ok(syntax)
    }

    /// A name that this form lacks prints as nothing.
    fn hole(&mut self, name: &Word, radix: Radix, scope: ScopeId) -> Evaluated<Vec<Syntax>> {
        self.evaluator.spend(name.span)?;
        let entry = self.lookup_path(name, scope);
        *self.holes.entry(name.span).or_default() |= entry.is_some();
        let Some(entry) = entry else {
            return Ok(Vec::new());
        };
        let shape = self.evaluator.shape;
        let syntax = match entry.binding {
            Binding::Field(field) => match shape.field_sources[field].spelling {
                Some(spelling) => vec![Syntax::Flag(field, self.text(spelling)?)],
                None => vec![Syntax::Field(field, radix)],
            },
            Binding::Operand(operand) => {
                let operand = &shape.operands[operand];
                self.template(operand.template, operand.scope)?
            }
            Binding::Let(number) | Binding::Parameter(number) if radix == Radix::Decimal => {
                let value = self.evaluator.force(number)?;
                vec![Syntax::Derived(self.evaluator.widen(value, 64, name.span)?)]
            }
            Binding::Text(text) | Binding::Parameter(text) => self.text(text)?,
            Binding::Option { chosen, spelling } if chosen => {
                vec![Syntax::Literal(spelling.value.clone())]
            }
            Binding::Option { .. } | Binding::Let(_) => Vec::new(),
        };
        let is_text = matches!(entry.binding, Binding::Text(_));
        let is_operand = !is_text && shape.is_form_level(&name.value, entry);
        let is_documented = entry.doc != Prose::default();
        if !syntax.is_empty() && (is_operand || is_documented) {
            return Ok(vec![Syntax::Part(name.value.clone(), entry.doc, syntax)]);
        }
        Ok(syntax)
    }

    /// The declaration that a name such as `a.negate` refers to.
    fn lookup_path(&self, path: &Word, scope: ScopeId) -> Option<Entry<'a>> {
        let shape = self.evaluator.shape;
        let mut names = path.value.split('.');
        let mut entry = shape.read(scope, names.next()?, path.span)?;
        for member in names {
            entry = shape.member(entry.binding, member)?;
        }
        Some(entry)
    }
}
