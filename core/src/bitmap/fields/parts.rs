//! Unpacks the fields of a sparse bitmap.

use super::kind::FieldType;
use crate::Damage;
use crate::format::sparse::Cursor;
use crate::span::{CHUNK_BYTES, Span};

/// Visits the parts of a sparse bitmap that hold fields of `ids`, as plain bytes, with the id of
/// their first field. Each part is whole groups of eight fields. All other fields are 0.
pub(crate) fn for_each_part(
    mut cursor: Cursor,
    kind: FieldType,
    ids: Span,
    mut visit: impl FnMut(u64, &[u8]),
) -> Result<(), Damage> {
    /// Above this many members, unpacking a whole container beats finding each.
    const CROWDED: u64 = 64;
    // Eight fields take `width` bytes.
    let group_len = u64::from(kind.width);
    let (mut group, last_group) = (ids.first / 8, ids.last / 8);
    let mut bytes = Vec::new();
    while let Some(position) = (group * 8).checked_mul(group_len).filter(|_| group <= last_group) {
        let Some((member, slot)) = cursor.next_member(position)? else { break };
        group = member / 8 / group_len;
        if group > last_group {
            break;
        }
        let chunk_end = ((slot.chunk + 1) * CHUNK_BYTES as u64 - 1) / group_len;
        let until = if slot.count() > CROWDED { chunk_end.min(last_group) } else { group };
        bytes.clear();
        bytes.resize(((until - group + 1) * group_len) as usize, 0);
        cursor.paint(group * group_len, &mut bytes)?;
        visit(group * 8, &bytes);
        if until == last_group {
            break;
        }
        group = until + 1;
    }
    Ok(())
}
