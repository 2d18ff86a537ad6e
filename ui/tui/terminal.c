#include "ui/tui/terminal.h"

#include "ui/tui/terminal_restore.h"
#include "ui/tui/terminfo.h"

#include <curses.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>

enum { ESCAPE_DELAY_MS = 25, FAINT_GREY = 244 };

// Terminals send any of a key's `sequences`, whatever their description says.
static const struct {
    wint_t code;
    input_key key;
    const char *sequences[4]; // nullptr follows the last.
} function_keys[] = {
    {KEY_UP, INPUT_UP, {"\033[A", "\033OA"}},
    {KEY_DOWN, INPUT_DOWN, {"\033[B", "\033OB"}},
    {KEY_LEFT, INPUT_LEFT, {"\033[D", "\033OD"}},
    {KEY_RIGHT, INPUT_RIGHT, {"\033[C", "\033OC"}},
    {KEY_HOME, INPUT_HOME, {"\033[H", "\033OH", "\033[1~"}},
    {KEY_END, INPUT_END, {"\033[F", "\033OF", "\033[4~"}},
    {KEY_PPAGE, INPUT_PAGE_UP, {}},
    {KEY_NPAGE, INPUT_PAGE_DOWN, {}},
    {KEY_ENTER, INPUT_ENTER, {}},
    {KEY_BTAB, INPUT_BACK_TAB, {}},
    {KEY_BACKSPACE, INPUT_BACKSPACE, {}},
    {KEY_F(1), '?', {}},
};

struct terminal {
    SCREEN *curses;
    FILE *input;
    FILE *output; // A descriptor of its own, which a timeout may redirect to /dev/null.
    enum charset charset;
    int colors; // 0, 8 or 256.
    struct canvas next, shown;
};

static SCREEN *start_curses(FILE *input, FILE *output)
{
    const char *name = getenv("TERM");
    SCREEN *curses = name && *name ? newterm(name, output, input) : nullptr;
    if (curses)
        return curses;
    AUTO_FREE char *description = terminfo_built_in(name && strstr(name, "256color"));
    setenv("TERMINFO", description, true);
    return newterm(TERMINFO_NAME, output, input);
}

static void arm_restore(const struct terminal *terminal, const struct termios *modes)
{
    static const char *const capabilities[] = {"sgr0", "cnorm", "rmkx", "rmcup"};
    AUTO_FREE char *reset = alloc_string(tigetstr("kmous") ? "\033[?1006;1000l" : "");
    for (size_t i = 0; i < countof(capabilities); i++) {
        const char *text = tigetstr(capabilities[i]);
        alloc_append(&reset, "%s", text ? text : "");
        *strchrnul(reset, '$') = 0; // A delay, which only curses knows to leave out.
    }
    terminal_restore_arm(fileno(terminal->input), modes, fileno(terminal->output), reset);
}

static void set_modes(struct terminal *terminal)
{
    cbreak();
    noecho();
    nonl();
    nodelay(stdscr, true);
    keypad(stdscr, true);
    leaveok(stdscr, true);
    typeahead(-1);
    curs_set(0);
    set_escdelay(ESCAPE_DELAY_MS);
    for (size_t i = 0; i < countof(function_keys); i++)
        for (const char *const *sequence = function_keys[i].sequences; *sequence; sequence++)
            if (!key_defined(*sequence))
                define_key(*sequence, (int)function_keys[i].code);
    mousemask(BUTTON1_PRESSED | BUTTON4_PRESSED | BUTTON5_PRESSED, nullptr);
    mouseinterval(0);
    const char *no_color = getenv("NO_COLOR");
    if (!(no_color && *no_color) && has_colors() && start_color() == OK &&
        use_default_colors() == OK)
        terminal->colors = COLORS == 256 ? 256 : 8;
}

static bool start(struct terminal *terminal, struct error *error)
{
    struct termios modes;
    if (!terminal->input || !terminal->output || tcgetattr(fileno(terminal->input), &modes) < 0)
        return error_fail(error, "no terminal to read keys from: %m; use --stdio");
    terminal->curses = start_curses(terminal->input, terminal->output);
    if (terminal->curses)
        arm_restore(terminal, &modes);
    if (!terminal->curses || !tigetstr("cup"))
        return error_fail(error, "this terminal cannot show a screen; set TERM, or use --stdio");
    set_modes(terminal);
    // Until it has once been left and resumed, ncurses makes a write for each move of the cursor.
    terminal_repaint(terminal);
    return true;
}

