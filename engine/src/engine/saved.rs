//! The saved form of an engine: its options and its subscriptions' text, and not its index.
//!
//! In order: the magic bytes, the version in 4 bytes, the whole length in 8, the body in postcard's
//! encoding, and a CRC-32 of all before it in 4. Numbers outside the body are little-endian.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use crate::store::{Layout, Listed, ListedScope};
use crate::{Engine, Format, Namespaces, Options};

const MAGIC: &[u8; 8] = b"\x89xsieve\n";
const VERSION: u32 = 3;
const HEADER: usize = MAGIC.len() + 4 + 8;
const FORMATS: [(Format, u64); 3] = [(Format::Detect, 0), (Format::Xml, 1), (Format::Json, 2)];

/// Options by name; sets of prefixes, the engine's own first; expressions with their set and
/// their number of ids; and all ids, in that order. From version 2 on, the text of the costs follows.
type Body<'a> = (Vec<(&'a str, u64)>, Vec<Vec<(&'a str, &'a str)>>, Vec<(&'a str, u32, u32)>, Vec<u32>);

/// From version 3 on, this comes last: the scopes, each with its number of expressions; the name and the owner of each
/// id, in two lists that end with the last id that has one; and the next id to pick.
type Broker<'a> = (Vec<(Option<&'a str>, u32)>, Vec<Option<&'a str>>, Vec<Option<u64>>, u32);

/// The options that belong to a machine, to take the place of those that were saved.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoadOptions {
    /// See [`Options::shards`].
    pub shards: Option<usize>,
    /// See [`Options::cache_bytes`].
    pub cache_bytes: Option<usize>,
    /// The most threads that build the index. Several answer sooner, but what they build is merged afterwards.
    pub threads: Option<usize>,
}

/// A saved engine cannot be loaded.
#[derive(Debug)]
pub struct LoadError {
    path: Option<PathBuf>,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("{0}")]
    Unreadable(io::Error),
    #[error("not a saved xsieve engine")]
    Foreign,
    #[error("saved in format version {0}, but this xsieve reads only up to version {VERSION}; upgrade it")]
    Newer(u32),
    #[error("the saved engine is cut short, after {0} bytes")]
    Cut(usize),
    #[error("the saved engine is damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Unsupported(crate::OptionsError),
}

impl LoadError {
    /// The system's error, if the file could not be read at all.
    pub fn io_error(&self) -> Option<&io::Error> {
        match &self.cause {
            Cause::Unreadable(error) => Some(error),
            _ => None,
        }
    }
}

impl fmt::Display for LoadError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if let Some(path) = &self.path {
            write!(formatter, "{}: ", path.display())?;
        }
        self.cause.fmt(formatter)
    }
}

impl std::error::Error for LoadError {}

fn damaged(cause: impl ToString) -> Cause {
    Cause::Damaged(cause.to_string())
}

