#include "cli/flags/options.h"

#include "base/limits.h"
#include "base/number.h"
#include "cli/flags/flag.h"

enum {
    EVERYWHERE = 0,
    YEAR = 365 * 24 * 3600,
};

static const flag flags[] = {
    {"--feed", "[NAME=]VALUE", TR_FLAGS_STEP, TEXTS, AT(feeds),
     "an input: F.npy, F.npz[:KEY], F.csv, @FILE or JSON"},
    {"--table", "WORD,...", TR_FLAGS_STEP, TEXTS, AT(table_words),
     "how to read F.csv: header, no-header, comma, lines..."},
    {"--fetch", "NAME", TR_FLAGS_STEP, TEXTS, AT(fetches),
     "an output, or any node[:N]; by default all outputs"},
    {"--target", "NODE", TR_FLAGS_STEP, TEXTS, AT(targets), "a node to run for its effect"},
    {"--init", "NODE", TR_FLAGS_STEP | TR_FLAGS_SERVE, TEXTS, AT(inits), "a node to run once, first"},
    {"-o", "OUT.npz", TR_FLAGS_RUN, TEXT, AT(output), "write the outputs, in place of printing them",
     .alias = "--output"},
    {"--expect", "WANT.npz", TR_FLAGS_RUN, TEXT, AT(expect), "exit with 1 unless the outputs match these"},
    {"--tolerance", "X", TR_FLAGS_RUN, REAL, AT(tolerance), "for --expect, relative plus absolute (1e-5)", 0,
     1e300},
    {"--seed", "N", TR_FLAGS_RUN, INTEGER, AT(seed), "run in one thread, in an order that follows from N", 0,
     0x1p63},
    {"--seconds", "S", TR_FLAGS_BENCH, REAL, AT(seconds), "how long to run steps (3)", 0, YEAR},
    {"--concurrency", "N", TR_FLAGS_BENCH, INTEGER, AT(concurrency), "how many steps run at once (1)", 1,
     TR_MAX_THREADS},
    {"--profile", NULL, TR_FLAGS_BENCH, SWITCH, AT(profile),
     "then show where the time goes, by op and by node"},
    {"--listen", "HOST:PORT", TR_FLAGS_SERVE, TEXT, AT(listen), "where to listen; port 0 picks a free one"},
    {"--name", "NAME", TR_FLAGS_SERVE, TEXT, AT(name), "the model's name in URLs; by default its folder's"},
    {"--token", "FILE", TR_FLAGS_SERVE, TEXT, AT(token), "the bearer token that every request must show"},
    {"--nodes", NULL, TR_FLAGS_INSPECT, SWITCH, AT(nodes), "list every node, those inside functions too"},
    {"--check", NULL, TR_FLAGS_INSPECT, SWITCH, AT(check), "exit with 1 if a signature cannot run"},
    {"--tags", "A,B", TR_FLAGS_MODEL, TEXT, AT(tags), "which graph; by default the only one, else serve"},
    {"--signature", "KEY", TR_FLAGS_MODEL, TEXT, AT(signature),
     "by default the only one, else serving_default"},
    {"--processes", "N", TR_FLAGS_SPLIT, INTEGER, AT(processes), "split the model over N new local workers",
     1, TR_MAX_LOCAL_WORKERS},
    {"--replicas", "N", TR_FLAGS_SPLIT, INTEGER, AT(replicas), "run N copies, each on workers of its own", 1,
     TR_MAX_LOCAL_WORKERS},
    {"--split", "HOW", TR_FLAGS_SPLIT, TEXT, AT(split),
     "stages (the default), or layers, which makes one step faster"},
    {"--place", "GLOB=JOB:N", TR_FLAGS_SPLIT, TEXTS, AT(places), "put the nodes that match on that worker"},
    {"--listen", "HOST:PORT", TR_FLAGS_WORKER, TEXT, AT(listen),
     "by default its task's address, else 127.0.0.1:0"},
    {"--task", "JOB:N", TR_FLAGS_WORKER, TEXT, AT(task), "its place in the cluster; by default TF_CONFIG's"},
    {"--tethered", NULL, TR_FLAGS_WORKER, SWITCH, AT(tethered),
     "read the key from stdin, and exit when that closes"},
    {"--shared-weights", NULL, TR_FLAGS_WORKER, SWITCH, AT(shared_weights),
     "with --tethered: descriptor 3 holds the replicas' weights"},
    {"--cluster", "[JOB=]A,B", TR_FLAGS_CLUSTER, TEXTS, AT(clusters), "the HOST:PORT of each running worker"},
    {"--key", "FILE", TR_FLAGS_CLUSTER | TR_FLAGS_KEY, TEXT, AT(key),
     "the workers' shared secret, needed beyond loopback"},
    {"--insecure", NULL, TR_FLAGS_CLUSTER | TR_FLAGS_KEY, SWITCH, AT(insecure),
     "go beyond loopback without a secret"},
    {"--threads", "N", TR_FLAGS_SESSION | TR_FLAGS_WORKER, INTEGER, AT(threads),
     "for one kernel; by default every core", 1, TR_MAX_THREADS},
    {"--precision", "TYPE", TR_FLAGS_SESSION, TEXT, AT(precision),
     "of large layers: float32 (exact), bfloat16 or int8"},
    {"--timeout", "SECONDS", TR_FLAGS_SESSION, REAL, AT(timeout),
     "for one step; by default none, and 30 for serve", 0, YEAR},
    {"--trace", "DIR", TR_FLAGS_SESSION, TEXT, AT(trace), "write a trace, a file for each process"},
    {"--trace-level", "LEVEL", TR_FLAGS_SESSION, TEXT, AT(trace_level),
     "off, ring, steps (with --trace, the default) or values"},
    {"--step", "N", TR_FLAGS_TRACE, INTEGER, AT(step), "by default all; for path, a typical one", 1, 0x1p62},
    {"--actor", "GLOB", TR_FLAGS_TRACE, TEXT, AT(actor), "list only what these actors send or get"},
    {"--node", "GLOB", TR_FLAGS_TRACE, TEXT, AT(node), "list only what is about these nodes"},
    {"--kind", "KIND", TR_FLAGS_TRACE, TEXT, AT(kind), "list only these, such as run, node, send or abort"},
    {"--last", "N", TR_FLAGS_TRACE, INTEGER, AT(last), "list only the latest N records or steps", 0,
     INT32_MAX},
    {"--stop-at", "ID", TR_FLAGS_TRACE, INTEGER, AT(stop_at),
     "replay up to this record, and show mailboxes and waits", 1, INT32_MAX},
    {"-o", "FILE", TR_FLAGS_TRACE, TEXT, AT(export_to), "export to F.html, a page, or F.json, for Perfetto",
     .alias = "--output"},
    {"--json", NULL, EVERYWHERE, SWITCH, AT(json), "print one line of JSON"},
    {"--help", NULL, EVERYWHERE, SWITCH, AT(help), "print this", .alias = "-h"},
};

