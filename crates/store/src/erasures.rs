//! The numbers of erasures. A number makes every older capsule of its scope void, wherever that
//! capsule is held.

use std::time::Duration;

use capsule::{BranchBinding, Capsule, Label, Owner};
use runtime::sql::now_ms;

use crate::{Error, Life, Scope, Store, Write, in_time, keys, parse_any, retry};

/// The tenant's last number. The record's other fields are named by what was erased.
const LAST: &str = "last";
const COUNT: &str = "count";
/// For a write that was checked just before the number was there to land, and so be swept.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

/// For a capsule that is made of new text while the store cannot be asked: at least the number of
/// each erasure that has ended, and below that of any to come.
pub fn erasure_by_clock() -> u32 {
    u32::try_from(now_ms() / 1000).unwrap_or(0)
}

impl Store {
    /// The number of the last erasure of the branch, its principal or its tenant, or 0.
    pub async fn erasure(&self, owner: &Owner, binding: BranchBinding) -> Result<u32, Error> {
        let [_, tenant, principal] = Scope::around(owner).map(|scope| scope.id());
        let numbers = self
            .peek(&keys::erasures(&owner.tenant), [&tenant, &principal, &binding.to_string()])
            .await?;
        numbers
            .iter()
            .try_fold(0, |last, number| Ok(parse_any(number.as_ref())?.unwrap_or(0).max(last)))
    }

    /// Whether any of them was made before its branch was erased.
    pub async fn is_erased(&self, owner: &Owner, capsules: &[Capsule]) -> Result<bool, Error> {
        for capsule in capsules {
            if capsule.erasure() < self.erasure(owner, capsule.boundary().branch_binding).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// It rises at the start and the end of anybody's. A change tells a replica to look at what it remembers.
    pub async fn erasures(&self) -> Result<u64, Error> {
        let [count] = self.peek(keys::COUNT_OF_ERASURES, [COUNT]).await?;
        Ok(parse_any(count.as_ref())?.unwrap_or(0))
    }

    pub(crate) async fn count_erasure(&self) -> Result<(), Error> {
        in_time(self.backend.add(keys::COUNT_OF_ERASURES, &[(COUNT, 1)], Life::Lasting)).await
    }

    /// The clock is only a floor, which keeps numbers rising where the store has lost the last.
    pub(crate) async fn make_void(&self, tenant: &Label, what: &str) -> Result<u32, Error> {
        let key = keys::erasures(tenant);
        let number = retry(|| async {
            let [last] = self.peek(&key, [LAST]).await?;
            let number = erasure_by_clock().max(parse_any(last.as_ref())?.unwrap_or(0)) + 1;
            let write =
                Write::new(key.clone(), [LAST, what].map(|field| (field, number.to_string())));
            let write = write.only_if(LAST, last.as_deref()).lasting();
            Ok::<_, Error>(self.write(&[write]).await?.then_some(number))
        });
        let number = number.await?;
        self.count_erasure().await?;
        tokio::time::sleep(GRACE).await;
        Ok(number)
    }
}
