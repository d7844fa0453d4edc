//! A boundary's record: its newest capsule, and its job's source and attempts.

use std::time::Duration;

use capsule::{Boundary, Capsule, Corrupt, Owner, Source};

use crate::{
    Attempt, Error, OWNER, Record, Stamp, Store, Write,
    cas::STAMP,
    in_time, json, keys, parse,
    records::{checked, with},
};

/// The newest revision and its digest, which every change to the capsule compares.
pub(crate) const HEAD: &str = "head";
pub(crate) const CAPSULE: &str = "capsule";
/// `WAITING` while the model tier has yet to finish with this boundary, and otherwise empty.
const JOB: &str = "job";
const WAITING: &str = "waiting";
pub(crate) const SOURCE: &str = "source";
const ATTEMPTS: &str = Vec::<Attempt>::KIND.field;

/// Everything that a worker needs for a job.
#[derive(Debug)]
pub struct Extraction {
    pub capsule: Capsule,
    /// `None` once the job is finished.
    pub source: Option<Source>,
    pub attempts: Vec<Attempt>,
}

impl Store {
    /// The newest revision of a boundary.
    pub async fn load(&self, boundary: Boundary) -> Result<Option<Capsule>, Error> {
        let [capsule] = self.fields(boundary, [CAPSULE]).await?;
        capsule.map(|json| verified(&json, boundary)).transpose()
    }

    /// The same, unless the boundary is another owner's.
    pub async fn load_for(
        &self,
        owner: &Owner,
        boundary: Boundary,
    ) -> Result<Option<Capsule>, Error> {
        Ok(self.extraction(owner, boundary).await?.map(|stored| stored.capsule))
    }

    /// The same for someone who only looks, which does not put off its expiry.
    pub async fn look_at(&self, boundary: Boundary) -> Result<Option<Capsule>, Error> {
        let [capsule] = self.peek(&keys::boundary(boundary), [CAPSULE]).await?;
        capsule.map(|json| verified(&json, boundary)).transpose()
    }

    pub async fn awaits_job(&self, boundary: Boundary) -> Result<bool, Error> {
        let [job] = self.fields(boundary, [JOB]).await?;
        Ok(job.as_deref() == Some(WAITING))
    }

    /// `None` if the boundary is gone, or is not `owner`'s.
    pub async fn extraction(
        &self,
        owner: &Owner,
        boundary: Boundary,
    ) -> Result<Option<Extraction>, Error> {
        let [Some(stored_owner), Some(capsule), Some(source), Some(attempts)] =
            self.fields(boundary, [OWNER, CAPSULE, SOURCE, ATTEMPTS]).await?
        else {
            return Ok(None);
        };
        if parse::<Owner>(&stored_owner)? != *owner {
            return Ok(None);
        }
        let source = (!source.is_empty()).then(|| parse(&source)).transpose()?;
        let (capsule, attempts) = (verified(&capsule, boundary)?, parse(&attempts)?);
        Ok(Some(Extraction { capsule, source, attempts }))
    }

    pub async fn add_attempt(
        &self,
        owner: &Owner,
        boundary: Boundary,
        attempt: &Attempt,
    ) -> Result<(), Error> {
        // A boundary that is gone is not made again.
        let key = Vec::<Attempt>::key(owner, boundary);
        self.update(&key, |attempts| with(attempts?, attempt)).await?;
        self.get(&key).await?.map(drop).ok_or(Error::Lost)
    }

    /// Ends the boundary's wait for its job, and drops the source. `took` is how long it ran, if
    /// that is known.
    pub async fn finish_job(
        &self,
        owner: &Owner,
        boundary: Boundary,
        took: Option<Duration>,
    ) -> Result<(), Error> {
        let write =
            Write::new(keys::boundary(boundary), [(JOB, String::new()), (SOURCE, String::new())]);
        if self.write(&[write.only_if(JOB, Some(WAITING))]).await?
            && let Some(took) = took
        {
            self.count_extraction(owner, boundary.branch_binding, took).await;
        }
        Ok(())
    }

    async fn fields<const N: usize>(
        &self,
        boundary: Boundary,
        fields: [&str; N],
    ) -> Result<[Option<String>; N], Error> {
        let values = in_time(self.backend.read(&keys::boundary(boundary), &fields)).await?;
        values.try_into().map_err(|_| Error::Unreadable)
    }
}

/// A boundary's first revision, unless it has one. With a `source`, it waits for a job.
pub(crate) fn first(owner: &Owner, capsule: &Capsule, source: Option<&Source>) -> Write<'static> {
    let fields = [
        (HEAD, head(capsule)),
        (CAPSULE, json(capsule)),
        (OWNER, json(owner)),
        (JOB, source.map_or("", |_| WAITING).to_owned()),
        (SOURCE, source.map(json).unwrap_or_default()),
        (ATTEMPTS, "[]".to_owned()),
        (STAMP, Stamp::new().0.unwrap_or_default()),
    ];
    Write::new(keys::boundary(capsule.boundary()), fields).only_if(HEAD, None)
}

/// A later one, if the boundary is still at `expected`.
pub(crate) fn next<'a>(capsule: &Capsule, expected: &'a str) -> Write<'a> {
    let fields = [(HEAD, head(capsule)), (CAPSULE, json(capsule))];
    Write::new(keys::boundary(capsule.boundary()), fields).only_if(HEAD, Some(expected))
}

/// The digest is compared too, because after a failover two nodes can hold different capsules
/// at one revision.
pub(crate) fn head(capsule: &Capsule) -> String {
    format!("{}:{}", capsule.revision(), capsule.digest())
}

fn verified(json: &str, boundary: Boundary) -> Result<Capsule, Error> {
    let capsule: Capsule = checked(json)?;
    if capsule.boundary() == boundary { Ok(capsule) } else { Err(Corrupt::Binding.into()) }
}
