/* TensorFlow's C interface: graphs, and the sessions that run them.
 *
 * A function that can fail takes a TF_Status. What TF_New* returns is the caller's, to pass to TF_Delete*.
 * A `proto` is a serialized protocol buffer. A TF_Buffer that receives one must be empty. */
#ifndef TENSORFLOW_C_C_API_H_
#define TENSORFLOW_C_C_API_H_

#include "tensorflow/c/c_api_macros.h"
#include "tensorflow/c/tf_attrtype.h"
#include "tensorflow/c/tf_buffer.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"
#include "tensorflow/c/tf_tensor.h"
#include "tensorflow/c/tf_tstring.h"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct TF_ApiDefMap TF_ApiDefMap;
typedef struct TF_DeprecatedSession TF_DeprecatedSession;
typedef struct TF_DeviceList TF_DeviceList;
typedef struct TF_Function TF_Function;
typedef struct TF_FunctionOptions TF_FunctionOptions;
typedef struct TF_Graph TF_Graph;
typedef struct TF_ImportGraphDefOptions TF_ImportGraphDefOptions;
typedef struct TF_ImportGraphDefResults TF_ImportGraphDefResults;
typedef struct TF_Library TF_Library;
typedef struct TF_Operation TF_Operation;
typedef struct TF_OperationDescription TF_OperationDescription;
typedef struct TF_Server TF_Server;
typedef struct TF_Session TF_Session;
typedef struct TF_SessionOptions TF_SessionOptions;

/* One input of an operation. */
typedef struct TF_Input {
    TF_Operation *oper;
    int index;
} TF_Input;

/* One output of an operation. */
typedef struct TF_Output {
    TF_Operation *oper;
    int index;
} TF_Output;

typedef struct TF_StringView {
    const char *data;
    size_t len;
} TF_StringView;

/* The version of TensorFlow that this library stands in for, and a suffix. */
const char *TF_Version(void);
/* Replaces the value of `to` with that of a TensorProto. */
void TF_TensorFromProto(const TF_Buffer *from, TF_Tensor *to, TF_Status *status);

/* Graphs. Their operations live as long as they do, and a session keeps its graph alive. */

TF_Graph *TF_NewGraph(void);
void TF_DeleteGraph(TF_Graph *graph);
TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *oper_name);
/* Start with *pos at 0. NULL after the last. */
TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *pos);
void TF_GraphToGraphDef(TF_Graph *graph, TF_Buffer *output_graph_def, TF_Status *status);
void TF_GraphGetOpDef(TF_Graph *graph, const char *op_name, TF_Buffer *output_op_def, TF_Status *status);
void TF_GraphVersions(TF_Graph *graph, TF_Buffer *output_version_def, TF_Status *status);
/* An unknown rank or size is -1. */
void TF_GraphSetTensorShape(TF_Graph *graph, TF_Output output, const int64_t *dims, int num_dims,
                            TF_Status *status);
int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status);
void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims, int num_dims,
                            TF_Status *status);
/* Whether the output needs no feed and no state; if so, *result is the caller's. */
unsigned char TF_TryEvaluateConstant(TF_Graph *graph, TF_Output output, TF_Tensor **result,
                                     TF_Status *status);

/* Adding an operation. TF_FinishOperation frees the description, even when it fails. */

TF_OperationDescription *TF_NewOperationLocked(TF_Graph *graph, const char *op_type, const char *oper_name);
TF_OperationDescription *TF_NewOperation(TF_Graph *graph, const char *op_type, const char *oper_name);
void TF_SetDevice(TF_OperationDescription *desc, const char *device);
void TF_AddInput(TF_OperationDescription *desc, TF_Output input);
void TF_AddInputList(TF_OperationDescription *desc, const TF_Output *inputs, int num_inputs);
void TF_AddControlInput(TF_OperationDescription *desc, TF_Operation *input);
void TF_ColocateWith(TF_OperationDescription *desc, TF_Operation *op);
void TF_SetAttrString(TF_OperationDescription *desc, const char *attr_name, const void *value, size_t length);
void TF_SetAttrStringList(TF_OperationDescription *desc, const char *attr_name, const void *const *values,
                          const size_t *lengths, int num_values);
