/* SPDX-License-Identifier: MIT */
/*
 * The kernel's inline functions, macros and bit fields, as functions that Rust can call.
 *
 * bindgen reads this header, so it also includes everything else that Rust calls directly.
 */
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
#include <linux/timekeeping.h>
#include <linux/umh.h>
#include <linux/wait.h>

/* The module's parameters. shim.c describes each. */
struct shim_parameters {
	u32 poll_ms;
	u32 max_poll_ms;
	u32 load_wait_ms;
	u32 start_agent;
	u32 cpu;
	u32 debug;
};

/* What an event asks for, copied out of the unions and bit fields of its attributes. */
struct shim_request {
	u64 config;
	u64 config1;
	/* At most one of these two is not 0. Both are 0 for an event that does not sample. */
	u64 sample_period;
	u64 sample_frequency;
	/* Each sample records how much it stands for. */
	bool samples_carry_period;
	/* The leader of the event's group is pinned. */
	bool pinned;
	/* The event follows a task, or is bound to no CPU. */
	bool per_task;
	/* The event has one of the exclude_ flags, or asks for a branch stack. */
	bool filtered;
};

/* An event's running time, in the two parts in which perf keeps it. */
struct shim_running_time {
	/* The field total_time_running. */
	u64 stored_ns;
	/* The time that perf will add to the event's times when it next updates them. */
	u64 pending_ns;
};

void shim_get_parameters(struct shim_parameters *parameters);
/* Returns whether the kernel is newer than any on which the module has been tested. */
bool shim_kernel_is_untested(void);
/*
 * Returns whether these are, for the C compiler, the sizes of struct pmu and struct perf_event and
 * the offsets of the fields that Rust uses. perf/layout.rs gives the order.
 */
bool shim_layout_matches(const size_t *layout, size_t length);

/* Raw spinlocks, for sys/lock.rs. */

void shim_lock_init(raw_spinlock_t *lock);
/* Turns interrupts off and takes the lock. Returns the flags that shim_unlock() restores. */
unsigned long shim_lock(raw_spinlock_t *lock);
void shim_unlock(raw_spinlock_t *lock, unsigned long flags);
/* Returns false in an NMI, and while this CPU holds or is taking a lock through shim_lock(). */
bool shim_may_lock(void);

/* Wait queues, for sys/wait_queue.rs. */

void shim_wait_init(wait_queue_head_t *queue, struct irq_work *work,
		    void (*wake)(struct irq_work *));
void shim_wake(wait_queue_head_t *queue);
/*
 * Sleeps until *sequence differs from last_sequence, or for timeout_ns. Returns 0 in both cases,
 * and -ERESTARTSYS if a signal ended the sleep. If killable is set, only a fatal signal does.
 */
int shim_wait(wait_queue_head_t *queue, const u32 *sequence, u32 last_sequence, s64 timeout_ns,
	      bool killable);

/* perf events, for perf/callbacks.rs and perf/event.rs. */

void shim_event_request(struct perf_event *event, struct shim_request *request);
/*
 * Returns the event after member in the group of leader, or NULL after the last. The caller must
 * hold the mutex of the group's context.
 */
struct perf_event *shim_event_next_in_group(struct perf_event *leader, struct perf_event *member);
/* Adds to the event's count. The caller must be on the event's CPU. */
void shim_event_add_count(struct perf_event *event, u64 count);
/* The next three need an active event, and the caller must be on its CPU with interrupts off. */
void shim_event_running_time(struct perf_event *event, struct shim_running_time *time);
void shim_event_store_running_time(struct perf_event *event, u64 running_ns);
/* Adds pending_ns to the event's enabled time, as perf would, so that it is no longer pending. */
void shim_event_settle_time(struct perf_event *event, u64 pending_ns);
/* Writes one sample. The caller must be on the event's CPU, with interrupts off. */
void shim_event_sample(struct perf_event *event, u64 period);
/* Returns 0 if the current task may open system-wide events, and otherwise a negative errno. */
int shim_perf_allow_cpu(void);
/* Prepares a timer of the monotonic clock. */
void shim_timer_init(struct hrtimer *timer, enum hrtimer_restart (*callback)(struct hrtimer *),
		     enum hrtimer_mode mode);

/* CPU hotplug, for perf/hotplug.rs. */

/* Moves all events of a PMU, of which there are at most this many, to another CPU. */
void shim_migrate_events(struct pmu *pmu, unsigned int from, unsigned int to, size_t events);
/*
 * Returns preferred if that CPU is online, and otherwise the first online CPU that is not excluded.
 * Returns excluded if there is no other.
 */
unsigned int shim_online_cpu(unsigned int preferred, unsigned int excluded);
/* Returns the address of the current task, or 0 in an interrupt. */
unsigned long shim_current_task(void);

/* Files and the log. */

/* Makes the attribute a file that everyone may read and nobody may write. */
void shim_attribute_init(struct device_attribute *attribute,
			 ssize_t (*show)(struct device *, struct device_attribute *, char *));
void shim_group_set_attributes(struct attribute_group *group, struct attribute **attributes);
/* Returns the data that proc_create_data() was given for this file. */
void *shim_proc_data(struct file *file);
/* These two return 0 or -EFAULT. */
int shim_copy_from_user(void *to, unsigned long from, size_t size);
int shim_copy_to_user(unsigned long to, const void *from, size_t size);
/* Returns whether the module's rate limit lets another line into the log. */
bool shim_may_log(void);

#endif
