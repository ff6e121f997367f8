// Reverses a tile of the data in 32 KiB of shared memory, which limits its occupancy.
#version 450

layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint words[]; };
layout(push_constant) uniform Arguments { uint rounds; };

shared uint tile[8192];

void main() {
    uint own = gl_LocalInvocationIndex;
    tile[own * rounds % 8192] = words[gl_GlobalInvocationID.x];
    barrier();
    words[gl_GlobalInvocationID.x] = tile[(63 - own) * rounds % 8192];
}
