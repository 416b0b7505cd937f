//! Builds a case's C with the system's compiler, and runs it through nothing but the header's contract.

use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::Failed;
use tenon::{Array, CompileOptions, Dimension};

use crate::{Arrays, Case};

const FLAGS: &str = "-std=c99 -O1 -Wall -Werror model.c driver.c -o driver -lm";

/// Buffers start scribbled on, so that reading what was never written shows.
const DRIVER: &str = r#"
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model.h"

static void *buffer(size_t size, const char *file) {
    char *block = memset(malloc(size + 64), 0xFF, size + 64);
    char *aligned = block + (64 - (uintptr_t)block % 64);
    if (file && fread(aligned, 1, size, fopen(file, "rb")) != size) exit(2);
    return aligned;
}

int main(void) {
    void *arena = buffer(MODEL_ARENA_BYTES, NULL), *ports[] = {PORTS};
#ifdef MODEL_STATE_BYTES
    void *state = buffer(MODEL_STATE_BYTES, NULL);
    model_reset(state);
    if (model_run(arena, state, ARGUMENTS)) return 1;
#else
    if (model_run(arena, ARGUMENTS)) return 1;
#endif
    SAVE
    return 0;
}
"#;

pub(crate) fn run(case: &Case, folder: &Path) -> Result<Arrays, Failed> {
    let compiled = tenon::compile(&case.source(), folder.join("model.c"), &CompileOptions::default())?;
    let (mut ports, mut save) = (Vec::new(), String::new());
    for (position, input) in compiled.inputs.iter().enumerate() {
        let (_, array) = case.inputs.iter().find(|(name, _)| *name == input.name).ok_or("an input is missing")?;
        fs::write(folder.join(format!("in{position}")), array.as_bytes())?;
        ports.push(format!("buffer({}, \"in{position}\")", array.as_bytes().len()));
    }
    for (position, (output, (_, expected))) in compiled.outputs.iter().zip(&case.expected).enumerate() {
        assert_eq!(output.shape, Vec::from_iter(expected.shape().iter().copied().map(Dimension::Fixed)));
        assert_eq!(output.data_type, expected.data_type());
        let size = expected.as_bytes().len();
        save += &format!("fwrite(ports[{}], 1, {size}, fopen(\"out{position}\", \"wb\"));\n", ports.len());
        ports.push(format!("buffer({size}, NULL)"));
    }
    let arguments: Vec<String> = (0..ports.len()).map(|position| format!("ports[{position}]")).collect();
    let driver = DRIVER.replace("PORTS", &ports.join(", ")).replace("ARGUMENTS", &arguments.join(", "));
    fs::write(folder.join("driver.c"), driver.replace("SAVE", &save))?;
    succeed(Command::new("cc").args(FLAGS.split(' ')).current_dir(folder))?;
    succeed(Command::new(folder.join("driver")).current_dir(folder))?;

    let read = |(position, (output, (_, like))): (usize, (tenon::TensorInfo, &(String, Array)))| {
        let bytes = fs::read(folder.join(format!("out{position}")))?;
        Ok((output.name, Array::from_bytes(output.data_type, like.shape(), bytes)?))
    };
    compiled.outputs.into_iter().zip(&case.expected).enumerate().map(read).collect()
}

pub(crate) fn has_compiler() -> bool {
    Command::new("cc").arg("--version").output().is_ok()
}

fn succeed(command: &mut Command) -> Result<(), Failed> {
    let output = command.output()?;
    let failure = || format!("{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
    if output.status.success() { Ok(()) } else { Err(failure().into()) }
}
