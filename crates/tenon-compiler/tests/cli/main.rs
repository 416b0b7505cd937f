//! The `tenon` program, used as people use it.

mod inspect;
mod interface;
mod manners;
mod nncc;
mod onnx;
mod output;
mod refusals;
mod sandbox;
mod verify;
