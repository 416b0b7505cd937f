//! Finds out what each target makes of each op by compiling one, so that the answer cannot go stale.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use tenon_ir::op::{Binary, Combine, Compare, Norm, PadMode, Pool, Reduce, Unary};
use tenon_ir::{Graph, Model, Op, Result};

use crate::backend::Backend;
use crate::{CompileOptions, Format, Optimize, Profile};

pub(super) const TARGETS: &[(&str, Format, Profile)] = &[
    ("tflite", Format::TfLite, Profile::Cpu),
    ("gpu", Format::TfLite, Profile::Gpu),
    ("micro", Format::TfLite, Profile::Micro),
    ("circle", Format::Circle, Profile::Cpu),
    ("c", Format::C, Profile::Cpu),
];

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Outcome {
    Yes,
    Composed,
    No,
}

/// The operands that the samples choose from.
const OPERANDS: &[(&str, &str)] = &[
    ("%x", "input f32[1,4,4,4]"),
    ("%z", "input f32[1,4,4,4]"),
    ("%i", "input i32[1,4,4,4]"),
    ("%j", "input i32[1,4,4,4]"),
    ("%b", "input bool[1,4,4,4]"),
    ("%c", "input bool[1,4,4,4]"),
    ("%q", "input i8<0.5,0>[1,4,4,4]"),
    ("%matrix", "input f32[4,4]"),
    ("%vector", "input f32[4]"),
    ("%row", "input f32[1,4]"),
    ("%place", "input i32[1,1]"),
    ("%flag", "input bool[]"),
    ("%filter", "constant f32[2,2,2,4] ..."),
    ("%weights", "constant f32[16,4] ..."),
    ("%half", "constant f32[] 0.5"),
];

/// One node each, in the IR's text form. `$` stands for each member of the op's family.
const SAMPLES: &[&str] = &[
    "%y = arg_reduce %x kind=max axis=3 dtype=i32",
    "%y = broadcast %row [4,4]",
    "%y = cast %i f32",
    "%y = clamp %x min=0 max=6",
    "%y = concat %x %z axis=3",
    "%y = conv %x %filter window=[2,2] groups=1",
    "%y = conv_transpose %x %filter window=[2 stride 2,2 stride 2] groups=1",
    "%y = cumsum %x axis=3 exclusive=false reverse=false",
    "%y = depth_to_space %x block=2",
    "%y = dequantize %q",
    "%y = fully_connected %row %weights asymmetric=false",
    "%y = gather %matrix %place axis=0 batch_dims=0",
    "%y = gather_nd %matrix %place",
    "%y = if %flag %x then={\n%a = input f32[1,4,4,4]\n%r = neg %a\nreturn %r\n} otherwise={\n%a = input f32[1,4,4,4]\nreturn %a\n}",
    "%y = leaky_relu %x alpha=0.1",
    "%y = log_softmax %x axis=3",
    "%y = lrn %x radius=1 bias=1 alpha=1 beta=0.75",
    "%y = matmul %x %z transpose_a=false transpose_b=false",
    "%y %n = non_max_suppression %matrix %vector %half %half max=2",
    "%y = non_zero %vector",
    "%y = normalize %x kind=$ axes=[3] epsilon=0.00001",
    "%y = pad %x mode=$ widths=[[0,0],[1,1],[1,1],[0,0]]",
    "%y = pool %x kind=$ window=[2,2]",
    "%y = quantize %x i8<0.5,0>",
    "%y = random distribution=uniform shape=[4] seed=1",
    "%y = reduce %x kind=$ axes=[3]",
    "%y = reshape %x [1,64]",
    "%y = resize %x interpolation=linear coordinates=half_pixel size=[8,8]",
    "%y = scatter_nd %matrix %place %row $",
    "%y = select %b %x %z",
    "%y = slice %x [1,2,2,4]",
    "%y = softmax %x axis=3 beta=1",
    "%y = space_to_depth %x block=2",
    "%y %w = split %x axis=3 sizes=[1,3]",
    "%y = tile %x [1,2,1,1]",
    "%y %p = top_k %row k=2",
    "%y = transpose %x [0,3,1,2]",
    "%y = update_slice %matrix %row starts=[1,0]",
    "%y = while %flag condition={\n%a = input bool[]\nreturn %a\n} body={\n%a = input bool[]\n%r = not %a\nreturn %r\n}",
];

pub(super) fn all() -> Result<BTreeMap<String, BTreeMap<&'static str, Outcome>>> {
    let mut outcomes = BTreeMap::new();
    for (member, line) in lines() {
        // Some members of a family take integers or booleans only.
        let with = |x, z| model(&line.replace("%x", x).replace("%z", z));
        let model = with("%x", "%z").or_else(|error| with("%b", "%c").or_else(|_| with("%i", "%j")).or(Err(error)))?;
        let op = model.graph.nodes().last().map_or("", |node| node.op.name());
        let on_targets = TARGETS.iter().map(|&(name, format, profile)| (name, outcome(&model, op, format, profile)));
        outcomes.insert(format!("{op} {member}").trim_end().to_owned(), on_targets.collect());
    }
    Ok(outcomes)
}

/// Each sample, with the member of its family if the op's name does not tell that.
fn lines() -> Vec<(String, String)> {
    fn names<T: ToString>(members: &[T]) -> Vec<String> {
        members.iter().map(T::to_string).collect()
    }
    let unary = Unary::ALL.iter().map(|op| format!("%y = {op} %x"));
    let binary = [names(Binary::ALL), names(Compare::ALL)].concat().into_iter().map(|op| format!("%y = {op} %x %z"));
    let mut lines: Vec<_> = unary.chain(binary).map(|line| (String::new(), line)).collect();
    for sample in SAMPLES {
        let members = match sample.split(' ').nth(2) {
            Some("normalize") => names(Norm::ALL),
            Some("pad") => names(PadMode::ALL),
            Some("pool") => names(Pool::ALL),
            Some("reduce") => names(Reduce::ALL),
            Some("scatter_nd") => names(Combine::ALL),
            _ => vec![String::new()],
        };
        lines.extend(members.into_iter().map(|member| (member.clone(), sample.replace('$', &member))));
    }
    lines
}

fn model(line: &str) -> Result<Model> {
    let used = OPERANDS.iter().filter(|&&(name, _)| line.split_whitespace().any(|word| word == name));
    let definitions: String = used.map(|(name, definition)| format!("{name} = {definition}\n")).collect();
    let graph: Graph = format!("{definitions}{line}\nreturn %y\n").parse()?;
    let inputs: Vec<String> = (0..graph.inputs().len()).map(|position| format!("x{position}")).collect();
    Ok(Model::new(graph, inputs, ["y"]))
}

fn outcome(model: &Model, op: &str, format: Format, profile: Profile) -> Outcome {
    let options = CompileOptions { profile, optimize: Some(Optimize::Off), ..Default::default() };
    let backend = Backend::new(format, &options);
    let Ok(lowered) = backend.and_then(|backend| backend.rehearse(model, Format::TfLite, &mut |_| Ok(()))) else {
        return Outcome::No;
    };
    let computing = lowered.graph.nodes().iter().filter(|node| !matches!(node.op, Op::Constant(_)));
    if computing.map(|node| node.op.name()).eq([op]) { Outcome::Yes } else { Outcome::Composed }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Yes => "yes",
            Self::Composed => "composed",
            Self::No => "no",
        })
    }
}
