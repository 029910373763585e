//! Readings of a state that is one number: the number itself, or an entry in a table of states.

use crate::kernel::Reading;
use crate::kernel::gather::look_up;
use crate::kernel::source::ShaderText;

/// The reading that is the state's own number. Reading k > 0 comes from the kth table.
pub const STATE: Reading = Reading(0);

#[derive(Clone, Default)]
pub struct Lookups {
    tables: Vec<Vec<u32>>,
}

impl Lookups {
    /// Adds a table with an entry for each state, and returns its reading.
    pub fn add(&mut self, table: Vec<u32>) -> Reading {
        self.tables.push(table);
        Reading::at(self.tables.len())
    }

    pub fn observe<const N: usize>(
        &self,
        states: &[u32; N],
        wanted: &[Reading],
        visit: &mut dyn FnMut(&[u32]),
    ) {
        for &reading in wanted {
            let mut values = *states;
            if reading != STATE {
                look_up(&self.tables[reading.index() - 1], &mut values);
            }
            visit(&values);
        }
    }

    pub fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        let source = source
            .count("LOOKUPS_AT", tables.len())
            .count("LOOKUP_LENGTH", self.tables.first().map_or(0, Vec::len))
            .code(include_str!("../../../shaders/numbered/lookups.wgsl"));
        tables.extend(self.tables.iter().flatten());
        source
    }
}
