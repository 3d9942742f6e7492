//! From a file of any kind to an `IRModule` with the chosen entries.

use super::{Failure, Result, Session};
use crate::diagnostics::{Code, Diagnostic, FileId, Sources, Span, list};
use crate::front::mim::bridge;
use crate::front::mind::{self, Entries, Imported, Importer};
use crate::ir::IRModule;
use crate::{artifact, data};
use bytes::Bytes;
use encoding_rs::{DecoderResult, Encoding, UTF_8};
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};

const MAIN: &str = "main";
/// Spans are 32-bit.
const MAX_SOURCE_BYTES: usize = 1 << 30;

const MLIR_BYTECODE: &[u8] = b"ML\xefR";
const MLIR_STARTS: [&[u8]; 8] = [
    MLIR_BYTECODE,
    b"module {",
    b"module @",
    b"module attributes",
    b"\"builtin.module\"",
    b"func.func ",
    b"#map",
    b"#loc",
];

/// A program as it is stored.
pub struct Input {
    /// Imports are relative to it.
    pub path: PathBuf,
    pub contents: Bytes,
}

impl Input {
    pub fn read(path: &Path) -> std::result::Result<Input, Diagnostic> {
        Ok(Input { path: path.into(), contents: data::read_file(path)? })
    }

    /// The same for all paths to one file, which need not have been saved yet.
    pub fn identity(path: &Path) -> PathBuf {
        let unsaved = |_| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        path.canonicalize().map_or_else(unsaved, Some).unwrap_or_else(|| path.into())
    }

    /// Like [`Input::read`], unless an editor holds the file.
    pub fn open(path: &Path, sources: &Sources) -> std::result::Result<Input, Diagnostic> {
        match sources.unsaved.get(&Input::identity(path)) {
            Some(text) => Ok(Input { path: path.into(), contents: Bytes::copy_from_slice(text.as_bytes()) }),
            None => Input::read(path),
        }
    }

    /// Finds the imports of this program, whose text is `file`. Each file that it reads is added to `inputs`.
    pub fn importer<'a>(
        &self,
        file: FileId,
        plugin_folders: &'a [PathBuf],
        inputs: &'a mut Vec<PathBuf>,
    ) -> impl Importer + use<'a> {
        let mut importer = FileImporter { plugin_folders, inputs, paths: <_>::default(), files: <_>::default() };
        importer.remember(file, &self.path);
        importer
    }

    pub fn name(&self) -> String {
        data::display_name(&self.path)
    }

    pub fn is_mim(&self) -> bool {
        data::has_suffix(&self.path, "mim")
    }

    pub fn is_onnx(&self) -> bool {
        data::has_suffix(&self.path, "onnx")
    }

    pub fn is_gguf(&self) -> bool {
        data::has_suffix(&self.path, "gguf")
            || self.contents.strip_prefix(data::gguf::MAGIC).is_some_and(|rest| rest.get(1) == Some(&0))
    }

    /// Text on standard input is told by its first word, which no MIND program starts with.
    fn is_mlir(&self) -> bool {
        let Some(extension) = self.path.extension() else {
            let mut lines = self.contents.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
            let first = lines.find(|line| !line.is_empty() && !line.starts_with(b"//")).unwrap_or_default();
            return MLIR_STARTS.iter().any(|start| first.starts_with(start));
        };
        ["mlir", "mlirbc"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    }

    /// Gives the module, and any warnings.
    fn read_mlir(&self, sources: &mut Sources) -> std::result::Result<(IRModule, Vec<Diagnostic>), Diagnostic> {
        if self.contents.starts_with(MLIR_BYTECODE) {
            return super::llvm::read_mlir(sources, &self.name(), &self.contents);
        }
        let file = self.add_to(sources)?;
        let file = sources.file(file).expect("it has just been added");
        super::llvm::read_mlir(sources, &file.name, file.text.as_bytes())
    }

    fn is_artifact(&self) -> bool {
        artifact::is_artifact(&self.name(), &self.contents)
    }

    /// Adds its text, without a byte order mark and with `\n` line ends, however an editor saved it.
    pub fn add_to(&self, sources: &mut Sources) -> std::result::Result<FileId, Diagnostic> {
        if self.contents.len() > MAX_SOURCE_BYTES {
            return Err(Diagnostic::error(Code::LIMIT, Span::NONE, format!("{} is larger than 1 GiB", self.name())));
        }
        let unify = |text: &str| data::unify_line_ends(text.trim_end_matches('\x1a'));
        let (text, encoding, malformed) = UTF_8.decode(&self.contents);
        let file = sources.add(self.name(), unify(&text));
        if !malformed {
            return Ok(file);
        }
        let at = unify(&valid_prefix(encoding, &self.contents, text.len())).len();
        let span = Span::new(file, at..at + char::REPLACEMENT_CHARACTER.len_utf8());
        let message = format!("this file is not valid {}", encoding.name());
        Err(Diagnostic::error(Code::INVALID_UTF8, span, message).help("save it as UTF-8"))
    }
}

fn valid_prefix(encoding: &'static Encoding, bytes: &[u8], capacity: usize) -> String {
    let mut prefix = String::with_capacity(capacity + 4);
    let (end, _) = encoding.new_decoder().decode_to_string_without_replacement(bytes, &mut prefix, true);
    debug_assert!(matches!(end, DecoderResult::Malformed(..)));
    prefix
}

/// Which functions become entries when none is named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    /// `main`, or else the only public function.
    Main,
    #[default]
    Public,
    Tests,
    /// The public ones, of which there may be none.
    Check,
}

