//! Tells which links lead to the same device, and keeps other campaigns on this machine off it.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io;
use std::net::{IpAddr, UdpSocket};

use super::fingerprint;
use crate::link::{Address, Endpoint, Route};

/// How much of a remote host one device is taken to be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All its ports, which is the safe guess.
    Host,
    /// The ports that the file lists for it, as behind a terminal server.
    Port,
}

/// Names for what a link occupies. Two links to one device have a name in common, however they are spelt.
pub fn occupied(link: &str, extent: Extent) -> Vec<String> {
    match link.parse().map(|route: Route| route.address) {
        Ok(ref address) if let Some(endpoint) = Address::endpoint(address) => on_network(endpoint, extent),
        Ok(Address::Serial(line) | Address::SerialGateway(line)) => {
            let path = std::fs::canonicalize(&line.path);
            vec![path.map_or(line.path, |path| path.to_string_lossy().into_owned())]
        }
        _ => vec![link.to_owned()],
    }
}

/// Like [`occupied`] for a device that other machines can reach too. Every machine must get the same answer, so
/// this asks no name server.
pub fn remote(link: &str, extent: Extent) -> Option<String> {
    let Route { address, .. } = link.parse().ok()?;
    let (host, port) = host_and_port(&address.endpoint()?.place);
    let is_loopback = host.parse().map_or(host == "localhost", |ip: IpAddr| ip.to_canonical().is_loopback());
    (!is_loopback).then(|| if extent == Extent::Host { host } else { format!("{host} {port}") })
}

fn on_network(endpoint: &Endpoint, extent: Extent) -> Vec<String> {
    let (host, port) = host_and_port(&endpoint.place);
    let on_this_machine = |port: &str| format!("localhost {port}");
    let addresses = endpoint.resolve().unwrap_or_default();
    let hosts = addresses.iter().map(|address| address.ip().to_canonical());
    let (own, others): (Vec<_>, Vec<_>) =
        hosts.partition(|ip| ip.is_loopback() || UdpSocket::bind((*ip, 0)).is_ok());
    let hosts = others.iter().map(IpAddr::to_string).chain(addresses.is_empty().then_some(host));
    let mut names: Vec<_> = hosts
        .flat_map(|host| [Some(format!("{host} {port}")), (extent == Extent::Host).then_some(host)])
        .flatten()
        .collect();
    names.extend(own.first().map(|_| on_this_machine(port)));
    // Two runs cannot have the same address of their own either.
    let bound = endpoint.bind.as_deref().map(|bind| host_and_port(bind).1);
    names.extend(bound.filter(|port| *port != "0").map(on_this_machine));
    names
}

fn host_and_port(place: &str) -> (String, &str) {
    let (host, port) = place.rsplit_once(':').unwrap_or((place, ""));
    (host.trim_matches(['[', ']']).to_ascii_lowercase(), port)
}

/// Groups the indices of the items that share a name, directly or through others. Order is kept.
pub fn sharing<'a>(items: impl IntoIterator<Item = &'a [String]>) -> Vec<Vec<usize>> {
    fn first(leaders: &[usize], mut item: usize) -> usize {
        while leaders[item] != item {
            item = leaders[item];
        }
        item
    }
    let (mut leaders, mut users) = (Vec::new(), HashMap::new());
    for (item, names) in items.into_iter().enumerate() {
        leaders.push(item);
        for name in names {
            let [one, other] = [item, *users.entry(name).or_insert(item)].map(|it| first(&leaders, it));
            leaders[one.max(other)] = one.min(other);
        }
    }
    let mut groups = vec![Vec::new(); leaders.len()];
    (0..leaders.len()).for_each(|item| groups[first(&leaders, item)].push(item));
    groups.retain(|group| !group.is_empty());
    groups
}

/// Holds until it is dropped, or the process ends in any way.
pub struct Lock(#[expect(dead_code, reason = "closing the files unlocks them")] Vec<File>);

impl Lock {
    /// All of the places, or `None` if another process has one.
    pub fn places<'a>(names: impl IntoIterator<Item = &'a String>) -> io::Result<Option<Self>> {
        let path = |name| std::env::temp_dir().join(format!("deltick-device-{}.lock", fingerprint(&name)));
        Self::files(names.into_iter().map(path))
    }

    pub fn files(paths: impl IntoIterator<Item = std::path::PathBuf>) -> io::Result<Option<Self>> {
        let mut files = Vec::new();
        for path in paths {
            // Reading is enough for a lock, and works on the file of another user.
            let file = File::create_new(&path).or_else(|error| File::open(&path).map_err(|_| error))?;
            match file.try_lock() {
                Ok(()) => files.push(file),
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(Some(Self(files)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn share(one: &str, other: &str, extent: Extent) -> bool {
        sharing([&occupied(one, extent)[..], &occupied(other, extent)]).len() == 1
    }

    #[test]
    fn spellings_of_one_device_are_seen_through() {
        for same in ["udp://localhost:9000", "UDP://:9000", "gateway://[::1]:9000", "udp://:1?bind=:9000"] {
            assert!(share("udp://127.0.0.1:9000", same, Extent::Host), "{same}");
        }
        assert!(!share("udp://127.0.0.1:9000", "udp://localhost:9001", Extent::Host));
        assert!(share(
            "gateway+serial:src/lib.rs",
            "gateway+serial:src/../src/lib.rs?baud=9600",
            Extent::Host
        ));
    }

    #[test]
    fn only_other_hosts_are_remote_and_each_is_one_device_unless_the_file_says_otherwise() {
        assert_eq!(remote("udp://LocalHost:1", Extent::Host), None);
        assert_eq!(remote("udp://[::1]:1", Extent::Host), None);
        assert_eq!(remote("udp://Bench:1", Extent::Host), remote("gateway://bench:2", Extent::Host));
        assert_ne!(remote("udp://bench:1", Extent::Port), remote("udp://bench:2", Extent::Port));
    }

    #[test]
    fn sharing_carries_over_from_one_item_to_the_next() {
        let items = [&["a"][..], &["b"], &[], &["c"], &["b", "a"], &[]]
            .map(|names| names.iter().map(ToString::to_string).collect::<Vec<_>>());
        assert_eq!(sharing(items.iter().map(Vec::as_slice)), [vec![0, 1, 4], vec![2], vec![3], vec![5]]);
    }
}
