//! Rewrites into the forms that XNNPACK, LiteRT's default delegate, runs fastest.
//!
//! A rule belongs here if it wins on every shape that it takes. `docs/performance.md` has what each gains.

mod attention;
mod blocks;
mod cost;
mod depthwise;
mod integers;
mod padding;
mod pixels;
mod subpixel;
mod taps;
mod upsampling;
mod winograd;

use tenon_passes::rules::Rule;
use tenon_passes::{Goal, cache};

pub(crate) use integers::{is_slow as is_slow_on_integers, makes_lookup_table};

pub(crate) fn rules(goal: Goal) -> Vec<Rule> {
    let keeping_size =
        [taps::RULES, depthwise::RULES, subpixel::RULES, padding::RULES, attention::RULES, integers::RULES].concat();
    let keeping_size = [&keeping_size, blocks::RULES, cache::IN_PLACE].concat();
    let size_for_speed = [upsampling::RULES, subpixel::GROWING_RULES, winograd::RULES, pixels::RULES].concat();
    if goal == Goal::Speed { [keeping_size, size_for_speed].concat() } else { keeping_size }
}
