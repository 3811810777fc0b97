//! One form's members with every `use` and choice resolved, and their expressions not yet evaluated.

use super::Checked;
use crate::ast::{Alias, Block, Expr, ExprKind, Word};
use crate::source::{Problem, Span};
use crate::{Direction, Field, Pattern, Prose};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScopeId(usize);

/// The ISA's control fields, which every operand can see.
pub const CONTROL: ScopeId = ScopeId(0);
/// The instruction's own names.
pub const FORM: ScopeId = ScopeId(1);

/// An expression and the names that it can see.
#[derive(Clone, Copy)]
pub struct Closure<'a> {
    pub expr: &'a Expr,
    pub scope: ScopeId,
}

impl<'a> Closure<'a> {
    pub fn with(self, expr: &'a Expr) -> Self {
        Closure { expr, ..self }
    }
}

#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Field(usize),
    Operand(usize),
    Parameter(Closure<'a>),
    Let(Closure<'a>),
    Text(Closure<'a>),
    Option { chosen: bool, spelling: &'a Word },
}

#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub name: &'a Word,
    pub binding: Binding<'a>,
    pub doc: Prose,
}

struct Scope<'a> {
    parent: Option<ScopeId>,
    entries: Vec<Entry<'a>>,
}

/// One use of an `operand` definition.
pub struct Operand<'a> {
    pub template: &'a Word,
    pub scope: ScopeId,
    /// The operand that this one wraps. Its members, value and assignment show through.
    pub inner: Option<Binding<'a>>,
    pub value: Option<Closure<'a>>,
    pub assign: Option<(&'a Word, &'a Block, ScopeId)>,
}

/// What the elaborator keeps beside a [`Field`].
pub struct FieldSource<'a> {
    pub span: Span,
    pub direction: Direction,
    /// How many registers, if not one.
    pub count: Option<Closure<'a>>,
    /// A flag's text.
    pub spelling: Option<Closure<'a>>,
}

pub struct Condition<'a> {
    pub holds: Closure<'a>,
    pub message: Option<&'a Word>,
}

#[derive(Default)]
pub struct Shape<'a> {
    scopes: Vec<Scope<'a>>,
    pub path: Vec<String>,
    pub docs: Vec<Prose>,
    pub length: Option<(u32, Span)>,
    pub fields: Vec<Field>,
    pub field_sources: Vec<FieldSource<'a>>,
    pub operands: Vec<Operand<'a>>,
    pub fixed: Vec<Pattern>,
    pub ignored: Vec<Pattern>,
    pub reserved: u128,
    pub ignores_rest: bool,
    /// The highest bit that any member names, and where.
    pub reach: Option<(u32, Span)>,
    pub constraints: Vec<Condition<'a>>,
    pub legality: Vec<Condition<'a>>,
    pub assumptions: Vec<(&'a Word, Closure<'a>)>,
    pub prefix: Option<Closure<'a>>,
    pub suffix: Option<Closure<'a>>,
    pub guards: Vec<Closure<'a>>,
    pub aliases: Vec<(&'a Alias, ScopeId, Prose)>,
    pub does: Vec<(&'a Block, ScopeId)>,
    /// Blocks that the guard does not hold back, each with its condition.
    pub regardless: Vec<(Closure<'a>, &'a Block)>,
    pub source: Vec<Prose>,
    pub atomic: bool,
}

impl<'a> Shape<'a> {
    pub fn new() -> Self {
        let mut shape = Shape::default();
        shape.scopes.push(Scope { parent: None, entries: Vec::new() });
        shape.add_scope(CONTROL);
        shape
    }

    pub fn add_scope(&mut self, parent: ScopeId) -> ScopeId {
        self.scopes.push(Scope { parent: Some(parent), entries: Vec::new() });
        ScopeId(self.scopes.len() - 1)
    }

    pub fn declare(&mut self, scope: ScopeId, entry: Entry<'a>) -> Checked<()> {
        if let Some(first) = self.own(scope, &entry.name.value) {
            return Err(Problem::new(entry.name.span, format!("`{}` is declared twice", entry.name.value))
                .also(first.name.span, "first here"));
        }
        self.scopes[scope.0].entries.push(entry);
        Ok(())
    }

    pub fn own(&self, scope: ScopeId, name: &str) -> Option<Entry<'a>> {
        self.scopes[scope.0].entries.iter().find(|entry| entry.name.value == name).copied()
    }

    pub fn visible(&self, scope: ScopeId) -> impl Iterator<Item = &Entry<'a>> {
        std::iter::successors(Some(scope), |scope| self.scopes[scope.0].parent)
            .flat_map(|scope| &self.scopes[scope.0].entries)
    }

    pub fn lookup(&self, scope: ScopeId, name: &str) -> Option<Entry<'a>> {
        self.visible(scope).find(|entry| entry.name.value == name).copied()
    }

    /// What a closure stands for, once parameters are replaced by their arguments.
    pub fn resolve(&self, mut closure: Closure<'a>) -> Closure<'a> {
        while let ExprKind::Name(name) = &closure.expr.value
            && let Some(Binding::Parameter(argument)) = self.lookup(closure.scope, name).map(|e| e.binding)
        {
            closure = argument;
        }
        closure
    }

    /// The name that was passed for this one, if it is a parameter; else the name itself.
    pub fn passed(&self, scope: ScopeId, name: &'a str) -> &'a str {
        match self.lookup(scope, name).map(|entry| entry.binding) {
            Some(Binding::Parameter(argument)) => match &self.resolve(argument).expr.value {
                ExprKind::Name(passed) => passed,
                _ => name,
            },
            _ => name,
        }
    }

    /// An operand, then each that it wraps.
    pub fn layers(&self, outer: Binding<'a>) -> impl Iterator<Item = Binding<'a>> {
        std::iter::successors(Some(outer), |binding| match binding {
            Binding::Operand(operand) => self.operands[*operand].inner,
            _ => None,
        })
    }

    /// The field at the core of an operand, if it has one.
    pub fn core(&self, outer: Binding<'a>) -> Option<usize> {
        self.layers(outer)
            .find_map(|layer| if let Binding::Field(field) = layer { Some(field) } else { None })
    }

    pub fn member(&self, outer: Binding<'a>, name: &str) -> Option<Entry<'a>> {
        self.layers(outer).find_map(|layer| match layer {
            Binding::Operand(operand) => self.own(self.operands[operand].scope, name),
            _ => None,
        })
    }
}
