//! How items leave a branch or go round a loop, where the IR passes only tensors.
//!
//! That shows only once the branch or the body is translated. So each [`Slot`] starts with the most hopeful guess,
//! and the translation is repeated until no guess has to be given up. Weights thus stay constants inside a loop.

use std::rc::Rc;

use tenon_ir::{Builder, Result, Type, Value, error};

use super::{Item, List, Translator};

#[derive(Clone)]
pub(super) enum Slot {
    /// The same item on every path, which needs no place in the IR's `If` or `While`.
    Fixed(Item),
    /// A tensor or a list, which travels as a tensor of about this type.
    Carried { is_list: bool, ty: Type },
}

impl Slot {
    /// The slot that carries `item`, if it can be carried.
    pub(super) fn carrying(b: &Builder, item: &Item) -> Option<Self> {
        match item {
            Item::Tensor(value) => Some(Self::Carried { is_list: false, ty: b.ty(*value).clone() }),
            Item::List(List::Stacked(value)) => Some(Self::Carried { is_list: true, ty: b.ty(*value).clone() }),
            _ => None,
        }
    }

    /// The slot that this must become to hold `item` too, or `None` if it does already.
    pub(super) fn widened(&self, t: &mut Translator, item: &Item) -> Option<Self> {
        let widened = match (self, item) {
            (Self::Fixed(Item::Failed(_)), _) => return None,
            (Self::Fixed(fixed), _) if fixed == item => return None,
            (_, Item::Failed(_)) => Some(Self::Fixed(item.clone())),
            (Self::Carried { .. }, _) if self.holds(&t.b, item) => return None,
            (Self::Carried { .. }, _) => None,
            (Self::Fixed(fixed), _) => {
                let slot = Self::carrying(&t.b, fixed).or_else(|| Self::carrying(&t.b, item));
                slot.filter(|slot| slot.holds(&t.b, fixed) && slot.holds(&t.b, item))
            }
        };
        let mismatch = || error!("a result's type or rank depends on the branch taken, or changes in a loop");
        Some(widened.unwrap_or_else(|| Self::Fixed(t.fail(mismatch()))))
    }

    pub(super) fn is_failed(&self) -> bool {
        matches!(self, Self::Fixed(Item::Failed(_)))
    }

    fn holds(&self, b: &Builder, item: &Item) -> bool {
        let Self::Carried { is_list, ty } = self else { return false };
        match item {
            Item::List(List::Blank { dtype, .. }) => *is_list && *dtype == ty.dtype,
            Item::Tensor(value) | Item::List(List::Stacked(value)) => {
                *is_list == matches!(item, Item::List(_)) && (b.dtype(*value), b.rank(*value)) == (ty.dtype, ty.rank())
            }
            _ => false,
        }
    }
}

/// The tensors for the slots that are carried.
pub(super) fn pack(b: &mut Builder, slots: &[Slot], items: &[Item]) -> Result<Vec<Value>> {
    let packed = slots.iter().zip(items).filter_map(|(slot, item)| match (slot, item) {
        (Slot::Fixed(_), _) => None,
        (Slot::Carried { ty, .. }, Item::List(list)) => Some(list.stacked(b, ty.shape.get(1..))),
        (Slot::Carried { .. }, item) => Some(item.tensor()),
    });
    packed.collect()
}

/// The inverse of [`pack`].
pub(super) fn unpack(slots: &[Slot], values: &[Value]) -> Vec<Item> {
    let mut values = values.iter().copied();
    let items = slots.iter().map_while(|slot| match slot {
        Slot::Fixed(item) => Some(item.clone()),
        Slot::Carried { is_list: true, .. } => values.next().map(List::Stacked).map(Item::List),
        Slot::Carried { is_list: false, .. } => values.next().map(Item::Tensor),
    });
    items.collect()
}

/// The variables that exist where a branch or a loop begins. Their values take the first slots.
pub(super) struct VariableSlots(Vec<Rc<str>>);

impl VariableSlots {
    pub(super) fn new(t: &Translator) -> Self {
        Self(t.variables.values.keys().cloned().collect())
    }

    /// The variables' current values, and then `items`.
    pub(super) fn save(&self, t: &Translator, items: &[Item]) -> Vec<Item> {
        self.0.iter().filter_map(|name| t.variables.values.get(name)).chain(items).cloned().collect()
    }

    /// The inverse of [`VariableSlots::save`]: sets the variables, and gives the other items.
    pub(super) fn restore(&self, t: &mut Translator, saved: Vec<Item>) -> Vec<Item> {
        let mut saved = saved.into_iter();
        t.variables.values = self.0.iter().cloned().zip(&mut saved).collect();
        saved.collect()
    }
}
