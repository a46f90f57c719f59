//! Matches the twigs of structure alone: element names, `*`, `//`, branches and `not()`.
//!
//! Such a twig has no rare value to wait for, and a message may match thousands of them. So each distinct twig is
//! one bit, its *lane*, and all lanes are worked out together. The twigs are put in normal form (`normal`) and sorted,
//! so that equal ones share a lane and like ones are neighbours:
//!
//! ```text
//! subscriptions                        lane  twig        ids    <a><b/></a>
//! 7: /a/b           9: /a[b][c]        0     /a/b        7, 4   1
//! 4: /a[b][*]                          1     /a[b][c]    9      0
//! ```
//!
//! `search` chooses among three ways to get that last column, and `ids` then turns its bits into ids.
//!
//! | Way | Reads | Serves |
//! |---|---|---|
//! | `compiled` | a cache that `compiler` fills from the `groups` | messages whose label paths have come before |
//! | `sets` | the `parts` that twigs share | other short messages, if there are many twigs |
//! | `sweep` | the `groups` | any message, in linear time |

mod compiled;
mod compiler;
mod groups;
mod ids;
mod normal;
mod parts;
mod search;
mod sets;
mod sweep;

use fearless_simd::Level;

use crate::plan::twig::Twig;
use crate::plan::{Class, Symbol, Symbols};
use crate::support::grouping::Groups;
use crate::support::paged_bits::PagedBits;
use crate::tuning::Threshold;
use groups::{BITS, Group, GroupBuilder};
use ids::Ids;
use normal::NormalForm;
use parts::{Parts, PartsBuilder};
pub(super) use search::{LaneScratch, LaneSearch};

pub(crate) struct Lanes {
    groups: Vec<Group>,
    /// For each symbol, the groups that test for it, in ascending order, and its row in each.
    rows_of: Groups<(u32, u16)>,
    /// With few twigs a sweep is quicker than sets, and the parts are not built.
    parts: Option<Parts>,
    ids: Ids,
}

impl Lanes {
    pub(super) fn build(twigs: &[(Twig, &[u32])], symbols: &Symbols) -> Self {
        let mut steps = Vec::with_capacity(twigs.iter().map(|(twig, _)| twig.size()).sum());
        let mut sorted = Vec::with_capacity(twigs.len());
        for &(twig, ids) in twigs {
            let start = steps.len();
            normal::write(twig, &mut steps);
            sorted.push((NormalForm::at(&steps, start).rank(), start, ids));
        }
        let form = |start: usize| NormalForm::at(&steps, start);
        sorted.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| form(a.1).cmp(&form(b.1))));

        let (mut groups, mut rows_of, mut starts, mut ids) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let has_many = twigs.len() >= Threshold::FewestForSets.get();
        let mut parts = has_many.then(|| PartsBuilder::new(symbols.len(), steps.len()));
        let mut lanes = sorted.chunk_by(|a, b| a.0 == b.0 && form(a.1) == form(b.1)).peekable();
        while lanes.peek().is_some() {
            let mut group = GroupBuilder::default();
            for lane in 0..BITS {
                starts.push(ids.len() as u32);
                let Some(equal) = lanes.next_if(|_| group.has_room()) else { continue };
                group.lay(0, lane, form(equal[0].1));
                if let Some(parts) = &mut parts {
                    parts.add(starts.len() as u32 - 1, form(equal[0].1));
                }
                equal.iter().for_each(|(_, _, own)| ids.extend_from_slice(own));
            }
            let (group, rows) = group.finish(symbols);
            rows_of.extend(rows.into_iter().map(|(symbol, row)| (symbol.0, (groups.len() as u32, row))));
            groups.push(group);
        }
        let rows_of = Groups::new(symbols.len(), rows_of.into_iter());
        Self { groups, rows_of, parts: parts.map(PartsBuilder::finish), ids: Ids::new(starts, ids) }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.groups.is_empty()
    }

    /// Returns the narrowest test of any twig that a name passes. No twig tells apart two names that share it.
    fn narrowest(&self, class: Class) -> Symbol {
        class.nested().find(|symbol| !self.rows_of.get(symbol.0 as usize).is_empty()).unwrap_or(Symbol::ANY)
    }

    /// Returns the row of a name in one group.
    fn row(&self, group: usize, class: Class) -> u16 {
        let row_of = |symbol: Symbol| {
            let rows = self.rows_of.get(symbol.0 as usize);
            rows.binary_search_by_key(&(group as u32), |row| row.0).ok().map(|at| rows[at].1)
        };
        class.nested().find_map(row_of).unwrap_or(0)
    }

    /// Appends the ids of the lanes whose bits are set, less those that `mask` lacks.
    pub(super) fn write_ids(&self, level: Level, matched: &[u64], mask: Option<&PagedBits>, ids: &mut Vec<u32>) {
        self.ids.write(level, matched, mask, ids);
    }

    pub(crate) fn all_ids(&self) -> &[u32] {
        self.ids.all()
    }

    pub(super) fn memory(&self) -> usize {
        let groups: usize = self.groups.iter().map(Group::memory).sum();
        groups + self.rows_of.memory() + self.parts.as_ref().map_or(0, Parts::memory) + self.ids.memory()
    }
}
