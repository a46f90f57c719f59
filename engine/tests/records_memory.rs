//! A document that waits for more bytes holds little memory, and a long one no more than its limit allows.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use xsieve::{Engine, Matcher, Records};

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    static REQUESTS: Cell<usize> = const { Cell::new(0) };
}

struct Weighing;

// SAFETY: every request goes to the system's allocator as it is. Growing a block goes through `alloc` and `dealloc`.
unsafe impl GlobalAlloc for Weighing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        REQUESTS.set(REQUESTS.get() + 1);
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

fn feed(records: &mut Records, matcher: &mut Matcher, text: &str) {
    for chunk in text.as_bytes().chunks(64 << 10) {
        records.feed(chunk);
        while records.next_matches(matcher).unwrap().is_some() {}
    }
}

/// The bytes that dropping it frees.
fn weight(records: Records) -> isize {
    let (boxed, before) = (Box::new(records), HELD.get());
    drop(boxed);
    before + size_of::<Records>() as isize - HELD.get()
}

#[test]
fn an_open_document_takes_a_few_kilobytes() {
    let engine = Engine::new();
    engine.add(1, "//a = 1").unwrap();
    let long = format!("<f><t>x</t>{}<e>{}</e><e>", "<e><a>1</a></e>".repeat(9000), "x".repeat(300_000));
    for (path, start) in [("/item", "[{},"), ("/item", "[1,2"), ("/f/e", "<f><"), ("/f/e", "<f><e>"), ("/f/e", &long)] {
        let mut records = engine.records(path).unwrap();
        feed(&mut records, &mut engine.matcher(), start);
        let bytes = weight(records);
        assert!(bytes < 4000, "{bytes} bytes after {start:.20}");
    }
}

#[test]
fn an_endless_document_with_ever_new_names_stays_within_its_bounds() {
    let engine = Engine::new();
    engine.add(1, "/*/r = 1").unwrap();
    let mut records = engine.records("/*/r").unwrap().with_max_context_bytes(10_000);
    let members: String =
        (0..100_000).map(|number| format!(r#""a{number}":{{"x":1}},"b{number}":{{"r":1}},"#)).collect();
    feed(&mut records, &mut engine.matcher(), &format!("{{{members}"));
    assert_eq!(records.count(), 100_000);
    let bytes = weight(records);
    assert!(bytes < 1 << 20, "{bytes} bytes");
}

/// Each pass over the context allocates, so the number of requests shows how many there are.
#[test]
fn one_long_unread_value_does_not_have_the_context_thinned_for_each_record() {
    let engine = Engine::new();
    engine.add(1, "//e").unwrap();
    let logo = "A".repeat(3 << 20);
    for (start, pair) in [
        (format!("<log><logo>{logo}</logo>"), "<note>x</note><e/>"),
        (format!("<log><logo data='{logo}'/>"), "<note>x</note><e/>"),
        (format!(r#"{{"logo":"{logo}","#), r#""note":"x","e":1,"#),
    ] {
        let (mut records, mut matcher) = (engine.records("//e").unwrap(), engine.matcher());
        feed(&mut records, &mut matcher, &(start + &pair.repeat(10)));
        let before = REQUESTS.get();
        feed(&mut records, &mut matcher, &pair.repeat(3000));
        let requests = REQUESTS.get() - before;
        assert!(records.count() == 3010 && requests < 1000, "{requests} requests for {} records", records.count());
    }
}

#[test]
fn keys_that_held_no_record_in_an_earlier_item_cost_no_pass_over_the_context() {
    let engine = Engine::new();
    engine.add(1, "//r = 1").unwrap();
    let day = |value: &str| (0..3000).map(|number| format!(r#""u{number}":{value},"#)).collect::<String>();
    let (mut records, mut matcher) = (engine.records("/days/*/r").unwrap(), engine.matcher());
    let start = format!(r#"{{"users":{{{}"":0}},"days":[{{{}"":0}},{{"#, day("0"), day(r#"{"x":1}"#));
    feed(&mut records, &mut matcher, &start);
    let second = day(r#"{"r":1}"#);
    let before = REQUESTS.get();
    feed(&mut records, &mut matcher, &second);
    let requests = REQUESTS.get() - before;
    assert!(records.count() == 3000 && requests < 1000, "{requests} requests for {} records", records.count());
}
