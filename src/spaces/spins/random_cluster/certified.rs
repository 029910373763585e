//! Certified draws from any spin system that has a random-cluster model.

use std::sync::Arc;

use super::bounds::Bounds;
use super::{BondGraph, USUAL_BOND_WORK};
use crate::backend::{Engine, HostDraws};
use crate::error::Result;
use crate::kernel::random::Stream;
use crate::memory;
use crate::model::certified::{Certification, Certified, Certifier};

/// Memory for each bond, while the graph is built.
const BOND_BYTES: f64 = 64.0;

/// A system whose bonds all favour equal colours, perhaps once some sites' colours are renamed.
pub trait RandomClusterModel: Send + Sync + 'static {
    fn sites(&self) -> u32;

    fn colours(&self) -> u32;

    /// The bonds, as [`BondGraph::new`] takes them.
    fn bonds(&self) -> impl Iterator<Item = (u32, u32, f64)>;

    /// Writes the state in which each of these clusters has a random colour.
    fn paint(&self, clusters: Bounds, stream: &mut Stream, state: &mut [u32]);
}

/// Exact draws, which are the model's clusters with their colours.
pub struct ByClusters<M>(pub Arc<M>);

impl<M: RandomClusterModel> Certifier for ByClusters<M> {
    fn prepare(&self, _: f64, engine: &Engine) -> Result<Certification> {
        let model = self.0.clone();
        let declined = |reason: &str| Ok(Certification::Declined(reason.into()));
        if memory::check("size", BOND_BYTES * model.bonds().count() as f64, "").is_err() {
            return declined("random-cluster draws of so many bonds would not fit in memory");
        }
        let graph = BondGraph::new(model.sites(), &Vec::from_iter(model.bonds()), model.colours());
        let Some(pace) = graph.pace(|| engine.progress().check())? else {
            return declined("one random-cluster draw would take over ten seconds");
        };
        let draws = HostDraws::long(pace.work, move |stream, state, progress| {
            let clusters = graph.clusters(pace.depth, stream, || progress.check())?;
            model.paint(clusters, stream, state);
            Ok(())
        });
        Ok(Certification::Granted(Certified { draws: Arc::new(draws), error: 0.0 }))
    }

    fn rough_cost(&self) -> f64 {
        USUAL_BOND_WORK * self.0.bonds().count().max(self.0.sites() as usize) as f64
    }
}
