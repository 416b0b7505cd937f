use super::*;

#[test]
fn strided_layers_keep_one_division() {
    let halve = |size: Dim| (size + 2 - 3).floor_div(2) + 1;
    let size = Dim::named("h");
    assert_eq!(halve(halve(halve(size.clone()))), size.ceil_div(8));
}

#[test]
fn polynomials_divide_exactly() {
    let (n, h) = (Dim::named("n"), Dim::named("h"));
    let total = &n * (&h + 1) * 12;
    assert_eq!(total.floor_div((&h + 1) * 4), &n * 3);
    assert_eq!(total.exact_div(&h), None);
}

#[test]
fn bounds_remove_needless_clamps() {
    let n = Dim::named("n");
    assert_eq!(n.min(i64::MAX), n);
    assert_eq!(n.floor_div(2).min(&n), n.floor_div(2));
    assert_eq!((&n - n.min(5)).max(0), &n - n.min(5));
    assert!(!n.may_equal(-1));
    assert!(n.may_equal(0));
}

/// A random expression, and its value when the symbols `a` and `b` have `values`.
fn random_expression(rng: &mut fastrand::Rng, values: [i64; 2], depth: usize) -> (Dim, i64) {
    if depth == 0 {
        let known = rng.i64(-6..7);
        return [(Dim::named("a"), values[0]), (Dim::named("b"), values[1]), (known.into(), known)][rng.usize(..3)]
            .clone();
    }
    let (x, x_value) = random_expression(rng, values, depth - 1);
    let other_depth = rng.usize(..depth);
    let (y, y_value) = random_expression(rng, values, other_depth);
    match rng.usize(..7) {
        0 => (x + y, x_value + y_value),
        1 => (x * y, x_value * y_value),
        2 => (x.min(y), x_value.min(y_value)),
        3 => (x.max(y), x_value.max(y_value)),
        4 | 5 if y_value != 0 => (x.floor_div(y), (x_value as f64 / y_value as f64).floor() as i64),
        _ => (x - y, x_value - y_value),
    }
}

#[test]
fn simplifying_keeps_the_value() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let values = [rng.i64(0..9), rng.i64(0..9)];
        let (dim, expected) = random_expression(&mut rng, values, 4);
        let value_of = |symbol: &Symbol| Some(values[usize::from(symbol.to_string() == "b")]);
        assert_eq!(dim.evaluate(&value_of), Some(expected), "{dim} at {values:?}");
        assert!(dim.may_equal(expected), "{dim} at {values:?}");
    }
}
