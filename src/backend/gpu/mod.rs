//! The GPU back end, through wgpu.

mod adapters;
mod batch;
pub mod module;
mod submission;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

pub use adapters::{Adapter, adapters};
use module::{Module, SERVICE_WORKGROUP};

use crate::error::{Error, Result};
use crate::kernel::{GROUP, Kernel, Limits, Pairing, Shader};

/// Debian 12's lavapipe silently ends an invocation's loops after 65,535 passes in all.
const SOFTWARE_PASSES: u32 = 30_000;

/// An open device.
pub struct Gpu {
    pub adapter: Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
    /// The most bytes in a batch's buffers.
    budget: usize,
    /// The most loop passes to ask of one invocation.
    passes: u32,
    /// The first thing that went wrong, after which the device is not trusted again.
    fault: Arc<OnceLock<String>>,
    modules: Mutex<Vec<Compiled>>,
}

struct Compiled {
    kernel: Weak<dyn Kernel>,
    pairing: Pairing,
    module: Arc<Module>,
}

impl Gpu {
    pub fn open(name: Option<&str>, allow_software: bool) -> Result<Self> {
        let (handle, adapter) = adapters::choose(name, allow_software)?;
        let descriptor =
            wgpu::DeviceDescriptor { required_limits: handle.limits(), ..Default::default() };
        let (device, queue) = pollster::block_on(handle.request_device(&descriptor))
            .map_err(|error| Error::Device(format!("{adapter} would not open: {error}")))?;
        let fault = Arc::new(OnceLock::new());
        let (on_error, on_loss) = (fault.clone(), fault.clone());
        device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(error.to_string())));
        device.set_device_lost_callback(move |reason, detail| {
            _ = on_loss.set(format!("the device was lost ({reason:?}) {detail}"))
        });
        // Other adapters take their memory from the host.
        let budget = if handle.get_info().device_type == wgpu::DeviceType::DiscreteGpu {
            512 << 20
        } else {
            128 << 20
        };
        // The cap for hardware keeps an invocation's count of moves within 32 bits.
        let passes = if adapter.hardware { 1 << 26 } else { SOFTWARE_PASSES };
        Ok(Self { adapter, device, queue, budget, passes, fault, modules: Mutex::default() })
    }

    /// The most chains in a batch. An input error means that the kernel cannot run here at all.
    pub fn capacity(&self, kernel: &Arc<dyn Kernel>, pairing: Pairing) -> Result<usize> {
        let module = self.module(kernel, pairing)?;
        Ok(GROUP
            * groups_in_batch(
                &module.shader,
                kernel.shape().invocations,
                pairing,
                self.budget,
                &self.device.limits(),
            ))
    }

    fn module(&self, kernel: &Arc<dyn Kernel>, pairing: Pairing) -> Result<Arc<Module>> {
        let mut modules = self.modules.lock().unwrap_or_else(PoisonError::into_inner);
        modules.retain(|compiled| compiled.kernel.strong_count() > 0);
        let weak = Arc::downgrade(kernel);
        if let Some(compiled) =
            modules.iter().find(|it| it.kernel.ptr_eq(&weak) && it.pairing == pairing)
        {
            return Ok(compiled.module.clone());
        }
        let limits = self.device.limits();
        let workgroup_bytes = limits.max_compute_workgroup_storage_size as usize;
        let (shader, text) = module::assemble(kernel.as_ref(), pairing, Limits { workgroup_bytes })
            .ok_or_else(|| {
                Error::input(
                    "backend",
                    "this model has no shader, or needs f64; use `cpu` or `auto`",
                )
            })?;
        let largest = 4 * (shader.group_words * pairing.copies()).max(shader.tables.len() + 4);
        if largest > binding_bytes(&limits) {
            let (needed, allowed) = (largest >> 20, binding_bytes(&limits) >> 20);
            let problem = format!(
                "this model needs a buffer of {needed} MiB, and {} allows {allowed}; use `cpu`",
                self.adapter
            );
            return Err(Error::input("backend", problem));
        }
        let module = Arc::new(self.guarded(|| Ok(Module::new(&self.device, shader, &text)))?);
        modules.push(Compiled { kernel: weak, pairing, module: module.clone() });
        Ok(module)
    }

    /// Runs device calls, and turns a reported fault, or wgpu's panic on a lost device, into an error.
    fn guarded<T>(&self, calls: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = catch_unwind(AssertUnwindSafe(calls));
        match (self.fault.get(), outcome) {
            (Some(fault), _) => Err(Error::Device(fault.trim().to_owned())),
            (None, Ok(result)) => result,
            (None, Err(_)) => Err(Error::Device("the device was lost".into())),
        }
    }

    fn wait(&self) -> Result<()> {
        let status = self.device.poll(wgpu::PollType::wait_indefinitely());
        status.map(drop).map_err(|error| Error::Device(error.to_string()))
    }

    /// Copies the first `words` of each buffer back to the host.
    fn read<const N: usize>(&self, buffers: [(&wgpu::Buffer, usize); N]) -> Result<[Vec<u32>; N]> {
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let staging = self.buffer(buffers.iter().map(|buffer| buffer.1).sum(), usage);
        let mut encoder = self.device.create_command_encoder(&Default::default());
        let mut offset = 0;
        for (buffer, words) in buffers {
            encoder.copy_buffer_to_buffer(buffer, 0, &staging, offset, 4 * words as u64);
            offset += 4 * words as u64;
        }
        // A failure to map shows when the range is asked for.
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., drop);
        self.queue.submit([encoder.finish()]);
        self.wait()?;
        let mapped =
            staging.get_mapped_range(..).map_err(|error| Error::Device(error.to_string()))?;
        let mut rest: &[u32] = bytemuck::cast_slice(&mapped);
        Ok(buffers.map(|(_, words)| rest.split_off(..words).unwrap_or_default().to_vec()))
    }

    fn buffer(&self, words: usize, usage: wgpu::BufferUsages) -> wgpu::Buffer {
        let size = 4 * words.max(8) as u64;
        self.device.create_buffer(&wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        })
    }
}

fn binding_bytes(limits: &wgpu::Limits) -> usize {
    limits.max_storage_buffer_binding_size.min(limits.max_buffer_size).min(1 << 31) as usize
}

/// As many groups as the memory budget, a binding and one row of workgroups allow, and at least one.
fn groups_in_batch(
    shader: &Shader,
    invocations: usize,
    pairing: Pairing,
    budget: usize,
    limits: &wgpu::Limits,
) -> usize {
    let buffers =
        [4 * shader.group_words * pairing.copies(), 16 * invocations, 4 * GROUP * shader.totals];
    let by_memory = (budget / buffers.iter().sum::<usize>())
        .min(binding_bytes(limits) / buffers.into_iter().fold(1, usize::max));
    let workgroups = limits.max_compute_workgroups_per_dimension.min(65_535) as usize;
    let by_advance = workgroups * shader.workgroup as usize / invocations;
    by_memory
        .min(by_advance)
        .min(workgroups * SERVICE_WORKGROUP / shader.observers.max(GROUP))
        .max(1)
}

#[cfg(test)]
mod tests;
