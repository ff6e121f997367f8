# make, make install   build and install for the running kernel (or KVER)
# make uninstall       remove it again
# make deb             build the packages gpmu and amdgpu-pmu-dkms
# make wheel           build the Python package, with maturin
# make check           the checks that need only Rust: no root, guest or browser
# make compat          check the library crates against the release, with cargo-semver-checks
#
# These set up their own toolchain and kernels, and change nothing else on this machine:
# make demo            real perf on a simulated GPU, in QEMU
# make test            every check
# make test-oldest     the essential guest tests on Linux 6.12, which it builds first
# make test-debug      stress tests on a kernel with lockdep and KASAN
# make bench           the benchmarks
# make fuzz [TIME=300] [TARGETS="sqtt rgp"]
# make vm [SCRIPT=FILE] [GPU=gfx1201,gfx942]
# make fmt             format the sources

KVER ?= $(shell uname -r)
PREFIX ?= /usr/local
BUILD ?= build
CARGO ?= cargo
MATURIN ?= maturin
CARGO_TARGET_DIR ?= target
GPU ?= gfx1201
export GPU SCRIPT TIME TARGETS

MODULE := $(BUILD)/$(KVER)/amdgpu_pmu.ko
GPMU := $(CARGO_TARGET_DIR)/release/gpmu
INSTALLED_MODULE := $(DESTDIR)/usr/lib/modules/$(KVER)/updates/amdgpu_pmu.ko
# The module starts this path, whatever the prefix.
LAUNCHER := $(DESTDIR)/usr/libexec/amdgpu_pmu/start-agent
UNIT := $(DESTDIR)$(PREFIX)/lib/systemd/system/gpmu-agent.service
EXPORTER := $(DESTDIR)$(PREFIX)/lib/systemd/system/gpmu-exporter.service
RULE := $(DESTDIR)$(PREFIX)/lib/udev/rules.d/70-amdgpu-pmu.rules
SCOPE := $(addprefix $(DESTDIR)$(PREFIX)/,lib/libgpmu_scope.so include/gpmu_scope.h lib/pkgconfig/gpmu-scope.pc lib/cmake/gpmu/gpmu-config.cmake)
MANUAL := $(DESTDIR)$(PREFIX)/share/man/man1
COMPLETIONS := $(addprefix $(DESTDIR)$(PREFIX)/share/,bash-completion/completions/gpmu zsh/site-functions/_gpmu fish/vendor_completions.d/gpmu.fish)
CONFIG := $(DESTDIR)/etc/gpmu/agent.toml

.PHONY: all module gpmu install install-module install-gpmu uninstall deb wheel clean
.PHONY: check compat demo test test-oldest test-debug bench fuzz vm fmt

all: gpmu module

module:
	@scripts/build-module '$(KVER)' '$(BUILD)/$(KVER)'

gpmu:
	@command -v '$(CARGO)' >/dev/null || { echo "gpmu needs cargo 1.85 or later; install the cargo package." >&2; exit 1; }
	$(CARGO) build --release --locked --target-dir '$(CARGO_TARGET_DIR)'

# Installing builds nothing, because root may have another compiler, or none.
install: install-gpmu install-module

install-module:
	@test -f '$(MODULE)' || { echo "The module is not built for $(KVER); run 'make' first." >&2; exit 1; }
	install -D -m 644 '$(MODULE)' '$(INSTALLED_MODULE)'
	$(if $(DESTDIR),,depmod '$(KVER)')

install-gpmu:
	@test -f '$(GPMU)' || { echo "gpmu is not built; run 'make' first." >&2; exit 1; }
	install -D '$(GPMU)' '$(DESTDIR)$(PREFIX)/bin/gpmu'
	install -D -m 644 '$(CARGO_TARGET_DIR)/release/libgpmu_scope.so' '$(word 1,$(SCOPE))'
	install -D -m 644 userspace/capture/scope/include/gpmu_scope.h '$(word 2,$(SCOPE))'
	install -D -m 644 userspace/capture/scope/gpmu-scope.pc '$(word 3,$(SCOPE))'
	install -D -m 644 userspace/capture/scope/gpmu-config.cmake '$(word 4,$(SCOPE))'
	umask 022 && mkdir -p $(dir $(COMPLETIONS)) && '$(GPMU)' man '$(MANUAL)' && \
		'$(GPMU)' completions bash >'$(word 1,$(COMPLETIONS))' && \
		'$(GPMU)' completions zsh >'$(word 2,$(COMPLETIONS))' && \
		'$(GPMU)' completions fish >'$(word 3,$(COMPLETIONS))'
	install -D packaging/start-agent '$(LAUNCHER)'
	install -D -m 644 packaging/gpmu-agent.service '$(UNIT)'
	install -D -m 644 packaging/gpmu-exporter.service '$(EXPORTER)'
	sed -i 's|@PREFIX@|$(PREFIX)|' '$(UNIT)' '$(EXPORTER)' '$(LAUNCHER)'
	install -D -m 644 packaging/70-amdgpu-pmu.rules '$(RULE)'
	test -e '$(CONFIG)' || install -D -m 644 packaging/agent.toml '$(CONFIG)'
	$(if $(DESTDIR),,packaging/reload-system)

# A configuration that has been edited stays.
uninstall:
	$(if $(DESTDIR),,if [ -d /sys/module/amdgpu_pmu ]; then rmmod amdgpu_pmu; fi)
	rm -f '$(INSTALLED_MODULE)' '$(DESTDIR)$(PREFIX)/bin/gpmu' '$(LAUNCHER)' '$(UNIT)' '$(EXPORTER)' '$(RULE)' $(SCOPE)
	rm -f '$(MANUAL)'/gpmu.1 '$(MANUAL)'/gpmu-*.1 $(COMPLETIONS)
	if cmp -s packaging/agent.toml '$(CONFIG)'; then rm '$(CONFIG)'; fi
	for directory in '$(dir $(LAUNCHER))' '$(dir $(CONFIG))' '$(dir $(word 4,$(SCOPE)))'; do rmdir "$$directory" 2>/dev/null || true; done
	$(if $(DESTDIR),,depmod '$(KVER)' && packaging/reload-system)

deb: gpmu
	@CARGO_TARGET_DIR='$(CARGO_TARGET_DIR)' packaging/build-debs '$(BUILD)'

wheel:
	@command -v '$(MATURIN)' >/dev/null || { echo "The wheel needs maturin; run: pip install maturin" >&2; exit 1; }
	$(MATURIN) build --release --target-dir '$(CARGO_TARGET_DIR)' --out '$(BUILD)'

clean:
	rm -rf '$(BUILD)' '$(CARGO_TARGET_DIR)'

check:
	$(CARGO) fmt --all --check
	scripts/packed-idioms.py
	scripts/import-cycles.py
	$(CARGO) clippy --locked --workspace --all-targets --all-features -- -D warnings
	@CARGO='$(CARGO)' scripts/rust-tests

compat:
	@CARGO='$(CARGO)' CARGO_TARGET_DIR='$(CARGO_TARGET_DIR)' scripts/compat

demo test test-oldest test-debug bench fmt:
	@scripts/dev $@

fuzz:
	@scripts/dev fuzz "$$TIME" "$$TARGETS"

vm:
	@scripts/dev vm "$$GPU" "$$SCRIPT"
