//! Each kernel on each back end, through `sample`. A software adapter's times are not a GPU's.

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use mixtime::{Backend, Engine, EngineOptions, Model, SampleOptions, Spec, Steps};

/// The kernels that the standard workloads leave out.
const OTHERS: [(&str, &str); 9] = [
    ("potts-sweep", "model='potts'; size=[64,64]; q=3; beta=1; scan='checkerboard'; start=0"),
    ("colouring", "model='colouring'; size=[32,32]; q=9"),
    ("table", "model='grid'; dim=3; delta=0.1; radius=1; log_density='-r2'; start=0"),
    ("product", "model='grid'; dim=30; delta=0.5; box=[-4,4]; log_density='-r2/2'; start=4"),
    ("window", "model='interval'; a=20; mesh=40; start=0"),
    ("independent", "model='independence'; min=0; max=9999; weight='1+x'; start=0"),
    (
        "graph-sweep",
        "model='ising'; size=[64,64]; beta=0.4; couplings='bimodal'; scan='checkerboard'; start='plus'",
    ),
    (
        "gaussian-sweep",
        "model='ising'; size=[64,64]; beta=0.4; couplings='gaussian'; scan='checkerboard'; start='plus'",
    ),
    (
        "graph",
        "model='ising'; size=[64,64]; beta=0.4; couplings='bimodal'; disorder_seed=1; start='plus'",
    ),
];

fn kernels(criterion: &mut Criterion) {
    let build =
        |keys: &str| Model::new(&Spec::from_toml(&keys.replace(';', "\n")).unwrap()).unwrap();
    let mut models = mixtime::workloads().unwrap();
    models.extend(OTHERS.map(|(name, keys)| (name.to_owned(), build(keys))));
    for backend in [Backend::Cpu, Backend::Gpu] {
        let engine = match Engine::new(&EngineOptions { backend, ..Default::default() }) {
            Ok(engine) => engine,
            Err(error) => return eprintln!("skipped: {error}"),
        };
        let is_hardware = backend == Backend::Gpu && engine.devices().adapters[0].hardware;
        let (chains, proposals_each) =
            if is_hardware { (1 << 16, 1 << 18) } else { (1 << 11, 1 << 14) };
        let mut group = criterion.benchmark_group(format!("{backend:?}").to_lowercase());
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        for (name, model) in &models {
            // A sweep is 4,096 proposals, and about twenty times as quick for each.
            let (proposals, steps) = if name.ends_with("sweep") {
                (4096, proposals_each / 256)
            } else {
                (1, proposals_each)
            };
            let options =
                SampleOptions { chains, steps: Steps::Until(steps), ..Default::default() };
            group.throughput(Throughput::Elements(chains * steps * proposals));
            group.bench_function(name, |bencher| {
                bencher.iter(|| mixtime::sample(model, &options, &engine).unwrap())
            });
        }
    }
}

criterion_group!(benches, kernels);
criterion_main!(benches);
