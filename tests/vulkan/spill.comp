// Keeps more words alive than a work-item has registers.
#version 450
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 64) in;
layout(binding = 0) buffer Data { uint words[]; };
layout(push_constant) uniform Arguments { uint rounds; };

const uint COUNT = 300;

void main() {
    uint own[COUNT];
    [[unroll]] for (uint index = 0; index < COUNT; index++) {
        own[index] = words[index * 64 + gl_LocalInvocationIndex];
    }
    for (uint round = 0; round < rounds; round++) {
        [[unroll]] for (uint index = 0; index < COUNT; index++) {
            own[index] = own[index] * own[(index + 1) % COUNT] + round;
        }
    }
    [[unroll]] for (uint index = 0; index < COUNT; index++) {
        words[index * 64 + gl_LocalInvocationIndex] = own[index];
    }
}
