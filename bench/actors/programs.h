/* The programs that each framework runs. Every message is a new one and carries an integer. Each returns the
 * seconds from the first send until the caller has heard of the last receipt, without starting or stopping
 * the actors. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

/* A count goes round the ring, one less at each hop, until it is 0. */
double time_ring(int actors, int hops);
/* Each sender sends the ones of a sum to the same receiver, as fast as it can. */
double time_fan_in(int senders, int messages_each);

#ifdef __cplusplus
}
#endif