static const flag *next_flag(const flag *each) {
    return each == &flags[TR_COUNT(flags) - 1] ? tr_serve_flags : each + 1;
}

/* '-' and '_' are the same. */
static bool is_named(const char *name, tr_bytes word) {
    if (!name || strlen(name) != word.size) return false;
    for (size_t i = 0; i < word.size; i++)
        if (name[i] != word.data[i] && !(strchr("-_", name[i]) && strchr("-_", word.data[i]))) return false;
    return true;
}

static bool takes_truth(const flag *each) {
    return each->kind == TRUTH || (each->kind == IGNORED && !each->value_name);
}

/* 1, 0, or negative for any other word. */
static int truth_of(const char *word) {
    if (strcasecmp(word, "true") == 0 || tr_streq(word, "1")) return 1;
    return strcasecmp(word, "false") == 0 || tr_streq(word, "0") ? 0 : -1;
}

static bool applies(const flag *each, unsigned groups) {
    return each->group == EVERYWHERE || (each->group & groups);
}

static void *member_of(tr_options *options, const flag *each) {
    return (char *)options + each->offset;
}

static tr_status *find_flag(tr_bytes name, unsigned groups, const flag **out) {
    tr_text known = {0};
    *out = NULL;
    for (const flag *each = flags; each->name; each = next_flag(each)) {
        if (!applies(each, groups)) continue;
        if (is_named(each->name, name) || is_named(each->alias, name)) *out = each;
        if (each->help) tr_text_printf(&known, " %s", each->name);
    }
    tr_status *err = *out ? NULL
                          : tr_invalid("%.*s is none of this command's flags:%s", tr_quoted_size(name),
                                       name.data, known.data);
    tr_text_free(&known);
    return err;
}

