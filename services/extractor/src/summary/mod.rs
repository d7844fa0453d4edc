//! One delivery of a chat's task: its summary, its capsule, and the branch that it continues in.

mod prompt;

use std::time::Duration;

use capsule::{Capsule, Keyring, Version};
use chrono::Utc;
use contracts::{LegRecord, Role, SummaryJob};
use managed::{About, Chat, Continued, Conversation, Ending, Failure, Opening, State, Task};
use runtime::config::{Policy, Terms};
use store::{ChatAt, Closed, Closer, Closing, Draft, Sighting};
use wire::Answer;

use crate::{
    Worker,
    call::{Call, Errand, Unanswered},
    delivery::Unfinished,
};

const POLL_FOR_SENDS: Duration = Duration::from_millis(50);

/// A task that is running.
struct Summary<'a> {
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
        let drafts = at.drafts(id).await?;
        for draft in &drafts {
            self.queue.publish_record(&draft.record).await?;
        }
        if is_exhausted && drafts.iter().all(|draft| draft.summary.is_none()) {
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
        let (Some(task), Some(about)) = (running(&chat, job), &chat.about) else {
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
        let summary =
            Summary { at: at.clone(), chat: &chat, task, about, policy, terms, conversation };
        match self.write(job, &summary, drafts).await? {
            Ok(text) => match self.continue_chat(&summary, text).await {
                Err(Unfinished::Store(store::Error::Erased)) => Ok("gone"),
                continued => continued,
            },
            Err(Unanswered::Gone) => Ok("gone"),
            Err(Unanswered::NotAdmitted) => Ok(fail(Failure::NotAdmitted).await?),
            Err(Unanswered::Failed) => {
                let status =
                    at.drafts(id).await?.pop().and_then(|last| last.record.provider_status);
                Ok(fail(Failure::NoSummary { status: status.filter(|it| *it >= 300) }).await?)
            }
        }
    }

    async fn write(
        &self,
        job: &SummaryJob,
        summary: &Summary<'_>,
        drafts: Vec<Draft>,
    ) -> Result<Result<String, Unanswered>, Unfinished> {
        let Summary { task, about, terms, conversation, .. } = summary;
        let earlier = drafts.iter().map(|draft| draft.record.clone()).collect();
        if let Some(text) = drafts.into_iter().find_map(|draft| draft.summary) {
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
        self.fail_over(&call, summary, earlier).await
    }

    async fn continue_chat(
        &self,
        summary: &Summary<'_>,
        text: String,
    ) -> Result<&'static str, Unfinished> {
        let Summary { at, chat, task, about, .. } = summary;
        if !summary.is_wanted().await? {
            return Ok("gone");
        }
        let budget = summary.policy.budget_for(task.fill.window);
        let opening = Opening::new(task, text, self.capsule(summary).await?, budget);
        let continued = Continued::after(task, &at.owner, about);
        // Any secret gives a block of the same length.
        let block = opening.block(&at.owner, &Keyring::new("", []));
        let seen = Sighting {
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
    async fn capsule(&self, summary: &Summary<'_>) -> Result<Capsule, store::Error> {
        let Summary { at, task, about, policy, conversation, .. } = summary;
        let (store, owner, told) = (&self.store, &at.owner, conversation.clone());
        let read = move || ((told.base.clone(), told.source()), told.history());
        let (window, history) = runtime::server::compute(read).await;
        let closing = Closing::new(at.binding, window, history, policy).await;
        let stored = store.newest(&closing.base).await?.filter(|stored| !stored.is_empty());
        let model = about.model.as_ref().map(|model| model.as_str());
        let closer = Closer { owner, policy, may_extract: conversation.has_human(), model };
        let mut capsule = closing.capsule.clone();
        let Closed { boundary, job } =
            store.close(&closing, stored, closer, |better| capsule = better.clone()).await?;
        let Some(job) = job else { return Ok(capsule) };
        // The summary is paid for, and must not be swept while it waits.
        let barrier = policy.barrier.min((task.due - Utc::now()).to_std().unwrap_or_default() / 2);
        match self.queue.publish_job(&job).await {
            Ok(()) => drop(tokio::time::timeout(barrier, store.job_ends(boundary)).await),
            Err(error) => tracing::warn!(%error, "could not queue the model tier's job"),
        }
        Ok(store.steered_since(owner, boundary, policy.budget).await?.unwrap_or(capsule))
    }
}

fn running<'a>(chat: &'a Chat, job: &SummaryJob) -> Option<&'a Task> {
    chat.task().filter(|task| (task.id, task.state) == (job.task_id, State::Running))
}

impl Errand for Summary<'_> {
    type Answer = String;

    fn read(&self, answer: &Answer) -> Option<String> {
        prompt::summary(answer, self.terms.max_summary_tokens, &self.policy.redactor)
    }

    async fn is_wanted(&self) -> Result<bool, store::Error> {
        let is_open = self.at.load().await?.open_task().is_some_and(|task| task.id == self.task.id);
        Ok(is_open && !self.at.is_erased_since(self.conversation.erasure).await?)
    }

    async fn keep(&self, record: &LegRecord, summary: Option<&String>) -> Result<(), store::Error> {
        let draft =
            Draft { schema_version: Version, record: record.clone(), summary: summary.cloned() };
        self.at.add_draft(self.task.id, &draft).await
    }

    async fn kept(&self) -> Result<Option<String>, store::Error> {
        Ok(self.at.drafts(self.task.id).await?.into_iter().find_map(|draft| draft.summary))
    }
}
