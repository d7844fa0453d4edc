//! Searches what the user typed.
//!
//! It first ranks messages by a quick count of words. Only the best are then split into sentences, and
//! checked against what their branch has forgotten or replaced.

use std::{
    cmp::Reverse,
    collections::{HashMap, hash_map::Entry},
    sync::Arc,
};

use capsule::{BranchBinding, Capsule, FactId, Owner, Query, is_made_from};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use itertools::Itertools;
use lineage::Forgotten;
use runtime::server::compute;
use store::{Card, Handed, Record, Scope, Typed};
use window::Previewer;

use super::branches::is_in;
use crate::{
    desk::Desk,
    fault::Fault,
    views::{BranchSummary, Fate, MAX_QUERY_CHARS, MAX_QUOTATIONS, Quotation, Recall, Recalled},
};

const DEFAULT_LIMIT: u32 = 10;
/// The latest of one principal's, and of several principals'.
const MAX_BRANCHES: [usize; 2] = [20_000, 1000];
const BRANCHES_AT_ONCE: usize = 128;
const READS_AT_ONCE: usize = 3;
/// For each quotation that is asked for. The rest stand in for those that are forgotten or repeated.
const MESSAGES_READ: usize = 8;
const MAX_HANDOFFS: usize = 8;

/// The branches to search, the latest first.
struct Searched {
    scope: Scope,
    branches: Vec<(Owner, BranchBinding)>,
    /// The rest are for one session, which is searched with those that were handed to it. What it has
    /// forgotten or replaced counts in them too.
    session: Option<BranchBinding>,
    handoffs: Vec<Handed>,
    hidden: Vec<(BranchBinding, Forgotten)>,
}

/// A message that may hold a match.
struct Candidate {
    words: usize,
    binding: BranchBinding,
    typed: Arc<Typed>,
    /// Its window, and its place in that.
    at: (usize, usize),
}

/// A branch that has a match.
struct Context {
    summary: BranchSummary,
    forgotten: Forgotten,
    carried: Capsule,
}

pub(super) fn query(words: &str) -> Result<Query, Fault> {
    let query = Some(words).filter(|it| it.chars().count() <= MAX_QUERY_CHARS).and_then(Query::new);
    query.ok_or_else(|| {
        Fault::refused(format!(
            "words: give some letters or digits, and at most {MAX_QUERY_CHARS} characters"
        ))
    })
}

impl Desk {
    pub async fn recall(&self, asked: Recall) -> Result<Recalled, Fault> {
        let (query, limit) =
            (Arc::new(query(&asked.words)?), asked.limit.unwrap_or(DEFAULT_LIMIT) as usize);
        if !(1..=MAX_QUOTATIONS as usize).contains(&limit) {
            return Err(Fault::refused(format!("limit: must be from 1 to {MAX_QUOTATIONS}")));
        }
        let searched = self.searched(asked).await?;

        let candidates = self.candidates(&searched, &query, limit * MESSAGES_READ).await?;
        // Each context takes a preview, so those that are sure to be needed are made side by side.
        let is_whole = |it: &Candidate| it.words == query.words();
        let best = candidates.iter().take(limit + 1);
        let best = best.filter(|it| is_whole(it) || !is_whole(&candidates[0]));
        let best = best.map(|it| it.binding).unique().collect_vec();
        let made = try_join_all(best.iter().map(|it| self.context(&searched, *it))).await?;
        let mut contexts: HashMap<_, _> = best.into_iter().zip(made).collect();
        let mut found = Vec::<(usize, Quotation)>::new();
        for candidate in candidates {
            let is_beaten = |(words, _): &&(usize, _)| *words >= candidate.words;
            let has_every_word = found.iter().any(|(words, _)| *words == query.words());
            if found.iter().filter(is_beaten).count() > limit
                || has_every_word && candidate.words < query.words()
            {
                break;
            }
            if let Entry::Vacant(place) = contexts.entry(candidate.binding) {
                place.insert(self.context(&searched, candidate.binding).await?);
            }
            let quotations = contexts[&candidate.binding]
                .iter()
                .flat_map(|it| it.quotations(&candidate, &query));
            let later = || searched.hidden.iter().take_while(|(it, _)| *it != candidate.binding);
            found.extend(quotations.filter(|(_, it)| !later().any(|(_, one)| one.hides(&it.text))));
            found = found.into_iter().unique_by(|(_, it)| (it.branch.id, it.id)).collect();
        }
        found.sort_by_key(|(words, _)| Reverse(*words));
        let has_every_word = found.first().is_none_or(|(words, _)| *words == query.words());
        found.retain(|(words, _)| !has_every_word || *words == query.words());
        let has_more = found.len() > limit;
        let data = found.into_iter().take(limit).map(|(_, quotation)| quotation).collect();
        Ok(Recalled { data, has_every_word, has_more })
    }

