//! `xsieve explain`.

mod chosen;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::{Args, ValueHint};
use xsieve::{Engine, ExplainError, Message, MessageError, Suggestion, Verdict};

use crate::args::{LimitArguments, MessageArguments, SubscriptionArguments, property};
use crate::input::Framing;
use crate::matching::hints::shell_quoted;
use crate::{Failure, Status, check_output, input, subscriptions, tell};
use chosen::Chosen;

pub(crate) const EXAMPLES: &str = "\
Examples:
  xsieve explain --expr \"/alert/info[severity = 'Extreme']\" alert.xml
  xsieve explain -s subscriptions.txt --only storm-warnings alert.xml
  xsieve explain -s subscriptions.txt
  xsieve explain -s subscriptions.txt orders.jsonl

With --expr or --only it shows what each step keeps, and why. With -s alone it shows how the
subscriptions are indexed, and which cost most on the messages given.

Exit status:
  0  every message was explained, as a match or not
  1  a message was unreadable or refused, or left an --expr or --only undecided
  2  bad arguments or subscriptions, or the output could not be written";

#[derive(Args)]
pub(crate) struct ExplainArguments {
    /// Files that each hold one message; - is standard input, as is none with --expr or --only
    #[arg(value_name = "FILE", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,

    /// Explain the subscription of -s with this label or line number, as --expr would; repeat it for more
    #[arg(long, value_name = "LABEL|LINE", conflicts_with = "expressions")]
    only: Vec<String>,

    #[command(flatten)]
    framing: Framing,

    /// A value that subscriptions read as $NAME, beside every message; repeat it for more
    #[arg(short, long = "property", value_name = "NAME=VALUE", value_parser = property)]
    properties: Vec<(String, String)>,

    /// Read no message, and match the properties alone
    #[arg(long, conflicts_with = "files")]
    no_message: bool,

    #[command(flatten)]
    subscriptions: SubscriptionArguments,

    #[command(flatten)]
    messages: MessageArguments,

    #[command(flatten)]
    limits: LimitArguments,
}

/// Takes a message with the name of its place, and returns whether to go on.
type Visit<'v> = &'v mut dyn FnMut(&str, Message) -> Result<bool, MessageError>;

pub(crate) fn run(mut arguments: ExplainArguments) -> Result<Status, Failure> {
    let SubscriptionArguments { rule_files, costs, .. } = &arguments.subscriptions;
    let needs_message = rule_files.is_empty() || !arguments.only.is_empty() || arguments.framing.is_given();
    if arguments.files.is_empty() && !arguments.no_message && needs_message {
        arguments.files.push("-".into());
    }
    input::claim_stdin(arguments.files.iter().chain(rule_files).chain(costs))?;
    let mut options = arguments.messages.options();
    arguments.limits.apply_to(&mut options);
    if !arguments.only.is_empty() {
        let (options, namespaces) = subscriptions::settings(&arguments.subscriptions, options)?;
        let engine = Engine::with_options(options)?;
        let chosen = chosen::from_files(&engine, &arguments.subscriptions, &namespaces, &arguments.only)?;
        return arguments.explain_each(&engine, &chosen);
    }
    let (engine, labels, _) = subscriptions::load(&arguments.subscriptions, options)?;
    if rule_files.is_empty() {
        return arguments.explain_each(&engine, &chosen::given(&engine, &arguments.subscriptions.expressions));
    }
    let mut explanation = engine.explain_index();
    explanation.set_labels(labels);
    let mut measure = |_: &str, message: Message| explanation.measure(message, arguments.properties()).map(|()| true);
    let status = arguments.read_all(&engine, &mut measure);
    check_output(print(&explanation.to_string()))?;
    Ok(status)
}

fn print(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
}

impl ExplainArguments {
    fn properties(&self) -> impl Iterator<Item = (&String, &String)> {
        self.properties.iter().map(|(name, value)| (name, value))
    }

    fn explain_each(&self, engine: &Engine, expressions: &[Chosen]) -> Result<Status, Failure> {
        let has_lines = self.files.iter().any(|path| self.framing.has_several(path));
        let has_headings = has_lines || self.files.len() > 1 || expressions.len() > 1;
        let (mut written, mut is_undecided, mut gap) = (Ok(()), false, "");
        let status = self.read_all(engine, &mut |place, message| {
            for Chosen { name, xpath, namespaces } in expressions {
                let explanation = match engine.explain_with(xpath, namespaces, message, self.properties()) {
                    Ok(explanation) => explanation,
                    Err(ExplainError::Message(error)) => return Err(error),
                    Err(ExplainError::Subscription(_)) => unreachable!("the engine took it"),
                };
                is_undecided |= explanation.verdict() == Verdict::Undecided;
                let which = if expressions.len() > 1 { format!(", {name}") } else { String::new() };
                let heading =
                    if has_headings { format!("== {}{which}\n", place.escape_debug()) } else { String::new() };
                // A file's own bindings would override the options.
                let suggestion = explanation.suggestion().filter(|_| self.only.is_empty());
                let options = suggestion.and_then(as_options).unwrap_or_default();
                written = print(&format!("{}{heading}{explanation}{options}", std::mem::replace(&mut gap, "\n")));
                if written.is_err() {
                    return Ok(false);
                }
            }
            Ok(true)
        });
        check_output(written)?;
        Ok(if is_undecided { Status::Incomplete } else { status })
    }

    /// Tells of each message that is unreadable or refused.
    fn read_all(&self, engine: &Engine, visit: Visit) -> Status {
        let mut status = Status::Answered;
        let mut offer = |place: &str, message: Result<Message, MessageError>| {
            message.and_then(|message| visit(place, message)).unwrap_or_else(|error| {
                tell(format_args!("{place}: {error}"));
                status = Status::Incomplete;
                true
            })
        };
        if self.no_message {
            offer("no message", Ok(Message::Absent));
        }
        let mut is_unreadable = false;
        for path in &self.files {
            let (name, unit) = (path.display(), self.framing.unit());
            let read = self.framing.each_message(path, engine, |number, message| {
                let place = number.map_or_else(|| name.to_string(), |number| format!("{name}, {unit} {number}"));
                offer(&place, message.map(Message::Bytes))
            });
            match read {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    tell(format_args!("cannot read {name}: {error}"));
                    is_unreadable = true;
                }
            }
        }
        if is_unreadable { Status::Incomplete } else { status }
    }
}

/// What to type for a suggestion that needs a namespace.
fn as_options(Suggestion { xpath, bindings, .. }: &Suggestion) -> Option<String> {
    let option = |(prefix, uri): &(String, String)| match &**prefix {
        "" => format!(" --default-namespace {}", shell_quoted(uri)),
        _ => format!(" --namespace {}", shell_quoted(&format!("{prefix}={uri}"))),
    };
    let expression = match xpath {
        // It has lines of its own, and stands above as it is.
        _ if xpath.contains(char::is_control) => String::new(),
        _ if xpath.contains(['"', '$', '`', '\\', '!']) => format!(" --expr {}", shell_quoted(xpath)),
        _ => format!(" --expr \"{xpath}\""),
    };
    bindings
        .first()
        .map(|_| format!("\nAs options:\n {}{expression}\n", bindings.iter().map(option).collect::<String>()))
}
