//! Fits the scorer on labelled sessions, by logistic regression with a penalty on large weights.

use std::{collections::BTreeSet, fs, path::Path};

use carryover_capsule::{
    Event, Redactor, Source,
    local::{
        classifier::scale,
        scorer::{Features, TRAITS, WEIGHT_STEP, WORD_BITS, features},
    },
};
use serde::Deserialize;

use crate::{Outcome, bytes, chance};

const ROUNDS: usize = 250;
const RATE: f32 = 0.03;
/// There are far more words than sentences, so their weights are held down harder.
const WORD_PENALTY: f32 = 40.0;
const TRAIT_PENALTY: f32 = 8.0;
/// A sentence with no label is more often passing than not, but nobody was sure.
const UNLABELLED_WEIGHT: f32 = 0.3;
const FOLDS: usize = 7;
const WORDS: usize = 1 << WORD_BITS;

#[derive(Deserialize)]
struct Session {
    source: Origin,
    turns: Vec<Turn>,
    standing: Vec<Standing>,
    oneoff: Vec<Vec<String>>,
}

#[derive(Deserialize)]
struct Origin {
    repo: String,
}

#[derive(Deserialize)]
struct Turn {
    role: String,
    #[serde(default)]
    text: String,
}

#[derive(Deserialize)]
struct Standing {
    any: Vec<String>,
}

struct Example {
    author: String,
    /// Whether it stands, if it has a label.
    label: Option<bool>,
    weight: f32,
    features: Features,
}

pub fn fit(sessions: &Path, folder: &Path) -> Outcome {
    let mut examples = Vec::new();
    for line in fs::read_to_string(sessions)?.lines() {
        examples.extend(read(serde_json::from_str(line)?));
    }
    let authors: BTreeSet<_> = examples.iter().map(|example| &example.author).collect();
    let mut scored = Vec::new();
    for fold in 0..FOLDS {
        let held: BTreeSet<_> = authors.iter().skip(fold).step_by(FOLDS).collect();
        let (unseen, seen): (Vec<_>, _) =
            examples.iter().partition(|it| held.contains(&&it.author));
        let weights = train(&seen);
        scored.extend(unseen.iter().filter_map(|it| Some((odds(&weights, it), it.label?))));
    }
    let (sentences, authors) = (scored.len(), authors.len());
    println!("{sentences} labelled sentences of {authors} authors");
    println!("Area under the ROC curve on held-out authors: {:.3}", area(scored));

    let weights = train(&Vec::from_iter(&examples));
    let names = examples.first().ok_or("the sessions hold no sentence")?.features.traits;
    let row = |((name, _), weight): (&(&str, f32), &f32)| format!("{name}\t{weight:.3}\n");
    let traits: String = names.iter().zip(&weights[WORDS..]).map(row).collect();
    fs::write(folder.join("traits.tsv"), traits)?;
    Ok(fs::write(folder.join("words.bin"), bytes(&weights[..WORDS], WEIGHT_STEP))?)
}

fn read(Session { source, turns, standing, oneoff }: Session) -> Vec<Example> {
    let event = |turn: Turn| match &turn.role[..] {
        "user" => Some(Event::Human(turn.text)),
        "assistant" => Some(Event::Assistant(turn.text)),
        _ => None,
    };
    let window =
        Source::new(0, turns.into_iter().filter_map(event).collect(), &Redactor::default());
    let author = source.repo.split('/').next().unwrap_or_default();
    let standing: Vec<_> =
        standing.iter().flat_map(|label| &label.any).map(|it| plain(it)).collect();
    let passing: Vec<_> = oneoff.iter().flatten().map(|wording| plain(wording)).collect();
    let mut examples = Vec::new();
    for message in window.messages() {
        // A pasted log is one example of what passes, however many lines it has.
        let share = (3.0 / message.sentences.len() as f32).min(1.0).sqrt();
        for (sentence, features) in
            message.sentences.iter().zip(features(&message.sentences, message.outcome))
        {
            let text = plain(&sentence.text);
            let has = |wordings: &[String]| wordings.iter().any(|wording| text.contains(wording));
            let (label, weight) = match (has(&standing), has(&passing)) {
                (true, _) => (Some(true), 1.0),
                (false, true) => (Some(false), share),
                (false, false) => (None, share * UNLABELLED_WEIGHT),
            };
            examples.push(Example { author: author.into(), label, weight, features });
        }
    }
    examples
}

fn plain(text: &str) -> String {
    text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Each feature's place among the weights, and its value.
fn values(Example { features, .. }: &Example) -> impl Iterator<Item = (usize, f32)> {
    let of_words = features.words.iter().map(|at| (*at, scale(features.words.len())));
    of_words.chain((WORDS..).zip(features.traits.map(|(_, value)| value)))
}

fn odds(weights: &[f32], example: &Example) -> f32 {
    values(example).map(|(at, value)| weights[at] * value).sum()
}

/// Gradient descent over all examples at once, with a step of its own for each weight.
fn train(examples: &[&Example]) -> Vec<f32> {
    let [mut weights, mut squares] = [0.0, 1.0].map(|start| vec![start; WORDS + TRAITS]);
    for _ in 0..ROUNDS {
        let penalty = |at| if at < WORDS { WORD_PENALTY } else { TRAIT_PENALTY };
        let mut gradient: Vec<f32> = (0..).zip(&weights).map(|(at, it)| penalty(at) * it).collect();
        for example in examples {
            let error = chance(odds(&weights, example)) - f32::from(example.label == Some(true));
            values(example).for_each(|(at, value)| gradient[at] += example.weight * error * value);
        }
        for (at, slope) in gradient.into_iter().enumerate() {
            squares[at] += slope * slope;
            weights[at] -= RATE * if at < WORDS { 1.0 } else { 10.0 } * slope / squares[at].sqrt();
        }
    }
    weights
}

/// The chance that a sentence which stands scores above one which passes.
fn area(mut scored: Vec<(f32, bool)>) -> f64 {
    scored.sort_by(|one, other| one.0.total_cmp(&other.0));
    let (mut passing, mut standing, mut pairs) = (0.0, 0.0, 0.0);
    for (_, stands) in scored {
        match stands {
            true => (standing, pairs) = (standing + 1.0, pairs + passing),
            false => passing += 1.0,
        }
    }
    pairs / (passing * standing)
}
