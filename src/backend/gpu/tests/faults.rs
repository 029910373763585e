//! Ensembles on a device that is made to fail, against the same ensembles on the CPU.

use std::sync::atomic::AtomicU64;

use super::*;
use crate::Stream;
use crate::WarningCode;
use crate::backend::{BackendKind, Ensemble, Job, Origin};
use crate::kernel::chain::{self, Chain, Twin};
use crate::kernel::tally::{Axis, Tally};

/// So many steps that `auto` asks for a GPU.
const FAR: u64 = 1 << 40;
const CHAINS: Range<u64> = 5..3000;

fn cpu() -> Engine {
    Engine::auto_with(Ok(None))
}

fn ensemble(engine: &Engine, job: &Job, chains: Range<u64>) -> Ensemble {
    let watch = Watch { axes: vec![Axis::cells(chain::STATISTIC, 64)], with_moments: true };
    Ensemble::new(engine, job.clone(), watch, chains, FAR).unwrap()
}

fn job_of((kernel, start): (Arc<dyn Kernel>, Vec<u32>)) -> Job {
    Job::single(&kernel, &Origin::State(start.into()), StreamKey::new(3))
}

/// The counts of two calls, and the last states. `between` runs in the middle of the second call.
fn history(ensemble: &mut Ensemble, between: impl FnOnce(&mut Ensemble)) -> ([Tally; 2], Vec<u32>) {
    let early = ensemble.advance(&[0, 3]).unwrap();
    let later = [4, 30, 700];
    assert!(ensemble.advance_some(&later, 1e4).unwrap().is_none());
    between(ensemble);
    ([early, ensemble.advance(&later).unwrap()], ensemble.states().unwrap())
}

fn assert_fell_back(engine: &Engine, ensemble: &Ensemble, cause: &str) {
    let warnings = engine.progress().take_warnings();
    assert!(warnings.len() == 1 && warnings[0].code == WarningCode::DeviceFailed, "{warnings:?}");
    assert!(warnings[0].message.contains(cause), "{warnings:?}");
    assert_eq!(ensemble.backend().kind, BackendKind::Cpu);
}

fn assert_survives(
    opened: Result<Arc<Gpu>, String>,
    job: &Job,
    cause: &str,
    fault: impl FnOnce(&mut Ensemble),
) {
    let engine = Engine::auto_with(opened.map(Some));
    let mut chains = ensemble(&engine, job, CHAINS);
    assert!(history(&mut chains, fault) == history(&mut ensemble(&cpu(), job, CHAINS), |_| {}));
    assert_fell_back(&engine, &chains, cause);
}

/// A counter whose twin is given.
struct Counter(Twin);

impl Chain for Counter {
    fn start(&self) -> Vec<u32> {
        vec![0]
    }

    fn step(&self, state: &mut [u32], stream: &mut Stream) -> bool {
        state[0] += 1 + stream.below(2);
        true
    }

    fn statistic(&self, state: &[u32]) -> f32 {
        state[0] as f32
    }

    fn twin(&self) -> Option<Twin> {
        Some(self.0.clone())
    }
}

fn counter(twin: Twin) -> Job {
    job_of((chain::kernel(Arc::new(Counter(twin)), Vec::new()), vec![0]))
}

#[test]
fn auto_survives_an_adapter_that_will_not_open() {
    assert_survives(Err("it would not open".into()), &job_of(path()), "would not open", |_| {});
}

#[test]
fn auto_survives_a_failed_compile() {
    let Some(gpu) = open() else { return };
    assert_survives(Ok(gpu), &counter(Twin::new("no WGSL")), "create_shader_module", |_| {});
}

#[test]
fn auto_survives_a_short_ledger() {
    let Some(gpu) = open() else { return };
    let job = job_of(path());
    let late = "finish(chain, select(done, 0u, job.step.x + done > 100u),";
    tamper(&gpu, &job.kernel, &[("finish(chain, done,", late)]);
    assert_survives(Ok(gpu), &job, "cut a dispatch short", |_| {});
}

#[test]
fn auto_survives_a_device_lost_while_running_or_saving() {
    for saves in [false, true] {
        let Some(gpu) = open() else { return };
        assert_survives(Ok(gpu.clone()), &job_of(path()), "", |chains| {
            assert_eq!(chains.backend().kind, BackendKind::Gpu);
            gpu.device.destroy();
            if saves {
                let frozen = chains.freeze().unwrap();
                chains.thaw(frozen).unwrap();
            }
        });
    }
}

#[test]
fn auto_survives_a_device_with_no_memory() {
    let Some(gpu) = open() else { return };
    assert_survives(Ok(gpu.clone()), &job_of(path()), "even for small batches", |_| {
        gpu.free_bytes.store(0, Relaxed)
    });
}

#[test]
fn a_device_short_of_memory_is_given_smaller_batches() {
    let Some(gpu) = open() else { return };
    gpu.free_bytes.store(5 << 20, Relaxed);
    let engine = Engine::auto_with(Ok(Some(gpu)));
    let job = job_of(path());
    let [mut ours, mut theirs] = [&engine, &cpu()].map(|it| ensemble(it, &job, 0..400_000));
    assert!(ours.is_resident());
    assert_eq!(ours.advance(&[2, 5]).unwrap(), theirs.advance(&[2, 5]).unwrap());
    assert!(!ours.is_resident() && ours.backend().kind == BackendKind::Gpu);
    assert_eq!(engine.progress().take_warnings(), []);
}

