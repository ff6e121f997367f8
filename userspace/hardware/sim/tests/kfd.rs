//! The simulated KFD refuses the queues that Linux's `kfd_queue.c` and `kfd_chardev.c` refuse.

use gpmu_sim::Machine;
use gpmu_uapi::kfd::{self, Buffer, CreateQueue, Space};
use gpmu_uapi::{Errno, System};

const PAGE: u32 = 4096;

// These sizes are for an MI300X, and are worked out separately from the simulator, from
// `kfd_queue_ctx_save_restore_size()`: the 38 CUs of each XCC hold 1,520 waves, and each CU saves
// 0x95000 bytes.
const CONTROL_STACK_BYTES: u32 = 0x3000;
const SAVE_AREA_BYTES: u32 = CONTROL_STACK_BYTES + 38 * 0x95000;
const ALL_SAVE_AREAS_BYTES: u32 = 0xb16_7000;

/// Acquires the address space of a machine's only GPU, through newly opened files.
fn acquire(machine: &Machine) -> Result<Space, Errno> {
    let gpu_id = machine
        .read("class/kfd/kfd/topology/nodes/1/gpu_id")
        .unwrap();
    let gpu_id = gpu_id.trim().parse().unwrap();
    let kfd = machine.open("kfd")?;
    let render = machine.open("dri/renderD255")?;
    Space::acquire(kfd, render, gpu_id)
}

fn allocate(space: &Space, bytes: u32) -> Buffer {
    space
        .allocate(bytes as usize, kfd::IOC_ALLOC_MEM_FLAGS_GTT)
        .unwrap()
}

/// Returns requests that each break one rule. `two_pages` is the address of a buffer of that size.
#[rustfmt::skip]
fn invalid_requests(valid: CreateQueue, two_pages: u64) -> Vec<CreateQueue> {
    let second_page = two_pages + u64::from(PAGE);
    let unmapped = 0x10000;
    vec![
        CreateQueue { percentage: 101, ..valid },
        CreateQueue { priority: 16, ..valid },
        CreateQueue { ring_size: 3072, ..valid },
        CreateQueue { metadata_size: 3, ..valid },
        CreateQueue { metadata_size: PAGE, ..valid },
        CreateQueue { ring_size: 2 * PAGE, ..valid },
        CreateQueue { ring: two_pages, ..valid },
        CreateQueue { ring: second_page, ..valid },
        CreateQueue { write_pointer: two_pages, ..valid },
        CreateQueue { read_pointer: unmapped, ..valid },
        CreateQueue { eop_size: 2048, ..valid },
        CreateQueue { eop: two_pages, ..valid },
        CreateQueue { control_stack_size: CONTROL_STACK_BYTES + PAGE, ..valid },
        CreateQueue { save_area_size: SAVE_AREA_BYTES - 64, ..valid },
        CreateQueue { save_area_size: SAVE_AREA_BYTES + PAGE, ..valid },
        CreateQueue { save_area: 0, ..valid },
    ]
}

#[test]
fn each_rule_for_a_new_queue_is_enforced() {
    let machine = Machine::new(&["gfx942"]).unwrap();
    let space = acquire(&machine).unwrap();
    let ring = allocate(&space, PAGE);
    let descriptor = allocate(&space, PAGE);
    let end_of_pipe = allocate(&space, PAGE);
    let save_area = allocate(&space, ALL_SAVE_AREAS_BYTES);
    let two_pages = allocate(&space, 2 * PAGE);
    let valid = CreateQueue {
        ring: ring.address(),
        ring_size: PAGE,
        write_pointer: descriptor.address() + 56,
        read_pointer: descriptor.address() + 128,
        kind: kfd::IOC_QUEUE_TYPE_COMPUTE_AQL,
        percentage: 100,
        priority: 15,
        eop: end_of_pipe.address(),
        eop_size: PAGE.into(),
        save_area: save_area.address(),
        save_area_size: SAVE_AREA_BYTES,
        control_stack_size: CONTROL_STACK_BYTES,
        ..CreateQueue::default()
    };

    for request in invalid_requests(valid, two_pages.address()) {
        assert_eq!(space.add_queue(request), Err(Errno::EINVAL), "{request:x?}");
    }
    assert_eq!(machine.states()[0].queues, 0);

    let queue = space.add_queue(valid).unwrap();
    assert_eq!(machine.states()[0].queues, 1);
    space.destroy_queue(queue.id).unwrap();
    assert_eq!(space.destroy_queue(queue.id), Err(Errno::EINVAL));
}

#[test]
fn a_process_has_one_address_space_on_a_gpu_for_life() {
    let machine = Machine::new(&["gfx942"]).unwrap();
    drop(acquire(&machine).unwrap());
    assert_eq!(acquire(&machine).err(), Some(Errno::EBUSY));
    assert!(acquire(&machine.other_process()).is_ok());
}
