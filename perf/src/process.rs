//! Running a command once and measuring it.

use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::{Duration, Instant};

/// Output beyond this is dropped, so that a runaway command cannot exhaust memory.
const OUTPUT_LIMIT: usize = 256 << 20;
/// How long a server has to end after it has been asked to.
const GRACE: Duration = Duration::from_secs(10);

/// The process group of the command that was started last, while it runs.
pub static RUNNING: AtomicI32 = AtomicI32::new(0);

/// Tells whether a line of output means that a server is ready.
pub type Ready<'a> = &'a dyn Fn(&str) -> bool;

/// What a command is given, and when it is stopped.
#[derive(Clone, Copy)]
pub struct Limits<'a> {
    /// It is killed after this long.
    pub timeout: Duration,
    /// Its standard input.
    pub input: &'a [u8],
    /// At the first line of output that this accepts, the clock stops and the command gets `SIGTERM`.
    pub ready: Option<Ready<'a>>,
}

/// One finished run.
#[derive(Clone, Debug)]
pub struct Run {
    /// The exit status, or the negated number of the signal that ended it.
    pub status: i32,
    /// The time from the start to the end, or to being ready.
    pub time: Duration,
    /// The peak resident memory, in bytes.
    pub memory: u64,
    /// Standard output.
    pub stdout: Vec<u8>,
    /// Standard error.
    pub stderr: Vec<u8>,
}

struct Stream {
    pipe: Option<std::fs::File>,
    bytes: Vec<u8>,
    /// The start of the first line that has not been tested.
    tested: usize,
}

impl Stream {
    fn new(pipe: Option<impl Into<OwnedFd>>) -> Stream {
        Stream { pipe: pipe.map(|pipe| pipe.into().into()), bytes: Vec::new(), tested: 0 }
    }

    fn read(&mut self) {
        let mut buffer = [0; 16 << 10];
        match self.pipe.as_mut().map(|pipe| pipe.read(&mut buffer)) {
            Some(Ok(size @ 1..)) => self.bytes.extend(&buffer[..size.min(OUTPUT_LIMIT - self.bytes.len())]),
            _ => self.pipe = None,
        }
    }

    fn has_line(&mut self, accept: Ready) -> bool {
        let fresh = &self.bytes[self.tested..];
        let whole = &fresh[..fresh.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1)];
        self.tested += whole.len();
        String::from_utf8_lossy(whole).lines().any(accept)
    }
}

/// Waits until one of `descriptors` can be read, and says which can. A negative one is left out.
fn poll(descriptors: [i32; 3], timeout: Duration) -> [bool; 3] {
    let mut entries = descriptors.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 });
    // SAFETY: the call writes only the entries.
    unsafe { libc::poll(entries.as_mut_ptr(), 3, timeout.as_millis().min(1000) as i32) };
    entries.map(|entry| entry.revents != 0)
}

/// Runs `command` in a process group of its own, none of which is left afterwards.
pub fn run(command: &mut Command, limits: &Limits) -> io::Result<Run> {
    let input = if limits.input.is_empty() {
        Stdio::null()
    } else {
        let mut file = tempfile::tempfile()?;
        file.write_all(limits.input)?;
        file.rewind()?;
        file.into()
    };
    command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let start = Instant::now();
    let mut child = command.spawn()?;
    let id = child.id() as i32;
    RUNNING.store(id, Ordering::SeqCst);
    // SAFETY: the group is that of our child, which has not been reaped.
    let signal = |signal| unsafe { libc::kill(-id, signal) };
    // SAFETY: a descriptor that the call gives is fresh.
    let exit = unsafe {
        let descriptor = libc::syscall(libc::SYS_pidfd_open, id, 0) as i32;
        (descriptor >= 0).then(|| OwnedFd::from_raw_fd(descriptor))
    };

    let mut streams = [Stream::new(child.stdout.take()), Stream::new(child.stderr.take())];
    let (mut ready, mut ended, mut deadline) = (None, None, limits.timeout);
    while start.elapsed() < deadline {
        let [out, err] = streams.each_ref().map(|stream| stream.pipe.as_ref().map_or(-1, AsRawFd::as_raw_fd));
        let watched = exit.as_ref().filter(|_| ended.is_none()).map_or(-1, AsRawFd::as_raw_fd);
        let patience = if watched < 0 && (ended.is_some() || out.max(err) < 0) { Duration::ZERO } else { deadline };
        let [has_out, has_err, has_ended] = poll([out, err, watched], patience);
        let now = start.elapsed();
        for (stream, _) in streams.iter_mut().zip([has_out, has_err]).filter(|(_, readable)| *readable) {
            stream.read();
            if ready.is_none() && limits.ready.is_some_and(|accept| stream.has_line(accept)) {
                (ready, deadline) = (Some(now), now + limits.timeout.max(GRACE));
                signal(libc::SIGTERM);
            }
        }
        ended = ended.or((has_ended || (exit.is_none() && out.max(err) < 0)).then_some(now));
        if ended.is_some() && !has_out && !has_err && !has_ended {
            break;
        }
    }
    if ended.is_none() || exit.is_some() {
        signal(libc::SIGKILL);
    }
    RUNNING.store(0, Ordering::SeqCst);
    let mut status = 0;
    // SAFETY: zeros are a valid `rusage`, and the call writes only that and the status.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(id, &mut status, 0, &mut usage);
        usage
    };
    let [stdout, stderr] = streams.map(|stream| stream.bytes);
    let fail = |kind, what: String| {
        let last = String::from_utf8_lossy(&stderr[stderr.len().saturating_sub(2000)..]);
        Err(io::Error::new(kind, format!("{what}\n{last}").trim_end()))
    };
    let time = match (ready, ended) {
        (Some(time), _) => time,
        (None, Some(time)) if limits.ready.is_none() => time,
        (None, Some(_)) => {
            return fail(io::ErrorKind::Other, "it ended without printing the line that means ready".into());
        }
        (None, None) => return fail(io::ErrorKind::TimedOut, format!("it was stopped after {:?}", limits.timeout)),
    };
    let status = if libc::WIFEXITED(status) { libc::WEXITSTATUS(status) } else { -libc::WTERMSIG(status) };
    Ok(Run { status, time, memory: usage.ru_maxrss as u64 * 1024, stdout, stderr })
}