    async fn searched(&self, asked: Recall) -> Result<Searched, Fault> {
        let Recall { branch, project, tenant, principal, .. } = asked;
        let scope = match (branch, project) {
            (Some(_), Some(_)) => {
                return Err(Fault::refused("give a branch or a project, and not both"));
            }
            (Some(name), None) => return self.with_handoffs(self.find(&name).await?).await,
            (None, Some(project)) => Scope::Project(self.owner(tenant, principal)?, project),
            (None, None) if self.console.config.tenants.is_empty() => {
                Scope::Owner(self.owner(tenant, principal)?)
            }
            (None, None) => self.scope(tenant, principal)?,
        };
        let branches = match &scope {
            Scope::Owner(owner) | Scope::Project(owner, _) => {
                let ids = self.store.recent(&scope, None, MAX_BRANCHES[0]).await?;
                ids.into_iter().map(|(_, id)| (owner.clone(), id)).collect()
            }
            Scope::All | Scope::Tenant(_) => {
                let ids = self.store.recent(&scope, None, MAX_BRANCHES[1]).await?;
                let cards = try_join_all(ids.iter().map(|(_, id)| self.store.card(*id))).await?;
                cards.into_iter().flatten().map(|card| (card.owner, card.binding)).collect()
            }
        };
        Ok(Searched { scope, branches, session: None, handoffs: Vec::new(), hidden: Vec::new() })
    }

    async fn with_handoffs(&self, Card { owner, binding, .. }: Card) -> Result<Searched, Fault> {
        let (mut branches, mut handoffs, mut hidden) = (Vec::new(), Vec::new(), Vec::new());
        let mut next = Some(binding);
        while let Some(binding) = next.filter(|_| branches.len() <= MAX_HANDOFFS) {
            let handed =
                self.store.get(&Typed::key(&owner, binding)).await?.and_then(|it| it.handed);
            next = handed.map(|handed| handed.from);
            handoffs.extend(handed);
            branches.push((owner.clone(), binding));
            let forgotten = self.store.get(&Forgotten::key(&owner, binding)).await?;
            hidden.push((binding, forgotten.unwrap_or_default()));
        }
        Ok(Searched {
            scope: Scope::Owner(owner),
            branches,
            session: Some(binding),
            handoffs,
            hidden,
        })
    }

