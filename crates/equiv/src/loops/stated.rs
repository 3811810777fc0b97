//! The invariants that the user states. Each is proved on entry, assumed of the typical round, and
//! proved after it.

use sassure_lang::ir::Term;

use super::typical::Part;
use crate::claims::given;
use crate::execute::executor::{Executor, Halt};
use crate::execute::state::State;
use crate::reason::Reason;
use crate::setup::precondition::Precondition;

impl<'a> Executor<'a> {
    pub fn assume_stated(&mut self, part: &Part) -> Result<(), Halt> {
        self.prove_stated(&part.entry, "on entry to its loop")?;
        for condition in self.stated_at(&part.start) {
            let holds = self.holds(condition, &part.start);
            let here = part.start.path.term(self.world);
            let fact = self.world.implies(here, holds);
            self.oracle.assume(self.world, fact);
            self.run.loop_facts.push(fact);
        }
        Ok(())
    }

    /// The state is at the head of a loop.
    pub fn prove_stated(&mut self, state: &State, when: &'static str) -> Result<(), Halt> {
        for condition in self.stated_at(state) {
            let holds = self.holds(condition, state);
            if self
                .oracle
                .narrowed(self.world, &state.path, holds, false)
                .is_some()
            {
                let text = condition.text.clone();
                return Err(Halt::Failed(Reason::UnprovedInvariant { text, when }));
            }
        }
        Ok(())
    }

    fn stated_at(&self, state: &State) -> Vec<&'a Precondition> {
        let offset = self.setting.offset(state.index);
        let stated = self.plan.invariants.iter();
        let here = stated.filter(|one| self.side == 1 && one.offset == offset);
        here.map(|one| &one.condition).collect()
    }

    fn holds(&mut self, condition: &Precondition, state: &State) -> Term {
        given::holds(self.world, self.setting, condition, state)
    }
}
