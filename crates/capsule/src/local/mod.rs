//! The local tier: harvests plans and answers, and picks the user's standing sentences by rules.
//! It quotes and never paraphrases, and keeps two statements in order when it cannot be sure that
//! one replaces the other.

mod pick;
mod replace;
mod statement;
#[cfg(test)]
mod tests;
mod verdict;

pub use replace::{is_corrected, is_correction, may_replace};
pub(crate) use statement::subject_key;
pub use verdict::is_verdict_on;
pub(crate) use verdict::plan_verdict;

use self::statement::Statement;
use crate::{
    Contents, Entry, Event, Evidence, Fact, FactId, Kind, Origin, Source, merge::Findings,
};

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

/// Compiles the patterns, which would otherwise hold up the first compaction.
pub fn warm_up() {
    let said = ["Why?\n- Use tabs, not spaces.", "Yes. Run it on port 1, and again."];
    let events = said
        .into_iter()
        .flat_map(|text| [Event::Assistant(text.into()), Event::Human(text.into())]);
    findings(&Contents::default(), &Source::new(0, events.collect()));
}

pub(crate) fn findings(base: &Contents, source: &Source) -> Findings {
    let mut picker = Picker::after(base);
    for (at, entry) in source.entries.iter().enumerate() {
        match entry {
            Entry::Message { sentences, .. } => {
                let next_message = match source.entries.get(at + 1) {
                    Some(Entry::Message { sentences, .. }) => sentences.first(),
                    _ => None,
                };
                for (index, sentence) in sentences.iter().enumerate() {
                    let next = sentences.get(index + 1).or(next_message);
                    let stands = next.is_none_or(|next| !pick::takes_back(&next.text));
                    let evidence = Evidence { origin: Origin::Typed, position: sentence.position };
                    if let Some(kind) = pick::kind(&sentence.text).filter(|_| stands) {
                        picker.add(Fact::new(kind, &sentence.text, evidence));
                    }
                }
            }
            Entry::Answer { question, .. } if pick::asks_leave(question) => {}
            Entry::Answer { position, question, answer } => {
                let evidence = Evidence { origin: Origin::Answer, position: *position };
                let text = format!("{question}{}{answer}", statement::ANSWERED);
                picker.add(Fact::new(Kind::Decision, &text, evidence));
            }
            Entry::Plan { position, event } => {
                picker.findings.plan.push((*position, event.clone()))
            }
        }
    }
    picker.findings
}

/// The standing facts of `next`, which was made without `base`, as if said `windows` later.
pub(crate) fn sequel(base: &Contents, next: &Contents, windows: u32) -> Findings {
    let mut picker = Picker::after(base);
    for mut fact in in_order(next).cloned() {
        fact.evidence.position.window += windows;
        picker.add(fact);
    }
    picker.findings
}

fn in_order(contents: &Contents) -> impl Iterator<Item = &Fact> {
    let mut standing: Vec<_> = contents.active().collect();
    standing.sort_by_key(|fact| fact.evidence.position);
    standing.into_iter()
}

struct Picker {
    /// What stands so far, oldest first.
    standing: Vec<(FactId, Statement)>,
    findings: Findings,
}

impl Picker {
    fn after(base: &Contents) -> Self {
        let standing = in_order(base).map(|fact| (fact.id, Statement::of(fact.kind, &fact.text)));
        Self { standing: standing.collect(), findings: Findings::default() }
    }

    fn add(&mut self, mut fact: Fact) {
        let statement = Statement::of(fact.kind, &fact.text);
        let recent = self.standing.len().saturating_sub(MAX_LOOKBACK);
        if matches!(fact.evidence.origin, Origin::Typed | Origin::Carried) {
            fact.supersedes = replace::replaced(&statement, &self.standing[recent..]);
        }
        let falls = |(id, old): &mut (FactId, Statement)| {
            *id == fact.id || fact.supersedes.contains(id) || statement.has_subject_of(old)
        };
        self.standing.extract_if(recent.., falls).for_each(drop);
        // The block lists constraints first, where this one would read as the older of the two.
        if self.standing[recent..].iter().any(|(_, old)| replace::contradicts(&statement, old)) {
            fact.kind = Kind::Decision;
        }
        self.standing.push((fact.id, statement));
        self.findings.facts.push(fact);
    }
}
