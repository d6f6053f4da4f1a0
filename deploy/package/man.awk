# Turns the text of --help into a man page. Takes the variables name and version.
function escaped(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return "\\&" text
}

function add_item(term, text) {
    items = items ".TP\n.B " escaped(term) "\n" (text == "" ? "" : escaped(text) "\n")
}

/^$/ { in_usage = 0; next }
/^Usage: / || in_usage { in_usage = 1; sub(/^(Usage:)? +/, ""); usage = usage escaped($0) "\n"; next }
/^  -/ || (name == "jobmeter" && /^  [a-z]/) {
    line = substr($0, 3)
    gap = index(line, "  ")
    if (name == "jobmeter")
        gap = index(line, " ")
    else if (!gap && match(line, /^(-., )?--[^ ]+( [^ a-z]+)? /))
        gap = RLENGTH
    text = gap ? substr(line, gap) : ""
    sub(/^ +/, "", text)
    add_item(gap ? substr(line, 1, gap - 1) : line, text)
    next
}
/^     / && items != "" { sub(/^ +/, ""); items = items escaped($0) "\n"; next }
summary == "" { summary = $0; sub(/^jobmeter /, "", summary); sub(/\.$/, "", summary); next }
{ details = details escaped($0) "\n" }

END {
    printf ".TH %s 1 \"\" \"%s\"\n.SH NAME\n%s \\- %s\n", toupper(name), version, name, escaped(summary)
    printf ".SH SYNOPSIS\n.nf\n%s.fi\n", usage
    if (details != "")
        printf ".SH DESCRIPTION\n.nf\n%s.fi\n", details
    printf ".SH %s\n%s", name == "jobmeter" ? "COMMANDS" : "OPTIONS", items
    printf ".SH SEE ALSO\n.BR %s (1),\nand the manual in share/doc/jobmeter.\n",
        name == "jobmeter" ? "jobmeter\\-run" : "jobmeter"
}
