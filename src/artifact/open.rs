//! Tells the formats apart, and holds what a file of any of them has.

use super::evidence::{Evidence, TraceHash};
use super::reference::{self, legacy};
use super::seal::{Coverage, Place};
use super::wire::{Parsed, Reader, error_at};
use super::{core, elf, mic1, mic3, panels, text};
use crate::diagnostics::{Code, Diagnostic, Sources, Span};
use crate::ir::{self, IRModule};
use bytes::Bytes;
use std::ops::Range;
use std::path::Path;

const EXTENSIONS: [&str; 5] = ["ir", "mic", "mic3", "mic2", "micb"];

pub enum Body {
    Module(IRModule),
    /// mic@3 of the reference compiler.
    Reference(reference::Module),
    Legacy(legacy::Graph),
}

/// A body that is well formed, with evidence that has yet to be checked.
pub struct Artifact {
    name: String,
    pub format: String,
    pub body: Body,
    /// What `trace_hash` covers; `None` for text, which stands for its module as mic@3.
    hashed: Option<Bytes>,
    /// What text becomes when it is compiled, which is then hashed in its place.
    compiled: Option<IRModule>,
    pub evidence: Option<Evidence>,
    /// `None` unless it was found among machine code.
    place: Option<Place>,
}

/// What checking an artifact has established.
pub struct Verdict {
    pub trace_hash: TraceHash,
    pub deterministic: bool,
    /// Whether every float result has its bits defined.
    pub strict_fp: bool,
    /// The public key of a signature that holds for the body.
    pub body_signer: Option<[u8; 32]>,
    /// `None` for a file without machine code.
    pub coverage: Option<Coverage>,
}

impl Verdict {
    /// The public key of a signature that holds for all that the file can do.
    pub fn signer(&self) -> Option<[u8; 32]> {
        self.body_signer.filter(|_| matches!(self.coverage, None | Some(Coverage::WholeFile)))
    }
}

/// Whether the file is for [`open`] rather than for a front end.
pub fn is_artifact(name: &str, bytes: &[u8]) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    if extension == "mind" || extension == "mim" {
        return false;
    }
    let starts: [&[u8]; 4] = [b"mic@", b"mind.entry ", b"mind.func ", b"%"];
    EXTENSIONS.iter().any(|&known| extension == known)
        || is_binary(bytes)
        || starts.iter().any(|start| first_line(bytes).starts_with(start))
}

fn is_binary(bytes: &[u8]) -> bool {
    bytes.starts_with(mic3::MAGIC) || bytes.starts_with(legacy::MAGIC) || is_machine_code(bytes)
}

fn is_machine_code(bytes: &[u8]) -> bool {
    elf::is_container(bytes) || bytes.starts_with(super::wasm::MAGIC)
}

/// The first line that is neither blank nor a comment.
fn first_line(bytes: &[u8]) -> &[u8] {
    let mut lines = bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
    lines.find(|line| !line.is_empty() && !line.starts_with(b"#") && !line.starts_with(b"//")).unwrap_or_default()
}

/// The artifacts in a file: one, unless a linker or an archiver has put several together.
pub fn open(sources: &mut Sources, name: &str, bytes: Bytes) -> Parsed<Vec<Artifact>> {
    let artifacts = if is_machine_code(&bytes) {
        open_sections(name, &bytes)
    } else if bytes.starts_with(legacy::MAGIC) {
        legacy::Graph::from_binary(&bytes).map(|graph| vec![Artifact::legacy(name, "MIC-B", graph)])
    } else if bytes.starts_with(mic3::MAGIC) {
        open_mic3(name, &bytes)
            .and_then(|(artifact, end)| Reader::new(&bytes, end).expect_end().map(|()| vec![artifact]))
    } else {
        open_text(sources, name, &bytes).map(|artifact| vec![artifact])
    };
    artifacts.map_err(|error| in_file(name, error))
}