void TF_SetAttrInt(TF_OperationDescription *desc, const char *attr_name, int64_t value);
void TF_SetAttrIntList(TF_OperationDescription *desc, const char *attr_name, const int64_t *values,
                       int num_values);
void TF_SetAttrFloat(TF_OperationDescription *desc, const char *attr_name, float value);
void TF_SetAttrFloatList(TF_OperationDescription *desc, const char *attr_name, const float *values,
                         int num_values);
void TF_SetAttrBool(TF_OperationDescription *desc, const char *attr_name, unsigned char value);
void TF_SetAttrBoolList(TF_OperationDescription *desc, const char *attr_name, const unsigned char *values,
                        int num_values);
void TF_SetAttrType(TF_OperationDescription *desc, const char *attr_name, TF_DataType value);
void TF_SetAttrTypeList(TF_OperationDescription *desc, const char *attr_name, const TF_DataType *values,
                        int num_values);
void TF_SetAttrPlaceholder(TF_OperationDescription *desc, const char *attr_name, const char *placeholder);
void TF_SetAttrFuncName(TF_OperationDescription *desc, const char *attr_name, const char *value,
                        size_t length);
void TF_SetAttrShape(TF_OperationDescription *desc, const char *attr_name, const int64_t *dims, int num_dims);
void TF_SetAttrShapeList(TF_OperationDescription *desc, const char *attr_name, const int64_t *const *dims,
                         const int *num_dims, int num_shapes);
void TF_SetAttrTensorShapeProto(TF_OperationDescription *desc, const char *attr_name, const void *proto,
                                size_t proto_len, TF_Status *status);
void TF_SetAttrTensorShapeProtoList(TF_OperationDescription *desc, const char *attr_name,
                                    const void *const *protos, const size_t *proto_lens, int num_shapes,
                                    TF_Status *status);
void TF_SetAttrTensor(TF_OperationDescription *desc, const char *attr_name, TF_Tensor *value,
                      TF_Status *status);
void TF_SetAttrTensorList(TF_OperationDescription *desc, const char *attr_name, TF_Tensor *const *values,
                          int num_values, TF_Status *status);
void TF_SetAttrValueProto(TF_OperationDescription *desc, const char *attr_name, const void *proto,
                          size_t proto_len, TF_Status *status);
TF_Operation *TF_FinishOperationLocked(TF_OperationDescription *desc, TF_Status *status);
TF_Operation *TF_FinishOperation(TF_OperationDescription *desc, TF_Status *status);

/* Inspecting an operation. */

const char *TF_OperationName(TF_Operation *oper);
const char *TF_OperationOpType(TF_Operation *oper);
const char *TF_OperationDevice(TF_Operation *oper);
int TF_OperationNumOutputs(TF_Operation *oper);
TF_DataType TF_OperationOutputType(TF_Output oper_out);
int TF_OperationOutputListLength(TF_Operation *oper, const char *arg_name, TF_Status *status);
int TF_OperationNumInputs(TF_Operation *oper);
TF_DataType TF_OperationInputType(TF_Input oper_in);
int TF_OperationInputListLength(TF_Operation *oper, const char *arg_name, TF_Status *status);
TF_Output TF_OperationInput(TF_Input oper_in);
void TF_OperationAllInputs(TF_Operation *oper, TF_Output *inputs, int max_inputs);
int TF_OperationOutputNumConsumers(TF_Output oper_out);
int TF_OperationOutputConsumers(TF_Output oper_out, TF_Input *consumers, int max_consumers);
int TF_OperationNumControlInputs(TF_Operation *oper);
int TF_OperationGetControlInputs(TF_Operation *oper, TF_Operation **control_inputs, int max_control_inputs);
int TF_OperationNumControlOutputs(TF_Operation *oper);
int TF_OperationGetControlOutputs(TF_Operation *oper, TF_Operation **control_outputs,
                                  int max_control_outputs);
