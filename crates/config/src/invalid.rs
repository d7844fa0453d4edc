//! What is wrong with a configuration, and the checks that many keys share.

use std::{fmt::Debug, ops::RangeInclusive};

/// A key that is wrong, and how to put it right.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {fix}")]
pub struct Invalid {
    pub(crate) key: String,
    pub(crate) fix: String,
    /// The name after `CARRYOVER_`, if the fault is only that no such key exists.
    pub(crate) unknown_variable: Option<String>,
}

impl Invalid {
    pub fn new(key: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { key: key.into(), fix: fix.into(), unknown_variable: None }
    }
}

pub(super) fn is_plain(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

pub(super) fn require(holds: bool, key: &str, fix: &str) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::new(key, fix)) }
}

pub(super) fn within<T: PartialOrd + Debug>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Result<(), Invalid> {
    let (least, most) = (range.start(), range.end());
    require(range.contains(&value), key, &format!("set it from {least:?} to {most:?}"))
}
