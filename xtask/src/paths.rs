//! Where things are.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The project's root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the project")
}

/// This program. `main` asks first, because once cargo has linked the program again, as it may
/// during a long run, the system names a deleted file.
pub fn xtask() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    PATH.get_or_init(|| std::env::current_exe().expect("a running program has a path"))
}

/// The cases of the public models, if they are beside the project, which may not hold them.
pub fn public_models() -> Option<PathBuf> {
    root().join("../shared/corpus/models").canonicalize().ok()
}
