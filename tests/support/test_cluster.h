/* Workers in the test's own process, on free ports of loopback. */
#pragma once

#include "tests/support/text_graph.h"
#include "troupe_cluster.h"

enum {
    TEST_WORKERS = 3
};

typedef struct {
    TF_Server *servers[TEST_WORKERS];
    char addresses[TEST_WORKERS][80]; /* where sessions are told to find them */
} test_cluster;

/* `listen` and `access` may be NULL. */
TF_Server *start_test_server(const char *listen, const troupe_access *access);
/* "127.0.0.1:PORT". */
const char *address_of(TF_Server *server);

test_cluster start_test_cluster(void);
void stop_test_cluster(test_cluster *cluster);
/* "HOST:PORT,HOST:PORT,...", for the caller to free. */
char *list_addresses(const test_cluster *cluster);
/* They are the tasks of the job "worker". `config` is more of a ConfigProto, in the text format. */
text_session open_on_cluster(const test_cluster *cluster, const char *text, const char *config);
