//! Erases a branch or an owner. It first makes their capsules void, and then removes each record
//! as the table of records says.

use std::collections::HashSet;

use capsule::{BranchBinding, ErasedText, Label, Owner};
use futures_util::future::try_join_all;

use crate::{
    Card, Error, Note, NoteState, Record, Scope, Store,
    branches::NOTED_UNDER,
    erasures::GRACE,
    in_time, keys, parse, parse_any,
    records::{Erasure, Kind},
};

const AT_ONCE: usize = 200;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Erased {
    pub branches: u64,
    pub records: u64,
}

impl Store {
    /// Its tombstones stay. So do the hashes of its messages, since nothing says which branch of their
    /// owner's left them.
    pub async fn erase_branch(
        &self,
        owner: &Owner,
        binding: BranchBinding,
    ) -> Result<Erased, Error> {
        let first = self.first_facts(owner, binding).await?;
        let erasure = self.make_void(&owner.tenant, &binding.to_string()).await?;
        let noted = [binding].into_iter().chain(self.noted_under(binding).await?).map(Note::id);
        let noted: Vec<_> = noted.collect();
        let (own, of_owner) = (keys::of_branch(binding), keys::of_owner(owner));
        let may_hold = |key: &str| match Kind::of(key) {
            Some((_, kind)) if kind.is_under_owner() && !key.starts_with(&of_owner) => false,
            Some((_, kind)) if key.starts_with(&own) => kind.erasure >= Erasure::WithBranch,
            Some((_, kind)) => kind.erasure == Erasure::WithAnyBranch,
            None => key.starts_with(&own) && key != keys::branch(binding),
        };
        let found = self.find(may_hold, |named| named.is_none_or(|it| it == owner)).await?;
        let is_its_own = |key: &String| {
            key.starts_with(&own) || keys::id_in(key).is_some_and(|id| noted.contains(&id))
        };
        let (doomed, others): (Vec<_>, Vec<_>) =
            found.into_iter().map(|(key, _)| key).partition(is_its_own);
        let mut others_changed = 0;
        for some in others.chunks(AT_ONCE) {
            let revise = |key| {
                self.revise(key, None, |it| !gave(&it.json(), &first) && it.stays_without(binding))
            };
            let changed = try_join_all(some.iter().map(|key| revise(key))).await?;
            others_changed += changed.into_iter().filter(|is_changed| *is_changed).count() as u64;
        }
        let erased = self.sweep(erasure, doomed, &[(owner.clone(), binding)]).await?;
        Ok(Erased { records: erased.records + others_changed, ..erased })
    }

    /// `principal` is `None` for all of a tenant's.
    pub async fn erase_owners(
        &self,
        tenant: &Label,
        principal: Option<&Label>,
    ) -> Result<Erased, Error> {
        let one = principal.map(|it| Owner { tenant: tenant.clone(), principal: it.clone() });
        let scope = one.map_or(Scope::Tenant(tenant.clone()), Scope::Owner);
        let erasure = self.make_void(tenant, &scope.id()).await?;
        let (mut doomed, mut branches, mut counts) = (Vec::new(), Vec::new(), HashSet::new());
        let found = self.find(|_| true, |owner| owner.is_some_and(|it| scope.has(it))).await?;
        for (key, owner) in found.into_iter().filter_map(|(key, owner)| Some((key, owner?))) {
            counts.insert(Scope::Owner(owner.clone()).counts());
            match keys::binding_in(&key).filter(|binding| key == keys::branch(*binding)) {
                Some(binding) => branches.push((owner, binding)),
                None => doomed.push(key),
            }
        }
        self.delete(&Vec::from_iter(counts.into_iter().chain([scope.counts()]))).await?;
        self.sweep(erasure, doomed, &branches).await
    }

