//! Describing and verifying a value of any encoding.

use bitmill_core::bloom::Filter;
use bitmill_core::format::sparse::Kind;
use bitmill_core::{Bitmap, Encoding, Result, Span, tasks};

use super::notes;
use crate::jobs;
use crate::request::spec::{Cost, READ_KEY, Term};
use crate::request::{Command, Reply, Request, Spec};
use crate::server::Keyspace;

pub static INFO: Command = Spec::new(c"BM.INFO", Cost::SCAN, &[Term::Key(READ_KEY)])
    .summary("Describes a bitmap, a number key or a Bloom filter.")
    .reads(info);

fn info(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let name = request.key()?;
    let Some(bytes) = keyspace.read(name)? else { return Ok(Reply::Nil) };
    let (encoding, (count, particulars)) = if Encoding::of(bytes) == Encoding::Bloom {
        (Encoding::Bloom.name(), of_filter(Filter::open(bytes)?)?)
    } else {
        let bitmap = Bitmap::open(bytes)?;
        (bitmap.encoding_name(), of_bitmap(bitmap)?)
    };
    let common =
        [("encoding", encoding.into()), ("count", count.into()), ("bytes", bytes.len().into())];
    let notes = ("notes", notes::on_value(name.bytes(), bytes));
    Ok(Reply::map(common.into_iter().chain(particulars).chain([notes])))
}

type Particulars = Vec<(&'static str, Reply)>;

fn of_bitmap(bitmap: Bitmap) -> Result<(u64, Particulars)> {
    let mut fields = vec![
        ("length", bitmap.length().into()),
        ("min", bitmap.select(0)?.into()),
        ("max", bitmap.last()?.into()),
    ];
    if let Bitmap::Sparse(sparse) = bitmap {
        fields.extend([
            ("containers", sparse.containers().into()),
            ("array-containers", sparse.containers_of(&[Kind::Inline, Kind::Array])?.into()),
            ("run-containers", sparse.containers_of(&[Kind::Runs])?.into()),
            ("bitset-containers", sparse.containers_of(&[Kind::Bitset])?.into()),
            ("packed-bytes", sparse.packed_size().into()),
        ]);
    }
    fields.extend(bitmap.decimals().map(|places| ("decimals", u64::from(places.get()).into())));
    Ok((bitmap.count(Span::ALL)?, fields))
}

fn of_filter(filter: Filter) -> Result<(u64, Particulars)> {
    let fill = filter.fill()?;
    let fields = vec![
        ("capacity", filter.capacity().into()),
        ("filters", filter.layer_count().into()),
        ("fill", Reply::Double(fill.share)),
        ("estimated-items", fill.estimated_items.into()),
        ("error-rate", Reply::Double(fill.error_rate)),
        ("max-error-rate", Reply::Double(filter.parameters().error)),
    ];
    Ok((filter.items(), fields))
}

pub static VERIFY: Command = Spec::new(c"BM.VERIFY", Cost::SCAN, &[Term::Key(READ_KEY)])
    .summary("Checks every byte of a value's structure.")
    .reads(verify);

/// A missing key is an empty bitmap, and any plain string is a sound one.
fn verify(request: &Request, keyspace: &Keyspace) -> Result<Reply> {
    let bytes = keyspace.read(request.key()?)?.unwrap_or_default();
    if Encoding::of(bytes) == Encoding::Bloom {
        Filter::open(bytes)?.fill()?;
        return Ok(Reply::OK);
    }
    jobs::read(request, keyspace, |planner, _| Ok(tasks::verify(planner)))
}
