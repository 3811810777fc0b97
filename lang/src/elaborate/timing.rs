//! The scheduler, the classes of instructions and the tables of latencies.

use std::collections::HashSet;

use super::Checked;
use super::globals::{Globals, within};
use crate::ast::{self, Item, ItemKind, Property};
use crate::source::Problem;
use crate::timing::{Class, Hazard, Latencies, Port, Scheduler, Selector, Source, Timing};
use crate::{Form, did_you_mean};

const MOST_CYCLES: u32 = u8::MAX as u32;
const MOST_SCOREBOARDS: u32 = 7;
const MOST_LINES: usize = u8::MAX as usize;
const SOURCES: [&str; 3] = ["inferred", "measured", "published"];

pub fn timing(globals: &Globals, items: &[Item], forms: &[Form]) -> Checked<Timing> {
    let mut timing = Timing::default();
    for item in items {
        match &item.kind {
            ItemKind::Scheduler(properties) => timing.scheduler = Some(scheduler(item, properties)?),
            ItemKind::Class(source) => timing.classes.push(class(globals, item, source, items)?),
            _ => {}
        }
    }
    let operands = HashSet::from_iter(forms.iter().flat_map(|form| &form.fields).map(|field| &*field.name));
    for item in items {
        let ItemKind::Latencies(source) = &item.kind else { continue };
        let table = latencies(globals, item, source, &timing.classes, &operands)?;
        let overlaps = |other: &&Latencies| {
            other.hazard == table.hazard && other.files.iter().any(|file| table.files.contains(file))
        };
        if let Some(other) = timing.tables.iter().find(overlaps) {
            return Err(Problem::new(
                item.name.span,
                format!("`{}` already gives these latencies", other.name),
            ));
        }
        timing.tables.push(table);
    }
    Ok(timing)
}

/// An item's properties. Each is taken once, and any that nothing asks for is an error.
struct Properties<'a> {
    given: &'a [Property],
    known: Vec<&'static str>,
}

impl<'a> Properties<'a> {
    fn new(given: &'a [Property]) -> Self {
        Properties { given, known: Vec::new() }
    }

    /// The last, so that `extend` can change one.
    fn find(
        &mut self,
        name: &'static str,
        shape: (bool, bool),
        example: &str,
    ) -> Checked<Option<&'a Property>> {
        self.known.push(name);
        match self.given.iter().rfind(|property| property.name.value == name) {
            Some(found) if (found.number.is_some(), found.text.is_some()) != shape => {
                Err(Problem::new(found.name.span, format!("this is written `{name}{example}`")))
            }
            found => Ok(found),
        }
    }

    fn flag(&mut self, name: &'static str) -> Checked<bool> {
        Ok(self.find(name, (false, false), "")?.is_some())
    }

    fn number(&mut self, name: &'static str, most: u32) -> Checked<Option<u32>> {
        let found = self.find(name, (true, false), " NUMBER")?;
        found.and_then(|found| found.number.as_ref()).map(|number| within(number, 0, most)).transpose()
    }

    fn text(&mut self, name: &'static str) -> Checked<Option<String>> {
        Ok(self.find(name, (false, true), " \"TEXT\"")?.and_then(|found| Some(found.text.clone()?.value)))
    }

    fn source(&mut self, item: &Item) -> Checked<Source> {
        let mut source = None;
        for kind in SOURCES {
            source = self.text(kind)?.map(|text| Source { kind: kind.to_owned(), text }).or(source);
        }
        source.ok_or_else(|| {
            Problem::new(item.name.span, "figures must say where they come from")
                .help("add `inferred \"from what\"`, `measured \"how\"` or `published \"where\"`")
        })
    }

    fn finish(self) -> Checked<()> {
        let mut names = self.given.iter().map(|property| &property.name);
        let Some(name) = names.find(|name| !self.known.contains(&&*name.value)) else { return Ok(()) };
        let help = did_you_mean(&name.value, self.known.iter().copied());
        Err(Problem::new(name.span, format!("there is no property `{}` here", name.value))
            .help(help.unwrap_or_else(|| format!("there are {}", self.known.join(", ")))))
    }
}

fn own_name(item: &Item) -> String {
    item.name.value.split_once(' ').map_or("", |(_, name)| name).to_owned()
}

fn scheduler(item: &Item, given: &[Property]) -> Checked<Scheduler> {
    let mut properties = Properties::new(given);
    let scheduler = Scheduler {
        scoreboards: properties.number("scoreboards", MOST_SCOREBOARDS)?.unwrap_or(0),
        scoreboard_delay: properties.number("scoreboard_delay", MOST_CYCLES)?.unwrap_or(0),
        drain: properties.number("drain", MOST_CYCLES)?.unwrap_or(0),
        banks: properties.number("banks", 64)?.unwrap_or(0),
        bank_ports: properties.number("bank_ports", 8)?.unwrap_or(1),
        source: properties.source(item)?,
    };
    properties.finish().map(|()| scheduler)
}

