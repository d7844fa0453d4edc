//! What a person changes. Each edit is a new revision of the branch's current boundary, by CAS.

use axum::http::StatusCode;
use capsule::{Capsule, Contents, FactId, Label, Owner, Told};
use lineage::{Cause, Forgotten, diff};
use store::{Card, Scope};

use crate::{
    desk::{Desk, Opened},
    fault::Fault,
    views::{Bundle, Edited, Erase, Erased, Remember},
};

/// An edit with no `if_revision` is made again on what came first.
const MAX_TRIES: usize = 16;
/// No fact that a capsule has made is nearly as long.
const MAX_IMPORTED_BYTES: usize = 8 * 1024;

/// Which branch to edit, and the revision that it must be at.
pub(crate) struct Target {
    pub branch: String,
    pub if_revision: Option<u32>,
}

impl Desk {
    pub async fn remember(
        self,
        target: Target,
        Remember { text, kind }: Remember,
    ) -> Result<Edited, Fault> {
        let card = self.find(&target.branch).await?;
        let policy = self.config.policy(&card.owner.tenant);
        let told = Told::new(kind, &text, &policy.redactor)
            .map_err(|why| Fault::unfit(format!("text: {why}")))?;
        self.edit(card, target.if_revision, Cause::Remembered, |opened, base| {
            opened.branch.forgotten.lift(told.text());
            if base.contents().active().any(|fact| told.is_kept_as(fact)) {
                return Ok(base.contents().clone());
            }
            let wanted = base.told(std::slice::from_ref(&told), None).contents().clone();
            let kept = base.revised(wanted.clone(), policy.budget);
            if wanted.has_said(told.text()) && !kept.as_ref().unwrap_or(base).contents().has_said(told.text()) {
                return Err(Fault::unfit("text: continuity.max_tokens has no room for it, or continuity.categories leaves its kind out"));
            }
            Ok(wanted)
        })
        .await
    }

    pub async fn forget(self, target: Target, id: FactId) -> Result<Edited, Fault> {
        let card = self.find(&target.branch).await?;
        self.edit(card, target.if_revision, Cause::Forgotten, |opened, base| {
            if opened.revision_with(id).is_none() && !opened.branch.forgotten.has(id) {
                return Err(Fault::missing("fact"));
            }
            let said = base.contents().facts().find(|fact| fact.id == id);
            opened
                .branch
                .forgotten
                .add(id, said.map(|fact| (base.boundary(), fact.evidence.position)));
            Ok(base.contents().clone())
        })
        .await
    }

    /// What awaits the user's reply belongs to the window, and not to the revision.
    pub async fn restore(self, target: Target, revision: u32) -> Result<Edited, Fault> {
        let card = self.find(&target.branch).await?;
        self.edit(card, target.if_revision, Cause::Restored { revision }, |opened, base| {
            let earlier = opened.capsule(revision)?.contents().clone();
            Ok(Contents { awaiting: base.contents().awaiting.clone(), ..earlier })
        })
        .await
    }

    /// Adds the bundle's standing facts, and its plan where the branch has none.
    pub async fn import(self, target: Target, bundle: Bundle) -> Result<Edited, Fault> {
        let Bundle { owner, capsule, forgotten, .. } = bundle;
        let boundary = capsule.boundary();
        let capsule = capsule.verify(boundary).map_err(|_| {
            Fault::unfit("capsule: it does not match its digest; import it unchanged, and then edit the branch")
        })?;
        let (contents, mut facts) =
            (capsule.contents(), Vec::from_iter(capsule.contents().active()));
        let texts = facts.iter().flat_map(|fact| fact.rationale.iter().chain([&fact.text]));
        if texts
            .chain(contents.steps().map(|step| &step.text))
            .any(|text| text.len() > MAX_IMPORTED_BYTES)
        {
            return Err(Fault::unfit(format!(
                "capsule: a fact is longer than {MAX_IMPORTED_BYTES} bytes"
            )));
        }
        let (card, is_new) = self.destination(&target.branch, owner, &capsule).await?;
        let redactor = self.config.policy(&card.owner.tenant).redactor;
        facts.sort_by_key(|fact| fact.evidence.position);
        let told: Vec<_> = facts.iter().map(|fact| Told::again(fact, &redactor)).collect();
        let plan = contents.plan.as_ref().map(|plan| plan.again(&redactor));
        let (owner, binding) = (card.owner.clone(), card.binding);
        let edited = self.edit(card, target.if_revision, Cause::Imported, |opened, base| {
            let (own, graves) = (base.contents(), &mut opened.branch.forgotten);
            let buried = forgotten.iter().filter(|id| !own.has(**id)).take(Forgotten::MAX + 1);
            buried.for_each(|id| graves.add(*id, None));
            let tombstones = graves.tombstones();
            let is_new =
                |told: &&Told| !own.has_said(told.text()) && !tombstones.covers(told.text());
            let (told, plan) =
                (told.iter().filter(is_new), plan.clone().filter(|_| own.steps().next().is_none()));
            Ok(base.told(&told.cloned().collect::<Vec<_>>(), plan).contents().clone())
        });
        let edited = edited.await?;
        if is_new {
            self.store.list(&owner, binding, chrono::Utc::now()).await?;
        }
        Ok(edited)
    }

