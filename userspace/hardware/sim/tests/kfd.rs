//! The simulated KFD refuses the queues that Linux's `kfd_queue.c` and `kfd_chardev.c` refuse.

use gpmu_sim::Machine;
use gpmu_uapi::kfd::{self, CreateQueue, Space};
use gpmu_uapi::{Errno, System};

/// For an MI300X, worked out by hand from `kfd_queue_ctx_save_restore_size()`: 38 CUs in each XCC
/// hold 1,520 waves, and each CU saves 0x95000 bytes.
const CONTROL_STACK: u32 = 0x3000;
const SAVE_AREA: u32 = 0x3000 + 38 * 0x95000;
const ALL_SAVE_AREAS: usize = 0xb16_7000;

fn acquire(machine: &Machine) -> Result<Space, Errno> {
    let gpu_id = machine
        .read("class/kfd/kfd/topology/nodes/1/gpu_id")
        .unwrap()
        .trim()
        .parse()
        .unwrap();
    Space::acquire(
        machine.open("kfd")?,
        machine.open("dri/renderD255")?,
        gpu_id,
    )
}

#[test]
fn each_rule_for_a_new_queue_is_enforced() {
    let machine = Machine::new(&["gfx942"]).unwrap();
    let space = acquire(&machine).unwrap();
    let buffers = [4096, 4096, 4096, ALL_SAVE_AREAS, 8192]
        .map(|size| space.allocate(size, kfd::IOC_ALLOC_MEM_FLAGS_GTT).unwrap());
    let [ring, pointers, eop, save_area, two_pages] =
        buffers.each_ref().map(|buffer| buffer.address());
    let good = CreateQueue {
        ring,
        ring_size: 4096,
        write_pointer: pointers + 56,
        read_pointer: pointers + 128,
        kind: kfd::IOC_QUEUE_TYPE_COMPUTE_AQL,
        percentage: 100,
        priority: 15,
        eop,
        eop_size: 4096,
        save_area,
        save_area_size: SAVE_AREA,
        control_stack_size: CONTROL_STACK,
        ..CreateQueue::default()
    };
    for bad in [
        CreateQueue {
            percentage: 101,
            ..good
        },
        CreateQueue {
            priority: 16,
            ..good
        },
        CreateQueue {
            ring_size: 3072,
            ..good
        },
        CreateQueue {
            metadata_size: 3,
            ..good
        },
        CreateQueue {
            metadata_size: 4096,
            ..good
        },
        CreateQueue {
            ring_size: 8192,
            ..good
        },
        CreateQueue {
            ring: two_pages,
            ..good
        },
        CreateQueue {
            ring: two_pages + 4096,
            ..good
        },
        CreateQueue {
            write_pointer: two_pages,
            ..good
        },
        CreateQueue {
            read_pointer: 0x10000,
            ..good
        },
        CreateQueue {
            eop_size: 2048,
            ..good
        },
        CreateQueue {
            eop: two_pages,
            ..good
        },
        CreateQueue {
            control_stack_size: CONTROL_STACK + 4096,
            ..good
        },
        CreateQueue {
            save_area_size: SAVE_AREA - 64,
            ..good
        },
        CreateQueue {
            save_area_size: SAVE_AREA + 4096,
            ..good
        },
        CreateQueue {
            save_area: 0,
            ..good
        },
    ] {
        assert_eq!(space.create_queue(bad), Err(Errno::EINVAL), "{bad:x?}");
    }
    assert_eq!(machine.states()[0].queues, 0);
    let (id, _) = space.create_queue(good).unwrap();
    assert_eq!(machine.states()[0].queues, 1);
    space.destroy_queue(id).unwrap();
    assert_eq!(space.destroy_queue(id), Err(Errno::EINVAL));
}

#[test]
fn a_process_has_one_address_space_on_a_gpu_for_life() {
    let machine = Machine::new(&["gfx942"]).unwrap();
    drop(acquire(&machine).unwrap());
    assert_eq!(acquire(&machine).err(), Some(Errno::EBUSY));
    assert!(acquire(&machine.other_process()).is_ok());
}
