//! Loads a subscriptions file and a file of messages that each end in a zero byte. For each line of standard input it
//! makes one pass of the kind named there, and prints its CPU time in nanoseconds and the number of matches.

use std::error::Error;
use std::hint::black_box;
use std::{env, fs, io};

use cpu_time::ProcessTime;
use xsieve::{Engine, IdSorter, files};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, subscriptions, messages] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("give a subscriptions file and a messages file".into());
    };
    let engine = Engine::new();
    files::load_subscriptions(&engine, fs::File::open(subscriptions)?)?;
    let file = fs::read(messages)?;
    let messages: Vec<_> = file.split(|&byte| byte == 0).filter(|message| !message.is_empty()).collect();
    let mut sorter = IdSorter::default();
    for request in io::stdin().lines() {
        let (request, start) = (request?, ProcessTime::now());
        let matches = match request.as_str() {
            "batch" => engine.match_batch(&messages, Some(1)).ids().len(),
            "match" | "sorted" => engine.with_matcher(|matcher| {
                let is_sorted = request == "sorted";
                messages.iter().try_fold(0, |count, message| {
                    let ids = matcher.matches(message)?.ids();
                    Ok::<_, xsieve::MessageError>(
                        count + black_box(if is_sorted { sorter.sort(ids) } else { ids }).len(),
                    )
                })
            })?,
            other => return Err(format!("no pass is called {other}").into()),
        };
        println!("{} {matches}", start.elapsed().as_nanos());
    }
    Ok(())
}
