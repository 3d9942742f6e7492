//! The names by which a linker knows a library.

/// What a library's symbols are called.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    /// A C identifier.
    pub prefix: &'a str,
    /// Tells a library that a linker will copy from every other one.
    pub identity: Option<[u8; 32]>,
}

impl Default for Names<'_> {
    fn default() -> Self {
        Names { prefix: Names::DEFAULT_PREFIX, identity: None }
    }
}

impl Names<'_> {
    pub const DEFAULT_PREFIX: &'static str = "mind";

    /// What becomes of a symbol that was generated with the default prefix.
    pub fn rename(&self, symbol: &str) -> String {
        symbol.strip_prefix(Names::DEFAULT_PREFIX).map_or_else(|| symbol.into(), |rest| [self.prefix, rest].concat())
    }

    /// A symbol that only this library defines.
    pub fn anchor(&self) -> Option<String> {
        self.identity.map(|identity| format!("{}.library.{}", self.prefix, hex::encode(&identity[..8])))
    }
}
