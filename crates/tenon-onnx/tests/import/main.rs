//! What the importer reads and refuses. What operators compute is tested end to end, in `tenon-compiler`.

mod interface;
mod limits;
mod operators;
mod tensors;
mod text;
