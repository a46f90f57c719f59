use super::*;
use crate::Engine;

/// Gives a few bytes at each read, as a pipe may.
struct Trickle<'a>(&'a [u8], fastrand::Rng);

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.u8(..8) == 0 {
            return Err(io::ErrorKind::Interrupted.into());
        }
        let count = self.1.usize(1..=buffer.len());
        self.0.read(&mut buffer[..count])
    }
}

fn lines_of(reader: impl Read, max_bytes: usize, wanted_bytes: usize) -> Vec<(u64, Option<Vec<u8>>)> {
    let (mut reader, mut chunk, mut lines) = (LineReader::new(reader, max_bytes), LineChunk::default(), Vec::new());
    while reader.read(&mut chunk, wanted_bytes).unwrap() {
        lines.extend(chunk.lines().map(|line| (line.number, line.message.ok().map(Vec::from))));
    }
    lines
}

#[test]
fn lines_do_not_depend_on_how_the_bytes_arrive() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..5000 {
        let pieces = ["\n", "\r\n", "\r", " ", "\u{FEFF}", "a", "bc", "defghijk"];
        let text: String = (0..rng.usize(..30)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
        let max_bytes = rng.usize(..20);
        let mut expected = Vec::new();
        for (number, line) in (1..).zip(text.split('\n')) {
            let line = line.strip_suffix('\r').unwrap_or(line);
            if line.len() > max_bytes {
                expected.push((number, None));
            } else if !line.strip_prefix('\u{FEFF}').unwrap_or(line).trim().is_empty() {
                expected.push((number, Some(line.into())));
            }
        }
        let found = lines_of(Trickle(text.as_bytes(), rng.fork()), max_bytes, rng.usize(..40));
        assert_eq!(found, expected, "{text:?} with a limit of {max_bytes}");
    }
}

#[test]
fn a_line_past_the_limit_is_not_held() {
    let stream = io::repeat(b'x').take(20 << 20).chain(&b"\n<a/>"[..]);
    let (mut reader, mut chunk) = (LineReader::new(stream, 1000), LineChunk::default());
    assert!(reader.read(&mut chunk, 4096).unwrap());
    assert!(chunk.byte_count() < 8192);
    assert_eq!(
        chunk.lines().collect::<Vec<_>>(),
        [Line { number: 1, message: Err(MessageError::too_long(1000)), has_return: false }]
    );
    assert!(reader.read(&mut chunk, 4096).unwrap());
    assert_eq!(chunk.lines().collect::<Vec<_>>(), [Line { number: 2, message: Ok(b"<a/>"), has_return: false }]);
}

#[test]
fn a_whole_message_is_read_no_further_than_the_limit() {
    let mut buffer = Vec::new();
    assert_eq!(read_message(&b"<a/>"[..], 4, &mut buffer).unwrap(), Ok(&b"<a/>"[..]));
    assert_eq!(read_message(io::repeat(b' '), 4, &mut buffer).unwrap(), Err(MessageError::too_long(4)));
}

#[test]
fn a_file_past_the_limit_is_not_read() {
    let (file, mut buffer) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
    std::fs::write(&file, "<a/>").unwrap();
    assert_eq!(read_message_file(file.path(), 3, &mut buffer).unwrap(), Err(MessageError::too_long(3)));
    assert_eq!(buffer.capacity(), 0);
    assert_eq!(read_message_file(file.path(), 4, &mut buffer).unwrap(), Ok(&b"<a/>"[..]));
}

#[test]
fn the_ending_tells_line_messages() {
    let verdicts = ["a.jsonl", "b/a.NDJSON", "a.json", "jsonl"].map(|name| has_line_messages(Path::new(name)));
    assert_eq!(verdicts, [true, true, false, false]);
}

fn matching(engine: &Engine, message: &str) -> Vec<u32> {
    let mut ids = engine.matcher().matches_str(message).unwrap().ids().to_vec();
    ids.sort_unstable();
    ids
}

fn refusal(file: &[u8]) -> String {
    let engine = Engine::new();
    let error = load_subscriptions(&engine, file).unwrap_err();
    assert!(engine.is_empty());
    error.to_string()
}

#[test]
fn a_file_loads_the_same_however_it_was_saved() {
    let clean = "# note\nxmlns:p=\"urn:a\"\n\n/p:a\nmy label\t/p:a/b\nxmlns=\"urn:a\"\nlast\t/a\n";
    let spaced = "  # note\n xmlns:p = 'urn:a' \n\t\n\t/p:a\t\nmy label \t\t /p:a/b\nxmlns\t=\"urn:a\"\nlast\t/a";
    for file in [clean, spaced, &format!("\u{FEFF}{}", clean.replace('\n', "\r\n")), &clean.replace('\n', "\r\r\n")] {
        let engine = Engine::new();
        let labels = load_subscriptions(&engine, file.as_bytes()).unwrap();
        assert_eq!(labels.iter().collect::<Vec<_>>(), [(5, "my label"), (7, "last")], "{file:?}");
        assert_eq!([4, 6, 8].map(|id| labels.get(id)), [None; 3]);
        assert_eq!(matching(&engine, "<x:a xmlns:x='urn:a'><b/></x:a>"), [4, 5, 7], "{file:?}");
    }
}

