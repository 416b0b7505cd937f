//! The quantizer on small graphs, judged against the float graph on samples that calibration did not see.

mod accuracy;
mod bench;
mod channels;
mod compress;
mod figures;
mod lstm;
mod optimised;
mod ports;
mod precision;
mod scales;
