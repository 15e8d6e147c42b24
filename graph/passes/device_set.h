/* Device names, and the devices that a graph may be placed on. */
#pragma once

#include "base/arena.h"
#include "base/object.h"
#include "base/table.h"

/* What a name says. Missing parts are "" or -1. */
typedef struct {
    char job[64], type[32];
    int replica, task, index;
} tr_device_spec;

/* Takes full, partial and legacy names: "/job:a/replica:0/task:1/device:CPU:0", "/task:1", "/cpu:1", "". */
tr_status *tr_device_spec_parse(const char *name, tr_device_spec *out);
/* Whether one device could meet both. */
bool tr_device_specs_agree(const tr_device_spec *a, const tr_device_spec *b);
/* Fills in what `spec` leaves open. */
void tr_device_spec_complete(tr_device_spec *spec, const tr_device_spec *from);

typedef struct {
    const char *name; /* in full */
    tr_device_spec spec;
    int index;
} tr_device_entry;

/* Immutable; released as any object. Device 0 is the default. */
typedef struct {
    tr_object object;
    int count;
    tr_device_entry *entries;
    tr_table by_name;
    tr_arena arena;
} tr_device_set;

tr_status *tr_device_set_new(const char *const *full_names, int count, tr_device_set **out);
/* The first device that meets it, or -1. */
int tr_device_set_match(const tr_device_set *set, const tr_device_spec *spec);
/* By any form of name. A failure lists the devices that exist. */
tr_status *tr_device_set_find(const tr_device_set *set, const char *name, int *out);
/* By full name, or -1. */
int tr_device_set_index(const tr_device_set *set, const char *full_name);
