//! Adds up the scores and the legs, and words them.

use std::{collections::BTreeMap, time::Duration};

use capsule::Label;
use contracts::{Failure, Leg, Outcome, Usage};
use serde::Serialize;

use super::score::{Fault, Labels, Scored};

#[derive(Serialize)]
pub struct Report {
    route: Option<Label>,
    compactions: usize,
    kept: Share,
    leaked: Share,
    /// The same two, without what is under "Said earlier".
    kept_firm: Share,
    leaked_firm: Share,
    never: Share,
    block_bytes: Spread,
    compaction_ms: Spread,
    total_ms: u128,
    input_tokens: u64,
    output_tokens: u64,
    /// In USD, of the legs whose cost is known.
    cost: String,
    conversations: Vec<Scored>,
    legs: Vec<Leg>,
}

#[derive(Serialize)]
struct Share {
    found: usize,
    of: usize,
}

#[derive(Serialize)]
struct Spread {
    median: usize,
    max: usize,
}

impl Report {
    pub fn new(route: Option<Label>, scored: Vec<Scored>, legs: Vec<Leg>, total: Duration) -> Self {
        let share = |fault, labelled: fn(&Labels) -> usize| Share {
            found: scored.iter().flat_map(|case| &case.misses).filter(|m| m.fault == fault).count(),
            of: scored.iter().map(|case| labelled(&case.labels)).sum(),
        };
        let tokens = |counts: fn(&Usage) -> Vec<Option<u32>>| {
            legs.iter().flat_map(|leg| counts(&leg.usage)).flatten().map(u64::from).sum()
        };
        let lost = share(Fault::Lost, |labels| labels.keep);
        let leaked = share(Fault::Leaked, |labels| labels.drop);
        let times = scored.iter().flat_map(|case| &case.times);
        let cost: contracts::Amount =
            legs.iter().filter_map(|leg| leg.price.cost(&leg.usage)).sum();
        Self {
            route,
            compactions: times.clone().count(),
            kept: Share { found: lost.of - lost.found, ..lost },
            kept_firm: Share { found: scored.iter().map(|case| case.firm.0).sum(), ..lost },
            leaked_firm: Share { found: scored.iter().map(|case| case.firm.1).sum(), ..leaked },
            leaked,
            never: share(Fault::Forbidden, |labels| labels.never),
            block_bytes: Spread::of(scored.iter().map(|case| case.block.len())),
            compaction_ms: Spread::of(times.map(|time| time.as_millis() as usize)),
            total_ms: total.as_millis(),
            input_tokens: tokens(|u| {
                vec![u.input_tokens, u.cache_read_tokens, u.cache_write_tokens]
            }),
            output_tokens: tokens(|u| vec![u.output_tokens]),
            cost: cost.to_string(),
            conversations: scored,
            legs,
        }
    }

    /// A poor answer is a result, but a route that gave none at all was not measured.
    pub fn reached_no_model(&self) -> bool {
        let is_answered = |leg: &Leg| matches!(leg.failure, None | Some(Failure::InvalidAnswer));
        !self.legs.is_empty() && !self.legs.iter().any(is_answered)
    }

    pub fn text(&self, misses: bool, blocks: bool) -> String {
        let details = self.conversations.iter().map(|case| details(case, misses, blocks));
        let mut text: String = details.collect();
        for (name, value) in self.rows() {
            text += &format!("{name:<8}{value}\n");
        }
        if !misses && self.conversations.iter().any(|case| !case.misses.is_empty()) {
            text += "\n--misses lists what was lost or leaked.\n";
        }
        text
    }

    fn rows(&self) -> [(&str, String); 10] {
        let Self { block_bytes, compaction_ms, compactions, cost, .. } = self;
        let tier = match &self.route {
            Some(route) => format!("the local tier and the route {route}"),
            None => "the local tier".into(),
        };
        let unknown = match self.legs.iter().filter(|leg| leg.cost.is_none()).count() {
            0 => String::new(),
            legs => format!(", without the calls whose usage is unknown: {legs}"),
        };
        let (conversations, seconds) = (self.conversations.len(), self.total_ms as f64 / 1000.0);
        [
            (
                "played",
                format!("conversations: {conversations}, compactions: {compactions}, with {tier}"),
            ),
            ("kept", self.kept.text()),
            ("leaked", self.leaked.text()),
            ("firm", format!("kept {}, leaked {}", self.kept_firm.text(), self.leaked_firm.text())),
            ("never", format!("{} of {} found", self.never.found, self.never.of)),
            ("block", format!("median {} bytes, largest {}", block_bytes.median, block_bytes.max)),
            ("calls", self.calls()),
            ("tokens", format!("{} in, {} out{unknown}", self.input_tokens, self.output_tokens)),
            ("cost", format!("{cost} USD{unknown}")),
            (
                "time",
                format!(
                    "{seconds:.1} s; a compaction's median {} ms, slowest {} ms",
                    compaction_ms.median, compaction_ms.max
                ),
            ),
        ]
    }

    fn calls(&self) -> String {
        let mut endings = BTreeMap::new();
        for leg in &self.legs {
            let ending = match (leg.outcome, leg.failure) {
                (Some(Outcome::Winner), _) => "valid",
                (_, Some(Failure::InvalidAnswer)) => "invalid",
                (_, Some(Failure::Unreachable)) => "unreachable",
                (_, Some(Failure::TimedOut)) => "timed out",
                _ => "failed",
            };
            *endings.entry(ending).or_insert(0) += 1;
        }
        let endings = endings.iter().rev().map(|(ending, count)| format!(", {count} {ending}"));
        format!("{}{}", self.legs.len(), endings.collect::<String>())
    }
}

fn details(case: &Scored, misses: bool, blocks: bool) -> String {
    let mut lines = Vec::new();
    // With no labels, the block is all that there is to show.
    if blocks || case.labels.is_empty() {
        let block = if case.block.is_empty() { "(no block)" } else { &case.block };
        lines.extend(block.lines().map(str::to_owned));
    }
    for miss in case.misses.iter().filter(|_| misses) {
        let fault = match miss.fault {
            Fault::Lost => "lost",
            Fault::Leaked => "leaked",
            Fault::Forbidden => "never",
        };
        lines.push(format!("{fault:<7}{}", miss.entry));
        lines.extend(miss.line.iter().map(|line| format!("{:7}{line}", "")));
    }
    if lines.is_empty() {
        return String::new();
    }
    // A file's text must not steer the terminal.
    let plain = |text: &str| text.replace(char::is_control, " ");
    let lines: String = lines.iter().map(|line| format!("  {}\n", plain(line))).collect();
    format!("{}\n{lines}\n", plain(&case.id))
}

impl Share {
    fn text(&self) -> String {
        match self.of {
            0 => "nothing is labelled".into(),
            of => format!("{:.1}% ({} of {of})", 100.0 * self.found as f64 / of as f64, self.found),
        }
    }
}

impl Spread {
    fn of(values: impl Iterator<Item = usize>) -> Self {
        let mut values: Vec<_> = values.collect();
        values.sort_unstable();
        let at = |index: usize| values.get(index).copied().unwrap_or(0);
        Self { median: at(values.len() / 2), max: at(values.len().saturating_sub(1)) }
    }
}