    /// Keeps the text of the open windows among `doomed` from coming back, and then removes them.
    async fn sweep(
        &self,
        erasure: u32,
        mut doomed: Vec<String>,
        branches: &[(Owner, BranchBinding)],
    ) -> Result<Erased, Error> {
        doomed.sort_by_cached_key(|key| (Kind::of(key).map(|(row, _)| row), key.clone()));
        doomed.dedup();
        let mut windows = Vec::new();
        for (owner, binding) in branches {
            // Its turns have one binding and its compactions another, and both must know.
            let note =
                self.noted_under(*binding).await?.map(|it| Note::key(owner, Note::id(it)).key);
            windows.extend(note.map(|key| (key, Note::id(*binding))));
        }
        for key in doomed
            .iter()
            .filter(|key| Kind::of(key).is_some_and(|(_, it)| it.erasure == Erasure::WithAnyBranch))
        {
            windows.extend(
                keys::id_in(key)
                    .or(keys::binding_in(key).map(Note::id))
                    .map(|id| (key.clone(), id)),
            );
        }
        let mut has_text = false;
        for (key, id) in windows {
            let Some((mut record, _)) = self.any(&key).await? else { continue };
            let key = [ErasedText::shared_key(id)];
            let earlier = self.get(&key[0]).await?;
            let mut erased = ErasedText::new(erasure, id, earlier, record.capsules());
            let before = erased.clone();
            record.add_to(&mut erased);
            if erased != before {
                self.put(&key, &erased).await?;
                has_text = true;
            }
        }
        if has_text {
            tokio::time::sleep(GRACE).await;
        }
        self.remove(&doomed, branches).await
    }

    /// Those of a branch that has had no turn since its first compaction. If only its turns name their
    /// session, as Pi's do, nothing but these leads to its note.
    async fn first_facts(
        &self,
        owner: &Owner,
        binding: BranchBinding,
    ) -> Result<Vec<String>, Error> {
        let names_session = |card: &Card| card.seen.as_ref().is_some_and(|it| it.session.is_some());
        let log = match tokio::try_join!(self.card(binding), self.branch(owner, binding)) {
            Ok((card, _)) if card.as_ref().is_some_and(names_session) => return Ok(Vec::new()),
            Ok((_, branch)) => branch.log,
            Err(Error::Unreadable | Error::Corrupt(_)) => return Ok(Vec::new()),
            Err(error) => return Err(error),
        };
        let first = log.entries().first().map(|entry| log.contents(entry.seq)).unwrap_or_default();
        Ok(first.active().map(|fact| fact.text.clone()).collect())
    }

    async fn noted_under(&self, binding: BranchBinding) -> Result<Option<BranchBinding>, Error> {
        let [other] = self.peek(&keys::branch(binding), [NOTED_UNDER]).await?;
        parse_any(other.as_ref())
    }

    /// A branch's own record goes last, so that an erasure that is cut off can be asked for again.
    pub(crate) async fn remove(
        &self,
        doomed: &[String],
        branches: &[(Owner, BranchBinding)],
    ) -> Result<Erased, Error> {
        let mut records = self.delete(doomed).await?;
        for some in branches.chunks(AT_ONCE) {
            let unlist = async |(owner, binding): &(Owner, BranchBinding)| {
                self.backend
                    .unrank(&Scope::around(owner).map(|scope| scope.list()), &binding.to_string())
                    .await
            };
            in_time(try_join_all(some.iter().map(unlist))).await?;
            records += self
                .delete(&some.iter().map(|(_, binding)| keys::branch(*binding)).collect::<Vec<_>>())
                .await?;
        }
        // A replica may have read a record again since the first count.
        self.count_erasure().await?;
        Ok(Erased { branches: branches.len() as u64, records })
    }
}

/// Whether `note` is the note of a first window from which all of `facts` could have come. It may be
/// another session's with the same words, whose next turn then writes it again.
fn gave(note: &str, facts: &[String]) -> bool {
    let note = Some(note).filter(|_| !facts.is_empty()).and_then(|note| parse(note).ok());
    let Some(Note { state: NoteState::Open { base, source }, .. }) = note else { return false };
    let is_quoted = |fact: &String| source.sentences().any(|said| fact.contains(&said.text));
    base.is_empty() && facts.iter().all(is_quoted)
}
