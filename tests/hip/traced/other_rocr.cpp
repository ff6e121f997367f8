// Makes the real ROCr look like another release to the tracer. The library is preloaded, and ROCr
// starts it as a tool before the tracer. $OTHER_ROCR chooses the release:
//
//   rocm10    AMD's table has hsa_amd_queue_create, and HIP makes its queues with that.
//   table     AMD's table has a major version that does not exist yet.
//   queue     HIP makes its queues with a call that does not go through the table.
//   tool      Another tool wraps every queue, and prints how many dispatches it has seen.

#define AMD_INTERNAL_BUILD
#include <dlfcn.h>
#include <hsa/hsa_api_trace.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <string>

using Callback = void (*)(hsa_status_t, hsa_queue_t *, void *);

// ROCm 10's hsa_amd_queue_create_desc_t, for a compute queue.
struct Description {
	uint16_t version;
	uint16_t flags;
	uint32_t engine;
	uint32_t queue_size_bytes;
	uint32_t priority;
	Callback callback;
	void *callback_data;
	hsa_queue_t *queue;
	const uint32_t *cu_mask;
	uint32_t type;
	uint32_t private_segment_size;
	uint32_t rest[10];
};
using DescribedCreate = hsa_status_t (*)(hsa_agent_t, Description *, uint32_t);

// The table as ROCm 10 has it, where the new call is the 87th entry.
static struct {
	ApiTableVersion version;
	void *earlier[86];
	DescribedCreate queue_create;
} longer_table;

static AmdExtTable *amd_table;
static decltype(hsa_queue_create) *real_queue_create;
static std::atomic<unsigned> dispatches;

static bool is(const char *release)
{
	const char *chosen = std::getenv("OTHER_ROCR");
	return chosen != nullptr && std::string(chosen) == release;
}

static hsa_status_t create_untraced(hsa_agent_t agent, Description *description, uint32_t)
{
	return real_queue_create(agent, description->queue_size_bytes / 64, description->type, description->callback,
				 description->callback_data, description->private_segment_size, UINT32_MAX,
				 &description->queue);
}

static void count_dispatches(const void *packets, uint64_t count, uint64_t, void *,
			     hsa_amd_queue_intercept_packet_writer writer)
{
	for (uint64_t index = 0; index < count; index++) {
		uint16_t header = static_cast<const hsa_kernel_dispatch_packet_t *>(packets)[index].header;
		dispatches += (header & 0xff) == HSA_PACKET_TYPE_KERNEL_DISPATCH;
	}
	writer(packets, count);
}

static hsa_status_t create_wrapped(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, Callback callback,
				   void *data, uint32_t private_size, uint32_t group_size, hsa_queue_t **queue)
{
	hsa_status_t status =
		amd_table->hsa_amd_queue_intercept_create_fn(agent, size, type, callback, data, private_size, group_size, queue);
	if (status != HSA_STATUS_SUCCESS) {
		return status;
	}
	return amd_table->hsa_amd_queue_intercept_register_fn(*queue, count_dispatches, nullptr);
}

extern "C" {

extern const uint32_t HSA_AMD_TOOL_PRIORITY = 1;

bool OnLoad(HsaApiTable *tables, uint64_t, uint64_t, const char *const *)
{
	real_queue_create = tables->core_->hsa_queue_create_fn;
	amd_table = tables->amd_ext_;
	if (is("rocm10")) {
		memcpy(&longer_table, amd_table, Min(amd_table->version.minor_id, sizeof(longer_table)));
		longer_table.version.minor_id = sizeof(longer_table);
		longer_table.queue_create = create_untraced;
		tables->amd_ext_ = reinterpret_cast<AmdExtTable *>(&longer_table);
	} else if (is("table")) {
		amd_table->version.major_id = 9;
	} else if (is("tool")) {
		tables->core_->hsa_queue_create_fn = create_wrapped;
		std::atexit([] { std::printf("the other tool saw %u\n", dispatches.load()); });
	}
	return true;
}

// HIP calls this in place of ROCr's own.
hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, Callback callback, void *data,
			      uint32_t private_size, uint32_t group_size, hsa_queue_t **queue)
{
	if (!is("rocm10") && !is("queue")) {
		auto next = reinterpret_cast<decltype(hsa_queue_create) *>(dlsym(RTLD_NEXT, "hsa_queue_create"));
		return next(agent, size, type, callback, data, private_size, group_size, queue);
	}
	Description description = {
		1, 0, 0, size * 64, HSA_AMD_QUEUE_PRIORITY_HIGH, callback, data, nullptr, nullptr, type, private_size, {},
	};
	DescribedCreate create = is("rocm10") ? longer_table.queue_create : create_untraced;
	hsa_status_t status = create(agent, &description, 1);
	*queue = description.queue;
	return status;
}
}
