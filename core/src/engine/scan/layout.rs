//! Fits a scan to the keys as they are now: which sources guide it, and how wide its tiles are.
//! A scan is laid out afresh for each slice, so it keeps nothing that refers to the bytes.

use super::union;
use crate::engine::ops::MAX_TILE;
use crate::engine::plan::Coverage;
use crate::engine::plan::{Estimate, Opened, Program, Reading, Stretch};
use crate::kernels::LINE;
use crate::query::inputs::Key;
use crate::span::{CHUNK_BYTES, CHUNK_IDS};
use crate::{Bitmap, Span, cost};

/// Narrower tiles read memory slowly.
const NARROWEST_FAST_TILE: usize = 4096;

/// A slice can end only between tiles, and then waits for its slowest thread. So a tile should take
/// about `SLICED_TILE_WORK`. A tile of one chunk may take longer, since narrower ones read memory
/// slowly and must unpack every array. Only if it would pass `MOST_SLICED_TILE_WORK` is it made
/// narrower than a chunk.
const SLICED_TILE_WORK: f64 = 120.0 * cost::PER_MICROSECOND as f64;
const MOST_SLICED_TILE_WORK: f64 = 3000.0 * cost::PER_MICROSECOND as f64;
const MOST_SLICED_GATHERING: usize = 8192;

pub struct Layout<'a> {
    pub stretch: &'a Stretch,
    pub sources: Vec<Opened<'a>>,
    /// The scan visits only the ids at which one of these sources may have a member.
    pub guides: Vec<usize>,
    /// Whether ids that are in no source can change the result. Every source is then a guide.
    pub skipped_ids_matter: bool,
    /// The ids of the stretch that some guide reaches.
    pub extent: Option<Span>,
    /// The last id that a plain guide reaches. Up to it, every window is visited.
    pub plain_last: Option<u64>,
    /// The bytes in a row, which are a power of two. `plain_tile` is for the windows up to
    /// `plain_last`, and `sparse_tile` for all other tiles.
    pub plain_tile: usize,
    pub sparse_tile: usize,
    /// The width of every tile, if the scan takes the shortcut of [`union`].
    pub union_tile: Option<usize>,
    /// Windows start and end on multiples of this many bytes.
    pub alignment: usize,
    /// A chunk in which the guides have no more members than this is gathered.
    pub gather_limit: u64,
    /// The most ids in a gathered tile.
    pub gather_capacity: usize,
}

