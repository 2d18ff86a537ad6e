// The offsets in CRuby's structures that differ between versions, for the default configuration on
// x86-64. Each file that reads a structure defines the offsets that do not differ.
#pragma once

#include "base/types.h"

// Where a class keeps its name, and a singleton class its attached object.
enum ruby_class_storage : uint8_t {
    RUBY_CLASS_STORAGE_TABLE,  // In hidden instance variables, in an st_table.
    RUBY_CLASS_STORAGE_SHAPE,  // In hidden instance variables, which the class's shape lists.
    RUBY_CLASS_STORAGE_FIELDS, // At `class_path` and `class_attached_object`.
};

struct ruby_layout {
    uint8_t major, minor, first_patch;
    uint8_t nil;                 // Qnil.
    uint8_t control_frame_size;  // Of rb_control_frame_t.
    uint8_t iseq_line_table;     // rb_iseq_constant_body.insns_info
    bool has_small_object_slots; // The flags hold an embedded string's length.
    enum ruby_class_storage class_storage;
    uint8_t class_path, class_attached_object;
    uint16_t singleton_flag;
    uint8_t gc_flags; // In rb_objspace_t.
    // In rb_thread_t.
    uint16_t thread_status, thread_gvl_queue_node;
    uint16_t thread_unblock_function; // 0 unless that node also links interrupted threads.
};

// `version` is RUBY_VERSION. Returns nullptr if it is not supported.
const struct ruby_layout *ruby_layout_find(const char *version);
