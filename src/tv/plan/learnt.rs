//! Statistics that a pilot has learnt, as a plan stores them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::formula::{Formula, Scope, Variables};

/// A statistic that a plan adds to the model's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LearntStatistic {
    pub name: String,
    /// In the coordinates `x1`, `x2`, ….
    pub formula: String,
}

impl LearntStatistic {
    pub fn parsed(&self, dim: usize) -> Result<(String, Formula)> {
        let constants = &BTreeMap::new();
        let scope = Scope { constants, variables: Variables::Point(dim), data: None };
        Ok((self.name.clone(), Formula::parse("plan", &self.formula, &scope)?))
    }
}
