//! Budgets: what is spent against each, and whether one more leg fits.

use std::collections::BTreeMap;

use capsule::{Label, Owner};
use chrono::NaiveDate;
use contracts::{Amount, BudgetKind, Limit, Markup};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    Error, Ledger,
    books::{Books, Spend},
    calendar::Month,
    sql::Sql,
};

/// Known costs, plus the reservations of legs that are open or unknown.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[schemars(rename = "Budget")]
pub struct BudgetUse {
    pub tenant: Label,
    /// `None` for the tenant as a whole.
    pub principal: Option<Label>,
    pub daily: Option<Limit>,
    pub spent_today: Amount,
    pub denied_today: i64,
    pub monthly: Option<Limit>,
    pub spent_this_month: Amount,
    pub denied_this_month: i64,
}

impl BudgetUse {
    /// In what the tenant would be charged, and not in what the provider is paid.
    #[must_use]
    pub fn marked_up(self, markup: Markup) -> Self {
        let [daily, monthly] = [self.daily, self.monthly].map(|it| Some(Limit(markup.on(it?.0))));
        let [spent_today, spent_this_month] =
            [self.spent_today, self.spent_this_month].map(|it| markup.on(it));
        Self { daily, monthly, spent_today, spent_this_month, ..self }
    }

    fn add(&mut self, spend: &Spend, today: NaiveDate) {
        self.spent_this_month += spend.amount;
        self.denied_this_month += spend.denials;
        if spend.day == today {
            (self.spent_today, self.denied_today) = (spend.amount, spend.denials);
        }
    }
}

impl Ledger {
    /// The first budget that `reserved` does not fit in. What is free always fits.
    pub(crate) async fn budget_passed(
        &self,
        books: &mut Books,
        owner: &Owner,
        reserved: Amount,
    ) -> Result<Option<BudgetKind>, Error> {
        let today = books.now.date_naive();
        for (principal, [daily, monthly]) in [
            (None, [BudgetKind::TenantDaily, BudgetKind::TenantMonthly]),
            (Some(&owner.principal), [BudgetKind::PrincipalDaily, BudgetKind::PrincipalMonthly]),
        ] {
            let mut standing = self.unspent(&owner.tenant, principal);
            if reserved == Amount::ZERO || standing.daily.or(standing.monthly).is_none() {
                continue;
            }
            let days = this_month(today, Some(&owner.tenant))
                .and("principal =", Some(principal.map_or("", Label::as_str)));
            for spend in days.all(&mut *books.database).await? {
                standing.add(&spend, today);
            }
            for (kind, limit, spent) in [
                (daily, standing.daily, standing.spent_today),
                (monthly, standing.monthly, standing.spent_this_month),
            ] {
                if limit.is_some_and(|limit| spent + reserved > limit.0) {
                    return Ok(Some(kind));
                }
            }
        }
        Ok(None)
    }

    /// Each tenant, and each of its principals that has a budget or was denied this month.
    pub async fn budgets(&self, tenant: Option<&Label>) -> Result<Vec<BudgetUse>, Error> {
        let today = self.now().date_naive();
        let mut known: Vec<_> =
            self.config.tenants.iter().map(|tenant| tenant.id.clone()).collect();
        known.extend(known.is_empty().then(|| Owner::local().tenant));
        let mut standings: BTreeMap<_, _> = known
            .into_iter()
            .filter(|id| tenant.is_none_or(|tenant| tenant == id))
            .map(|id| ((id.clone(), None), self.unspent(&id, None)))
            .collect();
        for spend in this_month(today, tenant).all::<Spend>(&self.pool).await? {
            let principal: Option<Label> = spend.principal.parse().ok();
            let standing = standings.entry((spend.tenant.clone(), principal.clone()));
            standing
                .or_insert_with(|| self.unspent(&spend.tenant, principal.as_ref()))
                .add(&spend, today);
        }
        let matters = |standing: &BudgetUse| {
            standing.principal.is_none()
                || standing.daily.or(standing.monthly).is_some()
                || standing.denied_this_month > 0
        };
        Ok(standings.into_values().filter(matters).collect())
    }

    fn unspent(&self, tenant: &Label, principal: Option<&Label>) -> BudgetUse {
        let limits = self.config.limits(tenant, principal);
        BudgetUse {
            tenant: tenant.clone(),
            principal: principal.cloned(),
            daily: limits.daily,
            spent_today: Amount::ZERO,
            denied_today: 0,
            monthly: limits.monthly,
            spent_this_month: Amount::ZERO,
            denied_this_month: 0,
        }
    }
}

fn this_month(today: NaiveDate, tenant: Option<&Label>) -> Sql {
    let days = Month::of(today).days();
    let select = Sql::new("SELECT * FROM spend WHERE day BETWEEN $1 AND $2");
    select.text(days.from).text(days.to).and("tenant =", tenant)
}
