//! The files of a test: a temporary folder to write in, and the checkout to read from.

use std::path::{Path, PathBuf};

use nix::sys::stat::Mode;

use super::process::other;

/// Returns the path of a file in the checkout.
pub fn checkout(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..");
    root.join(path)
}

/// Returns the path of a file in this crate's `tests/data`, as an argument for a command.
pub fn data_file(name: &str) -> String {
    let path = checkout("userspace/frontends/gpmu/tests/data").join(name);
    path.display().to_string()
}

/// Returns the path of a file or folder in the corpus, as an argument for a command.
pub fn corpus_file(name: &str) -> String {
    gpmu_corpus::Corpus::open().path(name).display().to_string()
}

/// A temporary folder. It holds a test's inputs and outputs, or stands in for `/sys` or `/proc`.
pub struct Tree(pub tempfile::TempDir);

impl Tree {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Returns the path of the folder.
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Returns the path of the folder, as an argument for a command.
    pub fn root(&self) -> &str {
        self.path().to_str().unwrap()
    }

    /// Returns the path of a file, and creates the folders above it.
    pub fn place(&self, name: &str) -> PathBuf {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    /// Returns the path of [`Self::place`], as an argument for a command.
    pub fn at(&self, name: &str) -> String {
        self.place(name).to_str().unwrap().into()
    }

    /// Returns whether a file or folder exists.
    pub fn has(&self, name: &str) -> bool {
        self.path().join(name).exists()
    }

    /// Returns whether nothing is in the folder.
    pub fn is_empty(&self) -> bool {
        self.path().read_dir().unwrap().next().is_none()
    }

    /// Returns the text of a file, which is empty if the file does not exist yet.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path().join(name)).unwrap_or_default()
    }

    /// Writes a file atomically, so that a reader sees the old content or the new.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let staging = self.place("new");
        std::fs::write(&staging, content).unwrap();
        std::fs::rename(&staging, self.place(name)).unwrap();
    }

    /// Writes an executable shell script, and returns its path.
    pub fn script(&self, name: &str, text: &str) -> String {
        // A file cannot be run while it is open for writing, and another test's child could inherit
        // a descriptor that was opened here. So a separate process writes the executable.
        self.write("text", format!("#!/bin/sh\n{text}"));
        other("install", &[&self.at("text"), &self.at(name)]);
        self.at(name)
    }

    /// Adds the sysfs folder of an AMD GPU on this PCI bus, and returns its name in the tree.
    pub fn card(&self, bus: u8) -> String {
        let device = format!("class/drm/card{bus}/device");
        let uevent = format!("PCI_SLOT_NAME=0000:{bus:02x}:00.0\n");
        self.write(&format!("{device}/vendor"), "0x1002\n");
        self.write(&format!("{device}/uevent"), uevent);
        device
    }

    /// Makes a FIFO, which blocks whoever opens it.
    pub fn block(&self, name: &str) {
        nix::unistd::mkfifo(&self.place(name), Mode::S_IRWXU).unwrap();
    }
}
