//! How far one tensor is from another, and whether that is too far.

use serde::Serialize;
use tenon_ir::{Model, Result, Tensor};

/// Errors below this pass even in a tensor that should be all zeros.
const NEGLIGIBLE: f64 = 1e-6;

/// How one output compares.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct OutputCheck {
    /// The source's name for the output.
    pub name: String,
    /// Whether it is close enough.
    pub passed: bool,
    /// The largest absolute error, if the shapes agree and it is finite.
    pub max_error: Option<f64>,
    /// The signal-to-noise ratio in decibels, if the shapes agree and it is finite.
    pub sqnr: Option<f64>,
    /// Why it did not pass.
    pub problem: Option<String>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Standard {
    /// Each float within this share of its own magnitude plus the tensor's largest. Integers are equal.
    Tolerance(f64),
    /// At least this signal-to-noise ratio, in decibels.
    Sqnr(f64),
}

impl Standard {
    /// Checks the source's output at `position` over several samples. Its signal-to-noise ratio is the quantizer's own.
    pub(super) fn check_output(
        self,
        source: &Model,
        position: usize,
        wanted: &[Tensor],
        got: &[Tensor],
    ) -> Result<OutputCheck> {
        let name = &source.outputs[position].name;
        let checks = wanted.iter().zip(got).map(|(wanted, got)| self.check(name, wanted, got));
        let mut checks = checks.collect::<Result<Vec<_>>>()?;
        let error = |check: &OutputCheck| check.max_error.unwrap_or(f64::INFINITY);
        checks.sort_by(|a, b| error(b).total_cmp(&error(a)));
        let Self::Sqnr(least) = self else {
            return Ok(checks.swap_remove(checks.iter().position(|check| !check.passed).unwrap_or(0)));
        };
        let worst = checks.swap_remove(0);
        let ratio = tenon_quantize::sqnr(&source.graph, source.graph.outputs()[position], wanted, got)?;
        // Only a set, such as a detector's rows, keeps a good ratio when its shape differs.
        let is_other_set = ratio >= least && wanted.iter().zip(got).any(|(wanted, got)| wanted.shape() != got.shape());
        if error(&worst) == 0.0 || (worst.max_error.is_none() && !is_other_set) {
            return Ok(worst);
        }
        Ok(OutputCheck { passed: ratio >= least, sqnr: Some(ratio), problem: shortfall(ratio, least), ..worst })
    }

    pub(crate) fn check(self, name: &str, wanted: &Tensor, got: &Tensor) -> Result<OutputCheck> {
        let mut check =
            OutputCheck { name: name.to_owned(), passed: false, max_error: None, sqnr: None, problem: None };
        if wanted.shape() != got.shape() {
            check.problem = Some(format!("its shape is {:?}, and should be {:?}", got.shape(), wanted.shape()));
            return Ok(check);
        }
        let is_exact = !wanted.dtype().is_float() && wanted.quant().is_none();
        let (shape, wanted, got) = (wanted.shape(), reals(wanted)?, reals(got)?);
        let pairs = || wanted.iter().copied().zip(got.iter().copied());
        let ratio = sqnr(pairs());
        check.max_error = Some(pairs().map(distance).fold(0.0, f64::max)).filter(|error| error.is_finite());
        check.sqnr = ratio.is_finite().then_some(ratio);
        check.problem = match self {
            Self::Sqnr(least) => shortfall(ratio, least),
            Self::Tolerance(share) => {
                let magnitude = |value: f64| if value.is_finite() { value.abs() } else { 0.0 };
                let largest = wanted.iter().copied().map(magnitude).fold(0.0, f64::max);
                let allowed = |value| if is_exact { 0.0 } else { share * (magnitude(value) + largest) + NEGLIGIBLE };
                let wrong = pairs().enumerate().filter(|&(_, pair)| distance(pair) > allowed(pair.0));
                wrong.max_by(|a, b| distance(a.1).total_cmp(&distance(b.1))).map(|(position, (wanted, got))| {
                    let show = |value: f64| if is_exact { value.to_string() } else { (value as f32).to_string() };
                    format!("element {:?} is {}, and should be {}", index(position, shape), show(got), show(wanted))
                })
            }
        };
        check.passed = check.problem.is_none();
        Ok(check)
    }

