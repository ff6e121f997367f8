//! Values with dimensions.

use pmu_core::topology::Level;

/// The most elements in one value.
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
    /// What a block has inside those: CUs or channels.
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

    /// The axis of an event's term.
    pub fn of(level: Level) -> Axis {
        match level {
            Level::Xcc => Axis::Xcc,
            Level::Se => Axis::Se,
            Level::Sa => Axis::Sa,
            Level::Wgp => Axis::Wgp,
            Level::Cu | Level::Inst => Axis::Instance,
        }
    }

    /// Its name in messages.
    pub fn name(self) -> &'static str {
        ["XCC", "SE", "SA", "WGP", "INSTANCE", "TIME"][self as usize]
    }
}

/// A length, or a position, on each axis.
pub type Index = [usize; Axis::ALL.len()];

/// A way to make one value of many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    /// Their sum.
    Sum,
    /// Their mean.
    Mean,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

impl Fold {
    /// Takes one more value. Unlike `f64::min`, it does not pass over one that is not a number.
    pub(crate) fn step(self, so_far: f64, value: f64) -> f64 {
        match self {
            Fold::Sum | Fold::Mean => so_far + value,
            _ if so_far.is_nan() || value.is_nan() => f64::NAN,
            Fold::Min => so_far.min(value),
            Fold::Max => so_far.max(value),
        }
    }
}

/// Marks a position at which no unit exists, as in an engine that has fewer CUs than the others.
/// It is a NaN that no arithmetic makes.
const HOLE: u64 = 0x7ff8_0000_401e_401e;

fn is_hole(value: f64) -> bool {
    value.to_bits() == HOLE
}

/// Numbers over all the axes. An axis of length 1 stretches to fit another value's. An element that
/// has no value is NaN.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    shape: Index,
    data: Vec<f64>,
}

fn indices(shape: Index) -> impl Iterator<Item = Index> {
    let first = shape.iter().all(|&length| length > 0).then(Index::default);
    std::iter::successors(first, move |&index| {
        let axis = (0..shape.len()).rfind(|&axis| index[axis] + 1 < shape[axis])?;
        let mut next = index;
        next[axis] += 1;
        next[axis + 1..].fill(0);
        Some(next)
    })
}

impl From<f64> for Tensor {
    fn from(value: f64) -> Self {
        Self {
            shape: [1; Axis::ALL.len()],
            data: vec![value],
        }
    }
}

impl Tensor {
    fn size_of(shape: Index) -> Result<usize, String> {
        let size = shape
            .iter()
            .try_fold(1usize, |size, &length| size.checked_mul(length));
        size.filter(|&size| size <= MAX_ELEMENTS)
            .ok_or_else(|| format!("a value has at most {MAX_ELEMENTS} elements"))
    }

    fn collect(shape: Index, elements: impl Iterator<Item = f64>) -> Result<Self, String> {
        let (size, mut data) = (Self::size_of(shape)?, Vec::new());
        data.try_reserve_exact(size).map_err(|_| {
            format!("there is no memory for {size} more values; reduce axes earlier")
        })?;
        data.extend(elements.take(size));
        Ok(Self { shape, data })
    }

    /// The tensor whose elements `element` gives.
    pub fn from_fn(shape: Index, element: impl FnMut(Index) -> f64) -> Result<Self, String> {
        Self::collect(shape, indices(shape).map(element))
    }

    /// The tensor of zeros to which these elements are added. Those outside it are left out.
    pub fn sums(
        shape: Index,
        elements: impl Iterator<Item = (Index, f64)>,
    ) -> Result<Self, String> {
        let mut tensor = Self::collect(shape, std::iter::repeat(0.0))?;
        for (index, value) in
            elements.filter(|(index, _)| index.iter().zip(shape).all(|(&at, length)| at < length))
        {
            let offset = tensor.offset(index);
            tensor.data[offset] += value;
        }
        Ok(tensor)
    }

