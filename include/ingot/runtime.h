/* The C API of Ingot's runtime: loads a compiled model and runs it.
 *
 *   ingot_module *module = NULL;
 *   ingot_context *context = NULL;
 *   const int64_t shape[] = {1, 3, 224, 224};
 *   ingot_error *error = ingot_module_load_file("resnet.ingot", NULL, &module);
 *   if (!error) error = ingot_context_create(module, NULL, &context);
 *   if (!error) error = ingot_bind_input(context, "x", INGOT_F32, shape, 4, image, sizeof image);
 *   if (!error) error = ingot_bind_output(context, "logits", scores, sizeof scores);
 *   if (!error) error = ingot_run(context);
 *   if (error) fprintf(stderr, "%s\n", ingot_error_message(error));
 *   ingot_error_free(error);
 *   ingot_context_free(context);
 *   ingot_module_free(module);
 *
 * A module is immutable, and any number of threads may share it. A context serves one thread at a
 * time. A module holds native code: load only what you would trust as a shared library.
 *
 * Structures and enumerations grow only at their end. A structure that the caller fills starts with
 * its own size, and zero is every other field's default. One that the runtime fills is only ever
 * handed out by pointer. */

#ifndef INGOT_RUNTIME_H
#define INGOT_RUNTIME_H

/* NOLINTBEGIN: this is C, with C's conventions. */

#include <stddef.h>
#include <stdint.h>

#define INGOT_API __attribute__((visibility("default")))
#define INGOT_CHECKED __attribute__((warn_unused_result))

