//! Changes to a model's inputs and outputs that the user asks for.

mod detections;
mod layout;
mod preprocess;
mod state;

use tenon_import::Session;
use tenon_ir::{Module, Result, ensure};
use tenon_passes::entries::jointly;

use crate::{Format, Source};
pub use layout::Layout;
pub use preprocess::Preprocessing;

pub(crate) fn edit(module: Module, source: &Source, format: Format, session: &mut Session) -> Result<Module> {
    let is_alone = !module.has_several_entries();
    ensure!(is_alone || source.max_detections.is_none(), "--max-detections is for a model with one entry");
    let bound = |model, max| detections::apply(model, max, session.options.needs_fixed_shapes);
    let module = module.try_map(|model| source.max_detections.into_iter().try_fold(model, bound))?;
    jointly(state::apply(module, &source.states)?, |model| {
        let model = preprocess::apply(model, &source.preprocessing, session)?;
        let of_images = if format.is_channels_first() { source.io_layout } else { Layout::Source };
        layout::apply(model, of_images, &source.named_layouts)
    })
}
