//! A network as its file lists it, in the current syntax or in V1's.

use bytes::Bytes;
use tenon_ir::{Dim, Result, Shape, bail, ensure};

use crate::message::{Key, Message, TEXT_ONLY};

/// V1's types of layer, in the order of their numbers.
#[rustfmt::skip]
const V1_TYPES: [(&str, &str); 40] = [
    ("NONE", ""), ("ACCURACY", "Accuracy"), ("BNLL", "BNLL"), ("CONCAT", "Concat"), ("CONVOLUTION", "Convolution"),
    ("DATA", "Data"), ("DROPOUT", "Dropout"), ("EUCLIDEAN_LOSS", "EuclideanLoss"), ("FLATTEN", "Flatten"),
    ("HDF5_DATA", "HDF5Data"), ("HDF5_OUTPUT", "HDF5Output"), ("IM2COL", "Im2col"), ("IMAGE_DATA", "ImageData"),
    ("INFOGAIN_LOSS", "InfogainLoss"), ("INNER_PRODUCT", "InnerProduct"), ("LRN", "LRN"),
    ("MULTINOMIAL_LOGISTIC_LOSS", "MultinomialLogisticLoss"), ("POOLING", "Pooling"), ("RELU", "ReLU"),
    ("SIGMOID", "Sigmoid"), ("SOFTMAX", "Softmax"), ("SOFTMAX_LOSS", "SoftmaxWithLoss"), ("SPLIT", "Split"),
    ("TANH", "TanH"), ("WINDOW_DATA", "WindowData"), ("ELTWISE", "Eltwise"), ("POWER", "Power"),
    ("SIGMOID_CROSS_ENTROPY_LOSS", "SigmoidCrossEntropyLoss"), ("HINGE_LOSS", "HingeLoss"),
    ("MEMORY_DATA", "MemoryData"), ("ARGMAX", "ArgMax"), ("THRESHOLD", "Threshold"), ("DUMMY_DATA", "DummyData"),
    ("SLICE", "Slice"), ("MVN", "MVN"), ("ABSVAL", "AbsVal"), ("SILENCE", "Silence"),
    ("CONTRASTIVE_LOSS", "ContrastiveLoss"), ("EXP", "Exp"), ("DECONVOLUTION", "Deconvolution"),
];

pub(crate) struct Net {
    /// Those that the network declares beside its layers.
    pub inputs: Vec<(String, Option<Shape>)>,
    pub layers: Vec<Definition>,
}

/// What a file says of one layer.
pub(crate) struct Definition {
    pub name: String,
    /// Its type, as the current syntax spells it.
    pub kind: String,
    pub bottoms: Vec<String>,
    pub tops: Vec<String>,
    pub blobs: Vec<Message>,
    /// For each blob, the name under which layers share it, or nothing.
    pub shared_as: Vec<String>,
    pub is_in_test_phase: bool,
    pub fields: Message,
    pub is_v1: bool,
}

impl Net {
    pub(crate) fn parse(contents: Bytes, is_text: bool) -> Result<Self> {
        let net = if is_text { Message::from_text(&contents)? } else { Message::from_binary(contents)? };
        let (current, old) = (net.messages((100, "layer"))?, net.messages((2, "layers"))?);
        ensure!(current.is_empty() || old.is_empty(), "it mixes `layer` with the older `layers`");
        ensure!(!current.is_empty() || !old.is_empty(), "it has no layers");
        let (is_v1, state) = (current.is_empty(), net.nested((6, "state"))?);
        let layers = current.into_iter().chain(old).map(|layer| Definition::new(layer, is_v1, &state));
        let (layers, inputs) = (layers.collect::<Result<_>>()?, declared_inputs(&net)?);

        // Forks keep settings for training here, which are skipped. A misspelt `layer` must not be.
        let has_top = |message: &tenon_prototext::Message| message.fields_named("top").next().is_some();
        if let Some(stray) = net.unread().find(|entry| entry.field.message().is_ok_and(has_top)) {
            bail!("{}", stray.field.unknown());
        }
        Ok(Self { inputs, layers })
    }
}

/// A dim that is not positive is left open.
pub(crate) fn open_shape(dims: &[i64]) -> Shape {
    dims.iter().map(|&dim| if dim > 0 { dim.into() } else { Dim::fresh() }).collect()
}

pub(crate) fn dims(shape: &Message) -> Result<Vec<i64>> {
    let dims = shape.integers((1, "dim"))?;
    shape.refuse_unread().map(|()| dims)
}

