// The hash of chunk_hash.hpp, for a device. It is compiled to SPIR-V and to PTX.

#ifdef __NVPTX__
#define CHUNK __nvvm_read_ptx_sreg_ctaid_x()
#define LANE __nvvm_read_ptx_sreg_tid_x()
#define BARRIER() __syncthreads()
#else
#define CHUNK get_group_id(0)
#define LANE get_local_id(0)
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#endif

enum { lanes = 64, row_words = 2 * lanes, rows = 128, passes = 4 };

// In both kernels a work-group hashes one chunk. The chunks lie end to end from the word `first` of
// the memory. Each result has an odd multiple of `salt` added, so it is right only for its launch
// and its place.

// With a work-item for each lane.
kernel void urr_hash_by_lanes(global const uint* memory, ulong first, global const uint* key,
                              ulong salt, global ulong* results) {
  local ulong shares[passes][lanes];
  const size_t chunk = CHUNK;
  const size_t lane = LANE;
  global const uint* words = memory + first + chunk * (rows * row_words);

  ulong sums[passes] = {0};
#pragma unroll 4
  for (size_t row = 0; row < rows; ++row) {
    const uint left = words[row * row_words + lane];
    const uint right = words[row * row_words + lanes + lane];
#pragma unroll
    for (size_t pass = 0; pass < passes; ++pass) {
      const size_t at = (row + pass) * row_words + lane;
      sums[pass] += (ulong)(left + key[at]) * (right + key[at + lanes]);
    }
  }
#pragma unroll
  for (size_t pass = 0; pass < passes; ++pass) shares[pass][lane] = sums[pass];
  BARRIER();

  if (lane >= passes) return;
  const size_t place = chunk * passes + lane;
  ulong sum = salt * (2 * place + 1);
  for (size_t each = 0; each < lanes; ++each) sum += shares[lane][each];
  results[place] = sum;
}

#ifndef __NVPTX__
// With one work-item. A CPU runs this three times as fast as the other.
kernel void urr_hash_by_vectors(global const uint* memory, ulong first, global const uint* key,
                                ulong salt, global ulong* results) {
  const size_t chunk = CHUNK;
  global const uint* words = memory + first + chunk * (rows * row_words);

  ulong8 sums[passes] = {0};
  for (size_t row = 0; row < rows; ++row) {
    for (size_t at = row * row_words; at < row * row_words + lanes; at += 16) {
      const uint16 left = vload16(0, words + at);
      const uint16 right = vload16(0, words + at + lanes);
#pragma unroll
      for (size_t pass = 0; pass < passes; ++pass) {
        global const uint* keys = key + at + pass * row_words;
        const ulong8 a = as_ulong8(left + vload16(0, keys));
        const ulong8 b = as_ulong8(right + vload16(0, keys + lanes));
        sums[pass] += (a & 0xffffffffUL) * (b & 0xffffffffUL) + (a >> 32) * (b >> 32);
      }
    }
  }
#pragma unroll
  for (size_t pass = 0; pass < passes; ++pass) {
    const size_t place = chunk * passes + pass;
    const ulong4 sum = sums[pass].lo + sums[pass].hi;
    results[place] = salt * (2 * place + 1) + sum.x + sum.y + sum.z + sum.w;
  }
}
#endif
