//! Seeded networks under seeded budgets: the arena fits, the bits stay the same, and the sanitizers are quiet.

use fastrand::Rng;
use tenon_c::Options;
use tenon_eval::Interpreter;
use tenon_ir::{DType, Model};
use tenon_testing::Style;

use crate::build::{Build, generate};
use crate::random::lowered;

/// The least budget, as the refusal of none at all gives it.
fn least_budget(model: &Model, small: bool) -> usize {
    let Err(refusal) = generate(model, &Options { small, ram_budget: Some(0), ..Options::default() }) else { return 0 };
    let refusal = refusal.to_string();
    refusal.split_once("it needs ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok()).expect(&refusal)
}

/// `TENON_C_SEEDS` asks for more networks.
fn check(dtype: DType) {
    let mut banded = 0;
    for seed in 0..2 * std::env::var("TENON_C_SEEDS").map_or(1, |seeds| seeds.parse::<u64>().unwrap()) {
        let Some((model, inputs)) = lowered(Style::Tall(dtype), seed) else { continue };
        let mut random = Rng::with_seed(seed);
        let small = seed % 2 == 1;
        let within = |budget| generate(&model, &Options { small, ram_budget: Some(budget), ..Options::default() });
        let unbounded = within(usize::MAX).unwrap();
        let expected = match dtype.is_integer() {
            true => Interpreter::new(&model).run(&inputs).unwrap(),
            false => Build::named("sanitizers").run_code(&unbounded, &model, &inputs, 1).unwrap(),
        };

        let least = least_budget(&model, small);
        assert!(least == 0 || within(least - 1).is_err(), "seed {seed}: less than {least} fits");
        let budgets = [least, random.usize(least..=(least + unbounded.arena_bytes) / 2), unbounded.arena_bytes];
        let codes = budgets.map(|budget| within(budget).unwrap());
        assert!(codes.iter().zip(budgets).all(|(code, budget)| code.arena_bytes <= budget), "seed {seed}");
        let code = &codes[random.usize(..2)];
        banded += usize::from(code.source.contains("turns[turn]"));
        let outputs = Build::named("sanitizers").run_code(code, &model, &inputs, 1);
        let outputs = outputs.unwrap_or_else(|message| panic!("seed {seed}: {message}"));
        assert!(outputs.iter().zip(&expected).all(|(got, want)| got.bytes() == want.bytes()), "seed {seed}");
    }
    assert!(banded > 0, "no network ran in bands");
}

#[test]
fn int8_networks_keep_their_bits() {
    check(DType::I8);
}

#[test]
fn float_networks_keep_their_bits() {
    check(DType::F32);
}
