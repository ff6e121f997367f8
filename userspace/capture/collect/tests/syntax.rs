//! Event strings.

use gpmu_collect::syntax::{Spec, SpecGroup, parse};

/// An event as `pmu/config/config1`. The PMU is `*` if the event names none.
fn event_summary(event: &Spec) -> String {
    let pmu = event.pmu.map_or("*".into(), |pmu| pmu.0.to_string());
    let encoding = event.encoding;
    format!("{pmu}/{:x}/{:x}", encoding.config, encoding.config1)
}

/// A group as its events with `+` between them, after `D:` if it is pinned.
fn group_summary(group: &SpecGroup) -> String {
    let prefix = if group.pinned { "D:" } else { "" };
    let events: Vec<String> = group.events.iter().map(event_summary).collect();
    format!("{prefix}{}", events.join("+"))
}

/// The groups of an event string, with blanks between them.
fn summary(text: &str) -> String {
    let groups: Vec<String> = parse(text).unwrap().iter().map(group_summary).collect();
    groups.join(" ")
}

#[test]
fn perfs_forms_and_untidy_ones_are_read() {
    for (text, expected) in [
        ("sq_waves", "*/1e/0"),
        ("amdgpu_pmu/sq_waves,se=2,sa=1/", "0/1e/10200"),
        ("amdgpu_pmu_12/sq_waves,config1=0x0100/D", "D:12/1e/100"),
        ("amdgpu_pmu*/config=30/,sq_waves/se=1/", "*/1e/0 */1e/100"),
        (
            "sq_waves,se=1,by_se,ta_busy,grbm_busy",
            "*/1e/40000000100 */22/0 */24/0",
        ),
        (
            "{gl2c_hit,amdgpu_pmu/gl2c_miss,sa=1/}:D,sq_waves:D",
            "D:*/8/0+0/9/10000 D:*/1e/0",
        ),
        ("sq_waves,block=SQ,select=4", "*/1e/0 */500040000/0"),
        (
            "\u{feff} AMDGPU_PMU/ SQ_WAVES , SE = 0X1 /, ,\r\n",
            "0/1e/100",
        ),
    ] {
        assert_eq!(summary(text), expected, "{text}");
    }
    assert_eq!(
        parse("sq_waves,name=waves").unwrap()[0].events[0].label,
        "waves"
    );
}

#[test]
fn errors_say_what_to_write() {
    for (text, expected) in [
        ("sq_wavs", "did you mean 'sq_waves'?"),
        (
            "amdgpu_pmu/sq_waves,sse=1/",
            "there is no term \"sse\" (did you mean 'se'?)",
        ),
        ("sq_waves,se=256", "se takes a number from 0 to 255"),
        ("sq_waves,se=-1", "se takes a number"),
        ("sq_waves,se=1,se=2", "se is given twice"),
        ("amdgpu_pmu/sq_waves,ta_busy/", "event is given twice"),
        ("amdgpu_pmu/sq_waves", "is not closed"),
        ("{{sq_waves}}", "groups do not nest"),
        ("amdgpu_pmu_x/sq_waves/", "there is no PMU"),
        ("sq_waves:u", "only D"),
        (" ", "it is empty"),
        (&"a".repeat(70_000), "at most 65536 bytes"),
    ] {
        let message = parse(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn any_text_is_read_or_refused() {
    let tokens = "amdgpu_pmu|sq_waves|se|name|config|/|,|=|{|}|:|D|*|0x|1|é|İ| ";
    let tokens: Vec<&str> = tokens.split('|').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for _ in 0..3000 {
        let text: String = (0..random.usize(..9))
            .map(|_| tokens[random.usize(..tokens.len())])
            .collect();
        if parse(&text).is_ok() {
            accepted += 1;
        }
    }
    assert!(accepted > 10);
}
