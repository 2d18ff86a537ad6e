// Tells the BPF program the binding of each interpreter process. Not thread-safe.
#pragma once

#include "sampler/bpf/program.h"
#include "sampler/capture/binding.h"

#include <sys/types.h>

// Set `program`, and leave the rest zero. It outlives the registrations, but may be unloaded first.
struct bpf_registry {
    const struct bpf_capture_program *program;
    struct bpf_image *images; // A hash table.
};

// One process's entries in the registry. The zero value has none.
struct bpf_registration {
    struct bpf_image *image;
    pid_t inner_pid; // Not 0 if the process has a binding other than that of its image.
};

enum bpf_registry_result : uint8_t {
    BPF_REGISTRY_ADDED,
    BPF_REGISTRY_NOT_READY, // The thread has exited, or is in an exec.
    BPF_REGISTRY_FULL,
};

// Replaces `registration`, which is that of the process of the thread `tid`.
[[nodiscard]] enum bpf_registry_result bpf_registry_add(struct bpf_registry *registry,
                                                        struct bpf_registration *registration,
                                                        pid_t tid,
                                                        const struct capture_binding *binding);

// For a forked child, so that the image's binding stays after `parent` is released.
[[nodiscard]] struct bpf_registration bpf_registration_fork(const struct bpf_registration *parent);
void bpf_registration_release(struct bpf_registration *registration);
