//! Links as the user names them.

use std::fmt;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::str::FromStr;

use super::query::Query;
use crate::time::Nanos;
use crate::wire::framing::Framing;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// A device in its own wire format.
    Udp(Endpoint),
    Tcp(Connection),
    Serial(SerialLine),
    /// A program and its arguments.
    Exec(Vec<String>),
    /// The command of a TorX adapter, and whether it is known to want a `?` before each input.
    Torx {
        command: Vec<String>,
        is_marked: bool,
    },
    /// For a simulator: a new pseudo-terminal, and its own standard input and output.
    PseudoTerminal(SerialLine),
    Stdio,
    Gateway(Endpoint),
    SerialGateway(SerialLine),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// `HOST:PORT`
    pub place: String,
    /// The tester's own address.
    pub bind: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    pub endpoint: Endpoint,
    pub tls: Option<Box<TlsOptions>>,
    /// Unless told, a tester connects and a simulator listens.
    pub listens: Option<bool>,
    /// In place of the model's.
    pub framing: Option<Framing>,
    /// The options as they were written, from the `?` on.
    pub query: String,
}

/// The files are in PEM form.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TlsOptions {
    pub ca: Option<String>,
    pub cert: Option<String>,
    pub key: Option<String>,
    /// What the certificate must name, if not the host.
    pub name: Option<String>,
    pub verifies: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SerialLine {
    pub path: String,
    pub baud: u32,
    pub data_bits: u8,
    pub parity: Parity,
    pub stop_bits: u8,
    /// How long the device is left alone after the line has been opened.
    pub settle: Option<Nanos>,
    pub framing: Option<Framing>,
    pub query: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parity {
    None,
    Even,
    Odd,
}

impl Address {
    /// Whether the link can be opened several times at once.
    pub fn takes_several_testers(&self) -> bool {
        match self {
            Self::Udp(endpoint) => !endpoint.has_own_port(),
            Self::Tcp(connection) => !connection.endpoint.has_own_port() && connection.listens != Some(true),
            other => matches!(other, Self::Exec(_)),
        }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (scheme, rest) = text.split_at(text.find([':', '?']).unwrap_or(text.len()));
        let rest = rest.strip_prefix(':').unwrap_or(rest);
        let line = |path: Option<&str>, options| SerialLine::parse(path.unwrap_or(rest), options);
        match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
            ("udp", Some(rest)) => rest.parse().map(Self::Udp),
            ("tcp", Some(rest)) => Connection::parse(rest, false).map(Self::Tcp),
            ("tls", Some(rest)) => Connection::parse(rest, true).map(Self::Tcp),
            ("serial", path) if !rest.is_empty() => line(path, &LINE_OPTIONS).map(Self::Serial),
            ("pty", _) if rest.is_empty() || rest.starts_with('?') => {
                line(None, &LINE_OPTIONS).map(Self::PseudoTerminal)
            }
            ("stdio", _) if rest.is_empty() => Ok(Self::Stdio),
            ("exec", _) => command(rest).map(Self::Exec),
            (scheme @ ("torx" | "torx+marked"), _) => {
                Ok(Self::Torx { command: command(rest)?, is_marked: scheme != "torx" })
            }
            ("gateway", Some(rest)) => rest.parse().map(Self::Gateway),
            ("gateway+serial", path) => line(path, &LINE_OPTIONS[..1]).map(Self::SerialGateway),
            _ => Err(
                "write a link as `udp://HOST:PORT`, `tcp://HOST:PORT`, `tls://HOST:PORT`, `serial:PATH`, \
                      `exec:COMMAND`, `torx:COMMAND`, `gateway://HOST:PORT` or `gateway+serial:PATH`"
                    .to_owned(),
            ),
        }
    }
}

impl Address {
    pub fn is_gateway(&self) -> bool {
        matches!(self, Self::Gateway(_) | Self::SerialGateway(_))
    }

    /// Its place on a network, if it has one.
    pub fn endpoint(&self) -> Option<&Endpoint> {
        match self {
            Self::Udp(endpoint) | Self::Gateway(endpoint) | Self::Tcp(Connection { endpoint, .. }) => {
                Some(endpoint)
            }
            _ => None,
        }
    }
}

fn command(text: &str) -> Result<Vec<String>, String> {
    match shlex::split(text) {
        Some(words) if !words.is_empty() => Ok(words),
        Some(_) => Err("give a command, as in `exec:./device --fast`".to_owned()),
        None => Err("a quote in the command is not closed".to_owned()),
    }
}

const BIND: &str = "bind=HOST:PORT";
const FRAMING: &str = "framing=NAME";
const LINE_OPTIONS: [&str; 4] = ["baud=NUMBER", "format=8N1", "settle=TIME", FRAMING];
const TCP_OPTIONS: [&str; 4] = ["listen", "connect", BIND, FRAMING];
const TLS_OPTIONS: [&str; 5] = ["ca=FILE", "cert=FILE", "key=FILE", "name=HOST", "insecure"];

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::of(&Query::parse(text, &[BIND])?)
    }
}

impl Connection {
    fn parse(text: &str, is_tls: bool) -> Result<Self, String> {
        let query =
            Query::parse(text, &[&TCP_OPTIONS[..], if is_tls { &TLS_OPTIONS } else { &[] }].concat())?;
        let [ca, cert, key, name] = ["ca", "cert", "key", "name"].map(|it| query.get(it).map(str::to_owned));
        if key.is_some() && cert.is_none() {
            return Err("`key=FILE` needs `cert=FILE`".to_owned());
        }
        Ok(Self {
            endpoint: Endpoint::of(&query)?,
            tls: is_tls.then_some(Box::new(TlsOptions {
                ca,
                cert,
                key,
                name,
                verifies: query.get("insecure").is_none(),
            })),
            listens: match (query.get("listen"), query.get("connect")) {
                (Some(_), Some(_)) => return Err("give `listen` or `connect`, not both".to_owned()),
                (listen, connect) => listen.or(connect).map(|_| listen.is_some()),
            },
            framing: framing(&query)?,
            query: query.written.to_owned(),
        })
    }

