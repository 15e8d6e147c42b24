/* The part of TensorFlow's experimental C API that bindings use. */
#ifndef TENSORFLOW_C_C_API_EXPERIMENTAL_H_
#define TENSORFLOW_C_C_API_EXPERIMENTAL_H_

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Changes nothing, as Troupe compiles no machine code. */
void TF_EnableXLACompilation(TF_SessionOptions *options, unsigned char enable);

/* A serialized ConfigProto and RunOptions, which the caller deletes. */
TF_Buffer *TF_CreateConfig(unsigned char enable_xla_compilation, unsigned char gpu_memory_allow_growth,
                           unsigned int num_cpu_devices);
TF_Buffer *TF_CreateRunOptions(unsigned char enable_full_trace);

/* A line for each node, for people to read. The caller gives it to free(). */
const char *TF_GraphDebugString(TF_Graph *graph, size_t *len);

/* Reads a checkpoint's tensors without a graph. `filename` is the checkpoint's prefix. */
typedef struct TF_CheckpointReader TF_CheckpointReader;

TF_CheckpointReader *TF_NewCheckpointReader(const char *filename, TF_Status *status);
void TF_DeleteCheckpointReader(TF_CheckpointReader *reader);
int TF_CheckpointReaderSize(TF_CheckpointReader *reader);
/* The names are sorted, and are the reader's. An index out of range gives NULL. */
const char *TF_CheckpointReaderGetVariable(TF_CheckpointReader *reader, int index);
int TF_CheckpointReaderHasTensor(TF_CheckpointReader *reader, const char *name);
/* For a name that it lacks, these two give 0 and -1. */
TF_DataType TF_CheckpointReaderGetVariableDataType(TF_CheckpointReader *reader, const char *name);
int TF_CheckpointReaderGetVariableNumDims(TF_CheckpointReader *reader, const char *name);
void TF_CheckpointReaderGetVariableShape(TF_CheckpointReader *reader, const char *name, int64_t *dims,
                                         int num_dims, TF_Status *status);
TF_Tensor *TF_CheckpointReaderGetTensor(TF_CheckpointReader *reader, const char *name, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