void TF_OperationToNodeDef(TF_Operation *oper, TF_Buffer *output_node_def, TF_Status *status);

typedef struct TF_AttrMetadata {
    unsigned char is_list;
    int64_t list_size; /* -1 unless it is a list */
    TF_AttrType type;
    int64_t total_size; /* the bytes of its strings, or the dimensions of its shapes; else -1 */
} TF_AttrMetadata;

int TF_OperationGetNumAttrs(TF_Operation *oper);
int TF_OperationGetAttrNameLength(TF_Operation *oper, int i);
void TF_OperationGetAttrName(TF_Operation *oper, int i, char *output, TF_Status *status);
TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation *oper, const char *attr_name, TF_Status *status);
void TF_OperationGetAttrString(TF_Operation *oper, const char *attr_name, void *value, size_t max_length,
                               TF_Status *status);
void TF_OperationGetAttrStringList(TF_Operation *oper, const char *attr_name, void **values, size_t *lengths,
                                   int max_values, void *storage, size_t storage_size, TF_Status *status);
void TF_OperationGetAttrInt(TF_Operation *oper, const char *attr_name, int64_t *value, TF_Status *status);
void TF_OperationGetAttrIntList(TF_Operation *oper, const char *attr_name, int64_t *values, int max_values,
                                TF_Status *status);
void TF_OperationGetAttrFloat(TF_Operation *oper, const char *attr_name, float *value, TF_Status *status);
void TF_OperationGetAttrFloatList(TF_Operation *oper, const char *attr_name, float *values, int max_values,
                                  TF_Status *status);
void TF_OperationGetAttrBool(TF_Operation *oper, const char *attr_name, unsigned char *value,
                             TF_Status *status);
void TF_OperationGetAttrBoolList(TF_Operation *oper, const char *attr_name, unsigned char *values,
                                 int max_values, TF_Status *status);
void TF_OperationGetAttrType(TF_Operation *oper, const char *attr_name, TF_DataType *value,
                             TF_Status *status);
void TF_OperationGetAttrTypeList(TF_Operation *oper, const char *attr_name, TF_DataType *values,
                                 int max_values, TF_Status *status);
void TF_OperationGetAttrShape(TF_Operation *oper, const char *attr_name, int64_t *value, int num_dims,
                              TF_Status *status);
void TF_OperationGetAttrShapeList(TF_Operation *oper, const char *attr_name, int64_t **dims, int *num_dims,
                                  int num_shapes, int64_t *storage, int storage_size, TF_Status *status);
void TF_OperationGetAttrTensorShapeProto(TF_Operation *oper, const char *attr_name, TF_Buffer *value,
                                         TF_Status *status);
void TF_OperationGetAttrTensorShapeProtoList(TF_Operation *oper, const char *attr_name, TF_Buffer **values,
                                             int max_values, TF_Status *status);
void TF_OperationGetAttrTensor(TF_Operation *oper, const char *attr_name, TF_Tensor **value,
                               TF_Status *status);
void TF_OperationGetAttrTensorList(TF_Operation *oper, const char *attr_name, TF_Tensor **values,
                                   int max_values, TF_Status *status);
void TF_OperationGetAttrValueProto(TF_Operation *oper, const char *attr_name, TF_Buffer *output_attr_value,
                                   TF_Status *status);

/* Changing an operation that is already in a graph. */

void TF_UpdateEdge(TF_Graph *graph, TF_Output new_src, TF_Input dst, TF_Status *status);
void TF_AddOperationControlInput(TF_Graph *graph, TF_Operation *op, TF_Operation *input);
void TF_RemoveAllControlInputs(TF_Graph *graph, TF_Operation *op);
void TF_SetAttr(TF_Graph *graph, TF_Operation *op, const char *attr_name, TF_Buffer *attr_value_proto,
                TF_Status *status);
