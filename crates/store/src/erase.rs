//! Erasing: first a number that makes every older capsule of its scope void, wherever that is
//! held, and then a sweep of the records.

use std::{collections::HashSet, time::Duration};

use capsule::{BranchBinding, Capsule, Contents, Label, Owner};
use futures_util::future::try_join_all;
use runtime::sql::now_ms;

use crate::{
    Card, Error, Life, OWNER, Scope, Standing, Store, Write,
    branches::NOTED_UNDER,
    in_time, json,
    keys::{self, PREFIX},
    parse, parse_any,
    windows::{Held, Kept, Link, Note, Pin, VALUE},
};

/// The tenant's last number. The record's other fields are named by what was erased.
const LAST: &str = "last";
const COUNT: &str = "count";
const MAX_TRIES: usize = 32;
const AT_ONCE: usize = 200;
/// For a write that was checked just before the number was there to land, and so be swept.
const GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Erased {
    pub branches: u64,
    pub records: u64,
}

/// For a capsule that is made of new text while the store cannot be asked: at least the number of
/// each erasure that has ended, and below that of any to come.
pub fn erasure_by_clock() -> u32 {
    u32::try_from(now_ms() / 1000).unwrap_or(0)
}

impl Store {
    /// The number of the last erasure of the branch, its principal or its tenant, or 0.
    pub async fn erasure(&self, owner: &Owner, binding: BranchBinding) -> Result<u32, Error> {
        let [_, tenant, principal] = Scope::around(owner).map(|scope| scope.id());
        let numbers = self
            .peek(&keys::erasures(&owner.tenant), [&tenant, &principal, &binding.to_string()])
            .await?;
        numbers
            .iter()
            .try_fold(0, |last, number| Ok(parse_any(number.as_ref())?.unwrap_or(0).max(last)))
    }

    /// How many there have been, of anybody's. A change tells a replica to look at what it remembers.
    pub async fn erasures(&self) -> Result<u64, Error> {
        let [count] = self.peek(&keys::count_of_erasures(), [COUNT]).await?;
        Ok(parse_any(count.as_ref())?.unwrap_or(0))
    }

    /// The clock is only a floor, which keeps numbers rising where the store has lost the last.
    async fn make_void(&self, tenant: &Label, what: &str) -> Result<u32, Error> {
        let key = keys::erasures(tenant);
        for _ in 0..MAX_TRIES {
            let [last] = self.peek(&key, [LAST]).await?;
            let floor = erasure_by_clock() + 1;
            let number = floor.max(parse_any(last.as_ref())?.unwrap_or(0) + 1);
            let write =
                Write::new(key.clone(), [LAST, what].map(|field| (field, number.to_string())));
            if self.write(&[write.only_if(LAST, last.as_deref()).lasting()]).await? {
                in_time(self.backend.add(&keys::count_of_erasures(), &[(COUNT, 1)], Life::Lasting))
                    .await?;
                tokio::time::sleep(GRACE).await;
                return Ok(number);
            }
        }
        Err(Error::Lost)
    }

