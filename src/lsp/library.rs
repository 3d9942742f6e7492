//! The standard library as files that an editor can open. They are written to the user's cache when first needed.

use crate::driver::output::{self, NewFolders, Output};
use crate::front::mind::analysis::LIBRARY;
use sha2::{Digest, Sha256};
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Each version of the library has its own.
static FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let cache = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    let cache = cache.or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    let digest = LIBRARY.iter().fold(Sha256::new(), |digest, (_, text)| digest.chain_update(text)).finalize();
    Some(cache.join("mindc").join(format!("std-{}", hex::encode(&digest[..8]))))
});

/// Such a file uses functions that only the library may, so its errors mean nothing.
pub fn holds(path: &Path) -> bool {
    FOLDER
        .as_ref()
        .is_some_and(|folder| path.starts_with(folder) || folder.canonicalize().is_ok_and(|own| path.starts_with(own)))
}

/// `None` if it cannot be written.
pub fn file(position: usize) -> Option<PathBuf> {
    let (name, text) = LIBRARY[position];
    let path = FOLDER.as_ref()?.join(format!("{name}.mind"));
    if !std::fs::read(&path).is_ok_and(|own| own == text.as_bytes()) {
        let folders = NewFolders::make(path.parent()?).ok()?;
        output::write(&[Output::text(&path, text.into())], &[]).ok()?;
        folders.keep();
        _ = std::fs::set_permissions(&path, Permissions::from_mode(0o444));
    }
    Some(path)
}