impl Engine {
    /// Writes the options, prefixes and subscriptions to a file, as they are at one moment.
    /// The file is replaced in one step: a reader, or a crash, finds the old one or the new one whole.
    ///
    /// # Errors
    /// If it cannot be written. The old file then stays, unless only the last step fails, which syncs the folder.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        // A link is followed, and a file keeps its permissions, as if it were written in place.
        let path = fs::canonicalize(&path).or_else(|_| std::path::absolute(&path))?;
        let folder = path.parent().unwrap_or(&path);
        // `tempfile` only names it. Its own calls hide the system's error code, and on Windows cannot replace an open
        // file.
        let mut file =
            tempfile::Builder::new().prefix(".xsieve-").make_in(folder, |path| fs::File::create_new(path))?;
        if let Ok(old) = fs::metadata(&path) {
            if !old.is_file() {
                return Err(io::Error::new(io::ErrorKind::InvalidInput, "not a regular file"));
            }
            file.as_file().set_permissions(old.permissions())?;
        }
        file.as_file().write_all(&self.to_bytes())?;
        file.as_file().sync_all()?;
        fs::rename(file.path(), &path)?;
        file.disable_cleanup(true);
        // The new file is in place, and not every folder can be opened or synced.
        _ = fs::File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    }

    /// Reads what [`save`](Self::save) wrote, in this version or any earlier, and indexes it on all cores.
    ///
    /// # Errors
    /// If the file cannot be read, or is cut or damaged.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LoadError> {
        Self::load_with(path, LoadOptions::default())
    }

    /// As [`load`](Self::load), with options for this machine.
    pub fn load_with(path: impl AsRef<Path>, options: LoadOptions) -> Result<Self, LoadError> {
        let engine = fs::read(&path).map_err(Cause::Unreadable).and_then(|bytes| decode(&bytes, options));
        engine.map_err(|cause| LoadError { path: Some(path.as_ref().into()), cause })
    }

    /// What [`save`](Self::save) writes.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (version, own) = self.store().snapshot();
        let (mut sets, mut expressions, mut all_ids) = (hashbrown::HashMap::new(), Vec::new(), Vec::new());
        sets.insert(&*own, 0);
        let (mut scopes, mut names, mut owners) = (Vec::new(), Vec::new(), Vec::new());
        let mut in_order: Vec<_> = version.all_scopes().collect();
        in_order.sort_unstable_by_key(|scope| &scope.name);
        for scope in in_order {
            let first = expressions.len();
            for ((text, namespaces), subscriptions) in scope.parts.iter().flat_map(|part| part.list()) {
                let (fresh, before) = (sets.len() as u32, all_ids.len());
                for (id, details) in subscriptions {
                    put(&mut names, all_ids.len(), details.name);
                    put(&mut owners, all_ids.len(), details.owner);
                    all_ids.push(id);
                }
                expressions.push((text, *sets.entry(&**namespaces).or_insert(fresh), (all_ids.len() - before) as u32));
            }
            scopes.push((scope.name.as_deref(), (expressions.len() - first) as u32));
        }
        let broker: Broker = (scopes, names, owners, self.store().next_id());
        let mut sets: Vec<_> = sets.into_iter().collect();
        sets.sort_unstable_by_key(|&(_, number)| number);
        let body: Body = (
            list_options(self.options()),
            sets.iter().map(|(set, _)| set.iter().collect()).collect(),
            expressions,
            all_ids,
        );
        let header = [&MAGIC[..], &VERSION.to_le_bytes(), &[0; 8]].concat();
        let mut bytes = postcard::to_extend(&(body, self.options().costs.text(), broker), header)
            .expect("strings and numbers can be written to a vector");
        let length = bytes.len() as u64 + 4;
        bytes[HEADER - 8..HEADER].copy_from_slice(&length.to_le_bytes());
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes
    }

    /// An independent engine with the same options, prefixes and subscriptions. The two share their index until they
    /// change, so nothing is built again, unless they count matches.
    pub fn duplicate(&self) -> Self {
        if self.options().count_matches {
            return Self::from_bytes(&self.to_bytes()).expect("an engine reads what it has written");
        }
        let layout = Layout::new(self.options(), self.core.shards);
        let copy = Self::with_layout(layout, self.options().clone(), self.level());
        copy.store().copy_from(self.store());
        copy
    }

    /// As [`load`](Self::load), for what [`to_bytes`](Self::to_bytes) gave.
    ///
    /// # Errors
    /// If the bytes are cut or damaged.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, LoadError> {
        Self::from_bytes_with(bytes, LoadOptions::default())
    }

    /// As [`from_bytes`](Self::from_bytes), with options for this machine.
    pub fn from_bytes_with(bytes: &[u8], options: LoadOptions) -> Result<Self, LoadError> {
        decode(bytes, options).map_err(|cause| LoadError { path: None, cause })
    }
}

/// Puts a value, if there is one, in a place past the end of a list.
fn put<T: Clone>(list: &mut Vec<Option<T>>, place: usize, value: Option<T>) {
    if value.is_some() {
        list.resize(place, None);
        list.push(value);
    }
}

fn list_options(options: &Options) -> Vec<(&'static str, u64)> {
    let Options { format, ignore_namespaces, cache_bytes, shards, count_matches, .. } = *options;
    let mut list = vec![("ignore_namespaces", u64::from(ignore_namespaces)), ("shards", shards as u64)];
    list.extend(options.clone().limits().map(|limit| (limit.name, *limit.value as u64)));
    list.extend(FORMATS.iter().filter(|known| known.0 == format).map(|known| ("format", known.1)));
    list.extend(count_matches.then_some(("count_matches", 1)));
    list.extend(cache_bytes.map(|bytes| ("cache_bytes", bytes as u64)));
    list
}

