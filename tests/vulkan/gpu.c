#include "gpu.h"

#include <string.h>

static const VkMemoryPropertyFlags MAPPABLE =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

VkInstance instance;
const VkPushConstantRange push_range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(uint32_t)};

void open_instance(int presents) {
    const char *extensions[] = {
        VK_EXT_DEBUG_UTILS_EXTENSION_NAME, VK_KHR_SURFACE_EXTENSION_NAME, VK_EXT_HEADLESS_SURFACE_EXTENSION_NAME};
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3};
    VkInstanceCreateInfo info = {
        VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .pApplicationInfo = &application,
        .enabledExtensionCount = presents ? 3 : 1,
        .ppEnabledExtensionNames = extensions,
    };
    CHECK(vkCreateInstance(&info, NULL, &instance));
}

// Makes the device, with the family of compute queues that has the most.
static uint32_t make_device(struct gpu *gpu) {
    VkQueueFamilyProperties families[8];
    uint32_t count = 8;
    vkGetPhysicalDeviceQueueFamilyProperties(gpu->physical, &count, families);
    uint32_t family = 0;
    for (uint32_t index = 1; index < count; index++) {
        if (families[index].queueFlags & VK_QUEUE_COMPUTE_BIT && families[index].queueCount > families[family].queueCount) {
            family = index;
        }
    }
    float priorities[] = {1, 1};
    VkDeviceQueueCreateInfo queues = {
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = family,
        .queueCount = families[family].queueCount > 1 ? 2 : 1,
        .pQueuePriorities = priorities,
    };

    VkPhysicalDeviceShaderObjectFeaturesEXT objects = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_OBJECT_FEATURES_EXT, .shaderObject = VK_TRUE};
    VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR, .pipelineExecutableInfo = VK_TRUE};
    void *features[] = {NULL, &objects, &statistics, NULL};
    const char *extensions[] = {
        NULL,
        VK_EXT_SHADER_OBJECT_EXTENSION_NAME,
        VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME,
        VK_KHR_SWAPCHAIN_EXTENSION_NAME,
    };
    VkPhysicalDeviceVulkan12Features of_1_2 = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, features[gpu->needs], .timelineSemaphore = VK_TRUE};
    VkPhysicalDeviceVulkan13Features of_1_3 = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, &of_1_2,
        .synchronization2 = VK_TRUE,
        .maintenance4 = VK_TRUE,
    };
    VkPhysicalDeviceFeatures of_1_0 = {.pipelineStatisticsQuery = VK_TRUE};
    VkDeviceCreateInfo info = {
        VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &of_1_3,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queues,
        .enabledExtensionCount = gpu->needs != PLAIN,
        .ppEnabledExtensionNames = &extensions[gpu->needs],
        .pEnabledFeatures = &of_1_0,
    };
    CHECK(vkCreateDevice(gpu->physical, &info, NULL, &gpu->device));
    vkGetDeviceQueue(gpu->device, family, 0, &gpu->queue);
    vkGetDeviceQueue(gpu->device, family, queues.queueCount - 1, &gpu->other_queue);
    return family;
}

static void make_descriptors(struct gpu *gpu) {
    VkDescriptorSetLayoutBinding binding = {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT};
    VkDescriptorSetLayoutCreateInfo set_layout = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, .bindingCount = 1, .pBindings = &binding};
    CHECK(vkCreateDescriptorSetLayout(gpu->device, &set_layout, NULL, &gpu->set_layout));
    VkPipelineLayoutCreateInfo layout = {
        VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &gpu->set_layout,
        .pushConstantRangeCount = 1,
        .pPushConstantRanges = &push_range,
    };
    CHECK(vkCreatePipelineLayout(gpu->device, &layout, NULL, &gpu->layout));

    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
    VkDescriptorPoolCreateInfo pool = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &size};
    CHECK(vkCreateDescriptorPool(gpu->device, &pool, NULL, &gpu->descriptors));
    VkDescriptorSetAllocateInfo set = {
        VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL, gpu->descriptors, 1, &gpu->set_layout};
    CHECK(vkAllocateDescriptorSets(gpu->device, &set, &gpu->set));
    VkDescriptorBufferInfo buffer = {gpu->data.handle, 0, VK_WHOLE_SIZE};
    VkWriteDescriptorSet write = {
        VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
        .dstSet = gpu->set,
        .descriptorCount = 1,
        .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
        .pBufferInfo = &buffer,
    };
    vkUpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);
}

