/* A troupe_model on a graph that is written as text, and messages in the protobuf text format. */
#pragma once

#include "proto/schema/config.pb-c.h"
#include "tests/support/text_graph.h"
#include "tests/support/waiting.h"

#define THREE_DEVICES "device_count { key: 'CPU' value: 3 } "

/* For the caller to delete. */
TF_Buffer *message_of_text(const ProtobufCMessageDescriptor *type, const char *text);
TF_Buffer *graph_buffer_of_text(const char *text);
TF_SessionOptions *options_of_text(const char *config);

/* Takes the options. */
troupe_model *open_text_model(const char *text, TF_SessionOptions *options);
text_session session_of(const troupe_model *model);

/* Runs "y" with "x" fed, under a RunOptions. `metadata` may be NULL. */
float run_with_options(troupe_model *model, float x, const char *run_options, TF_Buffer *metadata,
                       TF_Status *status);

void assert_status(const TF_Status *status, TF_Code code, const char *words);

/* A group's set-up and tear-down: the state is a TF_Status. */
int make_status(void **state);
int delete_status(void **state);
