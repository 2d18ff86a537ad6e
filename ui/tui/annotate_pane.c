// The annotate view: a function's instructions, and those of the functions that Enter leads to.
#include "ui/present/listing.h"
#include "ui/tui/screen.h"

// A place in the code. The cursor is kept as one, because rows come and go.
static const enum action CODE_HINTS[] = {
    ACTION_BACK,   ACTION_FOLLOW, ACTION_NEXT_HOTTEST, ACTION_SOURCE,
    ACTION_SEARCH, ACTION_UNITS,  ACTION_ADDRESSES,    ACTION_NONE,
};
static const enum action LINE_HINTS[] = {ACTION_BACK, ACTION_NEXT_HOTTEST, ACTION_SEARCH,
                                         ACTION_UNITS, ACTION_NONE};

struct code_position {
    uint64_t offset;
    bool on_source;
};

// A function that is open, or a jump that was followed within it.
struct annotate_visit {
    struct annotation *annotation;
    bool owns_annotation;
    struct code_position position;
};

struct annotate_pane {
    struct pane pane;
    identity function;
    struct annotate_visit *visits; // stb_ds array. The last is shown. Empty while no code is known.
    bool seeks_hottest;            // Until there are samples to open at, or the user moves.
    bool arrows;
    struct listing_options options;
    struct listing_layout listing;
    struct list_widget list;
};

static struct annotate_visit *shown(const struct annotate_pane *self)
{
    return &arrlast(self->visits);
}

// nullptr in an empty list.
static const struct annotation_item *selected(const struct annotate_pane *self)
{
    if (!self->list.count)
        return nullptr;
    return &shown(self)->annotation->items[self->listing.rows[self->list.cursor].item];
}

static size_t get_position_row(const struct annotate_pane *self)
{
    const struct annotate_visit *visit = shown(self);
    if (!arrlenu(self->listing.rows))
        return 0;
    size_t row =
        self->listing.row_of_item[annotation_find_item(visit->annotation, visit->position.offset)];
    return row - (visit->position.on_source && row > 0 && self->listing.rows[row - 1].is_source);
}

static void note_cursor(struct annotate_pane *self)
{
    if (!self->list.count)
        return;
    self->seeks_hottest = false;
    shown(self)->position = (struct code_position){selected(self)->offset,
                                                   self->listing.rows[self->list.cursor].is_source};
}

static void go_to_row(struct annotate_pane *self, size_t row)
{
    list_jump(&self->list, row);
    note_cursor(self);
}

// Moves `step` items from the cursor in descending order of period, or with 0 to the hottest.
static bool go_to_hot_item(struct annotate_pane *self, int step)
{
    AUTO_ARRAY uint32_t *hot = annotation_sort_by_period(shown(self)->annotation);
    size_t count = arrlenu(hot), rank = 0;
    if (!count)
        return false;
    for (size_t i = 0; step && i < count; i++)
        if (self->listing.row_of_item[hot[i]] == self->list.cursor)
            rank = (i + count + step) % count;
    go_to_row(self, self->listing.row_of_item[hot[rank]]);
    return true;
}

static void lay_out(struct annotate_pane *self, const struct screen *screen)
{
    listing_lay_out(&self->listing, shown(self)->annotation, screen->result.profile, self->options);
    list_set(&self->list, arrlenu(self->listing.rows), get_position_row(self));
}

// Shows the last visit, after it has become the last.
static void arrive(struct annotate_pane *self, const struct screen *screen)
{
    annotation_update(shown(self)->annotation, screen->result.profile);
    listing_lay_out(&self->listing, shown(self)->annotation, screen->result.profile, self->options);
    self->list =
        (struct list_widget){.count = arrlenu(self->listing.rows), .area = self->list.area};
    list_jump(&self->list, get_position_row(self));
}

static void enter(struct annotate_pane *self, const struct screen *screen, struct code_range range,
                  uint64_t offset)
{
    struct annotation *annotation = annotation_create(range, screen->view.syntax);
    self->pane.hints = annotation->has_line_items ? LINE_HINTS : CODE_HINTS;
    arrput(self->visits, ((struct annotate_visit){annotation, true, {.offset = offset}}));
    arrive(self, screen);
    self->seeks_hottest = offset == 0 && !go_to_hot_item(self, 0);
}

static void leave(struct annotate_pane *self)
{
    struct annotate_visit visit = arrpop(self->visits);
    if (visit.owns_annotation)
        annotation_destroy(visit.annotation);
}

