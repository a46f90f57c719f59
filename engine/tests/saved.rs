//! Saving and loading.

use std::fs;

use xsieve::{Engine, Format, Namespaces, Options};

const VERSION_1: &[u8] = include_bytes!("data/version-1.xsieve");

fn sample() -> Engine {
    let mut options = Options::default();
    (options.format, options.max_depth, options.cache_bytes, options.shards) = (Format::Xml, 50, Some(1 << 20), 3);
    let engine = Engine::with_options(options).unwrap();
    engine.bind_prefix("p", "urn:old").unwrap();
    engine.add_many(&[(1, "/p:a"), (u32::MAX, "/p:a"), (3, "//*[.='é']"), (4, "/gone")]).unwrap();
    engine.prepare();
    engine.bind_prefix("p", "urn:new").unwrap();
    engine.add(5, "/p:a").unwrap();
    let mut own = Namespaces::new();
    own.bind("", "urn:old").unwrap();
    engine.replace_with(3, "/a[.='é']", &own).unwrap();
    engine.remove(4);
    engine
}

fn assert_is_sample(engine: &Engine) {
    let ids = |message: &str| {
        let mut ids = engine.matcher().matches(message.as_bytes()).unwrap().ids().to_vec();
        ids.sort_unstable();
        ids
    };
    assert_eq!(engine.options(), sample().options());
    assert_eq!((engine.len(), engine.contains(4), engine.namespaces().get("p")), (4, false, Some("urn:new")));
    assert_eq!(ids("<a xmlns='urn:old'>é</a>"), [1, 3, u32::MAX]);
    assert_eq!(ids("<a xmlns='urn:new'>é</a>"), [5]);
    assert_eq!(ids("<gone/>"), [0; 0]);
}

#[test]
fn a_file_gives_back_the_engine_and_replaces_the_last() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("engine");
    Engine::new().save(&path).unwrap();
    assert!(Engine::load(&path).unwrap().is_empty());
    sample().save(&path).unwrap();
    assert_is_sample(&Engine::load(&path).unwrap());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn every_limit_is_kept() {
    let mut options = Options::default();
    (options.max_depth, options.max_message_bytes, options.work_budget) = (1, 2, usize::MAX);
    (options.max_expansion_bytes, options.max_expansion_ratio) = (3, 4);
    (options.max_expression_depth, options.max_expression_bytes, options.max_pattern_bytes) = (5, 6, 7);
    let bytes = Engine::with_options(options.clone()).unwrap().to_bytes();
    assert_eq!(Engine::from_bytes(&bytes).unwrap().options(), &options);
}

#[test]
fn version_1_opens() {
    assert_is_sample(&Engine::from_bytes(VERSION_1).unwrap());
}

#[test]
fn version_3_opens() {
    let engine = Engine::from_bytes(include_bytes!("data/version-3.xsieve")).unwrap();
    let listed = engine.subscriptions();
    let listed: Vec<_> = listed.iter().map(|(id, own)| (id, own.xpath, own.name, own.owner, own.scope)).collect();
    let wanted = [
        (1, "/b", Some("small"), None, None),
        (7, "/a", Some("big"), Some(42), Some("acme")),
        (8, "/a", None, None, None),
    ];
    assert_eq!(listed, wanted);
    assert_eq!((engine.options().count_matches, engine.subscribe(None, "/c".into()).unwrap().0), (true, 2));
}

#[test]
fn every_cut_and_every_changed_bit_is_refused() {
    let error = |bytes: &[u8]| Engine::from_bytes(bytes).unwrap_err().to_string();
    for len in 0..VERSION_1.len() {
        assert_eq!(error(&VERSION_1[..len]), format!("the saved engine is cut short, after {len} bytes"));
    }
    for bit in 0..VERSION_1.len() * 8 {
        let mut bytes = VERSION_1.to_vec();
        bytes[bit / 8] ^= 1 << (bit % 8);
        let expected = if bit < 64 { "not a saved xsieve engine" } else { "the saved engine is " };
        assert!(error(&bytes).starts_with(expected), "{}", error(&bytes));
    }
}

#[test]
fn a_later_version_is_refused_as_such() {
    let mut bytes = VERSION_1[..VERSION_1.len() - 4].to_vec();
    bytes[8] = 4;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    assert!(Engine::from_bytes(&bytes).unwrap_err().to_string().starts_with("saved in format version 4"));
}

#[test]
fn errors_name_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rules.txt");
    assert_eq!(Engine::load(&path).unwrap_err().io_error().unwrap().kind(), std::io::ErrorKind::NotFound);
    fs::write(&path, "/a\n").unwrap();
    assert_eq!(Engine::load(&path).unwrap_err().to_string(), format!("{}: not a saved xsieve engine", path.display()));
    assert!(sample().save(folder.path()).is_err());
    assert!(sample().save(path.join("below")).unwrap_err().raw_os_error().is_some());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[cfg(unix)]
#[test]
fn a_link_and_permissions_stay() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (file, link) = (folder.path().join("file"), folder.path().join("link"));
    fs::write(&file, "").unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&file, &link).unwrap();
    sample().save(&link).unwrap();
    assert_is_sample(&Engine::load(&file).unwrap());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_large_engine_loads_in_parts_and_takes_changes_at_once() {
    let engine = Engine::new();
    (0..120_000).for_each(|id| _ = engine.add(id, &format!("/m[@k='{}' or @k='x{id}']", id % 40_000)).unwrap());
    let loaded = Engine::from_bytes(&engine.to_bytes()).unwrap();
    assert!(loaded.remove(40_005) && loaded.add(80_005, "/a").is_err());
    let mut ids = loaded.matcher().matches(b"<m k='5'/>").unwrap().ids().to_vec();
    ids.sort_unstable();
    assert_eq!((ids, loaded.len()), (vec![5, 80_005], 119_999));
}

#[test]
fn ever_more_prefixes_take_room_in_proportion() {
    let (engine, mut file) = (Engine::new(), String::new());
    for id in 0..2000 {
        let (prefix, uri) = (format!("p{id}"), format!("urn:{id}"));
        let xpath = format!("/{prefix}:a[1e1-{prefix}:b = 3]/c");
        engine.bind_prefix("", "urn:default").unwrap();
        engine.bind_prefix(&prefix, &uri).unwrap();
        engine.add(id, &xpath).unwrap();
        file += &format!("xmlns:{prefix}='{uri}'\n{xpath}\n");
    }
    let from_file = Engine::new();
    from_file.bind_prefix("", "urn:default").unwrap();
    xsieve::files::load_subscriptions(&from_file, file.as_bytes()).unwrap();
    for (engine, id) in [(engine, 1500), (from_file, 3002)] {
        let saved = engine.to_bytes();
        assert!(saved.len() < 500_000, "{}", saved.len());
        let mut matcher = Engine::from_bytes(&saved).unwrap().matcher();
        let message = b"<a xmlns='urn:1500'><b>7</b><c xmlns='urn:default'/></a>";
        assert_eq!(matcher.matches(message).unwrap().ids(), [id]);
    }
}
