/* Which models to serve. However they were named, that becomes a ModelServerConfig. Any thread; it may block.
 */
#pragma once

#include "base/table.h"
#include "cli/flags/options.h"
#include "cli/serve/schema/config.pb-c.h"
#include "proto/message.h"

typedef Tensorflow__Serving__ModelServerConfig tr_models_config;
typedef Tensorflow__Serving__ModelConfig tr_model_config;

/* From --model_config_file, or from the operands and --model_base_path. It lives in `arena`. In a folder of
 * models, the paths that are keys of `served` count even while they hold no version. */
tr_status *tr_models_config_read(const tr_options *options, const tr_table *served, tr_arena *arena,
                                 tr_models_config **out);
tr_status *tr_models_config_check(const tr_models_config *config);

/* A file in text format, in which a misspelt field is an error. */
tr_status *tr_read_text_message(const ProtobufCMessageDescriptor *type, const char *path, tr_arena *arena,
                                void *out);
/* For a type of whose fields our schema has only some. */
tr_status *tr_read_lenient_text_message(const ProtobufCMessageDescriptor *type, const char *path,
                                        tr_arena *arena, void *out);
