# SPDX-License-Identifier: MIT

# The module is one Rust crate, whose root is amdgpu_pmu_main.rs, and one C file.
obj-m := amdgpu_pmu.o
amdgpu_pmu-y := kernel/amdgpu_pmu_main.o kernel/sys/shim.o

# Distributions backport features, so the kernel is asked for each of them, and not for its version.
# amdgpu_pmu_probe MACRO,WORD,FILE defines the macro for shim.c if the file has the word.
amdgpu_pmu_probe = $(shell grep -q -s -w '$(2)' '$(3)' && echo -D$(1))
ccflags-y += $(call amdgpu_pmu_probe,HAVE_HRTIMER_SETUP,hrtimer_setup,$(objtree)/Module.symvers)
ccflags-y += $(call amdgpu_pmu_probe,HAVE_PERF_ALLOW_CPU,perf_allow_cpu,$(objtree)/Module.symvers)
ccflags-y += $(call amdgpu_pmu_probe,HAVE_PERF_TIME_CTX,perf_time_ctx,$(srctree)/include/linux/perf_event.h)

# The kernel crate has no bindings for perf, so they are generated from the headers of the kernel
# that is being built against. kernel/sys/mod.rs finds them through this variable.
export AMDGPU_PMU_BINDINGS := $(abspath $(obj)/kernel/sys/generated.rs)

# Only these functions and types get bindings, together with the types that they use. Each word is
# a regular expression.
amdgpu_pmu_functions := shim_.* perf_pmu_(un)?register \
	hrtimer_(cancel|try_to_cancel|start_range_ns|forward) irq_work_(queue|sync) \
	__cpuhp_(setup_state|remove_state|state_add_instance|state_remove_instance) \
	cpus_read_(un)?lock proc_(mkdir|create_data|remove) call_usermodehelper sysfs_emit ktime_get_mono_fast_ns
amdgpu_pmu_types := perf_event_task_context device_attribute

# These types become arrays of bytes. The module uses none of their fields.
amdgpu_pmu_opaque_types := xregs_state desc_struct arch_lbr_state local_apic alt_instr \
	x86_msi_data x86_msi_addr_lo kunit_try_catch spinlock

# The arguments after `--` go to libclang. They give it the kernel's include paths, macros and C
# dialect, so that it sees the structures as the C compiler does.
quiet_cmd_amdgpu_pmu_bindgen = BINDGEN $@
      cmd_amdgpu_pmu_bindgen = $(BINDGEN) $< -o $@ --use-core --with-derive-default --no-layout-tests \
	--ctypes-prefix kernel::ffi --no-debug '.*' --no-doc-comments \
	$(foreach name,$(amdgpu_pmu_functions),--allowlist-function '$(name)') \
	$(foreach name,$(amdgpu_pmu_types),--allowlist-type '$(name)') \
	--allowlist-var 'PERF_PMU_CAP_.*|UMH_WAIT_EXEC' \
	$(foreach name,$(amdgpu_pmu_opaque_types),--opaque-type $(name)) \
	-- -w -nostdinc -fms-extensions -fshort-wchar -funsigned-char -fno-builtin -D__BINDGEN__ \
	$(LINUXINCLUDE) -include $(srctree)/include/linux/compiler_types.h \
	$(filter -D% -std=%,$(KBUILD_CPPFLAGS) $(KBUILD_CFLAGS)) -DMODULE -DKBUILD_MODNAME='"amdgpu_pmu"'

# The layout of the structures depends on the kernel's configuration.
$(obj)/kernel/sys/generated.rs: $(src)/kernel/sys/shim.h $(objtree)/include/generated/autoconf.h FORCE
	$(call if_changed,amdgpu_pmu_bindgen)

$(obj)/kernel/amdgpu_pmu_main.o: $(obj)/kernel/sys/generated.rs

targets += kernel/sys/generated.rs