void TF_ClearAttr(TF_Graph *graph, TF_Operation *op, const char *attr_name, TF_Status *status);
void TF_SetFullType(TF_Graph *graph, TF_Operation *op, const TF_Buffer *full_type_proto);
void TF_SetRequestedDevice(TF_Graph *graph, TF_Operation *op, const char *device);
void TF_SetRequireShapeInferenceFns(TF_Graph *graph, bool require);
TF_Buffer *TF_GetHandleShapeAndType(TF_Graph *graph, TF_Output output);
void TF_SetHandleShapeAndType(TF_Graph *graph, TF_Output output, const void *proto, size_t proto_len,
                              TF_Status *status);
void TF_AddWhileInputHack(TF_Graph *graph, TF_Output new_src, TF_Operation *dst, TF_Status *status);

/* Importing a GraphDef. The arrays that results hand out belong to the results. */

TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void);
void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *opts);
void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *opts, const char *prefix);
void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions *opts, const char *device);
void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions *opts, unsigned char uniquify_names);
void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions *opts, unsigned char uniquify_prefix);
void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions *opts, const char *src_name,
                                             int src_index, TF_Output dst);
void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions *opts, const char *src_name,
                                                    TF_Operation *dst);
void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions *opts, TF_Operation *oper);
void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions *opts, const char *oper_name,
                                             int index);
int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions *opts);
void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions *opts, const char *oper_name);
int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions *opts);
TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(TF_Graph *graph, const TF_Buffer *graph_def,
                                                            const TF_ImportGraphDefOptions *options,
                                                            TF_Status *status);
TF_ImportGraphDefResults *
TF_GraphImportGraphDefWithResultsNoSerialization(TF_Graph *graph, const TF_Buffer *graph_def,
                                                 const TF_ImportGraphDefOptions *options, TF_Status *status);
void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph *graph, const TF_Buffer *graph_def,
                                             const TF_ImportGraphDefOptions *options,
                                             TF_Output *return_outputs, int num_return_outputs,
                                             TF_Status *status);
void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *graph_def,
                            const TF_ImportGraphDefOptions *options, TF_Status *status);
void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults *results, int *num_outputs,
                                           TF_Output **outputs);
void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults *results, int *num_opers,
                                              TF_Operation ***opers);
void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults *results,
                                                        int *num_missing_unused_input_mappings,
                                                        const char ***src_names, int **src_indexes);
void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults *results);

/* Loops. Build the condition and the body in their graphs, set `cond_output`, `body_outputs` and `name`, and
 * then finish or abort. */

typedef struct TF_WhileParams {
    const int ninputs;
    TF_Graph *const cond_graph;
    const TF_Output *const cond_inputs;
    TF_Output cond_output;
    TF_Graph *const body_graph;
    const TF_Output *const body_inputs;
    TF_Output *const body_outputs;
    const char *name;
} TF_WhileParams;

TF_WhileParams TF_NewWhile(TF_Graph *g, TF_Output *inputs, int ninputs, TF_Status *status);
void TF_FinishWhile(const TF_WhileParams *params, TF_Status *status, TF_Output *outputs);
void TF_AbortWhile(const TF_WhileParams *params);

/* Gradients. dy[i] becomes the derivative of the sum of `y` by x[i]. `dx` weighs each `y`; NULL means ones.
 */

void TF_AddGradients(TF_Graph *g, TF_Output *y, int ny, TF_Output *x, int nx, TF_Output *dx,
                     TF_Status *status, TF_Output *dy);
void TF_AddGradientsWithPrefix(TF_Graph *g, const char *prefix, TF_Output *y, int ny, TF_Output *x, int nx,
                               TF_Output *dx, TF_Status *status, TF_Output *dy);

/* Functions. */