// The function's code may be elsewhere by now: a JIT compiles it again, a zoom picks another build.
static void track_function(struct annotate_pane *self, const struct screen *screen)
{
    const struct annotation *old = arrlenu(self->visits) ? shown(self)->annotation : nullptr;
    // It stays while it has samples, so that two copies that are about as hot do not take turns.
    if (old && (arrlenu(self->visits) > 1 || old->samples >= 1))
        return;
    struct code_range range;
    if (!code_range_find_function(screen->result.profile, self->function, &range))
        return;
    if (old && old->range.object == range.object &&
        (old->range.start == range.start || !range.size))
        return;
    if (old)
        leave(self);
    enter(self, screen, range, 0);
}

static void refresh(struct pane *pane, struct screen *screen)
{
    struct annotate_pane *self = (struct annotate_pane *)pane;
    if (arrlenu(self->visits)) {
        annotation_update(shown(self)->annotation, screen->result.profile);
        lay_out(self, screen);
        if (self->seeks_hottest)
            go_to_hot_item(self, 0);
    }
    track_function(self, screen);
}

static struct listing_arrow get_cursor_arrow(const struct annotate_pane *self)
{
    return self->arrows ? listing_get_arrow(&self->listing, self->list.cursor) : LISTING_NO_ARROW;
}

static void draw_reason(struct canvas *canvas, struct canvas_area *area, const char *text)
{
    AUTO_LINES struct line_buffer *lines = nullptr;
    lines_add_text(&lines, STYLE_WARNING, text, area->width);
    canvas_put_lines(canvas, area_take_top(area, (int)arrlen(lines)), lines);
}

static void draw_top(const struct annotate_pane *self, struct canvas *canvas,
                     struct canvas_area *area)
{
    enum { HEIGHT_FOR_TITLE = 3, HEIGHT_FOR_HEADING = 6 };
    bool has_heading = area->height >= HEIGHT_FOR_HEADING;
    AUTO_LINE struct line_buffer title = {0};
    AUTO_LINE struct line_buffer heading = {0};
    AUTO_FREE char *reason = listing_format_unavailable_reason(shown(self)->annotation);
    listing_add_title(&self->listing, &title, area->width);
    line_cut(&title, area->width);
    listing_add_heading(&self->listing, &heading);
    canvas_put(canvas, area_take_top(area, area->height >= HEIGHT_FOR_TITLE), &title, 0);
    if (reason)
        draw_reason(canvas, area, reason);
    canvas_put(canvas, area_take_top(area, has_heading), &heading, self->list.shift);
}

static void draw(struct pane *pane, struct screen *, struct canvas *canvas, struct canvas_area area)
{
    struct annotate_pane *self = (struct annotate_pane *)pane;
    if (!arrlenu(self->visits)) {
        draw_reason(canvas, &area, "Nothing to annotate: no known code is at this address.");
        return;
    }
    draw_top(self, canvas, &area);
    struct listing_arrow arrow = get_cursor_arrow(self);
    list_lay_out(&self->list, area);
    if (arrow.jump - arrow.partner < (size_t)area.height) // A fused pair shows whole.
        self->list.top = MIN(self->list.top, arrow.partner);
    for (size_t row = self->list.top; row < list_end(&self->list); row++) {
        AUTO_LINE struct line_buffer line = {0};
        listing_add_row(&self->listing, row, arrow, &line);
        list_draw_row(&self->list, canvas, row, &line);
    }
}

static void follow(struct annotate_pane *self, struct screen *screen)
{
    const struct annotation_item *item = selected(self);
    struct annotation *annotation = shown(self)->annotation;
    struct code_range range;
    uint64_t offset;
    if (!item || item->code.flow == INSTRUCTION_FLOW_NEXT ||
        self->listing.rows[self->list.cursor].is_source) {
        screen_show_message(screen, "Enter follows a jump or a call");
    } else if (item->code.flow == INSTRUCTION_FLOW_RETURN) {
        screen_show_message(screen, "This returns to the caller; so does the Left key");
    } else if (item->jump_to != ANNOTATION_NO_ITEM) {
        arrput(self->visits, ((struct annotate_visit){.annotation = annotation}));
        go_to_row(self, self->listing.row_of_item[item->jump_to]);
    } else if (code_range_find_target(annotation, item, screen->result.profile, &range, &offset)) {
        enter(self, screen, range, offset);
    } else if (item->code.reference == INSTRUCTION_REFERENCE_CODE) {
        screen_show_message(screen, "No function is known at the target");
    } else {
        screen_show_message(screen, "The target is only known as the program runs");
    }
}

