//! What the interpreter refuses at run time, and what it keeps between calls.

use tenon_eval::{Interpreter, evaluate};
use tenon_ir::{Builder, DType, Model, Origin, Result, State, Tensor, Type, Value};

/// A model of one node named `node`, on an input `x` of the given type.
fn model(ty: Type, build: impl FnOnce(&mut Builder, Value) -> Result<Value>) -> Model {
    let mut b = Builder::new(evaluate);
    let x = b.input(ty).unwrap();
    b.set_origin(Origin::new("node"));
    let y = build(&mut b, x).unwrap();
    Model::new(b.finish(&[y]).unwrap(), ["x"], ["y"])
}

#[track_caller]
fn assert_refused(mut interpreter: Interpreter, input: Tensor, cause: &str) {
    let error = interpreter.run(&[input]).unwrap_err();
    assert!(error.cause().contains(cause), "{error}");
    assert_eq!(error.node(), Some("node"));
}

#[test]
fn an_index_outside_its_axis_is_refused() {
    let lookup = model(Type::new(DType::I32, [1]), |b, x| {
        let table = b.constant(Tensor::vector(vec![1f32, 2.0]));
        b.gather(table, x, 0)
    });
    for index in [-1, 2] {
        assert_refused(Interpreter::new(&lookup), Tensor::vector(vec![index]), "outside axis 0");
    }
}

#[test]
fn a_size_from_the_data_must_be_neither_negative_nor_huge() {
    let fill = model(Type::new(DType::I32, [1]), |b, x| {
        let shape = b.as_sizes(x)?;
        b.full(DType::F32, shape, 1)
    });
    assert_refused(Interpreter::new(&fill), Tensor::vector(vec![-1]), "a size is -1");
    assert_refused(Interpreter::new(&fill), Tensor::vector(vec![i32::MAX]), "the limit is 4096 MiB");
}

#[test]
fn the_memory_limit_counts_the_wide_integers_that_bytes_are_computed_in() {
    let doubled = model(Type::new(DType::I8, [1 << 20]), |b, x| b.add(x, x));
    let input = Tensor::vector(vec![1i8; 1 << 20]);
    assert_refused(Interpreter::new(&doubled).with_memory_limit(4 << 20), input.clone(), "the limit is 4 MiB");
    assert_eq!(Interpreter::new(&doubled).run(&[input]).unwrap()[0].splat(), Some(2.0));
}

#[test]
fn a_state_lasts_from_call_to_call() {
    let mut b = Builder::new(evaluate);
    let [x, total] = [(); 2].map(|()| b.input(Type::new(DType::I32, [1])).unwrap());
    let sum = b.add(x, total).unwrap();
    let states = vec![State { name: "total".into(), initial: Tensor::vector(vec![10]) }];
    let model = Model { states, ..Model::new(b.finish(&[sum, sum]).unwrap(), ["x"], ["y"]) };
    let mut interpreter = Interpreter::new(&model);
    let sums = [1, 2, 3].map(|x| interpreter.run(&[Tensor::vector(vec![x])]).unwrap()[0].to_i64s()[0]);
    assert_eq!(sums, [11, 13, 16]);
}
