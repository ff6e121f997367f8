//! A cache of one value. The page asks about the same choice many times, and then moves on.

use std::sync::Arc;

use parking_lot::Mutex;

/// The value that was made last, with the key that it was made for.
pub(crate) struct Latest<Key, Value>(Mutex<Option<(Key, Arc<Value>)>>);

impl<Key, Value> Default for Latest<Key, Value> {
    fn default() -> Self {
        Self(Mutex::new(None))
    }
}

impl<Key: PartialEq, Value> Latest<Key, Value> {
    /// Returns the value for a key, and first makes it if the last one was for another. Several
    /// parts of the page ask at the same time, so the others wait for the first one's work.
    pub(crate) fn get(&self, key: Key, make: impl FnOnce() -> Value) -> Arc<Value> {
        let mut latest = self.0.lock();
        latest.take_if(|(known, _)| *known != key);
        let (_, value) = latest.get_or_insert_with(|| (key, Arc::new(make())));
        Arc::clone(value)
    }
}