    /// The ratio above which two inner tensors hold the same value, given that of an output that failed.
    ///
    /// It lies well above the fault's own, so that no tensor after the fault passes for sound, and below rounding's.
    pub(super) fn same_above(self, failed: Option<f64>) -> f64 {
        match self {
            Self::Tolerance(_) => (failed.unwrap_or(0.0) + 25.0).clamp(80.0, 105.0),
            Self::Sqnr(least) => least + 5.0,
        }
    }
}

fn shortfall(ratio: f64, least: f64) -> Option<String> {
    (ratio < least).then(|| format!("it needs a signal-to-noise ratio of {least} dB"))
}

/// The numbers that a tensor stands for.
fn reals(tensor: &Tensor) -> Result<Vec<f64>> {
    if tensor.dtype().is_integer() && tensor.quant().is_none() {
        return Ok(tensor.to_i64s().into_iter().map(|value| value as f64).collect());
    }
    Ok(tenon_eval::dequantize(tensor)?.iter::<f32>().map(f64::from).collect())
}

/// Equal infinities and two NaNs are no distance apart. Either is infinitely far from anything else.
fn distance((wanted, got): (f64, f64)) -> f64 {
    match (wanted - got).abs() {
        _ if wanted == got || wanted.is_nan() && got.is_nan() => 0.0,
        distance if distance.is_nan() => f64::INFINITY,
        distance => distance,
    }
}

/// The signal-to-noise ratio of `(wanted, got)` pairs in decibels: infinite if they are equal, and never NaN.
pub(super) fn sqnr(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (mut signal, mut noise) = (0.0, 0.0);
    for pair in pairs {
        signal += if pair.0.is_finite() { pair.0 * pair.0 } else { 0.0 };
        noise += distance(pair).powi(2);
    }
    if noise == 0.0 { f64::INFINITY } else { 10.0 * f64::log10(signal / noise) }
}

fn index(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (along, &size) in index.iter_mut().zip(shape).rev() {
        (position, *along) = (position / size, position % size);
    }
    index
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(standard: Standard, wanted: Tensor, got: Tensor) -> Option<String> {
        standard.check("y", &wanted, &got).unwrap().problem
    }

    #[test]
    fn floats_get_a_share_of_the_largest() {
        let wanted = || Tensor::new([2, 2], vec![100.0f32, 0.0, f32::NAN, f32::INFINITY]);
        let got = |zero: f32, nan: f32| Tensor::new([2, 2], vec![100.0, zero, nan, f32::INFINITY]);
        let standard = Standard::Tolerance(1e-4);
        assert_eq!(problem(standard, wanted(), got(0.009, f32::NAN)), None);
        assert_eq!(
            problem(standard, wanted(), got(0.02, f32::NAN)).unwrap(),
            "element [0, 1] is 0.02, and should be 0"
        );
        assert_eq!(problem(standard, wanted(), got(0.0, 1.0)).unwrap(), "element [1, 0] is 1, and should be NaN");
    }

    #[test]
    fn integers_get_none() {
        let found = problem(Standard::Tolerance(1e-4), Tensor::scalar(50_000i64), Tensor::scalar(50_001i32));
        assert_eq!(found.unwrap(), "element [] is 50001, and should be 50000");
    }

    #[test]
    fn an_error_of_a_tenth_is_twenty_decibels() {
        let (wanted, got) = (Tensor::vector(vec![30.0f32, -40.0]), Tensor::vector(vec![33.0f32, -44.0]));
        let check = |least| Standard::Sqnr(least).check("y", &wanted, &got).unwrap();
        assert_eq!((check(19.9).sqnr, check(19.9).max_error), (Some(20.0), Some(4.0)));
        assert!(check(19.9).passed && !check(20.1).passed);
    }
}
