//! Adds an exported revision to a branch. Nothing in the file is believed but kinds and words.

use capsule::{Capsule, Contents, Fact, FactId, Owner, Position, Told};
use lineage::{Cause, Forgotten, Grave};
use store::Card;

use super::{Editing, Target, Wanted};
use crate::{
    desk::Desk,
    fault::Fault,
    views::{Bundle, Edited},
};

/// No fact that a capsule has made is nearly as long.
const MAX_FACT_BYTES: usize = 8 * 1024;

impl Desk {
    /// Adds the bundle's standing facts, and its plan where the branch has none.
    pub async fn import(self, target: Target, bundle: Bundle) -> Result<Edited, Fault> {
        let Bundle { owner, capsule, forgotten, .. } = bundle;
        let capsule = checked(capsule)?;
        let (card, is_new) = self.destination(&target.branch, owner, &capsule).await?;
        let policy = self.console.config.policy(&card.owner.tenant);
        let (redactor, editing) = (&policy.redactor, Editing::of(&self, &card, &policy).await?);
        let mut facts = Vec::from_iter(capsule.contents().active());
        facts.sort_by_key(|fact| fact.evidence.position);
        let offered: Vec<_> = facts.iter().map(|fact| Told::again(fact, redactor)).collect();
        let plan = capsule.contents().plan.as_ref().map(|plan| plan.again(redactor));
        let edited = editing.make(target.if_revision, |opened, base| {
            let (own, graves) = (base.contents(), &mut opened.branch.forgotten);
            let is_new = |id: &&FactId| {
                !own.has(**id) && !editing.preview.contents().has(**id) && !graves.has(**id)
            };
            let buried: Vec<_> = forgotten.iter().filter(is_new).take(Forgotten::MAX + 1).collect();
            let now = Position { window: base.source_high_watermark(), ordinal: u32::MAX };
            buried.into_iter().for_each(|id| graves.add(Grave::new(*id, None, now)));
            let tombstones = graves.tombstones();
            let mut told: Vec<_> =
                offered.iter().filter(|told| !own.has_said(told.text())).cloned().collect();
            let new = told.len();
            told.retain(|told| !tombstones.covers(told.text()));
            // The file may be older than the branch, so the branch's own facts win.
            let tried = base.told(&told, None);
            told.retain(|told| {
                !tried.contents().active().any(|fact| told.is_kept_as(fact) && displaces(fact, own))
            });
            let plan = plan.clone().filter(|_| own.steps().next().is_none());
            Ok(Wanted {
                kept_out: new - told.len(),
                ..Wanted::new(Cause::Imported, &base.told(&told, plan))
            })
        });
        let edited = edited.await?;
        if is_new {
            self.store.list(&card.owner, card.binding, chrono::Utc::now()).await?;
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
        if !may_create || self.store.card(binding).await?.is_some() {
            return Ok((self.find(name).await?, false));
        }
        let is_local = self.console.config.tenants.is_empty() && owner == Owner::local();
        if !is_local && self.console.config.tenant(&owner.tenant).is_none() {
            let tenant = owner.tenant.as_str();
            return Err(Fault::unfit(format!(
                "tenant: there is no {tenant:?} here; import it into a branch that exists"
            )));
        }
        Ok((Card::blank(owner, binding), true))
    }
}

fn checked(capsule: Capsule) -> Result<Capsule, Fault> {
    let (boundary, contents) = (capsule.boundary(), capsule.contents());
    let texts = contents.active().flat_map(|fact| fact.rationale.iter().chain([&fact.text]));
    if texts.chain(contents.steps().map(|step| &step.text)).any(|text| text.len() > MAX_FACT_BYTES)
    {
        return Err(Fault::unfit(format!("capsule: a fact is longer than {MAX_FACT_BYTES} bytes")));
    }
    let edited =
        "capsule: it does not match its digest; import it unchanged, and then edit the session";
    capsule.verify(boundary).map_err(|_| Fault::unfit(edited))
}

fn displaces(fact: &Fact, own: &Contents) -> bool {
    !fact.supersedes.is_empty() && own.active().any(|own| fact.supersedes.contains(&own.id))
}
