//! The branch API: who may call what.

mod events;
mod reads;
mod status;
mod writes;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, FromRequestParts},
    handler::Handler,
    http::{StatusCode, request::Parts},
    routing::get,
};
use capsule::FactId;
use config::AdminRole::{self, Editor, Finance, Tenant, Viewer, Worker};
use contracts::Page;
use runtime::admin::{Caller, Peer, Route, guarded, limit_bodies};
use schemars::JsonSchema;

use crate::{Console, desk::Desk, fault::Fault, views::*};

const MAX_BODY_BYTES: usize = 16 * 1024;
const MAX_BUNDLE_BYTES: usize = 4 * 1024 * 1024;

const READS: &[AdminRole] = &[Viewer, Editor];
const WRITES: &[AdminRole] = &[Editor];
const QUEUES: &[AdminRole] = &[Finance, Viewer, Editor];
const ANYONE: &[AdminRole] = &[Finance, Tenant, Worker, Viewer, Editor];

type Answer<T> = Result<Json<T>, Fault>;

/// A branch's id, or at least its first 4 digits if it is among the caller's 10,000 latest.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct BranchName(#[schemars(pattern("^[0-9a-fA-F]{4,32}$"))] String);

pub fn routes() -> Vec<Route<Console>> {
    let import = writes::import.layer(DefaultBodyLimit::max(MAX_BUNDLE_BYTES));
    runtime::routes! {
        "branches" READS {
            get "/v1/branches" => reads::branches, listBranches,
                "Branches, the last used first", Query(Listing), Json(Page<BranchSummary>);
            get "/v1/latest-branch" => reads::latest, latestBranch,
                "A principal's last used branch", Query(Whose), Json(BranchSummary);
            get "/v1/lifetime" => reads::lifetime, lifetime,
                "Figures over all branches, past and present", Query(Whose), Json(Lifetime);
            get "/v1/branches/{branch}" => reads::branch, getBranch,
                "Figures of a branch and its open window", Path(BranchName), Json(BranchFacts);
            get "/v1/branches/{branch}/revisions" => reads::timeline, listRevisions,
                "Its log, newest first, with each revision's changes",
                Path(BranchName), Json(Page<Revision>);
            get "/v1/branches/{branch}/capsule" => reads::capsule, getRevision,
                "One revision in full", Path(BranchName), Query(AtRevision), Json(RevisionInFull);
            get "/v1/branches/{branch}/diff" => reads::diff, diff,
                "The changes between two revisions", Path(BranchName), Query(Between), Json(Diff);
            get "/v1/branches/{branch}/replay" => reads::replay, replay,
                "Rebuild each revision from the log, and confirm its digest",
                Path(BranchName), Json(Replay);
            get "/v1/branches/{branch}/export" => reads::export, exportBranch,
                "One revision, for `import`", Path(BranchName), Query(AtRevision), Json(Bundle);
            get "/v1/branches/{branch}/facts/{fact}" => reads::explain, explain,
                "Where a fact came from", Path(BranchName), Path(FactId), Json(Explanation);
            get "/v1/compaction" => reads::chat_of_session, getSessionCompaction,
                "A chat's managed compaction, by its session", Query(OfSession), Json(ChatFacts);
            get "/v1/branches/{branch}/compaction" => reads::chat, getCompaction,
                "Its managed compaction", Path(BranchName), Json(ChatFacts);
            get "/v1/branches/{branch}/compaction/events" => events::of_branch, followCompaction,
                "Its tasks' changes, as server-sent events",
                Path(BranchName), Query(Following), Events(CompactionEvent);
            get "/v1/compaction-events" => events::of_all, followCompactions,
                "The same for many chats, from now on", Query(FollowingAll), Events(CompactionEvent);
        }
        "branches" WRITES {
            post "/v1/branches/{branch}/remember" => writes::remember, remember,
                "Add a fact", Path(BranchName), Query(Condition), Body(Remember), Json(Edited);
            post "/v1/branches/{branch}/forget" => writes::forget, forget,
                "Remove a fact, and keep it out",
                Path(BranchName), Query(Condition), Body(Forget), Json(Edited);
            post "/v1/branches/{branch}/restore" => writes::restore, restore,
                "Make an earlier revision's contents the current ones",
                Path(BranchName), Query(Condition), Body(Restore), Json(Edited);
            post "/v1/branches/{branch}/import" => import, importBranch,
                "Add an exported revision's facts",
                Path(BranchName), Query(Condition), Body(Bundle), Json(Edited);
            post "/v1/branches/{branch}/compaction" => writes::compact, compact,
                "Ask for a managed compaction", Path(BranchName), Json(ChatFacts);
            post "/v1/branches/{branch}/compaction/approve" => writes::approve, approveCompaction,
                "Approve its task", Path(BranchName), Query(OfTask), Json(ChatFacts);
            post "/v1/branches/{branch}/compaction/cancel" => writes::cancel, cancelCompaction,
                "Cancel its task", Path(BranchName), Query(OfTask), Json(ChatFacts);
            delete "/v1/branches/{branch}" => writes::erase_branch, eraseBranch,
                "Erase a branch", Path(BranchName), Json(Erased);
            post "/v1/erasures" => writes::erase, erase,
                "Erase a principal or a tenant", Body(Erase), Json(Erased);
        }
        "status" QUEUES {
            get "/v1/queues" => status::queues, queues,
                "The queues, for a key with no tenant", Json(Queues);
        }
        "status" ANYONE {
            get "/v1/me" => status::me, me,
                "The caller's roles, and what this process serves", Json(Me);
        }
    }
}

pub(crate) fn router(console: Console) -> Router {
    let mut routes = guarded(routes(), &console, &console.config)
        .route("/v1/openapi.json", get(status::document));
    if let Some(ledger @ Peer::At(..)) = &console.ledger {
        // A page can only call its own origin.
        for path in ["/v1/report", "/v1/reviews", "/v1/legs"] {
            routes = routes.route(path, get(status::forward).with_state(ledger.clone()));
        }
    }
    let (mib, kib) = (MAX_BUNDLE_BYTES >> 20, MAX_BODY_BYTES >> 10);
    limit_bodies(
        routes,
        MAX_BODY_BYTES,
        format!("send at most {mib} MiB to import, and {kib} KiB elsewhere"),
    )
}

impl FromRequestParts<Console> for Desk {
    type Rejection = Fault;

    async fn from_request_parts(request: &mut Parts, console: &Console) -> Result<Self, Fault> {
        let elsewhere =
            || Fault::new(StatusCode::NOT_FOUND, "branches are on a gateway's admin listener");
        let caller = request.extensions.remove::<Caller>().expect("every route has a guard");
        let store = console.store.clone().ok_or_else(elsewhere)?;
        Ok(Self { console: console.clone(), store, caller })
    }
}
