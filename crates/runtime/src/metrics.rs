//! This process's counters, in Prometheus's text format.

use std::{
    collections::BTreeMap,
    fmt::Write,
    sync::{Mutex, PoisonError},
};

/// A counter with one label. Label values are `'static`, so no user's text can become one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Counter {
    pub name: &'static str,
    pub label: &'static str,
    pub help: &'static str,
}

static COUNTS: Mutex<BTreeMap<Counter, BTreeMap<&str, u64>>> = Mutex::new(BTreeMap::new());

impl Counter {
    pub fn count(self, value: &'static str) {
        self.add(value, 1);
    }

    pub fn add(self, value: &'static str, amount: u64) {
        let mut counts = COUNTS.lock().unwrap_or_else(PoisonError::into_inner);
        *counts.entry(self).or_default().entry(value).or_default() += amount;
    }
}

pub(crate) fn render() -> String {
    let mut text = String::new();
    for (Counter { name, label, help }, counts) in
        COUNTS.lock().unwrap_or_else(PoisonError::into_inner).iter()
    {
        let _ = writeln!(text, "# HELP {name} {help}\n# TYPE {name} counter");
        for (value, count) in counts {
            let _ = writeln!(text, "{name}{{{label}=\"{value}\"}} {count}");
        }
    }
    text
}
