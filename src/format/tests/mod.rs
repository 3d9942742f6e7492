mod properties;
mod style;

use crate::diagnostics::{Diagnostic, Sources};

fn formatted(text: &str) -> Result<String, Vec<Diagnostic>> {
    let mut sources = Sources::default();
    let file = sources.add("case.mind", text);
    super::format(&sources, file)
}
