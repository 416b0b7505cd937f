//! Generated C is built, run, and compared with the interpreter.

mod arena;
mod budgets;
mod build;
mod builds;
mod entries;
mod graphs;
mod interface;
mod language;
mod layers;
mod random;
mod stack;
mod sweeps;
mod tasks;
