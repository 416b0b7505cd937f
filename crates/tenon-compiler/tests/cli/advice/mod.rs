//! Following a `help:` line that names a flag gives a model that compiles and is not empty.
//!
//! The test finds each such line in the sources. A new one needs a case that meets it, in a list of `CASES` here.

mod cuts;
mod quantizing;
mod sources;
mod targets;
mod texts;

use std::sync::Mutex;

use crate::onnx::Onnx;
use crate::sandbox::{Ran, Sandbox};

/// The help that the cases have met.
static FOLLOWED: Mutex<Vec<String>> = Mutex::new(Vec::new());

#[test]
fn all_advice_that_names_a_flag_works() {
    std::thread::scope(|scope| {
        for case in [cuts::CASES, quantizing::CASES, sources::CASES, targets::CASES].concat() {
            scope.spawn(case);
        }
    });
    let (followed, mut texts) = (FOLLOWED.lock().unwrap(), texts::naming_a_flag());
    assert!(texts.len() > 50, "only {} texts were found", texts.len());
    texts.retain(|text| !followed.iter().any(|help| text.is_in(help)));
    assert!(texts.is_empty(), "no case follows {texts:#?}");
}

/// The help of a refusal, which then counts as followed.
#[track_caller]
fn noted(refused: Ran) -> String {
    let help = refused.exits(1).json()["error"]["help"].as_str().unwrap_or_default().to_owned();
    FOLLOWED.lock().unwrap().push(help.clone());
    help
}

impl Sandbox {
    #[track_caller]
    fn help_of(&self, command: &str) -> String {
        noted(self.tenon(&format!("{command} --json")))
    }

    #[track_caller]
    fn help(&self, arguments: &str) -> String {
        self.help_of(&format!("compile {arguments}"))
    }

    #[track_caller]
    fn compiles(&self, arguments: &str) {
        let compiled = self.tenon(&format!("compile --json {arguments}")).exits(0).json();
        assert!(!compiled["ops"].as_object().unwrap().is_empty(), "{arguments}");
    }

    /// The refusal's help names the flags of each of `cures`, and adding any one of those cures it.
    #[track_caller]
    fn is_cured_by_adding(&self, arguments: &str, cures: &[&str]) {
        let help = self.help(arguments);
        for cure in cures {
            let mut flags = cure.split(' ').filter(|word| word.starts_with("--"));
            assert!(flags.all(|flag| help.contains(flag)), "{cure} is not in: {help}");
            self.compiles(&format!("{arguments} {cure}"));
        }
    }

    /// `arguments` with `faulty` are refused with a help that holds `advice`, and compile with `cured` in its place.
    #[track_caller]
    fn is_cured_by_changing(&self, arguments: &str, faulty: &str, advice: &str, cured: &str) {
        let help = self.help(&format!("{arguments} {faulty}"));
        assert!(help.contains(advice), "{advice} is not in: {help}");
        self.compiles(&format!("{arguments} {cured}"));
    }
}

fn with(name: &str, model: impl AsRef<[u8]>) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, model);
    sandbox
}

fn onnx(model: Onnx) -> Sandbox {
    with("m.textproto", model.giving(&["y"]))
}

/// `h` is the ReLU of the input `x`.
fn rectified(shape: &str) -> Onnx {
    Onnx::default().input("x", shape).node("h", "Relu", &["x"], &[])
}
