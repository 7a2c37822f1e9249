//! Public models by other people. Their licences keep them out of this repository.

use std::path::{Path, PathBuf};

/// A path under `$DELTICK_SHARED`, or else under `../shared`. Says so if it is absent.
pub fn shared(path: &str) -> Option<PathBuf> {
    let beside = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared");
    let path = std::env::var_os("DELTICK_SHARED").map_or_else(beside, PathBuf::from).join(path);
    if !path.exists() {
        eprintln!("skipped: there is no {}", path.display());
    }
    path.exists().then_some(path)
}
