//! The domain `ai.onnx.ml`, into which scikit-learn's models and boosted trees are exported.
//!
//! A model's input is `[samples, features]`, or the features of one sample.

mod coupling;
mod features;
mod forest;
mod linear;
mod scores;
mod trees;

use super::prelude::*;

pub(super) const OPERATORS: Table = &[
    ("ai.onnx.ml:ArrayFeatureExtractor", One(features::extract)),
    ("ai.onnx.ml:Binarizer", One(features::binarize)),
    ("ai.onnx.ml:FeatureVectorizer", One(features::vectorize)),
    ("ai.onnx.ml:Imputer", One(features::impute)),
    ("ai.onnx.ml:LabelEncoder", General(features::encode_labels)),
    ("ai.onnx.ml:LinearClassifier", General(linear::classifier)),
    ("ai.onnx.ml:LinearRegressor", One(linear::regressor)),
    ("ai.onnx.ml:Normalizer", One(features::normalize)),
    ("ai.onnx.ml:OneHotEncoder", One(features::one_hot)),
    ("ai.onnx.ml:SVMClassifier", General(linear::support_vector_classifier)),
    ("ai.onnx.ml:SVMRegressor", One(linear::support_vector_regressor)),
    ("ai.onnx.ml:Scaler", One(features::scale)),
    ("ai.onnx.ml:TreeEnsemble", General(trees::ensemble)),
    ("ai.onnx.ml:TreeEnsembleClassifier", General(trees::classifier)),
    ("ai.onnx.ml:TreeEnsembleRegressor", General(trees::regressor)),
    ("ai.onnx.ml:ZipMap", General(scores::zip_map)),
];

/// The first input, as `f32[samples, features]`.
fn samples(b: &mut Builder, node: &Node) -> Result<Value> {
    let rows = b.expand_rank(node.input(0)?, 2)?;
    b.dims_of::<2>(rows, "the input")?;
    b.cast(rows, DType::F32)
}

/// A list of floats, which is empty if the node lacks it.
fn floats<'m>(node: &Node<'m>, name: &str) -> Result<&'m [f32]> {
    Ok(node.get(name)?.unwrap_or_default())
}

fn vector(b: &mut Builder, numbers: &[f32]) -> Value {
    b.constant(Tensor::vector(numbers.to_vec()))
}

/// An attribute that is a tensor.
fn stored<'m>(importer: &mut Importer<'m>, node: &Node<'m>, name: &str) -> Result<Option<Tensor>> {
    let Some(proto) = node.get(name)? else { return Ok(None) };
    let value = importer.constant(proto, None)?.tensor()?;
    importer.b.known(value, name).map(Some)
}
