//! Dispatches gathered into submissions short enough that no watchdog resets the device.

use std::time::{Duration, Instant};

use bytemuck::{Pod, Zeroable};

use super::Gpu;
use super::module::{Entry, Module};
use crate::error::Result;

/// The time that a submission should take. Windows resets a GPU after two seconds.
const TARGET: Duration = Duration::from_millis(30);
/// The most dispatches in a submission.
const DISPATCHES: usize = 512;
/// The largest alignment that an adapter may ask of a uniform binding, in words.
const STRIDE: usize = 64;
pub const UNIFORM_WORDS: usize = DISPATCHES * STRIDE;

/// `Job` in `shaders/batch.wgsl`, where the fields are explained.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Uniforms {
    pub seed: u64,
    pub first_chain: u64,
    pub step: u64,
    pub phase: u32,
    pub count: u32,
    pub purpose: u32,
    pub groups: u32,
    pub live_from: u32,
    pub live_to: u32,
    pub counters: u32,
    pub half_bins: u32,
    pub with_moments: u32,
    pub two: u32,
}

pub struct Dispatch {
    pub entry: Entry,
    pub workgroups: [usize; 2],
    pub uniforms: Uniforms,
    /// A buffer to clear beforehand.
    pub clear: Option<wgpu::Buffer>,
}

/// Dispatches not yet submitted. Their length is counted in phases of the batch.
pub struct Submission {
    pub uniforms: wgpu::Buffer,
    dispatches: Vec<Dispatch>,
    phases: u64,
    /// The phases that fit in the target time, as measured so far.
    allowance: u64,
}

impl Submission {
    /// `phase_cost` is the cost of a phase of the whole batch.
    pub fn new(gpu: &Gpu, phase_cost: f64) -> Self {
        let uniforms =
            gpu.buffer(UNIFORM_WORDS, wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST);
        // At first, no more than one core could do in the target time.
        let allowance = (TARGET.as_nanos() as f64 / phase_cost).clamp(1.0, 256.0) as u64;
        Self { uniforms, dispatches: Vec::new(), phases: 0, allowance }
    }

    /// The phases that there is still room for.
    pub fn room(&self) -> u64 {
        if self.dispatches.len() < DISPATCHES {
            self.allowance.saturating_sub(self.phases)
        } else {
            0
        }
    }

    pub fn push(&mut self, dispatch: Dispatch, phases: u64) {
        self.dispatches.push(dispatch);
        self.phases += phases;
    }

    /// Runs the dispatches and waits for them.
    pub fn submit(&mut self, gpu: &Gpu, module: &Module, bindings: &wgpu::BindGroup) -> Result<()> {
        if self.dispatches.is_empty() {
            return Ok(());
        }
        let mut words = vec![0u32; self.dispatches.len() * STRIDE];
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        for (index, dispatch) in self.dispatches.drain(..).enumerate() {
            let fields: &[u32] = bytemuck::cast_slice(std::slice::from_ref(&dispatch.uniforms));
            words[index * STRIDE..][..fields.len()].copy_from_slice(fields);
            if let Some(buffer) = &dispatch.clear {
                encoder.clear_buffer(buffer, 0, None);
            }
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(module.pipeline(&gpu.device, dispatch.entry));
            pass.set_bind_group(0, bindings, &[(4 * index * STRIDE) as u32]);
            pass.dispatch_workgroups(
                dispatch.workgroups[0] as u32,
                dispatch.workgroups[1] as u32,
                1,
            );
        }
        gpu.queue.write_buffer(&self.uniforms, 0, bytemuck::cast_slice(&words));
        let commands = encoder.finish();
        let began = Instant::now();
        gpu.queue.submit([commands]);
        gpu.wait()?;
        let (phases, spare) = (
            std::mem::take(&mut self.phases),
            TARGET.as_secs_f64() / began.elapsed().as_secs_f64(),
        );
        let fitting = (phases as f64 * spare.min(16.0)).max(1.0) as u64;
        // A short submission is mostly overhead, and says little of how much would fit.
        self.allowance = if spare < 1.0 { fitting } else { fitting.max(self.allowance) };
        Ok(())
    }
}
