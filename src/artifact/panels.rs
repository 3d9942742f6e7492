//! A binary stores weights in the order that its code reads them. A table in front of the body says how to undo that.

use super::mic3::{ALIGNMENT, padding_after};
use super::wire::{Parsed, Reader, Writer};
use crate::ir::{Panelled, Panels};
use bytes::Bytes;
use rustc_hash::FxHashMap;

const MAGIC: &[u8] = b"MICP";

fn zeros(count: usize) -> Bytes {
    Bytes::from_static(&[0; ALIGNMENT][..count])
}

/// The zeros behind some panels that leave what follows as aligned as it was.
fn slack(panels: Panels, stored_bytes: usize) -> usize {
    padding_after(stored_bytes - panels.plain_bytes())
}

/// The pieces of a body and its evidence, with the panels of each constant among them in its place.
pub fn with_panels(pieces: Vec<Bytes>, constants: &[Panelled]) -> Vec<Bytes> {
    let place = |bytes: &Bytes| (bytes.as_ptr(), bytes.len());
    let by_place: FxHashMap<_, _> = constants.iter().map(|constant| (place(&constant.plain), constant)).collect();
    let (mut rows, mut stored, mut gap) = (Vec::new(), Vec::new(), 0);
    for piece in &pieces {
        if let Some(&Panelled { panels, stored: bytes, .. }) = by_place.get(&place(piece)) {
            rows.push([
                std::mem::take(&mut gap),
                panels.size,
                panels.outer,
                panels.columns,
                panels.inner,
                panels.group,
            ]);
            stored.extend([bytes.clone(), zeros(slack(*panels, bytes.len()))]);
        } else {
            gap += piece.len();
            stored.push(piece.clone());
        }
    }
    if rows.is_empty() {
        return pieces;
    }
    let mut table = Writer(MAGIC.to_vec());
    table.list(rows, |out, row| row.into_iter().for_each(|number| out.size(number)));
    table.size(gap);
    table.raw(&zeros(padding_after(table.0.len())));
    [table.0.into()].into_iter().chain(stored).filter(|piece| !piece.is_empty()).collect()
}

/// If `section` starts with a table: the body and the evidence as they were, and where they end in it.
pub(super) fn restore(section: &Bytes) -> Parsed<Option<(Bytes, usize)>> {
    if !section.starts_with(MAGIC) {
        return Ok(None);
    }
    let input = &mut Reader::new(section, MAGIC.len());
    let rows = input.list(|input| {
        let (gap, size) = (input.count()?, input.count()?);
        let [outer, columns, inner, group] = [input.count()?, input.count()?, input.count()?, input.count()?];
        let panels = Panels { size, outer, columns, inner, group };
        match panels.stored_bytes() {
            Some(length @ 1..) if matches!((size, group), (1 | 2 | 4 | 8, 1) | (1, 4)) => Ok((gap, panels, length)),
            _ => input.fail("no constant has such panels"),
        }
    })?;
    let rest = input.count()?;
    input.take(padding_after(input.position()))?;
    let mut plain = Vec::new();
    for (gap, panels, length) in rows {
        plain.extend_from_slice(&input.take(gap)?);
        panels.restore(&input.take(length)?, &mut plain);
        input.take(slack(panels, length))?;
    }
    plain.extend_from_slice(&input.take(rest)?);
    Ok(Some((plain.into(), input.position())))
}
