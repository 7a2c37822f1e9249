//! One observer in real time. Events have windows, so it keeps a guess for each order in which they and its own
//! timers can have come. The guesses may be more than are possible, and are never fewer.

use smallvec::SmallVec;

use super::Watch;
use crate::model::{Conclusion, Event, Observer, Span, Store, TimerId};
use crate::step::Stepped;
use crate::time::{Delay, Nanos, Time, Window};

/// Past either bound nothing more is concluded in the session.
const MOST_GUESSES: usize = 64;
const MOST_EXPIRIES: usize = 100_000;
const STOPPED: Window = Window::at(Time::NEVER);

/// What a silence of one quiescence window would be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hush {
    pub length: Nanos,
    /// `None` while an output is owed.
    pub event: Option<Event>,
    /// From this instant on, the device may have moved in silence to where it is something else.
    pub sure_until: Time,
}

impl Hush {
    fn events(self, ended_by: Time) -> impl Iterator<Item = Option<Event>> {
        let all = [None, Some(Event::Tick), Some(Event::Delta)].into_iter();
        all.filter(move |it| *it == self.event || ended_by >= self.sure_until)
    }
}

/// A message, and when it passed.
#[derive(Clone, Copy)]
pub struct Sighting<'a> {
    pub event: Event,
    pub fields: &'a Store,
    pub window: Window,
}

#[derive(Debug, Default)]
struct Guess {
    watch: Watch,
    /// The end of the present silence, if the observer heeds silences, and then the expiry of each timer.
    expiries: SmallVec<[Window; 2]>,
}

/// The room that stepping needs, so that it allocates nothing in the steady state.
#[derive(Debug, Default)]
pub struct Room {
    work: Vec<Guess>,
    spare: Vec<Guess>,
}

#[derive(Debug, Default)]
pub struct Vigil {
    /// Those that have not concluded.
    guesses: Vec<Guess>,
    /// For each conclusion that some guess has come to, the handler and its event.
    concluded: [Option<(Span, Event)>; 3],
    is_lost: bool,
    variables: usize,
    heeds_silence: bool,
}

impl Clone for Guess {
    fn clone(&self) -> Self {
        Self { watch: self.watch.clone(), expiries: self.expiries.clone() }
    }

    fn clone_from(&mut self, other: &Self) {
        self.watch.clone_from(&other.watch);
        self.expiries.clone_from(&other.expiries);
    }
}

impl Clone for Vigil {
    fn clone(&self) -> Self {
        Self { guesses: self.guesses.clone(), ..*self }
    }

    fn clone_from(&mut self, other: &Self) {
        self.guesses.clone_from(&other.guesses);
        (self.concluded, self.is_lost) = (other.concluded, other.is_lost);
        (self.variables, self.heeds_silence) = (other.variables, other.heeds_silence);
    }
}

impl Guess {
    /// Some timer has surely expired after this.
    fn deadline(&self) -> Time {
        self.expiries.iter().map(|it| it.latest).min().unwrap_or(Time::NEVER)
    }

    fn stands_as(&self, other: &Self, variables: usize) -> bool {
        self.watch.state == other.watch.state && self.watch.store.same_first(&other.watch.store, variables)
    }

    fn is_like(&self, other: &Self, variables: usize) -> bool {
        self.stands_as(other, variables)
            && self.expiries.iter().zip(&other.expiries).all(|(a, b)| (*a == STOPPED) == (*b == STOPPED))
    }
}

/// Sets the timers that a handler starts or stops at an instant within `now`.
fn timers_from(now: Window, expiries: &mut [Window]) -> impl FnMut(TimerId, Option<Delay>) {
    move |timer, delay| expiries[1 + timer.index()] = delay.map_or(STOPPED, |delay| now + delay)
}

