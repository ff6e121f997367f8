// Stirs each word of the data as often as it is told, so that its time grows with that number.
#version 450

layout(local_size_x_id = 0, local_size_y = 2) in;
layout(binding = 0) buffer Data { uint words[]; };
layout(push_constant) uniform Arguments { uint rounds; };

void main() {
    uint index = (gl_WorkGroupID.x * gl_WorkGroupSize.x * 2 + gl_LocalInvocationIndex);
    uint word = words[index];
    // lavapipe ends any loop after 65,535 rounds.
    for (uint round = 0; round < rounds; round++) {
        word = (word ^ (word >> 7)) * 747796405u + index;
    }
    // The comparison gives the shader a mask of lanes.
    words[index] = word < index ? index : word ^ rounds;
}
