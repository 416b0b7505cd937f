//! From a model's raw scores to its probabilities and its label.

use tenon_ir::op::Extreme;
use tenon_ops::softmax;

use crate::ops::prelude::*;

/// The attribute `post_transform`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transform {
    None,
    Softmax,
    Logistic,
    /// A softmax in which a score of 0 stays 0.
    SoftmaxZero,
}

impl Transform {
    /// In the order of their numbers.
    pub(super) const NAMED: &[(&str, Self)] = &[
        ("NONE", Self::None),
        ("SOFTMAX", Self::Softmax),
        ("LOGISTIC", Self::Logistic),
        ("SOFTMAX_ZERO", Self::SoftmaxZero),
    ];

    pub(super) fn read(node: &Node) -> Result<Self> {
        node.choice("post_transform", Self::NAMED)
    }

    /// On `[samples, scores]`.
    pub(super) fn apply(self, b: &mut Builder, scores: Value) -> Result<Value> {
        /// ONNX Runtime's bound on what counts as 0.
        const NEAR_ZERO: f32 = 1e-7;
        if self != Self::None && b.dim(scores, 1)? == 1 {
            return Err(error!("the standard applies post_transform to a single score, and ONNX Runtime does not")
                .with_help("set post_transform to NONE, and add a Sigmoid node if the score needs one"));
        }
        match self {
            Self::None => Ok(scores),
            Self::Softmax => softmax(b, scores, 1),
            Self::Logistic => b.sigmoid(scores),
            Self::SoftmaxZero => {
                let magnitudes = b.abs(scores)?;
                let masked = b.choose((magnitudes, Compare::Greater, NEAR_ZERO), scores, f32::NEG_INFINITY)?;
                softmax(b, masked, 1)
            }
        }
    }

    /// The scores of two classes, from that of the second. It is a probability, or else a margin about 0.
    pub(super) fn of_two_classes(self, b: &mut Builder, second: Value, is_probability: bool) -> Result<Value> {
        let first = match self {
            Self::None if is_probability => b.sub(1.0, second)?,
            Self::None | Self::Logistic => b.neg(second)?,
            Self::Softmax | Self::SoftmaxZero => return Err(unsupported("a softmax of one score for two classes")),
        };
        let both = b.concat(&[first, second], 1)?;
        self.apply(b, both)
    }
}

/// A classifier's labels.
pub(super) enum Classes<'m> {
    Numbered(&'m [i64]),
    Named(Vec<&'m str>),
}

impl<'m> Classes<'m> {
    /// The operators differ in what they call the list of `numbers`.
    pub(super) fn read(node: &Node<'m>, numbers: &str) -> Result<Self> {
        let numbered = Self::Numbered(node.get(numbers)?.unwrap_or_default());
        let names = node.get::<Vec<&str>>("classlabels_strings")?.filter(|names| !names.is_empty());
        Ok(names.map_or(numbered, Self::Named))
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Numbered(numbers) => numbers.len(),
            Self::Named(names) => names.len(),
        }
    }

    /// The label of each sample's first largest score.
    pub(super) fn best(&self, b: &mut Builder, node: &Node, scores: Value) -> Result<Entry> {
        ensure!(b.dim(scores, 1)?.may_equal(self.len()), "its scores do not fit its {} labels", self.len());
        let best = b.emit(Op::ArgReduce { kind: Extreme::Max, axis: 1, dtype: DType::I32 }, &[scores])?;
        self.at(b, node, best)
    }

    /// The second label where the score is above the threshold, and else the first.
    pub(super) fn by_threshold(&self, b: &mut Builder, node: &Node, score: Value, threshold: f32) -> Result<Entry> {
        let is_second = b.compare(Compare::Greater, score, threshold)?;
        let position = b.cast(is_second, DType::I32)?;
        self.at(b, node, position)
    }

    fn at(&self, b: &mut Builder, node: &Node, positions: Value) -> Result<Entry> {
        let positions = b.flatten(positions)?;
        match self {
            Self::Numbered(numbers) if numbers.iter().copied().eq(0..numbers.len() as i64) => {
                b.cast(positions, DType::I64).map(Entry::Tensor)
            }
            Self::Numbered(numbers) => {
                let numbers = b.constant(Tensor::vector(numbers.to_vec()));
                b.gather(numbers, positions, 0).map(Entry::Tensor)
            }
            Self::Named(names) => {
                node.warn(format!("the labels are strings, so the model gives a label's position among {names:?}"));
                b.cast(positions, DType::I64).map(Entry::ClassPositions)
            }
        }
    }
}

/// A list of maps has no place in any target, so the scores stay a tensor.
pub(super) fn zip_map<'m>(_: &mut Importer<'m>, node: &Node<'m>) -> Result<Vec<Entry>> {
    let labels = match Classes::read(node, "classlabels_int64s")? {
        Classes::Numbered(numbers) => format!("{numbers:?}"),
        Classes::Named(names) => format!("{names:?}"),
    };
    node.warn(format!("ZipMap is left out, so the scores are a tensor with a column for each of {labels}"));
    Ok(vec![Entry::Tensor(node.input(0)?)])
}
