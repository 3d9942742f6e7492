//! The processors that one binary has code for.

use super::{Level, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Versions {
    /// What the binary needs to start at all.
    pub plain: Target,
    /// What it has a second version of its kernels for.
    pub rich: Option<Target>,
}

impl From<Target> for Versions {
    fn from(plain: Target) -> Versions {
        Versions { plain, rich: None }
    }
}

impl Target {
    /// Versions for every processor of its architecture. Those of its own level keep its tuning.
    pub fn for_every_processor(self) -> Versions {
        let (plain, rich) = match self.level {
            Level::Avx2 => (self, Target::AVX512),
            Level::Avx512 => (Target::AVX2, self),
            Level::Neon => (self, self),
            Level::Simd128 => return self.into(),
        };
        Versions { plain: plain.with_dot_products(false), rich: Some(rich.with_dot_products(true)) }
    }

    pub fn with_dot_products(mut self, has_them: bool) -> Target {
        self.capabilities.dot_products = has_them;
        self
    }

    /// What the names of a second version's functions end in.
    pub fn version_name(self) -> &'static str {
        if self.level == Level::Avx512 { "avx512" } else { "dotprod" }
    }
}
