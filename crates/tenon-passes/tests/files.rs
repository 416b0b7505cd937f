//! The file tests of the passes. `tenon-testing` describes their format.

#[test]
fn each_case_gives_what_it_says_and_each_rule_fires() {
    let idle = tenon_testing::check_files(env!("CARGO_MANIFEST_DIR"), &[]);
    assert!(idle.is_empty(), "no case fires {idle:?}");
}
