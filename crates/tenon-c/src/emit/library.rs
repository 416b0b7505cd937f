//! The kernels' source files. A generated file holds those that it needs, with their includes resolved.

use std::collections::BTreeSet;

use include_dir::{Dir, File, include_dir};

static KERNELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/kernels");

/// Appends the headers as a preprocessor would include them.
pub(crate) fn append(headers: &BTreeSet<&str>, out: &mut String) {
    let mut included = BTreeSet::new();
    ["base.h"].iter().chain(headers).for_each(|name| include(name, &mut included, out));
}

pub(crate) fn text(name: &str) -> &'static str {
    KERNELS.get_file(name).and_then(File::contents_utf8).expect("only kernels are included")
}

fn include(name: &str, included: &mut BTreeSet<String>, out: &mut String) {
    let mut lines = text(name).lines().peekable();
    if lines.next_if_eq(&"#pragma once").is_some() && !included.insert(name.into()) {
        return;
    }
    // A file's opening comment stays with its code, after what the file includes.
    let mut pending = String::from("\n");
    for line in lines {
        match line.strip_prefix("#include \"").and_then(|rest| rest.strip_suffix('"')) {
            Some(file) => include(&resolved(name, file), included, out),
            None if line.is_empty() && pending.ends_with("\n\n") => {}
            None => pending.extend([line, "\n"]),
        }
        if line.starts_with("#define") {
            out.push_str(&std::mem::take(&mut pending));
        }
    }
    out.push_str(&pending);
}

/// The path of a file that `includer` names, from the kernels' folder.
fn resolved(includer: &str, file: &str) -> String {
    match (includer.rsplit_once('/'), file.strip_prefix("../")) {
        (_, Some(above)) => above.into(),
        (Some((folder, _)), None) => format!("{folder}/{file}"),
        (None, None) => file.into(),
    }
}
