//! A small blocking NATS client. It shares no code with the router's, and sends whatever it is given.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::processes::{PATIENCE, Server, until};

/// A cluster that is electing leaves requests unanswered.
const RETRY: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Message {
    pub subject: String,
    pub reply: String,
    pub headers: String,
    pub payload: String,
}

impl Message {
    /// Its only value.
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut values = self.headers.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        values.next().inspect(|_| assert_eq!(values.next(), None, "{name}"))
    }

    pub fn subscriber(&self) -> &str {
        self.subject.strip_prefix("xsieve.to.").unwrap()
    }
}

pub struct Client {
    socket: BufReader<TcpStream>,
    inbox: String,
    requests: u32,
    waiting: VecDeque<Message>,
}

impl Client {
    pub fn new(server: &Server) -> Self {
        Self::as_user(server, "test", "")
    }

    pub fn as_user(server: &Server, user: &str, password: &str) -> Self {
        static CLIENTS: AtomicU32 = AtomicU32::new(0);
        let socket = TcpStream::connect(("127.0.0.1", server.port)).unwrap();
        socket.set_nodelay(true).unwrap();
        let inbox = format!("_INBOX.{user}.{}", CLIENTS.fetch_add(1, Ordering::Relaxed));
        let mut client = Self { socket: BufReader::new(socket), inbox, requests: 0, waiting: VecDeque::new() };
        let login = json!({"verbose": false, "headers": true, "no_responders": true, "user": user, "pass": password});
        client.write(format!("CONNECT {login}\r\n").as_bytes());
        client.subscribe(&format!("{}.*", client.inbox)).unwrap();
        client
    }

    fn write(&mut self, bytes: &[u8]) {
        self.socket.get_mut().write_all(bytes).unwrap();
    }

    /// Reads one line of the protocol and what belongs to it, and returns the line. A message is put to wait.
    fn read(&mut self, wait: Duration) -> Option<String> {
        self.socket.get_ref().set_read_timeout(Some(wait)).unwrap();
        assert!(!self.socket.fill_buf().ok()?.is_empty(), "the server closed the connection");
        self.socket.get_ref().set_read_timeout(Some(PATIENCE)).unwrap();
        let mut line = String::new();
        self.socket.read_line(&mut line).unwrap();
        let mut words: Vec<_> = line.split_whitespace().collect();
        if words[0].ends_with("MSG") {
            let has_headers = words[0] == "HMSG";
            let mut size = || words.pop().unwrap().parse::<usize>().unwrap();
            let (total, head) = (size(), if has_headers { size() } else { 0 });
            let mut bytes = vec![0; total + 2];
            self.socket.read_exact(&mut bytes).unwrap();
            let [headers, payload] =
                [&bytes[..head], &bytes[head..total]].map(|part| String::from_utf8_lossy(part).into());
            let (subject, reply) = (words[1].into(), words.get(3).copied().unwrap_or_default().into());
            self.waiting.push_back(Message { subject, reply, headers, payload });
        } else if words[0] == "PING" {
            self.write(b"PONG\r\n");
        }
        Some(line)
    }

    /// Waits until the server has taken what was sent, and returns its complaint if it has one.
    pub fn flush(&mut self) -> Result<(), String> {
        self.write(b"PING\r\n");
        let lines =
            std::iter::repeat_with(|| self.read(PATIENCE).unwrap()).take_while(|line| !line.starts_with("PONG"));
        lines.filter(|line| line.starts_with("-ERR")).last().map_or(Ok(()), Err)
    }

    pub fn subscribe(&mut self, subject: &str) -> Result<(), String> {
        self.write(format!("SUB {subject} {subject}\r\n").as_bytes());
        self.flush()
    }

