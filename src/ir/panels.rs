//! A constant in the order that products read it: panels of adjacent columns, each with all its rows.

use bytes::Bytes;

/// Says how `[outer, columns, inner]` becomes `[panels, outer, inner, WIDTH]`. Zeros fill the last panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Panels {
    /// The bytes of an element: 1, 2, 4 or 8.
    pub size: usize,
    pub outer: usize,
    pub columns: usize,
    pub inner: usize,
    /// So many adjacent rows lie side by side in each column, and zeros fill the last such group. It is 1, or 4 for bytes.
    pub group: usize,
}

/// A constant in both orders.
#[derive(Clone)]
pub struct Panelled {
    pub panels: Panels,
    pub plain: Bytes,
    pub stored: Bytes,
}

impl Panels {
    /// A multiple of the lanes that any target has for 32 bits.
    pub const WIDTH: usize = 16;
    const ALIGNMENT: usize = 64;

    pub fn count(self) -> usize {
        self.columns.div_ceil(Self::WIDTH)
    }

    /// Those of each panel.
    pub fn rows(self) -> usize {
        (self.outer * self.inner).next_multiple_of(self.group)
    }

    pub fn plain_bytes(self) -> usize {
        self.outer * self.columns * self.inner * self.size
    }

    /// `None` if no memory could hold them.
    pub fn stored_bytes(self) -> Option<usize> {
        let rows = self.outer.checked_mul(self.inner)?.checked_next_multiple_of(self.group)?;
        [rows, Self::WIDTH, self.size].into_iter().try_fold(self.count(), usize::checked_mul)
    }

    pub fn arrange(self, plain: &Bytes) -> Panelled {
        let length = self.stored_bytes().expect("the constant is in memory");
        let mut room = vec![0; length + Self::ALIGNMENT];
        let start = room.as_ptr().addr().wrapping_neg() % Self::ALIGNMENT;
        self.copy::<true>(plain, &mut room[start..start + length]);
        Panelled { panels: self, plain: plain.clone(), stored: Bytes::from(room).slice(start..start + length) }
    }

    /// Appends the elements in row-major order.
    pub fn restore(self, stored: &[u8], plain: &mut Vec<u8>) {
        let start = plain.len();
        plain.resize(start + self.plain_bytes(), 0);
        self.copy::<false>(stored, &mut plain[start..]);
    }

    fn copy<const STORES: bool>(self, from: &[u8], to: &mut [u8]) {
        match self.size {
            1 if self.group > 1 => self.copy_groups::<STORES>(from, to),
            1 => self.copy_elements::<STORES, 1>(from.as_chunks().0, to.as_chunks_mut().0),
            2 => self.copy_elements::<STORES, 2>(from.as_chunks().0, to.as_chunks_mut().0),
            4 => self.copy_elements::<STORES, 4>(from.as_chunks().0, to.as_chunks_mut().0),
            _ => self.copy_elements::<STORES, 8>(from.as_chunks().0, to.as_chunks_mut().0),
        }
    }

    fn copy_groups<const STORES: bool>(self, from: &[u8], to: &mut [u8]) {
        let (Panels { outer, columns, inner, group, .. }, panel_bytes) = (self, self.rows() * Self::WIDTH);
        for row in 0..outer * inner {
            let (mut plain, top) = (row / inner * columns * inner + row % inner, row / group * group * Self::WIDTH);
            for panel in 0..self.count() {
                let mut stored = panel * panel_bytes + top + row % group;
                let end = stored + Self::WIDTH.min(columns - panel * Self::WIDTH) * group;
                while stored < end {
                    if STORES {
                        to[stored] = from[plain]
                    } else {
                        to[plain] = from[stored]
                    }
                    (plain, stored) = (plain + inner, stored + group);
                }
            }
        }
    }

    fn copy_elements<const STORES: bool, const SIZE: usize>(self, from: &[[u8; SIZE]], to: &mut [[u8; SIZE]]) {
        let Panels { outer, columns, inner, .. } = self;
        let ends = |plain: usize, stored: usize| if STORES { (plain, stored) } else { (stored, plain) };
        for row in 0..outer {
            for first in (0..columns).step_by(Self::WIDTH) {
                let (plain, stored) = ((row * columns + first) * inner, (first * outer + row * Self::WIDTH) * inner);
                let width = Self::WIDTH.min(columns - first);
                if inner == 1 {
                    let (source, target) = ends(plain, stored);
                    to[target..target + width].copy_from_slice(&from[source..source + width]);
                    continue;
                }
                for depth in 0..inner {
                    for lane in 0..width {
                        let (source, target) = ends(plain + lane * inner + depth, stored + depth * Self::WIDTH + lane);
                        to[target] = from[source];
                    }
                }
            }
        }
    }
}
