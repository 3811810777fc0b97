//! The kernel's memories as arrays, and which of them each access may reach.
//!
//! Addresses stay numbers. A pointer parameter stands for a base of its own, far from every other, which an access takes off again.

use std::collections::{BTreeMap, BTreeSet};

use sassure_lang::Isa;
use sassure_lang::ir::{Action, BinaryOp, Node, Space, Term, Terms};
use sassure_program::{Extent, Module};

use super::flow::{Step, Variable};
use super::{Options, Origin, Refusal};
use crate::text::Namer;

pub const POINTER_SPAN: u64 = 1 << 36;
const POINTER_BITS: u32 = 64;
const MOST_ELEMENT_BYTES: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Port(Origin),
    Shared,
    Local,
}

pub struct Region {
    pub name: String,
    pub kind: Kind,
    space: Space,
    /// Its first address in its own space, and among generic ones.
    bases: [u64; 2],
    pub size: Option<u64>,
    /// The bytes of its narrowest access.
    pub element: u32,
    pub is_written: bool,
    is_used: bool,
}

impl Region {
    pub fn base(&self, space: Space) -> u64 {
        self.bases[usize::from(space == Space::Generic)]
    }

    pub fn element_type(&self) -> String {
        format!("uint{}_t", 8 * self.element)
    }

    pub fn is_global(&self) -> bool {
        self.space == Space::Global
    }

    fn has(&self, space: Space, address: u64) -> bool {
        self.size.is_some_and(|size| address.wrapping_sub(self.base(space)) < size.max(1))
    }
}

pub enum Reach {
    /// One of these regions.
    Regions(Vec<usize>),
    /// A scalar parameter, from this bit.
    Parameter(usize, u64),
}

pub struct Memory {
    pub regions: Vec<Region>,
    /// By step and effect.
    pub reaches: BTreeMap<(usize, usize), Reach>,
    /// An instruction that is atomic on global memory.
    pub global_atomic: Option<usize>,
    pub dynamic_shared: u32,
    parameters: Vec<Extent>,
}

/// The regions whose addresses a value may be made from.
type Roots = BTreeSet<usize>;

#[derive(Default, PartialEq, Clone)]
struct Flow {
    variables: BTreeMap<Variable, Roots>,
    /// Of all that is stored in shared or local memory.
    stored: Roots,
}

pub fn parameter_name(nth: usize) -> String {
    format!("param{nth}")
}

pub fn access(terms: &Terms, action: &Action) -> Option<(Space, Term, u32)> {
    match *action {
        Action::Load { space, address, bytes } => Some((space, address, bytes)),
        Action::Store { space, address, value } => Some((space, address, terms.width(value) / 8)),
        _ => None,
    }
}

impl Memory {
    pub fn new(isa: &Isa, steps: &[Step], module: &Module, options: &Options) -> Result<Memory, Refusal> {
        let start = isa.launch.as_ref().map_or(0, |launch| launch.parameters.1);
        let parameters = Vec::from_iter(
            module.kernels[0]
                .parameters
                .iter()
                .map(|extent| Extent { offset: start + extent.offset, ..*extent }),
        );
        let regions = regions(isa, module, &parameters, options);
        let mut memory = Memory {
            regions,
            reaches: BTreeMap::new(),
            global_atomic: None,
            dynamic_shared: options.dynamic_shared,
            parameters,
        };
        let mut flow = Flow::default();
        loop {
            let before = flow.clone();
            steps.iter().for_each(|step| memory.spread(step, &mut flow));
            if flow == before {
                break;
            }
        }
        for (number, step) in steps.iter().enumerate() {
            memory.resolve(number, step, &flow).map_err(|what| Refusal(step.index, what))?;
        }
        steps.iter().try_for_each(|step| {
            memory.check_pointers(step, &flow, options).map_err(|what| Refusal(step.index, what))
        })?;
        Ok(memory)
    }

    pub fn used(&self) -> impl Iterator<Item = &Region> {
        self.regions.iter().filter(|region| region.is_used)
    }

    /// The region that a parameter points to, if it is a pointer.
    pub fn pointed_to(&self, nth: usize) -> Option<&Region> {
        self.used().find(|region| region.kind == Kind::Port(Origin::Buffer(nth)))
    }

