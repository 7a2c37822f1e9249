#!/bin/sh
# Fuzzes the readers named, or all, on one core for SECONDS each: run.sh [SECONDS [READER...]]
# Needs deltick on the PATH, cargo-fuzz and a C++ compiler. firmware-adapter/fuzz has the gateway's frames.
set -eu
cd "$(dirname "$0")"
seconds=${1:-40}
[ $# -le 1 ] && set -- "$seconds" tick dot aut layouts framing trace capture suite
shift

mkdir -p corpus/tick corpus/dot corpus/aut corpus/layouts corpus/framing corpus/trace corpus/capture corpus/suite
for model in ../specs/*/*.tick; do
    sed 's,//.*,,' "$model" > "corpus/tick/$(echo "$model" | tr / -).seed"
done
for format in dot aut; do
    deltick export ../specs/three-machines --format $format > corpus/$format/seed
done
for model in payment-box countdown conference; do
    deltick gen $model -o corpus/suite/$model
    deltick run $model --virtual --sessions 1 --steps 30 --seed 1 --record full --out corpus/trace > /dev/null || [ $? = 3 ]
done
deltick export corpus/trace/run-1.trace -o corpus/capture/seed.pcapng

for reader; do
    # The readers have no unsafe code, so a sanitizer would only slow the search.
    READER=$reader RUSTC_BOOTSTRAP=1 cargo fuzz run --fuzz-dir . --sanitizer none --debug-assertions -O --codegen-units 16 \
        readers "corpus/$reader" -- -max_total_time="$seconds" -max_len=8192 -timeout=10 -rss_limit_mb=1024 -print_final_stats=1
done
