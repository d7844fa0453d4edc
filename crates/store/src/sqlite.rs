//! The embedded store.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use runtime::sql::{self, ms, now_ms};
use sqlx::{AnyConnection, AnyExecutor, AnyPool};

use crate::{Backend, Error, Guard, json};

pub struct Sqlite {
    pool: AnyPool,
    retention_ms: i64,
}

impl Sqlite {
    pub async fn open(pool: AnyPool, retention: Duration) -> Result<Self, Error> {
        sql::migrate(&pool, "store", &[include_str!("../migrations/1_records.sql")]).await?;
        delete_expired(&pool).await?;
        Ok(Self { pool, retention_ms: ms(retention) })
    }
}

async fn delete_expired(database: impl AnyExecutor<'_>) -> Result<(), Error> {
    sqlx::query("DELETE FROM store_records WHERE expires_at_ms <= $1")
        .bind(now_ms())
        .execute(database)
        .await?;
    Ok(())
}

impl Sqlite {
    /// `keys` is a JSON array. A record that is being polled is renewed once, not at every read.
    async fn renew(&self, keys: &str, now: i64) -> Result<(), Error> {
        sqlx::query(
            "UPDATE store_records SET expires_at_ms = $1
             WHERE key IN (SELECT value FROM json_each($2)) AND expires_at_ms > $3 AND expires_at_ms < $4",
        )
        .bind(now + self.retention_ms)
        .bind(keys)
        .bind(now)
        .bind(now + self.retention_ms - self.retention_ms / 1000)
        .execute(&self.pool)
        .await?;
        Ok(())
    }

    async fn set(
        &self,
        connection: &mut AnyConnection,
        key: &str,
        fields: &[(&str, &str)],
    ) -> Result<(), Error> {
        sqlx::query("INSERT INTO store_records VALUES ($1, $2) ON CONFLICT DO UPDATE SET expires_at_ms = $2")
            .bind(key)
            .bind(now_ms() + self.retention_ms)
            .execute(&mut *connection)
            .await?;
        for (field, value) in fields {
            sqlx::query("INSERT OR REPLACE INTO store_fields VALUES ($1, $2, $3)")
                .bind(key)
                .bind(*field)
                .bind(*value)
                .execute(&mut *connection)
                .await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn read(&self, key: &str, fields: &[&str]) -> Result<Vec<Option<String>>, Error> {
        let now = now_ms();
        self.renew(&json(&[key]), now).await?;
        let stored: Vec<(String, String)> = sqlx::query_as(
            "SELECT field, value FROM store_fields JOIN store_records USING (key)
             WHERE key = $1 AND expires_at_ms > $2",
        )
        .bind(key)
        .bind(now)
        .fetch_all(&self.pool)
        .await?;
        let value = |name: &&str| {
            stored.iter().find(|(field, _)| field == name).map(|(_, value)| value.clone())
        };
        Ok(fields.iter().map(value).collect())
    }

    async fn read_each(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>, Error> {
        let (now, listed) = (now_ms(), json(&keys));
        self.renew(&listed, now).await?;
        let stored: Vec<(String, String)> = sqlx::query_as(
            "SELECT key, value FROM store_fields JOIN store_records USING (key)
             WHERE key IN (SELECT value FROM json_each($1)) AND field = $2 AND expires_at_ms > $3",
        )
        .bind(listed)
        .bind(field)
        .bind(now)
        .fetch_all(&self.pool)
        .await?;
        let stored: HashMap<_, _> = stored.into_iter().collect();
        Ok(keys.iter().map(|key| stored.get(key).cloned()).collect())
    }

    async fn write_each(&self, entries: &[(String, String)], field: &str) -> Result<(), Error> {
        let mut transaction = self.pool.begin().await?;
        delete_expired(&mut *transaction).await?;
        for (key, value) in entries {
            self.set(&mut transaction, key, &[(field, value)]).await?;
        }
        Ok(transaction.commit().await?)
    }

    async fn write_if(
        &self,
        key: &str,
        guard: Guard<'_>,
        fields: &[(&str, String)],
    ) -> Result<bool, Error> {
        let mut transaction = self.pool.begin().await?;
        // Writing first takes the file's write lock, so the guard cannot change after it is read.
        delete_expired(&mut *transaction).await?;
        let held: Option<String> =
            sqlx::query_scalar("SELECT value FROM store_fields WHERE key = $1 AND field = $2")
                .bind(key)
                .bind(guard.field)
                .fetch_optional(&mut *transaction)
                .await?;
        if held.as_deref() != guard.holds {
            return Ok(false);
        }
        let fields: Vec<_> = fields.iter().map(|(field, value)| (*field, &value[..])).collect();
        self.set(&mut transaction, key, &fields).await?;
        transaction.commit().await?;
        Ok(true)
    }
}
