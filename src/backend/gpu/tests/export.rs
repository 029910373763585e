//! Writes out the shaders that DX12 would be given, for other compilers to check.

use std::path::Path;

use naga::back::{hlsl, pipeline_constants};

use super::*;

/// The largest dimension, and those near which a shader changes its form or is declined.
const DIMS: [usize; 5] = [8, 16, 20, 45, 256];

/// The keys of a Gaussian walk with a full covariance.
pub fn correlated_gaussian(dim: usize) -> String {
    let entry = |row: usize, column| if row == column { 1.0 } else { 0.5 };
    let row = |row| (0..dim).map(|column| entry(row, column)).collect::<Vec<_>>();
    let covariance: Vec<_> = (0..dim).map(row).collect();
    format!(
        "model='ball'; dim={dim}; proposal='gaussian'; step=0.3; log_density='-r2/2'; start=1; \
         covariance={covariance:?}"
    )
}

/// Models whose code grows with the dimension.
fn growing(dim: usize) -> [(&'static str, String); 5] {
    let facet = vec![1; dim + 1];
    let body = format!("dim={dim}; box=[-2,2]; radius=3; polytope=[{facet:?}]; start=0");
    let chained = "log_density='-sqrt(1 + r2) - sum(i, 1, dim - 1, (x[i+1] - x[i])^2)'";
    [
        ("covariance", correlated_gaussian(dim)),
        ("ball", format!("model='ball'; {body}; step=0.1; {chained}")),
        ("hit-and-run", format!("model='ball'; {body}; proposal='hit-and-run'")),
        ("grid", format!("model='grid'; {body}; delta=0.1; {chained}")),
        ("product", format!("model='grid'; dim={dim}; delta=0.5; box=[-3,3]; log_density='-r2'")),
    ]
}

/// Writes a module's WGSL, and the HLSL of each entry point as wgpu translates it.
fn write(folder: &Path, name: &str, text: &str) {
    std::fs::write(folder.join(format!("{name}.wgsl")), text).unwrap();
    let (module, info) = validated(text);
    for entry in &module.entry_points {
        let chosen = (entry.stage, entry.name.as_str());
        let (module, info) = pipeline_constants::process_overrides(
            &module,
            &info,
            Some(chosen),
            &Default::default(),
        )
        .unwrap();
        let options = hlsl::Options {
            zero_initialize_workgroup_memory: entry.name == "tally",
            ..Default::default()
        };
        let pipeline = hlsl::PipelineOptions {
            entry_point: Some((entry.stage, entry.name.clone())),
            ..Default::default()
        };
        let mut hlsl = String::new();
        let mut writer = hlsl::Writer::new(&mut hlsl, &options, &pipeline);
        let function = writer.write(&module, &info, None).unwrap().entry_point_names.remove(0);
        std::fs::write(folder.join(format!("{name}.{}.hlsl", function.unwrap())), hlsl).unwrap();
    }
}

#[test]
#[ignore = "it only writes files, for .ci/portability"]
fn shaders() {
    let folder = std::env::var_os("SHADERS").expect("SHADERS names a folder");
    let device =
        wgpu::Limits { max_compute_workgroup_storage_size: 32 << 10, ..Default::default() };
    let limits = shader_limits(wgpu::Backend::Dx12, 0, &device);
    let mut models = crate::verification_suite().unwrap();
    for dim in DIMS {
        models.extend(growing(dim).map(|(name, keys)| (format!("{name}-{dim}"), model(&keys))));
    }
    let deck = "model='mallows'; n=1024; theta=0.5; metric='kendall'";
    models.push(("mallows-1024".into(), model(deck)));
    // No other model has a product that may overflow, and DXC must leave its guard whole.
    let guarded =
        "model='ball'; dim=2; box=[0.1,3]; step=0.1; log_density='-log(x1)*log(x2)'; start=1";
    models.push(("guarded-product".into(), model(guarded)));
    let lattice = "model='ising'; size=[64,64]; beta=0.3";
    models.push(("ising-64x64".into(), model(lattice)));
    for (name, model) in models {
        let kernel = lowered(&model).0;
        for (suffix, pairing) in [("single", Pairing::Single), ("pair", Pairing::Tailored)] {
            let name = format!("{name}-{suffix}");
            match fit::shader(kernel.as_ref(), pairing, limits, &device) {
                Ok((_, text)) => write(Path::new(&folder), &name, &text),
                Err(reason) => {
                    std::fs::write(Path::new(&folder).join(name + ".declined"), reason).unwrap()
                }
            }
        }
    }
}