#[test]
fn a_stream_hands_on_each_chain_once_though_the_device_is_lost() {
    let Some(gpu) = open() else { return };
    gpu.budget.store(10_000, Relaxed);
    let engine = Engine::auto_with(Ok(Some(gpu.clone())));
    let job = job_of(path());
    let chains = ensemble(&engine, &job, CHAINS);
    let mut streamed: Vec<u32> = Vec::new();
    let take = |states: &[Vec<u32>]| {
        streamed.extend(&states[0]);
        gpu.device.destroy();
        Ok(())
    };
    chains.stream(&[50], take).unwrap();
    let mut expected = ensemble(&cpu(), &job, CHAINS);
    expected.advance(&[50]).unwrap();
    assert!(streamed == expected.states().unwrap());
    assert_fell_back(&engine, &chains, "");
}

#[test]
fn a_step_too_long_for_a_watchdog_is_declined() {
    let Some(gpu) = open() else { return };
    let job = counter(Twin { passes: 1 << 24, ..Twin::new("") });
    let message = gpu.capacity(&job.kernel, Pairing::Single).unwrap_err().to_string();
    assert!(message.contains("one step or reading of one chain may take a GPU 0.8 s"), "{message}");
    let engine = Engine::auto_with(Ok(Some(gpu)));
    assert_eq!(ensemble(&engine, &job, CHAINS).backend().kind, BackendKind::Cpu);
    assert_eq!(engine.progress().take_warnings(), []);
}

#[test]
fn a_device_slower_than_the_cpu_declines_its_chains() {
    let Some(gpu) = open() else { return };
    let (kernel, start) = path();
    let progress = &Progress::default();
    let order = Order {
        kernel: &kernel,
        pairing: Pairing::Single,
        key: StreamKey::new(0),
        watch: &Watch::default(),
        chains: 0..4096,
        starts: vec![start],
        progress,
        least_speed: f64::INFINITY,
    };
    let error = gpu.batch(&order).unwrap().advance(&[1 << 28], progress).unwrap_err();
    assert!(matches!(error, Error::Unsupported(_)) && gpu.check().is_ok(), "{error}");
}

/// DX12 leaves long loops rolled.
#[test]
fn rolled_loops_give_the_same_states() {
    let Some(mut gpu) = open() else { return };
    Arc::get_mut(&mut gpu).unwrap().limits.longest_unrolled = 0;
    let engine = Engine::auto_with(Ok(Some(gpu)));
    for keys in [
        "model='ising'; size=[9,7]; beta=0.4; h=0.1; boundary='free'; lazy=true",
        "model='ising'; size=[6,4]; beta=0.4; scan='checkerboard'",
        "model='mallows'; n=70; theta=0.9; metric='kendall'",
    ] {
        let job = job_of(lowered(&model(keys)));
        let [mut ours, mut theirs] = [&engine, &cpu()].map(|it| ensemble(it, &job, 0..8192));
        assert!(ours.advance(&[1, 9]).unwrap() == theirs.advance(&[1, 9]).unwrap(), "{keys}");
        assert!(ours.states().unwrap() == theirs.states().unwrap(), "{keys}");
        assert_eq!(ours.backend().kind, BackendKind::Gpu);
    }
}

#[test]
fn drawing_and_loading_stop_when_cancelled() {
    let engine = cpu();
    let drawn = Arc::new(AtomicU64::new(0));
    let (progress, count) = (engine.progress().clone(), drawn.clone());
    let origin = Origin::drawn(move |_, _| {
        count.fetch_add(1, Relaxed);
        progress.cancel();
    });
    let job = job_of(path());
    let mut loaded = ensemble(&engine, &job, CHAINS);
    loaded.advance(&[1]).unwrap();
    let drawing = Job { origins: vec![origin], ..job.clone() };
    assert!(matches!(ensemble(&engine, &drawing, CHAINS).advance(&[0]), Err(Error::Interrupted)));
    assert_eq!(drawn.load(Relaxed), 1);
    assert!(matches!(
        engine.readings(&job.kernel, &[0], &[chain::STATISTIC]),
        Err(Error::Interrupted)
    ));
    assert!(matches!(loaded.states(), Err(Error::Interrupted)));
    assert_eq!(loaded.freeze().unwrap().words.len(), 2);
}

#[test]
fn states_beyond_memory_are_refused() {
    let error = ensemble(&cpu(), &job_of(path()), 0..1 << 50).states().unwrap_err();
    assert!(error.to_string().contains("it needs 4.2e6 GiB of memory"), "{error}");
}

#[test]
fn chains_on_a_lost_device_go_on_from_where_they_were_last_frozen() {
    for calls_since in [vec![], vec![60]] {
        let Some(gpu) = open() else { return };
        let engine = Engine::auto_with(Ok(Some(gpu.clone())));
        let job = job_of(path());
        let [mut ours, mut theirs] = [&engine, &cpu()].map(|it| ensemble(it, &job, CHAINS));
        assert_eq!(ours.advance(&[50]).unwrap(), theirs.advance(&[50]).unwrap());
        ours.freeze().unwrap();
        assert_eq!(ours.advance(&calls_since).unwrap(), theirs.advance(&calls_since).unwrap());
        gpu.device.destroy();
        ours.freeze().unwrap();
        assert_eq!(ours.backend().kind, BackendKind::Cpu);
        assert_eq!(ours.cost_to(70), ensemble(&cpu(), &job, CHAINS).cost_to(20));
        assert_eq!(ours.advance(&[70]).unwrap(), theirs.advance(&[70]).unwrap());
    }
}
