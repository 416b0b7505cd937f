//! Convolutions, products and the other layers.

use tenon_ir::op::{Coordinates, Interpolation, Norm, Pool, WindowAxis};
use tenon_ir::{DType, Dim, Node, Result, Tensor, Type, bail, error};

use super::plan::Id;
use super::translate::Translator;
use crate::Flavour;
use crate::schema::{self, Activation, Builtin, Padding, TensorType};
use crate::target::forms;

/// One attribute of a window of two axes, for the height and then the width.
fn planar(window: &[WindowAxis], attribute: fn(&WindowAxis) -> usize) -> Result<[i32; 2]> {
    let [height, width] = window else { bail!("a window of {} axes has no operator", window.len()) };
    Ok([height, width].map(|axis| attribute(axis) as i32))
}

fn named(padding: Option<Padding>) -> Result<Padding> {
    padding.ok_or_else(|| error!("the padding is neither SAME nor VALID"))
}

impl Translator<'_> {
    pub(super) fn conv(&mut self, node: &Node, window: &[WindowAxis]) -> Result<Id> {
        let (x, weights, image) = (self.tensor(node.inputs[0]), node.inputs[1], self.graph.shape(node.inputs[0]));
        let (padding, activation) = (named(forms::padding(window, image))?, Activation::None);
        let ([stride_h, stride_w], [dilation_h, dilation_w]) =
            (planar(window, |axis| axis.stride)?, planar(window, |axis| axis.dilation)?);
        let bias = self.bias_or_zeros(node)?;
        if forms::is_depthwise(&node.op, self.graph.ty(weights)) {
            let multiplier = self.result(node).shape[3].floor_div(&image[3]).known().unwrap_or(1) as i32;
            let options = schema::DepthwiseOptions {
                padding,
                stride_w,
                stride_h,
                multiplier,
                activation,
                dilation_w,
                dilation_h,
            };
            let weights = self.transposed_weights(weights, &[3, 1, 2, 0])?;
            return Ok(self.plan.apply(Builtin::DEPTHWISE_CONV_2D, options, &[x, weights, bias], self.result(node)));
        }
        let bias_type = self.bias_type(node);
        let options =
            schema::Conv2dOptions { padding, stride_w, stride_h, activation, dilation_w, dilation_h, bias_type };
        Ok(self.plan.apply(Builtin::CONV_2D, options, &[x, self.tensor(weights), bias], self.result(node)))
    }

    pub(super) fn conv_transpose(&mut self, node: &Node, window: &[WindowAxis]) -> Result<Id> {
        let (ty, image) = (self.result(node), self.graph.shape(node.inputs[0]));
        let (padding, [stride_h, stride_w]) =
            (named(forms::transposed_padding(window, image))?, planar(window, |axis| axis.stride)?);
        let bias_type = self.bias_type(node);
        let options =
            schema::TransposeConvOptions { padding, stride_w, stride_h, activation: Activation::None, bias_type };
        let mut shape = ty.shape.clone();
        (1..).zip(window).for_each(|(axis, along)| shape[axis] = along.transposed_output(&image[axis]));
        let mut inputs = vec![self.vector(&shape)?, self.tensor(node.inputs[1]), self.tensor(node.inputs[0])];
        inputs.extend(self.bias(node)?);
        Ok(self.plan.apply(Builtin::TRANSPOSE_CONV, options, &inputs, ty))
    }

    pub(super) fn fully_connected(&mut self, node: &Node, asymmetric: bool) -> Result<Id> {
        let (mut x, ty, bias_type) = (self.tensor(node.inputs[0]), self.result(node), self.bias_type(node));
        // Up to LiteRT 1.0, the 16-bit kernel for weights with many scales is right only on a matrix.
        let has_many_scales = ty.dtype == DType::I16 && self.graph.ty(node.inputs[1]).quantized_axis().is_some();
        // Wherever onert infers shapes, it takes the result for a matrix.
        let needs_matrix = has_many_scales || self.target.flavour == Flavour::Circle;
        let as_matrix =
            |ty: &Type| ty.with_shape([ty.shape[..ty.rank() - 1].iter().product(), ty.shape[ty.rank() - 1].clone()]);
        let mut computed = ty.clone();
        if needs_matrix && ty.rank() != 2 {
            (x, computed) = (self.reshape(x, &as_matrix(self.graph.ty(node.inputs[0])))?, as_matrix(ty));
        }
        let keep_dims = computed.rank() != 2;
        let options = schema::FullyConnectedOptions { keep_dims, asymmetric, bias_type, ..Default::default() };
        let inputs = vec![Some(x), Some(self.tensor(node.inputs[1])), self.bias(node)?];
        let result = self.plan.apply_all(Builtin::FULLY_CONNECTED, options, inputs, &[&computed]).outputs[0];
        if computed == *ty { Ok(result) } else { self.reshape(result, ty) }
    }

    /// Only 16-bit kernels have a choice, and they assume 64 bits unless they are told.
    fn bias_type(&self, node: &Node) -> TensorType {
        let is_narrow = node.inputs.get(2).is_some_and(|&bias| self.graph.dtype(bias) == DType::I32);
        if is_narrow && self.graph.dtype(node.inputs[0]) == DType::I16 {
            TensorType::Int32
        } else {
            TensorType::default()
        }
    }

    pub(super) fn matmul(&mut self, node: &Node, transpose_a: bool, transpose_b: bool) -> Id {
        let options = schema::BatchMatMulOptions { transpose_a, transpose_b, asymmetric: false };
        self.direct(node, Builtin::BATCH_MATMUL, options, &[])
    }

    pub(super) fn pool(&mut self, node: &Node, kind: Pool, window: &[WindowAxis]) -> Result<Id> {
        let padding = named(forms::padding(window, self.graph.shape(node.inputs[0])))?;
        let [height, width] = planar(window, |axis| axis.size)?;
        let [stride_h, stride_w] = planar(window, |axis| axis.stride)?;
        let builtin = match kind {
            Pool::Max => Builtin::MAX_POOL_2D,
            Pool::Average => Builtin::AVERAGE_POOL_2D,
            Pool::L2 => Builtin::L2_POOL_2D,
        };
        let options = schema::PoolOptions { padding, stride_w, stride_h, width, height, activation: Activation::None };
        Ok(self.direct(node, builtin, options, &[]))
    }

    /// Circle's norms take a scale and a shift, which the IR has as nodes of their own.
    pub(super) fn normalize(&mut self, node: &Node, kind: Norm, epsilon: f32) -> Result<Id> {
        let channels = self.result(node).shape.last().and_then(Dim::size).unwrap_or_default();
        let mut all = |number: f32| self.plan.constant(&Tensor::vector(vec![number; channels]));
        Ok(match kind {
            Norm::L2 => self.direct(node, Builtin::L2_NORMALIZATION, schema::L2NormOptions::default(), &[]),
            Norm::Rms => {
                let scale = [all(1.0)];
                self.direct(node, Builtin::RMS_NORM, schema::RmsNormOptions { epsilon }, &scale)
            }
            Norm::Standardize => {
                let (options, affine) =
                    (schema::InstanceNormOptions { epsilon, ..Default::default() }, [all(1.0), all(0.0)]);
                self.direct(node, Builtin::INSTANCE_NORM, options, &affine)
            }
        })
    }

    pub(super) fn resize(
        &mut self,
        node: &Node,
        interpolation: Interpolation,
        coordinates: Coordinates,
        size: &[Dim],
    ) -> Result<Id> {
        let (align_corners, half_pixel_centers) =
            (coordinates == Coordinates::AlignCorners, coordinates == Coordinates::HalfPixel);
        let size = [self.vector(size)?];
        Ok(match interpolation {
            Interpolation::Linear => {
                let options = schema::ResizeBilinearOptions { align_corners, half_pixel_centers };
                self.direct(node, Builtin::RESIZE_BILINEAR, options, &size)
            }
            Interpolation::Nearest => {
                let options = schema::ResizeNearestOptions { align_corners, half_pixel_centers };
                self.direct(node, Builtin::RESIZE_NEAREST_NEIGHBOR, options, &size)
            }
        })
    }
}
