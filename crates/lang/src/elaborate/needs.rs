//! What a layout says that it needs of its user. A layout that says nothing may read any name.

use std::ops::Range;

use crate::ast::{Item, Member, MemberKind, Need, Word};
use crate::source::{Problem, Span};

/// One use of a layout that has a `needs`.
#[derive(Clone)]
pub struct Contract<'a> {
    /// The layout's name where it is used.
    pub callee: &'a Word,
    pub needs: Vec<&'a Need>,
    /// Which of its user's declarations are the layout's own.
    pub own: Range<usize>,
    layout: &'a Item,
    /// False if only an `extend` has added the needs, so that the layout itself promises nothing.
    is_binding: bool,
}

impl<'a> Contract<'a> {
    /// Gives `None` if the layout has no `needs`. Its own declarations are to start at `first`.
    pub fn new(
        callee: &'a Word,
        layout: &'a Item,
        body: &'a [Member],
        first: usize,
    ) -> Option<Self> {
        let mut needs = Vec::new();
        for member in body {
            if let MemberKind::Needs(some) = &member.value {
                needs.extend(some);
            }
        }
        let is_binding = layout.span.holds(needs.first()?.name.span);
        Some(Contract {
            callee,
            needs,
            own: first..usize::MAX,
            layout,
            is_binding,
        })
    }

    /// The mistake of a user that does not declare a name.
    pub fn unmet(&self, need: &Need) -> Problem {
        let layout = &self.layout.name.value;
        let name = &need.name.value;
        let message = format!("`{layout}` needs `{name}`, which its user does not declare");
        Problem::new(self.callee.span, message)
            .also(need.name.span, "needed here")
            .help(format!(
                "declare `{name}`, or write `{name}?` if only some forms have it"
            ))
    }

    /// The mistake, if it is one, of reading at `span` the user's declaration with this index.
    ///
    /// What an `extend` adds to a layout is not held to the layout's needs.
    pub fn breach(&self, declared: &Word, index: usize, span: Span) -> Option<Problem> {
        let name = &declared.value;
        let is_needed = self.needs.iter().any(|need| need.name.value == *name);
        let is_bound = self.is_binding && self.layout.span.holds(span);
        if !is_bound || is_needed || self.own.contains(&index) {
            return None;
        }
        let layout = &self.layout.name.value;
        let message = format!("`{layout}` reads its user's `{name}`, and does not say so");
        let problem = Problem::new(span, message).also(declared.span, "declared here");
        Some(problem.help(format!("add `{name}` to its `needs`")))
    }
}
