//! The functions that the program calls in place of the driver's.
//!
//! Each hook passes its call on exactly once. The program keeps Vulkan's rules, so a hook may rely
//! on what the specification demands of its arguments: handles exist, pointers and counts are
//! valid, and the calling thread has to itself what must be externally synchronized. The comments
//! on unsafe code here call that "the program's contract".

mod call;
mod commands;
mod lifetime;
mod memory;
mod pipelines;
mod queues;
mod submit;
mod table;
mod work;