static tr_status *set_number(const flag *each, const char *value, void *member) {
    const bool is_integer = each->kind == INTEGER;
    tr_status *err = tr_parse_number(tr_bytes_of(value), is_integer ? TR_INT64 : TR_DOUBLE, member);
    const double number = is_integer ? (double)*(int64_t *)member : *(double *)member;
    if (!err && number >= each->least && number <= each->most) return NULL;
    tr_status_free(err);
    return tr_invalid("%s takes a %snumber from %g to %g, not '%s'", each->name, is_integer ? "whole " : "",
                      each->least, each->most, value);
}

static tr_status *set_flag(const flag *each, const char *value, void *member) {
    if (each->kind == SWITCH && value) return tr_invalid("%s takes no value", each->name);
    if (takes_truth(each) && !value) value = "true";
    if (each->kind != SWITCH && !value)
        return tr_invalid("%s needs a value: %s", each->name, each->value_name);
    switch (each->kind) {
    case SWITCH: *(bool *)member = true; return NULL;
    case TEXTS: tr_vec_push((tr_words *)member, value); return NULL;
    case IGNORED: tr_vec_push((tr_words *)member, each->name); return NULL;
    case TRUTH:
        *(int64_t *)member = truth_of(value);
        return truth_of(value) < 0 ? tr_invalid("%s takes true or false, not '%s'", each->name, value) : NULL;
    case TEXT: /* of TensorFlow Serving's flags the last counts, as its container adds the user's to its own
                */
        if (*(const char **)member && !strchr(each->name, '_'))
            return tr_invalid("%s is given twice", each->name);
        *(const char **)member = value;
        return NULL;
    default: return set_number(each, value, member);
    }
}

/* The value follows an '=', or is the next word, in which case this steps over it. */
static tr_status *take_flag(char *const *words, int count, int *at, unsigned groups, tr_options *out) {
    const char *word = words[*at], *equals = strchr(word, '=');
    const flag *found;
    TR_TRY(find_flag((tr_bytes){word, strcspn(word, "=")}, groups, &found));
    const char *value = equals ? equals + 1 : NULL;
    if (!value && found->kind != SWITCH && *at + 1 < count && !tr_starts_with(words[*at + 1], "--") &&
        (!takes_truth(found) || truth_of(words[*at + 1]) >= 0))
        value = words[++*at];
    return set_flag(found, value, member_of(out, found));
}

tr_status *tr_options_parse(char *const *words, int count, unsigned groups, tr_options *out) {
    *out = (tr_options){0};
    for (const flag *each = flags; each->name; each = next_flag(each)) {
        if (each->kind == INTEGER || each->kind == TRUTH) *(int64_t *)member_of(out, each) = -1;
        if (each->kind == REAL) *(double *)member_of(out, each) = -1;
    }
    tr_status *err = NULL;
    bool only_operands = false;
    for (int at = 0; at < count; at++) {
        if (only_operands || words[at][0] != '-')
            tr_vec_push(&out->operands, words[at]);
        else if (tr_streq(words[at], "--"))
            only_operands = true;
        else
            err = tr_status_first(err, take_flag(words, count, &at, groups, out));
    }
    return err;
}

void tr_options_free(tr_options *options) {
    tr_vec_free(&options->operands);
    for (const flag *each = flags; each->name; each = next_flag(each))
        if (each->kind == TEXTS || each->kind == IGNORED) tr_vec_free((tr_words *)member_of(options, each));
}

void tr_options_describe(unsigned groups, FILE *out) {
    for (const flag *each = flags; each->name; each = next_flag(each))
        if (applies(each, groups) && each->help)
            fprintf(out, "  %s %-*s %s%s\n", each->name, (int)tr_max(20 - (int)strlen(each->name), 0),
                    each->value_name ? each->value_name : "", each->help,
                    each->kind == TEXTS ? " (repeats)" : "");
}
