use tenon_eval::Interpreter;
use tenon_ir::Model;

use super::*;

const WIDTH: usize = 160;

fn uniform(random: &mut fastrand::Rng, count: usize) -> Vec<f32> {
    (0..count).map(|_| random.f32() + random.f32() - 1.0).collect()
}

/// Rows that vary mostly in a few directions, with one input far louder than the others.
fn inputs(seed: u64, rows: usize) -> Vec<f32> {
    let directions = uniform(&mut fastrand::Rng::with_seed(0), 8 * WIDTH);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut all: Vec<f32> = uniform(&mut random, rows * WIDTH).iter().map(|x| 0.1 * x).collect();
    for row in all.chunks_mut(WIDTH) {
        for (direction, amount) in directions.chunks(WIDTH).zip(uniform(&mut random, 8)) {
            row.iter_mut().zip(direction).for_each(|(x, along)| *x += amount * along);
        }
        row[70] *= 50.0;
    }
    all
}

/// The noise of the packed layer, on inputs that it was not rounded for.
fn noise(bits: Bits, scales: InputScales, knows_inputs: bool) -> f64 {
    let weights = Tensor::new([100, WIDTH], uniform(&mut fastrand::Rng::with_seed(1), 100 * WIDTH));
    let mut moments = InputMoments::new(WIDTH, bits);
    moments.add(&inputs(2, 1000));
    let packed = Packed::new(&weights, bits, scales, knows_inputs.then_some(&moments)).unwrap();

    let unseen = Tensor::new([50, WIDTH], inputs(3, 50));
    let mut b = tenon_eval::builder();
    let (x, weights) = (b.input(unseen.ty()).unwrap(), b.constant(weights));
    let results = [b.emit(Op::FULLY_CONNECTED, &[x, weights]).unwrap(), packed.multiply(&mut b, x, None).unwrap()];
    let model = Model::new(b.finish(&results).unwrap(), ["x"], ["exact", "packed"]);
    let results = Interpreter::new(&model).run(&[unseen]).unwrap();
    let pairs = || results[0].iter::<f32>().zip(results[1].iter::<f32>());
    let noise: f32 = pairs().map(|(exact, packed)| (exact - packed).powi(2)).sum();
    (noise / pairs().map(|(exact, _)| exact * exact).sum::<f32>()).into()
}

#[test]
fn knowing_the_inputs_removes_most_of_the_noise_of_four_bits() {
    for scales in [InputScales::ByBlock, InputScales::ByRow] {
        let [blind, informed] = [false, true].map(|knows| noise(Bits::Four, scales, knows));
        assert!(blind < 0.01 && informed < blind / 4.0, "{scales:?}: {blind} and {informed}");
    }
}

#[test]
fn an_outlier_is_moved_into_the_weights_where_a_row_has_one_scale() {
    let [blind, informed] = [false, true].map(|knows| noise(Bits::Eight, InputScales::ByRow, knows));
    assert!(informed < blind / 2.0, "{blind} and {informed}");
}

#[test]
fn neighbouring_levels_of_eight_bits_fit_the_fast_kernel() {
    let weights = Tensor::new([40, 128], uniform(&mut fastrand::Rng::with_seed(4), 40 * 128));
    let q_values = Packed::new(&weights, Bits::Eight, InputScales::ByBlock, None).unwrap().q_values.to_i64s();
    assert!(q_values.chunks(2).all(|pair| (pair[0] + pair[1]).abs() <= 128));
    assert!(noise(Bits::Eight, InputScales::ByBlock, false) < 3e-4);
}
