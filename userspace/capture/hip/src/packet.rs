//! AQL packets, with the layouts of ROCr's `hsa.h` and `hsa_ext_amd.h`. Offsets count dwords.

use gpmu_wire::Shape;

// The fields of a packet's header, which is the low half of its first dword.
const TYPE_MASK: u32 = 0xff;
const BARRIER: u32 = 1 << 8;
const RELEASE_FENCE_MASK: u32 = 0b11 << 11;

const TYPE_VENDOR_SPECIFIC: u32 = 0;
const TYPE_KERNEL_DISPATCH: u32 = 2;
const TYPE_BARRIER_AND: u32 = 3;
const TYPE_BARRIER_OR: u32 = 5;

// The third byte of a vendor's packet is its format.
const FORMAT_SHIFT: u32 = 16;
const FORMAT_PM4_IB: u8 = 1;
const FORMAT_BARRIER_VALUE: u8 = 2;
/// HIP launches kernels with this format on gfx1250.
const FORMAT_EXT_KERNEL_DISPATCH: u8 = 3;
const FORMAT_INTERCEPT_MARKER: u8 = 0xfe;

const HEADER: usize = 0;
const COMPLETION_SIGNAL: usize = 14;

// The fields that both kinds of dispatch have. Each size of the workgroup has 16 bits.
const WORKGROUP_SIZE_XY: usize = 1;
const WORKGROUP_SIZE_Z: usize = 2;
const PRIVATE_SEGMENT_SIZE: usize = 6;
const GROUP_SEGMENT_SIZE: usize = 7;
const KERNEL_OBJECT: usize = 8;

/// The first of the three sizes of the grid, in `hsa_kernel_dispatch_packet_t`.
const GRID_SIZE_X: usize = 3;

// The fields of `hsa_amd_ext_kernel_dispatch_packet_t`, whose grid is made of clusters of
// workgroups. Each size of a cluster has 8 bits.
const CLUSTER_COUNT_X: usize = 3;
const CLUSTER_COUNT_YZ: usize = 4;
const CLUSTER_SIZE_XYZ: usize = 5;
const EXT_DEPENDENCY: usize = 12;

/// The first signal that a barrier waits for.
const BARRIER_DEPENDENCY: usize = 2;

// The fields of `amd_aql_intercept_marker_t`.
const MARKER_CALLBACK: usize = 2;
const MARKER_USER_DATA: usize = 4;

/// An `hsa_signal_t`.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Signal(pub(crate) u64);

/// An AQL packet.
#[repr(C, align(8))]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Packet(pub(crate) [u32; 16]);

/// What a packet is, as far as tracing goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Dispatch,
    /// A dispatch in the vendor's format.
    ExtDispatch,
    /// The packet is known to launch no kernel.
    Other,
    Unknown,
}

fn halves(dword: u32) -> [u32; 2] {
    [dword & 0xffff, dword >> 16]
}

impl Packet {
    /// Returns a barrier that waits for all earlier packets, and for `dependency` to reach 0.
    pub(crate) fn barrier(dependency: Option<Signal>, completion: Option<Signal>) -> Self {
        let mut packet = Self::default();
        packet.0[HEADER] = TYPE_BARRIER_AND | BARRIER;
        packet.set_signal(BARRIER_DEPENDENCY, dependency);
        packet.set_signal(COMPLETION_SIGNAL, completion);
        packet
    }

    /// Returns a packet that never reaches the GPU. ROCr calls the function at `callback` instead.
    pub(crate) fn marker(callback: usize, user_data: u32) -> Self {
        let mut packet = Self::default();
        packet.0[HEADER] =
            TYPE_VENDOR_SPECIFIC | (u32::from(FORMAT_INTERCEPT_MARKER) << FORMAT_SHIFT);
        packet.set_u64(MARKER_CALLBACK, callback as u64);
        packet.0[MARKER_USER_DATA] = user_data;
        packet
    }

    pub(crate) fn marker_data(&self) -> u32 {
        self.0[MARKER_USER_DATA]
    }

