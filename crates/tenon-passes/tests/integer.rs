//! `fuse_qdq` makes integer ops, keeps the scales, and computes what the simulation does to within one step.

use tenon_eval::Interpreter;
use tenon_ir::{DType, Graph, Model, Op, Tensor, Type, Value};
use tenon_passes::integer::fuse_qdq;
use tenon_passes::target::{Support, Target};

/// Has every kernel but the integer form of one op.
struct Lacking(&'static str);

impl Target for Lacking {
    fn name(&self) -> &str {
        "the test target"
    }

    fn support(&self, _: &Graph, op: &Op, _: &[Value], results: &[Type]) -> Support {
        if op.name() == self.0 && results[0].is_quantized() {
            Support::Missing(tenon_ir::error!("no kernel"))
        } else {
            Support::Kernel
        }
    }
}

fn run(graph: &Graph) -> Vec<f32> {
    let ty = graph.ty(graph.inputs()[0]);
    let shape = ty.shape.sizes().unwrap();
    let numbers = (0..shape.iter().product::<usize>()).map(|i| (i * 37 % 101) as f64);
    let input =
        Tensor::from_f64s(ty.dtype, shape, numbers.map(|n| if ty.dtype == DType::F32 { n / 25.0 - 2.0 } else { n }));
    Interpreter::new(&Model::new(graph.clone(), ["x"], ["y"])).run(&[input]).unwrap()[0].to_f32s()
}

/// Each node that is no constant, as its op and the element of its result.
fn fused(text: &str, target: Lacking) -> Vec<String> {
    let simulated: Graph = text.parse().unwrap();
    let graph = fuse_qdq(simulated.clone(), &target).unwrap();
    graph.verify().unwrap();
    assert_eq!(graph.types(graph.outputs()), simulated.types(simulated.outputs()));
    for (got, expected) in run(&graph).into_iter().zip(run(&simulated)) {
        assert!((got - expected).abs() <= 1.0, "the quantized value {got} should be {expected} in\n{graph}");
    }
    let nodes = graph.nodes().iter().filter(|node| !matches!(node.op, Op::Constant(_)));
    nodes.map(|node| format!("{} {}", node.op.name(), graph.ty(node.outputs[0]).element())).collect()
}

const CHANNELS_FIRST_CONV: &str = "
    %x = input f32[1,2,3,3]
    %q = quantize %x u8<0.02,120>
    %d = dequantize %q
    %t = transpose %d [0,2,3,1]
    %w = constant i8<[0.01,0.03],[0,0],0>[2,2,1,1] [100,-50,20,127]
    %wd = dequantize %w
    %wt = transpose %wd [0,2,3,1]
    %b = constant i32<[0.0002,0.0006],[0,0],0>[2] [500,-700]
    %bd = dequantize %b
    %c = conv %t %wt %bd window=[1,1] groups=1
    %n = transpose %c [0,3,1,2]
    %r = clamp %n min=0 max=inf
    %y = quantize %r u8<0.03,0>
    return %y";

#[test]
fn a_convolution_between_transposes_becomes_signed_and_loses_its_idle_relu() {
    let expected = [
        "quantize i8<0.02,-8>",
        "transpose i8<0.02,-8>",
        "conv i8<0.03,-128>",
        "transpose i8<0.03,-128>",
        "quantize u8<0.03,0>",
    ];
    assert_eq!(fused(CHANNELS_FIRST_CONV, Lacking("")), expected);
}

#[test]
fn an_op_without_a_kernel_stays_float() {
    assert!(fused(CHANNELS_FIRST_CONV, Lacking("conv")).contains(&"conv f32".to_owned()));
}

#[test]
fn trained_weights_with_a_zero_point_take_the_unsigned_kernel() {
    let text = "
        %x = input f32[4,2]
        %q = quantize %x u8<0.02,120>
        %d = dequantize %q
        %w = constant f32[2,3] [0.5,-0.2,0.9,1.3,0.1,-0.3]
        %wq = quantize %w u8<0.007,50>
        %wd = dequantize %wq
        %p = matmul %d %wd transpose_a=false transpose_b=false
        %b = constant f32[1,3] [0.25,-1,0.5]
        %s = add %b %p
        %r = clamp %s min=0 max=1
        %y = quantize %r u8<0.03,100>
        return %y";
    assert_eq!(
        fused(text, Lacking("")),
        ["quantize u8<0.02,120>", "fully_connected u8<0.03,100>", "clamp u8<0.03,100>"]
    );
}

#[test]
fn a_join_gives_its_scale_to_the_ops_before_it() {
    let text = "
        %x = input i8<0.05,3>[2,8]
        %d = dequantize %x
        %s = add %d %d
        %j = concat %s %d axis=1
        %y = quantize %j i8<0.1,-20>
        return %y";
    assert_eq!(fused(text, Lacking("")), ["add i8<0.1,-20>", "quantize i8<0.1,-20>", "concat i8<0.1,-20>"]);
}

#[test]
fn a_fixed_scale_is_used_only_where_it_is_as_fine_as_the_source_asks() {
    let sigmoid = |element| {
        format!(
            "%x = input i8<0.05,110>[64]\n%d = dequantize %x\n%s = sigmoid %d\n%y = quantize %s {element}\nreturn %y"
        )
    };
    let coarse = fused(&sigmoid("i8<0.004,-128>"), Lacking(""));
    assert_eq!(coarse, ["sigmoid i8<0.00390625,-128>", "quantize i8<0.004,-128>"]);
    let fine = fused(&sigmoid("i8<0.001,-128>"), Lacking(""));
    assert_eq!(fine, ["dequantize f32", "sigmoid f32", "quantize i8<0.001,-128>"]);
}

#[test]
fn plain_integers_between_operators_get_their_scale_back() {
    let text = "
        %x = input f32[2,8]
        %q = quantize %x i8<0.02,0>
        %bits = retype %q i8
        %flat = reshape %bits [16]
        %q_values = retype %flat i8<0.02,0>
        %d = dequantize %q_values
        %m = mul %d %d
        %y = quantize %m i8<0.02,-128>
        return %y";
    assert_eq!(fused(text, Lacking("")), ["quantize i8<0.02,0>", "reshape i8<0.02,0>", "mul i8<0.02,-128>"]);
}

#[test]
fn a_bias_too_large_for_the_accumulator_keeps_the_layer_float() {
    let text = "
        %x = input i8<0.00001,0>[1,2]
        %d = dequantize %x
        %w = constant i8<0.00001,0>[1,2] [1,2]
        %wd = dequantize %w
        %b = constant f32[1] [5]
        %p = fully_connected %d %wd %b asymmetric=false
        %y = quantize %p i8<0.1,0>
        return %y";
    assert!(fused(text, Lacking("")).contains(&"fully_connected f32".to_owned()));
}

#[test]
fn one_number_for_all_channels_is_a_bias_too() {
    let text = "
        %x = input i8<0.02,0>[4,2]
        %d = dequantize %x
        %w = constant i8<0.01,0>[3,2] [1,2,-30,40,50,-60]
        %wd = dequantize %w
        %p = fully_connected %d %wd asymmetric=false
        %b = constant f32[1,1] 0.5
        %s = add %p %b
        %y = quantize %s i8<0.02,0>
        return %y";
    assert_eq!(fused(text, Lacking("")), ["fully_connected i8<0.02,0>"]);
}

/// As Keras and PyTorch leave it after training: the weights are rounded, and the batch norm is not folded into them.
#[test]
fn a_batch_norm_goes_into_the_scales_of_a_quantized_convolution() {
    let batch_norm = "%gain = constant f32[1,2,1,1] [1.5,-0.25]
        %scaled = mul %n %gain
        %shift = constant f32[1,2,1,1] [0.125,2]
        %normal = add %scaled %shift
        %r = clamp %normal";
    let ops = fused(&CHANNELS_FIRST_CONV.replace("%r = clamp %n", batch_norm), Lacking(""));
    assert_eq!(ops, fused(CHANNELS_FIRST_CONV, Lacking("")));
}

#[test]
fn unsigned_levels_between_float_ops_become_signed() {
    let text = "%x = input f32[8]\n%q = quantize %x u8<0.02,120>\n%d = dequantize %q\n%y = erf %d\nreturn %y";
    assert_eq!(fused(text, Lacking("")), ["quantize i8<0.02,-8>", "dequantize f32", "erf f32"]);
}
