//! What the memory planner saves.

use tenon_c::Options;

use crate::build::{generate, model};

fn arena_bytes(text: &str) -> usize {
    generate(&model(text), &Options { small: true, ..Options::default() }).unwrap().arena_bytes
}

#[test]
fn moves_are_views_and_parts_are_written_in_place() {
    let text = "%x = input f32[8,64]
        %a %b = split %x axis=1 sizes=[40,24]
        %c = exp %a
        %d = tanh %b
        %e = concat %d %c axis=1
        %f = pad %e mode=constant widths=[[1,1],[0,0]]
        %y = reshape %f [640]
        return %y";
    assert_eq!(arena_bytes(text), 0);
}

#[test]
fn a_result_overwrites_an_operand_that_is_not_needed_again() {
    let text = "%x = input f32[8,64]
        %a = exp %x
        %b = softmax %a axis=1 beta=1.0
        %c = normalize %b kind=rms axes=[1] epsilon=0.1
        %y = reduce %c kind=sum axes=[1]
        return %y";
    assert_eq!(arena_bytes(text), 8 * 64 * 4);
}

#[test]
fn one_branch_ends_before_the_next_starts() {
    let text = "%x = input f32[256]
        %a = softmax %x axis=0 beta=1.0
        %b = softmax %x axis=0 beta=2.0
        %c = softmax %x axis=0 beta=3.0
        %p = reduce %a kind=max axes=[0]
        %q = reduce %b kind=max axes=[0]
        %r = reduce %c kind=max axes=[0]
        return %p %q %r";
    assert_eq!(arena_bytes(text), 256 * 4);
}

#[test]
fn a_residual_block_needs_one_image_and_a_few_rows() {
    let text = "%x = input i8<0.1,0>[1,32,32,16]
        %w = constant i8<0.01,0>[16,3,3,16] ...
        %a = conv %x %w window=[3 pad [1,1],3 pad [1,1]] groups=1
        %b = conv %a %w window=[3 pad [1,1],3 pad [1,1]] groups=1
        %c = conv %b %w window=[3 pad [1,1],3 pad [1,1]] groups=1
        %d = add %a %c
        %y = reduce %d kind=mean axes=[1,2]
        return %y";
    // Three rows for each convolution's input, and the padded copy of those of one, and its stage.
    assert_eq!(arena_bytes(text), 32 * 32 * 16 + 3 * 3 * 32 * 16 + 3 * 34 * 16 + 8 * 9 * 16 + 64);
}

#[test]
fn a_chain_through_a_bottleneck_needs_only_its_largest_pair() {
    let widths = [64, 128, 128, 8, 128, 128, 64];
    let layer = |(at, pair): (usize, &[usize])| {
        let weights = format!("%w{at} = constant f32[{},{}] ...", pair[1], pair[0]);
        format!("{weights}\n%x{} = fully_connected %x{at} %w{at} asymmetric=false\n", at + 1)
    };
    let layers: String = widths.windows(2).enumerate().map(layer).collect();
    assert_eq!(arena_bytes(&format!("%x0 = input f32[1,64]\n{layers}return %x6")), 2 * 128 * 4);
}

#[test]
fn the_wide_tensors_of_an_inverted_residual_block_never_exist_whole() {
    let (row, rows_in_ring) = (47 * 136 * 4, 3);
    assert_eq!(arena_bytes(include_str!("graphs/blocks.ir")), rows_in_ring * row + row);
}
