//! The routes that change nothing.

use axum::{
    Extension, Json,
    body::Body,
    extract::{Path, Query, State},
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use capsule::Label;
use contracts::{Page, Sight};
use runtime::admin::{Asked, Caller, Named, Refusal};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Answer;
use crate::{
    Day, Export, Grouping, Ledger, LegQuery, Month, ReviewQuery, Selection,
    prices::{PriceQuery, WindowQuery},
    table::{Document, Format},
};

const CSV: &str = "text/csv; charset=utf-8";

type Sender = Extension<Caller>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ReportQuery {
    month: Option<Month>,
    from: Option<Day>,
    to: Option<Day>,
    tenant: Option<Label>,
    principal: Option<Label>,
    /// Dimensions, with commas between.
    #[schemars(with = "Option<String>", extend("examples" = ["day,tenant,model"]))]
    by: Option<Grouping>,
    format: Option<Format>,
}

/// What an export takes of a [`ReportQuery`].
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
pub(super) struct ExportQuery {
    month: Option<Month>,
    from: Option<Day>,
    to: Option<Day>,
    tenant: Option<Label>,
    principal: Option<Label>,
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

fn sight(ledger: &Ledger, caller: &Caller) -> Sight {
    let sees_cost = caller.tenant.as_ref().is_none_or(|tenant| ledger.config.shows_cost(tenant));
    if sees_cost { Sight::Cost } else { Sight::Charges }
}

fn selection(ledger: &Ledger, caller: &Caller, query: &ReportQuery) -> Result<Selection, Refusal> {
    let ReportQuery { month, from, to, .. } = *query;
    let (tenant, sight) = (caller.tenant(query.tenant.clone())?, sight(ledger, caller));
    Ok(Selection { month, from, to, tenant, principal: query.principal.clone(), sight })
}

fn json(whole: &impl Serialize, sight: Sight) -> Response {
    if sight == Sight::Cost {
        return Json(whole).into_response();
    }
    let mut narrowed = serde_json::json!(whole);
    sight.narrow(&mut narrowed);
    Json(narrowed).into_response()
}

fn show(document: &impl Document, format: Option<Format>, sight: Sight) -> Response {
    match format {
        None | Some(Format::Json) => json(document, sight),
        Some(Format::Csv) => ([(CONTENT_TYPE, CSV)], document.csv()).into_response(),
        Some(Format::Table) => document.text().into_response(),
    }
}

fn whole_list(data: Vec<impl Serialize>) -> Response {
    Json(Page { data, next_cursor: None }).into_response()
}

pub(super) async fn legs(ledger: State<Ledger>, caller: Sender, query: Asked<LegQuery>) -> Answer {
    let Query(mut query) = query?;
    query.tenant = caller.tenant(query.tenant)?;
    Ok(json(&ledger.legs(&query).await?, sight(&ledger, &caller)))
}

pub(super) async fn reviews(
    ledger: State<Ledger>,
    caller: Sender,
    query: Asked<ReviewQuery>,
) -> Answer {
    let Query(mut query) = query?;
    query.tenant = caller.tenant(query.tenant)?;
    Ok(json(&ledger.reviews(&query).await?, sight(&ledger, &caller)))
}

pub(super) async fn report(
    ledger: State<Ledger>,
    caller: Sender,
    query: Asked<ReportQuery>,
) -> Answer {
    let Query(query) = query?;
    let report =
        ledger.report(&selection(&ledger, &caller, &query)?, query.by.unwrap_or_default()).await?;
    Ok(show(&report, query.format, sight(&ledger, &caller)))
}

pub(super) async fn statements(
    ledger: State<Ledger>,
    caller: Sender,
    query: Asked<StatementQuery>,
) -> Answer {
    let Query(StatementQuery { month, tenant, format }) = query?;
    Ok(show(
        &ledger.statements(month, caller.tenant(tenant)?).await?,
        format,
        sight(&ledger, &caller),
    ))
}

/// An error midway breaks the connection off, so that a part is never taken for the whole.
pub(super) async fn export(
    ledger: State<Ledger>,
    caller: Sender,
    export: Named<Export>,
    query: Asked<ReportQuery>,
) -> Answer {
    let (Path(export), Query(query)) = (export?, query?);
    if query.by.is_some() || query.format.is_some_and(|format| format != Format::Csv) {
        return Err(Refusal(
            StatusCode::BAD_REQUEST,
            "by, format: an export is CSV, and is not grouped".into(),
        ));
    }
    let pages = ledger.export(export, &selection(&ledger, &caller, &query)?).await?;
    Ok(([(CONTENT_TYPE, CSV)], Body::from_stream(pages)).into_response())
}

pub(super) async fn budgets(
    ledger: State<Ledger>,
    caller: Sender,
    query: Asked<BudgetQuery>,
) -> Answer {
    let standings = ledger.budgets(caller.tenant(query?.0.tenant)?.as_ref()).await?.into_iter();
    let shown = standings.map(|standing| match sight(&ledger, &caller) {
        Sight::Cost => standing,
        Sight::Charges => {
            let markup = ledger.config.plan(&standing.tenant).markup_percent;
            standing.marked_up(markup)
        }
    });
    Ok(whole_list(shown.collect()))
}

pub(super) async fn prices(ledger: State<Ledger>, query: Asked<PriceQuery>) -> Answer {
    Ok(whole_list(ledger.prices(&query?.0).await?))
}

pub(super) async fn windows(ledger: State<Ledger>, query: Asked<WindowQuery>) -> Answer {
    Ok(Json(ledger.windows(&query?.0).await?).into_response())
}

pub(super) async fn closes(ledger: State<Ledger>) -> Answer {
    Ok(whole_list(ledger.closes().await?))
}
