//! Carries rows between serde types and either database. Whatever differs between the two is here.

use contracts::Amount;
use futures_util::TryStreamExt;
use itertools::Itertools;
use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, DeserializeOwned, value::MapDeserializer},
};
use serde_json::{Value, json};
use sqlx::{
    Any, AnyPool, Arguments, AssertSqlSafe, Column, Executor, Row, ValueRef,
    any::{AnyArguments, AnyRow, AnyTypeInfoKind},
    query::Query,
};

use crate::Error;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Postgres,
    Sqlite,
}

impl Dialect {
    pub fn of(pool: &AnyPool) -> Self {
        match pool.connect_options().database_url.scheme() {
            "sqlite" => Self::Sqlite,
            _ => Self::Postgres,
        }
    }

    /// The script that makes the database refuse what the books forbid.
    pub fn guards(self) -> &'static str {
        match self {
            Self::Postgres => include_str!("../migrations/3_guards.postgres.sql"),
            Self::Sqlite => include_str!("../migrations/3_guards.sqlite.sql"),
        }
    }

    /// Selects the `name` of each trigger that is in force.
    pub fn triggers(self) -> &'static str {
        match self {
            Self::Postgres => {
                "SELECT CAST(tgname AS TEXT) AS name FROM pg_trigger WHERE tgenabled <> 'D'"
            }
            Self::Sqlite => "SELECT name FROM sqlite_schema WHERE type = 'trigger'",
        }
    }

    /// Whether a changed row is added anew to each of its table's indexes.
    pub fn reindexes_on_update(self) -> bool {
        self == Self::Postgres
    }

    /// Starts a transaction that sees one state of the database throughout.
    pub fn begin_snapshot(self) -> &'static str {
        match self {
            Self::Postgres => "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            Self::Sqlite => "BEGIN",
        }
    }

    /// Starts a transaction for sums. PostgreSQL takes the keys for independent, expects far too
    /// many groups of them, and would sort every row on disk.
    pub fn begin_sums(self) -> &'static str {
        match self {
            Self::Postgres => "BEGIN READ ONLY; SET LOCAL enable_sort = off; SET LOCAL jit = off",
            Self::Sqlite => "BEGIN",
        }
    }

    /// An expression for [`exact_sum`] to read. SQLite's own `sum` would go through floats.
    pub fn sum(self, column: &str) -> String {
        match self {
            Self::Postgres => format!("CAST(sum(CAST({column} AS NUMERIC)) AS TEXT)"),
            Self::Sqlite => format!("group_concat({column})"),
        }
    }

    /// A statement in which `{rows}` selects `columns` of `rows`, typed as in `table`. They travel
    /// as one JSON parameter, so a batch of any size is one prepared statement.
    pub fn with_rows(
        self,
        statement: &str,
        (table, columns): (&str, &str),
        rows: &[impl Serialize],
    ) -> Result<Sql, Error> {
        let select = match self {
            Self::Postgres => format!(
                "SELECT {columns} FROM json_populate_recordset(NULL::{table}, CAST($1 AS JSON))"
            ),
            Self::Sqlite => {
                let members = names(columns).map(|name| format!("value ->> '{name}' AS {name}"));
                // Without a WHERE, SQLite reads a following ON CONFLICT as a join's.
                format!("SELECT {} FROM json_each($1) WHERE true", members.format(", "))
            }
        };
        Ok(Sql::new(statement.replace("{rows}", &select)).text(serde_json::to_string(rows)?))
    }

    /// Narrows `select` to the rows whose `column`, typed as in `table`, is one of `values`.
    pub fn where_in(
        self,
        select: &str,
        (table, column): (&str, &str),
        values: impl IntoIterator<Item = impl Serialize>,
    ) -> Result<Sql, Error> {
        let rows: Vec<_> = values.into_iter().map(|value| json!({ column: value })).collect();
        self.with_rows(&format!("{select} WHERE {column} IN ({{rows}})"), (table, column), &rows)
    }

    pub fn insert(self, table: &str, columns: &str, rows: &[impl Serialize]) -> Result<Sql, Error> {
        self.with_rows(&format!("INSERT INTO {table} ({columns}) {{rows}}"), (table, columns), rows)
    }

    /// Sets `columns` of the rows that have the same `key`.
    pub fn update(
        self,
        table: &str,
        (key, columns): (&str, &str),
        rows: &[impl Serialize],
    ) -> Result<Sql, Error> {
        let settings = names(columns).map(|name| format!("{name} = sent.{name}")).join(", ");
        let statement = format!(
            "UPDATE {table} SET {settings} FROM ({{rows}}) AS sent WHERE {table}.{key} = sent.{key}"
        );
        self.with_rows(&statement, (table, &format!("{key}, {columns}")), rows)
    }
}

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
        self.query().fetch_all(database).await?.iter().map(read).collect()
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
        let cells = rows.iter().map(|row| cell(row, 0)).filter(|cell| !cell.is_null());
        Ok(serde_json::from_value(cells.collect())?)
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

fn read<T: DeserializeOwned>(row: &AnyRow) -> Result<T, Error> {
    let members = row.columns().iter().map(|column| (column.name(), cell(row, column.ordinal())));
    Ok(T::deserialize(MapDeserializer::<_, serde_json::Error>::new(members))?)
}

/// Every column is text or an integer.
fn cell(row: &AnyRow, index: usize) -> Value {
    match row.try_get_raw(index).map(|value| (value.is_null(), value.type_info().kind())) {
        Ok((false, AnyTypeInfoKind::Text)) => row.try_get_unchecked::<String, _>(index).ok().into(),
        Ok((false, _)) => row.try_get_unchecked::<i64, _>(index).ok().into(),
        _ => Value::Null,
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
