// In glibc a zeroed mutex or condition variable is initialized, and needs no destruction.
#pragma once

#include <pthread.h>

static inline void cleanup_unlock(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

// Holds the mutex until the end of the scope.
// NOLINTBEGIN(bugprone-macro-parentheses): it is a declaration.
#define LOCK_SCOPE(mutex)                                                                          \
    [[gnu::cleanup(cleanup_unlock), maybe_unused]] pthread_mutex_t *scope_lock =                   \
        (pthread_mutex_lock(mutex), (mutex))
// NOLINTEND(bugprone-macro-parentheses)
