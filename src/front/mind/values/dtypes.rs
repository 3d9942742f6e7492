//! Element types that may not be settled yet. A literal gets a variable, and its uses narrow it down.

use crate::ir::DType;

/// The first ones stand for the dtypes themselves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TypeVar(usize);

impl TypeVar {
    pub const I64: TypeVar = TypeVar(DType::I64 as usize);
    pub const BOOL: TypeVar = TypeVar(DType::Bool as usize);
}

impl From<DType> for TypeVar {
    fn from(dtype: DType) -> TypeVar {
        TypeVar(dtype as usize)
    }
}

/// What is known of a set of variables that are all the same.
#[derive(Clone, Copy)]
struct Class {
    /// Leads to the oldest variable of the set, which holds the other fields.
    parent: usize,
    /// A bit for each dtype that it may still be.
    allowed: u16,
    leans_float: bool,
    in_tensor: bool,
}

pub struct DTypes(Vec<Class>);

fn mask(accepts: impl Fn(DType) -> bool) -> u16 {
    DType::ALL.into_iter().filter(|&dtype| accepts(dtype)).map(|dtype| 1 << dtype as u8).sum()
}

pub fn is_number(dtype: DType) -> bool {
    dtype != DType::Bool
}

impl Default for DTypes {
    fn default() -> DTypes {
        let mut dtypes = DTypes(Vec::new());
        for dtype in DType::ALL {
            dtypes.fresh(|other| other == dtype);
        }
        dtypes
    }
}

impl DTypes {
    pub fn fresh(&mut self, accepts: impl Fn(DType) -> bool) -> TypeVar {
        self.0.push(Class { parent: self.0.len(), allowed: mask(accepts), leans_float: false, in_tensor: false });
        TypeVar(self.0.len() - 1)
    }

    /// A variable that is a float unless a use says otherwise.
    pub fn fresh_leaning_float(&mut self) -> TypeVar {
        let variable = self.fresh(|_| true);
        self.0[variable.0].leans_float = true;
        variable
    }

    /// Later variables are not less than this.
    pub fn next(&self) -> TypeVar {
        TypeVar(self.0.len())
    }

    /// The oldest variable that is the same as this one.
    pub fn root(&mut self, TypeVar(mut at): TypeVar) -> TypeVar {
        while self.0[at].parent != at {
            self.0[at].parent = self.0[self.0[at].parent].parent;
            at = self.0[at].parent;
        }
        TypeVar(at)
    }

    fn class(&mut self, variable: TypeVar) -> &mut Class {
        let root = self.root(variable);
        &mut self.0[root.0]
    }

    pub fn settled(&mut self, variable: TypeVar) -> Option<DType> {
        DType::ALL.get(self.root(variable).0).copied()
    }

    pub fn may_be(&mut self, variable: TypeVar, accepts: impl Fn(DType) -> bool) -> bool {
        self.class(variable).allowed & mask(accepts) != 0
    }

    /// False, with nothing changed, when the two cannot be the same.
    pub fn unify(&mut self, a: TypeVar, b: TypeVar) -> bool {
        let (a, b) = (self.root(a).0, self.root(b).0);
        let (older, newer) = (self.0[a.min(b)], self.0[a.max(b)]);
        let allowed = older.allowed & newer.allowed;
        if allowed != 0 {
            self.0[a.max(b)].parent = older.parent;
            let (leans_float, in_tensor) = (older.leans_float || newer.leans_float, older.in_tensor || newer.in_tensor);
            self.0[a.min(b)] = Class { parent: older.parent, allowed, leans_float, in_tensor };
        }
        allowed != 0
    }

    /// False, with nothing changed, when no dtype would be left.
    pub fn restrict(&mut self, variable: TypeVar, accepts: impl Fn(DType) -> bool) -> bool {
        let class = self.class(variable);
        let allowed = class.allowed & mask(accepts);
        if allowed != 0 {
            class.allowed = allowed;
        }
        allowed != 0
    }

    pub fn note_use_in_tensor(&mut self, variable: TypeVar) {
        self.class(variable).in_tensor = true;
    }

    /// Its dtype, or the one that it gets if nothing more is learnt.
    pub fn resolve(&mut self, variable: TypeVar) -> DType {
        let class = *self.class(variable);
        let float = if class.in_tensor { DType::F32 } else { DType::F64 };
        let preferred = if class.leans_float { [float, DType::I64] } else { [DType::I64, float] };
        let mut candidates = preferred.into_iter().chain(DType::ALL);
        candidates.find(|&dtype| class.allowed & (1 << dtype as u8) != 0).expect("a dtype is always left")
    }

    pub fn name(&mut self, variable: TypeVar) -> &'static str {
        match self.settled(variable) {
            Some(dtype) => dtype.name(),
            None if self.resolve(variable).is_float() => "{float}",
            None => "{integer}",
        }
    }
}