struct gpu open_gpu(enum needs needs) {
    struct gpu gpu = {.needs = needs};
    uint32_t count = 1;
    vkEnumeratePhysicalDevices(instance, &count, &gpu.physical);
    CHECK(count == 1 ? VK_SUCCESS : VK_ERROR_INITIALIZATION_FAILED);
    VkCommandPoolCreateInfo pool = {
        VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
        .queueFamilyIndex = make_device(&gpu),
    };
    CHECK(vkCreateCommandPool(gpu.device, &pool, NULL, &gpu.pool));

    VkBufferUsageFlags usage =
        VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    gpu.data = make_buffer(&gpu, DATA_BYTES, usage, MAPPABLE | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    memset(gpu.data.words, 1, DATA_BYTES);
    make_descriptors(&gpu);
    return gpu;
}

void close_gpu(struct gpu *gpu) {
    for (int index = 0; index < gpu->pipeline_count; index++) {
        vkDestroyPipeline(gpu->device, gpu->pipelines[index], NULL);
    }
    vkDestroyCommandPool(gpu->device, gpu->pool, NULL);
    vkDestroyPipelineLayout(gpu->device, gpu->layout, NULL);
    vkDestroyDescriptorPool(gpu->device, gpu->descriptors, NULL);
    vkDestroyDescriptorSetLayout(gpu->device, gpu->set_layout, NULL);
    free_buffer(gpu, gpu->data);
    vkDestroyDevice(gpu->device, NULL);
}

void print_checksum(const struct gpu *gpu) {
    uint32_t sum = 0;
    for (size_t index = 0; index < DATA_BYTES / sizeof(uint32_t) / 16; index++) {
        sum = sum * 31 + gpu->data.words[index];
    }
    printf("checksum %08x\n", sum);
}

// Takes the first type of memory that has the properties.
VkDeviceMemory allocate(struct gpu *gpu, VkMemoryRequirements needs, VkMemoryPropertyFlags place) {
    VkPhysicalDeviceMemoryProperties types;
    vkGetPhysicalDeviceMemoryProperties(gpu->physical, &types);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) || (types.memoryTypes[type].propertyFlags & place) != place) {
        type++;
        CHECK(type < types.memoryTypeCount ? VK_SUCCESS : VK_ERROR_FEATURE_NOT_PRESENT);
    }
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, type};
    VkDeviceMemory memory;
    CHECK(vkAllocateMemory(gpu->device, &info, NULL, &memory));
    return memory;
}

struct buffer make_buffer(struct gpu *gpu, VkDeviceSize size, VkBufferUsageFlags usage, VkMemoryPropertyFlags place) {
    struct buffer buffer = {0};
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = size, .usage = usage};
    CHECK(vkCreateBuffer(gpu->device, &info, NULL, &buffer.handle));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(gpu->device, buffer.handle, &needs);
    buffer.memory = allocate(gpu, needs, place);
    CHECK(vkBindBufferMemory(gpu->device, buffer.handle, buffer.memory, 0));
    if (place & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT) {
        CHECK(vkMapMemory(gpu->device, buffer.memory, 0, size, 0, (void **)&buffer.words));
    }
    return buffer;
}

void free_buffer(struct gpu *gpu, struct buffer buffer) {
    vkDestroyBuffer(gpu->device, buffer.handle, NULL);
    vkFreeMemory(gpu->device, buffer.memory, NULL);
}

