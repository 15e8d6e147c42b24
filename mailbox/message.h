/* Messages. Each is a struct that begins with a tr_msg; what follows is opaque here. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Where an actor lives. It may be kept for ever: mail for an actor that has stopped is dropped. */
typedef struct {
    struct tr_actor *actor; /* NULL for nobody */
    uint64_t id;            /* derives from its parent's, so it is the same in every run */
} tr_addr;

typedef struct {
    const char *name; /* as traces show it */
    size_t size;
    /* Optional. Frees what the message still holds. A handler takes a member by clearing it. */
    void (*clear)(void *message);
    /* Optional. Tells a replay which it is, among those that one step sends to one actor about one node. */
    int (*detail)(const void *message);
} tr_msg_type;

typedef struct tr_msg {
    struct tr_msg *next; /* the mailbox's; a handler that keeps the message may use it */
    const tr_msg_type *type;
    size_t size;
    uint64_t step; /* the step that it serves, or 0 */
    /* For traces, and optional: the bytes of the tensors in it, and the name of the node that it is about. */
    uint64_t bytes;
    uint32_t node;
    /* Set by tr_send. Sender and sequence identify a message. */
    tr_addr from;
    uint64_t sequence;
    uint64_t to;
} tr_msg;

/* Zeroed, with `extra` bytes after the struct for a flexible array. */
void *tr_msg_new(const tr_msg_type *type, uint64_t step, size_t extra) __attribute__((returns_nonnull));
/* Accepts NULL. */
void tr_msg_free(void *message);

/* Lets a request return as its answer. The two types must share their struct. */
static inline void *tr_msg_retype(void *message, const tr_msg_type *type) {
    ((tr_msg *)message)->type = type;
    return message;
}
