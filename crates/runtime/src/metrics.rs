//! This process's metrics, in Prometheus's text format. Label values are `'static`, so no user's
//! text can become one.

use std::{
    collections::BTreeMap,
    fmt::Write,
    sync::{
        Mutex, MutexGuard, Once, PoisonError,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

/// The upper ends of a histogram's buckets.
const BUCKETS: [(f64, &str); 11] = [
    (0.005, "0.005"),
    (0.025, "0.025"),
    (0.1, "0.1"),
    (0.25, "0.25"),
    (0.5, "0.5"),
    (1.0, "1"),
    (2.0, "2"),
    (2.5, "2.5"),
    (5.0, "5"),
    (10.0, "10"),
    (f64::INFINITY, "+Inf"),
];

const LONG_BUCKETS: [(f64, &str); 9] = [
    (1.0, "1"),
    (5.0, "5"),
    (10.0, "10"),
    (20.0, "20"),
    (30.0, "30"),
    (60.0, "60"),
    (120.0, "120"),
    (300.0, "300"),
    (f64::INFINITY, "+Inf"),
];

static IN_USE: Mutex<Vec<&Metric>> = Mutex::new(Vec::new());

/// It is exported from its first use on.
pub struct Metric {
    name: &'static str,
    kind: &'static str,
    /// Empty if it has none.
    label: &'static str,
    help: &'static str,
    buckets: &'static [(f64, &'static str)],
    values: Mutex<Vec<(&'static str, f64)>>,
    sum_micros: AtomicU64,
    listed: Once,
}

impl Metric {
    pub const fn counter(name: &'static str, label: &'static str, help: &'static str) -> Self {
        Self::new(name, "counter", label, help)
    }

    pub const fn gauge(name: &'static str, label: &'static str, help: &'static str) -> Self {
        Self::new(name, "gauge", label, help)
    }

    /// Of lengths of time, in seconds.
    pub const fn histogram(name: &'static str, help: &'static str) -> Self {
        Self::new(name, "histogram", "le", help)
    }

    /// The same for what takes up to minutes.
    pub const fn long_histogram(name: &'static str, help: &'static str) -> Self {
        let mut metric = Self::histogram(name, help);
        metric.buckets = &LONG_BUCKETS;
        metric
    }

    const fn new(
        name: &'static str,
        kind: &'static str,
        label: &'static str,
        help: &'static str,
    ) -> Self {
        let values = Mutex::new(Vec::new());
        let sum_micros = AtomicU64::new(0);
        Self { name, kind, label, help, buckets: &BUCKETS, values, sum_micros, listed: Once::new() }
    }

    /// Prometheus sees no increase in a series whose first sample is 1, so an alert needs the 0.
    pub fn start(&'static self, labels: &[&'static str]) {
        labels.iter().for_each(|label| self.add(label, 0.0));
    }

    pub fn count(&'static self, label: &'static str) {
        self.add(label, 1.0);
    }

    pub fn add(&'static self, label: &'static str, amount: f64) {
        let mut values = self.values();
        match values.iter_mut().find(|(known, _)| *known == label) {
            Some((_, value)) => *value += amount,
            None => values.push((label, amount)),
        }
    }

    /// With `None`, the series is left out.
    pub fn set(&'static self, label: &'static str, value: Option<f64>) {
        let mut values = self.values();
        values.retain(|(known, _)| *known != label);
        values.extend(value.map(|value| (label, value)));
    }

    pub fn observe(&'static self, time: Duration) {
        for &(most, label) in self.buckets {
            self.add(label, f64::from(time.as_secs_f64() <= most));
        }
        self.sum_micros.fetch_add(time.as_micros() as u64, Relaxed);
    }

    fn values(&'static self) -> MutexGuard<'static, Vec<(&'static str, f64)>> {
        self.listed.call_once(|| lock(&IN_USE).push(self));
        lock(&self.values)
    }

    fn write(&self, text: &mut String) -> std::fmt::Result {
        let (Self { name, kind, label, help, .. }, values) = (self, lock(&self.values).clone());
        writeln!(text, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
        let is_histogram = *kind == "histogram";
        let ending = if is_histogram { "_bucket" } else { "" };
        for (of, value) in &values {
            match label.is_empty() {
                true => writeln!(text, "{name} {value}")?,
                false => writeln!(text, "{name}{ending}{{{label}=\"{of}\"}} {value}")?,
            }
        }
        if let Some((_, count)) = values.last().filter(|_| is_histogram) {
            let sum = self.sum_micros.load(Relaxed) as f64 / 1e6;
            writeln!(text, "{name}_sum {sum}\n{name}_count {count}")?;
        }
        Ok(())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The counts of the counter with this name, by label.
pub fn counts(name: &str) -> BTreeMap<String, u64> {
    let metric = lock(&IN_USE).iter().copied().find(|metric| metric.name == name);
    let values = metric.map(|metric| lock(&metric.values).clone()).unwrap_or_default();
    values.into_iter().map(|(label, count)| (label.into(), count as u64)).collect()
}

pub(crate) fn render() -> String {
    let (mut metrics, mut text) = (lock(&IN_USE).clone(), String::new());
    metrics.sort_by_key(|metric| metric.name);
    metrics.iter().try_for_each(|metric| metric.write(&mut text)).expect("a string takes any text");
    text
}