    /// A bundle can make its own branch again, as on a new machine. Nothing shows that the id is its
    /// owner's, so that needs a key that may see every tenant.
    async fn destination(
        &self,
        name: &str,
        owner: Owner,
        capsule: &Capsule,
    ) -> Result<(Card, bool), Fault> {
        let binding = capsule.boundary().branch_binding;
        let may_create =
            name.eq_ignore_ascii_case(&binding.to_string()) && self.caller.tenant.is_none();
        if may_create && self.store.card(binding).await?.is_none() {
            return Ok((
                Card {
                    binding,
                    owner,
                    summary: None,
                    seen: None,
                    extractions: 0,
                    extraction_ms: 0,
                },
                true,
            ));
        }
        Ok((self.find(name).await?, false))
    }

    /// `change` gives the contents that it wants, and may change the tombstones.
    async fn edit(
        &self,
        card: Card,
        if_revision: Option<u32>,
        cause: Cause,
        change: impl Fn(&mut Opened, &Capsule) -> Result<Contents, Fault>,
    ) -> Result<Edited, Fault> {
        let (branch, budget) = (card.binding, self.config.policy(&card.owner.tenant).budget);
        for _ in 0..MAX_TRIES {
            let mut opened = self.open(card.clone()).await?;
            let (current, graves) = (opened.current, opened.branch.forgotten.clone());
            if let Some(expected) = if_revision.filter(|expected| *expected != current) {
                let why = format!(
                    "the branch is at revision {current}, not {expected}; look at it again"
                );
                return Err(Fault::new(StatusCode::CONFLICT, why));
            }
            let logged = opened.capsule(current)?;
            let stored = self.store.look_at(logged.boundary()).await?;
            // A worker of an earlier release writes a revision and no entry.
            let is_ahead = |stored: &&Capsule| {
                stored.revision() > logged.revision() && stored.erasure() == logged.erasure()
            };
            let base = stored.as_ref().filter(is_ahead).unwrap_or(&logged);
            let wanted = base.holding(change(&mut opened, base)?);
            let forgotten = &opened.branch.forgotten;
            if forgotten.ids().len() > Forgotten::MAX {
                return Err(Fault::unfit(format!(
                    "a branch can forget at most {} facts",
                    Forgotten::MAX
                )));
            }
            let Some(next) = base.revised(forgotten.bury(&wanted).contents().clone(), budget)
            else {
                if *forgotten == graves || self.store.keep_tombstones(&opened.branch).await? {
                    return Ok(Edited {
                        branch,
                        revision: current,
                        is_new: false,
                        changes: Vec::new(),
                    });
                }
                continue;
            };
            let revision = opened.branch.log.entries().last().map_or(0, |last| last.seq) + 1;
            if self.store.edit(opened.branch, stored.as_ref(), &next, cause).await? {
                tracing::info!(%branch, revision, ?cause, by = self.caller.name, "a branch was edited");
                return Ok(Edited {
                    branch,
                    revision,
                    is_new: true,
                    changes: diff(base.contents(), next.contents()),
                });
            }
        }
        Err(Fault::new(StatusCode::CONFLICT, "the branch keeps changing; try again"))
    }

    pub async fn erase_branch(self, name: String) -> Result<Erased, Fault> {
        let Card { owner, binding, .. } = self.find(&name).await?;
        Ok(self.erased(&owner.tenant, self.store.erase_branch(&owner, binding).await?))
    }

    /// A key for one principal must name it, and is never taken to mean the tenant's others too.
    pub async fn erase(self, Erase { tenant, principal }: Erase) -> Result<Erased, Fault> {
        if matches!(self.scope(Some(tenant.clone()), principal.clone())?, Scope::Owner(_))
            && principal.is_none()
        {
            return Err(Fault::new(
                StatusCode::FORBIDDEN,
                "principal: this key may erase only its own",
            ));
        }
        let keyed = self.config.tenant(&tenant).into_iter().flat_map(|tenant| tenant.all_keys());
        let owner = |(_, principal): (_, &Label)| Owner {
            tenant: tenant.clone(),
            principal: principal.clone(),
        };
        let known: Vec<_> = keyed.map(owner).chain([Owner::local()]).collect();
        Ok(self
            .erased(&tenant, self.store.erase_owners(&tenant, principal.as_ref(), &known).await?))
    }

    fn erased(&self, tenant: &Label, store::Erased { branches, records }: store::Erased) -> Erased {
        tracing::info!(%tenant, branches, records, by = self.caller.name, "erased conversation state");
        Erased { branches, records }
    }
}
