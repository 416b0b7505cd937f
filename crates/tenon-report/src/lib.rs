//! What a model costs, and a page that shows it.

mod cost;
mod drawing;
mod layout;
mod page;

pub use cost::{Costs, Totals};
pub use page::{Page, Problem};
