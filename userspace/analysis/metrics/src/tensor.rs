//! Values with dimensions: a number for each unit of a GPU, or for each moment in time.

use pmu_core::topology::Level;

/// The most elements in one tensor. They take 256 MiB.
pub const MAX_ELEMENTS: usize = 1 << 25;

/// A dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Axis {
    /// Compute dies.
    Xcc,
    /// Shader engines.
    Se,
    /// Shader arrays.
    Sa,
    /// Workgroup processors.
    Wgp,
    /// The innermost instances of a block: CUs or channels.
    Instance,
    /// Samples.
    Time,
}

impl Axis {
    /// Every axis, outermost first.
    pub const ALL: [Axis; 6] = [
        Axis::Xcc,
        Axis::Se,
        Axis::Sa,
        Axis::Wgp,
        Axis::Instance,
        Axis::Time,
    ];

    /// The axis along which the units of `level` lie.
    pub fn of(level: Level) -> Axis {
        match level {
            Level::Xcc => Axis::Xcc,
            Level::Se => Axis::Se,
            Level::Sa => Axis::Sa,
            Level::Wgp => Axis::Wgp,
            Level::Cu | Level::Inst => Axis::Instance,
        }
    }

    /// The name of the axis in messages.
    pub fn name(self) -> &'static str {
        match self {
            Axis::Xcc => "XCC",
            Axis::Se => "SE",
            Axis::Sa => "SA",
            Axis::Wgp => "WGP",
            Axis::Instance => "INSTANCE",
            Axis::Time => "TIME",
        }
    }
}

/// A length, or a position, on each of [`Axis::ALL`].
pub type Index = [usize; Axis::ALL.len()];

/// The shape of a single number.
pub(crate) const SCALAR_SHAPE: Index = [1; Axis::ALL.len()];

/// A way to reduce many values to one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// The sum.
    Sum,
    /// The mean.
    Mean,
    /// The least value.
    Min,
    /// The greatest value.
    Max,
}

impl Fold {
    /// Takes in one more value. Unlike `f64::min`, this does not pass over a NaN.
    fn step(self, so_far: f64, value: f64) -> f64 {
        match self {
            Fold::Sum | Fold::Mean => so_far + value,
            _ if so_far.is_nan() || value.is_nan() => f64::NAN,
            Fold::Min => so_far.min(value),
            Fold::Max => so_far.max(value),
        }
    }
}

/// The reason why a tensor could not be made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TensorError {
    /// The shape has more than [`MAX_ELEMENTS`] elements.
    #[error("a value has at most {MAX_ELEMENTS} elements")]
    TooLarge,
    /// The allocation failed.
    #[error("there is no memory for {elements} more values; reduce axes earlier")]
    OutOfMemory {
        /// The size of the tensor.
        elements: usize,
    },
    /// Two operands differ in the length of an axis, and neither length is 1.
    #[error("one side has {left} along {}, and the other {right}; reduce one", axis.name())]
    ShapeMismatch {
        /// The axis.
        axis: Axis,
        /// The length of the left operand.
        left: usize,
        /// The length of the right operand.
        right: usize,
    },
    /// A selected position lies beyond the end of its axis.
    #[error("{} has no {position} (max: {max})", axis.name())]
    NoSuchPosition {
        /// The axis.
        axis: Axis,
        /// The position that was asked for.
        position: usize,
        /// The last position that exists.
        max: usize,
    },
}

/// Marks a position at which no unit exists, as in an engine that has fewer CUs than the others.
/// These are the bits of a NaN that no arithmetic produces.
const HOLE_BITS: u64 = 0x7ff8_0000_401e_401e;
const HOLE: f64 = f64::from_bits(HOLE_BITS);

fn is_hole(value: f64) -> bool {
    value.to_bits() == HOLE_BITS
}

/// Numbers over all the axes.
///
/// An axis of length 1 is broadcast to fit the other operand, as in NumPy. An element that has no
/// value is NaN. A position at which no unit exists is a hole, which reductions pass over.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    shape: Index,
    /// The elements, with the last axis varying fastest.
    data: Vec<f64>,
}

/// The index after `index` in the order of the data, unless that is the last.
fn next_index(mut index: Index, shape: Index) -> Option<Index> {
    let axis = (0..shape.len()).rfind(|&axis| index[axis] + 1 < shape[axis])?;
    index[axis] += 1;
    index[axis + 1..].fill(0);
    Some(index)
}

/// Every index of a shape, in the order of the data.
fn indices(shape: Index) -> impl Iterator<Item = Index> {
    let first = shape.iter().all(|&length| length > 0).then(Index::default);
    std::iter::successors(first, move |&index| next_index(index, shape))
}

fn element_count(shape: Index) -> Result<usize, TensorError> {
    shape
        .into_iter()
        .try_fold(1, usize::checked_mul)
        .filter(|&count| count <= MAX_ELEMENTS)
        .ok_or(TensorError::TooLarge)
}

/// The shape to which two operands are broadcast.
fn broadcast(left_shape: Index, right_shape: Index) -> Result<Index, TensorError> {
    let mut shape = left_shape;
    for axis in Axis::ALL {
        let left = left_shape[axis as usize];
        let right = right_shape[axis as usize];
        if left == 1 {
            shape[axis as usize] = right;
        } else if right != 1 && right != left {
            return Err(TensorError::ShapeMismatch { axis, left, right });
        }
    }
    Ok(shape)
}

impl From<f64> for Tensor {
    fn from(value: f64) -> Self {
        Self {
            shape: SCALAR_SHAPE,
            data: vec![value],
        }
    }
}

