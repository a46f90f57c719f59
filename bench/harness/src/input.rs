//! The files that the suite generates.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use xsieve::{Engine, Options};

use crate::Result;

#[derive(clap::Args)]
pub struct Files {
    /// One subscription or `xmlns:` binding a line. Ids are line numbers.
    pub subscriptions: PathBuf,
    /// Messages, each ending in a zero byte.
    messages: PathBuf,
    /// Recodes the messages from UTF-8 to UTF-16, which such a file cannot hold.
    #[arg(long)]
    utf16: bool,
    /// Prints the answers to this many messages, from the last backwards.
    #[arg(long, default_value_t = 0)]
    pub answers: usize,
}

impl Files {
    pub fn read(&self) -> Result<(String, Vec<Message>)> {
        Ok((fs::read_to_string(&self.subscriptions)?, self.read_messages()?))
    }

    pub fn read_messages(&self) -> Result<Vec<Message>> {
        let messages = read_messages(&self.messages)?;
        if !self.utf16 {
            return Ok(messages);
        }
        let recode = |message: &Message| {
            let units = "\u{feff}".encode_utf16().chain(str::from_utf8(message.bytes())?.encode_utf16());
            Ok(Message::new(&units.flat_map(u16::to_le_bytes).collect::<Vec<_>>()))
        };
        messages.iter().map(recode).collect()
    }
}

pub fn read_messages(path: &Path) -> Result<Vec<Message>> {
    let file = fs::read(path)?;
    let messages = file.strip_suffix(b"\0").ok_or("the last message has no zero byte")?.split(|&byte| byte == 0);
    Ok(messages.map(Message::new).collect())
}

/// A message, with a zero byte after it.
pub struct Message(Vec<u8>);

impl Message {
    pub fn new(bytes: &[u8]) -> Self {
        Self([bytes, b"\0"].concat())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0[..self.0.len() - 1]
    }

    pub fn as_ptr(&self) -> *const u8 {
        self.0.as_ptr()
    }
}

#[derive(Default)]
pub struct Subscriptions<'a> {
    pub prefixes: Vec<(&'a str, &'a str)>,
    pub expressions: Vec<(u32, &'a str)>,
}

impl<'a> Subscriptions<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut parsed = Self::default();
        for (id, line) in (1..).zip(text.lines()) {
            match line.strip_prefix("xmlns:").and_then(|binding| binding.split_once('=')) {
                Some((prefix, uri)) => parsed.prefixes.push((prefix, uri.trim_matches('"'))),
                None => parsed.expressions.push((id, line)),
            }
        }
        parsed
    }

    /// Each distinct expression, with the ids that have it. Peers are spared the repeats.
    pub fn distinct(&self) -> (Vec<&'a str>, Vec<Vec<u32>>) {
        let (mut places, mut texts, mut ids) = (HashMap::new(), vec![], vec![]);
        for &(id, text) in &self.expressions {
            let place = *places.entry(text).or_insert_with(|| {
                texts.push(text);
                ids.push(vec![]);
                ids.len() - 1
            });
            ids[place].push(id);
        }
        (texts, ids)
    }

    /// Adds them one by one, as a broker would.
    pub fn load(&self, options: Options) -> Result<Engine> {
        let engine = Engine::with_options(options)?;
        for (prefix, uri) in &self.prefixes {
            engine.bind_prefix(prefix, uri)?;
        }
        for &(id, xpath) in &self.expressions {
            engine.add(id, xpath)?;
        }
        Ok(engine)
    }
}
