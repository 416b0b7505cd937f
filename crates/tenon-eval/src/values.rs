//! Between tensors and the three kinds of number that kernels compute in: reals, integers and quantized values.

use std::borrow::Cow;

use tenon_ir::{Affine, DType, Dim, Element, Result, Scalar, Tensor, Type, error, f16, with_scalar};

use crate::kernels::parallel;

/// The type of a result whose shape is known.
pub(crate) struct Output {
    pub(crate) element: Element,
    pub(crate) shape: Vec<usize>,
}

impl Output {
    pub(crate) fn new(ty: &Type) -> Result<Self> {
        ty.check()?;
        let shape = ty.shape.sizes().ok_or_else(|| error!("the shape {} is not known", ty.shape))?;
        Ok(Self { element: ty.element(), shape })
    }

    pub(crate) fn with_shape(&self, shape: Vec<usize>) -> Self {
        Self { element: self.element.clone(), shape }
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(crate) fn affine(&self) -> Result<Affine> {
        affine(&self.element)
    }

    pub(crate) fn zeros(&self) -> Result<Tensor> {
        Tensor::zeros(self.element.clone(), self.shape.clone())
    }

    pub(crate) fn of_bytes(&self, bytes: impl Into<tenon_ir::Bytes>) -> Result<Tensor> {
        Tensor::from_bytes(self.element.clone(), self.shape.clone(), bytes.into())
    }

    fn of_stored<T: Scalar>(&self, values: Vec<T>) -> Result<Tensor> {
        Tensor::try_new(self.shape.clone(), values)?.retyped(self.element.clone())
    }

    pub(crate) fn of_reals(&self, values: Vec<f32>) -> Result<Tensor> {
        match self.element.dtype {
            DType::F32 => self.of_stored(values),
            DType::Bool => self.of_stored(parallel::map(&values, |value| u8::from(value != 0.0))),
            dtype => with_scalar!(dtype, T => self.of_stored(parallel::map(&values, |value| T::of_f64(value.into())))),
        }
    }

    /// Wraps what does not fit.
    pub(crate) fn of_integers(&self, values: Vec<i64>) -> Result<Tensor> {
        Tensor::from_i64s(self.element.dtype, [values.len()], values)
            .reshaped(self.shape.clone())?
            .retyped(self.element.clone())
    }

    pub(crate) fn of_quantized(&self, q_values: Vec<i32>) -> Result<Tensor> {
        with_scalar!(self.element.dtype, T => self.of_stored(q_values.iter().map(|&q| T::of_i64(q.into())).collect()))
    }
}

/// The stored values as `f32`.
pub(crate) fn reals(tensor: &Tensor) -> Cow<'_, [f32]> {
    match tensor.dtype() {
        DType::F32 => tensor.values(),
        DType::F16 => parallel::map(&tensor.values(), f16::to_f32).into(),
        _ => tensor.to_f32s().into(),
    }
}

/// The stored values of a quantized tensor.
pub(crate) fn q_values(tensor: &Tensor) -> Vec<i32> {
    with_scalar!(tensor.dtype(), T => tensor.values::<T>().iter().map(|q| q.as_i64() as i32).collect())
}

pub(crate) fn affine(element: &Element) -> Result<Affine> {
    Affine::of(element).ok_or_else(|| error!("expected a tensor with one scale, and got {element}"))
}

/// The value of a dim that must be a size.
pub(crate) fn size(dim: &Dim) -> Result<usize> {
    dim.size().ok_or_else(|| error!("{dim} is not a size"))
}

pub(crate) fn integer(dim: &Dim) -> Result<i64> {
    dim.known().ok_or_else(|| error!("the value of {dim} is not known"))
}

/// The truth of a condition with one element.
pub(crate) fn truth(condition: &Tensor) -> Result<bool> {
    match condition.splat() {
        Some(value) if condition.len() == 1 => Ok(value != 0.0),
        _ => Err(error!("a condition has {} elements, and must have one", condition.len())),
    }
}
