//! Shows versions of prices, with a row for each tier.

use contracts::TokenType;
use serde_json::{Value, json};

use super::PriceVersion;
use crate::{
    sql::word,
    table::{Column, List, Table},
};

pub(crate) fn list(data: Vec<PriceVersion>) -> List<PriceVersion> {
    let rates = "version above_tokens input cache_read cache_write cache_write_1h output";
    let columns = Column::list("model effective_from source", rates);
    let when_empty = "There is no such price; add some with `carryover prices import` or `set`.";
    List { table: Table::new(columns, data.iter().flat_map(rows)), data, when_empty }
}

/// Each rate as it is applied, with the defaults filled in.
fn rows(version: &PriceVersion) -> impl Iterator<Item = Value> {
    let tiers = version.price.tiers.iter().map(|tier| Some(tier.above_tokens));
    [None].into_iter().chain(tiers).map(move |above| {
        let mut row = json!(version);
        row["above_tokens"] = json!(above);
        for token_type in TokenType::PROMPT.into_iter().chain([TokenType::Output]) {
            row[word(token_type)] = json!(version.price.rate(above.unwrap_or(0), token_type));
        }
        row
    })
}
