//! FOCUS 1.2: a row for each type of token in each entry, as the tenant is charged for it.

use std::collections::HashMap;

use chrono::SecondsFormat;
use contracts::{Amount, Price, Sight};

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
        let price = self.prices.get(&booking.price_version).ok_or(sqlx::Error::RowNotFound)?;
        let (plan, model, month) = (booking.plan, booking.model.as_str(), Month::of(entry.day));
        let periods = [month.days(), Period::from(booking.started_day)].map(Period::instants);
        let periods =
            periods.map(|ends| ends.map(|at| at.to_rfc3339_opts(SecondsFormat::Secs, true)));
        for (token_type, count) in booking.tokens.by_type().filter(|(_, count)| *count != 0) {
            let (rate, meter) = (price.rate(booking.tier, token_type), word(token_type));
            let (cost, rate) = (rate.of(count), rate.per_million());
            let charge = plan.charge(booking.outcome, cost);
            for (name, kind) in [(&booking.tenant, "Tenant"), (&booking.principal, "Principal")] {
                csv.text(name.as_str()).text(name.as_str()).plain(kind);
            }
            csv.plain("USD");
            periods.iter().flatten().for_each(|at| _ = csv.plain(at));
            csv.plain("Usage").maybe(entry.late_for.map(|_| "Correction")).plain("Usage-Based");
            csv.text(&format!("{meter} tokens of {model}"));
            let prices = [plan.charge(booking.outcome, rate), plan.markup_percent.on(rate)];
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
                Sight::Cost => {
                    (format!("v{version}/{tier}/{markup}"), booking.provider_account.as_str())
                }
                Sight::Charges => (format!("{tier}/{}", prices[1]), &self.issuer[..]),
            };
            csv.text(&sku).plain(meter).text(&format!("{sku}/{price_id}"));
            csv.text(&format!("{}/{month}", booking.tenant)).text(&self.issuer).text(&self.issuer);
            csv.text(publisher);
            csv.plain("AI and Machine Learning").plain("Generative AI").plain("Carryover");
            csv.plain("USD");
            [charge].into_iter().chain(prices).for_each(|amount| _ = decimal(csv, amount));
            decimal(csv, cost).text(model).text(booking.route.as_str()).plain(word(booking.role));
            csv.plain(word(booking.outcome)).plain(word(booking.basis)).maybe(entry.late_for);
            csv.plain(entry.entry).text(&booking.dedupe_key.to_string());
            Self::UNUSED.split(',').for_each(|_| _ = csv.plain(""));
            csv.end();
        }
        Ok(())
    }
}

/// With a point, so that a reader that guesses types takes the column for decimals.
fn decimal(csv: &mut Csv, amount: Amount) -> &mut Csv {
    csv.plain(format_args!("{amount:.1}"))
}
