// SPDX-License-Identifier: MIT
/*
 * The C side of the module. shim.h says what each function does. Kbuild defines the HAVE_ macros
 * after looking at the kernel, since distributions backport features.
 */

#include "shim.h"

#include <linux/module.h>
#include <linux/sched/clock.h>
#include <linux/uaccess.h>
#include <linux/version.h>
#include <asm/irq_regs.h>

/* The first series that the guest tests have not run on. */
#define FIRST_UNTESTED_KERNEL KERNEL_VERSION(7, 4, 0)

MODULE_AUTHOR("The amdgpu_pmu authors");

static struct shim_parameters settings = {
	.poll_ms = 10,
	.max_poll_ms = 100,
	.load_wait_ms = 10000,
	.start_agent = 1,
};

#define SETTING(name, description)                           \
	module_param_named(name, settings.name, uint, 0444); \
	MODULE_PARM_DESC(name, description)

SETTING(poll_ms, "Milliseconds between polls of the counters, 1 to 1000 (default: 10)");
SETTING(max_poll_ms, "The same while no event is read or scheduled, up to 1000 (default: 100)");
SETTING(load_wait_ms,
	"How long loading waits for the agent to report the GPUs, up to 60000 (default: 10000)");
SETTING(start_agent, "Whether loading starts the agent (default: 1)");
SETTING(cpu, "The CPU that holds the events, while it is online (default: 0)");
SETTING(debug, "Whether to log every event and plan, and to time the lock (default: 0)");

static unsigned long longest_lock_ns;
module_param(longest_lock_ns, ulong, 0600);
MODULE_PARM_DESC(longest_lock_ns,
		 "With debug, the longest time for which the module has kept interrupts off");

/* The number of locks that this CPU holds or is taking through shim_lock(). */
static DEFINE_PER_CPU(unsigned int, locks_held);
/* With debug, the time at which this CPU began to take its lock. */
static DEFINE_PER_CPU(u64, locked_ns);

void shim_get_parameters(struct shim_parameters *parameters)
{
	*parameters = settings;
}

bool shim_kernel_is_untested(void)
{
	return LINUX_VERSION_CODE >= FIRST_UNTESTED_KERNEL;
}

bool shim_layout_matches(const size_t *layout, size_t length)
{
	static const size_t expected[] = {
		sizeof(struct pmu),
		offsetof(struct pmu, module),
		offsetof(struct pmu, attr_groups),
		offsetof(struct pmu, type),
		offsetof(struct pmu, capabilities),
		offsetof(struct pmu, task_ctx_nr),
		offsetof(struct pmu, hrtimer_interval_ms),
		offsetof(struct pmu, pmu_enable),
		offsetof(struct pmu, pmu_disable),
		offsetof(struct pmu, event_init),
		offsetof(struct pmu, add),
		offsetof(struct pmu, del),
		offsetof(struct pmu, start),
		offsetof(struct pmu, stop),
		offsetof(struct pmu, read),
		sizeof(struct perf_event),
		offsetof(struct perf_event, group_leader),
		offsetof(struct perf_event, pmu),
		offsetof(struct perf_event, pmu_private),
		offsetof(struct perf_event, attr),
		offsetof(struct perf_event, cpu),
		offsetof(struct perf_event, destroy),
	};

	return length == ARRAY_SIZE(expected) && !memcmp(layout, expected, sizeof(expected));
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
	if (settings.debug)
		__this_cpu_write(locked_ns, local_clock());
	raw_spin_lock(lock);
	return flags;
}

void shim_unlock(raw_spinlock_t *lock, unsigned long flags)
{
	raw_spin_unlock(lock);
	if (settings.debug) {
		unsigned long held_ns = local_clock() - __this_cpu_read(locked_ns);

		/* Two CPUs can race here, which at worst loses one measurement. */
		if (held_ns > READ_ONCE(longest_lock_ns))
			WRITE_ONCE(longest_lock_ns, held_ns);
	}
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
 * perf_event_time() is private to perf. It returns the time of the context for an event that has no
 * cgroup and no exclude_guest, and perf refuses both for this PMU.
 */
void shim_event_running_time(struct perf_event *event, struct shim_running_time *time)
{
#ifdef HAVE_PERF_TIME_CTX
	u64 context_time = READ_ONCE(event->ctx->time.time);
#else
	u64 context_time = READ_ONCE(event->ctx->time);
#endif

	time->stored_ns = event->total_time_running;
	time->pending_ns = context_time - event->tstamp;
}

void shim_event_store_running_time(struct perf_event *event, u64 running_ns)
{
	WRITE_ONCE(event->total_time_running, running_ns);
}

void shim_event_settle_time(struct perf_event *event, u64 pending_ns)
{
	WRITE_ONCE(event->total_time_enabled, event->total_time_enabled + pending_ns);
	WRITE_ONCE(event->tstamp, event->tstamp + pending_ns);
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
#ifdef HAVE_PERF_ALLOW_CPU
	return perf_allow_cpu();
#else
	/* Modules cannot see perf_event_paranoid on this kernel, so it is ignored. */
	return perfmon_capable() ? 0 : -EACCES;
#endif
}

void shim_timer_init(struct hrtimer *timer, enum hrtimer_restart (*callback)(struct hrtimer *),
		     enum hrtimer_mode mode)
{
#ifdef HAVE_HRTIMER_SETUP
	hrtimer_setup(timer, callback, CLOCK_MONOTONIC, mode);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, mode);
	timer->function = callback;
#endif
}

/* These are exported, but only a private header declares them. */
void rcu_expedite_gp(void);
void rcu_unexpedite_gp(void);

/*
 * In some kernels, such as Linux 7.2, each call moves only the first group, and nothing tells a
 * module whether more are left. A call that finds none returns at once. A call that moves a group
 * waits for an RCU grace period, and the hotplug lock is held, so the grace periods are expedited.
 */
void shim_migrate_events(struct pmu *pmu, unsigned int from, unsigned int to, size_t events)
{
	if (!IS_ENABLED(CONFIG_HOTPLUG_CPU))
		return;
	rcu_expedite_gp();
	while (events--)
		perf_pmu_migrate_context(pmu, from, to);
	rcu_unexpedite_gp();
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

void shim_group_set_attributes(struct attribute_group *group, struct attribute **attributes)
{
	group->attrs = attributes;
}

void *shim_proc_data(struct file *file)
{
	return pde_data(file_inode(file));
}

int shim_copy_from_user(void *to, unsigned long from, size_t size)
{
	return copy_from_user(to, (const void __user *)from, size) ? -EFAULT : 0;
}

int shim_copy_to_user(unsigned long to, const void *from, size_t size)
{
	return copy_to_user((void __user *)to, from, size) ? -EFAULT : 0;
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
