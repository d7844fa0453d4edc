//! Redacts what is stored once more, when there is a pattern that it has not been through.

use std::collections::BTreeSet;

use capsule::{BranchBinding, Capsule, Hex, Owner, Redactor, Source};
use managed::Conversation;
use runtime::config::Config;

use crate::{
    Attempt, Error, Held, Kept, Note, OWNER, Standing, Store, Write,
    boundaries::{self, ATTEMPTS, CAPSULE, SOURCE},
    json,
    keys::{self, PREFIX},
    parse, parse_any,
    summaries::CONVERSATION,
    windows::VALUE,
};

const MAX_TRIES: usize = 8;

/// The hash of a tenant's name, and of one of its patterns.
type Prints = BTreeSet<(String, Hex<4>)>;

impl Store {
    /// Returns how many records it changed. It reads the whole store, but only once for each new pattern.
    /// A pin stays as it is, since no byte that a window has sent may change.
    pub async fn clean(&self, config: &Config) -> Result<usize, Error> {
        let (key, wanted) = (keys::patterns(), prints(config));
        let [done] = self.peek(&key, [VALUE]).await?;
        let done: Prints = parse_any(done.as_ref())?.unwrap_or_default();
        let mut changed = 0;
        if !wanted.is_subset(&done) {
            for key in self.find(PREFIX, OWNER, |_| true, |_, owner| owner.is_some()).await? {
                match self.clean_record(&key, config).await {
                    Ok(is_changed) => changed += usize::from(is_changed),
                    Err(Error::Unreadable | Error::Corrupt(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            // Deleting also makes SQLite drop its copies of the old pages.
            self.delete(std::slice::from_ref(&key)).await?;
        }
        if wanted != done || changed > 0 {
            self.write(&[Write::new(key, [(VALUE, json(&wanted))]).lasting()]).await?;
        }
        Ok(changed)
    }

    async fn clean_record(&self, key: &str, config: &Config) -> Result<bool, Error> {
        let ([Some(owner)], Some(tag)) = (self.peek(key, [OWNER]).await?, keys::binding_in(key))
        else {
            return Ok(false);
        };
        let owner: Owner = parse(&owner)?;
        let redactor = &config.redactor(&owner.tenant);
        for _ in 0..MAX_TRIES {
            let written = match keys::kept_as(key) {
                _ if key == keys::branch(tag) => self.clean_log(&owner, tag, redactor).await?,
                _ if key == keys::hooked(tag) => self.clean_hooked(&owner, tag, redactor).await?,
                _ if key == keys::conversation(tag) => self.clean_chat(key, &owner, config).await?,
                Some((Note::KIND, _)) => {
                    self.clean_kept(key, |note| clean_note(note, redactor)).await?
                }
                Some((Held::KIND, _)) => {
                    self.clean_kept(key, |held: &mut Held| clean_all(&mut held.base, redactor))
                        .await?
                }
                _ => self.clean_boundary(key, redactor).await?,
            };
            if written != Some(false) {
                return Ok(written.is_some());
            }
        }
        Err(Error::Lost)
    }

    /// This and the next four give `None` for a record that is clean, and otherwise whether they won the write.
    async fn clean_log(
        &self,
        owner: &Owner,
        binding: BranchBinding,
        redactor: &Redactor,
    ) -> Result<Option<bool>, Error> {
        let mut branch = self.branch(owner, binding).await?;
        match branch.log.rewrite(|capsule| redactor.capsule(capsule)) {
            true => self.write(&branch.writes()).await.map(Some),
            false => Ok(None),
        }
    }

    async fn clean_hooked(
        &self,
        owner: &Owner,
        binding: BranchBinding,
        redactor: &Redactor,
    ) -> Result<Option<bool>, Error> {
        let hooked = self.hooked(binding).await?;
        let mut clean = hooked.clone();
        clean_all(clean.base.as_mut_slice(), redactor);
        clean.events =
            hooked.events.iter().map(|event| redactor.event("", event.clone())).collect();
        if clean == hooked {
            Ok(None)
        } else {
            self.keep_hooked(owner, binding, &clean).await.map(Some)
        }
    }

    async fn clean_chat(
        &self,
        key: &str,
        owner: &Owner,
        config: &Config,
    ) -> Result<Option<bool>, Error> {
        let [stored] = self.peek(key, [CONVERSATION]).await?;
        let Some(Some(chat)) = parse_any::<Option<Conversation>>(stored.as_ref())? else {
            return Ok(None);
        };
        let (mut clean, policy) = (chat.clone(), config.policy(&owner.tenant));
        clean.redact(&policy.redactor);
        clean_all(&mut clean.base, &policy.redactor);
        let keep = policy.compaction.terms(None).map(|terms| terms.keep).unwrap_or_default();
        let write = Write::new(key.into(), [(CONVERSATION, json(&clean))]).brief(keep);
        let write = write.only_if(CONVERSATION, stored.as_deref());
        if clean == chat { Ok(None) } else { self.write(&[write]).await.map(Some) }
    }

    async fn clean_kept<T: Kept + Clone + PartialEq>(
        &self,
        key: &str,
        clean: impl Fn(&mut T),
    ) -> Result<Option<bool>, Error> {
        let [Some(stored)] = self.peek(key, [VALUE]).await? else { return Ok(None) };
        let kept: T = parse(&stored)?;
        let mut cleaned = kept.clone();
        clean(&mut cleaned);
        let write = Write::new(key.into(), [(VALUE, json(&cleaned))]).only_if(VALUE, Some(&stored));
        if cleaned == kept { Ok(None) } else { self.write(&[write]).await.map(Some) }
    }

    async fn clean_boundary(&self, key: &str, redactor: &Redactor) -> Result<Option<bool>, Error> {
        let [Some(capsule), Some(source), Some(attempts)] =
            self.peek(key, [CAPSULE, SOURCE, ATTEMPTS]).await?
        else {
            return Ok(None);
        };
        let capsule: Capsule = parse(&capsule)?;
        let capsule = capsule.clone().verify(capsule.boundary())?;
        let mut writes = Vec::new();
        let head = boundaries::head(&capsule);
        writes.extend(redactor.capsule(&capsule).map(|clean| boundaries::next(&clean, &head)));
        let mut cleaned: Vec<Attempt> = parse(&attempts)?;
        cleaned
            .iter_mut()
            .flat_map(|attempt| &mut attempt.facts)
            .for_each(|facts| redactor.facts(facts));
        let mut shown: Option<Source> = parse_any(Some(&source).filter(|it| !it.is_empty()))?;
        shown.iter_mut().for_each(|shown| redactor.source(shown));
        let shown = shown.as_ref().map(json).unwrap_or_default();
        for (field, stored, clean) in
            [(ATTEMPTS, &attempts, json(&cleaned)), (SOURCE, &source, shown)]
        {
            if clean != *stored {
                writes.push(Write::new(key.into(), [(field, clean)]).only_if(field, Some(stored)));
            }
        }
        if writes.is_empty() { Ok(None) } else { self.write(&writes).await.map(Some) }
    }
}

fn prints(config: &Config) -> Prints {
    let shared = config.redactor(&Owner::local().tenant);
    let mut prints: Prints = shared.prints().map(|print| (String::new(), print)).collect();
    for tenant in config.tenants.iter().filter(|tenant| !tenant.continuity.redact.is_empty()) {
        let (scope, redactor) =
            (keys::Scope::Tenant(tenant.id.clone()).id(), config.redactor(&tenant.id));
        prints.extend(redactor.prints().map(|print| (scope.clone(), print)));
    }
    prints
}

fn clean_note(note: &mut Note, redactor: &Redactor) {
    if let Standing::Open { base, source } = &mut note.standing {
        clean_all(base, redactor);
        redactor.source(source);
    }
}

pub(crate) fn clean_all(capsules: &mut [Capsule], redactor: &Redactor) {
    for capsule in capsules {
        if let Some(clean) = redactor.capsule(capsule) {
            *capsule = clean;
        }
    }
}
