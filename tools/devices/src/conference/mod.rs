//! An entity of the Conference Protocol, free of I/O: it is handed lines and datagrams, and says what to send.

mod mutant;

pub use mutant::Mutant;

use Mutant::*;

/// Another entity, by its place among the potential partners. Any later number is a stranger.
pub type Peer = usize;

/// The potential partners, as the user knows them.
pub const PARTNERS: [&str; 2] = ["B", "C"];

const JOIN: u8 = 1;
const ANSWER: u8 = 2;
const DATA: u8 = 3;
const LEAVE: u8 = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Output {
    /// A line for the user.
    Line(String),
    Pdu(Peer, [u8; 2]),
}

#[derive(Clone, Debug, Default)]
pub struct Entity {
    mutant: Option<Mutant>,
    is_engaged: bool,
    conference: u8,
    partners: Vec<Peer>,
}

impl Entity {
    pub fn new(mutant: Option<Mutant>) -> Self {
        Self { mutant, ..Self::default() }
    }

    fn is(&self, mutant: Mutant) -> bool {
        self.mutant == Some(mutant)
    }

    /// Takes `Join(1)`, `Say(1)` or `Leave`, and drops any other line.
    pub fn line(&mut self, line: &str) -> Vec<Output> {
        let (name, rest) = line.trim().split_once('(').unwrap_or((line.trim(), ""));
        match (name, rest.trim_end_matches(')').parse::<u8>()) {
            ("Join", Ok(conference)) => self.join(conference),
            ("Say", Ok(text)) => self.say(text),
            ("Leave", _) => self.leave(),
            _ => Vec::new(),
        }
    }

    pub fn datagram(&mut self, from: Peer, bytes: &[u8]) -> Vec<Output> {
        let &[kind, value] = bytes else { return Vec::new() };
        let admits_stranger =
            kind == JOIN && self.is(StrangerJoins) || kind == ANSWER && self.is(StrangerAnswers);
        let acts_when_idle =
            kind == JOIN && self.is(AnswersWhenIdle) || kind == DATA && self.is(InvitesWhenIdle);
        if from >= PARTNERS.len() && !admits_stranger || !self.is_engaged && !acts_when_idle {
            return Vec::new();
        }
        let reply = match kind {
            JOIN => self.join_from(from, value),
            ANSWER => self.answer_from(from, value),
            DATA => self.data_from(from, value),
            LEAVE => self.leave_from(from, value),
            _ => None,
        };
        reply.into_iter().collect()
    }

    fn join(&mut self, conference: u8) -> Vec<Output> {
        if self.is_engaged && !self.is(JoinsTwice) {
            return Vec::new();
        }
        if self.conference == 0 || !self.is(KeepsFirstConference) {
            self.conference = conference;
        }
        self.is_engaged = true;
        let invited = if self.is(InvitesOne) { 1 } else { PARTNERS.len() };
        (0..invited).map(|peer| Output::Pdu(peer, [JOIN, conference])).collect()
    }

    fn say(&mut self, text: u8) -> Vec<Output> {
        let listeners = match self.mutant {
            _ if !self.is_engaged => &[],
            Some(SaysToOne) => &self.partners[..self.partners.len().min(1)],
            Some(SaysToAll) => &[0, 1],
            _ => &self.partners[..],
        };
        listeners.iter().map(|&peer| Output::Pdu(peer, [DATA, text])).collect()
    }

    fn leave(&mut self) -> Vec<Output> {
        if !self.is_engaged {
            return Vec::new();
        }
        if self.is(Bag) {
            self.partners.sort_unstable();
            self.partners.dedup();
        }
        let told = match self.mutant {
            Some(LeavesSilently) => &[],
            _ => &self.partners[..],
        };
        let kind = if self.is(InvalidPdu) { 0 } else { LEAVE };
        let outputs = told.iter().map(|&peer| Output::Pdu(peer, [kind, self.conference])).collect();
        if !self.is(KeepsPartners) {
            self.partners.clear();
        }
        self.is_engaged = self.is(StaysEngaged);
        outputs
    }

    fn add(&mut self, peer: Peer, even_twice: bool) {
        if even_twice || !self.partners.contains(&peer) {
            self.partners.push(peer);
        }
    }

    fn join_from(&mut self, peer: Peer, conference: u8) -> Option<Output> {
        let is_known = self.partners.contains(&peer);
        if conference != self.conference && !self.is(JoinOfAnyConference) {
            return None;
        }
        if self.is_engaged && !self.is(NoUpdateOnJoin) {
            self.add(peer, false);
        }
        let is_silent = self.is(NoAnswer) || is_known && self.is(NoAnswerToPartner);
        (!is_silent).then_some(Output::Pdu(peer, [ANSWER, self.conference]))
    }

    fn answer_from(&mut self, peer: Peer, conference: u8) -> Option<Output> {
        if (conference == self.conference || self.is(AnswerOfAnyConference)) && !self.is(NoUpdateOnAnswer) {
            self.add(peer, self.is(Bag) || self.is(PlainBag));
        }
        None
    }

    fn data_from(&mut self, peer: Peer, text: u8) -> Option<Output> {
        if self.partners.contains(&peer) || self.is(HearsAnyone) {
            let name = PARTNERS.get(peer).unwrap_or(&"Stranger");
            return (!self.is(HearsNothing)).then(|| Output::Line(format!("Heard({name}, {text})")));
        }
        (!self.is(NoInvitation)).then_some(Output::Pdu(peer, [JOIN, self.conference]))
    }

    fn leave_from(&mut self, peer: Peer, conference: u8) -> Option<Output> {
        if (conference == self.conference || self.is(LeaveOfAnyConference)) && !self.is(NoRemoval) {
            let removes_all = self.is(RemovesAll);
            self.partners.retain(|&partner| partner != peer && !removes_all);
        }
        None
    }
}