pub fn open_one(sources: &mut Sources, name: &str, bytes: Bytes) -> Parsed<Artifact> {
    let several = |all: Vec<_>| in_file(name, Diagnostic::plain(format!("it holds {} modules, not one", all.len())));
    <[Artifact; 1]>::try_from(open(sources, name, bytes)?).map(|[artifact]| artifact).map_err(several)
}

fn in_file(name: &str, error: Diagnostic) -> Diagnostic {
    if error.span == Span::NONE { Diagnostic { message: format!("{name}: {}", error.message), ..error } } else { error }
}

fn open_sections(name: &str, file: &Bytes) -> Parsed<Vec<Artifact>> {
    let (layout, sections) = if elf::is_container(file) {
        elf::sections(file)?
    } else {
        (elf::Layout::Linked, vec![super::wasm::evidence(file)?])
    };
    let mut artifacts = Vec::new();
    for mut section in sections {
        while !section.is_empty() {
            let opened = open_embedded(name, &section);
            let (artifact, Range { start: unhashed, end }) =
                opened.map_err(|error| error.note("bytes count from the start of the module"))?;
            if artifact.evidence.is_none() {
                return Err(error_at(end, "the module in the evidence section has no evidence"));
            }
            let start = section.as_ptr().addr() - file.as_ptr().addr();
            let place = Place { file: file.clone(), layout, range: start + unhashed..start + end, is_alone: false };
            artifacts.push(Artifact { place: Some(place), ..artifact });
            let padding = section[end..].iter().take(mic3::ALIGNMENT).take_while(|&&byte| byte == 0).count();
            section = section.slice(end + padding..);
        }
    }
    if let [Artifact { place: Some(place), .. }] = &mut artifacts[..] {
        place.is_alone = true;
    }
    Ok(artifacts)
}

/// Also gives the part of the section that the file's hash leaves out, which ends where the artifact does.
fn open_embedded(name: &str, section: &Bytes) -> Parsed<(Artifact, Range<usize>)> {
    let Some((plain, end)) = panels::restore(section)? else {
        return open_mic3(name, section).map(|(artifact, end)| (artifact, 0..end));
    };
    let (artifact, length) = open_mic3(name, &plain)?;
    Reader::new(&plain, length).expect_end()?;
    let evidence = length - artifact.hashed.as_ref().map_or(0, Bytes::len);
    Ok((artifact, end - evidence..end))
}

/// Also gives the position where the artifact ends.
fn open_mic3(name: &str, bytes: &Bytes) -> Parsed<(Artifact, usize)> {
    let mut input = Reader::new(bytes, 0);
    if input.take(mic3::MAGIC.len())? != mic3::MAGIC {
        return input.fail("this is not mic@3");
    }
    let (format, body, end) = match input.byte()? {
        mic3::VERSION => mic3::decode(bytes).map(|(module, end)| ("mic@3".to_string(), Body::Module(module), end))?,
        version @ 1..=3 => {
            let module = reference::Module::decode(&mut input, version)?;
            (format!("mic@3, version {version} of the reference compiler"), Body::Reference(module), input.position())
        }
        version => return input.fail(format!("mic@3 version {version:#04x} is unknown to this release of mindc")),
    };
    let mut input = Reader::new(bytes, end);
    let evidence = Evidence::decode(&mut input)?;
    if let (Body::Module(_), Some(evidence)) = (&body, &evidence)
        && evidence.encode() != bytes[end..input.position()]
    {
        return Err(error_at(end, "this is not the one encoding that the evidence has"));
    }
    Ok((
        Artifact { hashed: Some(bytes.slice(..end)), evidence, ..Artifact::new(name, &format, body) },
        input.position(),
    ))
}