    /// The smallest tensor that holds these elements. No unit exists at the other positions.
    pub fn sparse(elements: &[(Index, f64)]) -> Result<Self, String> {
        let length = |axis: usize| {
            elements
                .iter()
                .map(|(at, _)| at[axis].saturating_add(1))
                .max()
                .unwrap_or(1)
        };
        let mut tensor = Self::from_fn(std::array::from_fn(length), |_| f64::from_bits(HOLE))?;
        for &(index, value) in elements {
            let offset = tensor.offset(index);
            tensor.data[offset] = value;
        }
        Ok(tensor)
    }

    /// Its length on each axis.
    pub fn shape(&self) -> Index {
        self.shape
    }

    /// How many positions it has.
    pub fn size(&self) -> usize {
        self.data.len()
    }

    fn offset(&self, index: Index) -> usize {
        let step = |offset, (&length, at): (&usize, usize)| {
            offset * length + if length == 1 { 0 } else { at }
        };
        self.shape.iter().zip(index).fold(0, step)
    }

    /// The element at `index`, if it has a value.
    pub fn get(&self, index: Index) -> Option<f64> {
        let inside = self
            .shape
            .iter()
            .zip(index)
            .all(|(&length, at)| length == 1 || at < length);
        inside
            .then(|| self.data[self.offset(index)])
            .filter(|value| value.is_finite())
    }

    /// Its value, if it has exactly one.
    pub fn scalar(&self) -> Option<f64> {
        self.get(Index::default()).filter(|_| self.data.len() == 1)
    }

    /// The elements of the units that exist.
    pub fn elements(&self) -> impl Iterator<Item = (Index, f64)> + '_ {
        indices(self.shape)
            .zip(self.data.iter().copied())
            .filter(|&(_, value)| !is_hole(value))
    }

    /// Combines two tensors element by element.
    pub(crate) fn zip(
        &self,
        other: &Self,
        mut combine: impl FnMut(f64, f64) -> f64,
    ) -> Result<Self, String> {
        let mut shape = self.shape;
        for (axis, (length, theirs)) in Axis::ALL.into_iter().zip(shape.iter_mut().zip(other.shape))
        {
            match (*length, theirs) {
                (_, 1) => {}
                (1, _) => *length = theirs,
                (ours, _) if ours == theirs => {}
                (ours, _) => {
                    return Err(format!(
                        "one side has {ours} along {}, and the other {theirs}; reduce one",
                        axis.name()
                    ));
                }
            }
        }
        Self::from_fn(shape, |index| {
            match (
                self.data[self.offset(index)],
                other.data[other.offset(index)],
            ) {
                (left, right) if is_hole(left) || is_hole(right) => f64::from_bits(HOLE),
                (left, right) => combine(left, right),
            }
        })
    }

    /// Collapses `axes` to length 1.
    pub fn reduce(&self, fold: Fold, axes: &[Axis]) -> Self {
        let mut shape = self.shape;
        axes.iter().for_each(|&axis| shape[axis as usize] = 1);
        let mut reduced = Self {
            shape,
            data: vec![f64::from_bits(HOLE); shape.iter().product()],
        };
        let mut counts = vec![0u32; reduced.data.len()];
        for (index, value) in self.elements() {
            let at = reduced.offset(index);
            reduced.data[at] = if counts[at] == 0 {
                value
            } else {
                fold.step(reduced.data[at], value)
            };
            counts[at] += 1;
        }
        for (value, count) in reduced.data.iter_mut().zip(counts) {
            if fold == Fold::Mean && count > 0 {
                *value /= f64::from(count);
            }
        }
        reduced
    }

    /// Keeps these positions of an axis, in this order.
    pub(crate) fn pick(&self, axis: Axis, positions: &[usize]) -> Result<Self, String> {
        let (mut shape, length) = (self.shape, self.shape[axis as usize]);
        if let Some(outside) = positions.iter().find(|&&position| position >= length) {
            return Err(format!(
                "{} has no {outside} (max: {})",
                axis.name(),
                length.saturating_sub(1)
            ));
        }
        shape[axis as usize] = positions.len();
        Self::from_fn(shape, |mut index| {
            index[axis as usize] = positions[index[axis as usize]];
            self.data[self.offset(index)]
        })
    }
}