fn admit(all: &mut Vec<Guess>, guess: Guess, observer: &Observer, spare: &mut Vec<Guess>) {
    let Some(like) = all.iter_mut().find(|it| it.is_like(&guess, observer.variables.len())) else {
        return all.push(guess);
    };
    for (wide, other) in like.expiries.iter_mut().zip(&guess.expiries) {
        *wide = Window::new(wide.earliest.min(other.earliest), wide.latest.max(other.latest));
    }
    spare.push(guess);
}

impl Vigil {
    /// As it is when a session opens at instant zero. [`Self::shift`] moves it to another.
    pub fn new(observer: &Observer) -> Stepped<Self> {
        let heeds_silence = observer.states.iter().flat_map(|it| &it.rules).any(|it| it.event.is_silence());
        let mut expiries = SmallVec::from_elem(STOPPED, 1 + observer.timers.len());
        let watch = Watch::start(observer, &mut timers_from(Window::default(), &mut expiries))?;
        let mut vigil = Self { variables: observer.variables.len(), heeds_silence, ..Self::default() };
        match watch.conclusion(observer) {
            Some(conclusion) => vigil.concluded[conclusion as usize] = Some((observer.span, Event::Tick)),
            None => vigil.guesses.push(Guess { watch, expiries }),
        }
        Ok(vigil)
    }

    /// Puts every running timer off, by at least `by.min` and at most `by.max`.
    pub fn shift(&mut self, by: Delay) {
        let running = self.guesses.iter_mut().flat_map(|it| &mut it.expiries).filter(|it| **it != STOPPED);
        running.for_each(|expiry| *expiry = *expiry + by);
    }

    /// Says within which window the present silence will have lasted long enough to count.
    pub fn expect_silence(&mut self, ends: Window) {
        if self.heeds_silence {
            self.guesses.iter_mut().for_each(|guess| guess.expiries[0] = ends);
        }
    }

    /// Nothing is known of where it stands any longer.
    pub fn lose(&mut self) {
        self.guesses.clear();
        self.is_lost = true;
    }

    /// The handler and the event by which it has surely come to `conclusion`.
    pub fn surely(&self, conclusion: Conclusion) -> Option<(Span, Event)> {
        let is_only = self.is_over() && !self.is_lost && self.concluded.iter().flatten().count() == 1;
        self.concluded[conclusion as usize].filter(|_| is_only)
    }

    /// Whether no event can change it any more.
    pub fn is_over(&self) -> bool {
        self.guesses.is_empty()
    }

    /// One way that it can stand, and when each of its timers then expires.
    pub fn guess(&self) -> Option<(&Watch, &[Window])> {
        self.guesses.first().map(|it| (&it.watch, &it.expiries[1..]))
    }

    /// Silence past this instant changes it.
    pub fn deadline(&self) -> Time {
        self.guesses.iter().map(Guess::deadline).min().unwrap_or(Time::NEVER)
    }

    /// Whether it stands as `new` does, with no timer running.
    pub fn is_like_new(&self, new: &Self) -> bool {
        let ([guess], [first]) = (&self.guesses[..], &new.guesses[..]) else { return false };
        self.concluded == new.concluded
            && guess.stands_as(first, self.variables)
            && [guess, first].iter().all(|it| it.expiries[1..].iter().all(|it| *it == STOPPED))
    }

