//! The ledger's routes in the OpenAPI document.

use capsule::Hex;
use contracts::{Admission, Admit, DedupeKey, Leg, Page};
use runtime::admin::openapi::Document;
use schemars::JsonSchema;

use super::{
    CLOSES, DECISIONS, OWN, PRICES, WORK,
    reads::{BudgetQuery, ExportQuery, ReportQuery, StatementQuery},
    writes::Settled,
};
use crate::{
    Correction, Export, LegQuery, Month, Posted, Report, Resolution, Review, ReviewQuery,
    Statements,
    budgets::Standing,
    close::Close,
    prices::{PriceQuery, PriceVersion, WindowQuery},
};

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "only its schema is used")]
enum Legs {
    One(Box<Posted>),
    Many(Vec<Posted>),
}

pub fn describe(api: &mut Document) {
    let id = |id| ("ledger", id);
    api.operation("GET /v1/legs", id("listLegs"), OWN, "Legs, oldest first")
        .query::<LegQuery>()
        .answers::<Page<Leg>>();
    api.operation("GET /v1/reviews", id("listReviews"), OWN, "What a person must look at")
        .query::<ReviewQuery>()
        .answers::<Page<Review>>();
    api.operation("GET /v1/report", id("report"), OWN, "What was spent and charged in a period")
        .query::<ReportQuery>()
        .answers::<Report>()
        .answers_text("text/csv")
        .answers_text("text/plain");
    api.operation(
        "GET /v1/statements",
        id("statements"),
        OWN,
        "Each tenant's statement for a month",
    )
    .query::<StatementQuery>()
    .answers::<Statements>()
    .answers_text("text/csv")
    .answers_text("text/plain");
    api.operation(
        "GET /v1/exports/{export}",
        id("exportJournal"),
        OWN,
        "The journal, or its FOCUS form",
    )
    .path::<Export>("export")
    .query::<ExportQuery>()
    .answers_text("text/csv");
    api.operation("GET /v1/budgets", id("listBudgets"), OWN, "What is spent against each budget")
        .query::<BudgetQuery>()
        .answers::<Page<Standing>>();
    api.operation("GET /v1/closes", id("listCloses"), CLOSES, "The months that are closed")
        .answers::<Page<Close>>();
    api.operation("GET /v1/prices", id("listPrices"), PRICES, "Versions of prices")
        .query::<PriceQuery>()
        .answers::<Page<PriceVersion>>();
    api.operation(
        "GET /v1/context-windows",
        id("listContextWindows"),
        PRICES,
        "The price file's context windows",
    )
    .query::<WindowQuery>()
    .answers::<contracts::ContextWindows>();
    api.operation("POST /v1/admissions", id("admit"), WORK, "Ask for leave to call a provider")
        .body::<Admit>()
        .answers::<Admission>();
    api.operation("POST /v1/legs", id("postLegs"), WORK, "Settle one leg, or a list")
        .body::<Legs>()
        .answers::<Settled>();
    api.operation("POST /v1/reviews/{id}/resolve", id("resolveReview"), DECISIONS, "End a review")
        .path::<Hex<16>>("id")
        .body::<Resolution>()
        .answers::<Review>();
    api.operation(
        "POST /v1/legs/{dedupe_key}/correct",
        id("correctLeg"),
        DECISIONS,
        "Give a leg its true figures",
    )
    .path::<DedupeKey>("dedupe_key")
    .body::<Correction>()
    .answers::<Leg>();
    api.operation("POST /v1/closes/{month}", id("closeMonth"), DECISIONS, "Close a month")
        .path::<Month>("month")
        .answers::<Close>();
}
