//! Lets a table with an entry for each term catch up with the graph.

use sassure_lang::ir::{Term, Terms};

/// The terms that a table with `known` entries lacks, in order. None if it has `wanted`.
pub fn missing(terms: &Terms, known: usize, wanted: Term) -> Vec<Term> {
    if wanted.index() < known {
        return Vec::new();
    }
    let mut newest: Vec<Term> = terms.iter().rev().take(terms.len() - known).collect();
    newest.reverse();
    newest
}
