//! A program can show a profile that it has read, or start the server before it has read any.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use gpmu_viewer::{Input, Viewer, serve, serve_while_opening};

/// Returns the answer of the route `status`.
fn status_at(url: &str) -> String {
    let (address, token) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    let timeout = Duration::from_secs(60);
    stream.set_read_timeout(Some(timeout)).unwrap();
    let request = format!("POST /{token}api/status HTTP/1.0\r\nHost: localhost\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[test]
fn a_profile_is_served_under_its_name() {
    let input = Input {
        name: "my capture".into(),
        profile: Default::default(),
        library: Default::default(),
    };
    let viewer = Viewer {
        inputs: vec![input],
        sources: None,
    };

    let url = serve(TcpListener::bind("127.0.0.1:0").unwrap(), viewer).unwrap();

    let answer = status_at(&url);
    assert!(answer.contains(r#""name":"my capture""#), "{answer}");
}

#[test]
fn a_capture_that_is_still_being_opened_has_a_name_and_a_progress() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();

    let server = serve_while_opening(listener, "large.gpmu".into(), None).unwrap();

    let answer = status_at(&server.address);
    assert!(answer.contains(r#""name":"large.gpmu""#), "{answer}");
    assert!(answer.contains(r#""progress":"#), "{answer}");
}
