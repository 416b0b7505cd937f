//! What the runtimes of these formats accept.

use tenon_ir::target::{Support, Target};
use tenon_ir::{Graph, Op, Type, Value};

use crate::Flavour;

/// The runtime that a file is meant for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Profile {
    #[default]
    Cpu,
    Gpu,
    Micro,
}

/// The description that a model is lowered for before it is written.
pub fn target(_flavour: Flavour, _profile: Profile) -> impl Target {
    Lite
}

struct Lite;

impl Target for Lite {
    fn name(&self) -> &str {
        "TFLite"
    }

    fn support(&self, _: &Graph, _: &Op, _: &[Value], _: &[Type]) -> Support {
        Support::Missing("this version has no kernels".into())
    }
}
