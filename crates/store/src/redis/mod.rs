//! The fleet's store: one Redis hash per record. The keys of one command share a hash tag, so the
//! same commands serve a Redis Cluster.

mod connection;

use std::time::Duration;

use async_trait::async_trait;
use redis::{FromRedisValue, InfoDict, Pipeline, RedisError, Script, Value};
use runtime::{
    config::{self, Invalid},
    sql::ms,
};

use self::connection::Link;
use crate::{Backend, Error, Guard};

/// Scripts do not roll back, so this one decides first and writes last. Values stay opaque.
const WRITE_IF: &str = "
    local expected = ARGV[3] == '1' and ARGV[4]
    if redis.call('HGET', KEYS[1], ARGV[2]) ~= expected then return 0 end
    redis.call('HSET', KEYS[1], unpack(ARGV, 5))
    redis.call('PEXPIRE', KEYS[1], ARGV[1])
    return 1";

pub struct Redis {
    link: Link,
    write_if: Script,
    retention: Duration,
}

/// What one server says of itself.
#[derive(Debug)]
pub struct RedisNode {
    pub version: String,
    pub eviction_policy: String,
    pub has_append_only_file: bool,
    pub is_in_cluster: bool,
}

impl Redis {
    /// It does not connect yet.
    pub fn new(config: &config::Redis, retention: Duration) -> Result<Self, Invalid> {
        Ok(Self { link: Link::new(config)?, write_if: Script::new(WRITE_IF), retention })
    }

    /// Each primary. It asks with `INFO`, since hosted servers often forbid `CONFIG`.
    pub async fn nodes(&self) -> Result<Vec<RedisNode>, Error> {
        let info = &redis::cmd("INFO");
        let nodes =
            match self.link.run(|mut to| async move { info.query_async(&mut to).await }).await? {
                Value::Map(nodes) => nodes.into_iter().map(|(_, info)| info).collect(),
                info => vec![info],
            };
        let node = |info: Value| {
            let info = InfoDict::from_redis_value(info).map_err(RedisError::from)?;
            let is_set = |key| info.get::<u64>(key).is_some_and(|value| value > 0);
            Ok(RedisNode {
                version: info.get("redis_version").unwrap_or_default(),
                eviction_policy: info.get("maxmemory_policy").unwrap_or_default(),
                has_append_only_file: is_set("aof_enabled"),
                is_in_cluster: is_set("cluster_enabled"),
            })
        };
        nodes.into_iter().map(node).collect()
    }

    async fn query<T: FromRedisValue>(&self, pipeline: &Pipeline) -> Result<T, Error> {
        Ok(self.link.run(|mut to| async move { pipeline.query_async(&mut to).await }).await?)
    }
}

#[async_trait]
impl Backend for Redis {
    async fn read(&self, key: &str, fields: &[&str]) -> Result<Vec<Option<String>>, Error> {
        let mut pipeline = redis::pipe();
        pipeline.cmd("HMGET").arg(key).arg(fields).pexpire(key, ms(self.retention)).ignore();
        self.query(&pipeline).await.map(|(values,)| values)
    }

    async fn read_each(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>, Error> {
        let mut pipeline = redis::pipe();
        for key in keys {
            pipeline.hget(key, field).pexpire(key, ms(self.retention)).ignore();
        }
        self.query(&pipeline).await
    }

    async fn write_each(&self, entries: &[(String, String)], field: &str) -> Result<(), Error> {
        let mut pipeline = redis::pipe();
        pipeline.atomic();
        for (key, value) in entries {
            pipeline.hset(key, field, value).ignore().pexpire(key, ms(self.retention)).ignore();
        }
        self.query(&pipeline).await
    }

    async fn write_if(
        &self,
        key: &str,
        guard: Guard<'_>,
        fields: &[(&str, String)],
    ) -> Result<bool, Error> {
        let mut call = self.write_if.key(key);
        call.arg(ms(self.retention)).arg(guard.field).arg(guard.holds.is_some());
        let call = &*call.arg(guard.holds.unwrap_or_default()).arg(fields);
        Ok(self.link.run(|mut to| async move { call.invoke_async(&mut to).await }).await?)
    }
}
