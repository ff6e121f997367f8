/* SPDX-License-Identifier: MIT */
/* The kernel's inline functions, macros and bit fields, as functions that Rust can call. */
#ifndef AMDGPU_PMU_SHIM_H
#define AMDGPU_PMU_SHIM_H

#include <linux/cpu.h>
#include <linux/cpuhotplug.h>
#include <linux/device.h>
#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/perf_event.h>
#include <linux/proc_fs.h>
#include <linux/ratelimit.h>
#include <linux/umh.h>
#include <linux/wait.h>

/* What an event asks for, from the unions and bit fields of its attributes. */
struct shim_request {
	u64 config;
	u64 config1;
	u64 sample_period;
	u64 sample_frequency;
	bool samples_carry_period;
	bool pinned;
	bool per_task;
	bool filtered;
};

bool shim_layout_matches(size_t pmu, size_t event);

void shim_lock_init(raw_spinlock_t *lock);
unsigned long shim_lock(raw_spinlock_t *lock);
void shim_unlock(raw_spinlock_t *lock, unsigned long flags);
bool shim_may_lock(void);

void shim_wait_init(wait_queue_head_t *queue, struct irq_work *work, void (*wake)(struct irq_work *));
void shim_wake(wait_queue_head_t *queue);
int shim_wait(wait_queue_head_t *queue, const u32 *sequence, u32 seen, s64 timeout_ns, bool only_fatal);

void shim_event_request(struct perf_event *event, struct shim_request *request);
struct perf_event *shim_event_next_in_group(struct perf_event *leader, struct perf_event *member);
void shim_event_add_count(struct perf_event *event, u64 count);
u64 shim_event_unbooked_time(struct perf_event *event);
void shim_event_sample(struct perf_event *event, u64 period);
int shim_perf_allow_cpu(void);

unsigned int shim_online_cpu(unsigned int preferred, unsigned int excluded);
unsigned long shim_current_task(void);
void shim_attribute_init(struct device_attribute *attribute,
			 ssize_t (*show)(struct device *, struct device_attribute *, char *));
void *shim_proc_data(struct file *file);
bool shim_may_log(void);

#endif
