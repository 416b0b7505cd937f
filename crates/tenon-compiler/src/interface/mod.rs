//! Changes to a model's inputs and outputs that the user asks for.

mod layout;
mod state;

use tenon_ir::{Model, Result};

use crate::{Format, Source};
pub use layout::Layout;

pub(crate) fn edit(model: Model, source: &Source, format: Format) -> Result<Model> {
    let model = state::apply(model, &source.states)?;
    let of_pictures = if format.is_channels_first() { source.io_layout } else { Layout::Source };
    layout::apply(model, of_pictures, &source.named_layouts)
}
