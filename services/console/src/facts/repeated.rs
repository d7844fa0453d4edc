//! Finds the rules that the user keeps typing in a project, which are worth keeping there.

use std::cmp::Reverse;

use capsule::{BranchBinding, Retelling, is_made_from};
use contracts::Page;
use lineage::Line;
use store::Scope;
use window::Previewer;

use super::branches::is_in;
use crate::{
    desk::Desk,
    fault::Fault,
    views::{InProject, Repeated},
};

const MAX_SESSIONS: usize = 30;
/// Of one session, the newest.
const MAX_RULES: usize = 40;

/// One rule in any of its wordings.
struct Group {
    line: Line,
    wording: Retelling,
    sessions: Vec<BranchBinding>,
}

impl Desk {
    /// The most often typed first.
    pub async fn repeated(
        &self,
        InProject { tenant, principal, project }: InProject,
    ) -> Result<Page<Repeated>, Fault> {
        let owner = self.owner(tenant, principal)?;
        let (policy, scope) =
            (self.console.config.policy(&owner.tenant), Scope::Project(owner, project));
        let mut groups = Vec::new();
        for (_, binding) in self.store.recent(&scope, None, MAX_SESSIONS).await? {
            let Some(card) = self.store.card(binding).await?.filter(|it| is_in(&scope, it)) else {
                continue;
            };
            let previewer = Previewer::of(&self.store, &card, &policy).await?;
            let (capsule, typed) =
                (previewer.capsule().await?, self.sentences(&card, previewer.source()).await?);
            let rules =
                capsule.contents().in_order().into_iter().rev().filter(|it| it.kind.is_rule());
            // What a fork or a handoff brought was not typed again.
            for rule in rules
                .take(MAX_RULES)
                .filter(|it| typed.iter().any(|one| is_made_from(&it.text, one)))
            {
                add(&mut groups, rule.into(), binding);
            }
        }
        groups.retain(|group| group.sessions.len() > 1);
        groups.sort_by_key(|group| Reverse(group.sessions.len()));
        let repeated = |it: Group| Repeated { line: it.line, sessions: it.sessions.len() as u32 };
        Ok(Page { data: groups.into_iter().map(repeated).collect(), next_cursor: None })
    }
}

fn add(groups: &mut Vec<Group>, line: Line, session: BranchBinding) {
    let wording = Retelling::of(&line.text);
    let is_same = |it: &&mut Group| it.wording.has(&line.text) && wording.has(&it.line.text);
    match groups.iter_mut().find(is_same) {
        Some(group) if group.sessions.contains(&session) => {}
        Some(group) => group.sessions.push(session),
        None => groups.push(Group { line, wording, sessions: vec![session] }),
    }
}
