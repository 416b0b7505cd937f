//! Numbers, tensors and tables, as people read them.

use std::fmt::Display;

use crate::TensorInfo;

/// Rows of cells, with each column as wide as its widest cell.
pub(super) fn table(rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let one_line = |row: Vec<String>| row.iter().map(|cell| cell.replace('\n', "\\n")).collect();
    let rows: Vec<Vec<String>> = rows.into_iter().map(one_line).collect();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count()).max();
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        // `format!` panics on widths above 65535, and a model's names can be longer.
        let pad = |(cell, width): (&String, &usize)| cell.clone() + &" ".repeat(width - cell.chars().count());
        format!("  {}\n", row.iter().zip(&widths).map(pad).collect::<Vec<_>>().join("  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A table under a heading, or nothing if it has no rows.
pub(super) fn section(heading: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let table = table(rows);
    if table.is_empty() { table } else { format!("{heading}\n{table}") }
}

/// A table of tensors, in groups such as "input".
pub(super) fn tensors(groups: &[(&str, &[TensorInfo])]) -> String {
    let row = |role: &str, tensor: &TensorInfo| {
        let scale = tensor.quantization.as_ref().map(|quantization| match quantization.axis {
            Some(axis) => format!("scales along axis {axis}"),
            None => format!("scale {}, zero point {}", list(&quantization.scales), list(&quantization.zero_points)),
        });
        let ty = format!("{}[{}]", tensor.data_type, list(&tensor.shape));
        vec![role.to_owned(), tensor.name.clone(), ty, scale.unwrap_or_default()]
    };
    let rows = |&(role, tensors): &(&str, &[TensorInfo])| {
        // A language model has keys and values for each layer, which take a row each.
        let series =
            |tensor: &TensorInfo| ["kv_cache_k_", "kv_cache_v_"].iter().position(|it| tensor.name.starts_with(it));
        let mut tensors: Vec<&TensorInfo> = tensors.iter().collect();
        tensors.sort_by_key(|tensor| series(tensor));
        let runs = tensors
            .chunk_by(|a, b| series(a).is_some() && series(a) == series(b) && row(role, a)[2..] == row(role, b)[2..]);
        let run_row = |run: &[&TensorInfo]| {
            let mut cells = row(role, run[0]);
            cells[1].extend(run[1..].last().map(|last| format!(" to {}", last.name)));
            cells
        };
        runs.map(run_row).collect::<Vec<_>>()
    };
    table(groups.iter().flat_map(rows))
}

pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A count with a metric prefix, such as `46.7 MB`.
pub(super) fn metric(count: u64, unit: &str) -> String {
    let prefixes = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    match prefixes.into_iter().find(|&(size, _)| count as f64 >= size) {
        Some((size, prefix)) => format!("{:.1} {prefix}{unit}", count as f64 / size),
        None => format!("{count} {unit}").trim_end().to_owned(),
    }
}

/// `1 op` or `2 ops`.
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
