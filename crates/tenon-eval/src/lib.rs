//! The interpreter that says what each of tenon's ops means.
