//! The two ways in which something leaves its branch, each only when the user asks: a fact is kept as a
//! rule of the project, or the whole capsule is handed to the project's next session.

use capsule::{BranchBinding, Owner, Project, Version};
use runtime::server::compute;
use store::{Card, Flag, Handoff, Record};
use window::Previewer;

use crate::{
    desk::{Desk, Opened},
    facts::line_of,
    fault::Fault,
    views::{HandOff, InProject, Keep, Kept, WaitingHandoff},
};

const NO_PROJECT: &str =
    "project: this session's agent has not said where it works, so name its project";

impl Desk {
    pub async fn keep(self, opened: Opened, Keep { fact }: Keep) -> Result<Kept, Fault> {
        let policy = self.console.config.policy(&opened.card.owner.tenant);
        let preview = Previewer::of(&self.store, &opened.card, &policy).await?.capsule().await?;
        let line = line_of(preview.contents(), fact).ok_or(Fault::missing("fact"))?;
        let rule = line.as_rule().map_err(Fault::unfit)?;
        let guard = preview.contents().guards().into_iter().find(|it| it.fact == fact);
        let targets = guard.map(|it| it.targets).unwrap_or_default();
        let is_own = opened.card.owner == Owner::local();
        let Some((machine, project)) =
            self.console.machine.zip(opened.card.project).filter(|_| is_own)
        else {
            let targets: Vec<_> = targets.iter().map(|it| it.placed(|_| false)).collect();
            let (file, text) =
                (scoped::file_for(&rule, 1), scoped::file_text(&rule, &[], &targets));
            return Ok(Kept { file, text, is_written: false });
        };
        let (file, text) = compute(move || machine.keep(&project, &rule, &targets))
            .await
            .map_err(Fault::conflict)?;
        Ok(Kept { file: file.display().to_string(), text, is_written: true })
    }

    /// It takes the place of any that waits in that project.
    pub async fn hand_off(
        self,
        card: Card,
        HandOff { project }: HandOff,
    ) -> Result<WaitingHandoff, Fault> {
        let project = project.or(card.project.clone()).ok_or(Fault::unfit(NO_PROJECT))?;
        let policy = self.console.config.policy(&card.owner.tenant);
        let preview = Previewer::of(&self.store, &card, &policy).await?.capsule().await?;
        if lineage::lines(preview.contents()).is_empty() {
            return Err(Fault::unfit(
                "this session carries nothing, so there is nothing to hand off",
            ));
        }
        self.set_handoff(&card.owner, &project, Some(card.binding)).await?;
        tracing::info!(branch = %card.binding, by = self.caller.name(), "a branch was handed off");
        Ok(WaitingHandoff { project, from: Some(self.summary(card).await?) })
    }

    /// Returns the one that waited.
    pub async fn cancel_handoff(self, asked: InProject) -> Result<WaitingHandoff, Fault> {
        let waiting = self.waiting_handoff(asked).await?;
        if let Some(from) = &waiting.from {
            let owner = Owner { tenant: from.tenant.clone(), principal: from.principal.clone() };
            self.set_handoff(&owner, &waiting.project, None).await?;
        }
        Ok(waiting)
    }

    pub async fn waiting_handoff(
        &self,
        InProject { tenant, principal, project }: InProject,
    ) -> Result<WaitingHandoff, Fault> {
        let key = Handoff::key(&self.owner(tenant, principal)?, Handoff::id(&project));
        let mut waiting = WaitingHandoff { project, from: None };
        if let Some(from) = self.store.get(&key).await?.and_then(|it| it.waiting())
            && let Some(card) = self.store.card(from).await?
        {
            waiting.from = Some(self.summary(card).await?);
        }
        Ok(waiting)
    }

    async fn set_handoff(
        &self,
        owner: &Owner,
        project: &Project,
        from: Option<BranchBinding>,
    ) -> Result<(), Fault> {
        let (id, handoff) =
            (Handoff::id(project), Handoff { schema_version: Version, from, to: None });
        self.store.put(&[Handoff::key(owner, id)], &handoff).await?;
        self.raise(Flag::of(owner, id)).await
    }
}
