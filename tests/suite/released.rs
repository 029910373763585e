//! What was stored or sampled with a release stays as it was.

use std::path::{Path, PathBuf};

use mixtime::{Model, Spec, Steps};

use crate::backends::states;
use crate::common::cpu;

fn released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(name)
}

#[test]
fn every_kernel_samples_the_released_states() {
    let text = std::fs::read_to_string(released("pinned.toml")).unwrap();
    let mut changed = Vec::new();
    for (name, keys) in text.parse::<toml::Table>().unwrap() {
        let mut keys = keys.as_table().unwrap().clone();
        let pinned = keys.remove("crc32").unwrap().as_integer().unwrap();
        let model = Model::new(&Spec::from_toml(&keys.to_string()).unwrap()).unwrap();
        let steps = if keys.contains_key("scan") { 3 } else { 1000 };
        let states = states(&model, 0..40, Steps::Until(steps), &cpu());
        let bytes: Vec<_> = states.iter().flat_map(|state| state.to_le_bytes()).collect();
        let found = i64::from(crc32fast::hash(&bytes));
        if found != pinned {
            changed.push(format!("{name} has crc32 = {found}"));
        }
    }
    assert!(changed.is_empty(), "{changed:#?}");
}
