//! Tests of what the real ROCr and the simulator cannot be made to do. The tests with those are
//! among the tests of `gpmu record`.

mod counting;
mod fake;
mod process;
mod timing;
