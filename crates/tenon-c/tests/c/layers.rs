//! Seeded convolutions, matrix products and pools, of sizes that leave every kind of partial tile.

use std::fmt::Write;

use fastrand::Rng;

use crate::build::{agrees_with_interpreter, model};

#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    Float,
    Int8,
    Uint8,
    Int16,
    Hybrid,
    Plain,
}

/// A graph of independent layers.
struct Layers {
    random: Rng,
    numbers: Numbers,
    inputs: String,
    nodes: String,
    count: usize,
}

impl Layers {
    fn new(numbers: Numbers, seed: u64) -> Self {
        let random = Rng::with_seed(8 * seed + numbers as u64);
        Self { random, numbers, inputs: String::new(), nodes: String::new(), count: 0 }
    }

    fn check(&self) {
        let results: String = (0..self.count).map(|at| format!(" %y{at}")).collect();
        agrees_with_interpreter(&model(&format!("{}{}return{results}", self.inputs, self.nodes)));
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn convolution(&mut self) {
        let (rank, transposed) = (self.pick(&[1, 2, 2, 2, 3]), self.random.u8(..4) == 0);
        let (groups, inputs, outputs) = match self.random.u8(..4) {
            0 => (self.pick(&[3, 8, 21, 32]), 1, self.pick(&[1, 1, 1, 2])),
            1 => (2, self.pick(&[3, 4]), self.pick(&[5, 16])),
            _ => (1, self.pick(&[1, 3, 8, 13]), self.pick(&[1, 7, 16, 24, 50, 83])),
        };
        let (mut image, mut filter, mut window) = (vec![self.pick(&[1, 1, 2])], vec![groups * outputs], Vec::new());
        for _ in 0..rank {
            let (taps, stride, dilation) =
                (self.pick(&[1, 2, 3, 3, 5]), self.pick(&[1, 1, 2, 3]), self.pick(&[1, 1, 1, 2]));
            let span = (taps - 1) * dilation + 1;
            let least = if transposed { -3 } else { 0 };
            let [before, after] = [(); 2].map(|()| self.random.i32(least..=span as i32 / 2 + i32::from(!transposed)));
            image.push(if transposed { 2 } else { span } + self.random.usize(..if rank == 3 { 3 } else { 24 / rank }));
            filter.push(taps);
            window.push(format!("{taps} stride {stride} dilation {dilation} pad [{before},{after}]"));
        }
        image.push(groups * inputs);
        filter.push(inputs);
        let (name, window) = (if transposed { "conv_transpose" } else { "conv" }, window.join(","));
        self.layer(name, &format!("window=[{window}] groups={groups}"), &image, &filter, 0);
    }

    fn fully_connected(&mut self) {
        let (rows, depth, columns) =
            (self.pick(&[1, 2, 7, 29]), self.pick(&[1, 6, 32, 75]), self.pick(&[1, 10, 32, 70, 131]));
        let asymmetric = self.random.bool();
        self.layer("fully_connected", &format!("asymmetric={asymmetric}"), &[rows, depth], &[columns, depth], 0);
    }

    fn matmul(&mut self) {
        let (rows, depth, columns) = (self.pick(&[1, 5, 18]), self.pick(&[3, 16, 40]), self.pick(&[2, 16, 35]));
        let transposed = [self.numbers != Numbers::Hybrid && self.random.bool(), self.random.bool()];
        let matrix = |[a, b]: [usize; 2], swapped| if swapped { [b, a] } else { [a, b] };
        let batches = if self.numbers == Numbers::Hybrid { [2, 3] } else { self.pick(&[[2, 3], [1, 3], [2, 1]]) };
        let left = [batches, matrix([rows, depth], transposed[0])].concat();
        let right = [self.pick(&[[1, 1], [2, 1], [1, 3], [2, 3]]), matrix([depth, columns], transposed[1])].concat();
        let attributes = format!("transpose_a={} transpose_b={}", transposed[0], transposed[1]);
        self.layer("matmul", &attributes, &left, &right, 3 - usize::from(transposed[1]));
    }

    /// Pools, which only quantized numbers have kernels of their own for.
    fn pool(&mut self) {
        let element = match self.numbers {
            Numbers::Int8 => "i8<0.1,5>",
            Numbers::Uint8 => "u8<0.1,5>",
            Numbers::Int16 => "i16<0.1,0>",
            _ => return,
        };
        let (at, kind, is_padded) = (self.count, self.pick(&["max", "average"]), self.random.u8(..3) == 0);
        let [(height, down), (width, across)] = [(); 2].map(|()| {
            let (taps, stride) = (self.pick(&[1, 2, 2, 3, 5, 17]), self.pick(&[1, 2, 3]));
            let padding = if is_padded { taps / 2 } else { 0 };
            (taps + self.random.usize(..6), format!("{taps} stride {stride} pad [{padding},{padding}]"))
        });
        let shape = [self.pick(&[1, 2]), height, width, self.pick(&[1, 7, 16, 22])];
        writeln!(self.inputs, "%x{at} = input {element}{shape:?}").unwrap();
        writeln!(self.nodes, "%y{at} = pool %x{at} kind={kind} window=[{down},{across}]").unwrap();
        self.count += 1;
    }

    fn layer(&mut self, op: &str, attributes: &str, x: &[usize], weights: &[usize], filter_axis: usize) {
        let (at, filters, zero) = (self.count, weights[filter_axis], self.random.i32(-128..128));
        let scales: Vec<f32> = (0..filters).map(|_| 0.002 + 0.01 * self.random.f32()).collect();
        let by_filter = format!("i8<{scales:?},{:?},{filter_axis}>", vec![0; filters]);
        let (x_type, weight_type, bias_type, result) = match self.numbers {
            Numbers::Float => ("f32".into(), "f32".into(), "f32", None),
            Numbers::Int8 => (format!("i8<0.02,{zero}>"), by_filter, "i32", Some(format!("i8<0.11,{}>", zero / 4))),
            Numbers::Uint8 => {
                (format!("u8<0.02,{}>", zero + 128), "u8<0.007,119>".into(), "i32", Some("u8<0.13,140>".into()))
            }
            Numbers::Int16 => {
                ("i16<0.0001,0>".into(), by_filter, self.pick(&["i32", "i64"]), Some("i16<0.0007,0>".into()))
            }
            Numbers::Hybrid => ("f32".into(), by_filter, "f32", None),
            Numbers::Plain => ("i32".into(), "i32".to_string(), "i32", None::<String>),
        };
        writeln!(self.inputs, "%x{at} = input {x_type}{x:?}").unwrap();
        if self.random.u8(..4) == 0 {
            writeln!(self.inputs, "%w{at} = input {weight_type}{weights:?}").unwrap();
        } else {
            let q_values: Vec<i32> = (0..weights.iter().product()).map(|_: usize| self.random.i32(-128..128)).collect();
            let values = if self.numbers == Numbers::Float { "...".into() } else { format!("{q_values:?}") };
            writeln!(self.nodes, "%w{at} = constant {weight_type}{weights:?} {values}").unwrap();
        }
        let mut line = format!("%y{at} = {op} %x{at} %w{at}");
        if op != "matmul" && self.random.bool() {
            writeln!(self.nodes, "%b{at} = constant {bias_type}[{filters}] ...").unwrap();
            write!(line, " %b{at}").unwrap();
        }
        write!(line, " {attributes}").unwrap();
        if let Some(element) = result {
            let alone = model(&format!("{}{}{line}\nreturn %y{at}", self.inputs, self.nodes)).graph;
            write!(line, " : {element}{}", alone.shape(alone.outputs()[0])).unwrap();
        }
        writeln!(self.nodes, "{line}").unwrap();
        self.count += 1;
    }
}

/// `TENON_C_SEEDS` asks for more than one graph of each kind.
fn check(numbers: Numbers, rounds: usize) {
    for seed in 0..std::env::var("TENON_C_SEEDS").map_or(1, |seeds| seeds.parse().unwrap()) {
        let mut layers = Layers::new(numbers, seed);
        for _ in 0..rounds {
            (0..3).for_each(|_| layers.convolution());
            layers.fully_connected();
            layers.matmul();
            layers.pool();
        }
        layers.check();
    }
}

#[test]
fn float() {
    check(Numbers::Float, 4);
}

#[test]
fn int8() {
    check(Numbers::Int8, 4);
}

#[test]
fn uint8() {
    check(Numbers::Uint8, 2);
}

#[test]
fn int16() {
    check(Numbers::Int16, 2);
}

#[test]
fn hybrid() {
    check(Numbers::Hybrid, 4);
}

#[test]
fn plain_integers() {
    check(Numbers::Plain, 1);
}

/// One row has wider tiles than many. Such a tile can be made of whole vectors, and still end in part of a panel.
#[test]
fn one_row_of_whole_vectors() {
    for numbers in [Numbers::Int8, Numbers::Int16] {
        let mut layers = Layers::new(numbers, 0);
        for columns in [8, 12, 20, 24, 40, 48, 56] {
            layers.layer("fully_connected", "asymmetric=false", &[1, 16], &[columns, 16], 0);
        }
        layers.check();
    }
}

/// The weights are large and of one sign, so that full-range inputs take some sums past 32 bits.
#[test]
fn int16_sums_past_32_bits() {
    let (depth, mut random) = (1500, Rng::with_seed(1));
    let weights: Vec<i32> =
        [1, -1, 0].iter().flat_map(|sign| vec![*sign; depth]).map(|sign| sign * 120 + random.i32(-7..8)).collect();
    let layers = |x: &str| {
        format!(
            "%f{x} = fully_connected %{x} %w %b asymmetric=false : i16<0.0002,0>[1,2,3]
             %c{x} = conv %{x} %k %b window=[1] groups=1 : i16<0.0002,0>[1,2,3]
             %g{x} = fully_connected %{x} %w %b asymmetric=false : i16<1.0,0>[1,2,3]"
        )
    };
    agrees_with_interpreter(&model(&format!(
        "%x = input i16<0.0001,0>[1,2,{depth}]
         %high = clamp %x min=3.1 max=inf
         %w = constant i8<0.002,0>[3,{depth}] {weights:?}
         %k = constant i8<0.002,0>[3,1,{depth}] {weights:?}
         %b = constant i64[3] [1000,-70000,5]
         {}
         {}
         return %fx %cx %gx %fhigh %chigh %ghigh",
        layers("x"),
        layers("high")
    )));
}

/// Factors that are too large for a multiplier, that have ties, and that lie a last bit beside a tie.
#[test]
fn dense_layers_round_as_doubles_do() {
    let mut nodes = String::new();
    let scales = [1.0, 2.0, 0.3, 8.0, 10.0, 6.0, 14.0, 100.0, 1e12];
    for (at, scale) in scales.iter().enumerate() {
        for bits in [8, 16] {
            writeln!(
                nodes,
                "%y{bits}_{at} = fully_connected %x{bits} %w asymmetric=false : i{bits}<{scale:?},0>[200,5]"
            )
            .unwrap();
        }
    }
    let results: String = (0..scales.len()).map(|at| format!(" %y8_{at} %y16_{at}")).collect();
    let inputs = "%x8 = input i8<1.0,3>[200,1]\n%x16 = input i16<1.0,0>[200,1]";
    agrees_with_interpreter(&model(&format!(
        "{inputs}\n%w = constant i8<1.0,0>[5,1] [1,-1,3,5,-7]\n{nodes}return{results}"
    )));
}

/// Micro-kernels take several steps of depth, rows and columns at a time, and each remainder has code of its own.
#[test]
fn every_remainder() {
    for numbers in [Numbers::Int8, Numbers::Int16] {
        let mut layers = Layers::new(numbers, 0);
        for size in 1..=8 {
            let image = [1, 3, size + 1, 2 * size];
            layers.layer("conv", "window=[3,2] groups=1", &image, &[2 * size + 1, 3, 2, 2 * size], 0);
        }
        layers.check();
    }
}
