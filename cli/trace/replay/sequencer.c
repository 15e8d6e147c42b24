#include "cli/trace/replay/sequencer.h"

/* An actor of the replay. */
typedef struct {
    uint64_t id;
    uint64_t recorded_id; /* of the one whose message it took up last */
    int expected;         /* messages that are held for it, and whose turn will come */
    tr_held *stop;
} player;

/* Receipts, of which the first that no message stands for is the next. */
typedef struct {
    tr_receipt *first, **end;
} line;

static player *player_for(tr_sequencer *self, uint64_t id) {
    player *found = tr_table_get(&self->actors, tr_id_key(&id));
    if (found) return found;
    found = tr_arena_copy(&self->arena, &(player){id}, sizeof *found);
    tr_table_put(&self->actors, tr_id_key(&found->id), found);
    return found;
}

/* ---- Finding a message's receipt ---- */

static tr_bytes after_field(tr_bytes key) {
    const char *end = memchr(key.data, 0, key.size);
    return end ? (tr_bytes){end + 1, key.size - (size_t)(end + 1 - key.data)} : tr_bytes_of("");
}

/* Appends as much of a key as is sure to be the same in a replay. A worker's own devices go by a name that
 * its sessions do not know, so their mail is told by its sender. Other mail may come from whoever drops a
 * reference. */
static void add_likeness(tr_text *out, tr_bytes key) {
    static const char device[] = "device ";
    tr_bytes rest = after_field(key);
    if (rest.size >= strlen(device) && memcmp(rest.data, device, strlen(device)) == 0) {
        tr_text_add(out, key.data, key.size - rest.size);
        rest = after_field(rest);
    }
    tr_text_add(out, rest.data, rest.size);
}

/* The key of a line: of all that are alike if `sender` is 0. */
static tr_text line_key(uint64_t sender, tr_bytes key) {
    tr_text joined = {0};
    tr_text_add(&joined, &sender, sizeof sender);
    add_likeness(&joined, key);
    return joined;
}

static line *find_line(const tr_sequencer *self, uint64_t sender, tr_bytes key) {
    tr_text joined = line_key(sender, key);
    line *found = tr_table_get(&self->lines, tr_text_bytes(&joined));
    tr_text_free(&joined);
    return found;
}

static void join_line(tr_sequencer *self, uint64_t sender, tr_receipt *receipt, tr_receipt **link) {
    line *found = find_line(self, sender, receipt->key);
    if (!found) {
        found = tr_arena_alloc(&self->arena, sizeof *found);
        found->end = &found->first;
        tr_text key = line_key(sender, receipt->key);
        tr_table_put(&self->lines, (tr_bytes){tr_arena_copy(&self->arena, key.data, key.size), key.size},
                     found);
        tr_text_free(&key);
    }
    *found->end = receipt;
    found->end = link;
}

static int by_sequence(const void *a, const void *b) {
    const tr_receipt *const *x = a, *const *y = b;
    return ((*x)->sequence > (*y)->sequence) - ((*x)->sequence < (*y)->sequence);
}

static void line_up(tr_sequencer *self, const tr_role *role) {
    TR_VEC(tr_receipt *) receipts = {0};
    for (int i = 0; i < role->cues.count; i++) {
        tr_receipt *receipt = role->cues.items[i].receipt;
        if (!receipt || !receipt->sender) continue;
        tr_vec_push(&receipts, receipt);
        join_line(self, 0, receipt, &receipt->next_alike);
    }
    if (receipts.count) qsort(receipts.items, (size_t)receipts.count, sizeof(void *), by_sequence);
    for (int i = 0; i < receipts.count; i++)
        join_line(self, receipts.items[i]->sender, receipts.items[i], &receipts.items[i]->next_from_sender);
    tr_vec_free(&receipts);
}

/* Actors may send messages with one key side by side, as the calls of a parallel map do. So the sender counts
 * too, where it is known whom that plays. */
static tr_receipt *receipt_for(tr_sequencer *self, const tr_msg *message, tr_bytes key) {
    const player *sender = tr_table_get(&self->actors, tr_id_key(&message->from.id));
    line *found = sender && sender->recorded_id ? find_line(self, sender->recorded_id, key) : NULL;
    while (found && found->first && found->first->is_taken) found->first = found->first->next_from_sender;
    if (found && found->first) return found->first;
    found = find_line(self, 0, key);
    while (found && found->first && found->first->is_taken) found->first = found->first->next_alike;
    return found ? found->first : NULL;
}

/* ---- The gate ---- */

static tr_held *hold(tr_sequencer *self, tr_addr to, tr_msg *message) {
    tr_held *held = tr_memdup(&(tr_held){to, message}, sizeof *held);
    TAILQ_INSERT_TAIL(&self->held, held, link);
    return held;
}

static void let_in(tr_sequencer *self, tr_held *held, tr_ctx *ctx) {
    TAILQ_REMOVE(&self->held, held, link);
    tr_let_in(ctx, held->to, held->message);
    free(held);
}

static bool holds(tr_gate *gate, tr_addr to, tr_msg *message, tr_bytes key) {
    tr_sequencer *self = (tr_sequencer *)gate;
    if (self->is_open) return false;
    player *receiver = player_for(self, to.id);
    if (!key.size) {
        if (!receiver->expected) return false;
        receiver->stop = hold(self, to, message);
        return true;
    }
    tr_held *held = hold(self, to, message);
    tr_receipt *receipt = receipt_for(self, message, key);
    if (receipt) receipt->is_taken = true;
    if (!receipt || receipt->is_past) return true;
    held->receipt = receipt;
    receipt->held = held;
    receiver->expected++;
    return true;
}

static bool recall(tr_input_log *input_log, tr_bytes *answer) {
    tr_sequencer *self = (tr_sequencer *)((char *)input_log - offsetof(tr_sequencer, input_log));
    if (!self->turn || self->answers_given == self->turn->answers.count) return false;
    *answer = self->turn->answers.items[self->answers_given++];
    return true;
}

void tr_sequencer_admit(tr_sequencer *self, tr_receipt *receipt, tr_ctx *ctx) {
    player *receiver = player_for(self, receipt->held->to.id);
    receiver->recorded_id = receipt->receiver;
    self->turn = receipt;
    self->answers_given = 0;
    let_in(self, receipt->held, ctx);
    receipt->held = NULL;
    receipt->is_past = true;
    if (--receiver->expected || !receiver->stop) return;
    let_in(self, receiver->stop, ctx);
    receiver->stop = NULL;
}

void tr_sequencer_pass_over(tr_receipt *receipt) {
    receipt->is_past = true;
}

void tr_sequencer_open(tr_sequencer *self, tr_ctx *ctx) {
    self->is_open = true;
    self->turn = NULL;
    for (tr_held *held = TAILQ_FIRST(&self->held), *next; held; held = next) {
        next = TAILQ_NEXT(held, link);
        let_in(self, held, ctx);
    }
}

void tr_sequencer_init(tr_sequencer *self, tr_script *script) {
    *self = (tr_sequencer){{holds, &self->input_log}, {.recall = recall}};
    TAILQ_INIT(&self->held);
    for (int i = 0; i < script->roles.count; i++) line_up(self, &script->roles.items[i]);
}

void tr_sequencer_free(tr_sequencer *self) {
    tr_table_free(&self->lines);
    tr_table_free(&self->actors);
    tr_arena_free(&self->arena);
}
