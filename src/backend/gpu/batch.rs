//! A batch of chains in device memory. Nothing is read from it until the ledger shows that every
//! invocation finished its work.

use std::sync::Arc;

use rayon::prelude::*;

use super::Gpu;
use super::module::{Entry, LEDGER_ENTRIES, LIMBS, Module, SERVICE_WORKGROUP};
use super::submission::{Dispatch, Submission, Uniforms};
use crate::backend::{Batch, Order, Progress};
use crate::error::{Error, Result};
use crate::kernel::tally::{Bucket, Moments, Snapshot, Tally, Watch};
use crate::kernel::{GROUP, Kernel, Shape};

/// Counters on the device between two read-backs, unless one checkpoint needs more.
const COUNTERS: usize = 1 << 21;
/// Words or chains that an invocation of a service entry point handles.
const ROUNDS: usize = 16;

pub struct GpuBatch {
    gpu: Arc<Gpu>,
    module: Arc<Module>,
    kernel: Arc<dyn Kernel>,
    shape: Shape,
    copies: usize,
    watch: Watch,
    /// The fields that every dispatch shares, and the present step and phase.
    uniforms: Uniforms,
    states: wgpu::Buffer,
    streams: wgpu::Buffer,
    ledger: wgpu::Buffer,
    totals: wgpu::Buffer,
    counts: wgpu::Buffer,
    bindings: wgpu::BindGroup,
    submission: Submission,
    /// What the ledger should show, modulo 2^32.
    work_asked: u32,
    moves_seen: u64,
}

impl Gpu {
    pub(in crate::backend) fn batch(self: &Arc<Self>, order: &Order) -> Result<GpuBatch> {
        let module = self.module(order.kernel, order.pairing)?;
        self.guarded(|| GpuBatch::new(self, module, order))
    }
}

/// Counters for one checkpoint.
fn snapshot_words(watch: &Watch) -> usize {
    2 * (watch.bins() + if watch.with_moments { Moments::BUCKETS * LIMBS } else { 0 })
}

/// Checkpoints between two read-backs.
fn stretch_length(watch: &Watch) -> usize {
    (COUNTERS / snapshot_words(watch).max(1)).clamp(1, 1024)
}