static bool go_back(struct annotate_pane *self, const struct screen *screen)
{
    if (arrlenu(self->visits) < 2)
        return false;
    bool changes_function = shown(self)->owns_annotation;
    leave(self);
    self->seeks_hottest = false;
    if (changes_function)
        arrive(self, screen);
    else
        list_jump(&self->list, get_position_row(self));
    return true;
}

// Goes to the first match from `skip` rows after the cursor, round the end.
static bool find_match(struct annotate_pane *self, size_t skip)
{
    for (size_t i = 0; i < self->list.count; i++) {
        size_t row = (self->list.cursor + skip + i) % self->list.count;
        if (listing_row_has(&self->listing, row, self->pane.search)) {
            go_to_row(self, row);
            return true;
        }
    }
    return false;
}

static void searched(struct pane *pane, struct screen *)
{
    if (pane->search[0])
        find_match((struct annotate_pane *)pane, 0);
}

static void go_to_next_match(struct annotate_pane *self, struct screen *screen)
{
    if (!self->pane.search[0])
        screen_search(screen, "Search");
    else if (!find_match(self, 1))
        screen_show_message(screen, "No line has '%s'", self->pane.search);
}

static bool change_options(struct annotate_pane *self, enum action action)
{
    bool *const switches[ACTION_COUNT] = {
        [ACTION_SOURCE] = &self->options.source,
        [ACTION_LINE_NUMBERS] = &self->options.line_numbers,
        [ACTION_JUMP_COUNTS] = &self->options.jump_counts,
        [ACTION_ADDRESSES] = &self->options.addresses,
        [ACTION_ARROWS] = &self->arrows,
    };
    if (action == ACTION_UNITS)
        self->options.unit = (self->options.unit + 1) % LISTING_UNITS;
    else if (switches[action])
        *switches[action] = !*switches[action];
    else
        return false;
    return true;
}

static bool act(struct pane *pane, struct screen *screen, enum action action)
{
    struct annotate_pane *self = (struct annotate_pane *)pane;
    if (action == ACTION_ANNOTATE)
        return true;
    if (!arrlenu(self->visits))
        return false;
    switch (action) {
    case ACTION_BACK:
        return go_back(self, screen);
    case ACTION_FOLLOW:
        follow(self, screen);
        return true;
    case ACTION_HOTTEST:
    case ACTION_NEXT_HOTTEST:
    case ACTION_PREVIOUS_HOTTEST:
        if (!go_to_hot_item(self,
                            (action == ACTION_NEXT_HOTTEST) - (action == ACTION_PREVIOUS_HOTTEST)))
            screen_show_message(screen, "No sample fell in this function");
        return true;
    case ACTION_SEARCH:
        screen_search(screen, "Search");
        return true;
    case ACTION_NEXT_MATCH:
        go_to_next_match(self, screen);
        return true;
    default:
        break;
    }
    if (change_options(self, action))
        lay_out(self, screen);
    else if (list_act(&self->list, action))
        note_cursor(self);
    else
        return false;
    return true;
}

static void click(struct pane *pane, struct screen *, int x, int y)
{
    struct annotate_pane *self = (struct annotate_pane *)pane;
    if (list_click(&self->list, x, y))
        note_cursor(self);
}

static struct pane_selection selection(struct pane *pane, struct screen *screen)
{
    struct annotate_pane *self = (struct annotate_pane *)pane;
    const struct profile *profile = screen->result.profile;
    const struct function *function = profile_find_function(profile, self->function);
    for (size_t i = 1; i < arrlenu(self->visits); i++)
        if (self->visits[i].owns_annotation)
            function = hits_find_function(profile, shown(self)->annotation->name);
    return (struct pane_selection){.function = function};
}

static void print(struct pane *pane, struct screen *screen, FILE *stream)
{
    struct annotate_pane *self = (struct annotate_pane *)pane;
    if (arrlenu(self->visits))
        listing_print(&self->listing, get_cursor_arrow(self), screen->charset, stream);
}

static void destroy(struct pane *pane)
{
    struct annotate_pane *self = (struct annotate_pane *)pane;
    while (arrlenu(self->visits))
        leave(self);
    arrfree(self->visits);
    listing_deinit(&self->listing);
    free(self);
}

struct pane *annotate_pane_create(identity function)
{
    static const struct pane_ops ops = {refresh,   draw,     act,   click,
                                        selection, searched, print, destroy};
    struct annotate_pane *self = ALLOC(struct annotate_pane);
    self->pane = (struct pane){&ops, ACTION_GROUP_ANNOTATE, CODE_HINTS, .needs_table = false};
    self->function = function;
    self->arrows = self->options.source = true;
    return &self->pane;
}
