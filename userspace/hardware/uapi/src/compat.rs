//! Released names that have been replaced.

use crate::kfd::{CreateQueue, Space};
use crate::{Errno, Mapping};

impl Space {
    #[deprecated(note = "use `add_queue`")]
    #[doc(hidden)]
    pub fn create_queue(&self, request: CreateQueue) -> Result<(u32, u64), Errno> {
        let queue = self.add_queue(request)?;
        Ok((queue.id, queue.doorbell_offset))
    }

    #[deprecated(note = "use `map_doorbell`")]
    #[doc(hidden)]
    pub fn doorbell(&self, offset: u64) -> Result<(Mapping, usize), Errno> {
        let doorbell = self.map_doorbell(offset)?;
        Ok((doorbell.all_doorbells, doorbell.offset))
    }
}
