//! Matrix products.

use std::num::Wrapping;
use std::ops::{AddAssign, Mul};

use super::parallel;

/// A matrix in a slice, with any strides.
#[derive(Clone, Copy)]
pub struct Matrix<'a, T> {
    data: &'a [T],
    rows: usize,
    columns: usize,
    row_stride: usize,
    column_stride: usize,
}

impl<'a, T: Copy> Matrix<'a, T> {
    /// The rows start `row_stride` apart, from the start of `data`.
    pub fn new(data: &'a [T], rows: usize, columns: usize, row_stride: usize) -> Self {
        Self { data, rows, columns, row_stride, column_stride: 1 }
    }

    pub fn transposed(self) -> Self {
        let Self { data, rows, columns, row_stride, column_stride } = self;
        Self { data, rows: columns, columns: rows, row_stride: column_stride, column_stride: row_stride }
    }

    fn some_rows(self, first: usize, rows: usize) -> Self {
        Self { data: &self.data[first * self.row_stride..], rows, ..self }
    }

    fn at(&self, row: usize, column: usize) -> T {
        self.data[row * self.row_stride + column * self.column_stride]
    }

    fn is_in_bounds(&self) -> bool {
        (self.rows - 1) * self.row_stride + (self.columns - 1) * self.column_stride < self.data.len()
    }
}

/// A number that matrices are multiplied in. Quantized products use `f64`, in which their sums are exact.
pub trait Scalar: Copy + Default + Send + Sync + AddAssign + Mul<Output = Self> {
    /// Adds `a * b`, neither of them empty, to the matrix whose rows start `stride` apart in `out`. Uses one core.
    fn add_product(a: Matrix<Self>, b: Matrix<Self>, out: &mut [Self], stride: usize);
}

macro_rules! scalar_by_library {
    ($scalar:ty, $gemm:path) => {
        impl Scalar for $scalar {
            #[expect(unsafe_code, reason = "the GEMM library takes raw pointers only")]
            fn add_product(a: Matrix<Self>, b: Matrix<Self>, out: &mut [Self], stride: usize) {
                let (m, k, n) = (a.rows, a.columns, b.columns);
                assert!(k == b.rows && a.is_in_bounds() && b.is_in_bounds());
                assert!(n <= stride && (m - 1) * stride + n <= out.len());
                let [ar, ac, br, bc, cr] =
                    [a.row_stride, a.column_stride, b.row_stride, b.column_stride, stride].map(|step| step as isize);
                let (a, b, c) = (a.data.as_ptr(), b.data.as_ptr(), out.as_mut_ptr());
                // SAFETY: by the assertions, each matrix lies within its slice and the rows of `out` do not overlap.
                unsafe { $gemm(m, k, n, 1.0, a, ar, ac, b, br, bc, 1.0, c, cr, 1) }
            }
        }
    };
}

scalar_by_library!(f32, matrixmultiply::sgemm);
scalar_by_library!(f64, matrixmultiply::dgemm);

impl Scalar for Wrapping<i64> {
    fn add_product(a: Matrix<Self>, b: Matrix<Self>, out: &mut [Self], stride: usize) {
        for (row, out) in out.chunks_mut(stride).take(a.rows).enumerate() {
            for (column, out) in out[..b.columns].iter_mut().enumerate() {
                *out += (0..a.columns).map(|k| a.at(row, k) * b.at(k, column)).sum::<Self>();
            }
        }
    }
}

/// How many rows of a product with `rows` rows, each of `work` multiplications, one core should take at a time.
/// Each block packs the right-hand side anew, so blocks are kept tall.
pub(crate) fn block_rows(rows: usize, work: usize) -> usize {
    let worthwhile = (1usize << 20).div_ceil(work.max(1));
    rows.div_ceil(8).clamp(32, 256).max(worthwhile).next_multiple_of(16)
}

/// Adds `a * b` to the dense matrix `out`, on all cores.
pub(crate) fn add_product<T: Scalar>(a: Matrix<T>, b: Matrix<T>, out: &mut [T]) {
    let (depth, width) = (a.columns, b.columns);
    if depth == 0 {
        return;
    }
    if a.rows == 1 && a.column_stride == 1 && b.row_stride == 1 {
        // Packing would read the weights twice, to use them once.
        return parallel::rows(out, 1, depth / 4, &|first, out| {
            for (column, out) in (first..).zip(out) {
                *out += dot(&a.data[..depth], &b.data[column * b.column_stride..][..depth]);
            }
        });
    }
    parallel::blocks(out, width, block_rows(a.rows, depth * width), &|first, out| {
        T::add_product(a.some_rows(first, out.len() / width), b, out, width);
    });
}

/// Keeps several partial sums, which the compiler turns into vector lanes.
pub fn dot<T: Scalar>(a: &[T], b: &[T]) -> T {
    let ((a_groups, a_rest), (b_groups, b_rest)) = (a.as_chunks::<16>(), b.as_chunks::<16>());
    let mut lanes = [T::default(); 16];
    let mut add = |a: &[T], b: &[T]| lanes.iter_mut().zip(a).zip(b).for_each(|((lane, &a), &b)| *lane += a * b);
    a_groups.iter().zip(b_groups).for_each(|(a, b)| add(a, b));
    add(a_rest, b_rest);
    let mut sum = T::default();
    lanes.into_iter().for_each(|lane| sum += lane);
    sum
}