    fn scalar(&self, terms: &Terms, action: &Action) -> Option<(usize, u64)> {
        let (Space::Constant, address, bytes) = access(terms, action)? else { return None };
        let address = terms.as_constant(address)? as u64;
        let nth = self
            .parameters
            .iter()
            .position(|extent| extent.offset <= address && address + u64::from(bytes) <= extent.end())?;
        is_scalar(self.parameters[nth]).then(|| (nth, 8 * (address - self.parameters[nth].offset)))
    }

    fn matching(&self, is_wanted: impl Fn(&Region) -> bool) -> Roots {
        (0..self.regions.len()).filter(|&number| is_wanted(&self.regions[number])).collect()
    }

    /// By term.
    fn roots(&self, step: &Step, flow: &Flow) -> Vec<Roots> {
        let (terms, mut all) = (&step.behaviour.terms, Vec::<Roots>::new());
        for term in terms.iter() {
            let of = |operand: Term| &all[operand.index()];
            all.push(match terms.node(term) {
                _ if terms.width(term) < POINTER_BITS => Roots::new(),
                _ if let Some(variable) = step.variable(term) => {
                    flow.variables.get(&variable).cloned().unwrap_or_default()
                }
                Node::Const(value) => self.matching(|region| region.has(Space::Generic, value as u64)),
                Node::Outcome(effect) => match (
                    &step.behaviour.effects[effect].action,
                    self.scalar(terms, &step.behaviour.effects[effect].action),
                ) {
                    (_, Some((nth, _))) => {
                        self.matching(|region| region.kind == Kind::Port(Origin::Buffer(nth)))
                    }
                    (Action::Load { space: Space::Shared | Space::Local, .. }, _) => flow.stored.clone(),
                    (&Action::Load { space: Space::Generic, address, .. }, _)
                        if of(address).iter().any(|&own| !self.regions[own].is_global()) =>
                    {
                        flow.stored.clone()
                    }
                    _ => Roots::new(),
                },
                Node::Binary(BinaryOp::Subtract, a, b) => of(a) - of(b),
                Node::Binary(
                    BinaryOp::Add | BinaryOp::And | BinaryOp::Or | BinaryOp::Xor | BinaryOp::Concat,
                    a,
                    b,
                )
                | Node::Select(_, a, b) => of(a) | of(b),
                Node::Slice(a, _) | Node::Loose(_, a) => of(a).clone(),
                _ => Roots::new(),
            });
        }
        all
    }

    fn spread(&self, step: &Step, flow: &mut Flow) {
        let roots = self.roots(step, flow);
        for (variable, _, value) in step.writes().filter(|(_, _, value)| !roots[value.index()].is_empty()) {
            flow.variables.entry(variable).or_default().extend(&roots[value.index()]);
        }
        for effect in &step.behaviour.effects {
            if let Action::Store { space: Space::Shared | Space::Local | Space::Generic, value, .. } =
                effect.action
            {
                flow.stored.extend(&roots[value.index()]);
            }
        }
    }

    fn resolve(&mut self, number: usize, step: &Step, flow: &Flow) -> Result<(), String> {
        let (terms, roots) = (&step.behaviour.terms, self.roots(step, flow));
        for (place, effect) in step.behaviour.effects.iter().enumerate() {
            let Some((space, address, bytes)) = access(terms, &effect.action) else { continue };
            if let Some((nth, bit)) = self.scalar(terms, &effect.action) {
                self.reaches.insert((number, place), Reach::Parameter(nth, bit));
                continue;
            }
            let is_store = matches!(effect.action, Action::Store { .. });
            let mut reached = Vec::from_iter(match (space, terms.node(address)) {
                (Space::Global | Space::Generic, _) => roots[address.index()].clone(),
                (Space::Constant, Node::Const(address)) => {
                    self.matching(|region| region.has(space, address as u64))
                }
                (Space::Constant, Node::Binary(BinaryOp::Concat, bank, offset))
                    if let Some(bank) = terms.as_constant(bank) =>
                {
                    self.matching(|region| {
                        u128::from(region.base(space) >> 32) == bank << terms.width(offset) >> 32
                    })
                }
                _ => self.matching(|_| true),
            });
            reached.retain(|&own| {
                [self.regions[own].space, Space::Generic].contains(&space)
                    && !(is_store && self.regions[own].space == Space::Constant)
            });
            if reached.is_empty() {
                return Err(match space {
                    Space::Shared => "the kernel declares no shared memory; give its dynamic size with --shared",
                    _ => "its address comes from no pointer parameter and no variable, as when a pointer lies in memory or in a struct",
                }
                .to_owned());
            }
            for &own in &reached {
                let region = &mut self.regions[own];
                (region.element, region.is_used) = (region.element.min(bytes), true);
                region.is_written |= is_store;
                self.global_atomic = self
                    .global_atomic
                    .or((step.behaviour.atomic && region.is_global()).then_some(step.index));
            }
            self.reaches.insert((number, place), Reach::Regions(reached));
        }
        Ok(())
    }

