//! What was erased from an open window. The agent sends that text again with every turn, so it has to
//! be known again to be kept out.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::{
    Capsule, Digest, Entry, Event, Hasher, Hex, PlanEvent, Redactor, Source, Version,
    event::step_texts, redact::REDACTED,
};

/// More than a model's context holds.
const MAX_PRINTS: usize = 100_000;

/// It holds no text: only hashes, too short to confirm a guess at a long one.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ErasedText {
    schema_version: Version<1>,
    /// The number of the erasure.
    erasure: u32,
    /// Makes the same words hash differently in each window.
    salt: Digest,
    /// Sentences and answers: one for each time that it was said, so that saying it once more counts.
    said: Vec<Hex<4>>,
    /// The same for a chat's turns.
    turns: Vec<Hex<4>>,
    /// These stay out however often they come, since an agent restates its whole plan at each change.
    steps: Vec<Hex<4>>,
}

impl ErasedText {
    /// With the text of `earlier`, if that was erased from the same window, whose base is `base`.
    pub fn new(erasure: u32, salt: Digest, earlier: Option<Self>, base: &[Capsule]) -> Self {
        let [said, turns, steps] = Default::default();
        match earlier.filter(|earlier| earlier.bears_on(base)) {
            Some(earlier) => Self { erasure, ..earlier },
            None => Self { schema_version: Version, erasure, salt, said, turns, steps },
        }
    }

    /// A window that builds on a later capsule was opened after the erasure.
    pub fn bears_on(&self, base: &[Capsule]) -> bool {
        base.iter().all(|capsule| capsule.erasure() < self.erasure)
    }

    /// The number of the erasure.
    pub fn erasure(&self) -> u32 {
        self.erasure
    }

    pub fn is_empty(&self) -> bool {
        self.said.is_empty() && self.turns.is_empty() && self.steps.is_empty()
    }

    pub fn add_turn(&mut self, text: &str) {
        add(&mut self.turns, self.salt, text);
    }

    pub fn add_source(&mut self, source: Source) {
        for entry in source.entries {
            match entry {
                Entry::Message(message) => {
                    message.sentences.iter().for_each(|it| add(&mut self.said, self.salt, &it.text))
                }
                Entry::Answer { question, answer, .. } => {
                    add(&mut self.said, self.salt, &format!("{question}\n{answer}"))
                }
                Entry::Plan { mut event, .. } => {
                    step_texts(&mut event).iter().for_each(|it| add(&mut self.steps, self.salt, it))
                }
            }
        }
        self.steps.sort_unstable();
        self.steps.dedup();
    }

    /// Ask it about each of a chat's turns, in order.
    pub fn turn_finder(&self) -> impl FnMut(&str) -> bool {
        self.finder(&self.turns)
    }

    /// It is true of each text as often as that was erased. A new pattern changes how a text is
    /// redacted, and so its hash. Such a text is known by its place among the first.
    fn finder(&self, prints: &[Hex<4>]) -> impl FnMut(&str) -> bool {
        let (mut left, mut places) = (HashMap::<_, usize>::new(), 0..prints.len());
        prints.iter().for_each(|print| *left.entry(*print).or_default() += 1);
        move |text| {
            let may_have_changed = places.next().is_some() && text.contains(REDACTED);
            let left = left.get_mut(&print(self.salt, text)).filter(|left| **left > 0);
            left.map(|left| *left -= 1).is_some() || may_have_changed
        }
    }

    /// The assistant's reply to an erased message goes too, since it may repeat it.
    pub fn remove_from(&self, source: &mut Source) {
        self.remove_found(source, &mut self.finder(&self.said));
    }

    /// The same for a window that is still a list of redacted events.
    pub fn remove_from_events(&self, events: &mut Vec<Event>) {
        let (mut is_erased, mut follows_erased) = (self.finder(&self.said), false);
        events.retain_mut(|event| {
            if !matches!(event, Event::Assistant(_)) {
                let whole = Source::new(0, vec![event.clone()], &Redactor::default());
                let mut left = whole.clone();
                self.remove_found(&mut left, &mut is_erased);
                follows_erased = left != whole && !keep_only(&left, &whole, event);
            }
            !follows_erased
        });
    }