    pub(crate) fn kind(&self) -> Kind {
        let header = self.0[HEADER];
        match header & TYPE_MASK {
            TYPE_KERNEL_DISPATCH => Kind::Dispatch,
            TYPE_BARRIER_AND | TYPE_BARRIER_OR => Kind::Other,
            TYPE_VENDOR_SPECIFIC => match (header >> FORMAT_SHIFT) as u8 {
                FORMAT_EXT_KERNEL_DISPATCH => Kind::ExtDispatch,
                FORMAT_PM4_IB | FORMAT_BARRIER_VALUE | FORMAT_INTERCEPT_MARKER => Kind::Other,
                _ => Kind::Unknown,
            },
            _ => Kind::Unknown,
        }
    }

    pub(crate) fn completion_signal(&self) -> Option<Signal> {
        self.signal(COMPLETION_SIGNAL)
    }

    pub(crate) fn with_completion_signal(mut self, signal: Signal) -> Self {
        self.set_signal(COMPLETION_SIGNAL, Some(signal));
        self
    }

    /// Makes the packet wait for all earlier ones.
    pub(crate) fn with_barrier(mut self) -> Self {
        self.0[HEADER] |= BARRIER;
        self
    }

    /// Returns the barrier that completes this packet's signal in its place, if it has a signal.
    /// Whoever sees that signal then sees the same memory as without the tracer.
    pub(crate) fn forwarding_barrier(&self) -> Option<Self> {
        let mut barrier = Self::barrier(None, Some(self.completion_signal()?));
        barrier.0[HEADER] |= self.0[HEADER] & RELEASE_FENCE_MASK;
        Some(barrier)
    }

    /// Returns the signal that a dispatch waits for before it starts.
    pub(crate) fn dispatch_dependency(&self) -> Option<Signal> {
        if self.kind() != Kind::ExtDispatch {
            return None;
        }
        self.signal(EXT_DEPENDENCY)
    }

    /// Returns the address of the descriptor of a dispatch's kernel.
    pub(crate) fn kernel_object(&self) -> u64 {
        self.u64(KERNEL_OBJECT)
    }

    /// Returns the sizes of a dispatch.
    pub(crate) fn shape(&self) -> Shape {
        let [x, y] = halves(self.0[WORKGROUP_SIZE_XY]);
        let [z, _] = halves(self.0[WORKGROUP_SIZE_Z]);
        let workgroup = [x, y, z];
        let grid = if self.kind() == Kind::ExtDispatch {
            self.clustered_grid(workgroup)
        } else {
            std::array::from_fn(|axis| self.0[GRID_SIZE_X + axis])
        };
        Shape {
            grid,
            workgroup,
            lds_bytes: self.0[GROUP_SEGMENT_SIZE],
            scratch_bytes: self.0[PRIVATE_SEGMENT_SIZE],
        }
    }

    /// A size that does not fit is given as 0, which stands for "not known".
    fn clustered_grid(&self, workgroup: [u32; 3]) -> [u32; 3] {
        let [y, z] = halves(self.0[CLUSTER_COUNT_YZ]);
        let clusters = [self.0[CLUSTER_COUNT_X], y, z];
        let cluster_size = self.0[CLUSTER_SIZE_XYZ].to_le_bytes();
        std::array::from_fn(|axis| {
            let items_in_cluster = u32::from(cluster_size[axis]) * workgroup[axis];
            clusters[axis].checked_mul(items_in_cluster).unwrap_or(0)
        })
    }

    fn u64(&self, offset: usize) -> u64 {
        u64::from(self.0[offset]) | (u64::from(self.0[offset + 1]) << 32)
    }

    fn set_u64(&mut self, offset: usize, value: u64) {
        self.0[offset] = value as u32;
        self.0[offset + 1] = (value >> 32) as u32;
    }

    fn signal(&self, offset: usize) -> Option<Signal> {
        let handle = self.u64(offset);
        (handle != 0).then_some(Signal(handle))
    }

    fn set_signal(&mut self, offset: usize, signal: Option<Signal>) {
        self.set_u64(offset, signal.map_or(0, |Signal(handle)| handle));
    }
}
