//! The embedded queues, which survive a restart as the fleet's do. A row's `topic` names its lane
//! too.

use std::time::Duration;

use async_trait::async_trait;
use runtime::sql::{self, ms, now_ms};
use sqlx::AnyPool;
use tokio::sync::{Mutex, Notify};

use crate::{Backend, Delivery, Disposition, Error, Lane, POLL, Receipt, Topic};

pub struct Sqlite {
    pool: AnyPool,
    published: [Notify; 2],
    /// The lane that was served last.
    served: [Mutex<String>; 2],
}

impl Sqlite {
    pub async fn open(pool: AnyPool) -> Result<Self, Error> {
        sql::migrate(&pool, "queue", &[include_str!("../migrations/1_messages.sql")]).await?;
        Ok(Self { pool, published: Default::default(), served: Default::default() })
    }
}

#[async_trait]
impl Backend for Sqlite {
    async fn publish(&self, lane: &Lane, id: &str, payload: Vec<u8>) -> Result<(), Error> {
        let (now, topic) = (now_ms(), lane.topic);
        sqlx::query("DELETE FROM queue_messages WHERE expires_at_ms <= $1")
            .bind(now)
            .execute(&self.pool)
            .await?;
        let stored = sqlx::query(
            "INSERT INTO queue_messages (topic, id, payload, visible_at_ms, expires_at_ms)
             SELECT $1, $2, $3, $4, $5 WHERE (SELECT count(*) FROM queue_messages WHERE topic = $1) < $6
             ON CONFLICT DO UPDATE SET id = id",
        )
        .bind(&lane.name)
        .bind(id)
        .bind(payload)
        .bind(now)
        .bind(now + ms(topic.max_age()))
        .bind(topic.max_in_lane())
        .execute(&self.pool)
        .await?;
        self.published[topic as usize].notify_one();
        if stored.rows_affected() == 0 { Err(Error::Full) } else { Ok(()) }
    }

    async fn take(&self, topic: Topic, lease: Duration, most: u32) -> Result<Vec<Delivery>, Error> {
        let now = now_ms();
        let mut served = self.served[topic as usize].lock().await;
        let claimed: Vec<(i64, Vec<u8>, i64, String)> = sqlx::query_as(
            "UPDATE queue_messages SET visible_at_ms = $1, deliveries = deliveries + 1
             WHERE seq IN (SELECT seq FROM queue_messages
                           WHERE topic LIKE $2 || '%' AND visible_at_ms <= $3 AND expires_at_ms > $3
                           ORDER BY topic <= $5, topic, seq LIMIT $4)
             RETURNING seq, payload, deliveries, topic",
        )
        .bind(now + ms(lease))
        .bind(topic.name())
        .bind(now)
        .bind(i64::from(most))
        .bind(served.clone())
        .fetch_all(&self.pool)
        .await?;
        claimed.last().inspect(|(.., lane)| served.clone_from(lane));
        drop(served);
        if claimed.is_empty() {
            let _ = tokio::time::timeout(POLL, self.published[topic as usize].notified()).await;
        }
        let delivery = |(seq, payload, deliveries, _): (_, _, i64, _)| Delivery {
            payload,
            number: deliveries.try_into().unwrap_or(u32::MAX),
            receipt: Box::new(Claim { pool: self.pool.clone(), seq, lease }),
        };
        Ok(claimed.into_iter().map(delivery).collect())
    }

    async fn depth(&self, topic: Topic) -> Result<u64, Error> {
        let count =
            sqlx::query_scalar("SELECT count(*) FROM queue_messages WHERE topic LIKE $1 || '%'");
        let count: i64 = count.bind(topic.name()).fetch_one(&self.pool).await?;
        Ok(count.unsigned_abs())
    }
}

struct Claim {
    pool: AnyPool,
    seq: i64,
    lease: Duration,
}

#[async_trait]
impl Receipt for Claim {
    async fn heartbeat(&self) -> Result<(), Error> {
        self.settle(Disposition::RetryAfter(self.lease)).await
    }

    async fn settle(&self, disposition: Disposition) -> Result<(), Error> {
        let query = match disposition {
            Disposition::Done => {
                sqlx::query("DELETE FROM queue_messages WHERE seq = $1").bind(self.seq)
            }
            Disposition::RetryAfter(delay) => {
                sqlx::query("UPDATE queue_messages SET visible_at_ms = $1 WHERE seq = $2")
                    .bind(now_ms() + ms(delay))
                    .bind(self.seq)
            }
        };
        query.execute(&self.pool).await?;
        Ok(())
    }
}
