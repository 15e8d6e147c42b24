/* The container: sections of strings, names and entries, and the tree of operations. */
#include "base/headroom.h"
#include "base/vec.h"
#include "proto/mlir/cursor.h"

#include <inttypes.h>

enum {
    STRINGS,
    DIALECTS,
    ENTRIES,
    ENTRY_SIZES,
    OPERATIONS,
    PROPERTIES = 8,
    SECTION_KINDS,
    IS_ALIGNED = 0x80,
};

/* The versions that changed the layout. */
enum {
    WITH_DIALECT_VERSIONS = 1,
    WITH_REGION_SECTIONS,
    WITH_USE_ORDERS,
    WITH_OPTIONAL_LOCATIONS,
    WITH_PROPERTIES,
    LATEST_VERSION,
};

/* What follows an operation's name and location. */
enum {
    HAS_ATTRS = 0x01,
    HAS_RESULTS = 0x02,
    HAS_OPERANDS = 0x04,
    HAS_SUCCESSORS = 0x08,
    HAS_REGIONS = 0x10,
    HAS_USE_ORDERS = 0x20,
    HAS_PROPERTIES = 0x40,
};

typedef struct {
    tr_mlir_module *module;
    tr_arena *arena;
    const char *start;
    uint64_t version;
    tr_mlir_cursor sections[SECTION_KINDS];
    const char **dialects;
    tr_bytes *properties;
    int dialect_count, property_count, value_count;
    TR_VEC(tr_mlir_kind) kinds;
    const tr_mlir_kind *kept_kinds;
    /* The values in sight, by their numbers in the file. A region reserves its own before it defines them. */
    TR_VEC(tr_mlir_value *) visible;
    size_t unclaimed; /* bytes: each op, value, operand and region must have one of its own */
    tr_status *failure;
} reader;

/* Counts may lie, and nested ones would multiply. On a failure the count becomes 0. */
static void *claim(reader *self, tr_mlir_cursor *in, int *count, size_t size) {
    in->failed |= (size_t)*count > self->unclaimed;
    if (!in->failed && !self->failure && ((size_t)*count * size > TR_HEADROOM_STRIDE || !tr_has_headroom()))
        self->failure = tr_need_memory((size_t)*count * size, "a StableHLO module");
    in->failed |= self->failure != NULL;
    if (in->failed) *count = 0;
    self->unclaimed -= (size_t)*count;
    return tr_arena_array(self->arena, (size_t)*count, size);
}

static tr_mlir_cursor take_section(const reader *self, tr_mlir_cursor *in, int *kind) {
    const uint8_t head = tr_mlir_take_byte(in);
    const uint64_t size = tr_mlir_take_number(in);
    *kind = head & ~IS_ALIGNED;
    const uint64_t alignment = head & IS_ALIGNED ? tr_mlir_take_number(in) : 1;
    const uint64_t past = alignment ? (uint64_t)(in->rest.data - self->start) % alignment : 0;
    tr_mlir_take_bytes(in, past ? alignment - past : 0);
    const tr_bytes bytes = tr_mlir_take_bytes(in, size);
    return (tr_mlir_cursor){bytes, in->failed};
}

static const char *string_at(const reader *self, tr_mlir_cursor *in, uint64_t number) {
    const int index = tr_mlir_index(in, number, self->module->string_count);
    return index < 0 ? "" : self->module->strings[index].data;
}

/* The sizes come last string first. */
static void read_strings(reader *self, tr_mlir_cursor *in) {
    tr_mlir_module *module = self->module;
    module->string_count = tr_mlir_take_count(in);
    module->strings = claim(self, in, &module->string_count, sizeof(tr_bytes));
    for (int i = module->string_count - 1; i >= 0; i--) module->strings[i].size = tr_mlir_take_number(in);
    for (int i = 0; i < module->string_count; i++) {
        const tr_bytes text = tr_mlir_take_bytes(in, module->strings[i].size);
        in->failed |= !text.size || text.data[text.size - 1];
        module->strings[i] = in->failed ? tr_bytes_of("") : (tr_bytes){text.data, text.size - 1};
    }
}

