//! Times the local tier on a window of 100 kB of user text, and on one ten times as large:
//! redaction, sentences, picking, replacing, pruning, the digest and the block.

use std::{hint::black_box, process::ExitCode, time::Instant};

use carryover_capsule::*;

const SMALL_BYTES: usize = 100_000;
const ROUNDS: usize = 15;
const MAX_RATIO: f64 = 12.0;

fn main() -> ExitCode {
    warm_up();
    let sessions = include_str!("../training/sessions.tsv");
    let labelled = |file: &'static str, label: &'static str| {
        file.lines()
            .filter_map(move |line| line.strip_prefix(label)?.split_once('\t'))
            .map(|(_, text)| text.to_owned())
    };
    let unlabelled = |file: &'static str| file.lines().map(|line| line[2..].to_owned()).collect();
    let kinds: [(&str, Vec<String>); 5] = [
        ("terse prompts", unlabelled(sessions)),
        ("long prose", unlabelled(include_str!("../training/talk.tsv"))),
        ("Asian scripts", unlabelled(include_str!("../training/sessions-asian.tsv"))),
        ("nothing but rules", labelled(include_str!("../training/contrasts.tsv"), "S").collect()),
        (
            "similar settings",
            (0..30_000).map(|n| format!("Always keep service_{n} on port {n}.")).collect(),
        ),
    ];
    println!("{:<20}{:>10}{:>10}{:>8}", "user text", "100 kB", "1 MB", "ratio");
    let mut is_met = true;
    for (name, sentences) in kinds {
        let windows = [SMALL_BYTES, 10 * SMALL_BYTES].map(|bytes| window(&sentences, bytes));
        // The two sizes take turns, so that a busy machine slows both.
        let rounds: Vec<_> = (0..ROUNDS).map(|_| windows.clone().map(milliseconds)).collect();
        let [small, large] =
            [0, 1].map(|size| median(rounds.iter().map(|round| round[size]).collect()));
        println!("{name:<20}{small:>7.1} ms{large:>7.1} ms{:>8.1}", large / small);
        is_met &= large / small <= MAX_RATIO;
    }
    println!("A ratio of at most {MAX_RATIO}: {}", if is_met { "met" } else { "MISSED" });
    ExitCode::from(u8::from(!is_met))
}

/// Messages of five sentences, each with a reply of the assistant's.
fn window(sentences: &[String], bytes: usize) -> Vec<Event> {
    let (mut events, mut typed) = (Vec::new(), 0);
    for message in sentences.chunks(5).cycle().map(|chunk| chunk.join("\n")) {
        typed += message.len();
        events.extend([
            Event::Human(message),
            Event::Assistant("Done. Shall I run the tests?".into()),
        ]);
        if typed >= bytes {
            break;
        }
    }
    events
}

fn milliseconds(events: Vec<Event>) -> f64 {
    let (owner, started) = (Owner::local(), Instant::now());
    let source = Source::new(0, events, &Redactor::default());
    assert_eq!(source.unread, 0, "the window is past its limit, so not all of it was timed");
    let boundary = Boundary::new(owner.bind(&[]), None, Digest(Hex([0; 32])));
    let capsule = Capsule::open(boundary, None, &source, Budget::of(8000));
    let view = capsule.view(Budget::of(8000), &Verbatim::default());
    black_box(view.block(&owner, &Keyring::new("a secret", [])));
    started.elapsed().as_secs_f64() * 1000.0
}

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
