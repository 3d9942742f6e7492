//! A file that is being written, and that nobody can see until it takes its place.

use super::litter::Litter;
use rustix::fs::{self as sys, AtFlags, CWD, XattrFlags};
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};
use tempfile::TempPath;

const ACCESS_LIST: &str = "system.posix_acl_access";
/// Linux's limits.
const MAX_ATTRIBUTE_BYTES: usize = 1 << 16;
const MAX_LINKS: usize = 40;

/// Who may do what with a new file. One that replaces another gets what that had.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Data,
    Library,
    /// Its owner can always run it.
    Program,
    Secret,
}

pub struct Staged {
    target: PathBuf,
    /// `None` once it is closed.
    file: Option<File>,
    /// It has none while it is open, if the file system allows. Then even SIGKILL leaves nothing behind.
    name: Option<Litter>,
}

impl Staged {
    pub fn new(path: &Path, access: Access) -> io::Result<Staged> {
        let target = resolve(path)?;
        let old = target.metadata().ok();
        let mut options = File::options();
        options.write(true).mode(match access {
            _ if old.is_some() => 0o600,
            Access::Secret => 0o600,
            Access::Data => 0o666,
            Access::Library | Access::Program => 0o777,
        });
        let unnamed = options.clone().custom_flags(libc::O_TMPFILE).open(folder_of(&target));
        let (file, name) = match unnamed.ok().filter(|file| descriptor_path(file).exists()) {
            Some(file) => (file, None),
            None => name_beside(&target, |name| options.create_new(true).open(name))
                .map(|(file, name)| (file, Some(name)))?,
        };
        if let Some(old) = old {
            inherit(&file, &target, &old, access)?;
        }
        Ok(Staged { target, file: Some(file), name })
    }

    pub fn file(&self) -> &File {
        self.file.as_ref().expect("it is written before it is closed")
    }

    /// The same for all paths that lead to one place.
    pub fn target(&self) -> &Path {
        &self.target
    }

    /// From now on it has a hidden name.
    pub fn close(&mut self) -> io::Result<()> {
        if let (Some(file), None) = (self.file.take(), &self.name) {
            let link = |name: &Path| Ok(sys::linkat(CWD, descriptor_path(&file), CWD, name, AtFlags::SYMLINK_FOLLOW)?);
            self.name = Some(name_beside(&self.target, link)?.1);
        }
        Ok(())
    }

    pub fn replace(self) -> io::Result<()> {
        self.finish(|name, target| fs::rename(name, target)).map(drop)
    }

    /// Fails if there is a file already.
    pub fn create(self) -> io::Result<Litter> {
        let target = self.finish(|name, target| Ok(TempPath::try_from_path(name)?.persist_noclobber(target)?))?;
        Ok(Litter::new(&target))
    }

    fn finish(mut self, rename: impl FnOnce(&Path, &Path) -> io::Result<()>) -> io::Result<PathBuf> {
        self.close()?;
        let name = self.name.expect("a closed file has a name");
        rename(name.path(), &self.target)?;
        name.keep();
        Ok(self.target)
    }
}

/// A symbolic link stays, and what it points at is written, whether or not that exists.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    // The kernel refuses to follow a stranger's link in a shared folder, though it lets anyone read one.
    path.try_exists()?;
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match path.read_link() {
            Ok(link) => path = folder_of(&path).join(link),
            Err(_) => {
                let name = path.file_name().filter(|_| !path.as_os_str().as_encoded_bytes().ends_with(b"/"));
                return Ok(folder_of(&path).canonicalize()?.join(name.ok_or(io::ErrorKind::IsADirectory)?));
            }
        }
    }
    Err(io::Error::from_raw_os_error(libc::ELOOP))
}

fn folder_of(path: &Path) -> PathBuf {
    Path::new(".").join(path.parent().unwrap_or(path))
}

fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

fn name_beside<T>(target: &Path, mut make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<(T, Litter)> {
    super::litter::uninterrupted(|| {
        let mut builder = tempfile::Builder::new();
        let made = builder.prefix(".mindc-").disable_cleanup(true).make_in(folder_of(target), &mut make)?;
        let (made, name) = made.into_parts();
        Ok((made, Litter::new(&name)))
    })
}

/// Lets nobody at the new file who could not get at the old one.
fn inherit(file: &File, target: &Path, old: &Metadata, access: Access) -> io::Result<()> {
    // Only root can give a file away.
    let has_group =
        fchown(file, Some(old.uid()), Some(old.gid())).or_else(|_| fchown(file, None, Some(old.gid()))).is_ok();
    let mut list = vec![0; MAX_ATTRIBUTE_BYTES];
    match sys::getxattr(target, ACCESS_LIST, &mut list[..]) {
        Ok(length) => sys::fsetxattr(file, ACCESS_LIST, &list[..length], XattrFlags::empty())?,
        // The folder may have given the new file a list.
        Err(_) => _ = sys::fremovexattr(file, ACCESS_LIST),
    }
    let mut mode = old.mode() & 0o777;
    if !has_group {
        mode &= 0o707 | mode << 3 & 0o070;
    }
    if access == Access::Program {
        mode |= 0o100;
    }
    // File systems with one mode for all files refuse to set any.
    if file.metadata()?.mode() & 0o777 == mode { Ok(()) } else { file.set_permissions(Permissions::from_mode(mode)) }
}
