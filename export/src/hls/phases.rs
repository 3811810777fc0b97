//! The code between barriers. Each phase becomes a loop over the block's threads.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::RangeInclusive;

use super::Refusal;
use super::flow::{MOST_STEPS, Step, Target, Variable};

pub struct Phases {
    pub all: Vec<Phase>,
    /// By the step that starts one.
    pub numbers: HashMap<usize, usize>,
}

#[derive(Default)]
pub struct Phase {
    /// Its entry first, and in an order in which only loops go back.
    pub steps: Vec<usize>,
    /// What holds a value as it starts, and so needs an array if a barrier leads here.
    pub live: BTreeSet<Variable>,
    pub has_loops: bool,
    /// The places in `steps` of each loop that has none inside it, and is entered only at its top.
    pub inner_loops: Vec<RangeInclusive<usize>>,
}

pub fn within(step: &Step) -> impl DoubleEndedIterator<Item = usize> {
    step.targets().filter_map(|target| if let Target::Step(next) = target { Some(next) } else { None })
}

impl Phases {
    pub fn new(steps: &[Step]) -> Result<Phases, Refusal> {
        let resumed = steps
            .iter()
            .flat_map(Step::targets)
            .filter_map(|target| if let Target::Barrier(next) = target { Some(next) } else { None });
        let entries = BTreeSet::from_iter(resumed.chain((!steps.is_empty()).then_some(0)));
        let (mut phases, mut size) =
            (Phases { all: Vec::new(), numbers: entries.iter().copied().zip(0..).collect() }, 0);
        for entry in entries {
            phases.all.push(Phase::new(steps, entry));
            size += phases.all[phases.all.len() - 1].steps.len();
            if size > MOST_STEPS {
                return Err(Refusal(
                    steps[entry].index,
                    format!("split at its barriers, the kernel has more than {MOST_STEPS} instructions"),
                ));
            }
        }
        if phases.has_barriers(steps) {
            phases.find_live(steps);
        }
        Ok(phases)
    }

    pub fn has_barriers(&self, steps: &[Step]) -> bool {
        steps.iter().flat_map(Step::targets).any(|target| matches!(target, Target::Barrier(_)))
    }

    fn find_live(&mut self, steps: &[Step]) {
        let (mut predecessors, mut readers) = (vec![Vec::new(); steps.len()], BTreeMap::<_, Vec<_>>::new());
        for (number, step) in steps.iter().enumerate() {
            for target in step.targets() {
                if let Target::Step(next) | Target::Barrier(next) = target {
                    predecessors[next].push(number);
                }
            }
            step.reads().for_each(|variable| readers.entry(variable).or_default().push(number));
        }
        for (variable, mut pending) in readers {
            let kills = |step: &Step| {
                step.is_sure(step.behaviour.guard)
                    && step.writes().any(|(own, when, _)| own == variable && step.is_sure(when))
            };
            let mut seen = HashSet::new();
            while let Some(number) = pending.pop() {
                if seen.insert(number) {
                    self.numbers
                        .get(&number)
                        .into_iter()
                        .for_each(|&phase| _ = self.all[phase].live.insert(variable));
                    pending.extend(predecessors[number].iter().filter(|&&earlier| !kills(&steps[earlier])));
                }
            }
        }
    }
}

impl Phase {
    fn new(steps: &[Step], entry: usize) -> Phase {
        let (mut order, mut seen, mut path) = (Vec::new(), HashSet::from([entry]), vec![entry]);
        while let Some(&number) = path.last() {
            // What is searched last comes first, so the code keeps its order where it can.
            match within(&steps[number])
                .filter(|next| !seen.contains(next))
                .max_by_key(|&next| steps[next].index)
            {
                Some(next) => path.extend(seen.insert(next).then_some(next)),
                None => order.extend(path.pop()),
            }
        }
        order.reverse();
        let places: HashMap<usize, usize> = order.iter().copied().zip(0..).collect();
        let edges = order
            .iter()
            .enumerate()
            .flat_map(|(from, &number)| within(&steps[number]).map(move |next| (from, next)));
        let jumps = Vec::from_iter(
            edges.map(|(from, next)| (from, places[&next])).filter(|&(from, to)| to != from + 1),
        );
        let ends =
            BTreeMap::from_iter(jumps.iter().filter(|(from, to)| to <= from).map(|&(from, to)| (to, from)));
        let is_inner = |range: &RangeInclusive<usize>| {
            jumps.iter().all(|(from, to)| {
                to == range.start() || !range.contains(to) || range.contains(from) && to > from
            })
        };
        let inner_loops = ends.iter().map(|(&top, &bottom)| top..=bottom).filter(is_inner).collect();
        Phase { steps: order, live: BTreeSet::new(), has_loops: !ends.is_empty(), inner_loops }
    }
}
