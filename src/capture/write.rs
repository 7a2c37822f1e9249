//! A trace as pcapng: each message is a UDP datagram, with its text as the packet's comment.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddrV4};
use std::time::Duration;

use etherparse::PacketBuilder;
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::{EnhancedPacketBlock, EnhancedPacketOption};
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};
use pcap_file::pcapng::blocks::interface_statistics::InterfaceStatisticsBlock;
use pcap_file::pcapng::blocks::opt_common::CommonOption;

use crate::journal::Event;
use crate::link::Address;
use crate::model::{Model, Way};
use crate::time::Time;
use crate::trace::{self, ExportError, Reader};
use crate::wire::{self, Decoder};

/// From the ranges that are set aside for documentation and for benchmarks.
const DEVICE: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);
const FIRST_TESTER: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);
const USUAL_PORT: u16 = 49_000;
const TESTER_PORTS: std::ops::Range<u32> = 49_152..65_536;
/// The packets that wait to be put in the order of their times.
const MOST_WAITING: usize = 1 << 18;
const LONGEST_COMMENT: usize = 4096;

/// A time, a number that keeps equal times in order, the frame and its comment.
type Packet = (Time, u64, Vec<u8>, String);

pub fn write_pcapng(reader: &mut Reader, model: &Model, out: &mut impl Write) -> Result<(), ExportError> {
    let mut writer = PcapNgWriter::new(out).map_err(io::Error::other)?;
    let mut interface = InterfaceDescriptionBlock::new(DataLink::ETHERNET, 0);
    interface.options.push(InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO));
    writer.write_pcapng_block(interface).map_err(io::Error::other)?;
    let port = match reader.header.link.parse() {
        Ok(Address::Udp(endpoint)) => endpoint.place.rsplit(':').next().and_then(|port| port.parse().ok()),
        _ => None,
    };
    let (device, epoch) = (SocketAddrV4::new(DEVICE, port.unwrap_or(USUAL_PORT)), reader.header.epoch_ns);
    let stamp = |time: Time| Duration::from_nanos(epoch.saturating_add_signed(time.0));
    let mut write = |(time, _, frame, comment): Packet| {
        let options = vec![EnhancedPacketOption::Common(CommonOption::Comment(comment.into()))];
        let (timestamp, original_len) = (stamp(time), frame.len() as u32);
        let block =
            EnhancedPacketBlock { interface_id: 0, timestamp, original_len, data: frame.into(), options };
        writer.write_pcapng_block(block).map(drop).map_err(io::Error::other)
    };
    let decoders = [Decoder::new(&model.outputs), Decoder::new(&model.inputs)];
    let (mut waiting, mut count, mut quiet) = (BinaryHeap::<Reverse<Packet>>::new(), 0, None);
    // Without a key, only its port tells one session's life from the next.
    let (mut lives, mut life_count) = (foldhash::HashMap::default(), 0);
    reader.try_each(|event| {
        match event {
            Event::Open { session, .. } if model.key.is_none() => {
                life_count += 1;
                lives.insert(session, life_count);
            }
            Event::Input(message) | Event::Output(message) => {
                let is_input = matches!(event, Event::Input(_));
                let tester = tester(message.session.and_then(|it| lives.get(&it).copied()).unwrap_or(0));
                let payload = match wire::unmark(message.bytes) {
                    (Way::Second | Way::Port(_), bytes) => bytes,
                    _ => message.bytes,
                };
                let frame =
                    if is_input { frame(tester, device, payload) } else { frame(device, tester, payload) };
                let mut text = trace::show(&decoders[usize::from(is_input)], &message);
                text.truncate(text.floor_char_boundary(LONGEST_COMMENT));
                count += 1;
                waiting.push(Reverse((event.time().unwrap_or_default(), count, frame?, text)));
            }
            Event::Quiet { until } => quiet = Some(until),
            _ => {}
        }
        while waiting.len() > MOST_WAITING
            || waiting.peek().is_some_and(|Reverse((time, ..))| Some(*time) <= quiet)
        {
            waiting.pop().into_iter().try_for_each(|Reverse(packet)| write(packet))?;
        }
        Ok(())
    })?;
    std::iter::from_fn(|| waiting.pop()).try_for_each(|Reverse(packet)| write(packet))?;
    // This shows how long nothing more came.
    let end = quiet.map(|until| stamp(until + reader.header.latency));
    if let Some(timestamp) = end {
        let statistics = InterfaceStatisticsBlock { interface_id: 0, timestamp, options: Vec::new() };
        writer.write_pcapng_block(statistics).map_err(io::Error::other)?;
    }
    Ok(())
}

fn tester(life: u32) -> SocketAddrV4 {
    let ports = TESTER_PORTS.len() as u32;
    SocketAddrV4::new(
        Ipv4Addr::from_bits(FIRST_TESTER.to_bits() + life / ports),
        (TESTER_PORTS.start + life % ports) as u16,
    )
}

/// Only a stream can carry a message that is too long for a datagram. It is cut to fit.
fn frame(from: SocketAddrV4, to: SocketAddrV4, payload: &[u8]) -> io::Result<Vec<u8>> {
    let mac = |it: SocketAddrV4| [2, 0, 0, 0, 0, 1 + u8::from(*it.ip() == DEVICE)];
    let builder = PacketBuilder::ethernet2(mac(from), mac(to)).ipv4(from.ip().octets(), to.ip().octets(), 64);
    let (payload, mut frame) =
        (&payload[..payload.len().min(crate::model::Type::LONGEST_BYTES as usize)], Vec::new());
    builder.udp(from.port(), to.port()).write(&mut frame, payload).map_err(io::Error::other)?;
    Ok(frame)
}
