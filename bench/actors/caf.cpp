/* The programs on the C++ Actor Framework: event-based actors on its work-stealing scheduler. */
#include "bench/actors/programs.h"
#include "bench/probe.h"

#include <caf/all.hpp>
#include <vector>

namespace {

/* By default it starts at least four threads, however few cores there are. */
struct thread_for_each_core : caf::actor_system_config {
    thread_for_each_core() {
        set("scheduler.max-threads", core_count());
    }
};

caf::behavior member(caf::event_based_actor *self, const caf::actor &caller) {
    return {[=](const caf::actor &next) {
        self->become([=](int count) { self->send(count > 1 ? next : caller, count - 1); });
        return true;
    }};
}

caf::behavior sender(caf::event_based_actor *self, const caf::actor &receiver) {
    return {[=](int count) {
        for (int i = 0; i < count; i++) self->send(receiver, 1);
    }};
}

caf::behavior adder(caf::stateful_actor<int> *self, const caf::actor &caller, int total) {
    self->state = total;
    return {[=](int value) {
        self->state -= value;
        if (self->state == 0) self->send(caller, 0);
    }};
}

void stop(caf::scoped_actor &caller, const std::vector<caf::actor> &actors) {
    for (const caf::actor &each : actors) caller->send_exit(each, caf::exit_reason::user_shutdown);
    caller->wait_for(actors);
}

} // namespace

double time_ring(int actors, int hops) {
    thread_for_each_core config;
    caf::actor_system system{config};
    caf::scoped_actor caller{system};
    std::vector<caf::actor> ring(actors);
    for (caf::actor &each : ring) each = caller->spawn(member, caf::actor{caller});
    for (int i = 0; i < actors; i++) {
        caller->send(ring[i], ring[(i + 1) % actors]);
        caller->receive([](bool) {});
    }

    const double start = seconds_now();
    caller->send(ring[0], hops);
    caller->receive([](int) {});
    const double seconds = seconds_now() - start;
    stop(caller, ring);
    return seconds;
}

double time_fan_in(int senders, int messages_each) {
    thread_for_each_core config;
    caf::actor_system system{config};
    caf::scoped_actor caller{system};
    const caf::actor receiver = caller->spawn(adder, caf::actor{caller}, senders * messages_each);
    std::vector<caf::actor> actors(senders);
    for (caf::actor &each : actors) each = caller->spawn(sender, receiver);

    const double start = seconds_now();
    for (const caf::actor &each : actors) caller->send(each, messages_each);
    caller->receive([](int) {});
    const double seconds = seconds_now() - start;
    actors.push_back(receiver);
    stop(caller, actors);
    return seconds;
}
