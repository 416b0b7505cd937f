//! Weights in blocks and attention over a cache, of sizes that leave every kind of partial tile.

use fastrand::Rng;
use tenon_ir::Tensor;

use crate::build::{self, Build, agrees_on, agrees_with_interpreter, model};

#[derive(Clone, Copy)]
pub(crate) struct Format {
    size: usize,
    bits: usize,
    /// The quantized values go up to this, and down to one past its negative.
    peak: i8,
    /// Whether there are zero points, and scales that are negative or need 32 bits.
    is_general: bool,
}

impl Format {
    pub(crate) const NARROW: Self = Self { size: 32, bits: 4, peak: 7, is_general: false };
    const WIDE: Self = Self { size: 32, bits: 8, peak: 127, is_general: false };

    fn general(self) -> Self {
        Self { is_general: true, ..self }
    }

    /// A constant in the text form.
    pub(crate) fn draw(self, random: &mut Rng, [columns, depth]: [usize; 2]) -> String {
        let Self { size, bits, peak, is_general } = self;
        let count = columns * depth / size;
        let mut scale = || if is_general { random.f32() - 0.5 } else { f32::from(random.u8(1..)) / 4096.0 };
        let scales: Vec<f32> = (0..count).map(|_| scale()).collect();
        let mut q_values = |count| (0..count).map(|_| random.i8(-peak - 1..=peak)).collect::<Vec<_>>();
        let zero_points = if is_general { q_values(count) } else { vec![0; count] };
        format!(
            "constant i8<{scales:?},{zero_points:?},1,{size},{bits}>[{columns},{depth}] {:?}",
            q_values(columns * depth)
        )
    }
}

/// Checks a product and a lookup for each format and each `[rows, columns, blocks]`.
fn check_blocks(layers: impl Iterator<Item = (Format, [usize; 3])>, rounds_input: bool) {
    let mut random = Rng::with_seed(1);
    let (mut inputs, mut nodes, mut results) = (String::new(), String::new(), String::new());
    for (at, (format, [rows, columns, blocks])) in layers.enumerate() {
        let (depth, weights) = (blocks * format.size, if rounds_input { "stored" } else { "decoded" });
        inputs += &format!("%x{at} = input f32[{rows},{depth}]\n");
        nodes += &format!("%stored{at} = {}\n", format.draw(&mut random, [columns, depth]));
        nodes += &format!("%decoded{at} = dequantize %stored{at}\n");
        nodes += &format!("%y{at} = fully_connected %x{at} %{weights}{at} asymmetric=false\n");
        nodes += &format!("%i{at} = constant i32[3] [0,17,{}]\n%r{at} = lookup %stored{at} %i{at}\n", columns - 1);
        results += &format!(" %y{at} %r{at}");
    }
    let model = model(&format!("{inputs}{nodes}return{results}"));
    // 16 bits hold these exactly, on a scale that differs from row to row.
    let on_grid = |x: Tensor| {
        let depth = x.shape()[1];
        let steps = |at: usize, x: f32| if at.is_multiple_of(16) { 32767.0 } else { (x * 16383.0).round() };
        let values = x.iter().enumerate().map(|(at, x)| steps(at, x) / (16384 << (at / depth % 3)) as f32);
        Tensor::new(x.shape(), values.collect())
    };
    let inputs = build::inputs(&model).into_iter().map(|x| if rounds_input { x } else { on_grid(x) });
    agrees_on(&Build::chosen(), &model, &Vec::from_iter(inputs));
}

/// Quantized values up to 63 leave room to add two products in 16 bits, which is another kernel on some processors.
#[test]
fn products_and_lookups_with_weights_in_blocks() {
    let paired = Format { size: 64, peak: 63, ..Format::WIDE };
    let formats = [Format::NARROW, paired, Format::WIDE, Format::NARROW.general(), paired.general()];
    check_blocks(formats.into_iter().flat_map(|format| [(format, [1, 83, 2]), (format, [6, 37, 2])]), true);
}

#[test]
fn products_of_floats_with_weights_in_blocks() {
    let (short, wide) = (Format { size: 16, ..Format::NARROW.general() }, Format::WIDE.general());
    let long = Format { size: 128, ..wide };
    let layers = [
        (short, [1, 83, 3]),
        (short, [151, 19, 9]),
        (wide, [7, 70, 2]),
        (long, [5, 33, 2]),
        (Format::NARROW, [2, 37, 4]),
    ];
    check_blocks(layers.into_iter(), false);
}

#[test]
fn attention_over_a_cache() {
    let (mut inputs, mut nodes, mut results) = (String::new(), String::new(), String::new());
    let cases = [(1, 16, 0, 110), (1, 22, 109, 110), (1, 8, 70, 9), (37, 12, 60, 110), (21, 8, 50, 3), (9, 6, 0, 110)];
    for (at, (count, width, start, window)) in cases.into_iter().enumerate() {
        inputs += &format!("%q{at} = input f32[2,{count},4,{width}]\n");
        inputs += &format!("%k{at} = input f32[2,2,110,{width}]\n%v{at} = input f32[2,2,110,{width}]\n");
        nodes += &format!("%y{at} = attention %q{at} %k{at} %v{at} start={start} window={window} scale=0.3\n");
        results += &format!(" %y{at}");
    }
    agrees_with_interpreter(&model(&format!("{inputs}{nodes}return{results}")));
}
