// A Vulkan device with one buffer of data, and short ways to run compute shaders on it.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define CHECK(call) \
    do { \
        VkResult result = (call); \
        if (result != VK_SUCCESS) { \
            fprintf(stderr, "%s:%d: the result is %d\n", __FILE__, __LINE__, result); \
            exit(1); \
        } \
    } while (0)
// Gives the function of an extension.
#define EXTENSION(name) ((PFN_##name)vkGetInstanceProcAddr(instance, #name))
// Gives the code of a shader, as two arguments.
#define CODE(words) words, sizeof(words)

enum { DATA_BYTES = 4 << 20 };

extern VkInstance instance;

// What a device needs beyond Vulkan 1.3.
enum needs { PLAIN, SHADER_OBJECTS, STATISTICS, SWAPCHAIN };

struct buffer {
    VkBuffer handle;
    VkDeviceMemory memory;
    // This is null unless the host can map the buffer.
    uint32_t *words;
};

struct gpu {
    VkPhysicalDevice physical;
    VkDevice device;
    enum needs needs;
    // They are the same queue if the family has only one.
    VkQueue queue;
    VkQueue other_queue;
    VkCommandPool pool;
    struct buffer data;
    VkDescriptorSetLayout set_layout;
    VkDescriptorPool descriptors;
    VkDescriptorSet set;
    VkPipelineLayout layout;
    VkPipeline pipelines[16];
    int pipeline_count;
};

extern const VkPushConstantRange push_range;

// With `presents`, the instance can have a headless surface.
void open_instance(int presents);
struct gpu open_gpu(enum needs needs);
void close_gpu(struct gpu *gpu);
void print_checksum(const struct gpu *gpu);

struct buffer make_buffer(struct gpu *gpu, VkDeviceSize size, VkBufferUsageFlags usage, VkMemoryPropertyFlags place);
VkDeviceMemory allocate(struct gpu *gpu, VkMemoryRequirements needs, VkMemoryPropertyFlags place);
void free_buffer(struct gpu *gpu, struct buffer buffer);
// The names may be null. `width` specializes the workgroups of a shader that allows it.
VkPipeline make_pipeline(
    struct gpu *gpu, const uint32_t *code, size_t bytes, uint32_t width, const char *name, const char *module_name);
void set_name(struct gpu *gpu, VkObjectType type, void *handle, const char *name);

VkCommandBuffer begin(struct gpu *gpu, VkCommandBufferLevel level, VkCommandBufferUsageFlags flags);
// Binds a pipeline, unless that is null, with the data and its number of rounds.
void prepare(struct gpu *gpu, VkCommandBuffer commands, VkPipeline pipeline, uint32_t rounds);
void barrier(VkCommandBuffer commands);
// Dispatches a row of workgroups, with a barrier behind it.
void dispatch(struct gpu *gpu, VkCommandBuffer commands, VkPipeline pipeline, uint32_t groups, uint32_t rounds);
VkDebugUtilsLabelEXT label(const char *text);
void begin_label(VkCommandBuffer commands, const char *text);
void end_label(VkCommandBuffer commands);
void submit(VkQueue queue, uint32_t count, const VkCommandBuffer *buffers, VkFence fence);
// Ends a command buffer, submits it and waits for it.
void run(struct gpu *gpu, VkCommandBuffer commands);
