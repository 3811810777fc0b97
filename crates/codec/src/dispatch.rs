//! A radix tree over a word's bits, built greedily, that narrows the word down to a few forms. Each
//! branch is built when a word first takes it.
//!
//! It only saves time: each of those forms is still checked.

use std::sync::OnceLock;

use sassure_lang::{FormId, Pattern};

/// How many neighbouring bits a node looks at.
const WINDOW_BITS: u32 = 6;
const BRANCHES: usize = 1 << WINDOW_BITS;

pub struct Dispatch {
    /// The forms that a word can be if it has come here, in order, and the fixed bits of each.
    forms: Vec<(FormId, Pattern)>,
    /// The lowest bit of the window.
    low: u32,
    /// By the value in the window. A leaf has none.
    branches: Option<Box<[OnceLock<Box<Dispatch>>; BRANCHES]>>,
}

impl Dispatch {
    /// Takes the fixed bits of each form.
    pub fn new(patterns: impl Iterator<Item = Pattern>) -> Dispatch {
        Dispatch::of((0..).map(FormId).zip(patterns).collect())
    }

    /// The forms whose fixed bits the word has, in order.
    #[inline]
    pub fn candidates(&self, word: u128) -> impl Iterator<Item = FormId> {
        let mut node = self;
        while let Some(branches) = &node.branches {
            let value = (word >> node.low) as usize % BRANCHES;
            node = branches[value].get_or_init(|| Box::new(node.branch(word)));
        }
        let forms = node.forms.iter();
        forms.filter_map(move |&(id, fixed)| fixed.matches(word).then_some(id))
    }

    fn of(forms: Vec<(FormId, Pattern)>) -> Dispatch {
        let low = best_window(&forms);
        Dispatch {
            forms,
            low: low.unwrap_or(0),
            branches: low.map(|_| Box::new([const { OnceLock::new() }; BRANCHES])),
        }
    }

    /// The node for the words that are like this one in the window.
    #[cold]
    fn branch(&self, word: u128) -> Dispatch {
        let window = (BRANCHES as u128 - 1) << self.low;
        let fits =
            |(_, fixed): &&(FormId, Pattern)| (fixed.value ^ word) & fixed.mask & window == 0;
        Dispatch::of(self.forms.iter().filter(fits).copied().collect())
    }
}

/// The lowest bit of the window in which the forms fix the most contested bits, if there are any.
/// A bit is contested if one form sets it and another clears it, so every branch has fewer forms.
fn best_window(forms: &[(FormId, Pattern)]) -> Option<u32> {
    let mut set_somewhere = 0;
    let mut clear_somewhere = 0;
    for (_, fixed) in forms {
        set_somewhere |= fixed.mask & fixed.value;
        clear_somewhere |= fixed.mask & !fixed.value;
    }
    let contested = set_somewhere & clear_somewhere;
    if contested == 0 {
        return None;
    }
    let mut counts = [0; u128::BITS as usize];
    for (_, fixed) in forms {
        let mut bits = fixed.mask & contested;
        while bits != 0 {
            counts[bits.trailing_zeros() as usize] += 1;
            bits &= bits - 1;
        }
    }
    let windows = (0..).zip(counts.windows(WINDOW_BITS as usize));
    let (low, _) = windows.max_by_key(|(_, counts)| counts.iter().sum::<usize>())?;
    Some(low)
}