    /// `headers` is the whole block, or empty.
    pub fn send(&mut self, subject: &str, reply: &str, headers: &[u8], payload: &str) {
        let (head, total) = (headers.len(), headers.len() + payload.len());
        let line = match head {
            0 => format!("PUB {subject} {reply} {total}\r\n"),
            _ => format!("HPUB {subject} {reply} {head} {total}\r\n"),
        };
        self.write(&[line.as_bytes(), headers, payload.as_bytes(), b"\r\n"].concat());
    }

    /// The next message of a subscription or a pull.
    pub fn next(&mut self) -> Message {
        loop {
            match self.try_next() {
                Some(message) => return message,
                None => _ = self.read(PATIENCE).expect("no message came"),
            }
        }
    }

    /// The same, of those that are read already.
    pub fn try_next(&mut self) -> Option<Message> {
        std::iter::from_fn(|| self.waiting.pop_front()).find(|message| !message.subject.starts_with(&self.inbox))
    }

    /// As [`next`](Self::next), and `None` if the server ends the pull that has this reply subject, or ignores it.
    fn next_pulled(&mut self, reply: &str) -> Option<Message> {
        loop {
            match self.waiting.pop_front() {
                Some(message) if message.subject == reply => return None,
                Some(message) if message.subject.starts_with(&self.inbox) => {}
                Some(message) => return Some(message),
                None => _ = self.read(RETRY)?,
            }
        }
    }

    /// `None` if nothing listens.
    pub fn request(&mut self, subject: &str, headers: &[u8], payload: &str) -> Option<Value> {
        self.request_within(PATIENCE, subject, headers, payload)
    }

    fn request_within(&mut self, wait: Duration, subject: &str, headers: &[u8], payload: &str) -> Option<Value> {
        self.requests += 1;
        let reply = format!("{}.{}", self.inbox, self.requests);
        self.send(subject, &reply, headers, payload);
        loop {
            if let Some(place) = self.waiting.iter().position(|message| message.subject == reply) {
                return serde_json::from_str(&self.waiting.remove(place)?.payload).ok();
            }
            self.read(wait)?;
        }
    }

    /// Tries until JetStream has done it, since a cluster may be electing.
    pub fn api(&mut self, operation: &str, body: Value) -> Value {
        let (subject, body) =
            (format!("$JS.API.{operation}"), if body.is_null() { String::new() } else { body.to_string() });
        until(operation, || self.request_within(RETRY, &subject, b"", &body).filter(|answer| answer["error"].is_null()))
    }

    /// Publishes until it is acknowledged. Without an id, a second try after a mere delay would be a second message.
    pub fn store(&mut self, subject: &str, headers: &[u8], payload: &str) {
        let wait = if headers.starts_with(b"NATS/1.0\r\nNats-Msg-Id") { RETRY } else { PATIENCE };
        until(subject, || {
            self.request_within(wait, subject, headers, payload).filter(|answer| answer["error"].is_null())
        });
    }

    /// Publishes once, and tells whether a stream has stored the message.
    pub fn offer(&mut self, subject: &str, payload: &str) -> bool {
        self.request(subject, b"", payload).is_some_and(|answer| answer["error"].is_null())
    }

    /// Creates a durable consumer, or changes one.
    pub fn add_consumer(&mut self, stream: &str, name: &str, mut config: Value) {
        (config["durable_name"], config["ack_policy"]) = (name.into(), "explicit".into());
        self.api(&format!("CONSUMER.CREATE.{stream}.{name}"), json!({"stream_name": stream, "config": config}));
    }

    /// The name and the configuration of a stream's first consumer.
    pub fn first_consumer(&mut self, stream: &str) -> (String, Value) {
        let mut info = self.api(&format!("CONSUMER.LIST.{stream}"), Value::Null)["consumers"][0].take();
        (info["name"].as_str().unwrap().into(), info["config"].take())
    }

    /// The name of the first stream that routers have made for an input.
    pub fn input_stream(&mut self) -> String {
        self.streams().into_iter().find(|name| name.starts_with("XSIEVE_IN")).unwrap()
    }

