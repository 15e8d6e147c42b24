#include "actors/device/meetings.h"

#include "base/vec.h"
#include "graph/ops/collective/collective.h"

typedef struct meeting meeting;

typedef struct {
    uint64_t id, step;
    tr_addr reply_to; /* the collective, or the member of a cluster that has brought it */
    meeting *met;
    Troupe__Seat *wish;
    bool has_finished;
    tr_arena arena;
} seat;

struct meeting {
    int64_t keys[4]; /* group, instance, and for one that lies within a step its session and that step */
    TR_VEC(seat *) seats;
    meeting *later; /* with the same keys, for members that have run ahead */
    bool has_begun;
    int finished;
};

static tr_bytes key_of(const meeting *met) {
    return (tr_bytes){(const char *)met->keys, sizeof met->keys};
}

static void stop_forming(tr_meetings *self, meeting *met) {
    meeting *before = tr_table_get(&self->forming, key_of(met));
    if (before == met) {
        tr_table_remove(&self->forming, key_of(met));
        if (met->later) tr_table_put(&self->forming, key_of(met->later), met->later);
        return;
    }
    while (before->later != met) before = before->later;
    before->later = met->later;
}

static void dismiss(tr_meetings *self, seat *each, const tr_status *verdict, tr_ctx *ctx) {
    tr_send(ctx, each->reply_to, tr_group_msg_new(&tr_verdict_type, each->step, each->id, verdict));
    tr_table_remove(&self->seats, tr_id_key(&each->id));
    tr_arena_free(&each->arena);
    free(each);
}

/* Takes the verdict. The leader's own program may exit once it has heard, and it is ranked first. */
static void adjourn(tr_meetings *self, meeting *met, tr_status *verdict, tr_ctx *ctx) {
    if (!met->has_begun) stop_forming(self, met);
    while (met->seats.count) dismiss(self, met->seats.items[--met->seats.count], verdict, ctx);
    tr_status_free(verdict);
    tr_vec_free(&met->seats);
    free(met);
}

/* ---- Beginning ---- */

/* The order of arrival changes no result. */
static int by_rank(const void *a, const void *b) {
    const Troupe__Seat *x = (*(seat *const *)a)->wish, *y = (*(seat *const *)b)->wish;
    if (x->rank != y->rank) return x->rank < y->rank ? -1 : 1;
    const int order = strverscmp(x->device, y->device);
    return order ? order : strverscmp(x->member, y->member);
}

static bool has_same_shape(const Troupe__Seat *each, const Troupe__Seat *model) {
    if (each->any_rank) return true;
    for (size_t i = 0; each->n_dims == model->n_dims && i < each->n_dims; i++)
        if (each->dims[i] >= 0 && each->dims[i] != model->dims[i]) return false;
    return each->n_dims == model->n_dims;
}

static const char *node_of(const Troupe__Seat *wish) {
    const char *space = strchr(wish->member, ' ');
    return space ? space + 1 : wish->member;
}

static tr_status *check_agreement(const meeting *met, int *source) {
    for (*source = 0; met->seats.items[*source]->wish->kind == TR_BROADCAST_RECV;)
        if (++*source == met->seats.count) return tr_invalid("no member of the broadcast sends");
    const Troupe__Seat *model = met->seats.items[*source]->wish;
    for (int i = 0; i < met->seats.count; i++) {
        const Troupe__Seat *each = met->seats.items[i]->wish;
        const int kind = model->kind == TR_BROADCAST_SEND && each != model ? TR_BROADCAST_RECV : model->kind;
        if (each->kind != kind || each->dtype != model->dtype || each->group_size != met->seats.count ||
            each->divides != model->divides || !tr_streq(each->merge, model->merge) ||
            !has_same_shape(each, model))
            return tr_invalid("members '%s' on %s and '%s' on %s differ in op, group size, type or shape",
                              node_of(model), model->device, node_of(each), each->device);
        if (each->rank >= 0 && each->rank != i)
            return tr_invalid("two members have one rank, and none has rank %d", i);
    }
    return NULL;
}

static tr_status *write_roster(const meeting *met, tr_tensor **out) {
    Troupe__Roster roster = TROUPE__ROSTER__INIT;
    TR_TRY(check_agreement(met, &roster.source));
    const Troupe__Seat *model = met->seats.items[roster.source]->wish;
    roster.n_dims = model->n_dims;
    roster.dims = model->dims;
    roster.n_seats = roster.n_devices = (size_t)met->seats.count;
    roster.seats = tr_alloc_array(roster.n_seats, sizeof(uint64_t));
    roster.devices = tr_alloc_array(roster.n_seats, sizeof(char *));
    for (int i = 0; i < met->seats.count; i++) {
        roster.seats[i] = met->seats.items[i]->id;
        roster.devices[i] = met->seats.items[i]->wish->device;
    }
    tr_status *status = tr_pack_body(&roster, out);
    free(roster.seats);
    free(roster.devices);
    return status;
}

