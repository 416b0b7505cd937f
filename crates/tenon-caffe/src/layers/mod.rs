//! How each type of layer is built.

mod activation;
mod arithmetic;
mod convolution;
mod dense;
mod detection;
mod movement;
mod normalize;
mod pooling;
mod prior_box;
mod recurrent;
mod resample;
mod window;

use tenon_ir::{Builder, Result, Value};

use crate::layer::Layer;
use crate::message::{Key, TEXT_ONLY};
use Build::*;

#[derive(Clone, Copy)]
pub(crate) enum Build {
    /// One bottom and one top.
    Each(fn(&mut Builder, &mut Layer, Value) -> Result<Value>),
    /// One top.
    Join(fn(&mut Builder, &mut Layer) -> Result<Value>),
    Many(fn(&mut Builder, &mut Layer) -> Result<Vec<Value>>),
}

pub(crate) struct Kind {
    pub name: &'static str,
    /// The name of its block of parameters, and that block's number in the current syntax and in V1.
    block: &'static str,
    pub number: u32,
    v1_number: u32,
    pub build: Build,
}

impl Kind {
    pub(crate) fn key(&self, is_v1: bool) -> Key {
        (if is_v1 { self.v1_number } else { self.number }, self.block)
    }
}

pub(crate) fn find(name: &str) -> Option<&'static Kind> {
    KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(name))
}

const fn old(name: &'static str, block: &'static str, number: u32, v1_number: u32, build: Build) -> Kind {
    Kind { name, block, number, v1_number, build }
}

/// A type that came after V1.
const fn new(name: &'static str, block: &'static str, number: u32, build: Build) -> Kind {
    old(name, block, number, TEXT_ONLY, build)
}

/// A type from a fork, whose block has no agreed number.
const fn forked(name: &'static str, block: &'static str, build: Build) -> Kind {
    new(name, block, TEXT_ONLY, build)
}

/// A type without parameters.
const fn bare(name: &'static str, build: Build) -> Kind {
    forked(name, "", build)
}

pub(crate) const KINDS: &[Kind] = &[
    bare("AbsVal", Each(|b, _, x| b.abs(x))),
    bare("BNLL", Each(activation::softplus)),
    new("Clip", "clip_param", 148, Each(activation::clip)),
    old("Dropout", "dropout_param", 108, 12, Each(activation::dropout)),
    new("ELU", "elu_param", 140, Each(activation::elu)),
    old("Exp", "exp_param", 111, 41, Each(activation::exp)),
    new("Log", "log_param", 134, Each(activation::log)),
    old("Power", "power_param", 122, 21, Each(activation::power)),
    new("PReLU", "prelu_param", 131, Each(activation::prelu)),
    old("ReLU", "relu_param", 123, 30, Each(activation::relu)),
    forked("ReLU6", "relu6_param", Each(activation::relu6)),
    old("Sigmoid", "sigmoid_param", 124, 38, Each(activation::sigmoid)),
    new("Swish", "swish_param", 147, Each(activation::swish)),
    old("TanH", "tanh_param", 127, 37, Each(activation::tanh)),
    old("Threshold", "threshold_param", 128, 25, Each(activation::threshold)),
    old("ArgMax", "argmax_param", 103, 23, Each(arithmetic::arg_max)),
    bare("Axpy", Join(arithmetic::axpy)),
    new("Bias", "bias_param", 141, Join(arithmetic::bias)),
    old("Eltwise", "eltwise_param", 110, 24, Join(arithmetic::eltwise)),
    new("Reduction", "reduction_param", 136, Each(arithmetic::reduction)),
    new("Scale", "scale_param", 142, Join(arithmetic::scale)),
    old("Convolution", "convolution_param", 106, 10, Many(convolution::convolution)),
    new("ConvolutionDepthwise", "convolution_param", 106, Many(convolution::depthwise)),
    old("Deconvolution", "convolution_param", 106, 10, Many(convolution::deconvolution)),
    new("DepthwiseConvolution", "convolution_param", 106, Many(convolution::depthwise)),
    old("Im2col", "convolution_param", 106, 10, Each(convolution::im2col)),
    new("Embed", "embed_param", 137, Each(dense::embed)),
    old("InnerProduct", "inner_product_param", 117, 17, Each(dense::inner_product)),
    new("Parameter", "parameter_param", 145, Join(dense::parameter)),
    forked("DetectionOutput", "detection_output_param", Join(detection::detection_output)),
    bare("BatchReindex", Join(movement::batch_reindex)),
    old("Concat", "concat_param", 104, 9, Join(movement::concat)),
    new("Crop", "crop_param", 144, Join(movement::crop)),
    bare("Filter", Many(movement::filter)),
    new("Flatten", "flatten_param", 135, Each(movement::flatten)),
    forked("Permute", "permute_param", Each(movement::permute)),
    new("Reshape", "reshape_param", 133, Each(movement::reshape)),
    forked("ShuffleChannel", "shuffle_channel_param", Each(movement::shuffle_channel)),
    bare("Silence", Many(|_, _| Ok(Vec::new()))),
    old("Slice", "slice_param", 126, 31, Many(movement::slice)),
    bare("Split", Many(|_, layer| Ok(vec![layer.bottoms::<1>()?[0]; layer.definition.tops.len()]))),
    new("Tile", "tile_param", 138, Each(movement::tile)),
    new("BatchNorm", "batch_norm_param", 139, Each(normalize::batch_norm)),
    old("LRN", "lrn_param", 118, 18, Each(normalize::lrn)),
    old("MVN", "mvn_param", 120, 34, Each(normalize::mvn)),
    forked("Normalize", "norm_param", Each(normalize::l2)),
    old("Softmax", "softmax_param", 125, 39, Each(normalize::softmax)),
    old("Pooling", "pooling_param", 121, 19, Many(pooling::pooling)),
    new("SPP", "spp_param", 132, Each(pooling::pyramid)),
    forked("PriorBox", "prior_box_param", Join(prior_box::prior_box)),
    new("LSTM", "recurrent_param", 146, Many(recurrent::lstm)),
    new("RNN", "recurrent_param", 146, Many(recurrent::rnn)),
    forked("Interp", "interp_param", Join(resample::interp)),
    forked("Upsample", "upsample_param", Join(resample::upsample)),
];
