//! Turns the path that a user names into plain files, each of UTF-8 text or of binary data.

mod file;
mod mapped;
mod unpack;

pub(crate) use self::file::InputFile;
pub use self::mapped::Mapped;
pub(crate) use self::mapped::ReadPages;
pub(crate) use self::unpack::Input;
pub use self::unpack::MAX_FILES;
