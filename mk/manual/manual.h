// Writes what is derived from the program's own tables, to standard output.
#pragma once

// Copies Markdown from standard input, and rewrites what stands between each
// "<!-- table: NAME -->" and "<!-- end -->". False for an unknown name.
bool tables_fill(void);

void completion_write_bash(void);
void completion_write_zsh(void);
