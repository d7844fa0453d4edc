//! What the ledger keeps from a tenant, which sees its usage and its charges.

use schemars::Schema;
use serde_json::Value;

/// The members and columns that tell the provider's cost, prices or account, the markup, or what a
/// review holds. A tenant gets them only with `billing.show_cost`.
const OPERATORS_OWN: &str = "cost estimated_cost failed_cost invalid_cost stale_cost late_cost \
    reported_cost provider_cost provider_payable x_ProviderCost reserved unknown_reserved \
    open_reserved price price_version plan markup_percent provider_account provider_request_id \
    record detail resolution_reason resolved_by";

/// How much of the books a reader may see.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Sight {
    #[default]
    Cost,
    Charges,
}

impl Sight {
    pub fn shows(self, name: &str) -> bool {
        self == Self::Cost || OPERATORS_OWN.split(' ').all(|own| own != name)
    }

    /// Takes out what it does not show, at any depth.
    pub fn narrow(self, json: &mut Value) {
        match json {
            Value::Array(items) => items.iter_mut().for_each(|item| self.narrow(item)),
            Value::Object(members) => {
                members.retain(|name, _| self.shows(name));
                members.values_mut().for_each(|member| self.narrow(member));
            }
            _ => {}
        }
    }

    /// Says in a schema that such members may be absent.
    pub fn may_narrow(schema: &mut Schema) {
        if let Some(Value::Array(required)) = schema.get_mut("required") {
            required.retain(|name| Self::Charges.shows(name.as_str().unwrap_or_default()));
        }
    }
}
