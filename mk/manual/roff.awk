# Turns docs/reference.md into the man page. It knows the Markdown that the page uses: headings,
# paragraphs, lists, code, links, and tables, whose first column becomes a tag.

function escape(text,    out, i, character) {
    for (i = 1; i <= length(text); i++) {
        character = substr(text, i, 1)
        out = out (character in spelling ? spelling[character] : character)
    }
    return "\\&" out
}

function inline(text,    parts, count, i, out) {
    count = split(escape(text), parts, "`")
    for (i = 1; i <= count; i++) {
        if (i % 2 && gsub(/\]\(/, " (docs/", parts[i]))
            gsub(/\[/, "", parts[i])
        out = out (i % 2 ? parts[i] : "\\fB" parts[i] "\\fR")
    }
    return out
}

BEGIN {
    spelling["\\"] = "\\e"
    spelling["-"] = "\\-"
    spelling["'"] = "\\(aq"
    print ".nr HY 0\n.TH STACKTOP 1 \"\" \"stacktop " version "\" \"User Commands\"\n.nh\n.ad l"
    print ".SH NAME\nstacktop \\- live sampling profiler, like top for functions"
}

/^```/ { in_code = !in_code; print in_code ? ".PP\n.EX" : ".EE"; next }
in_code { print escape($0); next }
/^# |^<!--|^\|---/ { next }
/^$/ { in_block = 0; next }
/^## / { print ".SH " toupper(substr($0, 4)); next }
/^### / { print ".SS " substr($0, 5); next }

/^\| / {
    if (in_block++) {
        count = split(substr($0, 3, length($0) - 4), cells, / \| /)
        print ".TP\n" inline(cells[1])
        for (cell = 2; cell <= count; cell++)
            print (cell > 2 ? ".br\n" : "") inline(cells[cell])
    }
    next
}

/^- / { in_block = 1; print ".IP \\(bu 2\n" inline(substr($0, 3)); next }
{ sub(/^ +/, ""); print (in_block++ ? "" : ".PP\n") inline($0) }
