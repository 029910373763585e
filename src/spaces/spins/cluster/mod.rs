//! Moves that recolour whole clusters of sites, for any target that is [`Clustered`].
//!
//! Each bond that the state satisfies is *opened* with chance 1 − e^(−strength), and open bonds join
//! sites into clusters. Given the open bonds, every colouring that satisfies them all is equally likely
//! (Edwards and Sokal 1988), so clusters may be recoloured freely. A field is a bond to the *ghost*, a
//! site whose colour never changes.

mod bonds;
mod chances;
mod colourings;
pub mod swendsen_wang;
pub mod wolff;

use std::sync::Arc;

use fearless_simd::Level;

use crate::error::{Error, Result};
use crate::kernel::source::ShaderText;
use crate::kernel::{Reading, States};
use crate::model::Model;
use crate::model::family::{Start, Statistic};
use crate::model::moves::Move;
use crate::model::sampled::Sampled;
use crate::model::target::{StateList, Target};
use crate::spec::Value;
use crate::spec::settings::Settings;

pub use bonds::{ClusterBond, ClusterBonds};
pub use colourings::LANES;

/// The most sites. A thread's scratch space has 64 bytes for each.
const MAX_SITES: u32 = 1 << 21;

/// A target whose states colour some sites, and whose weight is a product over bonds.
pub trait Clustered: Target + StateList {
    /// How many sites are free.
    fn free_sites(&self) -> u32;

    /// Its bonds and fields, or why a cluster move cannot keep its law.
    fn bonds_to_open(&self) -> Result<ClusterBonds>;

    /// Reads one of the target's own starts. No cluster move names any.
    fn read_own_start(&self, settings: &mut Settings, value: &Value) -> Result<Start>;

    /// What reads states for a cluster move, and the statistics that it reads. Recolouring a large
    /// cluster changes most statistics at once, so some must be blind to the colours' names.
    fn reader(&self, readout: &Self::Readout) -> Result<(Box<dyn Reader>, Vec<Statistic>)>;

    /// Starts with few satisfied bonds, from which clusters are small and slow to grow.
    fn disordered_starts(&self) -> Vec<Start>;
}

/// Takes a target's readings from the states of a cluster kernel.
pub trait Reader: Send + Sync {
    /// Hands `visit` each of the `wanted` readings in turn, of the first [`LANES`] states.
    fn observe(
        &self,
        simd: Level,
        states: States,
        wanted: &[Reading],
        visit: &mut dyn FnMut(&[u32]),
    );

    /// The totals that the shader keeps as a state's first derived words. Their number is fixed.
    fn totals(&self, state: &[u32]) -> Vec<u32>;

    /// Defines `observe(reading)`; `fetch_totals()` and `flush_totals()`, which come before and after a
    /// dispatch's steps; and `record(site, own, next)`. That is called for each site of the first copy in
    /// turn, just after it has gone from its own colour to the next, which may be the same.
    fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText;
}

/// The model of a target and the move that `read` makes.
fn assemble<T: Clustered, M: Move<T>>(
    settings: &mut Settings,
    target: T,
    read: fn(&mut Settings, ClusterBonds) -> Result<M>,
) -> Result<Model> {
    check_keys(settings, target.free_sites())?;
    let by = read(settings, target.bonds_to_open()?)?;
    Model::assemble(settings, Sampled::new(target, by), |chain, settings, value| {
        chain.target.read_own_start(settings, value)
    })
}

/// Refuses what no cluster move can do with a system of so many sites.
fn check_keys(settings: &Settings, sites: u32) -> Result<()> {
    if settings.has("ladder") {
        return Err(Error::input(
            "ladder",
            "its replicas make single-site sweeps; leave out `move`",
        ));
    }
    if sites > MAX_SITES {
        let problem =
            format!("a cluster move takes at most {MAX_SITES} sites, and there are {sites}");
        return Err(Error::input("move", problem));
    }
    Ok(())
}

/// The kernel's own parts, which both moves have.
struct Parts {
    bonds: Arc<ClusterBonds>,
    reader: Box<dyn Reader>,
}
