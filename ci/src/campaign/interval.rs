//! Confidence intervals for a share of trials.

use std::str::FromStr;

#[derive(Clone, Copy, Debug)]
pub struct Confidence {
    pub percent: f64,
    /// Standard deviations of a normal distribution, to either side.
    deviations: f64,
}

const LEVELS: [(f64, f64); 4] = [(90.0, 1.644854), (95.0, 1.959964), (99.0, 2.575829), (99.9, 3.290527)];

impl FromStr for Confidence {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Confidence, Self::Err> {
        let wanted = text.trim_end_matches('%').parse().ok();
        let level = LEVELS.into_iter().find(|&(percent, _)| Some(percent) == wanted);
        level
            .map(|(percent, deviations)| Confidence { percent, deviations })
            .ok_or("expected 90, 95, 99 or 99.9")
    }
}

impl Default for Confidence {
    fn default() -> Confidence {
        "99".parse().expect("it is a level")
    }
}

impl Confidence {
    /// Wilson's score interval with continuity correction, which keeps its promise for few trials and rare outcomes.
    pub fn interval(self, hits: u64, trials: u64) -> [f64; 2] {
        let (z, n) = (self.deviations, trials as f64);
        let bound = |k: f64, sign: f64| {
            (k + z * z / 2.0 + sign * z * (k * (n - k) / n + z * z / 4.0).sqrt()) / (n + z * z)
        };
        let low = if hits == 0 { 0.0 } else { bound(hits as f64 - 0.5, -1.0) };
        [low, if hits == trials { 1.0 } else { bound(hits as f64 + 0.5, 1.0) }]
    }
}

/// The worked examples of Newcombe, Statistics in Medicine 17 (1998), table I, method 4.
#[test]
fn intervals_are_the_published_ones() {
    let confidence: Confidence = "95".parse().unwrap();
    let published =
        [(81, 263, [2535, 3682]), (15, 148, [598, 1644]), (0, 20, [0, 2005]), (1, 29, [18, 1963])];
    for (hits, trials, expected) in published {
        assert_eq!(confidence.interval(hits, trials).map(|bound| (bound * 1e4).round() as u32), expected);
    }
}
