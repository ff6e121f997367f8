//! A program that has read a profile itself can show it. `gpmu view` opens sessions instead.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

use gpmu_viewer::{Input, Viewer, serve};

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

    let (address, token) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    let timeout = Duration::from_secs(60);
    stream.set_read_timeout(Some(timeout)).unwrap();
    let request = format!("POST /{token}api/status HTTP/1.0\r\nHost: localhost\r\n\r\n");
    stream.write_all(request.as_bytes()).unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    assert!(answer.contains(r#""name":"my capture""#), "{answer}");
}
