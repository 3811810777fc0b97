#!/usr/bin/env bash
# Rebuilds the PTX and the cubins here.
set -euo pipefail
cd "$(dirname "$0")"
tools=$(../../../../.ci/cuda-tools)
assemble() { "$tools/ptxas" -w -arch="$1" "$2" -o "$3.cubin"; }
# compile ISA SOURCE NAME [FLAG...] makes NAME.cubin; with_ptx keeps NAME.ptx too.
compile() { "$tools/nvcc" -w -Wno-deprecated-gpu-targets -arch="$1" -cubin "$2" -o "$3.cubin" "${@:4}"; }
with_ptx() {
  "$tools/nvcc" -w -arch="$1" -ptx "$2" -o "$3.ptx" "${@:4}"
  sed -i '/^\/\/\|^\s*$/d' "$3.ptx"
  assemble "$1" "$3.ptx" "$3"
}
compile sm_90 warp_exchange.cu times_3 -DK=3
compile sm_90 warp_exchange.cu times_5 -DK=5
compile sm_80 shared_grows.cu small -DWORDS=64 -DBUG=0
compile sm_80 shared_grows.cu large -DWORDS=320 -DBUG=0
compile sm_80 shared_grows.cu large_and_wrong -DWORDS=320 -DBUG=1000
with_ptx sm_90 special_register.cu smid '-DR="%%smid"'
with_ptx sm_90 special_register.cu nsmid '-DR="%%nsmid"'
compile sm_90 special_register.cu constant '-DR="12345"'
compile sm_90 special_register.cu one '-DR="1"'
for name in async_copy idioms; do with_ptx sm_80 $name.cu $name; done
for name in neighbours local_array wmma_stride ordering; do with_ptx sm_90 $name.cu $name; done
assemble sm_90 two_way_loop.ptx two_way_loop
assemble sm_75 ../runs/target_sm13.ptx target_sm13
sed 's/add.f32 %f7, %f6/add.f32 %f7, %f4/' select_then_add.ptx >fused.ptx
assemble sm_90 fused.ptx fused
rm fused.ptx
