//! Synthetic `.rgp` files.

use gpmu_sqtt::{Encoder, Generation, Place};

const BASE: u64 = 0x8000_1000_0000;
/// The realtime clock at the start of each stream.
pub const FIRST_TICK: u64 = 1 << 40;

/// Writes the chunks that Mesa does, without code objects.
#[derive(Clone, Debug)]
pub struct Rgp(pub Vec<u8>);

/// The bytes of 64-bit fields.
pub fn longs(values: &[u64]) -> Vec<u8> {
    values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect()
}

/// A gfx12 GPU with one pipeline, whose API hash is 0xabc.
impl Default for Rgp {
    fn default() -> Self {
        let mut file = Self([&b"B00P"[..], &[0; 12], &[56], &[0; 39]].concat());
        let mut gpu = vec![0; 752];
        (gpu[96 - 16], gpu[56 - 16], gpu[60 - 16], gpu[64 - 16]) = (16, 4, 16, 2);
        gpu[424 - 16..][..8].copy_from_slice(&longs(&[100_000_000]));
        file.chunk(0, &[], &gpu).chunk(
            10,
            &[0, 0, 40, 1],
            &longs(&[0, BASE | (0xffff << 48), 5, 6, 0]),
        );
        file.chunk(
            11,
            &[0, 0, 88, 1],
            &[longs(&[0xabc, 5, 6]), vec![0; 64]].concat(),
        )
        .chunk(6, &[], &longs(&[7_000_000, FIRST_TICK, 0]));
        file
    }
}

impl Rgp {
    /// Adds a chunk: 32-bit fields, and then any bytes.
    pub fn chunk(&mut self, kind: u32, fields: &[u32], rest: &[u8]) -> &mut Self {
        let head = [kind, 0, (16 + 4 * fields.len() + rest.len()) as u32, 0];
        self.0.extend(
            head.iter()
                .chain(fields)
                .flat_map(|word| word.to_le_bytes())
                .chain(rest.iter().copied()),
        );
        self
    }

    /// A stream at 2 GHz, whose readings have one more for each of these pairs of a cycle and a tick.
    pub fn stream(
        &mut self,
        se: u32,
        more: &[(u64, u64)],
        write: impl FnOnce(&mut Encoder),
    ) -> &mut Self {
        let mut stream = Encoder::new(Generation::Gfx12);
        write(stream.realtime(FIRST_TICK));
        for &(cycle, tick) in [(10_000, 500), (20_000, 1000), (30_000, 1500)]
            .iter()
            .chain(more)
        {
            stream.at(cycle).realtime(FIRST_TICK + tick);
        }
        let bytes = stream.finish();
        let start = self.chunk(1, &[se, 0, 0, 0], &[]).0.len() + 24;
        self.chunk(2, &[start as u32, bytes.len() as u32], &bytes)
    }
}

/// Dispatches one wave for 200 cycles, as an API call does.
pub fn dispatch(stream: &mut Encoder, time: u64, call: u32, body: impl FnOnce(&mut Encoder)) {
    [(1 << 31) | (call << 7), 0, 0, 4, 1, 1]
        .into_iter()
        .fold(stream.at(time), Encoder::user_data)
        .dispatch(BASE, [64, 1, 1])
        .wave_start(Place::default());
    body(stream.at(time + 10));
    stream.at(time + 200).wave_end(Place::default());
}

/// Writes a debug label: for one command (kind 0), or until it is popped (2).
pub fn label(stream: &mut Encoder, kind: u32, name: &str) {
    let bytes = [
        name.as_bytes(),
        &[0; 3][..name.len().next_multiple_of(4) - name.len()],
    ]
    .concat();
    stream
        .user_data(5 | (kind << 12))
        .user_data(bytes.len() as u32);
    bytes
        .chunks(4)
        .filter_map(<[u8]>::first_chunk)
        .for_each(|word| _ = stream.user_data(u32::from_le_bytes(*word)));
}
