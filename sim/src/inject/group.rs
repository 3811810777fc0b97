//! Groups of instructions, told apart by what their behaviours do.

use sassure_lang::ir::{Action, Behaviour, FloatFormat, FloatOp, Looseness, Node, Space};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Group {
    Fp64,
    Fp32,
    Fp16,
    /// Those whose results are estimates, in whatever format the spec works them out.
    Approximate,
    Load,
    Store,
    Control,
    /// Those that are in no other.
    Other,
}

impl Group {
    pub const ALL: [Group; 8] = [
        Self::Fp64,
        Self::Fp32,
        Self::Fp16,
        Self::Approximate,
        Self::Load,
        Self::Store,
        Self::Control,
        Self::Other,
    ];

    pub fn name(self) -> &'static str {
        ["fp64", "fp32", "fp16", "approximate", "load", "store", "control", "other"][self as usize]
    }

    /// The behaviour is that of one instruction, with its fields folded in.
    pub(super) fn has(self, behaviour: &Behaviour) -> bool {
        let mut nodes = behaviour.terms.iter().map(|term| behaviour.terms.node(term));
        let mut actions = behaviour.effects.iter().map(|effect| &effect.action);
        let mut computes_in = |formats: &[FloatFormat]| {
            !Group::Approximate.has(behaviour)
                && nodes.any(|node| match node {
                    Node::Float(FloatOp::ConvertTo(to), ..) if formats.contains(&to) => true,
                    Node::Float(_, format, ..) => formats.contains(&format),
                    _ => false,
                })
        };
        match self {
            Group::Fp64 => computes_in(&[FloatFormat::F64]),
            Group::Fp32 => computes_in(&[FloatFormat::F32]),
            Group::Fp16 => computes_in(&[FloatFormat::F16, FloatFormat::Bf16]),
            Group::Approximate => nodes.any(|node| matches!(node, Node::Loose(Looseness::Approximate(_), _))),
            Group::Load => actions
                .any(|action| matches!(action, Action::Load { space, .. } if *space != Space::Constant)),
            Group::Store => actions.any(|action| matches!(action, Action::Store { .. })),
            Group::Control => actions.any(|action| {
                use Action::*;
                matches!(
                    action,
                    Jump(_)
                        | Park { .. }
                        | Push { .. }
                        | Pop { .. }
                        | Barrier { .. }
                        | Yield { .. }
                        | Exit
                        | Trap
                )
            }),
            Group::Other => !Group::ALL.iter().any(|&group| group != Group::Other && group.has(behaviour)),
        }
    }
}