impl<'a> Layout<'a> {
    pub fn of_all(program: &'a Program, keys: &[Key<'a>], is_sliced: bool) -> Vec<Self> {
        program.stretches.iter().map(|stretch| Self::new(stretch, keys, is_sliced)).collect()
    }

    fn new(stretch: &'a Stretch, keys: &[Key<'a>], is_sliced: bool) -> Self {
        let sources: Vec<_> = stretch.sources.iter().map(|source| source.open(keys)).collect();
        let (mut guides, skipped_ids_matter) = (Vec::new(), stretch.bound.background());
        if skipped_ids_matter {
            guides.extend(0..sources.len());
        } else {
            stretch.bound.guides(&|source| sources[source].size(), &mut guides);
            // A bound may name an output twice.
            guides.sort_unstable();
            guides.dedup();
        }
        let guiding = || guides.iter().map(|&guide| &sources[guide]);
        let last = guiding().map(|source| source.ids().last).max();
        let extent = last.and_then(|last| stretch.span.intersect(Span { first: 0, last }));
        let plain_last =
            guiding().filter(|source| !source.is_sparse()).map(|source| source.ids().last).max();

        let mut widest = tile_for_cache(stretch.load.rows + 1);
        if is_sliced {
            widest = widest.min(tile_for_slices(stretch, &sources));
        }
        let sparse_sources = sources.iter().filter(|source| source.is_sparse()).count();
        let sparse_tile = widest.min(CHUNK_BYTES);
        // A sparse source must be unpacked to fill a tile wider than a chunk, which pays only if at
        // most a quarter of the sources are sparse. Stored numbers are always read a chunk at a
        // time.
        let is_by_chunk = sparse_sources * 4 > sources.len()
            || sources.iter().any(|source| matches!(source.reading, Reading::Numbers(_)));
        let plain_tile = if is_by_chunk { sparse_tile } else { widest };
        let gather_capacity =
            (sparse_tile * 8).min(if is_sliced { MOST_SLICED_GATHERING } else { usize::MAX });
        Self {
            stretch,
            guides,
            skipped_ids_matter,
            extent,
            plain_last,
            plain_tile,
            sparse_tile,
            union_tile: union::tile_for(&stretch.outputs, &sources, widest),
            alignment: if sparse_sources > 0 { sparse_tile } else { LINE },
            gather_limit: stretch
                .load
                .ids_worth_gathering(sources.len())
                .min(gather_capacity as u64),
            gather_capacity,
            sources,
        }
    }

    pub fn estimate(&self) -> Estimate {
        let Some(extent) = self.extent else { return Estimate::default() };
        let plain = self.plain_last.and_then(|last| extent.intersect(Span { first: 0, last }));
        let plain_bytes = plain.map_or(0, |ids| (ids.last - ids.first) / 8 + self.alignment as u64);
        let mut coverage = Coverage {
            extent,
            plain_bytes: plain_bytes as f64,
            plain_tile: self.plain_tile,
            containers: 0.0,
            members: 0.0,
            sparse_tile: self.sparse_tile,
        };
        for &guide in self.guides.iter().filter(|_| plain != Some(extent)) {
            if let Bitmap::Sparse(sparse) = self.sources[guide].bitmap {
                coverage.containers += sparse.containers() as f64;
                coverage.members += sparse.count() as f64;
            }
        }
        coverage.estimate(&self.sources, self.stretch.load)
    }

    /// Chunk boundaries, ascending, that cut the scan into about `parts` parts of equal work.
    pub fn cuts(&self, parts: usize) -> Vec<u64> {
        let guides = self.guides.iter().map(|&guide| &self.sources[guide]);
        let Some((largest, ids)) = guides.max_by_key(|source| source.size()).zip(self.extent)
        else {
            return Vec::new();
        };
        if let Bitmap::Sparse(sparse) = largest.bitmap
            && sparse.containers() < ids.chunk_count() * largest.width() / 2
        {
            let first_id = |chunk: &u64| chunk / largest.width() * CHUNK_IDS;
            let mut cuts: Vec<_> = sparse.quantiles(parts).iter().map(first_id).collect();
            cuts.sort_unstable();
            return cuts;
        }
        // Parts are whole tiles if there are enough of them, since narrow tiles read slowly.
        let share = (ids.last - ids.first) / parts as u64;
        let unit = (1 << (ids.last - ids.first).max(4).ilog2() >> 1)
            .clamp(CHUNK_IDS, (self.plain_tile as u64 * 8).max(CHUNK_IDS));
        (1..parts as u64).map(|part| (ids.first + part * share) / unit * unit).collect()
    }
}

/// The work of one pass of `program` over `keys`.
pub fn estimate(program: &Program, keys: &[Key]) -> Estimate {
    program.stretches.iter().map(|stretch| Layout::new(stretch, keys, false).estimate()).sum()
}

/// A span that holds every id that can change the result of `program`.
pub fn extent(program: &Program, keys: &[Key]) -> Option<Span> {
    let mut extents = Layout::of_all(program, keys, false).into_iter().filter_map(|layout| {
        if layout.skipped_ids_matter { Some(layout.stretch.span) } else { layout.extent }
    });
    let lowest = extents.next()?;
    Some(Span { first: lowest.first, last: extents.next_back().unwrap_or(lowest).last })
}

/// The width of a tile of which `rows` rows are held at once. They should stay in a core's own
/// cache, so tiles become narrow enough to be slow only to bound the memory.
fn tile_for_cache(rows: usize) -> usize {
    let width = ((768 << 10) / rows).max(((4 << 20) / rows).min(NARROWEST_FAST_TILE));
    1 << width.clamp(LINE, MAX_TILE).ilog2()
}

fn tile_for_slices(stretch: &Stretch, sources: &[Opened]) -> usize {
    let (load, len) = (stretch.load, CHUNK_BYTES);
    let reading: u64 = sources.iter().map(Opened::weight).sum();
    let per_byte = (load.sure_work(len, 0) + load.optional_work(len)) / len as f64 + reading as f64;
    let narrow = ((MOST_SLICED_TILE_WORK / per_byte) as usize).clamp(8 * LINE, CHUNK_BYTES);
    1 << ((SLICED_TILE_WORK / per_byte) as usize).clamp(narrow, MAX_TILE).ilog2()
}
