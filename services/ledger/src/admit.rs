//! Admission: opens a leg, or says why not.

use contracts::{Admission, Admit, AttemptSeq, DedupeKey, Outcome};
use runtime::{metrics::Counter, sql::now_ms};
use sqlx::AnyConnection;

use crate::{Error, Ledger, from_column, sweep, to_column};

const ADMISSIONS: Counter = Counter {
    name: "carryover_admissions_total",
    label: "decision",
    help: "Requests for leave to call a provider.",
};

/// A leg that the call already has.
struct Earlier {
    b_leg_id: String,
    attempt_seq: AttemptSeq,
    route: String,
    outcome: Option<Outcome>,
    expires_at_ms: i64,
}

impl Ledger {
    pub async fn admit(&self, request: &Admit) -> Result<Admission, Error> {
        for record in &request.earlier {
            self.settle(&serde_json::to_vec(record)?).await?;
        }
        let mut transaction = self.pool.begin().await?;
        lock_call(&mut transaction, request).await?;
        sweep::close_expired(&mut transaction, Some(request.call_id)).await?;
        let legs = earlier_legs(&mut transaction, request).await?;
        let admission = match decide(request, &legs, now_ms())? {
            Some(admission) => admission,
            None => open_leg(&mut transaction, request, from_column(legs.len() + 1)?).await?,
        };
        transaction.commit().await?;
        ADMISSIONS.count(match admission {
            Admission::Admitted { .. } => "admitted",
            Admission::Busy { .. } => "busy",
            Admission::Won => "won",
            Admission::Tried => "tried",
        });
        Ok(admission)
    }
}

/// The answer that the call's legs dictate, or `None` if a new leg may open.
fn decide(request: &Admit, legs: &[Earlier], now_ms: i64) -> Result<Option<Admission>, Error> {
    if let Some(same) = legs.iter().find(|leg| leg.b_leg_id == request.b_leg_id.to_string()) {
        return match same.outcome {
            None => Ok(Some(Admission::Admitted { attempt_seq: same.attempt_seq })),
            Some(_) => Err(Error::Refused("this b_leg_id has already ended")),
        };
    }
    if legs.iter().any(|leg| leg.outcome == Some(Outcome::Winner)) {
        return Ok(Some(Admission::Won));
    }
    if let Some(open) = legs.iter().find(|leg| leg.outcome.is_none()) {
        let retry_after_ms = (open.expires_at_ms - now_ms).try_into().unwrap_or(0);
        return Ok(Some(Admission::Busy { retry_after_ms }));
    }
    // A worker that holds a duplicate of the job cannot know what the other has tried. A leg
    // that died with its worker says nothing against its route.
    let tried = |leg: &Earlier| {
        leg.route == request.route.as_str() && leg.outcome != Some(Outcome::Unknown)
    };
    Ok(legs.iter().any(tried).then_some(Admission::Tried))
}

/// Creates the call's row if it is new, and locks it. One upsert cannot do both: it names one
/// unique column, and PostgreSQL fails a simultaneous insert that collides on the other.
async fn lock_call(database: &mut AnyConnection, request: &Admit) -> Result<(), Error> {
    let (call_id, owner) = (request.call_id.to_string(), &request.owner);
    let created = sqlx::query(
        "INSERT INTO calls (call_id, a_leg_id, tenant, principal, class, role)
         VALUES ($1, $2, $3, $4, 'auxiliary', $5) ON CONFLICT DO NOTHING",
    )
    .bind(&call_id)
    .bind(request.call_id.a_leg_id().to_string())
    .bind(owner.tenant.as_str())
    .bind(owner.principal.as_str())
    .bind(to_column(request.role))
    .execute(&mut *database)
    .await?;
    if created.rows_affected() == 1 {
        return Ok(());
    }
    let locked = sqlx::query(
        "UPDATE calls SET role = role WHERE call_id = $1 AND tenant = $2 AND principal = $3",
    )
    .bind(&call_id)
    .bind(owner.tenant.as_str())
    .bind(owner.principal.as_str())
    .execute(database)
    .await?;
    if locked.rows_affected() == 0 {
        return Err(Error::Refused("this call_id belongs to another tenant or principal"));
    }
    Ok(())
}

async fn earlier_legs(
    database: &mut AnyConnection,
    request: &Admit,
) -> Result<Vec<Earlier>, Error> {
    let rows: Vec<(String, i64, String, Option<String>, i64)> = sqlx::query_as(
        "SELECT b_leg_id, attempt_seq, route, outcome, expires_at_ms FROM legs WHERE call_id = $1",
    )
    .bind(request.call_id.to_string())
    .fetch_all(database)
    .await?;
    let leg = |(b_leg_id, attempt_seq, route, outcome, expires_at_ms)| {
        let (attempt_seq, outcome) = (from_column(attempt_seq)?, from_column(outcome)?);
        Ok(Earlier { b_leg_id, attempt_seq, route, outcome, expires_at_ms })
    };
    rows.into_iter().map(leg).collect()
}

async fn open_leg(
    database: &mut AnyConnection,
    request: &Admit,
    attempt_seq: AttemptSeq,
) -> Result<Admission, Error> {
    let now = now_ms();
    let reserved = request.price.worst_case(request.max_input_tokens, request.max_output_tokens);
    let opened = sqlx::query(
        "INSERT INTO legs (b_leg_id, call_id, attempt_seq, dedupe_key, route, model, provider_account,
                           price, reserved, currency, started_at_ms, expires_at_ms)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 'USD', $10, $11)
         ON CONFLICT (b_leg_id) DO NOTHING",
    )
    .bind(request.b_leg_id.to_string())
    .bind(request.call_id.to_string())
    .bind(i64::from(attempt_seq.0.get()))
    .bind(DedupeKey::of(request.call_id, attempt_seq).to_string())
    .bind(request.route.as_str())
    .bind(request.model.as_str())
    .bind(request.provider_account.as_str())
    .bind(serde_json::to_string(&request.price)?)
    .bind(reserved.to_string())
    .bind(now)
    .bind(now + i64::from(request.expires_in_ms))
    .execute(database)
    .await?;
    if opened.rows_affected() == 0 {
        return Err(Error::Refused("this b_leg_id belongs to another call"));
    }
    Ok(Admission::Admitted { attempt_seq })
}