    /// The `most` messages with the most words, and among those the newest first.
    async fn candidates(
        &self,
        Searched { branches, handoffs, .. }: &Searched,
        query: &Arc<Query>,
        most: usize,
    ) -> Result<Vec<Candidate>, Fault> {
        let rank = async |some: Vec<(&Owner, BranchBinding)>| {
            let typed = self.store.typed(&some).await?;
            let (mut typed, query) =
                (some.iter().map(|it| it.1).zip(typed).collect_vec(), query.clone());
            for (binding, typed) in &mut typed {
                handoffs.iter().filter(|it| it.from == *binding).for_each(|it| typed.until(*it));
            }
            let rank = move || typed.into_iter().flat_map(|it| matching(it, &query)).collect_vec();
            Ok::<_, Fault>(compute(rank).await)
        };
        let ranking = branches.chunks(BRANCHES_AT_ONCE);
        let ranking = ranking.map(|some| rank(some.iter().map(|it| (&it.0, it.1)).collect()));
        let mut ranked = stream::iter(ranking.collect_vec()).buffered(READS_AT_ONCE);
        let mut best: Vec<Candidate> = Vec::new();
        while best.get(most - 1).is_none_or(|worst| worst.words < query.words())
            && let Some(more) = ranked.try_next().await?
        {
            best.extend(more);
            best.sort_by_key(|candidate| Reverse(candidate.words));
            best.truncate(most);
        }
        Ok(best)
    }

    /// `None` for a branch that has gone, or has left the scope.
    async fn context(
        &self,
        Searched { scope, session, .. }: &Searched,
        binding: BranchBinding,
    ) -> Result<Option<Context>, Fault> {
        let Some(card) = self.store.card(binding).await?.filter(|card| is_in(scope, card)) else {
            return Ok(None);
        };
        let policy = self.console.config.policy(&card.owner.tenant);
        let asking = match session.filter(|session| *session != binding) {
            Some(session) => self.store.card(session).await?,
            None => None,
        };
        let carried = Previewer::of(&self.store, asking.as_ref().unwrap_or(&card), &policy).await?;
        let carried = carried.capsule().await?;
        let mut forgotten =
            self.store.get(&Forgotten::key(&card.owner, binding)).await?.unwrap_or_default();
        asking.is_none().then(|| forgotten.lift_retyped(&carried));
        Ok(Some(Context { summary: self.summary(card).await?, forgotten, carried }))
    }
}

/// A branch's messages with any of the words, the newest first.
fn matching((binding, typed): (BranchBinding, Typed), query: &Query) -> Vec<Candidate> {
    let (typed, mut found) = (Arc::new(typed), Vec::new());
    for (window, messages) in typed.windows.iter().map(|it| &it.messages).enumerate().rev() {
        for (message, text) in messages.iter().enumerate().rev() {
            let words = query.found_in_one_sentence(text);
            let candidate =
                || Candidate { words, binding, typed: typed.clone(), at: (window, message) };
            found.extend((words > 0).then(candidate));
        }
    }
    found
}

impl Context {
    /// Each with how many of the words it has.
    fn quotations(
        &self,
        Candidate { typed, at, .. }: &Candidate,
        query: &Query,
    ) -> Vec<(usize, Quotation)> {
        let (window, contents) = (&typed.windows[at.0], self.carried.contents());
        let sentences = window.sentences(&window.messages[at.1]).into_iter().rev();
        let sentences =
            sentences.filter(|it| !self.forgotten.hides(it)).map(|it| (query.found_in(&it), it));
        let quote = |(words, text): (usize, String)| {
            let replaced = contents.replaced().find(|(line, _)| is_made_from(line, &text));
            let fate = match contents.carrier_of(&text) {
                Some(_) => Fate::Carried,
                None if replaced.is_some() || typed.was_replaced(&text) => Fate::Replaced,
                None => Fate::LeftOut,
            };
            let by = replaced.and_then(|(_, by)| contents.facts().find(|fact| Some(fact.id) == by));
            let quotation = Quotation {
                id: FactId::of(&text),
                text,
                fate,
                replaced_by: by.filter(|_| fate == Fate::Replaced).map(|fact| fact.text.clone()),
                branch: self.summary.clone(),
                compaction: window.closed.map(|by| by.compaction),
                compacted_at: window.closed.map(|by| by.at),
                message: at.1 as u32 + 1,
            };
            (words, quotation)
        };
        let best = sentences.filter(|(words, _)| *words > 0).max_set_by_key(|(words, _)| *words);
        best.into_iter().map(quote).collect()
    }
}
