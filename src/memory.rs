//! Refusing a job that would not fit in memory, before it aborts or the system kills it.

use std::fmt::Display;

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use crate::error::{Error, Result};

/// Any machine has this many bytes to spare, so smaller jobs skip the question.
const SURELY_FREE: f64 = (64 << 20) as f64;

/// Refuses to go on if `subject` needs more `bytes` than this process can have.
pub fn check(subject: impl Display, bytes: f64, remedy: &str) -> Result<()> {
    if bytes <= SURELY_FREE {
        return Ok(());
    }
    let refuse = |there_is: String| {
        let problem = format!("it needs {} of memory, and {there_is}; {remedy}", shown(bytes));
        Err(Error::input(&subject, problem))
    };
    if let Some(available) = available().filter(|&available| bytes > available) {
        return refuse(format!("{} is free", shown(available)));
    }
    // A cap on the address space, as `ulimit -v` sets, shows only when memory is asked for.
    let mut trial = Vec::<u8>::new();
    if trial.try_reserve_exact(bytes as usize).is_err() {
        return refuse("this process may not have so much".into());
    }
    // The compiler would otherwise leave out an allocation that is never used.
    std::hint::black_box(trial);
    Ok(())
}

/// The bytes that are free, within a container's limit, if the system says.
fn available() -> Option<f64> {
    let memory = MemoryRefreshKind::nothing().with_ram();
    let system = System::new_with_specifics(RefreshKind::nothing().with_memory(memory));
    let container = system.cgroup_limits().map_or(u64::MAX, |limits| limits.total_memory);
    Some(system.available_memory().min(container) as f64).filter(|&bytes| bytes > 0.0)
}

fn shown(bytes: f64) -> String {
    let gibibytes = bytes / f64::from(1 << 30);
    if gibibytes < 1e6 { format!("{gibibytes:.2} GiB") } else { format!("{gibibytes:.1e} GiB") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn refuses_an_exbibyte_with_the_figure() {
        let error = super::check("chains", 2f64.powi(60), "use fewer").unwrap_err().to_string();
        assert!(error.starts_with("chains: it needs 1.1e9 GiB of memory"), "{error}");
        super::check("chains", 1e8, "use fewer").unwrap();
    }
}
