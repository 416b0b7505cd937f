//! tenon's graph rewrites.
