//! The target for the MCP server. The input is all that a client sends.
//!
//! The server may start no program, and every path in a request is replaced by that of a small
//! capture, so that no input can reach another file of this machine.

use std::fs::File;
use std::io::Cursor;

use gpmu_mcp::Settings;
use gpmu_record::Log;
use serde_json::{Value, json};

/// The arguments of tools that name a file.
const PATH_ARGUMENTS: [&str; 2] = ["path", "baseline"];

/// Replaces every path in a message, at any depth, since parameters can be an array too.
fn replace_paths(value: &mut Value, capture: &str) {
    match value {
        Value::Object(members) => {
            for (name, member) in members {
                if PATH_ARGUMENTS.contains(&name.as_str()) {
                    *member = capture.into();
                } else {
                    replace_paths(member, capture);
                }
            }
        }
        Value::Array(items) => {
            for item in items {
                replace_paths(item, capture);
            }
        }
        _ => {}
    }
}

/// Returns the input with its paths replaced. A line that is not JSON stays as it is: the server
/// splits and parses lines in the same way, so it can find no path there.
fn confine(input: &[u8], capture: &str) -> Vec<u8> {
    let mut confined = Vec::new();
    for line in input.split_inclusive(|&byte| byte == b'\n') {
        let Ok(mut message) = serde_json::from_slice::<Value>(line) else {
            confined.extend(line);
            continue;
        };
        replace_paths(&mut message, capture);
        confined.extend(message.to_string().as_bytes());
        if line.ends_with(b"\n") {
            confined.push(b'\n');
        }
    }
    confined
}

/// Checks that a line is one JSON-RPC response, and returns whether it reports a success.
fn check_response(line: &str) -> bool {
    let response: Value = serde_json::from_str(line).expect("each line is one JSON value");
    assert_eq!(response["jsonrpc"], "2.0", "{line}");
    assert!(response.get("id").is_some(), "{line}");
    match (response.get("result"), response.get("error")) {
        (Some(result), None) => result["isError"] != true,
        (None, Some(error)) => {
            assert!(error["code"].is_i64(), "{line}");
            assert!(error["message"].is_string(), "{line}");
            false
        }
        _ => panic!("a response has either a result or an error: {line}"),
    }
}

/// Serves the input, and returns whether it had requests and all of them succeeded.
pub(crate) fn run(bytes: &[u8]) -> bool {
    let folder = gpmu_scratch::folder().expect("a temporary folder");
    let capture = folder.path().join("capture.rgp");
    std::fs::write(&capture, crate::seeds::rgp_file()).expect("room for the capture");
    let requests = confine(bytes, capture.to_str().expect("a path in UTF-8"));
    let request_lines = requests.split(|&byte| byte == b'\n').count();
    let output_path = folder.path().join("responses");
    let output = File::create(&output_path).expect("room for the responses");
    let settings = Settings {
        session: gpmu_session::Options::default(),
        allow_run: false,
        log: Log::new(|_, _| {}),
    };

    gpmu_mcp::serve(settings, Cursor::new(requests), output).expect("no input is an I/O error");

    let responses = std::fs::read_to_string(output_path).expect("the responses are UTF-8");
    assert!(responses.is_empty() || responses.ends_with('\n'));
    assert!(responses.lines().count() <= request_lines);
    let mut all_succeeded = !responses.is_empty();
    for line in responses.lines() {
        all_succeeded &= check_response(line);
    }
    all_succeeded
}

fn request(method: &str, params: Value) -> String {
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    format!("{message}\n")
}

fn call(tool: &str, arguments: Value) -> String {
    request("tools/call", json!({"name": tool, "arguments": arguments}))
}

/// Returns the start of a session, and a call of each tool that needs no code object.
pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let handshake = [
        request("initialize", json!({"protocolVersion": "2025-06-18"})),
        format!("{initialized}\n"),
        request("ping", json!({})),
        request("tools/list", json!({})),
    ];
    let seeds = [
        handshake.concat(),
        call("open", json!({"path": "", "arch": "gfx1201"})),
        call("summary", json!({"path": ""})),
        call(
            "kernels",
            json!({"path": "", "kernel": "blur", "offset": 0, "limit": 5}),
        ),
        call(
            "hotspots",
            json!({"path": "", "wave": 0, "from": 0, "to": 5000}),
        ),
        call(
            "counters",
            json!({"path": "", "definitions": "x := sum[BLOCK3_EVENT9]"}),
        ),
        call(
            "diff",
            json!({"path": "", "baseline": "", "by_kernel": true, "threshold": 2.5}),
        ),
    ];
    seeds.map(String::into_bytes).into()
}