static const char *take_dialect(const reader *self, tr_mlir_cursor *in) {
    const int index = tr_mlir_index(in, tr_mlir_take_number(in), self->dialect_count);
    return index < 0 ? "" : self->dialects[index];
}

static tr_mlir_kind kind_named(tr_arena *arena, const char *dialect, const char *name) {
    if (!tr_streq(dialect, "vhlo"))
        return (tr_mlir_kind){tr_arena_format(arena, "%.32s.%.64s", dialect, name)};
    name = tr_arena_format(arena, "%.64s", name);
    const char *suffix = strrchr(name, '_');
    return (tr_mlir_kind){tr_arena_text(arena, name, suffix ? (size_t)(suffix - name) : strlen(name)), true,
                          tr_vhlo_properties(name)};
}

static void read_dialects(reader *self, tr_mlir_cursor *in) {
    self->dialect_count = tr_mlir_take_count(in);
    self->dialects = claim(self, in, &self->dialect_count, sizeof(char *));
    for (int i = 0; i < self->dialect_count; i++) {
        bool has_version = false;
        self->dialects[i] =
            string_at(self, in,
                      self->version < WITH_DIALECT_VERSIONS ? tr_mlir_take_number(in)
                                                            : tr_mlir_take_flagged(in, &has_version));
        if (has_version) take_section(self, in, &(int){0});
    }
    if (self->version >= WITH_OPTIONAL_LOCATIONS) tr_mlir_take_number(in); /* how many names follow */
    while (in->rest.size && !in->failed) {
        const char *dialect = take_dialect(self, in);
        for (int left = tr_mlir_take_count(in); left && !in->failed; left--) {
            const uint64_t name = tr_mlir_take_number(in) >> (self->version >= WITH_PROPERTIES);
            claim(self, in, &(int){1}, 0);
            tr_vec_push(&self->kinds, kind_named(self->arena, dialect, string_at(self, in, name)));
        }
    }
    self->kept_kinds =
        tr_arena_copy(self->arena, self->kinds.items, (size_t)self->kinds.count * sizeof(tr_mlir_kind));
}

static tr_mlir_entry *read_entries(reader *self, tr_mlir_cursor *in, int *count) {
    tr_mlir_entry *entries = claim(self, in, count, sizeof *entries);
    for (int at = 0; at < *count && !in->failed;) {
        const char *dialect = take_dialect(self, in);
        for (int left = tr_mlir_take_count(in); left && tr_mlir_index(in, (uint64_t)at, *count) >= 0;
             left--, at++) {
            bool is_binary = false;
            entries[at].bytes =
                tr_mlir_take_bytes(&self->sections[ENTRIES], tr_mlir_take_flagged(in, &is_binary));
            if (is_binary && tr_streq(dialect, "builtin")) entries[at].dialect = TR_MLIR_BUILTIN;
            if (is_binary && tr_streq(dialect, "vhlo")) entries[at].dialect = TR_MLIR_VHLO;
        }
    }
    return entries;
}

static void read_tables(reader *self) {
    tr_mlir_module *module = self->module;
    read_strings(self, &self->sections[STRINGS]);
    read_dialects(self, &self->sections[DIALECTS]);
    tr_mlir_cursor *in = &self->sections[ENTRY_SIZES];
    module->attr_count = tr_mlir_take_count(in);
    module->type_count = tr_mlir_take_count(in);
    module->attrs = read_entries(self, in, &module->attr_count);
    module->types = read_entries(self, in, &module->type_count);
    in = &self->sections[PROPERTIES];
    self->property_count = in->rest.size ? tr_mlir_take_count(in) : 0;
    self->properties = claim(self, in, &self->property_count, sizeof(tr_bytes));
    for (int i = 0; i < self->property_count; i++)
        self->properties[i] = tr_mlir_take_bytes(in, tr_mlir_take_number(in));
}

/* ---- Operations ---- */

