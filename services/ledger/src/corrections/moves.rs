//! Gives legs to another tenant or principal.

use capsule::Label;
use config::Billing;
use contracts::{Charges, DedupeKey, Plan};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    amend::{is, named},
    making::Making,
};
use crate::{
    Error,
    books::{Books, Cause, Terms},
    calendar::{Day, Month, Period},
    review::{self, Action},
    sql::{Sql, word},
    tenants::{is_configured, may_bill},
};

/// Gives legs to another tenant, whose plan then applies, or to another principal.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Move {
    /// Whose legs they are now. It may be left out with `dedupe_key`.
    pub tenant: Option<Label>,
    pub principal: Option<Label>,
    pub model: Option<Label>,
    /// Only this leg.
    pub dedupe_key: Option<DedupeKey>,
    /// When the legs started: a month, or a first and a last day.
    pub month: Option<Month>,
    pub from: Option<Day>,
    pub to: Option<Day>,
    pub to_tenant: Option<Label>,
    pub to_principal: Option<Label>,
}

impl Making<'_> {
    pub async fn move_legs(&mut self, wanted: &Move) -> Result<(), Error> {
        let Move { tenant, principal, model, dedupe_key, to_tenant, to_principal, .. } = wanted;
        let (period, what) = self.moved(wanted).await?;
        let to = named([("tenant", to_tenant), ("principal", to_principal)]);
        let to =
            to.strip_prefix(", ").ok_or(Error::refused("to_tenant: give it, or to_principal"))?;
        let config = &*self.ledger.config;
        if let Some(unknown) = to_tenant.as_ref().filter(|tenant| !may_bill(config, tenant)) {
            self.ledger.check_spelling(unknown)?;
            return Err(Error::refused(format!(
                "to_tenant: {:?} is not in [[tenants]]",
                unknown.as_str()
            )));
        }
        self.tally.summary = format!("Move {what} to {to}");
        if let Some(payer) = to_tenant {
            self.note_plan(payer).await?;
            if to_principal.is_none() {
                let note = format!(
                    "The legs keep their principals' names, which {payer} will see, unless you give another."
                );
                self.tally.notes.push(note);
            }
        }

        let narrow = |select: Sql| {
            let select =
                select.and("tenant =", tenant.as_ref()).and("principal =", principal.as_ref());
            select.and("model =", model.as_ref()).and("dedupe_key =", *dedupe_key)
        };
        let moved = |terms: &Terms| {
            let mut new = terms.clone();
            new.principal = to_principal.clone().unwrap_or(new.principal);
            if let Some(to) = to_tenant
                && (*to != terms.tenant || terms.plan.charges == Charges::Nothing)
            {
                (new.tenant, new.plan) = (to.clone(), config.plan(to));
            }
            let differs = (&new.tenant, &new.principal, new.plan)
                != (&terms.tenant, &terms.principal, terms.plan);
            (differs && is(tenant, &terms.tenant) && is(principal, &terms.principal)).then_some(new)
        };
        let (reason, by) = (self.reason, self.by.clone());
        let amend = |books: &mut Books, old: &Terms, new: Terms, id: &str| {
            if to_tenant.is_some() {
                let review = review::unknown_tenant_id(old.dedupe_key);
                books.reviews.resolve(&review, Action::Corrected, reason, &by);
            }
            books.amend(new, Cause::Move, id);
        };
        if self.amend_all(period, narrow, moved, amend).await? == 0 {
            self.tally.notes.push("There is no such leg, or none any more.".into());
        }
        Ok(())
    }

    /// A command that opens the database knows only the plans in its own configuration. So it says
    /// which plan it applies, and refuses to guess for a tenant that has been charged by another.
    pub(super) async fn note_plan(&mut self, tenant: &Label) -> Result<(), Error> {
        let (config, plan) = (&self.ledger.config, self.ledger.config.plan(tenant));
        let mut note = format!(
            "{tenant} is charged by its plan: {}, with a markup of {}%.",
            word(plan.charges),
            plan.markup_percent.percent()
        );
        let Billing { markup_percent, charges, .. } = config.billing;
        let has_plans = !config.tenants.is_empty() || markup_percent.is_some() || charges.is_some();
        let last = "SELECT markup_percent, charges FROM journal WHERE tenant = $1 AND legs > 0 \
                    AND charges <> 'nothing' ORDER BY entry DESC LIMIT 1";
        match Sql::new(last).text(tenant).first::<Plan>(&self.ledger.pool).await? {
            Some(last) if last != plan && !has_plans => {
                return Err(Error::refused(format!(
                    "to_tenant: {tenant} was last charged by another plan than the default, and this \
                     configuration has none; give the ledger's own, or set billing.markup_percent"
                )));
            }
            None if !is_configured(config, tenant) => {
                note += " It has never been charged before, so check its spelling."
            }
            _ => {}
        }
        self.tally.notes.push(note);
        Ok(())
    }

    /// When the legs to move started, and which they are in words.
    async fn moved(&self, wanted: &Move) -> Result<(Period, String), Error> {
        let Move { tenant, principal, model, month, from, to, .. } = wanted;
        if let Some(key) = wanted.dedupe_key {
            let day = Period::from(self.ledger.leg(key).await?.terms.day());
            let asked = Period::asked(*month, *from, *to, self.ledger.now().date_naive())?;
            return Ok((asked.unwrap_or(day), format!("leg {key}")));
        }
        let tenant = tenant
            .as_ref()
            .ok_or(Error::refused("tenant: say whose legs to move, or name one leg"))?;
        self.ledger.check_exists(tenant).await?;
        let (period, only) =
            (self.period(*month, *from, *to)?, named([("principal", principal), ("model", model)]));
        Ok((period, format!("the legs of {tenant}{only}, from {period},")))
    }
}