    /// A pointer's value here is not the host's, so it must not be an offset, or get out.
    fn check_pointers(&self, step: &Step, flow: &Flow, options: &Options) -> Result<(), String> {
        let (terms, roots) = (&step.behaviour.terms, self.roots(step, flow));
        let regions = |term: Term| {
            roots[term.index()].iter().map(|&own| &self.regions[own]).filter(|region| region.is_used)
        };
        let pointer =
            |term: Term| regions(term).find(|region| matches!(region.kind, Kind::Port(Origin::Buffer(_))));
        for term in terms.iter().filter(|_| options.pointers.is_none()) {
            if let Node::Binary(BinaryOp::Add, a, b) = terms.node(term)
                && let Some((first, second)) =
                    pointer(a).zip(regions(b).next()).or(pointer(b).zip(regions(a).next()))
            {
                return Err(format!(
                    "it adds {} to {}, so it is not plain which is the pointer; give a launch with --arg",
                    first.name, second.name
                ));
            }
        }
        for effect in &step.behaviour.effects {
            if let Action::Store { space: Space::Global | Space::Generic, address, value } = effect.action
                && let Some(region) = pointer(value).filter(|_| regions(address).all(Region::is_global))
            {
                return Err(format!(
                    "it stores a pointer into {}, which would mean nothing to the host",
                    region.name
                ));
            }
        }
        Ok(())
    }
}

fn is_scalar(extent: Extent) -> bool {
    extent.size.is_power_of_two() && extent.size <= MOST_ELEMENT_BYTES.into()
}

fn regions(isa: &Isa, module: &Module, parameters: &[Extent], options: &Options) -> Vec<Region> {
    let (kernel, mut regions, mut names) = (&module.kernels[0], Vec::new(), Namer::new(""));
    let mut add = |name: String, kind, space, bases, size, is_used| {
        regions.push(Region {
            name,
            kind,
            space,
            bases,
            size,
            element: MOST_ELEMENT_BYTES,
            is_written: false,
            is_used,
        });
    };
    for (nth, &extent) in parameters.iter().enumerate() {
        let stated = options.pointers.as_ref().map(|pointers| pointers.get(nth) == Some(&true));
        if !is_scalar(extent) {
            let bases = [extent.offset, Module::constant_address(0, extent.offset)];
            add(
                parameter_name(nth),
                Kind::Port(Origin::Value(nth)),
                Space::Constant,
                bases,
                Some(extent.size),
                true,
            );
        } else if 8 * extent.size == u64::from(POINTER_BITS) && stated != Some(false) {
            add(
                parameter_name(nth),
                Kind::Port(Origin::Buffer(nth)),
                Space::Global,
                [(nth as u64 + 1) * POINTER_SPAN; 2],
                None,
                stated.is_some(),
            );
        }
    }
    for variable in &module.globals {
        let name = names.fresh(&format!("variable_{}", variable.name), 'v');
        add(
            name,
            Kind::Port(Origin::Variable(variable.address)),
            Space::Global,
            [variable.address; 2],
            Some(variable.size),
            false,
        );
    }
    for (&bank, bytes) in &module.constants {
        let bases = [u64::from(bank) << 32, Module::constant_address(bank, 0)];
        add(
            format!("constants{bank}"),
            Kind::Port(Origin::Bank(bank)),
            Space::Constant,
            bases,
            Some(bytes.len() as u64),
            false,
        );
    }
    let dynamic = u64::from(options.dynamic_shared);
    let shared =
        if dynamic == 0 { kernel.shared_bytes } else { kernel.shared_bytes.next_multiple_of(16) + dynamic };
    for (kind, space, size) in
        [(Kind::Shared, Space::Shared, shared), (Kind::Local, Space::Local, kernel.local_bytes)]
    {
        let window = isa.launch.iter().flat_map(|launch| &launch.windows).find(|(own, _)| *own == space);
        if size != 0 {
            add(
                space.name().to_owned(),
                kind,
                space,
                [0, window.map_or(u64::MAX, |&(_, base)| base)],
                Some(size),
                false,
            );
        }
    }
    regions
}
