//! Ties evidence to the file of machine code around it.
//!
//! The file's hash leaves out the body, which the `trace_hash` beside it stands for. A body whose weights lie in
//! panels is not left out, since its hash does not say how they lie.

use super::elf::Layout;
use super::evidence::{Attestation, Evidence, FileKind, TraceHash};
use super::mic3;
use super::wire::Parsed;
use crate::diagnostics::Diagnostic;
use crate::ir::IRModule;
use bytes::Bytes;
use sha2::{Digest, Sha256};
use std::io::{self, Write};
use std::ops::Range;

/// Writes a whole file, with the same bytes each time.
type Contents<'a> = &'a dyn Fn(&mut dyn Write) -> io::Result<()>;

/// Evidence that waits for its file. It has its final length already.
#[derive(Clone)]
pub struct Draft {
    body: Vec<Bytes>,
    blank: Bytes,
    hash: TraceHash,
    attestation: Attestation,
    kind: FileKind,
}

impl Draft {
    pub fn new(module: &IRModule, attestation: &Attestation, kind: FileKind) -> Draft {
        let body = mic3::encode(module);
        let hash = TraceHash::of(&body);
        let blank = Evidence::of_file(hash, attestation, kind, [0; 32]).blank();
        Draft { body, blank, hash, attestation: attestation.clone(), kind }
    }

    pub fn trace_hash(&self) -> TraceHash {
        self.hash
    }

    /// What a back end puts into the file.
    pub fn pieces(&self) -> Vec<Bytes> {
        self.body.iter().chain([&self.blank]).cloned().collect()
    }

    /// Writes the file, which has the pieces in `section`, with the finished evidence in their place.
    pub fn seal(&self, file: Contents, section: Range<usize>, out: &mut dyn Write) -> io::Result<()> {
        let (body_end, end) = (section.end - self.blank.len(), section.end);
        let has_panels = body_end - section.start != self.body.iter().map(Bytes::len).sum::<usize>();
        let start = if has_panels { body_end } else { section.start };
        let file_hash = file_hash(file, start..end, &self.blank)?;
        let evidence = Evidence::of_file(self.hash, &self.attestation, self.kind, file_hash).encode();
        file(&mut Splice { out, position: 0, range: body_end..end, replacement: &evidence })
    }
}

/// `artifact` is where the evidence is, with the body if that is left out.
fn file_hash(file: Contents, artifact: Range<usize>, blank: &[u8]) -> io::Result<[u8; 32]> {
    let mut hasher = Sha256::new_with_prefix((artifact.start as u64).to_le_bytes());
    file(&mut Splice { out: &mut hasher, position: 0, range: artifact, replacement: blank })?;
    Ok(hasher.finalize().into())
}

/// Passes a file on, with other bytes in the place of one range.
struct Splice<'a> {
    out: &'a mut dyn Write,
    position: usize,
    range: Range<usize>,
    replacement: &'a [u8],
}

impl Write for Splice<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let within = |position: usize| position.saturating_sub(self.position).min(bytes.len());
        let (start, end) = (within(self.range.start), within(self.range.end));
        self.out.write_all(&bytes[..start])?;
        if start < end {
            self.out.write_all(std::mem::take(&mut self.replacement))?;
        }
        self.out.write_all(&bytes[end..])?;
        self.position += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// How far an artifact's evidence reaches into the machine code around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coverage {
    /// Every byte of the file is as it was written.
    WholeFile,
    /// The evidence's schema says nothing about machine code.
    BodyOnly,
    /// An object or a static library has become a part of another file.
    Linked,
}

/// Where an artifact lies in an executable, a library or an object file.
pub(super) struct Place {
    pub file: Bytes,
    pub layout: Layout,
    /// What the file's hash leaves out.
    pub range: Range<usize>,
    /// Whether the file holds no other artifact.
    pub is_alone: bool,
}

impl Place {
    pub fn coverage(&self, evidence: &Evidence) -> Parsed<Coverage> {
        let Some((kind, recorded)) = evidence.file()? else { return Ok(Coverage::BodyOnly) };
        let is_part = match kind {
            FileKind::Executable | FileKind::Shared => false,
            FileKind::Object => !self.is_alone || self.layout != Layout::Relocatable,
            FileKind::Static => !self.is_alone || self.layout != Layout::Archive,
        };
        let recompute = || file_hash(&|out| out.write_all(&self.file), self.range.clone(), &evidence.blank());
        if is_part {
            Ok(Coverage::Linked)
        } else if self.is_alone && recompute().is_ok_and(|recomputed| recomputed == recorded) {
            Ok(Coverage::WholeFile)
        } else {
            Err(Diagnostic::plain("the file has been changed since mindc wrote it: its hash is not the one recorded")
                .note("the hash covers every byte, so `strip` and `patchelf` change it too"))
        }
    }
}
