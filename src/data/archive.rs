//! Files of several named arrays: `.safetensors`, whole or in shards, `.npz` and `.gguf`.

use super::array::Array;
use super::file::{Source, Stream, cannot_read};
use super::format::{Format, TELLING_BYTES};
use super::gguf::Gguf;
use super::{Problem, display_name, excerpt, npy, safetensors, shell_word};
use crate::diagnostics::Diagnostic;
use crate::ir::DType;
use crate::numerics::stored::Stored;
use bytes::Bytes;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use zip::ZipArchive;

/// Takes the tensors out of a training checkpoint, and unties those that share memory, as the format demands.
const TORCH_CONVERTER: &str = "import sys, torch, safetensors.torch as s; \
    d = torch.load(sys.argv[1], 'cpu', weights_only=True); d = {'data': d} if torch.is_tensor(d) else d; \
    d = next((d[k] for k in ('state_dict', 'model_state_dict', 'model') if k in d), d); \
    s.save_file({k: v.contiguous().clone() for k, v in d.items()}, sys.argv[2])";

/// What a data file holds.
pub enum Contents {
    Npy(Bytes),
    Csv(Bytes),
    Archive(Archive),
}

/// Every file that is opened goes into `files`.
pub fn open(path: &Path, files: &mut Vec<PathBuf>) -> Result<Contents, Diagnostic> {
    let (source, format) = identify(path, files)?;
    let whole = || source.read_all().map_err(|error| cannot_read(path, &error));
    Ok(match format {
        Format::Npy => Contents::Npy(whole()?),
        Format::Csv => Contents::Csv(whole()?),
        Format::ShardIndex => Contents::Archive(Archive::sharded(path, &whole()?, files)?),
        _ => Contents::Archive(Archive::single(path, source, format)?),
    })
}

fn identify(path: &Path, files: &mut Vec<PathBuf>) -> Result<(Source, Format), Diagnostic> {
    let source = Source::open(path)?;
    files.push(path.into());
    let start = source.read(0..source.size().min(TELLING_BYTES)).map_err(|error| cannot_read(path, &error))?;
    Ok((source, Format::of(path, &start)))
}

fn refuse(path: &Path, problem: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::plain(format!("{}: {problem}", display_name(path)))
}

fn refuse_pytorch(path: &Path) -> Diagnostic {
    let quoted = |path: &Path| shell_word(&path.to_string_lossy());
    let converted = path.with_extension("safetensors");
    let converted = if converted == path { path.with_extension("converted.safetensors") } else { converted };
    refuse(path, "it is a PyTorch pickle, which only Python can read").help(format_args!(
        "convert it to safetensors:\npython -c \"{TORCH_CONVERTER}\" {} {}",
        quoted(path),
        quoted(&converted)
    ))
}

/// An array is read only when it is asked for, so the others cost nothing and may be of any type.
pub enum Archive {
    /// Each member comes with the number of its file.
    Safetensors {
        shards: Vec<Source>,
        members: BTreeMap<String, (usize, safetensors::Member)>,
    },
    Gguf(Gguf),
    Npz {
        source: Source,
        zip: ZipArchive<Box<dyn Stream>>,
        members: BTreeMap<String, usize>,
    },
}

impl Archive {
    fn single(path: &Path, source: Source, format: Format) -> Result<Archive, Diagnostic> {
        match format {
            Format::Zip => Archive::npz(path, source),
            Format::Gguf => Gguf::open(source).map(Archive::Gguf).map_err(|problem| refuse(path, problem)),
            Format::OldPyTorch => Err(refuse_pytorch(path)),
            Format::GitLfsPointer => Err(refuse(path, "it is a Git LFS pointer: run `git lfs pull`")),
            _ => {
                let members = safetensors::members(&source).map_err(|problem| refuse(path, problem))?;
                let members = members.into_iter().map(|(key, member)| (key, (0, member))).collect();
                Ok(Archive::Safetensors { shards: vec![source], members })
            }
        }
    }