struct terminal *terminal_open(struct error *error)
{
    struct terminal *terminal = ALLOC(struct terminal);
    terminal->input = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
    terminal->output = fdopen(fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0), "w");
    terminal->charset = charset_of_locale();
    if (start(terminal, error))
        return terminal;
    terminal_close(terminal);
    return nullptr;
}

bool terminal_is_ready(void)
{
    return poll(&(struct pollfd){STDOUT_FILENO, POLLOUT, 0}, 1, 0) != 0;
}

// Where there is no other screen to return to, what comes next is printed on the last line.
static void leave_screen(const struct terminal *terminal)
{
    if (terminal->shown.cells) {
        move(LINES - 1, 0);
        clrtoeol();
        refresh();
    }
    endwin();
}

void terminal_close(struct terminal *terminal)
{
    if (terminal->curses) {
        terminal_restore_set_timeout(TERMINAL_TIMEOUT_ALWAYS);
        leave_screen(terminal);
        delscreen(terminal->curses);
        terminal_restore_set_timeout(TERMINAL_TIMEOUT_NONE);
        terminal_restore_disarm();
    }
    cleanup_fclose(&terminal->output);
    if (terminal->input && terminal->input != stdin)
        fclose(terminal->input);
    canvas_deinit(&terminal->next);
    canvas_deinit(&terminal->shown);
    free(terminal);
}

bool terminal_has_color(const struct terminal *terminal)
{
    return terminal->colors;
}

int terminal_input(const struct terminal *terminal)
{
    return fileno(terminal->input);
}

static struct input_event read_mouse(void)
{
    MEVENT event;
    mmask_t buttons = getmouse(&event) == OK ? event.bstate : 0;
    if (buttons & BUTTON1_PRESSED)
        return (struct input_event){INPUT_CLICK, event.x, event.y};
    if (buttons & BUTTON4_PRESSED)
        return (struct input_event){.key = INPUT_WHEEL_UP};
    return (struct input_event){.key = buttons & BUTTON5_PRESSED ? INPUT_WHEEL_DOWN : INPUT_NONE};
}

static input_key translate_function_key(wint_t code)
{
    for (size_t i = 0; i < countof(function_keys); i++)
        if (function_keys[i].code == code)
            return function_keys[i].key;
    return INPUT_NONE;
}

// The sequence of a key that curses does not know would otherwise act as several of ours.
static bool skip_unknown_sequence(void)
{
    int first = getch();
    int next = first == '[' ? getch() : ERR;
    if (next == ERR && first != ERR)
        ungetch(first);
    if (next == ERR)
        return false;
    while (next >= ' ' && next < '@')
        next = getch();
    return true;
}

static input_key translate_character(struct terminal *terminal, wint_t character)
{
    if (character == INPUT_ESCAPE && skip_unknown_sequence())
        return INPUT_NONE;
    if (character == INPUT_CONTROL('l'))
        terminal_repaint(terminal);
    return character == '\r' ? INPUT_ENTER : character == '\b' ? INPUT_BACKSPACE : character;
}

bool terminal_read(struct terminal *terminal, struct input_event *event)
{
    do {
        wint_t code;
        int kind = get_wch(&code);
        if (kind == ERR)
            return false;
        if (kind != KEY_CODE_YES)
            *event = (struct input_event){.key = translate_character(terminal, code)};
        else
            *event = code == KEY_MOUSE ? read_mouse()
                                       : (struct input_event){.key = translate_function_key(code)};
    } while (!event->key);
    return true;
}

