#!/bin/bash
# all.sh [NAME...]: runs these guest tests, or all that need no special guest.
[ $# -gt 0 ] || set -- load perf hip chips sharing record metrics profile many kfd fault doctor docs
status=0
for name in "$@"; do
    echo "--- $name, on $(uname -r), at $SECONDS s"
    "/src/tests/guest/${name}_test.sh" || status=1
done
exit $status
