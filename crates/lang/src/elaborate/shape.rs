//! One form's members, with every `use` and choice resolved and no expression yet evaluated.

use std::cell::OnceCell;

use super::needs::Contract;
use crate::ast::{Alias, Block, Expr, Quirk, Word};
use crate::form::{Direction, Field, Pattern};
use crate::ids::Prose;
use crate::inherit::declared_twice;
use crate::source::{Checked, Problem, Span};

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
    pub fn new(expr: &'a Expr, scope: ScopeId) -> Self {
        Closure { expr, scope }
    }

    /// Another expression in the same scope.
    pub fn with(self, expr: &'a Expr) -> Self {
        Closure { expr, ..self }
    }
}

/// A block and the names that it can see.
#[derive(Clone, Copy)]
pub struct Body<'a> {
    pub block: &'a Block,
    pub scope: ScopeId,
}

/// What a name stands for.
#[derive(Clone, Copy)]
pub enum Binding<'a> {
    Field(usize),
    Operand(usize),
    Parameter(Closure<'a>),
    Let(Closure<'a>),
    Text(Closure<'a>),
    Option { chosen: bool, spelling: &'a Word },
}

/// A declaration in a scope.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub name: &'a Word,
    pub binding: Binding<'a>,
    pub doc: Prose,
}

struct Scope<'a> {
    parent: Option<ScopeId>,
    entries: Vec<Entry<'a>>,
    /// For the use of a layout that says what it needs.
    contract: Option<Contract<'a>>,
    /// The scope in which that layout is used.
    user: ScopeId,
}

/// One use of an `operand` definition.
pub struct Operand<'a> {
    pub template: &'a Word,
    pub scope: ScopeId,
    /// The operand that this one wraps. Its members, value and assignment show through.
    pub inner: Option<Binding<'a>>,
    pub value: Option<Closure<'a>>,
    /// The name of the value that is assigned, and the block that stores it.
    pub assign: Option<(&'a Word, Body<'a>)>,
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

/// A `where` or `legal` rule.
pub struct Condition<'a> {
    pub holds: Closure<'a>,
    pub message: Option<&'a Word>,
}

pub struct ScopedAlias<'a> {
    pub source: &'a Alias,
    pub scope: ScopeId,
    pub doc: Prose,
}

#[derive(Default)]
pub struct Shape<'a> {
    scopes: Vec<Scope<'a>>,
    /// The names of the choices that led to this form.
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
    pub highest_bit: Option<(u32, Span)>,
    pub constraints: Vec<Condition<'a>>,
    pub legality: Vec<Condition<'a>>,
    pub quirks: Vec<(&'a Quirk, ScopeId)>,
    pub assumptions: Vec<(&'a Word, Closure<'a>)>,
    pub prefix: Option<Closure<'a>>,
    pub suffix: Option<Closure<'a>>,
    pub guards: Vec<Closure<'a>>,
    pub aliases: Vec<ScopedAlias<'a>>,
    pub does: Vec<Body<'a>>,
    /// Blocks that the guard does not hold back, each with its condition.
    pub regardless: Vec<(Closure<'a>, &'a Block)>,
    /// The text of the blocks in `does` and `regardless`.
    pub source: Vec<Prose>,
    pub atomic: bool,
    /// The first time that a layout has read a name that is not among its needs.
    breach: OnceCell<Problem>,
}

impl<'a> Shape<'a> {
    /// A shape with the scopes [`CONTROL`] and [`FORM`], and nothing in them.
    pub fn new() -> Self {
        let mut shape = Shape::default();
        shape.scopes.push(Scope {
            parent: None,
            user: CONTROL,
            entries: Vec::new(),
            contract: None,
        });
        shape.add_scope(CONTROL);
        shape
    }

    pub fn add_scope(&mut self, parent: ScopeId) -> ScopeId {
        self.scopes.push(Scope {
            parent: Some(parent),
            user: parent,
            entries: Vec::new(),
            contract: None,
        });
        ScopeId(self.scopes.len() - 1)
    }

    pub fn declare(&mut self, scope: ScopeId, entry: Entry<'a>) -> Checked<()> {
        if let Some(first) = self.own(scope, &entry.name.value) {
            return Err(declared_twice(entry.name, first.name));
        }
        self.scopes[scope.0].entries.push(entry);
        Ok(())
    }

