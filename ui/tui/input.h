// Key and mouse events.
#pragma once

#include "ui/present/glyphs.h"

// A Unicode character, or one of these.
typedef uint32_t input_key;
enum : input_key {
    INPUT_NONE = 0,
    INPUT_TAB = '\t',
    INPUT_ENTER = '\n',
    INPUT_ESCAPE = 0x1b,
    INPUT_BACKSPACE = 0x7f,
    INPUT_UP = 0x110000,
    INPUT_DOWN,
    INPUT_LEFT,
    INPUT_RIGHT,
    INPUT_PAGE_UP,
    INPUT_PAGE_DOWN,
    INPUT_HOME,
    INPUT_END,
    INPUT_BACK_TAB,
    INPUT_WHEEL_UP,
    INPUT_WHEEL_DOWN,
    INPUT_CLICK,
};
#define INPUT_CONTROL(letter) ((input_key)(letter) - 'a' + 1)

struct input_event {
    input_key key;
    int x, y; // Of INPUT_CLICK, on the canvas.
};

struct input_key_name {
    char text[12];
};

struct input_key_name input_get_key_name(input_key key,
                                         enum charset charset); // "←" or "Left", "Space", "a".
