# Turns a page of docs/ into the body of a man page. It knows the Markdown that those pages use:
# headings, paragraphs, bullets, tables, code blocks, and code, emphasis and links within a line.

BEGIN {
    WIDTH = 78
    manual["command-line.md"] = "graphcc(1)"
    manual["library.md"] = "libgraphcc(3)"
    manual["json-format.md"] = "graphcc-json(5)"
    manual["tile.md"] = "graphcc-tile(7)"
}

# Text that roff prints as it is. In code, a hyphen and a quote must stay ASCII.
function literal(text, is_code,    result, k, c) {
    for (k = 1; k <= length(text); k++) {
        c = substr(text, k, 1)
        if (c == "\\") c = "\\e"
        else if (is_code && c == "-") c = "\\-"
        else if (is_code && c == "'") c = "\\(aq"
        result = result c
    }
    return result
}

# What to print after a link's text. Only other pages of the manual are worth naming.
function reference(target) {
    sub(/#.*/, "", target)
    if (target in manual) return " (" manual[target] ")"
    return target ~ /^[a-z-]+\.md$/ ? " (" target ")" : ""
}

function inline(text,    result, mark, middle) {
    while (match(text, /`[^`]+`|\*\*[^*]+\*\*|\*[A-Za-z][A-Za-z ]*\*|\[[^]]+\]\([^)]+\)/)) {
        result = result literal(substr(text, 1, RSTART - 1))
        mark = substr(text, RSTART, RLENGTH)
        text = substr(text, RSTART + RLENGTH)
        middle = index(mark, "](")
        if (mark ~ /^`/)
            result = result "\\fB" literal(substr(mark, 2, length(mark) - 2), 1) "\\fR"
        else if (mark ~ /^\*\*/)
            result = result "\\fB" inline(substr(mark, 3, length(mark) - 4)) "\\fR"
        else if (mark ~ /^\*/)
            result = result "\\fI" substr(mark, 2, length(mark) - 2) "\\fR"
        else
            result = result inline(substr(mark, 2, middle - 2)) \
                reference(substr(mark, middle + 2, length(mark) - middle - 2))
    }
    return result literal(text)
}

function put(line) { print (line ~ /^[.']/ ? "\\&" : "") line }

# mandoc counts a character outside ASCII as its escape, which has eight bytes.
function source_length(text) {
    gsub(/[^ -~]/, "12345678", text)
    return length(text)
}

function put_wrapped(text,    words, count, k, line) {
    count = split(text, words, " ")
    for (k = 1; k <= count; k++) {
        if (line != "" && source_length(line " " words[k]) > WIDTH) {
            put(line)
            line = ""
        }
        line = line (line == "" ? "" : " ") words[k]
    }
    if (line != "") put(line)
}

function end_block() {
    if (paragraph != "") put_wrapped(inline(paragraph))
    if (block == "code") print ".EE\n.RE"
    if (block == "figures") print ".TE"
    paragraph = block = ""
}

function begin_block(kind, request) {
    end_block()
    if (request != ".PP" || !follows_heading) print request
    block = kind
    follows_heading = 0
}

function heading(request, title) {
    end_block()
    print request " " title
    follows_heading = 1
}

function begin_code() {
    begin_block("code", ".PP")
    print ".RS 4\n.EX"
    blank_lines = 0
}

function put_code(line) {
    for (; blank_lines > 0; blank_lines--) print ""
    put(literal(line, 1))
}

function split_row(row, cells,    count, k) {
    gsub(/\\\|/, "\001", row)
    count = split(row, cells, "|") - 2
    for (k = 1; k <= count; k++) {
        cells[k] = cells[k + 1]
        gsub(/\001/, "|", cells[k])
        gsub(/^ +| +$/, "", cells[k])
    }
    return count
}

# A terminal is too narrow for a table of words, so each row becomes a tagged paragraph.
function put_row(    titles, cells, count, k) {
    split_row(title_row, titles)
    count = split_row($0, cells)
    begin_block("table", ".TP")
    put(inline(cells[1]))
    for (k = 2; k <= count; k++) {
        if (cells[k] == "") continue
        if (k > 2) print ".br"
        put_wrapped(inline((count > 2 ? titles[k] ": " : "") cells[k]))
    }
}

function put_figures(row,    cells, count, k, line) {
    count = split_row(row, cells)
    for (k = 1; k <= count; k++) line = line (k > 1 ? "\t" : "") inline(cells[k])
    put(line)
}

# A table with a column that is aligned right stays a table.
function begin_figures(    rules, count, k, format) {
    count = split_row($0, rules)
    for (k = 1; k <= count; k++) format = format (rules[k] ~ /:$/ ? "r " : "l ")
    begin_block("figures", ".PP")
    print ".TS\n" format "."
    put_figures(title_row)
    print "_"
}

/^```/ { if (is_fenced) end_block(); else begin_code(); is_fenced = !is_fenced; next }
is_fenced { put_code($0); next }
/^$/ { if (block == "code") blank_lines++; else end_block(); next }
/^    / && (block == "" || block == "code") {
    if (block == "") begin_code()
    put_code(substr($0, 5))
    next
}
/^# / { heading(".SH", "DESCRIPTION"); next }
/^## / { heading(".SH", toupper(substr($0, 4))); next }
/^### / { heading(".SS", substr($0, 5)); next }
/^\|[-:|]+$/ { if (/:\|/) begin_figures(); next }
/^\|/ {
    if (block == "figures") put_figures($0)
    else if (block == "table") put_row()
    else { end_block(); block = "table"; title_row = $0 }
    next
}
/^- / { begin_block("text", ".IP \\(bu 2"); paragraph = substr($0, 3); next }
{ if (block != "text") begin_block("text", ".PP"); paragraph = paragraph " " $0 }
END { end_block() }
