//! What a model costs, and a page that shows it.
//!
//! [`Costs`] is the one source of the figures in summaries, in JSON and on the page. The page's script only formats
//! and ranks them.

mod cost;
mod drawing;
mod findings;
mod layout;
mod page;

pub use cost::{Costs, Layer, Peak, Weights};
pub use findings::{Bands, Findings, Noise, Problem, Quantization, Raised, Subject, Verdict};
pub use page::Page;
