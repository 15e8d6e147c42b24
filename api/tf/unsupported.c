/* Calls that rest on TensorFlow's C++ internals. They are here so that programs link, and say what to do
 * instead. */
#include "api/tf/status.h"
#include "tensorflow/c/c_api.h"

static void refuse_plugin(const char *path, const char *alternative, TF_Status *status) {
    tr_report(status, tr_error(TR_UNIMPLEMENTED,
                               "'%s' cannot be loaded, as plug-ins link to TensorFlow's own code; %s",
                               path ? path : "", alternative));
}

TF_Library *TF_LoadLibrary(const char *library_filename, TF_Status *status) {
    refuse_plugin(library_filename, "write the op as a function of the graph, or build it into Troupe",
                  status);
    return NULL;
}

TF_Library *TF_LoadPluggableDeviceLibrary(const char *library_filename, TF_Status *status) {
    refuse_plugin(library_filename, "run on the CPU devices, or on workers", status);
    return NULL;
}

void TF_RegisterFilesystemPlugin(const char *plugin_filename, TF_Status *status) {
    refuse_plugin(plugin_filename, "mount the file system, or copy the files to a local one", status);
}

/* No library is ever loaded, so these are only given NULL. */

TF_Buffer TF_GetOpList(TF_Library *lib_handle) {
    (void)lib_handle;
    return (TF_Buffer){0};
}

void TF_DeleteLibraryHandle(TF_Library *lib_handle) {
    (void)lib_handle;
}

void TF_DeletePluggableDeviceLibraryHandle(TF_Library *lib_handle) {
    (void)lib_handle;
}

TF_ImportGraphDefResults *
TF_GraphImportGraphDefWithResultsNoSerialization(TF_Graph *graph, const TF_Buffer *graph_def,
                                                 const TF_ImportGraphDefOptions *options, TF_Status *status) {
    (void)graph, (void)graph_def, (void)options;
    tr_report(status,
              tr_error(TR_UNIMPLEMENTED, "a C++ GraphDef object cannot be read; serialize it, and call "
                                         "TF_GraphImportGraphDefWithResults"));
    return NULL;
}

void TF_AddWhileInputHack(TF_Graph *graph, TF_Output new_src, TF_Operation *dst, TF_Status *status) {
    (void)graph, (void)new_src, (void)dst;
    tr_report(status, tr_error(TR_UNIMPLEMENTED,
                               "an operation's inputs cannot grow; build a new While with all of them"));
}

/* These two tune TensorFlow's own inference. Ours reads no full types, and never requires a shape rule. */

void TF_SetFullType(TF_Graph *graph, TF_Operation *op, const TF_Buffer *full_type_proto) {
    (void)graph, (void)op, (void)full_type_proto;
}

void TF_SetRequireShapeInferenceFns(TF_Graph *graph, bool require) {
    (void)graph, (void)require;
}

/* The library writes no log. */
void TF_RegisterLogListener(void (*listener)(const char *)) {
    (void)listener;
}