    /// Its tombstones stay. So do the hashes of its messages, since nothing says which branch of their
    /// owner's left them.
    pub async fn erase_branch(
        &self,
        owner: &Owner,
        binding: BranchBinding,
    ) -> Result<Erased, Error> {
        let first = self.first_facts(owner, binding).await?;
        let erasure = self.make_void(&owner.tenant, &binding.to_string()).await?;
        let [noted_under] = self.peek(&keys::branch(binding), [NOTED_UNDER]).await?;
        let mut doomed = Vec::new();
        for noted in [binding].into_iter().chain(parse_any(noted_under.as_ref())?) {
            doomed.extend(
                [Note::KIND, Held::KIND].map(|kind| keys::kept(owner, kind, Note::id(noted))),
            );
        }
        let (prefix, mut first_notes) = (keys::of_owner(owner), Vec::new());
        let found = self.find(
            &prefix,
            VALUE,
            |_| true,
            |key, value| {
                let Some(((kind, _), value)) = keys::kept_as(key).zip(value) else { return false };
                first_notes.extend((kind == Note::KIND && gave(value, &first)).then(|| key.into()));
                holds_branch(kind, value, binding)
            },
        );
        doomed.extend(found.await?);
        let spared = [keys::branch(binding), keys::forgotten(binding)];
        let is_doomed = |key: &str| !spared.iter().any(|spared| spared == key);
        doomed.extend(self.find(&keys::of_branch(binding), OWNER, is_doomed, |_, _| true).await?);
        let branches = [(owner.clone(), binding)];
        self.empty_hooked_forks(owner, binding).await?;
        self.take_down_windows(erasure, &doomed, &branches).await?;
        // One may be another session's with the same words, whose next turn must be free to write it again.
        doomed.extend(first_notes);
        self.remove(&doomed, &branches).await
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

    /// A fork that hooks report on holds its parent's capsule until it compacts.
    async fn empty_hooked_forks(&self, owner: &Owner, parent: BranchBinding) -> Result<(), Error> {
        let is_hooked =
            |key: &str| keys::binding_in(key).is_some_and(|fork| key == keys::hooked(fork));
        let name = Some(json(owner));
        let windows =
            self.find(PREFIX, OWNER, is_hooked, |_, stored| stored == name.as_ref()).await?;
        'forks: for fork in windows.iter().filter_map(|key| keys::binding_in(key)) {
            for _ in 0..MAX_TRIES {
                let mut hooked = match self.hooked(fork).await {
                    Err(Error::Unreadable | Error::Corrupt(_)) => continue 'forks,
                    hooked => hooked?,
                };
                let inherited =
                    hooked.base.take_if(|base| base.boundary().branch_binding == parent);
                let Some(inherited) = inherited.filter(|_| fork != parent) else { continue 'forks };
                hooked.base = Some(inherited.holding(Contents::default()));
                if self.keep_hooked(owner, fork, &hooked).await? {
                    continue 'forks;
                }
            }
            return Err(Error::Lost);
        }
        Ok(())
    }

    /// Keeps the text of the notes among `doomed`, and of the chats and hooked windows among `branches`, from coming back.
    async fn take_down_windows(
        &self,
        erasure: u32,
        doomed: &[String],
        branches: &[(Owner, BranchBinding)],
    ) -> Result<(), Error> {
        let mut any = false;
        for key in doomed.iter().collect::<HashSet<_>>() {
            if let Some((Note::KIND, id)) = keys::kept_as(key) {
                any |= self.take_down_note(erasure, key, id).await?;
            }
        }
        for (owner, binding) in branches {
            any |= self.take_down_chat(erasure, *binding).await?;
            self.take_down_hooked(erasure, *binding).await?;
            // Its turns have one binding and its compactions another, and both must know.
            let [noted_under] = self.peek(&keys::branch(*binding), [NOTED_UNDER]).await?;
            if let Some(noted) = parse_any(noted_under.as_ref())? {
                let note = keys::kept(owner, Note::KIND, Note::id(noted));
                self.take_down_note(erasure, &note, Note::id(*binding)).await?;
            }
        }
        if any {
            tokio::time::sleep(GRACE).await;
        }
        Ok(())
    }

    /// `principal` is `None` for all of a tenant's. An earlier release left some records with no
    /// owner's name, which are found through `known` and the owners that other records name.
    pub async fn erase_owners(
        &self,
        tenant: &Label,
        principal: Option<&Label>,
        known: &[Owner],
    ) -> Result<Erased, Error> {
        let one = principal
            .map(|principal| Owner { tenant: tenant.clone(), principal: principal.clone() });
        let scope = one.clone().map_or(Scope::Tenant(tenant.clone()), Scope::Owner);
        let erasure = self.make_void(tenant, &scope.id()).await?;
        let mut owners: HashSet<_> =
            known.iter().cloned().chain(one).filter(|owner| scope.has(owner)).collect();
        let (mut branches, mut nameless) = (Vec::new(), Vec::new());
        let named = self.find(
            PREFIX,
            OWNER,
            |_| true,
            |key, owner| {
                nameless.extend(owner.is_none().then(|| key.to_owned()));
                let owner =
                    parse_any::<Owner>(owner).ok().flatten().filter(|owner| scope.has(owner));
                let Some(owner) = owner else { return false };
                owners.insert(owner.clone());
                let binding = keys::binding_in(key).filter(|binding| key == keys::branch(*binding));
                branches.extend(binding.map(|binding| (owner, binding)));
                binding.is_none()
            },
        );
        let mut doomed = named.await?;
        let tags: HashSet<_> = owners.iter().map(keys::of_owner).collect();
        let has_tag =
            |key: &str| key.split_inclusive("}:").next().is_some_and(|tag| tags.contains(tag));
        doomed.extend(nameless.into_iter().filter(|key| has_tag(key)));
        let scopes: Vec<_> = owners.into_iter().map(Scope::Owner).chain([scope]).collect();
        self.delete(&scopes.iter().map(Scope::counts).collect::<Vec<_>>()).await?;
        self.take_down_windows(erasure, &doomed, &branches).await?;
        self.remove(&doomed, &branches).await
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
        Ok(Erased { branches: branches.len() as u64, records })
    }

    pub(crate) async fn delete(&self, keys: &[String]) -> Result<u64, Error> {
        let mut deleted = 0;
        for some in keys.chunks(AT_ONCE) {
            deleted += in_time(self.backend.delete(some)).await?;
        }
        Ok(deleted)
    }

    /// The records under `prefix` that `may_be` picks by their key, and `is_wanted` by one field too.
    pub(crate) async fn find(
        &self,
        prefix: &str,
        field: &str,
        may_be: impl Fn(&str) -> bool,
        mut is_wanted: impl FnMut(&str, Option<&String>) -> bool,
    ) -> Result<Vec<String>, Error> {
        let (mut found, mut cursor) = (Vec::new(), None);
        loop {
            let (mut keys, next) = in_time(self.backend.keys(prefix, cursor.as_deref())).await?;
            keys.retain(|key| !keys::is_of_index(key) && may_be(key));
            let values = try_join_all(keys.iter().map(|key| self.peek(key, [field]))).await?;
            let wanted = keys
                .into_iter()
                .zip(values)
                .filter(|(key, [value])| is_wanted(key, value.as_ref()));
            found.extend(wanted.map(|(key, _)| key));
            cursor = next;
            if cursor.is_none() {
                return Ok(found);
            }
        }
    }
}

/// Whether `note` is of a first window from which all of `facts` could have come.
fn gave(note: &str, facts: &[String]) -> bool {
    let note = Some(note).filter(|_| !facts.is_empty()).and_then(|note| parse(note).ok());
    let Some(Note { standing: Standing::Open { base, source }, .. }) = note else { return false };
    let is_quoted = |fact: &String| source.sentences().any(|said| fact.contains(&said.text));
    base.is_empty() && facts.iter().all(is_quoted)
}

/// A fork's records may hold a copy of its parent's capsule.
fn holds_branch(kind: &str, json: &str, binding: BranchBinding) -> bool {
    fn any<T: Kept>(json: &str, is_of: impl Fn(&Capsule) -> bool) -> bool {
        parse::<T>(json).is_ok_and(|kept| kept.capsules().iter().any(is_of))
    }
    let is_of = |capsule: &Capsule| capsule.boundary().branch_binding == binding;
    match kind {
        Link::KIND => parse::<Link>(json).is_ok_and(|link| link.boundary.branch_binding == binding),
        Pin::KIND => any::<Pin>(json, is_of),
        Held::KIND => any::<Held>(json, is_of),
        // Only a note from an earlier release has any text in its base.
        Note::KIND => any::<Note>(json, |capsule| is_of(capsule) && !capsule.contents().is_empty()),
        _ => false,
    }
}
