//! What the tests of the languages share.

use xsieve::{Engine, Message};

/// Each subscription, with whether it matches: from the index, from the write buffer and from `explain`.
#[track_caller]
pub fn check<'a>(message: impl Into<Message<'a>>, properties: &[(&'a str, &'a str)], cases: &[(&str, bool)]) {
    let (message, indexed, buffered) = (message.into(), Engine::new(), Engine::new());
    buffered.matcher().matches(b"{}").unwrap();
    for (engine, (id, &(text, expected))) in
        [&indexed, &buffered].into_iter().flat_map(|engine| std::iter::repeat(engine).zip((0..).zip(cases)))
    {
        engine.add(id, text).unwrap_or_else(|error| panic!("{text}: {error}"));
        let mut matcher = engine.matcher();
        let found = matcher.matches_with(message, properties.iter().copied()).unwrap().ids().contains(&id);
        let explanation = engine.explain_with(text, &engine.namespaces(), message, properties.iter().copied()).unwrap();
        assert_eq!((found, explanation.matched()), (expected, expected), "{text}\n{explanation}");
    }
}

pub fn explanation(text: &str, message: &str, properties: &[(&str, &str)]) -> String {
    let engine = Engine::new();
    engine.explain_with(text, &engine.namespaces(), message, properties.iter().copied()).unwrap().to_string()
}
