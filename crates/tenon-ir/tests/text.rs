//! The text form, and the verifier's and inference's refusals as seen through it.

use tenon_ir::Graph;

const SAMPLE: &str = r#"%0 = input f32[batch,"image height",8,3]
%1 = input i32[]
%2 = constant f32[4,3,3,3] ...
%3 = conv %0 %2 window=[3 stride 2 pad [1,1],3 dilation 2] groups=1 : f32[batch,div("image height"+1,2),4,4]
%4 = quantize %3 i8<0.5,-3> : i8<0.5,-3>[batch,div("image height"+1,2),4,4]
%5 = tanh %4 : i8<0.0078125,0>[batch,div("image height"+1,2),4,4]
bind %1 ?i0
%6 = slice %0 [1 from ?i0,1,2 from 3 step -2,3] : f32[1,1,2,3]
%7 = non_zero %6 : i64[?1,4]
%8 = constant i8<[0.5,0.25],[0,0],0>[2] [1,-2]
%9 = constant bool[] 1
%10 = if %9 %7 then={
  %0 = input i64[?1,4]
  %1 = concat %0 %0 axis=0 : i64[2*?1,4]
  return %1
} otherwise={
  %0 = input i64[?1,4]
  return %0
} : i64[?2,4]
return %5 %8 %10
"#;

#[test]
fn printing_gives_back_what_was_parsed() {
    assert_eq!(SAMPLE.parse::<Graph>().unwrap().to_string(), SAMPLE);
}

#[test]
fn line_ends_marks_and_comments_do_not_matter() {
    let saved = format!("\u{feff}; größe\n\n{}", SAMPLE.replace('\n', "\t; note\r\n"));
    assert_eq!(saved.parse::<Graph>().unwrap().to_string(), SAMPLE);
}

#[test]
fn faults_are_named() {
    let cases = [
        ("%y = exp %z", "line 2, column 12: %z is not defined"),
        ("%y = reshape %x [5]", "reshape(f32[2,3]): the shape [5] holds another number of elements"),
        ("%y = transpose %x [0,0]", "[0, 0] is not an order of the axes"),
        ("%y = slice %x [2,2 from 2]", "2 positions from 2 in steps of 1 leave an axis of 3"),
        ("%y = exp %x : f32[3,2]", "result 0 of exp is f32[3,2], and its operands make it f32[2,3]"),
        ("%y = tile %x [n,1]", "the symbol n is used before it has a value"),
        ("%y = tile %x [1000000,1000000]", "above the limit of 16 GiB"),
    ];
    for (line, expected) in cases {
        let error = format!("%x = input f32[2,3]\n{line}\nreturn %y").parse::<Graph>().unwrap_err();
        assert!(error.cause().contains(expected), "{line}: {error}");
    }
}
