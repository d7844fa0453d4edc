//! What a process has used, as Linux tells it, and summaries of what was measured.

use std::{collections::HashMap, ffi::OsString, fs, time::Duration};

use anyhow::Context;

/// The time on a CPU of each of a process's threads, in the kernel and outside it.
pub struct Cpu(HashMap<OsString, u64>);

impl Cpu {
    pub fn of(process: u32) -> anyhow::Result<Self> {
        let threads = fs::read_dir(format!("/proc/{process}/task"))?.flatten();
        let nanos = threads.filter_map(|thread| {
            let figures = fs::read_to_string(thread.path().join("schedstat")).ok()?;
            Some((thread.file_name(), figures.split(' ').next()?.parse().ok()?))
        });
        Ok(Self(nanos.collect()))
    }

    /// A thread that has ended is left out. Ours end only after ten idle seconds.
    pub fn since(&self, earlier: &Self) -> Duration {
        let used = self.0.iter().map(|(id, now)| now - earlier.0.get(id).unwrap_or(&0));
        Duration::from_nanos(used.sum())
    }
}

/// `field` is `VmRSS` for what is resident now, or `VmHWM` for the most that has been.
pub fn megabytes(process: u32, field: &str) -> anyhow::Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.split_whitespace().nth(1));
    Ok(kib.context("the process has ended")?.parse::<f64>()? * 1024.0 / 1e6)
}

/// In milliseconds.
pub fn percentile(times: &[Duration], percent: usize) -> f64 {
    let mut times = times.to_vec();
    times.sort_unstable();
    let rank = (times.len() * percent).div_ceil(100).saturating_sub(1);
    times.get(rank).map_or(f64::NAN, |time| time.as_secs_f64() * 1e3)
}

pub fn verdict(holds: bool) -> &'static str {
    if holds { "met" } else { "MISSED" }
}
