//! Sorts kernels into families, such as GEMM, attention and collective, by their names.
//!
//! The rules are data: those of `builtin.txt`, and before them any that the user gives.

use std::sync::LazyLock;

use gpmu_code::name;
use regex::{Regex, RegexBuilder};

/// The family of the kernels that communicate with other GPUs.
pub const COLLECTIVE: &str = "collective";
/// The family of copies, and of the kernels that stand in for them.
pub const COPY: &str = "copy";
/// The family of what sets memory to one value.
pub const FILL: &str = "fill";
/// The family of the kernels that no rule matches.
pub const OTHER: &str = "other";

/// A file of the user's has at most this size, and this many rules.
pub const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_RULES: usize = 1000;
/// A pattern may compile to this many bytes.
const MAX_PATTERN_BYTES: usize = 1 << 20;

static BUILTIN: LazyLock<Vec<Rule>> =
    LazyLock::new(|| parse(include_str!("builtin.txt")).unwrap_or_default());

/// A line of a file of families that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {why}")]
#[non_exhaustive]
pub struct BadRule {
    /// The number of the line, from 1.
    pub line: usize,
    /// What is wrong with the line, and the remedy.
    pub why: String,
}

#[derive(Clone, Debug)]
struct Rule {
    family: String,
    pattern: Regex,
}

/// The rules that give each kernel its family. The default has only the built-in ones.
#[derive(Clone, Debug, Default)]
pub struct Families {
    user_rules: Vec<Rule>,
}

impl Families {
    /// Adds the rules of a text that has `FAMILY = REGEX` on each line. They come after the user's
    /// earlier rules, and before the built-in ones.
    ///
    /// ```
    /// let mut families = gpmu_analysis::families::Families::default();
    /// families.extend("sampling = top_p|^argmax").unwrap();
    /// assert_eq!(families.of("void vllm::argmax<float>(float*)"), "sampling");
    /// assert_eq!(families.of("attn_fwd"), "attention");
    /// ```
    pub fn extend(&mut self, text: &str) -> Result<(), BadRule> {
        self.user_rules.extend(parse(text)?);
        Ok(())
    }

    /// Returns the family of a kernel.
    ///
    /// The arguments of a template may name anything, so a built-in rule is first tried on the
    /// function's name alone. Only a generic entry point, such as Composable Kernel's `kentry`, is
    /// told by its arguments, and those never make a kernel a collective.
    pub fn of(&self, kernel: &str) -> &str {
        let whole = name::demangle(kernel);
        let qualified = name::qualified(&whole);
        let bare = name::short(&whole);
        let matches_name =
            |rule: &&Rule| rule.pattern.is_match(&bare) || rule.pattern.is_match(&qualified);
        let matches_whole = |rule: &&Rule| rule.pattern.is_match(&whole);

        let mut user_rules = self.user_rules.iter();
        let mut computing = BUILTIN.iter().filter(|rule| rule.family != COLLECTIVE);
        let rule = user_rules
            .find(|rule| matches_name(rule) || matches_whole(rule))
            .or_else(|| BUILTIN.iter().find(matches_name))
            .or_else(|| computing.find(matches_whole));
        rule.map_or(OTHER, |rule| &rule.family)
    }
}

fn parse(text: &str) -> Result<Vec<Rule>, BadRule> {
    let mut rules = Vec::new();
    for (line, content) in (1..).zip(text.lines().map(str::trim)) {
        if content.contains('\r') {
            let why = "it ends in a carriage return alone; save the file with LF or CRLF".into();
            return Err(BadRule { line, why });
        }
        if content.is_empty() || content.starts_with('#') {
            continue;
        }
        if rules.len() == MAX_RULES {
            let why = format!("a file has at most {MAX_RULES} rules; join patterns with |");
            return Err(BadRule { line, why });
        }
        rules.push(parse_rule(line, content)?);
    }
    Ok(rules)
}

fn parse_rule(line: usize, content: &str) -> Result<Rule, BadRule> {
    let refusal = |why: &str| BadRule {
        line,
        why: why.into(),
    };
    let is_word = |character: char| character.is_alphanumeric() || "_- ".contains(character);
    let (family, pattern) = content.split_once('=').unwrap_or_default();
    let family = family.trim();
    let pattern = pattern.trim();
    if family.is_empty() || pattern.is_empty() || !family.chars().all(is_word) {
        return Err(refusal(
            "write a rule as FAMILY = REGEX, such as: gemm = ^my_matmul",
        ));
    }
    let compiled = RegexBuilder::new(pattern)
        .case_insensitive(true)
        .size_limit(MAX_PATTERN_BYTES)
        .build();
    Ok(Rule {
        family: family.to_lowercase(),
        pattern: compiled.map_err(|error| refusal(&error.to_string()))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_kernels_get_their_families() {
        let cases = [
            ("Cijk_Alik_Bljk_BBS_BH_Bias_MT128x256x32", "gemm"),
            (
                "_matmul_ogs_NNT_bf16xbf16xmxfp4_16x128x256x1_swiglu",
                "gemm",
            ),
            ("igemm_fwd_gtcx3_nhwc_bf16_bx0_ex1", "convolution"),
            ("miopenSp3AsmConv_v30_3_1_gfx9_fp16", "convolution"),
            (
                "void ck_tile::kentry<1, ck_tile::FmhaFwdKernel<X>>(X)",
                "attention",
            ),
            (
                "void vllm::reshape_and_cache_flash_kernel<int>(int*)",
                "kv_cache",
            ),
            ("MIOpenBatchNormBwdSpatial", "norm"),
            (
                "ncclDevKernel_Generic_1(ncclDevKernelArgsStorage<4096ul>)",
                "collective",
            ),
            (
                "void aiter::cross_device_reduce_2stage<float, 8>(int)",
                "collective",
            ),
            ("__amd_rocclr_copyBuffer.kd", "copy"),
            (
                "void at::native::elementwise_kernel<batch_norm_update>(int)",
                "elementwise",
            ),
            ("void step<BlockAllReduce<4>>(float*)", "reduction"),
            ("convert_fp8", "other"),
            ("saxpy(float*, float*)", "other"),
        ];
        for (kernel, family) in cases {
            assert_eq!(Families::default().of(kernel), family, "{kernel}");
        }
    }

    #[test]
    fn a_bad_rule_is_named_by_its_line() {
        for text in [
            "\n# Ours.\ngemm",
            "\r\n\r\ngemm = (",
            "\n\n= a",
            "\n\n# Ours.\ra = b",
        ] {
            assert_eq!(Families::default().extend(text).unwrap_err().line, 3);
        }
    }
}
