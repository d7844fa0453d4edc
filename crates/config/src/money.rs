//! What routes cost, what tenants are charged, and how much they may spend.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use capsule::Label;
use contracts::{Charges, Limit, Markup, Plan, Price};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use super::Config;

/// A route's price: its own, or whichever the ledger's price list has in effect.
#[derive(Debug, Clone)]
pub enum RoutePrice {
    Own(Price),
    /// With the model's name in the list, if that is another.
    Listed(Option<Label>),
}

/// What a tenant leaves out is the operator's.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Billing {
    /// Added to the provider's cost. The default is "0", which passes it through.
    pub markup_percent: Option<Markup>,
    /// The default is every leg.
    pub charges: Option<Charges>,
    /// True shows the tenant the provider's cost, prices and account, and the markup.
    pub show_cost: Option<bool>,
}

/// USD at providers, by UTC day and month. What a tenant leaves out is the operator's.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    /// For a tenant as a whole.
    pub daily: Option<Limit>,
    /// For a tenant as a whole.
    pub monthly: Option<Limit>,
    pub each_principal: Limits,
    /// By name. A limit that one leaves out is `each_principal`'s.
    pub principals: BTreeMap<String, Limits>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub daily: Option<Limit>,
    pub monthly: Option<Limit>,
}

impl Config {
    pub fn plan(&self, tenant: &Label) -> Plan {
        let own = self.tenant(tenant).map(|tenant| tenant.billing).unwrap_or_default();
        Plan {
            markup_percent: own.markup_percent.or(self.billing.markup_percent).unwrap_or_default(),
            charges: own.charges.or(self.billing.charges).unwrap_or_default(),
        }
    }

    pub fn shows_cost(&self, tenant: &Label) -> bool {
        let own = self.tenant(tenant).and_then(|tenant| tenant.billing.show_cost);
        own.or(self.billing.show_cost).unwrap_or(false)
    }

    pub fn has_budgets(&self) -> bool {
        let mut budgets = self.tenants.iter().map(|own| &own.budget).chain([&self.budget]);
        budgets.any(|Budget { daily, monthly, each_principal: each, principals }| {
            daily.or(*monthly).or(each.daily).or(each.monthly).is_some() || !principals.is_empty()
        })
    }

    /// The limits of one principal or, with none, of the tenant as a whole.
    pub fn limits(&self, tenant: &Label, principal: Option<&Label>) -> Limits {
        let budgets = self.tenant(tenant).map(|own| &own.budget).into_iter().chain([&self.budget]);
        let closest_first = budgets.flat_map(|budget| match principal {
            Some(name) => {
                [budget.principals.get(name.as_str()).copied(), Some(budget.each_principal)]
            }
            None => [Some(Limits { daily: budget.daily, monthly: budget.monthly }), None],
        });
        closest_first.flatten().fold(Limits::default(), |found, next| Limits {
            daily: found.daily.or(next.daily),
            monthly: found.monthly.or(next.monthly),
        })
    }
}

impl<'de> Deserialize<'de> for RoutePrice {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TableOrListed;

        impl<'de> de::Visitor<'de> for TableOrListed {
            type Value = RoutePrice;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a table with `input` and `output`, or \"listed\", or \"listed:NAME\"")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<RoutePrice, E> {
                let name = match text.split_once(':') {
                    Some(("listed", name)) => name.trim().parse().ok().map(Some),
                    _ => (text == "listed").then_some(None),
                };
                name.map(RoutePrice::Listed)
                    .ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<RoutePrice, A::Error> {
                Price::deserialize(de::value::MapAccessDeserializer::new(map)).map(RoutePrice::Own)
            }
        }

        deserializer.deserialize_any(TableOrListed)
    }
}

impl JsonSchema for RoutePrice {
    fn schema_name() -> Cow<'static, str> {
        "RoutePrice".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let listed = json_schema!({ "type": "string", "pattern": "^listed(:.+)?$" });
        json_schema!({ "anyOf": [generator.subschema_for::<Price>(), listed] })
    }
}
