//! Who waits for admission, and in which order. Tenants take turns, and each is in one batch at a
//! time, so a busy tenant keeps only one server of the line to itself. It does no I/O.

use std::collections::{HashMap, VecDeque};

use capsule::Label;
use parking_lot::Mutex;

/// Each takes a connection. More of them make smaller batches, which cost more for each request.
const SERVERS: usize = 2;
const MAX_BATCH: usize = 256;
const MAX_OF_A_TENANT_IN_A_BATCH: usize = 32;
const MAX_WAITING_OF_A_TENANT: usize = 2000;

pub(crate) struct Line<T>(Mutex<State<T>>);

struct State<T> {
    /// Every tenant that has a request waiting or in a batch.
    waiting: HashMap<Label, VecDeque<T>>,
    /// Those of them that are in no batch, the longest wait first.
    ready: VecDeque<Label>,
    servers: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Full;

impl<T> Default for Line<T> {
    fn default() -> Self {
        Self(Mutex::new(State { waiting: HashMap::new(), ready: VecDeque::new(), servers: 0 }))
    }
}

impl<T> Line<T> {
    /// Returns whether the caller must start a server, which takes batches until there is none.
    pub(super) fn join(&self, tenant: Label, request: T) -> Result<bool, Full> {
        let state = &mut *self.0.lock();
        let own = state.waiting.entry(tenant).or_insert_with_key(|tenant| {
            state.ready.push_back(tenant.clone());
            VecDeque::new()
        });
        if own.len() >= MAX_WAITING_OF_A_TENANT {
            return Err(Full);
        }
        own.push_back(request);
        let needs_server = !state.ready.is_empty() && state.servers < SERVERS;
        state.servers += usize::from(needs_server);
        Ok(needs_server)
    }

    /// The next batch with its tenants, which must be given back. With `None`, the server ends.
    pub(super) fn take(&self) -> Option<(Vec<Label>, Vec<T>)> {
        let state = &mut *self.0.lock();
        let (mut tenants, mut batch) = (Vec::new(), Vec::new());
        while batch.len() < MAX_BATCH
            && let Some(tenant) = state.ready.pop_front()
        {
            let own = state.waiting.entry(tenant.clone()).or_default();
            batch.extend(own.drain(..own.len().min(MAX_OF_A_TENANT_IN_A_BATCH)));
            tenants.push(tenant);
        }
        state.servers -= usize::from(tenants.is_empty());
        (!tenants.is_empty()).then_some((tenants, batch))
    }

    /// Ends a batch. What it left `undecided` keeps its place among its tenant's requests.
    pub(super) fn give_back(
        &self,
        tenants: Vec<Label>,
        undecided: impl DoubleEndedIterator<Item = (Label, T)>,
    ) {
        let state = &mut *self.0.lock();
        for (tenant, request) in undecided.rev() {
            state.waiting.entry(tenant).or_default().push_front(request);
        }
        for tenant in tenants {
            match state.waiting.get(&tenant).is_some_and(|own| !own.is_empty()) {
                true => state.ready.push_back(tenant),
                false => drop(state.waiting.remove(&tenant)),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(tenant: &str) -> Label {
        tenant.parse().unwrap()
    }

    #[test]
    fn a_quiet_tenant_does_not_wait_behind_a_busy_one() {
        let line = Line::default();
        assert_eq!(line.join(name("busy"), 0), Ok(true));
        let (busy, _) = line.take().unwrap();
        assert!((1..=100).all(|number| line.join(name("busy"), number) == Ok(false)));

        assert_eq!(line.join(name("quiet"), 500), Ok(true));
        assert_eq!(line.take(), Some((vec![name("quiet")], vec![500])));

        line.give_back(busy, [(name("busy"), 0)].into_iter());
        assert_eq!(line.take().unwrap().1, Vec::from_iter(0..MAX_OF_A_TENANT_IN_A_BATCH));
    }

    #[test]
    fn a_tenant_past_its_limit_is_refused_and_no_other_is() {
        let line = Line::default();
        assert!((0..MAX_WAITING_OF_A_TENANT).all(|number| line.join(name("busy"), number).is_ok()));
        assert_eq!(line.join(name("busy"), 0), Err(Full));
        assert!(line.join(name("quiet"), 0).is_ok());
    }

    #[test]
    fn a_line_that_has_emptied_holds_nothing_and_asks_for_a_server_again() {
        let line = Line::default();
        for _ in 0..=SERVERS {
            assert_eq!(line.join(name("one"), 0), Ok(true));
            line.give_back(line.take().unwrap().0, std::iter::empty());
            assert_eq!(line.take(), None);
            assert!(line.0.lock().waiting.is_empty());
        }
    }
}
