//! These routes in the OpenAPI document.

use capsule::FactId;
use contracts::Page;
use runtime::admin::openapi::{Document, Operation};
use schemars::JsonSchema;

use super::{ANYONE, QUEUES, READS, WRITES};
use crate::views::*;

/// A branch's id, or at least its first 4 digits if it is among the caller's 10,000 latest.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct BranchName(#[schemars(pattern("^[0-9a-fA-F]{4,32}$"))] String);

fn on_branch<'a>(
    api: &'a mut Document,
    (method, rest): (&str, &str),
    id: &str,
    summary: &str,
) -> Operation<'a> {
    let (route, roles) = (
        format!("{method} /v1/branches/{{branch}}{rest}"),
        if method == "GET" { READS } else { WRITES },
    );
    let mut operation = api.operation(&route, ("branches", id), roles, summary);
    operation.path::<BranchName>("branch").refuses(&["409"]);
    operation
}

fn describe_chats(api: &mut Document) {
    api.operation(
        "GET /v1/compaction",
        ("branches", "getSessionCompaction"),
        READS,
        "A chat's managed compaction, by its session",
    )
    .query::<OfSession>()
    .refuses(&["409"])
    .answers::<ChatFacts>();
    on_branch(api, ("GET", "/compaction"), "getCompaction", "Its managed compaction")
        .answers::<ChatFacts>();
    on_branch(api, ("POST", "/compaction"), "compact", "Ask for a managed compaction")
        .answers::<ChatFacts>();
    on_branch(api, ("POST", "/compaction/approve"), "approveCompaction", "Approve its task")
        .query::<OfTask>()
        .answers::<ChatFacts>();
    on_branch(api, ("POST", "/compaction/cancel"), "cancelCompaction", "Cancel its task")
        .query::<OfTask>()
        .answers::<ChatFacts>();
    on_branch(
        api,
        ("GET", "/compaction/events"),
        "followCompaction",
        "Its tasks' changes, as server-sent events",
    )
    .query::<Following>()
    .streams::<CompactionEvent>();
    api.operation(
        "GET /v1/compaction-events",
        ("branches", "followCompactions"),
        READS,
        "The same for many chats, from now on",
    )
    .query::<FollowingAll>()
    .streams::<CompactionEvent>();
}

pub fn describe(api: &mut Document) {
    describe_chats(api);
    api.operation(
        "GET /v1/branches",
        ("branches", "listBranches"),
        READS,
        "Branches, the last used first",
    )
    .query::<Listing>()
    .answers::<Page<BranchSummary>>();
    api.operation(
        "GET /v1/latest-branch",
        ("branches", "latestBranch"),
        READS,
        "A principal's last used branch",
    )
    .query::<Whose>()
    .answers::<BranchSummary>();
    api.operation(
        "GET /v1/lifetime",
        ("branches", "lifetime"),
        READS,
        "Figures over all branches, past and present",
    )
    .query::<Whose>()
    .answers::<Lifetime>();
    on_branch(api, ("GET", ""), "getBranch", "Figures of a branch and its open window")
        .answers::<BranchFacts>();
    on_branch(
        api,
        ("GET", "/revisions"),
        "listRevisions",
        "Its log, newest first, with each revision's changes",
    )
    .answers::<Page<Revision>>();
    on_branch(api, ("GET", "/capsule"), "getRevision", "One revision in full")
        .query::<AtRevision>()
        .answers::<RevisionInFull>();
    on_branch(api, ("GET", "/diff"), "diff", "The changes between two revisions")
        .query::<Between>()
        .answers::<Diff>();
    on_branch(
        api,
        ("GET", "/replay"),
        "replay",
        "Rebuild each revision from the log, and confirm its digest",
    )
    .answers::<Replay>();
    on_branch(api, ("GET", "/export"), "exportBranch", "One revision, for `import`")
        .query::<AtRevision>()
        .answers::<Bundle>();
    on_branch(api, ("GET", "/facts/{fact}"), "explain", "Where a fact came from")
        .path::<FactId>("fact")
        .answers::<Explanation>();
    on_branch(api, ("POST", "/remember"), "remember", "Add a fact")
        .query::<Condition>()
        .body::<Remember>()
        .answers::<Edited>();
    on_branch(api, ("POST", "/forget"), "forget", "Remove a fact, and keep it out")
        .body::<Forget>()
        .query::<Condition>()
        .answers::<Edited>();
    on_branch(
        api,
        ("POST", "/restore"),
        "restore",
        "Make an earlier revision's contents the current ones",
    )
    .query::<Condition>()
    .body::<Restore>()
    .answers::<Edited>();
    on_branch(api, ("POST", "/import"), "importBranch", "Add an exported revision's facts")
        .query::<Condition>()
        .body::<Bundle>()
        .answers::<Edited>();
    on_branch(api, ("DELETE", ""), "eraseBranch", "Erase a branch").answers::<Erased>();
    api.operation(
        "POST /v1/erasures",
        ("branches", "erase"),
        WRITES,
        "Erase a principal or a tenant",
    )
    .body::<Erase>()
    .answers::<Erased>();
    api.operation(
        "GET /v1/queues",
        ("status", "queues"),
        QUEUES,
        "The queues, for a key with no tenant",
    )
    .answers::<Queues>();
    api.operation(
        "GET /v1/me",
        ("status", "me"),
        ANYONE,
        "The caller's roles, and what this process serves",
    )
    .answers::<Me>();
}
