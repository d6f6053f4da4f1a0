# Completions for fish. They are read from --help, so they fit whichever version is installed.
function __jobmeter_flags
    set -l words (commandline -opc)
    contains -- -- $words; and return
    jobmeter $words[2] --help 2>/dev/null | string replace -rf '^  (?:-., )?(--[a-z0-9-]+).*' '$1'
end

complete -c jobmeter -n __fish_use_subcommand -f \
    -a '(jobmeter --help | string replace -rf "^  ([a-z]+) +" "\$1\t")'
complete -c jobmeter -n 'not __fish_use_subcommand; and string match -q -- "-*" (commandline -ct)' \
    -a '(__jobmeter_flags)'
