// SPDX-License-Identifier: MIT
/* The C side of the module. shim.h says what each function does. */

#include "shim.h"

#include <linux/version.h>
#include <asm/irq_regs.h>

/* The number of locks that this CPU holds or is taking through shim_lock(). */
static DEFINE_PER_CPU(unsigned int, locks_held);

bool shim_sizes_match(size_t pmu_size, size_t event_size)
{
	return pmu_size == sizeof(struct pmu) && event_size == sizeof(struct perf_event);
}

void shim_lock_init(raw_spinlock_t *lock)
{
	raw_spin_lock_init(lock);
}

unsigned long shim_lock(raw_spinlock_t *lock)
{
	unsigned long flags;

	local_irq_save(flags);
	/* The count rises first, so that a probe inside raw_spin_lock() already sees it. */
	__this_cpu_inc(locks_held);
	raw_spin_lock(lock);
	return flags;
}

void shim_unlock(raw_spinlock_t *lock, unsigned long flags)
{
	raw_spin_unlock(lock);
	__this_cpu_dec(locks_held);
	local_irq_restore(flags);
}

bool shim_may_lock(void)
{
	return !in_nmi() && !this_cpu_read(locks_held);
}

void shim_wait_init(wait_queue_head_t *queue, struct irq_work *work,
		    void (*wake)(struct irq_work *))
{
	init_waitqueue_head(queue);
	init_irq_work(work, wake);
}

void shim_wake(wait_queue_head_t *queue)
{
	wake_up_all(queue);
}

int shim_wait(wait_queue_head_t *queue, const u32 *sequence, u32 last_sequence, s64 timeout_ns,
	      bool killable)
{
	long result;

	if (killable)
		result = wait_event_killable_timeout(*queue, READ_ONCE(*sequence) != last_sequence,
						     nsecs_to_jiffies(timeout_ns) + 1);
	else
		result = wait_event_interruptible_hrtimeout(*queue,
							    READ_ONCE(*sequence) != last_sequence,
							    timeout_ns);
	return result == -ERESTARTSYS ? -ERESTARTSYS : 0;
}

void shim_event_request(struct perf_event *event, struct shim_request *request)
{
	const struct perf_event_attr *attr = &event->attr;

	*request = (struct shim_request){
		.config = attr->config,
		.config1 = attr->config1,
		.sample_period = attr->freq ? 0 : attr->sample_period,
		.sample_frequency = attr->freq ? attr->sample_freq : 0,
		.samples_carry_period = attr->sample_type & PERF_SAMPLE_PERIOD,
		.pinned = event->group_leader->attr.pinned,
		.per_task = event->cpu < 0 || (event->attach_state & PERF_ATTACH_TASK),
		.filtered = event_has_any_exclude_flag(event) || has_branch_stack(event),
	};
}

struct perf_event *shim_event_next_in_group(struct perf_event *leader, struct perf_event *member)
{
	struct list_head *next = member->sibling_list.next;

	if (next == &leader->sibling_list)
		return NULL;
	return list_entry(next, struct perf_event, sibling_list);
}

void shim_event_add_count(struct perf_event *event, u64 count)
{
	local64_add(count, &event->count);
}

/*
 * perf_event_time() is private to perf. It returns ctx->time.time for an event that has no cgroup
 * and no exclude_guest, and perf refuses both for this PMU.
 */
u64 shim_event_pending_time(struct perf_event *event)
{
	return event->ctx->time.time - event->tstamp;
}

/*
 * perf_event_overflow() is not exported, so this calls the handler that it would call. That skips
 * the rest of its work: throttling, an attached BPF program, the limit of PERF_EVENT_IOC_REFRESH,
 * and the POLL_IN signal.
 */
void shim_event_sample(struct perf_event *event, u64 period)
{
	struct pt_regs *regs = get_irq_regs();
	struct pt_regs caller_regs = {};
	struct perf_sample_data data;

	/* The last sample of an event can be written outside an interrupt. */
	if (!regs) {
		perf_fetch_caller_regs(&caller_regs);
		regs = &caller_regs;
	}
	perf_sample_data_init(&data, 0, period);
	READ_ONCE(event->overflow_handler)(event, &data, regs);
}

int shim_perf_allow_cpu(void)
{
#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 3, 0)
	return perf_allow_cpu();
#else
	/* Before Linux 7.3, modules cannot see perf_event_paranoid, so it is ignored. */
	return perfmon_capable() ? 0 : -EACCES;
#endif
}

unsigned int shim_online_cpu(unsigned int preferred, unsigned int excluded)
{
	unsigned int cpu;

	if (preferred < nr_cpu_ids && cpu_online(preferred))
		return preferred;
	for_each_online_cpu(cpu)
		if (cpu != excluded)
			return cpu;
	return excluded;
}

unsigned long shim_current_task(void)
{
	return in_task() ? (unsigned long)current : 0;
}

void shim_attribute_init(struct device_attribute *attribute,
			 ssize_t (*show)(struct device *, struct device_attribute *, char *))
{
	sysfs_attr_init(&attribute->attr);
	attribute->attr.mode = 0444;
	attribute->show = show;
}

void *shim_proc_data(struct file *file)
{
	return pde_data(file_inode(file));
}

bool shim_may_log(void)
{
	/*
	 * This allows 100 lines in 5 seconds. perf tries a refused event several times, so with the
	 * default burst, the reason for refusing the next event would not be logged.
	 */
	static DEFINE_RATELIMIT_STATE(state, 5 * HZ, 100);

	return ___ratelimit(&state, KBUILD_MODNAME);
}
