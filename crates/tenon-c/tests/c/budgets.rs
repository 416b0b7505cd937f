//! Seeded networks under seeded budgets: the arena fits, the bits stay the same, and the sanitizers are quiet.

use std::fmt::Write;

use fastrand::Rng;
use tenon_c::Options;
use tenon_eval::Interpreter;
use tenon_ir::Model;

use crate::build::{Build, generate, inputs, model};

/// Draws a network. Its values are `%v0`, `%v1` and so on.
struct Network {
    random: Rng,
    is_quantized: bool,
    text: String,
    /// Of each value, without the batch.
    shapes: Vec<Vec<usize>>,
}

impl Network {
    fn draw(seed: u64, is_quantized: bool) -> Model {
        let mut random = Rng::with_seed(seed);
        // Bytes are small beside the scratch of their kernels, so bands pay only for taller images.
        let tall = if is_quantized { 3 } else { 1 };
        let shape = match random.u8(..5) {
            0 => vec![tall * random.usize(60..400), 3],
            _ => vec![tall * random.usize(17..45), random.usize(5..12), random.usize(1..5)],
        };
        let mut network = Self { random, is_quantized, text: String::new(), shapes: Vec::new() };
        let input = format!("input {}{:?}", network.element(), [&[1], &shape[..]].concat());
        let mut x = network.define(&input, shape);
        let mut outputs = String::new();
        x = network.convolution(x, false, false);
        for _ in 0..network.random.usize(3..6) {
            x = network.block(x);
            if network.random.u8(..8) == 0 {
                write!(outputs, " %v{x}").unwrap();
            }
        }
        let y = network.pool(x);
        model(&format!("{}return %v{y}{outputs}", network.text))
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    /// All activations have one scale, which the weights' scale keeps them near.
    fn element(&self) -> &'static str {
        if self.is_quantized { "i8<0.05,-7>" } else { "f32" }
    }

    fn define(&mut self, op: &str, shape: Vec<usize>) -> usize {
        writeln!(self.text, "%v{} = {op}", self.shapes.len()).unwrap();
        self.shapes.push(shape);
        self.shapes.len() - 1
    }

    fn block(&mut self, x: usize) -> usize {
        match self.random.u8(..8) {
            0 => self.pool(x),
            1 | 2 => {
                let is_depthwise = self.random.bool();
                self.convolution(x, is_depthwise, false)
            }
            3 | 4 => {
                let wide = self.convolution(x, false, true);
                let filtered = self.convolution(wide, true, true);
                let shape = self.shapes[x].clone();
                let projected = self.dense(filtered, shape[shape.len() - 1]);
                self.define(&format!("add %v{projected} %v{x}"), shape)
            }
            5 => {
                let [a, b] = [false, true].map(|is_depthwise| self.convolution(x, is_depthwise, true));
                let mut shape = self.shapes[a].clone();
                let axis = shape.len();
                shape[axis - 1] += self.shapes[b][axis - 1];
                self.define(&format!("concat %v{a} %v{b} axis={axis}"), shape)
            }
            6 => {
                let mut shape = self.shapes[x].clone();
                let mut widths = vec![[0, 0]; shape.len() + 1];
                let axis = self.random.usize(..shape.len());
                widths[axis + 1] = [1, 2];
                shape[axis] += 3;
                self.define(&format!("pad %v{x} mode=constant widths={widths:?}"), shape)
            }
            _ if self.is_quantized => self.dense(x, 9),
            _ => self.define(&format!("softmax %v{x} axis={} beta=1.0", self.shapes[x].len()), self.shapes[x].clone()),
        }
    }

    /// The attribute, the taps and the result's spatial shape.
    fn window(&mut self, x: usize, keeps_size: bool, dilates: bool) -> (String, Vec<usize>, Vec<usize>) {
        let mut axes = Vec::new();
        let mut all_taps = Vec::new();
        let mut shape = Vec::new();
        let is_plain = self.random.bool();
        for len in self.shapes[x].clone().split_last().unwrap().1 {
            let taps = if is_plain { 3 } else { self.pick(&[1, 2, 3, 5]) };
            let stride = if keeps_size || *len < 12 { 1 } else { self.pick(&[1, 1, 2, 3]) };
            let dilation = if is_plain || !dilates { 1 } else { self.pick(&[1, 2]) };
            let span = (taps - 1) * dilation + 1;
            let padding = if keeps_size || *len < 12 { span - 1 } else { self.random.usize(..span) };
            let before = self.random.usize(..=padding);
            axes.push(format!("{taps} stride {stride} dilation {dilation} pad [{before},{}]", padding - before));
            all_taps.push(taps);
            shape.push((len + padding - span) / stride + 1);
        }
        (format!("window=[{}]", axes.join(",")), all_taps, shape)
    }