// Among eight colours, a channel is on if it is no nearer to the weakest than to the strongest,
// so that pale shades keep their hue.
static int color_number(const struct terminal *terminal, style_color color)
{
    enum { CUBE = 16, GREYS = 232 };
    if (!color || terminal->colors == 256)
        return color ? color : -1;
    if (color >= GREYS)
        return color >= FAINT_GREY ? COLOR_WHITE : COLOR_BLACK;
    int red = (color - CUBE) / 36, green = (color - CUBE) / 6 % 6, blue = (color - CUBE) % 6;
    int threshold = MAX((MAX(MAX(red, green), blue) + MIN(MIN(red, green), blue) + 1) / 2, 1);
    return (red >= threshold) * COLOR_RED | (green >= threshold) * COLOR_GREEN |
           (blue >= threshold) * COLOR_BLUE;
}

static void use_style(const struct terminal *terminal, struct style style)
{
    if (style.faint && !style.foreground && terminal->colors == 256) {
        style.foreground = FAINT_GREY;
        style.faint = false;
    }
    attr_t attributes = (style.bold ? A_BOLD : 0) | (style.faint ? A_DIM : 0) |
                        (style.reverse ? A_REVERSE : 0) | (style.underline ? A_UNDERLINE : 0);
    int foreground = color_number(terminal, style.foreground),
        background = color_number(terminal, style.background);
    if (foreground == COLOR_BLACK && (background == COLOR_RED || background == COLOR_BLUE))
        foreground = COLOR_WHITE;
    int pair = terminal->colors && (style.foreground || style.background)
                   ? alloc_pair(foreground, background)
                   : 0;
    attr_set(attributes, (short)MAX(pair, 0), nullptr);
}

static void show_cell(const struct terminal *terminal, const struct line_cell *cell, int x, int y)
{
    const char *text = cell->text;
    if ((uint8_t)*text < 0x80 && *text && (!text[1] || terminal->charset == CHARSET_ASCII))
        mvaddch(y, x, (chtype)*text);
    else if (terminal->charset == CHARSET_UTF8)
        mvaddstr(y, x, text);
    else
        mvaddch(y, x, glyph_in_ascii(text) ? (chtype)glyph_in_ascii(text) : '?');
}

// `before` is what the row shows now, or nullptr.
// Curses compares cells too, but passing it all of them makes a frame nearly four times as costly.
static void show_row(const struct terminal *terminal, const struct line_cell *before, int y)
{
    const struct line_cell *cells = canvas_row(&terminal->next, y), *latest = nullptr;
    for (int x = 0; x < terminal->next.width; x++) {
        if (before && line_cell_equal(&cells[x], &before[x]))
            continue;
        if (!latest || !style_equal(cells[x].style, latest->style))
            use_style(terminal, cells[x].style);
        latest = &cells[x];
        show_cell(terminal, latest, x, y);
    }
}

struct canvas *terminal_canvas(struct terminal *terminal)
{
    canvas_reset(&terminal->next, COLS, LINES);
    return &terminal->next;
}

void terminal_show(struct terminal *terminal)
{
    struct canvas next = terminal->next;
    struct canvas shown = terminal->shown;
    bool is_same_size = next.width == shown.width && next.height == shown.height;
    for (int y = 0; y < next.height; y++)
        show_row(terminal, is_same_size ? canvas_row(&shown, y) : nullptr, y);
    terminal->next = shown;
    terminal->shown = next;
    terminal_restore_set_timeout(TERMINAL_TIMEOUT_ON_SIGNAL);
    refresh();
    terminal_restore_set_timeout(TERMINAL_TIMEOUT_NONE);
}

// The kernel's size counts, not a stale LINES or COLUMNS in the environment.
void terminal_resize(struct terminal *terminal)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row && size.ws_col)
        resize_term(size.ws_row, size.ws_col);
    canvas_deinit(&terminal->shown);
    clearok(curscr, true);
}

void terminal_repaint(struct terminal *terminal)
{
    terminal_restore_set_timeout(TERMINAL_TIMEOUT_ON_SIGNAL);
    if (!isendwin())
        endwin();
    refresh();
    keypad(stdscr, true); // Or reading a key would write this, and could block unwatched.
    terminal_restore_set_timeout(TERMINAL_TIMEOUT_NONE);
    terminal_resize(terminal);
}

// By SIGTSTP and not SIGSTOP, which would also stop us where no shell is there to go on.
void terminal_suspend(struct terminal *terminal)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    leave_screen(terminal);
    signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    terminal_repaint(terminal);
}
