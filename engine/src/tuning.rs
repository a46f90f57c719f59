//! Every choice of strategy in the match path, in one place.
//!
//! A [`Mechanism`] is a fast path or a cache, and a [`Threshold`] says where one strategy takes over from another.
//! Neither changes an answer. In a release all mechanisms are on, the thresholds are constants and nothing is counted.
//!
//! Tests, fuzz targets and builds with the `tuning` feature have a setting and a counter for each, in each thread. The
//! property tests draw settings from their seed, so a small case reaches what otherwise takes a large one. A benchmark
//! sets them for all threads, as in `XSIEVE_TUNING=Templates=0,MostChecks=16`. An index that was built with some
//! settings must be right when it is run with any others.

macro_rules! choices {
    ($(#[$about:meta])* $kind:ident { $($(#[$doc:meta])* $name:ident,)* }) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $kind {
            $($(#[$doc])* $name,)*
        }

        #[cfg(any(test, feature = "tuning"))]
        impl $kind {
            /// In the order of their numbers.
            pub const ALL: [Self; [$(Self::$name),*].len()] = [$(Self::$name),*];
        }
    };
    ($(#[$about:meta])* $kind:ident { $($(#[$doc:meta])* $name:ident = $usual:expr, $extreme:expr;)* }) => {
        choices!($(#[$about])* $kind { $($(#[$doc])* $name,)* });

        impl $kind {
            /// The value in a release, and one with which a small test takes the other way.
            const fn values(self) -> [usize; 2] {
                match self {
                    $(Self::$name => [$usual, $extreme],)*
                }
            }
        }
    };
}

choices! {
    /// A fast path or a cache. The Benchmarks page has what each one buys.
    Mechanism {
        // Parsing
        /// A message with the very markup of an earlier one reuses its tape.
        Templates,
        /// XML tags that the parser has accepted before are looked up, not parsed.
        TagReplay,
        /// JSON is laid out in one pass, without simd-json.
        QuickJson,
        /// A message of a known template is flattened as the last one was, or known to be flat.
        FlatTemplates,

        // Planning
        /// `some`, `every`, `for` and `let` are rewritten as paths with predicates, which an index can file.
        Simplifying,
        /// A value that is worked out from nodes, such as a sum or a substring, is indexed like a stored one.
        ComputedValues,
        /// A subscriber's number is taken out of the arithmetic around it.
        Solving,
        /// A condition that no twig can say is such a value too, once a second expression has it.
        SharedConditions,

        // Lanes
        /// Each label path gets a state that lists the lanes that can change there.
        CompiledLanes,
        /// An element skips the work that another with the same label path has done for their common ancestors.
        RepeatedFeeds,
        /// A short message that is not compiled runs on the parts that twigs share, and is not swept.
        LaneSets,
        /// The ids of removed subscriptions are masked as the lanes' ids are copied, and not tested one by one.
        LaneMasks,

        // Triggers
        /// The states of the path automaton outlive a message.
        StateCache,
        /// A message of a known template skips the walk that lists its watched nodes.
        StopCache,
        /// With very many paths, the automaton follows only their last two steps.
        CutPaths,
        /// An attribute that tells elements of one name apart is followed as a step.
        KeySteps,
        /// A small filter for each path spares look-ups of values.
        KeyFilter,
        /// A path's few ranges, prefixes, suffixes and substrings are tried on each value.
        Checks,
        /// Those substrings are tried eight at a time.
        NeedleGroups,
        /// A field's many prefixes, suffixes and substrings are looked up.
        Dictionaries,
        /// Substrings of one or two bytes are read off a table of what a long text has.
        TinyNeedles,
        /// What a short value has led to is kept for when it comes again.
        ValueCache,
        /// A value is computed, or read as a number, once for all its tests.
        ComputedCache,
        /// The name of a node is read as its text is, and not worked out by the evaluator.
        StoredNames,
        /// A posting is dropped if the message lacks another value that its twig needs.
        Facts,
        /// A list of strings is one such fact, which may spare the residual test searching them.
        ListFacts,
        /// Twigs that have one side of an `or` in common share one posting for it.
        Batches,
        /// Sorted limits give their ids in one copy.
        ThresholdLists,
        /// A tree of bounding boxes finds the ranges that a number is in.
        Boxes,
        /// A range that one node must be in narrows the boxes too, although it is still tested.
        ImpliedBounds,
        /// Boxes on several numbers also have a tree for each, and a message picks the one that rules out most.
        AxisTrees,
        /// A hash table finds the children of an element by name.
        ChildTable,
        /// Residual tests keep the results of long searches, and the last numbers that they have gathered.
        SearchMemo,
        /// Twigs that differ in a value which they exclude are tested together.
        NegationGroups,
        /// Memory is fetched ahead of its use.
        Prefetch,

        // The store and the evaluator
        /// A message skips the newest subscriptions if it lacks the values or names that they need.
        Prefilter,
        /// Until a run has done much work, a path of plain steps down is followed straight on the tape.
        PlainPaths,
        /// A sum, a count or a context that several subscriptions have is worked out once for a large message.
        SharedParts,
        /// A small pattern runs by backtracking, with nothing to compile.
        Backtracking,
        /// For ASCII text, a pattern is compiled without the rest of Unicode.
        AsciiAutomata,
        /// Approximate matching keeps the cost of inserting each name that it has met.
        NameCosts,
    }
}

choices! {
    /// A size at which the strategy changes.
    Threshold {
        // Parsing
        /// A longer message, in bytes, has no template.
        LongestTemplate = 16 << 10, 40;
        /// All templates are forgotten once they have taken more steps.
        MostTemplateSteps = 16 << 10, 32;
        /// Learning a template costs about a scan, so one miss in this many may learn, unless hits have paid for more.
        TemplateCost = 128, 1;
        /// After this many misses in a row, only one message in this many is compared with the templates.
        TemplatePatience = 64, 2;
        /// All tokens of XML tags are forgotten once there are this many.
        MostTokens = 16 << 10, 8;
        /// Past this many bytes of names, a scanner forgets them and all that they key.
        MostNameBytes = 4 << 20, 2 << 10;
        /// Once a scanner knows more names, a matcher no longer keeps for each scope what they mean there.
        MostNamesPerScope = 128, 3;

        // Planning
        /// A constant that has had more values in one place is taken for each subscriber's own.
        MostSharedConstants = 32, 2;
        /// Up to so many children are quicker to count in a residual test than as a computed value.
        MostCountedChildren = 16, 1;
        /// A part of an expression is looked up among those of other subscriptions if it may read so many elements.
        FewestForSharedParts = 128, 1;

        // Lanes
        /// Lanes are compiled only once running them without a cache has taken about this many nanoseconds.
        LaneWarmUp = 1_000_000, 1;
        /// With fewer twigs of structure alone, a sweep is quicker than sets.
        FewestForSets = 600, 0;
        /// Lanes with fewer ids give too few to repay a mask.
        FewestMaskedIds = 1024, 1;

        // Triggers
        /// With more distinct paths, the states that told them all apart would outgrow the CPU's caches.
        MostWholePaths = 48 << 10, 0;
        /// Nor would they pay in an index that is soon replaced.
        MostShortLivedPaths = 64, 0;
        /// An attribute test that fewer twigs share is selective enough to be a trigger, and is no key.
        FewestPerKey = 16, 1;
        /// A computed value that fewer twigs test notes no facts, so that it waits for one of them to be woken.
        FewestPerValue = 8, 0;
        /// A twig whose trigger has more sharers is filed by a range instead, if that trigger could not sort it by one.
        MostUnsortedSharers = 64, 1;
        /// With more tests of one kind on one path, a look-up beats trying each.
        MostChecks = 48, 2;
        /// A longer substring is searched for by itself, in linear time.
        LongestNeedle = 256, 2;
        /// A value pays for its notes even if no twig that needs them is woken, so a string has no more than this.
        MostNotes = 256, 1;
        /// With fewer twigs, noting a range or an affix as a fact costs more than the residual tests that it spares.
        FewestForCheckedFacts = 1000, 0;
        /// Fewer postings that are alike are as quickly tried one by one.
        SmallestBatch = 16, 2;
        /// Fewer ranges are quicker to test one by one than in a tree.
        FewestBoxes = 12, 1;
        /// Fewer boxes on three views or more share a tree with others that start with the same views.
        FewestWideBoxes = 512, 2;
        /// A longer threshold list is searched by halves.
        MostComparedLimits = 12, 1;
        /// Fewer twigs that exclude a value are as quickly tested one by one.
        SmallestGroup = 8, 1;
        /// With fewer checks, reading a value afresh is as quick as the value cache.
        FewestCachedChecks = 2, 0;
        /// Longer values are prose or data, which seldom repeat.
        LongestCachedValue = 256, 2;
        /// A longer posting list is not copied into the value cache.
        MostCachedPostings = 512, 1;
        /// A message that wakes more has that sifted on the way, without the help of facts.
        MostWoken = 1 << 16, 3;
        /// The children of an element with no more descendants may be searched as they stand.
        MostScannedChildren = 10, 1;
        /// A search that takes more steps is remembered.
        LongSearch = 32, 0;
        /// Reading this many bytes for each element is no great work, however they nest.
        LongestUnchargedValue = 512, 0;
        /// The steps that all twigs draw on before any has an account.
        WorkPool = 1 << 19, 0;
        /// A twig falls back to the evaluator after so many passes over the message,
        PassesPerTwig = 8, 0;
        /// and so many steps more.
        LeastShare = 1 << 10, 3;

        // The store and the evaluator
        /// With more subscriptions than this, the write buffer is indexed by the writer.
        MostBuffered = 512, 8;
        /// With this many segments waiting for the background thread, the writer merges the smallest itself.
        MergeBacklog = 12, 2;
        /// The arrays of a segment have at most this many slots for each id. Sparser ids go into a hash table.
        MostSlotsPerId = 8, 0;
        /// A text of more bytes than this repays compiling a pattern.
        LongestBacktracked = 16 << 10, 2;
    }
}

#[cfg(not(any(test, feature = "tuning")))]
mod fixed {
    impl super::Mechanism {
        #[inline(always)]
        pub(crate) fn is_on(self) -> bool {
            true
        }

        #[inline(always)]
        pub(crate) fn count(self) {}
    }

    impl super::Threshold {
        #[inline(always)]
        pub(crate) fn get(self) -> usize {
            self.values()[0]
        }
    }
}

#[cfg(any(test, feature = "tuning"))]
pub(crate) mod settable {
    use std::cell::Cell;
    use std::sync::LazyLock;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::{Mechanism, Threshold};

    #[derive(Clone, Copy, Debug)]
    pub(crate) struct Settings {
        pub(crate) are_on: [bool; Mechanism::ALL.len()],
        pub(crate) thresholds: [usize; Threshold::ALL.len()],
    }

    static FROM_ENVIRONMENT: LazyLock<Settings> =
        LazyLock::new(|| Settings::parse(&std::env::var("XSIEVE_TUNING").unwrap_or_default()));

    /// The number of a mechanism that is off in every thread, or a number that no mechanism has.
    static SWITCHED_OFF: AtomicUsize = AtomicUsize::new(usize::MAX);

    thread_local! {
        static SETTINGS: Cell<Settings> = Cell::new(*FROM_ENVIRONMENT);
        static COUNTS: [Cell<u64>; Mechanism::ALL.len()] = const { [const { Cell::new(0) }; _] };
    }

    impl Settings {
        pub(crate) fn usual() -> Self {
            Self { are_on: [true; _], thresholds: Threshold::ALL.map(|threshold| threshold.values()[0]) }
        }

        /// Each mechanism is off in one draw of six, and each threshold at its extreme in one of three.
        #[cfg(any(test, feature = "fuzzing"))]
        pub(crate) fn drawn(seed: u64) -> Self {
            let mut rng = fastrand::Rng::with_seed(seed);
            let are_on = Mechanism::ALL.map(|_| rng.u8(..6) != 0);
            Self {
                are_on,
                thresholds: Threshold::ALL.map(|threshold| threshold.values()[usize::from(rng.u8(..3) == 0)]),
            }
        }

        /// Makes them those of this thread.
        #[cfg(any(test, feature = "fuzzing"))]
        pub(crate) fn apply(self) {
            SETTINGS.set(self);
        }

        fn parse(text: &str) -> Self {
            let mut settings = Self::usual();
            for setting in text.split_terminator(',') {
                let parts = setting.split_once('=').and_then(|(name, value)| Some((name, value.parse().ok()?)));
                let (name, value) = parts.unwrap_or_else(|| panic!("XSIEVE_TUNING: {setting:?} is not NAME=NUMBER"));
                if let Some(known) = Mechanism::ALL.iter().position(|known| format!("{known:?}") == name) {
                    settings.are_on[known] = value != 0;
                } else if let Some(known) = Threshold::ALL.iter().position(|known| format!("{known:?}") == name) {
                    settings.thresholds[known] = value;
                } else {
                    panic!("XSIEVE_TUNING: no mechanism or threshold is named {name:?}");
                }
            }
            settings
        }
    }

    impl Mechanism {
        #[inline]
        pub(crate) fn is_on(self) -> bool {
            SETTINGS.with(|settings| settings.get().are_on[self as usize])
                && SWITCHED_OFF.load(Ordering::Relaxed) != self as usize
        }

        /// Switches one mechanism off in all threads, the engine's own too, in place of the one that was given before.
        #[cfg(feature = "tuning")]
        pub fn switch_off_only(mechanism: Option<Self>) {
            SWITCHED_OFF.store(mechanism.map_or(usize::MAX, |mechanism| mechanism as usize), Ordering::Relaxed);
        }

        /// Notes that it has done its work once.
        #[inline]
        pub(crate) fn count(self) {
            COUNTS.with(|counts| counts[self as usize].update(|count| count + 1));
        }

        /// How often it has done its work in this thread.
        pub fn uses(self) -> u64 {
            COUNTS.with(|counts| counts[self as usize].get())
        }
    }

    impl Threshold {
        #[inline]
        pub(crate) fn get(self) -> usize {
            SETTINGS.with(|settings| settings.get().thresholds[self as usize])
        }
    }
}

impl Mechanism {
    /// Whether to use it here, which then counts.
    #[inline(always)]
    pub(crate) fn is_used(self) -> bool {
        let is_on = self.is_on();
        if is_on {
            self.count();
        }
        is_on
    }
}
