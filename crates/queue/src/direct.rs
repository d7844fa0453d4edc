//! No queue at all: each message is handed on at once. It is for a hook with no server beside it.

use std::{io, time::Duration};

use async_trait::async_trait;

use crate::{Backend, Delivery, Error, Lane, Topic};

pub struct Direct<F>(pub F);

#[async_trait]
impl<F: Fn(&[u8]) -> io::Result<()> + Send + Sync> Backend for Direct<F> {
    async fn publish(&self, _: &Lane, _: &str, payload: Vec<u8>) -> Result<(), Error> {
        self.0(&payload).map_err(Error::NotHandedOn)
    }

    async fn take(&self, _: Topic, _: Duration, _: u32) -> Result<Vec<Delivery>, Error> {
        Ok(Vec::new())
    }

    async fn depth(&self, _: Topic) -> Result<u64, Error> {
        Ok(0)
    }
}
