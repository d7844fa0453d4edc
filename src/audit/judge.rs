//! Makes the capsule that Carryover would have made at each compaction, and looks for its rules in
//! what the agent kept.

use std::collections::{HashMap, HashSet};

use capsule::{
    Boundary, Budget, Capsule, Digest, Fact, FactId, Kind, Owner, Redactor, Retelling, Source,
};
use serde::Serialize;

use super::transcript::{Compaction, Place, Summary};

pub struct Judge {
    redactor: Redactor,
    /// What each compaction that has been judged leaves to those after it.
    legacies: HashMap<Digest, Legacy>,
    /// Compactions by the id of the one before them, which may be in a file that is yet to be read.
    waiting: HashMap<Digest, Vec<Compaction>>,
    /// Compactions that open their file, as they do in a fork. Another file may have their windows.
    copies: Vec<Compaction>,
    verdicts: Vec<Verdict>,
}

struct Legacy {
    capsule: Capsule,
    /// The rules that the model was without.
    missing: HashSet<FactId>,
}

pub struct Verdict {
    pub place: Place,
    pub outcome: Outcome,
    /// Empty unless the summary could be read.
    pub rules: Vec<Rule>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Judged,
    /// Carryover was running, so the model had the rules whatever the summary lost.
    Carried,
    Encrypted,
    Partial,
    NoSummary,
    NoHistory,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    pub text: String,
    pub fate: Fate,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    InSummary,
    /// In a message or a file that the agent kept.
    BesideSummary,
    Lost,
    /// An earlier compaction lost it, and it is still missing.
    LostEarlier,
}

impl Judge {
    pub fn new(redactor: Redactor) -> Self {
        let (legacies, waiting) = Default::default();
        Self { redactor, legacies, waiting, copies: Vec::new(), verdicts: Vec::new() }
    }

    /// Compactions may come in any order, and any number of times.
    pub fn add(&mut self, compaction: Compaction) {
        match compaction.window.previous {
            None if compaction.window.said.is_empty() => self.copies.push(compaction),
            Some(previous) if !self.legacies.contains_key(&previous) => {
                self.waiting.entry(previous).or_default().push(compaction)
            }
            _ => self.judge_with_followers(compaction),
        }
    }

    pub fn finish(mut self) -> Vec<Verdict> {
        for copy in std::mem::take(&mut self.copies) {
            self.judge_with_followers(copy);
        }
        self.verdicts
    }

    fn judge_with_followers(&mut self, first: Compaction) {
        let mut ready = vec![first];
        while let Some(compaction) = ready.pop() {
            if !self.legacies.contains_key(&compaction.id) {
                ready.extend(self.waiting.remove(&compaction.id).unwrap_or_default());
                self.judge(compaction);
            }
        }
    }

    fn judge(&mut self, compaction: Compaction) {
        let outcome = outcome(&compaction);
        let Compaction { id, place, window, summary, beside, is_carried } = compaction;
        let earlier = window.previous.and_then(|previous| self.legacies.get(&previous));
        let base = earlier.map(|earlier| &earlier.capsule);
        let windows = base.map_or(0, Capsule::source_high_watermark);
        let source = Source::new(windows, window.said, &self.redactor);
        let boundary = Boundary::new(Owner::local().bind(&[]), base.map(Capsule::boundary), id);
        let capsule = Capsule::open(boundary, base, &source, Budget::of(Budget::DEFAULT_TOKENS));

        let mut missing = earlier.map(|earlier| earlier.missing.clone()).unwrap_or_default();
        let mut rules = Vec::new();
        if let (Summary::Text(summary), Outcome::Judged | Outcome::Carried) = (&summary, outcome) {
            let survivors = Survivors::of(summary, &beside, &self.redactor);
            let facts = capsule.contents().in_order().into_iter().filter(|fact| is_rule(fact));
            let fates: Vec<_> = facts.map(|fact| (fact, survivors.fate(fact, &missing))).collect();
            let gone = fates.iter().filter(|(_, fate)| fate.is_missing() && !is_carried);
            missing = gone.map(|(fact, _)| fact.id).collect();
            rules.extend(
                fates.iter().map(|(fact, fate)| Rule { text: fact.text.clone(), fate: *fate }),
            );
        }
        self.legacies.insert(id, Legacy { capsule, missing });
        self.verdicts.push(Verdict { place, outcome, rules });
    }
}

impl Fate {
    pub fn is_missing(self) -> bool {
        matches!(self, Self::Lost | Self::LostEarlier)
    }
}

