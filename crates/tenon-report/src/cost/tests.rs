use tenon_ir::{Graph, Model, Module};

use super::*;

fn graph(text: &str) -> Graph {
    text.parse().unwrap()
}

fn figures(graph: &Graph) -> [Option<u64>; 2] {
    let costs = Costs::new(graph);
    [costs.macs(), costs.peak().map(|peak| peak.bytes)]
}

fn layer(input: &str, rest: &str) -> Graph {
    graph(&format!(
        "%x = input f32{input}\n%w = constant f32[3,2] [1,2,3,4,5,6]\n\
         %y = fully_connected %x %w asymmetric=false\n{rest}\n"
    ))
}

/// A loop over `%i`, `%n` and a row `%h` of 2 floats, whose body widens the row to 100 floats and back.
fn looped(first: &str, condition: &str, next: &str) -> Graph {
    let inputs = "%i = input i32[]\n%n = input i32[]\n%h = input f32[1,2]\n%w = input f32[100,2]";
    graph(&format!(
        "%x = input f32[1,2]\n%given = input i32[]\n%ten = constant i32[] 10\n%w = constant f32[100,2] 0.5\n\
         %zero = constant i32[] 0\n\
         %i %n %y %w1 = while {first} %x %w condition={{\n{inputs}\n%three = constant i32[] 3\n{condition}\n\
         return %more\n}} body={{\n{inputs}\n%wide = fully_connected %h %w asymmetric=false\n\
         %narrow = slice %wide [1,2]\n%one = constant i32[] 1\n%four = constant i32[] 4\n%j = {next}\n\
         return %j %n %narrow %w\n}}\nreturn %y\n"
    ))
}

#[test]
fn counts_one_sample() {
    assert_eq!(figures(&layer("[batch,5,2]", "%z = tanh %y\nreturn %z")), [Some(5 * 3 * 2), Some(2 * 5 * 3 * 4)]);
}

#[test]
fn does_not_guess_other_dynamic_dims() {
    assert_eq!(figures(&layer("[1,length,2]", "return %y")), [None, None]);
}

#[test]
fn a_fused_activation_and_a_reshape_take_no_memory() {
    let graph = layer("[5,2]", "%r = reshape %y [15]\n%z = clamp %r min=0.0 max=inf\nreturn %z");
    assert_eq!(figures(&graph)[1], Some((5 * 2 + 5 * 3) * 4));
    assert_eq!(Vec::from_iter(Costs::new(&graph).ops()), ["fully_connected", "reshape"]);
}

#[test]
fn an_activation_is_an_op_if_its_operand_is_read_again() {
    let graph = layer("[5,2]", "%z = clamp %y min=0.0 max=inf\nreturn %y %z");
    assert_eq!(figures(&graph)[1], Some(2 * 5 * 3 * 4));
    assert_eq!(Vec::from_iter(Costs::new(&graph).ops()), ["fully_connected", "clamp"]);
}

#[test]
fn a_loop_counts_each_iteration() {
    let both = "%a = less %i %n\n%b = less %i %three\n%more = and %a %b";
    for (first, condition, next, iterations) in [
        ("%zero %ten", "%more = less %i %n", "add %i %one", Some(10)),
        ("%zero %ten", "%more = less_equal %i %n", "add %one %i", Some(11)),
        ("%zero %ten", "%more = greater %n %i", "add %i %four", Some(3)),
        ("%ten %zero", "%more = greater %i %n", "sub %i %one", Some(10)),
        ("%ten %zero", "%more = less %i %n", "add %i %one", Some(0)),
        ("%zero %ten", both, "add %i %one", Some(3)),
        ("%zero %given", both, "add %i %one", None),
        ("%given %ten", "%more = less %i %n", "add %i %one", None),
        ("%zero %ten", "%more = less %i %n", "sub %i %one", None),
        ("%zero %ten", "%more = less %i %n", "mul %i %four", None),
    ] {
        let (graph, expected) = (looped(first, condition, next), iterations.map(|count| count * 200));
        assert_eq!(figures(&graph)[0], expected, "{first}; {condition}; {next}");
        assert_eq!(Costs::new(&graph).layers()[0].macs, expected);
    }
}

#[test]
fn the_peak_may_be_in_a_loop_and_leaves_out_its_weights() {
    let graph = looped("%zero %given", "%more = less %i %n", "add %i %one");
    let peak = Costs::new(&graph).peak().unwrap();
    // The counter, its limit, the row and the wide row.
    assert_eq!((peak.bytes, peak.node.unwrap().op.name()), (4 + 4 + 8 + 400, "fully_connected"));
}

#[test]
fn a_branch_counts_its_costlier_side() {
    let side = |rows: usize| {
        format!(
            "{{\n%a = input f32[1,2]\n%w = constant f32[{rows},2] 0.5\n%y = fully_connected %a %w asymmetric=false\n\
             %z = slice %y [1,1]\nreturn %z\n}}"
        )
    };
    let text = format!(
        "%c = input bool[]\n%x = input f32[1,2]\n%y = if %c %x then={} otherwise={}\nreturn %y\n",
        side(3),
        side(7)
    );
    assert_eq!(figures(&graph(&text)), [Some(14), Some(1 + 8 + 7 * 4 + 4)]);
}

#[test]
fn entries_share_their_weights() {
    let entry = |input| Model::new(layer(input, "return %y"), ["x"], ["y"]);
    let module = Module { entries: vec![entry("[1,2]"), entry("[9,2]")] };
    assert_eq!(Weights::of(&module), Weights { parameters: 6, bytes: 24 });
}
