#include "base/file_url.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

void file_url_convert_to_path(char *name)
{
    static const char PREFIX[] = "file:///";
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return;
    char *out = name;
    for (const char *in = name + strlen(PREFIX) - 1; *in && *in != '?' && *in != '#'; in++) {
        if (*in == '%' && isxdigit((uint8_t)in[1]) && isxdigit((uint8_t)in[2])) {
            *out++ = (char)strtol((char[]){in[1], in[2], '\0'}, nullptr, 16);
            in += 2;
        } else {
            *out++ = *in;
        }
    }
    *out = '\0';
}
