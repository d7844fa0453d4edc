//! One branch of a chat: the sends that are under way, its lock, and its tasks.

use std::time::Duration;

use capsule::{BranchBinding, Hasher, Label, Version};
use chrono::{DateTime, Utc};
use contracts::TaskId;
use runtime::config::{Permission, Policy, Terms};
use serde::{Deserialize, Serialize};

use crate::{Change, Ending, Failure, Fill, Ineligible, State, Task, Trigger, Unkept, may_run};

const MAX_CHANGES: usize = 32;
const MAX_SENDS: usize = 128;
/// A send that is older is taken to have died with its gateway.
const MAX_SEND: Duration = Duration::from_mins(10);

/// Chosen by the gateway, so that it can end a send whose admission it never heard of.
pub type SendId = u32;

/// What the chat's latest request said of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    pub session: Option<Label>,
    pub profile: Option<String>,
    pub model: Option<Label>,
    pub is_subagent: bool,
}

/// The branch that a chat goes on in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Continued {
    pub branch: BranchBinding,
    pub session: Label,
    /// How many of the old branch's turns its summary stands for.
    pub covers: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Send {
    id: SendId,
    serial: u32,
    until: DateTime<Utc>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admitted {
    /// A task has the lock.
    No,
    AsTurn,
    /// It is no part of this chat's conversation.
    AsAside,
}

/// A reply that came to its end.
#[derive(Debug, Clone, Copy)]
pub struct Completed {
    pub fill: Fill,
    pub awaits_tool: bool,
    /// An estimate of what a summary would replace, which is all but an earlier one.
    pub new_tokens: usize,
    /// How long its conversation is kept.
    pub keep: Result<Duration, Unkept>,
}

/// Why a request for a compaction made no task.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NotAsked {
    #[error(transparent)]
    Ineligible(#[from] Ineligible),
    #[error("it was compacted already, and continues in the session {0}")]
    Continued(Label),
    #[error(transparent)]
    Unkept(#[from] Unkept),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Chat {
    schema_version: Version<1>,
    pub about: Option<About>,
    /// The branch that it was declared the child of.
    pub continues: Option<BranchBinding>,
    pub continued: Option<Continued>,
    /// At the latest turn.
    pub fill: Fill,
    /// Below this count, the threshold triggers nothing.
    pub rests_until: Option<u32>,
    /// When the stored conversation expires, or why there is none.
    kept_until: Option<DateTime<Utc>>,
    pub unkept: Unkept,
    /// Its parent was full again at the first turn after a compaction.
    follows_relapse: bool,
    turns: u32,
    /// Sends are numbered as they are admitted, and one that ends after a later one changes nothing.
    last_serial: u32,
    kept_serial: u32,
    counted_serial: u32,
    sends: Vec<Send>,
    changes: Vec<Change>,
}

impl Chat {
    /// The child that the summary of this chat, on `branch`, opens under `session`.
    pub fn child(&self, branch: BranchBinding, session: &Label) -> Self {
        let about =
            self.about.clone().map(|about| About { session: Some(session.clone()), ..about });
        let follows_relapse = self.continues.is_some() && self.turns == 1 && self.fill.is_reached();
        Self { about, continues: Some(branch), follows_relapse, ..Self::default() }
    }

    /// The newest, oldest first.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    pub fn seq(&self) -> u32 {
        self.changes.last().map_or(0, |last| last.seq)
    }

    /// The latest one.
    pub fn task(&self) -> Option<&Task> {
        self.changes.last().map(|last| &last.task)
    }

    pub fn open_task(&self) -> Option<&Task> {
        self.task().filter(|task| task.state.is_open())
    }

    pub fn is_locked(&self) -> bool {
        self.task().is_some_and(|task| task.state.locks())
    }

    /// Turns of this branch that a continuation does not know of.
    pub fn turns_after(&self, continued: &Continued) -> u32 {
        self.turns.saturating_sub(continued.covers)
    }

    /// Lets a send through, unless a task has the lock. `about` is `None` if it could not be read.
    pub fn admit(&mut self, id: SendId, about: Option<&About>, now: DateTime<Utc>) -> Admitted {
        self.sweep(now);
        if self.is_locked() {
            return Admitted::No;
        }
        if self.is_parent_of(about) || about.or(self.about.as_ref()).is_none() {
            return Admitted::AsAside;
        }
        self.about = about.cloned().or(self.about.take());
        self.sends.retain(|send| send.until > now && send.id != id);
        self.sends.drain(..self.sends.len().saturating_sub(MAX_SENDS - 1));
        self.last_serial += 1;
        self.sends.push(Send { id, serial: self.last_serial, until: now + MAX_SEND });
        Admitted::AsTurn
    }

    /// Ends a send whose reply the user stopped. It is no turn, but what they said is kept if this
    /// says so.
    pub fn interrupt(&mut self, id: SendId, keep: Duration, now: DateTime<Utc>) -> bool {
        let serial = self.end_send(id);
        self.keep(serial, Ok(keep), now)
    }

    /// Ends a send that leaves the conversation as it was.
    pub fn withdraw(&mut self, id: SendId) {
        self.sends.retain(|send| send.id != id);
    }

    /// Ends a send whose reply came to its end, and starts a task if that is due. It says whether the
    /// send's conversation is the one to keep, and gives the reason against a task that is due.
    pub fn complete(
        &mut self,
        id: SendId,
        completed: Completed,
        policy: &Policy,
        now: DateTime<Utc>,
    ) -> (bool, Option<Ineligible>) {
        self.sweep(now);
        let serial = self.end_send(id);
        let is_kept = self.keep(serial, completed.keep, now);
        if serial < self.counted_serial {
            return (is_kept, None);
        }
        self.counted_serial = serial;
        (is_kept, self.count(completed, policy, now))
    }

    /// A send that says `/compact`, with its conversation. It is `None` if a task has the lock.
    pub fn command(
        &mut self,
        about: Option<&About>,
        keep: Result<Duration, Unkept>,
        policy: &Policy,
        now: DateTime<Utc>,
    ) -> Option<Result<(), NotAsked>> {
        self.sweep(now);
        if self.is_locked() {
            return None;
        }
        if self.is_parent_of(about) {
            return Some(may_run(policy, about).map(drop).map_err(Into::into));
        }
        self.about = about.cloned();
        // It takes no number, so a send that is under way still has the last word.
        let mut asked = self.clone();
        asked.hold(keep, now);
        Some(asked.ask(Trigger::Message, policy, now).map(|()| *self = asked))
    }

    /// A subagent that sends under its parent's session must not take the parent's place.
    fn is_parent_of(&self, about: Option<&About>) -> bool {
        self.about.as_ref().zip(about).is_some_and(|(own, its)| its.is_subagent && !own.is_subagent)
    }

    /// Returns its number. One that went through while the store was down has none yet.
    fn end_send(&mut self, id: SendId) -> u32 {
        let admitted = self.sends.extract_if(.., |send| send.id == id).next();
        admitted.map_or(self.last_serial + 1, |send| send.serial)
    }

    fn keep(&mut self, serial: u32, keep: Result<Duration, Unkept>, now: DateTime<Utc>) -> bool {
        self.last_serial = self.last_serial.max(serial);
        let is_latest = serial > self.kept_serial;
        if is_latest {
            self.kept_serial = serial;
            self.hold(keep, now);
        }
        is_latest
    }

    /// Notes how long the stored conversation lasts.
    pub fn hold(&mut self, keep: Result<Duration, Unkept>, now: DateTime<Utc>) {
        (self.kept_until, self.unkept) =
            (keep.ok().map(|it| now + it), keep.err().unwrap_or_default());
    }

    fn count(
        &mut self,
        Completed { fill, awaits_tool, new_tokens, .. }: Completed,
        policy: &Policy,
        now: DateTime<Utc>,
    ) -> Option<Ineligible> {
        (self.fill, self.turns) = (fill, self.turns + 1);
        // A context that two compactions in a row leave full is full of what no summary replaces.
        let is_futile = self.follows_relapse
            && self.turns == 1
            && fill.tokens.is_some_and(|tokens| new_tokens < tokens as usize / 10);
        if is_futile && fill.is_reached() {
            self.rests_until = fill.a_tenth_more();
        }
        let is_due = fill.is_reached() && fill.tokens >= self.rests_until && !awaits_tool;
        if !is_due || self.open_task().is_some() || self.continued.is_some() {
            return None;
        }
        may_run(policy, self.about.as_ref()).map(|it| self.begin(Trigger::Threshold, it, now)).err()
    }

    /// A manual compaction. A task that is open already stands for it.
    pub fn ask(
        &mut self,
        trigger: Trigger,
        policy: &Policy,
        now: DateTime<Utc>,
    ) -> Result<(), NotAsked> {
        self.sweep(now);
        let terms = may_run(policy, self.about.as_ref())?;
        if self.open_task().is_some() {
            return Ok(());
        }
        if !self.has_sends(now) {
            if let Some(continued) = self.continued.as_ref().filter(|it| self.turns_after(it) == 0)
            {
                return Err(NotAsked::Continued(continued.session.clone()));
            }
            if self.kept_until.is_none_or(|until| until <= now) {
                return Err(self.unkept.into());
            }
        }
        self.begin(trigger, terms, now);
        Ok(())
    }

    /// Queues a task that awaits approval or, if the policy has turned against it, fails it.
    pub fn approve(&mut self, id: TaskId, policy: &Policy, now: DateTime<Utc>) {
        self.sweep(now);
        let Some(task) = self.task_in(id, State::AwaitingApproval) else { return };
        match may_run(policy, self.about.as_ref()) {
            Ok(terms) => self.record(self.queued(task, terms, now), now),
            Err(against) => self.end(id, Ending::Failed(Failure::Ineligible(against)), now),
        }
    }

    /// A worker takes a queued task. It stays queued while a send from before the lock is under
    /// way, whose turn belongs in the summary, but for at most a third of its time.
    pub fn start(&mut self, id: TaskId, policy: &Policy, now: DateTime<Utc>) {
        self.sweep(now);
        let Some(task) = self.task_in(id, State::Queued) else { return };
        let waits = task.queued_at.is_some_and(|since| now < since + (task.due - since) / 3);
        match may_run(policy, self.about.as_ref()) {
            Err(against) => self.end(id, Ending::Failed(Failure::Ineligible(against)), now),
            Ok(_) if waits && self.has_sends(now) => {}
            Ok(_) => {
                let is_manual = task.trigger != Trigger::Threshold && self.fill.tokens.is_some();
                let fill = if is_manual { self.fill } else { task.fill };
                self.record(Task { state: State::Running, covers: self.turns, fill, ..task }, now);
            }
        }
    }

    /// Ends a task that is past its time.
    pub fn sweep(&mut self, now: DateTime<Utc>) {
        if let Some(task) = self.open_task().filter(|task| task.due <= now) {
            self.end(task.id, Ending::TimedOut, now);
        }
    }

    /// Every task ends here, and only once: this unlocks the chat and records the duration.
    pub fn end(&mut self, id: TaskId, ending: Ending, now: DateTime<Utc>) {
        let Some(mut task) = self.open_task().filter(|task| task.id == id).cloned() else { return };
        let took = now - task.queued_at.unwrap_or(task.asked_at);
        task.duration_ms = Some(took.num_milliseconds().try_into().unwrap_or(0));
        (task.state, task.failure, task.continued) = match ending {
            Ending::Completed(continued) => (State::Completed, None, Some(continued)),
            Ending::Failed(failure) => (State::Failed, Some(failure), None),
            Ending::Canceled => (State::Canceled, None, None),
            Ending::TimedOut => (State::TimedOut, None, None),
        };
        if task.continued.is_some() {
            (self.continued, self.rests_until) = (task.continued.clone(), None);
        } else if task.trigger == Trigger::Threshold {
            self.rests_until = task.fill.a_tenth_more();
        }
        self.record(task, now);
    }

    fn has_sends(&self, now: DateTime<Utc>) -> bool {
        self.sends.iter().any(|send| send.until > now)
    }

    fn task_in(&self, id: TaskId, state: State) -> Option<Task> {
        self.task().filter(|task| task.id == id && task.state == state).cloned()
    }

    /// The time is in the id, so that a store that has lost the chat does not use one again.
    fn begin(&mut self, trigger: Trigger, terms: &Terms, now: DateTime<Utc>) {
        let session = self.about.as_ref().and_then(|about| about.session.as_ref());
        let id = Hasher::new("carryover/task/1").part(session.map_or("", Label::as_str));
        let id = id.part(self.seq().to_be_bytes()).part(now.to_rfc3339());
        let task = Task {
            id: TaskId(id.finish()),
            trigger,
            state: State::AwaitingApproval,
            fill: Fill { threshold: Some(terms.threshold), ..self.fill },
            asked_at: now,
            queued_at: None,
            due: now + terms.approval_timeout,
            covers: 0,
            duration_ms: None,
            failure: None,
            continued: None,
        };
        let asks = terms.permission == Permission::Ask;
        self.record(if asks { task } else { self.queued(task, terms, now) }, now);
    }

    /// The chat may have grown while the task waited for approval.
    fn queued(&self, task: Task, terms: &Terms, now: DateTime<Utc>) -> Task {
        let fill = if self.fill.tokens > task.fill.tokens { self.fill } else { task.fill };
        Task { state: State::Queued, queued_at: Some(now), due: now + terms.timeout, fill, ..task }
    }

    fn record(&mut self, task: Task, at: DateTime<Utc>) {
        let seq = self.seq() + 1;
        self.changes.drain(..self.changes.len().saturating_sub(MAX_CHANGES - 1));
        self.changes.push(Change { seq, at, task });
    }
}
