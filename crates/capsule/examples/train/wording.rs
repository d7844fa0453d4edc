//! Fits the wording classifier on `training/`. It is logistic regression by AdaGrad, with features
//! dropped at random so that no sentence is learned by heart.

use std::{fs, path::Path};

use carryover_capsule::local::classifier::{FEATURE_BITS, Speaker, WEIGHT_STEP, features, scale};

use crate::{Outcome, bytes, chance};

const EPOCHS: usize = 30;
const RATE: f32 = 0.12;
const DROPOUT: f32 = 0.3;
const FOLDS: usize = 5;

struct Example {
    file: usize,
    line: usize,
    stands: bool,
    features: Vec<usize>,
}

pub fn fit(sentences: &Path, folder: &Path) -> Outcome {
    let mut files: Vec<_> =
        fs::read_dir(sentences)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "tsv"));
    files.sort();
    let mut examples = Vec::new();
    for (index, file) in files.iter().enumerate() {
        examples.extend(read(index, file)?);
    }
    let mut right = vec![[0, 0]; files.len()];
    for fold in 0..FOLDS {
        // Neighbours resemble each other, so they are held out together.
        let is_held = |example: &&Example| example.line / 10 % FOLDS == fold;
        let weights = train(examples.iter().filter(|example| !is_held(example)).collect());
        for example in examples.iter().filter(is_held) {
            let sum: f32 = example.features.iter().map(|index| weights[*index]).sum();
            right[example.file][usize::from((sum > 0.0) == example.stands)] += 1;
        }
    }
    println!("Accuracy on held-out sentences, over {FOLDS} folds:");
    for (file, [wrong, right]) in files.iter().zip(right) {
        let (name, all) = (file.file_name().unwrap_or_default().display(), wrong + right);
        println!("{:5.1}% of {all} in {name}", 100.0 * f64::from(right) / f64::from(all));
    }
    let weights = train(examples.iter().collect());
    Ok(fs::write(folder.join("wording.bin"), bytes(&weights, WEIGHT_STEP))?)
}

fn read(file: usize, path: &Path) -> Outcome<Vec<Example>> {
    let speaker = match path.file_stem().and_then(|stem| stem.to_str()) {
        Some("offers") => Speaker::Assistant,
        _ => Speaker::User,
    };
    let text = fs::read_to_string(path)?;
    let example = |(index, line): (usize, &str)| match line.split_once('\t') {
        Some((label @ ("S" | "P"), sentence)) => {
            let features = features(sentence, speaker);
            Ok(Example { file, line: index, stands: label == "S", features })
        }
        _ => {
            Err(format!("{}:{}: write S or P, a tab and a sentence", path.display(), index + 1)
                .into())
        }
    };
    text.lines().enumerate().map(example).collect()
}

fn train(mut examples: Vec<&Example>) -> Vec<f32> {
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut weights, mut squares) =
        (vec![0.0; 1 << FEATURE_BITS], vec![0.05_f32; 1 << FEATURE_BITS]);
    for _ in 0..EPOCHS {
        rng.shuffle(&mut examples);
        for example in &examples {
            let kept: Vec<_> =
                example.features.iter().copied().filter(|_| rng.f32() >= DROPOUT).collect();
            let value = scale(example.features.len()) / (1.0 - DROPOUT);
            let score = kept.iter().map(|index| weights[*index]).sum::<f32>() * value;
            let gradient = (chance(score) - f32::from(example.stands)) * value;
            for index in kept {
                squares[index] += gradient * gradient;
                weights[index] -= RATE * gradient / squares[index].sqrt();
            }
        }
    }
    weights
}