impl Tensor {
    /// Fills a shape with the first of `values`, of which there must be enough.
    fn fill(shape: Index, values: impl Iterator<Item = f64>) -> Result<Self, TensorError> {
        let elements = element_count(shape)?;
        let mut data = Vec::new();
        if data.try_reserve_exact(elements).is_err() {
            return Err(TensorError::OutOfMemory { elements });
        }
        data.extend(values.take(elements));
        Ok(Self { shape, data })
    }

    /// The tensor whose element at each index is what `element` returns for it.
    pub fn generate(shape: Index, element: impl FnMut(Index) -> f64) -> Result<Self, TensorError> {
        Self::fill(shape, indices(shape).map(element))
    }

    /// A tensor of zeros to which `elements` are added. Those outside `shape` are left out.
    pub fn from_sums(
        shape: Index,
        elements: impl Iterator<Item = (Index, f64)>,
    ) -> Result<Self, TensorError> {
        let mut tensor = Self::fill(shape, std::iter::repeat(0.0))?;
        for (index, value) in elements {
            let is_inside = index.iter().zip(shape).all(|(&at, length)| at < length);
            if is_inside {
                let offset = tensor.offset(index);
                tensor.data[offset] += value;
            }
        }
        Ok(tensor)
    }

    /// The smallest tensor that holds `elements`. All other positions are holes.
    pub fn from_elements(elements: &[(Index, f64)]) -> Result<Self, TensorError> {
        let mut shape = SCALAR_SHAPE;
        for &(index, _) in elements {
            for (length, position) in shape.iter_mut().zip(index) {
                *length = position.saturating_add(1).max(*length);
            }
        }
        let mut tensor = Self::fill(shape, std::iter::repeat(HOLE))?;
        for &(index, value) in elements {
            let offset = tensor.offset(index);
            tensor.data[offset] = value;
        }
        Ok(tensor)
    }

    /// The length of each axis.
    pub fn shape(&self) -> Index {
        self.shape
    }

    /// The number of positions, holes included.
    pub fn size(&self) -> usize {
        self.data.len()
    }

    /// Where `index` is in the data. The position on an axis of length 1 is ignored.
    fn offset(&self, index: Index) -> usize {
        let mut offset = 0;
        for (&length, position) in self.shape.iter().zip(index) {
            offset = offset * length + if length == 1 { 0 } else { position };
        }
        offset
    }

    /// The element at `index`, if it has a value.
    pub fn get(&self, index: Index) -> Option<f64> {
        let mut axes = self.shape.iter().zip(index);
        if !axes.all(|(&length, position)| length == 1 || position < length) {
            return None;
        }
        let value = self.data[self.offset(index)];
        value.is_finite().then_some(value)
    }

    /// The only element, if there is exactly one and it has a value.
    pub fn scalar(&self) -> Option<f64> {
        if self.data.len() == 1 {
            self.get(Index::default())
        } else {
            None
        }
    }

    /// The elements that are not holes.
    pub fn elements(&self) -> impl Iterator<Item = (Index, f64)> + '_ {
        indices(self.shape)
            .zip(self.data.iter().copied())
            .filter(|&(_, value)| !is_hole(value))
    }

    /// Replaces each element that is not a hole.
    pub(crate) fn map_in_place(&mut self, mut replace: impl FnMut(f64) -> f64) {
        for value in &mut self.data {
            if !is_hole(*value) {
                *value = replace(*value);
            }
        }
    }

    /// Combines two tensors element by element. A hole in either is a hole in the result.
    pub(crate) fn zip(
        &self,
        other: &Self,
        mut combine: impl FnMut(f64, f64) -> f64,
    ) -> Result<Self, TensorError> {
        let mut combine_or_hole = |left, right| {
            if is_hole(left) || is_hole(right) {
                HOLE
            } else {
                combine(left, right)
            }
        };
        // Operands of one shape need no index arithmetic, which would take most of the time.
        if self.shape == other.shape {
            let pairs = self.data.iter().zip(&other.data);
            let values = pairs.map(|(&left, &right)| combine_or_hole(left, right));
            return Self::fill(self.shape, values);
        }
        Self::generate(broadcast(self.shape, other.shape)?, |index| {
            let left = self.data[self.offset(index)];
            let right = other.data[other.offset(index)];
            combine_or_hole(left, right)
        })
    }

    /// Collapses `axes` to length 1.
    pub fn reduce(&self, fold: Fold, axes: &[Axis]) -> Self {
        let mut shape = self.shape;
        for &axis in axes {
            shape[axis as usize] = 1;
        }
        let mut reduced = Self {
            shape,
            data: vec![HOLE; shape.iter().product()],
        };
        let mut counts = vec![0u32; reduced.data.len()];
        for (index, value) in self.elements() {
            let offset = reduced.offset(index);
            reduced.data[offset] = if counts[offset] == 0 {
                value
            } else {
                fold.step(reduced.data[offset], value)
            };
            counts[offset] += 1;
        }
        for (value, count) in reduced.data.iter_mut().zip(counts) {
            if fold == Fold::Mean && count > 0 {
                *value /= f64::from(count);
            }
        }
        reduced
    }

    /// Keeps these positions of an axis, in this order.
    pub(crate) fn select(&self, axis: Axis, positions: &[usize]) -> Result<Self, TensorError> {
        let length = self.shape[axis as usize];
        if let Some(&position) = positions.iter().find(|&&position| position >= length) {
            return Err(TensorError::NoSuchPosition {
                axis,
                position,
                max: length.saturating_sub(1),
            });
        }
        let mut shape = self.shape;
        shape[axis as usize] = positions.len();
        Self::generate(shape, |mut index| {
            index[axis as usize] = positions[index[axis as usize]];
            self.data[self.offset(index)]
        })
    }
}