TF_Function *TF_GraphToFunction(const TF_Graph *fn_body, const char *fn_name,
                                unsigned char append_hash_to_fn_name, int num_opers,
                                const TF_Operation *const *opers, int ninputs, const TF_Output *inputs,
                                int noutputs, const TF_Output *outputs, const char *const *output_names,
                                const TF_FunctionOptions *opts, const char *description, TF_Status *status);
TF_Function *TF_GraphToFunctionWithControlOutputs(
    const TF_Graph *fn_body, const char *fn_name, unsigned char append_hash_to_fn_name, int num_opers,
    const TF_Operation *const *opers, int ninputs, const TF_Output *inputs, int noutputs,
    const TF_Output *outputs, const char *const *output_names, int ncontrol_outputs,
    const TF_Operation *const *control_outputs, const char *const *control_output_names,
    const TF_FunctionOptions *opts, const char *description, TF_Status *status);
const char *TF_FunctionName(TF_Function *func);
void TF_FunctionToFunctionDef(TF_Function *func, TF_Buffer *output_func_def, TF_Status *status);
TF_Function *TF_FunctionImportFunctionDef(const void *proto, size_t proto_len, TF_Status *status);
void TF_FunctionSetAttrValueProto(TF_Function *func, const char *attr_name, const void *proto,
                                  size_t proto_len, TF_Status *status);
void TF_FunctionGetAttrValueProto(TF_Function *func, const char *attr_name, TF_Buffer *output_attr_value,
                                  TF_Status *status);
void TF_DeleteFunction(TF_Function *func);
void TF_GraphCopyFunction(TF_Graph *g, const TF_Function *func, const TF_Function *grad, TF_Status *status);
int TF_GraphNumFunctions(TF_Graph *g);
int TF_GraphGetFunctions(TF_Graph *g, TF_Function **funcs, int max_func, TF_Status *status);

/* Sessions. Many threads may run one at once. Feeds stay the caller's, and fetches become the caller's. */

TF_SessionOptions *TF_NewSessionOptions(void);
void TF_SetTarget(TF_SessionOptions *options, const char *target);
/* Takes a ConfigProto. */
void TF_SetConfig(TF_SessionOptions *options, const void *proto, size_t proto_len, TF_Status *status);
void TF_DeleteSessionOptions(TF_SessionOptions *options);

TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *opts, TF_Status *status);
/* `graph` must be empty. `run_options` and `meta_graph_def` may be NULL. */
TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *session_options,
                                         const TF_Buffer *run_options, const char *export_dir,
                                         const char *const *tags, int tags_len, TF_Graph *graph,
                                         TF_Buffer *meta_graph_def, TF_Status *status);
void TF_ExtendSession(TF_Session *session, TF_Status *status);
void TF_CloseSession(TF_Session *session, TF_Status *status);
void TF_DeleteSession(TF_Session *session, TF_Status *status);
/* `run_options` and `run_metadata` may be NULL. After a failure every output is NULL. */
void TF_SessionRun(TF_Session *session, const TF_Buffer *run_options, const TF_Output *inputs,
                   TF_Tensor *const *input_values, int ninputs, const TF_Output *outputs,
                   TF_Tensor **output_values, int noutputs, const TF_Operation *const *target_opers,
                   int ntargets, TF_Buffer *run_metadata, TF_Status *status);
/* A partial run is one step, fed and fetched over several calls. */
void TF_SessionPRunSetup(TF_Session *session, const TF_Output *inputs, int ninputs, const TF_Output *outputs,
                         int noutputs, const TF_Operation *const *target_opers, int ntargets,
                         const char **handle, TF_Status *status);
void TF_SessionPRun(TF_Session *session, const char *handle, const TF_Output *inputs,
                    TF_Tensor *const *input_values, int ninputs, const TF_Output *outputs,
                    TF_Tensor **output_values, int noutputs, const TF_Operation *const *target_opers,
                    int ntargets, TF_Status *status);
