//! Finds the header of a price sheet, and what each of its columns holds.

use std::collections::BTreeMap;

use contracts::TokenType;
use csv::StringRecord;

use crate::sheets::{MAX_ROWS_ABOVE_HEADER, Rows, SEPARATORS, plain};

/// The first that a header has names the model.
const MODEL: [&str; 6] = ["model_id", "id", "model", "model_name", "models", "name"];
const FROM: [&str; 7] =
    ["effective_from", "from", "effective", "effective_date", "valid_from", "start_date", "starts"];
/// A column with one of these words prices something else, or is no price.
const OTHER: &str = "batch audio image images video flex priority training max maximum limit context \
    modalities modality storage";
/// All the words, beside numbers, that the heading of a price is known to have.
const OF_A_PRICE: &str = "input prompt in output completion out cache cached caching read reads write \
    writes creation hit hits miss refreshes uncached text base standard price prices pricing cost costs \
    rate usd us dollars per token tokens tok mtok mtoks ktok m k million thousand";
const OTHER_CURRENCIES: &str = "eur euro euros gbp chf cad aud jpy yen cny rmb yuan inr cents";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Field {
    Model,
    From,
    AboveTokens,
    Version,
    Source,
    Unit,
    Currency,
    Rate(TokenType),
}

/// How many tokens a price is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Per {
    Token = 1,
    Thousand = 1000,
    Million = 1_000_000,
}

impl Per {
    /// What a heading, a title or the end of a cell says, if anything. A number or a letter counts only
    /// after "per" or a slash.
    pub fn named_in(text: &str) -> Option<Self> {
        let name = format!("_{}_", plain(&text.replace('/', " per ")));
        let has = |signs: &str| signs.split(' ').any(|sign| name.contains(&format!("_{sign}_")));
        match () {
            () if has("1m mtok mtoks million per_m per_1000000 per_1_000_000") => {
                Some(Self::Million)
            }
            () if has("1k ktok per_thousand per_k per_1000 per_1_000") => Some(Self::Thousand),
            () => has("per_token per_tok per_1_token").then_some(Self::Token),
        }
    }
}

pub(super) struct Header {
    pub names: Vec<String>,
    pub columns: BTreeMap<Field, usize>,
    pub separator: u8,
    /// What each column's heading says of its unit, or else what a title above does.
    pub units: Vec<Option<Per>>,
}

impl Header {
    /// Reads `row` as the header's second line, if it holds units and no price.
    pub fn take_units(&mut self, row: &StringRecord) -> Result<bool, String> {
        let rates = self.columns.iter().filter(|(field, _)| matches!(field, Field::Rate(_)));
        let cells: Vec<_> = rates.filter_map(|(_, at)| Some((*at, row.get(*at)?))).collect();
        let has_model = row.get(self.columns[&Field::Model]).is_some_and(|it| !it.is_empty());
        let is_price = |cell: &str| {
            cell.trim_start_matches(['$', ' ', '.']).starts_with(|c: char| c.is_ascii_digit())
        };
        if has_model || cells.iter().any(|(_, cell)| is_price(cell)) {
            return Ok(false);
        }
        for (at, cell) in cells {
            if names_other_currency(cell) {
                return Err(
                    "its row of units says that it is not in USD, which the ledger is kept in"
                        .into(),
                );
            }
            self.units[at] = Per::named_in(cell).or(self.units[at]);
        }
        Ok(true)
    }
}

pub(super) fn names_other_currency(text: &str) -> bool {
    text.contains(['€', '£', '¥', '₹', '¢'])
        || plain(text).split('_').any(|word| OTHER_CURRENCIES.split(' ').any(|it| it == word))
}

fn is_plainly_a_price(name: &str) -> bool {
    let is_known = |word: &str| OF_A_PRICE.split(' ').any(|it| it == word);
    name.split('_').all(|word| is_known(word) || word.starts_with(|c: char| c.is_ascii_digit()))
}

fn field(name: &str) -> Option<Field> {
    let has =
        |signs: &str| name.split('_').any(|word| signs.split_whitespace().any(|it| it == word));
    let is_cache = has("cache cached caching");
    Some(match name {
        "above_tokens" => Field::AboveTokens,
        "version" => Field::Version,
        "source" => Field::Source,
        "unit" | "units" | "per" => Field::Unit,
        "currency" => Field::Currency,
        _ if FROM.contains(&name) => Field::From,
        _ if has(OTHER) || has("supports") => return None,
        _ if is_cache && has("1h 1hr") => Field::Rate(TokenType::CacheWrite1h),
        _ if is_cache && has("write writes creation") => Field::Rate(TokenType::CacheWrite),
        _ if is_cache && !has("miss") => Field::Rate(TokenType::CacheRead),
        _ if has("input prompt") || name == "in" => Field::Rate(TokenType::Input),
        _ if has("output completion") || name == "out" => Field::Rate(TokenType::Output),
        _ => return None,
    })
}

/// The header, and the rows after it.
pub(super) fn find(text: &str) -> Result<(Header, Rows<'_>), String> {
    for separator in SEPARATORS {
        let (mut rows, mut in_title, mut has_other_currency) =
            (Rows::new(text, separator), None, false);
        for _ in 0..=MAX_ROWS_ABOVE_HEADER {
            let Some(row) = rows.next().transpose()? else { break };
            let names: Vec<_> = row.iter().map(plain).collect();
            if names.iter().any(|name| ["start_time", "usage_date_utc"].contains(&&name[..])) {
                return Err("it is a report of usage or cost, which `reconcile` reads, and not a price sheet".into());
            }
            let model = MODEL.iter().find_map(|wanted| names.iter().position(|it| it == wanted));
            let has = |kind| names.iter().any(|name| field(name) == Some(Field::Rate(kind)));
            let Some(model) = model.filter(|_| has(TokenType::Input) && has(TokenType::Output))
            else {
                let title = row.iter().collect::<Vec<_>>().join(",");
                in_title = Per::named_in(&title).or(in_title);
                has_other_currency |= names_other_currency(&title);
                continue;
            };
            if has_other_currency {
                return Err(
                    "its title says that it is not in USD, which the ledger is kept in".into()
                );
            }
            let units = row.iter().map(|name| Per::named_in(name).or(in_title)).collect();
            let columns = columns(&names, &row, model)?;
            return Ok((Header { names, columns, separator, units }, rows));
        }
    }
    Err("it has no header with a column for each of model, input and output".into())
}

fn columns(
    names: &[String],
    written: &StringRecord,
    model: usize,
) -> Result<BTreeMap<Field, usize>, String> {
    let mut columns = BTreeMap::from([(Field::Model, model)]);
    for (at, name) in names.iter().enumerate() {
        let Some(field) = field(name) else { continue };
        if names_other_currency(&written[at]) {
            return Err(format!(
                "its header says that {name} is not in USD, which the ledger is kept in"
            ));
        }
        if matches!(field, Field::Rate(_)) && !is_plainly_a_price(name) {
            // `structured_output` beside `output` is no price. With none beside it, a guess could be wrong.
            if names
                .iter()
                .any(|other| self::field(other) == Some(field) && is_plainly_a_price(other))
            {
                continue;
            }
            return Err(format!(
                "its column {name} may be a price; remove it, or call it input, output, cache_read or cache_write"
            ));
        }
        if let Some(earlier) = columns.insert(field, at) {
            return Err(format!(
                "its header has both {} and {name}; remove one of them",
                names[earlier]
            ));
        }
    }
    Ok(columns)
}
