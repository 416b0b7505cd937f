//! Optimising must not harm quantizing, however badly a model's channels are scaled.

use fastrand::Rng;
use tenon_eval::Interpreter;
use tenon_ir::op::WindowAxis;
use tenon_ir::{Builder, DType, Model, Op, Tensor, Type, Value};
use tenon_passes::{Goal, Pipeline, Sequel};
use tenon_quantize::{Data, Mode, Options, Sample, quantize};

use crate::bench::{Device, ops};

const CHANNELS: usize = 32;
const SEEDS: u64 = 12;
const MAX_LOSS: f64 = 2.0;

/// The units of a tensor's channels: `raw = standard * scale + offset`.
struct Units {
    scales: Vec<f32>,
    offsets: Vec<f32>,
}

impl Units {
    fn new(random: &mut Rng) -> Self {
        let (decades, reach) = (*random.choice(&[0.0, 1.0, 3.0]).unwrap(), *random.choice(&[0.0, 3.0, 50.0]).unwrap());
        let scales: Vec<f32> = (0..CHANNELS).map(|_| 10f32.powf(decades * (random.f32() - 0.5))).collect();
        Self { offsets: scales.iter().map(|scale| scale * reach * (random.f32() - 0.5)).collect(), scales }
    }

    fn apply(&self, b: &mut Builder, x: Value) -> Value {
        let [scales, offsets] =
            [&self.scales, &self.offsets].map(|numbers| b.constant(Tensor::vector(numbers.clone())));
        b.mul(x, scales).and_then(|x| b.add(x, offsets)).unwrap()
    }

    fn standardize(&self, b: &mut Builder, x: Value) -> Value {
        let [scales, offsets] =
            [&self.scales, &self.offsets].map(|numbers| b.constant(Tensor::vector(numbers.clone())));
        b.sub(x, offsets).and_then(|x| b.div(x, scales)).unwrap()
    }
}

/// Standardised features, layers with a batch norm on either side of their ReLU, and an output in units of its own.
fn model(random: &mut Rng, shape: &[usize], input: &Units) -> Model {
    let mut b = tenon_eval::builder();
    let mut x = b.input(Type::new(DType::F32, shape)).unwrap();
    x = input.standardize(&mut b, x);
    for layer in 0..3 {
        let taps = if shape.len() == 4 && random.bool() { 3 } else { 1 };
        let window = vec![WindowAxis::new(taps, 1, 1).padded(taps / 2, taps / 2); 2];
        let (op, sizes) = match shape.len() {
            4 => (Op::Conv { window, groups: 1 }, vec![CHANNELS, taps, taps, CHANNELS]),
            _ => (Op::FULLY_CONNECTED, vec![CHANNELS, CHANNELS]),
        };
        let weights = (0..sizes.iter().product()).map(|_| (random.f32() - 0.5) * 0.8 / taps as f32).collect();
        let weights = b.constant(Tensor::new(sizes, weights));
        x = b.emit(op, &[x, weights]).unwrap();
        let units = Units::new(random);
        if layer < 2 {
            let scales = b.constant(Tensor::vector(units.scales.clone()));
            x = b.mul(x, scales).and_then(|x| b.relu(x)).unwrap();
            let offsets = units.scales.iter().map(|scale| scale * random.f32()).collect();
            x = Units { offsets, ..units }.standardize(&mut b, x);
        } else {
            x = units.apply(&mut b, x);
        }
    }
    Model::new(b.finish(&[x]).unwrap(), ["x"], ["y"])
}

/// The signal-to-noise ratio about each channel's own mean.
fn decibels(model: &Model, source: &Model, samples: &[Sample]) -> f64 {
    let run = |model| {
        let output = |sample: &Sample| Interpreter::new(model).run(&sample.inputs).unwrap()[0].to_f32s();
        samples.iter().flat_map(output).map(f64::from).collect::<Vec<_>>()
    };
    let (got, wanted) = (run(model), run(source));
    let column = |numbers: &[f64], channel| numbers.iter().copied().skip(channel).step_by(CHANNELS).collect::<Vec<_>>();
    let powers = (0..CHANNELS).map(|channel| {
        let (got, wanted) = (column(&got, channel), column(&wanted, channel));
        let mean = wanted.iter().sum::<f64>() / wanted.len() as f64;
        let noise: f64 = got.iter().zip(&wanted).map(|(got, wanted)| (got - wanted).powi(2)).sum();
        (noise, wanted.iter().map(|wanted| (wanted - mean).powi(2)).sum::<f64>())
    });
    let (noise, signal) = powers.fold((0.0, 0.0), |sums, powers| (sums.0 + powers.0, sums.1 + powers.1));
    10.0 * (signal / noise).log10()
}

#[test]
fn an_optimised_model_is_at_most_two_decibels_below_the_unoptimised_one() {
    let mut failures = Vec::new();
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let shape: &[usize] = if seed % 2 == 0 { &[8, CHANNELS] } else { &[1, 3, 3, CHANNELS] };
        let input = Units::new(&mut random);
        let source = model(&mut random, shape, &input);
        let mut sample = |_| {
            let raw =
                |at: usize| (random.f32() * 3.4 - 1.7) * input.scales[at % CHANNELS] + input.offsets[at % CHANNELS];
            Sample {
                name: String::new(),
                inputs: vec![Tensor::new(shape, (0..shape.iter().product()).map(raw).collect())],
            }
        };
        let (calibration, fresh): (Vec<_>, Vec<_>) =
            ((0..32).map(&mut sample).collect(), (0..16).map(&mut sample).collect());
        for mode in [Mode::Int8, Mode::Int16x8, Mode::DynamicRange, Mode::Float16] {
            let (sequel, data) = match mode.activations() {
                Some(_) => (Sequel::Calibration, Data::Calibration(&calibration)),
                None => (Sequel::Rounding, Data::Drawn(&calibration)),
            };
            // With no floor, neither side can make up for a loss by raising layers.
            let options = Options { min_sqnr: Some(0.0), ..Options::new(mode) };
            let [(optimised, its_ops), (plain, _)] = [Goal::Speed, Goal::None].map(|goal| {
                let mut pipeline = Pipeline { target: &Device, goal, deployed: false, observer: &mut |_| Ok(()) };
                let model = pipeline.optimize_for(source.clone(), sequel).unwrap();
                let (model, _) = quantize(model, &source, &Device, &options, data, &|_, _, _| Ok(())).unwrap();
                (decibels(&model, &source, &fresh), ops(&model))
            });
            if optimised < plain - MAX_LOSS {
                failures.push(format!("seed {seed}, {mode:?}: {optimised:.1} dB against {plain:.1}, from {its_ops}"));
            }
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}
