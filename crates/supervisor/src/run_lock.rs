//! One attempt of a run at a time on this host, even if the store that says so has been deleted.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::LazyLock;

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};

/// The name of a socket in the abstract namespace, which is in no folder that could be deleted and
/// which ends with its process. Nothing listens on it.
pub struct RunLock {
    _socket: Option<OwnedFd>,
}

impl RunLock {
    /// `None` while another supervisor has it. On a host that has no such names, it is always free.
    pub fn try_take(run_dir: &Path) -> Option<Self> {
        match bind(run_dir) {
            Err(Errno::ADDRINUSE) => None,
            bound => Some(Self { _socket: bound.ok() }),
        }
    }
}

fn bind(run_dir: &Path) -> Result<OwnedFd, Errno> {
    // Containers can share their network, and each mean another folder by one path.
    static MOUNTS: LazyLock<u64> =
        LazyLock::new(|| rustix::fs::stat("/proc/self/ns/mnt").map_or(0, |mounts| mounts.st_ino));
    let folder = blake3::hash(run_dir.as_os_str().as_encoded_bytes());
    let name = format!("stoker-{}-{folder}", *MOUNTS);
    let flags = SocketFlags::CLOEXEC;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::net::bind(&socket, &SocketAddrUnix::new_abstract_name(name.as_bytes())?)?;
    Ok(socket)
}
