//! From the bits of the lanes that match to their ids.

use fearless_simd::{Level, dispatch};

use crate::index::lanes::{ID_BLOCK, Lanes};

pub(super) fn write_ids(lanes: &Lanes, level: Level, matched: &[u64], ids: &mut Vec<u32>) {
    ids.reserve(lanes.ids.len());
    let room = ids.spare_capacity_mut();
    let written = dispatch!(level, _ => {
        let mut written = 0;
        for (&(mut word), starts) in matched.iter().zip(lanes.starts.array_windows::<65>().step_by(64)) {
            // Neighbouring lanes have neighbouring ids, so a run of bits is one copy.
            while word != 0 {
                let after = word.wrapping_add(word & word.wrapping_neg());
                let (start, end) = (starts[word.trailing_zeros() as usize] as usize, starts[after.trailing_zeros() as usize] as usize);
                word &= after;
                for offset in (0..end - start).step_by(ID_BLOCK) {
                    room[written + offset..][..ID_BLOCK].write_copy_of_slice(&lanes.ids[start + offset..][..ID_BLOCK]);
                }
                written += end - start;
            }
        }
        written
    });
    // SAFETY: the runs were copied end to end into the first `written` spare places.
    unsafe { ids.set_len(ids.len() + written) };
}
