//! FOCUS 1.2: a row for each type of token in each entry, as the tenant is charged for it, and
//! one for each credit or debit.

use std::collections::HashMap;

use capsule::Label;
use chrono::SecondsFormat;
use contracts::{Amount, Charges, Price, Sight};

use crate::{
    Error,
    books::Entry,
    calendar::{Month, Period},
    sql::word,
    table::Csv,
};

pub(super) struct Focus {
    pub issuer: String,
    pub prices: HashMap<i64, Price>,
    pub sight: Sight,
}

impl Focus {
    const COLUMNS: &str = "BillingAccountId,BillingAccountName,BillingAccountType,SubAccountId,\
        SubAccountName,SubAccountType,BillingCurrency,BillingPeriodStart,BillingPeriodEnd,\
        ChargePeriodStart,ChargePeriodEnd,ChargeCategory,ChargeClass,ChargeFrequency,ChargeDescription,\
        BilledCost,EffectiveCost,ContractedCost,ListCost,ContractedUnitPrice,ListUnitPrice,\
        PricingCategory,PricingQuantity,PricingUnit,ConsumedQuantity,ConsumedUnit,SkuId,SkuMeter,SkuPriceId,\
        InvoiceId,InvoiceIssuerName,ProviderName,PublisherName,ServiceCategory,ServiceSubcategory,ServiceName,\
        PricingCurrency,PricingCurrencyEffectiveCost,PricingCurrencyContractedUnitPrice,\
        PricingCurrencyListUnitPrice,x_ProviderCost,x_Model,x_Route,x_Role,x_Outcome,x_Basis,x_LateFor,x_Entry,\
        x_DedupeKey";

    /// Always null. With them the file has every column of 1.2, and stacks on a cloud's own export.
    const UNUSED: &str = "AvailabilityZone,CapacityReservationId,CapacityReservationStatus,\
        CommitmentDiscountCategory,CommitmentDiscountId,CommitmentDiscountName,\
        CommitmentDiscountQuantity,CommitmentDiscountStatus,CommitmentDiscountType,CommitmentDiscountUnit,\
        RegionId,RegionName,ResourceId,ResourceName,ResourceType,SkuPriceDetails,Tags";

    pub fn header() -> String {
        format!("{},{}", Self::COLUMNS, Self::UNUSED)
    }

    /// A leg of unknown cost has no tokens in the journal, and so no row: FOCUS allows no null cost.
    pub fn write(&self, csv: &mut Csv, entry: &Entry) -> Result<(), Error> {
        let booking = &entry.booking;
        let (Some(outcome), Some(model)) = (booking.outcome, &booking.model) else {
            self.write_adjustment(csv, entry);
            return Ok(());
        };
        let price = self.prices.get(&booking.price_version).ok_or(sqlx::Error::RowNotFound)?;
        let (plan, model) = (booking.plan, model.as_str());
        for (token_type, count) in booking.tokens.by_type().filter(|(_, count)| *count != 0) {
            let (rate, meter) = (price.rate(booking.tier, token_type), word(token_type));
            let (cost, rate) = (rate.of(count), rate.per_million());
            let charge = plan.charge(outcome, cost);
            write_start(csv, entry, ("Usage", "Usage-Based"));
            csv.text(&format!("{meter} tokens of {model}"));
            let prices = [plan.charge(outcome, rate), plan.markup_percent.on(rate)];
            for amount in
                [charge, charge, charge, plan.markup_percent.on(cost)].into_iter().chain(prices)
            {
                decimal(csv, amount);
            }
            decimal(csv.plain("Standard"), Amount::new(count, 6)).plain("1000000 Tokens");
            decimal(csv, Amount::new(count, 0)).plain("Tokens");
            let sku = format!("{model}/{meter}");
            let (version, tier, markup) =
                (booking.price_version, booking.tier, plan.markup_percent.percent());
            let (price_id, publisher) = match self.sight {
                Sight::Cost => (
                    format!("v{version}/{tier}/{markup}"),
                    booking.provider_account.as_ref().map_or("", Label::as_str),
                ),
                Sight::Charges => (format!("{tier}/{}", prices[1]), &self.issuer[..]),
            };
            csv.text(&sku).plain(meter).text(&format!("{sku}/{price_id}"));
            self.write_issuer(csv, entry, publisher);
            csv.plain("USD");
            [charge].into_iter().chain(prices).for_each(|amount| _ = decimal(csv, amount));
            decimal(csv, cost).text(model).name(&booking.route).plain(word(booking.role));
            write_end(csv, entry);
        }
        Ok(())
    }

    /// It has no quantity and no price.
    fn write_adjustment(&self, csv: &mut Csv, entry: &Entry) {
        let amount = entry.booking.customer_receivable.unwrap_or_default();
        let category = if amount < Amount::ZERO { "Credit" } else { "Adjustment" };
        write_start(csv, entry, (category, "One-Time"));
        csv.text(entry.note.as_deref().unwrap_or_default());
        (0..4).for_each(|_| _ = decimal(csv, amount));
        blanks(csv, 10);
        self.write_issuer(csv, entry, &self.issuer);
        blanks(decimal(csv.plain("USD"), amount), 2);
        blanks(decimal(csv, Amount::ZERO), 3);
        write_end(csv, entry);
    }

    /// From `InvoiceId` to `ServiceName`.
    fn write_issuer(&self, csv: &mut Csv, Entry { booking, day, .. }: &Entry, publisher: &str) {
        let is_on_statement = booking.plan.charges != Charges::Nothing;
        let invoice = is_on_statement.then(|| format!("{}/{}", booking.tenant, Month::of(*day)));
        csv.text(&invoice.unwrap_or_default())
            .text(&self.issuer)
            .text(&self.issuer)
            .text(publisher);
        csv.plain("AI and Machine Learning").plain("Generative AI").plain("Carryover");
    }
}

/// The columns before `ChargeDescription`.
fn write_start(csv: &mut Csv, entry: &Entry, (category, frequency): (&str, &str)) {
    let booking = &entry.booking;
    csv.text(booking.tenant.as_str()).text(booking.tenant.as_str()).plain("Tenant");
    csv.name(&booking.principal).name(&booking.principal);
    csv.maybe(booking.principal.as_ref().map(|_| "Principal")).plain("USD");
    let periods = [Month::of(entry.day).days(), Period::from(booking.started_day)];
    for at in periods.into_iter().flat_map(Period::instants) {
        csv.plain(at.to_rfc3339_opts(SecondsFormat::Secs, true));
    }
    csv.plain(category).maybe(entry.late_for.map(|_| "Correction")).plain(frequency);
}

/// The columns from `x_Outcome` on.
fn write_end(csv: &mut Csv, entry: &Entry) {
    csv.plain(word(entry.booking.outcome)).plain(word(entry.booking.basis)).maybe(entry.late_for);
    csv.plain(entry.entry).text(&entry.booking.dedupe_key.to_string());
    blanks(csv, Focus::UNUSED.split(',').count());
    csv.end();
}

fn blanks(csv: &mut Csv, count: usize) {
    (0..count).for_each(|_| _ = csv.plain(""));
}

/// With a point, so that a reader that guesses types takes the column for decimals.
fn decimal(csv: &mut Csv, amount: Amount) -> &mut Csv {
    csv.plain(format_args!("{amount:.1}"))
}
