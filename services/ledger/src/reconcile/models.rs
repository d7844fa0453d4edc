//! Finds one model under the names that a route, an API and a console give it.

/// The same for `claude-3-5-haiku-20241022`, `anthropic/claude-3-5-haiku-latest` and
/// `Claude Haiku 3.5`: the words in their order, then the numbers in theirs, with no date.
pub(super) fn family(name: &str) -> String {
    let name = name.rsplit('/').next().unwrap_or(name).to_lowercase();
    let mut parts: Vec<_> =
        name.split(|c: char| !c.is_alphanumeric()).filter(|part| !part.is_empty()).collect();
    let is_number = |part: &&str| part.bytes().all(|byte| byte.is_ascii_digit());
    let is_year = |part: &str| part.starts_with("20") && is_number(&part);
    let dated = match parts[..] {
        [_, .., year, month, day]
            if year.len() == 4 && is_year(year) && [month, day].iter().all(is_number) =>
        {
            3
        }
        [_, .., date] if date == "latest" || date.len() == 8 && is_year(date) => 1,
        _ => 0,
    };
    parts.truncate(parts.len() - dated);
    let (mut numbers, words): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_number);
    if numbers.len() > 1 && numbers.last() == Some(&"0") {
        numbers.pop();
    }
    [words, numbers].concat().join(" ")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::family;

    #[test]
    fn each_model_has_one_family_of_its_own() {
        let models = [
            &["claude-3-5-haiku-20241022", "anthropic/claude-3-5-haiku-latest", "Claude Haiku 3.5"]
                [..],
            &["claude-sonnet-4-0", "claude-sonnet-4-20250514", "Claude Sonnet 4"],
            &["claude-sonnet-4-5", "claude-sonnet-4-5@20250929", "Claude Sonnet 4.5"],
            &["gpt-5-mini", "gpt-5-mini-2025-08-07", "GPT-5 mini"],
            &["gpt-5"],
            &["gpt-4.5"],
            &["gpt-5.4"],
            &["gpt-4o", "gpt-4o-2024-08-06"],
        ];
        let families =
            models.map(|names| names.iter().map(|name| family(name)).collect::<BTreeSet<_>>());
        assert!(families.iter().all(|found| found.len() == 1), "{families:?}");
        assert_eq!(BTreeSet::from(families).len(), models.len());
    }
}