    /// The declaration of this name in the scope itself, and not in its parents.
    pub fn own(&self, scope: ScopeId, name: &str) -> Option<Entry<'a>> {
        self.scopes[scope.0]
            .entries
            .iter()
            .find(|entry| entry.name.value == name)
            .copied()
    }

    /// Every declaration that the scope can see, nearest first.
    pub fn visible(&self, scope: ScopeId) -> impl Iterator<Item = &Entry<'a>> {
        std::iter::successors(Some(scope), |scope| self.scopes[scope.0].parent)
            .flat_map(|scope| &self.scopes[scope.0].entries)
    }

    pub fn lookup(&self, scope: ScopeId, name: &str) -> Option<Entry<'a>> {
        self.visible(scope)
            .find(|entry| entry.name.value == name)
            .copied()
    }

    /// As [`Shape::lookup`], for a name that the text reads at `span`.
    pub fn read(&self, scope: ScopeId, name: &str, span: Span) -> Option<Entry<'a>> {
        if self.own(scope, name).is_none() {
            self.note_outer_read(scope, name, span);
        }
        self.lookup(scope, name)
    }

    /// How many names the scope has declared so far.
    pub fn declarations(&self, scope: ScopeId) -> usize {
        self.scopes[scope.0].entries.len()
    }

    pub fn set_contract(&mut self, scope: ScopeId, user: ScopeId, contract: Contract<'a>) {
        self.scopes[scope.0].user = user;
        self.scopes[scope.0].contract = Some(contract);
    }

    /// Checks that each layout's user declares all that it needs.
    pub fn check_needs_are_met(&self) -> Checked<()> {
        for scope in &self.scopes {
            let (Some(contract), Some(target)) = (&scope.contract, scope.parent) else {
                continue;
            };
            for need in &contract.needs {
                let name = &need.name.value;
                if !need.is_optional && self.lookup(target, name).is_none() {
                    return Err(contract.unmet(need));
                }
                // A layout needs what the layouts that it uses need.
                self.note_outer_read(scope.user, name, contract.callee.span);
            }
        }
        Ok(())
    }

    /// Checks that no layout has read a name that is not among its needs.
    pub fn check_needs_are_whole(&self) -> Checked<()> {
        self.breach.get().cloned().map_or(Ok(()), Err)
    }

    fn note_outer_read(&self, scope: ScopeId, name: &str, span: Span) {
        let scope = &self.scopes[scope.0];
        let (Some(contract), Some(target)) = (&scope.contract, scope.parent) else {
            return;
        };
        let entries = &self.scopes[target.0].entries;
        if let Some(index) = entries.iter().position(|entry| entry.name.value == name)
            && let Some(problem) = contract.breach(entries[index].name, index, span)
        {
            self.breach.get_or_init(|| problem);
        }
    }

    /// What a closure stands for, once parameters are replaced by their arguments.
    pub fn resolve(&self, mut closure: Closure<'a>) -> Closure<'a> {
        while let Some(name) = closure.expr.as_name()
            && let Some(argument) = self.argument(closure.scope, name)
        {
            closure = argument;
        }
        closure
    }

    /// The name that was passed for this one, if it is a parameter; else the name itself.
    pub fn passed(&self, scope: ScopeId, name: &'a str) -> &'a str {
        self.argument(scope, name)
            .and_then(|argument| self.resolve(argument).expr.as_name())
            .unwrap_or(name)
    }

    /// What was passed for this name, if it is a parameter.
    fn argument(&self, scope: ScopeId, name: &str) -> Option<Closure<'a>> {
        match self.lookup(scope, name)?.binding {
            Binding::Parameter(argument) => Some(argument),
            _ => None,
        }
    }

    /// True if the entry is the form's own declaration of `name`, and not one inside an operand.
    pub fn is_form_level(&self, name: &str, entry: Entry) -> bool {
        self.own(FORM, name)
            .is_some_and(|own| std::ptr::eq(own.name, entry.name))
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
        self.layers(outer).find_map(|layer| match layer {
            Binding::Field(field) => Some(field),
            _ => None,
        })
    }

    /// The declaration of `outer.name`.
    pub fn member(&self, outer: Binding<'a>, name: &str) -> Option<Entry<'a>> {
        self.layers(outer).find_map(|layer| match layer {
            Binding::Operand(operand) => self.own(self.operands[operand].scope, name),
            _ => None,
        })
    }
}
