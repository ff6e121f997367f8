//! A client of `gpmu mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use gpmu_corpus::wait::{WaitInTime, in_time};
use serde_json::{Value, json};

use super::command;

/// A running server. It ends when this is dropped.
pub struct McpClient {
    server: Child,
    responses: BufReader<ChildStdout>,
    last_id: u64,
}

impl McpClient {
    pub fn start(arguments: &[&str]) -> Self {
        let mut command = command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        command.stderr(Stdio::null());
        let mut server = command.spawn().unwrap();
        let responses = BufReader::new(server.stdout.take().unwrap());
        Self {
            server,
            responses,
            last_id: 0,
        }
    }

    pub fn send_line(&mut self, line: &str) {
        let requests = self.server.stdin.as_mut().unwrap();
        in_time("a request to be taken", || writeln!(requests, "{line}")).unwrap();
    }

    /// Sends a request, and returns its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let id = self.last_id;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        self.send_line(&request.to_string());
        id
    }

    pub fn receive(&mut self) -> Value {
        let mut line = String::new();
        in_time("a response", || self.responses.read_line(&mut line)).unwrap();
        serde_json::from_str(&line).expect(&line)
    }

    /// Sends a request, and returns its response.
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        let response = self.receive();
        assert_eq!(response["id"], id);
        response
    }

    /// Calls a tool, and returns its answer or the text of its error.
    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Result<Value, String> {
        let response = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let result = &response["result"];
        if result["isError"] == false {
            Ok(result["structuredContent"].clone())
        } else {
            Err(result["content"][0]["text"].as_str().unwrap().to_owned())
        }
    }

    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.try_call(tool, arguments).unwrap()
    }
}

impl Drop for McpClient {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        let _ = self.server.wait_in_time();
    }
}
