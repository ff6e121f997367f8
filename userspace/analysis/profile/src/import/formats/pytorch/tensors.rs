//! Describes the tensors that an operator was called with, as in `bf16[141,512] bf16[512,2048].T`.

use serde_json::Value;

use super::event::{Arguments, whole_number};

/// An operator with more tensors than this is described by its first ones.
const MAX_TENSORS: usize = 8;

/// The short name of each type of element, by the start of PyTorch's name for it.
const ELEMENT_TYPES: [(&str, &str); 14] = [
    ("c10::BFloat16", "bf16"),
    ("c10::Half", "fp16"),
    ("c10::Float8", "fp8"),
    ("c10::Float4", "fp4"),
    ("c10::complex<float>", "complex64"),
    ("c10::complex<double>", "complex128"),
    ("float", "fp32"),
    ("double", "fp64"),
    ("signed char", "int8"),
    ("unsigned char", "uint8"),
    ("short", "int16"),
    ("int", "int32"),
    ("long", "int64"),
    ("bool", "bool"),
];

/// Returns the description, or nothing if no input is a single tensor.
pub(super) fn describe(arguments: &Arguments<'_>) -> Option<String> {
    let types: Vec<String> = serde_json::from_str(arguments.input_types.json()).ok()?;
    let dims: Vec<Value> = serde_json::from_str(arguments.input_dims.json()).ok()?;
    let strides: Value = serde_json::from_str(arguments.input_strides.json()).unwrap_or_default();

    let mut tensors = Vec::new();
    for (index, (type_name, dims)) in types.iter().zip(&dims).enumerate() {
        let mut known = ELEMENT_TYPES.iter();
        let Some((_, element)) = known.find(|(name, _)| type_name.starts_with(name)) else {
            continue;
        };
        let Some(dims) = numbers(dims) else {
            continue;
        };
        if tensors.len() == MAX_TENSORS {
            tensors.push("…".into());
            break;
        }
        let sizes = Vec::from_iter(dims.iter().map(u64::to_string)).join(",");
        let is_transposed = matches!(
            numbers(&strides[index]).as_deref(),
            Some(&[.., 1, last]) if last > 1
        );
        let mark = if is_transposed { ".T" } else { "" };
        tensors.push(format!("{element}[{sizes}]{mark}"));
    }
    (!tensors.is_empty()).then(|| tensors.join(" "))
}

fn numbers(list: &Value) -> Option<Vec<u64>> {
    let items = list.as_array()?.iter();
    items.map(|item| whole_number(&item.to_string())).collect()
}