    fn remove_found(&self, source: &mut Source, is_erased: &mut impl FnMut(&str) -> bool) {
        let mut follows_erased = false;
        let steps: HashSet<_> = self.steps.iter().collect();
        let is_erased_step = |text: &str| {
            steps.contains(&print(self.salt, text)) || !steps.is_empty() && text.contains(REDACTED)
        };
        let had_entries = !source.entries.is_empty();
        source.entries.retain_mut(|entry| {
            follows_erased = match entry {
                Entry::Message(message) => {
                    if follows_erased {
                        message.proposal = [].into();
                    }
                    message.sentences.retain(|sentence| !is_erased(&sentence.text));
                    message.sentences.is_empty()
                }
                Entry::Answer { question, answer, .. } => {
                    is_erased(&format!("{question}\n{answer}"))
                }
                Entry::Plan { event: PlanEvent::Replace { steps, .. }, .. }
                    if !steps.is_empty() =>
                {
                    steps.retain(|(text, _)| !is_erased_step(text));
                    steps.is_empty()
                }
                Entry::Plan { event, .. } => step_texts(event).iter().any(|it| is_erased_step(it)),
            };
            !follows_erased
        });
        source.awaiting.take_if(|_| follows_erased);
        source.revision -= u32::from(had_entries && source.entries.is_empty());
    }
}

/// Cuts out of `event` each sentence of `whole` that `left` lacks, and says whether that worked and
/// left anything. The rest stays as it was typed, since its markup tells a paste from the user's words.
fn keep_only(left: &Source, whole: &Source, event: &mut Event) -> bool {
    match (event, left.entries.first()) {
        (Event::Human(text), Some(_)) => {
            let mut kept = left.sentences().peekable();
            whole.sentences().filter(|it| kept.next_if_eq(it).is_none()).all(|gone| {
                let found = text.find(&gone.text);
                found.inspect(|at| text.replace_range(*at..at + gone.text.len(), "")).is_some()
            })
        }
        (Event::Plan(plan), Some(Entry::Plan { event, .. })) => {
            plan.clone_from(event);
            true
        }
        _ => false,
    }
}

fn add(prints: &mut Vec<Hex<4>>, salt: Digest, text: &str) {
    if prints.len() < MAX_PRINTS {
        prints.push(print(salt, text));
    }
}

fn print(salt: Digest, text: &str) -> Hex<4> {
    Hasher::new("carryover/erased/1").part(salt.0.0).part(text).finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{PlanState, StepStatus};

    /// A line that starts with "plan:" is a plan's steps, between commas.
    fn source(lines: &[&str], pattern: &str) -> Source {
        let event = |line: &&str| match line.strip_prefix("plan:") {
            Some(steps) => Event::Plan(PlanEvent::Replace {
                state: PlanState::FromTool,
                steps: steps.split(',').map(|step| (step.into(), StepStatus::Pending)).collect(),
            }),
            None => Event::Human((*line).into()),
        };
        Source::new(0, lines.iter().map(event).collect(), &Redactor(vec![pattern.parse().unwrap()]))
    }

    #[test]
    fn a_list_of_events_loses_each_erased_sentence_once_and_nothing_else() {
        let mut erased = ErasedText::new(1, Digest(Hex([0; _])), None, &[]);
        erased.add_source(source(&["Never push. Use tabs."], "nothing"));
        for (typed, expected) in [
            (&["Never push. Use tabs.", "Always lint."][..], &["Always lint."][..]),
            (&["Never push. Use tabs.", "Never push."], &["Never push."]),
            (&["Never push. Use tabs.", "Never share [redacted]."], &["Never share [redacted]."]),
            (&["Use tabs. Always lint."], &[" Always lint."]),
        ] {
            let humans =
                |texts: &[&str]| Vec::from_iter(texts.iter().map(|it| Event::Human((*it).into())));
            let mut events = humans(typed);
            erased.remove_from_events(&mut events);
            assert_eq!(events, humans(expected));
        }
    }

    #[test]
    fn what_is_sent_again_stays_out_and_what_is_new_counts() {
        let first = ["Never deploy with ACME-12.", "plan:Move the narwhal,Test it"];
        let mut erased = ErasedText::new(1, Digest(Hex([0; _])), None, &[]);
        erased.add_source(source(&first, "nothing"));
        for (later, pattern, expected) in [
            ("Always lint.", "nothing", "Always lint."),
            ("Never deploy with ACME-12.", "nothing", "Never deploy with ACME-12."),
            ("Never share ACME-34.", r"ACME-\d+", "Never share [redacted]."),
            ("plan:Move the narwhal,Ship it", "nothing", "Ship it"),
            ("plan:Move the narwhal,Ship it", "narwhal", "Ship it"),
        ] {
            let mut source = source(&[&first[..], &[later]].concat(), pattern);
            erased.remove_from(&mut source);
            let left = source.entries.into_iter().flat_map(|entry| match entry {
                Entry::Message(message) => {
                    message.sentences.into_iter().map(|it| it.text).collect()
                }
                Entry::Plan { mut event, .. } => {
                    step_texts(&mut event).into_iter().map(std::mem::take).collect()
                }
                Entry::Answer { answer, .. } => vec![answer],
            });
            assert_eq!(left.collect::<Vec<_>>(), [expected], "{later} under {pattern}");
        }
    }
}
