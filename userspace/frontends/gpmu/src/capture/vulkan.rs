//! RADV writes each capture to /tmp, and says so on stderr. This takes them from there.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};

use super::Options;
use crate::output;

const MESA_FOLDER: &str = "/tmp";
const SAVED: &str = "RGP capture saved to '";
/// Mesa says that just before it closes the file.
const CLOSING: Duration = Duration::from_millis(20);
/// How long a process that the program left behind may keep its stderr open.
const LINGER: Duration = Duration::from_secs(2);
/// What Mesa says, and what that means.
const TROUBLES: [(&str, &str); 3] = [
    (
        "buffer is too small",
        "the trace buffer was too small; raise it with --buffer",
    ),
    (
        "hang condition",
        "RADV found that tracing would hang the GPU; set power_dpm_force_performance_level to profile_peak",
    ),
    (
        "libelf was not enabled",
        "this Mesa was built without libelf, so it cannot save captures",
    ),
];

struct Gathered {
    folder: PathBuf,
    /// Captures are kept until then, or always.
    keep_until: Option<Instant>,
    room: usize,
    seen: usize,
    over: usize,
    is_enabled: bool,
    trouble: Option<&'static str>,
}

impl Gathered {
    /// Moves a capture into the folder, under the number of its submit or frame; or deletes it.
    fn take(&mut self, file: &Path) -> io::Result<()> {
        if file.extension().is_none_or(|ending| ending != "rgp")
            || !file.symlink_metadata().is_ok_and(|found| found.is_file())
        {
            return Ok(());
        }
        let is_wanted = self.keep_until.is_none_or(|until| Instant::now() < until);
        (self.seen, self.over) = (
            self.seen + 1,
            self.over + usize::from(is_wanted && self.room == 0),
        );
        if !is_wanted || self.room == 0 {
            return std::fs::remove_file(file);
        }
        self.room -= 1;
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let own = stem
            .rsplit('_')
            .next()
            .filter(|last| last.starts_with("submit") || last.starts_with("frame"));
        let name = own.map_or_else(|| format!("submit{}", self.seen), String::from);
        let names = (1..).map(|copy| {
            self.folder.join(if copy == 1 {
                format!("{name}.rgp")
            } else {
                format!("{name}-{copy}.rgp")
            })
        });
        let to = names
            .take(1 << 16)
            .find(|to| !to.exists())
            .ok_or(io::ErrorKind::AlreadyExists)?;
        std::fs::rename(file, &to).or_else(|_| {
            std::thread::sleep(CLOSING);
            std::fs::copy(file, &to).and_then(|_| std::fs::remove_file(file))
        })
    }

    fn gather(&mut self, file: &Path) {
        self.take(file).unwrap_or_else(|error| {
            output::warn(format!("{} stays where it is: {error}", file.display()))
        });
    }

    /// Returns whether the line is only for us.
    fn hear(&mut self, line: &str) -> bool {
        self.is_enabled |= line.contains("Thread trace support is enabled");
        self.trouble = TROUBLES
            .iter()
            .find(|(said, _)| line.contains(said))
            .map(|(_, meaning)| *meaning)
            .or(self.trouble);
        let saved = line
            .split_once(SAVED)
            .and_then(|(_, rest)| rest.trim_end().strip_suffix('\''));
        saved.inspect(|file| self.gather(file.as_ref())).is_some()
    }
}

pub(super) struct Vulkan {
    gathered: Arc<Mutex<Gathered>>,
    /// The file that makes Mesa capture the next frame.
    trigger: Option<PathBuf>,
    triggers: usize,
    window: Duration,
    /// What the names of the program's captures start with, and when it started.
    program: (String, SystemTime),
    listener: Option<mpsc::Receiver<()>>,
}

impl Vulkan {
    pub(super) fn new(options: &Options, folder: &Path, words: &[OsString]) -> (Self, Command) {
        let (mut command, by_frame) = (
            Command::new(&words[0]),
            options.frames || options.frame.is_some(),
        );
        command
            .args(&words[1..])
            .stderr(Stdio::piped())
            .env("MESA_VK_TRACE", "rgp")
            .env("MESA_VK_TRACE_PER_SUBMIT", (!by_frame).to_string());
        let trigger = by_frame.then(|| folder.join(".trigger"));
        command.envs(trigger.iter().map(|file| ("MESA_VK_TRACE_TRIGGER", file)));
        command.envs(
            options
                .frame
                .map(|frame| ("MESA_VK_TRACE_FRAME", frame.to_string())),
        );
        command.envs(options.buffer.map(|mib| {
            (
                "RADV_THREAD_TRACE_BUFFER_SIZE",
                (u64::from(mib) << 20).to_string(),
            )
        }));
        command.envs(
            options
                .no_instructions
                .then_some(("RADV_THREAD_TRACE_INSTRUCTION_TIMING", "false")),
        );
        let keep_until = (options.on_trigger && !by_frame).then(Instant::now);
        if keep_until.is_some() {
            output::warn(
                "Mesa sees a trigger only when it presents, so every submit is traced, waited for and written to /tmp, also outside the window; that can slow the program many times",
            );
        }
        let gathered = Gathered {
            folder: folder.into(),
            keep_until,
            room: options.max_captures,
            seen: 0,
            over: 0,
            is_enabled: false,
            trouble: None,
        };
        let program = (
            format!(
                "{}_",
                Path::new(&words[0])
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
            ),
            SystemTime::now(),
        );
        (
            Self {
                gathered: Arc::new(gathered.into()),
                trigger,
                triggers: 0,
                window: options.window,
                program,
                listener: None,
            },
            command,
        )
    }

