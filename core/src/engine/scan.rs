//! Plans a pass over sources: how wide its tiles are, what it costs, and how it splits over
//! threads.

use std::ops::ControlFlow;

use super::algebra::MAX_TILE;
use super::plan::Plan;
use super::source::Source;
use super::tile::Tile;
use super::{Engine, walk};
use crate::kernels::LINE;
use crate::span::{CHUNK_BYTES, CHUNK_IDS};
use crate::{Bitmap, Result, Span};

/// The work of gathering one scattered id.
const GATHER_WORK: f64 = 500.0;
/// The work of starting one pass over a tile, and of asking one source for it.
const PASS_WORK: f64 = 600.0;
const FETCH_WORK: f64 = 100.0;

/// What a sink does with each tile, beyond reading its sources.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// How many rows it keeps at once.
    pub rows: usize,
    /// How many times it combines two cached rows into a third. Counting costs half of that.
    pub passes: f64,
}

impl Load {
    /// Of jobs that each let go of their rows before the next.
    pub fn in_turn(loads: impl Iterator<Item = Self>) -> Self {
        loads.fold(Self::default(), |a, b| Self {
            rows: a.rows.max(b.rows),
            passes: a.passes + b.passes,
        })
    }
}

impl std::ops::Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, passes: self.passes + other.passes }
    }
}

impl std::iter::Sum for Load {
    fn sum<I: Iterator<Item = Self>>(loads: I) -> Self {
        loads.fold(Self::default(), |a, b| a + b)
    }
}

pub struct Scan<'a> {
    pub(super) sources: Vec<Source<'a>>,
    /// The scan visits only the ids at which one of these sources may have a member.
    pub(super) drivers: Vec<usize>,
    /// The ids that can matter: `None` if there are none.
    pub extent: Option<Span>,
    /// The last id that a plain driver reaches. Up to it, every window is visited.
    pub(super) plain_last: Option<u64>,
    /// In bytes, and a power of two: for windows up to `plain_last`, and for all other tiles.
    pub(super) plain_tile: usize,
    pub(super) sparse_tile: usize,
    /// Windows start and end on multiples of this many bytes.
    pub(super) grain: usize,
    /// A chunk in which the drivers have no more members than this is gathered.
    pub(super) gather_limit: u64,
    pub work: u64,
}

impl<'a> Scan<'a> {
    /// A scan of every id in `span` at which `bound` is true. Its background is false.
    pub fn of_plan(sources: Vec<Source<'a>>, bound: &Plan, span: Span, load: Load) -> Self {
        let mut drivers = Vec::new();
        bound.drivers(&|source| sources[source].bitmap.size(), &mut drivers);
        Self::new(sources, drivers, span, load)
    }

    /// A scan of every id in `span` at which any source has data.
    pub fn of_all(sources: Vec<Source<'a>>, span: Span, load: Load) -> Self {
        let drivers = (0..sources.len()).collect();
        Self::new(sources, drivers, span, load)
    }

    fn new(sources: Vec<Source<'a>>, drivers: Vec<usize>, span: Span, load: Load) -> Self {
        let is_sparse = |source: &&Source| matches!(source.bitmap, Bitmap::Sparse(_));
        let driving = || drivers.iter().map(|&driver| &sources[driver]);
        let last = driving().map(|source| source.ids().last).max();
        let extent = last.and_then(|last| span.intersect(Span { first: 0, last }));
        let plain_last =
            driving().filter(|source| !is_sparse(source)).map(|source| source.ids().last).max();

        let sparse_sources = sources.iter().filter(is_sparse).count();
        let widest = tile_for(load.rows + 1);
        let sparse_tile = widest.min(CHUNK_BYTES);
        // A sparse source must be unpacked to fill a wide tile, which pays only for a minority.
        let plain_tile = if sparse_sources * 4 > sources.len() { sparse_tile } else { widest };
        let grain = if sparse_sources > 0 { sparse_tile } else { LINE };
        let chunk_work = load.passes * CHUNK_BYTES as f64 / 2.0 + sources.len() as f64 * FETCH_WORK;
        let gather_limit = ((chunk_work / GATHER_WORK) as u64).min(sparse_tile as u64 * 8);

        let mut scan = Self {
            sources,
            drivers,
            extent,
            plain_last,
            plain_tile,
            sparse_tile,
            grain,
            gather_limit,
            work: 0,
        };
        scan.work = extent.map_or(0, |extent| scan.estimate(extent, load) as u64);
        scan
    }

