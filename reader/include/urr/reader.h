/* Reads urr traces: their calls, the calls' arguments, and the device times of their commands.
 *
 * This is C99, so any compiler and any C++ library can use it. Later versions only add functions,
 * kinds of record, and members at the ends of structs. The library makes every struct.
 *
 * A trace may be used by one thread at a time. Text ends with a zero, and is UTF-8.
 */
#ifndef URR_READER_H
#define URR_READER_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct urr_trace urr_trace;

typedef struct urr_summary {
  uint64_t calls;
  uint64_t launches;
  /* The oneAPI release that was recorded, such as "2025.3"; empty if the trace ends before that. */
  const char* release;
  /* Null for the whole of a run. Otherwise why it ends early: "the program was killed by ...". */
  const char* incomplete_because;
} urr_summary;

/* Times are nanoseconds from the start of the recording. */
typedef struct urr_call {
  /* Both count from 1. */
  uint64_t number;
  uint32_t thread;
  /* Such as "urEnqueueKernelLaunch". */
  const char* function;
  /* Such as "UR_RESULT_SUCCESS". Null if the call never returned; exit_ns is then 0. */
  const char* result;
  /* The demangled name of the kernel that the call names, or null. */
  const char* kernel;
  uint64_t entry_ns;
  uint64_t exit_ns;
} urr_call;

/* A command that the program has come to know as finished. */
typedef struct urr_completion {
  /* The call that submitted it. */
  uint64_t call;
  /* Nonzero if device_ns is known, and if start_ns and end_ns are. */
  int has_duration;
  int has_times;
  uint64_t device_ns;
  /* On the calls' clock. */
  int64_t start_ns;
  int64_t end_ns;
} urr_completion;

/* What urr_next returns. Pass over a positive value that you do not know. */
enum { URR_FAILED = -1, URR_END = 0, URR_CALL = 1, URR_COMPLETION = 2 };

/* Null, with the cause in urr_last_error, if the file is missing, no trace, or of a newer format.
 * A trace that is cut opens, and offers all that precedes the cut. */
urr_trace* urr_open(const char* path);
/* Null does no harm. */
void urr_close(urr_trace* trace);
/* Why the latest function that failed on this thread did so. Valid until another fails. */
const char* urr_last_error(void);

/* Valid until urr_close. */
const urr_summary* urr_get_summary(const urr_trace* trace);

/* Moves to the next record. URR_FAILED means that the file is damaged there, and so that the
 * summary promised more than can be read. After that or URR_END, it goes on returning the same. */
int urr_next(urr_trace* trace);

/* What these return is valid until urr_next. Each gives null at a record of another kind. */
const urr_call* urr_get_call(const urr_trace* trace);
const urr_completion* urr_get_completion(const urr_trace* trace);
/* The call's arguments, as the JSON object that "urr dump --json" prints as "args". */
const char* urr_get_arguments(urr_trace* trace);
/* The bytes behind a parameter of the call, such as "pIL" (SPIR-V) or "pArgValue". Null, with the
 * cause in urr_last_error, if the call holds none there or they are damaged. Valid until urr_next,
 * or until this is called again. */
const void* urr_get_bytes(urr_trace* trace, const char* parameter, size_t* size);

#ifdef __cplusplus
}
#endif

#endif
