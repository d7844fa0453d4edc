//! Carries rows between serde types and either database.

mod dialect;
mod lines;
mod row;

use contracts::Amount;
use futures_util::TryStreamExt;
use itertools::Itertools;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeOwned},
};
use sqlx::{Any, Arguments, AssertSqlSafe, Executor, any::AnyArguments, query::Query};

use self::row::{Cell, read};
use crate::{Error, long_work};

pub(crate) use self::{
    dialect::Dialect,
    lines::{Line, scan},
    row::or_blank,
};

fn names(columns: &str) -> impl Iterator<Item = &str> {
    columns.split(',').map(str::trim)
}

/// A statement and its parameters. Its text is only ever made of this crate's own words.
pub(crate) struct Sql {
    text: String,
    parameters: AnyArguments,
}

impl Sql {
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), parameters: AnyArguments::default() }
    }

    pub fn text(mut self, value: impl ToString) -> Self {
        self.parameters.add(value.to_string()).expect("both databases take text");
        self
    }

    pub fn number(mut self, value: i64) -> Self {
        self.parameters.add(value).expect("both databases take an integer");
        self
    }

    pub fn then(mut self, more: &str) -> Self {
        self.text = format!("{} {more}", self.text);
        self
    }

    /// Adds `AND left $n`, if there is a value.
    pub fn and(self, left: &str, value: Option<impl ToString>) -> Self {
        let condition = format!("AND {left} ${}", self.parameters.len() + 1);
        match value {
            Some(value) => self.then(&condition).text(value),
            None => self,
        }
    }

    /// Adds `AND column IN (…)`, if there are any values.
    pub fn and_in(self, column: &str, values: Vec<impl ToString>) -> Self {
        if values.is_empty() {
            return self;
        }
        let places = (1..=values.len()).map(|index| format!("${}", self.parameters.len() + index));
        let condition = format!("AND {column} IN ({})", places.format(", "));
        values.into_iter().fold(self.then(&condition), Self::text)
    }

    pub async fn run(self, database: impl Executor<'_, Database = Any>) -> Result<u64, Error> {
        Ok(self.query().execute(database).await?.rows_affected())
    }

    pub async fn all<T: DeserializeOwned>(
        self,
        database: impl Executor<'_, Database = Any>,
    ) -> Result<Vec<T>, Error> {
        let rows = self.query().fetch_all(database).await?;
        let read_all = || rows.iter().map(read).collect::<Result<_, serde_json::Error>>();
        Ok(long_work::for_rows(rows.len(), read_all)?)
    }

    /// Gives `take` each row as it comes, for as long as that returns true.
    pub async fn each<'c, T: DeserializeOwned>(
        self,
        database: impl Executor<'c, Database = Any> + 'c,
        mut take: impl FnMut(T) -> bool,
    ) -> Result<(), Error> {
        let mut rows = self.query().fetch(database);
        while let Some(row) = rows.try_next().await?
            && take(read(&row)?)
        {}
        Ok(())
    }

    pub async fn first<T: DeserializeOwned>(
        self,
        database: impl Executor<'_, Database = Any>,
    ) -> Result<Option<T>, Error> {
        Ok(self.all(database).await?.into_iter().next())
    }

    /// The first column of each row that has a value in it.
    pub async fn values<T: DeserializeOwned>(
        self,
        database: impl Executor<'_, Database = Any>,
    ) -> Result<Vec<T>, Error> {
        let rows = self.query().fetch_all(database).await?;
        let cells = rows.iter().map(|row| Cell::of(row, 0)).filter(|cell| *cell != Cell::Null);
        Ok(cells.map(T::deserialize).collect::<Result<_, serde_json::Error>>()?)
    }

    /// The first of the [`values`](Self::values).
    pub async fn value<T: DeserializeOwned>(
        self,
        database: impl Executor<'_, Database = Any>,
    ) -> Result<Option<T>, Error> {
        Ok(self.values(database).await?.into_iter().next())
    }

    fn query(self) -> Query<'static, Any, AnyArguments> {
        sqlx::query_with(AssertSqlSafe(self.text), self.parameters)
    }
}

/// Reads what [`Dialect::sum`] selects.
pub(crate) fn exact_sum<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Amount, D::Error> {
    let terms = Option::<String>::deserialize(deserializer)?.unwrap_or_default();
    terms
        .split_terminator(',')
        .map(str::parse::<Amount>)
        .sum::<Result<_, _>>()
        .map_err(de::Error::custom)
}

/// An enum as the API and the database spell it.
pub(crate) fn word(value: impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|word| word.as_str().map(str::to_owned))
        .unwrap_or_default()
}
