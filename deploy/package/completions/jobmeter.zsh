#compdef jobmeter
# Completions for zsh. They are read from --help, so they fit whichever version is installed.
local dashes=${words[(i)--]}
if (( CURRENT == 2 )); then
    compadd -- ${(f)"$(jobmeter --help | awk '/^  [a-z]/ { print $1 }')"}
elif (( dashes < CURRENT )); then
    shift $dashes words
    (( CURRENT -= dashes ))
    _normal
elif [[ $PREFIX == -* ]]; then
    compadd -- ${(f)"$(jobmeter $words[2] --help 2>/dev/null | sed -nE 's/^  (-., )?(--[a-z0-9-]+).*/\2/p')"}
else
    _files
fi
