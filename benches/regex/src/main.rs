//! Times the matchers of `patterns.mim` beside the `regex` crate, by CPU time.
//!
//!     cargo run --release --manifest-path benches/regex/Cargo.toml -- MINDC [FLAGS OF MINDC]

use npyz::WriterBuilder;
use regex::bytes::RegexBuilder;
use std::path::Path;
use std::process::Command;

const KEYWORDS: &str = "break|const|continue|else|enum|false|for|if|impl|loop|match|return|struct|true|where|while";
const NUMBER: &str = r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?";
/// The bytes of all the texts of a case, and how often a measurement goes through them.
const BYTES: usize = 1 << 21;
const ROUNDS: usize = 50;
/// The least of so many measurements counts.
const TRIES: usize = 7;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    fn pick<'a>(&mut self, choices: &'a str) -> &'a str {
        choices.split('|').nth(self.below(choices.split('|').count())).unwrap()
    }

    fn word(&mut self, bytes: &str, longest: usize) -> String {
        (0..=self.below(longest)).map(|_| char::from(bytes.as_bytes()[self.below(bytes.len())])).collect()
    }

    /// At least one part, and as many as it takes to reach a length.
    fn list(&mut self, length: usize, separator: &str, part: impl Fn(&mut Random) -> String) -> String {
        let mut list = part(self);
        while list.len() < length {
            list += separator;
            list += &part(self);
        }
        list
    }
}

/// A text of about this length that the entry's pattern matches.
fn text(entry: &str, random: &mut Random, length: usize) -> String {
    let name = |random: &mut Random| random.word("abcdefghijklmnopqrstuvwxyzABC0123", 9);
    let number = |random: &mut Random| {
        [random.pick("||-"), &random.word("0123456789", 6), random.pick("||.5|.125|e7|.75E-12")].concat()
    };
    match entry {
        "addresses" => format!("{}@{}.org", random.list(length / 3, ".", name), random.list(length / 3, ".", name)),
        "number_lists" => random.list(length, ",", number),
        "strings" => format!("\"{}\"", random.list(length, "", |random| name(random) + random.pick(r#" | |, |\n|\""#))),
        _ => random.list(length, " ", |random| random.pick(KEYWORDS).to_owned()),
    }
}

/// Of this process and of its children that have ended.
fn cpu_seconds() -> f64 {
    let seconds = |who| {
        // SAFETY: `rusage` is plain numbers, and the call only fills it in.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(who, &mut usage);
            usage
        };
        [usage.ru_utime, usage.ru_stime].iter().map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6).sum::<f64>()
    };
    seconds(libc::RUSAGE_SELF) + seconds(libc::RUSAGE_CHILDREN)
}

fn measure(mut count_matches: impl FnMut() -> usize) -> (f64, usize) {
    let once = |_| {
        let (before, matches) = (cpu_seconds(), count_matches());
        (cpu_seconds() - before, matches)
    };
    (0..TRIES).map(once).min_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

fn save<T: npyz::AutoSerialize>(path: &Path, elements: &[T]) {
    let file = std::io::BufWriter::new(std::fs::File::create(path).unwrap());
    let mut writer = npyz::WriteOptions::<T>::new().default_dtype().writer(file).begin_1d().unwrap();
    elements.iter().for_each(|element| writer.push(element).unwrap());
    writer.finish().unwrap();
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (mindc, flags) = arguments.split_first().expect("the first argument is the path of mindc");
    let (folder, source) = (tempfile::tempdir().unwrap(), concat!(env!("CARGO_MANIFEST_DIR"), "/patterns.mim"));
    let program = folder.path().join("matcher");
    println!("| Pattern | Bytes of a text | mindc, ns a byte | `regex`, ns a byte | Ratio |\n|---|--:|--:|--:|--:|");
    for (entry, pattern) in [
        ("addresses", r"[\w.+-]+@(?:[a-zA-Z0-9-]+\.)+[a-zA-Z]{2,}".to_owned()),
        ("number_lists", format!("{NUMBER}(?:,{NUMBER})*")),
        ("strings", r#""(?:[^"\\]|\\(?s:.))*""#.to_owned()),
        ("keyword_lists", format!("(?:{KEYWORDS})(?: (?:{KEYWORDS}))*")),
    ] {
        output(Command::new(mindc).args([source, "--entry", entry, "-o"]).arg(&program).args(flags));
        let peer = RegexBuilder::new(&format!("^(?:{pattern})$")).unicode(false).build().unwrap();
        for length in [1 << 17, 12] {
            let (mut random, mut texts, mut starts) = (Random(1), Vec::new(), vec![0i64]);
            while texts.len() < BYTES {
                // A quarter of them go wrong at the end.
                let text = text(entry, &mut random, length) + random.pick("|||~");
                texts.extend(text.bytes().chain([0]));
                starts.push(texts.len() as i64);
            }
            save(&folder.path().join("texts.npy"), &texts);
            save(&folder.path().join("starts.npy"), &starts);
            let run = |count: usize| {
                let inputs = ["texts=texts.npy", "starts=starts.npy", &format!("count={count}")]
                    .map(|input| format!("--input={input}"));
                measure(|| output(Command::new(&program).args(&inputs).current_dir(&folder)).trim().parse().unwrap())
            };
            let ((ours, found), (start_up, _)) = (run(ROUNDS * (starts.len() - 1)), run(0));
            let (theirs, wanted) = measure(|| {
                let all = (0..ROUNDS).flat_map(|_| starts.windows(2));
                all.filter(|ends| peer.is_match(&texts[ends[0] as usize..ends[1] as usize - 1])).count()
            });
            assert_eq!(found, wanted, "{entry}");
            let [ours, theirs] = [ours - start_up, theirs].map(|seconds| seconds * 1e9 / (ROUNDS * texts.len()) as f64);
            let mean = texts.len() / (starts.len() - 1) - 1;
            println!("| {entry} | {mean} | {ours:.2} | {theirs:.2} | {:.1} |", theirs / ours);
        }
    }
}
