//! Names the dispatches of a submit, and describes each shader to the recorder under its names.

use std::collections::HashMap;
use std::sync::Arc;

use gpmu_link::Link;
use gpmu_wire::{Report, vulkan};

use crate::shaders::Shader;

/// A shader that is named after its labels may have any number of names. Its code is sent with this
/// many of them.
const MAX_NAMES_WITH_CODE: usize = 8;
/// After this many descriptions, the layer forgets them all and starts again.
const MAX_REMEMBERED: u32 = 1 << 16;

/// Which labels of one submit have a single shader.
#[derive(Default)]
pub(super) struct LabelUse {
    /// The hash of the shader of each label, or `None` if it has several.
    shaders: HashMap<Arc<str>, Option<u32>>,
}

impl LabelUse {
    pub(super) fn add(&mut self, label: &Arc<str>, shader: &Shader) {
        let hash = Some(shader.hash);
        let known = self.shaders.entry(Arc::clone(label)).or_insert(hash);
        if *known != hash {
            *known = None;
        }
    }

    /// Returns the name of a dispatch. A label alone does not tell several shaders apart, so each
    /// of those gets its hash too.
    pub(super) fn name(&self, shader: &Shader, label: Option<&Arc<str>>) -> Arc<str> {
        if let Some(name) = shader.given_name() {
            return name;
        }
        match label {
            None => shader.name_by_hash(),
            Some(label) if self.shaders.get(label) == Some(&None) => {
                format!("{label} {}", shader.name_by_hash()).into()
            }
            Some(label) => Arc::clone(label),
        }
    }
}

/// The shaders that the recorder knows.
#[derive(Default)]
pub(super) struct Kernels {
    /// The id of each name, by the serial number of its shader.
    ids: HashMap<u64, HashMap<Arc<str>, u32>>,
    last_id: u32,
}

impl Kernels {
    /// Returns the id of a shader under a name, and describes that to the recorder if it is new.
    pub(super) fn id(&mut self, shader: &Shader, name: Arc<str>, link: &mut Link) -> u32 {
        if let Some(&id) = self.ids.get(&shader.serial).and_then(|ids| ids.get(&name)) {
            return id;
        }
        // The recorder then takes a new description for an old id, so its memory is bounded too.
        if self.last_id == MAX_REMEMBERED {
            *self = Self::default();
        }
        self.last_id += 1;
        let ids = self.ids.entry(shader.serial).or_default();

        let compiled = shader.compiled.as_ref();
        let report = Report::Shader(vulkan::Shader {
            id: self.last_id,
            name: name.to_string(),
            workgroup: shader.workgroup,
            statistics: compiled.and_then(|compiled| compiled.statistics),
        });
        match compiled {
            Some(compiled) if ids.len() < MAX_NAMES_WITH_CODE => {
                link.send_code(&report, &compiled.code)
            }
            _ => link.send(&report),
        }
        ids.insert(name, self.last_id);
        self.last_id
    }
}
