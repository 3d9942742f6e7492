//! Keeps track of what AVX-512's mask registers hold.
//!
//! A vector of `bool` stays an ordinary vector, which is allocated and spilled like any other. The mask registers only
//! remember recent ones, and a vector that nothing has read by the end is dropped. They also hold the leading lanes of
//! partial loads and stores, and those alone are carried round a loop.

use super::{Selector, Value};
use crate::back::native::machine::{Arg, Inst, Label, Mask, Op, Reg, args};
use crate::forms::lir::{Expr, Operand, Stmt, walk};
use iced_x86::Code::*;
use rustc_hash::{FxHashMap, FxHashSet};

const REGISTERS: usize = 7;
/// The others are left for comparisons.
const MOST_RESERVED: usize = 3;

/// What `k1` to `k7` stand for: the lanes of a vector of `bool`, or as many leading ones as an integer says.
type Held = [Option<Reg>; REGISTERS];
/// The counts that have a register to themselves until a loop ends.
type Reserved = [Option<Value>; REGISTERS];

#[derive(Default)]
pub struct Masks {
    held: Held,
    pub reserved: Reserved,
    /// What holds at each of the jumps so far to a label.
    arriving: FxHashMap<u32, Held>,
    /// What held in front of the paths out of line that are open.
    interrupted: Vec<Held>,
    next: usize,
}

fn mask_at(place: usize) -> Mask {
    Mask(place as u8 + 1)
}

fn place_of(mask: Mask) -> usize {
    usize::from(mask.0) - 1
}

fn common(a: Held, b: Held) -> Held {
    std::array::from_fn(|place| a[place].filter(|_| a[place] == b[place]))
}

impl Masks {
    pub fn find(&self, reg: Reg) -> Option<Mask> {
        self.held.iter().position(|held| *held == Some(reg)).map(mask_at)
    }

    /// The one that was taken longest ago.
    pub fn take(&mut self) -> Mask {
        let mut places = (1..=REGISTERS).map(|step| (self.next + step) % REGISTERS);
        self.next = places.find(|place| self.reserved[*place].is_none()).expect("some are never reserved");
        self.held[self.next] = None;
        mask_at(self.next)
    }

    pub fn remember(&mut self, mask: Mask, reg: Reg) {
        self.held[place_of(mask)] = Some(reg);
    }

    fn reserved_for(&self) -> Held {
        self.reserved.map(|count| count.map(|count| count.reg))
    }

    /// Forgets what may no longer hold after this instruction.
    pub fn follow(&mut self, inst: &Inst) {
        match (inst.op, inst.args[0]) {
            (Op::Call, _) => self.held = Held::default(),
            (Op::Jump(_, Label(label)), _) => {
                let arriving = self.arriving.entry(label).or_insert(self.held);
                *arriving = common(*arriving, self.held);
            }
            (Op::Label(Label(label)), _) => {
                // With no jump to it so far, it is the top of a loop.
                let others = self.arriving.remove(&label).unwrap_or_else(|| self.reserved_for());
                self.held = common(self.held, others);
            }
            (Op::Escape(Label(label)) | Op::Aside(Label(label)), _) => {
                self.interrupted.push(self.held);
                self.held = self.arriving.remove(&label).unwrap_or_default();
            }
            (Op::Resume, _) => self.held = self.interrupted.pop().expect("it began"),
            (Op::Write(_) | Op::Modify(_) | Op::Copy(_) | Op::Zero | Op::Fma(_), Arg::Reg(written)) => {
                self.held.iter_mut().for_each(|held| _ = held.take_if(|reg| *reg == written));
            }
            _ => {}
        }
    }
}

/// The counts of a loop's partial loads and stores that need a mask, and are the same on each trip.
fn lasting_counts(body: &[Stmt]) -> impl Iterator<Item = Operand> {
    let (mut counts, mut assigned) = (Vec::new(), FxHashSet::default());
    walk(body, &mut |stmt| {
        assigned.extend(stmt.assigned());
        if let Stmt::Assign(_, Expr::LoadPart(_, count)) | Stmt::StorePart(.., count) = stmt {
            counts.push(*count);
        }
    });
    counts.into_iter().filter(move |count| match count {
        Operand::Var(var) => !assigned.contains(var),
        Operand::Const(count, _) => !count.bits.is_power_of_two(),
    })
}

impl Selector<'_> {
    pub(super) fn leading_mask(&mut self, count: Value) -> Mask {
        self.masks.find(count.reg).unwrap_or_else(|| {
            let bits = match count.as_int() {
                Some(count) => self.word((1 << count) - 1),
                None => {
                    let ones = self.word(0xFFFF);
                    self.general(VEX_Bzhi_r32_rm32_r32, args![ones, count])
                }
            };
            let own = self.masks.reserved_for().iter().position(|reg| *reg == Some(count.reg));
            let mask = own.map_or_else(|| self.masks.take(), mask_at);
            self.emit(Op::Write(VEX_Kmovw_kr_r32), args![mask, bits]);
            self.masks.remember(mask, count.reg);
            mask
        })
    }

    /// Makes masks in front of a loop, and gives the counts of all that its trips may rely on.
    pub(super) fn reserve_masks(&mut self, body: &[Stmt]) -> Vec<Value> {
        if !self.body.has_avx512 {
            return Vec::new();
        }
        for count in lasting_counts(body) {
            let (count, reserved) = (self.value(count), self.masks.reserved_for());
            if reserved.contains(&Some(count.reg)) || reserved.iter().flatten().count() < MOST_RESERVED {
                let mask = self.leading_mask(count);
                self.masks.reserved[place_of(mask)] = Some(count);
            }
        }
        self.masks.reserved.into_iter().flatten().filter(|count| self.masks.find(count.reg).is_some()).collect()
    }
}
