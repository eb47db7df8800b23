//! Calling the lock's script without a process for each call.

use std::sync::Arc;
use std::time::Duration;

use rlock::lock::{Claim, Keys, Lock, Millis, Mode, Policy, Replicas, Request, Who};
use rlock::store::{Store, Target};

pub fn lock(url: &str, key: &str) -> Lock {
    let target =
        Target { url: url.parse().unwrap(), tls: None, sentinel_credentials: Default::default() };
    let policy = Policy {
        connect_timeout: super::PATIENCE,
        replicas: Replicas::Auto,
        restart_delay: Duration::ZERO,
    };
    Lock { store: Store::new(Arc::new(target)), keys: Keys::new("rlock:", key), policy }
}

pub fn claim(ttl: Duration) -> Claim {
    Claim::new(
        Mode::Exclusive,
        ttl,
        Who {
            host: "host".into(),
            user: "user".into(),
            pid: 2,
            program: "test".into(),
            note: None,
        },
    )
}

/// A try that keeps a place in the queue for `place_life`, or else doesn't wait.
pub fn take(claim: &Claim, place_life: Option<Duration>) -> Request<'_> {
    let (restart_delay, place_life) = (Millis(Duration::ZERO), place_life.map(Millis));
    Request::Take {
        claim,
        ancestors: &[],
        restart_delay,
        place_life,
        arrived: None,
        seen: None,
        settled: None,
    }
}
