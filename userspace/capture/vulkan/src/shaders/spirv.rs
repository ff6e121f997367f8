//! Finds the sizes of workgroups in a SPIR-V module, which Vulkan has no call to ask for.
//!
//! A module gives a size in one of three ways: as three numbers, as three constants, or as a
//! constant vector with the built-in `WorkgroupSize`, which overrides the other two. A pipeline may
//! specialize those constants.

use std::collections::{BTreeMap, HashMap};

const MAGIC: u32 = 0x0723_0203;
const HEADER_WORDS: usize = 5;

mod op {
    pub(super) const ENTRY_POINT: u32 = 15;
    pub(super) const EXECUTION_MODE: u32 = 16;
    pub(super) const CONSTANT: u32 = 43;
    pub(super) const CONSTANT_COMPOSITE: u32 = 44;
    pub(super) const SPEC_CONSTANT: u32 = 50;
    pub(super) const SPEC_CONSTANT_COMPOSITE: u32 = 51;
    pub(super) const FUNCTION: u32 = 54;
    pub(super) const DECORATE: u32 = 71;
    pub(super) const EXECUTION_MODE_ID: u32 = 331;
}

const MODEL_GL_COMPUTE: u32 = 5;
const MODE_LOCAL_SIZE: u32 = 17;
const MODE_LOCAL_SIZE_ID: u32 = 38;
const DECORATION_SPEC_ID: u32 = 1;
const DECORATION_BUILT_IN: u32 = 11;
const BUILT_IN_WORKGROUP_SIZE: u32 = 25;

/// The bytes that a pipeline gives to constants, by the numbers that the module has for those.
pub type Specialization = BTreeMap<u32, Vec<u8>>;

/// The number by which instructions refer to each other.
type Id = u32;

/// The size of a workgroup along one axis.
#[derive(Clone, Copy, Debug)]
struct Extent {
    default: u32,
    /// The number under which a pipeline may give another size.
    spec_id: Option<u32>,
}

/// The size of the workgroups of each compute shader in a module.
#[derive(Debug, Default)]
pub struct WorkgroupSizes {
    by_entry_point: HashMap<Vec<u8>, [Extent; 3]>,
}

/// What the instructions before a module's first function say.
#[derive(Default)]
struct Declarations {
    entry_points: Vec<(Id, Vec<u8>)>,
    literal_sizes: HashMap<Id, [u32; 3]>,
    constant_sizes: HashMap<Id, [Id; 3]>,
    built_in_size: Option<Id>,
    spec_ids: HashMap<Id, u32>,
    constants: HashMap<Id, u32>,
    vectors: HashMap<Id, [Id; 3]>,
}

impl Declarations {
    fn add(&mut self, opcode: u32, operands: &[u32]) {
        match (opcode, operands) {
            (op::ENTRY_POINT, &[MODEL_GL_COMPUTE, function, ref name @ ..]) => {
                let bytes = name.iter().flat_map(|word| word.to_le_bytes());
                let name = bytes.take_while(|&byte| byte != 0).collect();
                self.entry_points.push((function, name));
            }
            (op::EXECUTION_MODE, &[function, MODE_LOCAL_SIZE, x, y, z]) => {
                self.literal_sizes.insert(function, [x, y, z]);
            }
            (op::EXECUTION_MODE_ID, &[function, MODE_LOCAL_SIZE_ID, x, y, z]) => {
                self.constant_sizes.insert(function, [x, y, z]);
            }
            (op::DECORATE, &[target, DECORATION_SPEC_ID, number]) => {
                self.spec_ids.insert(target, number);
            }
            (op::DECORATE, &[target, DECORATION_BUILT_IN, BUILT_IN_WORKGROUP_SIZE]) => {
                self.built_in_size = Some(target);
            }
            (op::CONSTANT | op::SPEC_CONSTANT, &[_type, id, value]) => {
                self.constants.insert(id, value);
            }
            (op::CONSTANT_COMPOSITE | op::SPEC_CONSTANT_COMPOSITE, &[_type, id, x, y, z]) => {
                self.vectors.insert(id, [x, y, z]);
            }
            _ => {}
        }
    }

    /// Returns `None` if a size is computed from other constants.
    fn size_of(&self, function: Id) -> Option<[Extent; 3]> {
        let ids = match self.built_in_size {
            Some(vector) => Some(self.vectors.get(&vector)?),
            None => self.constant_sizes.get(&function),
        };
        let Some(&[x, y, z]) = ids else {
            let literal = |default| Extent {
                default,
                spec_id: None,
            };
            return Some(self.literal_sizes.get(&function)?.map(literal));
        };
        Some([self.extent(x)?, self.extent(y)?, self.extent(z)?])
    }

    fn extent(&self, constant: Id) -> Option<Extent> {
        Some(Extent {
            default: *self.constants.get(&constant)?,
            spec_id: self.spec_ids.get(&constant).copied(),
        })
    }
}

impl WorkgroupSizes {
    /// Reads a module, as far as that is well-formed.
    pub fn parse(code: &[u32]) -> Self {
        let mut declarations = Declarations::default();
        let mut rest = match code.first() {
            Some(&MAGIC) => code.get(HEADER_WORDS..).unwrap_or_default(),
            _ => &[],
        };
        // The first word of an instruction has its length in the high half, and its opcode below.
        while let Some(&first) = rest.first() {
            let opcode = first & 0xffff;
            let length = (first >> 16) as usize;
            let Some(operands) = rest.get(1..length) else {
                break;
            };
            if opcode == op::FUNCTION {
                break;
            }
            declarations.add(opcode, operands);
            rest = &rest[length..];
        }

        let mut sizes = Self::default();
        for (function, name) in &declarations.entry_points {
            if let Some(size) = declarations.size_of(*function) {
                sizes.by_entry_point.insert(name.clone(), size);
            }
        }
        sizes
    }

    /// Returns the work-items along each axis of a workgroup, if they are known.
    pub fn of(&self, entry_point: &[u8], values: &Specialization) -> Option<[u32; 3]> {
        let mut size = [0; 3];
        for (items, extent) in size.iter_mut().zip(self.by_entry_point.get(entry_point)?) {
            *items = match extent.spec_id.and_then(|id| values.get(&id)) {
                Some(bytes) => u32::from_ne_bytes(bytes.as_slice().try_into().ok()?),
                None => extent.default,
            };
        }
        Some(size)
    }
}