    /// The same kind of link at another place, without options.
    pub fn at(&self, place: SocketAddr) -> Self {
        Self {
            endpoint: Endpoint { place: place.to_string(), bind: None },
            query: String::new(),
            ..self.clone()
        }
    }
}

fn framing(query: &Query<'_>) -> Result<Option<Framing>, String> {
    let unknown =
        || "a link's framing is lines, length, stx_etx, slip or cobs; the model can give others".to_owned();
    query.get("framing").map(|name| Framing::named(name).ok_or_else(unknown)).transpose()
}

impl SerialLine {
    fn parse(text: &str, options: &[&str]) -> Result<Self, String> {
        let query = Query::parse(text, options)?;
        let baud = query.get("baud").unwrap_or("115200").parse().ok().filter(|&baud| baud > 0);
        let (data_bits, parity, stop_bits) =
            match query.get("format").unwrap_or("8N1").to_uppercase().as_bytes() {
                [data @ (b'7' | b'8'), parity @ (b'N' | b'E' | b'O'), stop @ (b'1' | b'2')] => {
                    let parity =
                        [(b'E', Parity::Even), (b'O', Parity::Odd)].into_iter().find(|it| it.0 == *parity);
                    (data - b'0', parity.map_or(Parity::None, |it| it.1), stop - b'0')
                }
                _ => {
                    return Err("a format is 7 or 8 data bits, N, E or O, and 1 or 2 stop bits, as in `7E1`"
                        .to_owned());
                }
            };
        Ok(Self {
            path: query.place.to_owned(),
            baud: baud.ok_or("give the speed as `baud=NUMBER`")?,
            data_bits,
            parity,
            stop_bits,
            settle: query.get("settle").map(crate::lang::duration).transpose()?,
            framing: framing(&query)?,
            query: query.written.to_owned(),
        })
    }

    /// How long one byte is on the line.
    pub fn byte_time(&self) -> Nanos {
        let bits = 1 + self.data_bits + u8::from(self.parity != Parity::None) + self.stop_bits;
        Nanos((u64::from(bits) * 1_000_000_000).div_ceil(self.baud.into()) as i64)
    }
}

/// A missing host is loopback.
fn host_and_port(text: &str) -> Result<String, String> {
    let (host, port) =
        text.rsplit_once(':').filter(|_| !text.ends_with(']')).ok_or(format!("`{text}` has no port"))?;
    let port: u16 = port.parse().map_err(|_| format!("`{port}` is not a port from 0 to 65535"))?;
    if host.contains(':') && !host.starts_with('[') {
        return Err(format!("put an IPv6 address in brackets, as in `[{host}]:{port}`"));
    }
    Ok(format!("{}:{port}", if host.is_empty() { "127.0.0.1" } else { host }))
}

impl Endpoint {
    fn of(query: &Query<'_>) -> Result<Self, String> {
        Ok(Self {
            place: host_and_port(query.place.trim_end_matches('/'))?,
            bind: query.get("bind").map(host_and_port).transpose()?,
        })
    }

    pub fn host(&self) -> &str {
        self.place.rsplit_once(':').map_or(&self.place[..], |(host, _)| host).trim_matches(['[', ']'])
    }

    /// Whether the tester's own port is fixed.
    pub fn has_own_port(&self) -> bool {
        self.bind.as_ref().is_some_and(|bind| !bind.ends_with(":0"))
    }

    /// Every address that the host's name stands for.
    pub fn resolve(&self) -> io::Result<Vec<SocketAddr>> {
        resolve(&self.place)
    }

    /// The tester's own address toward `remote`, if one was given.
    pub fn local_for(&self, remote: SocketAddr) -> io::Result<Option<SocketAddr>> {
        let Some(bind) = &self.bind else { return Ok(None) };
        let local = resolve(bind)?.into_iter().find(|local| local.is_ipv4() == remote.is_ipv4());
        local
            .map(Some)
            .ok_or_else(|| io::Error::other(format!("{bind} and {remote} are of different IP versions")))
    }
}

fn resolve(place: &str) -> io::Result<Vec<SocketAddr>> {
    let found = place
        .to_socket_addrs()
        .map_err(|error| io::Error::other(format!("cannot look up {place}: {error}")))?;
    Ok(found.collect())
}

/// As a shell would take them.
pub(super) fn joined(words: &[String]) -> String {
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Udp(endpoint) => write!(f, "udp://{}", endpoint.place),
            Self::Tcp(Connection { endpoint, tls, query, .. }) => {
                write!(f, "{}://{}{query}", if tls.is_some() { "tls" } else { "tcp" }, endpoint.place)
            }
            Self::Serial(line) => write!(f, "serial:{}{}", line.path, line.query),
            Self::Exec(words) => write!(f, "exec:{}", joined(words)),
            Self::Torx { command, is_marked: false } => write!(f, "torx:{}", joined(command)),
            Self::Torx { command, is_marked: true } => write!(f, "torx+marked:{}", joined(command)),
            Self::PseudoTerminal(line) => write!(f, "pty{}", line.query),
            Self::Stdio => f.write_str("stdio"),
            Self::Gateway(endpoint) => write!(f, "gateway://{}", endpoint.place),
            Self::SerialGateway(line) => write!(f, "gateway+serial:{}", line.path),
        }
    }
}
