//! `.onnx` files: their external data, and the inputs that must be known while they are translated.

use super::{Input, Options};
use crate::data;
use crate::data::quantize::{Report, Request};
use crate::diagnostics::Diagnostic;
use crate::front::mind::Imported;
use crate::front::onnx::Model;
use crate::ir::{Function, IRModule};
use bytes::Bytes;
use rustc_hash::FxHashMap;
use std::path::{Component, Path, PathBuf};

/// Every further file that it reads is added to `inputs`.
pub fn load(input: &Input, options: &Options, inputs: &mut Vec<PathBuf>) -> Result<IRModule, Diagnostic> {
    let mut model = Model::decode(&input.name(), input.contents.clone())?;
    let mut bound = FxHashMap::default();
    if !options.bindings.is_empty() {
        let ports = model.parameters()?;
        let supplied = data::supply(&options.bindings, &Vec::from_iter(&ports), &[], &options.reading)?;
        for (index, (stored, _)) in supplied.values {
            bound.insert(ports[index].path.clone(), stored.expanded_to(ports[index].dtype));
        }
    }
    let mut files = external_files(input, inputs);
    // Sizes are used only where a rank needs them, so that `--dim` changes no result of any other model.
    model.translate(&bound, &mut files).or_else(|error| {
        let pinned = Some(model.pin(&options.dims)).filter(|names| !names.is_empty()).ok_or(error)?;
        let mut module = model.translate(&bound, &mut files)?;
        module.functions[0].signature.iter_mut().for_each(|signature| signature.dims.extend(pinned.clone()));
        Ok(module)
    })
}

/// For `import`: the entries `main`, `apply` and `weights`.
pub fn import(input: &Input, inputs: &mut Vec<PathBuf>) -> Result<Imported, Diagnostic> {
    let (model, mut files) = (Model::decode(&input.name(), input.contents.clone())?, external_files(input, inputs));
    let mut translate = |model: &Model, name: &str| {
        let function = model.translate(&FxHashMap::default(), &mut files)?.functions.remove(0);
        Ok(Function { name: name.into(), ..function })
    };
    let mut module = IRModule { functions: vec![translate(&model, "main")?] };
    let [apply, weights] = model.split();
    let both = translate(&apply, "apply").and_then(|apply| Ok([apply, translate(&weights, "weights")?]));
    let refusal = both.map(|both| module.functions.extend(both)).err();
    let name = input.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Imported::Model { module, name, refusal })
}

/// The model with its weights rounded, in pieces.
pub fn quantize(
    input: &Input,
    request: &Request,
    inputs: &mut Vec<PathBuf>,
) -> Result<(Vec<Bytes>, Report), Diagnostic> {
    crate::front::onnx::quantize(&input.name(), input.contents.clone(), request, &mut external_files(input, inputs))
}

/// Reads each file once.
fn external_files(input: &Input, inputs: &mut Vec<PathBuf>) -> impl FnMut(&str) -> Result<Bytes, Diagnostic> {
    let mut files: FxHashMap<PathBuf, Bytes> = FxHashMap::default();
    move |location| {
        let path = external_path(&input.path, location)?;
        if !files.contains_key(&path) {
            files.insert(path.clone(), data::read_file(&path)?);
            inputs.push(path.clone());
        }
        Ok(files[&path].clone())
    }
}

/// What `mindc inspect` shows of a model.
pub fn summary(input: &Input) -> Result<serde_json::Value, Diagnostic> {
    Ok(Model::decode(&input.name(), input.contents.clone())?.summary())
}

/// A link may also lead below the folder that the model's own link leads to, as in a cache of downloads.
fn external_path(model: &Path, location: &str) -> Result<PathBuf, Diagnostic> {
    let outside = || Diagnostic::plain(format!("the external data `{location}` lies outside the model's folder"));
    if !Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        return Err(outside());
    }
    let folder = Path::new(".").join(model.parent().unwrap_or(Path::new("")));
    let path = folder.join(location).canonicalize();
    let path =
        path.map_err(|error| Diagnostic::plain(format!("cannot read the external data `{location}`: {error}")))?;
    let folders = [folder.canonicalize().ok(), model.canonicalize().ok().and_then(|real| Some(real.parent()?.into()))];
    if !folders.iter().flatten().any(|folder| path.starts_with(folder)) {
        return Err(outside());
    }
    if path.is_file() {
        Ok(path)
    } else {
        Err(Diagnostic::plain(format!("the external data `{location}` is not a file")))
    }
}
