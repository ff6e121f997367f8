//! A process's KFD events. Only those that tell of a reset are ever seen as signalled. ROCr looks
//! at its signals itself whenever a wait returns, so for the others a wait that times out is
//! enough.

use std::collections::BTreeMap;

use gpmu_uapi::Errno;
use gpmu_uapi::kfd::{self, CreateEvent, EventData};

use crate::resets::LastReset;

const KFD_IOC_EVENT_SIGNAL: u32 = 0;
const KFD_IOC_EVENT_DEBUG_EVENT: u32 = 5;
/// An event that a GPU can signal has one of the ids below this, which is its slot in a page.
const KFD_SIGNAL_EVENT_LIMIT: u32 = 4096;
const KFD_FIRST_NONSIGNAL_EVENT_ID: u32 = 1 << 30;

struct Event {
    kind: u32,
    /// The number of resets that the machine had had when the event was created.
    resets: u64,
}

#[derive(Default)]
pub(super) struct Events(BTreeMap<u32, Event>);

impl Events {
    pub(super) fn create(
        &mut self,
        request: CreateEvent,
        last_reset: LastReset,
    ) -> Result<CreateEvent, Errno> {
        let mut ids = match request.kind {
            KFD_IOC_EVENT_SIGNAL | KFD_IOC_EVENT_DEBUG_EVENT => 0..KFD_SIGNAL_EVENT_LIMIT,
            _ => KFD_FIRST_NONSIGNAL_EVENT_ID..u32::MAX,
        };
        let id = ids
            .find(|id| !self.0.contains_key(id))
            .ok_or(Errno::ENOMEM)?;
        let event = Event {
            kind: request.kind,
            resets: last_reset.count,
        };
        self.0.insert(id, event);
        Ok(CreateEvent {
            id,
            trigger_data: id,
            slot: id % KFD_SIGNAL_EVENT_LIMIT,
            ..request
        })
    }

    pub(super) fn destroy(&mut self, id: u32) -> Result<(), Errno> {
        self.0.remove(&id).map(drop).ok_or(Errno::EINVAL)
    }

    /// Returns the data of the event that `waited` names, if it is signalled.
    pub(super) fn signalled(
        &self,
        waited: EventData,
        last_reset: LastReset,
    ) -> Result<Option<EventData>, Errno> {
        let event = self.0.get(&waited.id).ok_or(Errno::EINVAL)?;
        if event.kind != kfd::IOC_EVENT_HW_EXCEPTION || event.resets == last_reset.count {
            return Ok(None);
        }
        Ok(Some(EventData {
            memory_lost: 1,
            reset_gpu_id: last_reset.gpu_id,
            ..waited
        }))
    }
}
