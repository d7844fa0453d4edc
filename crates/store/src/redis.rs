//! The fleet's store: one Redis hash per record.

use std::time::Duration;

use async_trait::async_trait;
use redis::{
    Client, RedisResult, Script,
    aio::{ConnectionManager, ConnectionManagerConfig},
};
use runtime::sql::ms;

use crate::{Backend, Error, Guard};

/// Scripts do not roll back, so this one decides first and writes last. Values stay opaque.
const WRITE_IF: &str = "
    local expected = ARGV[3] == '1' and ARGV[4]
    if redis.call('HGET', KEYS[1], ARGV[2]) ~= expected then return 0 end
    redis.call('HSET', KEYS[1], unpack(ARGV, 5))
    redis.call('PEXPIRE', KEYS[1], ARGV[1])
    return 1";

pub struct Redis {
    connection: ConnectionManager,
    write_if: Script,
    retention: Duration,
}

impl Redis {
    /// Connects at the first use, and again after any loss, so Redis need not be up yet.
    pub fn new(url: &str, retention: Duration) -> Result<Self, Error> {
        // A boundary has its block to fall back on, so it is better refused than kept waiting.
        let config = ConnectionManagerConfig::new()
            .set_number_of_retries(0)
            .set_response_timeout(Some(crate::TIMEOUT));
        let connection = ConnectionManager::new_lazy_with_config(Client::open(url)?, config)?;
        Ok(Self { connection, write_if: Script::new(WRITE_IF), retention })
    }
}

/// The first command after an outage fails on the old connection, and starts a new one.
async fn twice<T, F: Future<Output = RedisResult<T>>>(command: impl Fn() -> F) -> RedisResult<T> {
    match command().await {
        Err(error) if error.is_io_error() && !error.is_timeout() => command().await,
        result => result,
    }
}

#[async_trait]
impl Backend for Redis {
    async fn read(&self, key: &str, fields: &[&str]) -> Result<Vec<Option<String>>, Error> {
        let mut pipeline = redis::pipe();
        pipeline.cmd("HMGET").arg(key).arg(fields).pexpire(key, ms(self.retention)).ignore();
        let (values,) =
            twice(|| async { pipeline.query_async(&mut self.connection.clone()).await }).await?;
        Ok(values)
    }

    async fn read_each(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>, Error> {
        let mut pipeline = redis::pipe();
        for key in keys {
            pipeline.hget(key, field).pexpire(key, ms(self.retention)).ignore();
        }
        Ok(twice(|| async { pipeline.query_async(&mut self.connection.clone()).await }).await?)
    }

    async fn write_each(&self, entries: &[(String, String)], field: &str) -> Result<(), Error> {
        let mut pipeline = redis::pipe();
        pipeline.atomic();
        for (key, value) in entries {
            pipeline.hset(key, field, value).ignore().pexpire(key, ms(self.retention)).ignore();
        }
        Ok(twice(|| async { pipeline.query_async(&mut self.connection.clone()).await }).await?)
    }

    async fn write_if(
        &self,
        key: &str,
        guard: Guard<'_>,
        fields: &[(&str, String)],
    ) -> Result<bool, Error> {
        let mut call = self.write_if.key(key);
        call.arg(ms(self.retention)).arg(guard.field).arg(guard.holds.is_some());
        call.arg(guard.holds.unwrap_or_default()).arg(fields);
        Ok(twice(|| async { call.invoke_async(&mut self.connection.clone()).await }).await?)
    }
}
