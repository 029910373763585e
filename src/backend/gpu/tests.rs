use naga::back::{hlsl, msl, spv};

use super::*;
use crate::backend::{Backend, Batch, Engine, EngineOptions, Order, Progress};
use crate::kernel::random::Key;
use crate::kernel::tally::Watch;
use crate::{Model, Spec};

const PORTABLE: Limits = Limits { workgroup_bytes: 16 << 10 };
const H100: Limits = Limits { workgroup_bytes: 48 << 10 };

/// A model's kernel, and its first extreme state.
fn lowered(model: &Model) -> (Arc<dyn Kernel>, Vec<u32>) {
    let start = model.family.extremes().remove(0);
    (model.family.lower(&start).unwrap().kernel, start.state().unwrap_or_default().to_vec())
}

fn model(keys: &str) -> Model {
    Model::new(&Spec::from_toml(&keys.replace(';', "\n")).unwrap()).unwrap()
}

/// As in the tests of the public API: a visible skip without an adapter, and a failure under `CI`.
fn open() -> Option<Gpu> {
    use std::io::Write;
    let opened = Gpu::open(None, true).inspect_err(|error| {
        assert!(std::env::var_os("CI").is_none(), "CI needs an adapter: {error}");
        writeln!(std::io::stderr(), "SKIPPED a test of the GPU back end: {error}").unwrap();
    });
    opened.ok()
}

fn path() -> (Arc<dyn Kernel>, Vec<u32>) {
    lowered(&model("model='path'; min=1; max=50; weight='x'"))
}

fn batch(
    gpu: &Arc<Gpu>,
    (kernel, start): (Arc<dyn Kernel>, Vec<u32>),
) -> Result<impl Batch + use<>> {
    let (key, watch) = (Key { seed: 0, purpose: 0 }, &Watch::default());
    gpu.batch(&Order {
        kernel: &kernel,
        pairing: Pairing::Single,
        key,
        watch,
        chains: 0..32,
        starts: vec![start],
    })
}

#[test]
fn every_shader_translates_to_every_language() {
    for (name, model) in crate::verification_suite().unwrap() {
        for pairing in [Pairing::Single, Pairing::Tailored] {
            let Some((_, text)) = module::assemble(lowered(&model).0.as_ref(), pairing, PORTABLE)
            else {
                continue;
            };
            let module = naga::front::wgsl::parse_str(&text)
                .unwrap_or_else(|error| panic!("{name}: {}", error.emit_to_string(&text)));
            let mut validator = naga::valid::Validator::new(
                naga::valid::ValidationFlags::all(),
                naga::valid::Capabilities::empty(),
            );
            let info =
                validator.validate(&module).unwrap_or_else(|error| panic!("{name}: {error:?}"));

            spv::write_vec(&module, &info, &spv::Options::default(), None).unwrap();
            let options = msl::Options {
                lang_version: (2, 1),
                fake_missing_bindings: true,
                ..Default::default()
            };
            let (_, translated) =
                msl::write_string(&module, &info, &options, &Default::default()).unwrap();
            assert!(translated.entry_point_names.iter().all(Result::is_ok), "{name}");
            let (options, pipeline) = (hlsl::Options::default(), Default::default());
            let reflected = hlsl::Writer::new(&mut String::new(), &options, &pipeline)
                .write(&module, &info, None)
                .unwrap();
            assert!(reflected.entry_point_names.iter().all(Result::is_ok), "{name}");

            for (index, entry) in module.entry_points.iter().enumerate() {
                let used = module
                    .global_variables
                    .iter()
                    .filter(|(handle, _)| !info.get_entry_point(index)[*handle].is_empty());
                let in_workgroup =
                    used.filter(|(_, variable)| variable.space == naga::AddressSpace::WorkGroup);
                let bytes: u32 = in_workgroup
                    .map(|(_, variable)| module.types[variable.ty].inner.size(module.to_ctx()))
                    .sum();
                assert!(
                    bytes as usize <= PORTABLE.workgroup_bytes && entry.workgroup_size[0] <= 256,
                    "{name}: {}",
                    entry.name
                );
            }
        }
    }
}

