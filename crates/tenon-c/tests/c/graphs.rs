//! Every op, in the graphs under `graphs/`.

use std::fmt::Write;

use tempfile::TempDir;
use tenon_c::Options;
use tenon_ir::op::{Binary, Compare, Unary};
use tenon_ir::{DType, State, Tensor};

use crate::build::{Build, agrees_in, agrees_with_interpreter, generate, model, succeed, write};

macro_rules! graphs {
    ($($name:ident)+) => {
        const ALL: &[&str] = &[$(include_str!(concat!("graphs/", stringify!($name), ".ir"))),+];
    $(
        #[test]
        fn $name() {
            agrees_with_interpreter(&model(include_str!(concat!("graphs/", stringify!($name), ".ir"))));
        }
    )+};
}

graphs! { blocks chains control conversions indexing movement networks quantized reductions spatial }

/// A graph that returns the result of each line.
fn returning_all(operands: &str, lines: impl IntoIterator<Item = String>) -> String {
    let (mut text, mut results) = (format!("{operands}\n"), String::new());
    for (number, line) in lines.into_iter().enumerate() {
        writeln!(text, "%r{number} = {line}").unwrap();
        write!(results, " %r{number}").unwrap();
    }
    format!("{text}return{results}\n")
}

#[test]
fn float_functions_meet_special_values() {
    let operands = "%some = input f32[57]
        %small = constant f32[8] [0.0,-0.0,0.5,-1.5,2.5,1e-6,-1e-4,0.24]
        %large = constant f32[10] [6.0,-7.0,30.0,-50.0,88.5,-200.0,1e30,inf,NaN,-1e30]
        %x = concat %some %small %large axis=0
        %y = slice %x [75 from 74 step -1]";
    let unary =
        Unary::ALL.iter().filter(|kind| !matches!(kind, Unary::Not | Unary::Softplus)).map(|kind| format!("{kind} %x"));
    let binary = Binary::ALL.iter().take_while(|kind| **kind != Binary::And).map(|kind| format!("{kind} %x %y"));
    let compare = Compare::ALL.iter().flat_map(|kind| [format!("{kind} %x %y"), format!("{kind} %x %x")]);
    agrees_with_interpreter(&model(&returning_all(operands, unary.chain(binary).chain(compare))));
}

#[test]
fn integers_wrap_and_round_as_defined() {
    for dtype in [DType::I8, DType::U16, DType::I64] {
        let (lowest, highest) = dtype.range().unwrap().into_inner();
        let operands = format!(
            "%some = input {dtype}[1,9]
            %ends = constant {dtype}[1,4] [{lowest},{highest},0,1]
            %x = concat %some %ends axis=1
            %y = constant {dtype}[7,1] [1,2,7,64,-1,-3,{highest}]"
        );
        let unary = Unary::ALL[..4].iter().map(|kind| format!("{kind} %x"));
        let binary = Binary::ALL.iter().filter(|kind| **kind != Binary::Atan2).map(|kind| format!("{kind} %x %y"));
        let compare = Compare::ALL.iter().map(|kind| format!("{kind} %x %y"));
        agrees_with_interpreter(&model(&returning_all(&operands, unary.chain(binary).chain(compare))));
    }
}

#[test]
fn the_source_is_cpp_too() {
    agrees_in(&[Build::named("c++")], &model(include_str!("graphs/networks.ir")));
    let folder = TempDir::new().unwrap();
    for graph in ALL {
        write(folder.path(), "model", &generate(&model(graph), &Options::default()).unwrap());
        succeed(folder.path(), "c++ -std=c++11 -Wall -Wextra -pedantic -Werror -fsyntax-only -x c++ model.c");
    }
}

#[test]
fn states_carry_over_and_may_swap() {
    let mut model = model(
        "%x = input f32[1,3]
        %a = input f32[2,3]
        %b = input f32[2,3]
        %cache = input f32[4,3]
        %sum = add %a %x
        %next = update_slice %cache %x starts=[2,0]
        return %a %next %b %sum %next",
    );
    model.inputs.truncate(1);
    model.outputs.truncate(2);
    let state = |rows: usize, first: u16| State {
        name: first.to_string(),
        initial: Tensor::new([rows, 3], (first..).take(3 * rows).map(f32::from).collect()),
    };
    model.states = vec![state(2, 10), state(2, 20), state(4, 30)];
    agrees_with_interpreter(&model);
}

#[test]
fn random_numbers_follow_their_distribution_and_change() {
    let model = model(
        "%u = random distribution=uniform shape=[4000] seed=1
        %n = random distribution=normal shape=[4000] seed=1
        return %u %n",
    );
    let [first, second] = [1, 2].map(|runs| Build::named("plain").run(&model, &[], runs).unwrap());
    assert_ne!(first, second);
    for (numbers, expected) in first.iter().zip([[0.5, 1.0 / 3.0], [0.0, 1.0]]) {
        let moments = [1, 2].map(|power| numbers.to_f32s().iter().map(|x| x.powi(power)).sum::<f32>() / 4000.0);
        assert!(moments.iter().zip(expected).all(|(got, want)| (got - want).abs() < 0.06), "{moments:?}");
    }
}

#[test]
fn faults_at_run_time_give_their_status() {
    let cases = [
        ("%y = gather %x %i axis=0 batch_dims=0", 3, 1),
        ("%y = gather_nd %x %i", -1, 1),
        ("bind %i ?i0\n%y = slice %x [2 from ?i0]", 2, 1),
        ("%y = floor_mod %x %i", 0, 2),
        ("%c = cast %i bool\n%y = require %c %x message=\"no\"", 0, 3),
    ];
    for (lines, operand, status) in cases {
        let model = model(&format!("%i = input i32[1]\n%x = constant i32[3] [4,5,6]\n{lines}\nreturn %y"));
        let message = Build::named("plain").run(&model, &[Tensor::vector(vec![operand])], 1).unwrap_err();
        assert!(message.contains(&format!("status {status},")), "{lines}: {message}");
    }
}