static void begin(tr_meetings *self, meeting *met, tr_ctx *ctx) {
    qsort(met->seats.items, (size_t)met->seats.count, sizeof(seat *), by_rank);
    tr_tensor *roster = NULL;
    tr_status *status = write_roster(met, &roster);
    if (status) {
        adjourn(self, met, status, ctx);
        return;
    }
    stop_forming(self, met);
    met->has_begun = true;
    for (int i = met->seats.count - 1; i >= 0; i--) {
        const seat *each = met->seats.items[i];
        tr_group_msg *sent = tr_group_msg_new(&tr_roster_type, each->step, each->id, NULL);
        sent->body = tr_tensor_retain(roster);
        tr_send(ctx, each->reply_to, sent);
    }
    tr_tensor_release(roster);
    if (met->seats.items[0]->wish->within_step) adjourn(self, met, NULL, ctx);
}

static bool has_member(const meeting *met, const Troupe__Seat *wish) {
    for (int i = 0; i < met->seats.count; i++) {
        const Troupe__Seat *each = met->seats.items[i]->wish;
        if (each->session == wish->session && each->rank == wish->rank &&
            tr_streq(each->device, wish->device) && tr_streq(each->member, wish->member))
            return true;
    }
    return false;
}

static meeting *find_meeting(tr_meetings *self, const seat *comer) {
    const Troupe__Seat *wish = comer->wish;
    const meeting wanted = {{wish->group_key, wish->instance_key,
                             wish->within_step ? (int64_t)wish->session : 0,
                             wish->within_step ? (int64_t)comer->step : 0}};
    meeting *met = tr_table_get(&self->forming, key_of(&wanted)), *before = NULL;
    for (; met && has_member(met, wish); met = met->later) before = met;
    if (met) return met;
    met = tr_memdup(&wanted, sizeof wanted);
    if (before)
        before->later = met;
    else
        tr_table_put(&self->forming, key_of(met), met);
    return met;
}

void tr_meetings_join(tr_meetings *self, const tr_group_msg *join, tr_ctx *ctx) {
    if (tr_table_get(&self->seats, tr_id_key(&join->seat))) return;
    seat *comer = tr_memdup(&(seat){join->seat, join->header.step, join->header.from}, sizeof *comer);
    tr_status *status = tr_unpack_body(join, &troupe__seat__descriptor, &comer->arena, &comer->wish);
    if (status) {
        dismiss(self, comer, status, ctx);
        tr_status_free(status);
        return;
    }
    tr_table_put(&self->seats, tr_id_key(&comer->id), comer);
    meeting *met = comer->met = find_meeting(self, comer);
    tr_vec_push(&met->seats, comer);
    if (met->seats.count >= tr_min(comer->wish->group_size, met->seats.items[0]->wish->group_size))
        begin(self, met, ctx);
}

/* ---- Ending ---- */

/* The others go on waiting: a member that has given up may be run again. */
static void leave(tr_meetings *self, seat *leaver, const tr_status *why, tr_ctx *ctx) {
    meeting *met = leaver->met;
    tr_status *verdict = tr_error(
        why ? why->code : TR_CANCELLED,
        "%s as it waited for the other members of a collective, of whose %" PRId64 " only %d have come",
        why ? why->message : "it ended", leaver->wish->group_size, met->seats.count);
    int kept = 0;
    for (int i = 0; i < met->seats.count; i++)
        if (met->seats.items[i] != leaver) met->seats.items[kept++] = met->seats.items[i];
    met->seats.count = kept;
    dismiss(self, leaver, verdict, ctx);
    tr_status_free(verdict);
    if (!kept) adjourn(self, met, NULL, ctx);
}

/* That one member's step was cancelled does not mean that the others' were. */
static tr_status *blame(const seat *failed, const tr_status *why) {
    return tr_error(why->code == TR_CANCELLED ? TR_ABORTED : why->code,
                    "the collective's member on %s failed: %s", failed->wish->device, why->message);
}

void tr_meetings_finish(tr_meetings *self, const tr_group_msg *finish, tr_ctx *ctx) {
    seat *done = tr_table_get(&self->seats, tr_id_key(&finish->seat));
    if (!done) return; /* its verdict is on the way */
    meeting *met = done->met;
    if (!met->has_begun) {
        leave(self, done, finish->status, ctx);
    } else if (finish->status) {
        adjourn(self, met, blame(done, finish->status), ctx);
    } else if (!done->has_finished) {
        done->has_finished = true;
        if (++met->finished == met->seats.count) adjourn(self, met, NULL, ctx);
    }
}

void tr_meetings_free(tr_meetings *self, tr_ctx *ctx) {
    while (self->seats.count)
        adjourn(self, ((seat *)self->seats.entries[0].value)->met,
                tr_error(TR_UNAVAILABLE, "the device that leads collectives has stopped"), ctx);
    tr_table_free(&self->seats);
    tr_table_free(&self->forming);
}
