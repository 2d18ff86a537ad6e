// Converts the file URLs by which ECMAScript modules are named.
#pragma once

// Replaces a "file:///" URL with its percent-decoded path, in place. Other text is unchanged.
void file_url_convert_to_path(char *name);
