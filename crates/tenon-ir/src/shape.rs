//! The dims of a tensor.

use std::fmt;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use crate::{Dim, Result, ensure, error};

/// Most shapes lie inline, so that a sweep reads a large graph in order and not from all over the heap.
type Dims = SmallVec<[Dim; 4]>;

/// The dims of a tensor, outermost first. The rank is always known.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Shape(Dims);

impl Shape {
    pub const SCALAR: Self = Self(Dims::new_const());

    pub fn elements(&self) -> Dim {
        self.iter().product()
    }

    /// The sizes, if all are known.
    pub fn sizes(&self) -> Option<Vec<usize>> {
        self.iter().map(Dim::size).collect()
    }

    pub fn is_static(&self) -> bool {
        self.iter().all(|dim| dim.known().is_some())
    }

    /// False only if the two differ for every value of the symbols.
    pub fn may_equal(&self, other: &[Dim]) -> bool {
        self.len() == other.len() && self.iter().zip(other).all(|(a, b)| a.may_equal(b))
    }

    /// This shape with another size on one axis.
    pub fn with(&self, axis: usize, dim: impl Into<Dim>) -> Self {
        let mut shape = self.clone();
        shape[axis] = dim.into();
        shape
    }

    /// This shape with ones in front, up to `rank`.
    pub fn expanded_to(&self, rank: usize) -> Self {
        std::iter::repeat_n(Dim::ONE, rank.saturating_sub(self.len())).chain(self.iter().cloned()).collect()
    }

    /// The shape that both broadcast to, by NumPy's rule.
    pub fn broadcast(&self, other: &Shape) -> Result<Self> {
        if self == other {
            return Ok(self.clone());
        }
        let (a, b) = (self.expanded_to(other.len()), other.expanded_to(self.len()));
        let dims = a.iter().zip(&b).map(|(a, b)| a.broadcast(b));
        dims.collect::<Option<_>>().ok_or_else(|| error!("the shapes {self} and {other} do not broadcast"))
    }

    /// The size that, beside the dims `others`, holds all elements: what -1 means in a reshape.
    pub fn remaining(&self, others: &[Dim]) -> Result<Dim> {
        let (mut dims, mut divisor) = (self.0.clone(), Dim::ONE);
        for other in others {
            match dims.iter().position(|dim| dim == other && *dim != 0) {
                Some(position) => drop(dims.remove(position)),
                None => divisor = divisor * other,
            }
        }
        ensure!(divisor != 0, "-1 in a reshape of {self} is ambiguous beside a dim of 0");
        Ok(dims.iter().product::<Dim>().floor_div(divisor))
    }
}

/// An axis that may count from the end, as a position among `rank` axes.
pub fn resolve_axis(axis: i64, rank: usize) -> Result<usize> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    ensure!((0..rank as i64).contains(&position), "axis {axis} is out of range for a tensor of rank {rank}");
    Ok(position as usize)
}

impl Deref for Shape {
    type Target = Dims;

    fn deref(&self) -> &Dims {
        &self.0
    }
}

impl DerefMut for Shape {
    fn deref_mut(&mut self) -> &mut Dims {
        &mut self.0
    }
}

impl<T: Into<Dim>> FromIterator<T> for Shape {
    fn from_iter<I: IntoIterator<Item = T>>(dims: I) -> Self {
        Self(dims.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Dim>> From<Vec<T>> for Shape {
    fn from(dims: Vec<T>) -> Self {
        dims.into_iter().collect()
    }
}

impl<T: Into<Dim>, const N: usize> From<[T; N]> for Shape {
    fn from(dims: [T; N]) -> Self {
        dims.into_iter().collect()
    }
}

impl<T: Into<Dim> + Clone> From<&[T]> for Shape {
    fn from(dims: &[T]) -> Self {
        dims.iter().cloned().collect()
    }
}

impl From<&Shape> for Shape {
    fn from(shape: &Shape) -> Self {
        shape.clone()
    }
}

impl IntoIterator for Shape {
    type Item = Dim;
    type IntoIter = <Dims as IntoIterator>::IntoIter;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Shape {
    type Item = &'a Dim;
    type IntoIter = std::slice::Iter<'a, Dim>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "[{}]", self.iter().map(Dim::to_string).collect::<Vec<_>>().join(","))
    }
}

impl fmt::Debug for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