    fn lock(gathered: &Mutex<Gathered>) -> MutexGuard<'_, Gathered> {
        gathered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn follow(&mut self, child: &mut Child) -> Result<()> {
        let (mut stderr, gathered) = (
            BufReader::new(child.stderr.take().context("the program has no stderr")?),
            self.gathered.clone(),
        );
        let (alive, listener) = mpsc::channel();
        self.listener = Some(listener);
        std::thread::Builder::new().spawn(move || {
            let (_alive, mut line) = (alive, Vec::new());
            while stderr
                .by_ref()
                .take(64 << 10)
                .read_until(b'\n', &mut line)
                .is_ok_and(|length| length > 0)
            {
                if !Self::lock(&gathered).hear(&String::from_utf8_lossy(&line)) {
                    let _ = io::stderr().write_all(&line);
                }
                line.clear();
            }
        })?;
        Ok(())
    }

    pub(super) fn trigger(&mut self) -> Result<String> {
        self.triggers += 1;
        if let Some(file) = &self.trigger {
            std::fs::File::create(file)
                .with_context(|| format!("cannot write {}", file.display()))?;
            return Ok("the next frame will be captured".into());
        }
        let mut gathered = Self::lock(&self.gathered);
        ensure!(
            gathered.keep_until.is_some(),
            "every submit is being kept already"
        );
        gathered.keep_until = Some(Instant::now() + self.window);
        Ok(format!(
            "the submits of the next {:?} will be kept",
            self.window
        ))
    }

    /// Takes what is left, and returns what to say if that makes nothing.
    pub(super) fn finish(self) -> &'static str {
        self.listener
            .inspect(|listener| _ = listener.recv_timeout(LINGER));
        let (mut gathered, (name, started)) = (Self::lock(&self.gathered), self.program);
        // A program that sends its stderr elsewhere has told us nothing.
        if gathered.seen == 0 && gathered.keep_until.is_none() {
            let is_own = |file: &std::fs::DirEntry| {
                let is_new = |found: std::fs::Metadata| {
                    found.uid() == nix::unistd::geteuid().as_raw()
                        && found.modified().is_ok_and(|time| time + CLOSING >= started)
                };
                file.file_name()
                    .to_string_lossy()
                    .strip_prefix(&name)
                    .is_some_and(|date| date.starts_with("20"))
                    && file.metadata().is_ok_and(is_new)
            };
            let files: std::collections::BTreeSet<PathBuf> = Path::new(MESA_FOLDER)
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .filter(is_own)
                .map(|file| file.path())
                .collect();
            files.iter().for_each(|file| gathered.gather(file));
        }
        if gathered.over > 0 {
            output::warn(format!(
                "{} more captures were deleted; raise --max-captures to keep them",
                gathered.over
            ));
        }
        gathered
            .trouble
            .filter(|_| gathered.seen > 0)
            .iter()
            .for_each(output::warn);
        let is_unread = self
            .trigger
            .as_ref()
            .is_some_and(|file| std::fs::remove_file(file).is_ok());
        gathered.trouble.unwrap_or(match () {
            () if !gathered.is_enabled && gathered.seen == 0 => "the program did not use RADV; check that it uses Vulkan, and that 'vulkaninfo --summary' names the driver radv",
            () if is_unread => "the program presented no frame after the trigger; for a headless one, use --on-trigger without --frames",
            () if self.triggers == 0 && (self.trigger.is_some() || gathered.keep_until.is_some()) => "no trigger came, or that frame was never presented; send SIGUSR1 to gpmu",
            () if gathered.keep_until.is_some() => "the program submitted nothing in the window; make it longer with --window",
            () => "the program submitted no work, or this Mesa has no MESA_VK_TRACE_PER_SUBMIT; upgrade it, or use --frames",
        })
    }
}
