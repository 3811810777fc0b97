//! The function that runs one block: its arrays, and a loop over its threads for each phase.

use std::collections::BTreeSet;

use sassure_lang::ir::Space;
use sassure_program::Decoded;

use super::Refusal;
use super::burst::bursts;
use super::flow::{Step, Target, Variable};
use super::memory::{Kind, Memory};
use super::phases::{Phase, Phases};
use super::statement::{self, Context, indented};
use crate::c::Helpers;
use crate::text::{comment, emit};

pub struct Body {
    pub helpers: String,
    pub text: String,
    pub bursts: usize,
}

pub fn write(code: &Decoded, steps: &[Step], phases: &Phases, memory: &Memory) -> Result<Body, Refusal> {
    let (mut helpers, has_barriers, mut burst_count) = (Helpers::new(""), phases.has_barriers(steps), 0);
    let (mut lines, mut bases, mut saved, mut loops) =
        (Vec::new(), String::new(), BTreeSet::new(), Vec::new());
    for (number, phase) in phases.all.iter().enumerate() {
        let bursts = &bursts(steps, phase, phases, memory);
        let context = Context {
            isa: code.codec.isa(),
            memory,
            helpers: &mut helpers,
            bursts,
            has_barriers,
            read: BTreeSet::new(),
        };
        let mut writer = Writer { code, steps, phases, phase, number, context, reached: BTreeSet::new() };
        loops.push(writer.thread_loop()?);
        for &variable in phase.live.iter().filter(|&&variable| saved.insert(variable)) {
            let (kind, name) = (writer.kind(variable), writer.context.name(variable));
            lines.push(format!("{kind} saved_{name}[MOST_THREADS] = {{ 0 }};"));
        }
        burst_count += bursts.len();
    }
    for region in memory.used() {
        let Some(length) = region.size.map(|size| size.div_ceil(region.element.into())) else {
            emit!(
                bases,
                "#define {} UINT64_C({:#x})",
                region.name.to_uppercase(),
                region.base(Space::Global)
            );
            continue;
        };
        let rows = if region.kind == Kind::Local && has_barriers { "[MOST_THREADS]" } else { "" };
        lines.extend(
            (!matches!(region.kind, Kind::Port(_)))
                .then(|| format!("{} {}{rows}[{length}];", region.element_type(), region.name)),
        );
    }
    if has_barriers {
        lines.push("uint8_t has_ended[MOST_THREADS] = { 0 };".to_owned());
        lines.push("for (struct meeting last = { 0, 0, 0 }, next; last.phase != ENDED && status == KERNEL_DONE; last = next) {".to_owned());
        lines.extend(indented(vec![
            "next.phase = ENDED, next.votes = next.voters = 0;".to_owned(),
            "switch (last.phase) {".to_owned(),
        ]));
        for (number, own) in loops.into_iter().enumerate() {
            lines.extend(indented(
                [vec![format!("case {number}:")], indented(own), vec!["  break;".to_owned()]].concat(),
            ));
        }
        lines.extend(["  }", "}"].map(str::to_owned));
    } else {
        lines.extend(loops.concat());
    }
    let line = |line: &String| {
        if line.trim_start().starts_with('#') {
            format!("{}\n", line.trim_start())
        } else {
            format!("  {line}\n")
        }
    };
    Ok(Body {
        helpers: bases + "\n" + &helpers.definitions(),
        text: lines.iter().map(line).collect(),
        bursts: burst_count,
    })
}

struct Writer<'a> {
    code: &'a Decoded<'a>,
    steps: &'a [Step],
    phases: &'a Phases,
    phase: &'a Phase,
    number: usize,
    context: Context<'a>,
    /// What needs a label.
    reached: BTreeSet<Target>,
}

fn label(phase: usize, target: Target) -> String {
    match target {
        Target::Step(step) => format!("phase{phase}_step{step}"),
        Target::Barrier(step) => format!("phase{phase}_barrier{step}"),
        Target::Exit => format!("phase{phase}_exit"),
        Target::Trap => format!("phase{phase}_trap"),
    }
}

fn braced(head: &str, lines: Vec<String>) -> Vec<String> {
    [vec![format!("{head}{{")], indented(lines), vec!["}".to_owned()]].concat()
}

