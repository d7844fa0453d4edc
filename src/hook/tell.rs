//! Records one event, and works out what the model and the user are told at it.

use std::path::Path;

use anyhow::Context;
use capsule::Allowance;
use config::Config;
use wire::hook::{Agent, Call, Moment};

use super::{carries, notice::Notice, record, record::Locked, store};
use crate::{
    data_dir::DataDir,
    rules::{ForEverySession, Touched},
};

#[derive(Default)]
pub(super) struct Told {
    pub for_model: Option<String>,
    pub for_user: Option<String>,
}

/// The model's text so far, and the room that it has left.
struct Answer {
    parts: Vec<String>,
    room: Allowance,
}

impl Answer {
    fn add(&mut self, text: Option<String>) {
        self.room = text.iter().fold(self.room, |room, text| room.after(&format!("{text}\n\n")));
        self.parts.extend(text);
    }
}

/// What it tells is recorded as sent before it is, so a fault never repeats it.
pub(super) fn handle(
    agent: Agent,
    call: &Call,
    (config, file): (&Config, Option<&Path>),
    notice: &Notice,
) -> anyhow::Result<Told> {
    let (data_dir, log) = (DataDir::open(config)?, notice.log);
    // Read before the lock is taken, so that parallel calls wait for as little as they can.
    let touched = Touched::find(&call.folders, &call.touched);
    let mut locked = Locked::open(&data_dir, &call.branch, log)?;
    if locked.is_new() {
        record::expire(&data_dir, config.continuity.retention.0);
        locked.record.outbox.begin(call);
    }
    let faults: Vec<_> = touched.faults().collect();
    if locked.record.notes_faults(&faults) {
        faults.iter().for_each(|fault| log.write(&format!("left out {fault}")));
    }
    let is_compaction = locked.record.take(call);
    let mut answer = Answer { parts: Vec::new(), room: config.hooks.allowance(agent) };
    if !call.given.is_empty() {
        note_rules_given(call, &mut locked);
    }
    // Gemini CLI puts this text after its summary, where nothing may change until the next one.
    if call.takes_memo() && (call.moment != Moment::Request || is_compaction) {
        open_with_rules(call, &mut locked, &mut answer);
    }
    if carries(config) {
        locked.record.outbox.add(agent, call, is_compaction, config, log);
        let send = |report: &_| store::send(agent, config, file, &data_dir, report);
        if let Some(report) = locked.record.outbox.report(call, is_compaction, answer.room) {
            // The agent may end its hook while that waits. If the disk is full, the store may still take it.
            let _ = locked.save();
            let receipt = send(&report).context("what was said waits to be stored");
            let receipt = receipt.inspect_err(|error| notice.failed(error));
            // A plugin finds its block at the end of the summary.
            locked
                .record
                .outbox
                .settle(call, &report, receipt)
                .into_iter()
                .for_each(|it| answer.add(it));
            // A status line reads it from the store.
            locked.record.outbox.tally_report(call).inspect(|report| drop(send(report)));
        }
    }
    if call.moment == Moment::Request {
        answer.parts = locked.record.outbox.repeat_with(answer.parts, is_compaction, config);
    }
    answer.add(locked.record.sent.tell(&touched.ranked(), answer.room, config.hooks.refresh));
    let for_user = locked.record.outbox.news(call);
    locked.save()?;
    Ok(Told { for_model: Some(answer.parts.join("\n\n")).filter(|it| !it.is_empty()), for_user })
}

fn for_every_session(call: &Call) -> ForEverySession {
    ForEverySession::in_project_of(call.folders.first().map_or(".", String::as_str).as_ref())
}

/// A window that is resumed, forked or rewound may still hold the project's rules.
fn note_rules_given(call: &Call, locked: &mut Locked) {
    let rules = for_every_session(call);
    let mut held = rules.rules();
    held.retain(|rule| call.given.contains(&format!("{}:\n{}\n\n", rule.name, rule.body)));
    locked.record.sent.open_with(&held, [Allowance::ANY; 2]);
}

/// Gives the project's rules for every session that the window has not had. A prompt always looks for
/// new ones, and a tool only while some are owed. They leave half of the room to a block.
fn open_with_rules(call: &Call, locked: &mut Locked, answer: &mut Answer) {
    let record = &mut locked.record;
    if call.is_tool() && record.has_opening_rules {
        return;
    }
    let whole = answer.room;
    let is_shared = matches!(call.moment, Moment::Compaction(_) | Moment::Request);
    let room = Allowance { most: whole.most / if is_shared { 2 } else { 1 }, ..whole };
    let rules = for_every_session(call);
    let (text, has_more) = record.sent.open_with(&rules.rules(), [room, whole]).unzip();
    record.has_opening_rules = has_more != Some(true);
    answer.add(text);
}
