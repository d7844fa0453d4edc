//! The ledger's part of the `/v1` API: who may call what, and how an error becomes a status.

mod decisions;
mod reads;
mod writes;

use std::convert::Infallible;

use axum::{
    Router,
    extract::{DefaultBodyLimit, FromRequestParts},
    handler::Handler,
    http::{StatusCode, request::Parts},
    response::Response,
};
use capsule::Hex;
use config::AdminRole::{self, Finance, Tenant, Worker};
use contracts::{Admission, Admit, ContextWindows, DedupeKey, Leg, Page, Sight};
use runtime::admin::{Caller, Refusal, Route, guarded, refuse_in_json};
use schemars::JsonSchema;

use self::{
    decisions::{CloseQuery, Figures, Resolution},
    reads::{BudgetQuery, EntryQuery, ReportQuery, StatementQuery},
    writes::Settled,
};
use crate::{
    Close, Closing, Correction, Effect, Error, Export, Ledger, LegQuery, Month, Posted, Report,
    Review, ReviewQuery, Selection, Statements, Verification,
    budgets::BudgetUse,
    post::MAX_POSTED,
    prices::{Import, PriceQuery, PriceVersion, PricesAdded, SetPrice, WindowQuery},
    reconcile::{Reconcile, Reconciliation},
    reports::BookedEntry,
};

const MAX_BODY_BYTES: usize = 256 * 1024;
const MAX_POSTED_BYTES: usize = 2 * 1024 * 1024;

const OWN: &[AdminRole] = &[Finance, Tenant];
const FINANCE: &[AdminRole] = &[Finance];
const PRICES: &[AdminRole] = &[Finance, Worker];
const WORK: &[AdminRole] = &[Worker];

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Legs {
    One(Box<Posted>),
    Many(Vec<Posted>),
}

pub fn routes() -> Vec<Route<Ledger>> {
    let post_legs = writes::post_legs.layer(DefaultBodyLimit::max(MAX_POSTED_BYTES));
    runtime::routes! {
        "ledger" OWN {
            get "/v1/legs", listLegs, "Legs, oldest first", Query(LegQuery), Json(Page<Leg>)
                => reads::legs;
            get "/v1/reviews", listReviews,
                "What a person must look at", Query(ReviewQuery), Json(Page<Review>) => reads::reviews;
            get "/v1/report", report,
                "What was spent and charged in a period",
                Query(ReportQuery), Json(Report), Csv(String), Plain(String) => reads::report;
            get "/v1/entries", listEntries,
                "The entries that a report's figure is the sum of", Query(EntryQuery), Json(Page<BookedEntry>)
                => reads::entries;
            get "/v1/statements", statements,
                "Each tenant's statement for a month",
                Query(StatementQuery), Json(Statements), Csv(String), Plain(String)
                => reads::statements;
            get "/v1/exports/{export}", exportJournal,
                "The journal, or its FOCUS form", Path(Export), Query(Selection), Csv(String)
                => reads::export;
            get "/v1/budgets", listBudgets,
                "What is spent against each budget", Query(BudgetQuery), Json(Page<BudgetUse>)
                => reads::budgets;
        }
        "ledger" PRICES {
            get "/v1/prices", listPrices,
                "Versions of prices", Query(PriceQuery), Json(Page<PriceVersion>), Csv(String), Plain(String)
                => reads::prices;
            get "/v1/context-windows", listContextWindows,
                "The price file's context windows", Query(WindowQuery), Json(ContextWindows)
                => reads::windows;
        }
        "ledger" WORK {
            post "/v1/admissions", admit,
                "Ask for leave to call a provider", Body(Admit), Json(Admission) => writes::admit;
            post "/v1/legs", postLegs, "Settle one leg, or a list", Body(Legs), Json(Settled)
                => post_legs;
        }
        "ledger" FINANCE {
            post "/v1/prices", setPrice, "Add one model's price", Body(SetPrice), Json(PricesAdded)
                => decisions::set_price;
            post "/v1/prices/import", importPrices, "Add a file of prices", Body(Import), Json(PricesAdded)
                => decisions::import_prices;
            post "/v1/reconciliations", reconcile,
                "Compare providers' reports with the ledger", Body(Reconcile), Json(Reconciliation)
                => decisions::reconcile;
            post "/v1/corrections", correct, "Preview or make a correction", Body(Correction), Json(Effect)
                => decisions::correct;
            post "/v1/reviews/{id}/resolve", resolveReview,
                "End a review", Path(Hex<16>), Body(Resolution), Json(Review) => decisions::resolve;
            post "/v1/legs/{dedupe_key}/correct", correctLeg,
                "Give a leg its true figures", Path(DedupeKey), Body(Figures), Json(Leg)
                => decisions::recount;
            get "/v1/verification", verify, "Check that the books balance", Json(Verification)
                => reads::verify;
            get "/v1/closes", listCloses, "The months that are closed", Json(Page<Close>)
                => reads::closes;
            get "/v1/closes/{month}", previewClose,
                "What closing a month would freeze, and what waits", Path(Month), Json(Closing)
                => reads::closing;
            post "/v1/closes/{month}", closeMonth, "Close a month", Path(Month), Query(CloseQuery), Json(Close)
                => decisions::close;
        }
    }
}

pub fn router(ledger: &Ledger) -> Router {
    let routes = guarded(routes(), ledger, &ledger.config);
    let (mib, kib) = (MAX_POSTED_BYTES >> 20, MAX_BODY_BYTES >> 10);
    let limits = format!(
        "send at most {MAX_POSTED} legs and {mib} MiB to /v1/legs, {} MiB of files, and {kib} KiB elsewhere",
        crate::Upload::MAX_MIB
    );
    refuse_in_json(routes, MAX_BODY_BYTES, limits)
}

type Answer = Result<Response, Refusal>;

/// One caller at the ledger, and how much of the books it may see.
struct Desk {
    ledger: Ledger,
    caller: Caller,
    sight: Sight,
}

impl FromRequestParts<Ledger> for Desk {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, ledger: &Ledger) -> Result<Self, Infallible> {
        let caller = request.extensions.remove::<Caller>().expect("every route has a guard");
        let sees_cost =
            caller.tenant.as_ref().is_none_or(|tenant| ledger.config.shows_cost(tenant));
        let sight = if sees_cost { Sight::Cost } else { Sight::Charges };
        Ok(Self { ledger: ledger.clone(), caller, sight })
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(why) => Self(StatusCode::BAD_REQUEST, why),
            Error::Missing(what) => Self(StatusCode::NOT_FOUND, what),
            Error::Conflict(why) => Self(StatusCode::CONFLICT, why),
            Error::Busy(_) => Self(StatusCode::SERVICE_UNAVAILABLE, error.to_string()),
            Error::Database(_) | Error::Row(_) | Error::Shared(_) => {
                tracing::error!(%error, "could not answer");
                Self(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the ledger's database is not available".into(),
                )
            }
        }
    }
}
