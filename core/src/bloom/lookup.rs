//! Looks items up. "Absent" is only ever answered from a block whose checksum agrees.

use super::block::{ALTERED_BLOCK, block_at, is_sound, prefetch_block};
use super::burst::{BURST, Findings, Subset, everyone, for_each};
use super::filter::Filter;
use super::probe::Item;
use super::screen::Screen;
use crate::Damage;

/// Layers older than this many are small enough to stay in the cache, or too many to wait for.
const LARGE_LAYERS: usize = 12;

impl Filter<'_> {
    /// Whether the item may be in the filter.
    #[inline]
    pub fn contains(&self, item: Item) -> Result<bool, Damage> {
        let findings = self.search(self.layers.len(), &[item], 1);
        if findings.damaged == 0 { Ok(findings.present != 0) } else { Err(ALTERED_BLOCK) }
    }

    /// Sets the flag of each item that may be in the filter. Items already flagged are skipped.
    pub fn flag_present(&self, items: &[Item], flags: &mut [bool]) -> Result<(), Damage> {
        for (burst, flags) in items.chunks(BURST).zip(flags.chunks_mut(BURST)) {
            let flagged = flags.iter().rfold(0, |subset, &flag| subset << 1 | Subset::from(flag));
            let findings = self.search(self.layers.len(), burst, everyone(burst.len()) & !flagged);
            if findings.damaged != 0 {
                return Err(ALTERED_BLOCK);
            }
            for_each(findings.present, |item| flags[item] = true);
        }
        Ok(())
    }

    /// Looks for the `wanted` items of a burst in the first `depth` of bitmill's own layers, and
    /// in the adopted ones. The newest layer is tried first, since it holds the most items.
    #[inline(always)]
    pub(super) fn search(&self, depth: usize, burst: &[Item], wanted: Subset) -> Findings {
        let mut findings = match burst {
            [item] if wanted != 0 => self.search_for_one(depth, item),
            _ => self.search_for_many(depth, burst, wanted),
        };
        if let Some(adopted) = &self.adopted {
            adopted.search(self.bytes, burst, wanted, &mut findings);
        }
        findings
    }

    /// A lone item has no others to share its wait for memory with, but its layers can share one.
    #[inline(always)]
    fn search_for_one(&self, depth: usize, item: &Item) -> Findings {
        for (index, layer) in self.layers[..depth].iter().enumerate().rev().take(LARGE_LAYERS) {
            // The newest layer is the likeliest to have the item, and to need its second line.
            for line in 0..if index + 1 == self.layers.len() { layer.lines } else { 1 } {
                prefetch_block(self.bytes, layer.offset_of(line, item.seed.probes(index, line)));
            }
        }
        'layers: for (index, layer) in self.layers[..depth].iter().enumerate().rev() {
            for line in 0..layer.lines {
                let probes = item.seed.probes(index, line);
                let block = block_at(self.bytes, layer.offset_of(line, probes));
                if !probes.are_set(block, layer.probes) {
                    if is_sound(block) {
                        continue 'layers;
                    }
                    return Findings { present: 0, damaged: 1 };
                }
            }
            return Findings { present: 1, damaged: 0 };
        }
        Findings::default()
    }

    /// Nearly every absent item fails in a layer's first line, so its second is seldom fetched.
    fn search_for_many(&self, depth: usize, burst: &[Item], wanted: Subset) -> Findings {
        let mut findings = Findings::default();
        // With one layer most items may be present, and a screen would only delay their full test.
        let screen = (self.layers.len() > 1).then(|| Screen::new(burst));
        for (index, &layer) in self.layers[..depth].iter().enumerate().rev() {
            let mut candidates = findings.undecided(wanted);
            if let Some(screen) = &screen {
                candidates = screen.keep_possible(self.bytes, index, layer, candidates);
            }
            for line in 0..layer.lines {
                candidates = findings.sift(
                    self.bytes,
                    candidates,
                    |item| layer.offset_of(line, burst[item].seed.probes(index, line)),
                    |item, block| burst[item].seed.probes(index, line).are_set(block, layer.probes),
                );
            }
            findings.present |= candidates;
        }
        findings
    }
}
