//! The routes that change nothing.

use axum::{
    Json,
    body::Body,
    extract::{Path, Query, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use capsule::Label;
use contracts::{Page, Sight};
use runtime::admin::Refusal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, Desk};
use crate::{
    Day, Export, Grouping, Ledger, LegQuery, Month, ReviewQuery, Selection,
    prices::{self, PriceQuery, WindowQuery},
    reports::Part,
    table::{Document, Format},
};

const CSV: &str = "text/csv; charset=utf-8";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReportQuery {
    month: Option<Month>,
    from: Option<Day>,
    to: Option<Day>,
    tenant: Option<Label>,
    principal: Option<Label>,
    model: Option<Label>,
    only: Option<Part>,
    /// Dimensions, with commas between.
    #[schemars(with = "Option<String>", extend("examples" = ["day,tenant,model"]))]
    by: Option<Grouping>,
    format: Option<Format>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EntryQuery {
    month: Option<Month>,
    from: Option<Day>,
    to: Option<Day>,
    tenant: Option<Label>,
    principal: Option<Label>,
    model: Option<Label>,
    only: Option<Part>,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StatementQuery {
    month: Option<Month>,
    tenant: Option<Label>,
    format: Option<Format>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BudgetQuery {
    tenant: Option<Label>,
}

fn selection(Desk { caller, sight, .. }: &Desk, query: &ReportQuery) -> Result<Selection, Refusal> {
    let ReportQuery { month, from, to, only, .. } = *query;
    let (tenant, principal) = (caller.tenant(query.tenant.clone())?, query.principal.clone());
    Ok(Selection {
        month,
        from,
        to,
        tenant,
        principal,
        model: query.model.clone(),
        only,
        sight: *sight,
    })
}

fn json(whole: &impl Serialize, sight: Sight) -> Response {
    if sight == Sight::Cost {
        return Json(whole).into_response();
    }
    let mut narrowed = serde_json::json!(whole);
    sight.narrow(&mut narrowed);
    Json(narrowed).into_response()
}

/// For a command to print as it comes.
fn indented(whole: &impl Serialize) -> Response {
    let text = serde_json::to_string_pretty(whole).expect("every key is a string") + "\n";
    ([(CONTENT_TYPE, "application/json")], text).into_response()
}

fn show(document: &impl Document, format: Option<Format>, sight: Sight) -> Response {
    match format {
        Some(Format::Json) if sight == Sight::Cost => indented(document),
        None | Some(Format::Json) => json(document, sight),
        Some(Format::Csv) => ([(CONTENT_TYPE, CSV)], document.csv()).into_response(),
        Some(Format::Table) => document.text().into_response(),
    }
}

fn whole_list(data: Vec<impl Serialize>) -> Response {
    Json(Page { data, next_cursor: None }).into_response()
}

pub(super) async fn legs(desk: Desk, Query(mut query): Query<LegQuery>) -> Answer {
    query.tenant = desk.caller.tenant(query.tenant)?;
    Ok(json(&desk.ledger.legs(&query).await?, desk.sight))
}

pub(super) async fn reviews(desk: Desk, Query(mut query): Query<ReviewQuery>) -> Answer {
    query.tenant = desk.caller.tenant(query.tenant)?;
    Ok(json(&desk.ledger.reviews(&query).await?, desk.sight))
}

pub(super) async fn report(desk: Desk, Query(query): Query<ReportQuery>) -> Answer {
    let report =
        desk.ledger.report(&selection(&desk, &query)?, query.by.unwrap_or_default()).await?;
    Ok(show(&report, query.format, desk.sight))
}

pub(super) async fn entries(desk: Desk, Query(query): Query<EntryQuery>) -> Answer {
    let EntryQuery { month, from, to, tenant, principal, model, only, cursor } = query;
    let (tenant, sight) = (desk.caller.tenant(tenant)?, desk.sight);
    let selection = Selection { month, from, to, tenant, principal, model, only, sight };
    let cursor = cursor.as_deref().filter(|cursor| !cursor.is_empty());
    Ok(json(&desk.ledger.entries(&selection, cursor).await?, sight))
}

pub(super) async fn statements(desk: Desk, Query(query): Query<StatementQuery>) -> Answer {
    let StatementQuery { month, tenant, format } = query;
    let statements = desk.ledger.statements(month, desk.caller.tenant(tenant)?).await?;
    Ok(show(&statements, format, desk.sight))
}

/// An error midway breaks the connection off, so that a part is never taken for the whole.
pub(super) async fn export(
    desk: Desk,
    Path(export): Path<Export>,
    Query(query): Query<ReportQuery>,
) -> Answer {
    if query.by.is_some() || query.format.is_some_and(|format| format != Format::Csv) {
        return Err(Refusal(
            StatusCode::BAD_REQUEST,
            "by, format: an export is CSV, and is not grouped".into(),
        ));
    }
    let pages = desk.ledger.export(export, &selection(&desk, &query)?).await?;
    Ok(([(CONTENT_TYPE, CSV)], Body::from_stream(pages)).into_response())
}

pub(super) async fn budgets(desk: Desk, Query(query): Query<BudgetQuery>) -> Answer {
    let standings = desk.ledger.budgets(desk.caller.tenant(query.tenant)?.as_ref()).await?;
    let shown = standings.into_iter().map(|standing| match desk.sight {
        Sight::Cost => standing,
        Sight::Charges => {
            let markup = desk.ledger.config.plan(&standing.tenant).markup_percent;
            standing.marked_up(markup)
        }
    });
    Ok(whole_list(shown.collect()))
}

pub(super) async fn prices(ledger: State<Ledger>, Query(query): Query<PriceQuery>) -> Answer {
    let versions = ledger.prices(&query).await?;
    Ok(match query.format {
        None => whole_list(versions),
        Some(Format::Json) => indented(&Page { data: versions, next_cursor: None }),
        format => show(&prices::list(versions), format, Sight::Cost),
    })
}

pub(super) async fn windows(ledger: State<Ledger>, Query(query): Query<WindowQuery>) -> Answer {
    Ok(Json(ledger.windows(&query).await?).into_response())
}

pub(super) async fn closes(ledger: State<Ledger>) -> Answer {
    Ok(whole_list(ledger.closes().await?))
}

pub(super) async fn closing(ledger: State<Ledger>, Path(month): Path<Month>) -> Answer {
    Ok(Json(ledger.closing(month).await?).into_response())
}

pub(super) async fn verify(ledger: State<Ledger>) -> Answer {
    Ok(Json(ledger.verify().await?).into_response())
}
