//! The options that decide a campaign's faults, and how they are judged.

use std::ops::Range;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use sassure::Kernel;
use sassure_semantics::Bound;
use sassure_sim::inject::{Criteria, Element, Group, Model, Plan, Target, Tolerance};

use crate::outcome::{Failure, bad};
use crate::run::arguments::integer;

#[derive(clap::Args)]
#[command(next_help_heading = "Faults and outcomes")]
pub struct Choices {
    /// Decides the faults, together with each one's index
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// What is struck: a register or a predicate just written, any of those, shared memory, or an instruction's word
    #[arg(long, default_value = "register", value_parser = one_of(&Target::ALL, Target::name))]
    target: Target,
    /// What happens to its bits
    #[arg(long, default_value = "bit", value_parser = one_of(&Model::ALL, Model::name))]
    model: Model,
    /// Only at the instructions of these groups
    #[arg(long = "group", value_name = "GROUP,...", value_delimiter = ',', value_parser = one_of(&Group::ALL, Group::name))]
    groups: Vec<Group>,
    /// Only at instructions whose forms' names contain one of these, and at those of --group
    #[arg(long, value_name = "TEXT,...", value_delimiter = ',')]
    only: Vec<String>,
    /// The output: a parameter's buffer, a variable, or addresses; may be repeated [default: all global memory]
    #[arg(long = "compare", value_name = "N|NAME|START..END")]
    outputs: Vec<String>,
    /// An element of the output may be off by this share of its value
    #[arg(long, value_name = "SHARE", value_parser = bound)]
    tolerance: Option<f64>,
    /// Or by this much
    #[arg(long, value_name = "AMOUNT", value_parser = bound)]
    absolute_tolerance: Option<f64>,
    /// What the output is an array of
    #[arg(long, value_name = "TYPE", default_value = "f32", value_parser = one_of(&Element::ALL, Element::name))]
    elements: Element,
    /// A warp hangs once it has run this many times as long as the longest does with no fault
    #[arg(long, value_name = "TIMES", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..))]
    hang_after: u64,
}

fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let named = move |text: String| *all.iter().find(|&&one| name(one) == text).expect("it is one of those");
    PossibleValuesParser::new(all.iter().copied().map(name)).map(named)
}

fn bound(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|bound: &f64| bound.is_finite() && *bound >= 0.0)
        .ok_or("expected a number, such as 1e-4")
}

impl Choices {
    pub fn plan(&self, kernel: &Kernel, bound: &Bound) -> Result<Plan, Failure> {
        let outputs =
            self.outputs.iter().map(|text| output(text, kernel, bound)).collect::<Result<_, _>>()?;
        let tolerance = self.tolerance.or(self.absolute_tolerance).map(|_| Tolerance {
            relative: self.tolerance.unwrap_or(0.0),
            absolute: self.absolute_tolerance.unwrap_or(0.0),
        });
        Ok(Plan {
            target: self.target,
            model: self.model,
            groups: self.groups.clone(),
            names: self.only.clone(),
            seed: self.seed,
            criteria: Criteria { outputs, element: self.elements, tolerance },
            patience: self.hang_after,
        })
    }

    pub fn settings(&self) -> Vec<(&'static str, String)> {
        let mut settings = vec![("--seed", self.seed.to_string())];
        let named = [
            ("--target", self.target.name()),
            ("--model", self.model.name()),
            ("--elements", self.elements.name()),
        ];
        settings.extend(named.map(|(flag, name)| (flag, name.to_owned())));
        settings.push(("--hang-after", self.hang_after.to_string()));
        settings.extend(self.groups.iter().map(|group| ("--group", group.name().to_owned())));
        settings.extend(self.only.iter().map(|part| ("--only", part.clone())));
        settings.extend(self.outputs.iter().map(|output| ("--compare", output.clone())));
        let bounds = [("--tolerance", self.tolerance), ("--absolute-tolerance", self.absolute_tolerance)];
        settings.extend(bounds.into_iter().filter_map(|(flag, bound)| Some((flag, bound?.to_string()))));
        settings
    }
}

fn output(text: &str, kernel: &Kernel, bound: &Bound) -> Result<Range<u64>, Failure> {
    let refuse = |why: &str| bad(format!("cannot compare {text}: {why}"));
    if let Some((start, end)) = text.split_once("..") {
        let range = integer(start).zip(integer(end)).map(|(start, end)| start..end);
        let is_mapped =
            |range: &Range<u64>| !range.is_empty() && bound.global.overlapping(range.clone()).is_some();
        return range.filter(is_mapped).ok_or_else(|| refuse("these are not addresses of global memory"));
    }
    let Ok(parameter) = text.parse::<usize>() else {
        return Ok(kernel.variable(text).map(|(address, size)| address..address + size)?);
    };
    let buffer = bound.addresses.get(parameter).and_then(|&address| bound.global.find(address?, 0));
    let (buffer, _) = buffer.ok_or_else(|| refuse("that parameter was not given as buf= or zeros="))?;
    Ok(buffer.address..buffer.address + buffer.size)
}
