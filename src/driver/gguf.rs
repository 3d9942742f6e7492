//! `.gguf` files as programs.

use super::Input;
use crate::data::gguf::{Gguf, Setting};
use crate::diagnostics::{Diagnostic, FileId, Sources, Span};
use crate::front::gguf::translate;
use crate::front::mind::{self, Entries, Imported, Importer};
use crate::ir::IRModule;
use serde_json::{Map, Value, json};

struct Weights(IRModule);

impl Importer for Weights {
    fn import(&mut self, _: &mut Sources, _: FileId, _: &str, _: Span) -> Result<Imported, Vec<Diagnostic>> {
        Ok(Imported::Module(self.0.clone()))
    }
}

fn refuse(input: &Input, problem: &str) -> Diagnostic {
    Diagnostic::plain(format!("{}: {problem}", input.name()))
}

pub fn load(input: &Input, sources: &mut Sources) -> Result<IRModule, Vec<Diagnostic>> {
    let model = Gguf::of(input.contents.clone()).and_then(|file| translate(&file));
    let model = model.map_err(|problem| vec![refuse(input, &problem)])?;
    let (file, mut diagnostics) = (sources.add(input.name(), model.source), Vec::new());
    mind::compile(sources, file, &Entries::Public, &mut Weights(model.weights), &mut diagnostics).ok_or(diagnostics)
}

/// What `mindc inspect` shows of a file.
pub fn summary(input: &Input) -> Result<Value, Diagnostic> {
    let file = Gguf::of(input.contents.clone()).map_err(|problem| refuse(input, &problem))?;
    let setting = |setting: &Setting| match setting {
        &Setting::Integer(value) if let Ok(value) = i64::try_from(value) => json!(value),
        Setting::Float(value) => json!(value),
        Setting::Flag(value) => json!(value),
        Setting::Text(text) => json!(text),
        Setting::Integer(_) | Setting::Array(_) => json!(setting.to_string()),
    };
    let settings = Map::from_iter(file.settings.iter().map(|(key, value)| (key.clone(), setting(value))));
    let tensors = file
        .members
        .iter()
        .map(|(name, member)| (name.clone(), json!({"type": member.type_name(), "shape": member.shape})));
    Ok(json!({"format": format!("GGUF {}", file.version), "settings": settings, "tensors": Map::from_iter(tensors)}))
}
