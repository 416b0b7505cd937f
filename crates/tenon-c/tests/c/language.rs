//! Weights in blocks and attention over a cache, of sizes that leave every kind of partial tile.

use fastrand::Rng;

use crate::build::{agrees_with_interpreter, model};

/// A constant in the text form, whose quantized values go up to `peak` and down to one past its negative.
pub(crate) fn in_blocks(random: &mut Rng, [columns, depth]: [usize; 2], size: usize, bits: usize, peak: i8) -> String {
    let count = columns * depth / size;
    let scales: Vec<f32> = (0..count).map(|_| f32::from(random.u8(1..)) / 4096.0).collect();
    let q_values: Vec<i8> = (0..columns * depth).map(|_| random.i8(-peak - 1..=peak)).collect();
    format!("constant i8<{scales:?},{:?},1,{size},{bits}>[{columns},{depth}] {q_values:?}", vec![0; count])
}

/// Quantized values up to 63 leave room to add two products in 16 bits, which is another kernel on some processors.
#[test]
fn products_and_lookups_with_weights_in_blocks() {
    let mut random = Rng::with_seed(1);
    let (mut inputs, mut nodes, mut results) = (String::new(), String::new(), String::new());
    let formats = [(32, 4, 7), (64, 8, 63), (32, 8, 127)];
    let layers = formats.into_iter().flat_map(|format| [(format, 1, 83), (format, 6, 37)]);
    for (at, ((size, bits, peak), rows, columns)) in layers.enumerate() {
        let depth = 2 * size;
        inputs += &format!("%x{at} = input f32[{rows},{depth}]\n");
        nodes += &format!("%w{at} = {}\n", in_blocks(&mut random, [columns, depth], size, bits, peak));
        nodes += &format!("%y{at} = fully_connected %x{at} %w{at} asymmetric=false\n");
        nodes += &format!("%i{at} = constant i32[3] [0,17,{}]\n%r{at} = lookup %w{at} %i{at}\n", columns - 1);
        results += &format!(" %y{at} %r{at}");
    }
    agrees_with_interpreter(&model(&format!("{inputs}{nodes}return{results}")));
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
