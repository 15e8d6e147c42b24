#pragma once

#include <pthread.h>

/* Calls a function the first time that any thread comes here. The others wait until it has returned. */
#define TR_ONCE(function)                                                                                    \
    do {                                                                                                     \
        static pthread_once_t once_ = PTHREAD_ONCE_INIT;                                                     \
        pthread_once(&once_, function);                                                                      \
    } while (0)