    fn npz(path: &Path, source: Source) -> Result<Archive, Diagnostic> {
        let zip = ZipArchive::new(source.stream().map_err(|error| cannot_read(path, &error))?);
        let zip = zip.map_err(|error| refuse(path, format_args!("the .npz file is cut short or damaged: {error}")))?;
        if zip.file_names().any(|name| name.ends_with("/data.pkl")) {
            return Err(refuse_pytorch(path));
        }
        let key = |index| Some((zip.name_for_index(index)?.strip_suffix(".npy")?.to_owned(), index));
        let members: BTreeMap<_, _> = (0..zip.len()).filter_map(key).collect();
        if members.is_empty() {
            return Err(refuse(path, "this zip file holds no .npy arrays: save it as .npz, .safetensors or CSV"));
        }
        Ok(Archive::Npz { source, zip, members })
    }

    /// The index's `weight_map` gives each key's file, relative to the index.
    fn sharded(path: &Path, index: &[u8], files: &mut Vec<PathBuf>) -> Result<Archive, Diagnostic> {
        let not_an_index = |why: &dyn std::fmt::Display| {
            refuse(path, format_args!("it is not the index of a sharded checkpoint: {why}"))
        };
        let mut index: serde_json::Value = serde_json::from_slice(index).map_err(|error| not_an_index(&error))?;
        let map = index.get_mut("weight_map").and_then(|map| serde_json::from_value(map.take()).ok());
        let map: BTreeMap<String, String> = map.ok_or_else(|| not_an_index(&"it has no `weight_map` of file names"))?;
        let (mut shards, mut members) = (Vec::new(), BTreeMap::new());
        for name in map.values().collect::<BTreeSet<_>>() {
            if !Path::new(name).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
                return Err(refuse(path, format_args!("the shard {} lies outside its folder", excerpt(name))));
            }
            let shard = path.with_file_name(name);
            let (source, format) =
                identify(&shard, files).map_err(|error| error.note(format!("{} lists it", display_name(path))))?;
            let Archive::Safetensors { shards: file, members: found } = Archive::single(&shard, source, format)? else {
                return Err(refuse(&shard, "a shard must be a .safetensors file"));
            };
            let here = found.into_iter().filter(|(key, _)| map.get(key).is_none_or(|listed| listed == name));
            for (key, (_, member)) in here {
                if members.insert(key.clone(), (shards.len(), member)).is_some() {
                    return Err(refuse(path, format_args!("two shards have {}, and it lists neither", excerpt(&key))));
                }
            }
            shards.extend(file);
        }
        match map.iter().find(|(key, _)| !members.contains_key(*key)) {
            Some((key, name)) => Err(refuse(path, format_args!("it lists {} in {name}, which lacks it", excerpt(key)))),
            None => Ok(Archive::Safetensors { shards, members }),
        }
    }

    pub fn keys(&self) -> Vec<String> {
        match self {
            Archive::Safetensors { members, .. } => members.keys().cloned().collect(),
            Archive::Gguf(file) => Vec::from_iter(BTreeSet::from_iter(file.members.keys().cloned())),
            Archive::Npz { members, .. } => members.keys().cloned().collect(),
        }
    }

    /// The value of a key for a parameter of this type.
    pub fn stored(&mut self, key: &str, dtype: DType) -> Result<Stored, Problem> {
        if let (Archive::Gguf(file), DType::F32) = (&*self, dtype)
            && let Some(blocks) = file.blocks(&file.members[key])?.filter(|blocks| !blocks.bytes.is_empty())
        {
            return Ok(Stored::Blocks(blocks));
        }
        Ok(self.read(key)?.into_compact_tensor(dtype)?.into())
    }

    /// `key` is one of its [keys](Archive::keys).
    pub fn read(&mut self, key: &str) -> Result<Array, Problem> {
        match self {
            Archive::Safetensors { shards, members } => {
                let (shard, member) = &members[key];
                member.read(&shards[*shard])
            }
            Archive::Gguf(file) => file.array(&file.members[key]),
            Archive::Npz { source, zip, members } => {
                let mut contents = Vec::new();
                let read = zip.by_index(members[key]).and_then(|mut member| Ok(member.read_to_end(&mut contents)?));
                source.check_unchanged().map_err(|error| error.to_string())?;
                read.map_err(|error| format!("the data is damaged: {error}"))?;
                npy::read(&contents.into())
            }
        }
    }
}
