/* The unigram model: a segmentation's score is the sum of its pieces'. */
#include "graph/ops/text/sentencepiece/segment.h"

#include <math.h>

enum {
    UNKNOWN_PENALTY = 10
};

/* The pieces that start at one place, shortest first, and then the unknown one if no piece is just that
 * character. */
typedef struct {
    int32_t end, id;
    double score;
    bool is_exact; /* the score is one of the vocabulary's, and SentencePiece adds it as a double */
    tr_trie_node node;
    int32_t walked, character_end;
    bool lacks_character;
} edge;

static inline edge edges_from(const tr_sentence *self, int32_t at) {
    return (edge){.node = tr_trie_at(self->model->trie, 0),
                  .walked = at,
                  .character_end = tr_character_end(self->text, at),
                  .lacks_character = true};
}

static inline __attribute__((always_inline)) bool next_edge(const tr_sentence *self, int32_t from, edge *at) {
    const tr_piece_model *model = self->model;
    const int32_t size = (int32_t)self->text.size;
    while (at->walked < size && tr_trie_step(model->trie, &at->node, self->text.data[at->walked])) {
        at->end = ++at->walked;
        at->id = tr_trie_value(model->trie, at->node);
        if (at->id == TR_NO_VALUE || model->pieces[at->id].kind == TR_PIECE_UNUSED) continue;
        const tr_piece piece = model->pieces[at->id];
        /* Above any run of normal pieces. */
        at->score =
            piece.kind == TR_PIECE_USERS ? (float)(at->end - from) * model->most_score - 0.1 : piece.score;
        at->lacks_character &= at->end != at->character_end;
        return at->is_exact = true;
    }
    if (!at->lacks_character) return false;
    *at = (edge){at->character_end, model->unknown_id, model->least_score - UNKNOWN_PENALTY, .walked = size};
    return true;
}

/* The last piece of a path that ends at some place. */
typedef struct {
    float score;
    int32_t begin, id;
    int32_t rank; /* of the path to `begin` that it extends */
} path;

/* `paths` has `width` for each place. Gives the pieces of one that reaches the end. */
static tr_status *give_path(tr_sentence *self, const path *paths, int width, int32_t rank) {
    int32_t(*pieces)[2] = NULL, count = 0;
    TR_TRY(tr_token_scratch(self->tokens, TR_SCRATCH_QUEUE, self->text.size, sizeof *pieces, &pieces));
    for (int32_t end = (int32_t)self->text.size; end > 0; count++) {
        const path *last = &paths[(size_t)end * width + rank];
        pieces[count][0] = end;
        pieces[count][1] = last->id;
        end = last->begin;
        rank = last->rank;
    }
    tr_begin_pieces(self);
    while (count--) tr_add_piece(self, pieces[count][0], pieces[count][1]);
    tr_end_pieces(self);
    return NULL;
}

/* A path that is not there has an id of -1. */
static tr_status *make_lattice(tr_sentence *self, int width, path **paths) {
    const size_t count = (self->text.size + 1) * (size_t)width;
    TR_TRY(tr_token_scratch(self->tokens, TR_SCRATCH_LATTICE, count, sizeof **paths, paths));
    memset(*paths, -1, count * sizeof **paths);
    **paths = (path){0};
    return NULL;
}

tr_status *tr_cut_likeliest(tr_sentence *self) {
    path *best = NULL;
    TR_TRY(make_lattice(self, 1, &best));
    for (int32_t at = 0; at < (int32_t)self->text.size; at = tr_character_end(self->text, at)) {
        const float so_far = best[at].score;
        for (edge next = edges_from(self, at); next_edge(self, at, &next);) {
            const double score = next.is_exact ? next.score + so_far : (float)next.score + so_far;
            if (best[next.end].id < 0 || score > best[next.end].score)
                best[next.end] = (path){(float)score, at, next.id};
        }
    }
    return give_path(self, best, 1, 0);
}

/* ---- The likeliest few ---- */

static int count_paths(const path *paths, int width) {
    int count = 0;
    while (count < width && paths[count].id >= 0) count++;
    return count;
}

/* Both lists are in order, so they are merged from the back, in place. */
static void extend_paths(const path *from, int32_t begin, const edge *next, path *to, int width) {
    int old = count_paths(to, width), fresh = count_paths(from, width);
    while (fresh) {
        const path longer = {from[fresh - 1].score + (float)next->score, begin, next->id, fresh - 1};
        const int place = old + fresh - 1;
        const path worst = old && to[old - 1].score < longer.score ? to[--old] : (fresh--, longer);
        if (place < width) to[place] = worst;
    }
}

/* Sets *ends to those that reach the end, likeliest first. */
static tr_status *find_paths(tr_sentence *self, int width, path **paths, const path **ends) {
    TR_TRY(make_lattice(self, width, paths));
    for (int32_t at = 0; at < (int32_t)self->text.size; at = tr_character_end(self->text, at))
        for (edge next = edges_from(self, at); next_edge(self, at, &next);)
            extend_paths(*paths + (size_t)at * width, at, &next, *paths + (size_t)next.end * width, width);
    *ends = *paths + self->text.size * (size_t)width;
    return NULL;
}

tr_status *tr_list_likeliest(tr_sentence *self, int count) {
    path *paths = NULL;
    const path *ends = NULL;
    TR_TRY(find_paths(self, count, &paths, &ends));
    for (int rank = 0; rank < count && ends[rank].id >= 0; rank++) {
        if (rank) tr_end_row(self->tokens);
        TR_TRY(give_path(self, paths, count, rank));
    }
    return NULL;
}

/* Adding this to each of some log-weights and taking the largest is to draw one by its weight. */
static double gumbel_noise(tr_sentence *self) {
    return -log(-log(tr_roll(self) + 0x1p-24));
}

tr_status *tr_cut_among_likeliest(tr_sentence *self, int count, float alpha) {
    path *paths = NULL;
    const path *ends = NULL;
    TR_TRY(find_paths(self, count, &paths, &ends));
    int chosen = 0;
    double most = -INFINITY;
    for (int rank = 0; rank < count && ends[rank].id >= 0; rank++) {
        const double weight = alpha * ends[rank].score + gumbel_noise(self);
        if (weight > most) chosen = rank;
        most = fmax(most, weight);
    }
    return give_path(self, paths, count, chosen);
}

/* ---- Any ---- */

/* Each place keeps the log of the weight of all paths to it, and one last piece, drawn by its share. */
tr_status *tr_cut_at_random(tr_sentence *self, float alpha) {
    path *drawn = NULL;
    TR_TRY(make_lattice(self, 1, &drawn));
    for (int32_t at = 0; at < (int32_t)self->text.size; at = tr_character_end(self->text, at)) {
        for (edge next = edges_from(self, at); next_edge(self, at, &next);) {
            path *to = &drawn[next.end];
            const double weight = drawn[at].score + alpha * next.score,
                         others = to->id < 0 ? -INFINITY : to->score;
            const double total = fmax(weight, others) + log1p(exp(-fabs(weight - others)));
            if (to->id < 0 || tr_roll(self) < exp(weight - total)) *to = (path){0, at, next.id};
            to->score = (float)total;
        }
    }
    return give_path(self, drawn, 1, 0);
}
