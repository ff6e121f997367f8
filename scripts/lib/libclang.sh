# shellcheck shell=bash
# bindgen loads the newest libclang that it finds. Before 0.72.1 it gives empty structures with
# libclang 22 or later, so name an older one where there is one.

if [ -z "${LIBCLANG_PATH:-}" ] &&
    ! printf '0.72.1\n%s\n' "$("${BINDGEN:-bindgen}" --version 2>/dev/null | cut -d ' ' -f 2)" | sort -C -V; then
    for library in /usr/lib/llvm-{21..15}/lib/libclang-*.so.1; do
        if [ -e "$library" ]; then
            export LIBCLANG_PATH=$library
            break
        fi
    done
fi