    /// Whether it allows for all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        let covers = |wide: &Guess, narrow: &Guess| {
            wide.is_like(narrow, self.variables)
                && wide.expiries.iter().zip(&narrow.expiries).all(|(a, b)| a.contains(*b))
        };
        self.is_lost
            || !other.is_lost
                && self
                    .concluded
                    .iter()
                    .zip(&other.concluded)
                    .all(|(own, other)| own.is_some() || other.is_none())
                && other.guesses.iter().all(|narrow| self.guesses.iter().any(|wide| covers(wide, narrow)))
    }

    /// Takes a message, after whichever timers can have expired before it.
    #[inline]
    pub fn see(
        &mut self,
        observer: &Observer,
        sighting: Sighting<'_>,
        hush: Hush,
        room: &mut Room,
    ) -> Stepped<()> {
        let is_idle = |it: &Guess| it.deadline() == Time::NEVER && !it.watch.heeds(observer, sighting.event);
        if self.guesses.iter().all(is_idle) {
            return Ok(());
        }
        self.advance(observer, Some(sighting), sighting.window.latest, hush, room)
    }

    /// No message has passed up to `until`.
    pub fn wait(&mut self, observer: &Observer, until: Time, hush: Hush, room: &mut Room) -> Stepped<()> {
        self.advance(observer, None, until, hush, room)
    }

    fn advance(
        &mut self,
        observer: &Observer,
        sighting: Option<Sighting<'_>>,
        until: Time,
        hush: Hush,
        room: &mut Room,
    ) -> Stepped<()> {
        room.spare.append(&mut room.work);
        room.work.append(&mut self.guesses);
        for _ in 0..MOST_EXPIRIES {
            // The one that lags most goes first, so that it can still merge with those that it catches up with.
            let Some(next) = (0..room.work.len()).min_by_key(|&at| room.work[at].deadline()) else {
                return Ok(());
            };
            let mut guess = room.work.swap_remove(next);
            let deadline = guess.deadline();
            if sighting.is_some() || deadline < until {
                self.fork_expiries(observer, &guess, until.min(deadline), hush, room)?;
            }
            let is_open = match sighting {
                Some(it) if it.window.earliest <= deadline => {
                    let window = Window::new(it.window.earliest, it.window.latest.min(deadline));
                    guess.expiries[0] = STOPPED;
                    self.step(observer, &mut guess, Sighting { window, ..it })?
                }
                Some(_) => false,
                None => until <= deadline,
            };
            if is_open {
                admit(&mut self.guesses, guess, observer, &mut room.spare)
            } else {
                room.spare.push(guess)
            }
            if self.guesses.len() + room.work.len() > MOST_GUESSES {
                break;
            }
        }
        self.lose();
        Ok(())
    }

    /// Adds a guess to the work for each timer that can be the first to expire, `by` then.
    fn fork_expiries(
        &mut self,
        observer: &Observer,
        guess: &Guess,
        by: Time,
        hush: Hush,
        room: &mut Room,
    ) -> Stepped<()> {
        for (index, expiry) in guess.expiries.iter().enumerate().filter(|(_, it)| it.earliest <= by) {
            let (window, is_silence) = (Window::new(expiry.earliest, expiry.latest.min(by)), index == 0);
            let timer = index.checked_sub(1).map(|timer| Some(Event::Timer(TimerId::new(timer))));
            for event in hush.events(window.latest).filter(|_| is_silence).chain(timer) {
                let mut fork = room.spare.pop().unwrap_or_default();
                fork.clone_from(guess);
                fork.expiries[index] =
                    if is_silence { window + Delay { min: hush.length, max: hush.length } } else { STOPPED };
                let is_open = match event {
                    Some(event) => {
                        self.step(observer, &mut fork, Sighting { event, fields: &Store::default(), window })?
                    }
                    None => true,
                };
                if is_open {
                    admit(&mut room.work, fork, observer, &mut room.spare)
                } else {
                    room.spare.push(fork)
                }
            }
        }
        Ok(())
    }

    /// Returns whether the guess is still open.
    fn step(&mut self, observer: &Observer, guess: &mut Guess, sighting: Sighting<'_>) -> Stepped<bool> {
        let (Sighting { event, fields, window }, Guess { watch, expiries }) = (sighting, guess);
        let rule = watch.step(observer, event, fields, &mut timers_from(window, expiries))?;
        let Some((rule, conclusion)) = rule.zip(watch.conclusion(observer)) else { return Ok(true) };
        self.concluded[conclusion as usize].get_or_insert((rule.span, event));
        Ok(false)
    }
}
