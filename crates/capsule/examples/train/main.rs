//! Fits the local tier's two sets of weights, and prints how well each does on what it has not seen.
//! The seeds are fixed, so the same data gives the same weights.

mod scorer;
mod wording;

use std::{error::Error, path::Path};

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

fn main() -> Outcome {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let weights = root.join("src/local/weights");
    match std::env::args_os().nth(1) {
        None => wording::fit(&root.join("training"), &weights),
        Some(sessions) => scorer::fit(sessions.as_ref(), &weights),
    }
}

fn chance(odds: f32) -> f32 {
    1.0 / (1.0 + (-odds).exp())
}

/// Each weight as one signed byte, in steps of `step`.
fn bytes(weights: &[f32], step: f32) -> Vec<u8> {
    weights.iter().map(|weight| ((weight / step).round() as i8).cast_unsigned()).collect()
}
