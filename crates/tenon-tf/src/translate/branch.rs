//! Conditions: TensorFlow 2's `If`, and TensorFlow 1's `Switch` and `Merge`.

use tenon_ir::{Builder, DType, Result, Value, bail, ensure, error};
use tenon_ops::Assumption;

use super::carry::{Slot, VariableSlots, pack, unpack};
use super::{Item, Outcome, Scope, Translator};
use crate::graph::Vertex;

impl<'a> Translator<'a> {
    /// The results of `branch(true)` or of `branch(false)`, as `condition` says.
    pub(crate) fn choose(
        &mut self,
        condition: Value,
        branch: &mut dyn FnMut(&mut Self, bool) -> Result<Vec<Item>>,
    ) -> Result<Vec<Item>> {
        if let Some(side) = self.decided(condition) {
            return branch(self, side);
        }
        let variables = VariableSlots::new(self);
        let before = variables.save(self, &[]);
        let mut slots: Vec<Slot> = before.iter().cloned().map(Slot::Fixed).collect();
        let mut failures = [None, None];
        loop {
            let (mut first_side, mut settled) = (true, true);
            let built = Builder::if_else(self, condition, |t, side| {
                variables.restore(t, before.clone());
                let results = t.nested(|t| branch(t, side))?;
                failures[usize::from(side)] = t.inherited(&results).and_then(|failed| failed.failure());
                let items = variables.save(t, &results);
                if first_side {
                    let hopeful = |item: &Item| Slot::carrying(&t.b, item).unwrap_or_else(|| Slot::Fixed(item.clone()));
                    slots.extend(items.iter().skip(slots.len()).map(hopeful));
                }
                ensure!(items.len() == slots.len(), "the branches give different numbers of results");
                for (slot, item) in slots.iter_mut().zip(&items) {
                    if let Some(widened) = slot.widened(t, item) {
                        *slot = widened;
                        settled &= first_side;
                    }
                }
                first_side = false;
                ensure!(settled, "the first branch must be built again");
                pack(&mut t.b, &slots, &items)
            });
            if !settled {
                continue;
            }
            let misfit = match failures {
                [Some(failure), None] | [None, Some(failure)] => self.failures.misfit(failure),
                _ => None,
            };
            let Some(reason) = misfit.map(tenon_ops::misfit_reason) else {
                return Ok(variables.restore(self, unpack(&slots, &built?)));
            };
            variables.restore(self, before);
            return self.assume(Assumption { condition, taken: failures[0].is_some() }, &reason, branch);
        }
    }

    /// The results of one branch alone, which fail at run time where the other is called for.
    fn assume(
        &mut self,
        assumption: Assumption,
        reason: &str,
        branch: &mut dyn FnMut(&mut Self, bool) -> Result<Vec<Item>>,
    ) -> Result<Vec<Item>> {
        let origin = self.b.origin().clone();
        let results = branch(self, assumption.taken)?;
        self.b.set_origin(origin);
        self.warnings.push(assumption.warning(&self.b, reason));
        results.into_iter().map(|item| Ok(Item::Tensor(assumption.guard(&mut self.b, item.tensor()?)?))).collect()
    }

    /// The results of a `Switch`: `data` on the side that is taken, where the second is for true.
    pub(crate) fn switch(&self, data: &Item, condition: Value) -> Vec<Item> {
        let result = |side| match self.decided(condition) {
            Some(taken) if taken == side => data.clone(),
            Some(_) => Item::Dead,
            None => Item::Guarded { condition, side },
        };
        vec![result(false), result(true)]
    }

    /// The one input that is alive, and its position.
    pub(super) fn merge(&mut self, scope: &mut Scope<'a>, merge: &Vertex) -> Result<Outcome> {
        let items = scope.items(&merge.inputs)?;
        let alive: Vec<(usize, &Item)> = items.iter().enumerate().filter(|(_, item)| **item != Item::Dead).collect();
        if let Some(failed) = self.inherited(&items) {
            return Ok(Outcome::Skipped(failed));
        }
        match alive.as_slice() {
            [] => Ok(Outcome::Skipped(Item::Dead)),
            // The whole condition lies on one side of an outer one.
            [(_, guard @ Item::Guarded { .. }), others @ ..] if others.iter().all(|(_, other)| other == guard) => {
                Ok(Outcome::Skipped((*guard).clone()))
            }
            [(position, item)] => {
                let position = self.b.operand(DType::I32, *position as i64);
                Ok(Outcome::Results(vec![(*item).clone(), Item::Tensor(position)]))
            }
            [(_, Item::Guarded { condition, .. }), ..] => self.merge_sides(scope, merge, *condition),
            _ => bail!("several of its inputs are computed, so its result depends on timing"),
        }
    }

    /// Runs the guarded nodes before a `Merge` once for each truth of `condition`.
    fn merge_sides(&mut self, scope: &mut Scope<'a>, merge: &Vertex, condition: Value) -> Result<Outcome> {
        let is_guard = |item: &Item| matches!(item, Item::Guarded { .. });
        let order =
            scope.schedule(&merge.predecessors().collect::<Vec<_>>(), |node| match scope.outcomes.get(&node) {
                Some(Outcome::Results(results)) => results.iter().any(is_guard),
                Some(Outcome::Skipped(item)) => is_guard(item),
                None => false,
            })?;
        ensure!(self.decided(condition).is_none(), "its inputs depend on conditions that are not nested");
        let variables = self.variables.values.clone();
        let results = self.choose(condition, &mut |t, side| {
            let guarded: Vec<_> = order.iter().filter_map(|node| scope.outcomes.remove_entry(node)).collect();
            t.assumed.push((condition, side));
            let merged = t.run_in_order(scope, &order).and_then(|()| t.merge(scope, merge));
            t.assumed.pop();
            scope.outcomes.extend(guarded);
            match merged? {
                Outcome::Results(results) => Ok(results),
                Outcome::Skipped(failed @ Item::Failed(_)) => Ok(vec![failed; 2]),
                Outcome::Skipped(_) => bail!("it has no input where its condition is {side}"),
            }
        })?;
        // Each `Merge` builds the branches anew, and would repeat a write.
        let changed = self.variables.values.iter().filter(|(name, value)| variables.get(*name) != Some(value));
        for name in changed.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            let failed = self.fail(error!("the variable {name:?} is written in a TensorFlow 1 condition"));
            self.variables.values.insert(name, failed);
        }
        Ok(Outcome::Results(results))
    }

    fn decided(&self, condition: Value) -> Option<bool> {
        let assumed = self.assumed.iter().find(|(assumed, _)| *assumed == condition);
        assumed.map(|&(_, side)| side).or_else(|| self.b.as_bool(condition))
    }
}

impl Scope<'_> {
    /// The dead or guarded item that keeps a node from running. A `Merge` sees to that itself.
    pub(super) fn reason_to_skip(&self, node: usize) -> Option<Item> {
        let vertex = &self.body[node];
        let (inputs, controls) = match self.body.frame_left_by(node) {
            Some(frame) => (&[][..], &frame.enters),
            None if vertex.op() == "Merge" => return None,
            None => (&vertex.inputs[..], &vertex.controls),
        };
        let skipped = controls.iter().filter_map(|control| match self.outcomes.get(control)? {
            Outcome::Skipped(item) => Some(item.clone()),
            Outcome::Results(_) => None,
        });
        let items = inputs.iter().filter_map(|&input| self.item(input).ok()).chain(skipped);
        items.filter(|item| matches!(item, Item::Dead | Item::Guarded { .. })).min_by_key(|item| *item != Item::Dead)
    }
}
