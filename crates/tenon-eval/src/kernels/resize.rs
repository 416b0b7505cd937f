//! Resizing `[batch, height, width, channels]` images, with TFLite's coordinates and roundings.

use tenon_ir::op::Coordinates;

use super::parallel;

/// One axis of a resize. Neither length is zero.
#[derive(Clone, Copy)]
pub struct Stretch {
    from: usize,
    to: usize,
    align_corners: bool,
    half_pixel: bool,
}

/// The two pixels that a new one lies between, and the weight of the second.
#[derive(Clone, Copy)]
pub struct Between<W> {
    pub pixels: [usize; 2],
    pub weight: W,
}

/// What stands for 1 in the weights of an integer resize.
const UNIT: i64 = 1 << 10;

impl Stretch {
    pub fn new(from: usize, to: usize, coordinates: Coordinates) -> Self {
        let (align_corners, half_pixel) =
            (coordinates == Coordinates::AlignCorners, coordinates == Coordinates::HalfPixel);
        Self { from, to, align_corners, half_pixel }
    }

    fn ratio(self) -> (usize, usize) {
        if self.align_corners && self.to > 1 { (self.from - 1, self.to - 1) } else { (self.from, self.to) }
    }

    fn scale(self) -> f32 {
        self.ratio().0 as f32 / self.ratio().1 as f32
    }

    fn pixel(self, at: i64) -> usize {
        at.clamp(0, self.from as i64 - 1) as usize
    }

    pub fn nearest(self) -> Vec<usize> {
        let nearest = |new: usize| {
            let at = (new as f32 + if self.half_pixel { 0.5 } else { 0.0 }) * self.scale();
            self.pixel(if self.align_corners { at.round() } else { at.floor() } as i64)
        };
        (0..self.to).map(nearest).collect()
    }

    pub fn linear(self) -> Vec<Between<f32>> {
        let between = |new: usize| {
            let at = if self.half_pixel { (new as f32 + 0.5) * self.scale() - 0.5 } else { new as f32 * self.scale() };
            let pixels = [self.pixel(at.floor() as i64), self.pixel(at.ceil() as i64)];
            Between { pixels, weight: at - pixels[0] as f32 }
        };
        (0..self.to).map(between).collect()
    }

    pub fn linear_fixed_point(self) -> Vec<Between<i64>> {
        let (from, to) = self.ratio();
        let scale = (UNIT * from as i64 + to as i64 / 2) / to as i64;
        let between = |new: usize| {
            let at = new as i64 * scale + if self.half_pixel { scale / 2 - UNIT / 2 } else { 0 };
            let pixels = [self.pixel(at / UNIT), self.pixel((at + UNIT - 1) / UNIT)];
            Between { pixels, weight: at - UNIT * pixels[0] as i64 }
        };
        (0..self.to).map(between).collect()
    }
}

/// `corners` are top left, bottom left, top right and bottom right.
pub(crate) fn blend(corners: [f32; 4], down: f32, right: f32) -> f32 {
    let (up, left) = (1.0 - down, 1.0 - right);
    corners[0] * up * left + corners[1] * down * left + corners[2] * up * right + corners[3] * down * right
}

pub(crate) fn blend_fixed_point(corners: [i32; 4], down: i64, right: i64) -> i32 {
    let column = |top: i32, bottom: i32| i64::from(top) * (UNIT - down) + i64::from(bottom) * down;
    let sum = column(corners[0], corners[1]) * (UNIT - right) + column(corners[2], corners[3]) * right;
    ((sum + sum.signum() * UNIT * UNIT / 2) / (UNIT * UNIT)) as i32
}

pub(crate) fn bilinear<T: Copy + Default + Send + Sync, W: Copy + Sync>(
    image: &[T],
    [batch, height, width, channels]: [usize; 4],
    [rows, columns]: [&[Between<W>]; 2],
    blend: impl Fn([T; 4], W, W) -> T + Sync,
) -> Vec<T> {
    let length = columns.len() * channels;
    let mut out = vec![T::default(); batch * rows.len() * length];
    parallel::rows(&mut out, length, 4 * length, &|first, out| {
        for (row, out) in (first..).zip(out.chunks_exact_mut(length)) {
            let (top, y) = (row / rows.len() * height, rows[row % rows.len()]);
            for (x, out) in columns.iter().zip(out.chunks_exact_mut(channels)) {
                let [a, b, c, d] = [(0, 0), (1, 0), (0, 1), (1, 1)]
                    .map(|(j, i)| &image[((top + y.pixels[j]) * width + x.pixels[i]) * channels..][..channels]);
                for (at, out) in out.iter_mut().enumerate() {
                    *out = blend([a[at], b[at], c[at], d[at]], y.weight, x.weight);
                }
            }
        }
    });
    out
}
