//! JSON-RPC 2.0, with one message on each line.

use std::io::{self, BufRead, Read};

use serde::Deserialize;
use serde_json::{Value, json};

/// The longest line that is read. The largest argument is a file of derived counters.
const MAX_LINE_BYTES: u64 = 4 << 20;

/// The errors that JSON-RPC defines, with their codes.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ErrorCode {
    Parse = -32700,
    InvalidRequest = -32600,
    MethodNotFound = -32601,
    InvalidParams = -32602,
}

/// A message that wants a response.
pub(crate) struct Request {
    pub(crate) id: Value,
    pub(crate) method: String,
    pub(crate) params: Value,
}

/// What one line from the client is.
pub(crate) enum Incoming {
    Request(Request),
    /// A notification, a response or a blank line. None of them is answered.
    Ignored,
    /// The line is no message. This is the response that says so.
    Malformed(Value),
}

#[derive(Deserialize)]
struct Message {
    id: Option<Value>,
    method: Option<String>,
    #[serde(default)]
    params: Value,
}

pub(crate) fn success(id: &Value, result: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "result": result})
}

pub(crate) fn failure(id: &Value, code: ErrorCode, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code as i32, "message": message}})
}

/// The id of a malformed message cannot be known, so its response has none.
fn malformed(code: ErrorCode, message: &str) -> Incoming {
    Incoming::Malformed(failure(&Value::Null, code, message))
}

fn parse(line: &[u8]) -> Incoming {
    if line.trim_ascii().is_empty() {
        return Incoming::Ignored;
    }
    let object = match serde_json::from_slice(line) {
        Ok(object @ Value::Object(_)) => object,
        Ok(_) => return malformed(ErrorCode::InvalidRequest, "send one object on each line"),
        Err(error) => return malformed(ErrorCode::Parse, &error.to_string()),
    };
    match serde_json::from_value(object) {
        Ok(Message {
            id: Some(id),
            method: Some(method),
            params,
        }) => Incoming::Request(Request { id, method, params }),
        Ok(_) => Incoming::Ignored,
        Err(error) => malformed(ErrorCode::InvalidRequest, &error.to_string()),
    }
}

/// Reads the next line. It returns `None` when the client has closed the stream.
pub(crate) fn read(input: &mut impl BufRead) -> io::Result<Option<Incoming>> {
    let mut line = Vec::new();
    let length = input.take(MAX_LINE_BYTES).read_until(b'\n', &mut line)?;
    if length == 0 {
        return Ok(None);
    }
    if length as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
        input.skip_until(b'\n')?;
        let message = format!("a message has at most {MAX_LINE_BYTES} bytes");
        return Ok(Some(malformed(ErrorCode::InvalidRequest, &message)));
    }
    Ok(Some(parse(&line)))
}
