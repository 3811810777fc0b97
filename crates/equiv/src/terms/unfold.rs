//! Writes each extremum of floats out again as the choice that it stands for.

use rustc_hash::FxHashMap;
use sassure_lang::ir::{Node, Term};

use super::rewrite;
use super::world::{Unknown, World};

/// The term with choices in place of the applications, as far as `is_inside` accepts its parts.
/// `done` has the terms that have been rebuilt.
pub fn unfolded(
    world: &mut World,
    term: Term,
    is_inside: &dyn Fn(Term) -> bool,
    done: &mut FxHashMap<Term, Term>,
) -> Term {
    if !is_inside(term) {
        return term;
    }
    if let Some(&known) = done.get(&term) {
        return known;
    }
    let width = world.width(term);
    let node = world
        .node(term)
        .map(|operand| unfolded(world, operand, is_inside, done));
    let new = match (world.unknown_of(term), node) {
        (Some(&Unknown::Extremum(shape)), Node::Apply(_, both)) => {
            let arms = [0, width].map(|low| rewrite::slice(world, both, low, width));
            applied(world, shape, arms)
        }
        _ => world.add(node, width),
    };
    done.insert(term, new);
    new
}

fn applied(world: &mut World, shape: Term, arms: [Term; 2]) -> Term {
    let width = world.shapes.width(shape);
    match world.shapes.node(shape) {
        Node::Var(number) => arms[number],
        node => {
            let node = node.map(|operand| applied(world, operand, arms));
            world.add(node, width)
        }
    }
}
