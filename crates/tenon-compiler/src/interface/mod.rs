//! Changes to a model's inputs and outputs that the user asks for.

mod detections;
mod layout;
mod preprocess;
mod state;

use tenon_import::Session;
use tenon_ir::{Model, Result};

use crate::{Format, Source};
pub use layout::Layout;
pub use preprocess::Preprocessing;

pub(crate) fn edit(model: Model, source: &Source, format: Format, session: &mut Session) -> Result<Model> {
    let model = source.max_detections.into_iter().try_fold(model, detections::apply)?;
    let model = state::apply(model, &source.states)?;
    let model = preprocess::apply(model, &source.preprocessing, session)?;
    let of_images = if format.is_channels_first() { source.io_layout } else { Layout::Source };
    layout::apply(model, of_images, &source.named_layouts)
}