impl Session<'_> {
    pub(super) fn load(&mut self, input: &Input, options: &super::Options) -> Result<IRModule> {
        self.inputs.push(input.path.clone());
        let mut module = if input.is_onnx() {
            super::onnx::load(input, options, &mut self.inputs)?
        } else if input.is_gguf() {
            super::gguf::load(input, &mut self.sources)?
        } else if input.is_mlir() {
            let (module, warnings) = input.read_mlir(&mut self.sources)?;
            self.report(&warnings);
            module
        } else if input.is_artifact() {
            artifact::load(&mut self.sources, &input.name(), input.contents.clone())?
        } else if input.is_mim() {
            self.load_mim(input, options)?.extract_ir(&options.entries, options.selection != Selection::Check)?
        } else {
            return self.load_source(input, options);
        };
        select(&mut module, &options.entries, options.selection)?;
        Ok(module)
    }

    fn load_source(&mut self, input: &Input, options: &super::Options) -> Result<IRModule> {
        let file = input.add_to(&mut self.sources)?;
        let mut importer = input.importer(file, &options.plugin_folders, &mut self.inputs);
        let mut compile = |entries: Entries| {
            let mut diagnostics = Vec::new();
            match mind::compile(&mut self.sources, file, &entries, &mut importer, &mut diagnostics) {
                Some(module) => Ok((module, diagnostics)),
                None => Err(Failure(diagnostics)),
            }
        };
        let (mut module, warnings) = match options.selection {
            _ if !options.entries.is_empty() => compile(Entries::Named(options.entries.clone()))?,
            Selection::Public => compile(Entries::Public)?,
            Selection::Tests => compile(Entries::Tests)?,
            Selection::Check => compile(Entries::Check)?,
            Selection::Main => compile(Entries::Named(vec![MAIN.into()])).or_else(|failure| {
                compile(Entries::Public).ok().filter(|(module, _)| module.entry(MAIN).is_none()).ok_or(failure)
            })?,
        };
        drop(importer);
        self.report(&warnings);
        if options.selection == Selection::Main {
            select(&mut module, &options.entries, options.selection)?;
        }
        Ok(module)
    }
}

/// Leaves only the chosen functions as entries.
fn select(module: &mut IRModule, names: &[String], selection: Selection) -> std::result::Result<(), Diagnostic> {
    let entries: Vec<&str> = module.entries().map(|(_, function, _)| function.name.as_str()).collect();
    let main = [MAIN.to_owned()];
    let wanted = match selection {
        _ if !names.is_empty() => names,
        Selection::Main if entries.len() != 1 => &main,
        Selection::Tests => &[],
        _ => return Ok(()),
    };
    if let Some(name) = wanted.iter().find(|name| !entries.contains(&name.as_str())) {
        return Err(Diagnostic::error(Code::UNDEFINED_NAME, Span::NONE, format!("there is no entry `{name}`"))
            .note(format!("the entries, for `--entry`, are {}", list(entries.iter().copied())))
            .suggest(name, entries));
    }
    for function in module.functions.iter_mut().filter(|function| !wanted.contains(&function.name)) {
        function.signature = None;
    }
    Ok(())
}

struct FileImporter<'a> {
    plugin_folders: &'a [PathBuf],
    inputs: &'a mut Vec<PathBuf>,
    paths: FxHashMap<FileId, PathBuf>,
    /// By [`Input::identity`].
    files: FxHashMap<PathBuf, FileId>,
}

impl FileImporter<'_> {
    fn remember(&mut self, file: FileId, path: &Path) {
        self.paths.insert(file, path.into());
        self.files.insert(Input::identity(path), file);
    }
}

impl Importer for FileImporter<'_> {
    fn import(
        &mut self,
        sources: &mut Sources,
        from: FileId,
        path: &str,
        span: Span,
    ) -> std::result::Result<Imported, Vec<Diagnostic>> {
        let folder = self.paths.get(&from).and_then(|importer| importer.parent());
        let path = folder.filter(|folder| *folder != "").unwrap_or(Path::new(".")).join(path);
        let path = path.strip_prefix(".").ok().filter(|short| *short != "-").unwrap_or(&path);
        if let Some(&file) = self.files.get(&Input::identity(path)) {
            return Ok(Imported::Source(file));
        }
        let locate = |error: Diagnostic| vec![if error.span == Span::NONE { error.at(span) } else { error }];
        if path.exists() && !path.is_file() {
            return Err(locate(Diagnostic::plain(format!("{} is not a file", path.display()))));
        }
        let input = Input::open(path, sources).map_err(locate)?;
        self.inputs.push(path.into());
        if input.is_onnx() {
            return super::onnx::import(&input, self.inputs).map_err(locate);
        }
        if input.is_gguf() {
            return super::gguf::load(&input, sources).map(Imported::Module);
        }
        if input.is_mlir() {
            return input.read_mlir(sources).map(|(module, _)| Imported::Module(module)).map_err(locate);
        }
        if input.is_artifact() {
            return artifact::load(sources, &input.name(), input.contents).map(Imported::Module).map_err(locate);
        }
        let file = input.add_to(sources).map_err(locate)?;
        if input.is_mim() {
            let program = super::mim::evaluate(sources, file, path, self.plugin_folders, bridge::PLUGINS, self.inputs)?;
            let (module, generics) = bridge::export(program).map_err(locate)?;
            return Ok(Imported::Generic(module, Box::new(generics)));
        }
        self.remember(file, path);
        Ok(Imported::Source(file))
    }
}
