//! Finding and choosing an adapter.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// An adapter that wgpu can drive.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Adapter {
    /// The name that `--device` matches.
    pub name: String,
    /// Vulkan, Metal or DX12.
    pub api: String,
    /// The driver and its version.
    pub driver: String,
    /// False for a software adapter, which shows correctness and not speed.
    pub hardware: bool,
    /// Whether `auto` takes this one, for jobs that repay a GPU's start-up.
    pub auto: bool,
}

impl fmt::Display for Adapter {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}, {}{}", self.name, self.api, if self.hardware { "" } else { ", software" })
    }
}

/// The adapters found, the most capable first.
pub fn adapters() -> Vec<Adapter> {
    let chosen = choose(None, false).ok().map(|(_, adapter)| adapter);
    found()
        .into_iter()
        .map(|(_, adapter)| Adapter { auto: chosen.as_ref() == Some(&adapter), ..adapter })
        .collect()
}

fn found() -> Vec<(wgpu::Adapter, Adapter)> {
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle();
    descriptor.flags = wgpu::InstanceFlags::empty();
    let descriptor = descriptor.with_env();
    let backends = descriptor.backends;
    let mut adapters =
        pollster::block_on(wgpu::Instance::new(descriptor).enumerate_adapters(backends));
    adapters.sort_by_key(|adapter| match adapter.get_info().device_type {
        wgpu::DeviceType::DiscreteGpu => 0,
        wgpu::DeviceType::IntegratedGpu => 1,
        wgpu::DeviceType::Cpu => 3,
        _ => 2,
    });
    let describe = |adapter: wgpu::Adapter| {
        let info = adapter.get_info();
        let driver = format!("{} {}", info.driver, info.driver_info).trim().to_owned();
        let hardware = info.device_type != wgpu::DeviceType::Cpu;
        (
            adapter,
            Adapter {
                name: info.name,
                api: format!("{:?}", info.backend),
                driver,
                hardware,
                auto: false,
            },
        )
    };
    adapters.into_iter().map(describe).collect()
}

/// The best adapter whose name contains `name`, or else `WGPU_ADAPTER_NAME`.
pub(super) fn choose(name: Option<&str>, allow_software: bool) -> Result<(wgpu::Adapter, Adapter)> {
    let name = name
        .map(str::to_owned)
        .or_else(|| std::env::var("WGPU_ADAPTER_NAME").ok())
        .unwrap_or_default();
    let mut adapters = found();
    adapters.retain(|(_, adapter)| adapter.hardware || allow_software);
    if adapters.is_empty() {
        return Err(Error::Device(
            "no Vulkan, Metal or DX12 adapter was found; the `cpu` back end needs none".into(),
        ));
    }
    match adapters
        .iter()
        .position(|(_, adapter)| adapter.name.to_lowercase().contains(&name.to_lowercase()))
    {
        Some(index) => Ok(adapters.swap_remove(index)),
        None => {
            let names: Vec<_> = adapters.iter().map(|(_, adapter)| adapter.name.as_str()).collect();
            Err(Error::input(
                "device",
                format!("no adapter's name contains `{name}`; there are: {}", names.join("; ")),
            ))
        }
    }
}
