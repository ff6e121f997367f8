//! The configuration file, as people save it.

use gpmu_agent::config::Config;

fn load(bytes: &[u8]) -> Result<Config, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Config::load(Some(file.path())).map_err(|error| error.to_string())
}

#[test]
fn the_shipped_file_states_the_defaults() {
    let shipped = include_str!("../../../../packaging/agent.toml");
    let settings: Vec<&str> = shipped
        .lines()
        .filter_map(|line| line.strip_prefix('#'))
        .filter(|line| line.contains(" = "))
        .collect();
    assert_eq!(settings.len(), 4);
    assert_eq!(load(settings.join("\n").as_bytes()), Ok(Config::default()));
}

#[test]
fn line_ends_and_encodings_do_not_matter() {
    let clean = "stable_power = false\n\nsimulate = [\"gfx1201\"]\n";
    let expected = Config {
        stable_power: false,
        simulate: vec!["gfx1201".into()],
        ..Config::default()
    };
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let wide: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        clean.as_bytes(),
        marked.as_bytes(),
        &wide,
        clean.replace('\n', "\r").as_bytes(),
    ] {
        assert_eq!(load(bytes).as_ref(), Ok(&expected));
    }
}

#[test]
fn errors_name_the_place_and_the_remedy() {
    for (text, expected) in [
        (
            "\nstable_pwoer = true",
            "line 2: unknown field `stable_pwoer`, expected one of `stable_power`",
        ),
        ("timeout_ms = 0", "make it 10 to 4000"),
        (&"#".repeat(70_000), "at most 65536 bytes"),
        (&format!("simulate = {}", "[".repeat(30_000)), "line 1"),
    ] {
        let error = load(text.as_bytes()).unwrap_err();
        assert!(error.contains(expected), "{error}");
    }
}
