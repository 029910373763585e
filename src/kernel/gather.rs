//! Table look-ups for a row of lanes, with one bounds check for all of them.
//!
//! A check for each lane costs the path and deck kernels a tenth of their time, which is the reason
//! for the crate's only `unsafe`.

/// Replaces each index by the table's entry there. Panics if any is out of range.
#[inline(always)]
#[expect(unsafe_code)]
pub fn look_up<T: Copy + Into<u32>, const N: usize>(table: &[T], indices: &mut [u32; N]) {
    let mut greatest = 0;
    for &index in &*indices {
        greatest = greatest.max(index);
    }
    assert!((greatest as usize) < table.len());
    for index in indices {
        // SAFETY: no index is above `greatest`, and each is read before it is overwritten.
        *index = unsafe { *table.get_unchecked(*index as usize) }.into();
    }
}