impl GpuBatch {
    fn new(gpu: &Arc<Gpu>, module: Arc<Module>, order: &Order) -> Result<Self> {
        use wgpu::BufferUsages as Usage;
        let (shape, copies, live) = (order.kernel.shape(), order.pairing.copies(), order.live());
        let (groups, group_words) = (live.end.div_ceil(GROUP), module.shader.group_words);
        let storage = |words| gpu.buffer(words, Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST);
        let states = storage(groups * group_words * copies);
        let streams = storage(4 * groups * shape.invocations);
        let (ledger, totals) =
            (storage(3 * LEDGER_ENTRIES), storage(groups * GROUP * module.shader.totals));
        let device_axes = order.watch.device_axes();
        let axes = storage(size_of_val(&device_axes[..]) / 4);
        gpu.queue.write_buffer(&axes, 0, bytemuck::cast_slice(&device_axes));
        let counts = storage(stretch_length(order.watch) * snapshot_words(order.watch));

        let phase_cost =
            shape.cost * (copies * groups * GROUP) as f64 / f64::from(module.shader.phases);
        let submission = Submission::new(gpu, phase_cost);
        let size = wgpu::BufferSize::new(size_of::<Uniforms>() as u64);
        let job = wgpu::BindingResource::Buffer(wgpu::BufferBinding {
            buffer: &submission.uniforms,
            offset: 0,
            size,
        });
        let buffers =
            [&states, &streams, &module.tables, &ledger, &totals, &axes, &counts, &module.tables];
        let resources = [job].into_iter().chain(buffers.map(wgpu::Buffer::as_entire_binding));
        let entries: Vec<_> = (0..)
            .zip(resources)
            .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource })
            .collect();
        let bindings = gpu.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &module.bindings,
            entries: &entries,
        });

        let uniforms = Uniforms {
            seed: order.key.seed,
            first_chain: order.first_chain(),
            purpose: order.key.purpose,
            groups: groups as u32,
            live_from: live.start as u32,
            live_to: live.end as u32,
            half_bins: order.watch.bins() as u32,
            with_moments: order.watch.with_moments.into(),
            two: 2,
            ..Uniforms::default()
        };
        let (gpu, kernel, watch) = (gpu.clone(), order.kernel.clone(), order.watch.clone());
        let (work_asked, moves_seen) = (0, 0);
        let mut batch = Self {
            gpu,
            module,
            kernel,
            shape,
            copies,
            watch,
            uniforms,
            states,
            streams,
            ledger,
            totals,
            counts,
            bindings,
            submission,
            work_asked,
            moves_seen,
        };
        batch.start(order)?;
        Ok(batch)
    }

    /// Uploads the starts, only one group's if all are alike, and seeds the streams.
    fn start(&mut self, order: &Order) -> Result<()> {
        let (groups, group_words) = (self.uniforms.groups as usize, self.module.shader.group_words);
        let alike = order.starts.iter().all(|starts| starts.len() == self.shape.words);
        let mut packed = vec![0; if alike { 1 } else { groups } * group_words * self.copies];
        packed.par_chunks_mut(group_words * self.copies).enumerate().for_each(|(group, words)| {
            for (starts, words) in
                order.starts_from(group * GROUP).into_iter().zip(words.chunks_mut(group_words))
            {
                order.kernel.pack(starts, words);
            }
        });
        self.gpu.queue.write_buffer(&self.states, 0, bytemuck::cast_slice(&packed));
        if alike && groups > 1 {
            let workgroups = (groups * packed.len()).div_ceil(ROUNDS * SERVICE_WORKGROUP);
            let uniforms = Uniforms { count: ROUNDS as u32, ..self.uniforms };
            self.dispatch(
                Entry::Spread,
                [workgroups, 1],
                uniforms,
                workgroups * SERVICE_WORKGROUP,
            )?;
        }
        let streams = groups * self.shape.invocations;
        self.dispatch(Entry::Seed, [streams.div_ceil(SERVICE_WORKGROUP), 1], self.uniforms, streams)
    }

    /// Queues a dispatch that should add `work` to the ledger.
    fn dispatch(
        &mut self,
        entry: Entry,
        workgroups: [usize; 2],
        uniforms: Uniforms,
        work: usize,
    ) -> Result<()> {
        let clear = matches!(entry, Entry::Observe).then(|| self.totals.clone());
        let phases = if matches!(entry, Entry::Advance) { uniforms.count.into() } else { 1 };
        self.submission.push(Dispatch { entry, workgroups, uniforms, clear }, phases);
        self.work_asked = self.work_asked.wrapping_add(work as u32);
        if self.submission.room() == 0 { self.submit() } else { Ok(()) }
    }

    fn submit(&mut self) -> Result<()> {
        self.submission.submit(&self.gpu, &self.module, &self.bindings)
    }

    fn run_to(&mut self, step: u64, progress: &Progress) -> Result<()> {
        let shader = &self.module.shader;
        let (phases, invocations) =
            (u64::from(shader.phases), self.uniforms.groups as usize * self.shape.invocations);
        let longest =
            if shader.dispatch_per_phase { 1 } else { (self.gpu.passes / shader.passes).max(1) };
        let workgroups = [invocations.div_ceil(shader.workgroup as usize), 1];
        let live = f64::from(self.uniforms.live_to - self.uniforms.live_from);
        while self.uniforms.step < step {
            let left =
                (step - self.uniforms.step).saturating_mul(phases) - u64::from(self.uniforms.phase);
            let count = left.min(longest.into()).min(self.submission.room());
            let uniforms = Uniforms { count: count as u32, ..self.uniforms };
            self.dispatch(
                Entry::Advance,
                workgroups,
                uniforms,
                invocations.wrapping_mul(count as usize),
            )?;
            let reached = u64::from(self.uniforms.phase) + count;
            (self.uniforms.step, self.uniforms.phase) =
                (self.uniforms.step + reached / phases, (reached % phases) as u32);
            progress
                .add(self.shape.cost * self.copies as f64 * live * count as f64 / phases as f64)?;
        }
        Ok(())
    }

    /// Counts into the `slot`th snapshot on the device.
    fn tally(&mut self, slot: usize) -> Result<()> {
        let (shader, groups, axes) =
            (&self.module.shader, self.uniforms.groups as usize, self.watch.axes.len());
        let reading_passes = shader.passes as usize + shader.group_words / GROUP;
        // Rounds save atomics on `counts`, but a small batch is better spread over the device.
        let rounds =
            (self.gpu.passes as usize / reading_passes).min(groups / 2048).clamp(1, ROUNDS);
        let observers = groups * shader.observers;
        if observers > 0 {
            self.dispatch(
                Entry::Observe,
                [observers.div_ceil(SERVICE_WORKGROUP), 1],
                self.uniforms,
                observers,
            )?;
        }
        let workgroups = (groups * GROUP).div_ceil(rounds * SERVICE_WORKGROUP);
        let counters = (slot * snapshot_words(&self.watch)) as u32;
        let uniforms = Uniforms { count: rounds as u32, counters, ..self.uniforms };
        self.dispatch(
            Entry::Tally,
            [workgroups, axes],
            uniforms,
            workgroups * axes * SERVICE_WORKGROUP,
        )
    }

    /// Finishes the queued work, checks the ledger, and reads the first `words` of a buffer.
    /// Also returns the moves made so far.
    fn checked_read(&mut self, buffer: &wgpu::Buffer, words: usize) -> Result<(Vec<u32>, u64)> {
        self.submit()?;
        let [ledger, contents] =
            self.gpu.read([(&self.ledger, 3 * LEDGER_ENTRIES), (buffer, words)])?;
        let entries = ledger.as_chunks::<3>().0;
        if entries.iter().fold(0u32, |sum, entry| sum.wrapping_add(entry[0])) != self.work_asked {
            return Err(cut_short());
        }
        Ok((contents, entries.iter().map(|entry| wide(&entry[1..])).sum()))
    }

    fn stretch(&mut self, checkpoints: &[u64], progress: &Progress) -> Result<Tally> {
        let words = snapshot_words(&self.watch);
        let mut encoder = self.gpu.device.create_command_encoder(&Default::default());
        encoder.clear_buffer(&self.counts, 0, Some(4 * (words * checkpoints.len()) as u64));
        self.gpu.queue.submit([encoder.finish()]);
        for (slot, &step) in checkpoints.iter().enumerate() {
            self.run_to(step, progress)?;
            if words > 0 {
                self.tally(slot)?;
            }
        }
        let (counters, moves) =
            self.checked_read(&self.counts.clone(), words * checkpoints.len())?;
        let snapshots =
            (0..checkpoints.len()).map(|slot| self.snapshot(&counters[slot * words..][..words]));
        Ok(Tally {
            snapshots: snapshots.collect::<Result<_>>()?,
            moves: moves - std::mem::replace(&mut self.moves_seen, moves),
        })
    }

    fn snapshot(&self, counters: &[u32]) -> Result<Snapshot> {
        let (bins, mut moments) = (self.watch.bins(), Moments::default());
        for (index, limbs) in (0..).zip(counters[2 * bins..].chunks_exact(2 * LIMBS)) {
            let join = |limbs: &[u32]| {
                limbs
                    .chunks_exact(2)
                    .rev()
                    .fold(0, |sum, limb| (sum << 16) + u128::from(wide(limb)))
            };
            moments.merge(&Bucket {
                index,
                count: wide(limbs),
                sum: join(&limbs[2..6]),
                squares: join(&limbs[6..]),
            });
        }
        let halves = [0, bins]
            .map(|first| counters[first..][..bins].iter().map(|&count| count.into()).collect());
        let snapshot = Snapshot { halves, moments };
        let live = u64::from(self.uniforms.live_to - self.uniforms.live_from);
        if self.watch.is_whole(&snapshot, live) { Ok(snapshot) } else { Err(cut_short()) }
    }
}