fn declared_inputs(net: &Message) -> Result<Vec<(String, Option<Shape>)>> {
    let (names, flat) = (net.list::<String>((3, "input"))?, net.integers::<i64>((4, "input_dim"))?);
    let mut shapes: Vec<Vec<i64>> = net.messages((8, "input_shape"))?.iter().map(dims).collect::<Result<_>>()?;
    if !flat.is_empty() {
        ensure!(shapes.is_empty() && flat.len() == 4 * names.len(), "each `input` must have four `input_dim`");
        shapes = flat.chunks(4).map(<[i64]>::to_vec).collect();
    }
    ensure!(shapes.is_empty() || shapes.len() == names.len(), "each `input` must have one `input_shape`");
    Ok(names.into_iter().enumerate().map(|(at, name)| (name, shapes.get(at).map(|dims| open_shape(dims)))).collect())
}

impl Definition {
    fn new(fields: Message, is_v1: bool, state: &Message) -> Result<Self> {
        let key = |current: u32, old: u32, name| -> Key { (if is_v1 { old } else { current }, name) };
        let (kind, shared_as) = if is_v1 {
            let is_v0 = fields.entries((1, "layer")).next().is_some();
            ensure!(!is_v0, "it is in the syntax before V1, which Caffe's upgrade_net_proto tools convert");
            let old = fields.choice((5, "type"), 0, &V1_TYPES.map(|(old, _)| old))?;
            let kind = V1_TYPES.iter().find(|(name, _)| Some(*name) == old).map_or("", |(_, current)| current);
            fields.ignore(&[(7, "blobs_lr"), (8, "weight_decay"), (35, "loss_weight"), (1002, "blob_share_mode")]);
            (kind.into(), fields.list((1001, "param"))?)
        } else {
            fields.ignore(&[(5, "loss_weight"), (10, "phase"), (11, "propagate_down"), (TEXT_ONLY, "engine")]);
            let names = fields.messages((6, "param"))?.into_iter().map(|param| param.or((1, "name"), String::new()));
            (fields.or((2, "type"), String::new())?, names.collect::<Result<_>>()?)
        };
        let met = |rules: Key| fields.messages(rules)?.iter().map(|rule| is_met(rule, state)).collect();
        let (include, exclude): (Result<Vec<bool>>, Result<Vec<bool>>) =
            (met(key(8, 32, "include")), met(key(9, 33, "exclude")));
        let (include, exclude) = (include?, exclude?);
        Ok(Self {
            name: fields.or(key(1, 4, "name"), String::new())?,
            kind,
            bottoms: fields.list(key(3, 2, "bottom"))?,
            tops: fields.list(key(4, 3, "top"))?,
            blobs: fields.messages(key(7, 6, "blobs"))?,
            shared_as,
            is_in_test_phase: (include.is_empty() || include.contains(&true)) && !exclude.contains(&true),
            fields,
            is_v1,
        })
    }

    /// What messages call the layer.
    pub(crate) fn label(&self) -> &str {
        self.tops.first().filter(|_| self.name.is_empty()).unwrap_or(&self.name)
    }

    /// Whether its tops come from outside the network.
    pub(crate) fn is_source(&self) -> bool {
        self.bottoms.is_empty() && (self.kind == "Input" || self.kind.ends_with("Data"))
    }

    /// Whether it only measures or records what the network computes.
    pub(crate) fn is_for_training(&self) -> bool {
        self.kind.ends_with("Loss") || ["Accuracy", "HDF5Output", "DetectionEvaluate"].contains(&self.kind.as_str())
    }

    /// The shape that a source declares for one of its tops.
    pub(crate) fn declared_shape(&self, top: usize) -> Result<Option<Shape>> {
        if self.kind == "MemoryData" && top == 0 {
            let params = self.fields.nested((if self.is_v1 { 22 } else { 119 }, "memory_data_param"))?;
            let keys = [(1, "batch_size"), (2, "channels"), (3, "height"), (4, "width")];
            return Ok(Some(open_shape(&keys.into_iter().map(|key| params.or(key, 0)).collect::<Result<Vec<_>>>()?)));
        }
        let params = self.fields.nested((143, "input_param"))?;
        let shapes = params.messages((1, "shape"))?;
        params.refuse_unread()?;
        ensure!(shapes.len() <= 1 || shapes.len() == self.tops.len(), "it must have one shape, or one for each top");
        shapes.get(top).or(shapes.first()).map(|shape| Ok(open_shape(&dims(shape)?))).transpose()
    }
}

/// Whether a rule holds in the test phase, at the level and the stages of `state`.
fn is_met(rule: &Message, state: &Message) -> Result<bool> {
    let (level, stages) = (state.or((2, "level"), 0)?, state.list::<String>((3, "stage"))?);
    Ok(rule.choice((1, "phase"), 0, &["TRAIN", "TEST"])? != Some("TRAIN")
        && (rule.or((2, "min_level"), i32::MIN)?..=rule.or((3, "max_level"), i32::MAX)?).contains(&level)
        && rule.list((4, "stage"))?.iter().all(|stage| stages.contains(stage))
        && !rule.list((5, "not_stage"))?.iter().any(|stage| stages.contains(stage)))
}
