//! Where the dims are in each type of attribute.

use std::sync::Arc;

use super::*;

pub(super) trait HoldsDims {
    fn list_dims<'a>(&'a self, _dims: &mut Vec<&'a Dim>) {}
    fn list_dims_mut<'a>(&'a mut self, _dims: &mut Vec<&'a mut Dim>) {}
}

macro_rules! without_dims {
    ($($ty:ty),+ $(,)?) => { $(impl HoldsDims for $ty {})+ };
}

without_dims!(bool, f32, u64, usize, Arc<str>, DType, Element, Symbol, Tensor, Box<Graph>, Arc<Opaque>, Arc<Sparsity>);
without_dims!(Combine, Coordinates, Distribution, Extreme, Interpolation, Lstm, Norm, PadMode, Pool, Reduce);

impl HoldsDims for Dim {
    fn list_dims<'a>(&'a self, dims: &mut Vec<&'a Dim>) {
        dims.push(self);
    }

    fn list_dims_mut<'a>(&'a mut self, dims: &mut Vec<&'a mut Dim>) {
        dims.push(self);
    }
}

impl<T: HoldsDims> HoldsDims for [T] {
    fn list_dims<'a>(&'a self, dims: &mut Vec<&'a Dim>) {
        self.iter().for_each(|item| item.list_dims(dims));
    }

    fn list_dims_mut<'a>(&'a mut self, dims: &mut Vec<&'a mut Dim>) {
        self.iter_mut().for_each(|item| item.list_dims_mut(dims));
    }
}

macro_rules! with_two_dims {
    ($($ty:ty => $parts:pat => $first:ident, $second:ident;)+) => {$(
        impl HoldsDims for $ty {
            fn list_dims<'a>(&'a self, dims: &mut Vec<&'a Dim>) {
                let $parts = self;
                dims.extend([$first, $second]);
            }

            fn list_dims_mut<'a>(&'a mut self, dims: &mut Vec<&'a mut Dim>) {
                let $parts = self;
                dims.extend([$first, $second]);
            }
        }
    )+};
}

with_two_dims! {
    [Dim; 2] => [first, second] => first, second;
    Span => Span { start, len, .. } => start, len;
    WindowAxis => WindowAxis { before, after, .. } => before, after;
}
