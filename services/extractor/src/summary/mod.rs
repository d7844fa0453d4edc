//! One delivery of a chat's task: its summary, its capsule, and the branch that it continues in.

mod prompt;

use std::time::Duration;

use capsule::{Capsule, Keyring, Version};
use chrono::Utc;
use config::{Policy, Terms};
use contracts::{LegRecord, Role, SummaryJob};
use managed::{About, Chat, Continued, Conversation, Ending, Failure, Opening, State, Task};
use runtime::server::compute;
use store::{ChatAt, SummaryAttempt, WindowStats};
use tokio::time::Instant;
use window::{Closer, Closing, JobStart, chat};
use wire::Answer;

use crate::{
    Worker,
    call::{Call, Errand, Unanswered, Unfinished},
};

const POLL_FOR_SENDS: Duration = Duration::from_millis(50);

/// A task that is running.
struct RunningTask<'a> {
    at: ChatAt,
    /// As it was when the task began to run.
    chat: &'a Chat,
    task: &'a Task,
    about: &'a About,
    policy: &'a Policy,
    terms: &'a Terms,
    conversation: Conversation,
}

impl Worker {
    pub(crate) async fn summarise(
        &self,
        job: &SummaryJob,
        is_exhausted: bool,
    ) -> Result<&'static str, Unfinished> {
        let (at, id) = (self.store.chat(&job.owner, job.branch_binding), job.task_id);
        let attempts = at.attempts(id).await?;
        for attempt in &attempts {
            self.queue.publish_record(&attempt.record).await?;
        }
        if is_exhausted && attempts.iter().all(|attempt| attempt.summary.is_none()) {
            return Err(Unfinished::Exhausted);
        }
        // Whether continuity is on is a gateway's to know.
        let policy = &Policy { carries: true, ..self.config.policy(&job.owner.tenant) };
        let chat = loop {
            let chat = at.change(|chat| chat.start(id, policy, Utc::now())).await?.chat;
            if chat.task().is_none_or(|task| (task.id, task.state) != (id, State::Queued)) {
                break chat;
            }
            tokio::time::sleep(POLL_FOR_SENDS).await;
        };
        let (Some(task), Some(about)) = (running_task(&chat, job), &chat.about) else {
            return Ok("gone");
        };
        let fail = async |failure| at.end(id, Ending::Failed(failure)).await.map(|_| "no_answer");
        let terms = match managed::may_run(policy, Some(about)) {
            Ok(terms) => terms,
            Err(against) => return Ok(fail(Failure::Ineligible(against)).await?),
        };
        let Some(conversation) = at.conversation().await? else {
            return Ok(fail(Failure::NoConversation { why: chat.unkept }).await?);
        };
        let running =
            RunningTask { at: at.clone(), chat: &chat, task, about, policy, terms, conversation };
        match self.write(job, &running, attempts).await? {
            Ok(text) => match self.continue_chat(&running, text).await {
                Err(Unfinished::Store(store::Error::Erased)) => Ok("gone"),
                continued => continued,
            },
            Err(Unanswered::Gone) => Ok("gone"),
            Err(Unanswered::NotAdmitted) => Ok(fail(Failure::NotAdmitted).await?),
            Err(Unanswered::Failed) => {
                let status =
                    at.attempts(id).await?.pop().and_then(|last| last.record.provider_status);
                Ok(fail(Failure::NoSummary { status: status.filter(|it| *it >= 300) }).await?)
            }
        }
    }

    async fn write(
        &self,
        job: &SummaryJob,
        running: &RunningTask<'_>,
        attempts: Vec<SummaryAttempt>,
    ) -> Result<Result<String, Unanswered>, Unfinished> {
        let RunningTask { task, about, terms, conversation, .. } = running;
        let earlier = attempts.iter().map(|attempt| attempt.record.clone()).collect();
        if let Some(text) = attempts.into_iter().find_map(|attempt| attempt.summary) {
            return Ok(Ok(text));
        }
        let call = Call {
            id: job.call_id(),
            owner: &job.owner,
            role: Role::CompactionSummarizer,
            routes: &terms.routes,
            agent_model: about.model.as_ref(),
            instructions: terms.prompt.as_deref().unwrap_or(prompt::INSTRUCTIONS),
            input: prompt::input(conversation, terms.max_summary_tokens, task.fill.window),
            schema: None,
            max_output_tokens: terms.max_summary_tokens,
        };
        self.fail_over(&call, running, earlier).await
    }

    async fn continue_chat(
        &self,
        running: &RunningTask<'_>,
        text: String,
    ) -> Result<&'static str, Unfinished> {
        let RunningTask { at, chat, task, about, .. } = running;
        if !running.is_wanted().await? {
            return Ok("gone");
        }
        let budget = running.policy.budget_for(task.fill.window);
        let opening = Opening::new(task, text, self.capsule(running).await?, budget);
        let continued = Continued::after(task, &at.owner, about);
        // Any secret gives a block of the same length.
        let block = opening.block(&at.owner, &Keyring::new("", []));
        let seen = WindowStats {
            schema_version: Version,
            at: Utc::now(),
            agent: "unknown".parse().expect("a valid label"),
            session: Some(continued.session.clone()),
            is_subagent: false,
            model: about.model.clone(),
            prompt_tokens: None,
            holds: Some(opening.capsule.name()),
            block_bytes: block.len().try_into().ok(),
        };
        let child = (continued.clone(), chat.child(at.binding, &continued.session), seen);
        let chat = at.complete(task.id, child, &opening).await?;
        Ok(if chat.continued == Some(continued) { "summarised" } else { "gone" })
    }

    /// The old branch's boundary is committed only now, so a task that fails leaves none, and no job.
    async fn capsule(&self, running: &RunningTask<'_>) -> Result<Capsule, store::Error> {
        let RunningTask { at, task, about, policy, conversation, .. } = running;
        let told = conversation.clone();
        let (open, history) = compute(move || (chat::window_of(&told), told.history())).await;
        let closing = Closing::new(open, at.binding, history, policy).await;
        let model = about.model.as_ref().map(|model| model.as_str());
        let closer = Closer {
            store: &self.store,
            queue: Some(&self.queue),
            owner: &at.owner,
            policy,
            model,
        };
        // The summary is paid for, and must not be swept while it waits.
        let left = || (task.due - Utc::now()).to_std().unwrap_or_default() / 2;
        let deadline = async { Some(Instant::now() + policy.barrier.min(left())) };
        Ok(closer.close(&closing, JobStart::Now, deadline, |_, _| ()).await?.capsule)
    }
}

fn running_task<'a>(chat: &'a Chat, job: &SummaryJob) -> Option<&'a Task> {
    chat.task().filter(|task| (task.id, task.state) == (job.task_id, State::Running))
}

impl Errand for RunningTask<'_> {
    type Answer = String;

    fn read(&self, answer: &Answer) -> Option<String> {
        prompt::summary(answer, self.terms.max_summary_tokens, &self.policy.redactor)
    }

    async fn is_wanted(&self) -> Result<bool, store::Error> {
        let is_open = self.at.load().await?.open_task().is_some_and(|task| task.id == self.task.id);
        Ok(is_open && !self.at.is_erased_since(self.conversation.erasure).await?)
    }

    async fn keep(&self, record: &LegRecord, summary: Option<&String>) -> Result<(), store::Error> {
        let attempt = SummaryAttempt {
            schema_version: Version,
            record: record.clone(),
            summary: summary.cloned(),
        };
        self.at.add_attempt(self.task.id, &attempt).await
    }

    async fn kept(&self) -> Result<Option<String>, store::Error> {
        Ok(self.at.attempts(self.task.id).await?.into_iter().find_map(|attempt| attempt.summary))
    }
}
