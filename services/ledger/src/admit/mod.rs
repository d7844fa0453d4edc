//! Admission: opens a leg, or says why not.
//!
//! Requests that wait together are decided in one transaction, under their tenants' locks.

mod batch;
mod line;

use std::{sync::Arc, time::Duration};

use config::Config;
use contracts::{Admission, Admit};
use tokio::{sync::oneshot, time::Instant};

pub(crate) use self::line::Line;
use crate::{Error, Ledger, metrics::ADMISSIONS};

/// Longer than PostgreSQL lets a frozen ledger keep a tenant's lock.
const LONGEST_WAIT: Duration = Duration::from_secs(15);
/// Before asking again for locks that other ledgers hold, which they do for one short transaction.
const PAUSE_FOR_LOCKS: Duration = Duration::from_millis(1);

pub(crate) struct Waiting {
    request: Arc<Admit>,
    /// The one that was in force when it came.
    config: Arc<Config>,
    answer: oneshot::Sender<Result<Step, Error>>,
}

/// How far a request has got. Two things need the journal's lock, which no batch waits for.
enum Step {
    Decided(Admission),
    /// The call has an open leg that is overdue.
    SweepFirst,
    /// The request's own price has no version yet.
    AddPriceFirst,
}

impl Ledger {
    pub async fn admit(&self, request: &Admit) -> Result<Admission, Error> {
        let earlier = request.earlier.iter().map(serde_json::to_vec);
        self.settle_all(&earlier.collect::<Result<Vec<_>, _>>()?).await?;
        let (request, deadline) = (Arc::new(request.clone()), Instant::now() + LONGEST_WAIT);
        loop {
            match self.wait_in_line(request.clone(), deadline).await? {
                Step::Decided(admission) => {
                    ADMISSIONS.count(admission.into());
                    return Ok(admission);
                }
                Step::SweepFirst => self.sweep_calls(&[request.call_id]).await?,
                Step::AddPriceFirst => {
                    let mut books = self.lock().await?;
                    if let Some(price) = &request.price {
                        books.own_price(&request.model, price, books.now.date_naive()).await?;
                    }
                    books.commit().await?;
                }
            }
        }
    }

    async fn wait_in_line(&self, request: Arc<Admit>, deadline: Instant) -> Result<Step, Error> {
        let busy = || Error::Busy("this tenant's admissions");
        let (answer, answered) = oneshot::channel();
        let tenant = request.owner.tenant.clone();
        let waiting = Waiting { request, config: self.config.clone(), answer };
        if self.line.join(tenant, waiting).map_err(|_| busy())? {
            tokio::spawn(self.clone().serve_line());
        }
        let answered = tokio::time::timeout_at(deadline, answered).await;
        answered.ok().and_then(Result::ok).ok_or_else(busy)?
    }

    /// Decides batches until none is left.
    async fn serve_line(self) {
        while let Some((tenants, mut batch)) = self.line.take() {
            batch.retain(|waiting| !waiting.answer.is_closed());
            let (ledger, asked) = (self.clone(), batch.len());
            // In a task of its own, so that even a panic gives the tenants back.
            let undecided = tokio::spawn(async move { ledger.decide_batch(batch).await });
            let undecided = undecided.await.unwrap_or_default();
            let is_stuck = asked > 0 && undecided.len() == asked;
            let again = undecided.into_iter().map(|it| (it.request.owner.tenant.clone(), it));
            self.line.give_back(tenants, again);
            if is_stuck {
                tokio::time::sleep(PAUSE_FOR_LOCKS).await;
            }
        }
    }
}
