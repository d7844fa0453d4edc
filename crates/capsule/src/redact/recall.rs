//! How many of the made-up secrets in `tests/secrets` are removed.
//!
//! A line is a message, with its secret between `«` and `»`. `¶` is a line's end, and `{a32}` is 32
//! random characters of the alphabet `a`, so that the files hold nothing that works as a token.

use fastrand::Rng;
use regex::{Captures, Regex};

use super::redact;

const SMALL: &str = "abcdefghijklmnopqrstuvwxyz";
const DIGITS: &str = "0123456789";
/// A secret counts as missed if this much of it is left in one piece.
const TELLING_CHARS: usize = 8;

fn alphabet(name: &str) -> Vec<char> {
    let capitals = &SMALL.to_uppercase()[..];
    let parts: &[&str] = match name {
        "a" => &[SMALL, capitals, DIGITS],
        "b" => &[SMALL, capitals, DIGITS, "+/"],
        "u" => &[SMALL, capitals, DIGITS, "-_"],
        "p" => &[SMALL, capitals, DIGITS, "!#%*+^@"],
        "l" => &[SMALL, DIGITS],
        "U" | "e" => &[capitals, DIGITS],
        "T" => &[capitals, "234567"],
        "L" => &[SMALL, capitals],
        "w" => &[SMALL],
        "h" => &["abcdef", DIGITS],
        "H" => &["ABCDEF", DIGITS],
        "d" | "n" => &[DIGITS],
        other => panic!("there is no alphabet {other}"),
    };
    parts.concat().chars().collect()
}

/// How many lines there are, and those whose secret is left.
fn misses(file: &str) -> (usize, Vec<String>) {
    let (random, mut rng) = (Regex::new(r"\{([A-Za-z])(\d+)\}").unwrap(), Rng::with_seed(1));
    let lines: Vec<_> = file.lines().filter(|line| !line.starts_with("## ")).collect();
    let missed = lines.iter().filter_map(|line| {
        let line = random.replace_all(line, |found: &Captures<'_>| {
            let alphabet = alphabet(&found[1]);
            (0..found[2].parse().unwrap()).filter_map(|_| rng.choice(&alphabet)).collect::<String>()
        });
        let line = line.replace('¶', "\n");
        let parts: Vec<_> = line.split(['«', '»']).collect();
        let (left, secret) = (redact(&parts.concat()), parts[1].chars().collect::<Vec<_>>());
        let mut pieces = secret.windows(secret.len().min(TELLING_CHARS)).map(String::from_iter);
        let is_around = |piece: &str| parts[0].contains(piece) || parts[2].contains(piece);
        pieces.any(|piece| left.contains(&piece) && !is_around(&piece)).then_some(left)
    });
    (lines.len(), missed.collect())
}

#[test]
fn nineteen_of_twenty_tuned_secrets_go() {
    let (count, missed) = misses(include_str!("../../../../tests/secrets/tuned.txt"));
    println!("tuned: {} of {count}", count - missed.len());
    assert!(count >= 200, "{missed:#?}");
    assert!(missed.len() * 20 <= count, "{missed:#?}");
}

/// It never shows a miss, so that no pattern is written for one.
#[test]
fn nine_of_ten_held_out_secrets_go() {
    let (count, missed) = misses(include_str!("../../../../tests/secrets/held-out.txt"));
    println!("held out: {} of {count}", count - missed.len());
    assert!(count >= 200);
    assert!(missed.len() * 10 <= count);
}