fn open_text(sources: &mut Sources, name: &str, bytes: &[u8]) -> Parsed<Artifact> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let not_text = |position| Diagnostic {
        code: Some(Code::INVALID_UTF8),
        ..error_at(position, "this is neither UTF-8 text nor an artifact that mindc knows")
    };
    let source = str::from_utf8(bytes).map_err(|error| not_text(error.valid_up_to()))?;
    let header = first_line(bytes);
    if header.is_empty() {
        return Err(Diagnostic::plain("the file is empty"));
    }
    let file = sources.add(name, source);
    let (format, module) = if header == b"mic@2" || header == b"mic@2.1" {
        return legacy::Graph::from_text(file, source).map(|graph| Artifact::legacy(name, "mic@2", graph));
    } else if header.starts_with(b"mic@") {
        let lines = mic1::Lines::new(file, source)?;
        (
            "mic@1",
            if matches!(lines.peek(), None | Some("F")) { mic1::read(lines) } else { reference::read_listing(lines) },
        )
    } else if let Some(module) = core::read(file, source) {
        ("Core IR text", module)
    } else {
        ("IR text", text::parse(file, source))
    };
    let module = module?;
    ir::verify(&module)?;
    Ok(Artifact::new(name, format, Body::Module(module)))
}

impl Artifact {
    fn new(name: &str, format: &str, body: Body) -> Artifact {
        Artifact {
            name: name.into(),
            format: format.into(),
            body,
            hashed: None,
            compiled: None,
            evidence: None,
            place: None,
        }
    }

    fn legacy(name: &str, format: &str, graph: legacy::Graph) -> Artifact {
        let (hashed, evidence) = (Some(graph.hashed_bytes().into()), graph.evidence());
        Artifact { hashed, evidence, ..Artifact::new(name, format, Body::Legacy(graph)) }
    }

    /// Gives text the hash that compiling it gives. Other formats hold what is hashed.
    pub fn compile_text(mut self, compile: impl FnOnce(&IRModule) -> IRModule) -> Artifact {
        if let (None, Body::Module(module)) = (&self.hashed, &self.body) {
            self.compiled = Some(compile(module));
        }
        self
    }

    /// The bytes that the hash covers.
    pub fn hashed(&self) -> Vec<Bytes> {
        match (&self.hashed, &self.body) {
            (None, Body::Module(module)) => mic3::encode(self.compiled.as_ref().unwrap_or(module)),
            (hashed, _) => Vec::from_iter(hashed.clone()),
        }
    }

    pub fn trace_hash(&self) -> TraceHash {
        TraceHash::of(&self.hashed())
    }

    /// Recomputes the hash, and checks all that the evidence claims.
    pub fn verify(&self) -> Parsed<Verdict> {
        let trace_hash = self.trace_hash();
        let (deterministic, strict_fp) = match &self.body {
            Body::Reference(module) => (module.is_deterministic(), module.has_strict_fp()),
            _ => (true, true),
        };
        let mut verdict = Verdict { trace_hash, deterministic, strict_fp, body_signer: None, coverage: None };
        if let Some(evidence) = &self.evidence {
            self.check(evidence, &mut verdict).map_err(|error| in_file(&self.name, error))?;
        }
        Ok(verdict)
    }

    fn check(&self, evidence: &Evidence, verdict: &mut Verdict) -> Parsed<()> {
        if let Body::Legacy(_) = self.body {
            return evidence.check_hash(verdict.trace_hash);
        }
        verdict.body_signer = evidence.check(verdict.trace_hash, verdict.deterministic)?;
        verdict.coverage = match (&self.body, &self.place) {
            (Body::Reference(module), place) => {
                module.check_receipts(evidence)?;
                place.as_ref().map(|_| Coverage::BodyOnly)
            }
            (_, Some(place)) => Some(place.coverage(evidence)?),
            (_, None) => evidence.file().map(|_| None)?,
        };
        Ok(())
    }

    /// The module to compile. Other compilers' files do not always say enough for one.
    pub fn into_module(self) -> Parsed<IRModule> {
        let imported = match self.body {
            Body::Module(module) => return Ok(module),
            Body::Reference(module) => module.import(),
            Body::Legacy(graph) => graph.import(),
        };
        imported.and_then(|module| ir::verify(&module).map(|()| module)).map_err(|error| {
            let message = format!("{} cannot be compiled: {}", self.name, error.message);
            Diagnostic { message, ..error }.note("`mindc verify` and `mindc inspect` still read it")
        })
    }
}