/// An option that the list lacks keeps its default.
fn read_options(list: &[(&str, u64)]) -> Result<Options, Cause> {
    let mut options = Options::default();
    for &(name, value) in list {
        let size = usize::try_from(value).unwrap_or(usize::MAX);
        match (name, FORMATS.iter().find(|known| known.1 == value)) {
            ("format", Some(&(format, _))) => options.format = format,
            ("ignore_namespaces", _) => options.ignore_namespaces = value != 0,
            ("count_matches", _) => options.count_matches = value != 0,
            ("cache_bytes", _) => options.cache_bytes = Some(size),
            ("shards", _) => options.shards = size,
            _ => match options.limits().into_iter().find(|limit| limit.name == name) {
                Some(limit) => *limit.value = size,
                None => return Err(damaged(format_args!("no option {name:?} can be {value}"))),
            },
        }
    }
    Ok(options)
}

/// The version and the body, once the frame around it is found whole.
fn unframe(bytes: &[u8]) -> Result<(u32, &[u8]), Cause> {
    if !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        return Err(Cause::Foreign);
    }
    let cut = || Cause::Cut(bytes.len());
    let (version, rest) = bytes.get(MAGIC.len()..).and_then(<[u8]>::split_first_chunk).ok_or_else(cut)?;
    let (length, rest) = rest.split_first_chunk().ok_or_else(cut)?;
    let (body, checksum) = rest.split_last_chunk().ok_or_else(cut)?;
    if crc32fast::hash(&bytes[..bytes.len() - checksum.len()]) != u32::from_le_bytes(*checksum) {
        return Err(if u64::from_le_bytes(*length) > bytes.len() as u64 {
            cut()
        } else {
            damaged("its checksum is wrong")
        });
    }
    match u32::from_le_bytes(*version) {
        known @ 1..=VERSION => Ok((known, body)),
        other => Err(Cause::Newer(other)),
    }
}

fn decode(bytes: &[u8], machine: LoadOptions) -> Result<Engine, Cause> {
    let (version, body) = unframe(bytes)?;
    let ((options, sets, expressions, ids), rest): (Body, _) = postcard::take_from_bytes(body).map_err(damaged)?;
    let (costs, rest): (&str, _) =
        if version < 2 { ("", rest) } else { postcard::take_from_bytes(rest).map_err(damaged)? };
    let (scopes, names, owners, next_id): Broker = if version < 3 {
        (vec![(None, expressions.len() as u32)], Vec::new(), Vec::new(), 1)
    } else {
        postcard::from_bytes(rest).map_err(damaged)?
    };
    let mut options = Options { costs: costs.parse().map_err(damaged)?, ..read_options(&options)? };
    options.shards = machine.shards.unwrap_or(options.shards);
    options.cache_bytes = machine.cache_bytes.or(options.cache_bytes);
    let read_set = |bindings: &Vec<(&str, &str)>| {
        let mut namespaces = Namespaces::new();
        bindings.iter().try_for_each(|(prefix, uri)| namespaces.bind(prefix, uri)).map(|()| Arc::new(namespaces))
    };
    let sets: Vec<Arc<Namespaces>> = sets.iter().map(read_set).collect::<Result<_, _>>().map_err(damaged)?;
    let (mut ids, mut names, mut owners) = (&ids[..], &names[..], &owners[..]);
    let listed = |&(text, set, count): &(_, u32, u32)| {
        let (namespaces, ids) = (sets.get(set as usize)?, ids.split_off(..count as usize)?);
        let (names, owners) =
            (names.split_off(..ids.len().min(names.len()))?, owners.split_off(..ids.len().min(owners.len()))?);
        Some(Listed { text, namespaces, ids, names, owners })
    };
    let unfit = || damaged("its parts do not fit together");
    let listed: Vec<Listed> = expressions.iter().map(listed).collect::<Option<_>>().ok_or_else(unfit)?;
    let mut listed = &listed[..];
    let scope =
        |&(name, count): &(_, u32)| Some(ListedScope { name, expressions: listed.split_off(..count as usize)? });
    let scopes: Option<Vec<_>> = scopes.iter().map(scope).collect();
    let (Some(scopes), Some(own), [], [], [], []) = (scopes, sets.first(), listed, ids, names, owners) else {
        return Err(unfit());
    };
    let engine = Engine::with_options(options).map_err(Cause::Unsupported)?;
    engine.store().fill(own, &scopes, Engine::batch_threads(machine.threads)).map_err(damaged)?;
    engine.store().set_next_id(next_id);
    Ok(engine)
}
