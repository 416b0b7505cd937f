//! Generated C is built, run, and compared with the interpreter.

mod arena;
mod build;
mod graphs;
mod interface;
mod layers;