/* Where a region is in `visible`. */
typedef struct {
    int base;      /* of the numbers: the nearest region around that sees nothing outside */
    int next, end; /* its own */
    int depth;
} scope;

static void define(reader *self, tr_mlir_cursor *in, scope *at, tr_mlir_value *value, uint64_t type) {
    const int index = tr_mlir_index(in, type, self->module->type_count);
    if (tr_mlir_index(in, (uint64_t)at->next, at->end) < 0) return;
    *value = (tr_mlir_value){&self->module->types[index], self->value_count++};
    self->visible.items[at->next++] = value;
}

/* They tell a compiler in which order to visit a value's uses. */
static void skip_use_orders(tr_mlir_cursor *in, int value_count) {
    for (int left = value_count > 1 ? tr_mlir_take_count(in) : 1; left && !in->failed; left--) {
        if (value_count > 1) tr_mlir_take_number(in);
        for (int uses = tr_mlir_count(in, tr_mlir_take_number(in) >> 1); uses; uses--)
            tr_mlir_take_number(in);
    }
}

static void read_op(reader *self, tr_mlir_cursor *in, scope *at, tr_mlir_op *op);

static void read_block(reader *self, tr_mlir_cursor *in, scope *at, tr_mlir_region *out) {
    bool has_arguments = false;
    out->op_count = tr_mlir_count(in, tr_mlir_take_flagged(in, &has_arguments));
    out->argument_count = has_arguments ? tr_mlir_take_count(in) : 0;
    out->arguments = claim(self, in, &out->argument_count, sizeof *out->arguments);
    for (int i = 0; i < out->argument_count; i++) {
        bool has_location = true;
        define(self, in, at, &out->arguments[i],
               self->version < WITH_OPTIONAL_LOCATIONS ? tr_mlir_take_number(in)
                                                       : tr_mlir_take_flagged(in, &has_location));
        if (has_location) tr_mlir_take_number(in);
    }
    if (has_arguments && self->version >= WITH_USE_ORDERS && tr_mlir_take_byte(in))
        skip_use_orders(in, out->argument_count);
    out->ops = claim(self, in, &out->op_count, sizeof *out->ops);
    for (int i = 0; i < out->op_count && !in->failed; i++) read_op(self, in, at, &out->ops[i]);
}

static void read_region(reader *self, tr_mlir_cursor *in, int base, int depth, tr_mlir_region *out) {
    const uint64_t block_count = tr_mlir_take_number(in);
    in->failed |= block_count > 1;
    if (!block_count || in->failed) return;
    int value_count = tr_mlir_take_count(in);
    claim(self, in, &value_count, sizeof(void *));
    const int first = self->visible.count;
    for (int i = 0; i < value_count; i++) tr_vec_push(&self->visible, NULL);
    read_block(self, in, &(scope){base, first, first + value_count, depth}, out);
    self->visible.count = first;
}

static void read_regions(reader *self, tr_mlir_cursor *in, const scope *at, tr_mlir_op *op) {
    if (at->depth == TR_MAX_MODULE_NESTING && !self->failure)
        self->failure = tr_invalid("its regions are nested more than %d deep", TR_MAX_MODULE_NESTING);
    bool is_isolated = false;
    op->region_count = tr_mlir_count(in, tr_mlir_take_flagged(in, &is_isolated));
    op->regions = claim(self, in, &op->region_count, sizeof *op->regions);
    tr_mlir_cursor section, *inner = in;
    if (is_isolated && self->version >= WITH_REGION_SECTIONS) {
        section = take_section(self, in, &(int){0});
        inner = &section;
    }
    for (int i = 0; i < op->region_count; i++)
        read_region(self, inner, is_isolated ? self->visible.count : at->base, at->depth + 1,
                    &op->regions[i]);
    in->failed |= inner->failed;
}

