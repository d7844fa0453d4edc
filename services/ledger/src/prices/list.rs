//! Shows versions of prices, with a row for each tier.

use contracts::TokenType;
use serde::Serialize;
use serde_json::{Value, json};

use super::PriceVersion;
use crate::{
    sql::word,
    table::{Column, Document, List},
};

#[derive(Serialize)]
pub struct PriceList {
    pub data: Vec<PriceVersion>,
}

impl PriceList {
    fn list(&self) -> List<Value> {
        let rates = "version above_tokens input cache_read cache_write cache_write_1h output";
        List {
            data: self.data.iter().flat_map(rows).collect(),
            columns: Column::list("model effective_from source", rates),
            when_empty: "There is no such price; add some with `carryover prices import` or `set`.",
        }
    }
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

impl Document for PriceList {
    fn text(&self) -> String {
        self.list().text()
    }

    fn csv(&self) -> String {
        self.list().csv()
    }
}
