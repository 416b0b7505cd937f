//! The ways to store a tensor, in the model and beside it.

use std::fs;
use std::path::Path;

use tenon_import::Options;
use tenon_ir::{Model, Result};

use crate::text::{assert_refused, import, import_with, model, node};

fn stored(fields: &str) -> String {
    model(&format!("initializer {{ name: 'y' {fields} }}"))
}

fn output(model: Result<Model>) -> String {
    let graph = model.unwrap().graph;
    format!("{:?}", graph.as_constant(graph.outputs()[0]).unwrap())
}

#[test]
fn each_encoding_gives_its_values() {
    let rows = [
        ("FLOAT float_data: [1.5, -2]", "f32[2] [1.5, -2.0]"),
        ("DOUBLE double_data: [1.5, -2]", "f32[2] [1.5, -2.0]"),
        ("FLOAT16 int32_data: [0x3e00, 0xc000]", "f32[2] [1.5, -2.0]"),
        (r"BFLOAT16 raw_data: '\xc0\x3f\x00\xc0'", "f32[2] [1.5, -2.0]"),
        ("INT8 int32_data: [-128, 127]", "i8[2] [-128, 127]"),
        ("INT64 int64_data: [9007199254740993, -1]", "i64[2] [9007199254740993, -1]"),
        ("UINT32 uint64_data: [4294967295, 1]", "u32[2] [4294967295, 1]"),
        (r"BOOL raw_data: '\x00\xff'", "bool[2] [0, 1]"),
        (r"INT4 raw_data: '\x78'", "i8[2] [-8, 7]"),
        ("UINT2 int32_data: 0x0b", "u8[2] [3, 2]"),
    ];
    for (fields, expected) in rows {
        assert_eq!(output(import(&stored(&format!("dims: 2 data_type: {fields}")))), expected);
    }
}

#[test]
fn data_that_does_not_fit_its_shape_is_refused() {
    assert_refused(import(&stored("dims: 3 data_type: FLOAT float_data: 1")), &[r#""y""#, "needs 12 bytes"]);
    assert_refused(import(&stored("dims: -1 data_type: FLOAT")), &["negative"]);
}

#[test]
fn a_sparse_tensor_has_flat_positions_or_coordinates() {
    let sparse = |indices: &str| {
        let values = "values { name: 'y' dims: 2 data_type: INT32 int32_data: [5, 7] }";
        import(&model(&format!(
            "sparse_initializer {{ dims: [2, 2] {values} indices {{ data_type: INT64 {indices} }} }}"
        )))
    };
    assert_eq!(output(sparse("dims: 2 int64_data: [1, 2]")), "i32[2,2] [0, 5, 7, 0]");
    assert_eq!(output(sparse("dims: [2, 2] int64_data: [0, 1, 1, 0]")), "i32[2,2] [0, 5, 7, 0]");
    assert_refused(sparse("dims: 2 int64_data: [1, 4]"), &["outside the shape"]);
}

fn external(folder: &Path, location: &str, offset: usize) -> Result<Model> {
    external_bytes(folder, location, offset, 2)
}

fn external_bytes(folder: &Path, location: &str, offset: usize, count: usize) -> Result<Model> {
    let entry = |key: &str, value: &str| format!("external_data {{ key: {key:?} value: {value:?} }}");
    let entries = entry("location", location) + &entry("offset", &offset.to_string());
    let tensor =
        format!("initializer {{ name: 'w' dims: {count} data_type: UINT8 data_location: EXTERNAL {entries} }}");
    import_with(&model(&(tensor + &node("y = Identity(w)", ""))), &folder.join("model.onnx"), Options::default()).0
}

#[test]
fn external_data_is_read_from_the_model_s_folder() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("data")).unwrap();
    fs::write(folder.path().join("data/weights"), [1, 2, 3]).unwrap();
    assert_eq!(output(external(folder.path(), "./data/weights", 1)), "u8[2] [2, 3]");
    assert_refused(external(folder.path(), "data/weights", 2), &["has only 3"]);
    assert_refused(external(folder.path(), "data/weights", usize::MAX), &["has only 3"]);
    assert_refused(external(folder.path(), "absent", 0), &[r#""absent""#, "beside the model"]);
}

#[cfg(unix)]
#[test]
fn a_model_and_its_data_may_both_be_links_into_one_folder() {
    let root = tempfile::tempdir().unwrap();
    let (blobs, snapshot) = (root.path().join("blobs"), root.path().join("snapshot"));
    for folder in [&blobs, &snapshot] {
        fs::create_dir(folder).unwrap();
    }
    for (link, target) in [("model.onnx", "blobs/1"), ("data", "blobs/2"), ("other", "3")] {
        fs::write(root.path().join(target), [1, 2]).unwrap();
        std::os::unix::fs::symlink(Path::new("..").join(target), snapshot.join(link)).unwrap();
    }
    assert_eq!(output(external(&snapshot, "data", 0)), "u8[2] [1, 2]");
    assert_refused(external(&snapshot, "other", 0), &["outside the model's folder"]);
}

#[test]
fn external_data_elsewhere_is_refused() {
    let root = tempfile::tempdir().unwrap();
    let (folder, elsewhere) = (root.path().join("model"), root.path().join("elsewhere"));
    fs::create_dir(&folder).unwrap();
    fs::write(&elsewhere, [1, 2]).unwrap();
    let mut locations = vec!["../elsewhere", elsewhere.to_str().unwrap()];
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(&elsewhere, folder.join("link")).unwrap();
        std::os::unix::fs::symlink(root.path(), folder.join("up")).unwrap();
        locations.extend(["link", "up/elsewhere"]);
    }
    for location in locations {
        assert_refused(external(&folder, location, 0), &["outside the model's folder"]);
    }
}

#[test]
fn a_large_external_tensor_may_start_anywhere_in_a_page() {
    let (folder, bytes) = (tempfile::tempdir().unwrap(), Vec::from_iter((0..3 << 20).map(|at: u32| (at % 251) as u8)));
    fs::write(folder.path().join("weights"), &bytes).unwrap();
    let graph = external_bytes(folder.path(), "weights", 4099, 2 << 20).unwrap().graph;
    assert!(graph.as_constant(graph.outputs()[0]).unwrap().bytes() == &bytes[4099..][..2 << 20]);
}