void set_name(struct gpu *gpu, VkObjectType type, void *handle, const char *name) {
    VkDebugUtilsObjectNameInfoEXT info = {
        VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT, NULL, type, (uint64_t)handle, name};
    if (name) {
        CHECK(EXTENSION(vkSetDebugUtilsObjectNameEXT)(gpu->device, &info));
    }
}

VkPipeline make_pipeline(
    struct gpu *gpu, const uint32_t *code, size_t bytes, uint32_t width, const char *name, const char *module_name) {
    VkShaderModuleCreateInfo module_info = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = bytes, .pCode = code};
    VkShaderModule module;
    CHECK(vkCreateShaderModule(gpu->device, &module_info, NULL, &module));
    set_name(gpu, VK_OBJECT_TYPE_SHADER_MODULE, module, module_name);

    VkSpecializationMapEntry entry = {0, 0, sizeof(width)};
    VkSpecializationInfo specialization = {1, &entry, sizeof(width), &width};
    VkComputePipelineCreateInfo info = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, NULL, 0,
                  VK_SHADER_STAGE_COMPUTE_BIT, module, "main", &specialization},
        .layout = gpu->layout,
    };
    if (gpu->needs == STATISTICS) {
        info.flags = VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR | VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
    }
    VkPipeline pipeline;
    CHECK(vkCreateComputePipelines(gpu->device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
    vkDestroyShaderModule(gpu->device, module, NULL);
    set_name(gpu, VK_OBJECT_TYPE_PIPELINE, pipeline, name);
    gpu->pipelines[gpu->pipeline_count++] = pipeline;
    return pipeline;
}

VkCommandBuffer begin(struct gpu *gpu, VkCommandBufferLevel level, VkCommandBufferUsageFlags flags) {
    VkCommandBufferAllocateInfo allocation = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, gpu->pool, level, 1};
    VkCommandBuffer commands;
    CHECK(vkAllocateCommandBuffers(gpu->device, &allocation, &commands));
    VkCommandBufferInheritanceInfo inheritance = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO};
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL, flags, &inheritance};
    CHECK(vkBeginCommandBuffer(commands, &info));
    return commands;
}

void prepare(struct gpu *gpu, VkCommandBuffer commands, VkPipeline pipeline, uint32_t rounds) {
    if (pipeline) {
        vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    }
    vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, gpu->layout, 0, 1, &gpu->set, 0, NULL);
    vkCmdPushConstants(commands, gpu->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(rounds), &rounds);
}

// It is as narrow as a careful program's would be, so that it hides no hazard of the layer's.
void barrier(VkCommandBuffer commands) {
    VkAccessFlags writes = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    VkAccessFlags reads = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
    VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, writes, writes | reads};
    VkPipelineStageFlags stages = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    vkCmdPipelineBarrier(commands, stages, stages, 0, 1, &memory, 0, NULL, 0, NULL);
}

void dispatch(struct gpu *gpu, VkCommandBuffer commands, VkPipeline pipeline, uint32_t groups, uint32_t rounds) {
    prepare(gpu, commands, pipeline, rounds);
    vkCmdDispatch(commands, groups, 1, 1);
    barrier(commands);
}

VkDebugUtilsLabelEXT label(const char *text) {
    return (VkDebugUtilsLabelEXT){VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, .pLabelName = text};
}

void begin_label(VkCommandBuffer commands, const char *text) {
    VkDebugUtilsLabelEXT info = label(text);
    EXTENSION(vkCmdBeginDebugUtilsLabelEXT)(commands, &info);
}

void end_label(VkCommandBuffer commands) {
    EXTENSION(vkCmdEndDebugUtilsLabelEXT)(commands);
}

void submit(VkQueue queue, uint32_t count, const VkCommandBuffer *buffers, VkFence fence) {
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = count, .pCommandBuffers = buffers};
    CHECK(vkQueueSubmit(queue, 1, &info, fence));
}

void run(struct gpu *gpu, VkCommandBuffer commands) {
    CHECK(vkEndCommandBuffer(commands));
    submit(gpu->queue, 1, &commands, VK_NULL_HANDLE);
    CHECK(vkQueueWaitIdle(gpu->queue));
}
