//! Opens a channel on each link of a model with ports, in an order that loses nothing that the device sends at once.

use std::io;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::Channel;
use super::dialler::{Dial, Opening, Patience, persist};
use crate::time::Time;

const LOOK_SPACING: Duration = Duration::from_millis(1);

pub struct Bundle {
    /// Each with the name of its ports.
    dials: Vec<(String, Box<dyn Dial>)>,
    /// One bundle opens at a time, so that the other end can tell by their order which connections belong together.
    turn: Mutex<()>,
}

impl Bundle {
    pub fn new(dials: Vec<(String, Box<dyn Dial>)>) -> Self {
        Self { dials, turn: Mutex::default() }
    }

    /// Sockets come first, then processes, then all that waits for the other end, side by side. Says from
    /// when the first can have been open.
    pub fn open(&self, patience: &Patience<'_>) -> io::Result<(Time, Vec<Channel>)> {
        if let [(_, only)] = &self.dials[..] {
            return persist(only.as_ref(), patience).map(|(began, channel)| (began, vec![channel]));
        }
        let _turn = self.turn.lock();
        let open = |link: usize, patience: &Patience<'_>| {
            let (name, dial) = &self.dials[link];
            let named = |error: io::Error| io::Error::new(error.kind(), format!("{name}: {error}"));
            persist(dial.as_ref(), patience).map(|(began, channel)| (link, began, channel)).map_err(named)
        };
        let links = |opening| (0..self.dials.len()).filter(move |&it| self.dials[it].1.opening() == opening);
        let first = links(Opening::AtOnce).chain(links(Opening::Process));
        let mut opened = first.map(|link| open(link, patience)).collect::<io::Result<Vec<_>>>()?;
        let (has_process, is_over) = (links(Opening::Process).next().is_some(), AtomicBool::new(false));
        let (own_patience, mut last_words) = (patience.unless(&is_over), None);
        let met = std::thread::scope(|scope| {
            let (open, own_patience) = (&open, &own_patience);
            let meetings: Vec<_> =
                links(Opening::Meeting).map(|link| scope.spawn(move || open(link, own_patience))).collect();
            // A datagram to a process that has yet to bind its socket would be lost.
            let is_starting = || has_process && self.dials.iter().any(|(_, dial)| dial.is_unbound());
            while meetings.iter().any(|it| !it.is_finished()) || !own_patience.has_run_out() && is_starting()
            {
                last_words =
                    last_words.take().or_else(|| opened.iter_mut().find_map(|(.., it)| it.failure()));
                is_over.store(last_words.is_some() || patience.is_unwanted(), Ordering::Relaxed);
                std::thread::sleep(LOOK_SPACING);
            }
            let results = meetings.into_iter().map(|it| it.join().expect("opening a link does not panic"));
            results.collect::<io::Result<Vec<_>>>()
        });
        if let Some(account) = last_words {
            return Err(io::Error::other(account));
        }
        opened.extend(met?);
        opened.sort_by_key(|(link, ..)| *link);
        let began = opened.iter().map(|(_, began, _)| *began).fold(Time::NEVER, Time::min);
        Ok((began, opened.into_iter().map(|(.., channel)| channel).collect()))
    }
}
