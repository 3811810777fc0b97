//! A worked example: telling values for an instruction's inputs, and what the reference evaluator makes of them.

use sassure_lang::ir::{
    Action, FloatFormat, FloatOp, Input, LANES, Node, Rounding, Space, Term, Terms, mask,
};
use sassure_lang::{FileId, Isa};
use sassure_semantics::{FaultKind, Global, Launch, evaluate_once, float};

use crate::pseudocode::Pseudocode;

/// Each half is a small prime, so that every product of halves can be told and checked by hand.
const INTEGERS: [u64; 6] = [0x0002_0003, 0x0005_0007, 0x000b_000d, 0x0011_0013, 0x0017_001d, 0x001f_0025];
const MOST_RETRIES: usize = 2 * LANES;
const MAX_WINDOW_BYTES: u64 = 1 << 24;
/// The lane that is shown where lanes differ: one with neighbours on both sides.
const MIDDLE_LANE: usize = 5;

pub struct Worked {
    /// Registers and memory, with their values before.
    pub given: Vec<(String, String)>,
    /// For each line of the pseudocode, its value or nothing.
    pub values: Vec<String>,
    /// What is written to registers.
    pub results: Vec<(String, String)>,
    /// Which lane this is, if that matters.
    pub lane: Option<usize>,
}

pub fn telling_integer(index: usize) -> u64 {
    INTEGERS[index % INTEGERS.len()]
}

pub fn hex(value: u128, width: u32) -> String {
    if width == 1 {
        (value == 1).to_string()
    } else {
        format!("{value:#0digits$x}", digits = width.div_ceil(4) as usize + 2)
    }
}

pub fn work(isa: &Isa, code: &Pseudocode) -> Option<Worked> {
    let (behaviour, terms) = (&code.behaviour, &code.behaviour.terms);
    let sees_lanes = |term: Term| {
        matches!(terms.node(term), Node::Gather(..) | Node::Input(Input::Lane | Input::Thread(_)))
    };
    let lane = terms.iter().any(sees_lanes).then_some(MIDDLE_LANE);
    // The guard has to pass, whichever way it reads its predicates.
    let values = [1, 0].into_iter().find_map(|predicates| evaluate(isa, code, predicates))?;
    let formats = float_formats(terms);
    let show = |term: Term| {
        let (value, width) = (values[term.index()][lane.unwrap_or(0)], terms.width(term));
        match formats[term.index()].filter(|format| format.width() == width) {
            Some(format) => {
                let wide =
                    float::apply(FloatOp::ConvertTo(FloatFormat::F64), format, [value; 3], Rounding::Nearest);
                format!("{} ({:?})", hex(value, width), f64::from_bits(wide as u64))
            }
            None => hex(value, width),
        }
    };
    let name = |file: FileId, number: Term| isa[file].register_name(values[number.index()][0] as u64);
    let mut given: Vec<_> = terms
        .iter()
        .filter_map(|term| match terms.node(term) {
            Node::Register(file, number) => {
                let varies = values[term.index()][0] != values[term.index()][1];
                let value = if varies {
                    format!("{} + lane", hex(values[term.index()][0], terms.width(term)))
                } else {
                    show(term)
                };
                Some(((0, file, values[number.index()][0]), (name(file, number), value)))
            }
            Node::Outcome(effect)
                if let Action::Load { space, address, .. } = behaviour.effects[effect].action =>
            {
                let address = values[address.index()][lane.unwrap_or(0)];
                let place = match space {
                    Space::Constant => format!("c[{:#x}][{:#x}]", address >> 32, address as u32),
                    _ => format!("{}[{address:#x}]", space.name()),
                };
                Some(((1, Default::default(), 0), (place, show(term))))
            }
            _ => None,
        })
        .collect();
    given.sort_by_key(|(order, _)| *order);
    let results = behaviour.effects.iter().filter_map(|effect| match effect.action {
        Action::Write { file, number, value } if values[effect.when.index()][lane.unwrap_or(0)] == 1 => {
            Some((name(file, number), show(value)))
        }
        _ => None,
    });
    Some(Worked {
        given: given.into_iter().map(|(_, given)| given).collect(),
        values: code
            .lines
            .iter()
            .map(|line| {
                line.value.filter(|&term| terms.as_constant(term).is_none()).map_or(String::new(), show)
            })
            .collect(),
        results: results.collect(),
        lane,
    })
}

