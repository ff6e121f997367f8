//! The configuration file, as people save it.

use gpmu_agent::config::{Config, PowerLevel, Settings};

/// Loads a file with this content. The error is the message that a user would see.
fn load(content: &[u8]) -> Result<Settings, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, content).unwrap();
    Settings::load(Some(file.path())).map_err(|error| error.to_string())
}

#[test]
fn the_shipped_file_states_the_defaults() {
    let shipped = include_str!("../../../../packaging/agent.toml");
    let commented_out_settings: Vec<&str> = shipped
        .lines()
        .filter_map(|line| line.strip_prefix('#'))
        .filter(|line| !line.starts_with(' '))
        .collect();
    assert_eq!(commented_out_settings.len(), 7);

    let uncommented = commented_out_settings.join("\n");
    assert_eq!(load(uncommented.as_bytes()), Ok(Settings::default()));
}

#[test]
fn line_ends_and_encodings_do_not_matter() {
    let expected = Settings::from(Config {
        stable_power: false,
        simulate: vec!["gfx1201".into()],
        ..Config::default()
    });
    let unix = "stable_power = false\n\nsimulate = [\"gfx1201\"]\n";
    let windows = format!("\u{feff}{}", unix.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let classic_mac = unix.replace('\n', "\r");
    for content in [
        unix.as_bytes(),
        windows.as_bytes(),
        &utf16,
        classic_mac.as_bytes(),
    ] {
        assert_eq!(load(content).as_ref(), Ok(&expected));
    }
}

#[test]
fn every_setting_is_read_and_the_basic_ones_can_be_read_alone() {
    let text = "power_level = 'Standard'\noverride_power_level = true\nxnack = true\n\
                profiler_ioctl = true\ntimeout_ms = 20\n";
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();

    let settings = Settings::load(Some(file.path())).unwrap();

    assert_eq!(settings.power_level, PowerLevel::Standard);
    assert_eq!(settings.xnack, Some(true));
    assert!(settings.override_power_level && settings.profiler_ioctl);
    assert_eq!(Config::load(Some(file.path())).unwrap().timeout_ms, 20);
}

#[track_caller]
fn assert_refused(text: &str, expected_message: &str) {
    let message = load(text.as_bytes()).unwrap_err();
    assert!(message.contains(expected_message), "{message}");
}

#[test]
fn errors_name_the_place_and_the_remedy() {
    assert_refused(
        "\nstable_pwoer = true",
        "line 2: unknown field `stable_pwoer`, expected one of `stable_power`",
    );
    assert_refused("power_level = 'high'", r#"make it "peak" or "standard""#);
    assert_refused("timeout_ms = 0", "make it 10 to 4000");

    let too_large = "#".repeat(70_000);
    assert_refused(&too_large, "at most 65536 bytes");

    let nested_too_deeply = format!("simulate = {}", "[".repeat(30_000));
    assert_refused(&nested_too_deeply, "line 1");
}
