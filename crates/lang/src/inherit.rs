//! Inheritance. An ISA is its ancestors' items and its own, applied in order as a list of changes:
//! a new item, `override`, `extend` or `remove`.

use std::collections::{HashMap, HashSet};

use crate::ast::{Item, ItemKind, Launch, Mode, Word};
use crate::source::{Checked, Problem, Sources, Span};
use crate::suggest::did_you_mean;

/// An ISA with all of its items, inherited ones too.
pub struct Definition {
    pub name: Word,
    pub parent: Option<String>,
    pub span: Span,
    pub items: Vec<Item>,
    /// The names of the items that it declares or changes itself.
    own_names: HashSet<String>,
    /// Where each name is in `items`.
    by_name: HashMap<String, usize>,
}

impl Definition {
    pub fn item(&self, name: &str) -> Option<&Item> {
        self.by_name.get(name).map(|&index| &self.items[index])
    }

    /// False for an item that is only inherited.
    pub fn declares(&self, item: &Item) -> bool {
        self.own_names.contains(&item.name.value)
    }
}

/// The ISAs that the request's files declare or extend. Items that stand outside any `isa` block
/// go to `default_isa`.
pub fn define(
    mut blocks: Vec<Item>,
    default_isa: Option<&str>,
    sources: &Sources,
) -> Checked<Vec<Definition>> {
    // Declarations go first, so that an extension may stand in an earlier file.
    blocks.sort_by_key(|block| !block.declares_isa());
    let mut isas = Isas::new();
    let mut wanted: Vec<String> = Vec::new();
    for block in blocks {
        let is_requested = sources.is_requested(block.span);
        if block.declares_isa() {
            declare(&mut isas, &block, sources)?;
        }
        let (name, items) = contents(block, default_isa)?;
        match isas.get_mut(&name.value) {
            Some(isa) => isa.items.extend(items),
            None => return Err(unknown_isa(&name, &isas)),
        }
        if is_requested && !wanted.contains(&name.value) {
            wanted.push(name.value);
        }
    }
    wanted
        .iter()
        .map(|name| inherit(&isas[name], &isas))
        .collect()
}

/// The mistake of using one name for two things.
pub fn declared_twice(second: &Word, first: &Word) -> Problem {
    Problem::new(second.span, format!("`{}` is declared twice", second.value))
        .also(first.span, "first here")
}

type Isas = HashMap<String, Declared>;

/// An ISA with its own items: those of its declaration, and then of any `extend isa`.
struct Declared {
    name: Word,
    parent: Option<Word>,
    span: Span,
    items: Vec<Item>,
}

fn declare(isas: &mut Isas, block: &Item, sources: &Sources) -> Checked<()> {
    let ItemKind::Isa { parent, .. } = &block.kind else {
        unreachable!("only an `isa` block declares an ISA");
    };
    let declared = Declared {
        name: block.name.clone(),
        parent: parent.clone(),
        span: block.span,
        items: Vec::new(),
    };
    match isas.insert(block.name.value.clone(), declared) {
        // A user's ISA may take the name of one in the library.
        Some(first) if sources.is_requested(first.span) == sources.is_requested(block.span) => {
            Err(declared_twice(&block.name, &first.name))
        }
        _ => Ok(()),
    }
}

/// The ISA that a top-level item adds to, and what it adds.
fn contents(block: Item, default_isa: Option<&str>) -> Checked<(Word, Vec<Item>)> {
    if let ItemKind::Isa { items, .. } = block.kind {
        return Ok((block.name, items));
    }
    let Some(default_isa) = default_isa else {
        let message = format!("`{}` belongs to no ISA", block.name.value);
        let help = "put it inside `isa NAME { ... }` or `extend isa NAME { ... }`, or pass --isa";
        return Err(Problem::new(block.name.span, message).help(help));
    };
    Ok((Word::new(default_isa, block.name.span), vec![block]))
}

fn unknown_isa(name: &Word, isas: &Isas) -> Problem {
    let message = format!("there is no ISA called `{}`", name.value);
    let help = did_you_mean(&name.value, isas.keys().map(String::as_str));
    Problem::new(name.span, message).suggest(help)
}

fn inherit(isa: &Declared, isas: &Isas) -> Checked<Definition> {
    let mut lineage = vec![isa];
    let mut oldest = isa;
    while let Some(parent) = &oldest.parent {
        if lineage.len() > isas.len() {
            let message = format!("`{}` is its own ancestor", parent.value);
            return Err(Problem::new(parent.span, message));
        }
        oldest = isas
            .get(&parent.value)
            .ok_or_else(|| unknown_isa(parent, isas))?;
        lineage.push(oldest);
    }
    let mut items = Items::default();
    for item in lineage.iter().rev().flat_map(|ancestor| &ancestor.items) {
        items.apply(item)?;
    }
    let items: Vec<Item> = items.slots.into_iter().flatten().collect();
    let names = items.iter().map(|item| item.name.value.clone());
    Ok(Definition {
        name: isa.name.clone(),
        parent: isa.parent.as_ref().map(|parent| parent.value.clone()),
        span: isa.span,
        by_name: names.zip(0..).collect(),
        items,
        own_names: own_names(&isa.items),
    })
}

