//! The embedded store.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use runtime::sql::{self, ms, now_ms};
use sqlx::{Any, AnyConnection, AnyExecutor, AnyPool, Transaction};

use crate::{Backend, Error, Life, Ranked, Write, json};

const MIGRATIONS: [&str; 2] =
    [include_str!("../migrations/1_records.sql"), include_str!("../migrations/2_ranks.sql")];

pub struct Sqlite {
    pool: AnyPool,
    retention_ms: i64,
}

impl Sqlite {
    pub async fn open(pool: AnyPool, retention: Duration) -> Result<Self, Error> {
        sql::migrate(&pool, "store", &MIGRATIONS).await?;
        delete_expired(&pool).await?;
        Ok(Self { pool, retention_ms: ms(retention) })
    }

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

    /// Writing first takes the file's write lock, so nothing can change after it is read.
    async fn begin(&self) -> Result<Transaction<'static, Any>, Error> {
        let mut transaction = self.pool.begin().await?;
        delete_expired(&mut *transaction).await?;
        Ok(transaction)
    }

    async fn keep(
        &self,
        connection: &mut AnyConnection,
        key: &str,
        life: Life,
    ) -> Result<(), Error> {
        let life = life.span(Duration::from_millis(self.retention_ms.unsigned_abs()));
        sqlx::query("INSERT INTO store_records VALUES ($1, $2) ON CONFLICT DO UPDATE SET expires_at_ms = $2")
            .bind(key)
            .bind(now_ms() + ms(life))
            .execute(connection)
            .await?;
        Ok(())
    }

    /// The score at which a list's members have expired.
    fn expired(&self) -> i64 {
        now_ms() - self.retention_ms
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn read(&self, key: &str, fields: &[&str]) -> Result<Vec<Option<String>>, Error> {
        self.renew(&json(&[key]), now_ms()).await?;
        self.peek(key, fields).await
    }

    async fn peek(&self, key: &str, fields: &[&str]) -> Result<Vec<Option<String>>, Error> {
        let stored: Vec<(String, String)> = sqlx::query_as(
            "SELECT field, value FROM store_fields JOIN store_records USING (key)
             WHERE key = $1 AND expires_at_ms > $2 AND field IN (SELECT value FROM json_each($3))",
        )
        .bind(key)
        .bind(now_ms())
        .bind(json(&fields))
        .fetch_all(&self.pool)
        .await?;
        let value = |name: &&str| {
            stored.iter().find(|(field, _)| field == name).map(|(_, value)| value.clone())
        };
        Ok(fields.iter().map(value).collect())
    }

    async fn read_each(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>, Error> {
        self.renew(&json(&keys), now_ms()).await?;
        self.peek_each(keys, field).await
    }

    async fn peek_each(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>, Error> {
        let (now, listed) = (now_ms(), json(&keys));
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

    async fn write(&self, writes: &[Write<'_>]) -> Result<bool, Error> {
        let mut transaction = self.begin().await?;
        for (key, guard) in writes.iter().filter_map(|write| Some((&write.key, write.guard?))) {
            let held =
                sqlx::query_scalar("SELECT value FROM store_fields WHERE key = $1 AND field = $2");
            let held: Option<String> =
                held.bind(key).bind(guard.field).fetch_optional(&mut *transaction).await?;
            if held.as_deref() != guard.holds {
                return Ok(false);
            }
        }
        for Write { key, fields, life, .. } in writes {
            self.keep(&mut transaction, key, *life).await?;
            for (field, value) in fields {
                let put = sqlx::query("INSERT OR REPLACE INTO store_fields VALUES ($1, $2, $3)");
                put.bind(key).bind(*field).bind(value).execute(&mut *transaction).await?;
            }
        }
        transaction.commit().await?;
        Ok(true)
    }

    async fn add(&self, key: &str, amounts: &[(&str, i64)], life: Life) -> Result<(), Error> {
        let mut transaction = self.begin().await?;
        self.keep(&mut transaction, key, life).await?;
        for (field, amount) in amounts {
            let add = "INSERT INTO store_fields VALUES ($1, $2, $3) ON CONFLICT DO UPDATE SET value = value + $3";
            sqlx::query(add).bind(key).bind(*field).bind(amount).execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// A cursor is the last key, and `~` sorts after every character of one.
    async fn keys(
        &self,
        prefix: &str,
        cursor: Option<&str>,
    ) -> Result<(Vec<String>, Option<String>), Error> {
        let select =
            "SELECT key FROM store_records WHERE key > $1 AND key < $2 ORDER BY key LIMIT 200";
        let select =
            sqlx::query_scalar(select).bind(cursor.unwrap_or(prefix)).bind(format!("{prefix}~"));
        let keys: Vec<String> = select.fetch_all(&self.pool).await?;
        let last = keys.last().cloned();
        Ok((keys, last))
    }

    /// The write-ahead log has copies of their pages, so it is emptied too.
    async fn delete(&self, keys: &[String]) -> Result<u64, Error> {
        let delete =
            sqlx::query("DELETE FROM store_records WHERE key IN (SELECT value FROM json_each($1))");
        let deleted = delete.bind(json(&keys)).execute(&self.pool).await?.rows_affected();
        sqlx::query("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.pool).await?;
        Ok(deleted)
    }

    async fn rank(&self, lists: &[String], (score, member): &Ranked) -> Result<(), Error> {
        let mut transaction = self.pool.begin().await?;
        let expired = sqlx::query("DELETE FROM store_ranks WHERE score <= $1");
        expired.bind(self.expired()).execute(&mut *transaction).await?;
        let rank = sqlx::query(
            "INSERT OR REPLACE INTO store_ranks SELECT value, $2, $3 FROM json_each($1)",
        );
        rank.bind(json(&lists)).bind(member).bind(score).execute(&mut *transaction).await?;
        Ok(transaction.commit().await?)
    }

    async fn unrank(&self, lists: &[String], member: &str) -> Result<(), Error> {
        let delete = "DELETE FROM store_ranks WHERE list IN (SELECT value FROM json_each($1)) AND member = $2";
        sqlx::query(delete).bind(json(&lists)).bind(member).execute(&self.pool).await?;
        Ok(())
    }

    async fn ranked(
        &self,
        list: &str,
        (score, member): &Ranked,
        most: usize,
    ) -> Result<Vec<Ranked>, Error> {
        let select = sqlx::query_as(
            "SELECT score, member FROM store_ranks
             WHERE list = $1 AND (score, member) < ($2, $3) AND score > $4
             ORDER BY score DESC, member DESC LIMIT $5",
        );
        let select = select.bind(list).bind(score).bind(member).bind(self.expired());
        Ok(select.bind(most as i64).fetch_all(&self.pool).await?)
    }

    async fn count(&self, list: &str) -> Result<u64, Error> {
        let count =
            sqlx::query_scalar("SELECT count(*) FROM store_ranks WHERE list = $1 AND score > $2");
        let count: i64 = count.bind(list).bind(self.expired()).fetch_one(&self.pool).await?;
        Ok(count.unsigned_abs())
    }
}

async fn delete_expired(database: impl AnyExecutor<'_>) -> Result<(), Error> {
    sqlx::query("DELETE FROM store_records WHERE expires_at_ms <= $1")
        .bind(now_ms())
        .execute(database)
        .await?;
    Ok(())
}
