//! The branch API: who may call what.

mod events;
mod ledger;
mod parameters;
mod status;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, Query},
    handler::Handler,
    routing::get,
};
use capsule::FactId;
use config::AdminRole::{self, Editor, Finance, Tenant, Viewer, Worker};
use contracts::Page;
use runtime::admin::{Peer, Route, finish, guarded, refuse_in_json};
use schemars::JsonSchema;

use crate::{
    Console,
    desk::{Desk, Opened},
    views::*,
};

const MAX_BODY_BYTES: usize = 16 * 1024;
const MAX_BUNDLE_BYTES: usize = 4 * 1024 * 1024;

const READS: &[AdminRole] = &[Viewer, Editor];
const WRITES: &[AdminRole] = &[Editor];
const QUEUES: &[AdminRole] = &[Finance, Viewer, Editor];
const ANYONE: &[AdminRole] = &[Finance, Tenant, Worker, Viewer, Editor];

/// A branch's id, or at least its first 4 digits if it is among the caller's 10,000 latest.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct BranchName(#[schemars(pattern("^[0-9a-fA-F]{4,32}$"))] String);

pub fn routes() -> Vec<Route<Console>> {
    let import = async |desk: Desk, on, Json(bundle)| desk.import(on, bundle).await.map(Json);
    let import = import.layer(DefaultBodyLimit::max(MAX_BUNDLE_BYTES));
    runtime::routes! {
        "branches" READS {
            get "/v1/branches", listBranches,
                "Branches, the last used first", Query(Listing), Json(Page<BranchSummary>)
                => async |desk: Desk, Query(asked)| desk.branches(asked).await.map(Json);
            get "/v1/latest-branch", latestBranch,
                "A principal's last used branch", Query(Latest), Json(BranchSummary)
                => async |desk: Desk, Query(whose)| desk.latest(whose).await.map(Json);
            get "/v1/lifetime", lifetime,
                "Figures over all branches, past and present", Query(Whose), Json(Lifetime)
                => async |desk: Desk, Query(whose)| desk.lifetime(whose).await.map(Json);
            get "/v1/branches/{branch}", getBranch,
                "Figures of a branch and its open window", Path(BranchName), Json(BranchFacts)
                => async |desk: Desk, opened| Json(desk.branch_facts(opened).await);
            get "/v1/branches/{branch}/revisions", listRevisions,
                "Its log, newest first, with each revision's changes",
                Path(BranchName), Json(Page<Revision>)
                => async |opened: Opened| opened.timeline().map(Json);
            get "/v1/branches/{branch}/capsule", getRevision,
                "One revision in full", Path(BranchName), Query(AtRevision), Json(RevisionInFull)
                => async |Query(at), opened: Opened| opened.in_full(at).map(Json);
            get "/v1/branches/{branch}/preview", preview,
                "What it would carry if it compacted now", Path(BranchName), Json(Preview)
                => async |desk: Desk, opened| desk.preview(opened).await.map(Json);
            get "/v1/branches/{branch}/restore", previewRestore,
                "What a restore would change", Path(BranchName), Query(Restore), Json(RestorePreview)
                => async |desk: Desk, Query(to), opened| desk.preview_restore(&opened, to).await.map(Json);
            get "/v1/branches/{branch}/diff", diff,
                "The changes between two revisions", Path(BranchName), Query(Between), Json(Diff)
                => async |Query(between), opened: Opened| opened.diff(between).map(Json);
            get "/v1/branches/{branch}/replay", replay,
                "Rebuild each revision from the log, and confirm its digest",
                Path(BranchName), Json(Replay) => async |opened: Opened| Json(opened.replay());
            get "/v1/branches/{branch}/export", exportBranch,
                "What it would carry now, or one revision, for `import`", Path(BranchName), Query(AtRevision), Json(Bundle)
                => async |desk: Desk, Query(at), opened| desk.export(opened, at).await.map(Json);
            get "/v1/branches/{branch}/facts/{fact}", explain,
                "Where a fact came from", Path(BranchName), Path(FactId), Json(Explanation)
                => async |desk: Desk, Path((_, fact)): Path<(String, String)>, opened|
                    desk.explain(opened, &fact).await.map(Json);
            get "/v1/recall", recall, "Search what the user typed", Query(Recall), Json(Recalled)
                => async |desk: Desk, Query(asked)| desk.recall(asked).await.map(Json);
            get "/v1/repeated-rules", repeatedRules,
                "Rules that the user has typed in several sessions of a project",
                Query(InProject), Json(Page<Repeated>)
                => async |desk: Desk, Query(asked)| desk.repeated(asked).await.map(Json);
            get "/v1/handoff", getHandoff,
                "The handoff that waits in a project", Query(InProject), Json(WaitingHandoff)
                => async |desk: Desk, Query(asked)| desk.waiting_handoff(asked).await.map(Json);
            get "/v1/compaction", getSessionCompaction,
                "A chat's managed compaction, by its session", Query(OfSession), Json(ChatFacts)
                => async |desk: Desk, Query(of)| desk.chat_of_session(of).await.map(Json);
            get "/v1/branches/{branch}/compaction", getCompaction,
                "Its managed compaction", Path(BranchName), Json(ChatFacts)
                => async |desk: Desk, chat| desk.chat_facts(&chat).await.map(Json);
            get "/v1/branches/{branch}/compaction/events", followCompaction,
                "Its tasks' changes, as server-sent events",
                Path(BranchName), Query(Following), Events(CompactionEvent) => events::of_branch;
            get "/v1/compaction-events", followCompactions,
                "The same for many chats, from now on", Query(FollowingAll), Events(CompactionEvent)
                => events::of_all;
        }
        "branches" WRITES {
            post "/v1/branches/{branch}/remember", remember,
                "Add a fact", Path(BranchName), Query(Condition), Body(Remember), Json(Edited)
                => async |desk: Desk, on, Json(body)| desk.remember(on, body).await.map(Json);
            post "/v1/branches/{branch}/forget", forget,
                "Remove a fact, and keep it out",
                Path(BranchName), Query(Condition), Body(Forget), Json(Edited)
                => async |desk: Desk, on, Json(body)| desk.forget(on, body).await.map(Json);
            post "/v1/branches/{branch}/unforget", unforget,
                "Undo a forget", Path(BranchName), Query(Condition), Body(Unforget), Json(Edited)
                => async |desk: Desk, on, Json(body)| desk.unforget(on, body).await.map(Json);
            post "/v1/branches/{branch}/keep", keep,
                "Make a fact a rule of the branch's project", Path(BranchName), Body(Keep), Json(Kept)
                => async |desk: Desk, opened, Json(body)| desk.keep(opened, body).await.map(Json);
            post "/v1/branches/{branch}/handoff", handOff,
                "Give what it carries to a project's next session",
                Path(BranchName), Body(HandOff), Json(WaitingHandoff)
                => async |desk: Desk, card, Json(body)| desk.hand_off(card, body).await.map(Json);
            delete "/v1/handoff", cancelHandoff,
                "Call off the handoff that waits in a project", Query(InProject), Json(WaitingHandoff)
                => async |desk: Desk, Query(asked)| desk.cancel_handoff(asked).await.map(Json);
            post "/v1/branches/{branch}/restore", restore,
                "Make an earlier revision's contents the current ones",
                Path(BranchName), Query(Condition), Body(Restore), Json(Edited)
                => async |desk: Desk, on, Json(body)| desk.restore(on, body).await.map(Json);
            post "/v1/branches/{branch}/import", importBranch,
                "Add an exported revision's facts",
                Path(BranchName), Query(Condition), Body(Bundle), Json(Edited) => import;
            post "/v1/branches/{branch}/compaction", compact,
                "Ask for a managed compaction", Path(BranchName), Json(ChatFacts)
                => async |desk: Desk, chat| finish(desk.compact(chat)).await.map(Json);
            post "/v1/branches/{branch}/compaction/approve", approveCompaction,
                "Approve its task", Path(BranchName), Query(OfTask), Json(ChatFacts)
                => async |desk: Desk, Query(of), chat| finish(desk.approve(chat, of)).await.map(Json);
            post "/v1/branches/{branch}/compaction/cancel", cancelCompaction,
                "Cancel its task", Path(BranchName), Query(OfTask), Json(ChatFacts)
                => async |desk: Desk, Query(of), chat| finish(desk.cancel(chat, of)).await.map(Json);
            delete "/v1/branches/{branch}", eraseBranch,
                "Erase a branch", Path(BranchName), Json(Erased)
                => async |desk: Desk, card| finish(desk.erase_branch(card)).await.map(Json);
            post "/v1/erasures", erase, "Erase a principal or a tenant", Body(Erase), Json(Erased)
                => async |desk: Desk, Json(whose)| finish(desk.erase(whose)).await.map(Json);
        }
        "status" QUEUES {
            get "/v1/queues", queues, "The queues, for a key with no tenant", Json(Queues)
                => status::queues;
        }
        "status" ANYONE {
            get "/v1/me", me, "The caller's roles, and what this process serves", Json(Me)
                => status::me;
        }
    }
}

pub(crate) fn router(console: Console) -> Router {
    let mut routes = guarded(routes(), &console, &console.config)
        .route("/v1/openapi.json", get(status::document));
    if let Some(ledger @ Peer::At(..)) = &console.ledger {
        routes = routes.merge(ledger::router(ledger, &console.config));
    }
    let (mib, kib) = (MAX_BUNDLE_BYTES >> 20, MAX_BODY_BYTES >> 10);
    refuse_in_json(
        routes,
        MAX_BODY_BYTES,
        format!("send at most {mib} MiB to import, and {kib} KiB elsewhere"),
    )
}