void TF_DeletePRunHandle(const char *handle);
/* Drops the variables, queues and tables in these containers. */
void TF_Reset(const TF_SessionOptions *opt, const char **containers, int ncontainers, TF_Status *status);

TF_DeviceList *TF_SessionListDevices(TF_Session *session, TF_Status *status);
void TF_DeleteDeviceList(TF_DeviceList *list);
int TF_DeviceListCount(const TF_DeviceList *list);
const char *TF_DeviceListName(const TF_DeviceList *list, int index, TF_Status *status);
const char *TF_DeviceListType(const TF_DeviceList *list, int index, TF_Status *status);
int64_t TF_DeviceListMemoryBytes(const TF_DeviceList *list, int index, TF_Status *status);
uint64_t TF_DeviceListIncarnation(const TF_DeviceList *list, int index, TF_Status *status);

/* The older sessions, which take GraphDefs and name tensors by strings. */

TF_DeprecatedSession *TF_NewDeprecatedSession(const TF_SessionOptions *options, TF_Status *status);
void TF_CloseDeprecatedSession(TF_DeprecatedSession *session, TF_Status *status);
void TF_DeleteDeprecatedSession(TF_DeprecatedSession *session, TF_Status *status);
TF_DeviceList *TF_DeprecatedSessionListDevices(TF_DeprecatedSession *session, TF_Status *status);
void TF_ExtendGraph(TF_DeprecatedSession *session, const void *proto, size_t proto_len, TF_Status *status);
void TF_Run(TF_DeprecatedSession *session, const TF_Buffer *run_options, const char **input_names,
            TF_Tensor **inputs, int ninputs, const char **output_names, TF_Tensor **outputs, int noutputs,
            const char **target_oper_names, int ntargets, TF_Buffer *run_metadata, TF_Status *status);
void TF_PRunSetup(TF_DeprecatedSession *session, const char **input_names, int ninputs,
                  const char **output_names, int noutputs, const char **target_oper_names, int ntargets,
                  const char **handle, TF_Status *status);
void TF_PRun(TF_DeprecatedSession *session, const char *handle, const char **input_names, TF_Tensor **inputs,
             int ninputs, const char **output_names, TF_Tensor **outputs, int noutputs,
             const char **target_oper_names, int ntargets, TF_Status *status);

/* Servers, configured by a ServerDef. */

TF_Server *TF_NewServer(const void *proto, size_t proto_len, TF_Status *status);
void TF_ServerStart(TF_Server *server, TF_Status *status);
void TF_ServerStop(TF_Server *server, TF_Status *status);
void TF_ServerJoin(TF_Server *server, TF_Status *status);
const char *TF_ServerTarget(TF_Server *server);
void TF_DeleteServer(TF_Server *server);

/* Lists of ops and kernels, their documentation, and plug-ins. */

TF_Buffer *TF_GetAllOpList(void);
TF_Buffer *TF_GetAllRegisteredKernels(TF_Status *status);
TF_Buffer *TF_GetRegisteredKernelsForOp(const char *name, TF_Status *status);
TF_ApiDefMap *TF_NewApiDefMap(TF_Buffer *op_list_buffer, TF_Status *status);
void TF_DeleteApiDefMap(TF_ApiDefMap *apimap);
void TF_ApiDefMapPut(TF_ApiDefMap *api_def_map, const char *text, size_t text_len, TF_Status *status);
TF_Buffer *TF_ApiDefMapGet(TF_ApiDefMap *api_def_map, const char *name, size_t name_len, TF_Status *status);
TF_Library *TF_LoadLibrary(const char *library_filename, TF_Status *status);
TF_Buffer TF_GetOpList(TF_Library *lib_handle);
void TF_DeleteLibraryHandle(TF_Library *lib_handle);
void TF_RegisterLogListener(void (*listener)(const char *));
void TF_RegisterFilesystemPlugin(const char *plugin_filename, TF_Status *status);

#ifdef __cplusplus
}
#endif

#endif
