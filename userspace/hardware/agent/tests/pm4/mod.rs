//! Builds packets and takes them apart.
//!
//! The numbers here are written out as they appear in AMD's packets, and not taken from the agent,
//! so that the tests do not share a mistake with it.

pub const GRBM_GFX_INDEX: u32 = 0xc200;
/// The value of `GRBM_GFX_INDEX` that reaches every instance.
pub const BROADCAST: u32 = 0xe000_0000;

pub const SET_UCONFIG_REG_HEADER: u32 = 0xc001_7900;
pub const SET_UCONFIG_REG_START: u32 = 0xc000;
pub const COPY_DATA_HEADER: u32 = 0xc004_4000;

/// A header and its body.
pub type Packet = Vec<u32>;

pub fn write(register: u32, value: u32) -> Packet {
    vec![
        SET_UCONFIG_REG_HEADER,
        register - SET_UCONFIG_REG_START,
        value,
    ]
}

pub fn set_index(value: u32) -> Packet {
    write(GRBM_GFX_INDEX, value)
}

/// Returns the register that a packet writes, if it is a `SET_UCONFIG_REG`.
pub fn written_register(packet: &Packet) -> Option<u32> {
    match packet[..] {
        [SET_UCONFIG_REG_HEADER, offset, _value] => Some(SET_UCONFIG_REG_START + offset),
        _ => None,
    }
}

/// Returns the value that a packet writes to `GRBM_GFX_INDEX`, if that is what it does.
pub fn written_index(packet: &Packet) -> Option<u32> {
    if written_register(packet) != Some(GRBM_GFX_INDEX) {
        return None;
    }
    packet.last().copied()
}

/// Returns the register that a packet reads, if it is a `COPY_DATA`.
pub fn copied_register(packet: &Packet) -> Option<u32> {
    match packet[..] {
        [COPY_DATA_HEADER, _control, register, ..] => Some(register),
        _ => None,
    }
}

/// Splits a buffer into its packets.
pub fn split(mut dwords: &[u32]) -> Vec<Packet> {
    let mut packets = Vec::new();
    while let Some(header) = dwords.first() {
        // Bits 29 to 16 of the header hold the length of the body, less one.
        let body_dwords = ((header >> 16) & 0x3fff) as usize + 1;
        let (packet, rest) = dwords.split_at(1 + body_dwords);
        packets.push(packet.to_vec());
        dwords = rest;
    }
    packets
}
