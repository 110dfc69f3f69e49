//! Where things are.

use std::path::{Path, PathBuf};

/// The project's root.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is a folder of the project")
}

/// The cases of the public models, if they are beside the project, which may not hold them.
pub fn public_models() -> Option<PathBuf> {
    root().join("../shared/corpus/models").canonicalize().ok()
}
