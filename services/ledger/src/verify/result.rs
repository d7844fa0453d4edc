//! What a verification found, and how it is shown.

use std::collections::BTreeMap;

use contracts::Amount;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::table::{Column, Document, Table, printable};

const MAX_FAULTS_SHOWN: usize = 100;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Verification {
    pub legs: i64,
    pub entries: i64,
    /// The trial balance, by account. A debit is positive.
    pub accounts: BTreeMap<String, Balance>,
    pub fault_count: usize,
    /// The first of them.
    pub faults: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Balance {
    pub in_journal: Amount,
    /// With the credits and debits, as they were asked for.
    pub from_legs: Amount,
}

impl Verification {
    pub(super) fn require(&mut self, holds: bool, fault: impl FnOnce() -> String) {
        self.fault_count += usize::from(!holds);
        if !holds && self.faults.len() < MAX_FAULTS_SHOWN {
            self.faults.push(fault());
        }
    }

    fn table(&self) -> Table {
        let row = |(account, balance): (_, &Balance)| json!({ "account": account, "in_journal": balance.in_journal, "from_legs": balance.from_legs });
        Table::new(Column::list("account", "in_journal from_legs"), self.accounts.iter().map(row))
    }
}

impl Document for Verification {
    fn csv(&self) -> String {
        self.table().csv()
    }

    fn text(&self) -> String {
        let Self { legs, entries, fault_count, .. } = self;
        let faults: String =
            self.faults.iter().map(|fault| format!("- {}\n", printable(fault))).collect();
        let verdict = match fault_count {
            0 => "The books balance, and every total follows from the legs.\n".into(),
            _ => format!("Faults: {fault_count}\n{faults}"),
        };
        let table =
            if self.accounts.is_empty() { String::new() } else { self.table().text() + "\n" };
        format!("Legs: {legs}. Entries: {entries}.\n\n{table}{verdict}")
    }
}
