//! The file tests of the rules for XNNPACK. `tenon-testing` describes their format.

use tenon_lite::{Flavour, Profile, target};
use tenon_passes::Goal;
use tenon_passes::target::Target;

#[test]
fn each_case_gives_what_it_says_and_each_rule_fires() {
    let rules = target(Flavour::TfLite, Profile::Cpu).rules(Goal::Speed);
    let mut idle = tenon_testing::check_files(env!("CARGO_MANIFEST_DIR"), &rules);
    idle.retain(|&name| rules.iter().any(|rule| rule.name() == name));
    assert!(idle.is_empty(), "no case fires {idle:?}");
}
