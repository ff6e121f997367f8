//! Works out the arithmetic of a matrix multiplication from its operator and its tensors.

use gpmu_metrics::{Gpu, peaks};

/// How an operator takes its matrices.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Operands {
    /// `A[…, M, K]` and `B[…, K, N]`.
    Plain,
    /// A tensor that is added to the product, and then the same.
    AfterAddend,
    /// `A[…, K]` and the weights `W[N, K]`, as a linear layer has them.
    Linear,
}

/// The operators that are one matrix multiplication. A name that ends in `*` is a prefix.
const OPERATORS: [(&str, Operands); 13] = [
    ("aten::mm", Operands::Plain),
    ("aten::bmm", Operands::Plain),
    ("aten::_int_mm", Operands::Plain),
    ("aten::_scaled_mm", Operands::Plain),
    ("aten::addmm", Operands::AfterAddend),
    ("aten::addmm_", Operands::AfterAddend),
    ("aten::_addmm_activation", Operands::AfterAddend),
    ("aten::baddbmm", Operands::AfterAddend),
    ("aten::baddbmm_", Operands::AfterAddend),
    ("aiter::gemm_a16w16*", Operands::Linear),
    ("aiter::gemm_a8w8*", Operands::Linear),
    ("vllm::rocm_aiter_triton_gemm_a8w8*", Operands::Linear),
    ("vllm::rocm_unquantized_gemm*", Operands::Linear),
];

/// The metric whose peak bounds a multiplication of each type of element.
const PEAK_METRICS: [(&str, &str); 6] = [
    ("fp64", "matrix_fp64_tflop_per_s"),
    ("fp32", "matrix_fp32_tflop_per_s"),
    ("fp16", "matrix_fp16_tflop_per_s"),
    ("bf16", "bf16_tflop_per_s"),
    ("fp8", "fp8_tflop_per_s"),
    ("int8", "int8_top_per_s"),
];

/// The size of a matrix multiplication: `batch` times an M×K matrix by a K×N one.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gemm {
    /// The number of products.
    pub batch: u64,
    /// The rows of the result.
    pub m: u64,
    /// The columns of the result.
    pub n: u64,
    /// The length of each sum.
    pub k: u64,
    /// The type of the elements, such as `bf16`.
    pub element: String,
    has_addend: bool,
}

/// A tensor as a profile describes it, such as `bf16[512,2048].T`.
struct Tensor<'a> {
    element: &'a str,
    sizes: Vec<u64>,
}

impl<'a> Tensor<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let (element, rest) = text.split_once('[')?;
        let (sizes, _) = rest.split_once(']')?;
        let sizes = sizes.split(',').map(|size| size.parse().ok());
        Some(Self {
            element,
            sizes: sizes.collect::<Option<_>>()?,
        })
    }
}

impl Gemm {
    /// Returns the multiplication that an operator does on these inputs, if it is known to do one.
    pub(super) fn of(operator: &str, inputs: &str) -> Option<Self> {
        let &(_, operands) = OPERATORS
            .iter()
            .find(|(name, _)| match name.strip_suffix('*') {
                Some(prefix) => operator.starts_with(prefix),
                None => operator == *name,
            })?;
        let has_addend = operands == Operands::AfterAddend;
        let mut tensors = inputs.split(' ').skip(has_addend.into());
        let left = Tensor::parse(tensors.next()?)?;
        let right = Tensor::parse(tensors.next()?)?;
        let product = |sizes: &[u64]| sizes.iter().copied().try_fold(1, u64::checked_mul);

        let (&k, outer) = left.sizes.split_last()?;
        let (batch, m, n) = match (operands, &right.sizes[..]) {
            (Operands::Linear, &[n, inner]) if inner == k => (1, product(outer)?, n),
            (Operands::Plain | Operands::AfterAddend, &[.., inner, n]) if inner == k => {
                let (&m, batches) = outer.split_last()?;
                (product(batches)?, m, n)
            }
            _ => return None,
        };
        Some(Self {
            batch,
            m,
            n,
            k,
            element: left.element.into(),
            has_addend,
        })
    }

    /// Returns the floating-point operations of one call.
    pub fn flop(&self) -> f64 {
        let results = self.batch as f64 * self.m as f64 * self.n as f64;
        results * (2.0 * self.k as f64 + f64::from(self.has_addend))
    }

    /// Returns the most TFLOP/s that a GPU can do on such elements, if that is known.
    pub(super) fn peak_on(&self, gpu: &Gpu) -> Option<f64> {
        let mut metrics = PEAK_METRICS.iter();
        let (_, metric) = metrics.find(|(element, _)| *element == self.element)?;
        peaks::theoretical(metric, gpu)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_gives_its_operations() {
        let flop = |operator, inputs| Gemm::of(operator, inputs).map(|gemm| gemm.flop());

        assert_eq!(flop("aten::mm", "fp16[2,3] fp16[3,5].T"), Some(60.0));
        assert_eq!(
            flop("aten::addmm", "bf16[5] bf16[2,3] bf16[3,5]"),
            Some(70.0)
        );
        assert_eq!(flop("aten::bmm", "fp32[4,2,3] fp32[4,3,5]"), Some(240.0));
        assert_eq!(
            flop("aiter::gemm_a8w8_ck", "fp8[4,2,3] fp8[5,3]"),
            Some(240.0)
        );
        // Packed weights do not have the inner size of the activations.
        assert_eq!(flop("aiter::gemm_a16w16", "bf16[2,8] uint8[5,4]"), None);
        assert_eq!(flop("aten::mul", "fp16[3,3] fp16[3,3]"), None);
    }
}
