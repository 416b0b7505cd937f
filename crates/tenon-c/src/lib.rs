//! tenon's C back end.
