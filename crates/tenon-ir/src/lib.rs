//! The graph IR of the tenon compiler.