    fn estimate(&self, extent: Span, load: Load) -> f64 {
        let plain = self.plain_last.and_then(|last| extent.intersect(Span { first: 0, last }));
        let plain_bytes =
            plain.map_or(0.0, |span| ((span.last - span.first) / 8 + self.grain as u64) as f64);
        let (mut containers, mut members) = (0.0, 0.0);
        for &driver in self.drivers.iter().filter(|_| plain != Some(extent)) {
            if let Bitmap::Sparse(sparse) = self.sources[driver].bitmap {
                containers += sparse.containers() as f64;
                members += sparse.count() as f64;
            }
        }
        // A chunk is either gathered or handled whole, whichever is cheaper.
        let chunks = f64::min(containers, extent.chunk_count() as f64);
        let bytes = plain_bytes + chunks * CHUNK_BYTES as f64;
        let per_tile = load.passes * PASS_WORK + self.sources.len() as f64 * FETCH_WORK;
        let per_byte = |tile: usize| load.passes / 2.0 + per_tile / tile as f64;
        let whole = chunks * CHUNK_BYTES as f64 * per_byte(self.sparse_tile);
        let gathered = members * (GATHER_WORK + per_byte(self.sparse_tile) / 8.0);
        let reading =
            |source: &Source| source.work(extent).min(bytes * source.width() as f64 * 32.0);
        plain_bytes * per_byte(self.plain_tile)
            + whole.min(gathered)
            + self.sources.iter().map(reading).sum::<f64>()
    }

    /// The drivers have no more members than this.
    pub fn most_ids(&self) -> f64 {
        let most = |&driver: &usize| match self.sources[driver].bitmap {
            Bitmap::Plain(bytes) => bytes.len() as f64 * 8.0,
            Bitmap::Sparse(sparse) => sparse.count() as f64,
        };
        self.drivers.iter().map(most).sum()
    }

    /// Ids at which to cut the scan into about `parts` parts of equal work.
    pub fn cuts(&self, parts: usize) -> Vec<u64> {
        let drivers = self.drivers.iter().map(|&driver| &self.sources[driver]);
        let largest = drivers.max_by_key(|source| source.bitmap.size());
        largest
            .zip(self.extent)
            .map_or(Vec::new(), |(source, ids)| cuts(source.bitmap, source.width(), ids, parts))
    }

    /// Visits the tiles within `span` in order, until `visit` breaks.
    pub fn walk(
        &self,
        span: Span,
        visit: impl FnMut(&Tile) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        match self.extent.and_then(|extent| extent.intersect(span)) {
            Some(span) => walk::walk(self, span, visit),
            None => Ok(ControlFlow::Continue(())),
        }
    }

    /// Has `count` add each tile's share to `cells` totals, on as many threads as it is worth.
    pub fn tally(
        &self,
        engine: &Engine,
        cells: usize,
        count: impl Fn(&Tile, &mut [u64]) + Sync,
    ) -> Result<Vec<u64>> {
        // Each part has totals of its own, which for a large table outweigh better balance.
        let parts =
            engine.parts_for(self.work).min(engine.workers.threads().max((1 << 20) / cells.max(1)));
        let shares = engine.run(Span::ALL.split(self.cuts(parts)), |part| {
            let mut totals = vec![0; cells];
            let _ = self.walk(part, |tile| {
                count(tile, &mut totals);
                ControlFlow::Continue(())
            })?;
            Ok(totals)
        })?;
        let add = |mut sum: Vec<u64>, share: Vec<u64>| {
            sum.iter_mut().zip(share).for_each(|(total, more)| *total += more);
            sum
        };
        Ok(shares.into_iter().reduce(add).expect("there is always one part"))
    }
}

/// The width of a tile of which `rows` rows are alive at once. They should stay in a core's own
/// cache, but tiles under 4 KiB read memory slowly, so they go below it only to bound the memory.
fn tile_for(rows: usize) -> usize {
    let width = ((768 << 10) / rows).max(((4 << 20) / rows).min(4096));
    1 << width.clamp(LINE, MAX_TILE).ilog2()
}

/// Chunk boundaries that cut the data of `ids` into about `parts` equal parts, ascending.
pub fn cuts(bitmap: Bitmap, width: u64, ids: Span, parts: usize) -> Vec<u64> {
    if parts < 2 {
        return Vec::new();
    }
    if let Bitmap::Sparse(sparse) = bitmap
        && sparse.containers() < ids.chunk_count() * width / 2
    {
        let mut cuts: Vec<_> =
            sparse.quantiles(parts).iter().map(|chunk| chunk / width * CHUNK_IDS).collect();
        cuts.sort_unstable();
        return cuts;
    }
    // Whole tiles where there are enough of them, since narrow ones read slowly.
    let share = (ids.last - ids.first) / parts as u64;
    let grain =
        (1 << (ids.last - ids.first).max(4).ilog2() >> 1).clamp(CHUNK_IDS, MAX_TILE as u64 * 8);
    (1..parts as u64).map(|part| (ids.first + part * share) / grain * grain).collect()
}
