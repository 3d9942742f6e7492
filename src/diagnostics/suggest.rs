//! Help with misspelled names.

use super::Diagnostic;

/// How many names [`list`] spells out.
const MAX_LISTED: usize = 8;

/// The candidate that `name` is most likely a slip for.
pub fn closest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let limit = name.chars().count().max(3) / 3;
    let near = candidates.into_iter().filter(|candidate| candidate.len().abs_diff(name.len()) <= 4 * limit);
    let scored =
        near.map(|candidate| (strsim::osa_distance(&name.to_lowercase(), &candidate.to_lowercase()), candidate));
    scored.filter(|&(distance, _)| distance <= limit).min().map(|(_, candidate)| candidate)
}

/// Names for a sentence: `` `a`, `b` and 3 more ``.
pub fn list<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<String> = names.by_ref().take(MAX_LISTED).map(|name| format!("`{name}`")).collect();
    let last = match names.count() {
        0 => shown.pop().unwrap_or_else(|| "none".into()),
        more => format!("{more} more"),
    };
    if shown.is_empty() { last } else { format!("{} and {last}", shown.join(", ")) }
}

impl Diagnostic {
    pub fn help(self, text: impl std::fmt::Display) -> Diagnostic {
        self.note(format!("help: {text}"))
    }

    /// Adds "did you mean" if one of the candidates is close to `name`.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Diagnostic {
        match closest(name, candidates) {
            Some(candidate) => self.help(format_args!("did you mean `{candidate}`?")),
            None => self,
        }
    }
}
