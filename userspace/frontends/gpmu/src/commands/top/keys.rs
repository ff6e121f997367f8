//! Reads the keys of the terminal on a thread of their own.
//!
//! Once a terminal has been closed, crossterm's read never returns. That must not hold up the end
//! of `top`, which gives the GPU back.

use std::io;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use ratatui::crossterm::event::{self, Event, KeyEventKind};

/// Returns the keys that are pressed, and the changes of the terminal's size. The channel closes if
/// the terminal cannot be read.
pub(super) fn read_in_background() -> io::Result<Receiver<Event>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        while let Ok(event) = event::read() {
            let is_release = matches!(event, Event::Key(key) if key.kind != KeyEventKind::Press);
            if !is_release && sender.send(event).is_err() {
                return;
            }
        }
    })?;
    Ok(receiver)
}
