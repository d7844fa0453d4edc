//! `POST /v1/legs`: a proxy backend settles auxiliary legs of its own.

use std::collections::{BTreeMap, HashSet};

use capsule::{Label, Version};
use chrono::{DateTime, Datelike, TimeDelta, Utc};
use config::RoutePrice;
use contracts::{
    Amount, AttemptSeq, BLegId, CallId, DedupeKey, Failure, LegRecord, Outcome, Price, Role, Usage,
    UsageAuthority, UsageSource,
};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::json;

use crate::{
    Error, Ledger, Reason, Settlement,
    books::{Books, Terms},
    long_work::MANY_ROWS,
    metrics::SETTLEMENTS,
    prices::PriceVersion,
};

pub const MAX_POSTED: usize = 1000;
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(5);
const MAX_TRIES: usize = 3;
const FIRST_YEAR: i32 = 2020;

/// A leg's record. One that was not admitted also brings what its admission would have fixed.
/// Unlike a queued record it may have no unknown field, since its sender can be told of a typo.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Posted {
    #[serde(default)]
    schema_version: Version<1>,
    call_id: CallId,
    b_leg_id: BLegId,
    attempt_seq: AttemptSeq,
    dedupe_key: Option<DedupeKey>,
    outcome: Outcome,
    failure: Option<Failure>,
    provider_status: Option<u16>,
    provider_request_id: Option<Label>,
    #[serde(deserialize_with = "strict_usage")]
    usage: Usage,
    source: UsageSource,
    authority: UsageAuthority,
    reported_cost: Option<Amount>,

    tenant: Option<Label>,
    principal: Option<Label>,
    role: Option<Role>,
    route: Option<Label>,
    model: Option<Label>,
    provider_account: Option<Label>,
    #[serde(default, deserialize_with = "zoned_time")]
    started_at: Option<DateTime<Utc>>,
    price: Option<Price>,
    listed_as: Option<Label>,
    max_input_tokens: Option<u32>,
    max_output_tokens: Option<u32>,
}

/// A misspelled count would otherwise be read as absent.
pub(crate) fn strict_usage<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Usage, D::Error> {
    const COUNTS: &[&str] = &[
        "input_tokens",
        "cache_read_tokens",
        "cache_write_tokens",
        "cache_write_1h_tokens",
        "output_tokens",
        "reasoning_tokens",
    ];
    let counts = BTreeMap::<String, Option<u32>>::deserialize(deserializer)?;
    match counts.keys().find(|name| !COUNTS.contains(&&name[..])) {
        Some(name) => Err(de::Error::unknown_field(name, COUNTS)),
        None => serde_json::from_value(json!(counts)).map_err(de::Error::custom),
    }
}

fn zoned_time<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<DateTime<Utc>>, D::Error> {
    let time = Option::<String>::deserialize(deserializer)?.map(|text| text.parse()).transpose();
    time.map_err(|_| de::Error::custom("write a time with its zone, as 2026-11-03T09:30:00Z"))
}

impl Posted {
    pub fn dedupe_key(&self) -> DedupeKey {
        self.dedupe_key.unwrap_or_else(|| DedupeKey::of(self.call_id, self.attempt_seq))
    }

    /// Whether its sender meant more than a record, though a field may be missing.
    fn is_whole(&self) -> bool {
        self.tenant.is_some() || self.model.is_some() || self.started_at.is_some()
    }

    fn record(&self) -> LegRecord {
        LegRecord {
            schema_version: Version,
            call_id: self.call_id,
            b_leg_id: self.b_leg_id,
            attempt_seq: self.attempt_seq,
            dedupe_key: self.dedupe_key(),
            outcome: self.outcome,
            failure: self.failure,
            provider_status: self.provider_status,
            provider_request_id: self.provider_request_id.clone(),
            usage: self.usage,
            source: self.source,
            authority: self.authority,
            reported_cost: self.reported_cost,
        }
    }

