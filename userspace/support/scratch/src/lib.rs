//! Temporary files and folders that are removed even when a signal ends the program.
//!
//! Each is removed when it is dropped. A fatal signal runs no destructors, so each is also listed
//! in a registry, and the thread that handles the signal calls [`remove_all_and_then`].
//!
//! ```
//! let folder = gpmu_scratch::folder()?;
//! let path = folder.path().join("result");
//! let draft = gpmu_scratch::draft(&path)?;
//! std::fs::write(draft.path(), "complete")?;
//! draft.publish(&path, false)?;
//! assert_eq!(std::fs::read(&path)?, b"complete");
//! assert!(gpmu_scratch::remove_all_and_then(|| !path.exists()));
//! # Ok::<(), std::io::Error>(())
//! ```
//!
//! A [`Replacement`] is a draft that also follows links, and keeps two writers apart.
#![forbid(unsafe_code)]

mod lock;
mod replacement;
mod temporary;

pub use crate::lock::is_being_written;
pub use crate::replacement::{ReplaceError, Replacement};
pub use crate::temporary::{
    File, Folder, Temporary, draft, file, folder, folder_beside, remove_all_and_then,
};
