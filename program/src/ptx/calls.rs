//! The call graph: which functions a kernel needs, and where their registers and frames go.
//!
//! A function's registers come after those of its callers. Only recursion can then overwrite a register that is in
//! use, and a function from which recursion can be reached saves its registers in its frame round each call.

use rustc_hash::{FxHashMap, FxHashSet};
use sassure_lang::Diagnostic;

use super::body::{self, Body, Callee, SLOT_BYTES};
use super::scope::Meaning;
use super::unit::{Target, Unit};

/// Each register that is saved takes this much of the frame.
pub const SAVED_BYTES: u64 = 8;
/// CUDA gives recursion a stack of 1 KiB, and no frame of machine code is smaller than 8 bytes.
const RECURSION_DEPTH: u64 = 128;
const MAX_LOCAL_BYTES: u64 = 512 << 10;

/// The kernel's body, and then those of the functions that it can reach.
pub fn reachable<'t>(unit: &mut Unit<'t>, kernel: &str) -> Result<Vec<Body<'t>>, Diagnostic> {
    let Some(Meaning::Function(kernel)) = unit.scope.find(kernel) else {
        unreachable!("the kernel is declared")
    };
    let (mut order, mut seen) = (vec![kernel], FxHashSet::from_iter([kernel]));
    let (mut bodies, mut has_indirect_call, mut targets_seen) = (Vec::new(), false, 0);
    while let Some(&function) = order.get(bodies.len()) {
        let body = body::read(unit, function)?;
        let mut callees = Vec::new();
        for call in body.calls() {
            match call.callee {
                Callee::Function(callee) => callees.push(callee),
                Callee::Pointer(_) => has_indirect_call = true,
            }
        }
        if has_indirect_call {
            callees.extend(pointed_to(&unit.targets[targets_seen..]));
            targets_seen = unit.targets.len();
        }
        let functions = &unit.file.functions;
        let can_run = |callee: usize| functions[callee].body.is_some() && !functions[callee].is_kernel;
        order.extend(callees.into_iter().filter(|&callee| can_run(callee) && seen.insert(callee)));
        bodies.push(body);
    }
    Ok(bodies)
}

fn pointed_to(targets: &[Target]) -> impl Iterator<Item = usize> {
    targets
        .iter()
        .filter_map(|target| if let Target::Function(function) = target { Some(*function) } else { None })
}

/// Its lists go by body.
pub struct Plan {
    /// The body of each of the file's functions that has one.
    pub body_of: FxHashMap<usize, usize>,
    /// Bodies, each before its callers unless they recurse.
    pub callees_first: Vec<usize>,
    /// By file. Register 0 of each is kept for the code round calls.
    pub first_registers: Vec<Vec<u64>>,
    pub saves: Vec<bool>,
    /// With the room for saved registers.
    pub frame_bytes: Vec<u64>,
    pub local_bytes: u64,
}

impl Plan {
    pub fn new(unit: &Unit, bodies: &[Body]) -> Result<Plan, Diagnostic> {
        let body_of: FxHashMap<usize, usize> =
            bodies.iter().enumerate().map(|(id, body)| (body.function, id)).collect();
        // One more node stands for whatever a pointer names.
        let anyone = bodies.len();
        let callee = |call: &body::Call| match call.callee {
            Callee::Function(function) => body_of.get(&function).copied(),
            Callee::Pointer(_) => Some(anyone),
        };
        let mut edges: Vec<Vec<usize>> =
            bodies.iter().map(|body| body.calls().filter_map(callee).collect()).collect();
        let pointed = pointed_to(&unit.targets).filter_map(|function| body_of.get(&function).copied());
        edges.push(pointed.filter(|&callee| callee != 0).collect());
        let (order, mut recurses) = cut_cycles(&mut edges);

        let (mut frame_bytes, mut stack_bytes) = (vec![0; edges.len()], vec![0; edges.len()]);
        for &id in &order {
            recurses[id] |= edges[id].iter().any(|&callee| recurses[callee]);
            let mut deepest = edges[id].iter().map(|&callee| stack_bytes[callee]).max().unwrap_or(0);
            if let Some(body) = bodies.get(id) {
                let saved = if recurses[id] && id != 0 { body.lasting.len() as u64 * SAVED_BYTES } else { 0 };
                frame_bytes[id] = body.frame_bytes + saved.next_multiple_of(SLOT_BYTES);
                deepest = body.calls().map(|call| call.bytes).fold(deepest, u64::max);
            }
            stack_bytes[id] = frame_bytes[id] + deepest;
        }
        // Nothing shares the kernel's registers.
        recurses[0] = false;
        let largest = order.iter().filter(|&&id| recurses[id]).map(|&id| frame_bytes[id]).max().unwrap_or(0);
        let allocated =
            if bodies.iter().any(|body| body.allocates) { unit.roles.allocate_bytes.into() } else { 0 };
        let needed = stack_bytes[0] + allocated;
        if needed > MAX_LOCAL_BYTES {
            let message = format!(
                "this needs {needed} bytes of local memory, and a thread has at most {MAX_LOCAL_BYTES}"
            );
            return Err(unit.source.error(unit.file.functions[bodies[0].function].name, message));
        }
        Ok(Plan {
            first_registers: first_registers(unit, bodies, &edges, &order)?,
            callees_first: order.into_iter().filter(|&id| id != anyone).collect(),
            saves: recurses,
            local_bytes: (needed + RECURSION_DEPTH * largest).min(MAX_LOCAL_BYTES),
            frame_bytes,
            body_of,
        })
    }
}

/// Removes the edges that close cycles. Gives the nodes that node 0 reaches, each before those that lead to it, and
/// for each node whether it lost an edge.
fn cut_cycles(edges: &mut [Vec<usize>]) -> (Vec<usize>, Vec<bool>) {
    let [mut is_seen, mut is_open, mut is_cut] = [(); 3].map(|()| vec![false; edges.len()]);
    let (mut order, mut path) = (Vec::new(), vec![(0, 0)]);
    (is_seen[0], is_open[0]) = (true, true);
    while let Some((node, edge)) = path.pop() {
        match edges[node].get(edge).copied() {
            None => {
                is_open[node] = false;
                order.push(node);
            }
            Some(next) if is_open[next] => {
                is_cut[node] = true;
                edges[node].swap_remove(edge);
                path.push((node, edge));
            }
            Some(next) => {
                path.push((node, edge + 1));
                if !is_seen[next] {
                    (is_seen[next], is_open[next]) = (true, true);
                    path.push((next, 0));
                }
            }
        }
    }
    (order, is_cut)
}

fn first_registers(
    unit: &Unit,
    bodies: &[Body],
    edges: &[Vec<usize>],
    order: &[usize],
) -> Result<Vec<Vec<u64>>, Diagnostic> {
    let mut firsts = vec![vec![1; unit.isa.files.len()]; edges.len()];
    for &id in order.iter().rev() {
        for (index, file) in unit.isa.files.iter().enumerate() {
            let count = bodies.get(id).map_or(0, |body| body.register_counts[index]);
            let (end, limit) = (
                firsts[id][index] + count,
                file.wired.as_ref().map_or(1 << file.number_width, |sink| sink.number),
            );
            if count > 0 && end > limit {
                let message = format!(
                    "with its callers, this uses more than {} registers of {} bits",
                    limit.saturating_sub(1),
                    file.width
                );
                return Err(unit.source.error(unit.file.functions[bodies[id].function].name, message));
            }
            edges[id].iter().for_each(|&callee| firsts[callee][index] = firsts[callee][index].max(end));
        }
    }
    Ok(firsts)
}