static void read_operands(reader *self, tr_mlir_cursor *in, const scope *at, tr_mlir_op *op) {
    op->operand_count = tr_mlir_take_count(in);
    op->operands = claim(self, in, &op->operand_count, sizeof(tr_mlir_value *));
    for (int i = 0; i < op->operand_count; i++) {
        const int index = tr_mlir_index(in, tr_mlir_take_number(in), self->visible.count - at->base);
        tr_mlir_value *value = index < 0 ? NULL : self->visible.items[at->base + index];
        in->failed |= !value;
        if (value) value->use_count++;
        op->operands[i] = value;
    }
}

static void read_op(reader *self, tr_mlir_cursor *in, scope *at, tr_mlir_op *op) {
    const int kind = tr_mlir_index(in, tr_mlir_take_number(in), self->kinds.count);
    if (kind < 0) return;
    op->kind = &self->kept_kinds[kind];
    const uint8_t parts = tr_mlir_take_byte(in);
    tr_mlir_take_number(in); /* its location */
    in->failed |= (parts & HAS_SUCCESSORS) != 0;
    if (parts & HAS_ATTRS) op->attrs = tr_mlir_take_entry(in, self->module->attrs, self->module->attr_count);
    const int properties =
        parts & HAS_PROPERTIES ? tr_mlir_index(in, tr_mlir_take_number(in), self->property_count) : -1;
    if (properties >= 0) op->properties = self->properties[properties];
    op->result_count = parts & HAS_RESULTS ? tr_mlir_take_count(in) : 0;
    op->results = claim(self, in, &op->result_count, sizeof *op->results);
    for (int i = 0; i < op->result_count; i++) define(self, in, at, &op->results[i], tr_mlir_take_number(in));
    if (parts & HAS_OPERANDS) read_operands(self, in, at, op);
    if (parts & HAS_USE_ORDERS) skip_use_orders(in, op->result_count);
    op->first_inner_id = self->value_count;
    if (parts & HAS_REGIONS) read_regions(self, in, at, op);
    op->end_inner_id = self->value_count;
}

static tr_status *read_module(reader *self, tr_mlir_cursor in) {
    if (!tr_bytes_equal(tr_mlir_take_bytes(&in, 4), tr_bytes_of("ML\xEFR")))
        return tr_invalid("it is not MLIR bytecode, as StableHLO's portable artifacts are");
    self->version = tr_mlir_take_number(&in);
    const tr_bytes producer = tr_mlir_take_bytes(&in, strnlen(in.rest.data, in.rest.size) + 1);
    self->module->producer = producer.data;
    if (self->version > LATEST_VERSION)
        return tr_error(TR_UNIMPLEMENTED, "its bytecode is of version %" PRIu64 ", and Troupe reads up to %d",
                        self->version, LATEST_VERSION);
    for (int kind = 0; kind < SECTION_KINDS; kind++) self->sections[kind].rest = tr_bytes_of("");
    for (int kind = 0; in.rest.size && !in.failed;) {
        const tr_mlir_cursor section = take_section(self, &in, &kind);
        if (kind < SECTION_KINDS) self->sections[kind] = section;
    }
    read_tables(self);
    tr_mlir_region outermost = {0};
    read_block(self, &self->sections[OPERATIONS], &(scope){0}, &outermost);
    TR_TRY(self->failure);
    for (int kind = 0; kind < SECTION_KINDS; kind++) in.failed |= self->sections[kind].failed;
    if (in.failed || outermost.op_count != 1 || outermost.ops->region_count != 1)
        return tr_invalid("its bytecode is cut short or damaged");
    self->module->top = outermost.ops;
    return NULL;
}

tr_status *tr_mlir_read(tr_bytes bytes, tr_arena *arena, tr_mlir_module *out) {
    *out = (tr_mlir_module){0};
    /* A value is claimed twice: by its region, and where it is defined. */
    reader self = {out, arena, bytes.data, .unclaimed = (size_t)tr_min(2 * (int64_t)bytes.size, INT32_MAX)};
    tr_status *status = read_module(&self, (tr_mlir_cursor){bytes});
    tr_vec_free(&self.kinds);
    tr_vec_free(&self.visible);
    return status;
}
