//! Exports of the journal as CSV, streamed a page at a time.

use async_stream::try_stream;
use chrono::SecondsFormat;
use futures_util::Stream;
use schemars::JsonSchema;
use serde::Deserialize;
use strum::EnumString;

use super::{Selection, focus::Focus};
use crate::{
    Error, Ledger,
    books::Entry,
    calendar::instant,
    sql::{Sql, word},
    table::Csv,
};

const ENTRIES_AT_ONCE: usize = 1000;

const JOURNAL_COLUMNS: &str = "entry,day,late_for,reverses,cause,review,booked_at,dedupe_key,started_day,\
    tenant,principal,role,route,model,provider_account,outcome,basis,waste,price_version,tier,\
    markup_percent,charges,legs,input_tokens,cache_read_tokens,cache_write_tokens,cache_write_1h_tokens,\
    output_tokens,provider_cost,provider_payable,customer_receivable,revenue,reserved,reported_cost,note";

#[derive(Debug, Clone, Copy, Deserialize, JsonSchema, EnumString, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Export {
    Journal,
    Focus,
}

impl Ledger {
    pub async fn export(
        &self,
        export: Export,
        selection: &Selection,
    ) -> Result<impl Stream<Item = Result<String, Error>> + Send + use<>, Error> {
        let view = self.view(selection).await?;
        let sight = selection.sight;
        let focus = match export {
            Export::Focus => Some(Focus {
                issuer: self.issuer().into(),
                prices: self.price_versions().await?,
                sight,
            }),
            Export::Journal => None,
        };
        let pool = self.pool.clone();
        Ok(try_stream! {
            let header = if focus.is_some() { Focus::header() } else { JOURNAL_COLUMNS.into() };
            let mut csv = Csv::headed(header.split(','), sight);
            yield csv.take();
            let mut after = Some((view.period.from, 0));
            while let Some((day, entry)) = after {
                let select = Sql::new("SELECT * FROM journal WHERE (day, entry) > ($1, $2) AND day <= $3");
                let select = select.text(day).number(entry).text(view.period.to);
                let select = view.of_entries(select).then(&format!("ORDER BY day, entry LIMIT {ENTRIES_AT_ONCE}"));
                let entries: Vec<Entry> = select.all(&pool).await?;
                after = entries.get(ENTRIES_AT_ONCE - 1).map(|last| (last.day, last.entry));
                for entry in entries.iter().filter(|entry| entry.entry <= view.last_entry) {
                    match &focus {
                        Some(focus) => focus.write(&mut csv, entry)?,
                        None => write_entry(&mut csv, entry),
                    }
                }
                yield csv.take();
            }
        })
    }
}

fn write_entry(csv: &mut Csv, entry: &Entry) {
    let (booking, plan) = (&entry.booking, entry.booking.plan);
    csv.plain(entry.entry).plain(entry.day).maybe(entry.late_for).maybe(entry.reverses);
    csv.plain(word(entry.cause)).text(entry.review.as_deref().unwrap_or_default());
    csv.plain(instant(entry.booked_at_ms).to_rfc3339_opts(SecondsFormat::Millis, true));
    csv.text(&booking.dedupe_key.to_string()).plain(booking.started_day);
    csv.text(booking.tenant.as_str()).name(&booking.principal).plain(word(booking.role));
    csv.name(&booking.route).name(&booking.model).name(&booking.provider_account);
    csv.plain(word(booking.outcome)).plain(word(booking.basis)).plain(word(booking.waste));
    csv.plain(booking.price_version).plain(booking.tier).plain(plan.markup_percent.percent());
    csv.plain(word(plan.charges)).plain(booking.legs);
    for (_, count) in booking.tokens.by_type() {
        csv.maybe(booking.provider_cost.map(|_| count));
    }
    for amount in booking.postings() {
        csv.maybe(amount);
    }
    csv.maybe(booking.reserved).maybe(booking.reported_cost);
    csv.text(entry.note.as_deref().unwrap_or_default()).end();
}
