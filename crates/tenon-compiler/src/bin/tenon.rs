//! The `tenon` program.

use std::process::ExitCode;

fn main() -> ExitCode {
    tenon::cli::main(std::env::args_os()).into()
}
