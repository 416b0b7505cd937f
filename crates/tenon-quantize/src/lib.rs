//! tenon's quantizer.
