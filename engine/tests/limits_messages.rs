//! No message overflows a small stack, or leaves a matcher larger.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use xsieve::{Engine, Matcher, Options};

thread_local! {
    /// The bytes that this thread has taken, less those that it has freed.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Weighing;

// SAFETY: every request goes to the system's allocator as it is. Growing a block goes through `alloc`.
unsafe impl GlobalAlloc for Weighing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Weighing = Weighing;

/// Its subscriptions take lanes, triggers and the evaluator. Each holds where an `a` has a child `a` with the text 1.
fn matcher(change: impl FnOnce(&mut Options)) -> Matcher {
    let mut options = Options::default();
    change(&mut options);
    let engine = Engine::with_options(options).unwrap();
    let subscriptions = ["//a[a]", "//a[a = 1]", "//a[a = '1'][a > 0]", "//*[text() = '1']", "count(//a/a/text()) > 0"];
    engine.add_many(&(0..).zip(subscriptions).collect::<Vec<_>>()).unwrap();
    engine.prepare();
    engine.matcher()
}

fn assert_matches_all(matcher: &mut Matcher, message: &str) {
    let count = matcher.matches(message.as_bytes()).map(|matches| matches.ids().len());
    assert_eq!(count, Ok(5), "{message:.60}");
}

fn repeat(count: usize, part: impl Fn(usize) -> String) -> String {
    (0..count).map(part).collect()
}

#[test]
fn no_nesting_overflows_a_small_stack() {
    const DEPTH: usize = 50_000;
    let nest = |open: &str, inner: &str, close: &str| open.repeat(DEPTH) + inner + &close.repeat(DEPTH);
    let with_dtd = |subset: String, content: &str| format!("<!DOCTYPE a [{subset}]><a><a>1</a>{content}</a>");
    let messages = [
        nest("<a>", "1", "</a>"),
        nest("<a xmlns:p='u' p:b=''>", "1", "</a>"),
        nest("{\"a\":", "1", "}"),
        // An escape leaves the message to simd-json.
        nest("{\"a\":[", "\"\\u0031\"", "]}"),
        with_dtd(format!("<!ELEMENT a {}>", nest("(", "a", ")")), ""),
        with_dtd(repeat(DEPTH, |n| format!("<!ENTITY e{n} '<b>&e{};</b>'>", n + 1)) + "<!ENTITY e50000 ''>", "&e0;"),
        with_dtd(repeat(DEPTH, |n| format!("<!ENTITY % e{n} '&#37;e{};'>", n + 1)) + "%e0;", ""),
    ];
    let run = move || {
        let mut matcher = matcher(|options| options.max_depth = usize::MAX);
        for message in messages {
            assert_matches_all(&mut matcher, &message);
            assert!(matcher.matches(&message.as_bytes()[..message.len() - 1]).is_err());
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

#[test]
fn wide_messages_get_their_answer() {
    let (mut matcher, many) = (matcher(|_| {}), |part: fn(usize) -> String| repeat(100_000, part));
    for message in [
        format!("<a{}><a>1</a></a>", many(|n| format!(" b{n}='{n}'"))),
        format!("<a{}><a>1</a></a>", many(|n| format!(" xmlns:p{n}='u{n}' p{n}:b=''"))),
        format!("<!DOCTYPE a [<!ATTLIST a{}>]><a b7=''><a>1</a></a>", many(|n| format!(" b{n} CDATA ''"))),
        format!("{{\"a\":{{{}\"a\":1}}}}", many(|n| format!("\"b{n}\":0,"))),
    ] {
        assert_matches_all(&mut matcher, &message);
    }
}

#[test]
fn endless_novelty_leaves_memory_flat() {
    let patterns = [
        "<a><a>1</a><b# c#=''/></a>",
        "<a xmlns:p#='u#'><a>1</a><p#:b/></a>",
        "<a><!--#--><a>1</a></a>",
        "{\"a\":{\"a\":1,\"b#\":0}}",
    ];
    for pattern in patterns {
        let (mut matcher, before) = (matcher(|options| options.cache_bytes = Some(1 << 20)), HELD.get());
        let [early, late] = [0..100_000, 100_000..250_000].map(|numbers| {
            let held = numbers.map(|number| {
                // Each comes twice, so that its template is learnt.
                assert_matches_all(&mut matcher, &pattern.replace('#', &format!("{:040}", number / 2)));
                HELD.get() - before
            });
            held.max().unwrap()
        });
        assert!(late < early + early / 4 && late < 16 << 20, "{pattern}: {early} bytes, then {late}");
    }
}

#[test]
fn what_a_huge_message_took_is_given_back_with_its_answer() {
    let siblings = "<a>1</a>".repeat(300_000);
    let messages = [
        format!("<a>{siblings}</a>"),
        format!("<a{}><a>1</a></a>", repeat(300_000, |n| format!(" b{n}=''"))),
        format!("<a><a>1</a><b>{}</b></a>", "&lt;".repeat(2_000_000)),
        format!("<!DOCTYPE a [<!ENTITY e '{}'>]><a>{}</a>", &siblings[..8000], "&e;".repeat(300)),
        format!("{{\"a\":{{\"a\":[{}\"\\n\"]}}}}", "1,".repeat(300_000)),
    ];
    for message in messages {
        let (mut matcher, before) = (matcher(|_| {}), HELD.get());
        let held = || HELD.get() - before;
        assert_matches_all(&mut matcher, &message);
        assert!(held() < 2 << 20, "{message:.60}: {}", held());

        assert_matches_all(&mut matcher, &message);
        (0..20).for_each(|_| assert_matches_all(&mut matcher, "<a><a>1</a></a>"));
        assert!(held() < 2 << 20, "{message:.60}: {}", held());
    }
    let (unfinished, mut matcher, before) = (format!("<a>{siblings}"), matcher(|_| {}), HELD.get());
    assert!(matcher.matches(unfinished.as_bytes()).is_err() && HELD.get() - before < 2 << 20);
}
