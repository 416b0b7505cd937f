//! A model from IR text, data for it, and a target.

use tenon_eval::Interpreter;
use tenon_ir::{DType, Graph, Model, Op, Origin, Result, Tensor, Type, Value};
use tenon_passes::target::{Support, Target};
use tenon_quantize::{Data, Options, Report, Sample, quantize, retype_ports};

/// Has every kernel but the integer form of `exp`. Its integer softmax, GELU and hard swish are slow.
pub(crate) struct Device;

impl Target for Device {
    fn name(&self) -> &str {
        "the device"
    }

    fn support(&self, _: &Graph, op: &Op, _: &[Value], results: &[Type]) -> Support {
        if op.name() == "exp" && results[0].is_quantized() {
            Support::Missing(tenon_ir::error!("no kernel"))
        } else {
            Support::Kernel
        }
    }

    fn is_slow_on_integers(&self, _: &Graph, op: &Op, _: &[Value], _: &[Type]) -> bool {
        ["softmax", "gelu", "hard_swish"].contains(&op.name())
    }

    fn makes_lookup_table(&self, op: &Op) -> bool {
        op.name() == "gelu"
    }
}

pub(crate) struct Bench {
    pub(crate) model: Model,
    /// Makes an input's element from a number that is uniform from 0 to 1.
    draw: fn(f32) -> f32,
}

impl Bench {
    /// The weights that `...` stands for are random. Each node is named by its op and its number among those: `conv1`.
    pub(crate) fn new(text: &str) -> Self {
        let (mut random, mut names) = (fastrand::Rng::with_seed(1), Vec::new());
        let fill = |line: &str| match line.trim().strip_suffix("] ...").and_then(|line| line.split_once('[')) {
            Some((_, shape)) => {
                let count: usize = shape.split(',').map(|size| size.parse::<usize>().unwrap()).product();
                line.replace("...", &format!("{:?}", (0..count).map(|_| random.f32() - 0.5).collect::<Vec<_>>()))
            }
            None => line.to_owned(),
        };
        let graph: Graph = text.lines().map(fill).collect::<Vec<_>>().join("\n").parse().unwrap();
        let graph = tenon_eval::builder().rewrite(graph, &mut |b, site| {
            names.push(site.op.name());
            let number = names.iter().filter(|&&name| name == site.op.name()).count();
            b.set_origin(Origin::new(&format!("{}{number}", site.op.name())));
            Ok(None)
        });
        let graph = graph.unwrap();
        let ports = |letter, count| (0..count).map(move |position| format!("{letter}{position}"));
        let (inputs, outputs) = (ports('x', graph.inputs().len()), ports('y', graph.outputs().len()));
        Self { model: Model::new(graph, inputs, outputs), draw: |uniform| uniform * 2.0 - 1.0 }
    }

    pub(crate) fn drawing(self, draw: fn(f32) -> f32) -> Self {
        Self { draw, ..self }
    }

    pub(crate) fn samples(&self, seed: u64) -> Vec<Sample> {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut input = |(_, value): (&str, Value)| {
            let ty = self.model.graph.ty(value);
            let shape = ty.shape.sizes().unwrap();
            let numbers = (0..shape.iter().product()).map(|_| (self.draw)(random.f32()).into());
            Tensor::from_f64s(ty.dtype, shape, numbers)
        };
        let sample = |position| Sample {
            name: format!("sample {position}"),
            inputs: self.model.named_inputs().map(&mut input).collect(),
        };
        (0..64).map(sample).collect()
    }

    pub(crate) fn quantize_on(&self, options: &Options, samples: Vec<Sample>) -> Result<(Model, Report)> {
        let (model, report) = quantize(
            self.model.clone(),
            &self.model,
            &Device,
            options,
            Data::Calibration(&samples),
            &|_, _, _| Ok(()),
        )?;
        let model = retype_ports(model, &options.ports)?;
        model.verify().unwrap();
        Ok((model, report))
    }

    pub(crate) fn quantize(&self, options: &Options) -> Result<(Model, Report)> {
        self.quantize_on(options, self.samples(2))
    }

    /// The first output's elements over new samples, from the quantized model and from the float one.
    pub(crate) fn pairs(&self, quantized: &Model) -> Vec<(f32, f32)> {
        let run = |model: &Model| {
            let mut interpreter = Interpreter::new(model);
            let feed = |(tensor, (_, input)): (&Tensor, (&str, Value))| match model.graph.ty(input) {
                ty if ty.is_quantized() => tenon_eval::quantize(tensor, &ty.element()).unwrap(),
                _ => tensor.clone(),
            };
            let call = |sample: Sample| {
                let inputs: Vec<Tensor> = sample.inputs.iter().zip(model.named_inputs()).map(feed).collect();
                tenon_eval::dequantize(&interpreter.run(&inputs).unwrap()[0]).unwrap().to_f32s()
            };
            self.samples(3).into_iter().flat_map(call).collect::<Vec<f32>>()
        };
        run(quantized).into_iter().zip(run(&self.model)).collect()
    }

    pub(crate) fn sqnr(&self, quantized: &Model) -> f32 {
        sqnr(self.pairs(quantized))
    }
}

pub(crate) fn sqnr(pairs: impl IntoIterator<Item = (f32, f32)>) -> f32 {
    let add = |(noise, signal), (got, want): (f32, f32)| {
        (noise + f64::from(got - want).powi(2), signal + f64::from(want).powi(2))
    };
    let (noise, signal): (f64, f64) = pairs.into_iter().fold((0.0, 0.0), add);
    10.0 * (signal / noise).log10() as f32
}

/// Each node that is no constant, as its op and the type of its result.
pub(crate) fn ops(model: &Model) -> String {
    let nodes = model.graph.nodes().iter().filter(|node| !matches!(node.op, Op::Constant(_)));
    let words = nodes.map(|node| format!("{}:{}", node.op.name(), model.graph.dtype(node.outputs[0])));
    words.collect::<Vec<_>>().join(" ")
}

/// The types of the operands of the first node that applies `op`, and then that of its result.
pub(crate) fn types_at<'a>(model: &'a Model, op: &str) -> Vec<&'a Type> {
    let node = model.graph.nodes().iter().find(|node| node.op.name() == op).unwrap();
    model.graph.types(&[&node.inputs[..], &node.outputs].concat())
}

pub(crate) fn exceptions(report: &Report) -> Vec<(&str, DType)> {
    report.exceptions.iter().map(|exception| (exception.node.as_str(), exception.dtype)).collect()
}

pub(crate) const CNN: &str = "
    %x = input f32[1,8,8,3]
    %w1 = constant f32[16,3,3,3] ...
    %b1 = constant f32[16] ...
    %c1 = conv %x %w1 %b1 window=[3 pad [1,1],3 pad [1,1]] groups=1
    %r1 = clamp %c1 min=0 max=inf
    %w2 = constant f32[16,3,3,1] ...
    %c2 = conv %r1 %w2 window=[3 pad [1,1],3 pad [1,1]] groups=16
    %s = add %c2 %r1
    %p = pool %s kind=max window=[2 stride 2,2 stride 2]
    %f = reshape %p [1,256]
    %w3 = constant f32[10,256] ...
    %y = fully_connected %f %w3 asymmetric=false
    return %y";
