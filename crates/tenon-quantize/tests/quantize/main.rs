//! The quantizer on small graphs, judged against the float graph on samples that calibration did not see.

mod accuracy;
mod bench;
mod compress;
mod ports;
mod precision;
mod scales;
