/* Server reflection, so that tools such as grpcurl need no .proto files. */
#include "cli/serve/grpc/grpc.h"

#include "cli/serve/schema/reflection.pb-c.h"
#include "proto/wire.h"

/* A FileDescriptorSet of the services' schemas and of all that they import, which the build makes. */
__asm__(".pushsection .rodata\n"
        "tr_schemas_start: .incbin \"" TR_SCHEMAS_FILE "\"\n"
        "tr_schemas_end:\n"
        ".popsection");
extern const char tr_schemas_start[] __attribute__((visibility("hidden")));
extern const char tr_schemas_end[] __attribute__((visibility("hidden")));

typedef Grpc__Reflection__V1__File schema_file;
typedef Grpc__Reflection__V1__Request request;
typedef Grpc__Reflection__V1__Response response;

/* Whether `name` is `scope`, or lies in it. It is moved past that. */
static bool enter(const char **name, const char *scope) {
    const size_t size = strlen(scope);
    if (strncmp(*name, scope, size) != 0 || ((*name)[size] != '.' && (*name)[size] != '\0')) return false;
    *name += size + ((*name)[size] == '.');
    return true;
}

static bool enter_any(const char *name, Grpc__Reflection__V1__Named *const *scopes, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (enter(&name, scopes[i]->name)) return true;
    return false;
}

static bool is_asked_for(const schema_file *file, const request *asked) {
    if (asked->question_case == GRPC__REFLECTION__V1__REQUEST__QUESTION_FILE_BY_FILENAME)
        return tr_streq(file->name, asked->file_by_filename);
    if (asked->question_case != GRPC__REFLECTION__V1__REQUEST__QUESTION_FILE_CONTAINING_SYMBOL) return false;
    const char *symbol = asked->file_containing_symbol;
    return enter(&symbol, file->package) && (enter_any(symbol, file->message_type, file->n_message_type) ||
                                             enter_any(symbol, file->enum_type, file->n_enum_type) ||
                                             enter_any(symbol, file->service, file->n_service));
}

static void add_services(const schema_file *file, tr_arena *arena,
                         Grpc__Reflection__V1__Response__Services *list) {
    const size_t before = list->n_service;
    Grpc__Reflection__V1__Named **all = tr_arena_array(arena, before + file->n_service, sizeof *all);
    for (size_t i = 0; i < before; i++) all[i] = list->service[i];
    for (size_t i = 0; i < file->n_service; i++) {
        Grpc__Reflection__V1__Named *named = tr_message_new(&grpc__reflection__v1__named__descriptor, arena);
        named->name = tr_arena_format(arena, "%s.%s", file->package, file->service[i]->name);
        all[list->n_service++] = named;
    }
    list->service = all;
}

/* It sends the one file that is asked for. The client then asks for that one's imports. */
static tr_status *reflect(tr_query *query) {
    tr_arena *arena = &query->unpacked;
    TR_TRY(tr_grpc_unpack(query, &grpc__reflection__v1__request__descriptor));
    request *asked = query->request;
    response answer = GRPC__REFLECTION__V1__RESPONSE__INIT;
    Grpc__Reflection__V1__Response__Services services = GRPC__REFLECTION__V1__RESPONSE__SERVICES__INIT;
    Grpc__Reflection__V1__Response__Files files = GRPC__REFLECTION__V1__RESPONSE__FILES__INIT;
    Grpc__Reflection__V1__Response__Failure failure = GRPC__REFLECTION__V1__RESPONSE__FAILURE__INIT;
    ProtobufCBinaryData found = {0};
    tr_bytes rest = {tr_schemas_start, (uintptr_t)tr_schemas_end - (uintptr_t)tr_schemas_start};
    for (tr_wire_field wire; tr_take_field(&rest, &wire);) {
        schema_file *file;
        TR_TRY(tr_message_unpack(&grpc__reflection__v1__file__descriptor, wire.payload, arena, &file));
        add_services(file, arena, &services);
        if (is_asked_for(file, asked)) found = tr_binary_of(wire.payload);
    }
    answer.original_request = asked;
    if (asked->question_case == GRPC__REFLECTION__V1__REQUEST__QUESTION_LIST_SERVICES) {
        answer.list_services_response = &services;
    } else if (found.data) {
        files.file_descriptor_proto = &found;
        files.n_file_descriptor_proto = 1;
        answer.file_descriptor_response = &files;
    } else {
        failure.error_code = TR_NOT_FOUND;
        failure.error_message = "no schema has that";
        answer.error_response = &failure;
    }
    return tr_grpc_answer(query, &answer);
}

const tr_method tr_grpc_reflection = {"ServerReflectionInfo", .describe = reflect, .is_grpc = true,
                                      .is_brief = true};