#ifdef __cplusplus
extern "C" {
#endif

/** The runtime's release, such as "0.1.0". */
INGOT_API const char *ingot_version(void);

/* Errors ---------------------------------------------------------------------------------------*/

/** Why a call failed. Calls return NULL for success; otherwise the caller frees the error. */
typedef struct ingot_error ingot_error;

typedef int32_t ingot_code;
enum {
  INGOT_OK = 0,
  /** A wrong call: an unknown name, an input that does not fit the signature, a short buffer. */
  INGOT_INVALID_ARGUMENT = 1,
  /** Not a module, or a truncated or damaged one. */
  INGOT_INVALID_MODULE = 2,
  /** A sound module that needs a newer runtime, another CPU, another device or a newer driver. */
  INGOT_UNSUPPORTED = 3,
  /** The model refused its data, such as for an index out of range. */
  INGOT_RUN_FAILED = 4,
  INGOT_OUT_OF_MEMORY = 5,
  /** The operating system or a device's driver refused, such as to open a file. */
  INGOT_SYSTEM_ERROR = 6
};

/** INGOT_OK for NULL. */
INGOT_API ingot_code ingot_error_code(const ingot_error *error);
/** Valid until the error is freed, and empty for NULL. It quotes names from the model unescaped. */
INGOT_API const char *ingot_error_message(const ingot_error *error);
/** Accepts NULL, as every function that frees does. */
INGOT_API void ingot_error_free(ingot_error *error);

/* Element types --------------------------------------------------------------------------------*/

typedef int32_t ingot_type;
enum {
  INGOT_BOOL = 0, /**< One byte, holding 0 or 1. */
  INGOT_I8 = 1,
  INGOT_I16 = 2,
  INGOT_I32 = 3,
  INGOT_I64 = 4,
  INGOT_U8 = 5,
  INGOT_U16 = 6,
  INGOT_U32 = 7,
  INGOT_U64 = 8,
  INGOT_F16 = 9,
  INGOT_BF16 = 10,
  INGOT_F32 = 11,
  INGOT_F64 = 12
};

/** The bytes in one element, or zero for an unknown type. */
INGOT_API size_t ingot_type_size(ingot_type type);
/** NumPy's name for the type, such as "float32", or NULL for an unknown type. */
INGOT_API const char *ingot_type_name(ingot_type type);

/* Modules --------------------------------------------------------------------------------------*/

/** A loaded model: its code, its weights and its signature. */
typedef struct ingot_module ingot_module;

enum {
  /** Checks the weights against their checksum. The header and the code are always checked. */
  INGOT_LOAD_VERIFY_WEIGHTS = 1,
  /** Promises that the memory given to ingot_module_load_memory stays unchanged until the module
   *  and its contexts are freed. The weights are then used in place if it is 64-byte aligned. */
  INGOT_LOAD_BORROW_MEMORY = 2,
  /** Runs the code of devices other than the CPU in Ingot's simulator. */
  INGOT_LOAD_SIMULATE = 4,
  /** Accepts replicas although some results mix samples in a way that cannot be combined. Those
   *  come back once for each replica, from ingot_replica_result. */
  INGOT_LOAD_PER_REPLICA = 8
};

typedef struct ingot_load_options {
  size_t size;    /**< sizeof(ingot_load_options) */
  uint64_t flags; /**< Any of INGOT_LOAD_*. */
  /** The GPUs that the module's own are bound to, in order, such as "cuda:1" or "cuda:2,cuda:3".
   *  Likewise its NPU, as "npu:1". NULL means the machine's first. Naming n times as many as the
   *  module has gives n replicas, which share each run's batch; so does "cpu,cpu" for a module that
   *  has only the CPU. */
  const char *devices;
  /** The file to load in place of libcuda.so.1, or with INGOT_LOAD_SIMULATE, the simulator's. */
  const char *cuda_library;
  /** For a model that was compiled with --external-weights, the path of that file. NULL means the
   *  one beside the executable or the library. */
  const char *weights;
} ingot_load_options;

/** Maps a module, or the module inside a standalone executable. The file may be replaced or removed
 *  afterwards, but not written in place. `options` may be NULL. A failure sets `*module` to NULL.
 */
INGOT_API INGOT_CHECKED ingot_error *
ingot_module_load_file(const char *path, const ingot_load_options *options, ingot_module **module);

/** Loads a module from memory of any alignment, and copies what it needs unless told to borrow. */
INGOT_API INGOT_CHECKED ingot_error *ingot_module_load_memory(const void *data, size_t bytes,
                                                              const ingot_load_options *options,
                                                              ingot_module **module);

/** Contexts keep their module alive, so the two may be freed in either order. */
INGOT_API void ingot_module_free(ingot_module *module);

/** In a signature's shape, an extent that is known only at run time. */
#define INGOT_DYNAMIC (-1)

/** An input or an output as the signature declares it. */
typedef struct ingot_tensor_info {
  const char *name;
  ingot_type type;
  size_t rank;
  /** For each axis, its size or INGOT_DYNAMIC. */
  const int64_t *shape;
  /** For each axis, the index of the symbol that it equals, or -1. */
  const int64_t *symbols;
  /** For each axis, the extent as people read it: "3", "batch" or "2*seq". */
  const char *const *extents;
  /** The index of the module's device on which the model uses it. Memory elsewhere is copied. */
  size_t device;
  /** Whether it is an output that INGOT_LOAD_PER_REPLICA leaves uncombined. */
  int per_replica;
} ingot_tensor_info;

/** A size that the inputs decide. Its bounds are inclusive. */
typedef struct ingot_symbol_info {
  const char *name;
  int64_t min;
  int64_t max;
} ingot_symbol_info;

/** A device that the module is loaded on: first the CPU, then those of each replica in turn. */
typedef struct ingot_device_info {
  const char *name;  /**< "cpu", or such as "cuda:1" or "npu:0". */
  const char *model; /**< Such as "NVIDIA H100 PCIe"; for the CPU, what the code was tuned for. */
  int simulated;     /**< Whether a simulator stands in for it. */
} ingot_device_info;

/* What these return lives until the module is freed. An index out of range gives NULL. */
INGOT_API size_t ingot_module_input_count(const ingot_module *module);
INGOT_API size_t ingot_module_output_count(const ingot_module *module);
INGOT_API size_t ingot_module_symbol_count(const ingot_module *module);
INGOT_API size_t ingot_module_device_count(const ingot_module *module);
INGOT_API size_t ingot_module_replica_count(const ingot_module *module);
INGOT_API const ingot_tensor_info *ingot_module_input(const ingot_module *module, size_t index);
INGOT_API const ingot_tensor_info *ingot_module_output(const ingot_module *module, size_t index);
INGOT_API const ingot_symbol_info *ingot_module_symbol(const ingot_module *module, size_t index);
INGOT_API const ingot_device_info *ingot_module_device(const ingot_module *module, size_t index);

/** Identifies the source model: an ONNX model's graph and weights, or a PyTorch model's graph. For
 *  every format, the metadata "graph_hash" and "weights_hash" cover one each. */
INGOT_API const char *ingot_module_fingerprint(const ingot_module *module);
/** How nested arguments and results are made of the inputs and outputs, as JSON; or NULL. */
INGOT_API const char *ingot_module_structure(const ingot_module *module);
INGOT_API size_t ingot_module_metadata_count(const ingot_module *module);
INGOT_API const char *ingot_module_metadata_key(const ingot_module *module, size_t index);
/** A key may repeat, so this is the way to every value. */
INGOT_API const char *ingot_module_metadata_value(const ingot_module *module, size_t index);
/** The first value under `key`, or NULL if there is none. The model's own metadata, such as its
 *  class names, has "model." before each key. */
INGOT_API const char *ingot_module_metadata(const ingot_module *module, const char *key);

/* Contexts -------------------------------------------------------------------------------------*/

/** What one stream of calls needs: bindings, working memory and threads. */
typedef struct ingot_context ingot_context;

#define INGOT_MAX_THREADS 1024

enum {
  /** Launches every kernel by itself in every run, and records no CUDA graph. */
  INGOT_CONTEXT_NO_GRAPHS = 1,
  /** Times every launch and copy, for ingot_profile and ingot_profile_step. Each then runs to its
   *  end before the next starts, and no CUDA graph is recorded. */
  INGOT_CONTEXT_PROFILE = 2
};

typedef struct ingot_context_options {
  size_t size; /**< sizeof(ingot_context_options) */
  /** How many threads run the model, the caller's included. Zero means one for each core that the
   *  process may use, going by its affinity mask and its container's quota. Replicas
   *  divide them, and have at least one each. */
  size_t threads;
  uint64_t flags; /**< Any of INGOT_CONTEXT_*. */
} ingot_context_options;

/** `options` may be NULL. A failure sets `*context` to NULL. */
INGOT_API INGOT_CHECKED ingot_error *ingot_context_create(const ingot_module *module,
                                                          const ingot_context_options *options,
                                                          ingot_context **context);
INGOT_API void ingot_context_free(ingot_context *context);
INGOT_API size_t ingot_context_threads(const ingot_context *context);
/** Forgets the state that a model compiled with --state keeps from run to run, such as its
 *  key/value cache. Bindings and memory stay. A run that fails leaves the state as it was. */
INGOT_API void ingot_context_reset(ingot_context *context);

/** Binds an input to `bytes` of dense, row-major data of any alignment. The shape is copied; the
 *  data is read by every run until the input is bound again. A failure leaves the input unbound. */
INGOT_API INGOT_CHECKED ingot_error *ingot_bind_input(ingot_context *context, const char *name,
                                                      ingot_type type, const int64_t *shape,
                                                      size_t rank, const void *data, size_t bytes);
INGOT_API INGOT_CHECKED ingot_error *ingot_bind_input_at(ingot_context *context, size_t index,
                                                         ingot_type type, const int64_t *shape,
                                                         size_t rank, const void *data,
                                                         size_t bytes);

/** Has runs write an output to `data`, which has room for `bytes`, needs no alignment, and overlaps
 *  no input or other output. NULL and zero bytes return the output to the context's own storage. */
INGOT_API INGOT_CHECKED ingot_error *ingot_bind_output(ingot_context *context, const char *name,
                                                       void *data, size_t bytes);
INGOT_API INGOT_CHECKED ingot_error *ingot_bind_output_at(ingot_context *context, size_t index,
                                                          void *data, size_t bytes);

/** As the four above, for memory on one of the module's GPUs. Memory that is aligned to 16 bytes
 *  and lies on the tensor's own device is used in place. */
INGOT_API INGOT_CHECKED ingot_error *ingot_bind_device_input(ingot_context *context,
                                                             const char *name, ingot_type type,
                                                             const int64_t *shape, size_t rank,
                                                             const void *data, size_t bytes);
INGOT_API INGOT_CHECKED ingot_error *ingot_bind_device_input_at(ingot_context *context,
                                                                size_t index, ingot_type type,
                                                                const int64_t *shape, size_t rank,
                                                                const void *data, size_t bytes);
INGOT_API INGOT_CHECKED ingot_error *
ingot_bind_device_output(ingot_context *context, const char *name, void *data, size_t bytes);
INGOT_API INGOT_CHECKED ingot_error *
ingot_bind_device_output_at(ingot_context *context, size_t index, void *data, size_t bytes);

/** Has runs do their work in `stream`, a CUstream or cudaStream_t of one of the module's GPUs,
 *  after what is already in it. It must live while it is set. With NULL, as at first, a run follows
 *  the default stream if any device memory is bound, and otherwise has a stream of its own. */
INGOT_API INGOT_CHECKED ingot_error *ingot_context_set_stream(ingot_context *context, void *stream);

/** Runs the model to its end, on every device. It allocates only when it needs more memory than any
 *  earlier run did. After a failure the outputs' contents are undefined, and the context can run
 *  again. */
INGOT_API INGOT_CHECKED ingot_error *ingot_run(ingot_context *context);

/** An output as a run produced it. */
typedef struct ingot_tensor {
  ingot_type type;
  size_t rank;
  const int64_t *shape;
  const void *data; /**< The bound or allocated memory, or else the context's own. */
  size_t bytes;
  int on_device; /**< Whether `data` is device memory. The context's own never is. */
} ingot_tensor;

/** An output of the last run, valid until the next one. NULL if the last run did not succeed or
 *  there is no such output. */
INGOT_API const ingot_tensor *ingot_result(const ingot_context *context, const char *name);
INGOT_API const ingot_tensor *ingot_result_at(const ingot_context *context, size_t index);

/** The same for one replica's share of the batch, before results are gathered. NULL also for a
 *  replica that had no share, which only those at the end can be. With several replicas, this is
 *  the only way to an output that is `per_replica`, which cannot be bound either. */
INGOT_API const ingot_tensor *ingot_replica_result(const ingot_context *context, size_t replica,
                                                   size_t index);

typedef struct ingot_launch {
  int64_t device;           /**< One of the module's logical devices; 0 is the host. */
  int64_t kernel;           /**< Counts that device's kernels, in the order of `--emit plan`. */
  int64_t start_ns, end_ns; /**< On the system's monotonic clock. */
} ingot_launch;

/** The launches that `replica` made in its last run, in order, and valid until the next. Sets
 *  `*count`, which is 0 without INGOT_CONTEXT_PROFILE or if there is no such replica. */
INGOT_API const ingot_launch *ingot_profile(const ingot_context *context, size_t replica,
                                            size_t *count);

/** A place in the module that launches a kernel. One kernel may serve many. */
typedef struct ingot_site_info {
  const char *kernel;   /**< Its name in `--emit plan`. */
  const char *operands; /**< The types that its main op reads, or else those that it writes. */
  /** The names of the model's nodes that it computes, the main one first. */
  const char *const *layers;
  size_t layer_count;
  /** Of the main one, such as "encoder.fc1" and "net.py:42". Empty if the model does not say. */
  const char *module_path;
  const char *source;
} ingot_site_info;

/** Lives until the module is freed. NULL for an index out of range, as every index is for a module
 *  of an earlier compiler. */
INGOT_API const ingot_site_info *ingot_module_site(const ingot_module *module, size_t index);

/** The launches that one visit of a site makes, or one copy. */
typedef struct ingot_step {
  int64_t device;        /**< The logical device that runs the kernel, or receives the copy. */
  int64_t source_device; /**< The one that a copy reads; otherwise `device`. */
  int64_t kernel;        /**< That of its first ingot_launch, or -1 for a copy. */
  int64_t site;          /**< An index for ingot_module_site, or -1. */
  int64_t start_ns, end_ns;
  /** For the sizes of this run, or -1 if unknown. `bytes` counts once what it reads and writes, of
   *  which `weight_bytes` are the module's own. */
  double multiply_adds, bytes, weight_bytes;
} ingot_step;

/** What `replica` did in its last run, in order, and valid until the next. NULL past the last step,
 *  and without INGOT_CONTEXT_PROFILE. */
INGOT_API const ingot_step *ingot_profile_step(const ingot_context *context, size_t replica,
                                               size_t index);

/** Gives memory for `output`, whose `data` is not set yet, on the terms of ingot_bind_output. It
 *  sets `*on_device` for memory on a GPU. NULL fails the run. It must not use the context. */
typedef void *(*ingot_allocator)(void *user, size_t index, const ingot_tensor *output,
                                 int *on_device);

/** Has each run call `allocate`, on the calling thread, once for every output that is neither bound
 *  nor empty, as soon as its shape is known. The memory stays the caller's, also if the run fails.
 *  NULL returns those outputs to the context's own storage. */
INGOT_API void ingot_context_set_allocator(ingot_context *context, ingot_allocator allocate,
                                           void *user);

#ifdef __cplusplus
}
#endif

/* NOLINTEND */

#endif /* INGOT_RUNTIME_H */
