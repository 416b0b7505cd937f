//! Loops: TensorFlow 2's `While`, and TensorFlow 1's frames.

use tenon_ir::{Builder, Result, bail, ensure, error};

use super::carry::{Slot, VariableSlots, pack, unpack};
use super::{Item, Outcome, Scope, Translator};
use crate::graph::{Endpoint, Frame};

/// The condition or the body of a loop, as a function of the loop's variables.
pub(crate) type LoopPart<'p, 'a> = &'p dyn Fn(&mut Translator<'a>, &[Item]) -> Result<Vec<Item>>;

impl<'a> Translator<'a> {
    /// Replaces `initial` by `body` of it for as long as `condition` of it holds.
    pub(crate) fn repeat(
        &mut self,
        initial: &[Item],
        condition: LoopPart<'_, 'a>,
        body: LoopPart<'_, 'a>,
    ) -> Result<Vec<Item>> {
        let variables = VariableSlots::new(self);
        let initial = variables.save(self, initial);
        let mut slots: Vec<Slot> = initial.iter().cloned().map(Slot::Fixed).collect();
        loop {
            let (mut wider, mut failed_condition) = (None, None);
            let start = pack(&mut self.b, &slots, &initial)?;
            let run = |t: &mut Self, part: LoopPart<'_, 'a>, values: &[_]| {
                let arguments = variables.restore(t, unpack(&slots, values));
                t.nested(|t| part(t, &arguments))
            };
            let built = Builder::while_loop(
                self,
                &start,
                |t, values| {
                    let verdict = run(t, condition, values)?;
                    let after = variables.save(t, &[]);
                    ensure!(unpack(&slots, values).starts_with(&after), "the loop's condition writes to a variable");
                    failed_condition = t.inherited(&verdict);
                    let [verdict] = verdict.as_slice() else { bail!("the loop's condition must give one value") };
                    crate::ops::truth(&mut t.b, verdict.tensor()?)
                },
                |t, values| {
                    let results = run(t, body, values)?;
                    let items = variables.save(t, &results);
                    ensure!(items.len() == slots.len(), "the loop's body gives another number of values than it takes");
                    wider = widen(t, &slots, &items);
                    ensure!(wider.is_none(), "the body must be built again");
                    pack(&mut t.b, &slots, &items)
                },
            );
            match (wider, failed_condition) {
                (Some(wider), _) => slots = wider,
                (None, Some(failed)) => return Ok(variables.restore(self, fail_carried(&slots, &failed))),
                (None, None) => return Ok(variables.restore(self, unpack(&slots, &built?))),
            }
        }
    }

    /// Builds a TensorFlow 1 loop, records the result of each of its `Exit` nodes, and gives that of `exit`.
    pub(super) fn frame(&mut self, scope: &mut Scope<'a>, frame: &Frame, exit: usize) -> Result<Outcome> {
        let condition = frame.condition.ok_or_else(|| error!("its loop has no LoopCond"))?;
        let next: Vec<Endpoint> = frame.variables.iter().map(|variable| variable.next).collect();
        let enters: Vec<Endpoint> = frame.variables.iter().map(|variable| Endpoint::first_of(variable.enter)).collect();
        let part = |t: &mut Self, current: &[Item], wanted: &[Endpoint]| {
            let mut inner = Scope::new(scope.body);
            inner.outcomes.extend(frame.enters.iter().filter_map(|id| Some((*id, scope.outcomes.get(id)?.clone()))));
            for (variable, item) in frame.variables.iter().zip(current) {
                inner.set(variable.merge, vec![item.clone()]);
                variable.switches.iter().for_each(|&switch| inner.set(switch, vec![Item::Dead, item.clone()]));
                variable.exits.iter().for_each(|&exit| inner.set(exit, Vec::new()));
            }
            t.run(&mut inner, &wanted.iter().map(|endpoint| endpoint.node).collect::<Vec<_>>())?;
            inner.items(wanted)
        };
        let (test, step) =
            (|t: &mut Self, now: &[Item]| part(t, now, &[condition]), |t: &mut Self, now: &[Item]| part(t, now, &next));
        let results = self.repeat(&scope.items(&enters)?, &test, &step)?;
        for (variable, item) in frame.variables.iter().zip(results) {
            variable.exits.iter().for_each(|&exit| scope.set(exit, vec![item.clone()]));
        }
        Ok(Outcome::Results(vec![scope.item(Endpoint::first_of(exit))?]))
    }
}

/// The slots that hold `items` too, or `None` if these do.
fn widen(t: &mut Translator, slots: &[Slot], items: &[Item]) -> Option<Vec<Slot>> {
    let changes =
        slots.iter().zip(items).enumerate().filter_map(|(at, (slot, item))| Some((at, slot.widened(t, item)?)));
    let (failed, carried): (Vec<_>, Vec<_>) = changes.partition(|(_, slot)| slot.is_failed());
    // A failure may be due to a guess that is being given up, such as an index that seemed to be constant.
    let changes = if carried.is_empty() { failed } else { carried };
    (!changes.is_empty()).then(|| {
        let mut slots = slots.to_vec();
        changes.into_iter().for_each(|(at, slot)| slots[at] = slot);
        slots
    })
}

/// The results of a loop whose condition has failed: nothing that changes in it can be known.
fn fail_carried(slots: &[Slot], failed: &Item) -> Vec<Item> {
    slots.iter().map(|slot| if let Slot::Fixed(item) = slot { item } else { failed }).cloned().collect()
}
