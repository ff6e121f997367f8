//! Records ROCTx ranges and marks as scopes.
//!
//! When the tracer is preloaded, the program calls the functions here in place of those of either
//! of AMD's two libraries. Calls that reach `libroctx64` all the same, as through `dlsym` or in a
//! program that loaded the tracer later, come back through that library's callback.

use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::os;

// The values of `roctx_api_id_t`.
const MARK: u32 = 0;
const RANGE_PUSH: u32 = 1;
const RANGE_POP: u32 = 2;
const RANGE_START: u32 = 3;
const RANGE_STOP: u32 = 4;

/// This bit tells the ids of ranges that `libroctx64` gives from those that the tracer gives.
const LIBRARY_ID: u64 = 1 << 48;

/// A `roctx_api_data_t`.
#[repr(C)]
struct CallData {
    message: *const c_char,
    id: u64,
}

type Callback = unsafe extern "C" fn(u32, u32, *const CallData) -> c_int;

thread_local! {
    /// How many ranges the thread has pushed and not popped.
    static DEPTH: Cell<c_int> = const { Cell::new(0) };
    /// How many of those were recorded. The pop of any other must not end a scope.
    static RECORDED_DEPTH: Cell<c_int> = const { Cell::new(0) };
}

/// Has `libroctx64` pass its calls on, if the program has loaded it.
pub(crate) fn register_callback() {
    let symbol = os::symbol_if_loaded(c"libroctx64.so.4", c"roctxRegisterTracerCallback");
    if let Some(symbol) = symbol {
        // SAFETY: The function has this type in every release that has it.
        let register =
            unsafe { std::mem::transmute::<*mut c_void, extern "C" fn(Callback)>(symbol) };
        register(on_call);
    }
}

/// Records an event with a name.
///
/// # Safety
///
/// `message` must be null, or point to a NUL-terminated string that stays valid during the call.
unsafe fn send(kind: &str, message: *const c_char, members: &str) {
    if !gpmu_scope::is_recording() {
        return;
    }
    let name = if message.is_null() {
        Cow::default()
    } else {
        // SAFETY: The caller guarantees a string.
        unsafe { CStr::from_ptr(message) }.to_string_lossy()
    };
    gpmu_scope::send(kind, &name, members);
}

fn id_member(id: u64) -> String {
    format!(r#","range_id":{id}"#)
}

/// # Safety
///
/// `message` must be as for [`send`].
unsafe fn push(message: *const c_char) -> c_int {
    if gpmu_scope::is_recording() {
        RECORDED_DEPTH.set(RECORDED_DEPTH.get().saturating_add(1));
        // SAFETY: The caller guarantees null or a string.
        unsafe { send("begin", message, "") };
    }
    DEPTH.replace(DEPTH.get().saturating_add(1))
}

/// Returns the depth of the range that ends, or -1 if there is none.
fn pop() -> c_int {
    if RECORDED_DEPTH.get() > 0 {
        RECORDED_DEPTH.set(RECORDED_DEPTH.get() - 1);
        gpmu_scope::send("end", "", "");
    }
    let depth = DEPTH.get() - 1;
    DEPTH.set(depth.max(0));
    depth
}

unsafe extern "C" fn on_call(_domain: u32, operation: u32, data: *const CallData) -> c_int {
    // SAFETY: The library gives the arguments of the call, with 0 for those that it lacks.
    let &CallData { message, id } = unsafe { &*data };
    match operation {
        // SAFETY: ROCTx takes null or a string.
        MARK => unsafe { send("mark", message, "") },
        RANGE_PUSH => {
            // SAFETY: ROCTx takes null or a string.
            unsafe { push(message) };
        }
        RANGE_POP => {
            pop();
        }
        // SAFETY: ROCTx takes null or a string.
        RANGE_START => unsafe { send("start", message, &id_member(id | LIBRARY_ID)) },
        RANGE_STOP => gpmu_scope::send("stop", "", &id_member(id | LIBRARY_ID)),
        _ => {}
    }
    0
}

#[unsafe(export_name = "roctxMarkA")]
unsafe extern "C" fn mark(message: *const c_char) {
    // SAFETY: ROCTx takes null or a string.
    unsafe { send("mark", message, "") }
}

#[unsafe(export_name = "roctxRangePushA")]
unsafe extern "C" fn range_push(message: *const c_char) -> c_int {
    // SAFETY: ROCTx takes null or a string.
    unsafe { push(message) }
}

#[unsafe(export_name = "roctxRangePop")]
extern "C" fn range_pop() -> c_int {
    pop()
}

#[unsafe(export_name = "roctxRangeStartA")]
unsafe extern "C" fn range_start(message: *const c_char) -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let id = NEXT_ID.fetch_add(1, Relaxed);
    // SAFETY: ROCTx takes null or a string.
    unsafe { send("start", message, &id_member(id)) };
    id
}

#[unsafe(export_name = "roctxRangeStop")]
extern "C" fn range_stop(id: u64) {
    gpmu_scope::send("stop", "", &id_member(id));
}
