//! Recognises the messages that no layout on the main way describes: lines, closing, and those on other ports.

use super::line::Lines;
use super::ports::Ports;
use super::{Decoded, Decoder, unmark};
use crate::model::{Message, Store, Way};

pub struct Unusual<'a> {
    pub lines: Option<Lines<'a>>,
    pub ports: Option<Ports<'a>>,
    second: Option<Decoder<'a>>,
    close: Option<usize>,
}

impl<'a> Unusual<'a> {
    /// `None` if there are no such messages, so that other models pay nothing.
    pub fn new(messages: &'a [Message], way: Way) -> Option<Box<Self>> {
        let find = |wanted| messages.iter().position(|it| it.way == wanted).filter(|_| way == Way::Main);
        let it = Self {
            lines: Lines::new(messages, way),
            ports: (way == Way::Main).then(|| Ports::new(messages)).flatten(),
            second: find(Way::Second).map(|_| Decoder::on(Way::Second, messages)),
            close: find(Way::Close),
        };
        (it.lines.is_some() || it.ports.is_some() || it.second.is_some() || it.close.is_some())
            .then(|| Box::new(it))
    }

    /// The outer `None` leaves the bytes to the main way's layouts.
    #[inline(never)]
    pub fn decode(&self, bytes: &[u8], fields: &mut Store) -> Option<Option<Decoded>> {
        match unmark(bytes) {
            (Way::Main, _) => self.lines.as_ref().map(|lines| lines.decode(bytes, fields)),
            (Way::Second, bytes) => Some(self.second.as_ref().and_then(|it| it.decode(bytes, fields))),
            (Way::Port(port), bytes) => {
                Some(self.ports.as_ref().and_then(|it| it.decode(port, bytes, fields)))
            }
            (Way::Close, _) => Some(self.close.map(|message| Decoded { message, key: 0 })),
        }
    }

    /// Describes bytes that are no message, unless they are for the main way's layouts.
    pub fn show_malformed(&self, bytes: &[u8]) -> Option<String> {
        const SHOWN: usize = 80;
        match (unmark(bytes), &self.second) {
            ((Way::Second, bytes), Some(second)) => Some(second.show(bytes) + " on the second port"),
            _ if self.lines.is_none() => None,
            _ if bytes.len() > SHOWN => Some(format!("the line \"{}\"…", bytes[..SHOWN].escape_ascii())),
            _ => Some(format!("the line \"{}\"", bytes.escape_ascii())),
        }
    }
}
