mod cases;
mod dtd;
mod growth;
mod properties;
mod witness;

use super::{Summary, SummaryLine};
use crate::{Engine, Namespaces, Options};

fn namespaces() -> Namespaces {
    let mut namespaces = Namespaces::new();
    namespaces.bind("p", "urn:p").unwrap();
    namespaces
}

fn summary_of(subscriptions: impl IntoIterator<Item = impl AsRef<str>>) -> Summary {
    let mut summary = Summary::new();
    for (id, xpath) in (0..).zip(subscriptions) {
        summary.add(id, xpath.as_ref(), &namespaces()).unwrap();
    }
    summary
}

fn texts(lines: Vec<SummaryLine>) -> Vec<String> {
    let mut texts: Vec<_> = lines.into_iter().map(|line| line.xpath).collect();
    texts.sort();
    texts
}

fn engine_of<'a>(lines: impl IntoIterator<Item = &'a SummaryLine>, options: &Options) -> Engine {
    let engine = Engine::with_options(options.clone()).unwrap();
    for (id, line) in (0..).zip(lines) {
        engine.add_with(id, &line.xpath, &line.namespaces).unwrap();
    }
    engine
}
