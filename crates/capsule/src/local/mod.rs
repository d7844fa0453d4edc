//! The local tier: harvests plans and answers, and picks the user's standing sentences by rules.
//! It quotes and never paraphrases, and keeps two statements in order when it cannot be sure that
//! one replaces the other.

mod pick;
mod replace;
mod statement;
#[cfg(test)]
mod tests;
mod verdict;

pub use replace::{is_corrected, may_replace};
pub(crate) use statement::subject_key;
pub use verdict::is_verdict_on;
pub(crate) use verdict::plan_verdict;

use self::statement::Statement;
use crate::{Contents, Entry, Evidence, Fact, Kind, Origin, Source, merge::Findings};

/// How many earlier facts a correction is compared with, which keeps a window's cost linear.
const MAX_LOOKBACK: usize = 256;

/// Compiles one of this module's patterns once, ignoring case and its own white space.
macro_rules! pattern {
    ($pattern:expr) => {
        std::sync::LazyLock::new(|| {
            // ASCII word boundaries keep the matcher on its fast path for text in any script.
            let pattern = format!("(?ix){}", $pattern).replace(r"\b", r"(?-u:\b)");
            regex::Regex::new(&pattern).expect("a valid pattern")
        })
    };
}
use pattern;

pub(crate) fn findings(base: &Contents, source: &Source) -> Findings {
    let mut standing: Vec<_> = base.active().collect();
    standing.sort_by_key(|fact| fact.evidence.position);
    let mut standing: Vec<_> =
        standing.into_iter().map(|fact| (fact.id, Statement::of(fact.kind, &fact.text))).collect();
    let mut findings = Findings::default();
    let mut add = |mut fact: Fact| {
        let statement = Statement::of(fact.kind, &fact.text);
        let recent = standing.len().saturating_sub(MAX_LOOKBACK);
        if fact.evidence.origin == Origin::Typed {
            fact.supersedes = replace::replaced(&statement, &standing[recent..]);
        }
        let mut kept = standing.split_off(recent);
        kept.retain(|(id, old)| {
            *id != fact.id && !fact.supersedes.contains(id) && !statement.has_subject_of(old)
        });
        standing.append(&mut kept);
        standing.push((fact.id, statement));
        findings.facts.push(fact);
    };
    for entry in &source.entries {
        match entry {
            Entry::Message { sentences, .. } => {
                for sentence in sentences {
                    let evidence = Evidence { origin: Origin::Typed, position: sentence.position };
                    if let Some(kind) = pick::kind(&sentence.text) {
                        add(Fact::new(kind, &sentence.text, evidence));
                    }
                }
            }
            Entry::Answer { position, question, answer } => {
                let evidence = Evidence { origin: Origin::Answer, position: *position };
                let text = format!("{question}{}{answer}", statement::ANSWERED);
                add(Fact::new(Kind::Decision, &text, evidence));
            }
            Entry::Plan { position, event } => findings.plan.push((*position, event.clone())),
        }
    }
    findings
}
