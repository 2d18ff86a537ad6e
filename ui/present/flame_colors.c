#include "ui/present/flame_colors.h"

#include <math.h>

enum { GREY = 252, COMMAND_COLOR = 153, FIRST_CUBE = 16, FIRST_GREY = 232 };

double flame_largest_change(const struct call_tree *tree)
{
    double largest = NAN;
    for (size_t i = 0; i < tree->count; i++)
        largest = fmax(largest, fabs(tree->details[i].change));
    return largest;
}

static style_color color_of_change(double change, double largest)
{
    static const style_color shades[] = {69, 75, 117, 153, GREY, 224, 217, 210, 203};
    const double steps = 4;
    // Two profiles of the same work differ by a point or so, which should not look dramatic.
    const double noise = 5;
    return isfinite(change) ? shades[lround(steps + steps * change / fmax(largest, noise))] : GREY;
}

style_color flame_color(const struct call_tree *tree, call_index node, double largest_change)
{
    static const style_color user[] = {209, 214, 215, 216, 220, 221, 222, 223, 179, 180, 208};
    static const style_color kernel[] = {114, 115, 150, 151, 79};
    const struct function *function = call_tree_get_function(tree, node);
    if (!isnan(largest_change))
        return color_of_change(tree->details[node].change, largest_change);
    if (!function)
        return node ? COMMAND_COLOR : GREY;
    if (function->is_marker)
        return GREY;
    return function->in_kernel ? kernel[function->name_id % countof(kernel)]
                               : user[function->name_id % countof(user)];
}

uint32_t flame_color_rgb(style_color shade)
{
    static const uint32_t levels[] = {0x00, 0x5f, 0x87, 0xaf, 0xd7, 0xff};
    if (shade >= FIRST_GREY)
        return (8 + 10 * (shade - FIRST_GREY)) * 0x010101;
    unsigned cube = shade - FIRST_CUBE;
    return levels[cube / 36] << 16 | levels[cube / 6 % 6] << 8 | levels[cube % 6];
}
