//! Which column of a report holds what. The providers' own formats are maps like anyone's.

use std::{collections::BTreeMap, sync::LazyLock};

use capsule::Label;
use contracts::TokenType;
use figment::{
    Figment,
    providers::{Format, Toml},
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Error, sheets::plain, sql::word};

const MAX_PLACES: u32 = 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Field {
    Day,
    End,
    Model,
    Key,
    Project,
    Input,
    CacheRead,
    CacheWrite,
    #[serde(rename = "cache_write_1h")]
    CacheWrite1h,
    Output,
    /// A count of the type that `TokenType` names.
    Tokens,
    TokenType,
    Cost,
    CostType,
    Currency,
    /// A model and a token type, with a comma between.
    LineItem,
}

pub(super) const COUNTS: [(Field, TokenType); 5] = [
    (Field::Input, TokenType::Input),
    (Field::CacheRead, TokenType::CacheRead),
    (Field::CacheWrite, TokenType::CacheWrite),
    (Field::CacheWrite1h, TokenType::CacheWrite1h),
    (Field::Output, TokenType::Output),
];

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "write a column's name in quotes, or a list of names")]
enum Names {
    One(String),
    AnyOf(Vec<String>),
}

impl Names {
    fn all(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::AnyOf(names) => names,
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Map {
    provider: Option<Label>,
    columns: BTreeMap<Field, Names>,
    optional: BTreeMap<Field, Names>,
    pub(super) input_includes_cache: bool,
    pub(super) in_cents: bool,
    pub(super) rounded_to_places: Option<u32>,
    /// From the report's name to the ledger's.
    pub(super) models: BTreeMap<String, String>,
    token_types: BTreeMap<String, TokenType>,
}

/// Where a header has each field. A field may be in several columns, as an id and as a name.
pub(super) type Columns = BTreeMap<Field, Vec<usize>>;

pub(super) static PROVIDERS: LazyLock<Vec<Map>> = LazyLock::new(|| formats("format"));
/// It holds no figure, so it fits only a header that has nothing else.
pub(super) static OPENAI_EMPTY: LazyLock<Map> = LazyLock::new(|| formats("empty"));

fn formats<T: DeserializeOwned>(key: &str) -> T {
    let formats = Figment::from(Toml::string(include_str!("formats.toml")));
    formats.extract_inner(key).expect("the tests read every format")
}

impl Map {
    pub fn parse(toml: &str) -> Result<Self, Error> {
        let map: Self = Figment::from(Toml::string(toml)).extract().map_err(|error| {
            let path = error.path.join(".");
            let at = if path.is_empty() { path } else { path + ": " };
            Error::refused(format!("{at}{}", error.kind))
        })?;
        let has = |field| map.columns.contains_key(&field);
        let has_figures = has(Field::Input) == has(Field::Output)
            && [Field::Cost, Field::Tokens, Field::Input].into_iter().any(has);
        if map.reads_files() && !(has(Field::Day) && has_figures) {
            return Err(Error::refused(
                "columns: name `day`, and `cost`, `tokens`, or both `input` and `output`",
            ));
        }
        if map.rounded_to_places > Some(MAX_PLACES) {
            return Err(Error::refused(format!("rounded_to_places: write 0 to {MAX_PLACES}")));
        }
        Ok(map)
    }

    /// Without columns, it only renames models.
    pub(super) fn reads_files(&self) -> bool {
        !self.columns.is_empty()
    }

    pub(super) fn provider(&self) -> &str {
        self.provider.as_ref().map_or("provider", Label::as_str)
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.columns.values().chain(self.optional.values()).flat_map(Names::all)
    }

    /// Its columns in a header of [`plain`] names, or else each that the header lacks.
    pub(super) fn find(&self, header: &[String]) -> Result<Columns, Vec<String>> {
        let places = |names: &Names| -> Vec<usize> {
            let names = names.all().iter().map(|name| plain(name));
            names.filter_map(|name| header.iter().position(|found| *found == name)).collect()
        };
        let lacking = self.columns.iter().filter(|(_, names)| places(names).is_empty());
        let lacking: Vec<_> = lacking
            .map(|(field, names)| format!("{} ({})", names.all().join(" or "), word(field)))
            .collect();
        let found =
            self.optional.iter().chain(&self.columns).map(|(field, names)| (*field, places(names)));
        if lacking.is_empty() {
            Ok(found.filter(|(_, places)| !places.is_empty()).collect())
        } else {
            Err(lacking)
        }
    }

    /// How many of its required columns a header that lacks these has.
    pub(super) fn has_without(&self, lacking: &[String]) -> usize {
        self.columns.len() - lacking.len()
    }

    /// `None` for what is not a token.
    pub(super) fn token_type(&self, name: &str) -> Option<TokenType> {
        const SIGNS: [(&str, TokenType); 10] = [
            ("1h", TokenType::CacheWrite1h),
            ("write", TokenType::CacheWrite),
            ("creation", TokenType::CacheWrite),
            ("no_cache", TokenType::Input),
            ("uncached", TokenType::Input),
            ("cache", TokenType::CacheRead),
            ("input", TokenType::Input),
            ("prompt", TokenType::Input),
            ("output", TokenType::Output),
            ("completion", TokenType::Output),
        ];
        let name = plain(name);
        let mapped = self.token_types.iter().find(|(theirs, _)| plain(theirs) == name);
        let known =
            || SIGNS.into_iter().find(|(sign, _)| name.contains(sign)).map(|(_, kind)| kind);
        mapped.map(|(_, kind)| *kind).or_else(known)
    }
}
