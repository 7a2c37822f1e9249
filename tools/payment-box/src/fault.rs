//! The catalogue of faults. What each one does is in `deviations`.

/// The part of the box's behaviour that a fault breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Category {
    Timing,
    Data,
    Protocol,
    Money,
    Concurrency,
}

impl Category {
    pub const fn name(self) -> &'static str {
        match self {
            Category::Timing => "timing",
            Category::Data => "data",
            Category::Protocol => "protocol",
            Category::Money => "money",
            Category::Concurrency => "concurrency",
        }
    }
}

/// How a tester classes a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FailureKind {
    Unexpected,
    WrongValue,
    Early,
    Late,
    Missing,
    Malformed,
    NoSession,
}

impl FailureKind {
    pub const fn name(self) -> &'static str {
        match self {
            FailureKind::Unexpected => "unexpected",
            FailureKind::WrongValue => "wrong_value",
            FailureKind::Early => "early",
            FailureKind::Late => "late",
            FailureKind::Missing => "missing",
            FailureKind::Malformed => "malformed",
            FailureKind::NoSession => "no_session",
        }
    }
}

/// Keeps all that is known about a fault in one row.
macro_rules! faults {
    ($($variant:ident, $name:literal, $category:ident, [$($kind:ident),+], $description:literal;)+) => {
        /// One way in which the box can break its model.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Fault {
            $(#[doc = $description] $variant,)+
        }

        impl Fault {
            pub const ALL: &'static [Fault] = &[$(Fault::$variant),+];

            pub const fn name(self) -> &'static str {
                match self { $(Fault::$variant => $name,)+ }
            }

            pub const fn description(self) -> &'static str {
                match self { $(Fault::$variant => $description,)+ }
            }

            pub const fn category(self) -> Category {
                match self { $(Fault::$variant => Category::$category,)+ }
            }

            /// What a tester's first failure can be, the likeliest first. Where there are several,
            /// the kind depends on what the tester sent next.
            pub const fn kinds(self) -> &'static [FailureKind] {
                match self { $(Fault::$variant => &[$(FailureKind::$kind),+],)+ }
            }
        }
    };
}

faults! {
    EarlyTimeout, "early-timeout", Timing, [Early],
        "The timer runs for half of the time-out.";
    LateTimeout, "late-timeout", Timing, [Late],
        "The timer runs for three times the time-out.";
    NoTimeout, "no-timeout", Timing, [Missing],
        "An idle transaction stays open for seconds and ends without a TimeOut.";
    TimerNotRestarted, "timer-not-restarted", Timing, [Early],
        "SendB does not restart the timer.";
    TimerLeftRunning, "timer-left-running", Timing, [NoSession, Unexpected],
        "The timer of a paid transaction still sends TimeOut.";
    SlowChallenge, "slow-challenge", Timing, [Late],
        "Every Challenge takes 60 ms.";
    SlowAudit, "slow-audit", Timing, [Late],
        "Every Total takes 150 ms.";
    RareLateReceipt, "rare-late-receipt", Timing, [Late],
        "One Receipt in a thousand takes 150 ms.";

    LimitRefused, "limit-refused", Data, [Unexpected, WrongValue],
        "An amount equal to the limit is refused.";
    OverLimitAccepted, "over-limit-accepted", Data, [Missing, Unexpected],
        "An amount one cent over the limit is accepted.";
    ZeroAccepted, "zero-accepted", Data, [Missing, Unexpected],
        "An amount of zero is accepted.";
    ExactBalanceRefused, "exact-balance-refused", Data, [Unexpected, WrongValue],
        "A balance equal to the amount is refused.";
    HigherAmountAccepted, "higher-amount-accepted", Data, [Unexpected],
        "SendB may name a higher amount than SendA did.";
    AnswerHalfChecked, "answer-half-checked", Data, [Unexpected],
        "Only the low 16 bits of the answer are checked.";
    WrongReason, "wrong-reason", Data, [WrongValue],
        "NoFunds is reported as BadAmount.";
    RareWrongReceipt, "rare-wrong-receipt", Data, [WrongValue],
        "One Receipt in a thousand has a flipped bit in its amount.";

    ReplayAccepted, "replay-accepted", Protocol, [Unexpected],
        "A SendC soon after a payment gets another Receipt.";
    ChallengeSkipped, "challenge-skipped", Protocol, [Unexpected],
        "A SendC before SendB gets a Receipt.";
    NonceChanges, "nonce-changes", Protocol, [WrongValue],
        "A repeated SendB gets a new nonce.";
    SilentWhenClosed, "silent-when-closed", Protocol, [Missing],
        "SendB and SendC outside a transaction get no Error.";
    PaddedError, "padded-error", Protocol, [Malformed],
        "Every Error has one byte too many.";
    RareShortChallenge, "rare-short-challenge", Protocol, [Malformed],
        "One Challenge in a thousand lacks its last byte.";
    RareLostReceipt, "rare-lost-receipt", Protocol, [Missing],
        "One Receipt in a thousand is never sent.";
    RareDoubleReceipt, "rare-double-receipt", Protocol, [NoSession, Unexpected],
        "One Receipt in a thousand is sent twice.";

    AbortCharged, "abort-charged", Money, [WrongValue],
        "An aborted transaction is added to the takings.";
    TimeoutCharged, "timeout-charged", Money, [WrongValue],
        "A transaction that times out is added to the takings.";
    ChargedTwice, "charged-twice", Money, [WrongValue],
        "Every payment is added to the takings twice.";
    RareCentLost, "rare-cent-lost", Money, [WrongValue],
        "One payment in a thousand is counted one cent short.";

    SharedNonce, "shared-nonce", Concurrency, [Unexpected],
        "Answers are checked against the newest nonce of any transaction.";
    SharedPrice, "shared-price", Concurrency, [WrongValue],
        "A Receipt names the newest price of any transaction.";
    LostUpdate, "lost-update", Concurrency, [WrongValue],
        "A payment is added to the takings as they stood at the newest Challenge.";
    ShortKey, "short-key", Concurrency, [Unexpected, WrongValue, Missing],
        "The table compares only the low 16 bits of a key.";
    SmallTable, "small-table", Concurrency, [Unexpected, WrongValue, Missing],
        "SendA is dropped while 32 transactions are open.";
    RareWrongKey, "rare-wrong-key", Concurrency, [NoSession],
        "One Receipt in a thousand has the top bit of its key flipped.";
}

impl Fault {
    pub fn from_name(name: &str) -> Option<Fault> {
        Fault::ALL.iter().copied().find(|fault| fault.name() == name)
    }

    /// Whether the fault strikes only once in a thousand transactions.
    pub fn is_rare(self) -> bool {
        self.name().starts_with("rare-")
    }
}