impl Batch for GpuBatch {
    fn streams(&mut self) -> Result<Vec<u32>> {
        let (gpu, buffer) = (self.gpu.clone(), self.streams.clone());
        Ok(gpu
            .guarded(|| {
                self.checked_read(
                    &buffer,
                    4 * self.uniforms.groups as usize * self.shape.invocations,
                )
            })?
            .0)
    }

    fn resume(&mut self, step: u64, streams: &[u32]) -> Result<()> {
        self.uniforms.step = step;
        self.gpu.clone().guarded(|| {
            // The seeding is still queued, and has to come first.
            self.submit()?;
            self.gpu.queue.write_buffer(&self.streams, 0, bytemuck::cast_slice(streams));
            Ok(())
        })
    }

    fn advance(&mut self, checkpoints: &[u64], progress: &Progress) -> Result<Tally> {
        self.gpu.clone().guarded(|| {
            let mut whole = Tally::default();
            for stretch in checkpoints.chunks(stretch_length(&self.watch)) {
                whole.extend(self.stretch(stretch, progress)?);
            }
            Ok(whole)
        })
    }

    fn states(&mut self, copy: usize) -> Result<Vec<u32>> {
        let (groups, group_words, words) =
            (self.uniforms.groups as usize, self.module.shader.group_words, self.shape.words);
        let (gpu, buffer, size) =
            (self.gpu.clone(), self.states.clone(), groups * group_words * self.copies);
        let (packed, _) = gpu.guarded(|| self.checked_read(&buffer, size))?;
        let (kernel, mut states) = (&self.kernel, vec![0; groups * GROUP * words]);
        (states.par_chunks_mut(GROUP * words).zip(packed.par_chunks(group_words * self.copies)))
            .for_each(|(states, group)| {
                kernel.unpack(&group[copy * group_words..][..group_words], states)
            });
        states.truncate(self.uniforms.live_to as usize * words);
        states.drain(..self.uniforms.live_from as usize * words);
        Ok(states)
    }
}

/// A 64-bit count from its low and high words.
fn wide(words: &[u32]) -> u64 {
    u64::from(words[0]) | u64::from(words[1]) << 32
}

fn cut_short() -> Error {
    Error::Device("the driver cut a dispatch short, so its results were thrown away; the `cpu` back end is safe from this".into())
}
