//! Signatures, tags, checkpoints and state.

use std::fs;

use tempfile::TempDir;

use super::*;

const INDEX: &str = "variables/variables.index";
const DATA: &str = "variables/variables.data-00000-of-00001";

fn stateful() -> PathBuf {
    fixture("saved_with_state/saved_model")
}

/// A copy of a SavedModel in which one file is changed.
fn damaged(file: &str, change: impl Fn(&mut Vec<u8>)) -> TempDir {
    let copy = tempfile::tempdir().unwrap();
    fs::create_dir(copy.path().join("variables")).unwrap();
    for name in ["saved_model.pb", INDEX, DATA] {
        let mut contents = fs::read(stateful().join(name)).unwrap();
        if name == file {
            change(&mut contents);
        }
        fs::write(copy.path().join(name), contents).unwrap();
    }
    copy
}

#[test]
fn a_signature_is_chosen_by_name() {
    let chosen = |name: &str| import_file(&stateful(), Options { signature: Some(name.into()), ..Options::default() });
    let model = chosen("scale").unwrap();
    assert_eq!(ports(&model), [["x"], ["scaled"]]);
    assert_eq!((model.signature.as_deref(), model.states.len()), (Some("scale"), 0));
    assert_refused(chosen("predict"), &["no signature named \"predict\"", "\"scale\", \"serving_default\""]);
}

#[test]
fn an_unknown_tag_gets_the_known_ones() {
    let options = Options { tags: vec!["train".into()], ..Options::default() };
    assert_refused(import_file(&stateful(), options), &["\"train\"", "\"serve\"", "--tag"]);
}

#[test]
fn the_file_in_the_folder_stands_for_the_folder() {
    assert_eq!(ports(&import_file(&stateful().join("saved_model.pb"), Options::default()).unwrap())[1], ["total"]);
}

#[test]
fn a_variable_that_is_read_and_written_lasts_between_calls() {
    let model = import_file(&stateful(), Options::default()).unwrap();
    let [state] = model.states.as_slice() else { panic!("only the total changes") };
    let mut interpreter = Interpreter::new(&model);
    let mut call = || interpreter.run(&[Tensor::new([1, 2], vec![1.0f32, 1.0])]).unwrap()[0].to_f32s()[0];
    let (start, first, second) = (state.initial.to_f32s()[0], call(), call());
    assert!((first - start).abs() > 0.01 && (second - first - (first - start)).abs() < 1e-5);
}

#[test]
fn tensors_inside_a_function_can_be_the_ends() {
    let (input, output) = ("functional_1/layer_normalization/add_1", "functional_1/head/BiasAdd");
    let model = import_file(&fixture("keras_attention/saved_model"), options(&[input], &[output])).unwrap();
    assert_eq!(ports(&model), [[input], [output]]);
    let results = Interpreter::new(&model).run(&[Tensor::new([1, 3, 4], vec![1.0f32; 12])]).unwrap();
    assert_eq!(results[0].shape(), [1, 3, 2]);
}

#[test]
fn damage_to_the_checkpoint_is_found() {
    let refused = |copy: TempDir, parts: &[&str]| assert_refused(import_file(copy.path(), Options::default()), parts);
    refused(damaged(DATA, |data| data[0] ^= 1), &["variables.data", "checksum"]);
    refused(damaged(DATA, |data| data.truncate(3)), &["variables.data", "past its end"]);
    refused(damaged(INDEX, |index| index[20] ^= 1), &["variables.index", "checksum"]);
    refused(damaged(INDEX, |index| index.truncate(60)), &["variables.index", "cut short"]);

    let without_variables = damaged("", |_| ());
    fs::remove_dir_all(without_variables.path().join("variables")).unwrap();
    refused(without_variables, &["variables are missing"]);
}