/// For each term that is a float, is part of one, or is made into one, its format.
fn float_formats(terms: &Terms) -> Vec<Option<FloatFormat>> {
    let mut formats = vec![None; terms.len()];
    for term in terms.iter() {
        formats[term.index()] = match terms.node(term) {
            Node::Float(op, format, ..) => op.result_format(format),
            Node::Loose(_, a) | Node::Select(_, _, a) => formats[a.index()],
            _ => None,
        };
    }
    for term in terms.iter().rev() {
        match (terms.node(term), formats[term.index()]) {
            (Node::Float(FloatOp::FromInteger(_), ..), _) => {}
            (Node::Float(_, format, operands, _), _) => {
                operands.iter().for_each(|operand| formats[operand.index()] = Some(format))
            }
            (node, Some(format)) => {
                node.for_each_operand(|operand| _ = formats[operand.index()].get_or_insert(format))
            }
            _ => {}
        }
    }
    formats
}

fn evaluate(isa: &Isa, code: &Pseudocode, predicates: u64) -> Option<Vec<[u128; LANES]>> {
    let (mut launch, mut global) = (starting_state(isa, code, predicates), Global::default());
    let popped = code
        .behaviour
        .effects
        .iter()
        .filter_map(|effect| if let Action::Pop { kind } = effect.action { Some(kind) } else { None });
    let stack: Vec<(u8, u64)> = popped.rev().map(|kind| (kind, 0xffff_ffff_0000_0100)).collect();
    let pattern = |size: u64| {
        (0..size.div_ceil(4) as usize)
            .flat_map(|word| (telling_integer(word + 3) as u32).to_le_bytes())
            .collect::<Vec<_>>()
    };
    // Memory is made where the instruction turns out to want it.
    for _ in 0..MOST_RETRIES {
        match evaluate_once(isa, &code.behaviour, &launch, &global, &stack) {
            Ok(values) => return values,
            Err(FaultKind::OutOfBounds { space, address, .. }) => match (space, (address & 0xffff_ffff) + 16)
            {
                (Space::Global | Space::Generic, _) => global.insert(address & !15, &pattern(16)),
                (_, MAX_WINDOW_BYTES..) => break,
                (Space::Shared, end) => launch.shared = pattern(end),
                (Space::Local, end) => launch.local_bytes = end as u32,
                (Space::Constant, end) => _ = launch.constants.insert((address >> 32) as u32, pattern(end)),
            },
            Err(_) => break,
        }
    }
    None
}

/// Values that suit what each register is used as: an address, a count, a float or a plain number.
fn starting_state(isa: &Isa, code: &Pseudocode, predicates: u64) -> Launch {
    let (terms, formats) = (&code.behaviour.terms, float_formats(&code.behaviour.terms));
    let places = code.behaviour.effects.iter().filter_map(|effect| match effect.action {
        Action::Load { address, .. } | Action::Store { address, .. } | Action::Jump(address) => Some(address),
        _ => None,
    });
    let in_address = terms.cone(places);
    let in_count = terms.cone(terms.iter().filter_map(|term| match terms.node(term) {
        Node::Binary(op, _, count) if op.is_shift() => Some(count),
        Node::Gather(_, lane) => Some(lane),
        _ => None,
    }));
    let gathered =
        terms.cone(terms.iter().filter_map(|term| {
            if let Node::Gather(value, _) = terms.node(term) { Some(value) } else { None }
        }));
    let mut registers: Vec<_> = terms
        .iter()
        .filter_map(|term| match terms.node(term) {
            Node::Register(file, number) => Some((file, terms.as_constant(number)? as u64, term)),
            _ => None,
        })
        .collect();
    registers.sort();
    let (mut launch, mut counts) = (Launch::new([1; 3], [LANES as u32, 1, 1]), [3, 0x1f].into_iter().cycle());
    let mut addresses = [0x100, 0].into_iter().cycle();
    for (index, (file, number, term)) in registers.into_iter().enumerate() {
        let (width, mut step) = (isa[file].width, 0);
        let value = match formats[term.index()] {
            _ if width == 1 => Some(predicates),
            _ if in_address.contains(&term) => addresses.next(),
            _ if in_count.contains(&term) => counts.next(),
            Some(format) => {
                let wide = (1.5 + index as f64).to_bits().into();
                let bits =
                    float::apply(FloatOp::ConvertTo(format), FloatFormat::F64, [wide; 3], Rounding::Nearest)
                        as u64;
                Some(if format.width() > width {
                    bits >> width & (number % 2).wrapping_neg()
                } else {
                    bits | bits.unbounded_shl(format.width())
                })
            }
            None if gathered.contains(&term) => {
                step = 1;
                Some(0x100)
            }
            None => Some(telling_integer(index)),
        };
        launch.registers.insert(
            (file, number),
            std::array::from_fn(|lane| (value.unwrap_or(0) + step * lane as u64) & mask(width) as u64),
        );
    }
    launch
}
