#include "tests/support/test_cluster.h"

#include <stdio.h>

TF_Server *start_test_server(const char *listen, const troupe_access *access) {
    TF_Status *status = TF_NewStatus();
    TF_Server *server = troupe_server_new(NULL, 0, listen, access, status);
    if (server) TF_ServerStart(server, status);
    if (TF_GetCode(status) != TF_OK) fail_msg("starting a server: %s", TF_Message(status));
    TF_DeleteStatus(status);
    return server;
}

const char *address_of(TF_Server *server) {
    return TF_ServerTarget(server) + strlen("tcp://");
}

test_cluster start_test_cluster(void) {
    test_cluster cluster;
    for (int i = 0; i < TEST_WORKERS; i++) {
        cluster.servers[i] = start_test_server(NULL, NULL);
        snprintf(cluster.addresses[i], sizeof cluster.addresses[i], "%s", address_of(cluster.servers[i]));
    }
    return cluster;
}

void stop_test_cluster(test_cluster *cluster) {
    for (int i = 0; i < TEST_WORKERS; i++) TF_DeleteServer(cluster->servers[i]);
}

text_session open_on_cluster(const test_cluster *cluster, const char *text, const char *config) {
    tr_text whole = {0};
    tr_text_printf(&whole, "%s cluster_def { job { name: 'worker'", config);
    for (int i = 0; i < TEST_WORKERS; i++)
        tr_text_printf(&whole, " tasks { key: %d value: '%s' }", i, cluster->addresses[i]);
    tr_text_printf(&whole, " } }");
    const text_session opened = open_text_graph(text, whole.data);
    tr_text_free(&whole);
    return opened;
}

char *list_addresses(const test_cluster *cluster) {
    return tr_format("%s,%s,%s", cluster->addresses[0], cluster->addresses[1], cluster->addresses[2]);
}
