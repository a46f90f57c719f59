//! A matcher that has seen a kind of message allocates nothing for the next of that kind.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use fastrand::Rng;
use xsieve::Engine;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator as it is. Growing a block goes through `alloc`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// `#` stands for a number.
const STRUCTURE: &[&str] = &["/order/item[tag#]/price", "//item[not(tag#)][note]", "/*//tag#"];
const VALUES: &[&str] = &[
    "/order[customer = 'c#']",
    "/order/item[price > #][tag1]",
    "//item[price >= # and price < #5]",
    "//note[contains(., 'fragile #')]",
    "/order[starts-with(customer, 'c#')]",
    "//item[contains(., 'fragile #')]",
    "//item[normalize-space() != '#']",
    "//*[text() = 'c#']",
];
const EVALUATED: &[&str] = &[
    "approximately(/order[customer = 'c#']/price/text(), 1)",
    "/order[sum(item/price) > #0]",
    "/order[count(//text() | //comment()) > #]",
    "//item[last()][preceding-sibling::item/price = #]",
    "/order[concat(translate(customer, 'c', 'd'), '!') = 'd#!']",
];

/// The customer, and the price and tag of each item.
type Order = (u8, Vec<(u8, u8)>);

fn xml((customer, items): &Order) -> String {
    let item = |(price, tag): &(u8, u8)| {
        format!(
            "\r\n <item x:id='{price}&amp;' xmlns:y=\"v\"><price>{price}</price><!-- c --><tag{tag}/>\
             <note>&lt;<![CDATA[fragile {tag}]]></note></item>"
        )
    };
    let items: String = items.iter().map(item).collect();
    format!("<?xml version=\"1.0\"?><order xmlns:x=\"u\"><customer>c{customer}</customer>{items}</order>")
}

fn plain_xml((customer, items): &Order) -> String {
    let (price, tag) = items[0];
    let item = format!("<item><price>{price}</price><tag{tag}/><note>fragile {tag}</note></item>");
    format!("<order><customer>c{customer}</customer>{item}</order>")
}

fn json((customer, items): &Order) -> String {
    let item = |(price, tag): &(u8, u8)| format!(r#"{{"price":{price}.0,"tag{tag}":true,"note":"\"fragile {tag}"}}"#);
    let items: Vec<_> = items.iter().map(item).collect();
    format!(r#"{{"order":{{"customer":"c{customer}","item":[{}]}}}}"#, items.join(","))
}

fn assert_no_allocations(patterns: &[&str]) -> Engine {
    let engine = Engine::new();
    let subscriptions =
        patterns.iter().flat_map(|pattern| (0..20).map(|number| pattern.replace('#', &number.to_string())));
    engine.add_many(&(0..).zip(subscriptions).collect::<Vec<_>>()).unwrap();
    engine.prepare();
    for (format, write) in [("XML", xml as fn(&Order) -> String), ("plain XML", plain_xml), ("JSON", json)] {
        let (mut matcher, mut rng) = (engine.matcher(), Rng::with_seed(1));
        let mut allocations_in = |count| {
            let mut order = || (rng.u8(..20), (0..rng.usize(1..4)).map(|_| (rng.u8(..20), rng.u8(..3))).collect());
            let messages: Vec<_> = (0..count).map(|_| write(&order())).collect();
            let before = ALLOCATIONS.get();
            let ids: usize = messages.iter().map(|it| matcher.matches(it.as_bytes()).unwrap().ids().len()).sum();
            assert!(ids >= count);
            ALLOCATIONS.get() - before
        };
        assert_ne!(allocations_in(3000), 0, "a cold matcher must be seen to allocate");
        assert_eq!(allocations_in(500), 0, "{format}");
    }
    engine
}

#[test]
fn with_lanes() {
    assert_eq!(assert_no_allocations(STRUCTURE).stats().evaluated, 0);
}

#[test]
fn with_triggers() {
    assert_no_allocations(VALUES);
}

#[test]
fn with_evaluated_subscriptions() {
    assert_ne!(assert_no_allocations(EVALUATED).stats().evaluated, 0);
}

#[test]
fn with_properties() {
    let engine = Engine::new();
    let subscriptions = (0..20).map(|id| (id, format!("$topic = 't{id}' and $size > {id} and /a")));
    engine.add_many(&subscriptions.collect::<Vec<_>>()).unwrap();
    engine.prepare();
    let mut matcher = engine.matcher();
    let mut allocations_in = |count| {
        let before = ALLOCATIONS.get();
        for _ in 0..count {
            let properties = [("topic", "t7"), ("size", "9")];
            assert_eq!(matcher.matches_with("<a/>", properties).unwrap().ids(), [7]);
            assert!(matcher.matches_with(xsieve::Message::Absent, properties).unwrap().ids().is_empty());
        }
        ALLOCATIONS.get() - before
    };
    assert_ne!(allocations_in(3000), 0, "a cold matcher must be seen to allocate");
    assert_eq!(allocations_in(500), 0);
}
