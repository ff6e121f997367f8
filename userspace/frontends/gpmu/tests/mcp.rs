//! The protocol of `gpmu mcp`: what clients send before, between and beside their calls.

mod common;

use common::mcp::McpClient;
use common::stand_ins::RADV;
use common::{GPMU, Tree, checkout, run};
use gpmu_corpus::Corpus;
use serde_json::{Value, json};

const RECORDING: &str = "userspace/frontends/gpmu/tests/data/version-1.gpmu";
const METHOD_NOT_FOUND: i32 = -32601;
const INVALID_PARAMS: i32 = -32602;

#[test]
fn a_client_of_a_later_revision_can_fall_back() {
    let mut client = McpClient::start(&["mcp"]);
    let discover = client.request("server/discover", json!({}));
    assert_eq!(discover["error"]["code"], METHOD_NOT_FOUND);
    assert_eq!(client.request("ping", Value::Null)["result"], json!({}));
    for (offered, agreed) in [("2025-03-26", "2025-03-26"), ("2099-01-01", "2025-11-25")] {
        let response = client.request("initialize", json!({"protocolVersion": offered}));
        assert_eq!(response["result"]["protocolVersion"], agreed);
    }
    let tasks = client.request("tasks/list", json!({}));
    assert_eq!(tasks["error"]["code"], METHOD_NOT_FOUND);
}

#[test]
fn a_malformed_line_is_answered_and_the_server_goes_on() {
    let mut client = McpClient::start(&["mcp"]);
    let too_long = format!("\"{}\"", "x".repeat(5 << 20));
    for (line, code) in [("{", -32700), ("[1]", -32600), (&too_long, -32600)] {
        client.send_line(line);
        assert_eq!(client.receive()["error"]["code"], code);
    }
    // Blank lines, notifications and responses get no answer, and a line may end in CRLF.
    client.send_line("\r");
    client.send_line(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
    client.send_line(r#"{"jsonrpc":"2.0","id":7,"result":{}}"#);
    client.send_line("{\"jsonrpc\":\"2.0\",\"id\":\"a\",\"method\":\"ping\"}\r");
    assert_eq!(client.receive()["id"], "a");
}

#[test]
fn a_wrong_call_says_what_is_wrong() {
    let mut client = McpClient::start(&["mcp"]);
    let response = client.request("tools/call", json!({"name": "kernals"}));
    assert_eq!(response["error"]["code"], INVALID_PARAMS);
    assert!(response["error"].to_string().contains("kernals"));

    let path = checkout(RECORDING);
    for (arguments, expected) in [
        (json!({}), "missing field `path`"),
        (json!({"path": path, "kernal": "gemm"}), "\"kernal\""),
        (json!({"path": path, "run": 3}), "no such run"),
        (json!({"path": path, "arch": "MI300"}), "such as gfx942"),
        (json!({"path": "/dev/stdin"}), "no file or folder"),
    ] {
        let message = client.try_call("kernels", arguments).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
    // An argument of another tool does no harm.
    let summary = client.call("summary", json!({"path": path, "limit": 3}));
    assert_eq!(summary["summary"]["kernels"], 5);
}

#[test]
fn a_ping_is_answered_while_a_tool_runs() {
    let tree = Tree::new();
    let mut client = McpClient::start(&["mcp", "--allow-run"]);
    let start = json!({"path": tree.at("out"), "kind": "vulkan", "command": ["sleep", "600"],
        "window_ms": 3000});
    client.call("profile_start", start);
    client.call("profile_trigger", json!({}));
    // profile_stop waits for the end of the window.
    let stop = client.send("tools/call", json!({"name": "profile_stop"}));
    let ping = client.send("ping", Value::Null);
    assert_eq!(client.receive()["id"], ping);
    assert_eq!(client.receive()["id"], stop);
}

#[test]
fn the_tools_and_their_arguments_are_as_pinned() {
    let tools = McpClient::start(&["mcp"]).request("tools/list", json!({}));
    let text = serde_json::to_string_pretty(&tools["result"]).unwrap();
    insta::with_settings!({ omit_expression => true, prepend_module_to_snapshot => false }, {
        insta::assert_snapshot!("mcp-tools", text);
    });
}

#[test]
#[ignore = "needs the corpus and GPMU_PYTHON"]
fn the_official_client_drives_every_tool_in_its_default_mode() {
    let tree = Tree::new();
    let client = std::fs::read_to_string(checkout("tests/mcp_client.py")).unwrap();
    let radv = tree.script("radv", RADV);
    let recording = checkout(RECORDING);
    let capture =
        Corpus::open().path("traces/rgp_repacked/gfx1201_tinygrad_reduce_run1.nocode.rgp");
    let sample = run(&["trace", "sample", &tree.at("sample")]);
    assert!(sample.status.success());
    let arguments = [
        GPMU,
        tree.root(),
        recording.to_str().unwrap(),
        &radv,
        capture.to_str().unwrap(),
    ];
    assert_eq!(common::python(&client, &arguments), "12 tools\n");
}
