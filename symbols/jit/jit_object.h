// The state of an OBJECT_JIT.
#pragma once

#include "symbols/files/mapped_search.h"
#include "symbols/jit/formats.h"
#include "symbols/jit/jit_files.h"
#include "symbols/jit/unflushed.h"
#include "symbols/object_impl.h"

// How far a file has been read.
struct jit_progress {
    struct file_stamp stamp; // When it was last read to its end. Before that, only its inode.
    file_offset offset;
    identity tail_hash;    // Of the bytes before `offset`, which change if the file is rewritten.
    uint64_t invalid_size; // Bytes of a perf map since the last chunk with a valid line.
    bool is_reported, is_abandoned;
};

struct jit_object {
    char *executable, *remedy;
    atomic_bool is_lagging; // The loader is reading a backlog.
    atomic_bool has_inherited_names;
    atomic_bool is_decoded, has_files;

    // Held by the thread that is reading the files. Other threads skip their refresh.
    pthread_mutex_t follow_lock;
    struct jit_files files;
    struct jit_progress map_progress, dump_progress;
    bool has_initial_read; // Entries written before the initial read have no known time.

    // Protected by the object's lock.
    struct code_map map;
    struct jitdump dump;
    struct unflushed unflushed; // Changed with both locks held.
    bool is_remedy_posted, needs_frame_pointer_notice;
    uint8_t *lines; // The record at `lines_offset`, as an stb_ds array.
    file_offset lines_offset;
};

void object_jit_poll(struct object *object); // Reads what the files have gained.