fn class(globals: &Globals, item: &Item, source: &ast::Class, items: &[Item]) -> Checked<Class> {
    let selector = |text: &str| {
        let mut choices = text.split('/').map(str::to_owned);
        let mnemonic = choices.next().unwrap_or_default();
        let mut modifiers = mnemonic.split('.').map(str::to_owned);
        Selector {
            stem: modifiers.next().unwrap_or_default(),
            modifiers: modifiers.collect(),
            choices: choices.collect(),
        }
    };
    let mut properties = Properties::new(&source.properties);
    let names =
        Vec::from_iter(items.iter().filter(|item| matches!(item.kind, ItemKind::Class(_))).map(own_name));
    let like = properties.text("like")?.map(|other| {
        names.iter().position(|name| *name == other).ok_or_else(|| {
            Problem::new(item.name.span, format!("there is no class `{other}` for this to be like"))
                .suggest(did_you_mean(&other, names.iter().map(String::as_str)))
        })
    });
    let class = Class {
        like: like.transpose()?,
        name: own_name(item),
        doc: globals.prose(item.span),
        members: source.members.iter().map(|member| selector(&member.value)).collect(),
        only: properties.text("only")?,
        variable: properties.number("variable", u16::MAX.into())?,
        stall: properties.number("stall", MOST_CYCLES)?.unwrap_or(0),
        usual_stall: properties.number("usual_stall", MOST_CYCLES)?.unwrap_or(0),
        gap: properties.number("gap", MOST_CYCLES)?.unwrap_or(0),
        reads_in: properties.text("reads_in")?,
        writes_in: properties.text("writes_in")?,
        holds: properties.number("holds", MOST_SCOREBOARDS - 1)?,
        chains: properties.flag("chains")?,
        flushes: properties.flag("flushes")?,
        uniform: properties.flag("uniform")?,
        early_predicate: properties.flag("early_predicate")?,
        reuses: properties.flag("reuses")?,
        pairs: properties.flag("pairs")?,
        follows: properties.flag("follows")?,
        drains: properties.flag("drains")?,
        completes: properties.flag("completes")?,
        counts: properties.flag("counts")?,
        calls: properties.flag("calls")?,
        returns: properties.flag("returns")?,
        movable: properties.flag("movable")?,
    };
    properties.finish().map(|()| class)
}

fn latencies(
    globals: &Globals,
    item: &Item,
    source: &ast::Latencies,
    classes: &[Class],
    operands: &HashSet<&str>,
) -> Checked<Latencies> {
    let port = |ast::Port { class, operand, register }: &ast::Port| {
        let index = classes.iter().position(|known| known.name == class.value);
        if index.is_none() && class.value != "any" {
            return Err(Problem::new(class.span, format!("there is no class `{}`", class.value))
                .suggest(did_you_mean(&class.value, classes.iter().map(|known| &*known.name))));
        }
        if let Some(name) = operand.as_ref().filter(|name| !operands.contains(&*name.value)) {
            return Err(Problem::new(name.span, format!("no instruction has an operand `{}`", name.value)));
        }
        let register = register.as_ref().map(|number| within(number, 0, u8::MAX.into())).transpose()?;
        Ok(Port { class: index, operand: operand.as_ref().map(|name| name.value.clone()), register })
    };
    let ports = |ports: &Vec<ast::Port>| ports.iter().map(port).collect::<Checked<Vec<_>>>();
    let file = |name: &ast::Word| {
        globals
            .file(&name.value)
            .ok_or_else(|| Problem::new(name.span, format!("there are no registers called `{}`", name.value)))
    };
    let cycles = |(ports, numbers): &(Vec<ast::Port>, Vec<ast::Number>)| {
        if numbers.len() != source.columns.len() {
            let message =
                format!("this row has {} numbers, for {} columns", numbers.len(), source.columns.len());
            return Err(Problem::new(ports[0].class.span, message));
        }
        numbers.iter().map(|number| Ok(within(number, 0, MOST_CYCLES)? as u8)).collect()
    };
    if source.rows.len().max(source.columns.len()) > MOST_LINES {
        return Err(Problem::new(
            item.name.span,
            format!("a table has at most {MOST_LINES} rows and columns"),
        ));
    }
    let spelled = Vec::from_iter(source.hazard.value.split_whitespace()).join(" ");
    let hazard = Hazard::ALL.into_iter().find(|hazard| hazard.name() == spelled);
    let mut properties = Properties::new(&source.properties);
    let table = Latencies {
        name: own_name(item),
        doc: globals.prose(item.span),
        hazard: hazard.ok_or_else(|| Problem::new(source.hazard.span, "two reads do not collide"))?,
        files: source.files.iter().map(file).collect::<Checked<_>>()?,
        source: properties.source(item)?,
        rows: source.rows.iter().map(|(row, _)| ports(row)).collect::<Checked<_>>()?,
        columns: source.columns.iter().map(ports).collect::<Checked<_>>()?,
        cycles: source.rows.iter().map(cycles).collect::<Checked<_>>()?,
    };
    properties.finish().map(|()| table)
}
