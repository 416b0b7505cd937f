//! The command line: data goes to stdout, and messages to stderr.
//!
//! It is public for the program and the Python package, and is no part of the API.

mod compile;
mod console;
mod inspect;
pub mod keywords;
mod nncc;
mod ops;
mod preprocess;
mod quantize;
mod run;
mod source;
mod text;
mod verify;

use std::ffi::OsString;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use crate::Result;
use console::Console;

/// A neural-network compiler: ONNX, TensorFlow, TFLite, Circle and Caffe in; TFLite, Circle and C out.
#[derive(Parser)]
#[command(name = "tenon", bin_name = "tenon", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    console: Console,
}

const EXAMPLES: &str = "\
Examples:
  tenon inspect model.onnx
  tenon compile model.onnx -o model.tflite
  tenon verify model.onnx model.tflite
  tenon run model.tflite --inputs in.npz -o out.npz

Exit status: 0 done, 1 refused, 2 wrong usage, 3 outputs differ.";

#[derive(Subcommand)]
enum Command {
    Compile(Box<compile::Compile>),
    Inspect(inspect::Inspect),
    Run(run::Run),
    Verify(Box<verify::Verify>),
    Ops(ops::Ops),
    /// Print a script that completes tenon's commands in a shell
    #[command(after_help = "Example:\n  source <(tenon completions bash)")]
    Completions {
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    #[command(flatten)]
    Nncc(nncc::Tool),
}

/// The exit status. clap gives 2 for wrong usage.
#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    Refused = 1,
    Mismatch = 3,
}

/// Runs a command line, which starts with the program's name, and gives its exit status.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let Cli { command, console } = match Cli::try_parse_from(nncc::with_subcommand(arguments.into_iter().collect())) {
        Ok(cli) => cli,
        Err(usage) => {
            // If the terminal is gone, there is nobody to tell.
            let _ = usage.print();
            return usage.exit_code() as u8;
        }
    };
    let status = command.execute(&console).unwrap_or_else(|error| {
        console.refuse(&error);
        if error.mismatch().is_some() { Status::Mismatch } else { Status::Refused }
    });
    status as u8
}

impl Command {
    fn execute(self, console: &Console) -> Result<Status> {
        match self {
            Self::Compile(command) => command.execute(console),
            Self::Inspect(command) => command.execute(console),
            Self::Run(command) => command.execute(console),
            Self::Verify(command) => command.execute(console),
            Self::Ops(command) => command.execute(console),
            Self::Nncc(tool) => tool.execute(console),
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "tenon", &mut script);
                console::print_raw(&script).map(|()| Status::Done)
            }
        }
    }
}

/// `[NAME=]VALUE`
fn perhaps_named(text: &str) -> (Option<String>, &str) {
    text.rsplit_once('=').map_or((None, text), |(name, value)| (Some(name.to_owned()), value))
}
