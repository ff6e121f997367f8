//! Puts messages into a stream of bytes, and takes them out again.
//!
//! A frame has the sizes of its two parts as 32-bit little-endian numbers, then a message in
//! postcard's format, and then an attachment, which is copied as it is.

use std::io::{self, ErrorKind, Read};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// The most bytes of a message. The largest is the plan of a queue.
const MAX_MESSAGE_BYTES: u32 = 64 << 20;
/// The most bytes of an attachment, and so of a code object.
pub const MAX_ATTACHMENT_BYTES: u32 = 512 << 20;

const SIZE_BYTES: usize = size_of::<u32>();

/// A message, with the bytes that came with it.
#[derive(Debug, PartialEq, Eq)]
pub struct Frame<T> {
    /// The message.
    pub message: T,
    /// The attachment, which most messages lack.
    pub attachment: Vec<u8>,
}

/// Appends a frame to `stream`.
pub fn write(stream: &mut Vec<u8>, message: &impl Serialize, attachment: &[u8]) {
    let start = stream.len();
    stream.extend([0; SIZE_BYTES]);
    stream.extend((attachment.len() as u32).to_le_bytes());
    let message_start = stream.len();
    // Writing to a vector cannot fail, and postcard can encode every message.
    let _ = postcard::to_io(message, &mut *stream);
    let message_bytes = (stream.len() - message_start) as u32;
    stream[start..start + SIZE_BYTES].copy_from_slice(&message_bytes.to_le_bytes());
    stream.extend_from_slice(attachment);
}

/// Reads the next frame. At the end of the stream, the error is `UnexpectedEof`.
pub fn read<T: DeserializeOwned>(stream: &mut impl Read) -> io::Result<Frame<T>> {
    let message_bytes = read_size(stream, MAX_MESSAGE_BYTES)?;
    let attachment_bytes = read_size(stream, MAX_ATTACHMENT_BYTES)?;
    let message = postcard::from_bytes(&read_part(stream, message_bytes)?)
        .map_err(|error| io::Error::new(ErrorKind::InvalidData, error))?;
    Ok(Frame {
        message,
        attachment: read_part(stream, attachment_bytes)?,
    })
}

fn read_size(stream: &mut impl Read, limit: u32) -> io::Result<u32> {
    let mut bytes = [0; SIZE_BYTES];
    stream.read_exact(&mut bytes)?;
    let size = u32::from_le_bytes(bytes);
    if size > limit {
        let cause = format!("a part of {size} bytes is over the limit of {limit}");
        return Err(io::Error::new(ErrorKind::InvalidData, cause));
    }
    Ok(size)
}

/// Memory is taken only as the bytes arrive, so a wrong size costs nothing.
fn read_part(stream: &mut impl Read, size: u32) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    stream.take(size.into()).read_to_end(&mut bytes)?;
    if bytes.len() < size as usize {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Report;

    #[test]
    fn a_frame_that_is_cut_anywhere_is_not_taken_for_a_whole_one() {
        let message = Report::Code {
            id: 7,
            uri: "file:///a".into(),
        };
        let mut stream = Vec::new();
        write(&mut stream, &message, b"ELF");

        for length in 0..stream.len() {
            let error = read::<Report>(&mut &stream[..length]).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::UnexpectedEof);
        }
        let attachment = b"ELF".to_vec();
        let expected = Frame {
            message,
            attachment,
        };
        assert_eq!(read(&mut &stream[..]).unwrap(), expected);
    }

    #[test]
    fn a_size_over_the_limit_is_refused_before_anything_is_read() {
        let error = read::<Report>(&mut &[0xff; 8][..]).unwrap_err();

        assert_eq!(error.kind(), ErrorKind::InvalidData);
    }
}
