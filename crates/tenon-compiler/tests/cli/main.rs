//! The `tenon` program, used as people use it.

mod advice;
mod assumptions;
mod c;
mod detections;
mod entries;
mod ethos;
mod images;
mod inputs;
mod inspect;
mod interface;
mod labels;
mod language;
mod manners;
mod manual;
mod nncc;
mod onnx;
mod output;
mod quantize;
mod refusals;
mod runtimes;
mod sandbox;
mod verify;