    /// The first field that contradicts a leg of its call.
    fn contradicts(&self, terms: &Terms) -> Option<&'static str> {
        fn differs<T: PartialEq>(given: &Option<T>, held: &T) -> bool {
            given.as_ref().is_some_and(|given| given != held)
        }
        // A leg that was corrected may come again as it was first sent, or as it now stands.
        fn is_neither<T: PartialEq>(given: &Option<T>, first: &T, now: &T, is_it: bool) -> bool {
            differs(given, first) && (differs(given, now) || !is_it)
        }
        let first_price = terms.first_price.as_ref().unwrap_or(&terms.price);
        let is_same_leg = terms.attempt_seq == self.attempt_seq;
        // An admitted leg started when the ledger says, by another clock than the sender's.
        let started_at_ms =
            self.started_at.map(|at| at.timestamp_millis()).filter(|_| terms.due_at_ms == 0);
        let fields = [
            ("tenant", is_neither(&self.tenant, &terms.first_tenant, &terms.tenant, is_same_leg)),
            (
                "principal",
                is_neither(&self.principal, &terms.first_principal, &terms.principal, is_same_leg),
            ),
            ("role", differs(&self.role, &terms.role)),
            ("b_leg_id", is_same_leg && self.is_whole() && self.b_leg_id != terms.b_leg_id),
            ("route", is_same_leg && differs(&self.route, &terms.route)),
            ("model", is_same_leg && differs(&self.model, &terms.model)),
            (
                "provider_account",
                is_same_leg && differs(&self.provider_account, &terms.provider_account),
            ),
            ("price", is_same_leg && is_neither(&self.price, first_price, &terms.price, true)),
            ("started_at", is_same_leg && differs(&started_at_ms, &terms.started_at_ms)),
        ];
        fields.into_iter().find(|(_, differs)| *differs).map(|(field, _)| field)
    }
}

impl Ledger {
    /// Settles all of them or, if one is refused, none. What is refused is kept for review.
    pub async fn post(&self, legs: &[Posted]) -> Result<Vec<Settlement>, Error> {
        if legs.len() > MAX_POSTED {
            return Err(Error::refused(format!("post at most {MAX_POSTED} legs at once")));
        }
        // An admission may open one of these legs meanwhile. The next try finds it.
        for _ in 1..MAX_TRIES {
            match self.post_all(legs).await {
                Err(error) if error.is_race() => {}
                ended => return ended,
            }
        }
        self.post_all(legs).await
    }

    async fn post_all(&self, legs: &[Posted]) -> Result<Vec<Settlement>, Error> {
        let calls: Vec<_> = legs.iter().map(|leg| leg.call_id).collect();
        let mut books = self.lock_calls(&calls).await?;
        let ids: Vec<_> = legs.iter().map(|leg| leg.b_leg_id).collect();
        let mut taken = books.taken(ids.into_iter()).await?;
        let mut settlements = Vec::new();
        for (index, leg) in legs.iter().enumerate() {
            // Nothing here waits once the prices are loaded, so other requests get their turn this way.
            if (index + 1).is_multiple_of(MANY_ROWS) {
                tokio::task::yield_now().await;
            }
            let settlement = self.post_one(&mut books, leg, &mut taken).await;
            settlements.push(settlement.map_err(|error| match error {
                Error::Refused(why) if legs.len() > 1 => Error::Refused(format!("[{index}].{why}")),
                other => other,
            })?);
        }
        let (refused, booked): (Vec<_>, Vec<_>) =
            settlements.iter().partition(|it| matches!(it, Settlement::Refused { .. }));
        if !refused.is_empty() {
            let kept = books.roll_back().await?.into_kept();
            books = self.lock().await?;
            books.reviews = kept;
        }
        books.commit().await?;
        let counted = if refused.is_empty() { booked } else { refused };
        counted.into_iter().for_each(|settlement| SETTLEMENTS.count(settlement.into()));
        Ok(settlements)
    }

