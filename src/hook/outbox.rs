//! What a session has yet to tell the store, redacted, and whether it is owed a block. It holds text
//! only until the store has taken that, so an outage loses nothing. The exception is a block that
//! must be given again with every request.

use capsule::{Allowance, Event, FactId, Hex, Label, Owner, Redactor, Version};
use config::Config;
use contracts::{Happening, Receipt, Report, Serial};
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;
use wire::hook::{Call, CompactionSignal, Moment};

use super::{Log, kept::KeptPrompts};

/// After a store has kept a hook waiting in vain, this many events go by before another tries.
const REST_EVENTS: u32 = 10;

#[derive(SmartDefault, Serialize, Deserialize)]
pub(super) struct Outbox {
    /// Of the first of `happenings`.
    #[default(Serial { series: Hex(runtime::random()), number: 0 })]
    from: Serial,
    happenings: Vec<Happening>,
    /// When each of the first of them began to wait for the store, in seconds since 1970.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    waiting_since: Vec<u32>,
    /// Stands for the assistant's last words, by which a reply is known for a password.
    asked: String,
    is_owed_block: bool,
    rests_for: u32,
    /// How many of `happenings` this call has added.
    #[serde(skip)]
    new: usize,
    /// The lines of that block that it has had, where one call could not give them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    told: Vec<FactId>,
    #[serde(default, skip_serializing_if = "KeptPrompts::is_empty")]
    kept: KeptPrompts,
    /// The last that an event named, since not every event does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<Label>,
    /// The window's block, for an agent that does not keep it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeated: Option<String>,
}

impl Outbox {
    pub fn add(&mut self, call: &Call, is_compaction: bool, config: &Config, log: &Log) {
        let waiting = self.happenings.len();
        let block = call.block.clone().filter(|block| block.len() <= Report::MAX_TEXT_BYTES);
        self.model = call.model.clone().or(self.model.take());
        let (redactor, mut heard) = (config.policy(&Owner::local().tenant).redactor, Vec::new());
        if is_compaction || call.has_lost_block() {
            (self.is_owed_block, self.told, self.repeated) = (true, Vec::new(), None);
        }
        if is_compaction {
            self.push(Happening::Compacted { block: block.clone() }, log);
        } else if call.moment == Moment::Start {
            self.push(Happening::Started { block: block.clone() }, log);
        }
        for event in &call.said {
            let trimmed = event.clone().trimmed();
            if trimmed.bytes() > Report::MAX_TEXT_BYTES {
                log.write(&format!(
                    "left a message of over {} bytes unread",
                    Report::MAX_TEXT_BYTES
                ));
                continue;
            }
            heard.push(redactor.event(&self.asked, trimmed));
            match event {
                Event::Assistant(words) => self.asked = Redactor::asked(words).into(),
                Event::Human(_) => self.asked.clear(),
                _ => {}
            }
        }
        self.kept.take(call, is_compaction, &heard, &redactor);
        if let Moment::Rewind { is_first } = call.moment {
            self.push(Happening::Started { block: block.clone() }, log);
            self.push(Happening::Rewound { block, is_first, said: heard }, log);
        } else {
            heard.into_iter().for_each(|event| self.push(Happening::Said(event), log));
        }
        self.waiting_since.resize(self.happenings.len(), ::store::erasure_by_clock());
        self.new = self.happenings.len() - waiting;
    }

    /// Takes the text out of what waits. Each keeps its place, since the store may have its number.
    pub fn erase(&mut self) {
        self.repeated = None;
        for happening in &mut self.happenings {
            match happening {
                Happening::Said(event) => *event = Event::Assistant(String::new()),
                Happening::Started { block } | Happening::Compacted { block } => *block = None,
                Happening::Rewound { block, said, .. } => (*block, *said) = (None, Vec::new()),
            }
        }
    }

    fn push(&mut self, happening: Happening, log: &Log) {
        self.happenings.push(happening);
        if !Report::has_room_for(&self.happenings) {
            self.happenings.pop();
            log.write("dropped an event, since too many are waiting for the store");
        }
    }

    /// What to send now, if anything.
    pub fn report(&mut self, call: &Call, is_compaction: bool, room: Allowance) -> Option<Report> {
        let wants_block = self.is_owed_block && call.takes_block();
        let is_resting = self.rests_for > 0 && !is_compaction;
        self.rests_for = self.rests_for.saturating_sub(1);
        // No billable work may start before the provider has taken the request for a summary.
        let is_early = call.moment == Moment::Compaction(CompactionSignal::Before);
        let is_due = wants_block || !self.happenings.is_empty();
        let waiting = self.waiting_since.iter().take(self.happenings.len() - self.new);
        let now = ::store::erasure_by_clock();
        (is_due && !is_resting && !is_early).then(|| Report {
            schema_version: Version,
            branch: call.branch.clone(),
            is_subagent: call.is_subagent,
            model: self.model.clone(),
            from: self.from,
            happenings: self.happenings.clone(),
            waited_seconds: waiting.map(|since| now.saturating_sub(*since).max(1)).collect(),
            block_within: wants_block.then_some(room),
            told: if wants_block { self.told.clone() } else { Vec::new() },
            verbatim: if wants_block { self.kept.in_window.clone() } else { Default::default() },
        })
    }

    /// Returns the block to deliver, or its next part.
    pub fn settle(&mut self, report: &Report, receipt: anyhow::Result<Receipt>) -> Option<String> {
        let is_slow = receipt.as_ref().is_err_and(anyhow::Error::is::<StoreTimedOut>);
        self.rests_for = if is_slow { REST_EVENTS } else { 0 };
        let Receipt { block, told } = receipt.ok()?;
        self.from.number += std::mem::take(&mut self.happenings).len() as u64;
        self.waiting_since.clear();
        report.block_within?;
        (self.is_owed_block, self.told) = (!told.is_empty(), told);
        if !self.is_owed_block {
            self.kept.in_window = Default::default();
        }
        block
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the store did not answer in time")]
pub(super) struct StoreTimedOut;
