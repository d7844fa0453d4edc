//! Fits the scorer on labelled sessions, by logistic regression with a penalty on large weights.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use carryover_capsule::{
    Event, Redactor, Sentence, Source,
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
const WORD_PENALTY: f32 = 50.0;
const TRAIT_PENALTY: f32 = 8.0;
/// A sentence with no label is taken to stand half as often as the labelled ones of its message, but nobody was sure.
const UNLABELLED_WEIGHT: f32 = 0.25;
/// The share of labels that stand, for a message that has none.
const USUAL_SHARE: f32 = 0.25;
/// Each sentence of an author who has more labels than this counts for less, so that the weights
/// do not learn one person's habits.
const LABELS_PER_AUTHOR: f32 = 80.0;
/// What makes up for that, so that the penalties keep their meaning.
const AUTHOR_WEIGHT: f32 = 1.6;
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
    /// The chance that it stands, which is 0 or 1 if it has a label.
    target: f32,
    weight: f32,
    features: Features,
}

pub fn fit(sessions: &Path, folder: &Path) -> Outcome {
    let mut examples = Vec::new();
    for line in fs::read_to_string(sessions)?.lines() {
        examples.extend(read(serde_json::from_str(line)?));
    }
    even_out_authors(&mut examples);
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
    let label_of = |sentence: &Sentence| {
        let text = plain(&sentence.text);
        let has = |wordings: &[String]| wordings.iter().any(|wording| text.contains(wording));
        if has(&standing) { Some(true) } else { has(&passing).then_some(false) }
    };
    let mut examples = Vec::new();
    for message in window.messages() {
        // A pasted log is one example of what passes, however many lines it has.
        let share = (3.0 / message.sentences.len() as f32).min(1.0).sqrt();
        let labels: Vec<_> = message.sentences.iter().map(label_of).collect();
        let known = || labels.iter().flatten();
        let neighbours = match known().count() {
            0 => USUAL_SHARE,
            count => known().filter(|stands| **stands).count() as f32 / count as f32,
        };
        let features = features(&message.sentences, message.outcome);
        for ((sentence, features), &label) in message.sentences.iter().zip(features).zip(&labels) {
            let (target, weight) = match label {
                Some(true) => (1.0, 1.0),
                Some(false) => (0.0, share),
                None if sentence.form.may_be_pasted => (0.0, share * UNLABELLED_WEIGHT),
                None => (neighbours / 2.0, share * UNLABELLED_WEIGHT),
            };
            examples.push(Example { author: author.into(), label, target, weight, features });
        }
    }
    examples
}

fn even_out_authors(examples: &mut [Example]) {
    let mut labels = BTreeMap::<String, f32>::new();
    for example in &*examples {
        *labels.entry(example.author.clone()).or_default() += f32::from(example.label.is_some());
    }
    for example in examples {
        let share = (LABELS_PER_AUTHOR / labels[&example.author]).min(1.0);
        example.weight *= AUTHOR_WEIGHT * share.sqrt();
    }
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
            let error = chance(odds(&weights, example)) - example.target;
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
