//! A warp's state as JSON, both ways.

use std::collections::BTreeMap;

use sassure_lang::Isa;
use sassure_lang::ir::{LANES, Space, mask};
use sassure_semantics::Registers;
use sassure_semantics::step::{Cell, Next, Snapshot, Stepped};
use serde_json::{Map, Value, json};

pub fn before(isa: &Isa, state: &Snapshot) -> Value {
    let mut json = json!({ "registers": registers(isa, &state.registers), "memory": memory(&state.memory) });
    if !state.stack.is_empty() {
        json["stack"] = state
            .stack
            .iter()
            .map(|&(kind, value)| json!({ "kind": kind, "value": number(value) }))
            .collect();
    }
    json
}

/// Where the other spaces lie among generic addresses.
pub fn windows(isa: &Isa) -> Value {
    let windows = isa.launch.iter().flat_map(|convention| &convention.windows);
    Value::Object(windows.map(|&(space, base)| (space.name().to_owned(), number(base))).collect())
}

/// The key `expect`, and those that say how far it is to be trusted.
pub fn expectation(isa: &Isa, stepped: &Stepped) -> Value {
    let Stepped { after, next, register_doubts, memory_doubts, .. } = stepped;
    let next = by_lane(next.map(next_name).map(Value::from));
    let mut json = json!({ "expect": { "registers": registers(isa, &after.registers), "memory": memory(&after.memory), "next": next } });
    let doubted = register_doubts.iter().filter(|(_, lanes)| lanes.iter().any(|doubt| doubt.bits != 0));
    let bits: Registers =
        doubted.clone().map(|(&register, lanes)| (register, lanes.map(|doubt| doubt.bits as u64))).collect();
    let bytes: BTreeMap<Cell, u8> =
        memory_doubts.iter().filter(|(_, bits)| **bits != 0).map(|(&cell, &bits)| (cell, bits)).collect();
    if !bits.is_empty() || !bytes.is_empty() {
        json["unchecked"] = json!({ "registers": registers(isa, &bits), "memory": memory(&bytes) });
    }
    for (&(file, number), lanes) in
        doubted.filter(|(_, lanes)| lanes.iter().any(|doubt| doubt.ulps.is_some()))
    {
        json["ulps"][isa[file].register_name(number)] = by_lane(lanes.map(|doubt| json!(doubt.ulps)));
    }
    json
}

pub fn next_name(next: Next) -> String {
    match next {
        Next::On => "on".to_owned(),
        Next::Exit => "exit".to_owned(),
        Next::Jump(target) => format!("{target:#x}"),
    }
}

pub fn registers(isa: &Isa, registers: &Registers) -> Value {
    let each = registers
        .iter()
        .map(|(&(file, index), lanes)| (isa[file].register_name(index), by_lane(lanes.map(number))));
    Value::Object(each.collect())
}

fn memory(bytes: &BTreeMap<Cell, u8>) -> Value {
    let cells = Vec::from_iter(bytes);
    let runs = cells.chunk_by(|(a, _), (b, _)| {
        (a.space, a.lane, a.address.wrapping_add(1)) == (b.space, b.lane, b.address)
    });
    let run = |run: &[(&Cell, &u8)]| {
        let (first, bytes) = (run[0].0, Vec::from_iter(run.iter().map(|(_, byte)| **byte)));
        let mut json = json!({ "space": first.space.name(), "address": number(first.address), "bytes": hex::encode(bytes) });
        if let Some(lane) = first.lane {
            json["lane"] = json!(lane);
        }
        json
    };
    runs.map(run).collect()
}

fn number(value: u64) -> Value {
    format!("{value:#x}").into()
}

/// One value stands for lanes that are all alike.
fn by_lane(lanes: [Value; LANES]) -> Value {
    if lanes.iter().all(|lane| *lane == lanes[0]) { lanes[0].clone() } else { Vec::from(lanes).into() }
}

/// Reads the keys `registers` and `memory`, either of which may be missing.
pub fn read(isa: &Isa, json: &Value) -> Result<Snapshot, String> {
    let mut state = Snapshot::default();
    let named = if json["registers"].is_null() {
        &Map::new()
    } else {
        json["registers"].as_object().ok_or("`registers` is not an object")?
    };
    for (name, lanes) in named {
        let register @ (file, index) =
            isa.register_named(name).ok_or_else(|| format!("there is no register `{name}`"))?;
        let fits = |value: &u64| u128::from(*value) <= mask(isa[file].width);
        let lanes = read_lanes(lanes, |value| read_number(value).filter(fits));
        let lanes = lanes
            .ok_or_else(|| format!("`{name}` is not one or {LANES} numbers of {} bits", isa[file].width))?;
        if isa[file].wired_value(index).is_none_or(|wired| lanes != [wired; LANES]) {
            state.registers.insert(register, lanes);
        }
    }
    let runs = if json["memory"].is_null() {
        &Vec::new()
    } else {
        json["memory"].as_array().ok_or("`memory` is not a list")?
    };
    for run in runs {
        let read = || {
            let space = Space::ALL.into_iter().find(|space| run["space"] == space.name())?;
            let lane = if space == Space::Local { Some(run["lane"].as_u64()? as usize) } else { None };
            let (first, bytes) = (read_number(&run["address"])?, hex::decode(run["bytes"].as_str()?).ok()?);
            Some((0..).map(move |index| Cell { space, lane, address: first.wrapping_add(index) }).zip(bytes))
        };
        state.memory.extend(
            read().ok_or(
                "an entry of `memory` needs `space`, `address`, `bytes`, and for local memory `lane`",
            )?,
        );
    }
    Ok(state)
}

pub fn read_next(json: &Value) -> Result<[Next; LANES], String> {
    let next = |value: &Value| match value.as_str() {
        _ if value.is_null() => Some(Next::On),
        Some("on") => Some(Next::On),
        Some("exit") => Some(Next::Exit),
        _ => read_number(value).map(Next::Jump),
    };
    read_lanes(json, next)
        .ok_or_else(|| format!("`next` is not one or {LANES} of \"on\", \"exit\" or an offset"))
}

fn read_lanes<T: Copy>(json: &Value, read: impl Fn(&Value) -> Option<T>) -> Option<[T; LANES]> {
    match json.as_array() {
        Some(lanes) => lanes.iter().map(read).collect::<Option<Vec<T>>>()?.try_into().ok(),
        None => read(json).map(|value| [value; LANES]),
    }
}

fn read_number(json: &Value) -> Option<u64> {
    json.as_u64().or(json.as_bool().map(u64::from)).or_else(|| read_hex(json)?.try_into().ok())
}

pub fn read_hex(json: &Value) -> Option<u128> {
    u128::from_str_radix(json.as_str()?.to_lowercase().strip_prefix("0x")?, 16).ok()
}
