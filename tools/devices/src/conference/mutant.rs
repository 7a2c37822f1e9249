//! The entity's mutants. The first eight are described by Heerink, Feenstra and Tretmans (TestCom 2000), and are named
//! by their numbers there. Each of the others lacks one output, one check or one update.

macro_rules! mutants {
    ($($variant:ident $name:literal $description:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Mutant {
            $(#[doc = $description] $variant),*
        }

        impl Mutant {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub fn description(self) -> &'static str {
                [$($description),*][self as usize]
            }
        }
    };
}

mutants! {
    NoUpdateOnAnswer "289" "An answer does not add its sender."
    Bag "293" "A second answer adds its sender again, who then gets the user's data twice."
    NoRemoval "332" "A partner's leave does not remove it."
    KeepsPartners "345" "The user's leave does not remove the partners."
    AnswerOfAnyConference "398" "The conference of an answer is not checked."
    StrangerJoins "444" "A stranger's join is accepted."
    StrangerAnswers "666" "A stranger's answer is accepted."
    InvalidPdu "749" "The leave that it sends is no valid PDU."
    InvitesOne "invites-one" "The user's join goes to the first potential partner only."
    SaysToOne "says-to-one" "The user's data goes to the first partner only."
    LeavesSilently "leaves-silently" "The user's leave goes to nobody."
    NoAnswer "no-answer" "A join gets no answer."
    NoAnswerToPartner "no-answer-to-partner" "A partner's second join gets no answer."
    HearsNothing "hears-nothing" "A partner's data does not reach the user."
    NoInvitation "no-invitation" "Data from one who is no partner draws no join."
    JoinsTwice "joins-twice" "The user can join while in a conference."
    SaysToAll "says-to-all" "The user's data goes to every potential partner."
    HearsAnyone "hears-anyone" "Data from one who is no partner reaches the user."
    JoinOfAnyConference "join-of-any-conference" "The conference of a join is not checked."
    LeaveOfAnyConference "leave-of-any-conference" "The conference of a leave is not checked."
    RemovesAll "removes-all" "The sender of a leave is not checked, so every partner goes."
    AnswersWhenIdle "answers-when-idle" "A join of the last conference is answered after the user has left."
    InvitesWhenIdle "invites-when-idle" "Data draws a join outside any conference."
    NoUpdateOnJoin "no-update-on-join" "A join does not add its sender."
    PlainBag "plain-bag" "As 293, and the user's leave goes twice too."
    StaysEngaged "stays-engaged" "The user's leave does not end the conference."
    KeepsFirstConference "keeps-first-conference" "A later join of the user does not replace the conference."
}

impl Mutant {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|mutant| mutant.name() == name)
    }
}
