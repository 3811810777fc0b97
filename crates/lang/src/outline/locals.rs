//! Finds a parameter or a local, by going down the parse tree to where it is read.

use pest::iterators::Pair;

use crate::parse::Rule;
use crate::source::Span;

/// A declaration's name, and all of its text.
pub struct Local {
    pub name: Span,
    pub whole: Span,
}

/// The innermost declaration of `name` that the text at `at` can see, or that it is.
pub fn local(tree: Pair<Rule>, name: &str, at: Span) -> Option<Local> {
    let span_of = |node: &Pair<Rule>| Span {
        file: at.file,
        start: node.as_span().start(),
        end: node.as_span().end(),
    };
    let mut found = None;
    let mut node = tree;
    loop {
        let children: Vec<Pair<Rule>> = node.clone().into_inner().collect();
        let Some(position) = children.iter().position(|child| span_of(child).holds(at)) else {
            return found;
        };
        let mut declarations = Vec::new();
        for earlier in &children[..position] {
            match earlier.as_rule() {
                Rule::parameters => declarations.extend(earlier.clone().into_inner()),
                Rule::declare => declarations.push(earlier.clone()),
                _ => {}
            }
        }
        let is_visible = match (node.as_rule(), children[position].as_rule()) {
            (Rule::unrolled | Rule::repeat | Rule::assign, part) => part != Rule::expr,
            (Rule::declare | Rule::parameter, part) => part == Rule::name,
            _ => false,
        };
        if is_visible {
            declarations.push(node);
        }
        for declaration in declarations {
            let mut parts = declaration.clone().into_inner();
            if let Some(own) = parts.find(|part| part.as_rule() == Rule::name)
                && own.as_str() == name
            {
                found = Some(Local {
                    name: span_of(&own),
                    whole: span_of(&declaration),
                });
            }
        }
        node = children[position].clone();
    }
}
