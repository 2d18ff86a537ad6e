// One line of typing at the bottom of the screen. Refreshes go on meanwhile.
#pragma once

#include "ui/present/line.h"
#include "ui/tui/input.h"

struct screen;

// The zero value is closed.
struct prompt {
    const char *label; // nullptr while closed.
    char text[512];
    bool is_suggestion; // The text is a default, and typing replaces it.

    // Either may be nullptr. Escape empties the text. Where `accept` is false, the prompt stays.
    void (*changed)(struct screen *screen, const char *text);
    bool (*accept)(struct screen *screen, const char *text);
};

void prompt_suggest(struct prompt *prompt, const char *text);
bool prompt_edit(struct prompt *prompt, input_key key); // False if the key is not for editing.
void line_add_prompt(struct line_buffer *line, const struct prompt *prompt, int width);