/// What the model could read after a compaction.
struct Survivors {
    summary: Retelling,
    beside: Retelling,
}

impl Survivors {
    /// They are redacted as the rules are, or a rule with a secret in it would never be found.
    fn of(summary: &str, beside: &[String], redactor: &Redactor) -> Self {
        let read = |text: String| Retelling::of(&redactor.message("", text));
        Self { summary: read(summary.into()), beside: read(beside.join("\n\n")) }
    }

    fn fate(&self, rule: &Fact, missing: &HashSet<FactId>) -> Fate {
        match &rule.text {
            text if self.summary.has(text) => Fate::InSummary,
            text if self.beside.has(text) => Fate::BesideSummary,
            _ if missing.contains(&rule.id) => Fate::LostEarlier,
            _ => Fate::Lost,
        }
    }
}

fn outcome(Compaction { window, summary, is_carried, .. }: &Compaction) -> Outcome {
    match summary {
        _ if *is_carried => Outcome::Carried,
        Summary::Encrypted => Outcome::Encrypted,
        Summary::Partial => Outcome::Partial,
        Summary::Missing => Outcome::NoSummary,
        Summary::Text(_) if window.previous.is_none() && window.said.is_empty() => {
            Outcome::NoHistory
        }
        Summary::Text(_) => Outcome::Judged,
    }
}

/// An open question stands under a firm heading too, but binds nobody.
fn is_rule(fact: &Fact) -> bool {
    fact.kind.is_firm() && fact.kind != Kind::OpenQuestion
}

#[cfg(test)]
mod tests {
    use capsule::{Event, Hex};
    use itertools::Itertools;

    use super::{
        super::transcript::{Agent, Window},
        Fate::*,
        *,
    };

    const VENDOR: &str = "Never edit anything under vendor/.";
    const PUSH: &str = "Never push to main.";

    /// The `number`th of one session.
    fn compaction(number: u8, said: &[&str], summary: &str) -> Compaction {
        let id = |number| Digest(Hex([number; 32]));
        let said = said.iter().map(|text| Event::Human((*text).into())).collect();
        Compaction {
            id: id(number),
            place: Place { agent: Agent::Codex, file: "a".into(), project: None, time: None },
            window: Window { previous: (number > 1).then(|| id(number - 1)), said },
            summary: Summary::Text(summary.into()),
            beside: Vec::new(),
            is_carried: false,
        }
    }

    fn fates(compactions: impl IntoIterator<Item = Compaction>) -> Vec<Vec<Fate>> {
        let mut judge = Judge::new(Redactor::default());
        compactions.into_iter().for_each(|compaction| judge.add(compaction));
        judge.finish().iter().map(|it| it.rules.iter().map(|rule| rule.fate).collect()).collect()
    }

    #[test]
    fn a_rule_is_lost_once_and_only_if_nothing_kept_it() {
        let first = || compaction(1, &[VENDOR], "Orders.");
        let second = || compaction(2, &[PUSH], "Orders.");
        for (compactions, expected) in [
            (vec![compaction(1, &[VENDOR, PUSH], PUSH)], vec![vec![Lost, InSummary]]),
            (
                vec![Compaction { beside: vec![VENDOR.into()], ..first() }],
                vec![vec![BesideSummary]],
            ),
            (vec![first(), second()], vec![vec![Lost], vec![LostEarlier, Lost]]),
            (
                vec![Compaction { is_carried: true, ..first() }, second()],
                vec![vec![Lost], vec![Lost, Lost]],
            ),
            (
                vec![Compaction { summary: Summary::Encrypted, ..first() }, second()],
                vec![vec![], vec![Lost, Lost]],
            ),
            (
                vec![compaction(1, &["ok run the tests", "a discount can be zero"], "")],
                vec![vec![]],
            ),
            (
                vec![compaction(1, &["Use tabs.", "Indent with spaces."], "Spaces.")],
                vec![vec![InSummary]],
            ),
        ] {
            assert_eq!(fates(compactions), expected);
        }
    }

    #[test]
    fn neither_the_order_of_files_nor_their_copies_change_a_verdict() {
        let all = [(1, &[VENDOR][..]), (1, &[]), (2, &[PUSH]), (2, &[PUSH])];
        for order in all.into_iter().permutations(all.len()) {
            let compactions = order.iter().map(|(number, said)| compaction(*number, said, PUSH));
            assert_eq!(fates(compactions), [vec![Lost], vec![LostEarlier, InSummary]], "{order:?}");
        }
    }
}