    pub fn count(&mut self, stream: &str) -> u64 {
        self.api(&format!("STREAM.INFO.{stream}"), Value::Null)["state"]["messages"].as_u64().unwrap()
    }

    pub fn streams(&mut self) -> Vec<String> {
        serde_json::from_value(self.api("STREAM.NAMES", Value::Null)["streams"].take()).unwrap()
    }

    /// Waits until the routers have acknowledged every message of this site's inputs and links.
    pub fn wait_until_routed(&mut self) {
        let streams = self.streams();
        for stream in ["_IN", "_HOP"].iter().flat_map(|part| streams.iter().filter(move |name| name.contains(part))) {
            until(&format!("the routing of {stream}"), || {
                let list = self.api(&format!("CONSUMER.LIST.{stream}"), Value::Null);
                let is_done = |consumer: &Value| consumer["num_pending"] == 0 && consumer["num_ack_pending"] == 0;
                list["consumers"].as_array().into_iter().flatten().all(is_done).then_some(())
            });
        }
    }

    /// Reads and acknowledges what a consumer has.
    pub fn consume(&mut self, stream: &str, consumer: &str) -> Vec<Message> {
        self.consume_some(stream, consumer, usize::MAX)
    }

    /// The same, of at most so many messages.
    pub fn consume_some(&mut self, stream: &str, consumer: &str, most: usize) -> Vec<Message> {
        let mut messages = Vec::new();
        loop {
            let info = self.api(&format!("CONSUMER.INFO.{stream}.{consumer}"), Value::Null);
            let [new, unacknowledged] = ["num_pending", "num_ack_pending"].map(|name| info[name].as_u64().unwrap());
            let batch =
                new.max(u64::from(messages.is_empty()) * unacknowledged).min((most - messages.len()).min(256) as u64);
            if batch == 0 {
                return messages;
            }
            self.requests += 1;
            let pull = format!("$JS.API.CONSUMER.MSG.NEXT.{stream}.{consumer}");
            let reply = format!("{}.{}", self.inbox, self.requests);
            // A copy that was counted may expire before it is pulled.
            self.send(&pull, &reply, b"", &json!({"batch": batch, "no_wait": true}).to_string());
            for _ in 0..batch {
                let Some(message) = self.next_pulled(&reply) else { return messages };
                self.send(&message.reply, "", b"", "");
                messages.push(message);
            }
        }
    }

    /// Reads and acknowledges what is new in a stream.
    pub fn take(&mut self, stream: &str) -> Vec<Message> {
        self.add_consumer(stream, "test", json!({"ack_wait": 3_600_000_000_000_u64}));
        self.consume(stream, "test")
    }

    /// Makes a subscriber's own consumer, as the manual's client does.
    pub fn join(&mut self, name: &str) {
        let config = json!({"filter_subject": format!("xsieve.to.{name}"), "ack_wait": 3_600_000_000_000_u64});
        self.add_consumer("XSIEVE_OUT", name, config);
    }

    /// Reads a subscriber's copies and notices, up to the copy with this payload.
    pub fn read_until(&mut self, name: &str, last: &str) -> Vec<Message> {
        let mut copies = Vec::new();
        self.join(name);
        until(&format!("{name}'s copy of {last:.40}"), || {
            copies.extend(self.consume("XSIEVE_OUT", name));
            copies.iter().any(|copy| copy.payload == last).then_some(())
        });
        copies
    }

    /// The payloads of the new copies, once one with this payload has come.
    pub fn payloads_until(&mut self, last: &str) -> Vec<String> {
        let mut payloads = Vec::new();
        until(&format!("the copy of {last:.40}"), || {
            payloads.extend(self.take("XSIEVE_OUT").into_iter().map(|copy| copy.payload));
            payloads.iter().any(|payload| payload == last).then_some(())
        });
        payloads
    }

    /// The new copies, once all messages are routed.
    pub fn copies(&mut self) -> Vec<Message> {
        self.wait_until_routed();
        self.take("XSIEVE_OUT")
    }
}
