/*
 * Tegula's C library: load a program, plan a call, and run it. Kernels are compiled when first needed, which takes a
 * C++ compiler, NVRTC or an OpenCL driver on the machine that runs them.
 *
 * A function that returns an int gives 0, 1 for an error in the program or its data, or 2 for a wrong call. One that
 * returns a pointer gives NULL if it fails. `tegula_error` then has the message. A NULL handle fails, and keeps the
 * message, so that one test after several steps is enough.
 *
 * A program may be shared between threads; a call serves one thread at a time. Both work in the child of a fork,
 * except on a GPU that the parent has used. Later versions will only add to this file.
 */
#ifndef TEGULA_TEGULA_H
#define TEGULA_TEGULA_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tegula_program tegula_program;
typedef struct tegula_call tegula_call;

/* Element types. A bool is a byte of 0 or 1, and a complex is two floats, the real part first. */
enum {
    TEGULA_BOOL = 1,
    TEGULA_I8,
    TEGULA_I16,
    TEGULA_I32,
    TEGULA_I64,
    TEGULA_U8,
    TEGULA_U16,
    TEGULA_U32,
    TEGULA_U64,
    TEGULA_F32,
    TEGULA_F64,
    TEGULA_C64,
    TEGULA_C128
};

/* Where an array lies. TEGULA_CUDA + n is the CUDA device n. */
enum { TEGULA_HOST = 0, TEGULA_CUDA = 1 };

/* An array, or a scalar if its rank is 0. */
typedef struct tegula_array {
    void* data;
    int32_t type;
    int32_t rank;
    const int64_t* shape;
    const int64_t* strides; /* In bytes; NULL for dense and row-major. */
    int32_t memory;
} tegula_array;

/* Such as "0.1.0". */
const char* tegula_version(void);

/* The message of this thread's latest failure, as the command would print it. It lasts until the next failure. */
const char* tegula_error(void);

/* Reads and checks a .teg file with its imports. */
tegula_program* tegula_load(const char* path);
/* The same from text. `name` stands for the file in messages, and imports are found beside it; it may be NULL. */
tegula_program* tegula_parse(const char* source, const char* name);
/* Its calls stay valid. */
void tegula_free_program(tegula_program* program);

/* A call with no arguments yet. `kernel` may be NULL if the program has only one. */
tegula_call* tegula_new_call(const tegula_program* program, const char* kernel);
void tegula_free_call(tegula_call* call);

/*
 * What is set stays until it is set again. If a setter fails, so does the next plan or run, with the same message.
 *
 * The options are "target", "device", "gpu", "threads" and "schedule", with values as on the command line, or NULL for
 * the default. The target "auto" is CUDA if the first array lies on a GPU, and otherwise the CPU.
 */
int tegula_set_option(tegula_call* call, const char* name, const char* value);
/* A scalar parameter of any type that holds the value, or a size. */
int tegula_set_int(tegula_call* call, const char* name, int64_t value);
int tegula_set_float(tegula_call* call, const char* name, double value);
/* Such as "wrap" or "constant(1)". */
int tegula_set_border(tegula_call* call, const char* name, const char* mode);
/*
 * Each run reads `array->data`, so that must last. It is used in place if it is dense, of the parameter's type and on
 * the device that runs the call, and is converted otherwise. It may be NULL for a plan.
 */
int tegula_set_array(tegula_call* call, const char* name, const tegula_array* array);
/* Memory for a result, of its type and shape. It may be a parameter's. With a NULL `array`, the call has its own. */
int tegula_set_result(tegula_call* call, const char* name, const tegula_array* array);

/* Plans and compiles now, so that a run need not, and works out the results' shapes. Sizes may stand for arrays. */
int tegula_plan(tegula_call* call);
/* The schedule of the plan, as "schedule" takes it, and its predicted time if `seconds` is not NULL. It compiles
 * nothing. The text lasts until the next one of this call. */
const char* tegula_explain(tegula_call* call, double* seconds);
/* Returns when the results are whole. */
int tegula_run(tegula_call* call);

/*
 * Describes a result of the latest plan or run; after a plan it has no data. What it points to lasts until the next
 * plan or run. `name` may be NULL, here and in `tegula_set_result`, if there is only one result.
 */
int tegula_get_result(const tegula_call* call, const char* name, tegula_array* array);

/* Frees the plans, threads and memory that are kept for later runs. */
void tegula_release(void);

#ifdef __cplusplus
}
#endif

#endif
