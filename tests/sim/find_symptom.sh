#!/bin/sh
# usage: find_symptom.sh SIMULATION SYMPTOM
# Succeeds at the first seed that fails with SYMPTOM, a regular expression. A planted fault has side
# effects too, so a seed that fails in another way is passed over.
for seed in $(seq 300); do
    "$1" "$seed" "$seed" | grep -E "failed: .*$2" && exit 0
done
echo "no seed failed with: $2"
exit 1