#[test]
fn layouts_suit_the_adapter() {
    let layout = |keys: &str, pairing, limits| {
        let (shader, text) =
            module::assemble(lowered(&model(keys)).0.as_ref(), pairing, limits).unwrap();
        let held = text.contains("IN_WORKGROUP = true")
            || text.contains("var<workgroup> held: array<u32, HELD * WORKGROUP>");
        (held, shader.workgroup, shader.dispatch_per_phase)
    };
    let (random, sweep) = (
        "model='ising'; size=[64,64]; beta=0.4",
        "model='ising'; size=[64,64]; beta=0.4; scan='checkerboard'",
    );
    assert_eq!(layout(random, Pairing::Single, H100), (true, 32, false));
    assert_eq!(layout(random, Pairing::Single, PORTABLE), (false, 128, false));
    assert_eq!(layout(sweep, Pairing::Shared, H100), (true, 256, false));
    assert_eq!(layout(sweep, Pairing::Single, PORTABLE), (true, 256, false));
    assert_eq!(layout(sweep, Pairing::Shared, PORTABLE), (false, 256, false));
    assert_eq!(layout(&sweep.replace("64", "1024"), Pairing::Single, H100), (false, 256, true));
}

#[test]
fn batches_fit_the_portable_limits() {
    for size in ["[4]", "[64,64]", "[2048,2048]"] {
        for scan in ["random", "checkerboard"] {
            let kernel =
                lowered(&model(&format!("model='ising'; size={size}; beta=0.4; scan='{scan}'"))).0;
            let (shader, invocations) =
                (kernel.shader(Pairing::Shared, PORTABLE).unwrap(), kernel.shape().invocations);
            let groups = groups_in_batch(
                &shader,
                invocations,
                Pairing::Shared,
                512 << 20,
                &wgpu::Limits::defaults(),
            );
            assert!(
                groups * 8 * shader.group_words <= 128 << 20
                    && groups * 16 * invocations <= 128 << 20
            );
            assert!((groups * invocations).div_ceil(shader.workgroup as usize) <= 65_535);
            assert!((groups * shader.observers).div_ceil(SERVICE_WORKGROUP) <= 65_535);
        }
    }
}

#[test]
fn a_lost_device_is_an_error() {
    let Some(gpu) = open().map(Arc::new) else { return };
    let mut running = batch(&gpu, path()).unwrap();
    running.advance(&[10], &Progress::default()).unwrap();
    gpu.device.destroy();
    assert!(matches!(running.advance(&[20], &Progress::default()), Err(Error::Device(_))));
    assert!(matches!(running.states(0), Err(Error::Device(_))));
    assert!(matches!(
        batch(&gpu, path()).and_then(|mut batch| batch.states(0)),
        Err(Error::Device(_))
    ));
}

/// A shader whose loop ends early stands in for a driver that ends it.
#[test]
fn a_dispatch_cut_short_is_an_error() {
    let Some(gpu) = open().map(Arc::new) else { return };
    let (kernel, start) = path();
    let (shader, text) = module::assemble(kernel.as_ref(), Pairing::Single, PORTABLE).unwrap();
    let module = Arc::new(Module::new(
        &gpu.device,
        shader,
        &(text.replace("done < job.count", "done < min(job.count, 100u)"))
            .replace("<= job.count", "<= min(job.count, 100u)"),
    ));
    gpu.modules.lock().unwrap().push(Compiled {
        kernel: Arc::downgrade(&kernel),
        pairing: Pairing::Single,
        module,
    });
    let mut batch = batch(&gpu, (kernel, start)).unwrap();
    batch.advance(&[100], &Progress::default()).unwrap();
    // Dispatches start short and grow, so it takes many steps to be sure of one that is too long.
    let error = batch.advance(&[1_000_000], &Progress::default()).unwrap_err();
    assert!(error.to_string().contains("cut a dispatch short"), "{error}");
}

#[test]
fn auto_never_takes_a_software_adapter() {
    let engine =
        Engine::new(&EngineOptions { backend: Backend::Auto, ..Default::default() }).unwrap();
    let kernel = path().0;
    assert!(engine.place(&kernel, Pairing::Single, 1000, 10).unwrap().is_none());
    assert!(
        engine
            .place(&kernel, Pairing::Single, 1 << 30, 1 << 30)
            .unwrap()
            .is_none_or(|gpu| gpu.adapter.hardware)
    );
}
