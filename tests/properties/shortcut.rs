//! The script's shortcut for a hand-off, against the same script without it.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use redis::{Connection, cmd};
use serde_json::{Value, json};

use crate::support::Server;

const SCRIPT: &str = include_str!(concat!(env!("OUT_DIR"), "/lock.lua"));
const CONTENDERS: usize = 3;

#[derive(Clone, Debug)]
enum Step {
    /// A contender's request: the usual one of its kind, but for these fields.
    Request(usize, &'static str, Value),
    Millis(u64),
    Command(&'static str),
}

fn a_request(op: &'static str, who: impl Strategy<Value = usize> + 'static) -> BoxedStrategy<Step> {
    let oddities = match op {
        "take" => vec![
            json!({ "token": "t" }),
            json!({ "cooldown": { "window": 50, "on": "start" } }),
            json!({ "cooldown": { "window": 50, "on": "success" } }),
            json!({ "outer_holds": ["c0", "c1"], "ttl": 1 }),
            json!({ "place_life": 60_000 }),
            json!({ "place_life": 1 }),
            json!({ "ttl": 1 }),
            json!({ "restart_delay": 3_600_000 }),
            json!({ "seen": { "stamp": 5e12, "ends": 5e12 } }),
        ],
        "release" => vec![json!({ "outcome": "unused" }), json!({ "outcome": "failed" })],
        _ => vec![json!({ "process": "p" })],
    };
    let usual = select(vec![json!({}), json!({}), json!({}), json!({ "mode": "shared" })]);
    let fields = prop_oneof![2 => usual, 1 => select(oddities)];
    (who, fields).prop_map(move |(who, fields)| Step::Request(who, op, fields)).boxed()
}

/// Two hand-offs, with anything at all in between their steps.
fn history() -> impl Strategy<Value = Vec<Step>> {
    let commands = ["DEL k", "SET k foreign", "DEL index", "HDEL record w:c1"];
    let anything = prop_oneof![
        3 => a_request("take", 0..CONTENDERS),
        1 => a_request("release", 0..CONTENDERS),
        2 => a_request("renew", 0..CONTENDERS),
        1 => select(vec![200, 2000]).prop_map(Step::Millis),
        2 => select(commands.to_vec()).prop_map(Step::Command),
    ];
    let (take, release) = ("take", "release");
    let plot = [(take, 0), (take, 1), (take, 2), (release, 0), (take, 1), (release, 1), (take, 2)];
    let scenes = plot
        .map(|(op, who)| (a_request(op, Just(who)), prop::option::weighted(0.3, anything.clone())));
    scenes.prop_map(|scenes| {
        scenes.into_iter().flat_map(|(step, aside)| [Some(step), aside]).flatten().collect()
    })
}

/// A variant of the script, in a database of its own.
struct Variant {
    connection: Connection,
    digest: String,
}

impl Variant {
    /// The test keeps the clock, and no wake-up expires behind its back.
    fn new(redis: &Server, database: u8, change: (&str, &str)) -> Self {
        let changes = [("call('TIME')", "{ 0, ARGV[1] }"), ("'5000'", "'500000'"), change];
        let script = changes.into_iter().fold(SCRIPT.to_owned(), |script, (old, new)| {
            assert!(script.contains(old), "the script no longer has {old}");
            script.replace(old, new)
        });
        let mut connection = redis.connect().unwrap();
        cmd("SELECT").arg(database).exec(&mut connection).unwrap();
        let digest = cmd("SCRIPT").arg("LOAD").arg(script).query(&mut connection).unwrap();
        Self { connection, digest }
    }

    fn query<T: redis::FromRedisValue>(&mut self, line: &str) -> T {
        redis::Cmd::new().arg(Vec::from_iter(line.split(' '))).query(&mut self.connection).unwrap()
    }

    /// The reply, and all that is stored afterwards.
    fn call(&mut self, micros: u64, request: &Value) -> (Value, BTreeMap<String, Value>) {
        let reply: String =
            self.query(&format!("EVALSHA {} 3 k record index {micros} {request}", self.digest));
        let keys: Vec<String> = self.query("KEYS *");
        let stored = keys.into_iter().map(|key| (key.clone(), self.content(&key))).collect();
        (parse(&reply), stored)
    }

    fn content(&mut self, key: &str) -> Value {
        let content = match self.query::<String>(&format!("TYPE {key}")).as_str() {
            "string" => json!(self.query::<String>(&format!("GET {key}"))),
            "list" => json!(self.query::<u64>(&format!("LLEN {key}"))),
            "zset" => json!(self.query::<Vec<String>>(&format!("ZRANGE {key} 0 -1"))),
            _ => (self.query::<Vec<(String, String)>>(&format!("HGETALL {key}")).into_iter())
                .map(|(field, text)| (field, parse(&text)))
                .collect(),
        };
        json!({ "content": content, "expires": self.query::<i64>(&format!("PTTL {key}")) > 0 })
    }
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn the_shortcut_changes_neither_replies_nor_what_is_stored() {
    let redis = Server::start("");
    // Each half makes a call that nothing else does, by which Redis counts its runs.
    let counting = "\nif reply then call(request.op == 'take' and 'STRLEN' or 'SCARD', 'x') else\n";
    let variants = std::cell::RefCell::new([
        Variant::new(&redis, 0, ("\nif not reply then\n", counting)),
        Variant::new(&redis, 1, ("(is_leaving or is_entering)", "false")),
    ]);
    let mut config = crate::config();
    // Some cases need three things to coincide.
    config.cases *= 2;
    proptest!(config, |(steps in history())| {
        redis.run("FLUSHALL");
        replay(&steps, &mut variants.borrow_mut());
    });
    for counter in ["cmdstat_strlen", "cmdstat_scard"] {
        assert!(redis.says("INFO commandstats", counter), "no case took the shortcut");
    }
}

fn replay(steps: &[Step], variants: &mut [Variant; 2]) {
    let mut micros = 4_000_000_000_000_000;
    let mut last_replies: [Value; CONTENDERS] = Default::default();
    let mut numbers: [usize; CONTENDERS] = std::array::from_fn(|who| who);
    for step in steps {
        micros += 1001;
        match step {
            Step::Millis(millis) => micros += millis * 1000,
            Step::Command(line) => variants.iter_mut().for_each(|variant| variant.query(line)),
            Step::Request(who, op, fields) => {
                let request = request(op, numbers[*who], &last_replies[*who], fields);
                let [with, without] = variants.each_mut().map(|it| it.call(micros, &request));
                assert_eq!(with, without, "after {request}");
                last_replies[*who] = with.0;
                if *op == "release" {
                    numbers[*who] += CONTENDERS;
                }
            }
        }
    }
}

fn request(op: &str, number: usize, last_reply: &Value, fields: &Value) -> Value {
    let mut request = json!({
        "op": op, "id": format!("c{number}"), "prefix": "", "bells": "-bell-", "receipts": "-receipt-",
        "mode": "exclusive", "ttl": 1000, "lease": 1000, "who": "{}", "guarded": true,
        "restart_delay": 0, "place_life": 1600, "outcome": "succeeded",
    });
    let kept = ["arrived", "seen"].map(|name| Some((name, last_reply.get(name)?)));
    let given = fields.as_object().unwrap().iter().map(|(name, value)| (name.as_str(), value));
    for (name, value) in kept.into_iter().flatten().chain(given) {
        request[name] = value.clone();
    }
    request
}