#[test]
fn bindings_start_from_the_engine_and_stay_in_the_file() {
    let engine = Engine::new();
    engine.bind_prefix("p", "urn:a").unwrap();
    load_subscriptions(&engine, &b"/p:a\nxmlns:p='urn:b'\n/p:a\nxmlns='urn:b'\n/a\nxmlns=''\n/a"[..]).unwrap();
    assert_eq!(matching(&engine, "<a xmlns='urn:a'/>"), [1]);
    assert_eq!(matching(&engine, "<a xmlns='urn:b'/>"), [3, 5]);
    assert_eq!(matching(&engine, "<a/>"), [7]);
    assert_eq!(engine.namespaces().get("p"), Some("urn:a"));
}

#[test]
fn every_bad_line_is_reported() {
    let lines: [(&[u8], &str); 12] = [
        (b"one\t/a", ""),
        (b"one\t/b", ""),
        (b"42\t/a", "line 3: a label of digits"),
        (" é\t/a = true".as_bytes(), "line 4, column 9: a bare `true`"),
        (b"xmlns:p=urn:a", "line 5: write a binding as"),
        (b"xmlns:p='a' xmlns:q='b'", "line 6: write a binding as"),
        (b"xmlns:='a'", "line 7: write a binding as"),
        (b"xmlns:xml='a'", "line 8: cannot bind `xml`"),
        (b"/a = 'caf\xE9'", "line 9: the byte 0xE9 is not UTF-8"),
        (b"storms    //event", "line 10: a label ends with a tab"),
        (b"a / b and c // d", ""),
        (b"# note\r/a", "line 12: the line has a CR"),
    ];
    let report = refusal(&lines.map(|(line, _)| line).join(&b'\n'));
    let starts: Vec<_> = lines.iter().map(|&(_, start)| start).filter(|start| !start.is_empty()).collect();
    assert_eq!(report.lines().count(), starts.len(), "{report}");
    for (line, start) in report.lines().zip(starts) {
        assert!(line.starts_with(start), "{line}");
    }
    assert!(refusal(&vec![b'a'; 3 << 20]).ends_with("the limit of 1048576 bytes (max_expression_bytes)"));
}

#[test]
fn utf16_is_read_by_its_mark_and_else_refused_by_name() {
    for to_bytes in [u16::to_le_bytes, u16::to_be_bytes] {
        let (engine, file) =
            (Engine::new(), Vec::from_iter("\u{FEFF}# note\r\n/é\r\n".encode_utf16().flat_map(to_bytes)));
        load_subscriptions(&engine, &file[..]).unwrap();
        assert_eq!(matching(&engine, "<é/>"), [2]);
        assert!(refusal(&file[2..]).contains("UTF-16 without a byte-order mark"));
    }
}

#[test]
fn utf32_and_gzip_are_refused_by_name() {
    for text in ["\u{FEFF}/a\n", "/a\n"] {
        for to_bytes in [u32::to_le_bytes, u32::to_be_bytes] {
            let file: Vec<u8> = text.chars().map(u32::from).flat_map(to_bytes).collect();
            assert_eq!(refusal(&file), "it is UTF-32, or UTF-16 without a byte-order mark; save it as UTF-8");
        }
    }
    assert!(refusal(b"\x1F\x8B\x08\0\n").contains("gzip"));
}

#[test]
fn a_bad_file_leaves_earlier_subscriptions_alone() {
    let engine = Engine::new();
    engine.add(2, "/a").unwrap();
    let error = load_subscriptions(&engine, &b"/a\n/b[\n/a\n/a"[..]).unwrap_err();
    assert!(error.to_string().starts_with("line 2, column 4: "));
    assert_eq!(matching(&engine, "<a/>"), [2]);
}

/// An empty part of a file, which does something when the reader comes to it.
struct Interlude<F>(F);

impl<F: FnMut()> Read for Interlude<F> {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0();
        Ok(0)
    }
}

#[test]
fn no_line_matches_before_the_file_is_accepted() {
    for (count, ending) in [(3, "/b"), (3, "/b["), (1000, "/b"), (1000, "/b[")] {
        let (engine, start) = (Engine::new(), "/a\n".repeat(count));
        let meanwhile = || {
            assert_eq!(matching(&engine, "<a/>"), [0; 0]);
            engine.add(0, "/a").unwrap();
        };
        let file = start.as_bytes().chain(Interlude(meanwhile)).chain(ending.as_bytes());
        let loaded = if load_subscriptions(&engine, file).is_ok() { count as u32 } else { 0 };
        assert_eq!((loaded == 0, matching(&engine, "<a/>")), (ending == "/b[", (0..=loaded).collect()));
    }
}

#[test]
fn an_id_that_is_taken_meanwhile_moves_the_files_ids() {
    let engine = Engine::new();
    let file = b"/a\n/a\n/a\n".chain(Interlude(|| _ = engine.add(2, "/b").unwrap()));
    let labels = load_subscriptions(&engine, file).unwrap();
    assert_eq!(
        (matching(&engine, "<a/>"), matching(&engine, "<b/>")),
        ([1, 2, 3].map(|line| labels.id_of_line(line)).into(), vec![2])
    );
}