    async fn post_one(
        &self,
        books: &mut Books,
        leg: &Posted,
        taken: &mut HashSet<BLegId>,
    ) -> Result<Settlement, Error> {
        let record = leg.record();
        let contradiction = books
            .legs_of(leg.call_id)
            .find_map(|held| Some((leg.contradicts(&held.terms)?, held.terms.clone())));
        if let Some((field, held)) = contradiction {
            let detail = format!("{field}: the ledger has this call with another {field}");
            let same_tenant = leg.tenant.as_ref().is_none_or(|tenant| *tenant == held.tenant);
            let (payload, held) = (serde_json::to_vec(leg)?, Some(&held).filter(|_| same_tenant));
            return Ok(books.reviews.keep(Reason::Mismatch, &detail, &payload, held));
        }
        let is_new = books.leg((leg.call_id, leg.attempt_seq)).is_none();
        if is_new && leg.is_whole() {
            if record.check().is_err() {
                return Ok(books.settle(record, &serde_json::to_vec(leg)?));
            }
            if !taken.insert(leg.b_leg_id) {
                return Err(Error::refused("b_leg_id: it belongs to another leg"));
            }
            let terms = self.terms(books, leg).await?;
            books.open_for_tenant(terms, &self.config);
        }
        let payload = serde_json::to_vec(&record)?;
        Ok(books.settle(record, &payload))
    }

    /// No budget refuses it, because the money is spent. It counts against them all the same.
    async fn terms(&self, books: &mut Books, leg: &Posted) -> Result<Terms, Error> {
        fn given<T: Clone>(field: &str, value: &Option<T>) -> Result<T, Error> {
            value.clone().ok_or_else(|| {
                Error::refused(format!("{field}: a leg that was not admitted needs it"))
            })
        }
        let (tenant, started_at) =
            (given("tenant", &leg.tenant)?, given("started_at", &leg.started_at)?);
        if started_at > books.now + CLOCK_SKEW || started_at.year() < FIRST_YEAR {
            return Err(Error::refused(format!("started_at: it must be from {FIRST_YEAR} to now")));
        }
        self.check_spelling(&tenant)?;
        let (route, model) = (given("route", &leg.route)?, given("model", &leg.model)?);
        let version = self.price(books, leg, (&route, &model), started_at).await?;
        let bounds = leg.max_input_tokens.zip(leg.max_output_tokens);
        let reserved = bounds.map(|(input, output)| version.price.worst_case(input, output));
        let usage = leg.record().as_refusal().map_or(leg.usage, |refusal| refusal.usage);
        let reserved = reserved.or(version.price.cost(&usage)).ok_or(Error::refused(
            "max_input_tokens: give it and max_output_tokens, which bound a cost that is unknown",
        ))?;
        let (plan, principal) = (self.config.plan(&tenant), given("principal", &leg.principal)?);
        Ok(Terms {
            call_id: leg.call_id,
            attempt_seq: leg.attempt_seq,
            b_leg_id: leg.b_leg_id,
            dedupe_key: leg.dedupe_key(),
            first_tenant: tenant.clone(),
            first_principal: principal.clone(),
            tenant,
            principal,
            role: given("role", &leg.role)?,
            route,
            model,
            provider_account: given("provider_account", &leg.provider_account)?,
            price: version.price,
            price_version: Some(version.version),
            plan,
            reserved,
            started_at_ms: started_at.timestamp_millis(),
            due_at_ms: 0,
            max_input_tokens: leg.max_input_tokens,
            max_output_tokens: leg.max_output_tokens,
            first_price: None,
            amendments: 0,
        })
    }

    /// Its own price, or else that of the configured route with its name and model, or else the list's.
    async fn price(
        &self,
        books: &mut Books,
        leg: &Posted,
        (route, model): (&Label, &Label),
        started_at: DateTime<Utc>,
    ) -> Result<PriceVersion, Error> {
        let route = self.config.extractor.routes.iter().find(|known| known.name == *route);
        let routes_price =
            route.map(|route| route.model_for(Some(model))).filter(|(called, _)| *called == model);
        let day = started_at.date_naive();
        let name = match (&leg.price, &leg.listed_as, routes_price.map(|(_, price)| price)) {
            (Some(price), ..) | (_, None, Some(RoutePrice::Own(price))) => {
                return books.own_price(model, price, day).await;
            }
            (_, Some(name), _) | (.., Some(RoutePrice::Listed(Some(name)))) => name,
            _ => model,
        };
        books.listed_price(name, day).await?.ok_or_else(|| {
            Error::refused(format!(
                "price: give it, since the price list has none for {name} on {day}"
            ))
        })
    }
}