    fn pool(&mut self, x: usize) -> usize {
        let (window, _, mut shape) = self.window(x, false, false);
        shape.extend(self.shapes[x].last());
        let kind = self.pick(&["max", "max", "average"]);
        self.define(&format!("pool %v{x} kind={kind} {window}"), shape)
    }

    fn convolution(&mut self, x: usize, is_depthwise: bool, keeps_size: bool) -> usize {
        let (window, taps, mut shape) = self.window(x, keeps_size, true);
        let channels = *self.shapes[x].last().unwrap();
        let (groups, filters) = if is_depthwise { (channels, channels) } else { (1, self.pick(&[5, 8, 19, 32])) };
        shape.push(filters);
        let weights = [&[filters], &taps[..], &[channels / groups]].concat();
        self.layer("conv", x, &weights, &format!("{window} groups={groups}"), shape)
    }

    fn dense(&mut self, x: usize, filters: usize) -> usize {
        let mut shape = self.shapes[x].clone();
        let channels = std::mem::replace(shape.last_mut().unwrap(), filters);
        self.layer("fully_connected", x, &[filters, channels], "asymmetric=false", shape)
    }

    fn layer(&mut self, op: &str, x: usize, weights: &[usize], attributes: &str, shape: Vec<usize>) -> usize {
        let scale = 0.012 / (weights[1..].iter().product::<usize>() as f32).sqrt();
        let values = (0..weights.iter().product()).map(|_: usize| self.random.i8(-127..));
        let constant = match self.is_quantized {
            true => format!("i8<{scale},0>{weights:?} {:?}", values.collect::<Vec<_>>()),
            false => format!("f32{weights:?} {:?}", values.map(|value| f32::from(value) * scale).collect::<Vec<_>>()),
        };
        let weights = self.define(&format!("constant {constant}"), Vec::new());
        let ty = format!("{}{:?}", self.element(), [&[1], &shape[..]].concat());
        self.define(&format!("{op} %v{x} %v{weights} {attributes} : {ty}"), shape)
    }
}

/// The least budget, as the refusal of none at all gives it.
fn least_budget(model: &Model, small: bool) -> usize {
    let refusal =
        generate(model, &Options { small, ram_budget: Some(0), ..Options::default() }).unwrap_err().to_string();
    refusal.split_once("it needs ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok()).expect(&refusal)
}

/// `TENON_C_SEEDS` asks for more networks.
fn check(is_quantized: bool) {
    let mut banded = 0;
    for seed in 0..2 * std::env::var("TENON_C_SEEDS").map_or(1, |seeds| seeds.parse::<u64>().unwrap()) {
        let model = Network::draw(2 * seed + u64::from(is_quantized), is_quantized);
        let inputs = inputs(&model);
        let mut random = Rng::with_seed(seed);
        let small = seed % 2 == 1;
        let within = |budget| generate(&model, &Options { small, ram_budget: Some(budget), ..Options::default() });
        let unbounded = within(usize::MAX).unwrap();
        let expected = match is_quantized {
            true => Interpreter::new(&model).run(&inputs).unwrap(),
            false => Build::named("sanitizers").run_code(&unbounded, &model, &inputs, 1).unwrap(),
        };

        let least = least_budget(&model, small);
        assert!(within(least - 1).is_err(), "seed {seed}: less than {least} fits");
        let budgets = [least, random.usize(least..=(least + unbounded.arena_bytes) / 2), unbounded.arena_bytes];
        let codes = budgets.map(|budget| within(budget).unwrap());
        assert!(codes.iter().zip(budgets).all(|(code, budget)| code.arena_bytes <= budget), "seed {seed}");
        let code = &codes[random.usize(..2)];
        banded += usize::from(code.source.contains("turns[turn]"));
        let outputs = Build::named("sanitizers").run_code(code, &model, &inputs, 1);
        let outputs = outputs.unwrap_or_else(|message| panic!("seed {seed}: {message}"));
        assert!(outputs.iter().zip(&expected).all(|(got, want)| got.bytes() == want.bytes()), "seed {seed}");
    }
    assert!(banded > 0, "no network ran in bands");
}

#[test]
fn int8_networks_keep_their_bits() {
    check(true);
}

#[test]
fn float_networks_keep_their_bits() {
    check(false);
}
