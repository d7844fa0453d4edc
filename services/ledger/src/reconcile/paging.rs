//! Checks that the pages of one report are all there, and that none is of another report.

use super::read::Part;
use crate::{Error, Period};

/// A page is not missed if it would begin after `period`.
pub(super) fn check_none_is_missing(parts: &[&Part], period: Option<Period>) -> Result<(), Error> {
    // The providers list empty buckets too. Where some are left out, a hole proves nothing.
    let list_every_bucket = parts.iter().all(|part| part.span.is_some() || part.days.is_none());
    let last_day = |part: &Part| part.days.map(|days| days.to);
    for page in parts.iter().filter(|part| part.has_more) {
        let end = page.span.as_ref().map(|span| span.end).filter(|_| list_every_bucket);
        let follows = |next: &&Part| match (end, &next.span) {
            (Some(end), Some(span)) => span.contains(&end),
            _ => (last_day(next), !next.has_more) > (last_day(page), false),
        };
        let next_day = end.map(|end| end.date()).or_else(|| last_day(page)?.succ_opt());
        if !parts.iter().any(follows) && period.is_none_or(|period| next_day <= Some(period.to)) {
            let from = next_day.map(|day| format!(", from {day},")).unwrap_or_default();
            return Err(Error::refused(format!(
                "{}: a page has has_more = true, and the next{from} is missing; fetch it by \
                 next_page, and give every page",
                page.file
            )));
        }
    }
    Ok(())
}

/// A page with no result does not say whether it is of usage or of cost. If the provider's only
/// other report has figures for its time, it is a report of its own, which would go uncompared.
pub(super) fn check_blanks_belong(parts: &[&Part]) -> Result<(), Error> {
    for blank in parts.iter().filter(|part| part.measures.is_empty()) {
        let whole_days = blank.days.map(|days| days.instants().map(|at| at.naive_utc()));
        let Some(span) = blank.span.clone().or(whole_days.map(|[start, end]| start..end)) else {
            continue;
        };
        let is_within = |part: &&&Part| part.figures.keys().any(|slot| span.contains(&slot.start));
        if let Some(other) = parts.iter().find(is_within) {
            return Err(Error::refused(format!(
                "{}: it has no result from {} on, and {} has; check that both are for the same \
                 account, or leave it out",
                blank.file,
                span.start.date(),
                other.file
            )));
        }
    }
    Ok(())
}
