//! Brings what is stored up to date: it runs each migration once, and redacts every record once more
//! when there is a pattern that the store has not been through.

use std::collections::HashMap;

use capsule::{Capsule, Owner, Redactor, Source};
use config::Config;

use crate::{
    Error, Life, Migrations, OWNER, Patterns, Record, Store, Write,
    boundaries::{self, CAPSULE, SOURCE},
    json, keys, parse_any,
    records::{Erasure, Kind},
    retry,
};

impl Store {
    /// Returns how many records it redacted. It reads the whole store, but only once for each new
    /// pattern. A pin's block stays as it is, since no byte that a window has sent may change.
    pub async fn clean(&self, config: &Config) -> Result<usize, Error> {
        self.migrate(config).await?;
        let (key, wanted) = ([Patterns::shared_key(())], patterns(config));
        let (done, mut changed) = (self.get(&key[0]).await?.unwrap_or_default(), 0);
        if !wanted.0.is_subset(&done.0) {
            let has_text =
                |key: &str| Kind::of(key).is_none_or(|(_, it)| it.erasure >= Erasure::WithBranch);
            let found = self.find(has_text, |owner| owner.is_some()).await?;
            for (key, owner) in found.iter().filter_map(|(key, owner)| Some((key, owner.as_ref()?)))
            {
                match self.clean_record(key, owner, config).await {
                    Ok(is_changed) => changed += usize::from(is_changed),
                    Err(Error::Unreadable | Error::Corrupt(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            // Deleting also makes SQLite drop its copies of the old pages.
            self.delete(std::slice::from_ref(&key[0].key)).await?;
        }
        if wanted != done || changed > 0 {
            self.put(&key, &wanted).await?;
        }
        Ok(changed)
    }

    /// Version 1 kept some records without their owner's name, by which erasing finds them. Their keys
    /// have a hash of it, which is compared with each owner that a key or another record names.
    async fn migrate(&self, config: &Config) -> Result<(), Error> {
        let key = [Migrations::shared_key(())];
        if self.get(&key[0]).await?.is_some() {
            return Ok(());
        }
        let records = self.find(|_| true, |_| true).await?;
        let keyed = config.tenants.iter().flat_map(|tenant| {
            tenant
                .all_keys()
                .map(|(_, it)| Owner { tenant: tenant.id.clone(), principal: it.clone() })
        });
        let named = records.iter().filter_map(|(_, owner)| owner.clone());
        let owners = keyed.chain(named).chain([Owner::local()]);
        let owners: HashMap<_, _> = owners.map(|it| (keys::of_owner(&it), json(&it))).collect();
        for (key, _) in records.iter().filter(|(_, owner)| owner.is_none()) {
            if let Some(owner) = key.split_inclusive("}:").next().and_then(|tag| owners.get(tag)) {
                self.write(&[Write::new(key.clone(), [(OWNER, owner.clone())])]).await?;
            }
        }
        self.put(&key, &Migrations(1)).await
    }

    async fn clean_record(&self, key: &str, owner: &Owner, config: &Config) -> Result<bool, Error> {
        let (policy, binding) = (config.policy(&owner.tenant), keys::binding_in(key));
        let redactor = &policy.redactor;
        if let Some(binding) = binding.filter(|binding| key == keys::branch(*binding)) {
            return retry(|| async {
                let mut branch = self.branch(owner, binding).await?;
                let is_changed = branch.log.rewrite(|capsule| redactor.capsule(capsule));
                Ok((!is_changed || self.write(&branch.writes()).await?).then_some(is_changed))
            })
            .await;
        }
        let is_chats =
            binding.is_some_and(|it| key == Option::<managed::Conversation>::key(owner, it).key);
        let keep =
            policy.compaction.terms(None).filter(|_| is_chats).map(|terms| Life::Brief(terms.keep));
        let is_revised = self.revise(key, keep, |record| {
            redactor.capsules(record.capsules());
            record.redact(redactor);
            true
        });
        Ok(is_revised.await? | retry(|| self.clean_boundary(key, redactor)).await?)
    }

    /// A boundary's capsule and source are beside its attempts, under a guard of their own.
    async fn clean_boundary(&self, key: &str, redactor: &Redactor) -> Result<Option<bool>, Error> {
        let [Some(capsule), Some(source)] = self.peek(key, [CAPSULE, SOURCE]).await? else {
            return Ok(Some(false));
        };
        let capsule: Capsule = crate::records::checked(&capsule)?;
        let head = boundaries::head(&capsule);
        let mut writes =
            Vec::from_iter(redactor.capsule(&capsule).map(|it| boundaries::next(&it, &head)));
        let mut clean: Option<Source> = parse_any(Some(&source).filter(|it| !it.is_empty()))?;
        clean.iter_mut().for_each(|clean| redactor.source(clean));
        if let Some(clean) = clean.as_ref().map(json).filter(|clean| *clean != source) {
            writes.push(Write::new(key.into(), [(SOURCE, clean)]).only_if(SOURCE, Some(&source)));
        }
        Ok((writes.is_empty() || self.write(&writes).await?).then_some(!writes.is_empty()))
    }
}

fn patterns(config: &Config) -> Patterns {
    let shared = config.redactor(&Owner::local().tenant);
    let mut patterns = Patterns(shared.prints().map(|print| (String::new(), print)).collect());
    for tenant in config.tenants.iter().filter(|tenant| !tenant.continuity.redact.is_empty()) {
        let (scope, redactor) =
            (keys::Scope::Tenant(tenant.id.clone()).id(), config.redactor(&tenant.id));
        patterns.0.extend(redactor.prints().map(|print| (scope.clone(), print)));
    }
    patterns
}