/// An ISA that includes a file and then takes part of it back may leave functions that no longer
/// fit, as a child may. So what comes before that counts as inherited.
fn own_names(items: &[Item]) -> HashSet<String> {
    let mut names = HashSet::new();
    for item in items {
        let takes_back = match &item.kind {
            ItemKind::Remove(removed) => removed.iter().any(|name| names.contains(&name.value)),
            _ => item.mode == Mode::Override && names.contains(&item.name.value),
        };
        if takes_back {
            names.clear();
        }
        names.insert(item.name.value.clone());
    }
    names
}

/// Items in the order of their first declarations. One that is removed leaves an empty slot.
#[derive(Default)]
struct Items {
    slots: Vec<Option<Item>>,
    by_name: HashMap<String, usize>,
}

impl Items {
    fn apply(&mut self, item: &Item) -> Checked<()> {
        match (&item.kind, item.mode) {
            (ItemKind::Isa { .. }, _) => {
                return Err(Problem::new(item.name.span, "an `isa` cannot hold another"));
            }
            (ItemKind::Remove(names), _) => {
                for name in names {
                    let slot = self.slot_of(name)?;
                    self.slots[slot] = None;
                    self.by_name.remove(&name.value);
                }
            }
            (_, Mode::New) => {
                if let Some(&slot) = self.by_name.get(&item.name.value) {
                    let help =
                        "write `override` before it to replace the first, or `extend` to add to it";
                    return Err(declared_twice(&item.name, &self.item_in(slot).name).help(help));
                }
                self.by_name
                    .insert(item.name.value.clone(), self.slots.len());
                self.slots.push(Some(item.clone()));
            }
            (_, Mode::Override) => {
                let slot = self.slot_of(&item.name)?;
                self.slots[slot] = Some(item.clone());
            }
            (_, Mode::Extend) => {
                let slot = self.slot_of(&item.name)?;
                extend(self.item_in(slot), item)?;
            }
        }
        Ok(())
    }

    fn slot_of(&self, name: &Word) -> Checked<usize> {
        self.by_name.get(&name.value).copied().ok_or_else(|| {
            let message = format!("there is no `{}` to change", name.value);
            let help = did_you_mean(&name.value, self.by_name.keys().map(String::as_str));
            Problem::new(name.span, message).suggest(help)
        })
    }

    fn item_in(&mut self, slot: usize) -> &mut Item {
        self.slots[slot]
            .as_mut()
            .expect("removed items lose their names")
    }
}

fn extend(item: &mut Item, extension: &Item) -> Checked<()> {
    use ItemKind::{Class, Control, Enum, Instr, Launch, Layout};
    match (&mut item.kind, &extension.kind) {
        (Enum(old), Enum(new)) => {
            old.variants.extend_from_slice(&new.variants);
            replace_if_given(&mut old.others, &new.others);
        }
        (Layout(old), Layout(new)) => old.body.extend_from_slice(&new.body),
        (Control(old), Control(new)) => old.extend_from_slice(new),
        (Instr(old), Instr(new)) => {
            old.body.extend_from_slice(&new.body);
            replace_if_given(&mut old.template, &new.template);
        }
        (Class(old), Class(new)) => {
            old.properties.extend_from_slice(&new.properties);
            old.members.extend_from_slice(&new.members);
        }
        (Launch(old), Launch(new)) => extend_launch(old, new),
        _ => {
            let message = format!("`{}` cannot be extended", extension.name.value);
            let help = "`extend` adds to an enum, layout, instr, class, control or launch; \
                        `override` replaces anything";
            return Err(Problem::new(extension.name.span, message).help(help));
        }
    }
    Ok(())
}

/// A new window replaces that of the same space, and a new constant that at the same offset.
fn extend_launch(old: &mut Launch, new: &Launch) {
    replace_if_given(&mut old.parameters, &new.parameters);
    for (space, _) in &new.windows {
        old.windows.retain(|(other, _)| other.value != space.value);
    }
    old.windows.extend_from_slice(&new.windows);
    for (offset, _) in &new.constants {
        old.constants
            .retain(|(other, _)| other.value != offset.value);
    }
    old.constants.extend_from_slice(&new.constants);
    old.limits.extend_from_slice(&new.limits);
    replace_if_given(&mut old.start, &new.start);
}

fn replace_if_given<T: Clone>(old: &mut Option<T>, new: &Option<T>) {
    if new.is_some() {
        old.clone_from(new);
    }
}
