//! What the exported data calls the IR's operations, inputs and effects. Stored files depend on these.

use sassure_lang::ir::{Action, BinaryOp, Input, Term, UnaryOp};

pub fn unary(op: UnaryOp) -> &'static str {
    match op {
        UnaryOp::Not => "not",
        UnaryOp::Negate => "negate",
        UnaryOp::CountOnes => "count_ones",
        UnaryOp::LeadingZeros => "leading_zeros",
        UnaryOp::Reverse => "reverse_bits",
    }
}

pub fn binary(op: BinaryOp) -> &'static str {
    match op {
        BinaryOp::Add => "add",
        BinaryOp::Subtract => "subtract",
        BinaryOp::Multiply => "multiply",
        BinaryOp::Divide => "divide",
        BinaryOp::Remainder => "remainder",
        BinaryOp::And => "and",
        BinaryOp::Or => "or",
        BinaryOp::Xor => "xor",
        BinaryOp::ShiftLeft => "shift_left",
        BinaryOp::ShiftRight => "shift_right",
        BinaryOp::ShiftRightSigned => "shift_right_signed",
        BinaryOp::Equal => "equal",
        BinaryOp::Less => "less",
        BinaryOp::LessSigned => "less_signed",
        BinaryOp::Concat => "concat",
    }
}

pub fn input(input: Input) -> String {
    let along = |name: &str, axis: usize| format!("{name}.{}", ["x", "y", "z"][axis]);
    let plain = match input {
        Input::Thread(axis) => return along("thread", axis),
        Input::Block(axis) => return along("block", axis),
        Input::BlockDim(axis) => return along("block_dim", axis),
        Input::GridDim(axis) => return along("grid_dim", axis),
        Input::Pushed(kind) => return format!("pushed.{kind}"),
        Input::DynamicShared => "dynamic_shared",
        Input::SharedSize => "shared_size",
        Input::LocalSize => "local_size",
        Input::Lane => "lane",
        Input::Active => "active",
        Input::Running => "running",
        Input::Live => "live",
        Input::Pc => "pc",
        Input::Clock => "clock",
        Input::Votes => "votes",
        Input::Voters => "voters",
    };
    plain.to_owned()
}

/// Its kind, and its terms with their names.
pub fn action(action: &Action) -> (&'static str, Vec<(String, Term)>) {
    let (kind, operands) = match *action {
        Action::Write { number, value, .. } => ("write", vec![("number", number), ("value", value)]),
        Action::Load { address, .. } => ("load", vec![("address", address)]),
        Action::Store { address, value, .. } => ("store", vec![("address", address), ("value", value)]),
        Action::Jump(target) => ("jump", vec![("target", target)]),
        Action::Park { lanes, is_firm } => (if is_firm { "meet" } else { "park" }, vec![("lanes", lanes)]),
        Action::Push { value, .. } => ("push", vec![("value", value)]),
        Action::Pop { .. } => ("pop", Vec::new()),
        Action::Barrier { number, threads, vote, waits } => (
            if waits { "barrier" } else { "arrive" },
            vec![("number", number), ("threads", threads), ("vote", vote)],
        ),
        Action::Service(service, ref arguments) => {
            return (
                service.name(),
                arguments.iter().enumerate().map(|(nth, &term)| (format!("argument{nth}"), term)).collect(),
            );
        }
        Action::Yield { gives_way } => (if gives_way { "give_way" } else { "yield" }, Vec::new()),
        Action::Exit => ("exit", Vec::new()),
        Action::Trap => ("trap", Vec::new()),
        Action::Inferred(_) => ("inferred", Vec::new()),
        Action::Unknown(_) => ("unknown", Vec::new()),
        Action::Unmatched(_) => ("unmatched", Vec::new()),
    };
    (kind, operands.into_iter().map(|(name, term)| (name.to_owned(), term)).collect())
}