impl Writer<'_> {
    fn kind(&mut self, variable: Variable) -> String {
        let width = self.context.width(variable);
        self.context.helpers.kind(width)
    }

    fn thread_loop(&mut self) -> Result<Vec<String>, Refusal> {
        let own = || self.phase.steps.iter().map(|&number| &self.steps[number]);
        let written =
            BTreeSet::from_iter(own().flat_map(|step| step.writes().map(|(variable, ..)| variable)));
        let (body, ends) = (self.body()?, self.ends(&written));
        let mut thread =
            Vec::from_iter((!self.phase.has_loops).then(|| "#pragma HLS PIPELINE II=1".to_owned()));
        if self.context.has_barriers {
            thread.push("const uint32_t thread = (z * size.y + y) * size.x + x;".to_owned());
            thread.push("if (has_ended[thread]) continue;".to_owned());
        }
        for &variable in &(&written | &self.context.read) {
            let name = self.context.name(variable);
            let start = if self.phase.live.contains(&variable) {
                format!("saved_{name}[thread]")
            } else {
                "0".to_owned()
            };
            thread.push(format!("{} {name} = {start};", self.kind(variable)));
        }
        let (mut row, mut copies) = (Vec::new(), Vec::new());
        for (number, burst) in self.context.bursts.iter().enumerate() {
            let [from, to] = [burst.from, burst.to].map(|region| &self.context.memory.regions[region].name);
            thread.push(format!(
                "uint64_t {0}_from = 0, {0}_is_far = 0, round{number} = 0;",
                self.context.name(burst.variable)
            ));
            row.push(format!("struct burst burst{number}[{}] = {{ {{ 0, 0, 0 }} }};", burst.rounds));
            copies.push(format!("for (int round = 0; round < {}; round++)", burst.rounds));
            let own = format!("burst{number}[round]");
            copies
                .push(format!("  memcpy({to} + {own}.to, {from} + {own}.from, {own}.count * sizeof *{to});"));
        }
        row.extend(braced("for (uint32_t x = 0; x < size.x; x++) ", [thread, body, ends].concat()));
        Ok(braced(
            "for (uint32_t z = 0; z < size.z; z++) for (uint32_t y = 0; y < size.y; y++) ",
            [row, copies].concat(),
        ))
    }

    fn body(&mut self) -> Result<Vec<String>, Refusal> {
        let (phase, mut written) = (self.phase, Vec::new());
        for (place, &number) in phase.steps.iter().enumerate() {
            let (step, inner) =
                (&self.steps[number], phase.inner_loops.iter().find(|range| range.contains(&place)));
            let following = phase.steps.get(place + 1).map(|&next| Target::Step(next));
            let mut go = |target: Target| {
                if Some(target) == following && step.edges.len() == 1 && step.otherwise.is_none() {
                    return String::new();
                }
                if inner.is_some_and(|range| target == Target::Step(phase.steps[*range.start()])) {
                    return "continue;".to_owned();
                }
                self.reached.insert(target);
                format!("goto {};", label(self.number, target))
            };
            let mut lines = statement::lines(&mut self.context, number, step, &mut go)
                .map_err(|what| Refusal(step.index, what))?;
            if lines.iter().any(|line| line.starts_with("const ") || line.starts_with("uint")) {
                lines = braced("", lines);
            }
            lines.insert(0, format!("/* {} */", comment(&self.code.text(step.index))));
            lines.retain(|line| !line.is_empty());
            lines.extend(step.otherwise.filter(|&target| Some(target) != following).map(go));
            written.push(lines);
        }
        let (mut lines, mut top) = (Vec::new(), 0);
        for (place, own) in written.into_iter().enumerate() {
            let target = Target::Step(phase.steps[place]);
            lines.extend(self.reached.contains(&target).then(|| format!("{}:;", label(self.number, target))));
            if phase.inner_loops.iter().any(|range| *range.start() == place) {
                top = lines.len();
                lines.push("#pragma HLS PIPELINE II=1".to_owned());
            }
            lines.extend(own);
            if phase.inner_loops.iter().any(|range| *range.end() == place) {
                let inside = [lines.split_off(top), vec!["break;".to_owned()]].concat();
                lines.extend(braced("for (;;) ", inside));
            }
        }
        Ok(lines)
    }

    /// What a thread does as it leaves the phase, each way that it can.
    fn ends(&mut self, written: &BTreeSet<Variable>) -> Vec<String> {
        let mut lines = Vec::new();
        for &target in &self.reached {
            let own = match target {
                Target::Step(_) => continue,
                Target::Barrier(step) => {
                    let next = self.phases.numbers[&step];
                    let kept = Vec::from_iter(self.phases.all[next].live.intersection(written).copied());
                    self.context.read.extend(&kept);
                    let saves = kept
                        .iter()
                        .map(|&variable| format!("saved_{0}[thread] = {0};", self.context.name(variable)));
                    saves.chain([format!("if (!meets(&next, {next})) status = KERNEL_DIVERGED;")]).collect()
                }
                Target::Exit => {
                    Vec::from_iter(self.context.has_barriers.then(|| "has_ended[thread] = 1;".to_owned()))
                }
                Target::Trap => vec!["status = KERNEL_TRAPPED;".to_owned()],
            };
            lines.extend(
                [
                    vec![format!("{}:", label(self.number, target))],
                    indented(own),
                    vec!["  continue;".to_owned()],
                ]
                .concat(),
            );
        }
        lines
    }
}
