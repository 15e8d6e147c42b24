/* The runtime's only C++. No exception leaves it. */
#include "graph/ops/strings/re2.h"

#include <atomic>
#include <memory>
#include <new>
#include <re2/re2.h>

/* Each search takes a lock of its pattern's. So a thread that makes many compiles a copy. */
struct tr_regex : RE2 {
    using RE2::RE2;

    const RE2 *for_this_thread() const {
        static std::atomic<unsigned> thread_count;
        static thread_local const unsigned thread = thread_count++;
        copy &own = copies[thread % MOST_COPIES];
        if (const RE2 *ready = own.ready) return ready;
        if (++own.searches == SEARCHES_BEFORE_COPY) {
            own.kept = std::make_unique<RE2>(pattern(), options());
            own.ready = own.kept.get();
        }
        return this;
    }

  private:
    static constexpr unsigned MOST_COPIES = 8, SEARCHES_BEFORE_COPY = 4096;
    struct alignas(64) copy {
        std::atomic<const RE2 *> ready{};
        std::atomic<uint64_t> searches{};
        std::unique_ptr<RE2> kept;
    };
    mutable copy copies[MOST_COPIES];
};

tr_regex *tr_re2_new(const char *pattern, size_t size) try {
    return new tr_regex(re2::StringPiece(pattern, size), RE2::Quiet);
} catch (const std::bad_alloc &) {
    return nullptr;
}

void tr_re2_free(tr_regex *regex) {
    delete regex;
}

const char *tr_re2_fault(const tr_regex *regex) {
    return regex->ok() ? nullptr : regex->error().c_str();
}

int tr_re2_group_count(const tr_regex *regex) {
    return regex->NumberOfCapturingGroups();
}

int tr_re2_match(const tr_regex *regex, const char *text, size_t size, size_t from, bool whole,
                 tr_span *groups, int count) try {
    re2::StringPiece found[TR_RE2_MOST_GROUPS];
    if (!regex->for_this_thread()->Match({text, size}, from, size, whole ? RE2::ANCHOR_BOTH : RE2::UNANCHORED,
                                         found, count))
        return 0;
    for (int i = 0; i < count; i++) {
        const size_t begin = found[i].data() ? static_cast<size_t>(found[i].data() - text) : 0;
        groups[i] = {begin, begin + found[i].size()};
    }
    return 1;
} catch (const std::bad_alloc &) {
    return -1;
}
