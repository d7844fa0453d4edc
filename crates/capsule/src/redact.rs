//! Removes secrets from text before it is stored or shown to an extractor.

use std::{borrow::Cow, sync::LazyLock};

use regex::{Captures, Regex, RegexBuilder};

const REDACTED: &str = "[redacted]";

/// Shapes that are secret wherever they stand.
const TOKENS: &[&str] = &[
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?su:.*?)(?:-----END [A-Z ]*-----|\z)",
    r"\b(?:sk|rk|gsk|xai|pplx)[-_][A-Za-z0-9_-]{16,}",
    r"\b(?:gh[pousr]_|github_pat_|glpat-|hf_|whsec_|xox[abeprs]-|dop_v1_)[A-Za-z0-9_-]{16,}",
    r"\b(?:npm_[A-Za-z0-9]{30,}|pypi-[A-Za-z0-9_-]{40,})",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"\b(?:AIza|ya29\.)[A-Za-z0-9_-]{30,}",
    r"\bSG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,}",
    r"\beyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
    r"hooks\.slack\.com/services/[A-Za-z0-9/]+",
];

/// Places that make a value secret. Group `certain` always is; `likely` is if it looks made up.
const PLACES: &[&str] = &[
    r"://(?u:[^\s/:@]*):(?P<certain>(?u:[^\s/]+))@",
    r#"(?i)(?:password|passwd|passphrase|pwd|secret|token|(?:api|access|secret|private)[ _-]?key)["']?(?: ?[:=] ?| is | to )(?P<certain>(?u:"[^"\n]+"|'[^'\n]+'))"#,
    r"(?i)(?:password|passwd|secret|token|(?:api|access|secret|private)[_-]?key)=(?P<certain>(?u:[^\s&$<\x22'][^\s&]*))",
    r#"(?i)(?:password|passwd|passphrase|pwd|secret|token|[ _-]key|apikey|bearer|basic)["']?(?: ?[:=] ?| is | to | )`?(?P<likely>(?u:[^\s`"',;]{5,}[^\s`"',;.)]))"#,
];

pub fn redact(text: &str) -> String {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        // ASCII word boundaries also match inside languages that are written without spaces.
        let compile = |pattern: &str| {
            RegexBuilder::new(pattern).unicode(false).build().expect("a valid pattern")
        };
        std::iter::once(compile(&TOKENS.join("|")))
            .chain(PLACES.iter().map(|p| compile(p)))
            .collect()
    });
    let mut text = Cow::Borrowed(text);
    for pattern in PATTERNS.iter() {
        if let Cow::Owned(changed) = pattern.replace_all(&text, replacement) {
            text = Cow::Owned(changed);
        }
    }
    text.into_owned()
}

fn replacement(found: &Captures<'_>) -> String {
    let whole = found.get_match();
    let secret = match (found.name("certain"), found.name("likely")) {
        (_, Some(value)) if !looks_made_up(value.as_str()) => return whole.as_str().to_owned(),
        (Some(value), _) | (_, Some(value)) => value,
        (None, None) => whole,
    };
    let before = &whole.as_str()[..secret.start() - whole.start()];
    let after = &whole.as_str()[secret.end() - whole.start()..];
    format!("{before}{REDACTED}{after}")
}

/// Tells "the password is hunter22" from "the password is required" and "primary key UUIDv7".
fn looks_made_up(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.bytes().any(|byte| class(&byte));
    let is_term = ["uuid", "sha", "base64", "utf", "oauth", "argon", "ed25519", "rsa", "aes"]
        .iter()
        .any(|term| value.len() <= 10 && value.to_ascii_lowercase().starts_with(term));
    value.is_ascii() && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic) && !is_term
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_go_and_the_sentence_stays() {
        let noise = "aB3".repeat(12);
        for (text, expected) in [
            (format!("Deploy with ghp_{noise} to eu."), "Deploy with [redacted] to eu."),
            (format!("密钥是sk-ant-{noise}。"), "密钥是[redacted]。"),
            (format!("Send Bearer {noise}, always."), "Send Bearer [redacted], always."),
            (format!("eyJ{noise}.{noise}.{noise} works"), "[redacted] works"),
            (
                format!("AWS_SECRET_ACCESS_KEY={noise} make"),
                "AWS_SECRET_ACCESS_KEY=[redacted] make",
            ),
            ("Use postgres://app:p@ss@db/orders".into(), "Use postgres://app:[redacted]@db/orders"),
            ("The password is hunter22.".into(), "The password is [redacted]."),
            (r#"{"password": "open sesame"}"#.into(), r#"{"password": [redacted]}"#),
            (
                format!(
                    "a\n-----BEGIN EC PRIVATE KEY-----\n{noise}\n-----END EC PRIVATE KEY-----\nb"
                ),
                "a\n[redacted]\nb",
            ),
            (format!("cut: -----BEGIN PRIVATE KEY-----\n{noise}"), "cut: [redacted]"),
        ] {
            assert_eq!(redact(&text), expected);
            assert_eq!(redact(expected), expected);
        }
    }

    #[test]
    fn talk_about_secrets_stays() {
        for text in [
            "The password is required.",
            "Make the primary key UUIDv7.",
            "Read the token from TOKEN=$CI_TOKEN.",
            "See https://example.com:8443/a@b for the task-runner-configuration-guide.",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
