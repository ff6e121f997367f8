//! Deprecated names, which keep programs that were written for version 0.1.0 compiling.
#![allow(deprecated)]

use crate::EccErrors;
use crate::table::{Field, MemberLayout, Table, fixed_layout};

#[deprecated(note = "use `EccErrors`")]
#[doc(hidden)]
pub type Errors = EccErrors;

#[deprecated(note = "use `table::MemberLayout`")]
#[doc(hidden)]
pub type Member = (Field, usize, usize, usize);

#[deprecated(note = "use `table::fixed_layout`")]
#[doc(hidden)]
pub fn layout(revision: (u8, u8)) -> Option<Vec<Member>> {
    Some(fixed_layout(revision)?.into_iter().map(to_tuple).collect())
}

fn to_tuple(member: MemberLayout) -> Member {
    (member.field, member.offset, member.size, member.count)
}

impl<'a> Table<'a> {
    #[deprecated(note = "use `Table::parse`")]
    #[doc(hidden)]
    pub fn new(bytes: &'a [u8]) -> Result<Self, String> {
        Self::parse(bytes).map_err(|error| error.to_string())
    }
}
