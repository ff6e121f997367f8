//! Reads JSON as it comes, so that a file need not fit in memory, and a damaged one gives all that
//! is before the damage.
//!
//! serde's derived parsers return a whole value or nothing. The seeds here instead hand each member
//! of an object, or each item of a list, to something that outlives the parser.

use std::fmt;
use std::marker::PhantomData;

use serde::Deserializer;
use serde::de::{
    DeserializeOwned, DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

/// Something that takes the members of a JSON object one by one.
pub(crate) trait Members {
    /// Reads the value of the member `name` from `map`. A member that is not wanted is [`skip`]ped.
    fn read<'de, A: MapAccess<'de>>(&mut self, name: &str, map: &mut A) -> Result<(), A::Error>;
}

/// Passes over the value of a member.
pub(crate) fn skip<'de, A: MapAccess<'de>>(map: &mut A) -> Result<(), A::Error> {
    map.next_value::<IgnoredAny>()?;
    Ok(())
}

/// Passes each item of a member's list to `take`.
pub(crate) fn for_each_item<'de, A: MapAccess<'de>, T: DeserializeOwned>(
    map: &mut A,
    take: impl FnMut(T),
) -> Result<(), A::Error> {
    map.next_value_seed(List(Items {
        take,
        item: PhantomData,
    }))
}

/// Adds an object to `objects` for each item of a member's list, and gives it the item's members.
pub(crate) fn read_objects<'de, A: MapAccess<'de>, T: Members + Default>(
    map: &mut A,
    objects: &mut Vec<T>,
) -> Result<(), A::Error> {
    map.next_value_seed(List(objects))
}

/// The seed that gives the members of an object to a [`Members`].
pub(crate) struct Object<'a, T>(pub(crate) &'a mut T);

impl<'de, T: Members> DeserializeSeed<'de> for Object<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_map(self)
    }
}

impl<'de, T: Members> Visitor<'de> for Object<'_, T> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(name) = map.next_key::<String>()? {
            self.0.read(&name, &mut map)?;
        }
        Ok(())
    }
}

/// Something that takes the items of a JSON list one by one.
trait ItemReader {
    /// Reads the next item, and returns whether there was one.
    fn read_next<'de, A: SeqAccess<'de>>(&mut self, list: &mut A) -> Result<bool, A::Error>;
}

struct Items<T, F> {
    take: F,
    item: PhantomData<T>,
}

impl<T: DeserializeOwned, F: FnMut(T)> ItemReader for Items<T, F> {
    fn read_next<'de, A: SeqAccess<'de>>(&mut self, list: &mut A) -> Result<bool, A::Error> {
        let Some(item) = list.next_element()? else {
            return Ok(false);
        };
        (self.take)(item);
        Ok(true)
    }
}

impl<T: Members + Default> ItemReader for &mut Vec<T> {
    fn read_next<'de, A: SeqAccess<'de>>(&mut self, list: &mut A) -> Result<bool, A::Error> {
        let mut object = T::default();
        let outcome = list.next_element_seed(Object(&mut object));
        // An object that is cut short keeps the members that it has.
        if !matches!(outcome, Ok(None)) {
            self.push(object);
        }
        Ok(outcome?.is_some())
    }
}

/// The seed that gives the items of a list to an [`ItemReader`].
struct List<R>(R);

impl<'de, R: ItemReader> DeserializeSeed<'de> for List<R> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

impl<'de, R: ItemReader> Visitor<'de> for List<R> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        while self.0.read_next(&mut list)? {}
        Ok(())
    }

    /// Some tools write an empty list as `{}`.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        match map.next_key::<IgnoredAny>()? {
            Some(_) => Err(A::Error::custom("an object stands where a list should")),
            None => Ok(()),
        }
    }
}
